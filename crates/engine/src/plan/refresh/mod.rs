//! Brings a stored object up to date, and notes what changed outside Oxisol.

mod ahead;

use std::cell::OnceCell;

use oxisol_model::{Action, DeposedKey, Object, Operation, PlanMode, Provider, Reply, ResourceChange, StoredObject};
use oxisol_pacing::Verdict;

pub(super) use self::ahead::RefreshesAhead;
use super::{Owner, Planner};
use crate::resource::{Live, Subject};
use crate::schedule::{Failed, Outcome};

/// Which stored objects a plan asks its providers about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Refresh {
    #[default]
    All,
    /// Only those that would be updated or replaced if they were still as stored, and those of an older schema version.
    Minimal,
    Skip,
}

impl Refresh {
    /// Only a normal plan updates or replaces anything.
    pub(super) fn in_mode(self, mode: PlanMode) -> Self {
        if self == Self::Minimal && mode != PlanMode::Normal { Self::Skip } else { self }
    }
}

/// A stored object, with the provider that manages it.
#[derive(Clone, Copy)]
pub(super) struct Stored<'s> {
    pub subject: Subject<'s>,
    pub provider: &'s dyn Provider,
    pub owner: &'s Owner,
    pub deposed: Option<&'s DeposedKey>,
    pub object: &'s StoredObject,
}

/// An object as it was stored and as it is now, both under the provider's current schema.
struct Refreshed {
    before: Live,
    after: Live,
}

impl Stored<'_> {
    /// To upgrade an object from an older schema version, its provider may send requests. Otherwise it only decodes it.
    pub(super) fn has_older_schema(&self) -> bool {
        self.object.schema_version < self.subject.ty.schema.version
    }
}

impl Planner<'_> {
    /// The object as its provider finds it now. The caller must hold no permit, as for all functions here.
    pub(super) async fn refreshed(&self, stored: Stored<'_>) -> Outcome<Live> {
        let Refreshed { before, after } = match self.take_refresh_ahead(stored).await {
            Some(refreshed) => refreshed?,
            None => self.upgrade_and_read(stored, || true).await?,
        };
        // Terraform shows no drift for what is about to be destroyed anyway.
        if stored.deposed.is_none() && self.mode != PlanMode::Destroy {
            self.note_drift(stored.subject, stored.owner, &before, &after);
        }
        Ok(after)
    }

    /// The object as it is stored, under the provider's current schema.
    pub(super) async fn upgraded(&self, stored: Stored<'_>) -> Outcome<Live> {
        let limits = &self.walk.limits;
        let _planning = limits.planning_permit().await?;
        let _request = if stored.has_older_schema() { Some(limits.request_permit().await?) } else { None };
        stored.subject.upgrade(stored.provider, stored.object).await
    }

    /// Fails with no diagnostic if `is_wanted` says no when the read is about to start.
    async fn upgrade_and_read(&self, stored: Stored<'_>, is_wanted: impl Fn() -> bool) -> Outcome<Refreshed> {
        let Stored { subject, provider, owner, deposed, object } = stored;
        let before = self.upgraded(stored).await?;
        let current = before.object();

        // A read may be repeated, but is announced once.
        let started = OnceCell::new();
        let read = async || {
            if started.get().is_none() && !is_wanted() {
                return (Err(Failed), Verdict::Final);
            }
            started.get_or_init(|| subject.start(Operation::Refresh, deposed, &before.value));
            let reply = provider.read(subject.ty, &current).await;
            let verdict = verdict_of_read(&reply);
            (Ok(reply), verdict)
        };
        let refresh = oxisol_pacing::Refresh {
            type_name: subject.ty.name,
            bytes: object.attributes.stored_size(),
            priority: self.refreshes_ahead.priority(self.walk.graph, subject.address),
        };
        let reply = self.walk.limits.refresh(provider, (&owner.provider, &owner.key), refresh, read).await;

        let after = reply.and_then(|reply| subject.adopt_refresh(reply, &before, &current));
        if let Some(started) = started.into_inner() {
            started.end(after.as_ref().ok().map(|live| &*live.value));
        }
        Ok(Refreshed { after: after?, before })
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

pub(super) fn verdict_of_read(reply: &Reply<Object>) -> Verdict {
    if reply.has_failed() {
        Verdict::Failure
    } else if reply.value.as_ref().is_some_and(|read| read.value.is_null()) {
        Verdict::Gone
    } else {
        Verdict::Success
    }
}
