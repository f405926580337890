//! Walks one root's modules, for the state that it writes, the states that it reads, and the files that it reads.

use std::collections::HashSet;
use std::path::PathBuf;

use oxisol_backend::DEFAULT_WORKSPACE;
use oxisol_config::inputs::{Assignments, InputValue, Origin, VariableFlag};
use oxisol_config::{ModuleCall, ModuleFinder, ModuleRequest, Repetition, Resource, is_local};
use oxisol_install::InstalledModules;
use oxisol_lang::functions::working_folder;
use oxisol_lang::{Environment, Runtime, Scope};
use oxisol_model::{Mode, ModulePath};
use oxisol_project::{Project, ProjectContext};
use oxisol_syntax::{Body, BodySchema, Span};
use oxisol_value::{Str, Value};

use super::folders::{Folder, Folders};
use super::paths::Finder;
use super::scope::{RootValues, text_of, value_of};
use crate::Root;
use crate::address::StateAddress;
use crate::changed::Input;

/// As for a plan.
const DEEPEST_MODULE: usize = 100;
/// The arguments that tell which state a backend has.
const NAMING_ARGUMENTS: &str = "address bucket conn_str container_name endpoint endpoints hostname key name organization \
    path prefix schema_name secret_suffix storage_account_name table_name workspace_dir workspace_key_prefix";

#[derive(Default)]
pub(super) struct Survey {
    pub(super) state: Option<StateAddress>,
    pub(super) reads: Vec<StateRead>,
    /// The folders of the modules that it calls, however indirectly.
    pub(super) modules: HashSet<PathBuf>,
    pub(super) inputs: HashSet<Input>,
    /// The variables that have no default, and that nothing sets.
    pub(super) unset: Vec<Str>,
}

/// One instance of a `terraform_remote_state` or a `tfe_outputs`.
pub(super) struct StateRead {
    /// `None` where its arguments are not known before the plan.
    pub(super) state: Option<StateAddress>,
    pub(super) span: Span,
}

struct Surveyor<'a> {
    folders: &'a Folders<'a>,
    context: &'a ProjectContext,
    values: &'a RootValues,
    installed: InstalledModules,
    found: Survey,
}

/// `context` and `flags` are the root's own.
pub(super) fn survey(folders: &Folders<'_>, root: &Root, context: &ProjectContext, flags: &[VariableFlag]) -> Survey {
    let folder = folders.get(&root.folder);
    let sources = context.sources();
    let (assignments, _) = Assignments::collect(context, context.files(), sources, &folder.module, flags);
    let (mut inputs, _) = assignments.resolve(&folder.module, sources);
    for name in &root.unknown_variables {
        inputs.values.insert(name.into(), InputValue { value: Value::dynamic(), origin: Origin::Flag, span: None });
    }
    let found = Survey { unset: inputs.unset.clone(), ..Survey::default() };
    let workspace = context.data_folder().workspace().unwrap_or(DEFAULT_WORKSPACE.into());
    let runtime = Runtime::new(context, Environment::for_validate(), sources.clone());
    let values = RootValues::new(runtime, inputs, workspace, working_folder(context));

    let installed = InstalledModules::of(context, context.data_folder().path());
    let mut surveyor = Surveyor { folders, context, values: &values, installed, found };
    let scope = values.scope(&folder.module);
    surveyor.found.state = surveyor.written_state(root, &folder, &scope, flags);
    surveyor.visit(&folder, &ModulePath::default(), &scope);

    surveyor.found.inputs.insert(Input::BesideRoot(folder.path.clone()));
    for flag in flags {
        if let VariableFlag::File(path) = flag {
            surveyor.finder().add_path(path);
        }
    }
    for file in root.backend_config.iter().filter(|setting| !setting.is_empty() && !setting.contains('=')) {
        surveyor.finder().add_path(file);
    }
    surveyor.found
}

