//! Bodies of either syntax, read through a schema.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet};
use oxisol_value::Str;

use crate::json::JsonBody;
use crate::{BlockSchema, BodySchema, Code, Content, Diagnostic, Diagnostics, Expr, Span, did_you_mean};

/// The inside of a file or of a block. Cloning is a reference count.
#[derive(Clone, Debug)]
pub struct Body {
    items: Arc<Items>,
    /// From the opening brace to the closing one, or the whole file.
    pub span: Span,
}

#[derive(Debug)]
enum Items {
    Native(Content),
    Json(JsonBody),
    Merged { base: Body, overrides: Body },
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Str,
    pub expr: Expr,
    pub name_span: Span,
    /// From the name to the end of the value.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub kind: Str,
    pub labels: Vec<Label>,
    pub body: Body,
    pub kind_span: Span,
    /// The type and the labels: where errors about the block point.
    pub header_span: Span,
    /// From the type to the closing brace.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Label {
    pub text: Str,
    pub span: Span,
}

impl Block {
    /// The type of the blocks that this one stands for: its own, or the label of a `dynamic` block.
    pub fn effective_kind(&self) -> &Str {
        match self.labels.first() {
            Some(label) if self.kind == "dynamic" => &label.text,
            _ => &self.kind,
        }
    }
}

impl Default for Body {
    fn default() -> Body {
        Body::new(Vec::new(), Vec::new(), Span::default())
    }
}

impl Body {
    pub fn new(attributes: Vec<Attribute>, blocks: Vec<Block>, span: Span) -> Body {
        Body { items: Arc::new(Items::Native(Content { attributes, blocks })), span }
    }

    pub(crate) fn json(body: JsonBody, span: Span) -> Body {
        Body { items: Arc::new(Items::Json(body)), span }
    }

    /// This body under that of an override file. An attribute of `overrides` replaces the one of the same name, and its
    /// blocks of one type, `dynamic` ones included, replace all the blocks of that type.
    #[must_use]
    pub fn merge(&self, overrides: &Body) -> Body {
        Body { items: Arc::new(Items::Merged { base: self.clone(), overrides: overrides.clone() }), span: self.span }
    }

    /// Everything in a body of the native syntax, which needs no schema. `None` for JSON and for merged bodies.
    pub fn as_native(&self) -> Option<&Content> {
        match &*self.items {
            Items::Native(content) => Some(content),
            Items::Json(_) | Items::Merged { .. } => None,
        }
    }

    /// The blocks that need no schema to be told from arguments, overridden ones too.
    pub fn native_blocks(&self) -> Vec<&Block> {
        match &*self.items {
            Items::Native(content) => content.blocks.iter().collect(),
            Items::Json(_) => Vec::new(),
            Items::Merged { base, overrides } => [base.native_blocks(), overrides.native_blocks()].concat(),
        }
    }

    /// What `schema` names. Anything else in the body is an error.
    pub fn content(&self, schema: &BodySchema) -> (Content, Diagnostics) {
        let (content, rest, mut diagnostics) = self.partial_content(schema);
        let mut unexpected = Vec::new();
        rest.collect_names(&mut unexpected);
        if unexpected.is_empty() {
            return (content, diagnostics);
        }

        // A misspelt required argument is one mistake, not two.
        let unset = || unset_arguments(schema, &content);
        let misspelt: HashSet<&str> = unexpected.iter().filter_map(|(name, ..)| did_you_mean(name, unset())).collect();
        for meant in misspelt {
            let consequence = self.missing(meant);
            diagnostics.retain(|diagnostic| *diagnostic != consequence);
        }
        for (name, span, form) in unexpected {
            diagnostics.push(unsupported(name, form, schema).at(span));
        }
        (content, diagnostics)
    }

    /// What `schema` names, and a body of all the rest.
    pub fn partial_content(&self, schema: &BodySchema) -> (Content, Body, Diagnostics) {
        let mut diagnostics = Diagnostics::new();
        let (content, rest) = self.split(schema, true, &mut diagnostics);
        (content, rest, diagnostics)
    }

