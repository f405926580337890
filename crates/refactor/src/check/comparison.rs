//! Compares the moves and the values of an edited configuration with those of the original.

use std::collections::BTreeMap;

use oxisol_engine::Engine;
use oxisol_engine::inspect::destinations;
use oxisol_model::{InstanceAddress, Mode, State};
use oxisol_project::{Loaded, Result};
use oxisol_syntax::Diagnostic;
use oxisol_value::Value;

use super::{Moment, Place, Relocation, Stored, Trial, blame_edit, caused_by_edit, relocated_key};
use crate::request::Original;
use crate::{Name, refusal};

pub(super) struct Comparison<'a> {
    pub original: &'a Original<'a>,
    pub edited: &'a Loaded,
    pub engine: &'a Engine<'a>,
    pub relocation: &'a Relocation,
}

impl Comparison<'_> {
    /// A state may be behind the configuration, with moves of its own still to make and objects still to destroy.
    pub(super) fn check_stored_moves(&self) -> Result<()> {
        for Stored { workspace, state, addresses } in self.original.states.all() {
            let places = addresses.iter().map(|(place, stored)| (stored.clone(), place.clone()));
            let hint = format!("first apply the changes that are already planned in workspace \"{workspace}\"");
            self.check_moves(state, places.collect()).map_err(|error| error.hint(hint))?;
        }
        Ok(())
    }

    /// `places` has the place in the original configuration of the object at each address.
    fn check_moves(&self, state: &State, mut places: BTreeMap<InstanceAddress, Place>) -> Result<(), Diagnostic> {
        places.retain(|address, _| address.mode() == Mode::Managed);
        for (address, reached) in
            destinations(&self.edited.config, state, places.keys().cloned()).map_err(blame_edit)?
        {
            let intended = self.relocation.destination(&places[&address]);
            if Place::from(&reached) != intended {
                return Err(refusal(format!("The object at {address} would end at {reached}, and not at {intended}.")));
            }
        }
        Ok(())
    }

    pub(super) fn check_values(&self, moment: Moment) -> Result<()> {
        let Original { loaded, engine, states, .. } = self.original;
        let stored = &states.current;
        let before = Trial::new(engine, loaded.project.inputs.values.clone(), moment, stored);
        before.evaluate();
        // A function may refuse a string that only stands in for a real one. What depends on that has no value then,
        // and is covered by the other moment alone.
        let errors = before.run.take_diagnostics();
        let is_complete = !errors.has_errors();
        if moment == Moment::FirstPlan && !is_complete {
            return Err(errors);
        }
        let instances = before.arguments.borrow().keys().map(|it| (it.clone(), Place::from(it))).collect();
        self.check_moves(&State::default(), instances)?;

        let old_values = before.values();
        let origins = old_values.keys().map(|place| (self.relocation.destination(place), place.clone())).collect();
        let inputs = self.edited.project.inputs.values.clone();
        let after = Trial::new(self.engine, inputs, moment, stored).with_origins(origins);
        after.evaluate();
        let errors = after.run.take_diagnostics();
        if is_complete && errors.has_errors() {
            return Err(caused_by_edit(errors));
        }
        self.check_module_folders(&old_values)?;
        Ok(self.compare(&old_values, after.values(), is_complete)?)
    }

    /// The edit may add variables, local values and outputs, but no instance.
    fn compare(
        &self,
        old_values: &BTreeMap<Place, Value>,
        mut new_values: BTreeMap<Place, Value>,
        is_complete: bool,
    ) -> Result<(), Diagnostic> {
        for (place, old) in old_values {
            match new_values.remove(&self.relocation.destination(place)) {
                Some(new) if new != *old => return Err(refusal(difference(place, old, &new))),
                None if is_complete => return Err(refusal(format!("After the edit, there would be no {place}."))),
                _ => {}
            }
        }
        match new_values.keys().find(|place| matches!(place.0.last(), Some((Name::Resource(_), _)))) {
            Some(added) if is_complete => Err(refusal(format!("The edit would add {added}."))),
            _ => Ok(()),
        }
    }

    /// A downloaded module's folder is named after its address. The check still reads it from the old folder, so it
    /// would not see the change in an argument that is made from `path.module`.
    fn check_module_folders(&self, values: &BTreeMap<Place, Value>) -> Result<(), Diagnostic> {
        let installed = self.original.loaded.config.snapshot.modules.keys();
        for key in installed.filter(|key| relocated_key(key, self.relocation) != key.as_str()) {
            let folder = self.original.loaded.project.data_folder.path().join("modules").join(key.as_str());
            let folder = folder.to_string_lossy();
            for (place, value) in values {
                let is_planned = matches!(&place.0[..], [.., (Name::Resource(_), _)] | [(Name::Output(_), _)]);
                if is_planned && holds_path(value, &folder) {
                    return Err(refusal(format!(
                        "{place} holds a path in {folder}, and the module would be installed in another folder."
                    )));
                }
            }
        }
        Ok(())
    }
}

fn holds_path(value: &Value, folder: &str) -> bool {
    let Some(text) = value.as_str() else { return value.children().iter().any(|child| holds_path(child, folder)) };
    let continues_name = |next: char| next.is_alphanumeric() || matches!(next, '_' | '-' | '.');
    text.split(folder).skip(1).any(|after| !after.starts_with(continues_name))
}

/// It names what differs, and shows no value, which could be a secret.
fn difference(place: &Place, old: &Value, new: &Value) -> String {
    if !matches!(place.0.last(), Some((Name::Resource(_), _))) {
        return format!("After the edit, {place} would have another value.");
    }
    let arguments = |instance: &Value| instance.get("arguments").cloned().unwrap_or_default();
    let new = arguments(new);
    match arguments(old).entries().unwrap_or_default().iter().find(|(name, old)| new.get(name) != Some(old)) {
        Some((name, _)) => format!("After the edit, {place} would have another value for \"{name}\"."),
        None => format!("After the edit, {place} would use another provider configuration."),
    }
}
