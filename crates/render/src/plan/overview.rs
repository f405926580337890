//! A plan as a tree of modules and blocks, with counts in place of diffs.

use std::io::{self, Write};

use itertools::Itertools;
use oxisol_model::{Action, BlockAddress, Plan, PlanMode, ProviderCatalog, ResourceChange};

use super::findings::{failed_checks, real_drift};
use super::tally::{Tally, by_block, gravest_first};
use crate::redactor::Redactor;
use crate::text::{Color, Text};
use crate::{Style, Summary, Totals, Tree};

/// Of the instances that one block loses, and of the outputs.
const MOST_NAMED: usize = 5;

type Block<'a> = (BlockAddress, Vec<&'a ResourceChange>);

/// What `-summary` prints. It shows no value, and starts with an empty line.
pub fn write_overview(out: &mut dyn Write, plan: &Plan, catalog: &dyn ProviderCatalog, style: Style) -> io::Result<()> {
    let redactor = Redactor::of_plan(plan, catalog, style);
    let mut text = Text::new(&redactor);
    let changes = gravest_first(plan);
    let (losses, others) = changes.split_at(changes.partition_point(|change| change.action.deletes()));
    let rest = if losses.is_empty() { "Changes" } else { "Other changes" };
    for (title, color, changes) in [("Destroys and replacements", Color::BoldRed, losses), (rest, Color::Bold, others)]
    {
        if !changes.is_empty() {
            text.push("\n");
            text.paint(color, title);
            let children = branches(&by_block(changes).into_iter().collect_vec(), 0, &redactor);
            write!(text, "{}", Tree { label: format!(": {}", Tally::of(changes.iter().copied())), children });
        }
    }
    let drift = real_drift(plan).map(|drift| drift.address.to_string()).collect_vec();
    text.named("Changed outside of Oxisol", &drift);
    text.named("Failed checks", &failed_checks(plan).into_iter().map(|(address, _)| address).collect_vec());
    let outputs = plan.outputs.iter().filter(|(_, output)| output.action != Action::NoOp);
    let outputs = outputs.map(|(name, _)| name.to_string()).collect_vec();
    text.named("Changed outputs", &outputs);
    text.named("Actions to invoke", &plan.action_invocations.iter().map(|it| it.address.to_string()).collect_vec());
    if changes.is_empty() && plan.action_invocations.is_empty() {
        text.conclusion(plan, !outputs.is_empty(), plan.mode == PlanMode::RefreshOnly && !drift.is_empty());
    } else {
        text.push(if plan.errored { "\nPlanning failed, so this is only a part.\n" } else { "\n" });
        text.painted(Color::Bold, |text| write!(text, "{}", Summary::Plan(Totals::of_plan(plan))));
        text.push("\n");
    }
    text.deferrals(&plan.deferred);
    text.flush(out)
}

/// The blocks and the calls of the module, `depth` calls deep, that all of `blocks` lie under.
fn branches(blocks: &[Block<'_>], depth: usize, redactor: &Redactor) -> Vec<Tree> {
    let call = |(address, _): &Block<'_>| address.module.0.get(depth).cloned();
    let branch = |together: &[Block<'_>]| {
        let tally = Tally::of(together.iter().flat_map(|(_, changes)| changes).copied());
        let (address, changes) = &together[0];
        let (name, children) = match call(&together[0]) {
            Some(call) => (format!("module.{call}"), branches(together, depth + 1, redactor)),
            None => (address.resource.to_string(), lost_instances(changes, redactor)),
        };
        (tally.gravity(), Tree { label: format!("{name}: {tally}"), children })
    };
    let groups = blocks.chunk_by(|a, b| call(a).is_some() && call(a) == call(b));
    groups.map(branch).sorted_by(|a, b| a.0.cmp(&b.0)).map(|(_, tree)| tree).collect()
}

fn lost_instances(changes: &[&ResourceChange], redactor: &Redactor) -> Vec<Tree> {
    let lost = changes.iter().filter(|change| change.action.deletes()).collect_vec();
    let mut leaves = Vec::new();
    for change in lost.iter().take(MOST_NAMED) {
        let mut text = Text::new(redactor);
        write!(text, "{}", change.address);
        text.fate(change);
        leaves.push(Tree::leaf(text.take()));
    }
    if lost.len() > MOST_NAMED {
        leaves.push(Tree::leaf(format!("and {} more", lost.len() - MOST_NAMED)));
    }
    leaves
}

impl Text {
    fn named(&mut self, title: &str, names: &[String]) {
        if !names.is_empty() {
            self.push("\n");
            self.paint(Color::Bold, title);
            self.untrusted(&format!(": {}", names.iter().take(MOST_NAMED).join(", ")));
            match names.len().saturating_sub(MOST_NAMED) {
                0 => self.push("\n"),
                rest => writeln!(self, " and {rest} more"),
            }
        }
    }
}
