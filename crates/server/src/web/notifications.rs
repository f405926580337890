//! A workspace's notifications.

use super::prelude::*;
use crate::service::notifications::{self, Changes};
use crate::store::{Notification, Occasion};

const OCCASIONS: [(Occasion, &str); 9] = [
    (Occasion::Created, "A run is created"),
    (Occasion::Planning, "A run plans"),
    (Occasion::NeedsAttention, "A run needs attention"),
    (Occasion::Applying, "A run applies"),
    (Occasion::Completed, "A run completes"),
    (Occasion::Errored, "A run fails or is canceled"),
    (Occasion::Drifted, "Drift is found"),
    (Occasion::CheckFailure, "Drift detection finds a failed check"),
    (Occasion::AssessmentFailed, "Drift detection fails"),
];
/// What a new notification offers: all that someone must act on.
const USUAL: [Occasion; 5] = [
    Occasion::NeedsAttention,
    Occasion::Errored,
    Occasion::Drifted,
    Occasion::CheckFailure,
    Occasion::AssessmentFailed,
];

#[derive(Template)]
#[template(path = "notifications.html")]
struct List<'a> {
    visit: &'a Visit,
    notifications: Vec<Notification>,
}

pub(super) async fn list(visit: &Visit) -> Result<Response> {
    let (call, workspace, within) = visit.workspace(Role::Admin).await?;
    let notifications = notifications::list(call, &workspace.id, ALL).await?.items;
    Frame::workspace("Notifications", &workspace, &within).around(visit, &List { visit, notifications })
}

/// The URL and the token are never shown, so an empty field leaves them as they are.
fn changes(visit: &Visit) -> Changes {
    let ticked = OCCASIONS.iter().map(|(occasion, _)| *occasion).filter(|it| visit.posted.get(it.as_str()).is_some());
    Changes {
        name: visit.line("name"),
        url: visit.line("url").filter(|url| !url.is_empty()),
        token: visit.line("token").filter(|token| !token.is_empty()),
        triggers: Some(ticked.collect()),
        enabled: visit.switch("enabled"),
        destination_type: None,
    }
}

pub(super) async fn create(visit: &Visit) -> Result<Done> {
    let (call, workspace, _) = visit.workspace(Role::Admin).await?;
    let changes =
        Changes { destination_type: Some(visit.choice("destination")?), enabled: Some(true), ..changes(visit) };
    notifications::create(call, &workspace.id, changes).await.map(|_| Done::Back)
}

pub(super) async fn update(visit: &Visit) -> Result<Done> {
    notifications::update(visit.call()?, visit.part("notification"), changes(visit)).await.map(|_| Done::Saved)
}

pub(super) async fn verify(visit: &Visit) -> Result<Done> {
    notifications::verify(visit.call()?, visit.part("notification")).await.map(|_| Done::Back)
}

pub(super) async fn delete(visit: &Visit) -> Result<Done> {
    notifications::delete(visit.call()?, visit.part("notification")).await.map(|()| Done::Back)
}
