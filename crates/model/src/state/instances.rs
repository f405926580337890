use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;

use super::InstanceState;
use crate::InstanceKey;

/// The instances of one resource, in key order. Most resources have one, which is kept without a tree; the others share
/// their tree between copies of a state until one of them changes it.
#[derive(Clone, Debug, Default)]
pub struct Instances(Form);

#[derive(Clone, Debug, Default)]
enum Form {
    #[default]
    Empty,
    One(InstanceKey, InstanceState),
    Many(Arc<BTreeMap<InstanceKey, InstanceState>>),
}

impl Instances {
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&InstanceKey, &InstanceState)> + Clone {
        let (one, many) = match &self.0 {
            Form::Empty => (None, None),
            Form::One(key, instance) => (Some((key, instance)), None),
            Form::Many(all) => (None, Some(all.iter())),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }

    pub fn keys(&self) -> impl Iterator<Item = &InstanceKey> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &InstanceState> {
        self.iter().map(|(_, instance)| instance)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut InstanceState> {
        let (one, many) = match &mut self.0 {
            Form::Empty => (None, None),
            Form::One(_, instance) => (Some(instance), None),
            Form::Many(all) => (None, Some(Arc::make_mut(all).values_mut())),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }

    pub fn get(&self, key: &InstanceKey) -> Option<&InstanceState> {
        match &self.0 {
            Form::One(own, instance) if own == key => Some(instance),
            Form::Many(all) => all.get(key),
            _ => None,
        }
    }

    pub fn contains_key(&self, key: &InstanceKey) -> bool {
        self.get(key).is_some()
    }

    pub fn get_mut(&mut self, key: &InstanceKey) -> Option<&mut InstanceState> {
        match &mut self.0 {
            Form::One(own, instance) if own == key => Some(instance),
            Form::Many(all) => Arc::make_mut(all).get_mut(key),
            _ => None,
        }
    }

    /// Gives the instance that the key had.
    pub fn insert(&mut self, key: InstanceKey, instance: InstanceState) -> Option<InstanceState> {
        let (form, replaced) = match std::mem::take(&mut self.0) {
            Form::Empty => (Form::One(key, instance), None),
            Form::One(own, old) if own == key => (Form::One(key, instance), Some(old)),
            Form::One(own, old) => (Form::Many(Arc::new([(own, old), (key, instance)].into())), None),
            Form::Many(mut all) => {
                let replaced = Arc::make_mut(&mut all).insert(key, instance);
                (Form::Many(all), replaced)
            }
        };
        self.0 = form;
        replaced
    }

    pub fn remove(&mut self, key: &InstanceKey) -> Option<InstanceState> {
        if let Form::Many(all) = &mut self.0 {
            return Arc::make_mut(all).remove(key);
        }
        let removed = self.get(key).cloned()?;
        self.0 = Form::Empty;
        Some(removed)
    }
}

impl Extend<(InstanceKey, InstanceState)> for Instances {
    fn extend<I: IntoIterator<Item = (InstanceKey, InstanceState)>>(&mut self, instances: I) {
        for (key, instance) in instances {
            self.insert(key, instance);
        }
    }
}

impl FromIterator<(InstanceKey, InstanceState)> for Instances {
    fn from_iter<I: IntoIterator<Item = (InstanceKey, InstanceState)>>(instances: I) -> Self {
        Self(match instances.into_iter().at_most_one() {
            Ok(None) => Form::Empty,
            Ok(Some((key, instance))) => Form::One(key, instance),
            Err(several) => Form::Many(Arc::new(several.collect())),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_keeps_its_instances_while_the_original_grows_and_shrinks() {
        let indexes = |all: &Instances| all.keys().map(ToString::to_string).collect::<String>();
        let mut all = Instances::default();
        let mut copies = Vec::new();
        for index in [2, 2, 0, 1] {
            all.insert(InstanceKey::Index(index), InstanceState::default());
            copies.push(all.clone());
        }
        for index in [1, 7, 0, 2] {
            assert_eq!(all.remove(&InstanceKey::Index(index)).is_some(), index != 7);
        }
        assert!(all.is_empty());
        assert_eq!(copies.iter().map(indexes).collect::<Vec<_>>(), ["[2]", "[2]", "[0][2]", "[0][1][2]"]);
    }
}
