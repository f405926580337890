//! Fixes for common mistakes, in the user's own names.
//!
//! This runs once a phase has failed, and once for each place with an error. It parses the block again as it was
//! written, and evaluates what it needs for all the block's instances.

mod built;
mod counted;
mod dynamic;
mod elements;
mod evidence;
mod field;
mod for_each;
mod names;
mod references;
mod rewrite;
mod several;
mod site;
mod tree;

use std::cell::LazyCell;
use std::collections::BTreeMap;

use oxisol_config::FileRole;
use oxisol_engine::Inputs;
use oxisol_engine::inspect::{Evaluation, Graph};
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Fix, Sources, Span};

use self::built::BuiltReferences;
pub(crate) use self::counted::key_by_element;
use self::evidence::Evidence;
pub use self::names::{Names, free_name};
pub use self::site::files_of;
use self::site::{File, Site};
pub use self::tree::{sole_argument, visit_arguments};
use crate::suggestion::{attach, folder_of};

/// A fix may cost as much as reading the whole module, so the errors at further places keep their hints in words.
const MOST_PLACES: usize = 100;

/// Gives fixes to the errors from loading a module, or a tree of modules, whose files do not parse. The engine never
/// sees those, so whoever loads a configuration calls this.
pub fn add_syntax_fixes(diagnostics: &mut Diagnostics, sources: &Sources) {
    let mut places = first_places(diagnostics, |code| matches!(code, Code::InvalidSyntax | Code::DuplicateArgument));
    for places in places.chunk_by_mut(|(one, _), (next, _)| one.file == next.file) {
        let Some(source) = sources.get(places[0].0.file) else { continue };
        if FileRole::of(&source.name).is_none() {
            continue;
        }
        let mut files = sources.files();
        files.retain(|file| FileRole::of(&file.name).is_some() && folder_of(&file.name) == folder_of(&source.name));
        let built = BuiltReferences::new(files, sources);
        let blocks = LazyCell::new(|| dynamic::blocks_of(&source));
        for (span, errors) in places {
            if errors[0].has_code(Code::InvalidSyntax) {
                built.explain(*span, errors, None);
            } else if let Some(fix) = dynamic::for_repeated_argument(&blocks, source.slice(*span), *span) {
                for error in errors {
                    attach(&fix, error, sources, None);
                }
            }
        }
    }
}

/// `evaluation` is `None` for the errors that need no values.
pub(crate) fn add(
    graph: Graph<'_>,
    evaluation: Option<Evaluation<'_>>,
    inputs: &Inputs,
    diagnostics: &mut Diagnostics,
) {
    let sources = &graph.config().sources;
    let evidence = evaluation.map(|evaluation| Evidence::new(evaluation, inputs));
    let mut places = first_places(diagnostics, |code| Mistake::of(code).is_some());
    for places in places.chunk_by_mut(|(one, _), (next, _)| one.file == next.file) {
        let Some(file) = File::read(graph, places[0].0.file) else { continue };
        let built = BuiltReferences::new(file.siblings(), sources);
        for (span, errors) in places {
            let Some(site) = file.site(*span) else { continue };
            let Some(mistake) = errors[0].code.and_then(Mistake::of) else { continue };
            if let Some(fix) = mistake.fix(&site, *span, evidence.as_ref()) {
                for error in errors {
                    attach(&fix, error, sources, evaluation);
                }
            } else if matches!(mistake, Mistake::WrongName | Mistake::WrongPart) {
                built.explain(*span, errors, evaluation);
            }
        }
    }
}

/// The errors with a wanted code, grouped by place, in the order of the text. Each instance of a block has its own.
fn first_places(diagnostics: &mut Diagnostics, is_wanted: impl Fn(Code) -> bool) -> Vec<(Span, Vec<&mut Diagnostic>)> {
    let mut by_place: BTreeMap<Span, Vec<&mut Diagnostic>> = BTreeMap::new();
    for diagnostic in diagnostics.iter_mut() {
        if diagnostic.is_error()
            && diagnostic.code.is_some_and(&is_wanted)
            && let Some(span) = diagnostic.span
        {
            by_place.entry(span).or_default().push(diagnostic);
        }
    }
    by_place.into_iter().take(MOST_PLACES).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mistake {
    /// A list where one value belongs.
    SeveralValues,
    /// A value that `for_each` does not take.
    InvalidForEach,
    /// A reference to nothing.
    WrongName,
    /// An attribute of a repeated block, and not of an instance.
    MissingKey,
    /// A value that lacks the part, or the type, that is asked of it.
    WrongPart,
    /// An argument that its block does not take.
    WrongArgument,
}

impl Mistake {
    fn of(code: Code) -> Option<Self> {
        match code {
            Code::SeveralValuesForOne | Code::InvalidVariableValue => Some(Self::SeveralValues),
            Code::InvalidForEach => Some(Self::InvalidForEach),
            Code::InvalidReference | Code::UndeclaredResource | Code::EachWithoutForEach => Some(Self::WrongName),
            Code::MissingInstanceKey => Some(Self::MissingKey),
            Code::UnsupportedAttribute | Code::InvalidIndex | Code::WrongArgumentType => Some(Self::WrongPart),
            Code::UnsupportedArgument => Some(Self::WrongArgument),
            _ => None,
        }
    }

    fn fix(self, site: &Site<'_>, span: Span, evidence: Option<&Evidence<'_>>) -> Option<Fix> {
        match self {
            Self::SeveralValues => several::fix(site, evidence?),
            Self::InvalidForEach => for_each::fix(site, evidence?),
            Self::WrongName => references::misnamed(site, span),
            Self::MissingKey => references::missing_key(site, span),
            Self::WrongArgument => dynamic::for_loop_argument(site, evidence.map(|evidence| evidence.evaluation)),
            Self::WrongPart => {
                references::missing_key(site, span).or_else(|| references::wrong_element(site, span, evidence?))
            }
        }
    }
}
