//! Turns the hints of common mistakes into text to paste, in the user's own names.
//!
//! This runs once a phase has failed, and once for each place with an error, so a run without errors pays nothing. It
//! reads the block again as it was written, and evaluates what it needs for all the block's instances.

mod counted;
mod elements;
mod field;
mod for_each;
mod names;
mod references;
mod rewrite;
mod samples;
mod several;
mod site;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use oxisol_config::fix::explain_built_references;
use oxisol_config::{Config, ModuleId};
use oxisol_lang::Environment;
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Span};

pub(crate) use self::counted::key_by_element;
use self::site::File;
use crate::graph::Kind;
use crate::schedule;
use crate::walk::{Phase, Place, Walk};

/// Further places keep their hints in words.
const MOST_PLACES: usize = 100;

/// Gives the values behind an error.
struct Evidence<'w> {
    walk: &'w Walk<'w>,
    /// Validation knows no variable, but which field is unique depends on their values.
    with_variables: Option<Walk<'w>>,
}

impl<'w> Evidence<'w> {
    fn of(walk: &'w Walk<'w>) -> Self {
        let with_variables = (walk.phase == Phase::Validate).then(|| {
            let (engine, graph) = (walk.engine, walk.graph);
            let second = Walk::new(engine, Phase::Inspect, engine.hint_inputs.clone(), Environment::for_validate());
            let tasks = graph.tasks::<_, ()>(|id| id);
            second.drive(schedule::run(&tasks, async |&id| {
                // What fails stays unknown, like each resource.
                let needs_provider =
                    matches!(graph.nodes[id].kind, Kind::Block(_) | Kind::Provider(_) | Kind::Check(_));
                if !needs_provider && graph.knot(id).is_none() {
                    let _ = second.evaluate(id).await;
                }
                Ok(())
            }));
            second
        });
        Self { walk, with_variables }
    }

    /// The instances of `modules`.
    fn places(&self, modules: &[ModuleId]) -> Vec<Place<'_>> {
        let walks = self.with_variables.iter().chain([self.walk]);
        let mut all = walks.map(|walk| modules.iter().flat_map(|module| walk.places(*module)).collect::<Vec<_>>());
        all.find(|places| !places.is_empty()).unwrap_or_default()
    }
}

/// `walk` is `None` for the errors that need no values.
pub(crate) fn add(config: &Config, walk: Option<&Walk<'_>>, diagnostics: &mut Diagnostics) {
    let mut by_place: BTreeMap<Span, Vec<&mut Diagnostic>> = BTreeMap::new();
    for error in diagnostics.iter_mut().filter(|diagnostic| diagnostic.is_error() && Mistake::of(diagnostic).is_some())
    {
        if let Some(span) = error.span {
            by_place.entry(span).or_default().push(error);
        }
    }
    let mut places: Vec<_> = by_place.into_iter().take(MOST_PLACES).collect();
    let evidence = OnceCell::new();
    let evidence = || walk.map(|walk| evidence.get_or_init(|| Evidence::of(walk)));
    for places in places.chunk_by_mut(|(one, _), (next, _)| one.file == next.file) {
        let Some(file) = File::read(config, places[0].0.file) else { continue };
        for (span, errors) in places {
            let (Some(site), Some(mistake)) = (file.site(*span), Mistake::of(errors[0])) else { continue };
            let hint = match mistake {
                Mistake::Several => evidence().and_then(|evidence| several::fix(&site, evidence)),
                Mistake::ForEach => evidence().and_then(|evidence| for_each::fix(&site, evidence)),
                Mistake::Name => references::misnamed(&site, *span),
                Mistake::NoKey => references::missing_key(&site, *span),
                Mistake::Part => references::missing_key(&site, *span)
                    .or_else(|| evidence().and_then(|evidence| references::wrong_element(&site, *span, evidence))),
            };
            match hint.map(|fix| fix.to_string()) {
                Some(hint) => errors.iter_mut().for_each(|error| error.hint = Some(hint.clone())),
                None if matches!(mistake, Mistake::Name | Mistake::Part) => {
                    explain_built_references(errors.iter_mut().map(|error| &mut **error), &file.siblings());
                }
                None => {}
            }
            if let Some(secrets) = walk.map(|walk| walk.engine.copied_secrets.borrow()) {
                errors.iter_mut().for_each(|error| secrets.hide_in(error));
            }
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mistake {
    /// A list where one value belongs.
    Several,
    /// A value that `for_each` does not take.
    ForEach,
    /// A reference to nothing.
    Name,
    /// An attribute of a repeated block, and not of an instance.
    NoKey,
    /// A value that lacks the part, or the type, that is asked of it.
    Part,
}

impl Mistake {
    fn of(error: &Diagnostic) -> Option<Self> {
        Some(match error.code? {
            Code::SeveralValuesForOne | Code::InvalidVariableValue => Self::Several,
            Code::InvalidForEach => Self::ForEach,
            Code::InvalidReference | Code::UndeclaredResource | Code::EachWithoutForEach => Self::Name,
            Code::MissingInstanceKey => Self::NoKey,
            Code::UnsupportedAttribute | Code::InvalidIndex | Code::WrongArgumentType => Self::Part,
            _ => return None,
        })
    }
}
