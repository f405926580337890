//! The results of conditions, validations and `check` blocks, as plans and states record them.

use std::collections::BTreeMap;
use std::fmt;

use oxisol_value::Str;

use crate::{InstanceKey, ModuleInstance, ModulePath, ResourceName};

/// Something in a module that can carry conditions.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Checkable {
    Resource(ResourceName),
    Output(Str),
    Check(Str),
    Variable(Str),
}

impl fmt::Display for Checkable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource(resource) => resource.fmt(f),
            Self::Output(name) => write!(f, "output.{name}"),
            Self::Check(name) => write!(f, "check.{name}"),
            Self::Variable(name) => write!(f, "var.{name}"),
        }
    }
}

/// In rising order of weight: several results together have the greatest of their statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckStatus {
    Pass,
    Unknown,
    Fail,
    Error,
}

impl CheckStatus {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Unknown => "unknown",
            Self::Fail => "fail",
            Self::Error => "error",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct InstanceResult {
    pub status: CheckStatus,
    pub failure_messages: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CheckResult {
    pub status: CheckStatus,
    pub instances: BTreeMap<(ModuleInstance, InstanceKey), InstanceResult>,
}

pub type CheckResults = BTreeMap<(ModulePath, Checkable), CheckResult>;
