//! Evaluates a configuration without asking a provider about any object, and without checking conditions.

use std::cell::{OnceCell, Ref, RefCell};

use foldhash::HashMap;
use oxisol_lang::Environment;
use oxisol_model::{InstanceAddress, Plan};
use oxisol_syntax::Diagnostics;
use oxisol_value::Value;

use super::{Block, Evaluation};
use crate::graph::{self, NodeId, NodeKind};
use crate::resource::BlockInstances;
use crate::schedule::{self, Failed, Outcome};
use crate::walk::{Expansion, Inputs, InstanceDependencies, InstanceSource, Walk, WalkPurpose, cycle_group};
use crate::{Engine, resource};

/// Stands in for the providers in a [`DryRun`].
pub trait ObjectSource {
    /// What references to the instance see. `None` only if [`Instance::arguments`] gave `None`.
    fn object(&self, instance: Instance<'_>) -> Option<Value>;
}

/// One instance of a block.
#[derive(Clone, Copy)]
pub struct Instance<'i>(&'i resource::Instance<'i>);

impl<'i> Instance<'i> {
    pub fn block(self) -> Block<'i> {
        Block::of(self.0.block)
    }

    pub fn address(self) -> &'i InstanceAddress {
        &self.0.address
    }

    /// Evaluates the block's body. `None` after an error, which the run then reports.
    pub fn arguments(self) -> Option<Value> {
        self.0.config().ok()
    }
}

pub struct DryRun<'e> {
    walk: Walk<'e>,
    /// By node.
    outcomes: Vec<OnceCell<Outcome>>,
    /// By node, then by instance of its module.
    expansions: Vec<OnceCell<Vec<Expansion>>>,
    instance_needs: RefCell<HashMap<InstanceAddress, Vec<InstanceAddress>>>,
}

impl<'e> DryRun<'e> {
    /// A root variable with no input and no default is unknown. With a `plan`, the run sees its time and its cycles.
    pub fn new(engine: &'e Engine<'e>, inputs: Inputs, plan: Option<&Plan>) -> Self {
        let environment = match plan {
            Some(plan) => Environment::for_plan(&plan.timestamp),
            None => Environment::for_validate(),
        };
        let mut walk = Walk::new(engine, WalkPurpose::Inspect, inputs, environment);
        walk.cycle_groups.waits_for_possible_references = plan.is_some();
        Self {
            walk,
            outcomes: vec![OnceCell::new(); engine.graph.len()],
            expansions: vec![OnceCell::new(); engine.graph.len()],
            instance_needs: RefCell::default(),
        }
    }

    /// Evaluates the configuration of `other` again with `inputs`, but only its variables, local values, outputs and
    /// module calls. Every resource is unknown, and so is whatever fails.
    pub fn without_resources(other: Evaluation<'e>, inputs: Inputs) -> Self {
        let run = Self::new(other.0.engine, inputs, None);
        let graph = run.walk.graph;
        run.walk.drive(schedule::run(&graph.tasks::<_, ()>(|id| id), &schedule::Chains::default(), async |id| {
            let needs_provider =
                matches!(graph.nodes[id].kind, NodeKind::Block(_) | NodeKind::Provider(_) | NodeKind::Check(_));
            if !needs_provider && graph.group_of(id).is_none() {
                let _ = run.walk.evaluate(id).await;
            }
            Ok(())
        }));
        run
    }

    pub fn evaluation(&self) -> Evaluation<'_> {
        Evaluation(&self.walk)
    }

    /// Evaluates `nodes` and all that they need, except what an earlier call has evaluated.
    pub fn evaluate(&self, nodes: impl IntoIterator<Item = NodeId>, objects: &dyn ObjectSource) {
        let graph = self.walk.graph;
        let needed = graph.with_needs(nodes);
        let evaluator = Evaluator { run: self, objects };
        self.walk.drive(schedule::run(&graph.tasks::<_, ()>(|id| id), &schedule::Chains::default(), async |id| {
            if let Some(outcome) = self.outcomes[id.index()].get() {
                return *outcome;
            }
            if !needed.contains(id.index()) {
                return Ok(());
            }
            let outcome = evaluator.node(id).await;
            *self.outcomes[id.index()].get_or_init(|| outcome)
        }));
    }

    /// The instances of a block in one instance of its module. `None` for a block that was not evaluated, or whose
    /// `count` or `for_each` failed.
    pub fn expansion(&self, id: NodeId, module_instance: usize) -> Option<&Expansion> {
        self.expansions[id.index()].get()?.get(module_instance)
    }

    /// For an instance of a block in a cycle: the instances in that cycle that it needs.
    pub fn instance_needs(&self, address: &InstanceAddress) -> Option<Ref<'_, Vec<InstanceAddress>>> {
        Ref::filter_map(self.instance_needs.borrow(), |all| all.get(address)).ok()
    }

    /// The errors and warnings since the last call, with the fixes of the engine's advisor.
    pub fn take_diagnostics(&self) -> Diagnostics {
        self.walk.take_diagnostics()
    }
}

struct Evaluator<'r> {
    run: &'r DryRun<'r>,
    objects: &'r dyn ObjectSource,
}

impl Evaluator<'_> {
    async fn node(&self, id: NodeId) -> Outcome {
        let walk = &self.run.walk;
        if walk.graph.is_evaluated_by_group(id) {
            return Ok(());
        }
        if let Some(group) = walk.graph.group_with_node(id) {
            cycle_group::close(walk, group, self).await?;
            for (id, block) in walk.graph.blocks_of(group) {
                self.block(id, block).await?;
            }
            return Ok(());
        }
        match walk.graph.block(id) {
            Some(block) => self.block(id, block).await,
            None => walk.evaluate(id).await,
        }
    }

    async fn block(&self, id: NodeId, block: &graph::Block<'_>) -> Outcome {
        let instances = BlockInstances::new(&self.run.walk, id, block);
        let expansions = instances.expand()?;
        let expansions = self.run.expansions[id.index()].get_or_init(|| expansions);
        instances.evaluate(expansions, async |instance| self.object(instance)).await
    }

    fn object(&self, instance: &resource::Instance<'_>) -> Outcome<Value> {
        self.objects.object(Instance(instance)).ok_or(Failed)
    }
}

impl InstanceSource for Evaluator<'_> {
    const EVALUATES_ARGUMENTS: bool = true;

    async fn value(&self, instance: &resource::Instance<'_>, needs: InstanceDependencies) -> Outcome<Value> {
        self.run.instance_needs.borrow_mut().insert(instance.address.clone(), needs.instances);
        self.object(instance)
    }
}
