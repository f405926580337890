//! A set of secret texts, and the search for them in other texts.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use oxisol_value::{Str, Value, View, go_quote};

/// Shorter texts turn up by chance. They count only as whole words, or as whole values if they look like a name.
pub(super) const LONG_TEXT: usize = 10;
const SHORTEST_TEXT: usize = 4;
/// The shorter lines of a document are mostly the same in every other, as is the armour around a key.
const LONG_LINE: usize = 40;

#[derive(Default)]
pub(super) struct Texts {
    /// Secrets that count wherever they occur.
    texts: HashSet<Str>,
    /// Secrets such as `admin`, which count only where they are a whole value.
    names: HashSet<Str>,
    /// The lengths of `texts` by their first bytes, so that neither adding nor searching slows as they grow in number.
    lengths: HashMap<[u8; SHORTEST_TEXT], BTreeSet<usize>>,
}

impl Texts {
    pub(super) fn is_empty(&self) -> bool {
        self.texts.is_empty() && self.names.is_empty()
    }

    /// In no particular order.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Str> {
        self.texts.iter().chain(&self.names)
    }

    pub(super) fn extend(&mut self, other: Texts) {
        self.names.extend(other.names);
        for text in &other.texts {
            self.insert(text);
        }
    }

    /// Forgets the names that are not also among those of `other`.
    pub(super) fn keep_names_of(&mut self, other: &Texts) {
        self.names.retain(|name| other.names.contains(name));
    }

    /// Adds every sensitive or ephemeral text in `value`.
    pub(super) fn add_marked(&mut self, value: &Value) {
        if !value.marks().is_empty() {
            self.add_all(value);
        } else if !value.deep_marks().is_empty() {
            for child in value.children() {
                self.add_marked(child);
            }
        }
    }

    /// Adds every text in a value that is secret as a whole.
    pub(super) fn add_all(&mut self, value: &Value) {
        if let Some(text) = value.as_str() {
            self.add(text);
        }
        // A secret key marks its whole map, so any key may be the secret. But the keys of a sensitive object are
        // usually field names such as `connection_string`, which other objects have too.
        for key in value.entries().unwrap_or_default().names().iter() {
            if !is_field_name(key) {
                self.add(key);
            }
        }
        for child in value.children() {
            self.add_all(child);
        }
    }

    /// Adds the text also as errors and `jsonencode` quote it, and line by line, as commands and the console print it.
    pub(super) fn add(&mut self, text: &str) {
        let text = text.trim();
        if text.len() < SHORTEST_TEXT || self.texts.contains(text) {
            return;
        }
        if text.len() < LONG_TEXT && text.chars().all(|c| c.is_ascii_alphabetic() || " .-_/".contains(c)) {
            self.names.insert(text.into());
            return;
        }
        let quoted = go_quote(text);
        self.insert(text);
        self.insert(&quoted[1..quoted.len() - 1]);
        self.insert(&oxisol_value::json::escape(text));
        for line in text.lines().map(str::trim) {
            if line.len() >= LONG_LINE {
                self.insert(line);
            }
        }
    }

    fn insert(&mut self, text: &str) {
        if let Some(start) = text.as_bytes().first_chunk() {
            self.lengths.entry(*start).or_default().insert(text.len());
            self.texts.insert(text.into());
        }
    }

    /// Whether `text` is one of the secrets, with nothing around it.
    pub(super) fn contains(&self, text: &str) -> bool {
        self.texts.contains(text.trim()) || self.names.contains(text.trim())
    }

    /// The longest secret at each position where one starts.
    pub(super) fn places<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let bytes = if self.texts.is_empty() { &[] } else { text.as_bytes() };
        bytes.windows(SHORTEST_TEXT).enumerate().filter_map(move |(start, first_bytes)| {
            let longest_first = self.lengths.get(first_bytes)?.iter().rev();
            longest_first.map(|length| start..start + length).find(|place| self.is_at(text, place))
        })
    }

    fn is_at(&self, text: &str, place: &Range<usize>) -> bool {
        let Some(part) = text.get(place.clone()) else { return false };
        let is_word_character = |character: char| character.is_ascii_alphanumeric();
        let is_inside_word =
            text[..place.start].ends_with(is_word_character) || text[place.end..].starts_with(is_word_character);
        (part.len() >= LONG_TEXT || !is_inside_word) && self.texts.contains(part)
    }

    pub(super) fn occur_in(&self, text: &str) -> bool {
        self.places(text).next().is_some()
    }

    /// Whether a string, or one of the keys of a map or an object, holds a secret.
    pub(super) fn shown_by(&self, value: &Value) -> bool {
        if self.is_empty() {
            return false;
        }
        match value.view() {
            View::String(text) => self.occur_in(text) || self.names.contains(text.trim()),
            View::Map(entries) | View::Object(entries) => entries.names().iter().any(|key| self.occur_in(key)),
            _ => false,
        }
    }

    pub(super) fn shown_within(&self, value: &Value) -> bool {
        !self.is_empty() && (self.shown_by(value) || value.children().iter().any(|child| self.shown_within(child)))
    }
}

/// Whether `text` reads like `username`, `connectionString` or `S3_BUCKET`, as passwords and tokens seldom do.
pub(super) fn is_field_name(text: &str) -> bool {
    const LONGEST_WORD: usize = 13;
    const LONGEST_WORD_WITH_DIGITS: usize = 6;
    let has_several_parts = text.contains('_');
    text.split('_').all(|part| {
        if part.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            return part.split(|letter: char| letter.is_ascii_uppercase()).all(|word| word.len() <= LONGEST_WORD);
        }
        has_several_parts
            && part.len() <= LONGEST_WORD_WITH_DIGITS
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric())
    })
}
