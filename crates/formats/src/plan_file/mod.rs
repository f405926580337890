//! The saved plan: a line that names the format and its version, the plan in a binary form, and a checksum.

mod model;
mod outputs;
mod set;
#[cfg(test)]
mod tests;
mod values;
mod wire;

use std::fmt;

use bytes::Bytes;
use oxisol_model::{Dialect, Plan, ProviderSource, State};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Str, Value};

pub use self::outputs::PlannedOutputs;
pub use self::set::{SET_MAGIC, SavedRoot, SavedSet};
use self::wire::{Reader, Wire, Writer};
use crate::{Result, state_file};

const MAGIC: &str = "oxisol plan ";
/// A plan is saved in the first version that can hold it.
const FORMAT_VERSIONS: [u32; 3] = [1, 2, 3];
/// How the plans of Terraform and OpenTofu start.
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// The summary of an error about a file that was to be a saved plan.
pub const UNREADABLE: &str = "Failed to read the given file as a state or plan file";

#[derive(Clone)]
pub struct SavedPlan {
    pub plan: Plan,
    /// The configuration's files, in whatever form the caller serialised them.
    pub configuration: Bytes,
    pub backend: SavedBackend,
    pub workspace: String,
    pub providers: Vec<LockedProvider>,
    pub dialect: Dialect,
}

/// The backend that the plan was made with, and that its apply uses.
#[derive(Clone, PartialEq)]
pub struct SavedBackend {
    pub kind: Str,
    pub config: Value,
}

/// The arguments may hold credentials.
impl fmt::Debug for SavedBackend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "backend {:?}", self.kind)
    }
}

/// A provider as the lock file selected it for the plan.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LockedProvider {
    pub source: ProviderSource,
    pub version: String,
    pub hashes: Vec<String>,
}

fn header(version: u32) -> String {
    format!("{MAGIC}{version}\n")
}

/// Whether the bytes start like a saved plan of Oxisol, Terraform or OpenTofu.
pub fn is_plan(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC.as_bytes()) || bytes.starts_with(ZIP_MAGIC)
}

fn with_checksum(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// The bytes between the header and the checksum, if the checksum is right.
fn checked_body(bytes: &Bytes, header: &str) -> Option<Bytes> {
    let (covered, checksum) = bytes.split_last_chunk()?;
    if crc32fast::hash(covered) != u32::from_le_bytes(*checksum) {
        return None;
    }
    Some(bytes.slice_ref(covered.get(header.len()..)?))
}

fn first_version_for(plan: &Plan) -> u32 {
    let keeps_replaced_object = plan.changes.iter().any(|it| it.action.is_replace() && it.action.forgets());
    let has_newer_action =
        plan.action_invocations.iter().any(|it| it.caller.is_some() || it.destroy_trigger().is_some());
    let has_newer_field = plan.secrets.is_some()
        || plan.may_miss_drift
        || plan.has_data_store
        || !plan.changed_data.is_empty()
        || !plan.warnings.is_empty();
    if has_newer_field || keeps_replaced_object || has_newer_action {
        3
    } else if !plan.deferred.is_empty() || !plan.instance_needs.is_empty() {
        2
    } else {
        1
    }
}

impl SavedPlan {
    pub fn encode(&self) -> Result<Vec<u8>> {
        let Plan { deferred, instance_needs, secrets, .. } = &self.plan;
        let version = first_version_for(&self.plan);
        let mut writer = Writer::new(header(version).into_bytes());
        Bytes::from(state_file::encode_compact(&self.plan.prior_state)?).write(&mut writer);
        Wire::write(self, &mut writer);
        if version >= 2 {
            deferred.write(&mut writer);
            instance_needs.write(&mut writer);
        }
        if version >= 3 {
            secrets.write(&mut writer);
            self.plan.has_data_store.write(&mut writer);
            self.plan.may_miss_drift.write(&mut writer);
            self.plan.changed_data.write(&mut writer);
            self.plan.warnings.write(&mut writer);
            for invocation in &self.plan.action_invocations {
                invocation.caller.write(&mut writer);
                if let Some(trigger) = &invocation.trigger {
                    trigger.deposed.write(&mut writer);
                }
            }
        }
        Ok(with_checksum(writer.bytes))
    }

    /// `None` for bytes that are no engine's plan. `origin` names them in an error.
    pub fn decode(bytes: &Bytes, origin: &str) -> Result<Option<Self>> {
        let refuse = |why: &str| {
            Diagnostic::error(UNREADABLE, format!("{origin} {why}."))
                .hint("make the plan again with `oxisol plan -out=FILE`")
        };
        if bytes.starts_with(ZIP_MAGIC) {
            return Err(refuse("is an archive, like the plans of Terraform and OpenTofu; Oxisol reads only its own"));
        }
        if bytes.starts_with(SET_MAGIC.as_bytes()) {
            let error = refuse("holds the plans of several root modules, which only `show` and `apply` take");
            return Err(error.hint("make a plan in one root module's folder"));
        }
        if !bytes.starts_with(MAGIC.as_bytes()) {
            return Ok(None);
        }
        let Some(version) = FORMAT_VERSIONS.into_iter().find(|it| bytes.starts_with(header(*it).as_bytes())) else {
            return Err(refuse("was saved by a release of Oxisol with another plan format"));
        };
        let saved = checked_body(bytes, &header(version)).and_then(|body| Self::decode_body(body, version));
        saved.map(Some).ok_or_else(|| refuse("is damaged or cut short"))
    }

    fn decode_body(body: Bytes, version: u32) -> Option<Self> {
        let mut reader = Reader::new(body);
        let prior_state = state_file::decode(&Bytes::read(&mut reader)?, "the plan").ok()?;
        let mut saved = <Self as Wire>::read(&mut reader)?;
        saved.plan.prior_state = prior_state;
        if version >= 2 {
            saved.plan.deferred = reader.next()?;
            saved.plan.instance_needs = reader.next()?;
        }
        if version >= 3 {
            saved.plan.secrets = reader.next()?;
            saved.plan.has_data_store = reader.next()?;
            saved.plan.may_miss_drift = reader.next()?;
            saved.plan.changed_data = reader.next()?;
            saved.plan.warnings = reader.next()?;
            for invocation in &mut saved.plan.action_invocations {
                invocation.caller = reader.next()?;
                if let Some(trigger) = &mut invocation.trigger {
                    trigger.deposed = reader.next()?;
                }
            }
        }
        Some(saved)
    }

    /// Refuses a plan that was not made from `current`, the state that the session read.
    pub fn check_fresh(&self, current: &State) -> Result<()> {
        let prior = &self.plan.prior_state;
        let why = if !prior.lineage.is_empty() && prior.lineage != current.lineage {
            format!("It was made from a state of the lineage {:?}, not {:?}.", prior.lineage, current.lineage)
        } else if prior.serial != current.serial || (prior.lineage != current.lineage && !current.is_empty()) {
            format!("The state has changed since: its serial was {}, and is now {}.", prior.serial, current.serial)
        } else {
            return Ok(());
        };
        Err(Diagnostic::error("Saved plan is stale", why).hint("make a new one with `oxisol plan -out=FILE`"))
    }
}
