//! The values of a configuration beside a state, for the console and for tests' assertions.

use std::cell::Ref;

use oxisol_config::{ROOT, Reference, Repetition};
use oxisol_lang::functions::FunctionError;
use oxisol_lang::{Environment, Runtime, Scope};
use oxisol_model::{InstanceAddress, InstanceKey, Mode, Secrets, State, StoredObject};
use oxisol_syntax::{Diagnostic, Diagnostics, Traversal};
use oxisol_value::Value;

use crate::Engine;
use crate::graph::{Block, NodeId};
use crate::resource::{Instance, Subject};
use crate::schedule::{self, Outcome};
use crate::walk::{Inputs, Phase, Place, Walk};

/// The root module's scope at the end of a walk. What failed to evaluate, or does not exist yet, is unknown.
pub struct Values<'e>(pub(crate) Walk<'e>);

impl Values<'_> {
    /// Also answers `output.NAME`.
    pub(crate) fn resolve_reference(&self, reference: &Reference) -> Result<(Value, usize), Diagnostic> {
        self.place().resolve_reference(reference)
    }

    /// Those that the objects repeat openly, which whoever prints a value must hide.
    pub fn secrets(&self) -> Ref<'_, Secrets> {
        self.0.engine.copied_secrets.borrow()
    }

    fn place(&self) -> Place<'_> {
        Place::new(&self.0, ROOT, 0)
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
        self.place().call_provider_function(local, function, arguments)
    }
}

impl Engine<'_> {
    /// Calls no provider, except for its functions.
    pub fn evaluate(&self, state: &State, inputs: Inputs) -> (Values<'_>, Diagnostics) {
        self.note_secrets_of_state(state);
        let environment = Environment::for_apply(&oxisol_lang::functions::current_timestamp(), Default::default());
        let mut walk = Walk::new(self, Phase::Inspect, inputs, environment);
        if let Some(applied) = self.hooks.take_applied_values() {
            walk.values = applied;
        }
        walk.drive(schedule::run(&self.graph.tasks::<_, ()>(|id| id), async |&id| {
            walk.evaluate_stored(id, state).await
        }));
        let diagnostics = walk.take_diagnostics();
        (Values(walk), diagnostics)
    }
}

impl Walk<'_> {
    /// Evaluates any node, taking resources from `state`.
    pub(crate) async fn evaluate_stored(&self, id: NodeId, state: &State) -> Outcome {
        if let Some(knot) = self.graph.knot_of_node(id) {
            Box::pin(self.close_knot(knot, &|instance: &Instance<'_>| instance.value_in(state))).await?;
            return self
                .graph
                .blocks_of(knot)
                .try_for_each(|(id, block)| self.values_from_state(id, block, state, |_| true));
        }
        match self.graph.block(id) {
            _ if self.graph.is_left_to_knot(id) => Ok(()),
            Some(block) if matches!(block.mode(), Mode::Managed | Mode::Data) => {
                self.values_from_state(id, block, state, |_| true)
            }
            _ => self.evaluate(id).await,
        }
    }

    /// Gives a block the values of those of its stored instances that `keep` accepts.
    pub(crate) fn values_from_state(
        &self,
        id: NodeId,
        block: &Block<'_>,
        state: &State,
        keep: impl Fn(&InstanceAddress) -> bool,
    ) -> Outcome {
        self.in_each_frame(id, |place| {
            let resource = block.resource_in(place.address());
            let stored = state.resources.get(&resource).into_iter().flat_map(|resource| resource.instances.iter());
            let mut instances = Vec::new();
            for (key, object) in stored.filter_map(|(key, instance)| Some((key, instance.current.as_ref()?))) {
                let address = resource.instance(key.clone());
                if keep(&address) {
                    instances
                        .push((address.key.clone(), Subject::of_block(self, block, &address).stored_value(object)?));
                }
            }
            if self.phase == Phase::Import
                && instances.is_empty()
                && matches!(block.config.repetition, Repetition::Single)
            {
                return Ok(Value::unknown(block.schema.block.ty().clone()));
            }
            Ok(self.gather_stored(&block.config.repetition, instances))
        })
    }

    pub(crate) fn gather_stored(&self, repetition: &Repetition, instances: Vec<(InstanceKey, Value)>) -> Value {
        // Far beyond any real count; an index past it can only come from a damaged state.
        const MOST_MISSING: usize = 1 << 20;
        let is_applied = matches!(self.phase, Phase::Plan | Phase::Refresh | Phase::Apply)
            || self.phase == Phase::Inspect && self.engine.host.is_test;
        match repetition {
            _ if instances.is_empty() && !is_applied => Value::dynamic(),
            Repetition::Count(_) => {
                let mut values = Vec::with_capacity(instances.len());
                for (key, value) in instances {
                    if let InstanceKey::Index(index) = key
                        && let Ok(index) = usize::try_from(index)
                        && index < values.len() + MOST_MISSING
                    {
                        values.resize(index, Value::dynamic());
                        values.push(value);
                    }
                }
                Value::tuple(values)
            }
            Repetition::ForEach(_) => Value::object(instances.into_iter().filter_map(|(key, value)| match key {
                InstanceKey::Name(name) => Some((name, value)),
                _ => None,
            })),
            Repetition::Single | Repetition::Enabled(_) => match instances.into_iter().next() {
                Some((InstanceKey::None, value)) => value,
                _ if matches!(repetition, Repetition::Enabled(_)) => Value::NULL,
                _ => Value::dynamic(),
            },
        }
    }
}

impl Instance<'_> {
    /// Unknown if the state has no object for it.
    pub(crate) fn value_in(&self, state: &State) -> Outcome<Value> {
        match state.instance(&self.address).and_then(|stored| stored.current.as_ref()) {
            Some(object) => self.subject().stored_value(object),
            None => Ok(Value::unknown(self.block.schema.block.ty().clone())),
        }
    }
}

impl Subject<'_> {
    /// A stored object's value, without asking its provider.
    pub(crate) fn stored_value(&self, object: &StoredObject) -> Outcome<Value> {
        let schema = &self.ty.schema.block;
        match object.attributes.decode(schema.ty()) {
            Ok(value) => Ok(schema.mark_sensitive(&value)).inspect(|value| self.note_secrets(value)),
            Err(why) => self.fail("Stored object does not fit its schema", format!("{why}. A refresh upgrades it.")),
        }
    }
}
