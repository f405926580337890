//! The working folder for `preview` and `explain`, which make do with whatever `init` has installed.

use oxisol_backend::Encryption;
use oxisol_config::{FoundModule, ModuleFinder, ModuleRequest};
use oxisol_engine::Engine;
use oxisol_install::InstalledModules;
use oxisol_model::State;
use oxisol_syntax::{Diagnostic, Diagnostics};

use super::{DEFAULT_PARALLELISM, Loaded, Project, disk};
use crate::Result;
use crate::ui::Ui;

struct WhereInstalled(InstalledModules);

impl ModuleFinder for WhereInstalled {
    fn find(&mut self, request: &ModuleRequest<'_>) -> Result<FoundModule, Diagnostic> {
        self.0.find(request)
    }

    fn allows_missing(&self) -> bool {
        true
    }
}

impl Project {
    /// Starts a provider only for a schema that is not cached, or for a function.
    pub(crate) fn load_outline(self, ui: &Ui) -> Result<Loaded> {
        self.require_files()?;
        ui.check(self.assignments.check_declared(&self.root.module))?;
        // No remote state is read, so no key is needed.
        let providers = self.providers_with(ui, &Encryption::default())?;
        let mut modules = WhereInstalled(InstalledModules::new(self.data_folder.path()));
        let config = self.load_tree(ui, &disk(), &mut modules, &|source| providers.host(source))?;
        Ok(Loaded::unchecked(self, config, providers, &State::default()))
    }
}

impl Loaded {
    pub(crate) fn outline_engine<'a>(&'a self, ui: &'a Ui) -> Result<Engine<'a>> {
        let mut diagnostics = Diagnostics::new();
        let engine = Engine::for_outline(self.config, self.host(ui, DEFAULT_PARALLELISM), &mut diagnostics);
        ui.require((engine, diagnostics))
    }
}
