//! Applying: runs a plan's operations in their order, and keeps every result.

mod create_or_update;
mod cycle_group;
mod delete;
mod import;
mod inputs;
mod invoke;
mod order;
mod record;
mod result;
mod shortfall;

use std::cell::{OnceCell, RefCell};
use std::time::Duration;

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};
use oxisol_config::ROOT;
use oxisol_lang::Environment;
use oxisol_model::{
    Action, DeposedKey, Event, InstanceAddress, Instances, Journal, Mode, OutputState, Plan, PlanMode, ResourceAddress,
    ResourceState, Shortfall, State, Storable,
};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::{Str, Value};

pub(crate) use self::order::order;
use self::order::{Operation, Operations};
use self::shortfall::Attempts;
use crate::Engine;
use crate::graph::{Block, NodeId, NodeKind, Selection, StoredCreateBeforeDestroy};
use crate::inspect::FailedApply;
use crate::resource::{BlockInstances, Instance};
use crate::schedule::{Chains, Failed, Outcome};
use crate::walk::{Expansion, Inputs, Walk, WalkPurpose, from_state};

pub struct Applied {
    /// To be stored, also after an error.
    pub state: State,
    pub diagnostics: Diagnostics,
    /// For an apply that began, and did not succeed.
    pub shortfall: Option<Shortfall>,
}

struct Applier<'a> {
    walk: &'a Walk<'a>,
    plan: &'a Plan,
    journal: &'a dyn Journal,
    state: RefCell<State>,
    /// By node.
    expansions: Vec<OnceCell<Vec<Expansion>>>,
    /// Instances that are in the state only until their delete.
    leaving: HashSet<&'a InstanceAddress>,
    /// The instances in cycle groups that are still to be created, updated or read.
    unmade: RefCell<HashSet<&'a InstanceAddress>>,
    /// By change: where a replacement put the old object.
    deposed: RefCell<HashMap<usize, DeposedKey>>,
    /// The resources whose last instance an operation removed, or failed to create.
    emptied: RefCell<HashSet<ResourceAddress>>,
    destroy_actions: invoke::DestroyActions<'a>,
    attempts: RefCell<Attempts>,
    has_journal_failed: OnceCell<()>,
    create_before_destroy: StoredCreateBeforeDestroy,
}

impl Engine<'_> {
    /// Only the ephemeral variables are taken from `inputs`; the plan has the others.
    pub fn apply(&self, plan: &Plan, inputs: Inputs, journal: &dyn Journal) -> Applied {
        self.secrets.note_plan(&self.host, plan);
        match self.try_apply(plan, inputs, journal) {
            Ok(applied) => applied,
            Err(error) => Applied { state: plan.prior_state.clone(), diagnostics: error.into(), shortfall: None },
        }
    }

    /// Fails only before anything has changed.
    fn try_apply(&self, plan: &Plan, inputs: Inputs, journal: &dyn Journal) -> Result<Applied, Diagnostic> {
        inputs::check_applicable(plan)?;
        let inputs = inputs::for_apply(self.config, plan, inputs)?;
        let operations = order(&self.graph, plan)?;

        let environment = Environment::for_apply(&plan.timestamp, plan.function_results.clone());
        let mut walk = Walk::new(self, WalkPurpose::Apply, inputs, environment);
        walk.may_defer = !plan.deferred.is_empty();
        walk.checks.expect_as_planned(&self.graph, &plan.checks);
        let applier = Applier::new(&walk, plan, journal, &operations);
        applier.announce_imports();
        applier.run(&operations);

        let shortfall = if walk.reporter.has_errors() { Some(applier.shortfall(&operations)) } else { None };
        let mut state = applier.state.into_inner();
        if shortfall.is_none() {
            state.resources.retain(|_, resource| !resource.instances.is_empty());
        }
        state.checks =
            if plan.mode == PlanMode::Normal { walk.checks.results(&self.graph) } else { plan.checks.clone() };
        walk.engine.hooks.apply_finished(&walk.values);
        let mut diagnostics = walk.take_diagnostics();
        if let Some((advisor, shortfall)) = self.host.advisor.as_ref().zip(shortfall.as_ref()) {
            advisor.review_failed_apply(&FailedApply { plan, shortfall, state: &state, walk: &walk }, &mut diagnostics);
        }
        Ok(Applied { state, diagnostics, shortfall })
    }
}

/// The plan's prior state, with the changes to outputs that no evaluation makes.
fn initial_state(plan: &Plan) -> State {
    let mut state = plan.prior_state.clone();
    for (name, output) in &plan.outputs {
        if output.action == Action::Delete {
            state.outputs.remove(name);
        } else if plan.mode == PlanMode::RefreshOnly && !output.after.is_wholly_known() {
            // What depends on an object that is gone must not keep its old value.
            store_output(&mut state, name, &output.after, output.sensitive);
        }
    }
    state
}

