//! The tables of what the server does by itself: its outbox, run triggers, notifications and drift detection.
//!
//! The names in [`Errand`] and in what it holds are part of the database's format.

use std::collections::BTreeSet;

use jiff::Timestamp;
use oxisol_render::review::CheckCounts;
use oxisol_tfe::wire::Time;
use oxisol_tfe::words;
use serde::{Deserialize, Serialize};

use super::column::stored_as_words;
use super::sql::record;
use super::{Json, RunStatus};

stored_as_words!(Destination);

record!(
    /// An errand in the outbox.
    Delivery in deliveries {
        id: String,
        /// The errands of one lane are done one after another, by their ordinals.
        lane: String,
        ordinal: i64,
        errand: Json<Errand>,
        attempts: i64,
        /// While a replica is at it, this is when another may take over.
        due_at: Timestamp,
        created_at: Timestamp,
    }
);

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Errand {
    Notify {
        notification_id: String,
        occasion: Occasion,
        news: News,
    },
    /// Start a run in the workspace, since this run of one of its sources was applied.
    Trigger {
        workspace_id: String,
        run_id: String,
    },
    /// Store what this run of drift detection found.
    Assess {
        run_id: String,
    },
    /// Read the repository, and start the runs of its new commits.
    Sync {
        repository_id: String,
    },
    SetStatus {
        revision_id: String,
    },
    Comment {
        pull_request_id: String,
    },
    /// Queue or discard the run, since one that it waits for has ended.
    Reconsider {
        run_id: String,
    },
    /// Cancel the run, since its pull request has moved on.
    Supersede {
        run_id: String,
    },
    /// Compare the plan of a merge with that of its pull request.
    Compare {
        run_id: String,
    },
}

/// What a notification tells.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum News {
    Run { run_id: String, status: RunStatus, at: Time, actor: Option<String> },
    Assessment { id: String, prior_id: Option<String> },
}

record!(
    /// An apply in `source_id` starts a run in `workspace_id`.
    RunTrigger in run_triggers { id: String, workspace_id: String, source_id: String, created_at: Timestamp }
);

words! {
    pub(crate) enum Destination {
        Generic = "generic",
        Slack = "slack",
        Teams = "microsoft-teams",
    }
}

words! {
    /// The API calls these a notification's triggers.
    pub(crate) enum Occasion {
        Created = "run:created",
        Planning = "run:planning",
        NeedsAttention = "run:needs_attention",
        Applying = "run:applying",
        Completed = "run:completed",
        Errored = "run:errored",
        Drifted = "assessment:drifted",
        CheckFailure = "assessment:check_failure",
        AssessmentFailed = "assessment:failed",
    }
}

record!(Notification in notifications {
    id: String,
    workspace_id: String,
    name: String,
    destination: Destination,
    /// Whoever knows the URL of a chat's webhook can post there.
    sealed_url: Vec<u8>,
    /// The key that signs a generic request.
    sealed_token: Option<Vec<u8>>,
    occasions: Json<BTreeSet<Occasion>>,
    is_enabled: bool,
    last_attempt: Option<Json<Attempt>>,
    created_at: Timestamp,
    updated_at: Timestamp,
});

/// One request of a notification. The answer's body is not kept: it could be that of any service that the server reaches.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) at: Time,
    /// The status of the answer, or why there was none.
    pub(crate) answer: Result<u16, String>,
}

record!(
    /// What one run of drift detection found.
    Assessment in assessments {
        id: String,
        workspace_id: String,
        run_id: String,
        has_succeeded: bool,
        /// How many objects were changed outside in a way that an apply would undo.
        drifted: i64,
        undrifted: i64,
        checks: Json<CheckCounts>,
        /// These two tell whether the next assessment finds the same objects and checks.
        drift_fingerprint: String,
        check_fingerprint: String,
        created_at: Timestamp,
    }
);
