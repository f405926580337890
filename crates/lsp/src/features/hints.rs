//! Shows beside each loop how many instances it makes, and their keys.

use itertools::{Itertools, MinMaxResult};
use lsp_types::{InlayHint, InlayHintLabel, InlayHintParams};
use oxisol_engine::inspect::{Expansion, ModuleScope};
use oxisol_lang::evaluate;
use oxisol_syntax::{Block, quote};
use oxisol_value::{Str, Value, View};

use crate::analysis::{Declared, File};
use crate::shown;

const MOST_KEYS: usize = 5;
const LONGEST_KEY: usize = 30;

/// What a loop gives in one instance of its surroundings.
#[derive(PartialEq)]
struct Tally {
    /// `None` if it is not known.
    count: Option<usize>,
    /// The first few, where they are names.
    keys: Vec<Str>,
}

impl Tally {
    const UNKNOWN: Self = Self { count: None, keys: Vec::new() };

    fn of_expansion(expansion: &Expansion) -> Self {
        match expansion {
            Expansion::Unknown => Self::UNKNOWN,
            Expansion::ForEach(collection) => Self::of_collection(collection),
            other => Self { count: Some(other.len()), keys: Vec::new() },
        }
    }

    /// Even the size of a secret is not shown.
    fn of_collection(collection: &Value) -> Self {
        let keys: Vec<&Str> = match collection.view() {
            _ if !collection.marks().is_empty() => return Self::UNKNOWN,
            View::Map(entries) | View::Object(entries) => entries.names().iter().take(MOST_KEYS).collect(),
            View::Set(elements) => elements.iter().take(MOST_KEYS).filter_map(Value::as_string).collect(),
            View::List(_) | View::Tuple(_) => Vec::new(),
            _ => return Self::UNKNOWN,
        };
        Self { count: Some(collection.len()), keys: keys.into_iter().cloned().collect() }
    }
}

pub(crate) fn of_loops(file: &File<'_>, params: InlayHintParams) -> Vec<InlayHint> {
    let wanted = file.offset(params.range.start)..=file.offset(params.range.end);
    let mut hints = Vec::new();
    let mut pending: Vec<&Block> = file.blocks().iter().collect();
    while let Some(block) = pending.pop() {
        pending.extend(block.body.native_blocks());
        let after_brace = block.body.span.start + 1;
        if wanted.contains(&after_brace)
            && let Some(label) = label_of(file, block)
        {
            hints.push(InlayHint {
                position: file.lines.position(after_brace as usize),
                label: InlayHintLabel::String(label),
                padding_left: Some(true),
                padding_right: None,
                kind: None,
                text_edits: None,
                tooltip: None,
                data: None,
            });
        }
    }
    hints.sort_by_key(|hint| hint.position);
    hints
}

fn label_of(file: &File<'_>, block: &Block) -> Option<String> {
    if block.kind == "dynamic" {
        return label(&of_dynamic_block(file, block)?, "block");
    }
    let declared = file.declared_by(block)?;
    let tallies: Vec<_> =
        file.scopes().filter_map(|scope| expansion(file, declared, scope)).map(Tally::of_expansion).collect();
    label(&tallies, "instance")
}

/// `None` for a block with no loop, or whose loop has an error.
fn expansion<'a>(file: &File<'a>, declared: Declared<'_>, scope: ModuleScope<'a>) -> Option<&'a Expansion> {
    let outline = file.analysis.outline;
    match declared {
        Declared::Resource(resource) if resource.repetition.expr().is_some() => {
            outline.run.expansion(outline.graph.block_named(scope.module(), &resource.name)?, scope.module_instance())
        }
        Declared::Call(call) if call.repetition.expr().is_some() => {
            let callee = file.analysis.config().modules[scope.module()].children.get(&call.name)?;
            scope.evaluation().call_expansion(*callee, scope.module_instance())
        }
        _ => None,
    }
}

/// `None` if only some instances of the surroundings could be looked at, since the total would then be wrong.
fn of_dynamic_block(file: &File<'_>, block: &Block) -> Option<Vec<Tally>> {
    let for_each = block.body.as_native()?.get("for_each")?;
    let instances = file.instances(&file.place(for_each.span.start)?, &[]);
    if instances.is_cut {
        return None;
    }
    let real = instances.list.iter().filter(|instance| !instance.is_sample);
    real.map(|instance| Some(Tally::of_collection(&evaluate(&for_each.expr, instance).ok()?))).collect()
}

fn label(tallies: &[Tally], noun: &str) -> Option<String> {
    let Some(counts) = tallies.iter().map(|tally| tally.count).collect::<Option<Vec<usize>>>() else {
        return Some(format!("unknown number of {noun}s"));
    };
    let mut text = match counts.iter().minmax() {
        MinMaxResult::NoElements => return None,
        MinMaxResult::MinMax(fewest, most) if fewest != most => format!("{fewest} to {most} {noun}s"),
        _ if counts[0] == 0 => return Some(format!("no {noun}s")),
        _ if counts[0] == 1 => format!("1 {noun}"),
        _ => format!("{} {noun}s", counts[0]),
    };
    if counts.len() > 1 {
        text.push_str(&format!(" each, {} in all", counts.iter().sum::<usize>()));
    }
    let keys = &tallies[0].keys;
    if tallies.iter().all_equal() && !keys.is_empty() {
        let listed = keys.iter().map(|key| quote(&shown::cut(key, LONGEST_KEY))).join(", ");
        text.push_str(&format!(": {listed}{}", if counts[0] > keys.len() { ", …" } else { "" }));
    }
    Some(text)
}
