//! A workspace's resources and outputs, and the versions of its state.

use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use bytes::Bytes;
use oxisol_formats::state_file;
use oxisol_model::State;
use oxisol_render::{Schemaless, StateItem};
use oxisol_worker::SecretFinder;
use tokio::task::spawn_blocking;

use super::paint::{Fold, MOST_OPEN, Painted, paint};
use super::prelude::*;
use crate::access::Within;
use crate::service::{secrets, states};
use crate::store::{Page, StateStatus, StateVersion, Workspace, sql};

/// What was read from states, or why they cannot be shown.
type Reading<T> = Result<T, String>;

#[derive(Template)]
#[template(path = "resources.html")]
struct Resources<'a> {
    visit: &'a Visit,
    contents: Reading<Contents>,
}

struct Contents {
    outputs: Vec<(String, Painted)>,
    objects: Paged<Fold>,
}

#[derive(Template)]
#[template(path = "states.html")]
struct History<'a> {
    visit: &'a Visit,
    workspace: &'a Workspace,
    versions: Paged<StateVersion>,
    shows_snapshots: bool,
    url: String,
}

#[derive(Template)]
#[template(path = "state.html")]
struct Version<'a> {
    visit: &'a Visit,
    version: &'a StateVersion,
    earlier: Option<StateVersion>,
    changes: Reading<Paged<Fold>>,
    is_current: bool,
    may_roll_back: bool,
    url: String,
}

/// Gives `read` the two states, off the threads that serve requests. A missing version is an empty state.
async fn read<T: Send + 'static>(
    visit: &Visit,
    workspace: &Workspace,
    versions: [Option<&StateVersion>; 2],
    read: impl FnOnce([&State; 2], Schemaless, &SecretFinder) -> T + Send + 'static,
) -> Result<Reading<T>> {
    let finder = secrets::finder(&visit.app, workspace).await?;
    let mut texts = [None, None];
    for (text, version) in texts.iter_mut().zip(versions) {
        if let Some(version) = version {
            *text = Some(states::bytes(&visit.app, version).await?);
        }
    }
    // The decoder's own message could quote a secret.
    let unreadable = |_| "The server cannot read this state. Its client may have encrypted it.".to_owned();
    let decode = move |text: Option<Bytes>| {
        text.map_or(Ok(State::default()), |text| state_file::decode(&text, "").map_err(unreadable))
    };
    let reading = spawn_blocking(move || {
        let [before, after] = texts.map(decode);
        let states = [&before?, &after?];
        Ok(read(states, Schemaless::new(&states), &finder))
    });
    Ok(reading.await?)
}

/// One page of the items whose names hold `search`.
fn folds<'a>(
    items: impl Iterator<Item = StateItem<'a>>,
    (search, page): (String, Page),
    finder: &SecretFinder,
    fold: impl Fn(&StateItem<'a>) -> (&'static str, &'static str, String),
) -> Paged<Fold> {
    // A name is searched as it is shown, or a search would spell out a hidden key.
    let found: Vec<_> = items.filter(|item| finder.hide(&item.name).to_lowercase().contains(&search)).collect();
    let total = found.len();
    let skipped = page.size as usize * (page.number as usize - 1);
    let items = found.into_iter().skip(skipped).take(page.size as usize).map(|item| {
        let (tone, verdict, text) = fold(&item);
        let verdict = format!("{verdict}{}", if item.is_tainted() { " (tainted)" } else { "" });
        Fold {
            name: finder.hide(&item.name),
            verdict,
            tone,
            body: paint(&finder.hide(&text)),
            is_open: total <= MOST_OPEN,
        }
    });
    Paged { items: items.collect(), page, total: total as i64 }
}

fn wanted(visit: &Visit) -> Result<(String, Page)> {
    Ok((visit.search().unwrap_or_default().to_lowercase(), visit.page()?))
}

pub(super) async fn resources(visit: &Visit) -> Result<Response> {
    let (call, workspace, within) = visit.workspace(Role::Read).await?;
    let current = states::current(call, &workspace.id).await?;
    let wanted = wanted(visit)?;
    let contents = read(visit, &workspace, [None, current.as_ref()], |states, view, finder| {
        let output = |it: StateItem<'_>| (it.name.replacen("output.", "", 1), paint(&finder.hide(&view.whole(&it))));
        let objects = folds(StateItem::objects(states), wanted, finder, |item| ("", "", view.whole(item)));
        Contents { outputs: StateItem::outputs(states).map(output).collect(), objects }
    });
    Frame::workspace("Resources", &workspace, &within).around(visit, &Resources { visit, contents: contents.await? })
}

