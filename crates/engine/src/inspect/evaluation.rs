//! The instances and values that a phase has worked out, for reading.
//!
//! The instances of a module are numbered in the order of their addresses. A `module_instance` is such a number.

use std::ops::Range;
use std::sync::Arc;

use oxisol_config::{Config, ModuleId};
use oxisol_lang::functions::FunctionError;
use oxisol_lang::{Need, Runtime, Scope};
use oxisol_model::{BlockSchema, InstanceKey, ModuleInstance, ProviderSource, Schema};
use oxisol_syntax::{Diagnostic, Expr, Traversal};
use oxisol_value::Value;

use super::Graph;
use crate::graph::NodeId;
use crate::walk::{self, Each, Expansion, Walk, WalkPurpose, module_value};

/// What failed or was left out has no value here.
#[derive(Clone, Copy)]
pub struct Evaluation<'e>(pub(super) &'e Walk<'e>);

impl<'e> Evaluation<'e> {
    pub fn graph(self) -> Graph<'e> {
        Graph(self.0.graph)
    }

    pub fn config(self) -> &'e Config {
        self.graph().config()
    }

    /// Validation gives each module one instance, and knows the value of no variable.
    pub fn is_validation(self) -> bool {
        self.0.purpose == WalkPurpose::Validate
    }

    /// The schema of a `provider` block. `None` if the provider is not installed.
    pub fn provider_schema(self, source: &ProviderSource) -> Option<Arc<Schema>> {
        Some(self.0.engine.host.catalog.schema(source).ok()?.provider())
    }

    /// A node's value in one instance of its module. That of a block holds all its instances.
    pub fn value(self, id: NodeId, module_instance: usize) -> Option<&'e Value> {
        self.0.values.get(id, module_instance)
    }
}

/// Instances of modules.
impl<'e> Evaluation<'e> {
    /// Whether the phase came as far as the module's `count` or `for_each`, and those of its callers.
    pub fn is_expanded(self, module: ModuleId) -> bool {
        self.0.modules.is_expanded(module)
    }

    /// Whether a module may have instances that could not be worked out.
    pub fn has_unknown_instances(self, module: ModuleId) -> bool {
        self.0.modules.has_unknown_instances(module)
    }

    pub fn scope(self, module: ModuleId, module_instance: usize) -> ModuleScope<'e> {
        ModuleScope(walk::ModuleScope::new(self.0, module, module_instance))
    }

    /// The top level of each instance of a module.
    pub fn scopes(self, module: ModuleId) -> impl Iterator<Item = ModuleScope<'e>> {
        self.0.scopes(module).map(ModuleScope)
    }

    pub fn find_module_instance(self, module: ModuleId, address: &ModuleInstance) -> Option<usize> {
        self.0.modules.find(module, address)
    }

    /// Where the arguments for one instance of a module are evaluated. `None` for the root module.
    pub fn caller(self, module: ModuleId, module_instance: usize) -> Option<ModuleScope<'e>> {
        walk::ModuleScope::new(self.0, module, module_instance).caller().map(ModuleScope)
    }

    /// The instance of `module` that an instance of its parent calls under `key`.
    pub fn callee(self, module: ModuleId, parent_instance: usize, key: &InstanceKey) -> Option<usize> {
        self.0.modules.callee(module, parent_instance, key)
    }

    /// All instances of `module` that one instance of its parent calls.
    pub fn callees(self, module: ModuleId, parent_instance: usize) -> Range<usize> {
        self.0.modules.callees(module, parent_instance)
    }

    /// What the `count` or `for_each` of the module's call gave in one instance of its parent.
    pub fn call_expansion(self, module: ModuleId, parent_instance: usize) -> Option<&'e Expansion> {
        self.0.modules.call_expansion(module, parent_instance)
    }

    /// The value of `module.NAME`, in which the outputs that were not evaluated are unknown.
    pub fn call_value(self, module: ModuleId, parent_instance: usize) -> Value {
        module_value::so_far(self.0, module, parent_instance)
    }
}

/// Secrets that providers have copied into attributes which are not marked as sensitive.
impl Evaluation<'_> {
    pub fn note_secrets_of_state(self, state: &oxisol_model::State) {
        self.0.engine.secrets.note_state(&self.0.engine.host, state);
    }

    pub fn note_secrets_of_plan(self, plan: &oxisol_model::Plan) {
        self.0.engine.secrets.note_plan(&self.0.engine.host, plan);
    }

    /// All that are known, for the view that prints the values.
    pub fn secrets(self) -> oxisol_model::Secrets {
        self.0.engine.secrets.copied.clone()
    }

    /// Remembers those that `object` holds. It must have the marks of its schema.
    pub fn note_copied_secrets(self, object: &Value, schema: &BlockSchema) {
        self.0.engine.secrets.copied.add_copied(&[object], schema);
    }

    /// Marks each part of `value` that holds one as sensitive.
    pub fn mark_secrets(self, value: &Value) -> Value {
        self.0.engine.secrets.copied.mark(value)
    }

    pub fn hide_secrets_in(self, diagnostic: &mut Diagnostic) {
        self.0.engine.secrets.copied.hide_in(diagnostic);
    }
}

/// Where an expression can be evaluated: in one instance of a module, and perhaps in one instance of a block.
#[derive(Clone, Copy)]
pub struct ModuleScope<'e>(walk::ModuleScope<'e>);

impl<'e> ModuleScope<'e> {
    pub fn evaluation(self) -> Evaluation<'e> {
        Evaluation(self.0.walk)
    }

    pub fn module(self) -> ModuleId {
        self.0.module
    }

    pub fn module_instance(self) -> usize {
        self.0.module_instance
    }

    pub fn address(self) -> &'e ModuleInstance {
        self.0.address()
    }

    /// What `count.index`, `each.key` and `each.value` give here.
    pub fn each(self) -> Option<&'e Each> {
        self.0.each()
    }

    #[must_use]
    pub fn with_each(self, each: &'e Each) -> Self {
        Self(self.0.with_each(each))
    }

    /// An error is only returned, and not added to those of the phase.
    pub fn evaluate(self, expr: &Expr) -> Result<Value, Diagnostic> {
        self.0.evaluate(expr)
    }
}

impl Scope for ModuleScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        self.0.resolve(traversal)
    }

    fn runtime(&self) -> Option<&Runtime> {
        self.0.runtime()
    }

    fn call_provider_function(
        &self,
        provider: &str,
        function: &str,
        arguments: Vec<Value>,
    ) -> Result<Value, FunctionError> {
        self.0.call_provider_function(provider, function, arguments)
    }

    fn is_unfinished(&self, traversal: &Traversal) -> bool {
        self.0.is_unfinished(traversal)
    }

    fn resolve_part(&self, traversal: &Traversal, keys: &[Value], need: Need) -> Result<(Value, usize), Diagnostic> {
        self.0.resolve_part(traversal, keys, need)
    }
}
