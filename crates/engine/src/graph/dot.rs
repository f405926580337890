//! The graph in Graphviz's DOT language. An arrow points from what needs to what is needed.

use std::collections::BTreeSet;
use std::fmt::Write;

use fixedbitset::FixedBitSet;
use oxisol_model::{Mode, ResourceAddress, State};
use oxisol_value::go_quote;

use super::{Graph, NodeId, NodeKind};
use crate::Engine;

const OPENING: &str = "digraph G {\n  rankdir = \"RL\";\n  node [shape = rect, fontname = \"sans-serif\"];\n";

impl Engine<'_> {
    /// The resources of the configuration and of `state`, grouped by module, with no arrow that follows from others.
    pub fn resource_graph(&self, state: &State) -> String {
        let graph = &self.graph;
        let declared = graph.blocks().filter(|(id, _)| graph.is_resource(*id)).map(|(_, block)| block.address.clone());
        let all: BTreeSet<_> = declared.chain(state.resources.keys().map(ResourceAddress::block)).collect();
        let resources: Vec<_> = all.iter().map(|address| (address, graph.find_block(address))).collect();
        let mut text = String::from(OPENING);
        for group in resources.chunk_by(|(one, _), (other, _)| one.module == other.module) {
            let module = &group[0].0.module;
            let indent = if module.is_root() { "  " } else { "    " };
            if !module.is_root() {
                let _ = writeln!(text, "  subgraph \"cluster_{module}\" {{");
                let _ = writeln!(text, "    label = \"{module}\"\n    fontname = \"sans-serif\"");
            }
            for (address, _) in group {
                let _ = writeln!(text, "{indent}\"{address}\" [label=\"{}\"];", address.resource);
            }
            text += if module.is_root() { "" } else { "  }\n" };
        }
        let declared = || resources.iter().filter_map(|&(address, id)| Some((address, id?)));
        for (address, id) in declared() {
            let nearest = graph.nearest_resources(id);
            for (needed, _) in declared().filter(|(_, id)| nearest.contains(id.index())) {
                let _ = writeln!(text, "  \"{address}\" -> \"{needed}\";");
            }
        }
        text + "}\n"
    }

    /// Also variables, local values, outputs, checks, providers and module calls, with every direct need.
    pub fn full_graph(&self) -> String {
        let graph = &self.graph;
        let name = |id: NodeId| {
            let (name, _) = graph.describe(id);
            let suffix = match graph.nodes[id].kind {
                NodeKind::Closed => " (close)",
                NodeKind::Triggers(_) => " (actions)",
                _ => "",
            };
            if name.is_empty() { None } else { Some(go_quote(&(name + suffix))) }
        };
        let mut nodes = BTreeSet::new();
        let mut arrows = BTreeSet::new();
        for (id, from) in graph.nodes.node_indices().filter_map(|id| Some((id, name(id)?))) {
            arrows.extend(graph.needs(id).filter_map(name).map(|to| format!("  {from} -> {to};\n")));
            nodes.insert(format!("  {from};\n"));
        }
        format!("{OPENING}{}}}\n", nodes.into_iter().chain(arrows).collect::<String>())
    }
}

impl Graph<'_> {
    fn is_resource(&self, id: NodeId) -> bool {
        self.block(id).is_some_and(|block| matches!(block.mode(), Mode::Managed | Mode::Data | Mode::Ephemeral))
    }

    /// The resources that `id` needs, and not only through another of them.
    fn nearest_resources(&self, id: NodeId) -> FixedBitSet {
        let up_to_resources = |id| if self.is_resource(id) { Vec::new() } else { self.needs(id).collect() };
        let reached = self.closure(self.needs(id), up_to_resources);
        let mut nearest = reached.clone();
        for resource in reached.ones().map(NodeId::new).filter(|id| self.is_resource(*id)) {
            for further in self.upstream_resources(resource) {
                nearest.remove(further.index());
            }
        }
        nearest
    }
}
