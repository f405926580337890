//! What a change did to its subject, for the audit log.
//!
//! Until a change is committed, the database outside its transaction still shows the subject as it was. So the subject is
//! described from both sides, and no service has to say what it changed. Only what is listed here can reach the log.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use super::tokens::Holder;
use super::{Call, Event};
use crate::App;
use crate::error::Result;
use crate::service::hosted_settings;
use crate::store::{
    Connection, Json, LinkKind, Notification, Policy, PolicySet, RunTrigger, User, Variable, VariableSet, Workspace,
    sql,
};
use crate::store::{Db, Difference, Grant, Organization, Pool, Project, Record, Run, Sql, StateVersion, Team, Token};

const WORKSPACES_OF_LINKS: &str = "SELECT id, name FROM workspaces WHERE id IN (SELECT workspace_id";

/// By a setting's name, and for one that has many values by what tells them apart.
#[derive(Default)]
struct Settings(BTreeMap<(&'static str, String), Value>);

#[derive(PartialEq)]
enum Value {
    Shown(String),
    /// It is compared, and never written.
    Hidden(Vec<u8>),
}

pub(super) async fn of(call: &Call, transaction: &Db, event: &Event<'_>) -> Result<Vec<Difference>> {
    let id = event.subject_id;
    let mut before = Settings::default();
    let mut after = Settings::default();
    match event.action {
        // A workspace's lock and its current state are stored only after the line is written.
        "workspace.lock" => after.set("lock holder", &call.actor.name),
        "workspace.unlock" | "workspace.force_unlock" => {
            before.set("lock holder", call.db().get::<Workspace>(id).await?.lock_holder_name);
        }
        "state.create" | "state.roll_back" => {
            let version: StateVersion = transaction.get(id).await?;
            after.set("serial", version.serial);
            let current = sql!("WHERE id = (SELECT state_id FROM workspaces WHERE id = ?)", version.workspace_id);
            if let Some(current) = call.db().find::<StateVersion>(current).await? {
                before.set("serial", current.serial);
            }
        }
        _ => {
            before.describe(&call.app, call.db(), id).await?;
            after.describe(&call.app, transaction, id).await?;
        }
    }
    Ok(differences(&before, &after))
}

fn differences(Settings(before): &Settings, Settings(after): &Settings) -> Vec<Difference> {
    let text = |value: &Value| match value {
        Value::Shown(text) => text.clone(),
        Value::Hidden(_) => "(hidden)".into(),
    };
    let mut differences = Vec::new();
    for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        let from = before.get(key);
        let to = after.get(key);
        if from != to {
            differences.push(Difference { setting: key.0.into(), from: from.map(text), to: to.map(text) });
        }
    }
    differences
}

async fn find<R: Record>(db: &Db, id: &str) -> Result<Option<R>> {
    db.find(sql!("WHERE id = ?", id)).await
}

impl Settings {
    /// An empty value is as good as none.
    fn set(&mut self, name: &'static str, value: impl Display) {
        let value = value.to_string();
        if !value.is_empty() {
            self.0.insert((name, String::new()), Value::Shown(value));
        }
    }

    fn switch(&mut self, name: &'static str, is_on: bool) {
        self.set(name, if is_on { "on" } else { "off" });
    }

    /// Those at their defaults are left out, or the line for a new subject would list a dozen of them.
    fn hosted(&mut self, settings: &[hosted_settings::Setting], stored: &Json<hosted_settings::Values>) {
        for (name, value) in hosted_settings::all(settings, stored) {
            if stored.0.contains_key(name) {
                self.set(name, value);
            }
        }
    }

    fn hide(&mut self, name: &'static str, value: impl Into<Vec<u8>>) {
        self.0.insert((name, String::new()), Value::Hidden(value.into()));
    }

    /// Each row of the query has what tells a value apart, and the value.
    async fn list(&mut self, db: &Db, name: &'static str, query: Sql) -> Result<()> {
        for mut row in db.rows(query).await? {
            self.0.insert((name, row.take()?), Value::Shown(row.take()?));
        }
        Ok(())
    }

    async fn tags(&mut self, db: &Db, id: &str) -> Result<()> {
        let tags = sql!("SELECT name, CASE value WHEN '' THEN name ELSE name || '=' || value END FROM tags");
        self.list(db, "tag", tags.then(sql!("WHERE project_id = ? OR workspace_id = ?", id, id))).await
    }

    /// Adds nothing for a subject that does not exist.
    async fn describe(&mut self, app: &App, db: &Db, id: &str) -> Result<()> {
        match id.split_once('-').map_or("", |(kind, _)| kind) {
            "ws" if let Some(workspace) = find(db, id).await? => self.workspace(db, workspace).await?,
            "team" if let Some(team) = find(db, id).await? => self.team(db, team).await?,
            "varset" if let Some(set) = find(db, id).await? => self.variable_set(db, set).await?,
            "var" if let Some(variable) = find(db, id).await? => self.variable(app, variable),
            "user" if let Some(user) = find(db, id).await? => self.user(user),
            "nc" if let Some(notification) = find(db, id).await? => self.notification(app, notification),
            "oc" if let Some(connection) = find(db, id).await? => self.connection(app, connection),
            "pol" if let Some(policy) = find(db, id).await? => self.policy(policy),
            "polset" if let Some(set) = find(db, id).await? => self.policy_set(db, set).await?,
            "rt" if let Some(trigger) = find::<RunTrigger>(db, id).await? => {
                self.list(db, "source", sql!("SELECT '', name FROM workspaces WHERE id = ?", trigger.source_id))
                    .await?;
            }
            "prj" if let Some(project) = find::<Project>(db, id).await? => {
                self.set("name", project.name);
                self.set("description", project.description);
                self.tags(db, id).await?;
            }
            "org" if let Some(organization) = find::<Organization>(db, id).await? => {
                self.set("name", organization.name);
                self.set("email address", organization.email);
                self.hosted(hosted_settings::OF_ORGANIZATION, &organization.hosted_settings);
            }
            "at" if let Some(token) = find::<Token>(db, id).await? => {
                self.set("holder", Holder::of(&token).describe(db).await?);
                self.set("maker", token.maker_name);
                self.set("expires", format!("{:.0}", token.expires_at));
            }
            "apool" if let Some(pool) = find::<Pool>(db, id).await? => self.set("name", pool.name),
            "tws" | "tprj" if let Some(grant) = find::<Grant>(db, id).await? => self.set("role", grant.role),
            "run" if let Some(run) = find::<Run>(db, id).await? => {
                self.set("status", run.status);
                self.set("operation", run.operation);
                self.switch("auto-apply", run.auto_apply);
            }
            _ => {}
        }
        Ok(())
    }

    async fn workspace(&mut self, db: &Db, workspace: Workspace) -> Result<()> {
        self.set("name", workspace.name);
        self.set("description", workspace.description);
        self.set("execution mode", workspace.execution_mode);
        self.set("working directory", workspace.working_directory);
        self.set("Terraform version", workspace.terraform_version);
        self.switch("auto-apply", workspace.auto_apply);
        self.switch("destroy plans", workspace.allows_destroy);
        self.switch("state shared with all", workspace.shares_state);
        self.switch("drift detection", workspace.assessment_due_at.is_some());
        self.switch("confirmation by a second person", workspace.needs_second_person);
        if let Some(Json(link)) = workspace.vcs_link {
            self.set("repository", link.url);
            self.set("branch", link.branch);
            self.set("connection", link.connection_id);
        }
        self.hosted(hosted_settings::OF_WORKSPACE, &workspace.hosted_settings);
        self.list(db, "project", sql!("SELECT '', name FROM projects WHERE id = ?", workspace.project_id)).await?;
        self.list(db, "agent pool", sql!("SELECT '', name FROM pools WHERE id = ?", workspace.pool_id)).await?;
        let consumers = sql!("WHERE id IN (SELECT consumer_id FROM consumers WHERE workspace_id = ?)", workspace.id);
        self.list(db, "state shared with", sql!("SELECT id, name FROM workspaces").then(consumers)).await?;
        self.tags(db, &workspace.id).await
    }

    async fn team(&mut self, db: &Db, team: Team) -> Result<()> {
        self.set("name", team.name);
        self.switch("read all workspaces", team.access.0.read_workspaces);
        self.switch("manage all workspaces", team.access.0.manage_workspaces);
        self.switch("manage all projects", team.access.0.manage_projects);
        self.switch("secret", team.is_secret);
        self.hosted(hosted_settings::OF_TEAM, &team.hosted_settings);
        let members = sql!("WHERE id IN (SELECT user_id FROM members WHERE team_id = ?)", team.id);
        self.list(db, "member", sql!("SELECT id, name FROM users").then(members)).await
    }

    async fn variable_set(&mut self, db: &Db, set: VariableSet) -> Result<()> {
        self.set("name", set.name);
        self.set("description", set.description);
        self.switch("global", set.is_global);
        self.switch("priority", set.has_priority);
        let projects = sql!("WHERE id IN (SELECT project_id FROM set_targets WHERE set_id = ?)", set.id);
        self.list(db, "applied to project", sql!("SELECT id, name FROM projects").then(projects)).await?;
        let workspaces = sql!("WHERE id IN (SELECT workspace_id FROM set_targets WHERE set_id = ?)", set.id);
        self.list(db, "applied to workspace", sql!("SELECT id, name FROM workspaces").then(workspaces)).await?;
        self.list(db, "variable", sql!("SELECT id, name FROM variables WHERE set_id = ?", set.id)).await
    }

    fn variable(&mut self, app: &App, variable: Variable) {
        self.set("key", variable.name);
        self.set("description", variable.description);
        self.set("category", variable.category);
        self.switch("HCL", variable.is_hcl);
        self.switch("sensitive", variable.is_sensitive);
        // Even an ordinary value may be marked as sensitive later, and the log is never rewritten.
        // A damaged value must not keep its variable from being replaced or deleted.
        self.hide("value", app.keys.open(&variable.id, &variable.sealed_value).unwrap_or(variable.sealed_value));
    }

    fn notification(&mut self, app: &App, notification: Notification) {
        self.set("host", notification.host(app));
        self.hide("URL", notification.url(app).unwrap_or_default());
        if let Ok(Some(token)) = notification.token(app) {
            self.hide("token", token);
        }
        self.set("name", notification.name);
        self.set("destination", notification.destination);
        self.switch("enabled", notification.is_enabled);
        self.set("triggers", Vec::from_iter(notification.occasions.0.iter().map(|it| it.as_str())).join(", "));
    }

    fn connection(&mut self, app: &App, connection: Connection) {
        self.hide("token or key", app.keys.open(&connection.id, &connection.sealed_secret).unwrap_or_default());
        self.set("name", connection.name);
        self.set("provider", connection.provider);
        self.set("API", connection.api_url);
        self.set("GitHub App", connection.app_id.unwrap_or_default());
    }

    fn policy(&mut self, policy: Policy) {
        self.set("name", policy.name);
        self.set("description", policy.description);
        self.set("query", policy.query);
        self.set("enforcement", policy.enforcement);
        // It may be long.
        self.hide("code", policy.code);
    }

    async fn policy_set(&mut self, db: &Db, set: PolicySet) -> Result<()> {
        self.set("name", set.name);
        self.set("description", set.description);
        self.switch("global", set.is_global);
        self.switch("overridable", set.is_overridable);
        for (setting, kind, targets) in [
            ("policy", LinkKind::Policy, "SELECT id, name FROM policies WHERE id IN (SELECT policy_id"),
            ("applied to project", LinkKind::Project, "SELECT id, name FROM projects WHERE id IN (SELECT project_id"),
            ("applied to workspace", LinkKind::Workspace, WORKSPACES_OF_LINKS),
            ("excluded workspace", LinkKind::Exclusion, WORKSPACES_OF_LINKS),
        ] {
            let links = sql!("FROM policy_links WHERE set_id = ? AND kind = ?)", set.id, kind);
            self.list(db, setting, Sql::new(targets).then(links)).await?;
        }
        Ok(())
    }

    fn user(&mut self, user: User) {
        self.set("name", user.name);
        self.set("email address", user.email);
        self.switch("administrator", user.is_administrator);
        self.switch("suspended", user.is_suspended);
        if let Some(hash) = user.password_hash {
            self.hide("password", hash);
        }
    }
}
