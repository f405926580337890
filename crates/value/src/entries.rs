//! Sorted names, and the entries of maps and objects.

use std::iter::Zip;
use std::slice::Iter;
use std::sync::{Arc, LazyLock};

use crate::text::normalize_shared;
use crate::{Str, Value};

/// Distinct normalised names in byte order, shared between types and values.
pub type Names = Arc<[Str]>;

pub(crate) static NO_NAMES: LazyLock<Names> = LazyLock::new(Names::default);

pub(crate) fn position(names: &[Str], name: &str) -> Option<usize> {
    // Comparing lengths first makes a short scan cheaper than ordered comparisons.
    if names.len() <= 12 {
        names.iter().position(|candidate| candidate.as_str() == name)
    } else {
        names.binary_search_by(|candidate| candidate.as_str().cmp(name)).ok()
    }
}

/// The sorted `names` that are worth searching for a misspelling of `name`: all of a few, and of many, those that sort
/// next to it. Searching a large map for each of thousands of missing keys would cost the square of its size.
pub fn names_near<'a>(names: &'a [Str], name: &str) -> &'a [Str] {
    const MOST_SEARCHED: usize = 200;
    const NEIGHBOURS: usize = 16;
    if names.len() <= MOST_SEARCHED {
        return names;
    }
    let place = names.partition_point(|candidate| candidate.as_str() < name);
    &names[place.saturating_sub(NEIGHBOURS)..names.len().min(place + NEIGHBOURS)]
}

/// Splits pairs into sorted names and their items. The last of a repeated name wins.
pub(crate) fn sort_pairs<K: Into<Str>, T>(pairs: impl IntoIterator<Item = (K, T)>) -> (Names, Vec<T>) {
    let mut pairs: Vec<_> = pairs.into_iter().map(|(name, item)| (normalize_shared(name.into()), item)).collect();
    if pairs.is_empty() {
        return (NO_NAMES.clone(), Vec::new());
    }
    if !pairs.is_sorted_by(|left, right| left.0 < right.0) {
        pairs.reverse();
        pairs.sort_by(|left, right| left.0.cmp(&right.0));
        pairs.dedup_by(|later, earlier| later.0 == earlier.0);
    }
    let mut items = Vec::with_capacity(pairs.len());
    let names = pairs.into_iter().map(|(name, item)| {
        items.push(item);
        name
    });
    (names.collect(), items)
}

/// The entries of a map or an object, sorted by name.
#[derive(Clone, Copy, Debug)]
pub struct Entries<'a> {
    pub(crate) names: &'a Names,
    pub(crate) values: &'a [Value],
}

impl<'a> Entries<'a> {
    pub fn names(self) -> &'a Names {
        self.names
    }

    pub fn values(self) -> &'a [Value] {
        self.values
    }

    pub fn len(self) -> usize {
        self.values.len()
    }

    pub fn is_empty(self) -> bool {
        self.values.is_empty()
    }

    pub fn position(self, name: &str) -> Option<usize> {
        position(self.names, name)
    }

    pub fn get(self, name: &str) -> Option<&'a Value> {
        self.values.get(self.position(name)?)
    }

    pub fn iter(self) -> Zip<Iter<'a, Str>, Iter<'a, Value>> {
        self.names.iter().zip(self.values)
    }
}

impl Default for Entries<'_> {
    fn default() -> Self {
        Entries { names: &NO_NAMES, values: &[] }
    }
}

impl<'a> IntoIterator for Entries<'a> {
    type Item = (&'a Str, &'a Value);
    type IntoIter = Zip<Iter<'a, Str>, Iter<'a, Value>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}
