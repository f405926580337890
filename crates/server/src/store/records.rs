//! The main tables. `migrations/` has their constraints and indexes.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use oxisol_tfe::wire::OrganizationAccess;
pub(crate) use oxisol_tfe::wire::{Category, ExecutionMode, RunPhase, RunStatus, StateStatus};
use oxisol_tfe::words;
use oxisol_worker::protocol::{Counts, PlanOptions};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::column::{Unreadable, stored_as, stored_as_words};
use super::sql::record;
use super::{Comparison, Ingress, Json, RecordedEvent, VcsLink, Verdict};

stored_as_words!(Category, ExecutionMode, JobStatus, Role, RunPhase, RunStatus, StateStatus, TokenKind);

record!(DataKey in data_keys { id: i64, sealed: Vec<u8> });
record!(Secret in secrets { id: String, sealed: Vec<u8> });

record!(User in users {
    id: String,
    /// In lower case.
    name: String,
    email: String,
    password_hash: Option<String>,
    /// The issuer and the subject by which an identity provider knows the user.
    outside_identity: Option<String>,
    is_administrator: bool,
    is_suspended: bool,
    created_at: Timestamp,
});

words! {
    pub(crate) enum TokenKind {
        Api = "api",
        /// A browser's cookie.
        Session = "session",
        /// Sets a user's password once, or with no user creates the first administrator.
        Invitation = "invitation",
        Agent = "agent",
        /// What `login` exchanges for a token.
        LoginCode = "login-code",
    }
}

record!(
    /// The wrong passwords of an account, an address or both.
    Tally in tallies { id: String, failures: i64, ends_at: Timestamp }
);

record!(
    /// A form that was sent. It has no result while it is acted on.
    Receipt in receipts { id: String, sealed_result: Option<Vec<u8>>, created_at: Timestamp }
);

record!(
    /// It belongs to the one of `user_id`, `team_id`, `pool_id` and `organization_id` that is set.
    Token in tokens {
        id: String,
        hash: String,
        kind: TokenKind,
        user_id: Option<String>,
        team_id: Option<String>,
        pool_id: Option<String>,
        organization_id: Option<String>,
        description: String,
        created_at: Timestamp,
        last_used_at: Option<Timestamp>,
        expires_at: Timestamp,
        /// Who saw its secret. Empty for a session or a link.
        maker_id: String,
        maker_name: String,
    }
);

record!(Organization in organizations {
    id: String,
    name: String,
    email: String,
    default_project_id: String,
    created_at: Timestamp,
    /// See `service::hosted_settings`.
    hosted_settings: Json<Map<String, Value>>,
});

record!(Team in teams {
    id: String,
    organization_id: String,
    name: String,
    access: Json<OrganizationAccess>,
    /// See `service::hosted_settings`.
    hosted_settings: Json<Map<String, Value>>,
    /// Only its members and the owners see it.
    is_secret: bool,
});

record!(Member in members { id: String, team_id: String, user_id: String });

words! {
    /// Each includes those before it.
    pub(crate) enum Role {
        /// What a run has in a workspace that shares its state. No team is given it.
        #[serde(skip_deserializing)]
        State = "state",
        Read = "read",
        Plan = "plan",
        Write = "write",
        #[serde(alias = "maintain")]
        Admin = "admin",
    }
}

record!(
    /// A team's role in one project or one workspace.
    Grant in grants { id: String, team_id: String, project_id: Option<String>, workspace_id: Option<String>, role: Role }
);

record!(Pool in pools { id: String, organization_id: String, name: String, created_at: Timestamp });

record!(
    /// An agent that has asked its pool for work. Agents of one pool with the same name count as one.
    Agent in agents { id: String, pool_id: String, token_id: String, name: String, last_seen_at: Timestamp }
);

record!(Project in projects {
    id: String,
    organization_id: String,
    name: String,
    description: String,
    created_at: Timestamp,
});

