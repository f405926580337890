//! Checks that an edited configuration means what the original does.
//!
//! It must be valid, its `moved` blocks must take every object where the refactoring says, and every value must be
//! what it was. The values are compared twice, once for each [`Moment`].

mod comparison;
mod relocation;
mod stored;
mod trial;

use oxisol_config::inputs::VariableFlag;
use oxisol_config::{Config, Snapshot};
use oxisol_engine::Parallelism;
use oxisol_model::{InstanceKey, Silent};
use oxisol_project::{Loaded, Project, Result};
use oxisol_syntax::{Diagnostic, Diagnostics};

use self::comparison::Comparison;
pub(crate) use self::relocation::{Place, Relocation};
pub(crate) use self::stored::{States, Stored};
pub(crate) use self::trial::{Moment, Trial};
use crate::request::Original;
use crate::{EditedFiles, Name, REFUSAL, TEST_FOLDER};

/// Gives the edited configuration if it passes.
pub(crate) fn check(
    original: &Original<'_>,
    edited_files: &EditedFiles,
    relocation: &Relocation,
    variables: &[VariableFlag],
) -> Result<Config> {
    let edited = load(original, edited_files, relocation, variables).map_err(|errors| {
        // A mistake that was there before is not the edit's.
        original.loaded.validate(Some(TEST_FOLDER)).err().unwrap_or_else(|| caused_by_edit(errors))
    })?;
    let engine = edited.engine(&Silent, Parallelism::default())?;
    let comparison = Comparison { original, edited: &edited, engine: &engine, relocation };
    comparison.check_stored_moves()?;
    for moment in [Moment::FirstPlan, Moment::Applied] {
        comparison.check_values(moment)?;
    }
    Ok(edited.config.clone())
}

fn load(
    original: &Original<'_>,
    edited_files: &EditedFiles,
    relocation: &Relocation,
    variables: &[VariableFlag],
) -> Result<Loaded> {
    // `init` records a downloaded module under its address, which the edit may change.
    let mut installed = Snapshot::default();
    for (key, found) in &original.loaded.config.snapshot.modules {
        installed.modules.insert(relocated_key(key, relocation).into(), found.clone());
    }
    let variables: Vec<_> = variables.iter().map(|flag| relocated_flag(flag, relocation)).collect();
    let loaded = Project::load(&edited_files.context(), &variables)?.load_all_from(&mut &installed)?;
    loaded.validate(Some(TEST_FOLDER))?;
    Ok(loaded)
}

/// For the names of module calls, joined with dots.
fn relocated_key(key: &str, relocation: &Relocation) -> String {
    let calls = key.split('.').map(|call| (Name::Call(call.into()), InstanceKey::None));
    let Place(calls) = relocation.destination(&Place(calls.collect()));
    calls.iter().map(|(call, _)| call.word().as_str()).collect::<Vec<_>>().join(".")
}

fn relocated_flag(flag: &VariableFlag, relocation: &Relocation) -> VariableFlag {
    let VariableFlag::Value(text) = flag else { return flag.clone() };
    let Some((name, value)) = text.split_once('=') else { return flag.clone() };
    let Place(parts) = relocation.destination(&Place(vec![(Name::Variable(name.into()), InstanceKey::None)]));
    VariableFlag::Value(format!("{}={value}", parts[0].0.word()))
}

/// The first error is reason enough.
fn caused_by_edit(diagnostics: Diagnostics) -> Diagnostics {
    diagnostics.into_iter().find(Diagnostic::is_error).map(blame_edit).into_iter().collect()
}

/// The hint is left out, since it is about a text that nobody wrote.
fn blame_edit(mut error: Diagnostic) -> Diagnostic {
    error.detail = format!("After the edit, the configuration would have an error. {error}");
    error.hint = None;
    error.fixes.clear();
    error.titled(REFUSAL)
}
