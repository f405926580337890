//! The walk behind `preview` and `explain`: it expands and evaluates each block, and asks no provider about any.

mod foresee;
mod preview;

use std::cell::{OnceCell, RefCell};

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use itertools::Itertools;
use oxisol_config::{ROOT, Repetition};
use oxisol_lang::Environment;
use oxisol_model::{Gaps, InstanceAddress, InstanceKey, Mode, ModuleInstance, Plan, ResourceChange, State};
use oxisol_value::{Marks, Value};

pub(crate) use self::foresee::fill_in;
use crate::Engine;
use crate::graph::{Block, Kind, Knot, NodeId};
use crate::resource::Instance;
use crate::schedule::{self, Outcome};
use crate::walk::{Expansion, Inputs, Needs, Phase, Source, Walk};

/// Where to look for what only a provider knows.
#[derive(Clone, Copy)]
pub enum Knowledge<'a> {
    Nothing,
    State(&'a State),
    Plan(&'a Plan),
}

pub(crate) struct Outline<'e> {
    pub walk: Walk<'e>,
    pub knowledge: Knowledge<'e>,
    unset_variables: FixedBitSet,
    /// By node.
    outcomes: Vec<OnceCell<Outcome>>,
    /// By node, then by instance of its module.
    expansions: Vec<OnceCell<Vec<Expansion>>>,
    /// Of each instance that the plan, if any, does not hold.
    arguments: RefCell<HashMap<InstanceAddress, Value>>,
    /// For each instance in a knot, those of the knot that it needs.
    pub instance_needs: RefCell<HashMap<InstanceAddress, Vec<InstanceAddress>>>,
}

impl<'e> Outline<'e> {
    pub(crate) fn new(engine: &'e Engine<'e>, inputs: Inputs, knowledge: Knowledge<'e>) -> Self {
        let environment = match knowledge {
            Knowledge::Plan(plan) => Environment::for_plan(&plan.timestamp),
            _ => Environment::for_validate(),
        };
        let graph = &engine.graph;
        let variables = engine.config.root().module.variables.values();
        let unset = variables.filter(|variable| variable.default.is_none() && !inputs.contains_key(&variable.name));
        let mut walk = Walk::new(engine, Phase::Inspect, inputs.clone(), environment);
        walk.heeds_possible_needs = matches!(knowledge, Knowledge::Plan(_));
        Self {
            unset_variables: unset.map(|variable| graph.symbols[ROOT].variables[&*variable.name].index()).collect(),
            walk,
            knowledge,
            outcomes: vec![OnceCell::new(); graph.len()],
            expansions: vec![OnceCell::new(); graph.len()],
            arguments: RefCell::default(),
            instance_needs: RefCell::default(),
        }
    }

    /// Evaluates `nodes` and all that they need, except what an earlier call has. Gives what those lacked.
    pub(crate) fn evaluate(&self, nodes: impl IntoIterator<Item = NodeId>) -> Gaps {
        let (walk, graph) = (&self.walk, self.walk.graph);
        let needed = graph.with_needs(nodes);
        walk.drive(schedule::run(&graph.tasks::<_, ()>(|id| id), async |&id| {
            if let Some(outcome) = self.outcomes[id.index()].get() {
                return *outcome;
            }
            let outcome = match graph.block(id) {
                _ if !needed.contains(id.index()) => return Ok(()),
                _ if graph.is_left_to_knot(id) => Ok(()),
                _ if let Some(knot) = graph.knot_of_node(id) => self.knot(knot).await,
                Some(block) => self.block(id, block).await,
                None => walk.evaluate(id).await,
            };
            *self.outcomes[id.index()].get_or_init(|| outcome)
        }));
        self.gaps(&needed)
    }

    fn gaps(&self, nodes: &FixedBitSet) -> Gaps {
        let mut gaps = Gaps::default();
        for id in nodes.ones() {
            let node = &self.walk.graph.nodes[NodeId::new(id)];
            let module = &self.walk.engine.config.modules[node.module];
            match &node.kind {
                Kind::Variable(it) if self.unset_variables.contains(id) => gaps.variables.push(it.name.clone()),
                Kind::Block(block) if block.is_guessed => gaps.providers.push(block.provider.source.clone()),
                Kind::Call if module.module.is_missing => gaps.modules.push(module.path.to_string()),
                _ => {}
            }
        }
        Gaps { providers: gaps.providers.into_iter().sorted().dedup().collect(), ..gaps }
    }

    async fn knot(&self, knot: &Knot) -> Outcome {
        self.walk.close_knot(knot, self).await?;
        for (id, block) in self.walk.graph.blocks_of(knot) {
            self.block(id, block).await?;
        }
        Ok(())
    }

    async fn block(&self, id: NodeId, block: &Block<'_>) -> Outcome {
        let expansions = self.walk.expand_block(id, block)?;
        let expansions = self.expansions[id.index()].get_or_init(|| expansions);
        self.walk.each_instance(id, block, expansions, async |instance| self.instance(instance)).await
    }

