//! A workspace's state, its outputs and its lock.

use bytes::Bytes;
use oxisol_net::urls::escape;
use oxisol_syntax::Diagnostic;

use super::Workspace;
use super::api::CONFLICT;
use crate::Result;
use crate::wire::{self, Document, LockReason, NewResource, NewStateVersion, OutputAttributes, ResourceType};

/// The lock that someone holds on a workspace.
pub struct Lock<'a> {
    /// A name, or else an id.
    pub holder: Option<&'a str>,
    pub reason: &'a str,
}

impl Workspace {
    /// A server that does not mention the permission is left to check it.
    pub fn may_read_states(&self) -> bool {
        self.resource.attributes.permissions.can_read_state_versions != Some(false)
    }

    /// `None` where the workspace has no state yet.
    pub fn download_state(&self) -> Result<Option<Bytes>> {
        let unreadable = |detail| Diagnostic::error("Cannot read the state", detail);
        let version: Option<wire::StateVersion> = self.api().find(&self.path("current-state-version"))?;
        let Some(version) = version else {
            // A refusal is a 404 too, and must not pass for an empty state.
            if !self.may_read_states() || self.resource.relationships.current_state_version.id().is_some() {
                return Err(unreadable(format!("The token may not read the state of {}.", self.slug())));
            }
            return Ok(None);
        };
        match version.attributes.hosted_state_download_url.as_deref() {
            None | Some("") => Err(unreadable(format!("{} has no download.", version.id))),
            Some(url) => Ok(Some(self.api().fetch(url)?.success()?.body)),
        }
    }

    /// `version` holds `state`. The caller holds the lock.
    pub fn upload_state(&self, version: NewStateVersion, state: &Bytes) -> Result<()> {
        let body = Document::new(NewResource::new(ResourceType::StateVersions, version));
        let response = self.api().send("POST", &self.path("state-versions"), &body)?;
        let Err(refusal) = response.success() else { return Ok(()) };
        // The refusal may be of a repeat, whose first answer was lost.
        match self.download_state() {
            Ok(Some(stored)) if stored == state => Ok(()),
            _ => Err(refusal),
        }
    }

    /// Those of the current state, with their secrets. They take a lesser permission than the state.
    pub fn outputs(&self) -> Result<Vec<OutputAttributes>> {
        let listed: Option<Vec<wire::Output>> = self.api().list(&self.path("current-state-version-outputs"), &[])?;
        let Some(listed) = listed else {
            let detail = format!("The token may not read the outputs of {}.", self.slug());
            return Err(Diagnostic::error("Cannot read the outputs", detail));
        };
        let mut outputs = Vec::new();
        for mut output in listed {
            // The list leaves out sensitive values.
            if output.attributes.sensitive {
                output = self.api().get(&format!("state-version-outputs/{}", escape(&output.id)))?;
            }
            outputs.push(output.attributes);
        }
        Ok(outputs)
    }

    /// As it was when the workspace was looked up.
    pub fn current_lock(&self) -> Option<Lock<'_>> {
        let wire::Workspace { attributes, relationships, .. } = &self.resource;
        if !attributes.locked {
            return None;
        }
        let holder = attributes.locked_by_name.as_deref().or(relationships.locked_by.id());
        Some(Lock { holder, reason: &attributes.locked_reason })
    }

    /// False where it is locked already, which may be by an earlier attempt of this very request.
    pub fn lock(&self, reason: String) -> Result<bool> {
        let response = self.api().send("POST", &self.path("actions/lock"), &LockReason { reason: Some(reason) })?;
        if response.status == CONFLICT {
            return Ok(false);
        }
        response.success()?;
        Ok(true)
    }

    pub fn unlock(&self) -> Result<()> {
        self.api().send_empty("POST", &self.path("actions/unlock"))?.success().map(drop)
    }

    pub fn force_unlock(&self) -> Result<()> {
        self.api().send_empty("POST", &self.path("actions/force-unlock"))?.success().map(drop)
    }
}
