//! Where a phase learns the unmarked secrets that it starts with. Those of each new object are noted as it arrives.

use oxisol_model::{Plan, State, UnreadStates};

use crate::Engine;

impl Engine<'_> {
    /// For a phase that reads each data source again, other states included.
    pub(crate) fn note_secrets_before_refresh(&self, state: &State) {
        let secrets = self.copied_secrets.borrow();
        secrets.add_state(state, self.host.catalog, UnreadStates::Trust);
        self.host.progress.hide(&secrets);
    }

    /// For a phase that takes all its objects from the state.
    pub(crate) fn note_secrets_of_state(&self, state: &State) {
        self.copied_secrets.borrow().add_state(state, self.host.catalog, self.unread_states());
    }

    pub(crate) fn note_secrets_of_plan(&self, plan: &Plan) {
        let secrets = self.copied_secrets.borrow();
        secrets.add_plan(plan, self.host.catalog);
        self.host.progress.hide(&secrets);
    }

    /// In a test, a `terraform_remote_state` that was not read is a mock, whose backend must get no request.
    pub(crate) fn unread_states(&self) -> UnreadStates {
        if self.host.is_test { UnreadStates::Trust } else { UnreadStates::Read }
    }
}
