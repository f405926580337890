//! Copies of sensitive values that carry no mark.
//!
//! Marks do not pass through a provider, so a computed attribute that repeats a sensitive argument comes back open, as
//! `terraform_data.output` does, and so does everything that refers to it. Only what leaked in this way is tracked:
//! hiding whatever equals any sensitive value would hide each id that is also stored in a secret parameter.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use oxisol_model::{BlockSchema, Member, Plan, State};
use oxisol_value::{Str, Value, View};

use crate::Style;
use crate::schemas::{Schemas, decode};

/// Shorter texts are mostly ordinary words and names, which turn up in other values by chance.
const SHORTEST_TRACKED_TEXT: usize = 10;

/// The sensitive texts that some resource repeats openly.
#[derive(Default)]
pub(crate) struct Secrets(Option<AhoCorasick>);

impl Secrets {
    pub(crate) fn of_plan(plan: &Plan, schemas: &mut Schemas<'_>, style: Style) -> Self {
        let mut texts = BTreeSet::new();
        for change in plan.changes.iter().chain(&plan.drift).filter(|_| !style.show_sensitive) {
            let versions = [&*change.before, &*change.after];
            if versions.iter().any(|version| version.deep_marks().is_sensitive())
                && let Ok(schema) = schemas.get(&change.provider.source, &change.address.resource.name)
            {
                gather(&versions, &schema.block, &mut texts);
            }
        }
        Self::new(texts)
    }

    /// Passes over objects that cannot be decoded: listing outputs must work without providers.
    pub(crate) fn of_state(state: &State, schemas: &mut Schemas<'_>, style: Style) -> Self {
        let mut texts = BTreeSet::new();
        for (address, resource) in state.resources.iter().filter(|_| !style.show_sensitive) {
            for (_, object) in resource.instances.values().flat_map(|instance| instance.objects()) {
                if !object.attributes.sensitive_paths().is_empty()
                    && let Ok(schema) = schemas.get(&resource.provider.source, &address.name)
                    && let Ok(value) = decode(object, &schema, &address.name)
                {
                    gather(&[&value], &schema.block, &mut texts);
                }
            }
        }
        Self::new(texts)
    }

    fn new(texts: BTreeSet<Str>) -> Self {
        // Building fails only beyond 2 GB of secrets.
        Self((!texts.is_empty()).then(|| AhoCorasick::new(texts.iter().map(Str::as_bytes)).ok()).flatten())
    }

    /// Whether a string, or one of the keys of a map or an object, holds a secret.
    pub(crate) fn shown_by(&self, value: &Value) -> bool {
        let Some(secrets) = &self.0 else { return false };
        match value.view() {
            View::String(text) => secrets.is_match(text.as_str()),
            View::Map(entries) | View::Object(entries) => entries.iter().any(|(key, _)| secrets.is_match(key.as_str())),
            _ => false,
        }
    }

    pub(crate) fn shown_within(&self, value: &Value) -> bool {
        self.0.is_some() && (self.shown_by(value) || value.children().iter().any(|child| self.shown_within(child)))
    }
}

/// Whether `member` repeats, in some version of an object, another attribute that is sensitive as a whole.
pub(crate) fn is_copy(member: &Member, versions: &[&Value]) -> bool {
    originals(member, versions).any(|original| original.marks().is_sensitive())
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
    let copies = versions.iter().filter(|_| member.computed).filter_map(|version| version.get(&member.name));
    copies.filter(is_telling).filter(|copy| !copy.marks().is_sensitive()).flat_map(move |copy| {
        let siblings = versions.iter().filter_map(|version| version.entries()).flatten();
        siblings
            .filter(|(name, _)| **name != member.name)
            .map(|(_, sibling)| sibling)
            .filter(move |sibling| sibling.deep_marks().is_sensitive() && sibling.eq_unmarked(copy) && *sibling != copy)
    })
}

fn gather(versions: &[&Value], block: &BlockSchema, texts: &mut BTreeSet<Str>) {
    for original in block.members().iter().flat_map(|member| originals(member, versions)) {
        gather_texts(original, false, texts);
    }
}

fn gather_texts(value: &Value, within_sensitive: bool, texts: &mut BTreeSet<Str>) {
    let sensitive = within_sensitive || value.marks().is_sensitive();
    texts.extend(value.as_string().filter(|text| sensitive && text.trim().len() >= SHORTEST_TRACKED_TEXT).cloned());
    value.children().iter().for_each(|child| gather_texts(child, sensitive, texts));
}