    /// What references to an instance see.
    fn instance(&self, instance: &Instance<'_>) -> Outcome<Value> {
        let (block, address) = (instance.block, &instance.address);
        let planned = self.change(address).map(|change| &*change.after).filter(|after| !after.is_null());
        if let Some(planned) = planned {
            return Ok(self.guarded(block, planned));
        }
        let arguments = block.schema.block.mark_sensitive(&instance.config()?);
        let value = match block.is_guessed {
            true => foresee::without_schema(&arguments),
            false => self.completed(block, address, &arguments, !block.provider.source.is_built_in()),
        };
        self.arguments.borrow_mut().insert(address.clone(), arguments);
        Ok(if block.mode() == Mode::Ephemeral { value.with_marks(Marks::EPHEMERAL) } else { value })
    }

    /// An instance's value for people: an argument that is not set does not count as unknown.
    pub(crate) fn shown_value(&self, block: &Block<'_>, address: &InstanceAddress) -> Option<Value> {
        let value = match self.arguments.borrow().get(address) {
            Some(arguments) => self.completed(block, address, arguments, false),
            None => self.guarded(block, &self.change(address)?.after),
        };
        Some(foresee::with_write_only_marked(&block.schema.block, &value))
    }

    fn completed(&self, block: &Block<'_>, address: &InstanceAddress, arguments: &Value, has_defaults: bool) -> Value {
        let state = match self.knowledge {
            Knowledge::State(state) if !block.is_guessed => Some(state),
            Knowledge::Plan(plan) => Some(&plan.prior_state),
            _ => None,
        };
        let stored = state
            .and_then(|state| state.instance(address)?.current.as_ref())
            .filter(|object| object.schema_version == block.schema.version)
            .and_then(|object| object.attributes.decode(block.schema.block.ty()).ok())
            .map(|stored| self.guarded(block, &stored));
        let schema = &block.schema.block;
        schema.mark_sensitive(&foresee::with_schema(schema, arguments, stored.as_ref(), has_defaults))
    }

    /// An object from a provider, with its copies of secrets marked too, so that what is made of them is hidden.
    pub(crate) fn guarded(&self, block: &Block<'_>, object: &Value) -> Value {
        if block.is_guessed {
            return object.clone();
        }
        let schema = &block.schema.block;
        let object = schema.mark_sensitive(object);
        self.walk.engine.copied_secrets.borrow_mut().add_copied(&[&object], schema);
        // The type of a copy that is still unknown has the original's keys.
        let has_secret_type = |value: &Value| {
            let is_original = |other: &Value| other.marks().is_sensitive() && other.ty() == value.ty();
            !value.is_known() && value.ty().as_object().is_some() && object.children().iter().any(is_original)
        };
        crate::objects::map_members(schema, &object, |_, member, value| match member.computed {
            true if member.is_copy_of_secret(&[&object]) || has_secret_type(value) => {
                value.clone().with_marks(Marks::SENSITIVE)
            }
            true => self.walk.shown(value),
            false => value.clone(),
        })
    }

    pub(crate) fn change(&self, address: &InstanceAddress) -> Option<&'e ResourceChange> {
        let Knowledge::Plan(plan) = self.knowledge else { return None };
        changes_from(&plan.changes, address).first().filter(|it| it.address == *address && it.deposed.is_none())
    }

    /// `None` for a block that was left out, or whose `count` or `for_each` failed.
    pub(crate) fn expansion(&self, id: NodeId, frame: usize) -> Option<&Expansion> {
        self.expansions[id.index()].get()?.get(frame)
    }
}

impl Source for Outline<'_> {
    const EVALUATES: bool = true;

    async fn value(&self, instance: &Instance<'_>, needs: Needs) -> Outcome<Value> {
        self.instance_needs.borrow_mut().insert(instance.address.clone(), needs.instances);
        self.instance(instance)
    }
}

/// The rest of a plan's sorted changes, from where `address` is or would be.
pub(crate) fn changes_from<'p>(changes: &'p [ResourceChange], address: &InstanceAddress) -> &'p [ResourceChange] {
    &changes[changes.partition_point(|change| change.address < *address)..]
}

/// Whether `instance` is, or lies under, one that `pattern` names. A step with no key stands for all.
pub(crate) fn is_under(instance: &ModuleInstance, pattern: &ModuleInstance) -> bool {
    instance.0.len() >= pattern.0.len()
        && pattern.0.iter().zip(instance.0.iter()).all(|(wanted, step)| {
            wanted.name == step.name && (wanted.key == InstanceKey::None || wanted.key == step.key)
        })
}

pub(crate) fn keyword(repetition: &Repetition) -> Option<&'static str> {
    match repetition {
        Repetition::Single => None,
        Repetition::Count(_) => Some("count"),
        Repetition::ForEach(_) => Some("for_each"),
        Repetition::Enabled(_) => Some("enabled"),
    }
}
