//! Gathers the diagnostics of an analysis, so that one mistake gives one of them.
//!
//! A run stops at the first phase that fails. An analysis goes on, and each later phase stumbles over the same places.

use std::collections::BTreeSet;
use std::path::PathBuf;

use foldhash::HashSet;
use oxisol_engine::inspect::Graph;
use oxisol_model::ProviderCatalog;
use oxisol_project::{ProjectContext, Providers};
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Span};

use crate::paths;
use crate::workspace::{self, Workspace};

/// More are of no use to a person, and each is compared with the earlier ones.
const MOST_DIAGNOSTICS: usize = 1000;

#[derive(Default)]
pub(super) struct Findings {
    kept: Diagnostics,
    /// Each instance of a block, and each call of a module, repeats its mistakes.
    seen: HashSet<Diagnostic>,
    /// Where earlier phases found errors.
    faulty: Vec<Span>,
}

impl Findings {
    /// Adds the diagnostics of the next phase.
    pub(super) fn add(&mut self, phase: Diagnostics) {
        let is_syntax_error = |diagnostic: &Diagnostic| diagnostic.has_code(Code::InvalidSyntax);
        let syntax_errors = phase.iter().filter(|diagnostic| is_syntax_error(diagnostic));
        let unread = syntax_errors.flat_map(|error| &error.related).map(|related| related.span);
        self.faulty.extend(unread.take(MOST_DIAGNOSTICS));

        let earlier = self.kept.len();
        for diagnostic in phase {
            if self.kept.len() < MOST_DIAGNOSTICS
                && self.seen.insert(identity(&diagnostic))
                && (is_syntax_error(&diagnostic) || !self.is_consequence(&diagnostic))
            {
                self.kept.push(diagnostic);
            }
        }
        let errors = self.kept[earlier..].iter().filter(|diagnostic| diagnostic.is_error());
        self.faulty.extend(errors.filter_map(|error| error.span));
    }

    /// As [`Self::add`], for a phase that evaluates.
    pub(super) fn add_evaluated(&mut self, mut phase: Diagnostics) {
        // A root's variable with no value is just unknown, and a call that lacks an argument has been reported.
        phase.retain(|diagnostic| !diagnostic.has_code(Code::MissingVariableValue));
        self.add(phase);
    }

    fn is_consequence(&self, diagnostic: &Diagnostic) -> bool {
        let Some(span) = diagnostic.span else { return false };
        self.faulty.iter().any(|faulty| faulty.contains(span) || span.contains(*faulty))
    }

    pub(super) fn into_diagnostics(self) -> Diagnostics {
        self.kept
    }
}

/// What stays the same from one instance to the next. Only the detail tells two missing arguments apart.
fn identity(diagnostic: &Diagnostic) -> Diagnostic {
    let is_of_instance = diagnostic.address.is_some() || !diagnostic.values.is_empty();
    diagnostic.redacted(if is_of_instance { "" } else { &diagnostic.detail })
}

/// The syntax errors of the root module's open files that loading has not read, such as tests.
pub(super) fn in_other_documents(workspace: &Workspace, context: &ProjectContext) -> Diagnostics {
    let loaded = context.sources().files();
    let mut diagnostics = Diagnostics::new();
    for (path, document) in workspace.documents.iter().filter(|(_, document)| document.root == context.folder()) {
        let same_texts = loaded.iter().filter(|source| source.text == document.text);
        let mut places = same_texts.map(|source| paths::real_file(&context.resolve(source.name.as_str())));
        if !places.any(|place: PathBuf| place == *path) {
            let source = context.sources().insert(path.to_string_lossy(), document.text.clone());
            diagnostics.extend(workspace::parse(&source).1);
        }
    }
    diagnostics
}

/// Says once for each provider, and once for each module, that it is not there to check against.
pub(super) fn of_gaps(graph: Graph<'_>, providers: &Providers) -> Diagnostics {
    let config = graph.config();
    let mut diagnostics = Diagnostics::new();
    let mut told = BTreeSet::new();
    for (_, block) in graph.blocks().filter(|(_, block)| block.is_guessed) {
        let source = &block.provider.source;
        if told.insert(source)
            && let Err(error) = providers.catalog.schema(source)
        {
            let detail = format!("{} Until then, its arguments are neither checked nor completed.", error.detail);
            let warning = Diagnostic::warning(&error.summary, detail).hint("run `oxisol init -backend=false`");
            diagnostics.push(warning.code(Code::ProviderNotInstalled).at(block.config.type_span));
        }
    }
    for id in (0..config.modules.len()).filter(|id| config.modules[*id].module.is_missing) {
        if let Some(call) = config.call(id)
            && call.local_source().is_none()
        {
            let detail = format!("The inputs and outputs of module \"{}\" are not known.", call.name);
            let warning = Diagnostic::warning("Module not installed", detail).hint("run `oxisol get`");
            diagnostics.push(warning.code(Code::ModuleNotInstalled).at(call.source.span));
        }
    }
    diagnostics
}