    /// The attributes of a body that may hold any attribute and no block, in source order.
    pub fn attributes(&self) -> (Vec<Attribute>, Diagnostics) {
        match &*self.items {
            Items::Native(content) => {
                let refuse = |block: &Block| {
                    Diagnostic::error(
                        format!("Unexpected \"{}\" block", block.kind),
                        "Only arguments are allowed here, not blocks.",
                    )
                    .code(Code::UnsupportedBlock)
                    .at(block.kind_span)
                    .hint(format!("to set an object, write {} = {{ ... }}", block.kind))
                };
                (content.attributes.clone(), content.blocks.iter().map(refuse).collect())
            }
            Items::Json(json) => json.attributes(),
            Items::Merged { base, overrides } => {
                let (mut attributes, mut diagnostics) = base.attributes();
                override_attributes(&mut attributes, diagnostics.absorb(overrides.attributes()));
                (attributes, diagnostics)
            }
        }
    }

    fn split(&self, schema: &BodySchema, check_required: bool, diagnostics: &mut Diagnostics) -> (Content, Body) {
        let (content, rest) = match &*self.items {
            Items::Native(content) => {
                let (content, rest) = split_native(content, schema, diagnostics);
                (content, Items::Native(rest))
            }
            Items::Json(json) => {
                let (content, rest) = json.split(schema, diagnostics);
                (content, Items::Json(rest))
            }
            Items::Merged { base, overrides } => {
                // As in Terraform, an override cannot supply a required argument that the base lacks.
                let (mut content, base) = base.split(schema, check_required, diagnostics);
                let (newer, overrides) = overrides.split(schema, false, diagnostics);
                override_attributes(&mut content.attributes, newer.attributes);
                let replaced: HashSet<&Str> = newer.blocks.iter().map(Block::effective_kind).collect();
                content.blocks.retain(|block| !replaced.contains(block.effective_kind()));
                content.blocks.extend(newer.blocks);
                return (content, base.merge(&overrides));
            }
        };
        if check_required {
            diagnostics.extend(unset_arguments(schema, &content).map(|name| self.missing(name)));
        }
        (content, Body { items: Arc::new(rest), span: self.span })
    }

    /// Where Terraform reports what concerns the whole body: its opening brace, or in JSON its closing one.
    pub fn brace_span(&self) -> Span {
        match &*self.items {
            Items::Native(_) => Span { end: self.span.end.min(self.span.start + 1), ..self.span },
            Items::Json(_) => Span { start: self.span.end.saturating_sub(1), ..self.span },
            Items::Merged { base, .. } => base.brace_span(),
        }
    }

    fn missing(&self, name: &str) -> Diagnostic {
        let span = self.brace_span();
        Diagnostic::error("Missing required argument", format!("The argument \"{name}\" must be set here."))
            .code(Code::MissingArgument)
            .at(span)
    }

    fn collect_names<'a>(&'a self, names: &mut Vec<(&'a Str, Span, Form)>) {
        match &*self.items {
            Items::Native(content) => {
                for attribute in &content.attributes {
                    names.push((&attribute.name, attribute.name_span, Form::Argument));
                }
                for block in &content.blocks {
                    names.push((&block.kind, block.kind_span, Form::Block));
                }
            }
            Items::Json(json) => names.extend(json.names().map(|(name, span)| (name, span, Form::Property))),
            Items::Merged { base, overrides } => {
                base.collect_names(names);
                overrides.collect_names(names);
            }
        }
    }
}

/// How a name is written. A JSON property may be either of the other two.
#[derive(Clone, Copy)]
enum Form {
    Argument,
    Block,
    Property,
}

/// The required arguments that `content` lacks.
fn unset_arguments<'s>(schema: &'s BodySchema, content: &Content) -> impl Iterator<Item = &'s str> {
    let required = schema.attributes.iter().filter(|attribute| attribute.required);
    required.map(|attribute| attribute.name.as_str()).filter(|name| content.get(name).is_none())
}

