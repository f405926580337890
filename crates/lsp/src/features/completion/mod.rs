//! What may be typed at the cursor. The editor narrows the list by what has been typed so far.

mod expressions;
mod structure;

use lsp_types::{
    CompletionItem, CompletionItemKind, CompletionItemTag, CompletionParams, CompletionTextEdit, Documentation,
    InsertTextFormat, MarkupContent, MarkupKind, TextEdit,
};
use oxisol_syntax::Span;

use crate::analysis::File;
use crate::paths;

/// Items are listed by rank, and then by name.
#[derive(Clone, Copy)]
enum Rank {
    First,
    Usual,
    Last,
}

struct Item {
    name: String,
    kind: CompletionItemKind,
    rank: Rank,
    /// A type or a value, shown beside the name.
    detail: String,
    description: String,
    is_deprecated: bool,
    /// What to insert in place of the name, if the editor takes snippets.
    snippet: Option<String>,
}

impl Item {
    fn new(name: impl ToString, kind: CompletionItemKind) -> Self {
        Self {
            name: name.to_string(),
            kind,
            rank: Rank::Usual,
            detail: String::new(),
            description: String::new(),
            is_deprecated: false,
            snippet: None,
        }
    }
}

pub(crate) fn complete(file: &File<'_>, params: CompletionParams) -> Option<Vec<CompletionItem>> {
    if paths::is_json(file.path) {
        return None;
    }
    let place = file.place(file.offset(params.text_document_position.position))?;
    let trigger = params.context.and_then(|context| context.trigger_character);
    let (word, items) = match place.attribute {
        // A quote asks for a block's label. In a value, it only opens or closes a string.
        Some(_) if trigger.as_deref() == Some("\"") => return None,
        Some(attribute) if place.offset > attribute.name_span.end => {
            let cursor = file.cursor(attribute, place.offset)?;
            (cursor.word, expressions::items(file, &place, attribute, &cursor)?)
        }
        _ => structure::items(file, &place)?,
    };
    Some(items.into_iter().map(|item| convert(file, word, item)).collect())
}

fn convert(file: &File<'_>, word: Span, item: Item) -> CompletionItem {
    let snippet = if file.analysis.workspace.editor.has_snippets { item.snippet } else { None };
    let format = if snippet.is_some() { InsertTextFormat::SNIPPET } else { InsertTextFormat::PLAIN_TEXT };
    let edit = TextEdit::new(file.lines.range(word), snippet.unwrap_or_else(|| item.name.clone()));
    let unless_empty = |text: String| if text.is_empty() { None } else { Some(text) };
    let markdown = |value| Documentation::MarkupContent(MarkupContent { kind: MarkupKind::Markdown, value });
    CompletionItem {
        sort_text: Some(format!("{}{}", item.rank as u8, item.name)),
        label: item.name,
        kind: Some(item.kind),
        detail: unless_empty(item.detail),
        documentation: unless_empty(item.description).map(markdown),
        tags: if item.is_deprecated { Some(vec![CompletionItemTag::DEPRECATED]) } else { None },
        insert_text_format: Some(format),
        text_edit: Some(CompletionTextEdit::Edit(edit)),
        ..Default::default()
    }
}
