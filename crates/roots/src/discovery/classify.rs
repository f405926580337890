//! Which folders are root modules, and why.

use std::fmt;
use std::path::Path;

use super::folders::Folder;

const EXAMPLES: [&str; 4] = ["example", "examples", "_example", "_examples"];
const TESTS: [&str; 3] = ["fixtures", "testdata", "tests"];
const LIBRARIES: [&str; 5] = ["module", "modules", "_modules", "terraform-modules", "tf-modules"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Taken {
    Declared,
    HasBackend,
    HasState,
    ConfiguresProvider,
    HasVariableFile,
    NotCalled,
    InSavedPlan,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Skipped {
    Excluded,
    /// By this folder.
    Called(String),
    Example,
    Test,
    Library,
    /// Nothing shows it to be a root, and nothing sets this variable.
    NeedsVariable(String),
}

impl fmt::Display for Taken {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Declared => "oxisol.hcl declares it",
            Self::HasBackend => "it has a backend",
            Self::HasState => "it has a state file",
            Self::ConfiguresProvider => "it configures a provider",
            Self::HasVariableFile => "it has a variable file",
            Self::NotCalled => "no other folder calls it",
            Self::InSavedPlan => "the saved plan holds it",
        })
    }
}

impl fmt::Display for Skipped {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Excluded => write!(out, "oxisol.hcl excludes it"),
            Self::Called(caller) => write!(out, "{caller} calls it as a module"),
            Self::Example => write!(out, "it is an example"),
            Self::Test => write!(out, "it belongs to tests"),
            Self::Library => write!(out, "it lies among modules, and has no backend or state"),
            Self::NeedsVariable(name) => {
                write!(out, "nothing sets var.{name}, and it has no backend, provider or state")
            }
        }
    }
}

/// For a folder that no other calls. `is_module` tells whether the folder at a path has configuration files.
pub(super) fn classify(name: &str, folder: &Folder, is_module: impl Fn(&Path) -> bool) -> Result<Taken, Skipped> {
    let lies_in = |words: &[&str]| name.split('/').any(|part| words.contains(&part));
    let has_file = |matches: fn(&str) -> bool| folder.names.iter().any(|name| matches(name));
    // `test` also names an environment, which stands beside the others and not inside a module.
    let is_test_of_module = |path: &Path| path.ends_with("test") && path.parent().is_some_and(&is_module);
    let module = &folder.module;
    if lies_in(&EXAMPLES) {
        Err(Skipped::Example)
    } else if module.backend.is_some() || module.cloud.is_some() {
        Ok(Taken::HasBackend)
    } else if lies_in(&TESTS) || Path::new(name).ancestors().any(is_test_of_module) {
        Err(Skipped::Test)
    } else if has_file(|name| matches!(name, "terraform.tfstate" | "terraform.tfstate.d")) {
        Ok(Taken::HasState)
    } else if lies_in(&LIBRARIES) {
        Err(Skipped::Library)
    } else if !module.provider_blocks.is_empty() {
        Ok(Taken::ConfiguresProvider)
    } else if has_file(|name| name.trim_end_matches(".json").ends_with(".tfvars")) {
        Ok(Taken::HasVariableFile)
    } else {
        Ok(Taken::NotCalled)
    }
}
