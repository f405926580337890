//! What is done to a single resource instance, both by a plan and by an apply.

mod block_instances;
mod data;
mod diff;
mod refresh;
mod subject;

use std::sync::Arc;

use oxisol_config::Condition;
use oxisol_model::{InstanceAddress, InstanceKey, Mode, Provider, State};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::{Marks, Value};

pub(crate) use self::block_instances::BlockInstances;
pub(crate) use self::diff::{Diff, Prior};
pub(crate) use self::refresh::Live;
pub(crate) use self::subject::{NO_OBJECT, Subject};
use crate::builtin::store;
use crate::graph::{Block, NodeId};
use crate::objects;
use crate::schedule::Outcome;
use crate::walk::{Each, Expansion, ModuleInstanceId, ModuleScope, Rule, Walk, conditions, provider_key};

/// An instance that the configuration declares.
pub(crate) struct Instance<'w> {
    pub id: NodeId,
    pub block: &'w Block<'w>,
    pub address: InstanceAddress,
    module: ModuleScope<'w>,
    each: Each,
    /// For an action: the value of `caller`.
    caller: Option<Value>,
}

impl<'w> Instance<'w> {
    pub(crate) fn new(id: NodeId, block: &'w Block<'w>, module: ModuleScope<'w>, key: InstanceKey, each: Each) -> Self {
        let resource = block.resource_in(module.address());
        Self { id, block, address: InstanceAddress { resource, key }, module, each, caller: None }
    }

    /// An action, as the instance with this object triggers it.
    pub(crate) fn called_by(self, object: Value) -> Self {
        if self.block.uses_caller { Self { caller: Some(object), ..self } } else { self }
    }

    /// The instance of a block that has `key`, in one instance of its module.
    pub(crate) fn find(
        walk: &'w Walk<'w>,
        id: NodeId,
        expansions: &[Expansion],
        module_instance: ModuleInstanceId,
        key: &InstanceKey,
    ) -> Option<Self> {
        let expansion = expansions.get(module_instance)?;
        let each = expansion.each(expansion.position(key)?);
        let module = ModuleScope::new(walk, walk.graph.nodes[id].module, module_instance);
        Some(Self::new(id, walk.graph.block(id)?, module, key.clone(), each))
    }

    pub(crate) fn walk(&self) -> &'w Walk<'w> {
        self.module.walk
    }

    pub(crate) fn scope(&self) -> ModuleScope<'_> {
        self.module.with_each(&self.each).with_calling_object(self.caller.as_ref())
    }

    /// For postconditions and provisioners, where `self` is the instance's own object.
    pub(crate) fn scope_with_self<'a>(&'a self, object: &'a Value) -> ModuleScope<'a> {
        let scope = self.scope().with_self(object);
        // They may also call the block by its name. For a single instance, that means the same as `self`. A repeated
        // block that names itself is in a cycle group, which puts the object among the other instances.
        if self.block.config.repetition.is_keyed() && !self.walk().cycle_groups.is_open(self.id) {
            return scope;
        }
        scope.with_own_value(self.id, object)
    }

    pub(crate) fn subject(&self) -> Subject<'_> {
        Subject::of_block(self.walk(), self.block, &self.address)
    }

    /// The value of the block's body.
    pub(crate) fn config(&self) -> Outcome<Value> {
        let walk = self.walk();
        match self.block.body.evaluate(&self.scope()).and_then(|config| self.refuse_ephemeral(config)) {
            Ok(config) => {
                walk.engine.secrets.given.add_marked(&config);
                let is_built_in = self.block.provider.source.is_built_in();
                Ok(if is_built_in { store::with_secret_input_marked(config) } else { config })
            }
            Err(errors) => {
                let errors: Diagnostics = errors.into_iter().map(|error| error.address(&self.address)).collect();
                walk.reporter.fail(errors)
            }
        }
    }

    /// Only write-only arguments can be ephemeral, unless nothing of the block is stored.
    fn refuse_ephemeral(&self, config: Value) -> Result<Value, Diagnostics> {
        if !config.deep_marks().is_ephemeral() || self.block.mode() == Mode::Ephemeral || self.block.is_guessed {
            return Ok(config);
        }
        let stored = objects::without_write_only(&self.block.schema.block, config.clone());
        let mut errors = Diagnostics::new();
        for path in stored.marked_paths(Marks::EPHEMERAL) {
            let detail = "This argument is stored in the plan and the state, so it cannot take an ephemeral value.";
            let hint =
                "use a write-only argument, whose name usually ends in _wo, or wrap the value in ephemeralasnull(...)";
            let span = self.block.body.span_of(&path).unwrap_or(self.block.config.span);
            errors.push(Diagnostic::error("Invalid use of ephemeral value", detail).at(span).hint(hint));
        }
        if errors.is_empty() { Ok(config) } else { Err(errors) }
    }

    /// The configured provider, and its key among the instances of its `provider` block.
    pub(crate) async fn provider(&self) -> Outcome<(Arc<dyn Provider>, InstanceKey)> {
        let key = provider_key(&self.block.config.provider, self.scope())?;
        let provider = self.walk().connections.provider_of(&self.address, &self.block.provider, &key).await?;
        Ok((provider, key))
    }

    /// Checks preconditions, or with the instance's `object`, postconditions.
    pub(crate) fn conditions(&self, conditions: &[Condition], rule: Rule, object: Option<&Value>) -> Outcome {
        let scope = match object {
            Some(object) => self.scope_with_self(object),
            None => self.scope(),
        };
        conditions::check(self.id, conditions, rule, scope, &self.address.key)
    }

    /// Unknown if the state has no object for it.
    pub(crate) fn value_in(&self, state: &State) -> Outcome<Value> {
        match state.instance(&self.address).and_then(|stored| stored.current.as_ref()) {
            Some(object) => self.subject().stored_value(object),
            None => Ok(Value::unknown(self.block.schema.block.ty().clone())),
        }
    }
}
