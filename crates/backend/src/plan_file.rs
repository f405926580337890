//! A saved plan on disk, which may be encrypted.

use std::fs;
use std::io::Read;
use std::path::Path;

use bytes::Bytes;
use oxisol_context::{Context, UserPath};
use oxisol_formats::plan_file::{self, SET_MAGIC, SavedPlan, SavedSet, UNREADABLE};
use oxisol_syntax::Diagnostic;

use crate::files::{self, Durability, failure};
use crate::{Encryption, Result};

/// How an encrypted plan starts. An encrypted state starts with its serial instead.
const ENCRYPTED_MAGIC: &[u8] = b"{\"meta\"";

pub struct PlanFile(UserPath);

impl PlanFile {
    pub fn new(context: &Context, path: impl AsRef<Path>) -> Self {
        Self(context.path(path.as_ref()))
    }

    pub fn write(&self, saved: &SavedPlan, encryption: &Encryption) -> Result<()> {
        self.replace(&Self::seal(saved, encryption)?)
    }

    pub fn write_set(&self, set: &SavedSet) -> Result<()> {
        self.replace(&set.encode())
    }

    fn replace(&self, bytes: &[u8]) -> Result<()> {
        // There is no sync: the checksum catches a plan that a power cut tore, and a plan can be made again.
        files::replace(&self.0, bytes, Durability::Cached).map_err(failure("Failed to write plan file", &self.0))
    }

    /// What the plan's file holds.
    pub fn seal(saved: &SavedPlan, encryption: &Encryption) -> Result<Bytes> {
        encryption.plan.seal(saved.encode()?.into())
    }

    /// Reads what [`Self::seal`] made. `origin` names it in errors.
    pub fn unseal(bytes: Bytes, origin: &str, encryption: &Encryption) -> Result<Option<SavedPlan>> {
        SavedPlan::decode(&encryption.plan.open(bytes, origin)?.plain, origin)
    }

    /// Whether opening these bytes takes an [`Encryption`] with its key.
    pub fn is_sealed(bytes: &[u8]) -> bool {
        bytes.starts_with(ENCRYPTED_MAGIC)
    }

    /// `None` for any other kind of file, and for one that cannot be opened.
    pub fn read_if_set(&self) -> Result<Option<SavedSet>> {
        if !self.starts_with(SET_MAGIC.as_bytes()) {
            return Ok(None);
        }
        let bytes = fs::read(&self.0).map_err(failure(UNREADABLE, &self.0))?;
        SavedSet::decode(&bytes.into(), &self.0.to_string()).map(Some)
    }

    fn starts_with(&self, magic: &[u8]) -> bool {
        let mut head = vec![0; magic.len()];
        let read = fs::File::open(&self.0).and_then(|mut file| file.read_exact(&mut head));
        read.is_ok() && head == magic
    }

    /// Whether reading the file takes an [`Encryption`] with its key.
    pub fn is_encrypted(&self) -> bool {
        self.starts_with(ENCRYPTED_MAGIC)
    }

    pub fn read(&self, encryption: &Encryption) -> Result<SavedPlan> {
        self.read_if_plan(encryption)?.ok_or_else(|| {
            Diagnostic::error(UNREADABLE, format!("{} is not a saved plan.", self.0))
                .hint("make one with `oxisol plan -out=FILE`")
        })
    }

    /// `None` for a file that is no engine's plan, and may be a state.
    pub fn read_if_plan(&self, encryption: &Encryption) -> Result<Option<SavedPlan>> {
        let bytes = Bytes::from(fs::read(&self.0).map_err(failure(UNREADABLE, &self.0))?);
        // The rules for encrypting plans must not be applied to a state.
        if !plan_file::is_plan(&bytes) && !bytes.starts_with(ENCRYPTED_MAGIC) {
            return Ok(None);
        }
        Self::unseal(bytes, &self.0.to_string(), encryption)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use oxisol_model::{Dialect, Plan};

    use super::*;
    use crate::BackendSettings;

    #[test]
    fn a_plan_is_private_and_another_file_is_named_as_it_was_given() {
        let folder = tempfile::tempdir().unwrap();
        let file = PlanFile::new(&Context::new(folder.path()), "plan");
        let saved = SavedPlan {
            plan: Plan::default(),
            configuration: Bytes::new(),
            backend: BackendSettings::default().to_saved(),
            workspace: "blue".into(),
            providers: Vec::new(),
            dialect: Dialect::Terraform,
        };
        file.write(&saved, &Encryption::default()).unwrap();
        assert_eq!(folder.path().join("plan").metadata().unwrap().mode() & 0o777, 0o600);
        assert_eq!(file.read(&Encryption::default()).unwrap().workspace, "blue");

        fs::write(folder.path().join("plan"), "{\"version\": 4}").unwrap();
        assert_eq!(file.read(&Encryption::default()).err().unwrap().detail, "plan is not a saved plan.");
    }
}
