//! The modules that a test's `run` blocks name. They are installed under keys that start with `test`.

use oxisol_config::test_file::{Run, RunModule, TestFile};
use oxisol_config::{FoundModule, ModuleFinder, ModuleRequest, is_local};
use oxisol_model::{ModulePath, VersionConstraints};
use oxisol_value::Str;

use super::source::clean;
use crate::Result;

/// The finder for the tree of one `run` block's module.
pub struct RunModules<'a> {
    finder: &'a mut dyn ModuleFinder,
    key: Str,
}

impl<'a> RunModules<'a> {
    pub fn new(finder: &'a mut dyn ModuleFinder, file: &TestFile, run: &Run) -> Self {
        let stem = [".tftest.hcl", ".tofutest.hcl"].iter().find_map(|suffix| file.path.strip_suffix(suffix));
        Self { finder, key: format!("test.{}.{}", stem.unwrap_or(&file.path).replace('/', "."), run.name).into() }
    }

    pub fn key(&self) -> Str {
        self.key.clone()
    }

    /// The folder to load as the run's root module.
    pub fn root(&mut self, module: &RunModule) -> Result<FoundModule> {
        if is_local(&module.source) {
            let directory = Some(clean(&module.source)).filter(|path| !path.is_empty()).unwrap_or_else(|| ".".into());
            return Ok(FoundModule { directory: directory.into(), version: None });
        }
        let version = module.version.as_ref().and_then(|version| VersionConstraints::parse(&version.text).ok());
        let request = ModuleRequest { path: &ModulePath::default(), source: &module.source, version };
        self.find(&request).map_err(|error| error.or_at(module.span))
    }
}

impl ModuleFinder for RunModules<'_> {
    fn find(&mut self, request: &ModuleRequest<'_>) -> Result<FoundModule> {
        let root = ModulePath::default().child(self.key.clone());
        let path = request.path.0.iter().fold(root, |path, name| path.child(name.clone()));
        self.finder.find(&ModuleRequest { path: &path, source: request.source, version: request.version.clone() })
    }
}
