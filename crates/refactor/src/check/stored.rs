//! The objects of a state, at the addresses that they have once the configuration's `moved` blocks are applied.

use std::collections::BTreeMap;

use oxisol_backend::StateFlags;
use oxisol_engine::inspect::destinations;
use oxisol_model::{InstanceAddress, Schema, State};
use oxisol_project::{Loaded, OpenState, Result};
use oxisol_value::Value;

use super::Place;

#[derive(Default)]
pub(crate) struct Stored {
    pub state: State,
    /// The address in the state of each instance, by its place.
    pub addresses: BTreeMap<Place, InstanceAddress>,
}

impl Stored {
    pub(crate) fn read(Loaded { project, config, .. }: &Loaded, workspace: &str) -> Result<Self> {
        let backend = project.backend(StateFlags::default())?;
        let state = OpenState::open(&project.context, &backend, workspace, None)?.state;
        let moved = destinations(config, &state, state.instances().map(|(address, ..)| address))?;
        let addresses = moved.into_iter().map(|(stored, current)| (Place::from(&current), stored)).collect();
        Ok(Self { state, addresses })
    }

    /// `None` also for an object whose stored form no longer fits the schema.
    pub(crate) fn object(&self, place: &Place, schema: &Schema) -> Option<Value> {
        let object = self.state.instance(self.addresses.get(place)?)?.current.as_ref()?;
        let value = object.attributes.decode(schema.block.ty()).ok()?;
        Some(Value::clone(&value))
    }
}
