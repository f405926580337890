//! The JSON documents that commands print. Each ends with a line ending.

mod checks;
mod plan;
pub mod read;
mod redacted;
mod roots;
mod schema;
mod state;
mod writer;

use std::io::{self, Write};

use oxisol_model::{OutputState, State};
use oxisol_syntax::{Diagnostic, Sources};
pub use plan::write_plan;
pub(crate) use plan::{deferral_name, reason_name};
pub use redacted::write_redacted_plan;
pub use roots::{ListedRoot, write_root_plans, write_root_validations, write_roots};
pub use schema::write_provider_schemas;
pub use state::{Instance, write_instance, write_state};
pub(crate) use writer::Json;

use crate::diagnostic::Excerpts;

/// `output -json`.
pub fn write_outputs(out: &mut dyn Write, state: &State) -> io::Result<()> {
    let mut json = Json::default();
    json.object(|json| {
        for (name, output) in &state.outputs {
            json.key(name).output(output.sensitive, Some(output.value.ty()), Some(&output.value));
        }
    });
    json.indented().finish(out)
}

/// `output -json NAME`.
pub fn write_output(out: &mut dyn Write, output: &OutputState) -> io::Result<()> {
    let mut json = Json::default();
    json.value(&output.value);
    json.finish(out)
}

/// `validate -json`.
pub fn write_validation(out: &mut dyn Write, diagnostics: &[Diagnostic], sources: &Sources) -> io::Result<()> {
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count();
    let mut json = Json::default();
    json.object(|json| {
        json.key("format_version").string("1.0");
        json.key("valid").bool(errors == 0);
        json.key("error_count").number(errors);
        json.key("warning_count").number(diagnostics.len() - errors);
        json.diagnostics(diagnostics, sources);
    });
    json.indented().finish(out)
}

pub struct ListedWorkspace {
    pub name: String,
    pub is_current: bool,
}

/// `workspace list -json`.
pub fn write_workspaces(
    out: &mut dyn Write,
    workspaces: &[ListedWorkspace],
    diagnostics: &[Diagnostic],
    sources: &Sources,
) -> io::Result<()> {
    let mut json = Json::default();
    json.object(|json| {
        json.key("format_version").string("1.0");
        json.key("workspaces").array(workspaces, |json, workspace| {
            json.object(|json| {
                json.key("name").string(&workspace.name);
                json.key("is_current").bool(workspace.is_current);
            });
        });
        json.diagnostics(diagnostics, sources);
    });
    json.indented().finish(out)
}

impl Json {
    /// The field in which a document has its command's errors and warnings.
    fn diagnostics(&mut self, diagnostics: &[Diagnostic], sources: &Sources) {
        let mut excerpts = Excerpts::new(sources);
        self.key("diagnostics").array(diagnostics, |json, diagnostic| json.diagnostic(diagnostic, &mut excerpts));
    }
}
