//! Planning: compares the configuration with the refreshed state, and changes nothing.

mod actions;
mod block;
mod cycle_group;
mod data;
mod defer;
mod destroy;
mod destroy_targets;
mod finish;
mod generate;
mod imports;
mod invoke;
mod managed;
mod moves;
mod orphans;
mod outputs;
mod protection;
mod query;
mod refresh;
mod relevant;
mod removed;
mod replace_triggers;
mod unmatched;

use std::cell::{LazyCell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use fixedbitset::FixedBitSet;
use foldhash::HashSet;
use oxisol_config::ModuleId;
use oxisol_lang::Environment;
use oxisol_model::{
    Action, ActionInvocation, BlockAddress, DeposedKey, InstanceAddress, InstanceKey, InstanceState, Listing, Mode,
    ModuleInstance, Plan, PlanMode, ProviderAddress, ResourceAddress, ResourceChange, State, Storable, StoredObject,
    Target,
};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::Path;
use petgraph::graph::DiGraph;

use self::moves::Moves;
pub use self::moves::{Name, Pattern, destinations};
pub use self::protection::check_nothing_forgotten;
pub(crate) use self::protection::evaluate_prevent_destroy;
pub use self::refresh::Refresh;
use self::refresh::RefreshesAhead;
pub(crate) use self::removed::removed_block;
use crate::graph::{NodeId, NodeKind, Orphans, Selection};
use crate::resource::Live;
use crate::schedule::{Chains, Outcome};
use crate::walk::{Expansion, Inputs, Walk, WalkPurpose, from_state};
use crate::{Engine, Values};

#[derive(Clone, Default)]
pub struct PlanOptions {
    pub mode: PlanMode,
    pub inputs: Inputs,
    pub targets: Vec<Target>,
    pub excludes: Vec<Target>,
    pub replace: Vec<InstanceAddress>,
    /// Actions to run. The plan then changes nothing else.
    pub invoke: Vec<Target>,
    pub refresh: Refresh,
    /// Instances that are not known yet, and all that needs them, are left to a later plan.
    pub allow_deferral: bool,
    /// With `allow_deferral`: so is all that needs a provider configuration whose arguments are not known.
    pub defers_unknown_providers: bool,
    /// The result of `plantimestamp`, for a plan that repeats an earlier one.
    pub timestamp: Option<String>,
    /// An import whose target is not declared gets a `resource` block written for it.
    pub generate_config: bool,
    /// Also works out what only readers of a saved plan need.
    pub will_be_saved: bool,
}

pub struct Planned<'e> {
    /// If `errored`, as far as planning came.
    pub plan: Plan,
    pub diagnostics: Diagnostics,
    /// With resources as they are planned to be.
    pub values: Values<'e>,
}

enum Task {
    Node(NodeId),
    /// A block that only the state knows.
    Orphans(BlockAddress),
    /// Refreshes the objects of a declared block, which then finds them ready.
    RefreshAhead(NodeId),
    /// Does nothing, and connects other tasks.
    Barrier,
}

struct Planner<'p> {
    walk: &'p Walk<'p>,
    options: &'p PlanOptions,
    mode: PlanMode,
    refresh: Refresh,
    refreshes_ahead: RefreshesAhead,
    selection: Selection<'p>,
    moves: &'p Moves,
    /// The stored state after its moves.
    stored: &'p State,
    stored_by_block: BTreeMap<BlockAddress, Vec<&'p ResourceAddress>>,
    orphans: Orphans,
    /// The modules in which an object of an undeclared block is to be destroyed or forgotten.
    modules_losing_objects: RefCell<HashSet<ModuleId>>,
    replace: HashSet<&'p InstanceAddress>,
    /// By node: whether a replacement creates the new object first.
    create_before_destroy: FixedBitSet,
    /// By node: [`Planner::previewed_by_destroy`] in a destroy, and otherwise empty.
    previewed: FixedBitSet,
    /// The data sources that the refresh before a destroy could not read yet.
    unread_by_destroy: RefCell<HashSet<InstanceAddress>>,
    /// Becomes the plan's prior state: `stored`, with each object as its refresh finds it.
    prior: RefCell<State>,
    /// By node; one more for the blocks that only the state knows.
    blocks: Vec<BlockPlan>,
    drift: RefCell<Vec<ResourceChange>>,
    changed_data: RefCell<BTreeMap<InstanceAddress, Vec<Path>>>,
    invocations: RefCell<Vec<ActionInvocation>>,
    listings: RefCell<Vec<Listing>>,
    generated: RefCell<Vec<generate::Generated>>,
    deferrals: defer::Deferrals,
    instance_needs: RefCell<BTreeMap<InstanceAddress, Vec<InstanceAddress>>>,
    /// No stored object lists an instance that it needs.
    is_order_unrecorded: OnceCell<bool>,
}

