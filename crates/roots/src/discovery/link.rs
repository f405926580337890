//! Matches each read to the root that writes the state.

use std::collections::{BTreeMap, HashMap};

use oxisol_syntax::{Diagnostic, Sources, Span};

use super::Candidate;
use super::manifest::{Declared, Manifest};
use super::survey::Survey;
use crate::Need;
use crate::address::Writers;

/// What is wrong, with the positions of the roots that it concerns.
pub(super) type Problem = (Vec<usize>, Diagnostic);

pub(super) struct Linker<'a> {
    names: Vec<String>,
    positions: HashMap<String, usize>,
    writers: Writers,
    declared: HashMap<&'a str, &'a Declared>,
    sources: &'a Sources,
    pub(super) problems: Vec<Problem>,
}

impl<'a> Linker<'a> {
    pub(super) fn new(candidates: &[Candidate], manifest: &'a Manifest, sources: &'a Sources) -> Self {
        let names: Vec<_> = candidates.iter().map(|it| it.root.name.clone()).collect();
        Self {
            positions: names.iter().cloned().zip(0..).collect(),
            names,
            writers: Writers::new(candidates.iter().map(|it| it.root.state.as_ref())),
            declared: manifest.roots.iter().map(|root| (root.name.as_str(), root)).collect(),
            sources,
            problems: Vec::new(),
        }
    }

    /// Fills in what the root needs, and gives the positions of those roots.
    pub(super) fn link(&mut self, position: usize, Candidate { root, survey }: &mut Candidate) -> Vec<usize> {
        // By position, each with the first place that asks for it.
        let mut needs = BTreeMap::new();
        let mut stored = Vec::new();
        if let Some(block) = self.declared.get(root.name.as_str()).copied() {
            needs.extend(self.find_all(position, &block.depends_on, block.span).into_iter().map(|it| (it, block.span)));
            stored = self.find_all(position, &block.reads_stored, block.span);
        }
        let is_ordered_by_hand = !needs.is_empty() || !stored.is_empty();
        for read in &survey.reads {
            let writers = read.state.as_ref().map(|state| self.writers.of(state));
            match writers.as_deref() {
                None if is_ordered_by_hand => {}
                None => self.problems.push((vec![position], unknown_state(&root.name, survey).at(read.span))),
                Some([]) => self.problems.push((vec![position], foreign_state(&root.name).at(read.span))),
                Some(writers) => {
                    for &writer in writers.iter().filter(|writer| **writer != position && !stored.contains(writer)) {
                        needs.entry(writer).or_insert(read.span);
                    }
                }
            }
        }
        if let Some(state) = root.state.as_ref().filter(|state| state.is_complete())
            && let Some(&first) = self.writers.of(state).first().filter(|first| **first < position)
        {
            self.problems.push((vec![first, position], shared_state(&self.names[first], &root.name)));
        }
        for (needed, span) in &needs {
            root.needs.push(Need { name: self.names[*needed].clone(), place: self.sources.location(*span) });
        }
        needs.into_keys().collect()
    }

    /// The roots that a list in the manifest names, in the block of the root at `position`.
    fn find_all(&mut self, position: usize, names: &[String], span: Span) -> Vec<usize> {
        let mut found = Vec::new();
        for name in names {
            let Some(&named) = self.positions.get(name) else {
                let error = Diagnostic::error("Unknown root", format!("There is no root {name:?}.")).at(span);
                self.problems.push((vec![position], error.suggest(name, self.names.iter().map(String::as_str))));
                continue;
            };
            found.push(named);
        }
        found
    }
}

fn foreign_state(reader: &str) -> Diagnostic {
    let detail = format!("{reader} reads a state that no root here writes, so it gets the stored outputs.");
    let hint = "if a root here does write it, give that root its workspace or backend_config in oxisol.hcl";
    Diagnostic::warning("A state belongs to no root", detail).hint(hint)
}

fn unknown_state(reader: &str, survey: &Survey) -> Diagnostic {
    let detail = format!("Which state {reader} reads here is not known before its plan.");
    let hint = match survey.unset.first() {
        Some(name) => {
            format!("set the root's variables, such as var.{name}, with flags or with var_files in oxisol.hcl")
        }
        None => "if it is another root's, name that root in this one's depends_on in oxisol.hcl".into(),
    };
    Diagnostic::warning("A read cannot be matched", detail).hint(hint)
}

fn shared_state(one: &str, other: &str) -> Diagnostic {
    let detail = format!("{one} and {other} have the same state, so each would destroy what the other makes.");
    Diagnostic::error("Two roots share a state", detail)
        .hint("give each its own backend settings or workspace, or exclude one in oxisol.hcl")
}
