//! A workspace's notifications: where its runs and its drift are reported.

mod message;
mod sending;

use std::collections::BTreeSet;

use axum::http::StatusCode;
use jiff::Timestamp;
use oxisol_net::urls::parse_web_url;
use oxisol_tfe::wire::Time;
use serde::Deserialize;

use self::message::Message;
pub(crate) use self::sending::{client, deliver};
use super::{assign, check_length, check_title};
use crate::access::{Call, Within};
use crate::error::{Error, Result, ensure};
use crate::store::{Db, Destination, Errand, Json, News, Notification, Occasion, Page, Paged, Role, Run, RunStatus};
use crate::store::{Workspace, new_id, sql};
use crate::{App, outbox};

/// As in HCP Terraform.
const MOST_IN_A_WORKSPACE: i64 = 20;

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Changes {
    pub(crate) name: Option<String>,
    pub(crate) destination_type: Option<Destination>,
    pub(crate) url: Option<String>,
    /// An empty one turns signing off.
    pub(crate) token: Option<String>,
    pub(crate) triggers: Option<BTreeSet<Occasion>>,
    pub(crate) enabled: Option<bool>,
}

impl Notification {
    pub(crate) fn url(&self, app: &App) -> Result<String> {
        String::from_utf8(app.keys.open(&format!("{}/url", self.id), &self.sealed_url)?).map_err(Error::internal)
    }

    pub(crate) fn token(&self, app: &App) -> Result<Option<Vec<u8>>> {
        self.sealed_token.as_ref().map(|sealed| app.keys.open(&format!("{}/token", self.id), sealed)).transpose()
    }

    /// The part of its URL that is no secret.
    pub(crate) fn host(&self, app: &App) -> String {
        let url = self.url(app).ok().and_then(|url| parse_web_url(&url));
        url.and_then(|url| url.host_str().map(Into::into)).unwrap_or_default()
    }
}

impl Changes {
    fn apply(self, app: &App, notification: &mut Notification) -> Result<()> {
        let seal = |field: &str, text: &str| app.keys.seal(&format!("{}/{field}", notification.id), text.as_bytes());
        if let Some(url) = self.url {
            check_length("A URL", &url, 4096)?;
            ensure(parse_web_url(&url).is_some(), "A notification needs a URL that starts with https:// or http://.")?;
            notification.sealed_url = seal("url", &url)?;
        }
        if let Some(token) = self.token {
            check_length("A token", &token, 4096)?;
            notification.sealed_token = if token.is_empty() { None } else { Some(seal("token", &token)?) };
        }
        assign(&mut notification.name, self.name);
        assign(&mut notification.destination, self.destination_type);
        assign(&mut notification.occasions.0, self.triggers);
        assign(&mut notification.is_enabled, self.enabled);
        notification.updated_at = Timestamp::now();
        check_title("A notification", &notification.name)
    }
}

pub(crate) async fn list(call: &Call, workspace_id: &str, page: Page) -> Result<Paged<Notification>> {
    call.workspace(workspace_id, Role::Admin).await?;
    call.db().page(sql!("WHERE workspace_id = ?", workspace_id), "created_at, id", page).await
}

pub(crate) async fn get(call: &Call, id: &str) -> Result<(Notification, Workspace, Within)> {
    let notification: Notification = call.db().get(id).await?;
    let (workspace, within) = call.workspace(&notification.workspace_id, Role::Admin).await?;
    Ok((notification, workspace, within))
}

pub(crate) async fn create(call: &Call, workspace_id: &str, mut changes: Changes) -> Result<Notification> {
    let (workspace, within) = call.workspace(workspace_id, Role::Admin).await?;
    let now = Timestamp::now();
    let mut notification = Notification {
        id: new_id("nc"),
        workspace_id: workspace_id.into(),
        name: String::new(),
        destination: Destination::Generic,
        sealed_url: Vec::new(),
        sealed_token: None,
        occasions: Json::default(),
        is_enabled: false,
        last_attempt: None,
        created_at: now,
        updated_at: now,
    };
    changes.url.get_or_insert_default();
    changes.apply(&call.app, &mut notification)?;
    if notification.is_enabled {
        send_test(call, &mut notification, &workspace, &within).await?;
    }
    let transaction = call.db().begin().await?;
    transaction.lock::<Workspace>(workspace_id).await?;
    if transaction.count::<Notification>(sql!("WHERE workspace_id = ?", workspace_id)).await? >= MOST_IN_A_WORKSPACE {
        return Err(Error::invalid(format!("A workspace has at most {MOST_IN_A_WORKSPACE} notifications.")));
    }
    transaction.insert(&notification).await?;
    call.commit(transaction, within.event("notification.create", &notification.id, &workspace.name)).await?;
    Ok(notification)
}

