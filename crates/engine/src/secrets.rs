//! The secrets that the engine knows by their text, because they can come back from a provider with no mark.

use oxisol_model::{Plan, Secrets, State, UnreadStates};

use crate::Host;

#[derive(Default)]
pub(crate) struct KnownSecrets {
    /// Those that objects repeat openly. No diagnostic, event or provisioner shows them. A walk starts with those of
    /// its state or plan, and adds those of each new object as it arrives.
    pub copied: Secrets,
    /// Those that providers were given, and may quote in any later error.
    pub given: Secrets,
}

impl KnownSecrets {
    /// For a walk that reads each data source again, other states included.
    pub(crate) fn note_before_refresh(&self, host: &Host<'_>, state: &State) {
        self.copied.add_state(state, host.catalog, UnreadStates::Trust);
        host.progress.hide(&self.copied);
    }

    /// For a walk that takes all its objects from the state.
    pub(crate) fn note_state(&self, host: &Host<'_>, state: &State) {
        self.copied.add_state(state, host.catalog, host.unread_states());
    }

    pub(crate) fn note_plan(&self, host: &Host<'_>, plan: &Plan) {
        self.copied.add_plan(plan, host.catalog);
        host.progress.hide(&self.copied);
    }
}
