//! One run: its logs, its variables, and the decision on it.

use super::log::{self, Piece};
use super::prelude::*;
use super::variables::Winners;
use crate::access::Within;
use crate::service::runs::{self, Action, results};
use crate::store::{Phase, Run, RunStatus, Workspace};

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage<'a> {
    visit: &'a Visit,
    run: &'a Run,
    /// What the caller can do now.
    open: Vec<Action>,
    variables: Winners,
    logs: Vec<(Phase, Piece)>,
}

impl RunPage<'_> {
    fn may(&self, action: Action) -> bool {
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
    let (call, (run, workspace, within)) = (visit.call()?, find(visit).await?);
    let role = within.standing.role_in(&workspace);
    let mut open = vec![Action::Apply, Action::Discard, Action::Cancel, Action::ForceCancel, Action::ForceExecute];
    open.retain(|action| action.is_open(&run) && role >= Some(action.role(&call.actor, &run)));
    let variables = Winners(results::variables_of_run(call, &run.id).await?);
    let mut logs = Vec::new();
    for phase in [Phase::Plan, Phase::Apply].into_iter().filter(|_| visit.query.get("brief").is_none()) {
        logs.push((phase, log::piece(visit, &run, &visit.path, phase, 0).await?));
    }
    Frame::workspace(parts::title_of(&run), &workspace, &within)
        .around(visit, &RunPage { visit, run: &run, open, variables, logs })
}

pub(super) async fn log(visit: &Visit) -> Result<Response> {
    let (run, workspace, within) = find(visit).await?;
    let phase = [Phase::Plan, Phase::Apply].into_iter().find(|phase| phase.to_string() == visit.part("phase"));
    let (url, offset) = (parts::run_url(&within, &workspace, &run), visit.query.number("offset")?.unwrap_or(0));
    let piece = log::piece(visit, &run, &url, phase.ok_or_else(Error::not_found)?, offset).await?;
    Frame::workspace(parts::title_of(&run), &workspace, &within).around(visit, &piece)
}

pub(super) async fn act(visit: &Visit) -> Result<Done> {
    let (run, ..) = find(visit).await?;
    let action = Action::in_path(visit.part("action"))?;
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