impl Surveyor<'_> {
    fn finder(&mut self) -> Finder<'_> {
        Finder { context: self.context, values: self.values, inputs: &mut self.found.inputs }
    }

    fn written_state(
        &self,
        root: &Root,
        folder: &Folder,
        scope: &dyn Scope,
        flags: &[VariableFlag],
    ) -> Option<StateAddress> {
        let address = |kind: &str, config: &Value| StateAddress::of(self.context, kind, config, &self.values.workspace);
        let (kind, body) = match (&folder.module.backend, &folder.module.cloud) {
            (Some(backend), _) => (backend.kind.as_str(), &backend.body),
            (_, Some(cloud)) => ("cloud", &cloud.body),
            _ => return address("local", &Value::NULL),
        };
        // What `init` was given can complete the block, or override it.
        let is_initialised = self.context.data_folder().backend_record().is_ok_and(|record| record.is_some());
        if (is_initialised || !root.backend_config.is_empty())
            && let Ok(project) = Project::load_for_state(self.context, flags)
            && let Ok(settings) = project.expected_backend(&root.backend_config)
        {
            return address(&settings.kind, &settings.config);
        }
        address(kind, &backend_arguments(body, scope))
    }

    fn visit(&mut self, folder: &Folder, path: &ModulePath, scope: &dyn Scope) {
        self.found.inputs.insert(Input::Module(folder.path.clone()));
        self.found.inputs.extend(folder.links.iter().cloned().map(Input::Path));
        for mention in &folder.mentions {
            self.finder().follow(mention, scope);
        }
        for resource in folder.module.resources.values().filter(|resource| reads_state(resource)) {
            for instance in self.values.instances(&resource.repetition, scope) {
                let state = self.read_state(resource, &instance);
                self.found.reads.push(StateRead { state, span: resource.span });
            }
        }
        if path.0.len() < DEEPEST_MODULE {
            for call in folder.module.calls.values() {
                self.visit_call(folder, &path.child(call.name.clone()), call, scope);
            }
        }
    }

    fn visit_call(&mut self, caller: &Folder, path: &ModulePath, call: &ModuleCall, scope: &dyn Scope) {
        let Some(source) = text_of(&call.source, scope) else {
            self.found.inputs.insert(Input::Unknown);
            return;
        };
        let directory = if is_local(&source) {
            caller.path.join(source.replace('\\', "/"))
        } else if let Ok(found) = self.installed.find(&ModuleRequest { path, source: &source, version: None }) {
            self.context.resolve(&*found.directory)
        } else {
            return;
        };
        let folder = self.folders.get(directory);
        let is_new = self.found.modules.insert(folder.path.clone());
        // Modules that call each other in a circle would otherwise be followed without end.
        if !is_new && self.values.is_exhausted() {
            self.found.inputs.insert(Input::Unknown);
            return;
        }
        // Even a call with no instance has its module loaded and validated.
        self.found.inputs.insert(Input::Module(folder.path.clone()));
        let module = &folder.module;
        let is_plain =
            folder.mentions.is_empty() && module.calls.is_empty() && !module.resources.values().any(reads_state);
        let mut instances = self.values.instances(if is_plain { &Repetition::Single } else { &call.repetition }, scope);
        if instances.is_empty() {
            instances = self.values.instances(&Repetition::Single, scope);
        }
        for instance in &instances {
            let directory = folder.path.to_string_lossy().into();
            self.visit(&folder, path, &self.values.called_scope(module, directory, call, instance));
        }
    }

    fn read_state(&self, resource: &Resource, scope: &dyn Scope) -> Option<StateAddress> {
        let given =
            arguments(&resource.body, ["backend", "config", "workspace", "organization"], scope).unmarked_deep();
        if !resource.name.is_remote_state() {
            return StateAddress::of_tfe_outputs(&given);
        }
        let workspace = match given.get("workspace") {
            Some(workspace) if !workspace.is_null() => workspace.as_str()?,
            _ => DEFAULT_WORKSPACE,
        };
        let config = given.get("config").cloned().unwrap_or_default();
        StateAddress::of(self.context, given.get("backend")?.as_str()?, &config, workspace)
    }
}

fn reads_state(resource: &Resource) -> bool {
    resource.name.is_remote_state() || (resource.name.mode == Mode::Data && resource.name.type_name == "tfe_outputs")
}

/// An object of those of the named arguments that the body sets.
fn arguments<'a>(body: &Body, names: impl IntoIterator<Item = &'a str>, scope: &dyn Scope) -> Value {
    let (content, ..) = body.partial_content(&BodySchema::new().optional(names));
    Value::object(content.attributes.iter().map(|it| (it.name.clone(), value_of(&it.expr, scope))))
}

fn backend_arguments(body: &Body, scope: &dyn Scope) -> Value {
    let own = arguments(body, NAMING_ARGUMENTS.split_whitespace(), scope);
    let mut all: Vec<_> =
        own.entries().unwrap_or_default().iter().map(|(name, it)| (name.clone(), it.clone())).collect();
    let (content, ..) = body.partial_content(&BodySchema::new().block("workspaces", []));
    for block in &content.blocks {
        all.push((block.kind.clone(), arguments(&block.body, ["name", "prefix"], scope)));
    }
    Value::object(all)
}
