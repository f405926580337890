//! Finds the root modules of a repository, and makes a workspace for each.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use bytes::Bytes;
use oxisol_worker::survey::{Affected, Follower, FoundRoot};
use tokio::sync::OnceCell;

use super::impact;
use super::links::{Target, Wish};
use crate::access::{Call, Within};
use crate::error::{Error, Result};
use crate::recent::Recent;
use crate::service::sharing::{self, Edit};
use crate::service::variables::{self, Owner};
use crate::service::{archives, workspaces};
use crate::store::{Category, Db, Role, Workspace, sql};

/// By connection, repository and commit. A form draws its page again before it acts.
pub(crate) type Surveyed = Recent<OnceCell<Vec<OfferedRoot>>, 8>;

pub(crate) struct Offer {
    target: Arc<Target>,
    /// Each comes after those that it needs.
    pub(crate) roots: Vec<OfferedRoot>,
}

#[derive(Clone)]
pub(crate) struct OfferedRoot {
    pub(crate) root: FoundRoot,
    pub(crate) suggested_name: String,
    /// The names of the roots whose workspaces it would read, under their suggested names.
    pub(crate) needs: Vec<String>,
    /// The workspace that it has already.
    pub(crate) workspace: Option<Workspace>,
}

pub(crate) async fn find(
    call: &Call,
    within: &Within,
    token_id: &str,
    identifier: &str,
    branch: &str,
) -> Result<Offer> {
    if !within.permissions.may_add_workspaces() {
        return Err(Error::forbidden("That needs the admin role in a project."));
    }
    let target = Target::new(call, within, token_id, identifier, branch).await?;
    let look = || async {
        let archive = target.reached.remote.archive(&target.head.sha, call.app.settings.upload_limit).await;
        let archive =
            archives::repack(archive.map_err(|error| Error::from(error).about(identifier))?, "").await?.archive;
        let surveyed = survey(call, within, archive.into(), identifier).await;
        surveyed.map_err(|why| Error::invalid(format!("The root modules cannot be found. {why}")))
    };
    let slot = call.app.surveyed.get(&format!("{} {identifier} {}", target.reached.connection.id, target.head.sha));
    let mut roots = slot.get_or_try_init(look).await?.clone();
    let by_folder = workspaces_by_folder(call.db(), &target).await?;
    for OfferedRoot { root, suggested_name, workspace, .. } in &mut roots {
        // Roots that share a folder are told apart by their names.
        let is_own = |workspace: &&Workspace| root.name == root.folder || workspace.name == *suggested_name;
        *workspace = by_folder.get(&root.folder).into_iter().flatten().find(is_own).cloned();
    }
    Ok(Offer { target: target.into(), roots })
}

/// A root with no `cloud` block gets its state only with its workspace. So a second survey finds which root reads which.
async fn survey(call: &Call, within: &Within, archive: Bytes, identifier: &str) -> Result<Vec<OfferedRoot>, String> {
    let roots = call.app.surveyor.as_ref()?.roots(archive.clone()).await?;
    let mut taken = HashSet::new();
    let mut followers = Vec::new();
    for (position, root) in roots.iter().enumerate() {
        let mut name = suggest_name(root, identifier);
        if !taken.insert(name.to_lowercase()) {
            name += &format!("-{position}");
        }
        followers.push(Follower {
            name,
            working_directory: root.folder.clone(),
            variable_files: root.variable_files.clone(),
            is_touched: Some(true),
            ..Follower::default()
        });
    }
    let change = impact::change_in(&call.base, &within.organization, followers);
    let offer = |Affected { position, needs }| OfferedRoot {
        root: roots[position].clone(),
        suggested_name: change.workspaces[position].name.clone(),
        needs: needs.into_iter().map(|needed| roots[needed].name.clone()).collect(),
        workspace: None,
    };
    Ok(impact::survey(&call.app, archive, &change).await?.affected.into_iter().map(offer).collect())
}

fn suggest_name(root: &FoundRoot, identifier: &str) -> String {
    let own = if root.name == "." { identifier.rsplit('/').next().unwrap_or_default() } else { &root.name };
    root.workspace
        .as_deref()
        .unwrap_or(own)
        .replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_', "-")
}

/// Those that follow the branch.
async fn workspaces_by_folder(db: &Db, target: &Target) -> Result<HashMap<String, Vec<Workspace>>> {
    let description = &target.reached.description;
    let same = sql!("SELECT id FROM repositories WHERE connection_id = ?", target.reached.connection.id)
        .and(sql!("identifier = ?", description.identifier));
    let mut by_folder = HashMap::<_, Vec<_>>::new();
    for workspace in db.all::<Workspace>(sql!("WHERE repository_id IN (").then(same).then(sql!(")"))).await? {
        let branch = workspace.link().map(|link| link.branch.as_str()).filter(|branch| !branch.is_empty());
        if branch.unwrap_or(&description.default_branch) == target.branch {
            let folder = workspace.working_directory.trim_start_matches("./").trim_matches('/');
            by_folder.entry(if folder.is_empty() { "." } else { folder }.to_owned()).or_default().push(workspace);
        }
    }
    Ok(by_folder)
}

/// `names` has a name for each root that is to get a workspace. Each may read the states that its configuration reads.
pub(crate) async fn create(
    call: &Call,
    within: &Within,
    offer: Offer,
    project_id: Option<String>,
    mut names: HashMap<String, String>,
) -> Result<()> {
    let mut by_root = HashMap::<String, Workspace>::new();
    for OfferedRoot { root, needs, workspace, .. } in offer.roots {
        if let Some(workspace) = workspace {
            by_root.insert(root.name, workspace);
            continue;
        }
        let Some(name) = names.remove(&root.name) else { continue };
        let changes = workspaces::Changes {
            name: Some(name.clone()),
            project_id: project_id.clone(),
            working_directory: Some(if root.folder == "." { String::new() } else { root.folder }),
            vcs_repo: Wish::Set(offer.target.clone()),
            ..Default::default()
        };
        let created = workspaces::create(call, within, changes).await;
        let workspace = created.map_err(|error| Error { detail: format!("{name}: {error}"), ..error })?;
        add_variable_files(call, &workspace, &root.variable_files).await?;
        for upstream in needs.iter().filter_map(|name| by_root.get(name)) {
            if within.permissions.role_in(upstream) == Some(Role::Admin) {
                sharing::edit(call, &upstream.id, Edit::Add, vec![workspace.id.clone()]).await?;
            }
        }
        by_root.insert(root.name, workspace);
    }
    Ok(())
}

async fn add_variable_files(call: &Call, workspace: &Workspace, files: &[String]) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let flags = Vec::from_iter(files.iter().map(|file| format!("-var-file={file}")));
    let value = shlex::try_join(flags.iter().map(String::as_str)).map_err(|error| Error::invalid(error.to_string()))?;
    let changes = variables::Changes {
        key: Some("TF_CLI_ARGS_plan".into()),
        value: Some(value),
        category: Some(Category::Env),
        ..Default::default()
    };
    variables::create(call, Owner::Workspace(&workspace.id), changes).await.map(drop)
}
