//! A saved plan carries its configuration, so that it is shown and applied as it was made.

use std::collections::BTreeMap;
use std::path::Path;

use bytes::Bytes;
use oxisol_backend::{Backend, BackendSettings, Encryption, PlanFile, StateFlags};
use oxisol_config::inputs::{Assignments, InputValue, Inputs, Origin, VariableFlag};
use oxisol_config::{FoundModule, RootModule, Snapshot, Variable};
use oxisol_formats::SavedPlan;
use oxisol_formats::plan_file::UNREADABLE;
use oxisol_model::Plan;
use oxisol_syntax::{Code, Diagnostic, Diagnostics};
use oxisol_value::{Str, Value};

use crate::root::{collect_variables, read_root};
use crate::{Loaded, Project, ProjectContext, Providers, Result};

/// A [`Snapshot`]'s folders, links and modules, as a saved plan holds them in JSON.
type StoredSnapshot = (BTreeMap<Str, BTreeMap<Str, Str>>, BTreeMap<Str, Str>, Vec<(Str, Str, Option<Str>)>);

fn encode_snapshot(Snapshot { folders, links, modules }: &Snapshot) -> String {
    let modules: Vec<_> = modules.iter().map(|(key, found)| (key, &found.directory, &found.version)).collect();
    serde_json::json!((folders, links, modules)).to_string()
}

fn decode_snapshot(text: &[u8]) -> Result<Snapshot, Diagnostic> {
    let (folders, links, modules): StoredSnapshot =
        serde_json::from_slice(text).map_err(|_| Diagnostic::error(UNREADABLE, "Its configuration is damaged."))?;
    let modules = modules.into_iter().map(|(key, directory, version)| (key, FoundModule { directory, version }));
    Ok(Snapshot { folders, links, modules: modules.collect() })
}

impl ProjectContext {
    /// `flags` serve only to make the key of an encrypted plan.
    pub fn read_plan(&self, path: &Path, flags: &[VariableFlag]) -> Result<SavedPlan> {
        let read = PlanFile::new(self, path).read(&self.plan_file_encryption(path, flags)?);
        Ok(read.map_err(|error| error.titled(format!("Failed to load {path:?} as a plan file")))?)
    }

    /// As [`Self::read_plan`], but gives `None` for another kind of file, such as a state.
    pub fn read_if_plan(&self, path: &Path, flags: &[VariableFlag]) -> Result<Option<SavedPlan>> {
        Ok(PlanFile::new(self, path).read_if_plan(&self.plan_file_encryption(path, flags)?)?)
    }

    /// As [`Self::read_plan`], for what [`Loaded::seal_plan`] made.
    pub fn unseal_plan(&self, bytes: Bytes, flags: &[VariableFlag]) -> Result<SavedPlan> {
        let encryption = self.plan_encryption(PlanFile::is_sealed(&bytes), flags)?;
        let saved = PlanFile::unseal(bytes, "This root's plan", &encryption)?;
        Ok(saved.ok_or_else(|| Diagnostic::error(UNREADABLE, "This root's plan is damaged."))?)
    }

    fn plan_file_encryption(&self, path: &Path, flags: &[VariableFlag]) -> Result<Encryption> {
        self.plan_encryption(PlanFile::new(self, path).is_encrypted(), flags)
    }

    /// The plan's own configuration is inside it, so the folder's configuration gives the key. It also says whether a
    /// plan that is not encrypted will do, which the plan itself cannot be trusted to say.
    fn plan_encryption(&self, is_encrypted: bool, flags: &[VariableFlag]) -> Result<Encryption> {
        if is_encrypted || self.may_encrypt_plans() {
            return Project::load_for_state(self, flags)?.encryption();
        }
        Ok(Encryption::default())
    }

    fn may_encrypt_plans(&self) -> bool {
        // Errors are ignored: a plan is applied as it was made, even if the folder's files no longer load.
        let (root, _) = read_root(self, ".");
        let block = root.as_ref().and_then(|root| root.module.encryption.as_ref());
        Encryption::may_apply_to_plans(self, block.map(|block| &block.body))
    }
}

impl Loaded {
    /// `plan` with all that a later apply needs. It must have been made with `will_be_saved`.
    pub fn to_saved(&self, mut plan: Plan, backend: &Backend) -> SavedPlan {
        // Those are the warnings of loading and validating. The plan has its own already.
        self.project.context.copy_warnings_to(&mut plan);
        SavedPlan {
            plan,
            configuration: encode_snapshot(&self.config.snapshot).into(),
            backend: backend.settings().to_saved(),
            workspace: self.project.workspace.clone(),
            providers: self.providers.selections().collect(),
            dialect: self.config.dialect,
        }
    }

    /// Writes the file, encrypted if the configuration asks for that.
    pub fn write_plan(&self, saved: &SavedPlan, path: &Path) -> Result<()> {
        Ok(PlanFile::new(&self.project.context, path).write(saved, &self.project.encryption()?)?)
    }

    /// What [`Self::write_plan`] would put into the file.
    pub fn seal_plan(&self, saved: &SavedPlan) -> Result<Bytes> {
        Ok(PlanFile::seal(saved, &self.project.encryption()?)?)
    }

    /// The project as it was when the plan was made. Refuses other providers than the plan was made with. `flags` serve
    /// only to make the keys of encrypted states.
    pub fn from_saved(context: &ProjectContext, saved: &SavedPlan, flags: &[VariableFlag]) -> Result<Self> {
        // The plan has already shown the configuration's warnings, so only the earlier ones are kept.
        let earlier = context.take_warnings();
        let loaded = Self::load_snapshot(context, saved, flags);
        if loaded.is_ok() {
            context.take_warnings();
        }
        context.check(earlier)?;
        loaded
    }

