//! The `cloud` block and the `remote` backend, which keep states on a workspace server. [`oxisol_tfe`] talks to it.

mod pointer;
mod settings;
mod store;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use oxisol_context::Context;
use oxisol_syntax::Diagnostic;
use oxisol_tfe::{Organization, Workspace, WorkspaceFilter};

pub use self::pointer::RunPointer;
pub(super) use self::settings::{CLOUD, REMOTE};
use self::settings::{Selection, Settings};
use self::store::Store;
use crate::store::Workspaces;
use crate::{FindHost, Result, StateStore};

/// The workspaces of one organization that a configuration uses. Reaches nothing until it is used.
///
/// Its methods take a workspace's name in the folder, which may differ from its name on the server.
#[derive(Clone)]
pub struct Cloud {
    settings: Arc<Settings>,
    find_host: FindHost,
    organization: Arc<OnceLock<Result<Organization>>>,
}

impl Cloud {
    fn new(settings: Settings) -> Self {
        let find_host = |_: &Context, host: &str| {
            Err(Diagnostic::error("Cannot reach the server", format!("{host} is not known here.")))
        };
        Self { settings: Arc::new(settings), find_host, organization: Arc::default() }
    }

    pub fn workspace(&self, name: &str) -> Result<Workspace> {
        let full_name = self.settings.full_name(name)?;
        self.organization()?.find_workspace(&full_name)?.ok_or_else(|| self.no_such_workspace(name))
    }

    fn no_such_workspace(&self, name: &str) -> Diagnostic {
        let location = self.location(name);
        // A remote run's own token sees only the workspaces that share their state with the run's.
        if let Some(own) = self.settings.context.non_empty_variable("TFC_WORKSPACE_NAME") {
            let detail = format!(
                "{location} does not exist, or does not share its state with the workspace {own}. Its administrator \
                 can share it in its settings."
            );
            return Diagnostic::error("No such workspace", detail);
        }
        let detail = format!("{location} does not exist, or the token may not see it.");
        Diagnostic::error("No such workspace", detail).hint("`oxisol init` or `oxisol workspace new` creates it")
    }

    fn organization(&self) -> Result<&Organization> {
        let Settings { context, host, token, organization, .. } = &*self.settings;
        let discover =
            || Organization::new(context, host, &(self.find_host)(context, host)?, token.as_deref(), organization);
        self.organization.get_or_init(discover).as_ref().map_err(Clone::clone)
    }

    fn location(&self, name: &str) -> String {
        let name = self.settings.full_name(name).unwrap_or_else(|_| name.into());
        format!("{}/{}/{name}", self.settings.host, self.settings.organization)
    }
}

impl Workspaces for Cloud {
    fn list(&self) -> Result<Vec<String>> {
        let mut filter = WorkspaceFilter { project: self.settings.project.as_deref(), ..WorkspaceFilter::default() };
        match &self.settings.selection {
            Selection::One { in_folder, .. } => return Ok(vec![in_folder.clone()]),
            Selection::Prefix(prefix) => filter.search = Some(prefix),
            Selection::Tags(tags) => filter.tags = Some(tags),
        }
        let found = self.organization()?.workspace_names(&filter)?;
        // The search finds the prefix anywhere in a name.
        let names = found.iter().filter_map(|name| name.strip_prefix(filter.search.unwrap_or_default()));
        Ok(names.filter(|name| !name.is_empty()).map(str::to_owned).collect())
    }

    fn store(&self, workspace: &str) -> Result<Box<dyn StateStore>> {
        self.settings.full_name(workspace)?;
        Ok(Box::new(Store::new(self.clone(), workspace)))
    }

    fn delete(&self, name: &str) -> Result<()> {
        self.workspace(name)?.delete()
    }

    fn create_without_state(&self, name: &str) -> Result<bool> {
        let full_name = self.settings.full_name(name)?;
        let organization = self.organization()?;
        let workspace = match organization.find_workspace(&full_name)? {
            Some(workspace) => workspace,
            None => organization.create_workspace(&full_name, self.settings.project.as_deref())?,
        };
        if let Selection::Tags(tags) = &self.settings.selection {
            workspace.add_tags(tags)?;
        }
        Ok(true)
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

    fn outputs_alone(&self, name: &str) -> Result<Option<Bytes>> {
        let workspace = self.workspace(name)?;
        if workspace.may_read_states() {
            return Ok(None);
        }
        Ok(Some(store::state_of_outputs(workspace.outputs()?)))
    }

    fn cloud(&self) -> Option<&Cloud> {
        Some(self)
    }
}
