//! The names of arguments and blocks, and the labels that come from a provider.

use std::collections::BTreeSet;

use lsp_types::CompletionItemKind;
use oxisol_model::{Mode, ProviderCatalog, ProviderSource};
use oxisol_syntax::{Span, is_identifier};

use super::{Item, Rank};
use crate::analysis::{File, Form, Member, Place};
use crate::shown;

/// Goes by the text of the line before the cursor, since a half-typed header is not in the tree. Also gives the word.
pub(super) fn items(file: &File<'_>, place: &Place<'_>) -> Option<(Span, Vec<Item>)> {
    let body_start = place.blocks.last().map_or(0, |block| block.body.span.start + 1);
    let before = file.source.slice(file.span(body_start, place.offset));
    let line = before.rsplit('\n').next()?.trim_start_matches([' ', '\t', '\u{feff}']);
    let (keyword, word) = match line.split_once('"') {
        Some((keyword, word)) => (Some(keyword.trim_end()), word),
        None => (None, line),
    };
    if !word.is_empty() && !is_identifier(word) {
        return None;
    }

    let items = match keyword {
        None => members(file, place),
        Some("dynamic") => block_types(file, place),
        Some("provider") => provider_names(file),
        Some(keyword) => resource_types(file, Mode::of_keyword(keyword)?),
    };
    Some((file.span(place.offset - word.len() as u32, place.offset), items))
}

/// Leaves out the arguments that are already set.
fn members(file: &File<'_>, place: &Place<'_>) -> Vec<Item> {
    let own_name = place.attribute.map(|attribute| &attribute.name);
    let is_set = |member: &Member| own_name != Some(&member.name) && place.content.get(&member.name).is_some();
    // A name that is being changed already has its equals sign or its braces.
    let is_new = place.attribute.is_none() && place.header.is_none();
    let item = |member: Member| {
        let (kind, detail) = match &member.form {
            Form::Argument(ty) if ty.is_dynamic() => (CompletionItemKind::PROPERTY, String::new()),
            Form::Argument(ty) => (CompletionItemKind::PROPERTY, shown::declared_type(ty)),
            Form::Block(_) => (CompletionItemKind::STRUCT, "block".into()),
        };
        Item {
            rank: if member.is_required { Rank::First } else { Rank::Usual },
            detail: if member.is_required { format!("required {detail}").trim_end().into() } else { detail },
            description: member.description.to_string(),
            is_deprecated: member.is_deprecated,
            snippet: if is_new { Some(snippet(&member)) } else { None },
            ..Item::new(&member.name, kind)
        }
    };
    file.members(&place.blocks).into_iter().filter(|member| !is_set(member)).map(item).collect()
}

fn snippet(member: &Member) -> String {
    let name = &member.name;
    let Form::Block(labels) = member.form else { return format!("{name} = ") };
    let labels: String = (1..).zip(labels).map(|(stop, label)| format!(" \"${{{stop}:{label}}}\"")).collect();
    let inside = if name == "dynamic" { "for_each = $2\n\tcontent {\n\t\t$0\n\t}" } else { "$0" };
    format!("{name}{labels} {{\n\t{inside}\n}}")
}

/// The types of nested block that a `dynamic` block can make here.
fn block_types(file: &File<'_>, place: &Place<'_>) -> Vec<Item> {
    let blocks = file.members(&place.blocks).into_iter().filter(|member| matches!(member.form, Form::Block([])));
    let of_provider = blocks.filter(|member| !matches!(member.name.as_str(), "lifecycle" | "connection"));
    of_provider.map(|member| Item::new(member.name, CompletionItemKind::STRUCT)).collect()
}

fn provider_names(file: &File<'_>) -> Vec<Item> {
    let in_module = file.node().into_iter().flat_map(|node| node.module.provider_sources.keys());
    let names: BTreeSet<_> = in_module.chain(file.analysis.providers.locked().map(|source| &source.name)).collect();
    names.into_iter().map(|name| Item::new(name, CompletionItemKind::MODULE)).collect()
}

fn resource_types(file: &File<'_>, mode: Mode) -> Vec<Item> {
    let providers = file.analysis.providers;
    let required = file.analysis.config().provider_requirements();
    let built_in = ProviderSource::BUILT_IN;
    let sources: BTreeSet<_> = required.keys().chain(providers.locked()).chain([&built_in]).collect();
    let mut items = Vec::new();
    for source in sources {
        let Ok(schema) = providers.catalog.schema(source) else { continue };
        let item = |name| Item { detail: source.short(), ..Item::new(name, CompletionItemKind::CLASS) };
        items.extend(schema.type_names(mode).into_iter().map(item));
    }
    items
}