    fn load_snapshot(context: &ProjectContext, saved: &SavedPlan, flags: &[VariableFlag]) -> Result<Self> {
        let snapshot = decode_snapshot(&saved.configuration)?;
        let root = context.require(RootModule::load(&snapshot, context.sources().clone(), "."))?;
        let mut inputs = Inputs::default();
        for (name, value) in &saved.plan.variables {
            let input = InputValue { value: value.unmarked_deep(), origin: Origin::Flag, span: None };
            inputs.values.insert(name.clone(), input);
        }
        let mut project = Project::new(context, root, Assignments::default(), inputs)?;
        project.workspace.clone_from(&saved.workspace);
        // A passphrase may come from an ephemeral variable, which the plan lacks. The folder's project has it.
        if !saved.plan.apply_time_variables.is_empty() && project.root.module.encryption.is_some() {
            let encryption = Project::load_for_state(context, flags)?.encryption()?;
            project.encryption.get_or_init(|| encryption);
        }

        let providers = project.providers()?;
        check_same_providers(saved, &providers)?;
        let mut config = project.load_tree(&snapshot, &mut &snapshot, &|source| providers.host(source))?;
        providers.check(&config, &saved.plan.prior_state)?;
        config.dialect = saved.dialect;
        if saved.plan.has_data_store {
            providers.catalog.add_data_store();
        }
        Ok(Self { project, config, providers })
    }

    /// Refuses a plan that failed, or that was made in another workspace. `path` names it in errors.
    pub fn check_applicable(&self, saved: &SavedPlan, path: &Path) -> Result<(), Diagnostic> {
        if saved.plan.errored {
            let detail = format!("{} is of a plan that failed. It can be shown, but not applied.", path.display());
            return Err(Diagnostic::error("Cannot apply incomplete plan", detail));
        }
        let current = self.project.data_folder.workspace()?;
        if current != saved.workspace {
            let detail = format!("It was made in {:?}, and the current workspace is {current:?}.", saved.workspace);
            let error = Diagnostic::error("The saved plan is for another workspace", detail);
            return Err(error.hint(format!("run `oxisol workspace select {}`", saved.workspace)));
        }
        Ok(())
    }

    /// The backend that the plan was made with.
    pub fn saved_backend(&self, saved: &SavedPlan, flags: StateFlags) -> Result<Backend> {
        Ok(self.project.open_backend(BackendSettings::from_saved(&saved.backend))?.with_state_flags(flags))
    }

    /// The ephemeral variables for the apply of a saved plan. The plan has settled the others.
    pub fn apply_time_inputs(&self, plan: &Plan, flags: &[VariableFlag]) -> Result<oxisol_engine::Inputs> {
        let module = &self.config.root().module;
        let mut diagnostics = Diagnostics::new();
        let (assignments, inputs) = collect_variables(&self.project.context, module, flags, &mut diagnostics);
        diagnostics.extend(assignments.check_declared(module));
        diagnostics.retain(Diagnostic::is_error);

        for (name, input) in &inputs.values {
            diagnostics.extend(compare_with_plan(&module.variables[name], input, plan, flags));
        }
        for name in plan.apply_time_variables.iter().filter(|name| !inputs.values.contains_key(*name)) {
            let detail = format!("var.{name} is ephemeral, so the plan does not hold the value that it was made with.");
            let error = Diagnostic::error("No value for required variable", detail)
                .code(Code::MissingVariableValue)
                .at(module.variables.get(name).map(|variable| variable.span))
                .hint("set it again for the apply");
            diagnostics.push(error);
        }
        self.project.context.check(diagnostics)?;
        Ok(inputs.values)
    }
}

fn check_same_providers(saved: &SavedPlan, providers: &Providers) -> Result<(), Diagnostic> {
    for planned in &saved.providers {
        let now = providers.lock.get(&planned.source).map(|locked| locked.version.to_string());
        if now.as_ref() != Some(&planned.version) {
            let now = now.as_deref().unwrap_or("none");
            let detail = format!("It used {} {}, and the lock file now has {now}.", planned.source, planned.version);
            let error = Diagnostic::error("Inconsistent dependency lock file", detail);
            return Err(error.hint("restore the lock file and run `oxisol init`, or make a new plan"));
        }
    }
    Ok(())
}

/// Reports a value that is given for the apply, and contradicts the plan.
fn compare_with_plan(
    variable: &Variable,
    input: &InputValue,
    plan: &Plan,
    flags: &[VariableFlag],
) -> Option<Diagnostic> {
    let name = &variable.name;
    let refusal = |detail| Diagnostic::error("Can't change variable when applying a saved plan", detail).at(input.span);
    if variable.ephemeral && !plan.apply_time_variables.contains(name) && !input.value.is_null() {
        let detail = format!("The ephemeral var.{name} was not set for the plan, so it cannot be for the apply.");
        return Some(refusal(detail));
    }
    let converted = |value: &Value| variable.constraint.apply(&value.unmarked_deep()).ok();
    if converted(plan.variables.get(name)?) == converted(&input.value) {
        return None;
    }
    let detail = format!("var.{name} had another value when the plan was made, and the plan holds that.");
    let is_named = |path: &str| flags.iter().any(|flag| matches!(flag, VariableFlag::File(named) if named == path));
    match &input.origin {
        // A flag of the plan may have overridden a file that is read automatically, or the environment.
        Origin::File(path) if !is_named(path) => None,
        Origin::Environment => Some(Diagnostic::warning("Ignoring variable when applying a saved plan", detail)),
        _ => Some(refusal(detail)),
    }
}