fn unsupported(name: &str, form: Form, schema: &BodySchema) -> Diagnostic {
    let arguments = schema.attributes.iter().map(|attribute| attribute.name.as_str());
    let blocks = schema.blocks.iter().map(|block| block.kind.as_str());
    match form {
        Form::Argument => {
            let error = Diagnostic::error("Unsupported argument", format!("There is no argument \"{name}\" here."))
                .code(Code::UnsupportedArgument);
            match schema.find_block(name) {
                Some(_) => error.hint(format!("\"{name}\" is a block: write {name} {{ ... }}, with no equals sign")),
                None => error.suggest(name, arguments.chain(blocks)),
            }
        }
        Form::Block => {
            let error = Diagnostic::error("Unsupported block type", format!("There is no block type \"{name}\" here."))
                .code(Code::UnsupportedBlock);
            if schema.has_attribute(name) {
                error.hint(format!("\"{name}\" is an argument: write {name} = {{ ... }}, with an equals sign"))
            } else {
                error.suggest(name, blocks.chain(arguments))
            }
        }
        Form::Property => Diagnostic::error(
            "Extraneous JSON object property",
            format!("There is no argument or block type \"{name}\" here."),
        )
        .code(Code::UnsupportedArgument)
        .suggest(name, arguments.chain(blocks)),
    }
}

fn split_native(all: &Content, schema: &BodySchema, diagnostics: &mut Diagnostics) -> (Content, Content) {
    let mut content = Content::default();
    let mut rest = Content::default();
    for attribute in &all.attributes {
        if schema.has_attribute(&attribute.name) {
            content.attributes.push(attribute.clone());
        } else {
            rest.attributes.push(attribute.clone());
        }
    }
    for block in &all.blocks {
        match schema.find_block(&block.kind) {
            None => rest.blocks.push(block.clone()),
            Some(wanted) if wanted.labels.len() == block.labels.len() => content.blocks.push(block.clone()),
            Some(wanted) => diagnostics.push(wrong_labels(block, wanted)),
        }
    }
    (content, rest)
}

fn wrong_labels(block: &Block, wanted: &BlockSchema) -> Diagnostic {
    let kind = &block.kind;
    let (summary, span) = match block.labels.get(wanted.labels.len()) {
        Some(extra) => (format!("Extraneous label for {kind}"), extra.span),
        None => (format!("Missing {} for {kind}", wanted.labels[block.labels.len()]), block.header_span),
    };
    let count = wanted.labels.len();
    let found = block.labels.len();
    let plural = if count == 1 { "" } else { "s" };
    let labels: String = wanted.labels.iter().map(|label| format!(" \"{}\"", label.to_uppercase())).collect();
    Diagnostic::error(summary, format!("A \"{kind}\" block takes {count} label{plural}, and this one has {found}."))
        .at(span)
        .hint(format!("write {kind}{labels} {{ ... }}"))
}

fn override_attributes(attributes: &mut Vec<Attribute>, newer: Vec<Attribute>) {
    let replaced: HashSet<&Str> = newer.iter().map(|attribute| &attribute.name).collect();
    attributes.retain(|attribute| !replaced.contains(&attribute.name));
    attributes.extend(newer);
}

/// Drops each attribute that repeats an earlier one's name, with an error.
pub(crate) fn remove_repeats(attributes: &mut Vec<Attribute>, summary: &str, diagnostics: &mut Diagnostics) {
    // Most bodies are short and right, and need no table.
    let repeats = |index: usize| attributes[..index].iter().any(|earlier| earlier.name == attributes[index].name);
    if attributes.len() <= 24 && !(1..attributes.len()).any(repeats) {
        return;
    }
    let mut first_spans = HashMap::with_capacity(attributes.len());
    for attribute in std::mem::take(attributes) {
        if let Some(&first) = first_spans.get(&attribute.name) {
            let detail = format!("The argument \"{}\" is already set above.", attribute.name);
            let error = Diagnostic::error(summary, detail)
                .code(Code::DuplicateArgument)
                .at(attribute.name_span)
                .related(first, "first set here")
                .hint("remove one of the two");
            diagnostics.push(error);
        } else {
            first_spans.insert(attribute.name.clone(), attribute.name_span);
            attributes.push(attribute);
        }
    }
}
