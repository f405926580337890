//! Answers an expression's references from the values that a walk holds.

use std::sync::LazyLock;

use oxisol_config::{CALLER, ModuleId, ROOT, Reference, Subject};
use oxisol_lang::functions::FunctionError;
use oxisol_lang::{Need, Runtime, Scope};
use oxisol_model::{InstanceKey, Mode, ModuleInstance, ResourceName};
use oxisol_syntax::{Code, Diagnostic, Expr, Traversal};
use oxisol_value::{Marks, Str, Type, Value};

use super::{Each, ModuleInstanceId, Walk, WalkPurpose, cycle_group, module_value, provider_functions};
use crate::graph::NodeId;

/// Where an expression is evaluated: in one instance of a module, and perhaps in one instance of a block there.
#[derive(Clone, Copy)]
pub(crate) struct ModuleScope<'w> {
    pub walk: &'w Walk<'w>,
    pub module: ModuleId,
    pub module_instance: ModuleInstanceId,
    each: Option<&'w Each>,
    /// The value of `self`.
    self_object: Option<&'w Value>,
    /// The value of `caller`, in an action.
    calling_object: Option<&'w Value>,
    /// A node whose conditions or provisioners may refer to it, with the value that it is about to get.
    own_value: Option<(NodeId, &'w Value)>,
}

impl<'w> ModuleScope<'w> {
    pub(crate) fn new(walk: &'w Walk<'w>, module: ModuleId, module_instance: ModuleInstanceId) -> Self {
        Self { walk, module, module_instance, each: None, self_object: None, calling_object: None, own_value: None }
    }

    /// `None` if the configuration has no such instance of a module, or the walk has not reached it.
    pub(crate) fn at(walk: &'w Walk<'w>, address: &ModuleInstance) -> Option<Self> {
        let module = walk.graph.config.descend(ROOT, address.0.iter().map(|step| &step.name))?;
        Some(Self::new(walk, module, walk.modules.find(module, address)?))
    }

    pub(crate) fn with_calling_object(self, calling_object: Option<&'w Value>) -> Self {
        Self { calling_object, ..self }
    }

    pub(crate) fn with_each(self, each: &'w Each) -> Self {
        Self { each: Some(each), ..self }
    }

    pub(crate) fn with_self(self, object: &'w Value) -> Self {
        Self { self_object: Some(object), ..self }
    }

    pub(crate) fn with_own_value(self, id: NodeId, value: &'w Value) -> Self {
        Self { own_value: Some((id, value)), ..self }
    }

