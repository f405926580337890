//! The documents about several root modules.

use std::io::{self, Write};

use oxisol_syntax::{Diagnostic, Sources};

use super::Json;

pub struct ListedRoot<'a> {
    pub name: &'a str,
    pub folder: &'a str,
    pub workspace: Option<&'a str>,
    pub depends_on: Vec<&'a str>,
}

impl Json {
    fn root_fields(&mut self, root: &ListedRoot<'_>) {
        self.key("name").string(root.name);
        self.key("folder").string(root.folder);
        self.text("workspace", root.workspace.unwrap_or_default());
        self.key("depends_on").array(&root.depends_on, |json, name| json.string(name));
    }

    /// Each root with a whole document under `key`, or null if it has none.
    fn root_documents(&mut self, key: &str, roots: &[(ListedRoot<'_>, Option<&[u8]>)]) {
        self.key("roots").array(roots, |json, (root, document)| {
            json.object(|json| {
                json.root_fields(root);
                json.key(key).raw(document.map_or(b"null", <[u8]>::trim_ascii));
            });
        });
    }
}

/// `roots -json`. Each root and each folder that was left out comes with the reason.
pub fn write_roots(
    out: &mut dyn Write,
    roots: &[(ListedRoot<'_>, String)],
    skipped: &[(&str, String)],
    diagnostics: &[Diagnostic],
    sources: &Sources,
) -> io::Result<()> {
    let mut json = Json::default();
    json.object(|json| {
        json.key("format_version").string("1.0");
        json.key("roots").array(roots, |json, (root, reason)| {
            json.object(|json| {
                json.root_fields(root);
                json.key("reason").string(reason);
            });
        });
        json.key("skipped").array(skipped, |json, (folder, reason)| {
            json.object(|json| {
                json.key("folder").string(folder);
                json.key("reason").string(reason);
            });
        });
        json.diagnostics(diagnostics, sources);
    });
    json.indented().finish(out)
}

/// `show -json` of a plan of several roots, from what [`super::write_plan`] gave for each.
pub fn write_root_plans(out: &mut dyn Write, roots: &[(ListedRoot<'_>, Option<&[u8]>)]) -> io::Result<()> {
    let mut json = Json::default();
    json.object(|json| {
        json.key("format_version").string("1.0");
        json.root_documents("plan", roots);
    });
    json.finish(out)
}

/// `validate -recursive -json`, from what [`super::write_validation`] gave for each root.
pub fn write_root_validations(
    out: &mut dyn Write,
    is_valid: bool,
    roots: &[(ListedRoot<'_>, Option<&[u8]>)],
) -> io::Result<()> {
    let mut json = Json::default();
    json.object(|json| {
        json.key("format_version").string("1.0");
        json.key("valid").bool(is_valid);
        json.root_documents("validation", roots);
    });
    json.finish(out)
}
