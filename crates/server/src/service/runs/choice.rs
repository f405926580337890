//! Which configuration a run uses.

use std::fmt::{self, Display};
use std::time::Duration;

use jiff::Timestamp;
use oxisol_tfe::wire::ConfigurationChoice;

use crate::error::{Error, Result};
use crate::service::vcs;
use crate::store::{Configuration, Db, Ingress, Json, Run, RunEvent, RunStatus, Sql, Workspace, sql};

/// How long after its upload a configuration is taken to be meant for its uploader's next run.
const FRESH: Duration = Duration::from_hours(1);

/// It displays as a phrase, such as "the last applied one, cv-1, uploaded by ann at 2026-01-02 03:04 UTC".
pub(crate) struct Chosen {
    pub(crate) configuration: Configuration,
    pub(crate) choice: ConfigurationChoice,
}

impl Display for Chosen {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Configuration { id, created_by, created_at, ingress, .. } = &self.configuration;
        match self.choice {
            ConfigurationChoice::Given | ConfigurationChoice::OwnUpload => {}
            ConfigurationChoice::LastApplied => write!(out, "the last applied one, ")?,
            ConfigurationChoice::NewestUpload if ingress.is_some() => write!(out, "the newest one, ")?,
            ConfigurationChoice::NewestUpload => write!(out, "the newest upload, ")?,
        }
        if let Some(Json(Ingress { identifier, sha, .. })) = ingress {
            return write!(out, "{id}, the commit {} of {identifier}", vcs::short(sha));
        }
        write!(out, "{id}, uploaded by {created_by} at {}", created_at.strftime("%Y-%m-%d %H:%M UTC"))
    }
}

impl Run {
    /// None for a run from before runs recorded events.
    pub(crate) fn configuration_choice(&self) -> Option<ConfigurationChoice> {
        match self.events.0.first()?.event {
            RunEvent::Created(choice) => Some(choice),
            _ => None,
        }
    }
}

/// The configuration that the run uses, and how it came by it.
pub(crate) async fn configuration_of(db: &Db, run: &Run) -> Result<Chosen> {
    let choice = run.configuration_choice().unwrap_or(ConfigurationChoice::Given);
    Ok(Chosen { configuration: db.get(&run.configuration_id).await?, choice })
}

pub(crate) async fn last_applied(db: &Db, workspace_id: &str) -> Result<Option<Configuration>> {
    db.find(sql!("WHERE workspace_id = ? AND applied_at IS NOT NULL ORDER BY applied_at DESC", workspace_id)).await
}

/// Newest first: the uploads from those who may apply, and the others that were applied.
pub(crate) async fn newest_uploads(db: &Db, workspace_id: &str, count: i64) -> Result<Vec<Configuration>> {
    let own =
        sql!("WHERE workspace_id = ? AND is_uploaded = 1 AND is_speculative = 0 AND is_provisional = 0", workspace_id);
    db.all(own.then(sql!("ORDER BY created_at DESC LIMIT ?", count))).await
}

/// The one that a run takes when it names none. None if it must name one.
pub(crate) async fn default_configuration(db: &Db, workspace: &Workspace) -> Result<Option<Chosen>> {
    // What is on a workspace's branch is what its team has agreed on, whether or not it was applied.
    if workspace.repository_id.is_some()
        && let Some(configuration) = newest_uploads(db, &workspace.id, 1).await?.pop()
        && configuration.ingress.is_some()
        && configuration.applied_at.is_none()
    {
        return Ok(Some(Chosen { configuration, choice: ConfigurationChoice::NewestUpload }));
    }
    if let Some(configuration) = last_applied(db, &workspace.id).await? {
        return Ok(Some(Chosen { configuration, choice: ConfigurationChoice::LastApplied }));
    }
    let Some(configuration) = newest_uploads(db, &workspace.id, 1).await?.pop() else { return Ok(None) };
    // A state that was pushed or migrated has objects, which a rejected upload could destroy.
    let rejections = sql!("WHERE configuration_id = ? AND is_plan_only = 0", configuration.id)
        .and(Sql::among("status", [RunStatus::Discarded, RunStatus::Canceled]));
    if workspace.resource_count > 0 && db.count::<Run>(rejections).await? > 0 {
        return Ok(None);
    }
    Ok(Some(Chosen { configuration, choice: ConfigurationChoice::NewestUpload }))
}

/// `uploader` is the caller's name, if the caller may have uploaded a configuration for this run without naming it.
pub(crate) async fn choose(db: &Db, workspace: &Workspace, id: Option<&str>, uploader: Option<&str>) -> Result<Chosen> {
    if let Some(id) = id {
        let configuration = db.one(sql!("WHERE id = ? AND workspace_id = ?", id, workspace.id)).await?;
        return Ok(Chosen { configuration, choice: ConfigurationChoice::Given });
    }
    let Some(newest) = newest_uploads(db, &workspace.id, 1).await?.pop() else {
        let none = "The workspace has no configuration yet. Run `apply` from its folder once, or upload one.";
        return default_configuration(db, workspace).await?.ok_or_else(|| Error::invalid(none));
    };
    // Programs written for HCP Terraform upload, and then start a run that names no configuration.
    if uploader == Some(&newest.created_by)
        && newest.ingress.is_none()
        && newest.created_at + FRESH > Timestamp::now()
        && db.find::<Run>(sql!("WHERE configuration_id = ?", newest.id)).await?.is_none()
    {
        return Ok(Chosen { configuration: newest, choice: ConfigurationChoice::OwnUpload });
    }
    default_configuration(db, workspace).await?.ok_or_else(|| {
        Error::invalid(format!(
            "The workspace has applied no configuration yet, and a run of its newest upload, {}, was discarded or \
             canceled. Choose a configuration, or upload one.",
            newest.id
        ))
    })
}

/// Makes the run's configuration the last applied one, if the run's new status shows that the objects follow it.
pub(crate) async fn note_if_applied(db: &Db, run: &Run) -> Result<()> {
    let options = &run.options.0;
    let applied = sql!("UPDATE configurations SET applied_at = ? WHERE id = ?", Timestamp::now(), run.configuration_id);
    let is_whole = !options.destroy && options.targets.is_empty() && options.invokes.is_empty();
    let statement = match run.status {
        _ if options.refresh_only => return Ok(()),
        // Even an apply that fails leaves objects that an earlier configuration would destroy.
        RunStatus::Applying => applied,
        // Those who may only plan can upload a provisional configuration.
        RunStatus::PlannedAndFinished if run.plans_under_lock() && is_whole => applied.and(sql!("is_provisional = 0")),
        _ => return Ok(()),
    };
    db.execute(statement).await.map(drop)
}
