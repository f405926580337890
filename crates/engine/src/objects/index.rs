//! Finds the elements of a set that may correspond to an element of another, without comparing every pair.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::HashMap;
use foldhash::fast::FixedState;
use oxisol_value::Value;

/// Each table costs a pass over the set, so there are only so many.
const MOST_TABLES: usize = 64;
/// Up to this many elements, comparing every pair is the cheaper way.
const FEW: usize = 4;

/// The parts of a value that a counterpart must have too.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Pattern {
    Nothing,
    Whole,
    /// By position.
    Parts(Vec<Pattern>),
}

impl Pattern {
    fn feed(&self, value: &Value, hasher: &mut impl Hasher) {
        match self {
            Pattern::Nothing => {}
            Pattern::Whole => value.hash(hasher),
            Pattern::Parts(parts) => {
                for (part, child) in parts.iter().zip(value.children()) {
                    part.feed(child, hasher);
                }
            }
        }
    }

    fn fingerprint(&self, value: &Value) -> u64 {
        let mut hasher = FixedState::default().build_hasher();
        self.feed(value, &mut hasher);
        hasher.finish()
    }
}

pub(super) struct SetIndex<'a> {
    elements: &'a [Value],
    all: Vec<usize>,
    tables: HashMap<Pattern, HashMap<u64, Vec<usize>>>,
}

impl<'a> SetIndex<'a> {
    pub(super) fn new(elements: &'a [Value]) -> Self {
        SetIndex { elements, all: (0..elements.len()).collect(), tables: HashMap::default() }
    }

    /// In order, the positions of at least the elements that equal `value` in the parts that `pattern` selects.
    pub(super) fn candidates(&mut self, value: &Value, pattern: impl FnOnce() -> Pattern) -> &[usize] {
        if self.elements.len() <= FEW {
            return &self.all;
        }
        let pattern = pattern();
        if self.tables.len() >= MOST_TABLES && !self.tables.contains_key(&pattern) {
            return &self.all;
        }
        let fingerprint = pattern.fingerprint(value);
        let table = self.tables.entry(pattern).or_insert_with_key(|pattern| {
            let mut table = HashMap::<u64, Vec<usize>>::default();
            for (position, element) in self.elements.iter().enumerate() {
                table.entry(pattern.fingerprint(element)).or_default().push(position);
            }
            table
        });
        table.get(&fingerprint).map_or(&[], Vec::as_slice)
    }
}
