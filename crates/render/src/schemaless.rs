//! States as they can be shown without their providers' schemas, as on the server's pages.

use std::collections::BTreeMap;

use itertools::{EitherOrBoth, Itertools};
use oxisol_model::{Attributes, DeposedKey, InstanceAddress, OutputState, Secrets, State, StoredObject};
use oxisol_value::{Marks, Path, Type, Value, json};

use crate::Style;
use crate::diff::{Differ, Look};
use crate::redactor::Redactor;
use crate::text::Text;

/// An object or an output, in two states.
pub struct StateItem<'a> {
    pub name: String,
    versions: [Option<Part<'a>>; 2],
}

#[derive(Clone, Copy)]
enum Part<'a> {
    Object(&'a StoredObject),
    Output(&'a OutputState),
}

/// Writes items with colours. It hides what the states mark as sensitive, and copies of that.
pub struct Schemaless {
    redactor: Redactor,
}

impl<'a> StateItem<'a> {
    /// The objects of either state, in address order.
    pub fn objects(states: [&'a State; 2]) -> impl Iterator<Item = Self> {
        pair(states.map(objects), |(address, deposed)| match deposed {
            Some(key) => format!("{address} (deposed object {key})"),
            None => address.to_string(),
        })
    }

    pub fn outputs(states: [&'a State; 2]) -> impl Iterator<Item = Self> {
        let outputs = |state: &'a State| state.outputs.iter().map(|(name, it)| (name, Part::Output(it))).collect();
        pair(states.map(outputs), |name| format!("output.{name}"))
    }

    /// Whether the earlier and the later state have it.
    pub fn presence(&self) -> [bool; 2] {
        self.versions.map(|version| version.is_some())
    }

    pub fn differs(&self) -> bool {
        match self.versions {
            [Some(Part::Object(before)), Some(Part::Object(after))] => {
                // Engines lay out the same attributes in different ways.
                let is_same_text = before
                    .attributes
                    .to_json()
                    .is_ok_and(|text| !text.is_empty() && after.attributes.to_json().is_ok_and(|other| text == other));
                before.is_tainted != after.is_tainted
                    || !(is_same_text || attributes(before).eq_unmarked(&attributes(after)))
            }
            [Some(Part::Output(before)), Some(Part::Output(after))] => before != after,
            _ => true,
        }
    }

    pub fn is_tainted(&self) -> bool {
        matches!(self.versions[1], Some(Part::Object(object)) if object.is_tainted)
    }
}

impl Schemaless {
    /// It also hides every output of another state, since any of those may be sensitive.
    pub fn new(states: &[&State]) -> Self {
        let secrets = Secrets::default();
        for state in states {
            for (address, resource) in &state.resources {
                for (_, object) in resource.instances.values().flat_map(|instance| instance.objects()) {
                    if address.name.is_remote_state() {
                        add_remote_outputs(&secrets, &attributes(object));
                    }
                    if !object.attributes.sensitive_paths().is_empty() {
                        secrets.add_marked(&attributes(object));
                    }
                }
            }
            for output in state.outputs.values().filter(|output| output.sensitive) {
                secrets.add_marked(&Part::Output(output).value());
            }
        }
        Self { redactor: Redactor::of_secrets(&secrets, Style { color: true, ..Style::default() }) }
    }

    /// What changed from the earlier version to the later.
    pub fn change(&self, item: &StateItem<'_>) -> String {
        self.write(item.versions, Look::change())
    }

    /// The later version, whole.
    pub fn whole(&self, item: &StateItem<'_>) -> String {
        self.write([item.versions[1]; 2], Look::plain(0))
    }

    fn write(&self, versions: [Option<Part<'_>>; 2], look: Look) -> String {
        let [before, after] = versions.map(|version| version.map_or(Value::NULL, Part::value));
        let diff = Differ::new(&self.redactor).marked([&before, &after]);
        let mut text = Text::new(&self.redactor);
        text.margin(look, diff.edit);
        text.diff(&diff, look);
        text.take()
    }
}

impl Part<'_> {
    fn value(self) -> Value {
        match self {
            Self::Object(object) => attributes(object),
            Self::Output(output) if output.sensitive => (*output.value).clone().with_marks(Marks::SENSITIVE),
            Self::Output(output) => (*output.value).clone(),
        }
    }
}

fn add_remote_outputs(secrets: &Secrets, object: &Value) {
    for output in object.get("outputs").map(Value::children).unwrap_or_default() {
        secrets.add_marked(&output.clone().with_marks(Marks::SENSITIVE));
    }
}

fn objects(state: &State) -> BTreeMap<(InstanceAddress, Option<&DeposedKey>), Part<'_>> {
    let objects = state.instances().flat_map(|(address, _, instance)| {
        instance.objects().map(move |(deposed, object)| ((address.clone(), deposed), Part::Object(object)))
    });
    objects.collect()
}

fn pair<'a, K: Ord>(
    [before, after]: [BTreeMap<K, Part<'a>>; 2],
    name: impl Fn(&K) -> String,
) -> impl Iterator<Item = StateItem<'a>> {
    before.into_iter().merge_join_by(after, |(left, _), (right, _)| left.cmp(right)).map(move |found| match found {
        EitherOrBoth::Both((key, old), (_, new)) => StateItem { name: name(&key), versions: [Some(old), Some(new)] },
        EitherOrBoth::Left((key, old)) => StateItem { name: name(&key), versions: [Some(old), None] },
        EitherOrBoth::Right((key, new)) => StateItem { name: name(&key), versions: [None, Some(new)] },
    })
}

fn attributes(object: &StoredObject) -> Value {
    let value = match &object.attributes {
        Attributes::Decoded { value, .. } => return (**value).clone(),
        Attributes::Flat(flat) => Value::object(flat.iter().map(|(name, text)| (name.as_str(), text.as_str().into()))),
        Attributes::Json { text, .. } => json::decode_plain(text).map_or(Value::NULL, |it| without_types(&it)),
    };
    // Where a path leads nowhere, all that it could have meant is hidden.
    let paths: Vec<_> = object.attributes.sensitive_paths().iter().map(|path| reachable_start(path, &value)).collect();
    value.with_marks_at(&paths, Marks::SENSITIVE)
}

/// As much of `path` as leads to a part of `value`.
fn reachable_start(path: &Path, value: &Value) -> Path {
    let mut start = Path::new();
    let mut part = value;
    for step in path.steps() {
        let Some(next) = step.apply(part) else { break };
        part = next;
        start = start.join(step.clone());
    }
    start
}

/// An attribute of a dynamic type is stored as its `value` and its `type`, of which sensitive paths know nothing.
fn without_types(value: &Value) -> Value {
    let is_type = |ty: &Value| -> Option<Type> { json::decode_type(json::encode_plain(ty).ok()?).ok() };
    if let Some(inner) = value.get("value")
        && value.children().len() == 2
        && value.get("type").and_then(is_type).is_some()
    {
        return inner.clone();
    }
    match (value.entries(), value.elements()) {
        (Some(entries), _) => Value::object(entries.into_iter().map(|(name, it)| (name.clone(), without_types(it)))),
        (_, Some(elements)) => Value::tuple(elements.iter().map(without_types).collect()),
        _ => value.clone(),
    }
}
