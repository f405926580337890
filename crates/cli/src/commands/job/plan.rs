use std::fs::File;
use std::io::Write;
use std::process::ExitCode;

use oxisol_engine::Planned;
use oxisol_model::{Plan, PlanMode};
use oxisol_render::{Totals, json};
use oxisol_syntax::{Code, Diagnostic};
use oxisol_worker::protocol::Artifact;

use super::{Job, backend, bundle, failure, providers, variables};
use crate::flags::{Goal, Operation, Scope, plan_options};
use crate::generated::GeneratedFile;
use crate::project::Loaded;
use crate::stages::validated_engine;
use crate::ui::Ui;
use crate::{Result, leak, signals};

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    pub(super) goal: Goal,
    #[command(flatten)]
    pub(super) scope: Scope,
    #[command(flatten)]
    pub(super) operation: Operation,
}

pub(super) fn run(Arguments { goal, scope, operation }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    operation.start_report(ui);
    let job = Job::open()?;
    job.enter()?;
    let mut options = plan_options(&goal, &scope)?;
    options.will_be_saved = true;
    options.generate_config = job.task.may_generate_configuration && options.mode == PlanMode::Normal;
    providers::install(ui, &job.folder)?;
    let project = job.project(ui, &operation.variables)?;
    if options.mode != PlanMode::Destroy {
        project.require_files()?;
    }
    let backend = backend(&job.folder);
    signals::watch()?;
    let (loaded, opened) = project.load_with_state(ui, &backend, None)?;
    ui.check(loaded.project.check_variables().into_iter().map(with_server_hint).collect())?;
    options.inputs = loaded.project.inputs.values.clone();

    let engine = leak(validated_engine(ui, &loaded, &operation)?);
    let Planned { plan, mut diagnostics, values } = engine.plan(leak(opened.state), &options);
    leak(values);
    if !plan.errored {
        signals::check()?;
    }
    let saved = leak(loaded.to_saved(plan, &backend));
    let plan = &saved.plan;
    diagnostics.extend(ui.show_plan(plan, &loaded.providers.catalog).err());
    let generated = GeneratedFile::new(job.folder.artifact(Artifact::GeneratedConfiguration))?;
    diagnostics.extend(generated.write_imports(plan).err());
    ui.check(diagnostics)?;
    ui.show_warnings();

    write_documents(&job, &loaded, plan)?;
    if !job.task.is_speculative {
        bundle::pack(&job, saved)?;
    }
    job.summarise(true, plan.applyable, Totals::of_plan(plan))?;
    Ok(ExitCode::SUCCESS)
}

fn with_server_hint(diagnostic: Diagnostic) -> Diagnostic {
    match diagnostic.code {
        Some(Code::MissingVariableValue) => diagnostic.hint("set it in the workspace, in a variable set or with -var"),
        _ => diagnostic,
    }
}

fn write_documents(job: &Job, loaded: &Loaded, plan: &Plan) -> Result<()> {
    let catalog = &loaded.providers.catalog;
    let write = |artifact, write: &dyn Fn(&mut dyn Write) -> Result<(), oxisol_render::Error>| {
        let path = job.folder.artifact(artifact);
        write(&mut File::create(&path).map_err(failure(&path))?).map_err(Diagnostic::from)
    };
    let configuration = oxisol_config::json::configuration(loaded.config, catalog)?;
    write(Artifact::PlanJson, &|out| json::write_plan(out, plan, configuration.as_bytes(), catalog))?;
    let secrets = variables::secrets(loaded.project, &job.task);
    Ok(write(Artifact::PlanRedacted, &|out| json::write_redacted_plan(out, plan, &secrets, catalog))?)
}
