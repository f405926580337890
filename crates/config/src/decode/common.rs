//! Arguments and nested blocks that several kinds of block share.

use std::sync::Arc;

use oxisol_syntax::{Attribute, Block, Body, BodySchema, Code, Content, Diagnostic, Expr, ExprKind, Span, Traversal};
use oxisol_value::{Str, Type, Value, convert};

use super::Decoder;
use crate::shape;
use crate::{Condition, Repetition, Settings};

/// A `&'static BodySchema`, built on first use.
macro_rules! schema {
    ($build:expr) => {{
        static SCHEMA: std::sync::LazyLock<oxisol_syntax::BodySchema> = std::sync::LazyLock::new(|| $build);
        &*SCHEMA
    }};
}
pub(crate) use schema;

fn constant_of(expr: &Expr, ty: &Type) -> Result<Value, Diagnostic> {
    let value = shape::constant(expr)?;
    convert(&value, ty).ok().filter(|value| !value.is_null()).ok_or_else(|| {
        let found = if value.is_null() { "null".to_owned() } else { value.ty().friendly_name() };
        let detail = format!("A {} is needed here, and this is {found}.", ty.friendly_name());
        Diagnostic::error("Unsuitable value type", detail).at(expr.span)
    })
}

pub(super) fn constant_string(expr: &Expr) -> Result<Str, Diagnostic> {
    Ok(constant_of(expr, &Type::String)?.as_string().cloned().unwrap_or_default())
}

