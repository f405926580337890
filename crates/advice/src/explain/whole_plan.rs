//! Why a plan changes what it changes, for someone who does not know yet which address to ask about.

use itertools::Itertools;
use oxisol_config::ROOT;
use oxisol_engine::inspect::Declaration;
use oxisol_engine::{Engine, Inputs};
use oxisol_model::{Action, Explanation, Fact, Mode, Plan, ResourceChange};

use super::item::Item;
use super::trace::{Goal, Tracer};
use super::{Explained, RootSources, does_anything};
use crate::outline::{Knowledge, Outline};

/// The instances of one block mostly change for one reason.
const MOST_OF_BLOCK: usize = 2;
/// The causes of each may take in much of the configuration.
const MOST_BLOCKS: usize = 200;

/// The causes of each change, with the destroys and replacements first. The engine should be one from
/// [`Engine::for_outline`].
pub fn explain_plan(engine: &Engine<'_>, inputs: Inputs, root_sources: &RootSources, plan: &Plan) -> Explained {
    let graph = engine.graph();
    let outline = Outline::new(engine, inputs, Knowledge::Plan(plan));
    let mut groups = alike_changes(plan);
    let left_out = groups.split_off(MOST_BLOCKS.min(groups.len()));

    let changed_outputs = plan.outputs.iter().filter(|(_, change)| change.action != Action::NoOp);
    let outputs = changed_outputs.filter_map(|(name, _)| graph.output(ROOT, name)).collect_vec();
    let blocks = groups.iter().filter_map(|changes| graph.block_of(&changes[0].address.resource));
    // The module calls account for the deletes of the instances that they no longer give.
    let calls = (0..graph.config().modules.len()).map(|module| graph.module_start(module));
    let needed = blocks.chain(calls).chain(outputs.iter().copied()).collect_vec();
    outline.evaluate(needed.iter().copied());

    let mut causes = Vec::new();
    for changes in &groups {
        for change in changes.iter().take(MOST_OF_BLOCK) {
            let mut tracer = Tracer::new(&outline, root_sources, Goal::Causes);
            let item = tracer.item_at(&change.address);
            causes.push(tracer.change(change, item.as_ref(), None));
        }
        if changes.len() > MOST_OF_BLOCK {
            let block = changes[0].address.resource.block();
            let others = changes.len() - MOST_OF_BLOCK;
            causes.push(Fact::new("more", format_args!("and {others} more of {block}, with the same action"), None));
        }
    }
    if !left_out.is_empty() {
        let count: usize = left_out.iter().map(Vec::len).sum();
        causes.push(Fact::new("more", format_args!("and {count} more changes, each explained by its address"), None));
    }
    for id in outputs {
        let Declaration::Output(output) = graph.declaration(id) else { continue };
        let traced = outline.traced(&Item::new(id, 0), &mut Tracer::new(&outline, root_sources, Goal::Causes));
        causes.extend(outline.output_change(output, traced, plan));
    }
    causes.extend(plan.deferred.iter().map(super::deferral_fact));

    let explanation = Explanation {
        subject: Fact::new(Explanation::WHOLE_PLAN, "the plan", None),
        causes: Some(causes),
        secrets: outline.evaluation().secrets(),
        ..Explanation::default()
    };
    Explained {
        explanations: vec![explanation],
        gaps: outline.gaps(needed),
        diagnostics: outline.run.take_diagnostics(),
    }
}

/// The changes that share a block and an action, the gravest first.
fn alike_changes(plan: &Plan) -> Vec<Vec<&ResourceChange>> {
    // Dropping the result of a data source is no change that a plan shows.
    let is_shown = |change: &&ResourceChange| change.address.mode() == Mode::Managed || change.action == Action::Read;
    let changes = plan.changes.iter().filter(is_shown).filter(|change| does_anything(change));
    let groups = changes.into_group_map_by(|change| (change.address.resource.block(), change.action)).into_values();
    let gravity = |action: Action| (!action.deletes(), action != Action::Update);
    groups.sorted_by_key(|changes| (gravity(changes[0].action), &changes[0].address, &changes[0].deposed)).collect()
}
