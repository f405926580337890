//! A saved plan on disk, which may be encrypted.

use std::fs;
use std::io::Read;
use std::path::Path;

use bytes::Bytes;
use oxisol_context::{Context, UserPath};
use oxisol_formats::plan_file::{self, SavedPlan, UNREADABLE};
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
        let bytes = encryption.plan.seal(saved.encode()?.into())?;
        // There is no sync: the checksum catches a plan that a power cut tore, and a plan can be made again.
        files::replace(&self.0, &bytes, Durability::Cached).map_err(failure("Failed to write plan file", &self.0))
    }

    /// Whether reading the file takes an [`Encryption`] with its key.
    pub fn is_encrypted(&self) -> bool {
        let mut head = [0; ENCRYPTED_MAGIC.len()];
        let read = fs::File::open(&self.0).and_then(|mut file| file.read_exact(&mut head));
        read.is_ok() && head == ENCRYPTED_MAGIC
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
        let origin = self.0.to_string();
        let opened = encryption.plan.open(bytes, &origin)?;
        SavedPlan::decode(&opened.plain, &origin)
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
