//! The working folder for `preview` and `explain`, which make do with whatever `init` has installed.

use oxisol_backend::Encryption;
use oxisol_config::inputs::Origin;
use oxisol_config::{FoundModule, ModuleFinder, ModuleRequest, Variable};
use oxisol_engine::{Engine, RootSources};
use oxisol_install::InstalledModules;
use oxisol_model::{Fact, State};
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
    /// An overridden assignment need not even be valid, and then has no value.
    pub(crate) fn source_facts(&self) -> RootSources {
        let of_variable = |variable: &Variable| {
            let assignments = self.assignments.0.get(&variable.name).into_iter().flatten().rev();
            let facts = assignments.map(|assignment| {
                let (kind, name) = match &assignment.origin {
                    Origin::Environment => ("environment", format!("TF_VAR_{}", variable.name)),
                    Origin::File(path) => ("file", path.to_string()),
                    _ => ("flag", "-var".to_owned()),
                };
                let value = assignment.value(variable, &self.root.sources).ok().map(|input| input.value);
                Fact::new(kind, name, assignment.span()).with_value(value)
            });
            (variable.name.clone(), facts.collect())
        };
        self.root.module.variables.values().map(of_variable).collect()
    }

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