record!(Workspace in workspaces {
    id: String,
    organization_id: String,
    project_id: String,
    name: String,
    /// The name in lower case.
    folded_name: String,
    description: String,
    execution_mode: ExecutionMode,
    pool_id: Option<String>,
    auto_apply: bool,
    allows_destroy: bool,
    shares_state: bool,
    working_directory: String,
    /// Only told back to clients. Runs use the worker's own engine.
    terraform_version: String,
    /// The id of an actor or of a run.
    lock_holder: Option<String>,
    lock_holder_name: String,
    lock_reason: String,
    state_id: Option<String>,
    run_id: Option<String>,
    resource_count: i64,
    created_at: Timestamp,
    updated_at: Timestamp,
    /// See `service::hosted_settings`.
    hosted_settings: Json<Map<String, Value>>,
    /// When it is next checked for drift. None while drift detection is off.
    assessment_due_at: Option<Timestamp>,
    assessment_id: Option<String>,
    /// A run's author cannot confirm it.
    needs_second_person: bool,
    /// Both or neither are set.
    repository_id: Option<String>,
    vcs_link: Option<Json<VcsLink>>,
});

record!(
    /// On one project or one workspace. A plain tag has an empty value.
    Tag in tags { id: String, project_id: Option<String>, workspace_id: Option<String>, name: String, value: String }
);

record!(
    /// The runs of `consumer_id` may read the state of `workspace_id`.
    Consumer in consumers { id: String, workspace_id: String, consumer_id: String }
);

record!(VariableSet in variable_sets {
    id: String,
    organization_id: String,
    /// Its owner, unless that is the organization.
    project_id: Option<String>,
    name: String,
    description: String,
    is_global: bool,
    has_priority: bool,
    updated_at: Timestamp,
});

record!(
    /// One project or one workspace to which a set applies.
    SetTarget in set_targets { id: String, set_id: String, project_id: Option<String>, workspace_id: Option<String> }
);

record!(
    /// In one workspace or one set.
    Variable in variables {
        id: String,
        workspace_id: Option<String>,
        set_id: Option<String>,
        name: String,
        sealed_value: Vec<u8>,
        description: String,
        category: Category,
        is_hcl: bool,
        is_sensitive: bool,
        created_at: Timestamp,
    }
);

record!(Configuration in configurations {
    id: String,
    workspace_id: String,
    is_uploaded: bool,
    /// The retention rule has deleted its upload.
    is_archived: bool,
    is_speculative: bool,
    /// It becomes the workspace's own only when a run of it is applied.
    is_provisional: bool,
    /// Whether its upload starts a run.
    queues_run: bool,
    /// When a run last began to apply it, or found that there was nothing to apply.
    applied_at: Option<Timestamp>,
    created_by: String,
    /// As in a run.
    author_id: String,
    created_at: Timestamp,
    /// These two are set for one that is a commit, and not an upload.
    snapshot_id: Option<String>,
    ingress: Option<Json<Ingress>>,
});

/// When a run reached each status.
#[derive(Clone)]
pub(crate) struct History(pub(crate) BTreeMap<RunStatus, Timestamp>);

stored_as!(History, Text(String), History::to_json, |text| History::from_json(&text));

impl History {
    fn to_json(&self) -> String {
        Value::from_iter(self.0.iter().map(|(status, time)| (status.as_str(), time.to_string()))).to_string()
    }

    fn from_json(text: &str) -> Result<Self, Unreadable> {
        let mut history = BTreeMap::new();
        for (status, time) in serde_json::from_str::<BTreeMap<RunStatus, String>>(text)? {
            history.insert(status, time.parse()?);
        }
        Ok(Self(history))
    }
}

