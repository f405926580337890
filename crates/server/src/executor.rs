//! The server's own worker: an agent in this process, which reaches the job routes over a private loopback listener.

use std::net::Ipv4Addr;
use std::sync::Arc;

use axum_server::Handle;
use oxisol_context::Context;

use crate::error::{Error, Result};
use crate::serve::{bind, listen};
use crate::{App, http, jobs};

/// Says what confines the runs that the server executes itself. The error says why it executes none.
pub(crate) fn confinement(context: &Context, worker: &oxisol_worker::Settings) -> Result<String, String> {
    let refusal = |why: &str| {
        format!("This server executes no runs. {why} Workspaces in the agent and local execution modes work.")
    };
    if worker.parallel_runs == 0 {
        return Err(refusal("Its operator has turned that off."));
    }
    let confinement = worker.confinement(context);
    confinement.map_err(|why| refusal(&format!("{why} Its operator can allow runs without one, with -no-sandbox.")))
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
