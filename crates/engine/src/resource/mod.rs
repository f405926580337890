//! What is done to a single resource instance in more than one phase.

mod data;
mod diff;
mod refresh;
mod secrets;
mod subject;

use std::cell::RefCell;
use std::sync::Arc;

use oxisol_config::Condition;
use oxisol_model::{InstanceAddress, InstanceKey, Mode, Provider};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::{Marks, Value};

pub(crate) use self::diff::{Diff, Prior};
pub(crate) use self::refresh::Live;
pub(crate) use self::subject::{NO_OBJECT, Subject};
use crate::graph::{Block, NodeId};
use crate::objects;
use crate::schedule::{self, Failed, Outcome};
use crate::walk::{Each, Expansion, Phase, Place, Rule, Walk};

/// An instance that the configuration declares.
pub(crate) struct Instance<'w> {
    pub id: NodeId,
    pub block: &'w Block<'w>,
    pub address: InstanceAddress,
    module: Place<'w>,
    each: Each,
}

impl<'w> Instance<'w> {
    pub(crate) fn new(id: NodeId, block: &'w Block<'w>, module: Place<'w>, key: InstanceKey, each: Each) -> Self {
        let resource = block.resource_in(module.address());
        Self { id, block, address: InstanceAddress { resource, key }, module, each }
    }

    pub(crate) fn walk(&self) -> &'w Walk<'w> {
        self.module.walk
    }

    pub(crate) fn place(&self) -> Place<'_> {
        self.module.with_each(&self.each)
    }

    pub(crate) fn subject(&self) -> Subject<'_> {
        Subject::of_block(self.walk(), self.block, &self.address)
    }

    /// The value of the block's body. Only its write-only arguments can be ephemeral, unless nothing of it is stored.
    pub(crate) fn config(&self) -> Outcome<Value> {
        let result = self.block.body.evaluate(&self.place()).and_then(|config| self.refuse_ephemeral(config));
        result.iter().for_each(|config| self.walk().note_given(config));
        result.or_else(|errors| {
            self.walk().fail(errors.into_iter().map(|error| error.address(&self.address)).collect::<Diagnostics>())
        })
    }

    fn refuse_ephemeral(&self, config: Value) -> Result<Value, Diagnostics> {
        if !config.deep_marks().is_ephemeral() || self.block.mode() == Mode::Ephemeral || self.block.is_guessed {
            return Ok(config);
        }
        let stored = objects::without_write_only(&self.block.schema.block, config.clone());
        let errors = stored.marked_paths(Marks::EPHEMERAL).into_iter().map(|path| {
            let detail = "This argument is stored in the plan and the state, so it cannot take an ephemeral value.";
            Diagnostic::error("Invalid use of an ephemeral value", detail)
                .at(self.block.body.span_of(&path).unwrap_or(self.block.config.span))
                .hint("use a write-only argument, whose name usually ends in _wo, or wrap the value in ephemeralasnull(...)")
        });
        let errors: Diagnostics = errors.collect();
        if errors.is_empty() { Ok(config) } else { Err(errors) }
    }

    pub(crate) async fn provider(&self) -> Outcome<(Arc<dyn Provider>, InstanceKey)> {
        let key = self.walk().provider_key(&self.block.config.provider, self.place())?;
        Ok((self.walk().provider_of(&self.address, &self.block.provider, &key).await?, key))
    }

    pub(crate) fn place_with_self<'a>(&'a self, this: &'a Value) -> Place<'a> {
        let place = self.place().with_self(this);
        // The block may also be named. With keys, it is then in a knot.
        if self.block.config.repetition.is_keyed() && !self.walk().is_open(self.id) {
            place
        } else {
            place.with_pending(self.id, this)
        }
    }

    pub(crate) fn conditions(&self, conditions: &[Condition], rule: Rule, this: Option<&Value>) -> Outcome {
        let place = this.map_or(self.place(), |this| self.place_with_self(this));
        self.walk().conditions(self.id, conditions, rule, place, &self.address.key)
    }
}

impl Walk<'_> {
    /// A block's instances, by instance of its module.
    pub(crate) fn expand_block(&self, id: NodeId, block: &Block<'_>) -> Outcome<Vec<Expansion>> {
        let module = self.graph.nodes[id].module;
        let expand = |place: Place<'_>| {
            let expand = || self.naming_instance(place, || self.expand(&block.config.repetition, place));
            self.settled_expansion(id, place.frame).map_or_else(expand, Ok)
        };
        let expansions: Vec<_> = self.places(module).map(expand).collect();
        let expansions: Vec<_> = expansions.into_iter().collect::<Result<_, Failed>>()?;
        if let Some(span) = block.self_reference.filter(|_| self.phase != Phase::Import)
            && expansions.iter().any(|it| it.len() > 0 || matches!(it, Expansion::Unknown))
        {
            let name = &block.address.resource;
            return self
                .fail(Diagnostic::error("Self-referential block", format!("{name} cannot refer to itself.")).at(span));
        }
        let instances = self.places(module).zip(&expansions).flat_map(|(place, expansion)| {
            (0..expansion.len()).map(move |position| (place.address().clone(), expansion.key(position)))
        });
        self.checks.expect(id, instances);
        Ok(expansions)
    }

    /// The instance of a block that has `key`, in one instance of its module.
    pub(crate) fn instance(
        &self,
        id: NodeId,
        expansions: &[Expansion],
        frame: usize,
        key: &InstanceKey,
    ) -> Option<Instance<'_>> {
        let expansion = expansions.get(frame)?;
        let module = Place::new(self, self.graph.nodes[id].module, frame);
        Some(Instance::new(id, self.graph.block(id)?, module, key.clone(), expansion.each(expansion.position(key)?)))
    }

    /// Works out the value of each instance, and from them those of the block.
    pub(crate) async fn each_instance(
        &self,
        id: NodeId,
        block: &Block<'_>,
        expansions: &[Expansion],
        value: impl AsyncFn(&Instance<'_>) -> Outcome<Value>,
    ) -> Outcome {
        let values = self.instance_values(id, block, expansions, value).await?;
        self.set_values(id, expansions.iter().zip(values).map(|(it, values)| it.gather(values)).collect());
        Ok(())
    }

    /// Several at a time, and only those that no knot has settled. The result is by instance of the module, then by position.
    pub(crate) async fn instance_values(
        &self,
        id: NodeId,
        block: &Block<'_>,
        expansions: &[Expansion],
        value: impl AsyncFn(&Instance<'_>) -> Outcome<Value>,
    ) -> Outcome<Vec<Vec<Value>>> {
        let module = self.graph.nodes[id].module;
        let values = RefCell::new(expansions.iter().map(|it| vec![Value::NULL; it.len()]).collect::<Vec<_>>());
        let positions = expansions.iter().enumerate().flat_map(|(frame, it)| (0..it.len()).map(move |at| (frame, at)));
        schedule::for_each(positions, self.engine.host.most_turns(), async |(frame, position): (usize, usize)| {
            if let Some(settled) = self.settled_value(id, frame, position) {
                values.borrow_mut()[frame][position] = settled;
                return Ok(());
            }
            let (key, each) = (expansions[frame].key(position), expansions[frame].each(position));
            let value = value(&Instance::new(id, block, Place::new(self, module, frame), key, each)).await?;
            values.borrow_mut()[frame][position] = value;
            Ok(())
        })
        .await?;
        Ok(values.into_inner())
    }
}
