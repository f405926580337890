//! The `azurerm` backend: blobs in a container, each locked by a lease on itself.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
use bytes::Bytes;
use oxisol_model::BlockSchema;
use oxisol_net::azure::{Account, BlobRequest, Headers};
use oxisol_net::{Arguments, Response, block_on, optional_arguments as optional, urls};
use oxisol_value::Type;

use super::check_holder;
use crate::backend_type::BackendType;
use crate::store::Workspaces;
use crate::{DEFAULT_WORKSPACE, LockError, LockInfo, Result, StateStore};

/// Holds the lock's description, in base64.
const LOCK_HEADER: &str = "x-ms-meta-terraformlockid";

pub(super) const TYPE: BackendType = BackendType {
    name: "azurerm",
    schema,
    // The last three of each list are new in OpenTofu 1.12. Without them, the hash is one that 1.11 accepts too.
    only_terraform: "ado_pipeline_service_connection_id lookup_blob_endpoint \
                     ado_service_connection_id customer_provided_key encryption_scope",
    only_opentofu: "timeout_seconds ado_service_connection_id customer_provided_key encryption_scope",
    configure: |context, values| configure(&Arguments::new(context, "azurerm backend", values.clone())),
};

#[derive(Clone)]
struct Blob {
    account: Arc<Account>,
    container: String,
    /// Of the default workspace; in a store, of its own.
    key: String,
    takes_snapshots: bool,
    /// These ask for the service's own encryption, with the user's key or scope.
    read_headers: Headers,
    write_headers: Headers,
    lease: Option<String>,
}

fn schema() -> BlockSchema {
    let texts = "storage_account_name container_name key resource_group_name subscription_id tenant_id environment \
                 metadata_host endpoint access_key sas_token client_id client_id_file_path client_secret \
                 client_secret_file_path client_certificate client_certificate_password client_certificate_path \
                 msi_endpoint oidc_request_token oidc_request_url oidc_token oidc_token_file_path \
                 ado_pipeline_service_connection_id ado_service_connection_id customer_provided_key encryption_scope";
    let flags = "snapshot lookup_blob_endpoint use_azuread_auth use_cli use_msi use_oidc use_aks_workload_identity";
    let members =
        [optional(Type::String, texts), optional(Type::Bool, flags), optional(Type::Number, "timeout_seconds")];
    BlockSchema::new(members.concat())
}

fn configure(arguments: &Arguments) -> Result<Box<dyn Workspaces>> {
    let key = arguments.required("key", &[])?;
    // URLs fold such steps away, so another blob would be meant.
    if key.split('/').any(|step| matches!(step, "." | "..")) {
        return Err(arguments.invalid("key", "cannot hold \".\" or \"..\" as a step"));
    }
    arguments.exclusive("ado_service_connection_id", "ado_pipeline_service_connection_id")?;
    let account = Account::new(arguments)?;
    let (read_headers, write_headers) = account.encryption_headers()?;
    Ok(Box::new(Blob {
        account: Arc::new(account),
        read_headers,
        write_headers,
        container: arguments.required("container_name", &[])?,
        key,
        takes_snapshots: arguments.flag("snapshot", &["ARM_SNAPSHOT"])?,
        lease: None,
    }))
}

impl Blob {
    fn at(&self, workspace: &str) -> Self {
        let key =
            if workspace == DEFAULT_WORKSPACE { self.key.clone() } else { format!("{}env:{workspace}", self.key) };
        Self { key, ..self.clone() }
    }

    /// `part` is the part of the blob that is meant, if not its content.
    fn send(&self, method: &str, part: Option<&str>, mut headers: Headers, body: Bytes) -> Result<Response> {
        // The content and the metadata are encrypted. Leases and deletions take no key.
        match (method, part) {
            ("GET" | "HEAD", _) => headers.extend(self.read_headers.clone()),
            ("PUT", None | Some("metadata" | "snapshot")) => headers.extend(self.write_headers.clone()),
            _ => {}
        }
        let path = urls::escape_path(&format!("{}/{}", self.container, self.key));
        let query = part.map(|part| ("comp", part));
        block_on(self.account.send(&BlobRequest { method, path: &path, query: query.as_slice(), headers, body }))
    }

    fn put(&self, mut headers: Headers, body: Bytes) -> Result<Response> {
        headers.extend([header("x-ms-blob-type", "BlockBlob"), header("content-type", "application/json")]);
        self.send("PUT", None, headers, body)
    }

    /// The headers that hold the blob's metadata, which every write replaces; `None` where there is no blob.
    fn metadata(&self) -> Result<Option<Headers>> {
        let response = self.send("HEAD", None, Headers::new(), Bytes::new())?;
        if response.code() == "BlobNotFound" {
            return Ok(None);
        }
        Ok(Some(response.success()?.headers_under("x-ms-meta-").into_iter().collect()))
    }

    fn holder(&self) -> Result<Option<Box<LockInfo>>> {
        let text = self.metadata()?.unwrap_or_default().remove(LOCK_HEADER);
        Ok(text.and_then(|text| LockInfo::from_json(&BASE64.decode(text).ok()?)))
    }

