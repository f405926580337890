//! Copies of sensitive values that carry no mark.
//!
//! Marks do not pass through a provider, so a computed attribute that repeats a sensitive argument comes back open, as
//! `terraform_data.output` does, and so does everything that refers to it. Marking it would change what plans and states
//! hold, so such copies are known by their text instead.

use std::collections::BTreeSet;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Marks, Str, Value, View, go_quote};

use crate::{BlockSchema, Member};

/// Shorter texts turn up by chance. They count only as whole words, or as whole values if they look like a name.
const LONG_TEXT: usize = 10;
const SHORTEST_TEXT: usize = 4;
/// The shorter lines of a document are mostly the same in every other, as is the armour around a key.
const LONG_LINE: usize = 40;
const CUT: &str = "\"...";
const HIDDEN: &str = "(sensitive value)";

/// Texts to keep from people.
#[derive(Default)]
pub struct Secrets {
    texts: HashSet<Str>,
    names: HashSet<Str>,
    /// By the first bytes, so that neither adding nor searching costs more as the texts grow in number.
    lengths: HashMap<[u8; SHORTEST_TEXT], BTreeSet<usize>>,
}

impl Secrets {
    pub fn is_empty(&self) -> bool {
        self.texts.is_empty() && self.names.is_empty()
    }

    /// Forgets the names that are not also among those of `other`.
    pub fn keep_names_of(&mut self, other: &Self) {
        self.names.retain(|name| other.names.contains(name));
    }

    /// Adds the sensitive texts that these versions of one object repeat openly. Adding all would hide each id that is
    /// also stored in a secret parameter.
    pub fn add_copied(&mut self, versions: &[&Value], block: &BlockSchema) {
        if !versions.iter().any(|version| version.deep_marks().is_sensitive()) {
            return;
        }
        // What only the schema calls sensitive is often a region or a name, which computed attributes hold anyway.
        let mut given = Self::default();
        for member in block.members() {
            originals(member, versions).for_each(|original| self.add_marked(original));
            attribute(member, versions).filter(|_| !member.sensitive).for_each(|value| given.add_marked(value));
        }
        for member in block.members().iter().filter(|member| member.computed && !given.is_empty()) {
            attribute(member, versions).for_each(|value| self.add_embedded(value, &given));
        }
    }

    /// Adds every sensitive or ephemeral text in `value`.
    pub fn add_marked(&mut self, value: &Value) {
        if !value.marks().is_empty() {
            self.add_all(value);
        } else if !value.deep_marks().is_empty() {
            value.children().iter().for_each(|child| self.add_marked(child));
        }
    }

    fn add_all(&mut self, value: &Value) {
        value.as_str().into_iter().for_each(|text| self.add(text));
        value.children().iter().for_each(|child| self.add_all(child));
    }

    fn add_embedded(&mut self, value: &Value, given: &Self) {
        if value.marks().is_empty() {
            let text = value.as_str().unwrap_or_default();
            given.places(text).filter(|place| place.len() >= LONG_TEXT).for_each(|place| self.add(&text[place]));
            value.children().iter().for_each(|child| self.add_embedded(child, given));
        }
    }

    /// Also as errors and `jsonencode` quote it, and line by line, as commands and the console print it.
    fn add(&mut self, text: &str) {
        let text = text.trim();
        let is_name = text.len() < LONG_TEXT && text.chars().all(|c| c.is_ascii_alphabetic() || " .-_/".contains(c));
        if text.len() < SHORTEST_TEXT || self.texts.contains(text) {
            return;
        }
        if is_name {
            self.names.insert(text.into());
            return;
        }
        let quoted = go_quote(text);
        let json = oxisol_value::json::escape(text);
        let lines = text.lines().map(str::trim).filter(|line| line.len() >= LONG_LINE);
        for form in lines.chain([text, &quoted[1..quoted.len() - 1], &json]) {
            if let Some(start) = form.as_bytes().first_chunk() {
                self.lengths.entry(*start).or_default().insert(form.len());
                self.texts.insert(form.into());
            }
        }
    }

