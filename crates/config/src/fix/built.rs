//! References whose last name is built from a string, such as `data.x."rg_${var.stage}".id`, and the table that
//! takes their place. Most are not even syntax, so they are read from the text.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use oxisol_lang::free_traversals;
use oxisol_syntax::{
    Body, BodySchema, Code, Diagnostic, Source, Sources, Span, is_identifier, parse_file, parse_json_file, quote,
};

use super::{Edit, Fix, free_name, is_within, visit_arguments};

const WHY: &str = "References are static: they decide the order in which everything is evaluated, before any value \
                   is known. So a name in one cannot be built from a string.";
/// Each costs one more parse of its file.
const MOST_REPAIRS: usize = 20;

/// Gives its reason and its fix to each of `errors` that is at such a reference. `files` are those of one module.
pub fn explain_built_references<'d>(errors: impl IntoIterator<Item = &'d mut Diagnostic>, files: &[Arc<Source>]) {
    let mut declarations = None;
    for error in errors {
        let Some(span) = error.span else { continue };
        let Some(source) = files.iter().find(|source| source.id == span.file) else { continue };
        let Some(built) = Built::at(source, span) else { continue };
        if !built.names_blocks() {
            let indexed = Edit::new(built.span, format!("{}[{}]{}", built.owner, built.template(), built.steps));
            error.hint = Some(Fix::new("a computed key goes in brackets.").editing(source, [indexed]).to_string());
            continue;
        }
        let declarations = declarations.get_or_insert_with(|| files.iter().flat_map(|it| declared(it)).collect());
        error.code = Some(Code::BuiltReference);
        error.summary = "Reference built from a string".to_owned();
        error.detail = WHY.to_owned();
        error.hint = Some(built.table(source, declarations));
    }
}

#[derive(Clone, Copy)]
enum Piece<'s> {
    Text(&'s str),
    Expression(&'s str),
}

struct Built<'s> {
    /// What comes before the name: `data.x`, `module` or `var`.
    owner: &'s str,
    name: Vec<Piece<'s>>,
    /// See [`Name::steps`].
    steps: &'s str,
    /// From the owner to the end of the name.
    span: Span,
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-')
}

fn is_in_path(character: char) -> bool {
    is_in_name(character) || character == '.'
}

impl<'s> Built<'s> {
    fn at(source: &'s Source, error: Span) -> Option<Self> {
        let text = &*source.text;
        let (before, after) = (text.get(..error.start as usize)?, text.get(error.end as usize..)?);
        let path_before = |end: usize| text[..end].trim_end_matches(is_in_path).len();
        let (start, owner, name, rest) =
            if let Some(key) = after.strip_prefix('[').filter(|_| text[before.len()..].starts_with(is_in_name)) {
                // `data.x["rg_${...}"]`, where the error is about `data.x`.
                let (key, rest) = enclosed(key, ('[', ']'))?;
                let template =
                    Name::read(key.trim(), false).filter(|(_, rest)| key.trim().starts_with('"') && rest.is_empty());
                let name =
                    template.map_or(Name { pieces: vec![Piece::Expression(key.trim())], steps: "" }, |(name, _)| name);
                let start = path_before(error.end as usize);
                (start, &text[start..error.end as usize], name, rest)
            } else if before.ends_with('"') && text[before.len()..].starts_with('.') {
                // `"data.x.rg_${...}".id`, where the error is about `.id`.
                let line = before.rfind('\n').map_or(0, |end| end + 1);
                before[line..].match_indices('"').find_map(|(quote, _)| {
                    let inside = &text[line + quote + 1..];
                    let (owner, _) =
                        inside[..inside.len() - inside.trim_start_matches(is_in_path).len()].rsplit_once('.')?;
                    let (name, rest) = Name::read(&inside[owner.len() + 1..], true)?;
                    (text.len() - rest.len() == before.len()).then_some((line + quote, owner, name, rest))
                })?
            } else {
                // A syntax error at the quote or the `$`.
                let start = path_before(before.len());
                let (owner, _) = before[start..].rsplit_once('.')?;
                let (name, rest) = Name::read(&text[start + owner.len() + 1..], false)?;
                (start, owner, name, rest)
            };
        let Name { pieces: name, steps } = name;
        let is_built = name.iter().any(|piece| matches!(piece, Piece::Expression(_)));
        let span = Span::new(source.id, start, text.len() - rest.len());
        let built = Self { owner, name, steps, span };
        let is_mistake = built.names_blocks() || text[before.len()..].starts_with(['"', '$']);
        (is_built && is_mistake && !source.name.ends_with(".json")).then_some(built)
    }

