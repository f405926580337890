//! Follows module calls.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::ErrorKind;
use std::sync::Arc;

use oxisol_lang::{evaluate, free_traversals};
use oxisol_model::{ModulePath, ProviderSource, VersionConstraints};
use oxisol_syntax::{Code, Diagnostic, Diagnostics, did_you_mean, listing};
use oxisol_value::Str;

use super::constants::{StaticContext, StaticScope};
use super::{Folder, Reader, RootModule, providers, requirements};
use crate::files::{self, Files, Snapshot};
use crate::{Config, FoundModule, Module, ModuleCall, ModuleId, ModuleNode, ROOT, VersionRequirement};

const MAX_MODULE_DEPTH: usize = 100;

/// Counts each `module` block once for each place in the tree, however many instances it has.
const MAX_MODULES: usize = 200_000;

/// Finds, or installs, the modules whose source is not a local path.
pub trait ModuleFinder {
    /// An error with no place is shown at the call. One about a module that `init` would install has
    /// [`Code::ModuleNotInstalled`].
    fn find(&mut self, request: &ModuleRequest<'_>) -> Result<FoundModule, Diagnostic>;

    /// Whether a module that is not installed, or whose source needs a variable that is not set, is no error. It is
    /// then loaded as [`Module::is_missing`].
    fn allows_missing(&self) -> bool {
        false
    }
}

pub struct ModuleRequest<'a> {
    pub path: &'a ModulePath,
    pub source: &'a str,
    /// `None` where the call has no `version`.
    pub version: Option<VersionConstraints>,
}

impl ModuleRequest<'_> {
    /// The call names joined with dots, as `modules.json` and [`Snapshot::modules`] have them.
    pub fn key(&self) -> Str {
        self.path.0.join(".").into()
    }
}

impl ModuleFinder for &Snapshot {
    fn find(&mut self, request: &ModuleRequest<'_>) -> Result<FoundModule, Diagnostic> {
        let missing = || {
            Diagnostic::error("Module not installed", format!("{} was not loaded before.", request.path))
                .code(Code::ModuleNotInstalled)
        };
        self.modules.get(&request.key()).cloned().ok_or_else(missing)
    }
}

pub struct TreeOptions<'a> {
    pub files: &'a dyn Files,
    pub finder: &'a mut dyn ModuleFinder,
    pub context: StaticContext<'a>,
    /// The host for a provider whose source was written without one.
    pub provider_host: &'a dyn Fn(&ProviderSource) -> Str,
}

impl RootModule {
    /// `None` beside an error, except for drafts.
    pub fn load_tree(self, options: TreeOptions<'_>) -> (Option<Config>, Diagnostics) {
        let reader = Reader::new(options.files, self.sources, self.dialect, self.snapshot);
        let mut builder = Builder { reader, options, nodes: Vec::new(), folders: HashMap::new() };
        let module = builder.finish(self.module);
        builder.add(ModuleNode::bare(ModulePath::default(), None, self.directory.clone(), module.clone()));
        builder.children(ROOT, &StaticScope::new(builder.options.context, &module, &self.directory, None), Folder::Own);

        let is_draft = builder.options.files.are_drafts();
        if is_draft {
            builder.stand_in_for_failed_calls();
        }
        let Reader { sources, dialect, snapshot, mut diagnostics, .. } = builder.reader;
        let mut config = Config { modules: builder.nodes, sources, dialect, snapshot, is_draft };
        if is_draft || !diagnostics.has_errors() {
            providers::resolve(&mut config, &mut diagnostics);
        }
        // A folder that is called twice makes each of its mistakes twice.
        let mut seen = HashSet::new();
        diagnostics.retain(|diagnostic| seen.insert(diagnostic.clone()));
        if diagnostics.has_errors() && !is_draft { (None, diagnostics) } else { (Some(config), diagnostics) }
    }
}

struct Builder<'a> {
    reader: Reader<'a>,
    options: TreeOptions<'a>,
    nodes: Vec<ModuleNode>,
    /// `None` for a folder with errors.
    folders: HashMap<Str, Option<Arc<Module>>>,
}

impl ModuleNode {
    /// With no source, children or providers yet.
    fn bare(path: ModulePath, parent: Option<ModuleId>, directory: Str, module: Arc<Module>) -> Self {
        Self {
            call_name: path.0.last().cloned().unwrap_or_default(),
            path,
            parent,
            children: BTreeMap::new(),
            directory,
            source: Str::new(),
            version_constraint: None,
            version: None,
            module,
            providers: BTreeMap::new(),
        }
    }
}

