//! Applying: runs a plan's operations in their order, and keeps every result.

mod delete;
mod import;
mod invoke;
mod knot;
mod make;
mod order;
mod order_instances;
mod record;

use std::cell::{OnceCell, RefCell};

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};
use oxisol_config::ROOT;
use oxisol_config::inputs::{InputValue, Origin};
use oxisol_lang::Environment;
use oxisol_model::{
    Action, DeposedKey, Event, InstanceAddress, Instances, Journal, Mode, OutputState, Plan, PlanMode, ResourceAddress,
    ResourceChange, ResourceState, State, Storable,
};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::{Str, Value};

use self::order::Operation;
pub(crate) use self::order::order;
use crate::Engine;
use crate::graph::{Block, Kind, NodeId, Selection};
use crate::resource::Instance;
use crate::schedule::{self, Failed, Outcome};
use crate::walk::{Expansion, Inputs, Phase, Walk};

pub struct Applied {
    /// To be stored, also after an error.
    pub state: State,
    pub diagnostics: Diagnostics,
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
    /// The instances in knots that are still to be created, updated or read.
    unmade: RefCell<HashSet<&'a InstanceAddress>>,
    /// By change: where a replacement put the old object.
    deposed: RefCell<HashMap<usize, DeposedKey>>,
    /// The resources whose last instance an operation removed, or failed to create.
    emptied: RefCell<HashSet<ResourceAddress>>,
    has_journal_failed: OnceCell<()>,
}

impl Engine<'_> {
    /// Only the ephemeral variables are taken from `inputs`; the plan has the others.
    pub fn apply(&self, plan: &Plan, inputs: Inputs, journal: &dyn Journal) -> Applied {
        let mut diagnostics = Diagnostics::new();
        let prepared = self.apply_inputs(plan, inputs).and_then(|inputs| Ok((inputs, order(&self.graph, plan)?)));
        let Some((inputs, operations)) = diagnostics.take(prepared) else {
            return Applied { state: plan.prior_state.clone(), diagnostics };
        };
        let mut walk = Walk::new(
            self,
            Phase::Apply,
            inputs,
            Environment::for_apply(&plan.timestamp, plan.function_results.clone()),
        );
        walk.may_defer = !plan.deferred.is_empty();
        walk.checks.expect_as_planned(&self.graph, &plan.checks);
        let is_leaving = |change: &&ResourceChange| {
            matches!(change.action, Action::Delete | Action::Forget) && change.deposed.is_none()
        };
        let mut state = plan.prior_state.clone();
        state.outputs.retain(|name, _| plan.outputs.get(name).is_none_or(|change| change.action != Action::Delete));
        if plan.mode == PlanMode::RefreshOnly {
            // What rests on an object that is gone must not keep its old value.
            for (name, output) in plan.outputs.iter().filter(|(_, output)| !output.after.is_wholly_known()) {
                store_output(&mut state, name, &output.after, output.sensitive);
            }
        }
        let unmade = operations.node_weights().filter_map(|operation| match *operation {
            Operation::Make { node, change } if self.graph.is_left_to_knot(node) => Some(&plan.changes[change]),
            _ => None,
        });
        let applier = Applier {
            walk: &walk,
            plan,
            journal,
            state: RefCell::new(state),
            expansions: vec![OnceCell::new(); self.graph.len()],
            leaving: plan
                .changes
                .iter()
                .filter(|_| plan.mode == PlanMode::Normal)
                .filter(is_leaving)
                .map(|it| &it.address)
                .collect(),
            unmade: RefCell::new(unmade.filter(|it| it.action != Action::NoOp).map(|it| &it.address).collect()),
            deposed: RefCell::default(),
            emptied: RefCell::default(),
            has_journal_failed: OnceCell::new(),
        };
        applier.announce_imports();
        let needed = applier.needed_nodes(&operations);
        let reached = RefCell::new(FixedBitSet::with_capacity(self.graph.len()));
        walk.drive(schedule::run(&operations, async |operation| match *operation {
            Operation::Evaluate(id) if needed.contains(id.index()) => applier.evaluate(id).await,
            Operation::Evaluate(id) => {
                reached.borrow_mut().insert(id.index());
                Ok(())
            }
            Operation::Barrier => Ok(()),
            Operation::Expand(id) => applier.expand(id),
            // Boxed, so that the many tasks which only wait stay small.
            Operation::Make { node, change } => Box::pin(applier.make(node, change)).await,
            Operation::Delete { change } => Box::pin(applier.delete(change)).await,
            Operation::Invoke { node, invocation } => Box::pin(applier.invoke(node, invocation)).await,
        }));
        if walk.has_errors() && plan.mode == PlanMode::Normal {
            applier.list_empty_resources(&reached.borrow());
        }
        let mut state = applier.state.into_inner();
        if !walk.has_errors() {
            state.resources.retain(|_, resource| !resource.instances.is_empty());
        }
        state.checks =
            if plan.mode == PlanMode::Normal { walk.checks.results(&self.graph) } else { plan.checks.clone() };
        walk.hand_over_values();
        Applied { state, diagnostics: walk.take_diagnostics() }
    }

    fn apply_inputs(&self, plan: &Plan, mut inputs: Inputs) -> Result<Inputs, Diagnostic> {
        if plan.errored {
            return Err(Diagnostic::error(
                "Cannot apply a failed plan",
                "Planning ended with an error, so the plan is incomplete.",
            ));
        }
        let is_generated =
            |change: &&ResourceChange| change.import.as_ref().is_some_and(|it| it.generated_config.is_some());
        if let Some(change) = plan.changes.iter().filter(is_generated).find(|change| change.action != Action::NoOp) {
            let detail = format!("The generated block for {} would change the imported object.", change.address);
            return Err(Diagnostic::error("Cannot apply generated configuration", detail)
                .hint("check the block, and plan again"));
        }
        let variables = &self.config.root().module.variables;
        inputs.retain(|name, _| variables.get(name).is_some_and(|variable| variable.ephemeral));
        if let Some(name) = plan.apply_time_variables.iter().find(|name| !inputs.contains_key(*name)) {
            let detail = "The variable is ephemeral, so the plan does not hold its value. Set it again for the apply.";
            return Err(
                Diagnostic::error(format!("No value for var.{name}"), detail).at(variables.get(name).map(|it| it.span))
            );
        }
        for (name, value) in &plan.variables {
            inputs.entry(name.clone()).or_insert(InputValue {
                value: value.unmarked_deep(),
                origin: Origin::Plan,
                span: None,
            });
        }
        Ok(inputs)
    }
}

