//! Finding, making and deleting workspaces.

use oxisol_net::urls::escape;
use oxisol_syntax::Diagnostic;
use serde_json::{Value as Json, json};

use super::Cloud;
use super::api::{Api, Object};
use super::settings::Selection;
use super::store::Store;
use crate::store::Workspaces;
use crate::{FindHost, Result, StateStore};

/// A workspace as it was when it was looked up.
#[derive(Clone)]
pub struct Workspace {
    pub(super) cloud: Cloud,
    pub(super) api: Api,
    pub(super) object: Object,
}

impl Workspace {
    /// `ORGANIZATION/NAME`.
    pub fn slug(&self) -> String {
        format!("{}/{}", self.cloud.settings.organization, self.object.text("name"))
    }

    /// Whether the server plans and applies, and so uses its stored variables. Otherwise it only keeps the state.
    pub fn runs_remotely(&self) -> Result<bool> {
        let is_forced = std::env::var_os("TF_FORCE_LOCAL_BACKEND").is_some_and(|text| !text.is_empty());
        if is_forced || self.object.text("execution-mode") == "local" {
            return Ok(false);
        }
        let entitlements = self.api.find(&self.cloud.in_organization("entitlement-set"))?;
        Ok(entitlements.is_none_or(|entitlements| entitlements.get("operations") != false))
    }

    /// A permission that the server does not mention is left for it to check.
    pub(super) fn forbids(&self, permission: &str) -> bool {
        self.object.get("permissions")[permission] == false
    }

    pub(super) fn path(&self, rest: &str) -> String {
        format!("workspaces/{}/{rest}", escape(self.object.id()))
    }
}

impl Cloud {
    /// `name` is the one in the folder.
    pub fn workspace(&self, name: &str) -> Result<Workspace> {
        self.find_workspace(name)?.ok_or_else(|| {
            let detail = format!("{} does not exist, or the token may not see it.", self.location(name));
            Diagnostic::error("No such workspace", detail).hint("`oxisol init` or `oxisol workspace new` creates it")
        })
    }

    fn find_workspace(&self, name: &str) -> Result<Option<Workspace>> {
        let path = self.in_organization(&format!("workspaces/{}", escape(&self.settings.full_name(name)?)));
        let api = self.api()?;
        Ok(api.find(&path)?.map(|object| Workspace { cloud: self.clone(), api: api.clone(), object }))
    }

    pub(super) fn location(&self, name: &str) -> String {
        let name = self.settings.full_name(name).unwrap_or_else(|_| name.into());
        format!("{}/{}/{name}", self.settings.host, self.settings.organization)
    }

    fn no_organization(&self) -> Diagnostic {
        let (host, name) = (&self.settings.host, &self.settings.organization);
        let detail = format!("{host} has no organization {name:?}, or the token may not do this in it.");
        Diagnostic::error("Cannot use the organization", detail)
    }

    fn find_project(&self, name: &str) -> Result<Option<Object>> {
        let projects = self.api()?.list(&self.in_organization("projects"), &[("filter[names]".into(), name.into())])?;
        let projects = projects.ok_or_else(|| self.no_organization())?;
        Ok(projects.into_iter().find(|project| project.text("name").eq_ignore_ascii_case(name)))
    }

    fn create(&self, kind: &str, name: &str, relationships: Json) -> Result<Object> {
        let body = json!({ "data": { "type": kind, "attributes": { "name": name }, "relationships": relationships } });
        let response = self.api()?.send("POST", &self.in_organization(kind), &body)?;
        if response.status == 404 { Err(self.no_organization()) } else { Object::of(response) }
    }

    fn create_workspace(&self, name: &str) -> Result<Workspace> {
        let mut relationships = json!({});
        if let Some(name) = &self.settings.project {
            let project = self.find_project(name)?.map_or_else(|| self.create("projects", name, json!({})), Ok)?;
            relationships["project"] = json!({ "data": { "type": "projects", "id": project.id() } });
        }
        match self.create("workspaces", &self.settings.full_name(name)?, relationships) {
            Ok(object) => Ok(Workspace { cloud: self.clone(), api: self.api()?.clone(), object }),
            // Another `init` may have been first.
            Err(error) => self.find_workspace(name)?.ok_or(error),
        }
    }