impl Decoder<'_> {
    pub(crate) fn content(&mut self, body: &Body, schema: &BodySchema) -> Content {
        self.diagnostics.absorb(body.content(schema))
    }

    pub(crate) fn partial_content(&mut self, body: &Body, schema: &BodySchema) -> (Content, Body) {
        let (content, rest, diagnostics) = body.partial_content(schema);
        self.diagnostics.extend(diagnostics);
        (content, rest)
    }

    pub(crate) fn string(&mut self, content: &Content, name: &str) -> Option<Str> {
        self.diagnostics.take(constant_string(&content.get(name)?.expr))
    }

    pub(crate) fn flag(&mut self, content: &Content, name: &str) -> Option<bool> {
        self.diagnostics.take(constant_of(&content.get(name)?.expr, &Type::Bool))?.as_bool()
    }

    /// An argument that is one of a few bare words.
    pub(crate) fn keyword<T: Copy>(&mut self, content: &Content, name: &str, choices: &[(&str, T)]) -> Option<T> {
        self.choose(&content.get(name)?.expr, name, choices)
    }

    pub(super) fn choose<T: Copy>(&mut self, expr: &Expr, name: &str, choices: &[(&str, T)]) -> Option<T> {
        let word = self.unquote_as("Quoted keywords are deprecated", expr).as_keyword().unwrap_or_default();
        let chosen = choices.iter().find(|(choice, _)| word == *choice).map(|(_, value)| *value);
        if chosen.is_none() {
            let words: Vec<&str> = choices.iter().map(|(choice, _)| *choice).collect();
            let detail = format!("\"{name}\" takes one of these words: {}.", words.join(", "));
            let summary = match name {
                "events" => format!("Invalid \"event\" value {word}"),
                "language" => "Unsupported language edition".to_owned(),
                "override_during" => "Invalid override_during value".to_owned(),
                _ => format!("Invalid \"{name}\" keyword"),
            };
            self.report(Diagnostic::error(summary, detail).at(expr.span).suggest(&word, words));
        }
        chosen
    }

    /// Terraform 0.11 wanted quotes around keywords and references, and they still work.
    pub(super) fn unquote(&mut self, expr: &Expr) -> Expr {
        self.unquote_as("Quoted references are deprecated", expr)
    }

    fn unquote_as(&mut self, summary: &str, expr: &Expr) -> Expr {
        let Some(bare) = shape::unquote(expr) else { return expr.clone() };
        let warning = Diagnostic::warning(summary, "A keyword or reference needs no quotes.").code(Code::Deprecated);
        self.report(warning.at(expr.span).hint(format!("write {bare}")));
        Expr::new(ExprKind::Traversal(Arc::new(bare)), expr.span)
    }

    /// The elements of an argument that must be written as a list. Empty if it is not set.
    pub(crate) fn list(&mut self, content: &Content, name: &str) -> Vec<Expr> {
        let elements = content.get(name).and_then(|attribute| self.diagnostics.take(shape::list(&attribute.expr)));
        elements.unwrap_or_default()
    }

    pub(crate) fn traversal(&mut self, expr: &Expr) -> Option<Arc<Traversal>> {
        self.diagnostics.take(shape::traversal(expr))
    }

    pub(super) fn depends_on(&mut self, content: &Content) -> Vec<Arc<Traversal>> {
        let mut traversals = Vec::new();
        for element in self.list(content, "depends_on") {
            let bare = self.unquote(&element);
            traversals.extend(self.traversal(&bare));
        }
        traversals
    }

    /// The block of a type of which there may be only one.
    pub(crate) fn single<'c>(&mut self, content: &'c Content, kind: &'c str) -> Option<&'c Block> {
        let mut blocks = content.blocks_of(kind);
        let first = blocks.next()?;
        let summary = match kind {
            "_" => "Duplicate escaping block".to_owned(),
            "data" => "Multiple data resource blocks".to_owned(),
            "test" | "variables" | "plan_options" | "module" => format!("Multiple \"{kind}\" blocks"),
            _ => format!("Duplicate {kind} block"),
        };
        for extra in blocks {
            let detail =
                format!("There is already a \"{kind}\" block at {}.", self.sources.location(first.header_span));
            self.report(
                Diagnostic::error(&summary, detail)
                    .code(Code::DuplicateBlock)
                    .at(extra.header_span)
                    .related(first.header_span, "the first block")
                    .hint("merge the two"),
            );
        }
        Some(first)
    }

    /// What the block of [`Decoder::single`] holds. Empty if there is no such block.
    pub(crate) fn content_of_single(&mut self, content: &Content, kind: &str, schema: &BodySchema) -> Content {
        match self.single(content, kind) {
            Some(block) => self.content(&block.body, schema),
            None => Content::default(),
        }
    }

    pub(super) fn connection(&mut self, content: &Content) -> Option<Settings> {
        self.single(content, "connection").map(Settings::from)
    }

    /// Adds the inside of a `_` block, which holds arguments that are named like meta-arguments.
    pub(super) fn unescape(&mut self, content: &Content, rest: Body) -> Body {
        let Some(escaped) = self.single(content, "_") else { return rest };
        let Some((outer, inner)) = rest.as_native().zip(escaped.body.as_native()) else {
            return rest.merge(&escaped.body);
        };
        for attribute in &inner.attributes {
            if let Some(first) = outer.get(&attribute.name) {
                self.duplicate(
                    "Duplicate argument",
                    &format!("an argument \"{}\"", first.name),
                    first.name_span,
                    attribute.name_span,
                );
            }
        }
        let attributes = [&outer.attributes[..], &inner.attributes].concat();
        Body::new(attributes, [&outer.blocks[..], &inner.blocks].concat(), rest.span)
    }

    pub(super) fn refuse_reserved(&mut self, parent: &Block, content: &Content, arguments: &[&str], blocks: &[&str]) {
        let arguments = arguments.iter().filter_map(|name| content.get(name));
        let arguments = arguments.map(|argument| ("argument", &argument.name, argument.name_span));
        let blocks = blocks.iter().flat_map(|kind| content.blocks_of(kind));
        let blocks = blocks.map(|block| ("block type", &block.kind, block.kind_span));
        for (form, name, span) in arguments.chain(blocks) {
            let summary = format!("Reserved {form} name in {} block", parent.kind);
            self.error(span, summary, format!("\"{name}\" cannot be used in this kind of block."));
        }
    }

    pub(super) fn repetition(&mut self, content: &Content, enabled: Option<&Attribute>) -> Repetition {
        let count = content.get("count");
        let for_each = content.get("for_each");
        // An override file may add the other one, and then `count` wins.
        let conflict = count.zip(for_each).filter(|(count, for_each)| count.span.file == for_each.span.file);
        if let Some((first, second)) = conflict.or(enabled.zip(count.or(for_each))) {
            let detail = format!("A block can have \"{}\" or \"{}\", but not both.", first.name, second.name);
            let [one, other] = if first.name == "enabled" { [second, first] } else { [first, second] };
            let summary = format!("Invalid combination of \"{}\" and \"{}\"", one.name, other.name);
            let error = Diagnostic::error(summary, detail);
            self.report(error.at(second.name_span).related(first.name_span, "conflicts with this"));
        }
        match (count, for_each, enabled) {
            (Some(count), ..) => Repetition::Count(count.expr.clone()),
            (_, Some(for_each), _) => Repetition::ForEach(for_each.expr.clone()),
            (.., Some(enabled)) => Repetition::Enabled(enabled.expr.clone()),
            _ => Repetition::Single,
        }
    }

    pub(crate) fn conditions(&mut self, content: &Content, kind: &str) -> Vec<Condition> {
        content.blocks_of(kind).filter_map(|block| self.condition(block)).collect()
    }

    fn condition(&mut self, block: &Block) -> Option<Condition> {
        let content =
            self.content(&block.body, schema!(BodySchema::new().required("condition").required("error_message")));
        let condition = content.get("condition")?.expr.clone();
        if oxisol_lang::free_traversals(&condition).is_empty() {
            let detail = "This condition refers to nothing, so its result is always the same.";
            self.error(condition.span, format!("Invalid {} expression", block.kind), detail);
            return None;
        }
        Some(Condition {
            condition,
            error_message: content.get("error_message")?.expr.clone(),
            span: block.header_span,
        })
    }

    /// The text of a label that references will use.
    pub(crate) fn label(&mut self, block: &Block, position: usize) -> Str {
        let label = &block.labels[position];
        let named = match (block.kind.as_str(), position) {
            ("resource", 0) => "resource type name",
            ("data", 0) => "data source name",
            ("data", _) => "data resource name",
            ("ephemeral", 0) => "ephemeral resource type",
            ("ephemeral", _) => "ephemeral resource name",
            ("action", 0) => "action type name",
            ("module", _) => "module instance name",
            (kind @ ("check" | "run"), _) => &format!("{kind} block name"),
            (kind, _) => &format!("{kind} name"),
        };
        self.check_name(&format!("Invalid {named}"), &block.kind, &label.text, label.span);
        label.text.clone()
    }

    pub(crate) fn check_name(&mut self, summary: &str, what: &str, name: &str, span: Span) {
        if oxisol_syntax::is_identifier(name) {
            return;
        }
        let detail = format!(
            "\"{name}\" cannot be a name: a name starts with a letter or an underscore, and holds only letters, digits, \
             underscores and dashes."
        );
        let hint = match name.split_once('.') {
            Some((prefix @ ("var" | "local" | "module"), rest)) if oxisol_syntax::is_identifier(rest) => {
                format!("write {what} \"{rest}\"; the prefix is only for referring to it, as {prefix}.{rest}")
            }
            _ if name.contains("${") => "names are fixed text; to make many of a block, use for_each".to_owned(),
            _ => {
                let fixed = name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_");
                format!("write \"{}{fixed}\"", if oxisol_syntax::is_identifier(&fixed) { "" } else { "_" })
            }
        };
        self.report(Diagnostic::error(summary, detail).at(span).hint(hint));
    }
}

impl From<&Block> for Settings {
    fn from(block: &Block) -> Self {
        Self { body: block.body.clone(), span: block.header_span }
    }
}
