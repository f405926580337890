//! Who or what confirms a plan.

use super::WorkspaceTransaction;
use crate::access::Actor;
use crate::error::Result;
use crate::store::{Configuration, Run, RunEvent, RunStatus, Workspace};

impl Run {
    /// Why the actor may not confirm it, whatever their role. `configuration` is the run's own, where that is at hand.
    pub(crate) fn bars(
        &self,
        actor: &Actor,
        workspace: &Workspace,
        configuration: Option<&Configuration>,
    ) -> Option<&'static str> {
        if !workspace.needs_second_person {
            return None;
        }
        // Nobody can tell who holds the token of a team or of the organization.
        if actor.user().is_none() {
            return Some("In this workspace a person must confirm each run, and a shared token cannot.");
        }
        // The id is that of the maker of a shared token. Records from before there were ids have only the name.
        let is_author = |id: &str, name: &str| id == actor.id || name == actor.name;
        if is_author(&self.author_id, &self.created_by) {
            return Some("In this workspace someone other than the run's author must confirm it.");
        }
        if configuration.is_some_and(|it| it.applied_at.is_none() && is_author(&it.author_id, &it.created_by)) {
            return Some(
                "In this workspace someone other than the uploader of the run's configuration must confirm it.",
            );
        }
        None
    }
}

impl WorkspaceTransaction<'_> {
    /// Before an event that may leave the run planned. The workspace's rule may be newer than the run.
    pub(crate) fn stop_auto_apply_if_barred(&self, run: &mut Run) {
        run.auto_apply &= !self.workspace.needs_second_person;
    }

    pub(crate) async fn confirm_if_automatic(&mut self, run: &mut Run) -> Result<()> {
        if run.status == RunStatus::Planned && run.auto_apply {
            self.record(run, RunEvent::Confirmed).await?;
        }
        Ok(())
    }
}
