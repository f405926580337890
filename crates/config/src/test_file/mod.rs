//! Test files and mock files. Values stay as expressions, since they may call functions and read earlier runs.

mod decode;
mod mocks;

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::sync::Arc;

use oxisol_model::{InstanceAddress, Mode, Target};
use oxisol_syntax::{Attribute, Diagnostic, Diagnostics, Expr, Sources, Span};
use oxisol_value::Str;

use crate::decode::Decoder;
use crate::files::{self, Files};
use crate::{Condition, PassedProvider, ProviderBlock, ProviderName, Reference, Variable, VersionRequirement};

#[derive(Clone, Debug, Default)]
pub struct TestFile {
    pub path: Str,
    /// A `.tofutest` file, which selects OpenTofu's dialect.
    pub is_opentofu: bool,
    /// The `variable` blocks.
    pub declared_variables: BTreeMap<Str, Variable>,
    /// The `variables` block.
    pub variables: BTreeMap<Str, Attribute>,
    /// No name is both here and in `mock_providers`.
    pub providers: BTreeMap<ProviderName, ProviderBlock>,
    pub mock_providers: BTreeMap<ProviderName, Arc<MockProvider>>,
    pub overrides: Vec<Override>,
    pub runs: Vec<Run>,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub name: Str,
    pub command: Command,
    pub options: PlanOptions,
    pub variables: BTreeMap<Str, Attribute>,
    /// Each is one of the file's. With none listed, the run gets all of them.
    pub providers: Vec<PassedProvider>,
    /// What to run in place of the configuration under test.
    pub module: Option<RunModule>,
    pub asserts: Vec<Condition>,
    /// Variables, outputs, checks and resources.
    pub expect_failures: Vec<Reference>,
    /// These win over the file's, which win over a mock provider's.
    pub overrides: Vec<Override>,
    pub state_key: Option<Str>,
    /// The run's own setting, or else the file's.
    pub parallel: bool,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Plan,
    Apply,
}

#[derive(Clone, Debug)]
pub struct PlanOptions {
    pub refresh_only: bool,
    pub refresh: bool,
    pub replace: Vec<InstanceAddress>,
    pub targets: Vec<Target>,
}

#[derive(Clone, Debug)]
pub struct RunModule {
    /// A local path is relative to the configuration under test, not to the test file.
    pub source: Str,
    pub version: Option<VersionRequirement>,
    pub span: Span,
}

/// Includes what the files in its `source` folder say.
#[derive(Clone, Debug)]
pub struct MockProvider {
    pub name: ProviderName,
    pub for_each: Option<Expr>,
    /// When the values of types with no entry in `types` become known.
    pub during: Command,
    /// The `mock_resource`, `mock_data` and `mock_ephemeral` blocks, by mode and type.
    pub types: BTreeMap<(Mode, Str), MockType>,
    pub overrides: Vec<Override>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct MockType {
    pub defaults: Option<Expr>,
    /// Its `override_during`, or else its provider's.
    pub during: Command,
    pub span: Span,
}

/// An `override_resource`, `override_data` or `override_module` block, which its target tells apart.
#[derive(Clone, Debug)]
pub struct Override {
    pub target: Target,
    /// The target was written with `[*]`, which is left out of it. Each step with no key then covers every key.
    pub has_wildcard: bool,
    /// `values`, or a module's `outputs`.
    pub values: Option<Expr>,
    /// Its `override_during`, or else its mock provider's.
    pub during: Command,
    pub target_span: Span,
    pub span: Span,
}

/// The test files in the working directory and in `test_directory`, sorted by path. Those with errors are left out.
pub fn load(files: &dyn Files, sources: &Sources, test_directory: &str) -> (Vec<TestFile>, Diagnostics) {
    let mut decoder = Decoder { sources, diagnostics: Diagnostics::new() };
    let mut directories = vec![Str::from("."), files::join(".", test_directory)];
    directories.dedup();
    let mut all = Vec::new();
    for directory in directories {
        let names = match files.list(&directory) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => continue,
            Err(error) => {
                decoder.report(Diagnostic::error("Unreadable test folder", format!("{directory}: {error}.")));
                continue;
            }
            Ok(names) => names,
        };
        let extensions = [(".tftest.hcl", ".tofutest.hcl"), (".tftest.json", ".tofutest.json")];
        for files::Selected { name, is_opentofu } in files::select(&names, &extensions) {
            let path = files::join(&directory, name);
            let Some((_, body)) = files::parse(files, sources, &path, &mut decoder.diagnostics) else { continue };
            let earlier = decoder.diagnostics.len();
            let file = decoder.test_file(&body, files);
            if !decoder.diagnostics[earlier..].iter().any(Diagnostic::is_error) {
                all.push(TestFile { path, is_opentofu, ..file });
            }
        }
    }
    all.sort_by(|a, b| a.path.cmp(&b.path));
    (all, decoder.diagnostics)
}
