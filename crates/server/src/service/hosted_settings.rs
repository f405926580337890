//! Settings of HCP Terraform that have no column here. Its `tfe` provider sends them with every write, and plans a change
//! unless it reads the same values back. So each is either kept, or refused where this server could not act on it.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::error::{Error, Result, ensure};
use crate::store::Json;

/// By their names in the API. A record stores only those that differ from their defaults.
pub(crate) type Values = Map<String, Value>;

const LARGEST_VALUE: usize = 16 << 10;

pub(crate) struct Setting {
    name: &'static str,
    kind: Kind,
    /// Why it must stay at its default, if it must.
    refusal: Option<&'static str>,
}

/// With its default.
enum Kind {
    Switch(bool),
    Text(&'static str),
    Texts,
    Number,
}

const fn kept(name: &'static str, kind: Kind) -> Setting {
    Setting { name, kind, refusal: None }
}

const fn fixed(name: &'static str, kind: Kind, refusal: &'static str) -> Setting {
    Setting { name, kind, refusal: Some(refusal) }
}

pub(crate) const AUTO_APPLY_RUN_TRIGGER: &str = "auto-apply-run-trigger";
pub(crate) const STRUCTURED_RUN_OUTPUT: &str = "structured-run-output-enabled";
/// These two are stored only while they are off.
pub(crate) const FILE_TRIGGERS: &str = "file-triggers-enabled";
pub(crate) const SPECULATIVE_PLANS: &str = "speculative-enabled";
pub(crate) const QUEUE_ALL_RUNS: &str = "queue-all-runs";
pub(crate) const TRIGGER_PATTERNS: &str = "trigger-patterns";
pub(crate) const TRIGGER_PREFIXES: &str = "trigger-prefixes";
pub(crate) const OF_WORKSPACE: &[Setting] = &[
    kept(AUTO_APPLY_RUN_TRIGGER, Kind::Switch(false)),
    // These restrict the runs that version control starts.
    kept(FILE_TRIGGERS, Kind::Switch(true)),
    kept(QUEUE_ALL_RUNS, Kind::Switch(false)),
    kept(SPECULATIVE_PLANS, Kind::Switch(true)),
    kept(TRIGGER_PATTERNS, Kind::Texts),
    kept(TRIGGER_PREFIXES, Kind::Texts),
    kept("source-name", Kind::Text("")),
    kept("source-url", Kind::Text("")),
    // A run's page always has both the changes and the log.
    kept(STRUCTURED_RUN_OUTPUT, Kind::Switch(false)),
    fixed("hyok-enabled", Kind::Switch(false), NO_OWN_KEYS),
    fixed("project-remote-state", Kind::Switch(false), "Share the state with each workspace, or with all."),
];

/// Off, only owners may delete a workspace that is locked or has resources.
pub(crate) const ADMINS_FORCE_DELETES: &str = "allow-force-delete-workspaces";
/// It is stored only while it is off.
pub(crate) const CANCELS_OUTDATED_PLANS: &str = "speculative-plan-management-enabled";
pub(crate) const OF_ORGANIZATION: &[Setting] = &[
    kept(ADMINS_FORCE_DELETES, Kind::Switch(true)),
    kept(CANCELS_OUTDATED_PLANS, Kind::Switch(true)),
    // A commit always gets one status for all its workspaces.
    kept("aggregated-commit-status-enabled", Kind::Switch(false)),
    kept("send-passing-statuses-for-untriggered-speculative-plans", Kind::Switch(false)),
    fixed("assessments-enforced", Kind::Switch(false), "Turn assessments on in each workspace."),
    fixed("collaborator-auth-policy", Kind::Text("password"), "For a second factor, use single sign-on."),
    fixed("cost-estimation-enabled", Kind::Switch(false), "Cost estimates are not supported."),
    fixed("default-execution-mode", Kind::Text("remote"), "Set the execution mode of each workspace."),
    fixed("enforce-hyok", Kind::Switch(false), NO_OWN_KEYS),
    fixed("max-ttl-enabled", Kind::Switch(false), "Give each token its own expiry."),
    fixed("owners-team-saml-role-id", Kind::Text(""), NO_GROUPS),
    fixed("session-remember", Kind::Number, SAME_SESSIONS),
    fixed("session-timeout", Kind::Number, SAME_SESSIONS),
    fixed("stacks-enabled", Kind::Switch(false), "Stacks are not supported."),
    fixed("user-tokens-enabled", Kind::Switch(true), "A user's tokens work in all of that user's organizations."),
];

pub(crate) const OF_TEAM: &[Setting] = &[
    // Only owners manage a team's tokens, which is stricter than either value.
    kept("allow-member-token-management", Kind::Switch(false)),
    fixed("sso-team-id", Kind::Text(""), NO_GROUPS),
];

const NO_GROUPS: &str = "Single sign-on does not put users into teams.";
const NO_OWN_KEYS: &str = "The server encrypts all data with its own key.";
const SAME_SESSIONS: &str = "Sessions last equally long in every organization.";

impl Kind {
    fn default_value(&self) -> Value {
        match self {
            Self::Switch(is_on) => (*is_on).into(),
            Self::Text(text) => (*text).into(),
            Self::Texts => Value::Array(Vec::new()),
            Self::Number => Value::Null,
        }
    }

    fn check(&self, name: &str, value: &Value) -> Result<()> {
        let (fits, expected) = match self {
            Self::Switch(_) => (value.is_boolean(), "true or false"),
            Self::Text(_) => (value.is_string(), "a string"),
            Self::Texts => (value.as_array().is_some_and(|all| all.iter().all(Value::is_string)), "a list of strings"),
            Self::Number => (value.is_number(), "a number"),
        };
        ensure(fits, &format!("{name} must be {expected}."))?;
        ensure(value.to_string().len() <= LARGEST_VALUE, &format!("{name} is over {} KiB.", LARGEST_VALUE >> 10))
    }
}

/// Takes the values of `settings` from a request's attributes. As elsewhere in the API, null changes nothing.
pub(crate) fn apply(settings: &[Setting], mut given: Values, Json(stored): &mut Json<Values>) -> Result<()> {
    for Setting { name, kind, refusal } in settings {
        let Some(value) = given.remove(*name).filter(|value| !value.is_null()) else { continue };
        kind.check(name, &value)?;
        if value == kind.default_value() {
            stored.remove(*name);
        } else if let Some(why) = refusal {
            return Err(Error::invalid(format!("{name} cannot be {value}. {why}")));
        } else {
            stored.insert((*name).into(), value);
        }
    }
    Ok(())
}

/// The value of a setting that is a list.
pub(crate) fn texts<'a>(Json(stored): &'a Json<Values>, name: &str) -> Vec<&'a str> {
    stored.get(name).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).collect()
}

/// Each of `settings` with its value.
pub(crate) fn all(settings: &[Setting], Json(stored): &Json<Values>) -> BTreeMap<&'static str, Value> {
    let value = |setting: &Setting| stored.get(setting.name).cloned().unwrap_or_else(|| setting.kind.default_value());
    settings.iter().map(|setting| (setting.name, value(setting))).collect()
}
