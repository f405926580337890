//! What the engine reports while it plans and applies.

use std::time::Duration;

use oxisol_value::Value;

use crate::{ActionInvocation, DeposedKey, InstanceAddress, Secrets, Timing};

/// Receives events, on the engine's thread.
pub trait Progress {
    fn report(&self, event: Event<'_>);

    /// Gives a report for people the secrets to hide from here on, such as one that is an instance's key.
    fn hide(&self, _: &Secrets) {}

    /// Whether the engine is to measure what it gives to [`Progress::timed`].
    fn wants_timings(&self) -> bool {
        false
    }

    fn timed(&self, _: Timing) {}
}

/// Reports nothing.
pub struct Silent;

impl Progress for Silent {
    fn report(&self, _: Event<'_>) {}
}

/// Something done to one instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Refresh,
    Read,
    Create,
    Update,
    Delete,
    Forget,
    /// Asking the provider for an object to import, during a plan.
    PrepareImport,
    /// Adopting that object, during an apply.
    Import,
    Open,
    Renew,
    Close,
}

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub address: &'a InstanceAddress,
    pub deposed: Option<&'a DeposedKey>,
    pub operation: Operation,
    /// The object, with its marks, whose id is shown: as it was at the start, as it is at the end. For an import, its
    /// id or identity. May be null.
    pub object: &'a Value,
}

#[derive(Clone, Copy)]
pub enum Event<'a> {
    Started(Subject<'a>),
    /// During an apply, sent only once the result is durable.
    Finished(Subject<'a>, Duration),
    Failed(Subject<'a>, Duration),
    Provisioner {
        address: &'a InstanceAddress,
        name: &'a str,
        step: Stage<'a>,
    },
    Action {
        invocation: &'a ActionInvocation,
        step: Stage<'a>,
    },
    /// The run was interrupted, and waits for the operations in progress.
    Stopping,
}

/// How far a provisioner or an action has come.
#[derive(Clone, Copy)]
pub enum Stage<'a> {
    Started,
    /// One line, with no line ending.
    Output(&'a str),
    Finished,
    Failed,
}
