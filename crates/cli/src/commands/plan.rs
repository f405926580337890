use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_engine::Planned;
use oxisol_model::{Plan, PlanMode};

use crate::cloud::Remote;
use crate::flags::{Goal, Operation, Scope, plan_options, refuse_together};
use crate::generated::{self, GeneratedFile};
use crate::stages::{locate, prepare, validated_engine};
use crate::ui::{PlanForm, Ui, is_automated};
use crate::{Result, leak, signals};

const PURPOSE: &str = "OperationTypePlan";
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
    #[command(flatten)]
    goal: Goal,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    operation: Operation,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let Arguments { out, detailed_exitcode, generate_config_out, summary, goal, scope, operation } = arguments;
    ui.plan_form = if summary { PlanForm::Summary } else { PlanForm::Diff };
    operation.start_report(ui);
    refuse_together(&[("-summary", summary), ("-json", operation.json)])?;
    let mut options = plan_options(&goal, &scope)?;
    options.will_be_saved = out.is_some();
    options.generate_config = generate_config_out.is_some();
    if options.generate_config && options.mode != PlanMode::Normal {
        return Err(generated::refuse("Neither -destroy nor -refresh-only imports anything.").into());
    }
    let generated = generate_config_out.map(GeneratedFile::new).transpose()?;
    let (project, backend) = locate(ui, &operation, options.mode != PlanMode::Destroy)?;
    if let Some(remote) = Remote::find(ui, &project, &backend)? {
        let has_changes = remote.plan(&operation, &options, out.as_deref(), generated)?;
        return Ok(conclude(ui, out, has_changes, detailed_exitcode));
    }
    let (loaded, opened) = prepare(ui, project, &backend, &operation, &mut options, PURPOSE)?;
    let engine = leak(validated_engine(ui, &loaded, &operation)?);
    let Planned { plan, mut diagnostics, values } = engine.plan(leak(opened.state), &options);
    leak(values);
    diagnostics.extend(opened.session.close().err());
    if !plan.errored {
        signals::check()?;
    }

    // A failed plan is saved too: it can be shown, though never applied.
    let plan: &Plan = match &out {
        Some(path) => {
            let saved = leak(loaded.to_saved(plan, &backend));
            diagnostics.extend(saved.write(path, &loaded.project.encryption()?).err());
            &saved.plan
        }
        None => leak(plan),
    };
    let generated = generated.and_then(|file| diagnostics.take(file.write_imports(plan)));
    diagnostics.extend(ui.show_plan(plan, &loaded.providers.catalog).err());
    ui.check(diagnostics)?;
    ui.show_warnings();
    if let Some(note) = generated.flatten() {
        ui.note(&note);
    }
    Ok(conclude(ui, out, plan.applyable || !plan.deferred.is_empty(), detailed_exitcode))
}

fn conclude(ui: &Ui, out: Option<PathBuf>, has_changes: bool, detailed_exitcode: bool) -> ExitCode {
    if let Some(path) = out.filter(|_| has_changes && !is_automated()) {
        let path = path.to_string_lossy();
        ui.note(&format!(
            "The plan is saved. To carry it out: oxisol apply {}",
            shlex::try_quote(&path).unwrap_or_default()
        ));
    }
    if detailed_exitcode && has_changes { HAS_CHANGES.into() } else { ExitCode::SUCCESS }
}
