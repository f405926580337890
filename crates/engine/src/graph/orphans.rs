//! Resource blocks that the state still has, but that were removed from their module.
//!
//! They have no node, since the graph follows the configuration alone. But until they are destroyed they are a part
//! of their module. So what depends on the whole module, as with `depends_on = [module.m]`, also depends on them.
//!
//! As in Terraform, that holds only while the module's own call remains. If a whole call is removed, its resources are
//! no part of the module that made the call.

use std::cell::RefCell;
use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use oxisol_config::{ModuleId, ROOT};
use oxisol_model::{BlockAddress, Dependencies};

use super::{Graph, NodeId};

#[derive(Default)]
pub(crate) struct Orphans {
    by_module: BTreeMap<ModuleId, OfModule>,
    /// Remembers [`Orphans::added_to_dependencies`], which every instance of a block asks for.
    dependencies: RefCell<HashMap<NodeId, Dependencies>>,
}

struct OfModule {
    blocks: Dependencies,
    /// The node that stands for the whole module, and all that depends on it.
    dependents: FixedBitSet,
}

impl Orphans {
    /// Those of `blocks` that the configuration does not declare.
    pub(crate) fn among<'b>(graph: &Graph<'_>, blocks: impl IntoIterator<Item = &'b BlockAddress>) -> Self {
        let mut blocks_by_module: BTreeMap<ModuleId, Vec<BlockAddress>> = BTreeMap::new();
        for block in blocks {
            if graph.find_block(block).is_some() {
                continue;
            }
            // Nothing can depend on the root module.
            if let Some(module) = graph.config.find(&block.module)
                && module != ROOT
            {
                blocks_by_module.entry(module).or_default().push(block.clone());
            }
        }

        let mut orphans = Self::default();
        for (module, blocks) in blocks_by_module {
            let dependents = graph.with_dependents([graph.symbols[module].closed]);
            orphans.by_module.insert(module, OfModule { blocks: blocks.into_iter().collect(), dependents });
        }
        orphans
    }

    /// Each orphan in a child module, with that module.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (ModuleId, &BlockAddress)> {
        self.by_module.iter().flat_map(|(module, orphans)| orphans.blocks.iter().map(|block| (*module, block)))
    }

    /// The orphans that a node depends on, each with its module.
    pub(crate) fn upstream_of(&self, id: NodeId) -> impl Iterator<Item = (ModuleId, &BlockAddress)> {
        let upstream = self.by_module.iter().filter(move |(_, orphans)| orphans.dependents.contains(id.index()));
        upstream.flat_map(|(module, orphans)| orphans.blocks.iter().map(|block| (*module, block)))
    }

    /// All that a block depends on: what the configuration declares, and orphans.
    pub(crate) fn added_to_dependencies(&self, graph: &Graph<'_>, id: NodeId) -> Dependencies {
        if self.by_module.is_empty() {
            return graph.dependencies(id);
        }
        let mut known = self.dependencies.borrow_mut();
        let dependencies = known.entry(id).or_insert_with(|| {
            let orphans = self.by_module.values().filter(|orphans| orphans.dependents.contains(id.index()));
            let orphans: Dependencies = orphans.flat_map(|orphans| orphans.blocks.entries()).cloned().collect();
            graph.dependencies(id).union(&orphans)
        });
        dependencies.clone()
    }

    /// The modules whose orphans put off the read of a data source, if they are to be destroyed.
    pub(crate) fn modules_blocking_read(&self, graph: &Graph<'_>, data_source: NodeId) -> Vec<ModuleId> {
        if self.by_module.is_empty() {
            return Vec::new();
        }
        let awaited = graph.awaited_with_dependencies(data_source);
        let is_awaited = |orphans: &OfModule| awaited.iter().any(|id| orphans.dependents.contains(id.index()));
        self.by_module.iter().filter(|(_, orphans)| is_awaited(orphans)).map(|(module, _)| *module).collect()
    }
}