#[derive(Default)]
struct BlockPlan {
    expansions: OnceCell<Vec<Expansion>>,
    /// Sorted once the block is done.
    changes: RefCell<Vec<ResourceChange>>,
    /// While its cycle group is open: where the change to each current object is.
    positions: RefCell<BTreeMap<InstanceAddress, usize>>,
    modules_with_changes: OnceCell<HashSet<ModuleInstance>>,
    /// Where a destroy's preview has found a change, which no plan holds.
    modules_with_previews: RefCell<HashSet<ModuleInstance>>,
}

/// The provider configuration that manages an instance.
#[derive(Clone)]
struct Owner {
    provider: Arc<ProviderAddress>,
    key: InstanceKey,
}

impl Engine<'_> {
    /// The configuration should have been validated.
    pub fn plan(&self, state: &State, options: &PlanOptions) -> Planned<'_> {
        let is_invocation = !options.invoke.is_empty();
        let mode = if is_invocation { PlanMode::RefreshOnly } else { options.mode };
        let purpose = match mode {
            PlanMode::Normal => WalkPurpose::Plan,
            PlanMode::RefreshOnly => WalkPurpose::Refresh,
            PlanMode::Destroy => WalkPurpose::Destroy,
        };
        let timestamp = options.timestamp.clone().unwrap_or_else(oxisol_lang::functions::current_timestamp);
        let mut walk = Walk::new(self, purpose, options.inputs.clone(), Environment::for_plan(&timestamp));
        // A destroy takes its instances from the state.
        walk.may_defer = options.allow_deferral && mode != PlanMode::Destroy;
        let mut plan = Plan {
            mode,
            timestamp: timestamp.into(),
            targets: if is_invocation { options.invoke.clone() } else { options.targets.clone() },
            excludes: options.excludes.clone(),
            has_data_store: crate::builtin::has_data_store(self.host.catalog),
            may_miss_drift: options.refresh == Refresh::Minimal,
            ..Plan::default()
        };
        self.record_variables(&options.inputs, &mut plan);
        self.secrets.note_before_refresh(&self.host, state);
        let mut stored = state.clone();
        walk.drive(async {
            let mut moves = Moves::apply(&walk, &mut stored, &plan.targets, &plan.excludes).await;
            // Terraform's destroy is two plans, and the second finds the implied moves that the first made possible.
            if mode == PlanMode::Destroy
                && options.refresh == Refresh::All
                && moves.as_ref().is_ok_and(Moves::moved_any)
            {
                moves = Moves::apply(&walk, &mut stored, &plan.targets, &plan.excludes).await;
            }
            match moves {
                Ok(moves) => {
                    Planner::run(&walk, options, &stored, &moves, &mut plan).await;
                }
                Err(_) => plan.prior_state = stored.clone(),
            }
        });
        plan.function_results = walk.runtime.environment.file_results();
        plan.record_secrets(state, self.host.catalog, self.host.unread_states());
        plan.errored = walk.reporter.has_errors();
        plan.complete =
            !plan.errored && plan.targets.is_empty() && plan.excludes.is_empty() && plan.deferred.is_empty();
        let has_effect =
            if mode == PlanMode::RefreshOnly { is_worth_storing(&plan, &stored) } else { plan.has_changes() };
        plan.applyable = !plan.errored && has_effect;
        walk.reporter.report(deprecations(&walk, &plan));
        let mut diagnostics = walk.take_diagnostics();
        // The two warnings below follow from the plan's own fields.
        if options.will_be_saved {
            plan.keep_warnings(&diagnostics, &self.config.sources);
        }
        if !options.targets.is_empty() || !options.excludes.is_empty() {
            let detail = "-target and -exclude leave changes out. Plan without them afterwards to see what remains.";
            diagnostics.push(Diagnostic::warning("Resource targeting is in effect", detail));
        }
        diagnostics.extend(plan.drift_warning());
        Planned { plan, diagnostics, values: Values(walk) }
    }

    fn record_variables(&self, inputs: &Inputs, plan: &mut Plan) {
        for (name, variable) in &self.config.root().module.variables {
            let given = inputs.get(name).map(|input| &input.value);
            if variable.ephemeral
                && let Some(value) = given
            {
                if !value.is_null() {
                    plan.apply_time_variables.insert(name.clone());
                }
            } else if let Some(value) = given.or(variable.default.as_ref()) {
                let sensitive_paths = if variable.sensitive { vec![Path::new()] } else { Vec::new() };
                plan.variables.insert(name.clone(), Storable::sensitive_at(value, &sensitive_paths));
            }
        }
    }
}

