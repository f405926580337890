//! The values of a configuration beside a state, for the console and for tests' assertions.

use oxisol_config::{ROOT, Reference};
use oxisol_lang::functions::FunctionError;
use oxisol_lang::{Environment, Runtime, Scope};
use oxisol_model::{ModuleInstance, Secrets, State};
use oxisol_syntax::{Diagnostic, Diagnostics, Traversal};
use oxisol_value::Value;

use crate::Engine;
use crate::walk::{Inputs, ModuleScope, Walk, WalkPurpose, from_state};

/// The root module's scope at the end of a walk. What failed to evaluate, or does not exist yet, is unknown.
pub struct Values<'e>(pub(crate) Walk<'e>);

impl<'e> Values<'e> {
    /// Also answers `output.NAME`.
    pub(crate) fn resolve_reference(&self, reference: &Reference) -> Result<(Value, usize), Diagnostic> {
        self.scope().resolve_reference(reference)
    }

    /// Those that the objects repeat openly, which whoever prints a value must hide.
    pub fn secrets(&self) -> &Secrets {
        &self.0.engine.secrets.copied
    }

    /// The scope of one instance of any module.
    pub fn in_module(&self, address: &ModuleInstance) -> Result<impl Scope + use<'_, 'e>, Diagnostic> {
        let walk = &self.0;
        let refuse = |detail: String| Diagnostic::error("Invalid scope", detail);
        let Some(module) = walk.engine.config.find(&address.path()) else {
            return Err(refuse(format!("The configuration has no {}.", address.path())));
        };
        if let Some(instance) = walk.modules.find(module, address) {
            return Ok(FinishedScope(ModuleScope::new(walk, module, instance)));
        }
        if !walk.modules.is_expanded(module) || walk.modules.has_unknown_instances(module) {
            let error = refuse(format!("It is not known whether {address} exists."));
            return Err(error.hint("set the variables that its count or for_each needs, or add -plan"));
        }
        let error = refuse(format!("There is no instance {address}."));
        Err(match walk.scopes(module).next() {
            Some(first) => error.hint(format!("name one instance, such as {}", first.address())),
            None => error,
        })
    }

    fn scope(&self) -> ModuleScope<'_> {
        ModuleScope::new(&self.0, ROOT, 0)
    }
}

impl Scope for Values<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        self.resolve_reference(&Reference::parse(traversal)?)
    }

    fn runtime(&self) -> Option<&Runtime> {
        Some(&self.0.runtime)
    }

    fn call_provider_function(
        &self,
        local: &str,
        function: &str,
        arguments: Vec<Value>,
    ) -> Result<Value, FunctionError> {
        self.scope().call_provider_function(local, function, arguments)
    }
}

/// A module's scope at the end of a walk, when no value is waited for any more.
struct FinishedScope<'w>(ModuleScope<'w>);

impl Scope for FinishedScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        self.0.resolve_reference(&Reference::parse(traversal)?)
    }

    fn runtime(&self) -> Option<&Runtime> {
        self.0.runtime()
    }

    fn call_provider_function(
        &self,
        local: &str,
        function: &str,
        arguments: Vec<Value>,
    ) -> Result<Value, FunctionError> {
        self.0.call_provider_function(local, function, arguments)
    }
}

impl Engine<'_> {
    /// Calls no provider, except for its functions.
    pub fn evaluate(&self, state: &State, inputs: Inputs) -> (Values<'_>, Diagnostics) {
        self.secrets.note_state(&self.host, state);
        let environment = Environment::for_apply(&oxisol_lang::functions::current_timestamp(), Default::default());
        let mut walk = Walk::new(self, WalkPurpose::Inspect, inputs, environment);
        if let Some(applied) = self.hooks.take_applied_values() {
            walk.values = applied;
        }
        walk.drive(walk.run_nodes(async |id| from_state::evaluate(&walk, id, state).await));
        let diagnostics = walk.take_diagnostics();
        (Values(walk), diagnostics)
    }
}
