//! The people of an organization: what each may do, and what each would leave behind.

use std::collections::HashMap;

use axum::http::StatusCode;
use jiff::Timestamp;
use oxisol_tfe::wire::RunAction;

use super::{api_tokens, runs, teams};
use crate::access::tokens::Holder;
use crate::access::{Call, Within};
use crate::error::{Error, Result, ensure};
use crate::store::{Db, Member, Organization, Page, Paged, Pool, Role, Run, RunStatus, Sql, Team, Token, TokenKind};
use crate::store::{User, Workspace, sql};

/// A member, or someone else who has belongings in the organization.
pub(crate) struct Person {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) teams: Vec<Team>,
    pub(crate) belongings: Belongings,
}

/// What goes on working when a person is gone.
pub(crate) struct Belongings {
    pub(crate) tokens: Vec<MadeToken>,
    pub(crate) runs: Vec<QueuedRun>,
}

/// A token of an organization, a team or a pool.
pub(crate) struct MadeToken {
    pub(crate) token: Token,
    pub(crate) holder: String,
    organization_id: String,
}

/// A run that has not ended, and whose apply has not begun.
pub(crate) struct QueuedRun {
    pub(crate) run: Run,
    pub(crate) organization: String,
    pub(crate) workspace: String,
}

pub(crate) struct TeamRole {
    pub(crate) team_id: String,
    pub(crate) role: Role,
    /// Its kind and its name.
    pub(crate) place: String,
}

impl Belongings {
    pub(crate) fn is_empty(&self) -> bool {
        self.tokens.is_empty() && self.runs.is_empty()
    }
}

pub(crate) async fn members(call: &Call, within: &Within, search: Option<&str>, page: Page) -> Result<Paged<User>> {
    within.permissions.require_owner()?;
    let matching = search.map(|text| Sql::containing("name || ' ' || lower(email)", text));
    call.db().page(sql!("WHERE id IN").then(member_ids(within)).and(matching), "name", page).await
}

fn member_ids(within: &Within) -> Sql {
    sql!(
        "(SELECT user_id FROM members JOIN teams ON teams.id = team_id WHERE organization_id = ?)",
        within.organization.id
    )
}

/// The teams of each of these users, by the user's id.
pub(crate) async fn teams_of(db: &Db, within: &Within, user_ids: &[&str]) -> Result<HashMap<String, Vec<Team>>> {
    let teams: Vec<Team> = db.all(sql!("WHERE organization_id = ?", within.organization.id)).await?;
    let teams: HashMap<_, _> = teams.iter().map(|team| (&team.id, team)).collect();
    let mut by_user = HashMap::<_, Vec<_>>::new();
    for member in db.all::<Member>(sql!("WHERE").then(Sql::among("user_id", user_ids))).await? {
        by_user.entry(member.user_id).or_default().extend(teams.get(&member.team_id).copied().cloned());
    }
    for teams in by_user.values_mut() {
        teams.sort_by(|one, other| one.name.cmp(&other.name));
    }
    Ok(by_user)
}

/// The roles that these teams were given.
pub(crate) async fn roles_of(db: &Db, team_ids: &[&str]) -> Result<Vec<TeamRole>> {
    let query = sql!(
        "SELECT team_id, role, COALESCE('project ' || projects.name, 'workspace ' || workspaces.name) AS place
        FROM grants LEFT JOIN projects ON projects.id = grants.project_id
        LEFT JOIN workspaces ON workspaces.id = grants.workspace_id WHERE"
    );
    let query = query.then(Sql::among("team_id", team_ids)).then(sql!("ORDER BY place"));
    let mut roles = Vec::new();
    for mut row in db.rows(query).await? {
        roles.push(TeamRole { team_id: row.take()?, role: row.take()?, place: row.take()? });
    }
    Ok(roles)
}

/// The id and the name of each who is no member, and made a token that still works.
pub(crate) async fn outside_makers(call: &Call, within: &Within) -> Result<Vec<(String, String)>> {
    within.permissions.require_owner()?;
    let query = sql!("SELECT DISTINCT maker_id, maker_name FROM tokens")
        .then(shared_tokens(Some(&within.organization.id)))
        .and(sql!("maker_id <> '' AND maker_id NOT IN").then(member_ids(within)))
        .then(sql!("ORDER BY maker_name"));
    call.db().rows(query).await?.into_iter().map(|mut row| Ok((row.take()?, row.take()?))).collect()
}

pub(crate) async fn get(call: &Call, within: &Within, id: &str) -> Result<Person> {
    within.permissions.require_owner()?;
    let db = call.db();
    let name = match db.find::<User>(sql!("WHERE id = ?", id)).await? {
        Some(user) => user.name,
        None => db.one::<Token>(sql!("WHERE maker_id = ?", id)).await?.maker_name,
    };
    let teams = teams_of(db, within, &[id]).await?.remove(id).unwrap_or_default();
    let belongings = belongings(db, Some(&within.organization.id), id, &name).await?;
    // An owner learns nothing about the server's other users.
    if teams.is_empty() && belongings.is_empty() {
        return Err(Error::not_found());
    }
    Ok(Person { id: id.into(), name, teams, belongings })
}

