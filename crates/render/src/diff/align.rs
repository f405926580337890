//! Which element before a change is which element after it.

use std::hash::{Hash, Hasher};

use foldhash::HashMap;
use oxisol_value::{Str, Value, View};

use super::embedded::is_number_literal;
use super::pair::Pair;

/// An element's positions before and after.
pub(super) type Place = (Option<usize>, Option<usize>);

/// The exact search costs the square of the number of edits. Beyond this many, a near-linear one takes over, whose
/// diff is correct but may be longer than Terraform's.
const MOST_EXACT_EDITS: usize = 3000;

/// Whether two values have the same JSON form.
pub(super) fn same(left: &Value, right: &Value) -> bool {
    match (left.view(), right.view()) {
        (View::Null | View::Unknown, View::Null | View::Unknown) => true,
        (View::Bool(one), View::Bool(other)) => one == other,
        (View::Number(one), View::Number(other)) => one == other,
        (View::String(one), View::String(other)) => one == other && is_number_literal(left) == is_number_literal(right),
        (View::Map(_) | View::Object(_), View::Map(_) | View::Object(_)) => {
            itertools::equal(known_entries(left), known_entries(right))
        }
        _ => left.elements().zip(right.elements()).is_some_and(|(one, other)| forms(one).eq(forms(other))),
    }
}

/// A value that is compared and hashed by its JSON form.
#[derive(Clone, Copy)]
struct Form<'a>(&'a Value);

impl PartialEq for Form<'_> {
    fn eq(&self, other: &Self) -> bool {
        same(self.0, other.0)
    }
}

impl Eq for Form<'_> {}

impl Hash for Form<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.0.view() {
            View::Null | View::Unknown => state.write_u8(2),
            View::Bool(flag) => flag.hash(state),
            View::Number(number) => number.hash(state),
            View::String(text) => text.hash(state),
            View::Map(_) | View::Object(_) => {
                for entry in known_entries(self.0) {
                    entry.hash(state);
                }
            }
            View::List(all) | View::Set(all) | View::Tuple(all) => {
                for element in forms(all) {
                    element.hash(state);
                }
            }
        }
        state.write_u8(3);
    }
}

fn forms(values: &[Value]) -> impl Iterator<Item = Form<'_>> {
    values.iter().map(Form)
}

fn known_entries(value: &Value) -> impl Iterator<Item = (&Str, Form<'_>)> {
    value.entries().into_iter().flatten().filter(|(_, entry)| entry.is_known()).map(|(key, entry)| (key, Form(entry)))
}

/// Both sequences, with one small number for each distinct item.
fn numbered<T: Hash + Eq>(before: impl Iterator<Item = T>, after: impl Iterator<Item = T>) -> (Vec<u32>, Vec<u32>) {
    let mut numbers = HashMap::default();
    let mut number = |item| {
        let next = numbers.len() as u32;
        *numbers.entry(item).or_insert(next)
    };
    (before.map(&mut number).collect(), after.map(&mut number).collect())
}

fn unmatched(before: usize, after: usize) -> Vec<Place> {
    (0..before).map(|index| (Some(index), None)).chain((0..after).map(|index| (None, Some(index)))).collect()
}

/// The earlier elements in order, then the new ones.
pub(super) fn align_sets(pair: &Pair<'_>) -> Vec<Place> {
    let before = pair.before.elements();
    let after = pair.after.elements();
    if before.is_empty() || after.is_empty() {
        return unmatched(before.len(), after.len());
    }
    let known = after.iter().enumerate().filter(|(_, element)| element.is_known());
    let mut positions: HashMap<_, _> = known.map(|(index, element)| (Form(element), index)).collect();
    let mut is_new = vec![true; after.len()];
    let mut places: Vec<Place> = Vec::with_capacity(before.len());
    for (index, element) in forms(before).enumerate() {
        let kept = positions.remove(&element);
        if let Some(kept) = kept {
            is_new[kept] = false;
        }
        places.push((Some(index), kept));
    }
    places.extend((0..after.len()).filter(|index| is_new[*index]).map(|index| (None, Some(index))));
    places
}