    /// Otherwise the owner is a value, whose attributes can be picked by any string.
    fn names_blocks(&self) -> bool {
        match self.owner.split('.').collect::<Vec<_>>()[..] {
            ["data" | "ephemeral", type_name] => is_identifier(type_name),
            [root] => matches!(root, "var" | "local" | "module") || is_identifier(root) && root.contains('_'),
            _ => false,
        }
    }

    fn matches(&self, name: &str) -> bool {
        let (mut rest, mut may_skip) = (name, false);
        for (position, piece) in self.name.iter().enumerate() {
            let Piece::Text(text) = *piece else {
                may_skip = true;
                continue;
            };
            let after = match may_skip {
                false => rest.strip_prefix(text),
                true if position + 1 == self.name.len() => rest.ends_with(text).then_some(""),
                true => rest.split_once(text).map(|(_, after)| after),
            };
            let Some(after) = after else { return false };
            (rest, may_skip) = (after, false);
        }
        true
    }

    /// The expression that picks a row, and the fixed start and end of the name, which a row's key leaves out.
    fn key(&self) -> (String, &'s str, &'s str) {
        use Piece::{Expression, Text};
        match self.name[..] {
            [Text(start), Expression(key)] => (key.to_owned(), start, ""),
            [Expression(key), Text(end)] => (key.to_owned(), "", end),
            [Text(start), Expression(key), Text(end)] => (key.to_owned(), start, end),
            _ => (self.template(), "", ""),
        }
    }

    /// An expression for the whole name.
    fn template(&self) -> String {
        let part = |piece: &Piece<'_>| match piece {
            Piece::Text(text) => (*text).to_owned(),
            Piece::Expression(expression) => format!("${{{expression}}}"),
        };
        match self.name[..] {
            [Piece::Expression(key)] => key.to_owned(),
            _ => format!("\"{}\"", self.name.iter().map(part).collect::<String>()),
        }
    }

    fn table(&self, source: &Arc<Source>, declarations: &Declarations) -> String {
        let ((key, start, end), owner) = (self.key(), self.owner);
        let dependents = dependents(self.span, declarations);
        let rows = declarations.keys().filter(|address| !dependents.contains(address.as_str())).filter_map(|address| {
            let name = address.strip_prefix(owner)?.strip_prefix('.').filter(|name| self.matches(name))?;
            let key = name.strip_prefix(start)?.strip_suffix(end)?;
            let is_bare = is_identifier(key) && !matches!(key, "for" | "null" | "true" | "false");
            Some(format!("{} = {address}\n", if is_bare { key.to_owned() } else { quote(key) }))
        });
        let rows: String = rows.collect();
        if rows.is_empty() {
            return format!(
                "nothing in this module has such a name. List what you mean in a table, \
                 locals {{ table = {{ KEY = {owner}.NAME }} }}, and write local.table[{key}]"
            );
        }
        let words = [owner.rsplit('.').next().unwrap_or(owner), start, end].map(|word| word.trim_matches(['_', '-']));
        let stem = words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
        let local = free_name(&format!("{stem}_by_name"), |name| declarations.contains_key(&format!("local.{name}")));
        Fix::new("list all that the name can stand for in a table, and look the one up in it.")
            .adding(&format!("locals {{\n{local} = {{\n{rows}}}\n}}"))
            .editing(source, [Edit::new(self.span, format!("local.{local}[{key}]{}", self.steps))])
            .to_string()
    }
}

