//! Projects group workspaces, for roles, variable sets and tags.

use jiff::Timestamp;
use serde::Deserialize;

use super::tags::{self, Tagged, Tags};
use super::{assign, check_description, check_name_is_free, check_title};
use crate::access::{Call, Within};
use crate::error::{Error, Result, ensure};
use crate::store::{Page, Paged, Project, Role, Sql, Workspace, new_id, sql};

#[derive(Default, Deserialize)]
pub(crate) struct Changes {
    pub(crate) name: Option<String>,
    pub(crate) description: Option<String>,
    #[serde(skip)]
    pub(crate) tags: Option<Tags>,
}

#[derive(Default)]
pub(crate) struct Filter<'a> {
    pub(crate) search: Option<&'a str>,
    pub(crate) names: Vec<&'a str>,
}

pub(crate) async fn list(call: &Call, within: &Within, filter: Filter<'_>, page: Page) -> Result<Paged<Project>> {
    let named = if filter.names.is_empty() { None } else { Some(Sql::among_in_any_case("lower(name)", &filter.names)) };
    let matching = sql!("WHERE organization_id = ?", within.organization.id)
        .and(within.permissions.visible_projects())
        .and(filter.search.map(|text| Sql::containing("lower(name)", text)))
        .and(named);
    call.db().page(matching, "lower(name), id", page).await
}

/// Also for one who has a role only in one of its workspaces.
pub(crate) async fn get(call: &Call, id: &str) -> Result<(Project, Within)> {
    let Project { organization_id, .. } = call.db().get(id).await?;
    let within = call.organization(&organization_id).await?;
    let project = call.db().one(sql!("WHERE id = ?", id).and(within.permissions.visible_projects())).await?;
    Ok((project, within))
}

pub(crate) async fn create(call: &Call, within: &Within, changes: Changes) -> Result<Project> {
    if !within.permissions.manages_projects {
        return Err(Error::forbidden("None of your teams may manage projects."));
    }
    let mut project = Project {
        id: new_id("prj"),
        organization_id: within.organization.id.clone(),
        name: String::new(),
        description: String::new(),
        created_at: Timestamp::now(),
    };
    let tags = changes.apply(&mut project)?;
    let transaction = call.db().begin().await?;
    check_name_is_free::<Project>(&transaction, &project.organization_id, &project.id, &project.name).await?;
    transaction.insert(&project).await?;
    tags::replace(&transaction, Tagged::Project(&project.id), tags).await?;
    call.commit(transaction, within.event("project.create", &project.id, &project.name)).await?;
    Ok(project)
}

pub(crate) async fn update(call: &Call, id: &str, changes: Changes) -> Result<(Project, Within)> {
    let (_, within) = call.project(id, Role::Admin).await?;
    let transaction = call.db().begin().await?;
    let mut project = transaction.lock(id).await?;
    let tags = changes.apply(&mut project)?;
    check_name_is_free::<Project>(&transaction, &project.organization_id, &project.id, &project.name).await?;
    transaction.update(&project).await?;
    tags::replace(&transaction, Tagged::Project(id), tags).await?;
    call.commit(transaction, within.event("project.update", id, &project.name)).await?;
    Ok((project, within))
}

pub(crate) async fn delete(call: &Call, id: &str) -> Result<()> {
    let (project, within) = call.project(id, Role::Admin).await?;
    ensure(within.organization.default_project_id != id, "The default project cannot be deleted.")?;
    let is_empty = call.db().count::<Workspace>(sql!("WHERE project_id = ?", id)).await? == 0;
    ensure(is_empty, "The project has workspaces. Move or delete them first.")?;
    let transaction = call.db().begin().await?;
    transaction.delete::<Project>(id).await?;
    call.commit(transaction, within.event("project.delete", id, &project.name)).await
}

impl Changes {
    fn apply(self, project: &mut Project) -> Result<Option<Tags>> {
        assign(&mut project.name, self.name);
        assign(&mut project.description, self.description);
        check_title("A project", &project.name)?;
        check_description(&project.description)?;
        Ok(self.tags)
    }
}
