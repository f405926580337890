//! Finding and making an organization's workspaces and projects.

use oxisol_context::Context;
use oxisol_net::Host;
use oxisol_net::urls::escape;
use oxisol_syntax::Diagnostic;

use super::api::{Api, NOT_FOUND, Part, resource_of};
use super::{Tags, Workspace};
use crate::Result;
use crate::wire::{self, Document, Named, NewResource, NewWorkspaceRelationships, Resource, ResourceType, ToOne};

#[derive(Clone)]
pub struct Organization {
    pub(super) api: Api,
    pub(super) name: String,
}

/// Which workspaces to list. They meet all of its conditions.
#[derive(Default)]
pub struct WorkspaceFilter<'a> {
    /// A part of the name.
    pub search: Option<&'a str>,
    pub tags: Option<&'a Tags>,
    /// The project's name.
    pub project: Option<&'a str>,
}

impl Organization {
    /// Reaches nothing yet. `token` wins over the host's own.
    pub fn new(context: &Context, host_name: &str, host: &Host, token: Option<&str>, name: &str) -> Result<Self> {
        Ok(Self { api: Api::new(context, host_name, host, token)?, name: name.into() })
    }

    /// `None` also where the token may not see it.
    pub fn find_workspace(&self, name: &str) -> Result<Option<Workspace>> {
        let found = self.api.find(&self.path(&format!("workspaces/{}", escape(name))))?;
        Ok(found.map(|resource| Workspace { organization: self.clone(), resource }))
    }

    pub fn workspace_names(&self, filter: &WorkspaceFilter<'_>) -> Result<Vec<String>> {
        let mut query = Vec::new();
        if let Some(text) = filter.search {
            query.push(("search[name]".into(), text.into()));
        }
        match filter.tags {
            None => {}
            Some(Tags::Names(names)) => query.push(("search[tags]".into(), names.join(","))),
            Some(Tags::Values(tags)) => {
                for (index, (key, value)) in tags.iter().enumerate() {
                    query.push((format!("filter[tagged][{index}][key]"), key.clone()));
                    query.push((format!("filter[tagged][{index}][value]"), value.clone()));
                }
            }
        }
        if let Some(name) = filter.project {
            let Some(project) = self.find_project(name)? else { return Ok(Vec::new()) };
            query.push(("filter[project][id]".into(), project.id));
        }
        let found: Vec<Resource<Named>> = self.list(ResourceType::Workspaces, &query)?;
        Ok(found.into_iter().map(|workspace| workspace.attributes.name).collect())
    }

    /// Makes the project too, if that is missing.
    pub fn create_workspace(&self, name: &str, project: Option<&str>) -> Result<Workspace> {
        let mut relationships = NewWorkspaceRelationships::default();
        if let Some(name) = project {
            let project = match self.find_project(name)? {
                Some(project) => project,
                None => self.create(ResourceType::Projects, name, wire::NoRelationships {})?,
            };
            relationships.project = Some(ToOne::new(ResourceType::Projects, project.id));
        }
        match self.create(ResourceType::Workspaces, name, relationships) {
            Ok(resource) => Ok(Workspace { organization: self.clone(), resource }),
            // Another `init` may have been first.
            Err(error) => self.find_workspace(name)?.ok_or(error),
        }
    }

    /// Whether its plan lets the server plan and apply. A server that does not say is taken to.
    pub(super) fn has_operations(&self) -> Result<bool> {
        let entitlements: Option<wire::EntitlementSet> = self.api.find(&self.path("entitlement-set"))?;
        Ok(entitlements.is_none_or(|entitlements| entitlements.attributes.operations != Some(false)))
    }

    fn find_project(&self, name: &str) -> Result<Option<wire::Project>> {
        let projects: Vec<wire::Project> =
            self.list(ResourceType::Projects, &[("filter[names]".into(), name.into())])?;
        Ok(projects.into_iter().find(|project| project.attributes.name.eq_ignore_ascii_case(name)))
    }

    fn list<A: Part, R: Part>(&self, of: ResourceType, query: &[(String, String)]) -> Result<Vec<Resource<A, R>>> {
        self.api.list(&self.path(of.as_str()), query)?.ok_or_else(|| self.not_found())
    }

    fn create<A: Part, R: Part>(
        &self,
        resource_type: ResourceType,
        name: &str,
        relationships: impl serde::Serialize,
    ) -> Result<Resource<A, R>> {
        let new = NewResource::with_relationships(resource_type, Named { name: name.into() }, relationships);
        let response = self.api.send("POST", &self.path(resource_type.as_str()), &Document::new(new))?;
        if response.status == NOT_FOUND { Err(self.not_found()) } else { resource_of(response) }
    }

    fn not_found(&self) -> Diagnostic {
        let Self { api, name } = self;
        let detail = format!("{} has no organization {name:?}, or the token may not do this in it.", api.host);
        Diagnostic::error("Cannot use the organization", detail)
    }

    fn path(&self, rest: &str) -> String {
        format!("organizations/{}/{rest}", escape(&self.name))
    }
}
