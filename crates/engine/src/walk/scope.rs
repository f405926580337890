//! Answers an expression's references from the values that a walk holds.

use std::sync::LazyLock;

use oxisol_config::{ModuleId, Reference, Subject};
use oxisol_lang::functions::FunctionError;
use oxisol_lang::{Need, Runtime, Scope};
use oxisol_model::{InstanceKey, Mode, ModuleInstance};
use oxisol_syntax::{Code, Diagnostic, Expr, Traversal};
use oxisol_value::{Marks, Str, Type, Value};

use super::{Each, Phase, Walk};
use crate::graph::NodeId;

/// Where an expression is evaluated.
#[derive(Clone, Copy)]
pub(crate) struct Place<'w> {
    pub walk: &'w Walk<'w>,
    pub module: ModuleId,
    pub frame: usize,
    each: Option<&'w Each>,
    /// The value of `self`.
    this: Option<&'w Value>,
    /// A node whose own conditions are being checked, with the value that it is about to get.
    pending: Option<(NodeId, &'w Value)>,
}

impl<'w> Place<'w> {
    pub(crate) fn new(walk: &'w Walk<'w>, module: ModuleId, frame: usize) -> Self {
        Self { walk, module, frame, each: None, this: None, pending: None }
    }

    pub(crate) fn with_each(self, each: &'w Each) -> Self {
        Self { each: Some(each), ..self }
    }

    pub(crate) fn with_self(self, this: &'w Value) -> Self {
        Self { this: Some(this), ..self }
    }

    pub(crate) fn with_pending(self, id: NodeId, value: &'w Value) -> Self {
        Self { pending: Some((id, value)), ..self }
    }

    pub(crate) fn each(&self) -> Option<&'w Each> {
        self.each
    }

    pub(crate) fn address(&self) -> &'w ModuleInstance {
        static ROOT: LazyLock<ModuleInstance> = LazyLock::new(ModuleInstance::default);
        self.walk.frames(self.module).and_then(|frames| frames.address(self.frame)).unwrap_or(&ROOT)
    }

    /// What a test gives in place of this instance of the module, in which nothing is then evaluated.
    pub(crate) fn overridden_outputs(&self) -> Option<&'w Value> {
        if self.walk.phase == Phase::Validate {
            return None;
        }
        self.walk.engine.hooks.overridden_outputs(self.address())
    }

    pub(crate) fn evaluate(&self, expr: &Expr) -> Result<Value, Diagnostic> {
        oxisol_lang::evaluate(expr, self)
    }

    pub(super) fn pending_value(&self, id: NodeId) -> Option<&Value> {
        self.pending.filter(|(pending, _)| *pending == id).map(|(_, value)| value)
    }

    pub(super) fn own_key(&self) -> Option<&Value> {
        self.each.map(|each| &each.key)
    }

    fn node(&self, id: Option<&NodeId>) -> Option<Value> {
        let id = *id?;
        Some(self.pending_value(id).or_else(|| self.walk.value(id, self.frame)).cloned().unwrap_or_else(Value::dynamic))
    }

    /// One named output costs one look-up. Anything else is left to the evaluator, on the value of the whole call.
    fn module_call(&self, call: &Str, key: &InstanceKey, output: Option<&Str>, steps: usize) -> Option<(Value, usize)> {
        let (walk, config) = (self.walk, self.walk.engine.config);
        let child = *config.modules[self.module].children.get(call)?;
        let is_keyed = config.call(child)?.repetition.is_keyed();
        let Some(name) = output.filter(|_| is_keyed == (*key != InstanceKey::None)) else {
            return Some((walk.call_value(child, self.frame, true), 1));
        };
        Some(match walk.graph.symbols[child].outputs.get(name.as_str()).zip(walk.callee(child, self.frame, key)) {
            Some((id, frame)) => (walk.value(*id, frame).cloned().unwrap_or_else(Value::dynamic), steps),
            None => (walk.call_value(child, self.frame, config.modules[child].module.is_missing), 1),
        })
    }

    pub(crate) fn resolve_reference(&self, reference: &Reference) -> Result<(Value, usize), Diagnostic> {
        let (walk, host) = (self.walk, &self.walk.engine.host);
        let modules = &walk.engine.config.modules;
        let symbols = &walk.graph.symbols[self.module];
        let whole = |value: Option<Value>| value.map(|value| (value, reference.steps));
        let found = match &reference.subject {
            Subject::Variable(name) => whole(self.node(symbols.variables.get(name.as_str()))),
            Subject::Local(name) => whole(self.node(symbols.locals.get(name.as_str()))),
            Subject::Output(name) => whole(self.node(symbols.outputs.get(name.as_str()))),
            Subject::Module { call, key, output } => self.module_call(call, key, output.as_ref(), reference.steps),
            Subject::Resource { name, key } => self.node(symbols.blocks.get(name)).map(|value| {
                let marks =
                    if name.mode == Mode::Ephemeral && !value.is_known() { Marks::EPHEMERAL } else { Marks::NONE };
                (value.with_marks(marks), reference.steps - usize::from(*key != InstanceKey::None))
            }),
            Subject::CountIndex | Subject::EachKey => whole(self.each.map(|each| each.key.clone())),
            Subject::EachValue => whole(self.each.map(|each| each.value.clone())),
            Subject::SelfObject => whole(self.this.cloned()),
            Subject::PathModule => whole(Some(modules[self.module].directory.clone().into())),
            Subject::PathRoot => whole(Some(walk.engine.config.root().directory.clone().into())),
            Subject::PathCwd => whole(Some(host.original_directory.clone().into())),
            Subject::Workspace if walk.phase == Phase::Validate => whole(Some(Value::unknown(Type::String))),
            Subject::Workspace => whole(Some(host.workspace.clone().into())),
            Subject::Applying => whole(Some(Value::from(walk.phase == Phase::Apply).with_marks(Marks::EPHEMERAL))),
            Subject::Run(_) | Subject::Check(_) => None,
        };
        found.ok_or_else(|| {
            let undeclared = modules[self.module].module.check_reference(reference).err();
            let misplaced = || {
                Diagnostic::error("Invalid reference", "This has no value here.")
                    .code(Code::InvalidReference)
                    .at(reference.span)
            };
            undeclared.unwrap_or_else(misplaced)
        })
    }
}

impl Scope for Place<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        self.resolve_part(traversal, &[], Need::Shape)
    }

    fn is_unfinished(&self, traversal: &Traversal) -> bool {
        self.open_node(traversal).is_some()
    }

    #[inline]
    fn resolve_part(&self, traversal: &Traversal, keys: &[Value], need: Need) -> Result<(Value, usize), Diagnostic> {
        self.walk.graph.check_evaluated_reference(self.module, || traversal.span())?;
        if self.walk.runtime.has_unfinished_values
            && let Some(part) = self.open_part(traversal, keys, need)
        {
            return Ok(part);
        }
        self.resolve_reference(&Reference::parse(traversal)?)
    }

    fn runtime(&self) -> Option<&Runtime> {
        Some(&self.walk.runtime)
    }

    fn call_provider_function(
        &self,
        local: &str,
        function: &str,
        arguments: Vec<Value>,
    ) -> Result<Value, FunctionError> {
        self.walk.call_provider_function(self.module, local, function, arguments)
    }
}
