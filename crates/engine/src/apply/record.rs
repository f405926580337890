//! Keeps the state and the journal in step. Once the journal fails, no further operation starts.

use oxisol_model::{InstanceState, InstanceUpdate, JournalError, Operation, PlanMode, ResourceChange};
use oxisol_syntax::Diagnostic;

use super::{Applier, order};
use crate::schedule::{Chain, Failed, Outcome};
use crate::walk::Permit;

/// Ready once a change to the state is durable.
pub(super) type Commit = futures::future::BoxFuture<'static, Result<(), JournalError>>;

impl Applier<'_> {
    /// Notes an operation that may leave traces outside the state.
    pub(super) fn begin(&self, change: &ResourceChange, operation: Operation) -> Outcome {
        self.journal.begin(&change.address, operation).or_else(|error| self.journal_failed(&error))
    }

    /// Changes an instance's state at once.
    pub(super) fn commit(&self, change: &ResourceChange, edit: impl FnOnce(&mut InstanceState)) -> Commit {
        let mut instance = InstanceState::default();
        self.state.borrow_mut().edit(&change.address, &change.provider, |stored| {
            edit(stored);
            stored.provider_key = change.provider_key.clone();
            instance = stored.clone();
        });
        if self.plan.mode == PlanMode::Normal
            && instance.is_empty()
            && !self.state.borrow().resources.contains_key(&change.address.resource)
        {
            self.emptied.borrow_mut().insert(change.address.resource.clone());
        }
        self.journal.record(InstanceUpdate {
            address: change.address.clone(),
            provider: change.provider.clone(),
            instance,
        })
    }

    pub(super) async fn durable(&self, commit: Commit) -> Outcome {
        commit.await.or_else(|error| self.journal_failed(&error))
    }

    fn journal_failed(&self, error: &JournalError) -> Outcome {
        self.has_journal_failed.get_or_init(|| {
            let detail = format!("{error}\n\nNo further operation was started.");
            self.walk.reporter.report(Diagnostic::error("Cannot record the apply's progress", detail));
        });
        Err(Failed)
    }

    /// The right to start an operation.
    pub(super) async fn permit(&self, operation: order::Operation, chain: Chain) -> Outcome<Permit<'_>> {
        let permit = self.walk.limits.operation_permit(chain).await?;
        self.journal.check().or_else(|error| self.journal_failed(&error))?;
        self.attempts.borrow_mut().started.insert(operation);
        Ok(permit)
    }
}
