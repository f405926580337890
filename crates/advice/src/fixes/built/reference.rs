//! Reads a built reference from the text around an error. Most are not even syntax, so there is no tree to read.

use oxisol_syntax::{Source, Span, is_identifier};

#[derive(Clone, Copy)]
pub(super) enum Piece<'s> {
    Text(&'s str),
    Expression(&'s str),
}

pub(super) struct BuiltReference<'s> {
    /// What comes before the name: `data.x`, `module` or `var`.
    pub owner: &'s str,
    pub name: Vec<Piece<'s>>,
    /// The attributes that follow the name within its quotes, such as `.id`.
    pub steps: &'s str,
    /// From the owner to the end of the name, with those attributes.
    pub span: Span,
}

/// Recognising the three ways in which people write one.
impl<'s> BuiltReference<'s> {
    pub(super) fn at(source: &'s Source, error: Span) -> Option<Self> {
        if source.name.ends_with(".json") {
            return None;
        }
        let (before, from_error) = source.text.split_at_checked(error.start as usize)?;
        let after = source.text.get(error.end as usize..)?;
        let built = if after.starts_with('[') && from_error.starts_with(is_in_name) {
            Self::with_name_in_brackets(source, error.end as usize)?
        } else if before.ends_with('"') && from_error.starts_with('.') {
            Self::all_in_quotes(source, before.len())?
        } else {
            Self::with_template_after_dot(source, before.len())?
        };
        let is_built = built.name.iter().any(|piece| matches!(piece, Piece::Expression(_)));
        let is_mistake = built.names_blocks() || from_error.starts_with(['"', '$']);
        if is_built && is_mistake { Some(built) } else { None }
    }

    /// `data.x["rg_${...}"]`, where the error is about `data.x`, and ends at `bracket`.
    fn with_name_in_brackets(source: &'s Source, bracket: usize) -> Option<Self> {
        let (key, rest) = enclosed(&source.text[bracket + 1..], '[', ']')?;
        let key = key.trim();
        let name = match Name::read(key, false) {
            Some(name) if key.starts_with('"') && name.rest.is_empty() => Name { rest, ..name },
            _ => Name { pieces: vec![Piece::Expression(key)], steps: "", rest },
        };
        let start = start_of_path(&source.text[..bracket]);
        Some(Self::new(source, start, &source.text[start..bracket], name))
    }

    /// `"data.x.rg_${...}".id`, where the error is about `.id`, and starts at `end`.
    fn all_in_quotes(source: &'s Source, end: usize) -> Option<Self> {
        let text = &*source.text;
        let line = text[..end].rfind('\n').map_or(0, |newline| newline + 1);
        // Quotes nest in templates, so each on the line is tried as the opening one.
        text[line..end].match_indices('"').find_map(|(offset, _)| {
            let quote = line + offset;
            let inside = &text[quote + 1..];
            let (path, _) = split_leading(inside, is_in_path);
            let (owner, _) = path.rsplit_once('.')?;
            let name = Name::read(&inside[owner.len() + 1..], true)?;
            if text.len() - name.rest.len() != end {
                return None;
            }
            Some(Self::new(source, quote, owner, name))
        })
    }

    /// `data.x."rg_${...}"` or `data.x.rg_${...}`, with a syntax error at the quote or the `$`, which is at `error`.
    fn with_template_after_dot(source: &'s Source, error: usize) -> Option<Self> {
        let start = start_of_path(&source.text[..error]);
        let (owner, _) = source.text[start..error].rsplit_once('.')?;
        let name = Name::read(&source.text[start + owner.len() + 1..], false)?;
        Some(Self::new(source, start, owner, name))
    }

    fn new(source: &Source, start: usize, owner: &'s str, name: Name<'s>) -> Self {
        let span = Span::new(source.id, start, source.text.len() - name.rest.len());
        Self { owner, name: name.pieces, steps: name.steps, span }
    }
}

