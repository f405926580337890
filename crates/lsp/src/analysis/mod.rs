//! One root module, loaded and evaluated as its texts are now.
//!
//! The configuration, the engine and the values each borrow the one before. So an analysis lives on the stack, and is
//! lent to a closure.

mod declarations;
mod defaults;
mod file;
mod findings;
mod instances;
mod language;
mod members;
mod shapes;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use foldhash::HashMap;
use oxisol_advice::{Knowledge, Outline};
use oxisol_config::{Config, ModuleId, ModuleNode};
use oxisol_engine::{Engine, Inputs};
use oxisol_install::LOCK_FILE;
use oxisol_project::{Draft, Project, ProjectContext, Providers, Result};
use oxisol_syntax::{Code, Diagnostics};

pub(crate) use self::declarations::Declared;
pub(crate) use self::file::{File, Place};
use self::findings::Findings;
pub(crate) use self::instances::{Instance, Instances, iterator_name};
pub(crate) use self::members::{Form, Member};
pub(crate) use self::shapes::{attributes_of, element_of};
use crate::paths;
use crate::workspace::{self, Workspace};

pub(crate) struct Analysis<'a> {
    pub workspace: &'a Workspace,
    pub draft: &'a Draft,
    pub providers: &'a Providers,
    pub outline: &'a Outline<'a>,
    pub diagnostics: Diagnostics,
    /// The module is looked at without the root module that calls it.
    pub is_alone: bool,
    /// By module. `None` for one that is missing.
    folders: Vec<Option<PathBuf>>,
}

/// The providers of a root module, with the schemas that they have decoded, kept until `init` changes them.
#[derive(Default)]
pub(crate) struct KeptProviders {
    providers: Option<Providers>,
    lock_time: Option<SystemTime>,
}

impl KeptProviders {
    fn get(&mut self, project: &Project) -> Result<&Providers> {
        let lock_time = std::fs::metadata(project.context.resolve(LOCK_FILE)).and_then(|file| file.modified()).ok();
        let providers = match self.providers.take() {
            Some(kept) if lock_time == self.lock_time && kept.are_installed() => kept,
            _ => project.providers_for_drafts()?,
        };
        self.lock_time = lock_time;
        Ok(self.providers.insert(providers))
    }
}

/// Analyses the root module in the context's folder. It fails only if there is nothing to go on, as when the lock file
/// cannot be read.
pub(crate) fn of_root(
    workspace: &Workspace,
    context: &ProjectContext,
    providers: &mut KeptProviders,
    use_analysis: impl FnOnce(&Analysis<'_>),
) -> Result<()> {
    let mut in_texts = Diagnostics::new();
    let project = Project::load_draft(context, &workspace.variables_for(context.folder()), &mut in_texts)?;
    let providers = providers.get(&project)?;
    let draft = Draft::load(project, providers, &mut in_texts)?;
    in_texts.extend(findings::in_other_documents(workspace, context));
    let mut in_graph = Diagnostics::new();
    let engine = draft.engine(providers, &mut in_graph)?;
    let outline = evaluate(&engine, draft.project.inputs.values.clone());

    // Real values give the best messages. Validation adds the blocks and modules that have no instance just now.
    let mut evaluated = outline.run.take_diagnostics();
    let has_cycle = in_graph.iter().any(|error| error.has_code(Code::Cycle));
    let validated = if has_cycle { Diagnostics::new() } else { engine.validate() };
    defaults::soften(&mut evaluated, &validated, &draft, &engine);

    let mut findings = Findings::default();
    findings.add(in_texts);
    findings.add(in_graph);
    findings.add_evaluated(evaluated);
    findings.add_evaluated(validated);
    findings.add(engine.unevaluated_mistakes());
    findings.add(findings::of_gaps(outline.graph, providers));

    // A provider that was started for its schema would otherwise hold its memory for as long as the editor is open.
    providers.shut_down();
    let analysis = Analysis::new(workspace, &draft, providers, &outline);
    use_analysis(&Analysis { diagnostics: findings.into_diagnostics(), ..analysis });
    providers.shut_down();
    Ok(())
}

/// What to show when [`of_root`] has failed: the reasons, and the syntax errors of the open files.
pub(crate) fn of_failure(workspace: &Workspace, context: &ProjectContext, errors: Diagnostics) -> Diagnostics {
    let sources = context.sources();
    let mut diagnostics = Diagnostics::new();
    for mut error in errors {
        // The file at fault is probably not open, so the error goes to the top of those that are.
        if let Some(span) = error.span.take() {
            error.detail = format!("{} See {}.", error.detail, sources.location(span));
            error = error.related(span, "the mistake");
        }
        diagnostics.push(error);
    }
    for (path, document) in workspace.documents.iter().filter(|(_, document)| document.root == context.folder()) {
        diagnostics.extend(workspace::parse(&sources.insert(path.to_string_lossy(), document.text.clone())).1);
    }
    diagnostics
}

fn evaluate<'a>(engine: &'a Engine<'a>, inputs: Inputs) -> Outline<'a> {
    let outline = Outline::new(engine, inputs, Knowledge::Nothing);
    outline.evaluate(engine.graph().nodes());
    outline
}

/// The real path of each module's folder.
pub(crate) fn folders_of(draft: &Draft) -> Vec<Option<PathBuf>> {
    let mut known = HashMap::default();
    let folder_of = |node: &ModuleNode| {
        if node.module.is_missing {
            return None;
        }
        let find = || paths::real_folder(&draft.project.context.resolve(node.directory.as_str()));
        Some(known.entry(node.directory.clone()).or_insert_with(find).clone())
    };
    draft.config.modules.iter().map(folder_of).collect()
}

impl<'a> Analysis<'a> {
    fn new(workspace: &'a Workspace, draft: &'a Draft, providers: &'a Providers, outline: &'a Outline<'a>) -> Self {
        let diagnostics = Diagnostics::new();
        Self { workspace, draft, providers, outline, diagnostics, is_alone: false, folders: folders_of(draft) }
    }

    /// Analyses the module in `folder` as if it were a root, with the providers of this one.
    fn alone<T>(&self, folder: &Path, use_analysis: impl FnOnce(&Analysis<'_>) -> T) -> Result<T> {
        let context = self.workspace.context_in(self.context().folder());
        let unreported = &mut Diagnostics::new();
        let project = Project::load_draft_alone(&context, folder, unreported)?;
        let draft = Draft::load(project, self.providers, unreported)?;
        let engine = draft.engine(self.providers, unreported)?;
        let outline = evaluate(&engine, Inputs::new());
        let analysis = Analysis::new(self.workspace, &draft, self.providers, &outline);
        Ok(use_analysis(&Analysis { is_alone: true, ..analysis }))
    }

    pub(crate) fn context(&self) -> &'a ProjectContext {
        &self.draft.project.context
    }

    pub(crate) fn config(&self) -> &'a Config {
        &self.draft.config
    }

    pub(crate) fn folders(&self) -> impl Iterator<Item = PathBuf> {
        self.folders.iter().flatten().cloned()
    }

    /// The places in the tree that are read from this folder.
    fn modules_in(&self, folder: &Path) -> Vec<ModuleId> {
        (0..self.folders.len()).filter(|id| self.folders[*id].as_deref() == Some(folder)).collect()
    }
}
