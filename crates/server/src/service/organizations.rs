//! Organizations. Nothing is shared between two of them but users.

use jiff::Timestamp;
use serde::Deserialize;

use super::{assign, check_email, check_name, hosted_settings};
use crate::access::{Call, Event, Identity, OWNERS, Within};
use crate::error::{Error, Result};
use crate::store::{Json, Member, Organization, Page, Paged, Project, Sql, Team, Workspace, new_id, sql};

#[derive(Default, Deserialize)]
pub(crate) struct Changes {
    pub(crate) name: Option<String>,
    pub(crate) email: Option<String>,
    #[serde(flatten)]
    pub(crate) others: hosted_settings::Values,
}

pub(crate) async fn list(call: &Call, search: Option<&str>, page: Page) -> Result<Paged<Organization>> {
    let visible = match &call.actor.identity {
        _ if call.actor.is_administrator() => sql!("WHERE 1 = 1"),
        Identity::Team(team) => sql!("WHERE id = ?", team.organization_id),
        Identity::Organization => sql!("WHERE id = ?", call.actor.id),
        _ => sql!(
            "WHERE id IN (SELECT organization_id FROM teams JOIN members ON team_id = teams.id WHERE user_id = ?)",
            call.actor.id
        ),
    };
    call.db().page(visible.and(search.map(|text| Sql::containing("name", text))), "name", page).await
}

/// With its default project and its team of owners, which the caller joins.
pub(crate) async fn create(call: &Call, changes: Changes) -> Result<Within> {
    call.require_administrator()?;
    let id = new_id("org");
    let created_at = Timestamp::now();
    let project = Project {
        id: new_id("prj"),
        organization_id: id.clone(),
        name: "Default Project".into(),
        description: String::new(),
        created_at,
    };
    let owners = Team::new(&id, OWNERS);
    let default_project_id = project.id.clone();
    let mut new = Organization {
        id,
        name: String::new(),
        email: String::new(),
        default_project_id,
        created_at,
        hosted_settings: Json::default(),
    };
    changes.apply(&mut new)?;

    let transaction = call.db().begin().await?;
    transaction.insert(&new).await?;
    transaction.insert(&project).await?;
    transaction.insert(&owners).await?;
    if let Some(user) = call.actor.user() {
        transaction.insert(&Member { id: new_id("tm"), team_id: owners.id, user_id: user.id.clone() }).await?;
    }
    let event =
        Event { organization_id: Some(&new.id), action: "organization.create", subject_id: &new.id, detail: &new.name };
    call.commit(transaction, event).await?;
    call.organization(&new.id).await
}

pub(crate) async fn update(call: &Call, within: &mut Within, changes: Changes) -> Result<()> {
    within.permissions.require_owner()?;
    let transaction = call.db().begin().await?;
    let mut changed: Organization = transaction.lock(&within.organization.id).await?;
    // An owner could otherwise take a name that some cloud's trust policy still holds.
    if changes.name.as_ref().is_some_and(|name| name.to_lowercase() != changed.name) {
        call.require_administrator()?;
    }
    changes.apply(&mut changed)?;
    transaction.update(&changed).await?;
    call.commit(transaction, within.event("organization.update", &changed.id, &changed.name)).await?;
    within.organization = changed;
    Ok(())
}

pub(crate) async fn delete(call: &Call, within: &Within) -> Result<()> {
    within.permissions.require_owner()?;
    let Organization { id, name, .. } = &within.organization;
    let transaction = call.db().begin().await?;
    let unused = sql!("WHERE organization_id = ? AND resource_count = 0 AND lock_holder IS NULL", id);
    transaction.delete_all::<Workspace>(unused).await?;
    if let Some(Workspace { name, .. }) = transaction.find(sql!("WHERE organization_id = ?", id)).await? {
        return Err(Error::conflict(format!("The workspace {name} is locked or has resources. Delete it first.")));
    }
    transaction.delete::<Organization>(id).await?;
    call.commit(transaction, Event { organization_id: None, ..within.event("organization.delete", id, name) }).await
}

impl Changes {
    fn apply(self, organization: &mut Organization) -> Result<()> {
        assign(&mut organization.name, self.name.map(|name| name.to_lowercase()));
        if let Some(email) = self.email.filter(|email| *email != organization.email) {
            check_email(&email)?;
            organization.email = email;
        }
        hosted_settings::apply(hosted_settings::OF_ORGANIZATION, self.others, &mut organization.hosted_settings)?;
        check_name("An organization", &organization.name)
    }
}