impl<'p> Planner<'p> {
    /// Gives what the `list` blocks found, which only a query has.
    async fn run(
        walk: &Walk<'_>,
        options: &PlanOptions,
        stored: &State,
        moves: &Moves,
        plan: &mut Plan,
    ) -> Vec<Listing> {
        let graph = walk.graph;
        let targets = plan.targets.clone();
        let excludes = plan.excludes.clone();
        let mut stored_by_block: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for address in stored.resources.keys() {
            stored_by_block.entry(address.block()).or_default().push(address);
        }
        let orphans = Orphans::among(graph, stored_by_block.keys());
        let modules_of_named_orphans = orphans::modules_of_named(graph, stored, &targets);
        let selection = Selection::with_orphans(graph, &orphans, &modules_of_named_orphans, &targets, &excludes);
        let mut planner = Planner {
            walk,
            options,
            mode: plan.mode,
            refresh: options.refresh.in_mode(plan.mode),
            refreshes_ahead: RefreshesAhead::default(),
            create_before_destroy: graph.creating_before_destroying(|id| selection.has_node(id)),
            selection,
            orphans,
            modules_losing_objects: RefCell::default(),
            unread_by_destroy: RefCell::default(),
            moves,
            stored,
            stored_by_block,
            replace: options.replace.iter().collect(),
            previewed: FixedBitSet::new(),
            prior: RefCell::new(stored.clone()),
            blocks: std::iter::repeat_with(BlockPlan::default).take(graph.len() + 1).collect(),
            drift: RefCell::default(),
            changed_data: RefCell::default(),
            invocations: RefCell::default(),
            listings: RefCell::default(),
            generated: RefCell::default(),
            deferrals: defer::Deferrals::default(),
            instance_needs: RefCell::default(),
            is_order_unrecorded: OnceCell::new(),
        };
        planner.selection.require(graph, planner.providers_of_undeclared_blocks());
        planner.selection.require(graph, planner.triggers_of_invoked_actions());
        if plan.mode == PlanMode::Destroy {
            planner.previewed = planner.previewed_by_destroy();
        }
        walk.reporter.report(removed::check_subjects_are_gone(walk.engine.config));
        planner.walk_graph().await;
        if !walk.reporter.has_errors() {
            match plan.mode {
                PlanMode::Normal => {
                    planner.undeclared_imports().await;
                    let _reported = planner.keep_deferred_objects();
                }
                PlanMode::RefreshOnly => planner.invoke_actions().await,
                PlanMode::Destroy => {
                    let _reported = planner.destroy_selected().await;
                }
            }
        }
        if plan.mode != PlanMode::Destroy {
            moves.check_sources_are_gone(walk, |id| planner.expansions(id));
        }
        let listings = planner.listings.take();
        planner.finish(plan);
        listings
    }

