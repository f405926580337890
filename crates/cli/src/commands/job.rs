//! The commands that a worker runs for the steps of a job. They are not for people.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_project::job::{self, Job};
use oxisol_render::Summary;

use super::{Body, Command, command};
use crate::Result;
use crate::flags::{Goal, Operation, Scope, plan_options};
use crate::ui::Ui;

pub(super) const STEPS: &[Command] = &[
    command!("supervise", supervise, "Start a step, and end all that it starts"),
    command!("prepare", prepare, "Unpack the configuration, install its modules and select its providers"),
    command!("share", share, "Install providers into the shared cache"),
    command!("describe", describe, "Ask a provider for its schema"),
    command!("plan", plan, "Plan, and leave what the server keeps of it"),
    command!("policies", policies, "Evaluate the policies of the plan"),
    command!("apply", apply, "Apply the plan"),
    command!("roots", roots, "Find the root modules of a repository"),
    command!("impact", impact, "Find the workspaces that a commit affects"),
    command!("recover", recover, "Add the journal of an apply that died to its state"),
];

#[derive(clap::Args)]
struct NoArguments {}

#[derive(clap::Args)]
struct RunArguments {
    #[command(flatten)]
    goal: Goal,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    operation: Operation,
}

#[derive(clap::Args)]
struct DescribeArguments {
    /// In the list of the job's shared providers.
    position: usize,
    /// Where the schema goes.
    scratch: PathBuf,
}

/// Beside its text, a step writes a `-json` stream, unless a workspace's `TF_CLI_ARGS` sends that elsewhere.
fn report_to_worker(ui: &mut Ui) {
    if ui.stream().is_none()
        && let Ok(file) = job::open_messages(&ui.context)
    {
        ui.report_into(Messages(file));
    }
}

/// A full disk costs some messages, and must not fail an apply.
struct Messages(File);

impl Write for Messages {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let _ = self.0.write_all(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn supervise(_: NoArguments, _: &mut Ui) -> Result<ExitCode> {
    Ok(if oxisol_worker::supervise() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn prepare(arguments: RunArguments, ui: &mut Ui) -> Result<ExitCode> {
    report_to_worker(ui);
    let job = Job::unpack(&ui.context)?;
    job.prepare(&arguments.operation.variables)?;
    Ok(ExitCode::SUCCESS)
}

fn share(_: NoArguments, ui: &mut Ui) -> Result<ExitCode> {
    job::share_providers(&ui.context)?;
    Ok(ExitCode::SUCCESS)
}

fn describe(DescribeArguments { position, scratch }: DescribeArguments, ui: &mut Ui) -> Result<ExitCode> {
    job::describe_provider(&ui.context, position, scratch)?;
    Ok(ExitCode::SUCCESS)
}

fn plan(RunArguments { goal, scope, operation }: RunArguments, ui: &mut Ui) -> Result<ExitCode> {
    operation.start_report(ui)?;
    report_to_worker(ui);
    let mut job = Job::open(&ui.context)?;
    let mut options = plan_options(&job.context, &goal, &scope)?;
    oxisol_roots::job::attach_upstream(&mut job, &mut options)?;
    job.install_providers()?;
    ui.watch_signals()?;
    job.plan(&operation.variables, options, ui, operation.parallelism)?;
    Ok(ExitCode::SUCCESS)
}

fn policies(_: NoArguments, ui: &mut Ui) -> Result<ExitCode> {
    job::evaluate_policies(&ui.context, &mut io::stdout())?;
    Ok(ExitCode::SUCCESS)
}

fn apply(RunArguments { operation, .. }: RunArguments, ui: &mut Ui) -> Result<ExitCode> {
    operation.start_report(ui)?;
    report_to_worker(ui);
    let job = Job::open(&ui.context)?;
    let applied = apply_and_show(ui, &job, &operation);
    // The server keeps the counts of a failed apply too.
    let summarised = job.summarise(applied.is_ok(), true, ui.totals());
    applied?;
    summarised?;
    Ok(ExitCode::SUCCESS)
}

fn apply_and_show(ui: &Ui, job: &Job, operation: &Operation) -> Result<()> {
    job.install_providers()?;
    ui.watch_signals()?;
    let (loaded, applied) = job.apply(&operation.variables, ui, operation.parallelism)?;
    Ok(ui.show_applied(&applied.plan, &applied.state, &loaded.providers.catalog, Summary::Apply)?)
}

fn roots(_: NoArguments, ui: &mut Ui) -> Result<ExitCode> {
    job::survey(&ui.context, oxisol_roots::job::find_roots)?;
    Ok(ExitCode::SUCCESS)
}

fn impact(_: NoArguments, ui: &mut Ui) -> Result<ExitCode> {
    job::survey(&ui.context, oxisol_roots::job::impact)?;
    Ok(ExitCode::SUCCESS)
}

fn recover(_: NoArguments, ui: &mut Ui) -> Result<ExitCode> {
    report_to_worker(ui);
    ui.watch_signals()?;
    job::recover(&ui.context)?;
    Ok(ExitCode::SUCCESS)
}
