//! Tags. A workspace also has those of its project, unless it has its own of the same name.

use std::collections::{BTreeMap, HashMap};

use super::check_length;
use crate::access::{Call, Within};
use crate::error::{Result, ensure};
use crate::store::{Db, Project, Role, Sql, Tag, Workspace, new_id, sql};

const MOST_TAGS: usize = 100;

/// Values by name. A plain tag's value is empty.
pub(crate) type Tags = BTreeMap<String, String>;

#[derive(Clone, Copy)]
pub(crate) enum Tagged<'a> {
    Project(&'a str),
    Workspace(&'a str),
}

impl Tagged<'_> {
    fn filter(self) -> Sql {
        match self {
            Self::Project(id) => sql!("WHERE project_id = ?", id),
            Self::Workspace(id) => sql!("WHERE workspace_id = ?", id),
        }
    }
}

pub(crate) async fn own(db: &Db, tagged: Tagged<'_>) -> Result<Vec<Tag>> {
    db.all(tagged.filter().then(sql!("ORDER BY name"))).await
}

/// For each workspace, in their order, its own tags and those that it inherits.
pub(crate) async fn effective(db: &Db, workspaces: &[Workspace]) -> Result<Vec<Vec<Tag>>> {
    let of_workspaces = Sql::among("workspace_id", workspaces.iter().map(|workspace| &workspace.id));
    let of_projects = Sql::among("project_id", workspaces.iter().map(|workspace| &workspace.project_id));
    let found: Vec<Tag> = db.all(sql!("WHERE").then(of_workspaces).then(sql!("OR")).then(of_projects)).await?;
    let mut by_owner = HashMap::<_, Vec<_>>::new();
    for tag in &found {
        by_owner.entry(tag.workspace_id.as_ref().or(tag.project_id.as_ref())).or_default().push(tag);
    }
    let of = |workspace: &Workspace| {
        // The workspace's own come last, and so replace those of its project.
        let tags = [&workspace.project_id, &workspace.id].into_iter().filter_map(|id| by_owner.get(&Some(id)));
        let by_name: BTreeMap<_, _> = tags.flatten().map(|&tag| (&tag.name, tag)).collect();
        by_name.into_values().cloned().collect()
    };
    Ok(workspaces.iter().map(of).collect())
}

/// The condition on `workspaces` for having a tag, with any value if none is given.
pub(super) fn carrying(name: &str, value: Option<&str>) -> Sql {
    let tag = sql!("name = ?", name).and(value.map(|value| sql!("value = ?", value)));
    with_tag(tag)
}

/// The same for a tag whose `name=value` contains the text in any case. People write `:` for `=` too.
pub(super) fn resembling(text: &str) -> Sql {
    with_tag(Sql::containing("replace(lower(name || '=' || value), ':', '=')", &text.trim().replace(':', "=")))
}

fn with_tag(tag: Sql) -> Sql {
    let own = sql!("id IN (SELECT workspace_id FROM tags WHERE workspace_id IS NOT NULL").and(tag.clone());
    let heirs = sql!("SELECT heir.id FROM (SELECT project_id, name FROM tags WHERE workspace_id IS NULL")
        .and(tag)
        .then(sql!(") given JOIN workspaces heir ON heir.project_id = given.project_id"))
        .then(sql!("WHERE NOT EXISTS (SELECT 1 FROM tags WHERE workspace_id = heir.id AND tags.name = given.name)"));
    own.then(sql!("UNION ALL")).then(heirs).then(sql!(")"))
}

/// Each name that a visible workspace has, with the number of those.
pub(crate) async fn in_use(call: &Call, within: &Within) -> Result<BTreeMap<String, usize>> {
    let visible =
        sql!("WHERE workspace_id IN (SELECT id FROM workspaces WHERE organization_id = ?", within.organization.id)
            .and(within.permissions.visible_workspaces());
    let counts =
        call.db().rows(sql!("SELECT name, COUNT(*) FROM tags").then(visible).then(sql!(") GROUP BY name"))).await?;
    counts.into_iter().map(|mut row| Ok((row.take()?, row.take::<i64>()? as usize))).collect()
}

pub(crate) async fn edit(call: &Call, tagged: Tagged<'_>, change: impl FnOnce(&mut Tags)) -> Result<Vec<Tag>> {
    let (id, name, within) = match tagged {
        Tagged::Project(id) => call.project(id, Role::Admin).await.map(|(it, within)| (id, it.name, within))?,
        Tagged::Workspace(id) => call.workspace(id, Role::Admin).await.map(|(it, within)| (id, it.name, within))?,
    };
    let transaction = call.db().begin().await?;
    match tagged {
        Tagged::Project(id) => drop(transaction.lock::<Project>(id).await?),
        Tagged::Workspace(id) => drop(transaction.lock::<Workspace>(id).await?),
    }
    let mut tags = own(&transaction, tagged).await?.into_iter().map(|tag| (tag.name, tag.value)).collect();
    change(&mut tags);
    replace(&transaction, tagged, Some(tags)).await?;
    call.commit(transaction, within.event("tags.update", id, &name)).await?;
    own(call.db(), tagged).await
}

/// With `None`, the tags stay.
pub(super) async fn replace(transaction: &Db, tagged: Tagged<'_>, tags: Option<Tags>) -> Result<()> {
    let Some(tags) = tags else { return Ok(()) };
    ensure(tags.len() <= MOST_TAGS, &format!("There can be at most {MOST_TAGS} tags."))?;
    transaction.delete_all::<Tag>(tagged.filter()).await?;
    let (project_id, workspace_id) = match tagged {
        Tagged::Project(id) => (Some(id.to_owned()), None),
        Tagged::Workspace(id) => (None, Some(id.to_owned())),
    };
    for (name, value) in tags {
        // Filters are lists with commas.
        ensure(!name.trim().is_empty() && !name.contains(','), "A tag needs a name, with no comma.")?;
        check_length("A tag's name", &name, 255)?;
        check_length("A tag's value", &value, 256)?;
        let tag =
            Tag { id: new_id("tag"), project_id: project_id.clone(), workspace_id: workspace_id.clone(), name, value };
        transaction.insert(&tag).await?;
    }
    Ok(())
}
