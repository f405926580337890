//! The file of `-generate-config-out`.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use oxisol_context::Context;
use oxisol_model::{ImportKey, Listing, Plan};
use oxisol_syntax::Diagnostic;

/// Each way to write it gives a note for the user, or `None` if there was nothing to write.
pub struct GeneratedFile {
    as_written: PathBuf,
    resolved: PathBuf,
}

impl GeneratedFile {
    /// Refuses a file that exists before any work is done for it.
    pub fn new(context: &Context, path: PathBuf) -> Result<Self, Diagnostic> {
        let resolved = context.resolve(&path);
        if resolved.exists() {
            let detail = format!("{} exists, and is never overwritten.", path.display());
            return Err(Diagnostic::error("Target generated file already exists", detail));
        }
        Ok(Self { as_written: path, resolved })
    }

    pub fn refusal(detail: impl Into<String>) -> Diagnostic {
        Diagnostic::error("Cannot generate configuration", detail)
    }

    /// Writes the blocks that a plan generated for its imports.
    pub fn write_imports(&self, plan: &Plan) -> Result<Option<String>, Diagnostic> {
        let mut sections = String::new();
        for import in plan.changes.iter().filter_map(|change| change.import.as_ref()) {
            let Some(blocks) = &import.generated_config else { continue };
            let origin = match &import.key {
                ImportKey::Id(id) => format!(" from {id:?}"),
                ImportKey::Identity(_) => String::new(),
            };
            sections += &section(&origin, blocks);
        }
        self.write(&sections)
    }

    /// Writes a `resource` and an `import` block for each result of a query.
    pub fn write_listings(&self, listings: &[Listing]) -> Result<Option<String>, Diagnostic> {
        let mut sections = String::new();
        for listing in listings {
            let generated = listing.results.iter().filter_map(|(_, blocks)| blocks.as_ref());
            let blocks: String = generated.map(|it| format!("{}\n\n{}\n\n", it.resource, it.import)).collect();
            if !blocks.is_empty() {
                sections += &section(&format!(" from {}", listing.address), &blocks);
            }
        }
        self.write(&sections)
    }

    fn write(&self, sections: &str) -> Result<Option<String>, Diagnostic> {
        if sections.is_empty() {
            return Ok(None);
        }
        let path = self.as_written.display();
        let text =
            format!("# __generated__ by Oxisol\n# Check these blocks, then move them where they belong.\n{sections}");
        File::create_new(&self.resolved)
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(|error| Self::refusal(format!("{path}: {error}.")))?;
        Ok(Some(format!("The generated blocks are in {path}. Check them before you apply.")))
    }
}

fn section(origin: &str, blocks: &str) -> String {
    format!("\n# __generated__ by Oxisol{origin}\n{blocks}\n")
}
