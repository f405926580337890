//! Whether the plan of a merge is the one that was reviewed in its pull request.

use std::collections::{BTreeMap, HashMap};

use oxisol_worker::protocol::Artifact;
use serde::Deserialize;
use serde_json::Value;
use tokio::task::spawn_blocking;

use super::progress;
use crate::App;
use crate::error::Result;
use crate::service::runs::report::load_review;
use crate::service::runs::{WorkspaceTransaction, results};
use crate::store::{Comparison, Deviation, Json, Repository, Revision, Run, RunStatus, Sql, sql};

const MOST_LISTED: usize = 100;

/// As `show -json` prints it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Plan {
    resource_changes: Vec<ResourceChange>,
    output_changes: BTreeMap<String, Change>,
}

#[derive(Deserialize)]
struct ResourceChange {
    address: String,
    deposed: Option<String>,
    change: Change,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    actions: Vec<String>,
    after: Value,
    after_unknown: Value,
    importing: Value,
}

impl Deviation {
    /// They follow an address.
    pub(crate) fn words(self) -> &'static str {
        match self {
            Self::Added => "was not in the reviewed plan.",
            Self::Dropped => "is no longer changed.",
            Self::OtherAction => "has another action than in the reviewed plan.",
            Self::OtherValues => "gets other values than in the reviewed plan.",
        }
    }
}

/// For the outbox. A push that merges no pull request has no comparison.
pub(crate) async fn store(app: &App, run_id: &str) -> Result<()> {
    let run: Run = app.db.get(run_id).await?;
    let revision: Revision = app.db.one(sql!("WHERE id = ?", run.revision_id)).await?;
    let pulls = progress::merged_by(&app.db, &revision.id).await?;
    if pulls.is_empty() {
        return Ok(());
    }
    let planned = sql!("WHERE workspace_id = ? AND status = ?", run.workspace_id, RunStatus::PlannedAndFinished)
        .and(Sql::among("revision_id", pulls.iter().map(|pull| &pull.revision_id)));
    let comparison = match app.db.find(planned.then(sql!("ORDER BY created_at DESC"))).await? {
        Some(reviewed) => compare(app, &reviewed, &run).await?,
        None => Comparison::NotReviewed,
    };
    let transaction = WorkspaceTransaction::begin(app, &run.workspace_id).await?.db;
    transaction.execute(sql!("UPDATE runs SET comparison = ? WHERE id = ?", Json(comparison), run_id)).await?;
    transaction.lock::<Repository>(&revision.repository_id).await?;
    progress::report(&transaction, &revision).await?;
    transaction.commit().await
}

async fn compare(app: &App, reviewed: &Run, merged: &Run) -> Result<Comparison> {
    let json = async |run: &Run| app.blobs.find(&app.db, &results::blob_id(&run.id, Artifact::PlanJson.as_str())).await;
    let (Some(old), Some(new)) = (json(reviewed).await?, json(merged).await?) else {
        return Ok(Comparison::NotReviewed);
    };
    let find = move || Some(deviations(serde_json::from_slice(&old).ok()?, serde_json::from_slice(&new).ok()?));
    let Some(mut deviations) = spawn_blocking(find).await? else { return Ok(Comparison::NotReviewed) };
    let count = deviations.len();
    deviations.truncate(MOST_LISTED);

    // An instance's key may be a secret, which only the label in a review hides.
    let mut labels = HashMap::new();
    if count > 0 {
        for review in [load_review(app, reviewed).await?, load_review(app, merged).await?].into_iter().flatten() {
            labels.extend(review.changes.into_iter().map(|change| (change.addr, change.label)));
        }
    }
    for (address, _) in &mut deviations {
        let without_keys = || address.split('[').next().unwrap_or_default().to_owned();
        *address = labels.get(address).cloned().unwrap_or_else(without_keys);
    }
    Ok(Comparison::Compared { reviewed_id: reviewed.id.clone(), deviations, count })
}

impl Plan {
    /// Those that change something, by address and deposed key.
    fn into_changes(self) -> BTreeMap<(String, Option<String>), Change> {
        let resources = self.resource_changes.into_iter().map(|it| ((it.address, it.deposed), it.change));
        let outputs = self.output_changes.into_iter().map(|(name, change)| ((format!("output.{name}"), None), change));
        let is_idle =
            |change: &Change| change.importing.is_null() && (change.actions == ["no-op"] || change.actions == ["read"]);
        resources.chain(outputs).filter(|(_, change)| !is_idle(change)).collect()
    }
}

fn deviations(reviewed: Plan, merged: Plan) -> Vec<(String, Deviation)> {
    let mut reviewed = reviewed.into_changes();
    let mut found = Vec::new();
    for (key, change) in merged.into_changes() {
        let deviation = match reviewed.remove(&key) {
            None => Deviation::Added,
            Some(old) if old.actions != change.actions => Deviation::OtherAction,
            Some(old) if old.importing != change.importing => Deviation::OtherValues,
            Some(old) if !covers(&old.after, &old.after_unknown, &change.after) => Deviation::OtherValues,
            Some(_) => continue,
        };
        found.push((key.0, deviation));
    }
    found.extend(reviewed.into_keys().map(|(address, _)| (address, Deviation::Dropped)));
    found
}

/// What the reviewed plan left unknown may be anything, such as an output that the upstream's apply has since made.
fn covers(reviewed: &Value, unknown: &Value, merged: &Value) -> bool {
    match (reviewed, merged) {
        _ if *unknown == true => true,
        (Value::Object(old), Value::Object(new)) => old
            .keys()
            .chain(new.keys().filter(|name| !old.contains_key(*name)))
            .all(|name| covers(&reviewed[name], &unknown[name], &merged[name])),
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && (0..old.len()).all(|index| covers(&old[index], &unknown[index], &new[index]))
        }
        _ => reviewed == merged,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn plan(changes: &[(&str, &str, Value, Value)]) -> Plan {
        let entry = |(address, action, after, unknown): &(&str, &str, Value, Value)| json!({ "address": address, "change": { "actions": [action], "after": after, "after_unknown": unknown } });
        serde_json::from_value(json!({ "resource_changes": Value::from_iter(changes.iter().map(entry)) })).unwrap()
    }

    #[test]
    fn only_what_the_review_could_not_know_may_differ() {
        let reviewed = plan(&[
            ("a.known_now", "create", json!({ "ids": ["x", null] }), json!({ "ids": [false, true], "vpc": true })),
            ("a.other_value", "update", json!({ "size": 1 }), json!({})),
            ("a.now_unknown", "update", json!({ "size": 1 }), json!({})),
            ("a.other_action", "update", json!({}), json!({})),
            ("a.dropped", "delete", Value::Null, json!({})),
            ("a.added", "no-op", json!({}), json!({})),
        ]);
        let merged = plan(&[
            ("a.known_now", "create", json!({ "ids": ["x", "y"], "vpc": "v" }), json!({})),
            ("a.other_value", "update", json!({ "size": 2 }), json!({})),
            ("a.now_unknown", "update", json!({}), json!({ "size": true })),
            ("a.other_action", "delete", Value::Null, json!({})),
            ("a.added", "update", json!({}), json!({})),
        ]);
        let expected = [
            ("a.added", Deviation::Added),
            ("a.now_unknown", Deviation::OtherValues),
            ("a.other_action", Deviation::OtherAction),
            ("a.other_value", Deviation::OtherValues),
            ("a.dropped", Deviation::Dropped),
        ];
        assert_eq!(deviations(reviewed, merged), expected.map(|(address, deviation)| (address.to_owned(), deviation)));
    }
}
