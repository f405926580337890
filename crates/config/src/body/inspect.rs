//! What a bound body refers to, and where its parts are written.

use oxisol_lang::{Usage, visit_usages};
use oxisol_model::Nesting;
use oxisol_syntax::{Expr, Span};
use oxisol_value::{Path, Step};

use super::{Blocks, BoundBody, Form, NestedBlock, Setting};

impl BoundBody {
    /// Calls `visit` on each provider function call, and each traversal whose root is no iterator or `for` variable.
    pub fn visit<'a>(&'a self, visit: &mut dyn FnMut(Usage<'a>)) {
        self.visit_telling_content(&mut |usage, _| visit(usage));
    }

    /// As [`BoundBody::visit`], with whether each lies in the content of a `dynamic` block.
    pub fn visit_telling_content<'a>(&'a self, visit: &mut dyn FnMut(Usage<'a>, bool)) {
        Visitor { iterators: Vec::new(), visit }.body(self, &[]);
    }

    /// As [`BoundBody::visit`], for only the expressions that can decide the part of the value at `path`.
    pub fn visit_at<'a>(&'a self, path: &Path, visit: &mut dyn FnMut(Usage<'a>)) {
        Visitor { iterators: Vec::new(), visit: &mut |usage, _| visit(usage) }.body(self, path);
    }

    /// The expression of the argument that holds `path`, or else the header of the innermost nested block on the way to
    /// it. `None` if the body sets nothing on that path.
    pub fn span_of(&self, path: &[Step]) -> Option<Span> {
        let (step, rest) = path.split_first()?;
        match &self.setting(step.name()?)?.form {
            Form::Argument(argument) => Some(argument.attribute.expr.span),
            Form::Blocks(blocks) => match blocks.select(rest) {
                ([only], rest) => only.body.span_of(rest).or(Some(only.syntax.header_span)),
                (candidates, rest) => {
                    let mut places = candidates.iter().filter_map(|block| block.body.span_of(rest));
                    match [places.next(), places.next()] {
                        [Some(only), None] => Some(only),
                        _ => candidates.first().map(|block| block.syntax.header_span),
                    }
                }
            },
        }
    }

    /// As [`BoundBody::span_of`], but as Terraform does it: only through blocks that are written out and have an index
    /// or a label. Programs that read `-json` diagnostics expect this line.
    pub fn static_span_of(&self, path: &[Step]) -> Option<Span> {
        let (step, rest) = path.split_first()?;
        match &self.setting(step.name()?)?.form {
            Form::Argument(argument) if rest.len() < 2 => Some(argument.attribute.expr.span),
            Form::Argument(_) => None,
            Form::Blocks(blocks) => match blocks.select(rest) {
                ([only], rest) if only.dynamic.is_none() && blocks.nesting != Nesting::Set => {
                    only.body.static_span_of(rest).or(Some(only.syntax.body.brace_span()))
                }
                _ => None,
            },
        }
    }
}

impl Blocks {
    /// As [`BoundBody::visit`], for these blocks alone.
    pub fn visit<'a>(&'a self, visit: &mut dyn FnMut(Usage<'a>)) {
        Visitor { iterators: Vec::new(), visit: &mut |usage, _| visit(usage) }.blocks(self, &[]);
    }

    /// The blocks that `path` may lead into, and the rest of it.
    pub fn select<'p>(&self, path: &'p [Step]) -> (&[NestedBlock], &'p [Step]) {
        let (key, rest) = match (self.nesting, path.split_first()) {
            (Nesting::Map, Some(split)) | (Nesting::List | Nesting::Set, Some(split @ (Step::Index(_), _))) => split,
            _ => return (&self.items, path),
        };
        // From the first `dynamic` block on, an index no longer tells which block of the text gave an element.
        let first_dynamic = self.items.iter().position(|item| item.dynamic.is_some()).unwrap_or(self.items.len());
        let exact = match (self.nesting, key) {
            (Nesting::List, Step::Index(index)) => match index.as_number().and_then(|index| index.to_usize()) {
                Some(index) if index < first_dynamic => Some(index),
                Some(_) if first_dynamic < self.items.len() => return (&self.items[first_dynamic..], rest),
                _ => None,
            },
            (Nesting::Map, _) => self.items.iter().position(|item| {
                item.dynamic.is_none() && item.syntax.labels.first().map(|label| label.text.as_str()) == key.name()
            }),
            _ => None,
        };
        (exact.map_or(&self.items, |position| &self.items[position..=position]), rest)
    }
}

struct Visitor<'a, 'v> {
    iterators: Vec<&'a str>,
    visit: &'v mut dyn FnMut(Usage<'a>, bool),
}

impl<'a> Visitor<'a, '_> {
    fn body(&mut self, body: &'a BoundBody, path: &[Step]) {
        let Some((step, rest)) = path.split_first() else {
            for setting in &body.settings {
                self.setting(setting, &[]);
            }
            return;
        };
        if let Some(setting) = step.name().and_then(|name| body.setting(name)) {
            self.setting(setting, rest);
        }
    }

    fn setting(&mut self, setting: &'a Setting, path: &[Step]) {
        match &setting.form {
            Form::Argument(argument) => self.expr(&argument.attribute.expr),
            Form::Blocks(blocks) => self.blocks(blocks, path),
        }
    }

    fn blocks(&mut self, blocks: &'a Blocks, path: &[Step]) {
        let (items, rest) = blocks.select(path);
        for item in items {
            let outer = self.iterators.len();
            if let Some(dynamic) = &item.dynamic {
                self.expr(&dynamic.for_each);
                self.iterators.push(&dynamic.iterator);
                if let Some(label) = &dynamic.label {
                    self.expr(label);
                }
            }
            self.body(&item.body, rest);
            self.iterators.truncate(outer);
        }
    }

    fn expr(&mut self, expr: &'a Expr) {
        visit_usages(expr, &mut |usage| match usage {
            Usage::Traversal(traversal) if self.iterators.contains(&traversal.root.as_str()) => {}
            usage => (self.visit)(usage, !self.iterators.is_empty()),
        });
    }
}
