//! The words in which an apply asks for approval, whether it runs here or on a server.

use std::io::{self, IsTerminal};

use oxisol_backend::DEFAULT_WORKSPACE;
use oxisol_model::PlanMode;
use oxisol_syntax::Diagnostic;

pub(crate) fn question(mode: PlanMode, workspace: &str) -> String {
    let action = match mode {
        PlanMode::Normal => "Carry out this plan",
        PlanMode::Destroy => "Destroy these objects for good",
        PlanMode::RefreshOnly => "Record these changes in the state",
    };
    match workspace {
        DEFAULT_WORKSPACE => format!("{action}?"),
        _ => format!("{action} in the workspace {workspace:?}?"),
    }
}

/// `outcome` follows "so".
pub(crate) fn refusal(outcome: &str) -> Diagnostic {
    let error = Diagnostic::error("Not approved", format!("The answer was not 'yes', so {outcome}."));
    if io::stdin().is_terminal() {
        return error;
    }
    error.hint("where nobody can answer, add -auto-approve or apply a saved plan")
}
