//! The elements of a list in all instances of a block, and what tells them apart.

use std::cmp::Reverse;

use foldhash::HashSet;
use itertools::Itertools;
use oxisol_value::{Str, Type, Value, convert};

use super::field::{Field, KEY_NAMES};
use super::names::Names;

/// The search for a key costs the square of this for each element.
const MOST_FIELDS: usize = 16;
const MOST_KEY_PARTS: usize = 4;

pub(super) fn is_sequence(value: &Value) -> bool {
    matches!(value.ty(), Type::List(_) | Type::Set(_) | Type::Tuple(_))
}

pub(super) struct Elements {
    /// The expression, with what it takes to make it a sequence in every instance.
    pub text: String,
    /// By instance. Keys must differ within each.
    groups: Vec<Vec<Value>>,
    /// The first element. If there is none to be seen, an unknown of their type.
    example: Value,
    pub is_set: bool,
    is_sensitive: bool,
}

/// What makes a key that is distinct, and stays the same when other elements come and go.
#[derive(PartialEq)]
pub(super) enum Key {
    Itself,
    /// Each as it is written after the element: `.name` or `[0]`.
    Fields(Vec<String>),
    /// Nothing does.
    Position,
}

/// What to do with lists inside a list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nested {
    /// Each is one element.
    Keep,
    /// Their elements count in their place.
    Flatten,
}

/// Adds the values in `value` that are no sequences, at any depth, with the marks of all that lies around them.
fn flatten(value: &Value, into: &mut Vec<Value>) {
    let Some(elements) = value.elements() else {
        into.push(value.clone());
        return;
    };
    for element in elements {
        flatten(&element.clone().with_marks(value.marks()), into);
    }
}

impl Elements {
    /// `values` are those that the expression `text` has in the instances of its block.
    pub(super) fn of(text: &str, values: &[Value], nested: Nested) -> Self {
        let present = || values.iter().filter(|value| !value.is_null());
        let mut element_type = values.iter().find_map(|value| value.ty().element());
        // Some instances were given a single value, and others a list.
        let is_mixed = present().any(|value| value.is_known() && !is_sequence(value));
        let holds_lists = present().any(|value| value.children().iter().any(is_sequence))
            || matches!(element_type, Some(Type::List(_) | Type::Set(_)));
        let is_nested = nested == Nested::Flatten && holds_lists;
        if is_nested {
            element_type = element_type.map(|ty| ty.element().unwrap_or(ty));
        }

        let mut sequence = match (is_mixed, is_nested) {
            (true, _) => format!("flatten([{text}])"),
            (false, true) => format!("flatten({text})"),
            (false, false) => text.to_owned(),
        };
        if values.iter().any(Value::is_null) {
            sequence = format!("({text} == null ? [] : {sequence})");
        }

        let is_flattened = is_mixed || is_nested;
        let mut groups = Vec::new();
        for value in present() {
            let mut elements = Vec::new();
            if is_flattened && value.is_known() {
                flatten(value, &mut elements);
            } else {
                elements.extend(value.children().iter().map(|element| element.clone().with_marks(value.marks())));
            }
            groups.push(elements);
        }
        let first = groups.iter().flatten().find(|element| !element.is_null()).cloned();
        Self {
            text: sequence,
            example: first.unwrap_or_else(|| Value::unknown(element_type.cloned().unwrap_or_default())),
            groups,
            is_set: !is_flattened && present().any(|value| matches!(value.ty(), Type::Set(_))),
            is_sensitive: present().any(|value| value.marks().is_sensitive()),
        }
    }

    fn all(&self) -> impl Iterator<Item = &Value> {
        self.groups.iter().flatten()
    }

    /// Whether each is a map of objects that have the attribute `name`, and lacks that itself.
    pub(super) fn are_tables_of(&self, name: &str) -> bool {
        let is_table = |element: &Value| {
            element.marks().is_empty()
                && element.entries().is_some_and(|rows| rows.get(name).is_none())
                && element.children().iter().all(|row| row.get(name).is_some())
        };
        self.all().any(|element| !element.is_empty()) && self.all().all(is_table)
    }

    /// Whether there is an element to go by, and not only a type.
    fn is_seen(&self) -> bool {
        self.all().next().is_some()
    }

    /// What to write after an element to get the value for the argument `name`.
    pub(super) fn field_for(&self, name: &str) -> String {
        let fields = Field::all(&self.example);
        if let Some(same) = fields.iter().find(|field| field.name() == name && field.path.len() == 1) {
            return same.written();
        }
        // The other names in a sensitive value may be secrets.
        if !self.example.marks().is_empty() {
            return String::new();
        }
        let similar = fields.iter().find(|field| name.split('_').next_back() == field.name().split('_').next_back());
        similar.or(fields.first()).map(Field::written).unwrap_or_default()
    }

    /// The text that `part` gives for each element, if all have one that is fit for a key.
    fn column(&self, part: impl Fn(&Value) -> Option<&Value>) -> Option<Vec<Str>> {
        let text = |element: &Value| {
            let value = part(element).filter(|value| value.marks().is_empty() && element.marks().is_empty())?;
            convert(value, &Type::String).ok()?.as_string().cloned()
        };
        self.all().map(text).collect()
    }

    /// The keys that `columns` give together.
    fn joined(&self, columns: &[&Vec<Str>]) -> Vec<String> {
        (0..self.all().count()).map(|row| columns.iter().map(|column| &column[row]).join("/")).collect()
    }

