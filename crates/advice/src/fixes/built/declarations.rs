//! What a module declares, read from files that may not parse. There is no graph for such a module.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use oxisol_lang::free_traversals;
use oxisol_syntax::{Block, Body, BodySchema, Expr, Source, Sources, Span, parse_file, parse_json_file};

use super::reference::BuiltReference;
use crate::fixes::site::Loop;
use crate::fixes::tree::visit_arguments;

/// Each costs one more parse of its file.
const MOST_REPAIRS: usize = 20;

/// By address.
pub(super) struct Declarations(BTreeMap<String, Declaration>);

struct Declaration {
    span: Span,
    /// The addresses that it refers to.
    references: Vec<String>,
    syntax: Syntax,
}

/// Its spans are those of a copy of the file, which has the same offsets.
enum Syntax {
    Local(Expr),
    Block(Block),
}

impl Declarations {
    pub(super) fn read(files: &[Arc<Source>]) -> Self {
        let mut declarations = Self(BTreeMap::new());
        for file in files {
            declarations.add_file(file);
        }
        declarations
    }

    fn add_file(&mut self, source: &Source) {
        let mut schema = BodySchema::new().block("locals", []).block("module", ["name"]).block("variable", ["name"]);
        for kind in ["resource", "data", "ephemeral"] {
            schema = schema.block(kind, ["type", "name"]);
        }
        let in_source = |span| Span { file: source.id, ..span };
        let (content, ..) = repaired(source).partial_content(&schema);
        for block in &content.blocks {
            if block.kind == "locals" {
                for local in block.body.attributes().0 {
                    let references = addresses_in(&local.expr);
                    let declaration =
                        Declaration { span: in_source(local.span), references, syntax: Syntax::Local(local.expr) };
                    self.0.insert(format!("local.{}", local.name), declaration);
                }
                continue;
            }
            let mut names = match block.kind.as_str() {
                "resource" => Vec::new(),
                "variable" => vec!["var"],
                kind => vec![kind],
            };
            names.extend(block.labels.iter().map(|label| label.text.as_str()));
            let mut references = Vec::new();
            visit_arguments(block, &mut |_, argument| references.extend(addresses_in(&argument.expr)));
            let syntax = Syntax::Block(block.clone());
            self.0.insert(names.join("."), Declaration { span: in_source(block.span), references, syntax });
        }
    }

    pub(super) fn has(&self, address: &str) -> bool {
        self.0.contains_key(address)
    }

    /// The expression of a local value, or the default of a variable that is no secret.
    pub(super) fn expr_of(&self, address: &str) -> Option<&Expr> {
        let arguments = match &self.0.get(address)?.syntax {
            Syntax::Local(expr) => return Some(expr),
            Syntax::Block(block) if block.kind == "variable" => block.body.as_native()?,
            Syntax::Block(_) => return None,
        };
        if arguments.get("sensitive").is_some() || arguments.get("ephemeral").is_some() {
            return None;
        }
        Some(&arguments.get("default")?.expr)
    }

    /// The loops whose names can be used at `place`, outermost first.
    pub(super) fn loops_around(&self, place: Span) -> Vec<Loop<'_>> {
        let mut loops = Vec::new();
        if let Some(declaration) = self.0.values().find(|declaration| declaration.span.contains(place))
            && let Syntax::Block(block) = &declaration.syntax
        {
            visit_arguments(block, &mut |blocks, argument| {
                if argument.span.contains(Span { file: argument.span.file, ..place }) {
                    loops = Loop::around(blocks, argument);
                }
            });
        }
        loops
    }

    /// Sorted.
    pub(super) fn addresses(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The declaration that holds `place`, and all that refer to it, directly or not.
    pub(super) fn dependents_of(&self, place: Span) -> BTreeSet<&str> {
        let mut users: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        let mut pending = Vec::new();
        for (address, declaration) in &self.0 {
            for used in &declaration.references {
                users.entry(used).or_default().push(address);
            }
            if declaration.span.contains(place) {
                pending.push(address.as_str());
            }
        }
        let mut found = BTreeSet::new();
        while let Some(address) = pending.pop() {
            found.insert(address);
            pending.extend(users.remove(address).unwrap_or_default());
        }
        found
    }
}

/// The first two or three names of each reference.
fn addresses_in(expr: &Expr) -> Vec<String> {
    let addresses = free_traversals(expr).into_iter().map(|traversal| {
        let names = if matches!(&*traversal.root, "data" | "ephemeral") { 2 } else { 1 };
        let steps: String = traversal.steps.iter().take(names).map(ToString::to_string).collect();
        format!("{}{steps}", traversal.root)
    });
    addresses.collect()
}

/// The file's body, read with a plain word in place of each built reference, so that no declaration is missed.
fn repaired(original: &Source) -> Body {
    let mut text = original.text.to_string();
    let mut repairs = 0;
    loop {
        let copy = Sources::new().insert(original.name.clone(), text.as_str());
        let (body, errors) = if copy.name.ends_with(".json") { parse_json_file(&copy) } else { parse_file(&copy) };
        match errors.iter().find_map(|error| BuiltReference::at(&copy, error.span?)) {
            Some(built) if repairs < MOST_REPAIRS => {
                text.replace_range(built.span.range(), &"x".repeat(built.span.range().len()));
                repairs += 1;
            }
            _ => return body,
        }
    }
}
