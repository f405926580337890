//! A plan's changes, counted by block.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use oxisol_model::{Action, BlockAddress, Plan, ResourceChange};

use super::is_shown;

/// The gravest first.
pub(super) const VERBS: [&str; 8] = ["destroy", "replace", "forget", "add", "change", "read", "import", "move"];

/// By position in [`VERBS`].
#[derive(Clone, Copy)]
pub(super) struct Tally(pub(super) [usize; VERBS.len()]);

impl Tally {
    pub(super) fn of<'a>(changes: impl IntoIterator<Item = &'a ResourceChange>) -> Self {
        let mut counts = [0; VERBS.len()];
        for change in changes {
            let action = change.action;
            let applies = [
                action == Action::Delete,
                action.is_replace(),
                action == Action::Forget,
                action == Action::Create,
                action == Action::Update,
                action == Action::Read,
                change.import.is_some(),
                change.moved_from.is_some(),
            ];
            for (count, applies) in counts.iter_mut().zip(applies) {
                *count += usize::from(applies);
            }
        }
        Self(counts)
    }

    /// Less is graver.
    pub(super) fn gravity(self) -> impl Ord {
        self.0.iter().position(|count| *count > 0)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counted = self.0.iter().zip(VERBS).filter(|(count, _)| **count > 0);
        write!(f, "{}", counted.format_with(", ", |(count, verb), f| f(&format_args!("{count} to {verb}"))))
    }
}

/// Destroys, then replacements, then the rest.
pub(super) fn gravest_first(plan: &Plan) -> Vec<&ResourceChange> {
    let mut changes: Vec<_> = plan.changes.iter().filter(|change| is_shown(change)).collect();
    changes.sort_by_key(|change| (change.action != Action::Delete, !change.action.deletes()));
    changes
}

/// Across all instances of their modules.
pub(super) fn by_block<'a>(changes: &[&'a ResourceChange]) -> BTreeMap<BlockAddress, Vec<&'a ResourceChange>> {
    let mut blocks: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for together in changes.chunk_by(|a, b| a.address.resource == b.address.resource) {
        blocks.entry(together[0].address.resource.block()).or_default().extend(together);
    }
    blocks
}
