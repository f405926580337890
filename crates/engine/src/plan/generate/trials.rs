//! Finds the arguments to write for an object, by asking its provider.
//!
//! A schema says neither what an argument's default is, nor which arguments conflict. But a provider validates and plans
//! any configuration without changing anything. So each choice is tried, and kept if the provider's answer improves.

use itertools::Itertools;
use oxisol_model::{BlockSchema, Object, Provider};
use oxisol_value::{Path, Step, Value};

use super::draft::{Draft, Place, differences, values_at};
use crate::objects;
use crate::resource::Subject;

/// Each round leaves out or restores one argument.
const MOST_ROUNDS: usize = 50;

pub(super) struct Trials<'t> {
    pub subject: Subject<'t>,
    pub provider: &'t dyn Provider,
    pub object: &'t Object,
}

/// What is wrong with a draft.
struct Faults {
    errors: usize,
    /// The places that the errors name. With no error, those at which the object would change.
    places: Vec<Place>,
}

impl Faults {
    /// Less is better, and zero is perfect.
    fn weight(&self) -> (usize, usize) {
        (self.errors, if self.errors == 0 { self.places.len() } else { 0 })
    }
}

impl Trials<'_> {
    /// The best configuration that was found among the arguments of `whole`. It may still be invalid.
    pub(super) async fn config(&self, whole: &Value) -> Value {
        let mut draft = self.mended(Draft::new(self.schema(), whole)).await;
        // A provider's planning may rely on what its validation checks, so it is given no invalid configuration.
        if self.errors(&draft.config()).await.is_empty() {
            draft = self.without_defaults(draft).await;
        }
        draft.config()
    }

    fn schema(&self) -> &BlockSchema {
        &self.subject.ty.schema.block
    }

    /// Makes the one change that helps most, until none helps.
    async fn mended<'d>(&self, mut draft: Draft<'d>) -> Draft<'d> {
        let mut faults = self.faults(&draft).await;
        for _ in 0..MOST_ROUNDS {
            let mut best = None;
            for candidate in candidates(&draft, &faults) {
                let found = self.faults(&candidate).await;
                if found.weight() < best.as_ref().map_or(&faults, |(_, faults)| faults).weight() {
                    best = Some((candidate, found));
                }
            }
            let Some(better) = best else { break };
            (draft, faults) = better;
        }
        draft
    }

    /// Leaves out each argument that a new object would get anyway.
    async fn without_defaults<'d>(&self, mut draft: Draft<'d>) -> Draft<'d> {
        let schema = self.schema();
        let weight = self.faults(&draft).await.weight();
        let nothing = Object::from(Value::null(schema.ty().clone()));
        for place in draft.optional_places() {
            let shorter = draft.without(&place);
            let config = shorter.config();
            if self.errors(&config).await.is_empty()
                && let Some(new) = self.planned(&nothing, &config).await
                && values_at(schema, &new, &place) == values_at(schema, &self.object.value, &place)
                && self.faults(&shorter).await.weight() <= weight
            {
                draft = shorter;
            }
        }
        draft
    }

    async fn faults(&self, draft: &Draft<'_>) -> Faults {
        let config = draft.config();
        let errors = self.errors(&config).await;
        if !errors.is_empty() {
            let places = errors.iter().flatten().map(|path| place_of(self.schema(), path));
            return Faults {
                errors: errors.len(),
                places: places.filter(|place| !place.is_empty()).unique().collect(),
            };
        }
        match self.planned(self.object, &config).await {
            Some(planned) => Faults { errors: 0, places: differences(self.schema(), &self.object.value, &planned) },
            None => Faults { errors: 1, places: Vec::new() },
        }
    }

    /// The argument that each error names, if it names one.
    async fn errors(&self, config: &Value) -> Vec<Option<Path>> {
        let problems = self.provider.validate(self.subject.ty, config).await;
        problems.into_iter().filter(|problem| problem.is_error()).map(|problem| problem.path).collect()
    }

    async fn planned(&self, prior: &Object, config: &Value) -> Option<Value> {
        let proposed = objects::proposed_new(self.schema(), &prior.value, config);
        let reply = self.provider.plan(self.subject.ty, prior, &proposed, config).await;
        if reply.has_failed() { None } else { Some(reply.value?.object.value) }
    }
}

/// The drafts that differ from `draft` at one place, the preferred ones first.
fn candidates<'d>(draft: &Draft<'d>, faults: &Faults) -> Vec<Draft<'d>> {
    let mut candidates = Vec::new();
    if faults.errors > 0 {
        // An error may name only one side of a conflict. Of two arguments that say the same, such as a zone and its id,
        // the one with the longer name is the less usual.
        let written = draft.optional_places().into_iter().rev();
        let blamed_first = written.sorted_by_key(|place| !faults.places.contains(place));
        candidates.extend(blamed_first.map(|place| draft.without(&place)));
    }
    candidates.extend(faults.places.iter().map(|place| draft.with(place)));
    candidates
}

/// The part of a provider's path that names members.
fn place_of(mut schema: &BlockSchema, path: &Path) -> Place {
    let mut place = Place::new();
    for step in path.iter() {
        let Step::Attribute(name) = step else { continue };
        let Some(member) = schema.member(name) else { break };
        place.push(name.clone());
        let Some(nested) = &member.nested else { break };
        schema = &nested.block;
    }
    place
}
