//! The file of `-generate-config-out`.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use oxisol_model::{ImportKey, Plan};
use oxisol_syntax::Diagnostic;

pub(crate) struct GeneratedFile(PathBuf);

pub(crate) fn refuse(detail: impl Into<String>) -> Diagnostic {
    Diagnostic::error("Cannot generate configuration", detail)
}

impl GeneratedFile {
    /// Refuses a file that exists before any work is done for it.
    pub(crate) fn new(path: PathBuf) -> Result<Self, Diagnostic> {
        if path.exists() {
            return Err(refuse(format!("{} exists, and is never overwritten.", path.display())));
        }
        Ok(Self(path))
    }

    /// The blocks that a plan generated for its imports.
    pub(crate) fn write_imports(&self, plan: &Plan) -> Result<Option<String>, Diagnostic> {
        self.write(plan.changes.iter().filter_map(|change| change.import.as_ref()).filter_map(|import| {
            let origin = match &import.key {
                ImportKey::Id(id) => format!(" from {id:?}"),
                ImportKey::Identity(_) => String::new(),
            };
            Some((origin, import.generated_config.clone()?))
        }))
    }

    /// Each section is the end of its comment, and its blocks. With none there is no file; otherwise it gives a note.
    pub(crate) fn write(&self, sections: impl Iterator<Item = (String, String)>) -> Result<Option<String>, Diagnostic> {
        let text: String =
            sections.map(|(origin, blocks)| format!("\n# __generated__ by Oxisol{origin}\n{blocks}\n")).collect();
        if text.is_empty() {
            return Ok(None);
        }
        let text =
            format!("# __generated__ by Oxisol\n# Check these blocks, then move them where they belong.\n{text}");
        let written = File::create_new(&self.0).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|error| refuse(format!("{}: {error}.", self.0.display())))?;
        Ok(Some(format!("The generated blocks are in {}. Check them before you apply.", self.0.display())))
    }
}
