//! The `s3` backend: objects in a bucket, locked by a lock file, a DynamoDB item or both.

mod bucket;
mod folder;
mod table;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use oxisol_model::BlockSchema;
use oxisol_syntax::Diagnostic;
use oxisol_value::Type;

pub(super) use self::bucket::Bucket;
pub use self::folder::S3Folder;
use self::table::Table;
use super::arguments::Arguments;
use super::aws::{self, Aws};
use super::{arguments_of, check_holder, client, md5, optional};
use crate::kind::Kind;
use crate::store::Workspaces;
use crate::{DEFAULT_WORKSPACE, LockError, LockInfo, Result, StateStore};

/// A state and its digest are written one after the other, and some stores are slow to show a write.
const DIGEST_PAUSES: [u64; 5] = [100, 400, 1500, 3000, 5000];

pub(super) const KIND: Kind = Kind {
    name: "s3",
    schema,
    only_terraform: "assume_role.source_identity endpoints.sso",
    only_opentofu: "assume_role_duration_seconds assume_role_policy assume_role_policy_arns assume_role_tags \
                    assume_role_transitive_tag_keys external_id lock_tags role_arn session_name state_tags",
    configure: |values| configure(&arguments_of("s3", values)),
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

pub(super) fn configure(arguments: &Arguments) -> Result<Box<dyn Workspaces>> {
    let key = arguments.required("key", &[])?;
    let prefix = arguments.get("workspace_key_prefix").and_then(|prefix| prefix.as_str()).unwrap_or("env:");
    for (name, path) in [("key", key.as_str()), ("workspace_key_prefix", prefix)] {
        // URLs fold such steps away, so another object would be meant.
        if !path.is_empty() && path.split('/').any(|step| matches!(step, "" | "." | "..")) {
            return Err(
                arguments.invalid(name, "cannot start or end with a slash, nor hold \"//\", \".\" or \"..\" as a step")
            );
        }
    }
    let aws = Arc::new(Aws::new(arguments)?);
    Ok(Box::new(S3 {
        bucket: Arc::new(Bucket::new(arguments, aws.clone())?),
        table: arguments.text("dynamodb_table", &[]).map(|name| Table { aws, name }),
        uses_lock_file: arguments.flag("use_lockfile", &[])?,
        workspace_prefix: if prefix.is_empty() { String::new() } else { format!("{prefix}/") },
        key,
        state_tags: client::form(arguments.map("state_tags")),
        lock_tags: client::form(arguments.map("lock_tags")),
        held: None,
    }))
}

impl S3 {
    fn at(&self, workspace: &str) -> Self {
        let key = match workspace {
            DEFAULT_WORKSPACE => self.key.clone(),
            name => format!("{}{name}/{}", self.workspace_prefix, self.key),
        };
        Self { key, ..self.clone() }
    }

    fn lock_key(&self) -> String {
        format!("{}.tflock", self.key)
    }

    /// Names the state in the table.
    fn item(&self) -> String {
        format!("{}/{}", self.bucket.name, self.key)
    }

    fn file_holder(&self) -> Result<Option<Box<LockInfo>>> {
        Ok(self.bucket.get(&self.lock_key())?.and_then(|text| LockInfo::from_json(&text)))
    }

    /// A run that died between its two locks holds only one of them.
    fn release(&self, id: &str) -> Result<()> {
        let in_file = if self.uses_lock_file { self.file_holder()? } else { None };
        let in_table = self.table.as_ref().map(|table| table.holder(&self.item())).transpose()?.flatten();
        let is_ours = |holder: &Option<Box<LockInfo>>| holder.as_ref().is_some_and(|holder| holder.id == id);
        if !is_ours(&in_file) && !is_ours(&in_table) {
            return check_holder(in_file.or(in_table).as_deref(), id);
        }
        if let Some(table) = self.table.as_ref().filter(|_| is_ours(&in_table)) {
            table.delete(&self.item())?;
        }
        if is_ours(&in_file) { self.bucket.delete(&self.lock_key()) } else { Ok(()) }
    }
}

impl Workspaces for S3 {
    fn list(&self) -> Result<Vec<String>> {
        let name = |key: &String| {
            let (name, rest) = key.strip_prefix(&self.workspace_prefix)?.split_once('/')?;
            (rest == self.key && !name.is_empty()).then(|| name.to_owned())
        };
        Ok(self.bucket.list(&self.workspace_prefix)?.iter().filter_map(name).collect())
    }

    fn store(&self, workspace: &str) -> Result<Box<dyn StateStore>> {
        Ok(Box::new(self.at(workspace)))
    }

    fn delete(&self, workspace: &str) -> Result<()> {
        let store = self.at(workspace);
        store.table.iter().try_for_each(|table| table.set_digest(&store.item(), None))?;
        store.bucket.delete(&store.key)
    }
}

impl StateStore for S3 {
    fn location(&self) -> String {
        format!("s3://{}{}", self.item(), self.bucket.place)
    }

    fn read(&mut self) -> Result<Option<Bytes>> {
        let mut pauses = DIGEST_PAUSES.into_iter();
        loop {
            let state = self.bucket.get(&self.key)?.filter(|state| !state.is_empty());
            let Some(table) = &self.table else { return Ok(state) };
            let actual = state.as_ref().map(|state| hex::encode(md5(state)));
            let Some(expected) = table.digest(&self.item())?.filter(|it| Some(it) != actual.as_ref()) else {
                return Ok(state);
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
        self.table.iter().try_for_each(|table| table.set_digest(&self.item(), None))?;
        self.bucket.put(&self.key, bytes.clone(), &self.state_tags, false)?.success()?;
        self.table.iter().try_for_each(|table| table.set_digest(&self.item(), Some(&hex::encode(md5(&bytes)))))
    }

    fn lock(&mut self, info: &LockInfo) -> Result<(), LockError> {
        let info = &LockInfo { path: self.item(), ..info.clone() };
        if self.uses_lock_file {
            let response = self.bucket.put(&self.lock_key(), info.to_json().into(), &self.lock_tags, true)?;
            // 409 is the answer while another conditional write is under way.
            if matches!(response.status, 409 | 412) {
                info.check_is(self.file_holder()?)?;
            } else {
                response.success()?;
            }
        }
        if let Some(Err(error)) = self.table.as_ref().map(|table| table.lock(&self.item(), info)) {
            if self.uses_lock_file {
                self.bucket.delete(&self.lock_key())?;
            }
            return Err(error);
        }
        self.held = (self.uses_lock_file || self.table.is_some()).then(|| info.id.clone());
        Ok(())
    }

    fn unlock(&mut self) -> Result<()> {
        self.held.take().map_or(Ok(()), |id| self.release(&id))
    }

    fn force_unlock(&mut self, id: &str) -> Result<()> {
        self.release(id)
    }
}