impl Builder<'_> {
    fn add(&mut self, node: ModuleNode) -> ModuleId {
        let id = self.nodes.len();
        if let Some(parent) = node.parent {
            self.nodes[parent].children.insert(node.call_name.clone(), id);
        }
        self.nodes.push(node);
        id
    }

    fn add_missing(&mut self, parent: ModuleId, call: &ModuleCall) {
        let path = self.nodes[parent].path.child(call.name.clone());
        self.add(ModuleNode::bare(path, Some(parent), Str::new(), Arc::new(Module::missing(call))));
    }

    fn stand_in_for_failed_calls(&mut self) {
        for parent in 0..self.nodes.len() {
            let module = self.nodes[parent].module.clone();
            for call in module.calls.values() {
                if !self.nodes[parent].children.contains_key(&call.name) {
                    self.add_missing(parent, call);
                }
            }
        }
    }

    /// Finishes a module that was just read, by giving each provider whose source names no host its host.
    fn finish(&self, mut module: Module) -> Arc<Module> {
        for (local, source) in &mut module.provider_sources {
            let required = module.required_providers.get_mut(local);
            if source.is_public() && !required.as_ref().is_some_and(|required| required.has_host) {
                source.host = (self.options.provider_host)(source);
                if let Some(required) = required {
                    required.source = source.clone();
                }
            }
        }
        Arc::new(module)
    }

    fn compute_requirements(&mut self, id: ModuleId, scope: &StaticScope<'_>) {
        let allows_unset = self.options.finder.allows_missing();
        if let Some(module) = requirements::compute(scope, allows_unset, &mut self.reader.diagnostics) {
            self.nodes[id].module = self.finish(module);
        }
    }

    /// Gives `None` once a limit is reached, which ends the whole walk.
    fn children(&mut self, parent: ModuleId, scope: &StaticScope<'_>, kind: Folder) -> Option<()> {
        self.compute_requirements(parent, scope);
        for call in scope.module.calls.values() {
            let path = self.nodes[parent].path.child(call.name.clone());
            if path.0.len() > MAX_MODULE_DEPTH || self.nodes.len() >= MAX_MODULES {
                let detail = format!("Modules may nest {MAX_MODULE_DEPTH} deep, and number {MAX_MODULES} in all.");
                self.reader.diagnostics.push(Diagnostic::error("Too many modules", detail).at(call.span));
                return None;
            }
            let located = self.locate(parent, &path, call, scope);
            if self.options.finder.allows_missing()
                && located.as_ref().is_err_and(|error| {
                    matches!(error.code, Some(Code::ModuleNotInstalled | Code::MissingVariableValue))
                })
            {
                self.add_missing(parent, call);
                continue;
            }
            let Some((source, version_constraint, found)) = self.reader.diagnostics.take(located) else { continue };
            let kind = if is_local(&source) { kind } else { Folder::Installed };
            // As in the peers, a path that leaves its package is followed if it leads somewhere.
            if kind == Folder::Installed && is_local(&source) && self.is_missing(&found.directory) {
                let detail = format!("{source} leads to {}, which does not exist.", found.directory);
                let error = Diagnostic::error("Module folder not found", detail).at(call.source.span);
                self.reader.diagnostics.push(error.hint("a downloaded module has only the folders of its own package"));
                continue;
            }
            let Some(module) = self.folder(&found.directory, call, kind) else { continue };
            check_arguments(call, &module, scope, &mut self.reader.diagnostics);

            let bare = ModuleNode::bare(path, Some(parent), found.directory.clone(), module.clone());
            let id = self.add(ModuleNode { source, version_constraint, version: found.version, ..bare });
            let inner = StaticScope::new(self.options.context, &module, &found.directory, Some((scope, call)));
            self.children(id, &inner, kind)?;
        }
        Some(())
    }

    /// The call's source and version constraint, and the folder that they lead to.
    fn locate(
        &mut self,
        parent: ModuleId,
        path: &ModulePath,
        call: &ModuleCall,
        scope: &StaticScope<'_>,
    ) -> Result<(Str, Option<Str>, FoundModule), Diagnostic> {
        let invalid = |detail: &str| {
            Diagnostic::error("Invalid module source", detail).code(Code::InvalidModuleSource).at(call.source.span)
        };
        let source = scope.text(&call.source, "module", "source")?.ok_or_else(|| invalid("The source is null."))?;
        let version = match &call.version {
            Some(expr) => scope
                .text(expr, "module", "version")?
                .map(|text| VersionRequirement::new(text, expr.span))
                .transpose()?,
            None => None,
        };
        if is_local(&source) && version.is_some() {
            return Err(invalid("A local module has no versions.")
                .titled("Invalid registry module source address")
                .hint("remove the version argument"));
        }
        let directory = files::join(&self.nodes[parent].directory, &source.replace('\\', "/"));
        let found = if is_local(&source) {
            let real = self.options.files.follow_links(&directory);
            if real != directory {
                self.reader.snapshot.links.insert(directory, real.clone());
            }
            refuse_recursion(&real, call, scope)?;
            FoundModule { directory: real, version: None }
        } else {
            let version = version.as_ref().and_then(|version| VersionConstraints::parse(&version.text).ok());
            let request = ModuleRequest { path, source: &source, version };
            let found = self.options.finder.find(&request).map_err(|error| {
                // If there is a folder of that name, a local path was most likely meant.
                if !source.is_empty() && !source.starts_with('/') && self.options.files.list(&directory).is_ok() {
                    invalid("A local path starts with ./ or ../.").hint(format!("write source = \"./{source}\""))
                } else {
                    error.or_at(call.span)
                }
            })?;
            self.reader.snapshot.modules.insert(request.key(), found.clone());
            found
        };
        Ok((source, version.map(|version| version.text), found))
    }

    fn is_missing(&self, directory: &Str) -> bool {
        !self.folders.contains_key(directory)
            && self.options.files.list(directory).is_err_and(|error| error.kind() == ErrorKind::NotFound)
    }

    fn folder(&mut self, directory: &Str, call: &ModuleCall, kind: Folder) -> Option<Arc<Module>> {
        if let Some(known) = self.folders.get(directory) {
            return known.clone();
        }
        let earlier = self.reader.diagnostics.len();
        let module = self.reader.module(directory, kind).map(|module| self.finish(module));
        for unplaced in self.reader.diagnostics[earlier..].iter_mut().filter(|diagnostic| diagnostic.span.is_none()) {
            unplaced.span = Some(call.span);
        }
        self.folders.insert(directory.clone(), module.clone());
        module
    }
}

