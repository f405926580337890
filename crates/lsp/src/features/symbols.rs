//! The outline of a file, and the search for a declaration in all files.

use std::path::Path;

use lsp_types::{
    DocumentSymbol, DocumentSymbolParams, Location, OneOf, SymbolKind, WorkspaceSymbol, WorkspaceSymbolParams,
};
use oxisol_syntax::{Block, Body, Sources, Span, parse_draft, quote};

use crate::lines::Lines;
use crate::paths;
use crate::workspace::Workspace;

/// An editor asks again at each keystroke, and so narrows the list.
const MOST_FOUND: usize = 500;

pub(crate) fn in_document(workspace: &Workspace, params: DocumentSymbolParams) -> Option<Vec<DocumentSymbol>> {
    let (path, document) = workspace.document(&params.text_document.uri)?;
    Some(in_text(path, &document.text))
}

/// The top-level blocks and the local values whose names hold each word of the query.
pub(crate) fn in_workspace(workspace: &Workspace, params: WorkspaceSymbolParams) -> Vec<WorkspaceSymbol> {
    let query = params.query.to_lowercase();
    let matches = |text: &str| {
        let text = text.to_lowercase();
        query.split([' ', '.']).all(|word| text.contains(word))
    };
    let context = workspace.context_in(Path::new("/"));
    let mut found = Vec::new();
    for path in workspace.configuration_files() {
        if found.len() >= MOST_FOUND {
            break;
        }
        let Ok(bytes) = context.files().read(&path.to_string_lossy()) else { continue };
        let text = String::from_utf8_lossy(&bytes);
        let Some(uri) = workspace.uri(&path) else { continue };
        if !matches(&text) {
            continue;
        }
        let declarations = in_text(&path, &text).into_iter().flat_map(with_local_values);
        found.extend(declarations.filter(|symbol| matches(&symbol.name)).map(|symbol| WorkspaceSymbol {
            name: symbol.name,
            kind: symbol.kind,
            location: OneOf::Left(Location::new(uri.clone(), symbol.selection_range)),
            tags: None,
            container_name: None,
            data: None,
        }));
    }
    found
}

/// A `locals` block gives way to the values in it.
fn with_local_values(block: DocumentSymbol) -> Vec<DocumentSymbol> {
    if block.kind != SymbolKind::NAMESPACE {
        return vec![block];
    }
    let values = block.children.into_iter().flatten();
    values.map(|value| DocumentSymbol { name: format!("local.{}", value.name), ..value }).collect()
}

fn in_text(path: &Path, text: &str) -> Vec<DocumentSymbol> {
    if paths::is_json(path) {
        return Vec::new();
    }
    let source = Sources::new().insert("", text);
    in_body(&parse_draft(&source).0, &Lines::new(source.text.clone()))
}

fn in_body(body: &Body, lines: &Lines) -> Vec<DocumentSymbol> {
    let Some(content) = body.as_native() else { return Vec::new() };
    let mut symbols = Vec::new();
    for attribute in &content.attributes {
        symbols.push(symbol(
            attribute.name.to_string(),
            SymbolKind::PROPERTY,
            attribute.span,
            attribute.name_span,
            lines,
        ));
    }
    for block in &content.blocks {
        let labels: String = block.labels.iter().map(|label| format!(" {}", quote(&label.text))).collect();
        let outer = symbol(format!("{}{labels}", block.kind), kind_of(block), block.span, block.header_span, lines);
        symbols.push(DocumentSymbol { children: Some(in_body(&block.body, lines)), ..outer });
    }
    symbols.sort_by_key(|symbol| symbol.range.start);
    symbols
}

fn kind_of(block: &Block) -> SymbolKind {
    match block.kind.as_str() {
        "variable" => SymbolKind::VARIABLE,
        "output" => SymbolKind::INTERFACE,
        "module" => SymbolKind::MODULE,
        "locals" => SymbolKind::NAMESPACE,
        "provider" => SymbolKind::PACKAGE,
        "resource" | "data" | "ephemeral" => SymbolKind::CLASS,
        _ => SymbolKind::STRUCT,
    }
}

#[expect(deprecated, reason = "the library's type has the field, and no default")]
fn symbol(name: String, kind: SymbolKind, whole: Span, name_span: Span, lines: &Lines) -> DocumentSymbol {
    DocumentSymbol {
        name,
        kind,
        range: lines.range(whole),
        selection_range: lines.range(name_span),
        detail: None,
        tags: None,
        deprecated: None,
        children: None,
    }
}
