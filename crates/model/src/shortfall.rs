//! How far an apply came before it failed or was interrupted.

use crate::{InstanceAddress, Secrets};

/// The planned steps of an apply, by what became of them. Each list is sorted by address.
#[derive(Default)]
pub struct Shortfall {
    pub done: Vec<ApplyStep>,
    pub failed: Vec<ApplyStep>,
    pub not_started: Vec<ApplyStep>,
    /// The instances that a replacement has destroyed, and has not created again.
    pub missing: Vec<InstanceAddress>,
    /// The instances whose failed create has left an object, which the next apply replaces.
    pub tainted: Vec<InstanceAddress>,
    /// An instance's key may be one.
    pub secrets: Secrets,
}

/// A replacement has two.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ApplyStep {
    pub address: InstanceAddress,
    pub kind: StepKind,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StepKind {
    Import,
    Destroy,
    Forget,
    Create,
    Update,
    Read,
    /// Of the conditions of an object that does not change.
    Check,
    Invoke,
}
