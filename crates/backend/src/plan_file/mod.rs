//! The saved plan: a line that names the format and its version, the plan in a binary form, and a checksum.

mod model;
#[cfg(test)]
mod tests;
mod values;
mod wire;

use std::fs;
use std::io::Read;
use std::path::Path;

use bytes::Bytes;
use oxisol_model::{Dialect, Plan, ProviderSource, State};
use oxisol_syntax::Diagnostic;

use self::wire::{Reader, Wire, Writer};
use crate::files::{self, Durability, failure};
use crate::{BackendSettings, Encryption, Result, state_file};

const MAGIC: &str = "oxisol plan ";
/// A plan is saved in the first version that can hold it.
const FORMAT_VERSIONS: [u32; 2] = [1, 2];
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// An encrypted state starts with its serial instead.
const SEALED_MAGIC: &[u8] = b"{\"meta\"";
const UNREADABLE: &str = "Cannot read the saved plan";

#[derive(Clone)]
pub struct SavedPlan {
    pub plan: Plan,
    /// The configuration's files, in whatever form the caller serialised them.
    pub configuration: Bytes,
    pub backend: BackendSettings,
    pub workspace: String,
    pub providers: Vec<LockedProvider>,
    pub dialect: Dialect,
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

impl SavedPlan {
    pub fn write(&self, path: &Path, encryption: &Encryption) -> Result<()> {
        let Plan { deferred, instance_needs, .. } = &self.plan;
        let version = if deferred.is_empty() && instance_needs.is_empty() { 1 } else { 2 };
        let mut writer = Writer::new(header(version).into_bytes());
        Bytes::from(state_file::encode_compact(&self.plan.prior_state)?).write(&mut writer);
        Wire::write(self, &mut writer);
        if version >= 2 {
            deferred.write(&mut writer);
            instance_needs.write(&mut writer);
        }
        let mut bytes = writer.bytes;
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        // The checksum catches a plan that a power cut tore, and it can be made again.
        files::replace(path, &encryption.plan.seal(bytes.into())?, Durability::Cached)
            .map_err(failure("Cannot save the plan", path))
    }

    /// Whether reading the file takes an [`Encryption`] with its key.
    pub fn is_encrypted(path: &Path) -> bool {
        let mut head = [0; SEALED_MAGIC.len()];
        fs::File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok() && head == SEALED_MAGIC
    }

    pub fn read(path: &Path, encryption: &Encryption) -> Result<Self> {
        Self::read_if_plan(path, encryption)?.ok_or_else(|| {
            Diagnostic::error(UNREADABLE, format!("{} is not a saved plan.", path.display()))
                .hint("make one with `oxisol plan -out=FILE`")
        })
    }

    /// `None` for a file that is no engine's plan, and may be a state.
    pub fn read_if_plan(path: &Path, encryption: &Encryption) -> Result<Option<Self>> {
        let bytes = Bytes::from(fs::read(path).map_err(failure(UNREADABLE, path))?);
        if ![MAGIC.as_bytes(), ZIP_MAGIC, SEALED_MAGIC].iter().any(|magic| bytes.starts_with(magic)) {
            return Ok(None);
        }
        let (bytes, _) = encryption.plan.open(bytes, &path.display().to_string())?;
        let refuse = |why: &str| {
            Diagnostic::error(UNREADABLE, format!("{} {why}.", path.display()))
                .hint("make the plan again with `oxisol plan -out=FILE`")
        };
        if bytes.starts_with(ZIP_MAGIC) {
            return Err(refuse("is an archive, like the plans of Terraform and OpenTofu; Oxisol reads only its own"));
        }
        if !bytes.starts_with(MAGIC.as_bytes()) {
            return Ok(None);
        }
        let Some(version) = FORMAT_VERSIONS.into_iter().find(|it| bytes.starts_with(header(*it).as_bytes())) else {
            return Err(refuse("was saved by a release of Oxisol with another plan format"));
        };
        let checked = bytes.split_last_chunk().filter(|(body, sum)| crc32fast::hash(body) == u32::from_le_bytes(**sum));
        let body = checked.and_then(|(body, _)| body.get(header(version).len()..));
        let saved = body.and_then(|body| Self::decode(bytes.slice_ref(body), version));
        saved.map(Some).ok_or_else(|| refuse("is damaged or cut short"))
    }

    fn decode(body: Bytes, version: u32) -> Option<Self> {
        let mut reader = Reader::new(body);
        let prior_state = state_file::decode(&Bytes::read(&mut reader)?, "the plan").ok()?;
        let mut saved = <Self as Wire>::read(&mut reader)?;
        saved.plan.prior_state = prior_state;
        if version >= 2 {
            (saved.plan.deferred, saved.plan.instance_needs) = reader.next()?;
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
        Err(Diagnostic::error("The saved plan is stale", why).hint("make a new one with `oxisol plan -out=FILE`"))
    }
}