/// A null removes the output, but one that is unknown is stored as null.
fn store_output(state: &mut State, name: &Str, value: &Value, sensitive: bool) {
    let output = OutputState { value: Storable::sensitive_at(&value.unknown_as_null(), &[]), sensitive };
    if value.is_known() {
        state.set_output(name, output);
    } else {
        state.outputs.insert(name.clone(), output);
    }
}

impl<'a> Applier<'a> {
    fn new(walk: &'a Walk<'a>, plan: &'a Plan, journal: &'a dyn Journal, operations: &Operations) -> Self {
        let graph = walk.graph;
        let mut leaving = HashSet::default();
        if plan.mode == PlanMode::Normal {
            for change in &plan.changes {
                if matches!(change.action, Action::Delete | Action::Forget) && change.deposed.is_none() {
                    leaving.insert(&change.address);
                }
            }
        }
        let changed = operations.raw_nodes().iter().filter_map(|operation| match operation.weight {
            Operation::CreateOrUpdate { node, change } => Some((node, &plan.changes[change])),
            _ => None,
        });
        let mut unmade = HashSet::default();
        for (node, change) in changed.clone() {
            if graph.is_evaluated_by_group(node) && change.action != Action::NoOp {
                unmade.insert(&change.address);
            }
        }
        let changed_keys = changed.map(|(node, change)| (node, &change.address.key));
        Self {
            walk,
            plan,
            journal,
            state: RefCell::new(initial_state(plan)),
            expansions: vec![OnceCell::new(); graph.len()],
            leaving,
            unmade: RefCell::new(unmade),
            deposed: RefCell::default(),
            emptied: RefCell::default(),
            destroy_actions: invoke::destroy_actions(plan),
            attempts: RefCell::default(),
            has_journal_failed: OnceCell::new(),
            create_before_destroy: StoredCreateBeforeDestroy::new(graph, changed_keys),
        }
    }

    fn run(&self, operations: &Operations) {
        let needed = self.needed_nodes(operations);
        let skipped = RefCell::new(FixedBitSet::with_capacity(self.walk.graph.len()));
        let chains = Chains::of(operations, |operation| operation.takes_time(self.plan));
        let run = async |task| match operations[task] {
            Operation::Evaluate(id) if needed.contains(id.index()) => self.evaluate(id).await,
            Operation::Evaluate(id) => {
                skipped.borrow_mut().insert(id.index());
                Ok(())
            }
            Operation::Barrier => Ok(()),
            Operation::Expand(id) => self.expand(id),
            // Boxed, so that the many tasks which only wait stay small.
            Operation::CreateOrUpdate { node, change } => {
                Box::pin(self.create_or_update(node, change, chains.through(task))).await
            }
            Operation::Delete { change } => Box::pin(self.delete(change, chains.through(task))).await,
            Operation::Invoke { node, invocation } => {
                Box::pin(self.invoke(node, invocation, chains.through(task))).await
            }
        };
        let run_and_note = async |task| {
            run(task).await?;
            if operations[task].is_planned() {
                self.attempts.borrow_mut().succeeded.insert(operations[task]);
            }
            Ok(())
        };
        self.walk
            .drive(self.walk.run_tasks(operations, &chains, run_and_note, |operation| operation.describe(self.plan)));

        if self.walk.reporter.has_errors() && self.plan.mode == PlanMode::Normal {
            self.list_empty_resources(&skipped.borrow());
        }
    }

    /// What the operations, the outputs and the checks depend on. Nothing else is evaluated.
    fn needed_nodes(&self, operations: &Operations) -> FixedBitSet {
        let graph = self.walk.graph;
        let plan = self.plan;
        let mut changing = FixedBitSet::with_capacity(graph.len());
        let mut roots = Vec::new();
        let mut last_provider = None;
        for operation in operations.node_weights() {
            match *operation {
                Operation::Expand(id) => {
                    changing.insert(id.index());
                    roots.push(id);
                }
                Operation::Delete { change } if plan.changes[change].address.mode() == Mode::Managed => {
                    let provider = &plan.changes[change].provider;
                    // Neighbouring changes mostly share their provider, which saves the look-up.
                    if last_provider != Some(provider) {
                        last_provider = Some(provider);
                        roots.extend(graph.providers.get(&**provider));
                    }
                }
                _ => {}
            }
        }
        roots.extend(plan.action_invocations.iter().filter_map(|action| graph.providers.get(&*action.provider)));
        if plan.mode == PlanMode::Normal {
            let selection = Selection::new(graph, &plan.targets, &plan.excludes);
            let checked = self.walk.checks.nodes().into_iter().filter(|id| graph.block(*id).is_none());
            let outputs = graph.symbols[ROOT].outputs.values().copied();
            roots.extend(checked.chain(outputs).filter(|id| selection.has_node(*id)));
        }
        let mut needed = graph.needed_from_state(roots, |id| changing.contains(id.index()));
        needed.difference_with(&graph.deferred_nodes(plan));
        needed
    }

