//! Errors and warnings, with the source text that they point at.

mod json;
mod terminal;

use std::sync::Arc;

use foldhash::HashMap;
use oxisol_syntax::{Diagnostic, FileId, Source, Sources, Span};
pub use terminal::{write_compact_warnings, write_diagnostics};

/// Where a diagnostic points.
struct Place {
    source: Arc<Source>,
    span: Span,
}

impl Place {
    fn is_quotable(&self) -> bool {
        self.source.may_quote(self.span)
    }

    /// The number, offset and text of each line that the span touches.
    fn lines(&self) -> impl Iterator<Item = (usize, usize, &str)> {
        self.source
            .lines_of(self.span)
            .filter_map(|number| self.source.line(number).map(|(start, text)| (number, start, text)))
    }
}

pub(crate) struct Excerpts<'a> {
    sources: &'a Sources,
    /// Each file's top-level blocks, in order. Syntax trees are not kept, so a file is parsed again once it has an error.
    blocks: HashMap<FileId, Vec<(Span, String)>>,
}

impl<'a> Excerpts<'a> {
    pub(crate) fn new(sources: &'a Sources) -> Self {
        Self { sources, blocks: HashMap::default() }
    }

    fn place(&self, diagnostic: &Diagnostic) -> Option<Place> {
        let span = diagnostic.span?;
        Some(Place { source: self.sources.get(span.file)?, span })
    }

    /// The header of the top-level block around a place, such as `resource "a" "b"`.
    fn enclosing_block(&mut self, Place { source, span }: &Place) -> Option<&str> {
        let blocks = self.blocks.entry(source.id).or_insert_with(|| top_level_blocks(source));
        let (block, header) = blocks.get(blocks.partition_point(|(block, _)| block.end <= span.start))?;
        (block.start <= span.start).then_some(header)
    }
}

fn top_level_blocks(source: &Source) -> Vec<(Span, String)> {
    if ![".tf", ".tofu", ".hcl"].iter().any(|extension| source.name.ends_with(extension)) {
        return Vec::new();
    }
    let (body, _) = oxisol_syntax::parse_file(source);
    let blocks = body.as_native().into_iter().flat_map(|content| &content.blocks);
    let described = blocks.map(|block| {
        let labels = block.labels.iter().map(|label| format!(" {}", oxisol_value::go_quote(&label.text)));
        (block.span, std::iter::once(block.kind.to_string()).chain(labels).collect())
    });
    described.collect()
}