    fn describe_lock(&self, lease: &str, info: Option<&LockInfo>) -> Result<()> {
        let mut headers = self.metadata()?.unwrap_or_default();
        headers.remove(LOCK_HEADER);
        if let Some(info) = info {
            headers.insert(LOCK_HEADER.into(), BASE64.encode(info.to_json()));
        }
        headers.insert("x-ms-lease-id".into(), lease.into());
        self.send("PUT", Some("metadata"), headers, Bytes::new())?.success().map(drop)
    }

    fn release_lease(&self, lease: &str) -> Result<()> {
        let headers = [header("x-ms-lease-action", "release"), header("x-ms-lease-id", lease)];
        self.send("PUT", Some("lease"), headers.into(), Bytes::new())?.success().map(drop)
    }
}

fn header(name: &str, value: &str) -> (String, String) {
    (name.to_owned(), value.to_owned())
}

impl Workspaces for Blob {
    fn list(&self) -> Result<Vec<String>> {
        let prefix = format!("{}env:", self.key);
        let container = urls::escape(&self.container);
        let mut names = Vec::new();
        let mut next: Option<String> = None;
        loop {
            let mut query = vec![("restype", "container"), ("comp", "list"), ("prefix", &prefix)];
            if let Some(marker) = &next {
                query.push(("marker", marker));
            }
            let request = BlobRequest { method: "GET", path: &container, query: &query, ..BlobRequest::default() };
            let response = block_on(self.account.send(&request))?.success()?;
            let blobs = response.elements("Name");
            let found = blobs.iter().filter_map(|blob| blob.strip_prefix(&prefix)).filter(|name| !name.contains('/'));
            names.extend(found.map(String::from));
            next = response.element("NextMarker");
            if next.is_none() {
                return Ok(names);
            }
        }
    }

    fn store(&self, workspace: &str) -> Result<Box<dyn StateStore>> {
        Ok(Box::new(self.at(workspace)))
    }

    fn delete(&self, workspace: &str) -> Result<()> {
        let headers = [header("x-ms-delete-snapshots", "include")];
        let response = self.at(workspace).send("DELETE", None, headers.into(), Bytes::new())?;
        if response.code() == "BlobNotFound" { Ok(()) } else { response.success().map(drop) }
    }
}

impl StateStore for Blob {
    fn location(&self) -> String {
        format!("azurerm://{}/{}/{}", self.account.name(), self.container, self.key)
    }

    fn read(&mut self) -> Result<Option<Bytes>> {
        let response = self.send("GET", None, Headers::new(), Bytes::new())?;
        if response.status == 404 && response.code() == "BlobNotFound" {
            return Ok(None);
        }
        // Taking the lock makes an empty blob.
        Ok(Some(response.success()?.body).filter(|body| !body.is_empty()))
    }

    fn write(&mut self, bytes: Bytes) -> Result<()> {
        let mut lease = Headers::new();
        if let Some(id) = &self.lease {
            lease.insert("x-ms-lease-id".into(), id.clone());
        }
        let metadata = self.metadata()?;
        if self.takes_snapshots && metadata.is_some() {
            self.send("PUT", Some("snapshot"), lease.clone(), Bytes::new())?.success()?;
        }
        let mut headers = metadata.unwrap_or_default();
        headers.extend(lease);
        self.put(headers, bytes)?.success().map(drop)
    }

    fn lock(&mut self, info: &LockInfo) -> Result<(), LockError> {
        if self.metadata()?.is_none() {
            let response = self.put([header("if-none-match", "*")].into(), Bytes::new())?;
            // Someone else made it first.
            if !matches!(response.status, 409 | 412) {
                response.success()?;
            }
        }
        let headers =
            [("x-ms-lease-action", "acquire"), ("x-ms-lease-duration", "-1"), ("x-ms-proposed-lease-id", &info.id)];
        let response =
            self.send("PUT", Some("lease"), headers.map(|(name, it)| header(name, it)).into(), Bytes::new())?;
        if response.status == 409 {
            return Err(LockError::Held(self.holder()?));
        }
        response.success()?;
        if let Err(error) = self.describe_lock(&info.id, Some(info)) {
            let _ = self.release_lease(&info.id);
            return Err(error.into());
        }
        self.lease = Some(info.id.clone());
        Ok(())
    }

    fn unlock(&mut self) -> Result<()> {
        let Some(lease) = self.lease.take() else { return Ok(()) };
        self.describe_lock(&lease, None)?;
        self.release_lease(&lease)
    }

    fn adopt_lock(&mut self, id: &str, holder: Option<&LockInfo>) -> Result<()> {
        // With no description, the service itself still checks the lease's id.
        if holder.is_some() {
            check_holder(holder, id)?;
        }
        self.lease = Some(id.to_owned());
        Ok(())
    }

    fn force_unlock(&mut self, id: &str) -> Result<()> {
        let holder = self.holder()?;
        self.adopt_lock(id, holder.as_deref())?;
        self.unlock()
    }
}
