//! The server's own worker: an agent in this process, which reaches the job routes over a private loopback listener.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum_server::Handle;

use crate::error::{Error, Result};
use crate::serve::{bind, listen};
use crate::{App, http, jobs};

/// Why the server cannot execute runs itself, if that is so.
pub(crate) fn refusal(worker: &oxisol_worker::Settings) -> Option<String> {
    let why = if worker.parallel_runs == 0 {
        "Its operator has turned that off.".into()
    } else if worker.needs_sandbox()
        && let Err(why) = oxisol_worker::check_sandbox()
    {
        format!("{why} Its operator can allow runs without one, with -no-sandbox.")
    } else {
        return None;
    };
    Some(format!("This server executes no runs. {why} Workspaces in the agent and local execution modes work."))
}

/// Returns once the server is to stop and the running jobs have ended.
pub(crate) async fn run(app: &Arc<App>, worker: oxisol_worker::Settings) -> Result<()> {
    if app.refusal_of_runs.is_some() {
        app.stop.cancelled().await;
        return Ok(());
    }
    let (listener, bound) = bind((Ipv4Addr::LOCALHOST, 0).into())?;
    let url = format!("http://{bound}");
    let work = oxisol_worker::serve(&app.context, url, app.executor_token.clone(), worker, app.stop.clone());
    tokio::select! {
        served = listen(listener, None, http::router(app, jobs::routes()), Handle::new()) => served,
        worked = work => worked.map_err(Error::internal),
    }
}
