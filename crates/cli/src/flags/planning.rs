//! The flags that `plan`, `apply`, `destroy` and `refresh` share.

use std::path::PathBuf;

use clap::Args;
use oxisol_engine::PlanOptions;
use oxisol_model::{Mode, PlanMode, Target};
use oxisol_syntax::{Diagnostic, Sources};

use super::{Input, Lock, StateFiles, Variables, parse_instance, refuse_together};
use crate::Result;
use crate::project::DEFAULT_PARALLELISM;
use crate::ui::{PlanForm, Ui};

/// How an operation runs.
#[derive(Args)]
pub(crate) struct Operation {
    #[command(flatten)]
    pub(crate) variables: Variables,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    pub(crate) lock: Lock,
    #[command(flatten)]
    pub(crate) state: StateFiles,
    /// How many instances providers may work on at once.
    #[arg(long, value_name = "N", default_value_t = DEFAULT_PARALLELISM)]
    pub(crate) parallelism: usize,
    /// Print a stream of JSON messages, and ask nothing.
    #[arg(long)]
    pub(crate) json: bool,
    /// Leave out the lines of progress.
    #[arg(long)]
    pub(crate) concise: bool,
    /// Show sensitive values.
    #[arg(long)]
    pub(crate) show_sensitive: bool,
}

/// What a plan covers.
#[derive(Args)]
pub(crate) struct Scope {
    /// Only this module, resource or instance, and what it depends on. May be repeated.
    #[arg(long, value_name = "ADDRESS")]
    target: Vec<String>,
    /// As -target, for each line of this file.
    #[arg(long, value_name = "FILE")]
    target_file: Vec<PathBuf>,
    /// All but this module, resource or instance, and what depends on it. May be repeated.
    #[arg(long, value_name = "ADDRESS")]
    exclude: Vec<String>,
    /// As -exclude, for each line of this file.
    #[arg(long, value_name = "FILE")]
    exclude_file: Vec<PathBuf>,
    /// Trust the state, and do not ask providers what changed elsewhere.
    #[arg(long, default_value = "true")]
    refresh: bool,
    /// Leave instances that are not known until the apply, and what needs them, to a later round.
    #[arg(long)]
    allow_deferral: bool,
}

/// What a plan is for.
#[derive(Args, Default)]
pub(crate) struct Goal {
    /// Destroy every managed object.
    #[arg(long)]
    pub(crate) destroy: bool,
    /// Only bring the state up to date with the real objects.
    #[arg(long)]
    pub(crate) refresh_only: bool,
    /// Replace this instance even if it has not changed. May be repeated.
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) replace: Vec<String>,
    /// Only run this action.
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) invoke: Vec<String>,
}

impl Operation {
    /// Comes first, so that with `-json` every later error is a message.
    pub(crate) fn start_report(&self, ui: &mut Ui) {
        ui.style.show_sensitive = self.show_sensitive;
        if self.json {
            ui.report_as_json()
        } else {
            ui.report_as_text(self.concise || ui.plan_form == PlanForm::Summary)
        }
    }

    pub(crate) fn may_ask(&self) -> bool {
        self.input.is_allowed() && !self.json
    }
}

/// All but the inputs.
pub(crate) fn plan_options(goal: &Goal, scope: &Scope) -> Result<PlanOptions, Diagnostic> {
    let (targets, excludes) =
        (read_targets(&scope.target, &scope.target_file)?, read_targets(&scope.exclude, &scope.exclude_file)?);
    let destroy = ("-destroy", goal.destroy);
    let refresh_only = ("-refresh-only", goal.refresh_only);
    let replace = ("-replace", !goal.replace.is_empty());
    let invoke = ("-invoke", !goal.invoke.is_empty());
    let target = ("-target", !targets.is_empty());
    let exclude = ("-exclude", !excludes.is_empty());
    let conflicts = [
        (destroy, refresh_only),
        (refresh_only, ("-refresh=false", !scope.refresh)),
        (replace, destroy),
        (replace, refresh_only),
        (target, exclude),
        (invoke, destroy),
        (invoke, replace),
        (invoke, target),
        (invoke, exclude),
        (invoke, ("another -invoke", goal.invoke.len() > 1)),
    ];
    conflicts.into_iter().try_for_each(|(one, other)| refuse_together(&[one, other]))?;

    let (replace, invoke) = (goal.replace.iter().map(|text| parse_instance(text)), read_targets(&goal.invoke, &[])?);
    let replace = replace.collect::<Result<Vec<_>, _>>()?;
    let is_action = |target: &&Target| target.resource().is_some_and(|it| it.name.mode == Mode::Action);
    let wrong = (replace.iter().find(|it| it.mode() != Mode::Managed))
        .map(|it| format!("-replace takes an instance of a managed resource, not {it}."))
        .or_else(|| invoke.iter().find(|it| !is_action(it)).map(|it| format!("-invoke takes an action, not {it}.")))
        .or_else(|| targets.iter().chain(&excludes).find(is_action).map(|it| format!("Only -invoke can name {it}.")));
    if let Some(detail) = wrong {
        return Err(Diagnostic::error("Invalid address", detail));
    }
    let mode = match (goal.destroy, goal.refresh_only) {
        (true, _) => PlanMode::Destroy,
        (_, true) => PlanMode::RefreshOnly,
        _ => PlanMode::Normal,
    };
    Ok(PlanOptions {
        mode,
        targets,
        excludes,
        replace,
        invoke,
        skip_refresh: !scope.refresh,
        allow_deferral: scope.allow_deferral,
        ..PlanOptions::default()
    })
}

/// A file has an address on each line, but for empty lines and `#` comments.
fn read_targets(addresses: &[String], files: &[PathBuf]) -> Result<Vec<Target>, Diagnostic> {
    let mut targets = addresses.iter().map(|text| Target::parse(text)).collect::<Result<Vec<_>, _>>()?;
    for path in files {
        let refuse = |why: String| Diagnostic::error("Invalid file of addresses", format!("{}: {why}", path.display()));
        let bytes = std::fs::read(path).map_err(|error| refuse(format!("{error}.")))?;
        let source = Sources::new().load("the file", &bytes).map_err(|error| refuse(error.detail.clone()))?;
        let lines = source.text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
            targets.push(Target::parse(line).map_err(|error| refuse(format!("line {number}: {}", error.detail)))?);
        }
    }
    Ok(targets)
}
