//! Brings a stored object up to date, and notes what changed outside Oxisol.

use oxisol_model::{Action, DeposedKey, PlanMode, Provider, ResourceChange};

use super::{Owner, Planner};
use crate::resource::{Live, Subject};
use crate::schedule::Outcome;

impl Planner<'_> {
    /// `stored` is the stored object under the provider's current schema.
    pub(super) async fn refresh(
        &self,
        subject: Subject<'_>,
        provider: &dyn Provider,
        owner: &Owner,
        stored: Live,
        deposed: Option<&DeposedKey>,
    ) -> Outcome<Live> {
        if self.options.skip_refresh {
            return Ok(stored);
        }
        let live = subject.refresh(provider, &stored, deposed).await?;
        // Terraform shows no drift for what is about to be destroyed anyway.
        if deposed.is_none() && self.mode != PlanMode::Destroy {
            self.note_drift(subject, owner, &stored, &live);
        }
        Ok(live)
    }

    fn note_drift(&self, subject: Subject<'_>, owner: &Owner, stored: &Live, live: &Live) {
        let action = if live.value.is_null() {
            Action::Delete
        } else if live.value != stored.value {
            Action::Update
        } else {
            Action::NoOp
        };
        // A normal plan shows a move among its changes. A refresh-only plan has none, and shows it here.
        let shows_move = self.mode == PlanMode::RefreshOnly && self.moves.origin(subject.address).is_some();
        if action == Action::NoOp && !shows_move {
            return;
        }
        self.drift.borrow_mut().push(ResourceChange {
            action,
            after: live.value.clone(),
            before_identity: None,
            after_identity: None,
            ..self.no_change(subject.address, owner, stored)
        });
    }
}
