//! Which resources are replaced by creating the new object first.
//!
//! A resource inherits `create_before_destroy` from everything that depends on it. If a server has the setting and its
//! network did not, the old network would have to go before the new one is created, the new server would need the new
//! network, the old server would stay until then, and it would keep the old network from going: a cycle.

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};
use oxisol_config::Subject;
use oxisol_model::{InstanceKey, Mode};

use super::{Graph, NodeId};

impl Graph<'_> {
    /// For a plan: the blocks that have the setting or inherit it, where only the blocks that `is_selected` count.
    ///
    /// Under `-target`, a dependent that is left out must not pass the setting on. It is not replaced, so there is no
    /// cycle to avoid, and many objects cannot exist twice: the delete of the old `local_file` removes the new one.
    pub(crate) fn creating_before_destroying(&self, is_selected: impl Fn(NodeId) -> bool) -> FixedBitSet {
        self.with_needs(self.declaring_create_before_destroy().filter(|id| is_selected(*id)))
    }

    fn declaring_create_before_destroy(&self) -> impl Iterator<Item = NodeId> {
        let declaring = self.blocks().filter(|(_, block)| block.config.lifecycle.create_before_destroy == Some(true));
        declaring.map(|(id, _)| id)
    }
}

/// The instances for which an apply stores `create_before_destroy`. The flag orders the object's delete once its block
/// or its key is gone.
///
/// Terraform works this out again for the apply, and differently from the plan: `-target` plays no part, and a
/// reference to `a[0]` passes the setting to that instance alone, provided that the apply changes `a[0]`.
pub(crate) struct StoredCreateBeforeDestroy {
    blocks: FixedBitSet,
    instances: HashSet<(NodeId, InstanceKey)>,
}

impl StoredCreateBeforeDestroy {
    /// `changed` are the instances that the apply has an operation for.
    pub(crate) fn new<'k>(graph: &Graph<'_>, changed: impl Iterator<Item = (NodeId, &'k InstanceKey)>) -> Self {
        let mut blocks = FixedBitSet::with_capacity(graph.len());
        blocks.extend(graph.declaring_create_before_destroy().map(NodeId::index));
        let mut instances = HashSet::default();
        for dependent in graph.creating_before_destroying(|_| true).ones().map(NodeId::new) {
            let mut keys_by_block = keys_referred_to(graph, dependent);
            for needed in graph.needs(dependent) {
                match keys_by_block.remove(&needed) {
                    Some(keys) if !keys.contains(&InstanceKey::None) => {
                        instances.extend(keys.into_iter().map(|key| (needed, key)));
                    }
                    _ => blocks.insert(needed.index()),
                }
            }
        }

        let mut unchanged = instances.clone();
        if !unchanged.is_empty() {
            for (id, key) in changed {
                unchanged.remove(&(id, key.clone()));
            }
        }
        blocks.extend(unchanged.into_iter().map(|(id, _)| id.index()));
        Self { blocks, instances }
    }

    pub(crate) fn holds_for(&self, id: NodeId, key: &InstanceKey) -> bool {
        self.blocks.contains(id.index()) || self.instances.contains(&(id, key.clone()))
    }
}

/// For each managed resource that a node refers to, the keys that it names. `None` stands for the whole resource.
fn keys_referred_to(graph: &Graph<'_>, id: NodeId) -> HashMap<NodeId, Vec<InstanceKey>> {
    let mut keys: HashMap<_, Vec<_>> = HashMap::default();
    for reference in graph.references(id) {
        if let Subject::Resource { name, key } = &reference.subject
            && name.mode == Mode::Managed
            && let Some(target) = reference.target
        {
            keys.entry(target).or_default().push(key.clone());
        }
    }
    keys
}
