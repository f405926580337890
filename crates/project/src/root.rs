//! The root module and the values of its variables.

use std::sync::OnceLock;

use oxisol_backend::{DataFolder, Encryption};
use oxisol_config::inputs::{Assignment, Assignments, Inputs, Origin, VariableFlag};
use oxisol_config::{Module, RootModule, StaticContext};
use oxisol_lang::{Environment, Runtime};
use oxisol_syntax::{Code, Diagnostic, Diagnostics};

use crate::{ProjectContext, Prompter, Result};

/// A root module with its variables. That is enough to find its backend, its modules and its providers.
pub struct Project {
    pub context: ProjectContext,
    pub data_folder: DataFolder,
    pub workspace: String,
    pub root: RootModule,
    /// Every value that was given for a variable, also those that another one overrides.
    pub assignments: Assignments,
    /// The values that win.
    pub inputs: Inputs,
    runtime: Runtime,
    /// Kept, because making a key can be slow or need a network.
    pub(crate) encryption: OnceLock<Encryption>,
}

impl Project {
    /// Reads the root module, which may have no files, and the values of its variables.
    pub fn load(context: &ProjectContext, flags: &[VariableFlag]) -> Result<Self> {
        Self::load_folder(context, ".", flags)
    }

    /// As [`Self::load`], with the root module in another folder than the state and the variable files.
    pub fn load_folder(context: &ProjectContext, folder: &str, flags: &[VariableFlag]) -> Result<Self> {
        let root = context.require(read_root(context, folder))?;
        Self::with_root(context, root, flags)
    }

    /// As [`Self::load_folder`], with the `.tfquery.hcl` files too.
    pub fn load_with_queries(context: &ProjectContext, folder: &str, flags: &[VariableFlag]) -> Result<Self> {
        let root =
            context.require(RootModule::load_with_queries(context.files(), context.sources().clone(), folder))?;
        Self::with_root(context, root, flags)
    }

    /// For commands that need variables only to find the state. A mistake in a variables file does not stop them: at
    /// worst it changes the backend's arguments, which then differ from those that `init` recorded.
    pub fn load_for_state(context: &ProjectContext, flags: &[VariableFlag]) -> Result<Self> {
        let (root, mut diagnostics) = read_root(context, ".");
        diagnostics.retain(Diagnostic::is_error);
        let root = context.require((root, diagnostics))?;
        let module = &root.module;
        if module.backend.is_none() && module.cloud.is_none() && module.encryption.is_none() {
            return Self::new(context, root, Assignments::default(), Inputs::default());
        }
        let (assignments, inputs) = collect_variables(context, module, flags, &mut Diagnostics::new());
        Self::new(context, root, assignments, inputs)
    }

    pub(crate) fn with_root(context: &ProjectContext, root: RootModule, flags: &[VariableFlag]) -> Result<Self> {
        let mut diagnostics = Diagnostics::new();
        let (assignments, inputs) = collect_variables(context, &root.module, flags, &mut diagnostics);
        context.check(diagnostics)?;
        Self::new(context, root, assignments, inputs)
    }

    pub(crate) fn new(
        context: &ProjectContext,
        root: RootModule,
        assignments: Assignments,
        inputs: Inputs,
    ) -> Result<Self> {
        let data_folder = context.data_folder();
        Ok(Self {
            context: context.clone(),
            workspace: data_folder.workspace()?,
            data_folder,
            root,
            assignments,
            inputs,
            runtime: Runtime::new(context, Environment::for_validate(), context.sources().clone()),
            encryption: OnceLock::new(),
        })
    }

    /// Refuses a folder with no configuration. In the wrong folder, a plan would destroy all that the state holds.
    pub fn require_files(&self) -> Result<(), Diagnostic> {
        if !self.root.module.files.is_empty() {
            return Ok(());
        }
        Err(Diagnostic::error("No configuration files", "This folder has no .tf or .tofu file.")
            .hint("change to the configuration's folder; to remove all that the state holds, run `oxisol destroy`"))
    }

    /// What module sources and the backend may refer to.
    pub(crate) fn static_context(&self) -> StaticContext<'_> {
        StaticContext {
            inputs: &self.inputs.values,
            runtime: &self.runtime,
            workspace: &self.workspace,
            working_directory: self.context.original_folder(),
        }
    }

    /// Asks for each variable that needs a value, until the answers end.
    pub fn ask_for_variables(&mut self, prompter: &dyn Prompter) -> Result<()> {
        // Nobody should type values only to hear that `init` comes first.
        if !self.inputs.unset.is_empty() {
            self.check_root_providers()?;
        }
        while let Some(name) = self.inputs.unset.first() {
            let variable = &self.root.module.variables[name];
            let details = variable.description.as_deref().unwrap_or_default();
            let Some(answer) = prompter.ask(&format!("var.{name}"), details, variable.is_secret())? else { break };
            let value = Assignment::text(Origin::Prompt, answer.trim_end()).value(variable, self.context.sources())?;
            let name = self.inputs.unset.remove(0);
            self.inputs.values.insert(name, value);
        }
        Ok(())
    }

    /// Reports the values that were given for variables which the root module does not declare.
    pub fn undeclared_variables(&self) -> Diagnostics {
        self.assignments.check_declared(&self.root.module)
    }

    /// Refuses variables with no value, and values with no variable.
    pub fn check_variables(&self) -> Result<()> {
        let mut diagnostics = self.undeclared_variables();
        for name in &self.inputs.unset {
            let detail = format!("var.{name} has no default, and nothing sets it.");
            let error = Diagnostic::error("No value for required variable", detail)
                .code(Code::MissingVariableValue)
                .at(self.root.module.variables[name].span)
                .hint(format!("add -var '{name}=VALUE', or set it in terraform.tfvars or TF_VAR_{name}"));
            diagnostics.push(error);
        }
        self.context.check(diagnostics)
    }
}

/// Reads one module, without the modules that it calls. There is none beside an error.
pub(crate) fn read_root(context: &ProjectContext, folder: &str) -> (Option<RootModule>, Diagnostics) {
    RootModule::load(context.files(), context.sources().clone(), folder)
}

/// Gathers values from the environment, the variable files and the flags, and works out which of them win.
pub(crate) fn collect_variables(
    context: &ProjectContext,
    module: &Module,
    flags: &[VariableFlag],
    diagnostics: &mut Diagnostics,
) -> (Assignments, Inputs) {
    let sources = context.sources();
    let assignments = diagnostics.absorb(Assignments::collect(context, context.files(), sources, module, flags));
    let inputs = diagnostics.absorb(assignments.resolve(module, sources));
    (assignments, inputs)
}
