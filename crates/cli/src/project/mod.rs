//! The working folder as commands see it: its root module and variables, and from those its backend and its modules.

mod backend;
mod installed;
mod loaded;
mod modules;
mod outline;
mod saved;
mod state;
mod test_files;

use std::sync::OnceLock;

use oxisol_backend::{DataFolder, Encryption};
use oxisol_config::inputs::{Assignment, Assignments, Inputs, Origin};
use oxisol_config::{Config, Disk, Files, Module, ModuleFinder, RootModule, StaticContext, TreeOptions};
use oxisol_lang::{Environment, Runtime};
use oxisol_model::ProviderSource;
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Sources};
use oxisol_value::Str;

pub(crate) use self::backend::{CLOUD, backend_arguments};
pub(crate) use self::installed::Providers;
pub(crate) use self::loaded::{DEFAULT_PARALLELISM, Loaded};
pub(crate) use self::state::OpenState;
use crate::Result;
use crate::flags::Variables;
use crate::ui::Ui;

pub(crate) struct Project {
    pub(crate) data_folder: DataFolder,
    pub(crate) workspace: String,
    pub(crate) root: RootModule,
    pub(crate) assignments: Assignments,
    pub(crate) inputs: Inputs,
    /// The value of `path.cwd`.
    pub(crate) original_folder: Str,
    process: oxisol_context::Context,
    runtime: Runtime,
    encryption: OnceLock<Encryption>,
}

/// The files of the working folder.
pub(crate) fn disk() -> Disk {
    Disk::new(&process_context())
}

impl Project {
    /// Reads the root module, which may have no files, and the values of its variables.
    pub(crate) fn load(ui: &Ui, variables: &Variables) -> Result<Self> {
        Self::with_root(ui, ui.require(RootModule::load(&disk(), ui.sources.clone(), "."))?, variables)
    }

    /// For commands that need variables only to find the state. A mistake in a variables file does not stop them: at
    /// worst it changes the backend's arguments, which then differ from those that `init` recorded.
    pub(crate) fn load_for_state(ui: &Ui, variables: &Variables) -> Result<Self> {
        let (root, mut diagnostics) = RootModule::load(&disk(), ui.sources.clone(), ".");
        diagnostics.retain(Diagnostic::is_error);
        let root = ui.require((root, diagnostics))?;
        let has_use = root.module.backend.is_some() || root.module.cloud.is_some() || root.module.encryption.is_some();
        let collected = has_use.then(|| collect(&root.module, &ui.sources, variables));
        let (assignments, inputs) = collected.map(|(collected, _)| collected).unwrap_or_default();
        Self::new(ui, root, assignments, inputs)
    }

    pub(crate) fn with_root(ui: &Ui, root: RootModule, variables: &Variables) -> Result<Self> {
        let ((assignments, inputs), diagnostics) = collect(&root.module, &ui.sources, variables);
        ui.check(diagnostics)?;
        Self::new(ui, root, assignments, inputs)
    }

    fn new(ui: &Ui, root: RootModule, assignments: Assignments, inputs: Inputs) -> Result<Self> {
        let data_folder = DataFolder::from_environment();
        Ok(Self {
            workspace: data_folder.workspace()?,
            data_folder,
            root,
            assignments,
            inputs,
            original_folder: original_folder(ui)?,
            process: oxisol_context::Context::of_process()
                .map_err(|error| Diagnostic::error("Cannot find the working folder", format!("{error}.")))?
                .with_interrupt(crate::signals::INTERRUPT.clone()),
            encryption: OnceLock::new(),
            runtime: Runtime::new(
                &oxisol_context::Context::of_process().unwrap_or_else(|_| oxisol_context::Context::new("/")),
                Environment::for_validate(),
                ui.sources.clone(),
            ),
        })
    }

    /// In the wrong folder, a plan would destroy all that the state holds.
    pub(crate) fn require_files(&self) -> Result<(), Diagnostic> {
        if !self.root.module.files.is_empty() {
            return Ok(());
        }
        Err(Diagnostic::error("No configuration files", "This folder has no .tf or .tofu file.")
            .hint("change to the configuration's folder; to remove all that the state holds, run `oxisol destroy`"))
    }

    /// What module sources and the backend may refer to.
    pub(crate) fn context(&self) -> StaticContext<'_> {
        StaticContext {
            inputs: &self.inputs.values,
            runtime: &self.runtime,
            workspace: &self.workspace,
            working_directory: &self.original_folder,
        }
    }

    /// Follows the module calls. `provider_host` serves providers whose source was written without a host.
    pub(crate) fn load_tree(
        &self,
        ui: &Ui,
        files: &dyn Files,
        finder: &mut dyn ModuleFinder,
        provider_host: &dyn Fn(&ProviderSource) -> Str,
    ) -> Result<Config> {
        ui.require(self.root.clone().load_tree(TreeOptions { files, finder, context: self.context(), provider_host }))
    }

    /// Asks for each variable that needs a value, until the input ends.
    pub(crate) fn ask_for_variables(&mut self, ui: &Ui) -> Result<()> {
        // Nobody should type values only to hear that `init` comes first.
        if !self.inputs.unset.is_empty() {
            self.check_root_providers(ui)?;
        }
        while let Some(name) = self.inputs.unset.first() {
            let variable = &self.root.module.variables[name];
            let details = variable.description.as_deref().unwrap_or_default();
            let is_secret = variable.is_secret();
            let Some(answer) = ui.ask(&format!("var.{name}"), details, is_secret)? else { break };
            let value = Assignment::text(Origin::Prompt, answer.trim_end()).value(variable, &ui.sources)?;
            self.inputs.values.insert(self.inputs.unset.remove(0), value);
        }
        Ok(())
    }

    /// Refuses variables with no value, and values with no variable.
    pub(crate) fn check_variables(&self) -> Diagnostics {
        let mut diagnostics = self.assignments.check_declared(&self.root.module);
        diagnostics.extend(self.inputs.unset.iter().map(|name| {
            Diagnostic::error(
                "No value for required variable",
                format!("var.{name} has no default, and nothing sets it."),
            )
            .code(Code::MissingVariableValue)
            .at(self.root.module.variables[name].span)
            .hint(format!("add -var '{name}=VALUE', or set it in terraform.tfvars or TF_VAR_{name}"))
        }));
        diagnostics
    }
}

fn collect(module: &Module, sources: &Sources, flags: &Variables) -> ((Assignments, Inputs), Diagnostics) {
    let (assignments, mut diagnostics) = Assignments::collect(&process_context(), &disk(), sources, module, &flags.0);
    let inputs = diagnostics.absorb(assignments.resolve(module, sources));
    ((assignments, inputs), diagnostics)
}

fn process_context() -> oxisol_context::Context {
    oxisol_context::Context::of_process().unwrap_or_else(|_| oxisol_context::Context::new("."))
}

fn original_folder(ui: &Ui) -> Result<Str, Diagnostic> {
    let folder = ui.original_folder.clone().map_or_else(
        || oxisol_context::Context::of_process().map(|it| oxisol_lang::functions::working_folder(&it)),
        Ok,
    );
    let folder = folder.map_err(|error| Diagnostic::error("Cannot find the current folder", format!("{error}.")))?;
    Ok(folder.into())
}
