//! Finds the names in an address, which unlike a reference may lead into a module.

use oxisol_config::ModuleId;
use oxisol_model::{Mode, ResourceName};
use oxisol_syntax::{Expr, ExprKind, Span, Step, StepKind};
use oxisol_value::Str;

use super::Role;
use super::reader::{Reader, Written};
use crate::{Name, Symbol};

/// One of the words between an address's dots, with its key.
struct Word<'e> {
    text: &'e Str,
    start: u32,
    span: Span,
    literal_key: Option<&'e Step>,
    /// The index or the splat that gives the word a key which is no literal.
    computed_key: Option<&'e Expr>,
}

impl Reader<'_, '_> {
    pub(super) fn address(&mut self, expr: &Expr, role: Role) {
        self.address_of_module(expr, role);
    }

    /// As [`Self::address`], and gives the module that the address ends in.
    pub(super) fn address_of_module(&mut self, expr: &Expr, role: Role) -> Option<ModuleId> {
        let expr = expr.native_reading().ok()?;
        let mut words = Vec::new();
        self.gather_words(&expr, &mut words);

        let mut module = self.module;
        let mut rest = &words[..];
        while let [keyword, call, tail @ ..] = rest
            && keyword.text == "module"
        {
            self.note_part(Symbol { module, name: Name::Call(call.text.clone()) }, keyword, call, role);
            module = self.index.callee(module, call.text)?;
            rest = tail;
        }
        let (mode, type_name, name) = match rest {
            [] => return Some(module),
            [type_name, name] => (Mode::Managed, type_name, name),
            [keyword, type_name, name] => (Mode::of_keyword(keyword.text)?, type_name, name),
            _ => return None,
        };
        let resource = ResourceName { mode, type_name: type_name.text.clone(), name: name.text.clone() };
        self.note_part(Symbol { module, name: Name::Resource(resource) }, &rest[0], name, role);
        None
    }

    fn note_part(&mut self, symbol: Symbol, first: &Word<'_>, last: &Word<'_>, role: Role) {
        let Word { span, literal_key, computed_key, .. } = *last;
        let written = Written { start: first.start, last_step: span, next_step: literal_key, context: computed_key };
        self.note_use(symbol, &written, role);
    }

    /// Also reads the references in computed keys.
    fn gather_words<'e>(&mut self, expr: &'e Expr, words: &mut Vec<Word<'e>>) {
        match &expr.kind {
            ExprKind::Traversal(traversal) => {
                words.push(Word::new(&traversal.root, traversal.root_span.start, traversal.root_span));
                add_steps(&traversal.steps, words);
            }
            ExprKind::Access(access) => {
                self.gather_words(&access.source, words);
                add_steps(&access.steps, words);
            }
            ExprKind::Index(index) => {
                self.gather_words(&index.collection, words);
                add_computed_key(expr, words);
                self.expression(&index.key);
            }
            ExprKind::Splat(splat) => {
                self.gather_words(&splat.source, words);
                add_computed_key(expr, words);
                self.gather_words(&splat.each, words);
            }
            _ => {}
        }
    }
}

impl<'e> Word<'e> {
    fn new(text: &'e Str, start: u32, span: Span) -> Self {
        Self { text, start, span, literal_key: None, computed_key: None }
    }
}

fn add_steps<'e>(steps: &'e [Step], words: &mut Vec<Word<'e>>) {
    for step in steps {
        match (&step.kind, words.last_mut()) {
            (StepKind::Attribute(text), _) => {
                words.push(Word::new(text, step.span.end.saturating_sub(text.len() as u32), step.span));
            }
            (StepKind::Index(_), Some(word)) => word.literal_key = Some(step),
            (StepKind::Index(_), None) => {}
        }
    }
}

fn add_computed_key<'e>(expr: &'e Expr, words: &mut [Word<'e>]) {
    if let Some(word) = words.last_mut() {
        word.computed_key = Some(expr);
    }
}
