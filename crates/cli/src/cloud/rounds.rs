//! An apply with `-allow-deferral` on a server, where each round is a run of its own.

use std::collections::BTreeSet;

use oxisol_engine::PlanOptions;
use oxisol_model::PlanMode;
use oxisol_syntax::Diagnostic;
use oxisol_tfe::Run;
use oxisol_tfe::wire::RunPhase;

/// The addresses in the plan of one round.
#[derive(Default)]
pub(super) struct Round {
    deferred: BTreeSet<String>,
    created: BTreeSet<String>,
}

impl Round {
    /// For a run whose plan has ended.
    pub(super) fn of(run: &Run, options: &PlanOptions) -> Result<Self, Diagnostic> {
        let mut round = Self::default();
        if !options.allow_deferral || options.mode != PlanMode::Normal {
            return Ok(round);
        }
        let mut offset = 0;
        loop {
            let part = run.messages(RunPhase::Plan, offset)?;
            if part.next == offset {
                return Ok(round);
            }
            offset = part.next;
            for message in &part.messages {
                round.deferred.extend(message["deferred"]["addr"].as_str().map(String::from));
                let change = &message["change"];
                if message["type"] == "planned_change"
                    && (change["action"] == "create" || change["action"] == "replace")
                {
                    round.created.extend(change["resource"]["addr"].as_str().map(String::from));
                }
            }
        }
    }

    pub(super) fn is_last(&self) -> bool {
        self.deferred.is_empty()
    }

    /// To defer just what an earlier round deferred is to go in a circle.
    pub(super) fn check_progress(&self, run: &Run, earlier: &[Self]) -> Result<(), Diagnostic> {
        if self.is_last() || (run.has_changes() && earlier.iter().all(|round| round.deferred != self.deferred)) {
            return Ok(());
        }
        let detail = format!("Round {} brings what is deferred no nearer: {}", earlier.len() + 1, run.url());
        let hint = "build the keys of what is deferred from values that last, and that -target does not leave out";
        Err(Diagnostic::error("Deferral makes no progress", detail).hint(hint))
    }

    /// `-replace` holds only for what has not been replaced yet.
    pub(super) fn prepare_next(&self, options: &mut PlanOptions) {
        options.replace.retain(|address| !self.created.contains(&address.to_string()));
    }
}
