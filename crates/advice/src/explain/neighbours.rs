//! What an item depends on, and what depends on it.

use foldhash::HashSet;
use itertools::Itertools;
use oxisol_config::ROOT;
use oxisol_engine::inspect::{Declaration, Graph, NodeId};
use oxisol_model::Fact;

use super::item::{Item, node_fact};
use crate::outline::Outline;

impl Outline<'_> {
    pub(super) fn dependencies(&self, item: &Item) -> Vec<Item> {
        let mut items: Vec<Item> = self.reads(item, &[]).into_iter().map(|read| read.item).unique().collect();
        if matches!(self.graph.declaration(item.node), Declaration::ModuleEnd) {
            return items;
        }
        items.extend(self.unread_dependencies(item, &items));
        items.into_iter().flat_map(|needed| self.narrowed(item, needed)).unique().collect()
    }

    /// What the item's conditions, provisioners, provider and `depends_on` need, beyond what its arguments `read`.
    fn unread_dependencies(&self, item: &Item, read: &[Item]) -> Vec<Item> {
        let graph = self.graph;
        let read_nodes: HashSet<NodeId> = read.iter().map(|item| item.node).collect();
        let read_modules: HashSet<_> = read.iter().map(|item| self.module_of(item)).collect();
        // The `module` block stands in the caller.
        let written_in = match graph.declaration(item.node) {
            Declaration::ModuleStart => self.evaluation().caller(self.module_of(item), item.module_instance),
            _ => None,
        };
        let written_in = written_in.unwrap_or(self.scope(item));

        let mut items = Vec::new();
        for id in graph.needs(item.node).sorted().dedup() {
            // Within a cycle, an instance waits only for the instances that it reads.
            if read_nodes.contains(&id) || graph.share_cycle(id, item.node) {
                continue;
            }
            let module = graph.module_of(id);
            let is_unread_child =
                graph.config().modules[module].parent == Some(written_in.module()) && !read_modules.contains(&module);
            match graph.declaration(id) {
                Declaration::Provider => items.push(Item::new(id, 0)),
                Declaration::ModuleStart | Declaration::ModuleEnd | Declaration::Output(_) if is_unread_child => {
                    items.push(Item::new(graph.module_end(module), written_in.module_instance()));
                }
                Declaration::ModuleStart | Declaration::ModuleEnd | Declaration::Internal => {}
                _ if module == written_in.module() => items.push(Item::new(id, written_in.module_instance())),
                _ => {}
            }
        }
        items
    }

    /// Of a block in its own cycle, an instance needs only some instances, and none through a branch that is not taken.
    fn narrowed(&self, item: &Item, needed: Item) -> Vec<Item> {
        if self.graph.share_cycle(item.node, needed.node)
            && let Some(resource) = self.resource_address(&needed)
            && let Some(needs) = self.instance_address(item).and_then(|address| self.run.instance_needs(&address))
        {
            return needs
                .iter()
                .filter(|address| address.resource == resource)
                .filter(|address| needed.key.as_ref().is_none_or(|key| *key == address.key))
                .map(|address| Item::instance(needed.node, needed.module_instance, address.key.clone()))
                .collect();
        }
        vec![needed]
    }

    /// The dependents of each of `subjects`, which share their node.
    pub(super) fn dependents(&self, subjects: &[Item]) -> Vec<Vec<Item>> {
        let mut found = vec![Vec::new(); subjects.len()];
        let Some(first) = subjects.first() else { return found };
        for id in dependent_nodes(self.graph, first.node) {
            for scope in self.evaluation().scopes(self.graph.module_of(id)) {
                let whole = Item::new(id, scope.module_instance());
                let instances = self.instances(&whole);
                for (found, readers) in found.iter_mut().zip(self.readers(subjects, &instances)) {
                    // Where all instances of a block depend on the subject, the block is named once.
                    if readers.len() > 1 && readers.len() == instances.len() {
                        found.push(whole.clone());
                    } else {
                        found.extend(readers);
                    }
                }
            }
        }
        found
    }

    /// For each of `subjects`, those of `candidates` that depend on it.
    fn readers(&self, subjects: &[Item], candidates: &[Item]) -> Vec<Vec<Item>> {
        let mut all_readers = vec![Vec::new(); subjects.len()];
        for candidate in candidates {
            let dependencies = self.dependencies(candidate);
            for (subject, readers) in subjects.iter().zip(&mut all_readers) {
                if dependencies.iter().any(|read| self.covers(read, subject)) {
                    readers.push(candidate.clone());
                }
            }
        }
        all_readers
    }

    /// Whether to read `read` is to read `subject`, or a part of it.
    fn covers(&self, read: &Item, subject: &Item) -> bool {
        use Declaration::{ModuleEnd, ModuleStart, Output};
        let module = self.module_of(subject);
        if self.module_of(read) != module {
            return false;
        }
        match (self.graph.declaration(read.node), self.graph.declaration(subject.node)) {
            (ModuleEnd, ModuleStart | Output(_)) => {
                self.evaluation().callees(module, read.module_instance).contains(&subject.module_instance)
            }
            (ModuleStart, Output(_)) | (Output(_), ModuleStart) => read.module_instance == subject.module_instance,
            _ => {
                let may_be_same_instance = read.key.is_none() || subject.key.is_none() || read.key == subject.key;
                read.node == subject.node && read.module_instance == subject.module_instance && may_be_same_instance
            }
        }
    }
}

/// The nodes that may refer to `id`, sorted.
pub(super) fn dependent_nodes(graph: Graph<'_>, id: NodeId) -> Vec<NodeId> {
    let module = graph.module_of(id);
    let mut nodes: Vec<NodeId> = graph.needed_by(id).collect();

    // The caller can also reach a module's instance or output through the whole module. But what is inside the module
    // does not refer to it, although it waits for the module's start.
    if module != ROOT && matches!(graph.declaration(id), Declaration::ModuleStart | Declaration::Output(_)) {
        nodes.extend(graph.needed_by(graph.module_end(module)));
        nodes.extend(graph.needed_by(graph.module_start(module)));
        nodes.retain(|other| match graph.declaration(*other) {
            // Its argument stands in the caller, and may name another instance of the module.
            Declaration::Variable(_) if graph.module_of(*other) == module => true,
            _ => !graph.config().ancestry(graph.module_of(*other)).contains(&module),
        });
    }
    // One instance of a block may name another.
    if graph.block(id).is_some() {
        nodes.push(id);
    }
    nodes.retain(|other| !matches!(graph.declaration(*other), Declaration::ModuleEnd | Declaration::Internal));
    nodes.sort();
    nodes.dedup();
    nodes
}

/// The declarations that `reach` finds from the nodes of `direct`, other than those and the subject's own.
pub(super) fn indirect(
    graph: Graph<'_>,
    subject: &Item,
    direct: &[Item],
    reach: impl FnOnce(Vec<NodeId>) -> Vec<NodeId>,
) -> Vec<Fact> {
    let named: HashSet<NodeId> = direct.iter().chain([subject]).map(|item| item.node).collect();
    let is_declared = |id: &NodeId| {
        !matches!(graph.declaration(*id), Declaration::ModuleStart | Declaration::ModuleEnd | Declaration::Internal)
    };
    let reached = reach(direct.iter().map(|item| item.node).collect());
    reached.into_iter().filter(|id| !named.contains(id) && is_declared(id)).map(|id| node_fact(graph, id)).collect()
}
