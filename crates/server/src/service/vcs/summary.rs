//! How a revision stands. Its commit status, its comment and its page all say what this says.

use std::collections::HashMap;

use oxisol_vcs::State;
use oxisol_worker::protocol::Counts;

use super::workspaces;
use crate::error::Result;
use crate::store::{Db, Revision, Run, RunStatus, Sql, Stage, Workspace, sql};

pub(crate) struct Summary {
    pub(crate) revision: Revision,
    /// The newest run of each workspace, each after those that it needs.
    pub(crate) runs: Vec<(Workspace, Run)>,
    /// Each with the reason, unless it waits for someone to allow the commit.
    pub(crate) left_out: Vec<(Workspace, Option<String>)>,
}

impl Summary {
    pub(crate) async fn of(db: &Db, revision: Revision) -> Result<Self> {
        let all: Vec<Run> = db.all(sql!("WHERE revision_id = ? ORDER BY created_at DESC", revision.id)).await?;
        let having_runs = sql!("WHERE id IN (SELECT workspace_id FROM runs WHERE revision_id = ?) OR", revision.id);
        let left_out = Sql::among("id", revision.left_out.0.iter().map(|it| &it.workspace_id));
        let workspaces: Vec<Workspace> = db.all(having_runs.then(left_out)).await?;
        let mut workspaces: HashMap<_, _> = workspaces.into_iter().map(|it| (it.id.clone(), it)).collect();
        let left_out = revision.left_out.0.iter();
        let left_out =
            left_out.filter_map(|it| Some((workspaces.remove(&it.workspace_id)?, it.refusal.clone()))).collect();
        let mut runs =
            Vec::from_iter(all.into_iter().filter_map(|run| Some((workspaces.remove(&run.workspace_id)?, run))));
        runs.reverse();
        Ok(Self { revision, runs, left_out })
    }

    pub(crate) fn awaits_permission(&self) -> bool {
        let is_partly_allowed =
            self.revision.stage == Stage::Started && self.left_out.iter().any(|(_, why)| why.is_none());
        !self.revision.is_superseded && (self.revision.stage == Stage::AwaitsPermission || is_partly_allowed)
    }

    /// Whether it will soon stand otherwise, with nobody's help.
    pub(crate) fn is_moving(&self) -> bool {
        let is_due = self.revision.stage == Stage::Due && !self.revision.is_superseded;
        is_due || self.runs.iter().any(|(_, run)| !run.is_at_rest())
    }

    fn count(&self, matches: impl Fn(&Run) -> bool) -> usize {
        self.runs.iter().filter(|(_, run)| matches(run)).count()
    }

    /// With one short sentence, which holds nothing that a user wrote.
    pub(crate) fn verdict(&self) -> (State, String) {
        let is_plan = self.revision.pull_request_number.is_some();
        let refused = self.left_out.iter().filter(|(_, why)| why.is_some()).count();
        let failed = refused + self.count(|run| run.status.is_final() && !run.has_succeeded());
        let waiting = self.count(|run| !run.status.is_final() && run.is_at_rest());
        let total = workspaces(self.runs.len() + self.left_out.len());
        let is_whole = self.revision.stage == Stage::Started && self.left_out.is_empty();
        let is_canceled = !is_whole || self.count(|run| run.status == RunStatus::Canceled) > 0;
        match self.revision.stage {
            Stage::Baseline => (State::Success, "The branch stood here when it was connected.".into()),
            Stage::Failed => (State::Failure, "The commit could not be planned.".into()),
            _ if self.revision.is_superseded && is_canceled => {
                (State::Failure, "The pull request moved on before this commit was planned.".into())
            }
            _ if self.awaits_permission() => {
                (State::Pending, "Someone with write access must allow this commit.".into())
            }
            Stage::Due => (State::Pending, "Finding the affected workspaces.".into()),
            _ if waiting > 0 => (State::Pending, format!("A confirmation is needed in {}.", workspaces(waiting))),
            _ if self.is_moving() && is_plan => (State::Pending, format!("Planning {total}.")),
            _ if self.is_moving() => (State::Pending, format!("Planning and applying {total}.")),
            _ if failed > 0 => (State::Failure, format!("The runs did not succeed in {failed} of {total}.")),
            _ if self.runs.is_empty() => (State::Success, "No workspace is affected.".into()),
            _ if self.count(|run| run.has_changes) == 0 => (State::Success, format!("No changes in {total}.")),
            _ if is_plan => (State::Success, format!("{}, in {total}.", describe(self.counts(), false))),
            _ => (State::Success, format!("{}, in {total}.", describe(self.counts(), true))),
        }
    }

    fn counts(&self) -> Counts {
        let mut total = Counts::default();
        for counts in self.runs.iter().filter_map(|(_, run)| run.counts()) {
            total.additions = total.additions.saturating_add(counts.additions);
            total.changes = total.changes.saturating_add(counts.changes);
            total.destructions = total.destructions.saturating_add(counts.destructions);
            total.imports = total.imports.saturating_add(counts.imports);
        }
        total
    }
}

/// In the words that end a plan or an apply.
pub(super) fn describe(Counts { additions, changes, destructions, imports }: Counts, is_applied: bool) -> String {
    let [import, add, change, destroy] = if is_applied {
        ["imported", "added", "changed", "destroyed"]
    } else {
        ["to import", "to add", "to change", "to destroy"]
    };
    let imported = if imports > 0 { format!("{imports} {import}, ") } else { String::new() };
    format!("{imported}{additions} {add}, {changes} {change}, {destructions} {destroy}")
}
