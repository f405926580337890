//! The `s3` backend: objects in a bucket, locked by a lock file, a DynamoDB item or both.

mod table;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use oxisol_model::BlockSchema;
use oxisol_net::aws::{self, Aws, Bucket, PutOptions};
use oxisol_net::digest::md5;
use oxisol_net::{Arguments, Response, block_on, optional_arguments as optional, urls};
use oxisol_syntax::Diagnostic;
use oxisol_value::Type;

use self::table::Table;
use super::check_holder;
use crate::backend_type::BackendType;
use crate::store::Workspaces;
use crate::{DEFAULT_WORKSPACE, LockError, LockInfo, Result, StateStore};

/// A state and its digest are written one after the other, and some stores are slow to show a write.
const DIGEST_PAUSES: [u64; 5] = [100, 400, 1500, 3000, 5000];

pub(super) const TYPE: BackendType = BackendType {
    name: "s3",
    schema,
    only_terraform: "assume_role.source_identity endpoints.sso",
    only_opentofu: "assume_role_duration_seconds assume_role_policy assume_role_policy_arns assume_role_tags \
                    assume_role_transitive_tag_keys external_id lock_tags role_arn session_name state_tags",
    configure: |context, values| configure(&Arguments::new(context, "s3 backend", values.clone())),
};

#[derive(Clone)]
struct S3 {
    bucket: Arc<Bucket>,
    table: Option<Table>,
    uses_lock_file: bool,
    /// Of the default workspace; in a store, of its own.
    key: String,
    /// Empty, or ending in a slash.
    workspace_prefix: String,
    state_tags: String,
    lock_tags: String,
    held: Option<String>,
}

fn schema() -> BlockSchema {
    let texts = "bucket key acl kms_key_id sse_customer_key workspace_key_prefix dynamodb_table dynamodb_endpoint \
                 endpoint iam_endpoint sts_endpoint shared_credentials_file role_arn session_name external_id \
                 assume_role_policy";
    let members = [
        aws::members(),
        optional(Type::String, texts),
        optional(Type::Bool, "encrypt force_path_style use_path_style skip_s3_checksum use_lockfile"),
        optional(Type::Number, "assume_role_duration_seconds"),
        optional(Type::set(Type::String), "assume_role_policy_arns assume_role_transitive_tag_keys"),
        optional(Type::map(Type::String), "assume_role_tags state_tags lock_tags"),
    ];
    BlockSchema::new(members.concat())
}

fn configure(arguments: &Arguments) -> Result<Box<dyn Workspaces>> {
    let key = arguments.required("key", &[])?;
    let prefix = arguments.get("workspace_key_prefix").and_then(|prefix| prefix.as_str()).unwrap_or("env:");
    for (name, path) in [("key", key.as_str()), ("workspace_key_prefix", prefix)] {
        if !path.is_empty() && path.split('/').any(str::is_empty) {
            return Err(arguments.invalid(name, "cannot start or end with a slash, nor hold \"//\""));
        }
        // No URL can name such an object.
        if matches!(path, "." | "..") {
            return Err(arguments.invalid(name, "cannot be \".\" or \"..\""));
        }
    }
    let aws = Arc::new(Aws::new(arguments)?);
    Ok(Box::new(S3 {
        bucket: Arc::new(Bucket::new(arguments, aws.clone())?),
        table: arguments.text("dynamodb_table", &[]).map(|name| Table { aws, name }),
        uses_lock_file: arguments.flag("use_lockfile", &[])?,
        workspace_prefix: if prefix.is_empty() { String::new() } else { format!("{prefix}/") },
        key,
        state_tags: urls::form(arguments.map("state_tags")),
        lock_tags: urls::form(arguments.map("lock_tags")),
        held: None,
    }))
}

/// Terraform joins another workspace's key as it would a path, which folds the steps `.` and `..` away.
fn without_dots(key: &str) -> String {
    let mut steps = Vec::new();
    for step in key.split('/') {
        match step {
            "." => {}
            ".." if steps.last().is_some_and(|last| *last != "..") => steps.truncate(steps.len() - 1),
            _ => steps.push(step),
        }
    }
    steps.join("/")
}

impl S3 {
    fn at(&self, workspace: &str) -> Self {
        let key = match workspace {
            DEFAULT_WORKSPACE => self.key.clone(),
            name => without_dots(&format!("{}{name}/{}", self.workspace_prefix, self.key)),
        };
        Self { key, ..self.clone() }
    }

    fn lock_key(&self) -> String {
        format!("{}.tflock", self.key)
    }

    /// Names the state in the table.
    fn item(&self) -> String {
        format!("{}/{}", self.bucket.name(), self.key)
    }

    fn file_holder(&self) -> Result<Option<Box<LockInfo>>> {
        Ok(block_on(self.bucket.get(&self.lock_key()))?.and_then(|text| LockInfo::from_json(&text)))
    }

    fn put(&self, key: &str, json: Bytes, tags: &str, only_if_absent: bool) -> Result<Response> {
        block_on(self.bucket.put(key, json, PutOptions { content_type: "application/json", tags, only_if_absent }))
    }

    /// Records the state's digest in the table, if there is one. `None` removes it.
    fn set_digest(&self, digest: Option<&str>) -> Result<()> {
        match &self.table {
            Some(table) => table.set_digest(&self.item(), digest),
            None => Ok(()),
        }
    }

