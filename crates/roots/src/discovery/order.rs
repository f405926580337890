//! Puts each root after those that it needs.

use std::collections::{BTreeSet, HashMap};

use oxisol_syntax::{Diagnostic, Diagnostics};

use crate::Root;
use crate::set::{positions_of_needs, reversed};

/// Otherwise they keep their order. Those in or behind a cycle come last.
pub(super) fn in_order(roots: Vec<Root>, problems: &mut Diagnostics) -> Vec<Root> {
    let needs = positions_of_needs(&roots);
    let dependents = reversed(&needs);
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
    problems.extend(cycle(stuck.iter().map(|position| &roots[*position]).collect()));
    ordered.extend(stuck);

    let mut roots: Vec<_> = roots.into_iter().map(Some).collect();
    ordered.into_iter().filter_map(|position| roots[position].take()).collect()
}

/// Each root that is stuck needs another that is, so following them leads into a cycle.
fn cycle(stuck: Vec<&Root>) -> Option<Diagnostic> {
    let by_name: HashMap<_, _> = stuck.iter().map(|root| (&root.name, *root)).collect();
    let mut root = *stuck.first()?;
    let mut lines = Vec::new();
    let mut line_of = HashMap::new();
    while !line_of.contains_key(&root.name) {
        line_of.insert(&root.name, lines.len());
        let need = root.needs.iter().find(|need| by_name.contains_key(&need.name))?;
        lines.push(format!("\n  {} needs {} ({})", root.name, need.name, need.place));
        root = by_name[&need.name];
    }
    let detail = format!("None of these roots can go first:{}", lines[line_of[&root.name]..].concat());
    let hint = "move what they share into a root of its own, or name one in the other's reads_stored in oxisol.hcl";
    Some(Diagnostic::error("Cycle among root modules", detail).hint(hint))
}
