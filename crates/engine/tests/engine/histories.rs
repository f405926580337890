//! Random histories of edits, applies and failures. `OXISOL_TEST_SEEDS=FIRST..END` picks other seeds.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use oxisol_config::Snapshot;
use oxisol_context::Context;
use oxisol_engine::{PlanOptions, Refresh};
use oxisol_model::{Action, BlockAddress, Operation, Plan, PlanMode, State, Target};
use oxisol_value::Value;

use crate::blueprint::Blueprint;
use crate::cloud::{Call, held, text};
use crate::forest::Forest;
use crate::project::Project;

/// A random configuration.
pub(crate) trait Design: Clone {
    fn new(random: &mut Rng) -> Self;
    fn edit(&mut self, random: &mut Rng);
    /// Whether the objects of one `name` need those of another, at any distance.
    fn needs(&self, dependent: &str, dependency: &str) -> bool;
    /// For the next plan. Most often there are none.
    fn targets(&mut self, state: &State, random: &mut Rng) -> Vec<String>;
    fn files(&self) -> Snapshot;
}

#[test]
fn nothing_is_orphaned_or_out_of_order_and_a_clean_apply_converges() {
    live_histories::<Blueprint>("0..250");
}

#[test]
fn the_same_holds_among_siblings() {
    live_histories::<Forest>("0..100");
}

fn live_histories<D: Design>(seeds: &str) {
    let context = Context::of_process().unwrap();
    let seeds = context.variable("OXISOL_TEST_SEEDS").unwrap_or(seeds);
    let (first, end) = seeds.split_once("..").unwrap();
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        History::<D> { seed, project: Project::new(seed), settled: None, story: String::new() }.live();
    }
}

struct History<D> {
    seed: u64,
    project: Project,
    /// The configuration of the last apply, if all of it was carried out.
    settled: Option<D>,
    story: String,
}

impl<D> Drop for History<D> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The history of seed {}:\n{}", self.seed, self.story);
        }
    }
}

impl<D: Design> History<D> {
    fn live(&mut self) {
        let random = &mut Rng::with_seed(self.seed);
        let mut blueprint = D::new(random);
        self.apply(&blueprint, &PlanOptions::default(), 0.0);
        for _ in 0..3 {
            for _ in 0..random.usize(1..5) {
                blueprint.edit(random);
            }
            let refresh = if random.u8(..6) == 0 { Refresh::Skip } else { Refresh::All };
            let mut options = PlanOptions { refresh, ..PlanOptions::default() };
            if random.u8(..10) == 0 {
                options.mode = PlanMode::Destroy;
            }
            let targets = blueprint.targets(&self.project.state, random);
            options.targets = targets.iter().map(|it| Target::parse(it).unwrap()).collect();
            self.apply(&blueprint, &options, if random.bool() { 0.25 } else { 0.0 });
        }
        if random.bool() {
            self.apply(&blueprint, &PlanOptions::default(), 0.0);
            assert!(!self.apply(&blueprint, &PlanOptions::default(), 0.0).has_changes(), "it does not converge");
        }
        self.apply(&blueprint, &PlanOptions { mode: PlanMode::Destroy, ..PlanOptions::default() }, 0.0);
        assert!(self.project.state.is_empty());
    }

    fn apply(&mut self, blueprint: &D, options: &PlanOptions, failure_rate: f64) -> Plan {
        let files = blueprint.files();
        let PlanOptions { mode, refresh, targets, .. } = options;
        self.story += &format!("\n==== {mode:?}, refresh {refresh:?}, {} targets\n", targets.len());
        for (folder, texts) in &files.folders {
            self.story += &format!("-- {folder}\n{}", texts["main.tf"]);
        }
        let before = self.project.cloud.world().objects.clone();
        self.project.cloud.world().failure_rate = failure_rate;
        let (plan, is_complete) = self.project.apply(&files, options);

        let world = self.project.cloud.world();
        for change in plan.changes.iter().filter(|change| change.action != Action::NoOp) {
            self.story += &format!("planned {:?} {} {:?}\n", change.action, change.address, change.deposed);
        }
        for Call { operation, object, started, ended } in &world.calls {
            self.story += &format!("{started}-{ended} {operation:?} {}\n", text(object, "id"));
        }
        check_makes(&world.calls, blueprint);
        if targets.is_empty() {
            // A destroy drops the dependencies that an unchanged object's block no longer has, as in Terraform.
            let is_destroy = options.mode == PlanMode::Destroy;
            let needed = |dependent: &str, dependency: &str| {
                self.settled.as_ref().is_some_and(|settled| settled.needs(dependent, dependency))
                    && (!is_destroy || blueprint.needs(dependent, dependency))
            };
            check_deletes(&world.calls, &plan, &before, self.settled.is_some(), needed);
        }
        self.settled = (is_complete && plan.complete).then(|| blueprint.clone());
        plan
    }
}

/// Nothing is created or updated before all that it needs.
fn check_makes(calls: &[Call], blueprint: &impl Design) {
    let makes = || calls.iter().filter(|call| call.operation != Operation::Delete);
    for (call, other) in itertools::iproduct!(makes(), makes()).filter(|(call, other)| call.started < other.ended) {
        let name = text(&call.object, "name");
        let other = text(&other.object, "name");
        assert!(!blueprint.needs(name, other), "{name} did not wait for {other}");
    }
}

/// An object outlives its dependents that are to be deleted. If it was replaced by creating first, it also outlives the
/// references of those that stay.
fn check_deletes(
    calls: &[Call],
    plan: &Plan,
    before: &BTreeMap<String, Value>,
    is_settled: bool,
    needed: impl Fn(&str, &str) -> bool,
) {
    let change =
        |id: &str| plan.changes.iter().find(|it| !it.before.is_null() && text(&it.before, "id") == id).unwrap();
    for delete in calls.iter().filter(|call| call.operation == Operation::Delete) {
        let id = text(&delete.object, "id");
        let name = text(&delete.object, "name");
        let deleted = change(id);
        let upstream = stored_dependencies(&plan.prior_state, deleted.address.resource.block());
        for (other, object) in before {
            // After an apply that failed to reverse a dependency, the state lists both directions.
            if !is_settled && upstream.contains(&change(other).address.resource.block()) {
                continue;
            }
            let holds = held(object).any(|it| it == id);
            let must_wait = match change(other).action {
                Action::Update => holds && deleted.action == Action::CreateThenDelete,
                action => action.deletes() && (holds || needed(text(object, "name"), name)),
            };
            let is_done = calls.iter().any(|call| text(&call.object, "id") == other && call.ended < delete.started);
            assert!(is_done || !must_wait, "{id} was deleted while {other} depended on it");
        }
    }
}

/// At any distance.
fn stored_dependencies(state: &State, block: BlockAddress) -> BTreeSet<BlockAddress> {
    let mut pending = vec![block];
    let mut reached = BTreeSet::new();
    while let Some(block) = pending.pop() {
        let instances = state.instances().filter(|(address, ..)| address.resource.block() == block);
        let needed = instances.flat_map(|(.., it)| it.objects()).flat_map(|(_, it)| it.dependencies.iter());
        pending.extend(needed.filter(|it| reached.insert((*it).clone())).cloned());
    }
    reached
}
