//! The resource blocks that a stored object depends on.
//!
//! Terraform lists them transitively, so a chain of 3,000 blocks has 4.5 million entries in all. An entry is therefore
//! one pointer, to an address and its text that all lists share.

use std::cmp::Ordering;
use std::sync::Arc;

use itertools::Itertools;

use crate::BlockAddress;

/// One entry. Entries are ordered by their text, as the state lists them.
#[derive(Clone, Debug)]
pub struct Dependency(Arc<(BlockAddress, String)>);

impl Dependency {
    pub fn new(address: BlockAddress) -> Self {
        let text = address.to_string();
        Self(Arc::new((address, text)))
    }

    pub fn address(&self) -> &BlockAddress {
        &self.0.0
    }

    pub fn as_str(&self) -> &str {
        &self.0.1
    }
}

impl Ord for Dependency {
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Ordering::Equal;
        }
        self.as_str().cmp(other.as_str())
    }
}

impl PartialOrd for Dependency {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Dependency {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other) == Ordering::Equal
    }
}

impl Eq for Dependency {}

/// A sorted set. The instances of a block usually share one.
#[derive(Clone, Debug, Default, Eq)]
pub struct Dependencies(Arc<[Dependency]>);

impl Dependencies {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn entries(&self) -> &[Dependency] {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = &BlockAddress> {
        self.0.iter().map(Dependency::address)
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        // Both are sorted, so the search for each entry goes on from where the last one was found.
        let mut others = other.0.iter();
        self.0.iter().all(|entry| others.any(|candidate| candidate == entry))
    }

    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        if other.is_empty() {
            return self.clone();
        }
        if self.is_empty() || self == other {
            return other.clone();
        }
        Self(self.0.iter().merge(other.0.iter()).dedup().cloned().collect())
    }
}

impl PartialEq for Dependencies {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl FromIterator<Dependency> for Dependencies {
    fn from_iter<I: IntoIterator<Item = Dependency>>(entries: I) -> Self {
        let mut entries = Vec::from_iter(entries);
        if !entries.is_sorted_by(|one, next| one < next) {
            entries.sort();
            entries.dedup();
        }
        Self(entries.into())
    }
}

impl FromIterator<BlockAddress> for Dependencies {
    fn from_iter<I: IntoIterator<Item = BlockAddress>>(addresses: I) -> Self {
        addresses.into_iter().map(Dependency::new).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Target;

    fn dependencies(addresses: &str) -> Dependencies {
        addresses.split(' ').map(|text| Target::parse(text).unwrap().resource().unwrap().block()).collect()
    }

    #[test]
    fn a_union_is_sorted_by_text_and_repeats_nothing() {
        let union = dependencies("z.a module.m.a.a z.a").union(&dependencies("z.a data.b.b a.a"));
        assert_eq!(union.iter().join(" "), "a.a data.b.b module.m.a.a z.a");
    }
}
