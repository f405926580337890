//! Where a refactoring means each thing to be afterwards.

use std::fmt;

use foldhash::HashMap;
use oxisol_model::{InstanceAddress, InstanceKey, ModuleInstance};

use crate::{Index, Name, Symbol};

/// The address of one instance of anything that a module declares: the calls that lead to it, then its own name.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Place(pub Vec<(Name, InstanceKey)>);

impl Place {
    pub(crate) fn new(module: &ModuleInstance, name: Name, key: InstanceKey) -> Self {
        let calls = module.0.iter().map(|step| (Name::Call(step.name.clone()), step.key.clone()));
        Self(calls.chain([(name, key)]).collect())
    }
}

impl From<&InstanceAddress> for Place {
    fn from(InstanceAddress { resource, key }: &InstanceAddress) -> Self {
        Self::new(&resource.module, Name::Resource(resource.name.clone()), key.clone())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, (name, key)) in self.0.iter().enumerate() {
            write!(formatter, "{}{name}{key}", if position == 0 { "" } else { "." })?;
        }
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Relocation {
    /// By the names that lead to a declaration, those that take the place of the last one.
    names: HashMap<Vec<Name>, Vec<Name>>,
    keys: HashMap<Place, InstanceKey>,
}

impl Relocation {
    /// In each module with the symbol's folder, the symbol gets the last of `names`, inside the calls before that.
    pub(crate) fn rename(&mut self, index: &Index<'_>, symbol: &Symbol, names: &[Name]) {
        for module in index.modules_in_folder_of(symbol.module) {
            let calls = index.config.modules[module].path.0.iter().cloned().map(Name::Call);
            self.names.insert(calls.chain([symbol.name.clone()]).collect(), names.to_vec());
        }
    }

    pub(crate) fn rekey(&mut self, instance: Place, key: InstanceKey) {
        self.keys.insert(instance, key);
    }

    pub(crate) fn destination(&self, place: &Place) -> Place {
        let mut passed = Place(Vec::new());
        let mut passed_names = Vec::new();
        let mut destination = Vec::new();
        for (name, key) in &place.0 {
            passed.0.push((name.clone(), key.clone()));
            passed_names.push(name.clone());
            let renamed = self.names.get(&passed_names).and_then(|names| names.split_last());
            let (name, calls) = renamed.unwrap_or((name, &[]));
            destination.extend(calls.iter().map(|call| (call.clone(), InstanceKey::None)));
            destination.push((name.clone(), self.keys.get(&passed).unwrap_or(key).clone()));
        }
        Place(destination)
    }
}
