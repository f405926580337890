//! Blocks whose type a provider defines.

use std::sync::Arc;

use oxisol_model::{ResourceName, TriggerEvent};
use oxisol_syntax::{Body, Expr, Span, Traversal};
use oxisol_value::{Path, Str};

use crate::{Condition, ProviderReference, Settings};

/// A `resource`, `data`, `ephemeral`, `action` or `list` block.
#[derive(Clone, Debug)]
pub struct Resource {
    pub name: ResourceName,
    /// Without the meta-arguments. For an action or a list, the inside of its `config` block.
    pub body: Body,
    pub repetition: Repetition,
    pub provider: ProviderReference,
    pub depends_on: Vec<Arc<Traversal>>,
    pub lifecycle: Lifecycle,
    pub provisioners: Vec<Provisioner>,
    pub connection: Option<Settings>,
    /// The `check` block that a data source is scoped to.
    pub check: Option<Str>,
    /// Only in a `list` block.
    pub include_resource: Option<Expr>,
    /// Only in a `list` block.
    pub limit: Option<Expr>,
    pub span: Span,
    pub type_span: Span,
}

#[derive(Clone, Debug, Default)]
pub enum Repetition {
    #[default]
    Single,
    Count(Expr),
    ForEach(Expr),
    /// OpenTofu's `lifecycle { enabled = ... }`.
    Enabled(Expr),
}

impl Repetition {
    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Single => None,
            Self::Count(expr) | Self::ForEach(expr) | Self::Enabled(expr) => Some(expr),
        }
    }

    /// Whether the instances have keys.
    pub fn is_keyed(&self) -> bool {
        matches!(self, Self::Count(_) | Self::ForEach(_))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Lifecycle {
    pub create_before_destroy: Option<bool>,
    pub prevent_destroy: PreventDestroy,
    /// With `false`, an object is forgotten wherever it would be destroyed.
    pub destroy: Option<bool>,
    pub ignore_changes: IgnoreChanges,
    pub replace_triggered_by: Vec<ReplaceTrigger>,
    pub preconditions: Vec<Condition>,
    pub postconditions: Vec<Condition>,
    pub action_triggers: Vec<ActionTrigger>,
}

impl Lifecycle {
    /// Whether the block has `destroy = false`.
    pub fn skips_destroy(&self) -> bool {
        self.destroy == Some(false)
    }
}

#[derive(Clone, Debug, Default)]
pub enum PreventDestroy {
    #[default]
    Never,
    Always,
    /// Evaluated in the resource's module, when a plan would destroy one of its objects.
    If(Expr),
}

impl PreventDestroy {
    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Never | Self::Always => None,
            Self::If(expr) => Some(expr),
        }
    }
}

#[derive(Clone, Debug)]
pub enum IgnoreChanges {
    All,
    Paths(Vec<IgnoredPath>),
}

impl Default for IgnoreChanges {
    fn default() -> Self {
        Self::Paths(Vec::new())
    }
}

#[derive(Clone, Debug)]
pub struct IgnoredPath {
    /// Starts with an attribute.
    pub path: Path,
    pub span: Span,
}

/// A block of this module, and perhaps one of its instances: `aws_vpc.main[each.key]`.
#[derive(Clone, Debug)]
pub struct InstanceReference {
    pub name: ResourceName,
    pub key: Option<Expr>,
    pub span: Span,
}

/// A step whose key, unlike a traversal's, may need evaluating.
#[derive(Clone, Debug)]
pub enum Selector {
    Attribute(Str),
    Index(Expr),
}

/// An element of `replace_triggered_by`. Its keys refer to nothing but `count` and `each`.
#[derive(Clone, Debug)]
pub struct ReplaceTrigger {
    pub instance: InstanceReference,
    /// Empty where any change to the resource counts.
    pub path: Vec<Selector>,
    /// The whole element, in the native syntax.
    pub expr: Expr,
}

#[derive(Clone, Debug)]
pub struct ActionTrigger {
    pub events: Vec<TriggerEvent>,
    pub condition: Option<Expr>,
    pub actions: Vec<InstanceReference>,
    pub on_failure: OnActionFailure,
    pub span: Span,
}

/// The name by which an action's `config` refers to the object that triggers it.
pub const CALLER: &str = "caller";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnActionFailure {
    #[default]
    Halt,
    /// The action's errors become warnings.
    Continue,
    /// As `Halt`, and the next apply replaces the object.
    Taint,
}

#[derive(Clone, Debug)]
pub struct Provisioner {
    pub kind: Str,
    /// Without the meta-arguments.
    pub body: Body,
    pub when: When,
    pub on_failure: OnFailure,
    pub connection: Option<Settings>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    Create,
    Destroy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    Fail,
    Continue,
}
