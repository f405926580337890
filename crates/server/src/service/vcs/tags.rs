//! Publishes a repository's tags as the versions of a module.

use oxisol_model::Version;
use oxisol_vcs::Tag;
use serde::Deserialize;

use super::hosts::Session;
use super::links::{self, Fulfilled};
use super::polling;
use super::repositories::Reached;
use crate::access::{Call, Within};
use crate::error::{Error, Result, ensure};
use crate::service::archives::{self, LARGEST_ARCHIVE};
use crate::service::check_length;
use crate::service::registry::{self, NewModule, interface};
use crate::store::{Json, Module, TagSource, sql};

/// Pull requests of the same repository need not wait for a long history.
const MOST_IN_A_SYNC: usize = 10;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct NewSource {
    pub(crate) vcs_repo: Repository,
    #[serde(alias = "module-name")]
    pub(crate) name: Option<String>,
    #[serde(alias = "module-provider")]
    pub(crate) provider: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct Repository {
    #[serde(flatten)]
    pub(crate) link: links::Changes,
    pub(crate) tag_prefix: Option<String>,
    pub(crate) source_directory: Option<String>,
}

pub(crate) async fn create_module(call: &Call, within: &Within, new: NewSource) -> Result<Module> {
    within.permissions.require_owner()?;
    let Repository { link, tag_prefix, source_directory } = new.vcs_repo;
    link.refuse_unsupported()?;
    ensure(
        link.branch.is_none_or(|branch| branch.is_empty()),
        "A module is published from tags, and not from a branch.",
    )?;
    let tag_prefix = tag_prefix.unwrap_or_default();
    let folder = source_directory.unwrap_or_default().trim_start_matches("./").trim_matches('/').to_owned();
    check_length("A tag prefix with a folder", &format!("{tag_prefix}{folder}"), 1024)?;
    let identifier = link.identifier.unwrap_or_default();
    let reached = Reached::new(call, within, &link.oauth_token_id.unwrap_or_default(), &identifier).await?;

    let conventional = identifier.rsplit('/').next().and_then(|name| name.strip_prefix("terraform-")?.split_once('-'));
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let name = given(new.name).or(conventional.map(|(_, name)| name.into()));
    let provider = given(new.provider).or(conventional.map(|(provider, _)| provider.into()));
    let is_named = name.is_some() && provider.is_some();
    ensure(is_named, "Give the module's name and provider, or name its repository terraform-PROVIDER-NAME.")?;
    let mut module = registry::new_module(within, NewModule { name, provider, registry_name: None })?;

    let transaction = call.db().begin().await?;
    let repository = reached.keep(call, within, &transaction).await?;
    let connection_id = repository.connection_id;
    let source =
        TagSource { connection_id, identifier, url: repository.url, tag_prefix, folder, seen: Default::default() };
    module.tag_source = Some(Json(source));
    module.repository_id = Some(repository.id.clone());
    transaction.insert(&module).await?;
    call.commit(transaction, within.event("module.create", &module.id, &module.title())).await?;
    Fulfilled { left: None, joined: Some(repository.id) }.announce(call).await;
    Ok(module)
}

/// A tag is dealt with once. So moving it changes no version, and a deleted version does not come back.
pub(super) async fn publish_new(session: &Session<'_>) -> Result<()> {
    let db = &session.app.db;
    let modules: Vec<Module> = db.all(sql!("WHERE repository_id = ?", session.repository.id)).await?;
    if modules.is_empty() {
        return Ok(());
    }
    let tags = session.remote.tags().await?;
    let mut new = Vec::new();
    for module in &modules {
        let Some(Json(source)) = &module.tag_source else { continue };
        for tag in tags.iter().filter(|tag| !source.seen.contains_key(&tag.name)) {
            if let Some(version) = tag.name.strip_prefix(&source.tag_prefix).and_then(whole_version) {
                new.push((version, tag, module, source));
            }
        }
    }
    // The newest versions are the ones that people wait for.
    new.sort_by(|(one, ..), (other, ..)| other.cmp(one));
    for (version, tag, module, source) in new.iter().take(MOST_IN_A_SYNC) {
        publish(session, module, source, tag, version).await?;
    }
    if new.len() > MOST_IN_A_SYNC {
        polling::ask_soon(db, &session.repository.id).await?;
    }
    Ok(())
}

/// A tag such as `v1` is usually moved from one release to the next, and so is no version.
fn whole_version(text: &str) -> Option<Version> {
    let numbers = text.split(['-', '+']).next()?;
    if numbers.split('.').count() == 3 { Version::parse(text).ok() } else { None }
}

async fn publish(
    session: &Session<'_>,
    module: &Module,
    source: &TagSource,
    tag: &Tag,
    version: &Version,
) -> Result<()> {
    let app = session.app;
    let fetch = async {
        let whole = session.remote.archive(&tag.sha, app.settings.upload_limit).await?;
        let archive = bytes::Bytes::from(archives::repack(whole, &source.folder).await?.archive);
        ensure(archive.len() <= LARGEST_ARCHIVE, &format!("A module is at most {} MiB.", LARGEST_ARCHIVE >> 20))?;
        interface::read(archive.clone()).await?;
        Ok::<_, Error>(archive)
    };
    let fetched = fetch.await;
    let transaction = app.db.begin().await?;
    let mut module: Module = transaction.lock(&module.id).await?;
    let refusal = match fetched {
        Ok(archive) => {
            let publisher = format!("the tag {}", tag.name);
            registry::add_whole_version(app, &transaction, &module, version, &publisher, &archive).await?;
            None
        }
        Err(error) if error.status.is_server_error() => return Err(error),
        Err(error) => Some(error.detail),
    };
    if let Some(Json(source)) = &mut module.tag_source {
        source.seen.insert(tag.name.clone(), refusal);
    }
    transaction.update(&module).await?;
    transaction.commit().await
}