/// A null removes the output, but one that is unknown is stored as null.
fn store_output(state: &mut State, name: &Str, value: &Value, sensitive: bool) {
    let output = OutputState { value: Storable::sensitive_at(&value.unknown_as_null(), &[]), sensitive };
    if value.is_known() { state.set_output(name, output) } else { drop(state.outputs.insert(name.clone(), output)) }
}

impl Applier<'_> {
    /// What the operations, the outputs and the checks rest on. Nothing else is evaluated.
    fn needed_nodes(&self, operations: &order::Operations) -> FixedBitSet {
        let (graph, plan) = (self.walk.graph, self.plan);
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
                    if last_provider.replace(provider) != Some(provider) {
                        roots.extend(graph.providers.get(&**provider));
                    }
                }
                _ => {}
            }
        }
        if plan.mode == PlanMode::Normal {
            let selection = Selection::new(graph, &plan.targets, &plan.excludes);
            let checked = self.walk.checks.nodes().into_iter().filter(|id| graph.block(*id).is_none());
            roots.extend(
                checked.chain(graph.symbols[ROOT].outputs.values().copied()).filter(|id| selection.has_node(*id)),
            );
        }
        let mut needed = graph.needed_from_state(roots, |id| changing.contains(id.index()));
        needed.difference_with(&graph.deferred_nodes(plan));
        needed
    }

    async fn evaluate(&self, id: NodeId) -> Outcome {
        let node = &self.walk.graph.nodes[id];
        match &node.kind {
            Kind::Knot if let Some(knot) = self.walk.graph.knot(id) => Box::pin(self.close_knot(knot)).await,
            _ if self.walk.graph.is_left_to_knot(id) => Ok(()),
            Kind::Block(block) if matches!(block.mode(), Mode::Managed | Mode::Data) => {
                self.values_from_state(id, block)
            }
            Kind::Output(output) if node.module == ROOT && !output.ephemeral => {
                self.walk.evaluate(id).await?;
                let value = self.walk.value(id, 0).ok_or(Failed)?;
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
        self.with_state(|state| self.walk.values_from_state(id, block, state, stays))
    }

    fn expand(&self, id: NodeId) -> Outcome {
        if let Some(knot) = self.walk.graph.knot_of_node(id) {
            self.walk.open_knot(knot);
            return Ok(());
        }
        let expansions = self.walk.expand_block(id, self.walk.graph.block(id).ok_or(Failed)?)?;
        self.expansions[id.index()].get_or_init(|| expansions);
        Ok(())
    }

    fn instance(&self, id: NodeId, address: &InstanceAddress) -> Outcome<Instance<'_>> {
        let frames = self.walk.frames(self.walk.graph.nodes[id].module);
        let found =
            frames.and_then(|frames| frames.position(&address.resource.module)).zip(self.expansions[id.index()].get());
        self.declared(id, address, found.and_then(|(frame, all)| self.walk.instance(id, all, frame, &address.key)))
    }

    fn declared<'i>(
        &self,
        id: NodeId,
        address: &InstanceAddress,
        found: Option<Instance<'i>>,
    ) -> Outcome<Instance<'i>> {
        self.walk.accept(found.ok_or_else(|| {
            let detail = "The plan has this instance, but count or for_each no longer gives it. Plan again.";
            Diagnostic::error("Instance no longer declared", detail).at(self.walk.graph.describe(id).1).address(address)
        }))
    }

    /// After a failed apply, Terraform's state also lists each resource that was reached and has no instance.
    fn list_empty_resources(&self, passed: &FixedBitSet) {
        let (walk, emptied) = (self.walk, self.emptied.borrow());
        let selection = Selection::new(walk.graph, &self.plan.targets, &self.plan.excludes);
        let mut state = self.state.borrow_mut();
        for (id, block) in walk.graph.blocks().filter(|(_, block)| matches!(block.mode(), Mode::Managed | Mode::Data)) {
            let is_reached = passed.contains(id.index())
                || self.expansions[id.index()].get().is_some()
                || walk.value(id, 0).is_some();
            for place in walk.places(walk.graph.nodes[id].module).filter(|_| is_reached && selection.has_node(id)) {
                let address = block.resource_in(place.address());
                if !emptied.contains(&address) {
                    let empty = || ResourceState {
                        provider: block.provider.clone(),
                        instances: Instances::default(),
                        unknown_fields: None,
                    };
                    state.resources.entry(address).or_insert_with(empty);
                }
            }
        }
    }

    fn announce_imports(&self) {
        for change in self.plan.changes.iter().filter(|change| change.import.is_some()) {
            let operation = oxisol_model::Operation::Import;
            let subject =
                oxisol_model::Subject { address: &change.address, deposed: None, operation, object: &change.before };
            self.walk.announce(Event::Started(subject));
            self.walk.announce(Event::Finished(subject, std::time::Duration::ZERO));
        }
    }
}
