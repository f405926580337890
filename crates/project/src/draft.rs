//! The project for an editor, which makes do with files that have mistakes.

use std::path::Path;

use oxisol_backend::Encryption;
use oxisol_config::inputs::{Assignments, Inputs, VariableFlag};
use oxisol_config::{Config, TreeOptions};
use oxisol_engine::{Engine, Parallelism};
use oxisol_model::{Silent, State};
use oxisol_syntax::Diagnostics;

use crate::outline::WhereInstalled;
use crate::root::{collect_variables, read_root};
use crate::{Project, ProjectContext, Providers, Result};

/// As much of a configuration as can be loaded. The context's files must be drafts: see
/// [`oxisol_config::Files::are_drafts`].
///
/// Each step adds the mistakes that it goes past to `found`, and fails only if it can give nothing at all.
pub struct Draft {
    pub project: Project,
    pub config: Config,
}

impl Project {
    /// The first step towards a [`Draft`] of the context's folder.
    pub fn load_draft(context: &ProjectContext, flags: &[VariableFlag], found: &mut Diagnostics) -> Result<Self> {
        let root = keep(read_root(context, "."), found)?;
        let (assignments, inputs) = collect_variables(context, &root.module, flags, found);
        found.extend(assignments.undeclared_in_files(&root.module));
        Self::new(context, root, assignments, inputs)
    }

    /// As [`Self::load_draft`], for a module that is looked at by itself, so that nothing sets its variables.
    pub fn load_draft_alone(context: &ProjectContext, folder: &Path, found: &mut Diagnostics) -> Result<Self> {
        let root = keep(read_root(context, &folder.to_string_lossy()), found)?;
        Self::new(context, root, Assignments::default(), Inputs::default())
    }

    /// They need no key, since no remote state is read. They can serve many drafts, and keep the schemas meanwhile.
    pub fn providers_for_drafts(&self) -> Result<Providers> {
        self.providers_with(&Encryption::default())
    }
}

impl Draft {
    pub fn load(project: Project, providers: &Providers, found: &mut Diagnostics) -> Result<Self> {
        let options = TreeOptions {
            files: project.context.files(),
            finder: &mut WhereInstalled(project.installed_modules()),
            context: project.static_context(),
            provider_host: &|source| providers.host(source),
        };
        let mut config = keep(project.root.clone().load_tree(options), found)?;
        oxisol_advice::add_syntax_fixes(found, &config.sources);
        providers.adapt(&mut config, &State::default());
        Ok(Self { project, config })
    }

    /// It starts a provider only for a schema that is not cached.
    pub fn engine<'a>(&'a self, providers: &'a Providers, found: &mut Diagnostics) -> Result<Engine<'a>> {
        let host = self.project.host(providers, &Silent, Parallelism::default());
        let mut diagnostics = Diagnostics::new();
        let engine = Engine::for_outline(&self.config, host, &mut diagnostics);
        keep((engine, diagnostics), found)
    }
}

fn keep<T>((value, diagnostics): (Option<T>, Diagnostics), found: &mut Diagnostics) -> Result<T> {
    let Some(value) = value else { return Err(diagnostics) };
    found.extend(diagnostics);
    Ok(value)
}
