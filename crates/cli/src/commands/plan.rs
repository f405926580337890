use std::path::{Path, PathBuf};
use std::process::ExitCode;

use oxisol_engine::Planned;
use oxisol_model::PlanMode;
use oxisol_project::{GeneratedFile, LockRequest, Run};
use oxisol_render::next_step;
use oxisol_syntax::Diagnostic;

use crate::cloud::Remote;
use crate::flags::{Goal, Operation, Recursion, Scope, plan_options, refuse_together};
use crate::policies::Policies;
use crate::ui::{PlanForm, Ui};
use crate::{Result, exit, recursive};

const HAS_CHANGES: u8 = 2;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Save the plan, for `oxisol apply FILE`. It holds sensitive values.
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Exit with 0 for no changes, 1 for an error and 2 for changes.
    #[arg(long)]
    detailed_exitcode: bool,
    /// Write a `resource` block to this new file for each `import` block that lacks one.
    #[arg(long, value_name = "FILE")]
    generate_config_out: Option<PathBuf>,
    /// Show a tree of modules and blocks with counts, in place of the diffs.
    #[arg(long)]
    summary: bool,
    /// Check the plan against the OPA policies in this folder, which has a policies.hcl. May be repeated.
    #[arg(long, value_name = "DIR")]
    policy: Vec<PathBuf>,
    #[command(flatten)]
    goal: Goal,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    operation: Operation,
    #[command(flatten)]
    recursion: Recursion,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let Arguments { out, detailed_exitcode, generate_config_out, summary, policy, goal, scope, operation, recursion } =
        arguments;
    ui.plan_form = if summary { PlanForm::Summary } else { PlanForm::Diff };
    operation.start_report(ui)?;
    refuse_together("Conflicting flags", &[("-summary", summary), ("-json", operation.json)])?;
    let mut options = plan_options(&ui.context, &goal, &scope)?;
    options.will_be_saved = out.is_some();
    options.generate_config = generate_config_out.is_some();
    if options.generate_config && options.mode != PlanMode::Normal {
        return Err(GeneratedFile::refusal("Neither -destroy nor -refresh-only imports anything.").into());
    }
    recursion.is_asked(&[("-policy", !policy.is_empty())])?;
    if operation.is_recursive(&recursion, &options)? {
        let has_changes = recursive::plan::run(ui, &recursion, &operation, options, out.as_deref())?;
        return Ok(conclude(ui, out.as_deref(), has_changes, detailed_exitcode).into());
    }
    let generated = generate_config_out.map(|path| GeneratedFile::new(&ui.context, path)).transpose()?;
    let (project, backend) = operation.locate(ui, options.mode != PlanMode::Destroy)?;
    if let Some(remote) = Remote::find(ui, &project, &backend)? {
        if !policy.is_empty() {
            let detail = "The server checks each plan against the policy sets of its workspace.";
            return Err(Diagnostic::error("The flag cannot be used in a remote run", detail)
                .hint("leave -policy out")
                .into());
        }
        let has_changes = remote.plan(&operation, &options, out.as_deref(), generated)?;
        return Ok(conclude(ui, out.as_deref(), has_changes, detailed_exitcode).into());
    }
    let policies = if policy.is_empty() { None } else { Some(Policies::load(ui, &policy, &options)?) };
    let (loaded, opened) = operation.load(ui, project, &backend, LockRequest::PLAN)?;
    let mut run = Run::new(&loaded, opened, options, ui, operation.parallelism)?;
    let Planned { mut plan, mut diagnostics, values: _values } = run.plan()?;

    let mut remarks = None;
    if let Some(policies) = policies
        && !diagnostics.has_errors()
    {
        remarks = diagnostics.take(policies.enforce(&loaded, &plan));
    }
    // A failed plan is saved too: it can be shown, though never applied. Nor can one that a policy refuses.
    plan.errored |= !policy.is_empty() && diagnostics.has_errors();
    if let Some(path) = &out {
        let saved = loaded.to_saved(plan, &backend);
        diagnostics.take(loaded.write_plan(&saved, path));
        plan = saved.plan;
    }
    let mut note = None;
    if let Some(file) = generated {
        note = diagnostics.take(file.write_imports(&plan)).flatten();
    }
    diagnostics.extend(ui.show_plan(&plan, &loaded.providers.catalog).err());
    ui.check(diagnostics)?;
    ui.show_warnings();
    if let Some(remarks) = remarks {
        ui.log_as(&remarks, &format!("\n{remarks}"));
    }
    if let Some(note) = note {
        ui.note(&note);
    }
    let has_changes = plan.applyable || !plan.deferred.is_empty();
    let status = conclude(ui, out.as_deref(), has_changes, detailed_exitcode);
    exit::without_freeing(ui, Some(&loaded.providers), status)
}

/// Says how to apply the plan, and gives the exit status.
fn conclude(ui: &Ui, out: Option<&Path>, has_changes: bool, detailed_exitcode: bool) -> u8 {
    if has_changes && !ui.is_automated() {
        ui.note(&next_step(out.map(Path::to_string_lossy).as_deref(), ui.style));
    }
    if detailed_exitcode && has_changes { HAS_CHANGES } else { exit::SUCCESS }
}
