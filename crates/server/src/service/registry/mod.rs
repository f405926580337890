//! An organization's private modules. Its members and its runs may install them, and only its owners publish.

pub(crate) mod interface;

use bytes::Bytes;
use jiff::Timestamp;
use oxisol_model::Version;
use serde::Deserialize;

use super::check_name;
use super::vcs::links::Fulfilled;
use crate::App;
use crate::access::{Call, Within};
use crate::error::{Error, Result, ensure};
use crate::store::{Db, Module, ModuleArchive, ModuleVersion, Page, Paged, Sql, new_id, sql};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(crate) struct NewModule {
    pub(crate) name: Option<String>,
    pub(crate) provider: Option<String>,
    pub(crate) registry_name: Option<String>,
}

impl Module {
    /// As the audit log and the pages name it.
    pub(crate) fn title(&self) -> String {
        format!("{}/{}", self.name, self.provider)
    }
}

pub(crate) async fn list(call: &Call, within: &Within, search: Option<&str>, page: Page) -> Result<Paged<Module>> {
    let matching = sql!("WHERE organization_id = ?", within.organization.id);
    let matching = matching.and(search.map(|text| Sql::containing("name || '/' || provider", text)));
    call.db().page(matching, "name, provider", page).await
}

pub(crate) async fn named(call: &Call, organization: &str, name: &str, provider: &str) -> Result<(Module, Within)> {
    let within = call.organization_named(organization).await?;
    let named = sql!("WHERE organization_id = ?", within.organization.id).and(sql!(
        "name = ? AND provider = ?",
        name.to_lowercase(),
        provider.to_lowercase()
    ));
    Ok((call.db().one(named).await?, within))
}

/// The newest first, also those that are not uploaded yet.
pub(crate) async fn versions(db: &Db, module: &Module) -> Result<Vec<ModuleVersion>> {
    let mut versions: Vec<ModuleVersion> = db.all(sql!("WHERE module_id = ?", module.id)).await?;
    versions.sort_by_cached_key(|it| std::cmp::Reverse(Version::parse(&it.version).ok()));
    Ok(versions)
}

pub(crate) async fn version(db: &Db, module: &Module, version: &str) -> Result<ModuleVersion> {
    let version = Version::parse(version).map_err(|_| Error::not_found())?.to_string();
    db.one(sql!("WHERE module_id = ? AND version = ?", module.id, version)).await
}

pub(crate) async fn create(call: &Call, within: &Within, new: NewModule) -> Result<Module> {
    within.permissions.require_owner()?;
    let module = new_module(within, new)?;
    let transaction = call.db().begin().await?;
    transaction.insert(&module).await?;
    call.commit(transaction, within.event("module.create", &module.id, &module.title())).await?;
    Ok(module)
}

pub(super) fn new_module(within: &Within, new: NewModule) -> Result<Module> {
    let is_private = new.registry_name.is_none_or(|name| name == "private");
    ensure(is_private, "Only private modules are supported. Use a public one from its own registry.")?;
    let name = new.name.unwrap_or_default();
    let provider = new.provider.unwrap_or_default();
    // Terraform refuses any other in a source.
    let is_edge = |letter: char| letter.is_ascii_alphanumeric();
    check_name("A module", &name)?;
    let fits = name.len() <= 64 && name.starts_with(is_edge) && name.ends_with(is_edge);
    ensure(fits, "A module's name has at most 64 characters, and starts and ends with a letter or a digit.")?;
    let fits = (1..=64).contains(&provider.len()) && provider.chars().all(is_edge);
    ensure(fits, "A module's provider has 1 to 64 letters and digits, as in aws.")?;
    Ok(Module {
        id: new_id("mod"),
        organization_id: within.organization.id.clone(),
        name: name.to_lowercase(),
        provider: provider.to_lowercase(),
        created_at: Timestamp::now(),
        repository_id: None,
        tag_source: None,
    })
}

/// Clients see it once it is uploaded. One that never was can be begun again.
pub(crate) async fn create_version(call: &Call, module: &Module, within: &Within, text: &str) -> Result<ModuleVersion> {
    within.permissions.require_owner()?;
    super::check_length("A version", text, 128)?;
    let parsed = Version::parse(text).map_err(|why| Error::invalid(format!("{why}, such as 1.2.3.")))?;
    ensure(module.tag_source.is_none(), "The module's versions are its repository's tags. Push a tag.")?;
    let version = new_version(module, &parsed, &call.actor.name);
    let transaction = call.db().begin().await?;
    let unfinished = sql!("WHERE module_id = ? AND version = ? AND is_uploaded = 0", module.id, version.version);
    transaction.delete_all::<ModuleVersion>(unfinished).await?;
    ensure(transaction.insert_if_new(&version).await?, "That version is published already. Publish a new one.")?;
    let detail = format!("{} {}", module.title(), version.version);
    call.commit(transaction, within.event("module.create_version", &version.id, &detail)).await?;
    Ok(version)
}

fn new_version(module: &Module, version: &Version, publisher: &str) -> ModuleVersion {
    ModuleVersion {
        id: new_id("modver"),
        module_id: module.id.clone(),
        version: version.to_string(),
        is_uploaded: false,
        created_by: publisher.into(),
        created_at: Timestamp::now(),
    }
}

/// Does nothing if the module has that version.
pub(super) async fn add_whole_version(
    app: &App,
    transaction: &Db,
    module: &Module,
    version: &Version,
    publisher: &str,
    archive: &[u8],
) -> Result<()> {
    let version = ModuleVersion { is_uploaded: true, ..new_version(module, version, publisher) };
    if transaction.insert_if_new(&version).await? {
        transaction.insert(&ModuleArchive { sealed: app.keys.seal(&version.id, archive)?, id: version.id }).await?;
    }
    Ok(())
}

/// For the holder of the version's upload link.
pub(crate) async fn upload(app: &App, id: &str, archive: Bytes) -> Result<()> {
    interface::read(archive.clone()).await?;
    let stored = ModuleArchive { id: id.into(), sealed: app.keys.seal(id, &archive)? };
    let transaction = app.db.begin().await?;
    let mut version: ModuleVersion = transaction.lock(id).await?;
    if version.is_uploaded {
        drop(transaction);
        // A client repeats an upload whose answer was lost.
        let is_repeat = download(app, id).await? == archive;
        return if is_repeat { Ok(()) } else { Err(Error::conflict("The version is uploaded already.")) };
    }
    version.is_uploaded = true;
    transaction.update(&version).await?;
    transaction.insert(&stored).await?;
    transaction.commit().await
}

pub(crate) async fn download(app: &App, id: &str) -> Result<Bytes> {
    Ok(app.keys.open(id, &app.db.get::<ModuleArchive>(id).await?.sealed)?.into())
}

pub(crate) async fn delete(call: &Call, module: &Module, within: &Within) -> Result<()> {
    within.permissions.require_owner()?;
    let transaction = call.db().begin().await?;
    transaction.delete::<Module>(&module.id).await?;
    call.commit(transaction, within.event("module.delete", &module.id, &module.title())).await?;
    Fulfilled { left: module.repository_id.clone(), joined: None }.announce(call).await;
    Ok(())
}

pub(crate) async fn delete_version(call: &Call, module: &Module, within: &Within, text: &str) -> Result<()> {
    within.permissions.require_owner()?;
    let version = version(call.db(), module, text).await?;
    let transaction = call.db().begin().await?;
    transaction.delete::<ModuleVersion>(&version.id).await?;
    let detail = format!("{} {}", module.title(), version.version);
    call.commit(transaction, within.event("module.delete_version", &version.id, &detail)).await
}