record!(Run in runs {
    id: String,
    workspace_id: String,
    configuration_id: String,
    /// Only the state machine of `service::runs::machine` changes this and the next two.
    status: RunStatus,
    history: History,
    /// It lacks those from before the migration that added it.
    events: Json<Vec<RecordedEvent>>,
    message: String,
    source: String,
    /// As the API's filter names it.
    operation: String,
    options: Json<PlanOptions>,
    working_directory: String,
    is_plan_only: bool,
    saves_plan: bool,
    auto_apply: bool,
    allows_empty_apply: bool,
    /// Terraform or OpenTofu started it with `-auto-approve`, and has not yet asked for the apply's log.
    awaits_log_reader: bool,
    /// The server's address, as the run's creator reached it.
    server_url: String,
    /// The state that was planned against.
    state_id: Option<String>,
    has_changes: bool,
    has_generated_configuration: bool,
    /// Set once the phase has a result.
    plan_counts: Option<Json<Counts>>,
    apply_counts: Option<Json<Counts>>,
    cancel_asked_at: Option<Timestamp>,
    is_cancel_forced: bool,
    /// The sensitive variables whose values the run put into the state.
    leaked: Json<BTreeSet<String>>,
    worker: String,
    /// None for a run that has no policies.
    verdict: Option<Verdict>,
    created_by: String,
    /// Of the user who started it, or who made the shared token that did. Empty where there is none.
    author_id: String,
    created_at: Timestamp,
    /// Of the commit that started it.
    revision_id: Option<String>,
    /// Only for the run of a merge, once it has planned.
    comparison: Option<Json<Comparison>>,
});

words! {
    pub(crate) enum JobStatus {
        Queued = "queued",
        Claimed = "claimed",
        Started = "started",
    }
}

record!(
    /// A phase that waits for a worker or has one. Only the holder of its token can act for the run.
    Job in jobs {
        id: String,
        run_id: String,
        workspace_id: String,
        phase: RunPhase,
        /// A pool's id, or [`SERVER_QUEUE`].
        queue: String,
        status: JobStatus,
        token_hash: Option<String>,
        api_token_hash: Option<String>,
        worker: String,
        /// How often it was started.
        attempts: i64,
        /// Where in the phase's log this attempt's part begins.
        log_start: i64,
        queued_at: Timestamp,
        lease_end: Option<Timestamp>,
    }
);

pub(crate) const SERVER_QUEUE: &str = "server";

record!(
    /// An apply that ended while its worker had, or may have had, a newer state than the server. The run keeps the
    /// workspace's lock for as long as this exists.
    AwaitedState in awaited_states {
        /// The run's.
        id: String,
        workspace_id: String,
        /// Of the job's token, which can still deliver the state.
        token_hash: Option<String>,
        worker: String,
    }
);

record!(LogChunk in log_chunks { id: String, run_id: String, phase: RunPhase, start: i64, stop: i64, sealed: Vec<u8> });

record!(
    /// Whole messages of a phase's `-json` stream. `start` and `stop` count messages.
    MessageChunk in message_chunks {
        id: String,
        run_id: String,
        phase: RunPhase,
        /// Empty for the server's own.
        job_id: String,
        start: i64,
        stop: i64,
        sealed: Vec<u8>,
    }
);

record!(
    /// A value that is or was sensitive in a workspace. Its id is the workspace's, a slash and the value's fingerprint.
    RememberedSecret in remembered_secrets { id: String, workspace_id: String, sealed: Vec<u8> }
);

record!(StateVersion in state_versions {
    id: String,
    workspace_id: String,
    /// Counts up within the workspace, whatever the serial and the clocks do.
    ordinal: i64,
    status: StateStatus,
    serial: i64,
    lineage: String,
    md5: String,
    is_forced: bool,
    size: i64,
    resource_count: i64,
    terraform_version: String,
    run_id: Option<String>,
    /// A snapshot from the middle of a run's apply.
    is_partial: bool,
    /// The version that a rollback copied.
    restored_id: Option<String>,
    restored_serial: Option<i64>,
    /// The id of the lock's holder when it was created.
    holder: String,
    created_by: String,
    created_at: Timestamp,
});

record!(AuditEvent in audit_events {
    id: String,
    /// None for what concerns the whole server.
    organization_id: Option<String>,
    actor_id: String,
    actor_name: String,
    /// As in `workspace.create`.
    action: String,
    subject_id: String,
    /// Names, and never values.
    detail: String,
    created_at: Timestamp,
    changes: Json<Vec<Difference>>,
});

/// What a change did to one setting. None is where the setting was not there.
#[derive(Clone, Deserialize, Serialize)]
pub(crate) struct Difference {
    pub(crate) setting: String,
    pub(crate) from: Option<String>,
    pub(crate) to: Option<String>,
}