    fn release(&self, id: &str) -> Result<()> {
        let in_file = if self.uses_lock_file { self.file_holder()? } else { None };
        let in_table = match &self.table {
            Some(table) => table.holder(&self.item())?,
            None => None,
        };
        // A run that died between its two locks holds only one of them.
        let has_file = in_file.as_ref().is_some_and(|holder| holder.id == id);
        let has_item = in_table.as_ref().is_some_and(|holder| holder.id == id);
        if !has_file && !has_item {
            return check_holder(in_file.or(in_table).as_deref(), id);
        }
        if has_item && let Some(table) = &self.table {
            table.delete(&self.item())?;
        }
        if has_file {
            block_on(self.bucket.delete(&self.lock_key()))?;
        }
        Ok(())
    }
}

impl Workspaces for S3 {
    fn list(&self) -> Result<Vec<String>> {
        let name = |key: &String| {
            let (name, _) = key.strip_prefix(&self.workspace_prefix)?.split_once('/')?;
            if !name.is_empty() && self.at(name).key == *key { Some(name.to_owned()) } else { None }
        };
        Ok(block_on(self.bucket.list(&self.workspace_prefix))?.iter().filter_map(name).collect())
    }

    fn store(&self, workspace: &str) -> Result<Box<dyn StateStore>> {
        Ok(Box::new(self.at(workspace)))
    }

    fn delete(&self, workspace: &str) -> Result<()> {
        let store = self.at(workspace);
        store.set_digest(None)?;
        block_on(store.bucket.delete(&store.key))
    }
}

impl StateStore for S3 {
    fn location(&self) -> String {
        match self.bucket.server() {
            Some(server) => format!("s3://{} at {server}", self.item()),
            None => format!("s3://{}", self.item()),
        }
    }

    fn read(&mut self) -> Result<Option<Bytes>> {
        let mut pauses = DIGEST_PAUSES.into_iter();
        loop {
            let state = block_on(self.bucket.get(&self.key))?.filter(|state| !state.is_empty());
            let Some(table) = &self.table else { return Ok(state) };
            let actual = state.as_ref().map(|state| hex::encode(md5(state)));
            let expected = match table.digest(&self.item()) {
                Some(expected) if Some(&expected) != actual.as_ref() => expected,
                _ => return Ok(state),
            };
            let Some(pause) = pauses.next() else {
                let found = actual.map_or("there is no such object".into(), |actual| format!("its digest is {actual}"));
                let detail = format!(
                    "The table {} expects {} to have the digest {expected}, but {found}.",
                    table.name,
                    self.location()
                );
                let hint = format!("if the bucket is right, delete the item \"{}-md5\" from the table", self.item());
                return Err(Diagnostic::error("The state is not the one last written", detail).hint(hint));
            };
            std::thread::sleep(Duration::from_millis(pause));
        }
    }

    fn write(&mut self, bytes: Bytes) -> Result<()> {
        // With the old digest in place, dying after the upload would leave a state that every engine refuses.
        // The state matters more than its digest, though, so it is uploaded even if the table refuses.
        if let Err(error) = self.set_digest(None) {
            log::warn!("The state's old digest stays during the upload: {}", error.detail);
        }
        self.put(&self.key, bytes.clone(), &self.state_tags, false)?.success()?;
        let Some(table) = &self.table else { return Ok(()) };
        table.set_digest(&self.item(), Some(&hex::encode(md5(&bytes)))).map_err(|error| {
            let detail = format!("The state is stored, but the table {} was not updated. {}", table.name, error.detail);
            let hint =
                format!("if others cannot read the state, delete the item \"{}-md5\" from the table", self.item());
            Diagnostic::error("Cannot store the state's digest", detail).hint(hint)
        })
    }

    fn lock(&mut self, info: &LockInfo) -> Result<(), LockError> {
        let info = &LockInfo { path: self.item(), ..info.clone() };
        if self.uses_lock_file {
            let response = self.put(&self.lock_key(), info.to_json().into(), &self.lock_tags, true)?;
            // 409 is the answer while another conditional write is under way.
            if matches!(response.status, 409 | 412) {
                info.check_is(self.file_holder()?)?;
            } else {
                response.success()?;
            }
        }
        if let Some(table) = &self.table
            && let Err(error) = table.lock(&self.item(), info)
        {
            if self.uses_lock_file {
                block_on(self.bucket.delete(&self.lock_key()))?;
            }
            return Err(error);
        }
        if self.uses_lock_file || self.table.is_some() {
            self.held = Some(info.id.clone());
        }
        Ok(())
    }

    fn unlock(&mut self) -> Result<()> {
        let Some(id) = self.held.take() else { return Ok(()) };
        let released = self.release(&id);
        // An apply that deleted its own table has no lock left to release.
        if released.is_err()
            && !self.uses_lock_file
            && let Some(table) = &self.table
            && table.exists(&self.item()).is_ok_and(|exists| !exists)
        {
            return Ok(());
        }
        released
    }

    fn adopt_lock(&mut self, id: &str, holder: Option<&LockInfo>) -> Result<()> {
        // S3 does not tie a write to the lock, so only the id is left to check.
        check_holder(holder, id)
    }

    fn force_unlock(&mut self, id: &str) -> Result<()> {
        self.release(id)
    }
}
