//! Policy sets: which policies are evaluated together, and in which workspaces.

use std::collections::BTreeMap;

use bytes::Bytes;
use jiff::Timestamp;
use oxisol_syntax::Sources;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::task::spawn_blocking;

use crate::App;
use crate::access::{Call, Within};
use crate::error::{Error, Result, ensure};
use crate::service::{archives, assign, check_description, check_name, check_name_is_free};
use crate::store::{Db, Json, LinkKind, Page, Paged, Policy, PolicyLink, PolicySet, PolicySetVersion, Project, Sql};
use crate::store::{Workspace, new_id, sql};

const ONE_SOURCE: &str = "A policy set has either an uploaded folder or single policies.";

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Changes {
    pub(crate) name: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) kind: Option<String>,
    pub(crate) global: Option<bool>,
    pub(crate) overridable: Option<bool>,
    pub(crate) vcs_repo: Option<BTreeMap<String, IgnoredAny>>,
    /// Each list replaces the set's links of its kind.
    #[serde(skip)]
    pub(crate) links: Vec<(LinkKind, Vec<String>)>,
}

impl PolicyLink {
    pub(crate) fn target_id(&self) -> &str {
        self.policy_id.as_ref().or(self.project_id.as_ref()).or(self.workspace_id.as_ref()).map_or("", String::as_str)
    }
}

pub(crate) async fn list(call: &Call, within: &Within, search: Option<&str>, page: Page) -> Result<Paged<PolicySet>> {
    within.permissions.require_member()?;
    let matching = sql!("WHERE organization_id = ?", within.organization.id);
    call.db().page(matching.and(search.map(|text| Sql::containing("lower(name)", text))), "name", page).await
}

pub(crate) async fn get(call: &Call, id: &str) -> Result<(PolicySet, Within)> {
    let set: PolicySet = call.db().get(id).await?;
    let within = call.organization(&set.organization_id).await?;
    within.permissions.require_member()?;
    Ok((set, within))
}

/// Only owners learn where a set applies, since others may not see those workspaces.
pub(crate) async fn links(db: &Db, set: &PolicySet, within: &Within) -> Result<Vec<PolicyLink>> {
    let mut links: Vec<PolicyLink> = db.all(sql!("WHERE set_id = ? ORDER BY id", set.id)).await?;
    links.retain(|link| within.permissions.is_owner || link.kind == LinkKind::Policy);
    Ok(links)
}

pub(crate) async fn create(call: &Call, within: &Within, changes: Changes) -> Result<PolicySet> {
    within.permissions.require_owner()?;
    super::check_kind(changes.kind.as_deref())?;
    let now = Timestamp::now();
    let mut set = PolicySet {
        id: new_id("polset"),
        organization_id: within.organization.id.clone(),
        name: String::new(),
        description: String::new(),
        is_global: false,
        is_overridable: false,
        version_id: None,
        created_at: now,
        updated_at: now,
    };
    let transaction = call.db().begin().await?;
    let links = changes.apply(&transaction, &mut set).await?;
    transaction.insert(&set).await?;
    replace_links(&transaction, &set, links).await?;
    call.commit(transaction, within.event("policy_set.create", &set.id, &set.name)).await?;
    Ok(set)
}

/// Begins a change by an owner.
async fn lock(call: &Call, id: &str) -> Result<(Db, PolicySet, Within)> {
    let (_, within) = get(call, id).await?;
    within.permissions.require_owner()?;
    let transaction = call.db().begin().await?;
    let set = transaction.lock(id).await?;
    Ok((transaction, set, within))
}

pub(crate) async fn update(call: &Call, id: &str, changes: Changes) -> Result<(PolicySet, Within)> {
    let (transaction, mut set, within) = lock(call, id).await?;
    let links = changes.apply(&transaction, &mut set).await?;
    transaction.update(&set).await?;
    replace_links(&transaction, &set, links).await?;
    call.commit(transaction, within.event("policy_set.update", id, &set.name)).await?;
    Ok((set, within))
}

pub(crate) async fn delete(call: &Call, id: &str) -> Result<()> {
    let (transaction, set, within) = lock(call, id).await?;
    transaction.delete::<PolicySet>(id).await?;
    call.commit(transaction, within.event("policy_set.delete", id, &set.name)).await
}

pub(crate) async fn set_linked(call: &Call, id: &str, kind: LinkKind, ids: Vec<String>, is_linked: bool) -> Result<()> {
    let (transaction, set, within) = lock(call, id).await?;
    for target_id in ids {
        if is_linked {
            add_link(&transaction, &set, kind, target_id).await?;
        } else {
            transaction.delete::<PolicyLink>(&link_id(&set, kind, &target_id)).await?;
        }
    }
    call.commit(transaction, within.event("policy_set.update", id, &set.name)).await
}

impl Changes {
    async fn apply(self, transaction: &Db, set: &mut PolicySet) -> Result<Vec<(LinkKind, Vec<String>)>> {
        let is_connected = self.vcs_repo.is_some_and(|repository| !repository.is_empty());
        ensure(!is_connected, "A policy set cannot come from version control. Upload a version of it.")?;
        assign(&mut set.name, self.name);
        assign(&mut set.description, self.description);
        assign(&mut set.is_global, self.global);
        assign(&mut set.is_overridable, self.overridable);
        set.updated_at = Timestamp::now();
        check_name("A policy set", &set.name)?;
        check_description(&set.description)?;
        check_name_is_free::<PolicySet>(transaction, &set.organization_id, &set.id, &set.name).await?;
        Ok(self.links)
    }
}