pub(super) fn align_lists(pair: &Pair<'_>, is_object: impl Fn(&Value) -> bool) -> Vec<Place> {
    let before = pair.before.elements();
    let after = pair.after.elements();
    if before.is_empty() || after.is_empty() {
        return unmatched(before.len(), after.len());
    }
    let (old, new) = numbered(forms(before), forms(after));
    align(&old, &new, |one, other| is_object(&before[one]) && is_object(&after[other]))
}

pub(super) fn align_lines(before: &[&str], after: &[&str]) -> Vec<Place> {
    let (old, new) = numbered(before.iter(), after.iter());
    align(&old, &new, |_, _| false)
}

/// Sequences of one length are compared position by position, unless the items only moved. Otherwise, between common
/// items, a removal and an addition for which `is_edited` holds become one change.
fn align(old: &[u32], new: &[u32], is_edited: impl Fn(usize, usize) -> bool) -> Vec<Place> {
    if old.len() == new.len() {
        let mut remains = vec![false; old.len() + new.len()];
        for number in new.iter() {
            remains[*number as usize] = true;
        }
        if !old.iter().all(|number| remains[*number as usize]) {
            return (0..old.len()).map(|index| (Some(index), Some(index))).collect();
        }
    }
    let mut places = Vec::with_capacity(old.len().max(new.len()));
    let mut x = 0;
    let mut y = 0;
    // `x` is a position in `old`, and `y` in `new`. The last round takes what follows the last common item.
    for common in common_subsequence(old, new).into_iter().map(Some).chain([None]) {
        let differs = |items: &[u32], index: usize| items.get(index).is_some_and(|item| Some(*item) != common);
        while differs(old, x) {
            let is_paired = differs(new, y) && is_edited(x, y);
            places.push((Some(x), is_paired.then_some(y)));
            x += 1;
            y += usize::from(is_paired);
        }
        while differs(new, y) {
            places.push((None, Some(y)));
            y += 1;
        }
        if common.is_some() {
            places.push((Some(x), Some(y)));
            x += 1;
            y += 1;
        }
    }
    places
}

fn common_subsequence(old: &[u32], new: &[u32]) -> Vec<u32> {
    let suffix = old.iter().rev().zip(new.iter().rev()).take_while(|(one, other)| one == other).count();
    let (old, tail) = old.split_at(old.len() - suffix);
    let new = &new[..new.len() - suffix];
    let mut common = longest_common(old, new).unwrap_or_else(|| long_common(old, new));
    common.extend(tail);
    common
}

/// Myers' algorithm. Of several longest subsequences it picks the one that Terraform shows, which is found by walking
/// back from the ends and, where both would do, dropping a new item rather than an old one.
fn longest_common(old: &[u32], new: &[u32]) -> Option<Vec<u32>> {
    if old.len().abs_diff(new.len()) > MOST_EXACT_EDITS {
        return None;
    }
    // `rows[d][i]` is the furthest position in `old` that `i` removals and `d - i` additions reach.
    let mut rows: Vec<Vec<u32>> = Vec::new();
    let mut removals = None;
    while removals.is_none() {
        let edits = rows.len();
        if edits > MOST_EXACT_EDITS {
            return None;
        }
        let mut row = Vec::with_capacity(edits + 1);
        for removed in 0..=edits {
            // One more addition or one more removal than a path of the row before, whichever gets further.
            let reach = |index: usize| rows.last().and_then(|row| row.get(index)).map(|x| *x as usize);
            let start = reach(removed).max(removed.checked_sub(1).and_then(reach).map(|x| x + 1)).unwrap_or(0);
            let y = start + edits - 2 * removed;
            let rest = old.get(start..).unwrap_or_default().iter().zip(new.get(y..).unwrap_or_default());
            let run = rest.take_while(|(one, other)| one == other).count();
            if start + run == old.len() && y + run == new.len() {
                removals = Some(removed);
            }
            row.push((start + run) as u32);
        }
        rows.push(row);
    }
    // Walk back along the path that reached the end, where `x` is in `old` and `y` in `new`.
    let mut x = old.len();
    let mut y = new.len();
    let mut removed = removals?;
    let mut common = Vec::new();
    rows.pop();
    while x > 0 && y > 0 {
        if old[x - 1] == new[y - 1] {
            common.push(old[x - 1]);
            x -= 1;
            y -= 1;
        } else if rows.pop()?.get(removed).is_some_and(|reach| *reach as usize >= x) {
            y -= 1;
        } else {
            x -= 1;
            removed -= 1;
        }
    }
    common.reverse();
    Some(common)
}

