use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use oxisol_context::Context;
use oxisol_syntax::Diagnostic;
use oxisol_worker::Sandbox;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use crate::Result;
use crate::flags::worker::WorkerFlags;
use crate::signals::OnHangUp;
use crate::ui::Ui;

const TOKEN_VARIABLE: &str = "OXISOL_AGENT_TOKEN";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The server, such as https://oxisol.example.com.
    #[arg(long, value_name = "URL")]
    url: String,
    /// A file with the agent pool's token. By default OXISOL_AGENT_TOKEN holds the token.
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Run the one job in this file, as the Kubernetes executor's pods do, and claim none.
    #[arg(long, value_name = "FILE", conflicts_with = "token_file")]
    job_file: Option<PathBuf>,
    /// Shown with each run; by default the host's name.
    #[arg(long, value_name = "NAME")]
    name: Option<String>,
    /// Where runs work and providers are cached. Keep it across restarts: it holds what recovers an apply.
    #[arg(long, value_name = "FOLDER", default_value = "oxisol-agent")]
    data: PathBuf,
    #[command(flatten)]
    worker: WorkerFlags,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let Arguments { url, token_file, job_file, name, data, worker } = arguments;
    let mut settings = worker.settings(&data, Some(&url));
    settings.name = name.unwrap_or(settings.name);
    settings.hidden.extend(token_file.clone());
    settings.hidden.extend(job_file.clone());

    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).log_internal_errors(false).init();
    // A pod holds nothing but its one job, so it does without a sandbox where it can have none.
    if job_file.is_some() && Sandbox::detect(&ui.context, &settings.deny_list).is_err() {
        settings.sandbox = false;
    }
    let confinement =
        settings.confinement(&ui.context).map_err(|why| failed(why).hint("-no-sandbox does without it"))?;
    ui.line(&confinement);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
    let stop = stop_on_signal(ui, &runtime)?;
    let context = &ui.context;
    let served = if let Some(path) = &job_file {
        let job = serde_json::from_str(&read(context, path)?).map_err(|_| failed("The job's file is damaged."))?;
        runtime.block_on(oxisol_worker::run_job(context, url, job, settings, stop))
    } else {
        let token = pool_token(context, token_file.as_deref())?;
        runtime.block_on(oxisol_worker::serve(context, url, token, settings, stop))
    };
    served.map_err(failed)?;
    Ok(ExitCode::SUCCESS)
}

fn pool_token(context: &Context, file: Option<&Path>) -> Result<String, Diagnostic> {
    let text = match file {
        Some(path) => read(context, path)?,
        None => context.variable(TOKEN_VARIABLE).unwrap_or_default().into(),
    };
    let token = text.trim_start_matches('\u{feff}').trim();
    if token.is_empty() {
        return Err(failed("It has no token.").hint(format!("set {TOKEN_VARIABLE}, or add -token-file")));
    }
    Ok(token.into())
}

fn read(context: &Context, path: &Path) -> Result<String, Diagnostic> {
    fs::read_to_string(context.resolve(path)).map_err(|error| failed(format!("{}: {error}.", path.display())))
}

fn failed(why: impl ToString) -> Diagnostic {
    Diagnostic::error("The agent cannot run", why.to_string())
}

/// A second signal ends the process, and with it the runs. Its next start recovers them.
fn stop_on_signal(ui: &Ui, runtime: &Runtime) -> Result<CancellationToken, Diagnostic> {
    ui.watch_signals_with(OnHangUp::Interrupt, || "The agent's next start recovers its runs.".into())?;
    let stop = CancellationToken::new();
    let interrupt = ui.context.interrupt().clone();
    let to_cancel = stop.clone();
    runtime.spawn(async move {
        interrupt.raised().await;
        to_cancel.cancel();
    });
    Ok(stop)
}
