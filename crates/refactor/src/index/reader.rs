//! What the readers of all kinds of file share.

use std::sync::Arc;

use oxisol_config::ModuleId;
use oxisol_syntax::{Body, BodySchema, Content, Expr, Source, Span, Step};
use oxisol_value::Str;

use super::expressions::Outputs;
use super::{Index, Occurrence, Role};
use crate::{Name, Symbol};

/// A type of block, and the names of its labels.
pub(super) type BlockType = (&'static str, &'static [&'static str]);

/// Adds the occurrences in one file to the index.
pub(super) struct Reader<'r, 'c> {
    pub index: &'r mut Index<'c>,
    /// The module whose names the text uses.
    pub module: ModuleId,
    pub source: Arc<Source>,
    /// The variables of the loops around the current place, outermost first.
    pub loop_variables: Vec<(Str, Option<Outputs>)>,
    /// In a test file, its `run` blocks, each with its module if the configuration has that too.
    pub runs: Option<Vec<(Str, Option<ModuleId>)>>,
}

/// How a reference or an address writes a name. See [`Occurrence`] for the fields.
pub(super) struct Written<'e> {
    pub start: u32,
    /// It ends with the name.
    pub last_step: Span,
    pub next_step: Option<&'e Step>,
    pub context: Option<&'e Expr>,
}

impl<'r, 'c> Reader<'r, 'c> {
    pub(super) fn new(index: &'r mut Index<'c>, module: ModuleId, source: Arc<Source>) -> Self {
        Self { index, module, source, loop_variables: Vec::new(), runs: None }
    }

    pub(super) fn variable_file(&mut self, body: &Body) {
        for attribute in body.attributes().0 {
            let symbol = Symbol { module: self.module, name: Name::Variable(attribute.name) };
            self.note_word(symbol, attribute.name_span, Role::Assignment);
        }
    }

    /// Notes a label, or the name of an argument. Either may be in quotes.
    pub(super) fn note_word(&mut self, symbol: Symbol, mut span: Span, role: Role) {
        if self.source.slice(span).starts_with('"') {
            span.start += 1;
            span.end -= 1;
        }
        self.index.occurrences.push(Occurrence::new(symbol, span, role));
    }

    pub(super) fn note_use(&mut self, symbol: Symbol, written: &Written<'_>, role: Role) {
        let length = symbol.name.word().len() as u32;
        let span = Span { start: written.last_step.end.saturating_sub(length), ..written.last_step };
        let next_step = written.next_step.cloned();
        let context = if next_step.is_none() { written.context.cloned() } else { None };
        let occurrence = Occurrence { start: written.start, next_step, context, ..Occurrence::new(symbol, span, role) };
        self.index.occurrences.push(occurrence);
    }
}

/// All that a body holds. JSON cannot tell a block from an argument, so there only `block_types` are blocks. Any other
/// block reads as an argument, which has the same references.
pub(super) fn content_of(body: &Body, block_types: &[BlockType]) -> Content {
    if let Some(content) = body.as_native() {
        return content.clone();
    }
    let mut schema = BodySchema::new();
    for (kind, labels) in block_types {
        schema = schema.block(*kind, labels.iter().copied());
    }
    let (content, rest, _) = body.partial_content(&schema);
    Content { attributes: rest.attributes().0, blocks: content.blocks }
}