/// What comes before the closing bracket, and what comes after it.
fn enclosed(text: &str, (open, close): (char, char)) -> Option<(&str, &str)> {
    let mut depth = 1;
    let (end, _) = text.char_indices().find(|(_, character)| {
        depth += i32::from(*character == open) - i32::from(*character == close);
        depth == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}

struct Name<'s> {
    pieces: Vec<Piece<'s>>,
    /// The attributes that follow it within its quotes.
    steps: &'s str,
}

impl<'s> Name<'s> {
    /// Reads words and `${...}`, in quotes or not, and gives the text after them.
    fn read(mut text: &'s str, mut is_quoted: bool) -> Option<(Self, &'s str)> {
        let mut pieces = Vec::new();
        loop {
            let word = text.len() - text.trim_start_matches(is_in_name).len();
            if word > 0 {
                pieces.push(Piece::Text(&text[..word]));
                text = &text[word..];
            } else if let Some(inside) = text.strip_prefix("${") {
                let (expression, rest) = enclosed(inside, ('{', '}'))?;
                pieces.push(Piece::Expression(expression.trim_matches('~').trim()));
                text = rest;
            } else if let Some(rest) = text.strip_prefix('"') {
                (text, is_quoted) = (rest, !is_quoted);
            } else if is_quoted {
                let (steps, rest) = text.split_at(text.len() - text.trim_start_matches(is_in_path).len());
                return Some((Self { pieces, steps }, rest.strip_prefix('"')?));
            } else {
                return Some((Self { pieces, steps: "" }, text));
            }
        }
    }
}

/// By address.
type Declarations = BTreeMap<String, Declaration>;

struct Declaration {
    span: Span,
    /// The first two or three names of each reference.
    references: Vec<String>,
}

/// The declaration that holds `place`, and all that refer to it. In a table that it uses, they would make a cycle.
fn dependents(place: Span, declarations: &Declarations) -> BTreeSet<&str> {
    let mut users: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (address, declaration) in declarations {
        declaration.references.iter().for_each(|used| users.entry(used).or_default().push(address));
    }
    let holders = declarations.iter().filter(|(_, declaration)| is_within(place, declaration.span));
    let mut pending: Vec<&str> = holders.map(|(address, _)| address.as_str()).collect();
    let mut found = BTreeSet::new();
    while let Some(address) = pending.pop() {
        found.insert(address);
        pending.extend(users.remove(address).unwrap_or_default());
    }
    found
}

fn declared(source: &Source) -> Declarations {
    let mut schema = BodySchema::new().block("locals", []).block("module", ["name"]).block("variable", ["name"]);
    for kind in ["resource", "data", "ephemeral"] {
        schema = schema.block(kind, ["type", "name"]);
    }
    let references = |expr| {
        free_traversals(expr).into_iter().map(|traversal| {
            let names = if matches!(&*traversal.root, "data" | "ephemeral") { 2 } else { 1 };
            traversal.steps.iter().take(names).fold(traversal.root.to_string(), |text, step| format!("{text}{step}"))
        })
    };
    let blocks = repaired(source).partial_content(&schema).0.blocks;
    let locals: Vec<_> = blocks.iter().filter(|it| it.kind == "locals").flat_map(|it| it.body.attributes().0).collect();
    // The spans are those of a copy of the file.
    let declaration = |span, references| Declaration { span: Span { file: source.id, ..span }, references };
    let mut all = Declarations::new();
    for local in &locals {
        all.insert(format!("local.{}", local.name), declaration(local.span, references(&local.expr).collect()));
    }
    for block in blocks.iter().filter(|block| block.kind != "locals") {
        let root = match block.kind.as_str() {
            "resource" => None,
            "variable" => Some("var"),
            kind => Some(kind),
        };
        let names: Vec<_> = root.into_iter().chain(block.labels.iter().map(|label| label.text.as_str())).collect();
        let mut used = Vec::new();
        visit_arguments(block, &mut |_, argument| used.extend(references(&argument.expr)));
        all.insert(names.join("."), declaration(block.span, used));
    }
    all
}

/// The file's body, read with a plain word in place of each built reference, so that no declaration is missed.
fn repaired(original: &Source) -> Body {
    let (mut text, mut body) = (original.text.to_string(), Body::default());
    for _ in 0..=MOST_REPAIRS {
        let source = Sources::new().insert(original.name.clone(), text.as_str());
        let errors;
        (body, errors) = if source.name.ends_with(".json") { parse_json_file(&source) } else { parse_file(&source) };
        let Some(built) = errors.iter().find_map(|error| Built::at(&source, error.span?)) else { break };
        text.replace_range(built.span.range(), &"x".repeat(built.span.range().len()));
    }
    body
}