pub(crate) async fn update(call: &Call, id: &str, changes: Changes) -> Result<Notification> {
    let app = &call.app;
    let (old, workspace, within) = get(call, id).await?;
    // The test comes first, since no transaction may wait for another server.
    let mut trial = old.clone();
    changes.clone().apply(app, &mut trial)?;
    let goes_elsewhere = trial.url(app)? != old.url(app)? || trial.destination != old.destination;
    if trial.is_enabled && (!old.is_enabled || goes_elsewhere) {
        send_test(call, &mut trial, &workspace, &within).await?;
    }
    let transaction = call.db().begin().await?;
    let mut notification: Notification = transaction.lock(id).await?;
    changes.apply(app, &mut notification)?;
    notification.last_attempt = trial.last_attempt;
    transaction.update(&notification).await?;
    call.commit(transaction, within.event("notification.update", id, &workspace.name)).await?;
    Ok(notification)
}

pub(crate) async fn verify(call: &Call, id: &str) -> Result<Notification> {
    let (mut notification, workspace, within) = get(call, id).await?;
    let tested = send_test(call, &mut notification, &workspace, &within).await;
    sending::store_attempt(call.db(), &notification).await?;
    tested.map(|()| notification)
}

async fn send_test(call: &Call, notification: &mut Notification, workspace: &Workspace, within: &Within) -> Result<()> {
    let message = Message::test(call, notification, workspace, within);
    let attempt = sending::send(&call.app, notification, &message, &new_id("dlv")).await?;
    if attempt.has_succeeded() {
        return Ok(());
    }
    Err(Error::new(StatusCode::BAD_REQUEST, format!("Verification failed. {}", attempt.describe())))
}

pub(crate) async fn delete(call: &Call, id: &str) -> Result<()> {
    let (_, workspace, within) = get(call, id).await?;
    let transaction = call.db().begin().await?;
    transaction.delete::<Notification>(id).await?;
    call.commit(transaction, within.event("notification.delete", id, &workspace.name)).await
}

/// For a run that has just reached its status. As in HCP Terraform, a plan that cannot be applied is not reported.
pub(super) async fn tell_of_run(transaction: &Db, run: &Run) -> Result<()> {
    let occasion = match run.status {
        _ if run.is_plan_only => return Ok(()),
        RunStatus::Pending => Occasion::Created,
        RunStatus::Planning => Occasion::Planning,
        RunStatus::Planned if run.auto_apply => return Ok(()),
        RunStatus::AwaitingOverride | RunStatus::Planned | RunStatus::PlannedAndSaved => Occasion::NeedsAttention,
        RunStatus::Applying => Occasion::Applying,
        RunStatus::Applied | RunStatus::PlannedAndFinished => Occasion::Completed,
        RunStatus::Errored | RunStatus::Canceled => Occasion::Errored,
        RunStatus::PlanQueued | RunStatus::Confirmed | RunStatus::ApplyQueued | RunStatus::Discarded => return Ok(()),
    };
    let actor = run.events.0.last().and_then(|event| event.actor.clone());
    let news = News::Run { run_id: run.id.clone(), status: run.status, at: Time(Timestamp::now()), actor };
    tell(transaction, &run.workspace_id, occasion, &news).await
}

pub(super) async fn tell(transaction: &Db, workspace_id: &str, occasion: Occasion, news: &News) -> Result<()> {
    let enabled = sql!("WHERE workspace_id = ? AND is_enabled = 1", workspace_id);
    for Notification { id, occasions, .. } in transaction.all(enabled).await? {
        if occasions.0.contains(&occasion) {
            let errand = Errand::Notify { notification_id: id.clone(), occasion, news: news.clone() };
            outbox::post(transaction, &id, errand).await?;
        }
    }
    Ok(())
}
