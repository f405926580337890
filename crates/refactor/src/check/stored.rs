//! The objects of a state, at the addresses that they have once the configuration's `moved` blocks are applied.

use std::collections::BTreeMap;

use oxisol_backend::{Backend, StateFlags};
use oxisol_engine::inspect::destinations;
use oxisol_model::{InstanceAddress, Schema, State};
use oxisol_project::{Loaded, OpenState, Result};
use oxisol_syntax::Diagnostics;
use oxisol_value::Value;

use super::Place;

#[derive(Default)]
pub(crate) struct Stored {
    pub workspace: String,
    pub state: State,
    /// The address in the state of each instance, by its place.
    pub addresses: BTreeMap<Place, InstanceAddress>,
}

/// The states of all workspaces, since they share the `moved` blocks.
#[derive(Default)]
pub(crate) struct States {
    /// It is empty if it could not be read.
    pub current: Stored,
    others: Vec<Stored>,
    /// Why some are missing.
    pub errors: Diagnostics,
}

impl States {
    pub(crate) fn read(loaded: &Loaded) -> Self {
        let mut states = Self::default();
        states.errors = states.read_each(loaded).err().unwrap_or_default();
        states
    }

    fn read_each(&mut self, loaded: &Loaded) -> Result<()> {
        let current = &loaded.project.workspace;
        let backend = loaded.project.backend(StateFlags::default())?;
        self.current = Stored::read(loaded, &backend, current)?;
        if backend.only_workspace().is_some() {
            return Ok(());
        }
        for workspace in backend.workspaces()?.iter().filter(|workspace| *workspace != current) {
            self.others.push(Stored::read(loaded, &backend, workspace)?);
        }
        Ok(())
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Stored> {
        std::iter::once(&self.current).chain(&self.others)
    }
}

impl Stored {
    fn read(Loaded { project, config, .. }: &Loaded, backend: &Backend, workspace: &str) -> Result<Self> {
        let state = OpenState::open(&project.context, backend, workspace, None)?.state;
        let moved = destinations(config, &state, state.instances().map(|(address, ..)| address))?;
        let addresses = moved.into_iter().map(|(stored, current)| (Place::from(&current), stored)).collect();
        Ok(Self { workspace: workspace.to_owned(), state, addresses })
    }

    /// `None` also for an object whose stored form no longer fits the schema.
    pub(crate) fn object(&self, place: &Place, schema: &Schema) -> Option<Value> {
        let object = self.state.instance(self.addresses.get(place)?)?.current.as_ref()?;
        let value = object.attributes.decode(schema.block.ty()).ok()?;
        Some(Value::clone(&value))
    }
}
