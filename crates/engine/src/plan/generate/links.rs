//! Has generated blocks refer to the other imported objects, in place of repeating their ids.
//!
//! A reference gives the very string that it replaces, so the plan that was made with the strings still holds.

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};
use oxisol_model::{Action, InstanceAddress, ResourceChange};
use oxisol_value::Value;
use petgraph::graph::DiGraph;

use super::Generated;
use crate::plan::Planner;

/// The attributes by which one object names another.
const IDENTIFIERS: [&str; 3] = ["id", "arn", "self_link"];

/// An identifier of an imported object.
struct Holder<'c> {
    /// Of the object's change in the plan.
    position: usize,
    address: &'c InstanceAddress,
    attribute: &'static str,
    /// It repeats an argument, as an id that is only a name does. An equal string may then be a coincidence.
    is_name: bool,
}

impl Planner<'_> {
    /// `changes` are sorted.
    pub(in crate::plan) fn link_generated_blocks(&self, changes: &mut [ResourceChange]) {
        let generated = self.generated.take();
        if generated.is_empty() {
            return;
        }
        let position_of =
            |block: &Generated| changes.binary_search_by(|change| change.address.cmp(&block.address)).ok();
        let blocks: Vec<_> = generated.iter().filter_map(|block| Some((position_of(block)?, block))).collect();
        for (position, text) in linked_texts(&blocks, changes) {
            if let Some(import) = &mut changes[position].import {
                import.generated_config = Some(text);
            }
        }
    }
}

/// The text of each block, by the position of its change.
fn linked_texts(blocks: &[(usize, &Generated)], changes: &[ResourceChange]) -> Vec<(usize, String)> {
    let holders = holders(changes);
    // The first writing only finds out which references there could be.
    let references = RefCell::new(Vec::new());
    for &(position, block) in blocks {
        block.text(&|argument, text| {
            references.borrow_mut().push((position, meant(&holders, position, argument, text)?.position));
            None
        });
    }
    // Objects may name each other, as two security groups do, but their blocks may not.
    let graph = DiGraph::<(), (), usize>::from_edges(references.into_inner());
    let mut cycles = HashMap::default();
    for (cycle, nodes) in petgraph::algo::kosaraju_scc(&graph).into_iter().enumerate() {
        cycles.extend(nodes.into_iter().map(|node| (node.index(), cycle)));
    }

    let mut texts = Vec::new();
    for &(position, block) in blocks {
        let text = block.text(&|argument, text| {
            let Holder { position: other, address, attribute, .. } = meant(&holders, position, argument, text)?;
            if cycles.get(other) == cycles.get(&position) { None } else { Some(format!("{address}.{attribute}")) }
        });
        texts.push((position, text));
    }
    texts
}

/// The imported objects of the root module that keep their identifiers, by the text of each identifier.
fn holders(changes: &[ResourceChange]) -> HashMap<&str, Vec<Holder<'_>>> {
    let mut holders: HashMap<_, Vec<_>> = HashMap::default();
    for (position, change) in changes.iter().enumerate() {
        let address = &change.address;
        let is_kept = matches!(change.action, Action::NoOp | Action::Update);
        if change.import.is_none() || !is_kept || !address.resource.module.is_root() {
            continue;
        }
        let attributes = change.after.entries().unwrap_or_default().iter();
        let others = attributes.filter(|(name, _)| !IDENTIFIERS.contains(&name.as_str()));
        let other_texts: HashSet<&str> = others.filter_map(|(_, value)| value.as_str()).collect();
        let mut seen = HashSet::default();
        // Where the id is the ARN, an argument most likely asks for the ARN.
        for attribute in IDENTIFIERS.into_iter().rev() {
            let open = change.after.get(attribute).filter(|value| value.marks().is_empty());
            if let Some(text) = open.and_then(Value::as_str)
                && !text.is_empty()
                && seen.insert(text)
            {
                let is_name = other_texts.contains(text) || text.chars().all(char::is_numeric);
                holders.entry(text).or_default().push(Holder { position, address, attribute, is_name });
            }
        }
    }
    holders
}

/// The one object that `text` stands for, in an `argument` of the block at `position`.
fn meant<'h, 'c>(
    holders: &'h HashMap<&str, Vec<Holder<'c>>>,
    position: usize,
    argument: &str,
    text: &str,
) -> Option<&'h Holder<'c>> {
    // `role` and `role_name` ask for an `aws_iam_role`.
    let asks_for = |holder: &Holder<'_>| {
        let noun = holder.address.type_name().rsplit('_').next().unwrap_or_default();
        argument.split('_').any(|word| word == noun || word.strip_suffix('s') == Some(noun))
    };
    let mut fitting = holders.get(text)?.iter().filter(|holder| !holder.is_name || asks_for(holder));
    match (fitting.next(), fitting.next()) {
        (Some(only), None) if only.position != position => Some(only),
        _ => None,
    }
}
