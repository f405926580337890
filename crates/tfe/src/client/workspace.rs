//! A workspace's settings and tags.

use std::collections::BTreeMap;

use oxisol_net::urls::escape;

use super::Organization;
use super::api::{Api, CONFLICT, NOT_FOUND};
use crate::Result;
use crate::wire::{self, Document, ExecutionMode, Named, NewResource, ResourceType, TagBinding};

/// A workspace as it was when it was looked up.
#[derive(Clone)]
pub struct Workspace {
    pub(super) organization: Organization,
    pub(super) resource: wire::Workspace,
}

/// The API has two kinds.
pub enum Tags {
    Names(Vec<String>),
    Values(BTreeMap<String, String>),
}

impl Workspace {
    /// `ORGANIZATION/NAME`.
    pub fn slug(&self) -> String {
        format!("{}/{}", self.organization.name, self.resource.attributes.name)
    }

    /// Whether the server plans and applies, and so uses its stored variables. Otherwise it only keeps the state.
    pub fn runs_remotely(&self) -> Result<bool> {
        let is_forced_local = self.api().context.non_empty_variable("TF_FORCE_LOCAL_BACKEND").is_some();
        if is_forced_local || self.resource.attributes.execution_mode == ExecutionMode::Local {
            return Ok(false);
        }
        self.organization.has_operations()
    }

    /// What holds the workspace's lock now: the id of a run, a user or a team.
    pub fn locked_by(&self) -> Result<Option<String>> {
        let current: wire::Workspace = self.api().get(&self.own_path())?;
        Ok(current.relationships.locked_by.id().map(str::to_owned))
    }

    pub fn add_tags(&self, tags: &Tags) -> Result<()> {
        let response = match tags {
            Tags::Names(names) => {
                let tags = names.iter().map(|name| NewResource::new(ResourceType::Tags, Named { name: name.clone() }));
                self.api().send("POST", &self.path("relationships/tags"), &Document::new(Vec::from_iter(tags)))?
            }
            Tags::Values(tags) => {
                let bindings = tags.iter().map(|(key, value)| TagBinding { key: key.clone(), value: value.clone() });
                let bindings = bindings.map(|binding| NewResource::new(ResourceType::TagBindings, binding));
                self.api().send("PATCH", &self.path("tag-bindings"), &Document::new(Vec::from_iter(bindings)))?
            }
        };
        response.success().map(drop)
    }

    /// Deletes it even if it still manages objects.
    pub fn delete(&self) -> Result<()> {
        // The safe way comes first, since the other takes a permission of its own. Older servers lack it.
        let mut response = self.api().send_empty("POST", &self.path("actions/safe-delete"))?;
        let has_objects = response.status == CONFLICT && !self.resource.attributes.locked;
        if response.status == NOT_FOUND || has_objects {
            response = self.api().send_empty("DELETE", &self.own_path())?;
        }
        response.success().map(drop)
    }

    pub(super) fn api(&self) -> &Api {
        &self.organization.api
    }

    pub(super) fn path(&self, rest: &str) -> String {
        format!("{}/{rest}", self.own_path())
    }

    fn own_path(&self) -> String {
        format!("workspaces/{}", escape(&self.resource.id))
    }
}
