//! Matches each read to the root that writes the state, and puts the roots in order.

use std::collections::{BTreeSet, HashMap, HashSet};

use oxisol_syntax::{Diagnostic, Diagnostics, Sources};

use super::Candidate;
use super::manifest::Manifest;
use crate::Need;
use crate::address::Writers;
use crate::set::reversed;

/// Gives the positions of what each root needs, and fills in its `needs`.
pub(super) fn link(
    candidates: &mut [Candidate],
    manifest: &Manifest,
    sources: &Sources,
    problems: &mut Diagnostics,
) -> Vec<Vec<usize>> {
    let writers = Writers::new(candidates.iter().map(|it| it.root.state.as_ref()));
    let names: Vec<_> = candidates.iter().map(|it| it.root.name.clone()).collect();
    let positions: HashMap<_, _> = names.iter().map(String::as_str).zip(0..).collect();
    let declared: HashMap<_, _> = manifest.roots.iter().map(|root| (&root.name, root)).collect();
    let mut edges = Vec::new();
    for (position, Candidate { root, survey }) in candidates.iter_mut().enumerate() {
        let mut found = Vec::new();
        let block = declared.get(&root.name);
        for name in block.iter().flat_map(|block| &block.depends_on) {
            match (positions.get(name.as_str()), block) {
                (Some(&needed), Some(block)) => found.push((needed, block.span)),
                _ => problems.push(unknown_root(name, &names).at(block.map(|block| block.span))),
            }
        }
        let is_ordered_by_hand = !found.is_empty();
        for read in &survey.reads {
            let matching = read.state.as_ref().map(|state| writers.of(state)).unwrap_or_default();
            if matching.is_empty() && (read.state.is_some() || !is_ordered_by_hand) {
                problems.push(unmatched(&root.name, read.state.is_some()).at(read.span));
            }
            found.extend(matching.into_iter().filter(|writer| *writer != position).map(|writer| (writer, read.span)));
        }
        if let Some(state) = root.state.as_ref().filter(|state| state.is_complete())
            && let Some(&first) = writers.of(state).first().filter(|first| **first < position)
        {
            problems.push(shared_state(&names[first], &root.name));
        }
        let mut seen = HashSet::new();
        found.retain(|(needed, _)| seen.insert(*needed));
        found.sort_by_key(|(needed, _)| *needed);
        root.needs = found
            .iter()
            .map(|(needed, span)| Need { name: names[*needed].clone(), place: sources.location(*span) })
            .collect();
        edges.push(found.into_iter().map(|(needed, _)| needed).collect());
    }
    edges
}

fn unknown_root(name: &str, names: &[String]) -> Diagnostic {
    let error = Diagnostic::error("Unknown root", format!("depends_on names {name:?}, which is no root."));
    error.suggest(name, names.iter().map(String::as_str))
}

fn unmatched(reader: &str, is_known: bool) -> Diagnostic {
    if is_known {
        let detail = format!("{reader} reads a state that no root here writes, so it gets the stored outputs.");
        let hint = "if a root here does write it, run `oxisol init` there, or give it its backend_config in oxisol.hcl";
        return Diagnostic::warning("A state belongs to no root", detail).hint(hint);
    }
    let detail = format!("Which state {reader} reads here is not known before its plan.");
    let hint = format!("if it is another root's, add a block root {reader:?} with depends_on to oxisol.hcl");
    Diagnostic::warning("A read cannot be matched", detail).hint(hint)
}

fn shared_state(one: &str, other: &str) -> Diagnostic {
    let detail = format!("{one} and {other} have the same state, so each would destroy what the other makes.");
    Diagnostic::error("Two roots share a state", detail)
        .hint("give each its own backend settings or workspace, or exclude one in oxisol.hcl")
}

/// The positions with each root after those that it needs, and otherwise as they are. Those in or behind a cycle come
/// last.
pub(super) fn order(candidates: &[Candidate], needs: &[Vec<usize>], problems: &mut Diagnostics) -> Vec<usize> {
    let dependents = reversed(needs);
    let mut waits: Vec<_> = needs.iter().map(Vec::len).collect();
    let mut ready: BTreeSet<_> = (0..needs.len()).filter(|position| waits[*position] == 0).collect();
    let mut ordered = Vec::new();
    while let Some(position) = ready.pop_first() {
        ordered.push(position);
        for &dependent in &dependents[position] {
            waits[dependent] -= 1;
            if waits[dependent] == 0 {
                ready.insert(dependent);
            }
        }
    }
    let stuck: Vec<_> = (0..needs.len()).filter(|position| waits[*position] > 0).collect();
    if let Some(&start) = stuck.first() {
        problems.push(cycle(candidates, needs, start, |position| waits[position] > 0));
    }
    ordered.extend(stuck);
    ordered
}

/// Each root that is stuck needs another that is, so following them leads into a cycle.
fn cycle(candidates: &[Candidate], needs: &[Vec<usize>], start: usize, is_stuck: impl Fn(usize) -> bool) -> Diagnostic {
    let mut lines = Vec::new();
    let mut line_of = HashMap::new();
    let mut position = start;
    while !line_of.contains_key(&position) {
        line_of.insert(position, lines.len());
        let root = &candidates[position].root;
        let Some((&next, need)) = needs[position].iter().zip(&root.needs).find(|(next, _)| is_stuck(**next)) else {
            break;
        };
        lines.push(format!("\n  {} needs {} ({})", root.name, need.name, need.place));
        position = next;
    }
    let detail = format!("None of these roots can go first:{}", lines[line_of[&position]..].concat());
    Diagnostic::error("Cycle among root modules", detail)
        .hint("move what they share into a root of its own, or exclude one of them in oxisol.hcl")
}