    fn add_tags(&self, workspace: &Workspace) -> Result<()> {
        let tag = |kind: &str, attributes: Json| json!({ "type": kind, "attributes": attributes });
        let (method, path, tags): (_, _, Vec<_>) = match &self.settings.selection {
            Selection::Tags(names) => {
                ("POST", "relationships/tags", names.iter().map(|name| tag("tags", json!({ "name": name }))).collect())
            }
            Selection::TagValues(tags) => {
                let binding = |(key, value)| tag("tag-bindings", json!({ "key": key, "value": value }));
                ("PATCH", "tag-bindings", tags.iter().map(binding).collect())
            }
            _ => return Ok(()),
        };
        workspace.api.send(method, &workspace.path(path), &json!({ "data": tags }))?.success().map(drop)
    }
}

impl Workspaces for Cloud {
    fn list(&self) -> Result<Vec<String>> {
        let (mut filters, mut prefix) = (Vec::new(), "");
        match &self.settings.selection {
            Selection::One { in_folder, .. } => return Ok(vec![in_folder.clone()]),
            Selection::Prefix(start) => {
                filters.push(("search[name]".into(), start.clone()));
                prefix = start;
            }
            Selection::Tags(names) => filters.push(("search[tags]".into(), names.join(","))),
            Selection::TagValues(tags) => {
                for (index, (key, value)) in tags.iter().enumerate() {
                    filters.push((format!("filter[tagged][{index}][key]"), key.clone()));
                    filters.push((format!("filter[tagged][{index}][value]"), value.clone()));
                }
            }
        }
        if let Some(name) = &self.settings.project {
            let Some(project) = self.find_project(name)? else { return Ok(Vec::new()) };
            filters.push(("filter[project][id]".into(), project.id().into()));
        }
        let found = self.api()?.list(&self.in_organization("workspaces"), &filters)?;
        let found = found.ok_or_else(|| self.no_organization())?;
        let names = found.iter().filter_map(|workspace| workspace.text("name").strip_prefix(prefix));
        Ok(names.filter(|name| !name.is_empty()).map(str::to_owned).collect())
    }

    fn store(&self, workspace: &str) -> Result<Box<dyn StateStore>> {
        self.settings.full_name(workspace)?;
        Ok(Box::new(Store::new(self.clone(), workspace)))
    }

    fn delete(&self, name: &str) -> Result<()> {
        let workspace = self.workspace(name)?;
        // Deleting one that manages objects takes a permission of its own.
        let mut response = workspace.api.send("POST", &workspace.path("actions/safe-delete"), &Json::Null)?;
        if response.status == 404 || response.status == 409 && workspace.object.get("locked") != true {
            response = workspace.api.send("DELETE", workspace.path("").trim_end_matches('/'), &Json::Null)?;
        }
        response.success().map(drop)
    }

    fn create_without_state(&self, name: &str) -> Result<bool> {
        let workspace = self.find_workspace(name)?.map_or_else(|| self.create_workspace(name), Ok)?;
        self.add_tags(&workspace).map(|()| true)
    }

    fn has_default(&self) -> bool {
        false
    }

    fn only_workspace(&self) -> Option<&str> {
        if let Selection::One { in_folder, .. } = &self.settings.selection { Some(in_folder) } else { None }
    }

    fn name_on_server(&self, name: &str) -> Option<String> {
        self.settings.full_name(name).ok()
    }

    fn use_hosts(&mut self, find_host: FindHost) {
        self.find_host = find_host;
    }

    fn outputs_alone(&self, name: &str) -> Result<Option<bytes::Bytes>> {
        let workspace = self.workspace(name)?;
        workspace.forbids(super::store::READ_STATES).then(|| workspace.outputs_as_state()).transpose()
    }

    fn cloud(&self) -> Option<&Cloud> {
        Some(self)
    }
}