    pub(crate) fn each(&self) -> Option<&'w Each> {
        self.each
    }

    /// What [`Self::with_own_value`] gave for this node.
    pub(super) fn own_value(&self, id: NodeId) -> Option<&'w Value> {
        match self.own_value {
            Some((own_id, value)) if own_id == id => Some(value),
            _ => None,
        }
    }

    /// A destroy provisioner may run in a module that has no instance. It is then given the root's address.
    pub(crate) fn address(&self) -> &'w ModuleInstance {
        static ROOT_ADDRESS: LazyLock<ModuleInstance> = LazyLock::new(ModuleInstance::default);
        self.walk.modules.address(self.module, self.module_instance).unwrap_or(&ROOT_ADDRESS)
    }

    /// Where the arguments for this instance of the module are evaluated. `None` for the root module.
    pub(crate) fn caller(&self) -> Option<Self> {
        let parent = self.walk.engine.config.modules[self.module].parent?;
        let (caller, each) = self.walk.modules.caller(self.module, self.module_instance)?;
        Some(Self::new(self.walk, parent, caller).with_each(each))
    }

    /// What a test gives in place of this instance of the module, in which nothing is then evaluated.
    pub(crate) fn overridden_outputs(&self) -> Option<&'w Value> {
        if self.walk.purpose == WalkPurpose::Validate {
            return None;
        }
        self.walk.engine.hooks.overridden_outputs(self.address())
    }

    pub(crate) fn evaluate(&self, expr: &Expr) -> Result<Value, Diagnostic> {
        oxisol_lang::evaluate(expr, self)
    }

    /// A value, and how many of the reference's steps led to it. The evaluator applies the others.
    pub(crate) fn resolve_reference(&self, reference: &Reference) -> Result<(Value, usize), Diagnostic> {
        let found = match &reference.subject {
            Subject::Module { call, key, output } => self.module_call(call, key, output.as_ref(), reference.steps),
            Subject::Resource { name, key } => {
                // The key is left to the evaluator, so that `try` can catch one that does not exist.
                let key_steps = usize::from(*key != InstanceKey::None);
                self.block(name).map(|value| (value, reference.steps - key_steps))
            }
            subject => self.named_value(subject).map(|value| (value, reference.steps)),
        };
        found.ok_or_else(|| match self.walk.engine.config.modules[self.module].module.check_reference(reference) {
            Err(undeclared) => undeclared,
            Ok(_) => Diagnostic::error("Invalid reference", "This has no value here.")
                .code(Code::InvalidReference)
                .at(reference.span),
        })
    }

    fn named_value(&self, subject: &Subject) -> Option<Value> {
        let walk = self.walk;
        let config = walk.engine.config;
        let symbols = &walk.graph.symbols[self.module];
        Some(match subject {
            Subject::Variable(name) => self.node_value(*symbols.variables.get(name.as_str())?),
            Subject::Local(name) => self.node_value(*symbols.locals.get(name.as_str())?),
            Subject::Output(name) => self.node_value(*symbols.outputs.get(name.as_str())?),
            Subject::CountIndex | Subject::EachKey => self.each?.key.clone(),
            Subject::EachValue => self.each?.value.clone(),
            Subject::SelfObject => self.self_object?.clone(),
            Subject::PathModule => config.modules[self.module].directory.clone().into(),
            Subject::PathRoot => config.root().directory.clone().into(),
            Subject::PathCwd => walk.engine.host.original_directory.clone().into(),
            Subject::Workspace if walk.purpose == WalkPurpose::Validate => Value::unknown(Type::String),
            Subject::Workspace => walk.engine.host.workspace.clone().into(),
            Subject::Applying => Value::from(walk.purpose == WalkPurpose::Apply).with_marks(Marks::EPHEMERAL),
            Subject::Run(_) | Subject::Check(_) | Subject::Module { .. } | Subject::Resource { .. } => return None,
        })
    }

    /// Unknown for a node that the walk has given no value.
    fn node_value(&self, id: NodeId) -> Value {
        let value = self.own_value(id).or_else(|| self.walk.values.get(id, self.module_instance));
        value.cloned().unwrap_or_else(Value::dynamic)
    }

    fn block(&self, name: &ResourceName) -> Option<Value> {
        let value = self.node_value(*self.walk.graph.symbols[self.module].blocks.get(name)?);
        // An ephemeral resource that was not opened has no marks of its own, and still must not be stored.
        if name.mode == Mode::Ephemeral && !value.is_known() {
            return Some(value.with_marks(Marks::EPHEMERAL));
        }
        Some(value)
    }

    /// One named output costs one look-up. Anything else is left to the evaluator, on the value of the whole call.
    fn module_call(&self, call: &Str, key: &InstanceKey, output: Option<&Str>, steps: usize) -> Option<(Value, usize)> {
        let Self { walk, module_instance: caller, .. } = *self;
        let config = walk.engine.config;
        let child = *config.modules[self.module].children.get(call)?;
        let has_fitting_key = config.call(child)?.repetition.is_keyed() == (*key != InstanceKey::None);
        let name = match output {
            Some(name) if has_fitting_key => name,
            // The graph has made this reference wait for everything in the module.
            _ => return Some((module_value::finished(walk, child, caller), 1)),
        };
        if let Some(&id) = walk.graph.symbols[child].outputs.get(name.as_str())
            && let Some(callee) = walk.modules.callee(child, caller, key)
        {
            return Some((walk.values.get(id, callee).cloned().unwrap_or_else(Value::dynamic), steps));
        }
        // There is no such output or instance, or the instances are unknown. This reference has not waited for the
        // module's other outputs, so the value is final only if the module is not installed, and so has none.
        if config.modules[child].module.is_missing {
            return Some((module_value::finished(walk, child, caller), 1));
        }
        Some((module_value::so_far(walk, child, caller), 1))
    }
}

impl Scope for ModuleScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        self.resolve_part(traversal, &[], Need::Shape)
    }

    fn is_unfinished(&self, traversal: &Traversal) -> bool {
        cycle_group::open_target(*self, traversal).is_some()
    }

    #[inline]
    fn resolve_part(&self, traversal: &Traversal, keys: &[Value], need: Need) -> Result<(Value, usize), Diagnostic> {
        if let Some(object) = self.calling_object
            && traversal.root == CALLER
        {
            return Ok((object.clone(), 0));
        }
        self.walk.graph.check_evaluated_reference(self.module, || traversal.span())?;
        if self.walk.runtime.has_unfinished_values
            && let Some(part) = cycle_group::resolve(*self, traversal, keys, need)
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
        provider_functions::call(self.walk.engine, self.module, local, function, arguments)
    }
}