/// Pairs the nth occurrences of each item, and keeps the longest chain of pairs that is in order.
fn long_common(old: &[u32], new: &[u32]) -> Vec<u32> {
    // By item, its first unpaired position in `new`; and by position, the next one with the same item.
    let mut first = vec![None; new.iter().max().map_or(0, |most| *most as usize + 1)];
    let mut next = vec![None; new.len()];
    for (position, item) in new.iter().enumerate().rev() {
        next[position] = first[*item as usize].replace(position);
    }
    let pair = |item: &u32| {
        let unpaired = first.get_mut(*item as usize)?;
        let position = (*unpaired)?;
        *unpaired = next[position];
        Some(position)
    };
    // `ends[n]` is the earliest position in `new` at which a chain of `n + 1` pairs ends.
    let mut ends: Vec<usize> = Vec::new();
    let mut previous = vec![None; new.len()];
    for position in old.iter().filter_map(pair) {
        let length = ends.partition_point(|end| *end < position);
        previous[position] = length.checked_sub(1).map(|shorter| ends[shorter]);
        match ends.get_mut(length) {
            Some(end) => *end = position,
            None => ends.push(position),
        }
    }
    let chain = std::iter::successors(ends.last().copied(), |position| previous[*position]);
    let mut common: Vec<_> = chain.map(|position| new[position]).collect();
    common.reverse();
    common
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    /// The textbook table, walked back with the preference that `longest_common` describes.
    fn by_table(old: &[u32], new: &[u32]) -> Vec<u32> {
        let mut table = vec![vec![0; new.len() + 1]; old.len() + 1];
        for (x, y) in (0..old.len()).cartesian_product(0..new.len()) {
            table[x + 1][y + 1] = if old[x] == new[y] { table[x][y] + 1 } else { table[x][y + 1].max(table[x + 1][y]) };
        }
        let mut x = old.len();
        let mut y = new.len();
        let mut common = Vec::new();
        while x > 0 && y > 0 {
            if old[x - 1] == new[y - 1] {
                common.insert(0, old[x - 1]);
                x -= 1;
                y -= 1;
            } else if table[x - 1][y] > table[x][y - 1] {
                x -= 1;
            } else {
                y -= 1;
            }
        }
        common
    }

    #[test]
    fn agrees_with_the_table_on_every_short_sequence() {
        let all: Vec<Vec<u32>> =
            (0..=5).flat_map(|length| (0..length).map(|_| 0..3).multi_cartesian_product()).collect();
        for (old, new) in all.iter().cartesian_product(&all) {
            assert_eq!(common_subsequence(old, new), by_table(old, new), "{old:?} {new:?}");
        }
    }

    #[test]
    fn repeated_items_pair_in_their_order() {
        assert_eq!(long_common(&[0, 0, 9, 1, 0, 0], &[0, 2, 0, 1, 1, 0]), [0, 0, 1, 0]);
    }

    #[test]
    fn a_long_sequence_with_many_edits_keeps_what_is_common() {
        let old: Vec<u32> = (0..50_000).collect();
        let mut new: Vec<u32> = old.iter().map(|item| if item % 5 == 0 { item + 50_000 } else { *item }).collect();
        new.push(100_000);
        let places = align(&old, &new, |_, _| false);
        assert_eq!(places.iter().filter(|(before, after)| before == after).count(), 40_000);
        assert_eq!(places.len(), 60_001);
    }
}
