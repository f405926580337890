//! Every value that was ever sensitive in a workspace, so that it stays hidden there.
//!
//! Old states and logs stay as long as their workspace, and so do its secrets. A value is remembered:
//! - when it becomes sensitive in the workspace, for what the workspace holds already;
//! - when the workspace gets a run or a state, for what those may hold. So a set's value that is replaced every hour
//!   is remembered only by the workspaces that used it.
//!
//! They are hidden whenever something is read, and so also in what was stored before they were secrets. They never go
//! to a job: one may still be in use elsewhere, and a run can read all that it is given.

pub(crate) mod plans;

use std::sync::Arc;

use aws_lc_rs::hmac;
use jiff::Timestamp;
use oxisol_tfe::wire::VariableSource;
use oxisol_worker::SecretFinder;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use super::runs::results;
use super::variables::{arguments, hcl, precedence};
use crate::App;
use crate::error::{Error, Result};
use crate::recent::Recent;
use crate::store::{Db, Fact, Keys, RememberedSecret, Sql, Workspace, random_text, sql};

/// Flags are often marked as sensitive along with everything else. Hiding these words would only spoil every diff.
const KEYWORDS: [&str; 3] = ["true", "false", "null"];

pub(crate) struct Memory {
    /// Makes the fingerprints, by which a value is stored once and which tell nothing without this key.
    key: hmac::Key,
    finders: Recent<Mutex<Known>, 64>,
}

/// A workspace's finder, and what it was made from. Nothing is ever forgotten, so a count stands for the rows.
#[derive(Default)]
struct Known {
    remembered: i64,
    current: Vec<String>,
    finder: Arc<SecretFinder>,
}

impl Memory {
    pub(crate) async fn load(db: &Db, keys: &Keys) -> Result<Self> {
        let secret = keys.secret(db, "fingerprints", || Ok(random_text(52).into_bytes())).await?;
        Ok(Self { key: hmac::Key::new(hmac::HMAC_SHA256, &secret), finders: Recent::default() })
    }
}

/// In each workspace that `filter` selects.
pub(crate) async fn remember(app: &App, db: &Db, filter: Sql, value: &str) -> Result<()> {
    let suffix = format!("/{}", hex::encode(hmac::sign(&app.secrets.key, value.as_bytes())));
    let sealed = app.keys.seal(&suffix, value.as_bytes())?;
    let insert = sql!("INSERT INTO remembered_secrets (id, workspace_id, sealed)");
    let rows = sql!("SELECT id || ?, id, ? FROM workspaces", suffix, sealed).then(filter);
    db.execute(insert.then(rows).then(sql!("ON CONFLICT DO NOTHING"))).await.map(drop)
}

fn sensitive_values(sources: &[VariableSource]) -> impl Iterator<Item = &String> {
    sources.iter().filter(|source| source.sensitive).filter_map(|source| source.value.as_ref())
}

/// Those that are overridden too.
pub(crate) async fn remember_sources(app: &App, db: &Db, workspace_id: &str, sources: &[VariableSource]) -> Result<()> {
    for value in sensitive_values(sources) {
        remember(app, db, sql!("WHERE id = ?", workspace_id), value).await?;
    }
    Ok(())
}

/// The sensitive variables that reach the workspace now.
pub(crate) async fn remember_current(app: &App, db: &Db, workspace: &Workspace) -> Result<()> {
    remember_sources(app, db, &workspace.id, &precedence::stored(app, db, workspace).await?).await
}

/// Once for a database. The first release remembered nothing, but each of its runs kept a copy of its variables.
pub(crate) async fn remember_earlier(app: &App) -> Result<()> {
    if Fact::SecretsRemembered.read(&app.db).await?.is_some() {
        return Ok(());
    }
    for workspace in app.db.all::<Workspace>(sql!("")).await? {
        let mut values = std::collections::BTreeSet::new();
        values.extend(sensitive_values(&precedence::stored(app, &app.db, &workspace).await?).cloned());
        for mut row in app.db.rows(sql!("SELECT id FROM runs WHERE workspace_id = ?", workspace.id)).await? {
            let sources = results::sources_if_any(app, &row.take::<String>()?).await?;
            values.extend(sensitive_values(&sources.unwrap_or_default()).cloned());
        }
        let transaction = app.db.begin().await?;
        for value in &values {
            remember(app, &transaction, sql!("WHERE id = ?", workspace.id), value).await?;
        }
        transaction.commit().await?;
    }
    Fact::SecretsRemembered.establish(&app.db, Timestamp::now().to_string()).await.map(drop)
}

/// Finds all that is or was sensitive in the workspace.
pub(crate) async fn finder(app: &App, workspace: &Workspace) -> Result<Arc<SecretFinder>> {
    // A value that is replaced meanwhile is then among the one or the other.
    let current = Vec::from_iter(sensitive_values(&precedence::stored(app, &app.db, workspace).await?).cloned());
    let of_workspace = || sql!("WHERE workspace_id = ?", workspace.id);
    let remembered = app.db.count::<RememberedSecret>(of_workspace()).await?;
    let slot = app.secrets.finders.get(&workspace.id);
    let mut known = slot.lock().await;
    if known.remembered != remembered || known.current != current {
        let mut values = current.clone();
        for RememberedSecret { id, sealed, .. } in app.db.all(of_workspace()).await? {
            let value = app.keys.open(id.trim_start_matches(&workspace.id), &sealed)?;
            values.push(String::from_utf8(value).map_err(Error::internal)?);
        }
        let finder = Arc::new(spawn_blocking(move || finder_of(values)).await??);
        *known = Known { remembered, current, finder };
    }
    Ok(known.finder.clone())
}

/// A value may be read as HCL or as flags whatever its category, so the parts of both readings are secrets.
fn finder_of(mut values: Vec<String>) -> Result<SecretFinder> {
    let in_flags = Vec::from_iter(values.iter().flat_map(|value| arguments::variables(value)).map(|(_, value)| value));
    values.extend(in_flags);
    let parts = Vec::from_iter(values.iter().flat_map(|value| hcl::strings_and_numbers(value)));
    let texts = values.iter().chain(&parts).map(String::as_str);
    let mut finder = SecretFinder::default();
    finder.add(texts.filter(|text| !KEYWORDS.contains(&text.trim()))).map_err(Error::internal)?;
    Ok(finder)
}
