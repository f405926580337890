//! What an item depends on, and what depends on it.

use foldhash::HashSet;
use itertools::Itertools;
use oxisol_config::ROOT;
use oxisol_model::Fact;

use super::item::{Item, node_fact};
use crate::graph::{Graph, Kind, Node, NodeId};
use crate::outline::Outline;

impl Outline<'_> {
    pub(super) fn dependencies(&self, item: &Item) -> Vec<Item> {
        let graph = self.walk.graph;
        let mut items: Vec<Item> = self.reads(item, &[]).into_iter().map(|read| read.item).unique().collect();
        // Conditions, provisioners and `depends_on` add what the arguments do not read.
        let named: HashSet<NodeId> = items.iter().map(|it| it.node).collect();
        let called: HashSet<_> = items.iter().map(|it| self.module_of(it)).collect();
        let outer = match graph.nodes[item.node].kind {
            Kind::Call => self.walk.caller(self.module_of(item), item.frame).unwrap_or(self.place(item)),
            Kind::Closed => return items,
            _ => self.place(item),
        };
        // Within a knot, an instance waits only for the instances that it reads.
        let others = graph.needs(item.node).filter(|id| !named.contains(id) && !graph.share_knot(*id, item.node));
        for id in others.sorted().dedup() {
            let module = graph.nodes[id].module;
            let is_child = self.walk.engine.config.modules[module].parent == Some(outer.module);
            match graph.nodes[id].kind {
                Kind::Provider(_) => items.push(Item::new(id, 0)),
                Kind::Call | Kind::Closed | Kind::Output(_) if is_child && !called.contains(&module) => {
                    items.push(Item::new(graph.symbols[module].closed, outer.frame));
                }
                Kind::Call | Kind::Closed | Kind::Knot => {}
                _ if module == outer.module => items.push(Item::new(id, outer.frame)),
                _ => {}
            }
        }
        items.into_iter().flat_map(|read| self.narrowed(item, read)).unique().collect()
    }

    /// Of a block in its own knot, an instance needs only some instances, and none through a branch that is not taken.
    fn narrowed(&self, item: &Item, read: Item) -> Vec<Item> {
        let all = self.instance_needs.borrow();
        let address = self.resource_address(item).zip(item.key.clone()).map(|(resource, key)| resource.instance(key));
        let resource = self.resource_address(&read).filter(|_| self.walk.graph.share_knot(item.node, read.node));
        let Some((needs, resource)) = address.and_then(|address| all.get(&address)).zip(resource) else {
            return vec![read];
        };
        let needed =
            needs.iter().filter(|it| it.resource == resource && read.key.as_ref().is_none_or(|key| *key == it.key));
        needed.map(|it| Item::instance(read.node, read.frame, it.key.clone())).collect()
    }

    /// For each of `subjects`, which share their node. Where all instances of a block depend on one, the block is named.
    pub(super) fn dependents(&self, subjects: &[Item]) -> Vec<Vec<Item>> {
        let mut found = vec![Vec::new(); subjects.len()];
        let graph = self.walk.graph;
        for id in subjects.first().map(|first| dependent_nodes(graph, first.node)).unwrap_or_default() {
            for place in self.walk.places(graph.nodes[id].module) {
                let whole = Item::new(id, place.frame);
                let instances = self.instances(&whole);
                let mut readers = vec![Vec::new(); subjects.len()];
                for instance in &instances {
                    let needed = self.dependencies(instance);
                    for (subject, readers) in subjects.iter().zip(&mut readers) {
                        readers.extend(needed.iter().any(|it| self.covers(it, subject)).then(|| instance.clone()));
                    }
                }
                for (found, readers) in found.iter_mut().zip(readers) {
                    let is_all = readers.len() > 1 && readers.len() == instances.len();
                    found.extend(if is_all { vec![whole.clone()] } else { readers });
                }
            }
        }
        found
    }

    /// Whether to read `read` is to read `subject`, or a part of it.
    fn covers(&self, read: &Item, subject: &Item) -> bool {
        let kind = |item: &Item| &self.walk.graph.nodes[item.node].kind;
        let module = self.module_of(subject);
        match (kind(read), kind(subject)) {
            _ if self.module_of(read) != module => false,
            (Kind::Closed, Kind::Call | Kind::Output(_)) => {
                self.walk.callees(module, read.frame).contains(&subject.frame)
            }
            (Kind::Call, Kind::Output(_)) | (Kind::Output(_), Kind::Call) => read.frame == subject.frame,
            _ => {
                (read.node, read.frame) == (subject.node, subject.frame)
                    && (read.key.is_none() || subject.key.is_none() || read.key == subject.key)
            }
        }
    }
}

/// The nodes that may refer to `id`. What is inside a module does not refer to its call, and a block may name itself.
pub(super) fn dependent_nodes(graph: &Graph<'_>, id: NodeId) -> Vec<NodeId> {
    let module = graph.nodes[id].module;
    let symbols = &graph.symbols[module];
    let is_call = matches!(graph.nodes[id].kind, Kind::Call);
    let is_exported = module != ROOT && (is_call || matches!(graph.nodes[id].kind, Kind::Output(_)));
    let through = [id].into_iter().chain([symbols.closed, symbols.call].into_iter().filter(|_| is_exported));
    let is_inside = |other: NodeId| match &graph.nodes[other] {
        // Its argument stands in the caller, and may name another instance of the module.
        Node { module: own, kind: Kind::Variable(_) } if *own == module => false,
        node => graph.config.ancestry(node.module).contains(&module),
    };
    let others = through.flat_map(|it| graph.nodes.neighbors(it)).filter(|other| !(is_exported && is_inside(*other)));
    let all = others.chain(graph.block(id).map(|_| id));
    all.filter(|it| !matches!(graph.nodes[*it].kind, Kind::Closed | Kind::Triggers(_) | Kind::Knot))
        .sorted()
        .dedup()
        .collect()
}

/// All that `next` leads to from `direct`, without their keys.
pub(super) fn beyond<I: IntoIterator<Item = NodeId>>(
    graph: &Graph<'_>,
    subject: &Item,
    direct: &[Item],
    next: impl Fn(NodeId) -> I,
) -> Vec<Fact> {
    let mut reached = graph.closure(direct.iter().map(|item| item.node), next);
    direct.iter().chain([subject]).for_each(|item| reached.remove(item.node.index()));
    let nodes = reached.ones().map(NodeId::new);
    let named =
        nodes.filter(|id| !matches!(graph.nodes[*id].kind, Kind::Call | Kind::Closed | Kind::Triggers(_) | Kind::Knot));
    named.map(|id| node_fact(graph, id)).collect()
}
