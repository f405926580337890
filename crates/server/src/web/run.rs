//! One run: its logs, its variables, and the decision on it.

use oxisol_tfe::wire::RunAction;

use super::log::{self, Piece};
use super::prelude::*;
use super::variables::Winners;
use crate::access::Within;
use crate::service::runs::{self, results};
use crate::store::{Run, RunPhase, RunStatus, Workspace};

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage<'a> {
    visit: &'a Visit,
    run: &'a Run,
    /// What the caller can do now.
    open: Vec<RunAction>,
    variables: Winners,
    logs: Vec<(RunPhase, Piece)>,
}

impl RunPage<'_> {
    fn may(&self, action: RunAction) -> bool {
        self.open.contains(&action)
    }
}

async fn find(visit: &Visit) -> Result<(Run, Workspace, Within)> {
    let (call, workspace, within) = visit.workspace(Role::Read).await?;
    let run: Run = call.db().get(visit.part("run")).await?;
    if run.workspace_id == workspace.id { Ok((run, workspace, within)) } else { Err(Error::not_found()) }
}

/// With `brief`, only the parts that the script refreshes.
pub(super) async fn show(visit: &Visit) -> Result<Response> {
    let call = visit.call()?;
    let (run, workspace, within) = find(visit).await?;
    let role = within.permissions.role_in(&workspace);
    let mut open =
        vec![RunAction::Apply, RunAction::Discard, RunAction::Cancel, RunAction::ForceCancel, RunAction::ForceExecute];
    open.retain(|action| run.allows(*action) && role >= Some(run.role_for(*action, &call.actor)));
    let variables = Winners(results::variables_of_run(call, &run.id).await?);
    let mut logs = Vec::new();
    if visit.query.get("brief").is_none() {
        for phase in [RunPhase::Plan, RunPhase::Apply] {
            logs.push((phase, log::piece(visit, &run, &visit.path, phase, 0).await?));
        }
    }
    Frame::workspace(parts::title_of(&run), &workspace, &within)
        .around(visit, &RunPage { visit, run: &run, open, variables, logs })
}

pub(super) async fn log(visit: &Visit) -> Result<Response> {
    let (run, workspace, within) = find(visit).await?;
    let offset = visit.query.number("offset")?.unwrap_or(0);
    let phase = visit.part("phase").parse().map_err(|_| Error::not_found())?;
    let url = parts::run_url(&within, &workspace, &run);
    let piece = log::piece(visit, &run, &url, phase, offset).await?;
    Frame::workspace(parts::title_of(&run), &workspace, &within).around(visit, &piece)
}

pub(super) async fn act(visit: &Visit) -> Result<Done> {
    let (run, ..) = find(visit).await?;
    let action = visit.part("action").parse().map_err(|_| Error::not_found())?;
    runs::act(visit.call()?, &run.id, action).await.map(|()| Done::Back)
}

/// Command lines print the address without `workspaces`.
pub(super) async fn from_short_address(visit: &Visit) -> Result<Response> {
    let (_, workspace, within) = visit.workspace(Role::Read).await?;
    let url = match visit.find("run") {
        Some(_) => parts::run_url(&within, &workspace, &find(visit).await?.0),
        None => format!("{}/runs", parts::workspace_url(&within, &workspace)),
    };
    Ok(Redirect::to(&url).into_response())
}