/// The person's own tokens. They reach the organization only while the person is a member.
pub(crate) async fn own_tokens(db: &Db, person: &Person) -> Result<Vec<Token>> {
    if person.teams.is_empty() {
        return Ok(Vec::new());
    }
    let valid = sql!("WHERE user_id = ? AND kind = ? AND expires_at > ?", person.id, TokenKind::Api, Timestamp::now());
    db.all(valid.then(sql!("ORDER BY created_at DESC"))).await
}

/// The condition on `tokens` for those that still work and are no user's. With no organization, in all of them.
fn shared_tokens(organization_id: Option<&str>) -> Sql {
    sql!("WHERE user_id IS NULL AND expires_at > ?", Timestamp::now()).and(organization_id.map(|id| {
        sql!(
            "(organization_id = ? OR team_id IN (SELECT id FROM teams WHERE organization_id = ?)
            OR pool_id IN (SELECT id FROM pools WHERE organization_id = ?))",
            id,
            id,
            id
        )
    }))
}

fn in_workspaces_of(organization_id: Option<&str>) -> Option<Sql> {
    organization_id.map(|id| sql!("workspace_id IN (SELECT id FROM workspaces WHERE organization_id = ?)", id))
}

/// For a caller who owns the organization. With none, for an administrator, in all of them.
pub(crate) async fn belongings(db: &Db, organization_id: Option<&str>, id: &str, name: &str) -> Result<Belongings> {
    let mut tokens = Vec::new();
    let made = shared_tokens(organization_id).and(sql!("maker_id = ? ORDER BY created_at DESC", id));
    for token in db.all::<Token>(made).await? {
        let holder = Holder::of(&token);
        let organization_id = match &holder {
            Holder::Team(id) => db.get::<Team>(id).await?.organization_id,
            Holder::Pool(id) => db.get::<Pool>(id).await?.organization_id,
            _ => token.organization_id.clone().unwrap_or_default(),
        };
        tokens.push(MadeToken { holder: holder.describe(db).await?, organization_id, token });
    }

    let mut runs = Vec::new();
    let queued = sql!("WHERE created_by = ? AND status <> ?", name, RunStatus::Applying)
        .and(Sql::among("status", RunStatus::UNFINISHED))
        .and(in_workspaces_of(organization_id));
    // The newest first, so that ending one does not start the next.
    for run in db.all::<Run>(queued.then(sql!("ORDER BY created_at DESC"))).await? {
        let workspace: Workspace = db.get(&run.workspace_id).await?;
        let organization: Organization = db.get(&workspace.organization_id).await?;
        runs.push(QueuedRun { run, organization: organization.name, workspace: workspace.name });
    }
    Ok(Belongings { tokens, runs })
}

/// Takes the person out of every team, and ends their belongings.
pub(crate) async fn remove(call: &Call, within: &Within, id: &str) -> Result<()> {
    let person = get(call, within, id).await?;
    ensure(call.actor.id != id, "Another owner must remove you.")?;
    let transaction = call.db().begin().await?;
    for team in &person.teams {
        transaction.lock::<Team>(&team.id).await?;
        teams::remove_member(&transaction, team, id).await?;
        let detail = format!("{}: {}", team.name, person.name);
        call.audit(&transaction, within.event("team.remove_members", &team.id, &detail)).await?;
    }
    transaction.commit().await?;
    end_belongings(call, Some(&within.organization.id), id, &person.name).await
}

/// If a step fails, the rest is still listed, and can be ended again.
pub(super) async fn end_belongings(call: &Call, organization_id: Option<&str>, id: &str, name: &str) -> Result<()> {
    let Belongings { tokens, runs } = belongings(call.db(), organization_id, id, name).await?;
    let transaction = call.db().begin().await?;
    for made in &tokens {
        api_tokens::revoke(call, &transaction, Some(&made.organization_id), &made.token).await?;
    }
    transaction.commit().await?;
    for queued in runs {
        let run: Run = call.db().get(&queued.run.id).await?;
        // Stopping an apply halfway does more harm than letting it end.
        if run.status == RunStatus::Applying {
            continue;
        }
        let action = if run.allows(RunAction::Discard) { RunAction::Discard } else { RunAction::Cancel };
        match runs::act(call, &run.id, action).await {
            // It has ended by itself, or is being canceled already.
            Err(error) if error.status == StatusCode::CONFLICT => {}
            result => result?,
        }
    }
    Ok(())
}

/// A name that no user or team can take.
pub(super) fn deleted(name: &str) -> String {
    format!("{name} (deleted)")
}

/// Runs know their creator by name, and give it rights. So when a name becomes free, they must stop using it.
pub(super) async fn rename_creator(
    transaction: &Db,
    organization_id: Option<&str>,
    from: &str,
    to: &str,
) -> Result<()> {
    // An upload that is still to come starts a run in its creator's name.
    for table in ["UPDATE runs", "UPDATE configurations"] {
        let renaming = Sql::new(table).then(sql!("SET created_by = ? WHERE created_by = ?", to, from));
        transaction.execute(renaming.and(in_workspaces_of(organization_id))).await?;
    }
    Ok(())
}
