//! The `gcs` backend: objects in Google Cloud Storage, locked by an object that only one writer can create.

use std::sync::Arc;

use bytes::Bytes;
use oxisol_model::BlockSchema;
use oxisol_net::google::Bucket;
use oxisol_net::{Arguments, block_on, optional_arguments as optional};
use oxisol_value::Type;

use super::check_holder;
use crate::backend_type::BackendType;
use crate::store::Workspaces;
use crate::{LockError, LockInfo, Result, StateStore};

pub(super) const TYPE: BackendType = BackendType {
    name: "gcs",
    schema,
    only_terraform: "",
    only_opentofu: "universe_domain",
    configure: |context, values| configure(&Arguments::new(context, "gcs backend", values.clone())),
};

struct Gcs {
    bucket: Arc<Bucket>,
    /// Empty, or ending in a slash.
    prefix: String,
}

struct Store {
    bucket: Arc<Bucket>,
    /// The names of the two objects. As in Terraform, the customer's encryption key covers only the state.
    state: String,
    lock: String,
    held: Option<String>,
}

fn schema() -> BlockSchema {
    let texts = "bucket prefix credentials access_token impersonate_service_account encryption_key kms_encryption_key \
                 storage_custom_endpoint universe_domain";
    let delegates = optional(Type::list(Type::String), "impersonate_service_account_delegates");
    BlockSchema::new([optional(Type::String, texts), delegates].concat())
}

fn configure(arguments: &Arguments) -> Result<Box<dyn Workspaces>> {
    let prefix = arguments.text("prefix", &[]).unwrap_or_default();
    let prefix = prefix.split('/').filter(|step| !matches!(*step, "" | ".")).map(|step| format!("{step}/")).collect();
    Ok(Box::new(Gcs { bucket: Arc::new(Bucket::new(arguments)?), prefix }))
}

impl Gcs {
    fn object(&self, workspace: &str, extension: &str) -> String {
        format!("{}{workspace}.{extension}", self.prefix)
    }
}

impl Workspaces for Gcs {
    fn list(&self) -> Result<Vec<String>> {
        let objects = block_on(self.bucket.list(&[("delimiter", "/"), ("prefix", &self.prefix)]))?;
        let names = objects.iter().filter_map(|name| name.strip_prefix(&self.prefix)?.strip_suffix(".tfstate"));
        Ok(names.map(String::from).collect())
    }

    fn store(&self, workspace: &str) -> Result<Box<dyn StateStore>> {
        Ok(Box::new(Store {
            bucket: self.bucket.clone(),
            state: self.object(workspace, "tfstate"),
            lock: self.object(workspace, "tflock"),
            held: None,
        }))
    }

    fn delete(&self, workspace: &str) -> Result<()> {
        block_on(self.bucket.delete(&self.object(workspace, "tfstate"), None))
    }
}

impl Store {
    /// Fails unless the lock has this id. Gives the generation of its object, where the server tells.
    fn check_lock(&self, id: &str) -> Result<Option<String>> {
        let object = block_on(self.bucket.get(&self.lock))?;
        let holder = object.as_ref().and_then(|object| LockInfo::from_json(&object.bytes));
        let generation = object.map(|object| object.generation).filter(|generation| !generation.is_empty());
        // Terraform shows the generation as the lock's id, so either will do.
        if generation.as_deref() != Some(id) {
            check_holder(holder.as_deref(), id)?;
        }
        Ok(generation)
    }
}

impl StateStore for Store {
    fn location(&self) -> String {
        format!("gs://{}/{}", self.bucket.name(), self.state)
    }

    fn read(&mut self) -> Result<Option<Bytes>> {
        let object = block_on(self.bucket.get_encrypted(&self.state))?;
        Ok(object.map(|object| object.bytes).filter(|bytes| !bytes.is_empty()))
    }

    fn write(&mut self, bytes: Bytes) -> Result<()> {
        block_on(self.bucket.put_encrypted(&self.state, bytes))
    }

    fn lock(&mut self, info: &LockInfo) -> Result<(), LockError> {
        if !block_on(self.bucket.put_if_absent(&self.lock, info.to_json().into()))? {
            let object = block_on(self.bucket.get(&self.lock))?;
            info.check_is(object.and_then(|object| LockInfo::from_json(&object.bytes)))?;
        }
        self.held = Some(info.id.clone());
        Ok(())
    }

    fn unlock(&mut self) -> Result<()> {
        let Some(id) = self.held.take() else { return Ok(()) };
        self.force_unlock(&id)
    }

    fn adopt_lock(&mut self, id: &str, _: Option<&LockInfo>) -> Result<()> {
        self.check_lock(id)?;
        Ok(())
    }

    fn force_unlock(&mut self, id: &str) -> Result<()> {
        let generation = self.check_lock(id)?;
        block_on(self.bucket.delete(&self.lock, generation.as_deref()))
    }
}