impl<'s> BuiltReference<'s> {
    /// Whether the name is that of a block. Otherwise the owner is a value, and the name one of its attributes.
    pub(super) fn names_blocks(&self) -> bool {
        match self.owner.split('.').collect::<Vec<_>>()[..] {
            ["data" | "ephemeral", type_name] => is_identifier(type_name),
            ["var" | "local" | "module"] => true,
            [resource_type] => is_identifier(resource_type) && resource_type.contains('_'),
            _ => false,
        }
    }

    /// Whether the pieces fit `name`, if each expression may give any text.
    pub(super) fn could_give(&self, name: &str) -> bool {
        let mut rest = name;
        let mut follows_expression = false;
        for (position, piece) in self.name.iter().enumerate() {
            let Piece::Text(text) = *piece else {
                follows_expression = true;
                continue;
            };
            if follows_expression && position + 1 == self.name.len() {
                return rest.ends_with(text);
            }
            let after = if follows_expression {
                rest.split_once(text).map(|(_, after)| after)
            } else {
                rest.strip_prefix(text)
            };
            let Some(after) = after else { return false };
            rest = after;
            follows_expression = false;
        }
        true
    }

    /// The expression that picks a row of the table, between the fixed parts of the name that a row's key leaves out.
    pub(super) fn prefix_key_and_suffix(&self) -> (&'s str, String, &'s str) {
        use Piece::{Expression, Text};
        match self.name[..] {
            [Text(prefix), Expression(key)] => (prefix, key.to_owned(), ""),
            [Expression(key), Text(suffix)] => ("", key.to_owned(), suffix),
            [Text(prefix), Expression(key), Text(suffix)] => (prefix, key.to_owned(), suffix),
            _ => ("", self.name_expression(), ""),
        }
    }

    /// An expression for the whole name.
    pub(super) fn name_expression(&self) -> String {
        if let [Piece::Expression(only)] = self.name[..] {
            return only.to_owned();
        }
        let parts = self.name.iter().map(|piece| match piece {
            Piece::Text(text) => (*text).to_owned(),
            Piece::Expression(expression) => format!("${{{expression}}}"),
        });
        format!("\"{}\"", parts.collect::<String>())
    }
}

struct Name<'s> {
    pieces: Vec<Piece<'s>>,
    steps: &'s str,
    /// The text after the name.
    rest: &'s str,
}

impl<'s> Name<'s> {
    /// Reads words and `${...}`, in quotes or not. With `is_quoted`, the text starts inside quotes.
    fn read(mut text: &'s str, mut is_quoted: bool) -> Option<Self> {
        let mut pieces = Vec::new();
        loop {
            let (word, after_word) = split_leading(text, is_in_name);
            if !word.is_empty() {
                pieces.push(Piece::Text(word));
                text = after_word;
            } else if let Some(inside) = text.strip_prefix("${") {
                let (expression, rest) = enclosed(inside, '{', '}')?;
                pieces.push(Piece::Expression(expression.trim_matches('~').trim()));
                text = rest;
            } else if let Some(rest) = text.strip_prefix('"') {
                is_quoted = !is_quoted;
                text = rest;
            } else if is_quoted {
                let (steps, rest) = split_leading(text, is_in_path);
                return Some(Self { pieces, steps, rest: rest.strip_prefix('"')? });
            } else {
                return Some(Self { pieces, steps: "", rest: text });
            }
        }
    }
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-')
}

fn is_in_path(character: char) -> bool {
    is_in_name(character) || character == '.'
}

/// Where the names and dots at the end of `text` start.
fn start_of_path(text: &str) -> usize {
    text.trim_end_matches(is_in_path).len()
}

fn split_leading(text: &str, belongs: fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.len() - text.trim_start_matches(belongs).len())
}

/// For a text that follows an opening bracket: what comes before the closing one, and what comes after it.
fn enclosed(text: &str, open: char, close: char) -> Option<(&str, &str)> {
    let mut depth = 1;
    for (offset, character) in text.char_indices() {
        if character == open {
            depth += 1;
        } else if character == close {
            depth -= 1;
        }
        if depth == 0 {
            return Some((&text[..offset], &text[offset + 1..]));
        }
    }
    None
}
