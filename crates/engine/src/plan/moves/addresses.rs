//! The addresses of the stored instances, as `moved` blocks change them one after another.

use std::collections::BTreeMap;

use oxisol_model::{InstanceAddress, InstanceKey, ModuleInstance, ModuleStep, ResourceAddress};

use super::statement::{Name, Pattern, Statement};

/// An instance's address, in a form whose order keeps all that lies under a module together.
type Parts = Vec<(Name, InstanceKey)>;

/// From each instance's address so far to the one that it has in the state.
pub(super) struct Addresses(BTreeMap<Parts, InstanceAddress>);

/// The destination of a move already holds an object, so its source stayed where it was.
pub(super) struct Occupied;

impl Addresses {
    /// Takes pairs of an address so far and the address in the state.
    pub(super) fn new(instances: impl Iterator<Item = (InstanceAddress, InstanceAddress)>) -> Self {
        Self(instances.map(|(current, stored)| (parts(&current), stored)).collect())
    }

    /// The same pairs again, after the moves.
    pub(super) fn into_pairs(self) -> impl Iterator<Item = (InstanceAddress, InstanceAddress)> {
        self.0.into_iter().filter_map(|(parts, stored)| Some((address(parts)?, stored)))
    }

    /// Moves all that the statement matches, except where the destination is in use.
    pub(super) fn apply(&mut self, statement: &Statement) -> Result<(), Occupied> {
        let mut moves = Vec::new();
        let mut result = Ok(());
        for source in self.matching(&statement.from) {
            let mut destination = renamed_prefix(statement, source);
            if self.is_occupied(statement, &destination) {
                result = Err(Occupied);
                continue;
            }
            destination.extend_from_slice(&source[statement.from.len()..]);
            moves.push((source.clone(), destination));
        }

        // All leave before any arrives, so that one instance's destination can be another's source.
        let mut moved = Vec::new();
        for (source, destination) in moves {
            moved.extend(self.0.remove(&source).map(|stored| (destination, stored)));
        }
        self.0.extend(moved);
        result
    }

    fn is_occupied(&self, statement: &Statement, destination: &Parts) -> bool {
        let mut place: Pattern = destination.iter().map(|(name, key)| (name.clone(), Some(key.clone()))).collect();
        // A resource moves whole or not at all, so any instance is in its way. A module moves instance by instance.
        if let Some((Name::Resource(_), None)) = statement.from.last()
            && let Some((_, key)) = place.last_mut()
        {
            *key = None;
        }
        self.matching(&place).next().is_some()
    }

    /// The addresses that start with what the pattern matches.
    fn matching<'a>(&'a self, pattern: &'a Pattern) -> impl Iterator<Item = &'a Parts> {
        let fits = |parts: &Parts, length: usize| {
            parts.len() >= length
                && parts.iter().zip(&pattern[..length]).all(|((name, key), (wanted, wanted_key))| {
                    name == wanted && wanted_key.as_ref().is_none_or(|wanted| wanted == key)
                })
        };
        // Up to its first open key, the pattern picks one range of the map, so the rest need not be read.
        let leading = pattern.iter().position(|(_, key)| key.is_none()).map_or(pattern.len(), |position| position + 1);
        let first: Parts =
            pattern[..leading].iter().map(|(name, key)| (name.clone(), key.clone().unwrap_or_default())).collect();
        let range = self.0.range(first..).map(|(parts, _)| parts).take_while(move |parts| fits(parts, leading));
        range.filter(move |parts| fits(parts, pattern.len()))
    }
}

/// What the statement makes of the leading parts of `source` that it matches.
fn renamed_prefix(statement: &Statement, source: &Parts) -> Parts {
    // The instance of the module that the block is written in stays, and so does a key that the block leaves open.
    let mut renamed = source[..statement.depth].to_vec();
    let (_, matched_key) = &source[statement.from.len() - 1];
    for (name, key) in &statement.to[statement.depth..] {
        renamed.push((name.clone(), key.as_ref().unwrap_or(matched_key).clone()));
    }
    renamed
}

fn parts(address: &InstanceAddress) -> Parts {
    let calls = address.resource.module.0.iter().map(|step| (Name::Call(step.name.clone()), step.key.clone()));
    calls.chain([(Name::Resource(address.resource.name.clone()), address.key.clone())]).collect()
}

fn address(mut parts: Parts) -> Option<InstanceAddress> {
    let (Name::Resource(name), key) = parts.pop()? else {
        return None;
    };
    let steps = parts.into_iter().filter_map(|(name, key)| match name {
        Name::Call(name) => Some(ModuleStep { name, key }),
        Name::Resource(_) => None,
    });
    Some(InstanceAddress { resource: ResourceAddress { module: ModuleInstance(steps.collect()), name }, key })
}
