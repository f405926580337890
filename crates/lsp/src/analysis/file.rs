//! An open file within an analysis, and the places in it.

use std::path::Path;
use std::sync::Arc;

use lsp_types::Position;
use oxisol_config::{ModuleId, ModuleNode, ROOT};
use oxisol_engine::inspect::ModuleScope;
use oxisol_syntax::{Attribute, Block, Body, Content, Cursor, Source, Sources, Span, parse_draft};

use super::Analysis;
use crate::lines::Lines;
use crate::locator::Locator;
use crate::paths::{self, FileKind};
use crate::workspace::Document;

pub(crate) struct File<'a> {
    pub analysis: &'a Analysis<'a>,
    pub path: &'a Path,
    document: &'a Document,
    pub kind: FileKind,
    pub source: Arc<Source>,
    pub lines: Lines,
    /// Empty for JSON, which programs write.
    body: Body,
    /// The places in the tree whose names the file uses. There are none for a test.
    pub modules: Vec<ModuleId>,
}

/// What a cursor is in.
pub(crate) struct Place<'f> {
    pub offset: u32,
    /// The blocks whose braces are around it, the outermost first.
    pub blocks: Vec<&'f Block>,
    /// What the innermost of those holds, or else the file.
    pub content: &'f Content,
    /// The argument on whose name or value it is.
    pub attribute: Option<&'f Attribute>,
    /// The block on whose type or labels it is.
    pub header: Option<&'f Block>,
}

impl<'a> File<'a> {
    pub(crate) fn new(analysis: &'a Analysis<'a>, path: &'a Path, document: &'a Document) -> Self {
        let kind = FileKind::of(path);
        let modules = match kind {
            FileKind::Configuration => analysis.modules_in(paths::folder_of(path)),
            FileKind::Variables => vec![ROOT],
            FileKind::Other => Vec::new(),
        };
        let config = analysis.config();
        let ids = modules.first().into_iter().flat_map(|module| &config.modules[*module].module.file_ids);
        let mut loaded = ids.filter_map(|id| config.sources.get(*id));
        let source = loaded.find(|source| Path::new(source.name.as_str()).file_name() == path.file_name());
        let source = source.unwrap_or_else(|| unloaded(&config.sources, path, document));
        let body = if paths::is_json(path) { Body::default() } else { parse_draft(&source).0 };
        Self { analysis, path, document, kind, lines: Lines::new(source.text.clone()), source, body, modules }
    }

    /// Lends this file, or the same in an analysis of its module alone if the module has no instance here.
    pub(crate) fn with_instances<T>(&self, use_file: impl FnOnce(&File<'_>) -> T) -> Option<T> {
        if self.kind != FileKind::Configuration || self.scopes().next().is_some() {
            return Some(use_file(self));
        }
        let folder = paths::folder_of(self.path);
        self.analysis.alone(folder, |alone| use_file(&File::new(alone, self.path, self.document))).ok()
    }

    /// Each instance of each place in the tree.
    pub(crate) fn scopes(&self) -> impl Iterator<Item = ModuleScope<'a>> {
        let evaluation = self.analysis.outline.evaluation();
        self.modules.iter().flat_map(move |module| evaluation.scopes(*module))
    }

    /// One place in the tree, for what they all have in common.
    pub(crate) fn node(&self) -> Option<&'a ModuleNode> {
        Some(&self.analysis.config().modules[*self.modules.first()?])
    }

    pub(crate) fn locator(&self) -> Locator<'a> {
        Locator::new(self.analysis.workspace, self.analysis.context())
    }

    pub(crate) fn blocks(&self) -> &[Block] {
        self.body.as_native().map_or(&[], |content| &content.blocks)
    }

    pub(crate) fn span(&self, start: u32, end: u32) -> Span {
        Span { file: self.source.id, start, end }
    }

    pub(crate) fn offset(&self, position: Position) -> u32 {
        self.lines.offset(position) as u32
    }

    pub(crate) fn place(&self, offset: u32) -> Option<Place<'_>> {
        let mut blocks = Vec::new();
        let mut content = self.body.as_native()?;
        while let Some(block) = content.blocks.iter().find(|block| self.is_inside(&block.body, offset)) {
            blocks.push(block);
            content = block.body.as_native()?;
        }
        let attribute = content.attributes.iter().find(|attribute| self.is_on(attribute, offset));
        let header = content.blocks.iter().find(|block| block.header_span.contains(self.span(offset, offset)));
        Some(Place { offset, blocks, content, attribute, header })
    }

    /// A body that is not closed yet also holds the place at its very end.
    fn is_inside(&self, body: &Body, offset: u32) -> bool {
        let is_closed = || self.source.slice(body.span).ends_with('}');
        body.span.start < offset && (offset < body.span.end || offset == body.span.end && !is_closed())
    }

    /// The space after a value counts, since the value may be about to go on.
    fn is_on(&self, attribute: &Attribute, offset: u32) -> bool {
        let gap = self.source.slice(self.span(attribute.span.end, offset.max(attribute.span.end)));
        attribute.span.start <= offset && gap.bytes().all(|byte| byte == b' ')
    }

    /// What surrounds `offset` in the value of an argument. `None` before its equals sign.
    pub(crate) fn cursor(&self, attribute: &Attribute, offset: u32) -> Option<Cursor> {
        let equals = self.source.slice(self.span(attribute.name_span.end, offset)).find('=')?;
        Cursor::after(&self.source, self.span(attribute.name_span.end + equals as u32 + 1, offset))
    }
}

/// The text of a file that is not among its module's. It is added only once, so that requests do not pile up copies.
fn unloaded(sources: &Sources, path: &Path, document: &Document) -> Arc<Source> {
    let name = path.to_string_lossy();
    let added = sources.files().into_iter().find(|source| source.name == name);
    added.unwrap_or_else(|| sources.insert(name, document.text.clone()))
}
