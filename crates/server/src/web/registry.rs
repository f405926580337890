//! An organization's private modules.

use super::connections;
use super::form::Choice;
use super::prelude::*;
use crate::access::Within;
use crate::service::registry;
use crate::service::registry::interface::{self, Interface};
use crate::service::vcs::{links, tags};
use crate::store::{Module, ModuleVersion};

#[derive(Template)]
#[template(path = "modules.html")]
struct List<'a> {
    visit: &'a Visit,
    modules: Paged<Module>,
    /// Empty for one who may not publish.
    connections: Vec<Choice>,
}

#[derive(Template)]
#[template(path = "module.html")]
struct One<'a> {
    visit: &'a Visit,
    within: &'a Within,
    module: &'a Module,
    /// The uploaded ones, the newest first.
    versions: &'a [ModuleVersion],
    shown: Option<(&'a ModuleVersion, Interface)>,
}

pub(super) async fn list(visit: &Visit) -> Result<Response> {
    let (call, within) = visit.organization().await?;
    let modules = registry::list(call, &within, visit.search(), visit.page()?).await?;
    let mut connections = Vec::new();
    if within.permissions.is_owner {
        connections = connections::choices(call, &within).await?;
    }
    Frame::organization("Modules", &within).around(visit, &List { visit, modules, connections })
}

pub(super) async fn create(visit: &Visit) -> Result<Done> {
    let (call, within) = visit.organization().await?;
    let link = links::Changes {
        oauth_token_id: visit.line("connection"),
        identifier: visit.line("repository"),
        ..Default::default()
    };
    let vcs_repo = tags::Repository { link, tag_prefix: visit.line("prefix"), source_directory: visit.line("folder") };
    let new = tags::NewSource { vcs_repo, name: visit.line("name"), provider: visit.line("provider") };
    Ok(visit.to_child(&tags::create_module(call, &within, new).await?.title()))
}

async fn find(visit: &Visit) -> Result<(Module, Within)> {
    registry::named(visit.call()?, visit.part("organization"), visit.part("module"), visit.part("provider")).await
}

pub(super) async fn show(visit: &Visit) -> Result<Response> {
    let (module, within) = find(visit).await?;
    let mut versions = registry::versions(&visit.app.db, &module).await?;
    versions.retain(|version| version.is_uploaded);
    let mut shown = None;
    if let Some(version) = versions.iter().find(|it| it.version == visit.asked("version")).or(versions.first()) {
        shown = Some((version, interface::read(registry::download(&visit.app, &version.id).await?).await?));
    }
    let page = One { visit, within: &within, module: &module, versions: &versions, shown };
    Frame::organization(&module.title(), &within).around(visit, &page)
}

pub(super) async fn delete_version(visit: &Visit) -> Result<Done> {
    let (module, within) = find(visit).await?;
    registry::delete_version(visit.call()?, &module, &within, visit.part("version")).await?;
    Ok(Done::To(visit.path.clone()))
}

pub(super) async fn delete(visit: &Visit) -> Result<Done> {
    let (module, within) = find(visit).await?;
    registry::delete(visit.call()?, &module, &within).await?;
    Ok(Done::To(format!("{}/registry/modules", parts::organization_url(&within))))
}
