//! Tells the editor of errors and warnings.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use lsp_types::notification::PublishDiagnostics;
use lsp_types::{DiagnosticRelatedInformation, DiagnosticSeverity, NumberOrString, PublishDiagnosticsParams, Range};
use oxisol_project::ProjectContext;
use oxisol_syntax::{Code, Diagnostic, Related, Severity};

use crate::connection::Connection;
use crate::locator::Locator;
use crate::workspace::Workspace;

type ByFile = BTreeMap<PathBuf, Vec<lsp_types::Diagnostic>>;

/// The editor keeps one list for each file, to which every root module that uses the file adds.
#[derive(Default)]
pub(crate) struct Publisher {
    by_root: BTreeMap<PathBuf, ByFile>,
}

impl Publisher {
    /// Replaces the diagnostics of the root module in the context's folder.
    pub(crate) fn publish(
        &mut self,
        connection: &mut Connection<'_>,
        workspace: &Workspace,
        context: &ProjectContext,
        diagnostics: &[Diagnostic],
    ) {
        let root = context.folder();
        let open = workspace.documents.iter().filter(|(_, document)| document.root == root);
        let open: Vec<&PathBuf> = open.map(|(path, _)| path).collect();
        let mut by_file = ByFile::new();
        let mut locator = Locator::new(workspace, context);
        for diagnostic in diagnostics {
            // What concerns no file is shown at the top of each, where the user will see it.
            let places = match diagnostic.span.and_then(|span| locator.place(span)) {
                Some(place) => vec![place],
                None => open.iter().map(|path| ((*path).clone(), Range::default())).collect(),
            };
            for (path, range) in places {
                by_file.entry(path).or_default().push(convert(diagnostic, range, &mut locator));
            }
        }

        // An open file hears even of no change, which tells the editor that this version has been checked.
        let earlier = self.by_root.remove(root).unwrap_or_default();
        let changed = earlier.keys().chain(by_file.keys()).filter(|path| earlier.get(*path) != by_file.get(*path));
        let told: BTreeSet<PathBuf> = changed.chain(open).cloned().collect();
        self.by_root.insert(root.to_owned(), by_file);
        for path in &told {
            self.send(connection, workspace, path);
        }
    }

    pub(crate) fn withdraw(&mut self, connection: &mut Connection<'_>, workspace: &Workspace, root: &Path) {
        for path in self.by_root.remove(root).unwrap_or_default().keys() {
            self.send(connection, workspace, path);
        }
    }

    fn send(&self, connection: &mut Connection<'_>, workspace: &Workspace, path: &Path) {
        let Some(uri) = workspace.uri(path) else { return };
        let all = self.by_root.values().filter_map(|by_file| by_file.get(path)).flatten();
        let diagnostics = all.unique_by(|diagnostic| (diagnostic.range, &diagnostic.message)).cloned().collect();
        let version = workspace.documents.get(path).map(|document| document.version);
        connection.notify::<PublishDiagnostics>(PublishDiagnosticsParams { uri, diagnostics, version });
    }
}

pub(crate) fn convert(diagnostic: &Diagnostic, range: Range, locator: &mut Locator<'_>) -> lsp_types::Diagnostic {
    let severity = match (diagnostic.severity, diagnostic.code) {
        (Severity::Error, _) => DiagnosticSeverity::ERROR,
        // A folder that was only just cloned has no mistake.
        (_, Some(Code::ProviderNotInstalled | Code::ModuleNotInstalled)) => DiagnosticSeverity::INFORMATION,
        (Severity::Warning, _) => DiagnosticSeverity::WARNING,
    };
    let relate = |related: &Related| {
        Some(DiagnosticRelatedInformation { location: locator.location(related.span)?, message: related.label.into() })
    };
    let related: Vec<_> = diagnostic.related.iter().filter_map(relate).collect();
    lsp_types::Diagnostic {
        range,
        severity: Some(severity),
        code: diagnostic.code.map(|code| NumberOrString::String(code.name().into())),
        source: Some("oxisol".into()),
        message: message(diagnostic),
        related_information: if related.is_empty() { None } else { Some(related) },
        ..Default::default()
    }
}

pub(crate) fn message(diagnostic: &Diagnostic) -> String {
    let mut text = diagnostic.to_string();
    if let Some(address) = &diagnostic.address {
        let _ = write!(text, "\nin {address}");
    }
    for value in &diagnostic.values {
        let _ = write!(text, "\n{} {}", value.reference, value.statement);
    }
    // The hint of a fix is text to paste, which the code action makes needless.
    if let Some(hint) = diagnostic.fixes.first().map(|fix| &fix.title).or(diagnostic.hint.as_ref()) {
        let _ = write!(text, "\nhint: {hint}");
    }
    text
}
