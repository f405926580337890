//! From a name to where it is declared.

use lsp_types::{GotoDefinitionParams, Location};
use oxisol_syntax::{ExprKind, ForHeader, Span};
use oxisol_value::Str;

use crate::analysis::{File, Place, iterator_name};

pub(crate) fn find(file: &File<'_>, params: GotoDefinitionParams) -> Option<Location> {
    let offset = file.offset(params.text_document_position_params.position);
    // An editor with a thin cursor may ask just after the name.
    let span = declaration(file, offset).or_else(|| declaration(file, offset.checked_sub(1)?))?;
    file.locator().location(span)
}

fn declaration(file: &File<'_>, offset: u32) -> Option<Span> {
    let place = file.place(offset)?;
    let attribute = place.attribute?;
    if offset < attribute.name_span.end {
        return Some(file.declared_by_argument(&place)?.span());
    }
    if let [call] = place.blocks[..]
        && call.kind == "module"
        && attribute.name == "source"
    {
        return start_of_module(file, &call.labels.first()?.text);
    }

    let loops = file.cursor(attribute, place.expressions().last()?.span.start)?.loops;
    let target = place.target(|name| collection_of(name, &place, &loops).is_some())?;
    if let ExprKind::Traversal(traversal) = &target.kind
        && let Some(collection) = collection_of(&traversal.root, &place, &loops)
    {
        return Some(collection);
    }
    Some(file.referred_to(&target)?.span())
}

/// For the variable of a loop, the expression that the loop goes over.
fn collection_of(name: &str, place: &Place<'_>, loops: &[ForHeader]) -> Option<Span> {
    let declares = |header: &&ForHeader| header.value_variable == name || header.key_variable.as_deref() == Some(name);
    if let Some(header) = loops.iter().rfind(declares) {
        return Some(header.collection.span);
    }
    let argument = if name == "count" { "count" } else { "for_each" };
    let mut around = place.blocks.iter().rev().filter(|block| name == "count" || iterator_name(block) == name);
    around.find_map(|block| Some(block.body.as_native()?.get(argument)?.expr.span))
}

/// The top of a module's `main.tf`, or else of its first file.
fn start_of_module(file: &File<'_>, call: &str) -> Option<Span> {
    let module = &file.callee(call)?.module;
    let is_main = |path: &Str| path.rsplit('/').next() == Some("main.tf");
    let id = module.file_ids.get(module.files.iter().position(is_main).unwrap_or_default())?;
    Some(Span::new(*id, 0, 0))
}
