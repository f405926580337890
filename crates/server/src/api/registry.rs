//! Publishing modules, and the registry protocol by which clients install them.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::StatusCode;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};

use super::prelude::*;
use crate::App;
use crate::access::Purpose;
use crate::service::archives::LARGEST_ARCHIVE;
use crate::service::registry;
use crate::service::vcs::{connections, tags};
use crate::store::{Module, ModuleVersion};

/// The parts of a path that name a module. A private module's namespace is its organization.
#[derive(Deserialize)]
pub(super) struct Address {
    organization: String,
    module: String,
    provider: String,
    #[serde(default)]
    version: String,
}

#[derive(Deserialize)]
struct NewVersion {
    #[serde(default)]
    version: String,
}

impl Address {
    async fn find(&self, call: &Call) -> Result<(Module, Within)> {
        registry::named(call, &self.organization, &self.module, &self.provider).await
    }
}

fn status_of(version: &ModuleVersion) -> &'static str {
    if version.is_uploaded { "ok" } else { "pending" }
}

async fn show(call: &Call, module: &Module, within: &Within) -> Result<Resource<Value, wire::InOrganization>> {
    let versions = registry::versions(call.db(), module).await?;
    let statuses = versions.iter().map(|it| json!({ "version": it.version, "status": status_of(it) }));
    let mut attributes = json!({
        "name": module.name,
        "provider": module.provider,
        "namespace": within.organization.name,
        "registry-name": "private",
        "status": if versions.iter().any(|it| it.is_uploaded) { "setup_complete" } else { "pending" },
        "version-statuses": Value::from_iter(statuses),
        "created-at": Time(module.created_at),
        "permissions": { "can-delete": within.permissions.is_owner, "can-resync": false, "can-retry": false },
    });
    if let Some(source) = module.tag_source.as_ref().map(|source| &source.0) {
        attributes["publishing-mechanism"] = "git_tag".into();
        attributes["vcs-repo"] = json!({
            "identifier": source.identifier,
            "display-identifier": source.identifier,
            "oauth-token-id": connections::token_id(&source.connection_id),
            "repository-http-url": source.url,
            "branch": "",
            "tags": true,
            "tag-prefix": source.tag_prefix,
            "source-directory": source.folder,
        });
    }
    let relationships = wire::InOrganization { organization: super::organizations::relationship(within) };
    Ok(Resource::with_relationships(ResourceType::RegistryModules, &module.id, attributes, relationships))
}

fn show_version(version: &ModuleVersion) -> Resource<Value, Value> {
    let attributes = json!({
        "version": version.version,
        "source": super::API_SOURCE,
        "status": status_of(version),
        "created-at": Time(version.created_at),
    });
    let relationships = json!({ "registry-module": ToOne::new(ResourceType::RegistryModules, &version.module_id) });
    Resource::with_relationships(ResourceType::RegistryModuleVersions, &version.id, attributes, relationships)
}

pub(super) async fn list(call: Call, Path(organization): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&organization).await?;
    let found = registry::list(&call, &within, query.get("q"), query.page()?).await?;
    let mut shown = Vec::new();
    for module in &found.items {
        shown.push(show(&call, module, &within).await?);
    }
    ok(page_of(shown, found.page, found.total))
}

pub(super) async fn create(call: Call, Path(organization): Path<String>, mut given: Given) -> Answer {
    let within = call.organization_named(&organization).await?;
    let module = registry::create(&call, &within, given.attributes()?).await?;
    created(show(&call, &module, &within).await?)
}

pub(super) async fn create_from_tags(call: Call, Path(organization): Path<String>, mut given: Given) -> Answer {
    let within = call.organization_named(&organization).await?;
    let module = tags::create_module(&call, &within, given.attributes()?).await?;
    created(show(&call, &module, &within).await?)
}

/// The older route, which knows the organization only by the connection.
pub(super) async fn create_by_token(call: Call, mut given: Given) -> Answer {
    let new: tags::NewSource = given.attributes()?;
    let token_id = new.vcs_repo.link.oauth_token_id.as_deref().unwrap_or_default();
    let (_, within) = connections::get(&call, &connections::id_of_token(token_id)).await?;
    let module = tags::create_module(&call, &within, new).await?;
    created(show(&call, &module, &within).await?)
}

pub(super) async fn read(call: Call, Path(address): Path<Address>) -> Answer {
    let (module, within) = address.find(&call).await?;
    ok(show(&call, &module, &within).await?)
}

pub(super) async fn delete(call: Call, Path(address): Path<Address>) -> Answer {
    let (module, within) = address.find(&call).await?;
    registry::delete(&call, &module, &within).await.map(no_content)
}

/// Only its creator gets the upload link.
pub(super) async fn create_version(call: Call, Path(address): Path<Address>, mut given: Given) -> Answer {
    let (module, within) = address.find(&call).await?;
    let NewVersion { version } = given.attributes()?;
    let mut shown = show_version(&registry::create_version(&call, &module, &within, &version).await?);
    let upload = call.app.links.url(&call.base, Purpose::ModuleUpload, &shown.id);
    shown.links = Some(wire::Links { upload, ..wire::Links::default() });
    created(shown)
}

pub(super) async fn read_version(call: Call, Path(address): Path<Address>, query: Query) -> Answer {
    let (module, _) = address.find(&call).await?;
    ok(show_version(&registry::version(call.db(), &module, query.required("module_version")?).await?))
}

pub(super) async fn delete_version(call: Call, Path(address): Path<Address>) -> Answer {
    let (module, within) = address.find(&call).await?;
    registry::delete_version(&call, &module, &within, &address.version).await.map(no_content)
}

pub(super) async fn upload(State(app): State<Arc<App>>, Path(link): Path<String>, body: Body) -> Result<()> {
    let id = app.links.open(Purpose::ModuleUpload, &link)?;
    registry::upload(&app, id, super::read_body(body, LARGEST_ARCHIVE).await?).await
}

pub(super) async fn installable(call: Call, Path(address): Path<Address>) -> Result<Json<Value>> {
    let (module, _) = address.find(&call).await?;
    let mut versions = registry::versions(call.db(), &module).await?;
    versions.retain(|it| it.is_uploaded);
    let versions = Value::from_iter(versions.iter().map(|it| json!({ "version": it.version })));
    Ok(Json(json!({ "modules": [{ "versions": versions }] })))
}

/// Clients send no token to the address that this gives.
pub(super) async fn locate(call: Call, Path(address): Path<Address>) -> Answer {
    let (module, _) = address.find(&call).await?;
    let version = registry::version(call.db(), &module, &address.version).await?;
    let url = call.app.links.url(&call.base, Purpose::ModuleDownload, &version.id);
    Ok((StatusCode::NO_CONTENT, [("x-terraform-get", format!("{url}?archive=tar.gz"))]).into_response())
}

pub(super) async fn download(State(app): State<Arc<App>>, Path(link): Path<String>) -> Result<Bytes> {
    registry::download(&app, app.links.open(Purpose::ModuleDownload, &link)?).await
}