    async fn evaluate(&self, id: NodeId) -> Outcome {
        let node = &self.walk.graph.nodes[id];
        match &node.kind {
            NodeKind::CycleGroup if let Some(group) = self.walk.graph.group_of(id) => {
                Box::pin(self.close_group(group)).await
            }
            _ if self.walk.graph.is_evaluated_by_group(id) => Ok(()),
            NodeKind::Block(block) if matches!(block.mode(), Mode::Managed | Mode::Data) => {
                self.values_from_state(id, block)
            }
            NodeKind::Output(output) if node.module == ROOT && !output.ephemeral => {
                self.walk.evaluate(id).await?;
                let value = self.walk.values.get(id, 0).ok_or(Failed)?;
                store_output(&mut self.state.borrow_mut(), &output.name, value, output.sensitive);
                Ok(())
            }
            _ => self.walk.evaluate(id).await,
        }
    }

    /// A provider that is configured from an object needs its values even after that object is destroyed.
    fn with_state<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        if self.plan.mode == PlanMode::Destroy { read(&self.plan.prior_state) } else { read(&self.state.borrow()) }
    }

    fn values_from_state(&self, id: NodeId, block: &Block<'_>) -> Outcome {
        let stays = |address: &InstanceAddress| self.leaving.is_empty() || !self.leaving.contains(address);
        self.with_state(|state| from_state::set_block_values(self.walk, id, block, state, stays))
    }

    fn expand(&self, id: NodeId) -> Outcome {
        if let Some(group) = self.walk.graph.group_with_node(id) {
            self.walk.cycle_groups.open(group);
            return Ok(());
        }
        let block = self.walk.graph.block(id).ok_or(Failed)?;
        let expansions = BlockInstances::new(self.walk, id, block).expand()?;
        self.expansions[id.index()].get_or_init(|| expansions);
        Ok(())
    }

    fn instance(&self, id: NodeId, address: &InstanceAddress) -> Outcome<Instance<'_>> {
        let module = self.walk.graph.nodes[id].module;
        let mut found = None;
        if let Some(module_instance) = self.walk.modules.find(module, &address.resource.module)
            && let Some(expansions) = self.expansions[id.index()].get()
        {
            found = Instance::find(self.walk, id, expansions, module_instance, &address.key);
        }
        self.declared(id, address, found)
    }

    fn declared<'i>(
        &self,
        id: NodeId,
        address: &InstanceAddress,
        found: Option<Instance<'i>>,
    ) -> Outcome<Instance<'i>> {
        self.walk.reporter.accept(found.ok_or_else(|| {
            let detail = "The plan has this instance, but count or for_each no longer gives it. Plan again.";
            Diagnostic::error("Instance no longer declared", detail).at(self.walk.graph.describe(id).1).address(address)
        }))
    }

    /// After a failed apply, Terraform's state also lists each resource that was reached and has no instance.
    fn list_empty_resources(&self, skipped: &FixedBitSet) {
        let walk = self.walk;
        let selection = Selection::new(walk.graph, &self.plan.targets, &self.plan.excludes);
        let emptied = self.emptied.borrow();
        let mut state = self.state.borrow_mut();
        for (id, block) in walk.graph.blocks() {
            let is_reached = skipped.contains(id.index())
                || self.expansions[id.index()].get().is_some()
                || walk.values.get(id, 0).is_some();
            if !is_reached || !selection.has_node(id) || !matches!(block.mode(), Mode::Managed | Mode::Data) {
                continue;
            }
            for scope in walk.scopes(walk.graph.nodes[id].module) {
                let address = block.resource_in(scope.address());
                if !emptied.contains(&address) {
                    state.resources.entry(address).or_insert_with(|| ResourceState {
                        provider: block.provider.clone(),
                        instances: Instances::default(),
                        unknown_fields: None,
                    });
                }
            }
        }
    }

    /// The plan has fetched the imported objects already, and they are in its prior state.
    fn announce_imports(&self) {
        for change in &self.plan.changes {
            let Some(import) = &change.import else {
                continue;
            };
            let operation = oxisol_model::Operation::Import;
            let key = import.key.to_value();
            let subject = oxisol_model::Subject { address: &change.address, deposed: None, operation, object: &key };
            self.walk.reporter.announce(Event::Started(subject));
            self.walk.reporter.announce(Event::Finished(subject, Duration::ZERO));
        }
    }
}