async fn replace_links(transaction: &Db, set: &PolicySet, links: Vec<(LinkKind, Vec<String>)>) -> Result<()> {
    for (kind, ids) in links {
        transaction.delete_all::<PolicyLink>(sql!("WHERE set_id = ? AND kind = ?", set.id, kind)).await?;
        for target_id in ids {
            add_link(transaction, set, kind, target_id).await?;
        }
    }
    Ok(())
}

fn link_id(set: &PolicySet, kind: LinkKind, target_id: &str) -> String {
    format!("{}/{kind}/{target_id}", set.id)
}

async fn add_link(transaction: &Db, set: &PolicySet, kind: LinkKind, target_id: String) -> Result<()> {
    let id = link_id(set, kind, &target_id);
    let mut link =
        PolicyLink { id, set_id: set.id.clone(), kind, policy_id: None, project_id: None, workspace_id: None };
    let is_here = sql!("WHERE id = ? AND organization_id = ?", target_id, set.organization_id);
    match kind {
        LinkKind::Policy => {
            ensure(set.version_id.is_none(), ONE_SOURCE)?;
            link.policy_id = Some(transaction.one::<Policy>(is_here).await?.id);
        }
        LinkKind::Project => link.project_id = Some(transaction.one::<Project>(is_here).await?.id),
        LinkKind::Workspace | LinkKind::Exclusion => {
            link.workspace_id = Some(transaction.one::<Workspace>(is_here).await?.id);
        }
    }
    transaction.insert_if_new(&link).await.map(drop)
}

async fn check_has_no_policies(transaction: &Db, set: &PolicySet) -> Result<()> {
    let policies = sql!("WHERE set_id = ? AND kind = ?", set.id, LinkKind::Policy);
    ensure(transaction.count::<PolicyLink>(policies).await? == 0, ONE_SOURCE)
}

/// It takes effect when it is uploaded.
pub(crate) async fn create_version(call: &Call, id: &str) -> Result<PolicySetVersion> {
    let (transaction, set, within) = lock(call, id).await?;
    check_has_no_policies(&transaction, &set).await?;
    let version =
        PolicySetVersion { id: new_id("polsetver"), set_id: set.id, contents: None, created_at: Timestamp::now() };
    transaction.insert(&version).await?;
    call.commit(transaction, within.event("policy_set.create_version", &version.id, &set.name)).await?;
    Ok(version)
}

pub(crate) async fn version(call: &Call, id: &str) -> Result<PolicySetVersion> {
    let version: PolicySetVersion = call.db().get(id).await?;
    get(call, &version.set_id).await?;
    Ok(version)
}

/// For the holder of the version's upload link. A folder with a mistake is refused, and the set stays as it was.
pub(crate) async fn upload(app: &App, id: &str, archive: Bytes) -> Result<()> {
    let files = archives::texts(archive, oxisol_policy::is_part_of_set).await?;
    let parse = move || {
        let sources = Sources::new();
        oxisol_policy::PolicySet::of_files("", files, &sources).map_err(|errors| archives::refusal(&errors, &sources))
    };
    let contents = spawn_blocking(parse).await??;
    let set_id = app.db.get::<PolicySetVersion>(id).await?.set_id;
    let transaction = app.db.begin().await?;
    let mut set: PolicySet = transaction.lock(&set_id).await?;
    let mut version: PolicySetVersion = transaction.get(id).await?;
    if version.contents.is_some() {
        return Err(Error::conflict("The version is uploaded already."));
    }
    check_has_no_policies(&transaction, &set).await?;
    version.contents = Some(Json(contents));
    set.version_id = Some(version.id.clone());
    set.updated_at = Timestamp::now();
    transaction.update(&version).await?;
    transaction.update(&set).await?;
    // An upload that was begun earlier must not replace this one.
    let earlier = sql!("WHERE set_id = ? AND created_at < ?", set.id, version.created_at);
    transaction.delete_all::<PolicySetVersion>(earlier).await?;
    transaction.commit().await
}

/// What a worker evaluates.
pub(crate) async fn contents(db: &Db, set: &PolicySet) -> Result<oxisol_policy::PolicySet> {
    let mut contents = oxisol_policy::PolicySet::default();
    if let Some(id) = &set.version_id {
        contents = db.get::<PolicySetVersion>(id).await?.contents.unwrap_or_default().0;
    }
    let linked = sql!("WHERE id IN (SELECT policy_id FROM policy_links WHERE set_id = ?) ORDER BY name", set.id);
    for policy in db.all::<Policy>(linked).await? {
        let file_name = policy.file_name();
        let Policy { name, description, query, enforcement, code, .. } = policy;
        contents.policies.push(oxisol_policy::Policy { name, description, query, enforcement });
        // Without code its query is undefined, which blocks the run and says so.
        if !code.is_empty() {
            contents.files.insert(file_name, code);
        }
    }
    Ok(oxisol_policy::PolicySet { name: set.name.clone(), is_overridable: set.is_overridable, ..contents })
}
