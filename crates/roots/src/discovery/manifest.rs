//! `oxisol.hcl`, which says what discovery cannot find out.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::Path;

use oxisol_lang::evaluate_constant;
use oxisol_lang::functions::Glob;
use oxisol_project::ProjectContext;
use oxisol_syntax::{Block, BodySchema, Content, Diagnostic, Diagnostics, Span, parse_file};
use oxisol_value::{Type, Value, convert};

use super::MANIFEST;
use crate::Result;

#[derive(Default)]
pub(super) struct Manifest {
    /// Patterns of folders.
    excluded: Vec<String>,
    pub(super) roots: Vec<Declared>,
}

/// A `root` block.
#[derive(Clone)]
pub(super) struct Declared {
    pub(super) name: String,
    pub(super) folder: String,
    pub(super) workspace: Option<String>,
    pub(super) variable_files: Vec<String>,
    pub(super) backend_config: Vec<String>,
    pub(super) depends_on: Vec<String>,
    pub(super) reads_stored: Vec<String>,
    pub(super) span: Span,
}

impl Manifest {
    /// It is empty if the context's folder has none.
    pub(super) fn load(context: &ProjectContext) -> Result<Self> {
        let bytes = match std::fs::read(context.resolve(MANIFEST)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Self::default()),
            read => read.map_err(|error| Diagnostic::error("Failed to read file", format!("{MANIFEST}: {error}.")))?,
        };
        let source = context.sources().load(MANIFEST, &bytes)?;
        let (body, diagnostics) = parse_file(&source);
        context.check(diagnostics)?;

        let mut diagnostics = Diagnostics::new();
        let content =
            diagnostics.absorb(body.content(&BodySchema::new().optional(["exclude"]).block("root", ["name"])));
        let excluded = paths(&content, "exclude", &mut diagnostics);
        let mut roots = Vec::new();
        let mut names = HashSet::new();
        for block in &content.blocks {
            let root = decode_root(block, &mut diagnostics);
            if !names.insert(root.name.clone()) {
                let detail = format!("There is another root block named {:?}.", root.name);
                diagnostics.push(Diagnostic::error("Duplicate root", detail).at(root.span));
            }
            roots.push(root);
        }
        context.check(diagnostics)?;
        Ok(Self { excluded, roots })
    }

    /// Gives a test of whether a pattern matches a folder, or a folder above it.
    pub(super) fn exclusion(&self) -> impl Fn(&str) -> bool {
        let patterns: Vec<_> = self.excluded.iter().map(|pattern| Glob::new(pattern)).collect();
        move |folder| {
            let mut folders = Path::new(folder).ancestors().map(Path::to_string_lossy).filter(|it| !it.is_empty());
            folders.any(|folder| patterns.iter().any(|pattern| pattern.matches(&folder)))
        }
    }
}

fn decode_root(block: &Block, diagnostics: &mut Diagnostics) -> Declared {
    let schema = BodySchema::new().optional([
        "folder",
        "workspace",
        "var_files",
        "backend_config",
        "depends_on",
        "reads_stored",
    ]);
    let content = diagnostics.absorb(block.body.content(&schema));
    let name = tidy(&block.labels[0].text);
    Declared {
        folder: text(&content, "folder", diagnostics).map_or(name.clone(), |folder| tidy(&folder)),
        workspace: text(&content, "workspace", diagnostics),
        variable_files: texts(&content, "var_files", diagnostics),
        backend_config: texts(&content, "backend_config", diagnostics),
        depends_on: paths(&content, "depends_on", diagnostics),
        reads_stored: paths(&content, "reads_stored", diagnostics),
        span: block.header_span,
        name,
    }
}

/// `./network/` is the folder `network`.
pub(super) fn tidy(path: &str) -> String {
    let names: Vec<_> = path.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    if names.is_empty() { ".".into() } else { names.join("/") }
}

fn text(content: &Content, name: &str, diagnostics: &mut Diagnostics) -> Option<String> {
    diagnostics.take(argument(content, name, &Type::String))?.as_str().map(Into::into)
}

fn texts(content: &Content, name: &str, diagnostics: &mut Diagnostics) -> Vec<String> {
    let list = diagnostics.take(argument(content, name, &Type::list(Type::String))).unwrap_or_default();
    list.children().iter().filter_map(Value::as_str).map(Into::into).collect()
}

fn paths(content: &Content, name: &str, diagnostics: &mut Diagnostics) -> Vec<String> {
    texts(content, name, diagnostics).iter().map(|path| tidy(path)).collect()
}

/// Null if it is not set.
fn argument(content: &Content, name: &str, ty: &Type) -> Result<Value, Diagnostic> {
    let Some(attribute) = content.get(name) else { return Ok(Value::NULL) };
    convert(&evaluate_constant(&attribute.expr)?, ty).map_err(|_| {
        let detail = format!("{name} must be a {}.", ty.friendly_name());
        Diagnostic::error("Incorrect attribute value type", detail).at(attribute.expr.span)
    })
}