    /// How many different keys `columns` give, counting each instance's list on its own.
    fn distinct(&self, columns: &[&Vec<Str>]) -> usize {
        let groups =
            self.groups.iter().enumerate().flat_map(|(group, elements)| std::iter::repeat_n(group, elements.len()));
        groups.zip(self.joined(columns)).collect::<HashSet<_>>().len()
    }

    /// With the key of each element, unless that is its position.
    pub(super) fn key(&self) -> (Key, Vec<String>) {
        if self.is_sensitive {
            return (Key::Position, Vec::new());
        }
        if !self.is_seen() {
            let named = Field::all(&self.example).into_iter().find(|field| KEY_NAMES.contains(&field.name()));
            let otherwise = if self.example.ty().is_primitive() { Key::Itself } else { Key::Position };
            return (named.map_or(otherwise, |field| Key::Fields(vec![field.written()])), Vec::new());
        }
        let count = self.all().count();
        if let Some(column) = self.column(|element| Some(element)).filter(|column| self.distinct(&[column]) == count) {
            return (Key::Itself, self.joined(&[&column]));
        }
        self.key_of_fields().unwrap_or((Key::Position, Vec::new()))
    }

    /// A few fields that together tell all elements apart. Each round adds the field that helps most.
    fn key_of_fields(&self) -> Option<(Key, Vec<String>)> {
        let columns: Vec<(String, Vec<Str>)> = Field::all(&self.example)
            .into_iter()
            .filter_map(|field| Some((field.written(), self.column(|element| field.of(element))?)))
            .take(MOST_FIELDS)
            .collect();
        let texts = |chosen: &[usize]| chosen.iter().map(|position| &columns[*position].1).collect::<Vec<_>>();
        let mut chosen: Vec<usize> = Vec::new();
        for _ in 0..MOST_KEY_PARTS {
            let unused = (0..columns.len()).filter(|next| !chosen.contains(next));
            let candidates = unused.map(|next| chosen.iter().copied().chain([next]).sorted().collect::<Vec<_>>());
            // Of equally good candidates the first wins, since the likeliest fields come first.
            chosen = candidates.min_by_key(|candidate| Reverse(self.distinct(&texts(candidate))))?;
            if self.distinct(&texts(&chosen)) == self.all().count() {
                let written = chosen.iter().map(|position| columns[*position].0.clone()).collect();
                return Some((Key::Fields(written), self.joined(&texts(&chosen))));
            }
        }
        None
    }

    /// `for item in list`, with an index if the key needs one; and the element, as sensitive as it was.
    pub(super) fn clause(&self, item: &str, index: Option<&str>) -> (String, String) {
        let Some(index) = index else { return (format!("for {item} in {}", self.text), item.to_owned()) };
        // A set gives its elements in place of indexes.
        let list = if self.is_set { format!("tolist({})", self.text) } else { self.text.clone() };
        if self.is_sensitive {
            (format!("for {index}, {item} in nonsensitive({list})"), format!("sensitive({item})"))
        } else {
            (format!("for {index}, {item} in {list}"), item.to_owned())
        }
    }

    /// A value for `for_each`, and a sentence on its keys.
    pub(super) fn keyed(&self, item: &str, names: &mut Names) -> (String, String) {
        let text = &self.text;
        let (key, _) = self.key();
        let is_string = |value: &Value| value.marks().is_empty() && (value.is_null() || value.as_str().is_some());
        let is_of_strings = self.is_seen() || matches!(self.example.ty(), Type::String | Type::Dynamic);
        if !self.is_sensitive && is_of_strings && self.all().all(is_string) {
            return match (self.all().any(Value::is_null), key) {
                (true, _) => (format!("toset(compact({text}))"), "The nulls are left out.".to_owned()),
                (_, Key::Position) if self.is_seen() => {
                    (format!("toset({text})"), "A string that is there twice gives one instance.".to_owned())
                }
                _ => (format!("toset({text})"), "Each string is the key of its instance.".to_owned()),
            };
        }
        let index = if key == Key::Position { Some(names.take("index")) } else { None };
        let (clause, value) = self.clause(item, index.as_deref());
        let parts = key.parts(item, index.as_deref().unwrap_or_default());
        (format!("{{ {clause} : {} => {value} }}", template(&parts)), self.reason(&key))
    }

    pub(super) fn reason(&self, key: &Key) -> String {
        const BY_POSITION: &str = "so positions serve as keys: removing an element then shifts those after it.";
        match key {
            Key::Itself => "Each element is its own key.".to_owned(),
            Key::Fields(fields) => {
                let name =
                    |field: &String| field.strip_prefix('.').map_or_else(|| format!("item {field}"), str::to_owned);
                let fields = fields.iter().map(name).join(" and ");
                if self.is_seen() {
                    format!("No two elements have the same {fields}.")
                } else {
                    format!("The elements are not known here: check that no two have the same {fields}.")
                }
            }
            Key::Position if self.is_sensitive || self.all().any(|element| !element.deep_marks().is_empty()) => {
                format!("Keys are always shown and the elements hold secrets, {BY_POSITION}")
            }
            Key::Position => format!("Nothing that is known now tells the elements apart, {BY_POSITION}"),
        }
    }
}

impl Key {
    pub(super) fn parts(&self, item: &str, index: &str) -> Vec<String> {
        match self {
            Self::Itself => vec![item.to_owned()],
            Self::Fields(fields) => fields.iter().map(|field| format!("{item}{field}")).collect(),
            Self::Position => vec![index.to_owned()],
        }
    }
}

/// An expression that joins `parts` into one key.
pub(super) fn template(parts: &[String]) -> String {
    match parts {
        [only] => only.clone(),
        _ => format!("\"{}\"", parts.iter().map(|part| format!("${{{part}}}")).join("/")),
    }
}
