//! The step that evaluates a plan's policies.

use std::io::{self, Write};
use std::path::Path;

use oxisol_model::Secrets;
use oxisol_policy::{Check, Evaluator};
use oxisol_syntax::Diagnostic;
use oxisol_worker::protocol::Artifact;

use super::{failure, job_folder, read_json};
use crate::ProjectContext;

/// Writes each outcome as a line of JSON as soon as it is known, since the next policy may end the process.
pub fn evaluate_policies(context: &ProjectContext, out: &mut dyn Write) -> Result<(), Diagnostic> {
    let folder = job_folder(context);
    let check: Check = read_json(&folder.policies())?;
    let secrets = Secrets::default();
    for text in read_json::<Vec<String>>(&folder.unmarked_secrets())? {
        secrets.add_text(&text);
    }
    let evaluator = Evaluator::new(read_json(&folder.artifact(Artifact::PlanJson))?, &check.run, secrets);
    for outcome in check.sets.iter().flat_map(|set| evaluator.evaluate(set)) {
        let written = serde_json::to_writer(&mut *out, &outcome).map_err(io::Error::from);
        written.and_then(|()| writeln!(out)).and_then(|()| out.flush()).map_err(failure(Path::new("stdout")))?;
    }
    Ok(())
}
