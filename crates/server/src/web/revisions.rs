//! A repository's commits, and the runs of one.

use oxisol_vcs::{Host, State};

use super::prelude::*;
use crate::access::Within;
use crate::service::vcs::summary::Summary;
use crate::service::vcs::{repositories, revisions, short};
use crate::store::{Comparison, Connection, Json, Page, Repository, Revision, Run, Workspace};

const COMMITS_ON_A_PAGE: u32 = 20;

#[derive(Template)]
#[template(path = "repository.html")]
struct List<'a> {
    visit: &'a Visit,
    within: &'a Within,
    repository: &'a Repository,
    commits: Paged<Summary>,
    may_check: bool,
}

#[derive(Template)]
#[template(path = "commit.html")]
struct One<'a> {
    visit: &'a Visit,
    within: &'a Within,
    repository: &'a Repository,
    host: Host,
    summary: &'a Summary,
    revision: &'a Revision,
    may_allow: bool,
    may_retry: bool,
}

impl One<'_> {
    fn sees(&self, workspace: &Workspace) -> bool {
        self.within.permissions.role_in(workspace).is_some()
    }

    fn unseen(&self) -> usize {
        self.summary.runs.iter().filter(|(workspace, _)| !self.sees(workspace)).count()
    }
}

fn tone(summary: &Summary) -> &'static str {
    match summary.verdict().0 {
        State::Pending => "warn",
        State::Success => "good",
        State::Failure => "bad",
    }
}

/// A badge's tone and its words.
fn review_of(run: &Run) -> Option<(&'static str, &'static str)> {
    Some(match run.comparison.as_ref()? {
        Json(Comparison::NotReviewed) => ("warn", "Not reviewed"),
        Json(Comparison::Compared { count: 0, .. }) => ("good", "As reviewed"),
        Json(Comparison::Compared { .. }) => ("warn", "Differs from the review"),
    })
}

pub(super) async fn of_repository(visit: &Visit) -> Result<Response> {
    let call = visit.call()?;
    let (repository, within) = repositories::get(call, visit.part("repository"), Role::Read).await?;
    let page = Page { size: COMMITS_ON_A_PAGE, ..visit.page()? };
    let Paged { items: revisions, page, total } = revisions::list(call.db(), &repository, page).await?;
    let mut items = Vec::new();
    for revision in revisions {
        items.push(Summary::of(call.db(), revision).await?);
    }
    let may_check = repositories::get(call, &repository.id, Role::Plan).await.is_ok();
    let commits = Paged { items, page, total };
    let page = List { visit, within: &within, repository: &repository, commits, may_check };
    Frame::organization(&repository.identifier, &within).around(visit, &page)
}

pub(super) async fn check_now(visit: &Visit) -> Result<Done> {
    repositories::check_now(visit.call()?, visit.part("repository")).await.map(|()| Done::Back)
}

pub(super) async fn show(visit: &Visit) -> Result<Response> {
    let call = visit.call()?;
    let (summary, repository, within) = revisions::get(call, visit.part("revision"), Role::Read).await?;
    let page = One {
        visit,
        within: &within,
        repository: &repository,
        host: call.db().get::<Connection>(&repository.connection_id).await?.provider.host(),
        summary: &summary,
        revision: &summary.revision,
        may_allow: !revisions::allowable(call.db(), &summary, &repository, &within).await?.is_empty(),
        may_retry: revisions::check_may_retry(call.db(), &summary, &repository, &within).await.is_ok(),
    };
    let title = if summary.revision.title.is_empty() { short(&summary.revision.sha) } else { &summary.revision.title };
    Frame::organization(title, &within).around(visit, &page)
}

pub(super) async fn allow(visit: &Visit) -> Result<Done> {
    revisions::allow(visit.call()?, visit.part("revision")).await.map(|()| Done::Back)
}

pub(super) async fn retry(visit: &Visit) -> Result<Done> {
    revisions::retry(visit.call()?, visit.part("revision")).await.map(|()| Done::Back)
}