pub(super) async fn history(visit: &Visit) -> Result<Response> {
    let (call, workspace, within) = visit.workspace(Role::Read).await?;
    let url = parts::workspace_url(&within, &workspace);
    if let Some((from, to)) = visit.query.get("from").zip(visit.query.get("to")) {
        let from = stored(visit, &workspace, from).await?;
        let to = stored(visit, &workspace, to).await?;
        return Ok(Redirect::to(&format!("{url}/states/{}?against={}", to.id, from.id)).into_response());
    }
    let shows_snapshots = visit.query.get("snapshots").is_some();
    let versions = if shows_snapshots {
        states::list(call, &workspace, StateStatus::Finalized, visit.page()?).await?
    } else {
        states::list_results(call, &workspace, visit.page()?).await?
    };
    let page = History { visit, workspace: &workspace, versions, shows_snapshots, url };
    Frame::workspace("States", &workspace, &within).around(visit, &page)
}

async fn stored(visit: &Visit, workspace: &Workspace, id: &str) -> Result<StateVersion> {
    let named = sql!("WHERE id = ? AND workspace_id = ?", id, workspace.id);
    visit.app.db.one(named.and(sql!("status = ?", StateStatus::Finalized))).await
}

async fn find(visit: &Visit) -> Result<(StateVersion, Workspace, Within)> {
    let (_, workspace, within) = visit.workspace(Role::Read).await?;
    Ok((stored(visit, &workspace, visit.part("state")).await?, workspace, within))
}

/// The version that `against` names, by its id or as `current`, or else the one before.
async fn compared_with(visit: &Visit, workspace: &Workspace, version: &StateVersion) -> Result<Option<StateVersion>> {
    let id = match visit.query.get("against") {
        Some("current") => workspace.state_id.as_deref(),
        id => id,
    };
    if let Some(id) = id {
        return stored(visit, workspace, id).await.map(Some);
    }
    let mut before = sql!("WHERE workspace_id = ? AND status = ?", workspace.id, StateStatus::Finalized)
        .and(sql!("ordinal < ?", version.ordinal));
    // The result of an apply shows all that the apply changed, and not only what followed its last snapshot.
    if let Some(run_id) = &version.run_id
        && !version.is_partial
    {
        before = before.and(sql!("COALESCE(run_id, '') <> ?", run_id));
    }
    visit.app.db.find(before.then(sql!("ORDER BY ordinal DESC"))).await
}

pub(super) async fn version(visit: &Visit) -> Result<Response> {
    let (version, workspace, within) = find(visit).await?;
    let earlier = compared_with(visit, &workspace, &version).await?;
    let wanted = wanted(visit)?;
    let changes = read(visit, &workspace, [earlier.as_ref(), Some(&version)], |states, view, finder| {
        let changed = StateItem::objects(states).chain(StateItem::outputs(states)).filter(StateItem::differs);
        folds(changed, wanted, finder, |item| match item.presence() {
            [false, _] => ("create", "was added", view.change(item)),
            [_, false] => ("delete", "was removed", view.change(item)),
            _ => ("update", "changed", view.change(item)),
        })
    });
    let changes = changes.await?;
    let is_current = workspace.state_id.as_ref() == Some(&version.id);
    let may_roll_back = !is_current && within.permissions.role_in(&workspace) >= Some(Role::Write);
    let url = parts::workspace_url(&within, &workspace);
    Frame::workspace(&format!("State with serial {}", version.serial), &workspace, &within)
        .around(visit, &Version { visit, version: &version, earlier, changes, is_current, may_roll_back, url })
}

pub(super) async fn download(visit: &Visit) -> Result<Response> {
    let (version, workspace, _) = find(visit).await?;
    let name = format!("attachment; filename=\"{}-{}.tfstate\"", workspace.name, version.serial);
    let headers = [(CONTENT_TYPE, "application/json".into()), (CONTENT_DISPOSITION, name)];
    Ok((headers, states::bytes(&visit.app, &version).await?).into_response())
}

pub(super) async fn roll_back(visit: &Visit) -> Result<Done> {
    let (version, workspace, within) = find(visit).await?;
    let copy = states::roll_back(visit.call()?, &workspace.id, &version.id).await?;
    Ok(Done::To(format!("{}/states/{}", parts::workspace_url(&within, &workspace), copy.id)))
}
