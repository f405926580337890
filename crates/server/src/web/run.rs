//! One run: what it does, its logs, its variables, and the decision on it.

use oxisol_policy::{Finding, Status};
use oxisol_tfe::wire::RunAction;
use oxisol_worker::SecretFinder;

use super::log::{self, Piece};
use super::prelude::*;
use super::review::{self, Overview};
use super::variables::Winners;
use crate::access::Within;
use crate::service::policies::checks;
use crate::service::runs::choice::{self, Chosen};
use crate::service::runs::waiting::{self, Wait};
use crate::service::runs::{self, results};
use crate::service::{secrets, vcs};
use crate::store::{Comparison, Run, RunPhase, RunStatus, Workspace};

#[derive(Template)]
#[template(path = "run.html")]
struct RunPage<'a> {
    visit: &'a Visit,
    within: &'a Within,
    run: &'a Run,
    /// What the caller can do now.
    open: Vec<RunAction>,
    configuration: Chosen,
    wait: Option<Wait>,
    findings: Vec<Finding>,
    may_override: bool,
    tab: Tab<'a>,
    finder: &'a SecretFinder,
}

enum Tab<'a> {
    Overview(Box<Overview<'a>>),
    Log(Vec<(RunPhase, Piece)>),
    Variables(Winners),
}

impl RunPage<'_> {
    /// The message without the line that is the page's title.
    fn rest_of_message(&self) -> &str {
        self.run.message.trim().split_once('\n').map_or("", |(_, rest)| rest.trim())
    }

    fn hidden(&self, addresses: &[String]) -> String {
        self.finder.hide(&addresses.join(", "))
    }

    fn passed_policies(&self) -> usize {
        self.findings.iter().filter(|finding| finding.outcome.status == Status::Passed).count()
    }

    fn may(&self, action: RunAction) -> bool {
        self.open.contains(&action)
    }
}

async fn find(visit: &Visit) -> Result<(Run, Workspace, Within)> {
    let (call, workspace, within) = visit.workspace(Role::Read).await?;
    let run: Run = call.db().get(visit.part("run")).await?;
    if run.workspace_id == workspace.id { Ok((run, workspace, within)) } else { Err(Error::not_found()) }
}

async fn tab<'a>(visit: &'a Visit, run: &Run, finder: &SecretFinder) -> Result<Tab<'a>> {
    Ok(match visit.asked("tab") {
        "variables" => Tab::Variables(Winners(results::variables_of_run(visit.call()?, &run.id).await?)),
        // The script follows each log by itself, and refreshes only the rest of the page.
        "log" if visit.query.get("brief").is_some() => Tab::Log(Vec::new()),
        "log" => {
            let mut logs = Vec::new();
            for phase in [RunPhase::Plan, RunPhase::Apply] {
                logs.push((phase, log::piece(visit, run, &visit.path, phase, 0).await?));
            }
            Tab::Log(logs)
        }
        _ => Tab::Overview(Box::new(review::overview(visit, run, finder).await?)),
    })
}

pub(super) async fn show(visit: &Visit) -> Result<Response> {
    let call = visit.call()?;
    let (run, workspace, within) = find(visit).await?;
    let role = within.permissions.role_in(&workspace);
    let mut open =
        vec![RunAction::Apply, RunAction::Discard, RunAction::Cancel, RunAction::ForceCancel, RunAction::ForceExecute];
    open.retain(|action| run.allows(*action) && role >= Some(run.role_for(*action, &call.actor)));
    let finder = secrets::finder(&visit.app, &workspace).await?;
    let configuration = choice::configuration_of(call.db(), &run).await?;
    if run.bars(&call.actor, &workspace, Some(&configuration.configuration)).is_some() {
        open.retain(|action| *action != RunAction::Apply);
    }
    let findings = checks::findings(&visit.app, &run, &workspace).await?;
    let may_override = run.status == RunStatus::AwaitingOverride && checks::may_override(&within);
    let wait = waiting::wait_of(call.db(), &run, &workspace).await?;
    let tab = tab(visit, &run, &finder).await?;
    let page = RunPage {
        visit,
        within: &within,
        run: &run,
        open,
        configuration,
        wait,
        findings,
        may_override,
        tab,
        finder: &finder,
    };
    Frame::workspace(parts::title_of(&run), &workspace, &within).around(visit, &page)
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

pub(super) async fn override_policies(visit: &Visit) -> Result<Done> {
    let (run, ..) = find(visit).await?;
    checks::override_them(visit.call()?, &run.id, "").await.map(|()| Done::Back)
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