    async fn walk_graph(&self) {
        let mut tasks = self.tasks();
        if self.refresh == Refresh::All {
            self.add_refreshes_ahead(&mut tasks);
        }
        // A destroy needs the configuration only to refresh, and to configure the providers.
        let is_destroy = self.mode == PlanMode::Destroy;
        let is_idle = is_destroy && (self.refresh == Refresh::Skip || self.stored.resources.is_empty());
        let stored_only = if is_destroy { self.needed_to_destroy() } else { FixedBitSet::new() };

        let run = async |task: &Task| match task {
            Task::Node(id) if !is_idle && self.selection.has_node(*id) => {
                if self.walk.may_defer {
                    Box::pin(self.node_or_deferral(*id)).await
                } else {
                    self.node(*id).await
                }
            }
            Task::Node(id) if stored_only.contains(id.index()) => {
                from_state::evaluate(self.walk, *id, self.stored).await
            }
            Task::Orphans(block) if !is_idle && !self.defer_undeclared(block) => self.undeclared_block(block).await,
            Task::RefreshAhead(id) => Box::pin(self.refresh_ahead(*id)).await,
            _ => Ok(()),
        };
        let run_or_stop = async |task| {
            let outcome = run(&tasks[task]).await;
            if outcome.is_err() {
                self.refreshes_ahead.stop();
            }
            outcome
        };
        self.walk.run_tasks(&tasks, &Chains::default(), run_or_stop, |task| self.describe(task)).await;
    }

    /// The name of a task that waits for a provider.
    fn describe(&self, task: &Task) -> Option<String> {
        let graph = self.walk.graph;
        match task {
            Task::Node(id) => match &graph.nodes[*id].kind {
                NodeKind::Block(_) | NodeKind::Provider(_) => Some(graph.describe(*id).0),
                NodeKind::CycleGroup => Some("the blocks that refer to each other".to_owned()),
                _ => None,
            },
            Task::Orphans(block) => Some(block.to_string()),
            Task::RefreshAhead(id) => Some(format!("{} (refresh)", graph.describe(*id).0)),
            Task::Barrier => None,
        }
    }

    /// A task for each node of the graph, and one for each block that only the state knows.
    fn tasks(&self) -> DiGraph<Task, ()> {
        let graph = self.walk.graph;
        let mut tasks = graph.tasks(Task::Node);
        let mut orphans_of_modules = Vec::new();
        for block in self.stored_by_block.keys().filter(|block| graph.find_block(block).is_none()) {
            let task = tasks.add_node(Task::Orphans(block.clone()));
            for needed in self.stored_provider_nodes(block).into_iter().chain(self.deferrable_call(block)) {
                tasks.add_edge(needed, task, ());
            }
            if !block.module.is_root()
                && let Some(module) = graph.config.find(&block.module)
            {
                orphans_of_modules.push((task, module));
            }
        }
        if orphans_of_modules.is_empty() {
            return tasks;
        }

        // A data source that depends on a module must learn whether the module's orphans are still to be destroyed.
        let earlier_edges = tasks.edge_count();
        for &(task, module) in &orphans_of_modules {
            let closed = graph.symbols[module].closed;
            tasks.add_edge(task, graph.group_of(closed).map_or(closed, |group| group.node), ());
        }
        // It cannot wait for an orphan whose provider is configured from the module. Then it assumes that they are.
        if petgraph::algo::toposort(&tasks, None).is_err() {
            tasks.retain_edges(|_, edge| edge.index() < earlier_edges);
            if self.mode != PlanMode::RefreshOnly {
                self.modules_losing_objects.borrow_mut().extend(orphans_of_modules.iter().map(|(_, module)| *module));
            }
        }
        tasks
    }