    /// The longest secret at each position where one starts.
    fn places<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let bytes = if self.is_empty() { &[] } else { text.as_bytes() };
        let is_in_word = |at: Option<usize>| at.and_then(|at| bytes.get(at)).is_some_and(u8::is_ascii_alphanumeric);
        bytes.windows(SHORTEST_TEXT).enumerate().filter_map(move |(start, first)| {
            self.lengths.get(first)?.iter().rev().map(|length| start..start + length).find(|place| {
                (place.len() >= LONG_TEXT || !(is_in_word(start.checked_sub(1)) || is_in_word(Some(place.end))))
                    && text.get(place.clone()).is_some_and(|part| self.texts.contains(part))
            })
        })
    }

    /// Whether a string, or one of the keys of a map or an object, holds a secret.
    pub fn shown_by(&self, value: &Value) -> bool {
        let holds = |text: &str| self.places(text).next().is_some();
        !self.is_empty()
            && match value.view() {
                View::String(text) => holds(text) || self.names.contains(text.trim()),
                View::Map(entries) | View::Object(entries) => entries.iter().any(|(key, _)| holds(key)),
                _ => false,
            }
    }

    pub fn shown_within(&self, value: &Value) -> bool {
        !self.is_empty() && (self.shown_by(value) || value.children().iter().any(|child| self.shown_within(child)))
    }

    /// With each part that shows a secret marked sensitive. For printing only.
    pub fn mark(&self, value: &Value) -> Value {
        if !self.shown_within(value) {
            return value.clone();
        }
        let marked = value.with_children(value.children().iter().map(|child| self.mark(child)).collect());
        if self.shown_by(value) { marked.with_marks(Marks::SENSITIVE) } else { marked }
    }

    pub fn hide(&self, text: &mut String) {
        let (mut hidden, mut done) = (String::new(), 0);
        for place in self.places(text) {
            if let Some(between) = text.get(done..place.start) {
                hidden.extend([between, HIDDEN]);
            }
            done = done.max(place.end);
        }
        text.replace_range(..done, &hidden);
    }

    pub fn hide_in(&self, diagnostic: &mut Diagnostic) {
        if self.is_empty() {
            return;
        }
        let data = &mut **diagnostic;
        let statements = data.values.iter_mut().map(|value| &mut value.statement);
        for text in [&mut data.summary, &mut data.detail].into_iter().chain(&mut data.hint).chain(statements) {
            // A quoted text that was cut short may end in the start of a secret.
            while let Some(end) = text.find(CUT) {
                let opening = text[..end].rmatch_indices('"').find(|(at, _)| !text[..*at].ends_with('\\'));
                text.replace_range(opening.map_or(end, |(at, _)| at)..end + CUT.len(), "(a long text)");
            }
            self.hide(text);
        }
    }
}

impl Member {
    /// Whether this attribute repeats, in some version of an object, another that is sensitive as a whole.
    pub fn is_copy_of_secret(&self, versions: &[&Value]) -> bool {
        originals(self, versions).any(|original| original.marks().is_sensitive())
    }
}

fn attribute<'a>(member: &'a Member, versions: &'a [&'a Value]) -> impl Iterator<Item = &'a Value> {
    versions.iter().filter_map(|version| version.get(&member.name))
}

/// The attributes with sensitive parts that `member` repeats without those marks.
fn originals<'a>(member: &'a Member, versions: &'a [&'a Value]) -> impl Iterator<Item = &'a Value> {
    // Typed flags and counts are equal by chance too often, and so is anything empty.
    let is_telling = |copy: &&Value| match copy.view() {
        View::Null | View::Unknown => false,
        View::Bool(_) | View::Number(_) => member.ty.is_dynamic(),
        View::String(text) => !text.is_empty(),
        _ => !copy.is_empty(),
    };
    let copies = attribute(member, versions).filter(|_| member.computed);
    copies.filter(is_telling).filter(|copy| !copy.marks().is_sensitive()).flat_map(move |copy| {
        let siblings = versions.iter().filter_map(|version| version.entries()).flatten();
        siblings
            .filter(|(name, _)| **name != member.name)
            .map(|(_, sibling)| sibling)
            .filter(move |sibling| sibling.deep_marks().is_sensitive() && sibling.eq_unmarked(copy) && *sibling != copy)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_texts_are_hidden_anywhere_and_short_ones_as_words() {
        let mut secrets = Secrets::default();
        for text in
            ["correct-horse", "horse-battery", "hunter2", "a<b&c>", "admin", "a host", "12", "line \"one\"\nline é\n"]
        {
            secrets.add_marked(&Value::from(text).with_marks(Marks::SENSITIVE));
        }
        for (text, expected) in [
            (r#"{"p":"a\u003cb\u0026c\u003e"}"#, r#"{"p":"?"}"#),
            ("xcorrect-horsey", "x?y"),
            ("é correct-horse-battery é", "é ? é"),
            ("admin:hunter2@a host 12", "admin:?@a host 12"),
            ("hunter2 hunter22 ahunter2 hunter2", "? hunter22 ahunter2 ?"),
            (r#"is "line \"one\"\nline é\n""#, r#"is "?\n""#),
        ] {
            let mut text = text.to_owned();
            secrets.hide(&mut text);
            assert_eq!(text.replace(HIDDEN, "?"), expected);
        }
    }

    fn secrets_of(text: &str) -> Secrets {
        let mut secrets = Secrets::default();
        secrets.add_marked(&Value::from(text).with_marks(Marks::SENSITIVE));
        secrets
    }

    #[test]
    fn a_text_is_hidden_as_jsonencode_writes_it() {
        let mut text = r#""correct\u003chorse\u2028battery""#.to_owned();
        secrets_of("correct<horse\u{2028}battery").hide(&mut text);
        assert_eq!(text, format!("\"{HIDDEN}\""));
    }

    #[test]
    fn marking_a_large_set_takes_linear_time() {
        let copies = (0..20_000).map(|number| format!("correct-horse-{number}").into()).collect();
        let value = Value::tuple(vec![Value::set(oxisol_value::Type::String, copies), "open".into()]);
        assert_eq!(format!("{:?}", secrets_of("correct-horse").mark(&value)), r#"[(sensitive), "open"]"#);
    }
}
