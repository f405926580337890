//! Turns spans into the editor's files and ranges.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use foldhash::HashMap;
use lsp_types::{
    CreateFile, DocumentChangeOperation, DocumentChanges, Location, OneOf, OptionalVersionedTextDocumentIdentifier,
    Range, ResourceOp, TextDocumentEdit, TextEdit, WorkspaceEdit,
};
use oxisol_project::ProjectContext;
use oxisol_syntax::{Edit, FileId, Span};

use crate::lines::Lines;
use crate::paths;
use crate::workspace::Workspace;

/// For the spans of one look at a root module.
pub(crate) struct Locator<'a> {
    workspace: &'a Workspace,
    context: &'a ProjectContext,
    files: HashMap<FileId, (PathBuf, Lines)>,
}

impl<'a> Locator<'a> {
    pub(crate) fn new(workspace: &'a Workspace, context: &'a ProjectContext) -> Self {
        Self { workspace, context, files: HashMap::default() }
    }

    /// The file need not exist: a fix may add one, and a flag's value has a text but no file.
    fn any_place(&mut self, span: Span) -> Option<(PathBuf, Range)> {
        let source = self.context.sources().get(span.file)?;
        let (path, lines) = self.files.entry(span.file).or_insert_with(|| {
            (paths::real_file(&self.context.resolve(source.name.as_str())), Lines::new(source.text.clone()))
        });
        Some((path.clone(), lines.range(span)))
    }

    pub(crate) fn place(&mut self, span: Span) -> Option<(PathBuf, Range)> {
        self.any_place(span).filter(|(path, _)| self.workspace.has_file(path))
    }

    pub(crate) fn location(&mut self, span: Span) -> Option<Location> {
        let (path, range) = self.place(span)?;
        Some(Location::new(self.workspace.uri(&path)?, range))
    }
}

/// Edits to several files. Those that several root modules give for a file that they share are made once.
#[derive(Default)]
pub(crate) struct Changes(BTreeMap<PathBuf, Vec<TextEdit>>);

impl Changes {
    pub(crate) fn add(&mut self, edits: &[Edit], locator: &mut Locator<'_>) {
        let earlier: BTreeSet<PathBuf> = self.files().cloned().collect();
        for edit in edits {
            if let Some((path, range)) = locator.any_place(edit.span)
                && !earlier.contains(&path)
            {
                self.0.entry(path).or_default().push(TextEdit::new(range, edit.text.clone()));
            }
        }
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.keys()
    }

    /// Each open document's edits name its version, so that the editor refuses them if it has changed since.
    pub(crate) fn into_edit(self, workspace: &Workspace) -> Option<WorkspaceEdit> {
        let mut operations = Vec::new();
        for (path, edits) in self.0 {
            let uri = workspace.uri(&path)?;
            if !workspace.has_file(&path) {
                let creation = CreateFile { uri: uri.clone(), options: None, annotation_id: None };
                operations.push(DocumentChangeOperation::Op(ResourceOp::Create(creation)));
            }
            let version = workspace.documents.get(&path).map(|document| document.version);
            operations.push(DocumentChangeOperation::Edit(TextDocumentEdit {
                text_document: OptionalVersionedTextDocumentIdentifier { uri, version },
                edits: edits.into_iter().map(OneOf::Left).collect(),
            }));
        }
        Some(WorkspaceEdit { document_changes: Some(DocumentChanges::Operations(operations)), ..Default::default() })
    }
}
