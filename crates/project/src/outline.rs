//! The project for `preview` and `explain`, which make do with whatever `init` has installed.

use oxisol_advice::RootSources;
use oxisol_backend::Encryption;
use oxisol_config::inputs::{Assignment, Origin};
use oxisol_config::{FoundModule, ModuleFinder, ModuleRequest, Variable};
use oxisol_engine::{Engine, Parallelism};
use oxisol_install::InstalledModules;
use oxisol_model::{Fact, Silent, State};
use oxisol_syntax::{Diagnostic, Diagnostics};

use crate::{Loaded, Project, Result};

/// Finds the modules that are installed, and lets the others be missing.
pub(crate) struct WhereInstalled(pub(crate) InstalledModules);

impl ModuleFinder for WhereInstalled {
    fn find(&mut self, request: &ModuleRequest<'_>) -> Result<FoundModule, Diagnostic> {
        self.0.find(request)
    }

    fn allows_missing(&self) -> bool {
        true
    }
}

impl Project {
    /// Where each variable's values come from, the winner first.
    pub fn source_facts(&self) -> RootSources {
        let mut sources = RootSources::default();
        for (name, variable) in &self.root.module.variables {
            let assignments = self.assignments.0.get(name).into_iter().flatten().rev();
            let facts = assignments.map(|assignment| self.source_fact(variable, assignment));
            sources.insert(name.clone(), facts.collect());
        }
        sources
    }

    fn source_fact(&self, variable: &Variable, assignment: &Assignment) -> Fact {
        let (kind, name) = match &assignment.origin {
            Origin::Environment => ("environment", format!("TF_VAR_{}", variable.name)),
            Origin::File(path) => ("file", path.to_string()),
            _ => ("flag", "-var".to_owned()),
        };
        // An overridden assignment need not even be valid, and then has no value.
        let value = assignment.value(variable, &self.root.sources).ok().map(|input| input.value);
        Fact::new(kind, name, assignment.span()).with_value(value)
    }

    /// As [`Self::source_facts`], for a saved plan's project. A plan does not say where a value came from, and holds a
    /// default as it holds any other value.
    pub fn planned_source_facts(&self) -> RootSources {
        let mut sources = RootSources::default();
        for (name, variable) in &self.root.module.variables {
            let Some(input) = self.inputs.values.get(name) else { continue };
            if variable.default.as_ref() != Some(&input.value) {
                let fact = Fact::new("plan", "given to the saved plan", None).with_value(input.value.clone());
                sources.insert(name.clone(), vec![fact]);
            }
        }
        sources
    }

    /// Starts a provider only for a schema that is not cached, or for a function.
    pub fn load_outline(self) -> Result<Loaded> {
        self.require_files()?;
        self.context.check(self.undeclared_variables())?;
        // No remote state is read, so no key is needed.
        let providers = self.providers_with(&Encryption::default())?;
        let mut modules = WhereInstalled(self.installed_modules());
        let config = self.load_tree(self.context.files(), &mut modules, &|source| providers.host(source))?;
        Ok(Loaded::unchecked(self, config, providers, &State::default()))
    }
}

impl Loaded {
    /// An engine for which a provider that is not installed is no error.
    pub fn outline_engine(&self) -> Result<Engine<'_>> {
        let mut diagnostics = Diagnostics::new();
        let engine = Engine::for_outline(&self.config, self.host(&Silent, Parallelism::default()), &mut diagnostics);
        self.project.context.require((engine, diagnostics))
    }
}
