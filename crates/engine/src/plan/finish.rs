//! Puts what the walk found into the plan, and makes the checks that need all of it.

use oxisol_config::ROOT;
use oxisol_model::{InstanceKey, Plan, PlanMode};
use oxisol_syntax::Diagnostic;

use super::{Planner, by_address, moves, relevant};
use crate::inspect::FinishedPlan;
use crate::walk::Checks;

impl Planner<'_> {
    pub(super) fn finish(self, plan: &mut Plan) {
        let graph = self.walk.graph;
        plan.outputs = self.output_changes();
        plan.checks = match self.mode {
            // What the refresh found says nothing of the world after the destroy.
            PlanMode::Destroy => {
                let unchecked = Checks::new(graph);
                for &id in graph.symbols[ROOT].outputs.values() {
                    if self.selection.has_node(id) {
                        unchecked.expect(id, [Default::default()]);
                    }
                }
                unchecked.results(graph)
            }
            _ => self.walk.checks.results(graph),
        };
        plan.action_invocations = self.invocations.take();
        plan.deferred = self.deferrals.list.take();
        plan.deferred.sort_by(|a, b| (&a.block, &a.explanation).cmp(&(&b.block, &b.explanation)));
        if self.mode == PlanMode::Normal {
            plan.instance_needs = self.instance_needs.take();
        }
        plan.drift = self.drift.take();
        plan.drift.sort_by(by_address);
        for block in &self.blocks {
            let mut changes = block.changes.take();
            // Usually one block holds most changes, and they need not be copied.
            if changes.len() > plan.changes.len() {
                std::mem::swap(&mut changes, &mut plan.changes);
            }
            plan.changes.append(&mut changes);
        }
        plan.changes.sort_by(by_address);
        self.link_generated_blocks(&mut plan.changes);
        plan.prior_state = self.prior.take();
        plan.changed_data = self.changed_data.take();
        if self.options.will_be_saved || !plan.drift.is_empty() {
            plan.relevant_attributes = relevant::attributes(self.walk, plan);
        }
        self.warn_of_unused_replacements(plan);
        self.warn_of_unmatched_addresses(plan);
        // What a test's earlier run made is not worth keeping.
        if self.mode == PlanMode::Normal && !self.walk.engine.host.is_test {
            self.ask_advisor(plan);
        }
        // An order that cannot exist should stop the plan, not the apply. Deletes with no actions always have one.
        let may_have_cycle =
            !plan.action_invocations.is_empty() || plan.changes.iter().any(|change| change.action.deletes());
        if (self.mode == PlanMode::Normal || !plan.action_invocations.is_empty())
            && may_have_cycle
            && !self.walk.reporter.has_errors()
            && let Err(error) = crate::apply::order(graph, plan)
        {
            self.walk.reporter.report(error);
        }
    }

    fn ask_advisor(&self, plan: &Plan) {
        let Some(advisor) = &self.walk.engine.host.advisor else { return };
        self.walk.reporter.report(advisor.review_plan(&FinishedPlan {
            plan,
            stored: self.stored,
            walk: self.walk,
            is_declared: &|pattern| moves::is_declared(self.walk, &|id| self.expansions(id), ROOT, 0, pattern),
            is_implied_move: &|from, to| self.moves.is_implied(from, to),
        }));
    }

    fn warn_of_unused_replacements(&self, plan: &Plan) {
        for address in self.options.replace.iter().filter(|address| address.key == InstanceKey::None) {
            let mut instances =
                plan.changes.iter().map(|change| &change.address).filter(|it| it.resource == address.resource);
            if let Some(example) = instances.next().filter(|it| it.key != InstanceKey::None) {
                let detail = format!("{address} has instances with keys, and -replace names one instance.");
                self.walk.reporter.report(
                    Diagnostic::warning("Incompletely-matched force-replace resource instance", detail)
                        .hint(format!("write -replace='{example}'")),
                );
            }
        }
    }
}
