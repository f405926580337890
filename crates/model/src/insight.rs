//! What `preview` and `explain` find. Values keep their marks, and whoever prints them hides what is marked.

use std::sync::Arc;

use oxisol_syntax::Span;
use oxisol_value::{Str, Value};

use crate::{InstanceKey, ModuleInstance, ProviderSource, ResourceChange, ResourceName, Schema, Secrets};

#[derive(Default)]
pub struct Preview {
    /// Each module's resources, then its calls, then what those hold.
    pub blocks: Vec<ExpandedBlock>,
    pub gaps: Gaps,
    /// The secrets that its values hold with no mark.
    pub secrets: Secrets,
}

/// What was missing, and so taken for unknown.
#[derive(Default)]
pub struct Gaps {
    pub variables: Vec<Str>,
    pub providers: Vec<ProviderSource>,
    /// The addresses of calls.
    pub modules: Vec<String>,
}

/// One block in one instance of its module.
pub struct ExpandedBlock {
    pub module: ModuleInstance,
    pub name: BlockName,
    pub span: Span,
    /// `count`, `for_each` or `enabled`.
    pub repetition: Option<&'static str>,
    /// Of the arguments.
    pub schema: Arc<Schema>,
    /// `None` if it is not known. `instances` leaves out those that failed or were not asked for.
    pub count: Option<usize>,
    pub instances: Vec<(InstanceKey, Value)>,
    /// Where the count is not known: the references that make it so, and the arguments that any instance would have.
    pub unknown_references: Vec<String>,
    pub template: Option<Value>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum BlockName {
    Resource(ResourceName),
    Call(Str),
}

impl ExpandedBlock {
    pub fn address(&self) -> String {
        let dot = if self.module.is_root() { "" } else { "." };
        match &self.name {
            BlockName::Resource(name) => format!("{}{dot}{name}", self.module),
            BlockName::Call(name) => format!("{}{dot}module.{name}", self.module),
        }
    }
}

#[derive(Default)]
pub struct Explanation {
    /// With no value if there is none, or if it failed to evaluate.
    pub subject: Fact,
    /// Of a resource instance's value.
    pub schema: Option<Arc<Schema>>,
    /// The loops around the subject, the outermost first.
    pub loops: Vec<Fact>,
    /// For a variable, the strongest first.
    pub sources: Vec<Fact>,
    /// `None` without a plan.
    pub causes: Option<Vec<Fact>>,
    pub dependencies: Vec<Fact>,
    pub indirect_dependencies: Vec<Fact>,
    pub dependents: Vec<Fact>,
    pub indirect_dependents: Vec<Fact>,
    /// The secrets that its values hold with no mark.
    pub secrets: Secrets,
}

impl Explanation {
    /// The kind of the subject where that is a whole plan. Such an explanation has only causes.
    pub const WHOLE_PLAN: &str = "plan";
}

/// One line of an explanation, and those that account for it.
#[derive(Clone, Default)]
pub struct Fact {
    /// For programs: `variable`, `file`, `attribute` and so on.
    pub kind: &'static str,
    pub name: String,
    pub span: Option<Span>,
    pub before: Option<Value>,
    pub value: Option<Value>,
    /// Such as `overridden`.
    pub status: Option<&'static str>,
    pub change: Option<Box<ResourceChange>>,
    /// It is a part of a data source's result, and the stored state had another value there.
    pub is_new_result: bool,
    pub from: Vec<Fact>,
}

impl Fact {
    pub fn new(kind: &'static str, name: impl ToString, span: impl Into<Option<Span>>) -> Self {
        Self { kind, name: name.to_string(), span: span.into(), ..Self::default() }
    }

    pub fn with_value(self, value: impl Into<Option<Value>>) -> Self {
        Self { value: value.into(), ..self }
    }

    pub fn with_status(self, status: impl Into<Option<&'static str>>) -> Self {
        Self { status: status.into(), ..self }
    }

    pub fn with_origins(self, from: Vec<Fact>) -> Self {
        Self { from, ..self }
    }

    /// Passes its values, and those of all beneath it, through `change`.
    pub fn map_values(&mut self, change: &impl Fn(&Value) -> Value) {
        for value in [&mut self.before, &mut self.value].into_iter().flatten() {
            *value = change(value);
        }
        for fact in &mut self.from {
            fact.map_values(change);
        }
    }
}