    async fn node(&self, id: NodeId) -> Outcome {
        let graph = self.walk.graph;
        match &graph.nodes[id].kind {
            NodeKind::CycleGroup if let Some(group) = graph.group_of(id) => Box::pin(self.cycle_group(group)).await,
            _ if graph.is_evaluated_by_group(id) => Ok(()),
            NodeKind::Block(block) if block.mode() != Mode::Ephemeral => self.block(id, block).await,
            NodeKind::Triggers(resource) => self.trigger_actions(*resource).await,
            _ => self.walk.evaluate(id).await,
        }
    }

    fn expansions(&self, id: NodeId) -> Option<&[Expansion]> {
        self.blocks[id.index()].expansions.get().map(Vec::as_slice)
    }

    /// A change that does nothing, for the caller to fill in.
    fn no_change(&self, address: &InstanceAddress, owner: &Owner, before: &Live) -> ResourceChange {
        ResourceChange {
            address: address.clone(),
            deposed: None,
            provider: owner.provider.clone(),
            provider_key: owner.key.clone(),
            action: Action::NoOp,
            reason: None,
            before: before.value.clone(),
            after: before.value.clone(),
            before_identity: before.identity.clone(),
            after_identity: before.identity.clone(),
            replace_paths: Vec::new(),
            private: Bytes::new(),
            moved_from: self.moves.origin(address).cloned().map(Box::new),
            import: None,
        }
    }

    fn add_change(&self, block: Option<NodeId>, change: ResourceChange) {
        let planned = &self.blocks[block.map_or(self.walk.graph.len(), NodeId::index)];
        let mut changes = planned.changes.borrow_mut();
        if block.is_some_and(|id| self.walk.cycle_groups.is_open(id)) {
            planned.positions.borrow_mut().insert(change.address.clone(), changes.len());
        }
        changes.push(change);
    }

    fn store(
        &self,
        address: &InstanceAddress,
        owner: &Owner,
        deposed: Option<&DeposedKey>,
        object: Option<StoredObject>,
    ) {
        self.prior.borrow_mut().edit(address, &owner.provider, |instance| {
            instance.set_object(deposed, object.map(Arc::new));
            instance.provider_key = owner.key.clone();
        });
    }
}

/// Whether a plan that only refreshes has anything to apply. As in Terraform, moves alone are not enough, so `stored` is
/// the state after them.
fn is_worth_storing(plan: &Plan, stored: &State) -> bool {
    let is_news = |address: &InstanceAddress, instance: &InstanceState| {
        let earlier = stored.instance(address).and_then(|earlier| earlier.current.as_ref());
        match (earlier, &instance.current) {
            // Each read of a data source counts.
            (Some(earlier), Some(current)) if address.mode() == Mode::Data => !Arc::ptr_eq(earlier, current),
            (Some(earlier), Some(current)) => {
                earlier.create_before_destroy != current.create_before_destroy
                    || earlier.skip_destroy != current.skip_destroy
            }
            _ => address.mode() == Mode::Data,
        }
    };
    plan.drift.iter().any(|drift| drift.action != Action::NoOp)
        || !plan.action_invocations.is_empty()
        || plan.prior_state.outputs != stored.outputs
        || plan.prior_state.instances().any(|(address, _, instance)| is_news(&address, instance))
}

fn by_address(a: &ResourceChange, b: &ResourceChange) -> std::cmp::Ordering {
    (&a.address, &a.deposed).cmp(&(&b.address, &b.deposed))
}

/// The uses of deprecated values that depend on which blocks and modules have instances.
fn deprecations(walk: &Walk<'_>, plan: &Plan) -> Diagnostics {
    let graph = walk.graph;
    let with_instances = LazyCell::new(|| {
        let planned = plan.changes.iter().filter(|change| change.action != Action::Delete);
        // A data source that has been read has no change.
        let read = plan.prior_state.resources.keys().filter(|address| address.name.mode == Mode::Data);
        let resources = planned.map(|change| &change.address.resource).chain(read);
        resources.filter_map(|resource| graph.block_of(resource)).collect::<HashSet<_>>()
    });
    graph.deprecations_in_plan(|id| match graph.block(id) {
        Some(_) => with_instances.contains(&id),
        None => walk.scopes(graph.nodes[id].module).next().is_some(),
    })
}