/// Whether a module's source is a path from its caller's folder.
pub fn is_local(source: &str) -> bool {
    ["./", "../", ".\\", "..\\"].iter().any(|prefix| source.starts_with(prefix))
}

/// A computed source on the way may end the recursion, and otherwise the limit on depth does.
fn refuse_recursion(directory: &Str, call: &ModuleCall, scope: &StaticScope<'_>) -> Result<(), Diagnostic> {
    let mut fixed_calls = std::iter::successors(Some((scope, call)), |(scope, _)| scope.caller)
        .take_while(|(_, call)| free_traversals(&call.source).is_empty());
    if fixed_calls.any(|(scope, _)| scope.directory == directory) {
        let detail = format!("module \"{}\" leads back to the folder {directory}, so the calls never end.", call.name);
        return Err(Diagnostic::error("Module calls itself", detail).at(call.source.span));
    }
    Ok(())
}

fn check_arguments(call: &ModuleCall, child: &Module, scope: &StaticScope<'_>, diagnostics: &mut Diagnostics) {
    let unset = || child.variables.values().filter(|variable| !call.arguments.contains_key(&variable.name));
    let unset_names = || unset().map(|variable| variable.name.as_str());
    let mut misspelt = HashSet::new();
    for (name, argument) in &call.arguments {
        let Some(variable) = child.variables.get(name) else {
            let detail = format!("module \"{}\" has no variable \"{name}\".", call.name);
            let mut error = Diagnostic::error("Unsupported argument", detail).code(Code::UnsupportedArgument);
            if scope.suggestions().spend(child.variables.len()) {
                misspelt.extend(did_you_mean(name, unset_names()));
                error = error.suggest(name, unset_names());
                error.hint = listing("variables", child.variables.keys().map(Str::as_str));
            }
            diagnostics.push(error.at(argument.name_span));
            continue;
        };
        // Other errors are the plan's to report, if the value is not needed before.
        if variable.is_const
            && let Err(error) = evaluate(&argument.expr, scope)
            && error.has_code(Code::NotConstant)
        {
            diagnostics.push(error);
        }
    }
    // A misspelt required argument is one mistake, not two.
    for variable in unset().filter(|variable| variable.default.is_none() && !misspelt.contains(variable.name.as_str()))
    {
        let detail = format!("module \"{}\" needs \"{}\", which has no default.", call.name, variable.name);
        let error = Diagnostic::error("Missing required argument", detail)
            .code(Code::MissingArgument)
            .at(call.span)
            .related(variable.span, "declared here")
            .hint(format!("add {} = ...", variable.name));
        diagnostics.push(error);
    }
}
