//! Makes sure that the pairs of an index and a key are right for every state that uses the configuration.
//!
//! A `moved` block from `[0]` to `["users"]` applies in each workspace. Where `[0]` is the table "orders", the next
//! plan would replace it. The same happens if the keys were worked out with other variables than the state's.

use std::collections::BTreeSet;

use foldhash::HashMap;
use itertools::Itertools;
use oxisol_config::inputs::{Assignments, Origin, VariableFlag};
use oxisol_config::{ROOT, join_path};
use oxisol_engine::Inputs;
use oxisol_model::{InstanceKey, Mode};
use oxisol_project::{Project, Result};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Str, Value};

use super::Counted;
use super::keys::Keys;
use crate::check::{Moment, Place, Stored, Trial};
use crate::request::Original;
use crate::{Name, Symbol, refusal};

const HINT: &str = "use the variables that the state was applied with, and first apply what is already planned; \
                    states with different keys need different moved blocks, which only you can write";

pub(super) fn check_workspaces(
    original: &Original<'_>,
    counted: &Counted<'_>,
    keys: &Keys,
    trial: &Trial<'_>,
) -> Result<()> {
    let name = &counted.symbol.name;
    let keys = keys.all().map(|(module, position, key)| (Place::new(module, name.clone(), position), key)).collect();
    let modules = original.index.modules_in_folder_of(counted.symbol.module);
    let paths = modules.map(|module| &original.index.config.modules[module].path);
    let blocks = paths.map(|path| path.0.iter().cloned().map(Name::Call).chain([name.clone()]).collect()).collect();
    let checker = Checker { blocks, keys, trial };

    if original.states.errors.has_errors() {
        return Err(original.states.errors.clone());
    }
    for stored in original.states.all() {
        checker.check(stored)?;
    }
    Ok(())
}

struct Checker<'a> {
    /// The names that lead to the counted block, for each module that has it.
    blocks: Vec<Vec<Name>>,
    /// By the place of each instance.
    keys: HashMap<Place, InstanceKey>,
    trial: &'a Trial<'a>,
}

impl Checker<'_> {
    fn check(&self, stored: &Stored) -> Result<(), Diagnostic> {
        let workspace = &stored.workspace;
        for (place, address) in stored.addresses.iter().filter(|(_, address)| address.mode() == Mode::Managed) {
            if let Some(instance) = self.instance_around(place)
                && !self.keys.contains_key(&instance)
            {
                let reason = format!("Workspace \"{workspace}\" has {address}, and these variables give it no key.");
                return Err(refusal(reason).hint(HINT));
            }
        }

        let graph = self.trial.run.evaluation().graph();
        for (address, arguments) in self.trial.arguments.borrow().iter() {
            let place = Place::from(address);
            if address.mode() == Mode::Managed
                && let Some(instance) = self.instance_around(&place)
                && let Some(key @ InstanceKey::Name(text)) = self.keys.get(&instance)
                && let Some(block) = graph.block_of(&address.resource).and_then(|id| graph.block(id))
                && let Some(object) = stored.object(&place, block.schema)
                && !has_key_too(arguments, &object, text)
            {
                let reason = format!("In workspace \"{workspace}\", {address} is not the object for the key {key}.");
                return Err(refusal(reason).hint(HINT));
            }
        }
        Ok(())
    }

    /// The instance of the counted block that is at `place`, or that has it inside.
    fn instance_around(&self, place: &Place) -> Option<Place> {
        let leads_to_place = |names: &&Vec<Name>| place.0.iter().map(|(name, _)| name).take(names.len()).eq(*names);
        Some(Place(place.0[..self.blocks.iter().find(leads_to_place)?.len()].to_vec()))
    }
}

/// Whether `stored` has the key wherever `configured` has it. Other differences are changes that the user has planned,
/// or the provider's way to write the same value.
fn has_key_too(configured: &Value, stored: &Value, key: &str) -> bool {
    if let Some(entries) = configured.entries() {
        return entries.iter().all(|(name, value)| stored.get(name).is_none_or(|it| has_key_too(value, it, key)));
    }
    // The elements of a list may be stored in another order.
    if let Some((configured, stored)) = configured.elements().zip(stored.elements()) {
        return stored.is_empty() || configured.iter().all(|value| stored.iter().any(|it| has_key_too(value, it, key)));
    }
    match text_of(configured).zip(text_of(stored)) {
        Some((configured, stored)) if configured == key => stored == key,
        Some((configured, stored)) => !has_word(&configured, key) || has_word(&stored, key),
        None => true,
    }
}

fn text_of(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or(value.as_number().map(ToString::to_string))
}

/// Whether `word` is in `text` with no letter or digit next to it.
fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(start, _)| {
        !text[..start].ends_with(char::is_alphanumeric)
            && !text[start + word.len()..].starts_with(char::is_alphanumeric)
    })
}

/// A variable file that is not in use may be for a state in another backend, which cannot be read. It must give the
/// same keys.
pub(super) fn check_variable_files(
    original: &Original<'_>,
    counted: &Counted<'_>,
    keys: &Keys,
) -> Result<(), Diagnostic> {
    let Original { loaded, engine, index, states } = original;
    let variables = keys.root_variables.iter().map(|name| Symbol { module: ROOT, name: Name::Variable(name.clone()) });
    let files: BTreeSet<Str> = variables.flat_map(|variable| index.variable_files_with(&variable)).collect();
    for path in files {
        let Some(inputs) = inputs_with_unused_file(&loaded.project, &path) else { continue };
        let trial = Trial::new(engine, inputs, Moment::FirstPlan, &states.current);
        trial.evaluate();
        // A state with only the first of the instances finds nothing to move for the others.
        let known: HashMap<_, _> = keys.by_module.iter().map(|(module, keys)| (module, keys)).collect();
        let is_covered = Keys::evaluate(index, counted, &trial).is_ok_and(|other| {
            let is_start = |module, keys: &[Str]| known.get(module).is_some_and(|known| known.starts_with(keys));
            other.by_module.iter().all(|(module, keys)| keys.is_empty() || is_start(module, keys))
        });
        if !is_covered {
            return Err(refusal(format!("With {path}, the instances would get other keys.")).hint(HINT));
        }
    }
    Ok(())
}

/// For the states that nothing here knows of.
pub(super) fn warning(keys: &Keys) -> Option<Diagnostic> {
    if keys.fixed().is_some() {
        return None;
    }
    let mut detail =
        "A state in another backend, or another caller of the module, needs the same keys or moved blocks of \
                      its own."
            .to_owned();
    if !keys.root_variables.is_empty() {
        let variables = keys.root_variables.iter().map(|name| format!("var.{name}")).join(", ");
        detail = format!("The keys depend on {variables}. {detail}");
    }
    Some(Diagnostic::warning("The moved blocks are for today's keys", detail))
}

/// The project's inputs under those of a variable file. `None` if the project reads that file already.
fn inputs_with_unused_file(project: &Project, path: &Str) -> Option<Inputs> {
    let is_file = |origin: &Origin| matches!(origin, Origin::File(name) if join_path(".", name) == *path);
    if project.assignments.0.values().flatten().any(|assignment| is_file(&assignment.origin)) {
        return None;
    }
    let Project { context, root, .. } = project;
    let flags = [VariableFlag::File(path.to_string())];
    let (assignments, _) = Assignments::collect(context, context.files(), context.sources(), &root.module, &flags);
    let (given, _) = assignments.resolve(&root.module, context.sources());
    let mut inputs = project.inputs.values.clone();
    inputs.extend(given.values.into_iter().filter(|(_, input)| is_file(&input.origin)));
    Some(inputs)
}
