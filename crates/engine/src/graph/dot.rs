//! The graph as text for Graphviz or Mermaid. An arrow points from what needs to what is needed.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

use fixedbitset::FixedBitSet;
use oxisol_model::{Mode, ResourceAddress, State};
use oxisol_value::go_quote;

use super::{Graph, NodeId, NodeKind};
use crate::Engine;

#[derive(Default)]
pub struct Drawing {
    groups: Vec<Group>,
    /// Between the names of shapes.
    arrows: Vec<(String, String)>,
}

struct Group {
    /// The module whose frame is around the shapes.
    module: Option<String>,
    shapes: Vec<Shape>,
}

struct Shape {
    name: String,
    /// What is shown in place of the name.
    label: Option<String>,
}

impl Drawing {
    /// Each arrow is between two of the names.
    pub fn of_names(names: impl IntoIterator<Item = String>, arrows: Vec<(String, String)>) -> Self {
        let shapes = names.into_iter().map(|name| Shape { name, label: None }).collect();
        Self { groups: vec![Group { module: None, shapes }], arrows }
    }
}

impl Engine<'_> {
    /// The resources of the configuration and of `state`, grouped by module, with no arrow that follows from others.
    pub fn resource_graph(&self, state: &State) -> Drawing {
        let graph = &self.graph;
        let declared = graph.blocks().filter(|(id, _)| graph.is_resource(*id)).map(|(_, block)| block.address.clone());
        let all: BTreeSet<_> = declared.chain(state.resources.keys().map(ResourceAddress::block)).collect();
        let resources: Vec<_> = all.iter().map(|address| (address, graph.find_block(address))).collect();
        let mut drawing = Drawing::default();
        for group in resources.chunk_by(|(one, _), (other, _)| one.module == other.module) {
            let module = &group[0].0.module;
            let module = if module.is_root() { None } else { Some(module.to_string()) };
            let shapes = group
                .iter()
                .map(|(address, _)| Shape { name: address.to_string(), label: Some(address.resource.to_string()) });
            drawing.groups.push(Group { module, shapes: shapes.collect() });
        }
        let declared = || resources.iter().filter_map(|&(address, id)| Some((address, id?)));
        for (address, id) in declared() {
            let nearest = graph.nearest_resources(id);
            for (needed, _) in declared().filter(|(_, id)| nearest.contains(id.index())) {
                drawing.arrows.push((address.to_string(), needed.to_string()));
            }
        }
        drawing
    }

    /// Also variables, local values, outputs, checks, providers and module calls, with every direct need.
    pub fn full_graph(&self) -> Drawing {
        let graph = &self.graph;
        let name = |id: NodeId| {
            let (name, _) = graph.describe(id);
            let suffix = match graph.nodes[id].kind {
                NodeKind::Closed => " (close)",
                NodeKind::Triggers(_) => " (actions)",
                _ => "",
            };
            if name.is_empty() { None } else { Some(name + suffix) }
        };
        let mut names = BTreeSet::new();
        let mut arrows = BTreeSet::new();
        for (id, from) in graph.nodes.node_indices().filter_map(|id| Some((id, name(id)?))) {
            arrows.extend(graph.needs(id).filter_map(name).map(|to| (from.clone(), to)));
            names.insert(from);
        }
        let shapes = names.into_iter().map(|name| Shape { name, label: None }).collect();
        Drawing { groups: vec![Group { module: None, shapes }], arrows: arrows.into_iter().collect() }
    }
}

impl Drawing {
    pub fn dot(&self) -> String {
        let mut text =
            String::from("digraph G {\n  rankdir = \"RL\";\n  node [shape = rect, fontname = \"sans-serif\"];\n");
        for Group { module, shapes } in &self.groups {
            let indent = if module.is_some() { "    " } else { "  " };
            if let Some(module) = module {
                let _ = writeln!(text, "  subgraph \"cluster_{module}\" {{");
                let _ = writeln!(text, "    label = \"{module}\"\n    fontname = \"sans-serif\"");
            }
            for Shape { name, label } in shapes {
                let label = label.as_ref().map(|label| format!(" [label=\"{label}\"]")).unwrap_or_default();
                let _ = writeln!(text, "{indent}{}{label};", go_quote(name));
            }
            if module.is_some() {
                text += "  }\n";
            }
        }
        for (from, to) in &self.arrows {
            let _ = writeln!(text, "  {} -> {};", go_quote(from), go_quote(to));
        }
        text + "}\n"
    }

    /// Mermaid cannot quote an identifier, so shapes and frames are numbered.
    pub fn mermaid(&self) -> String {
        let quote = |label: &str| format!("[\"{}\"]", label.replace('"', "#quot;"));
        let mut text = String::from("flowchart LR\n");
        let mut numbers = HashMap::new();
        for (position, Group { module, shapes }) in self.groups.iter().enumerate() {
            let indent = if module.is_some() { "    " } else { "  " };
            if let Some(module) = module {
                let _ = writeln!(text, "  subgraph m{position}{}", quote(module));
            }
            for Shape { name, label } in shapes {
                let number = numbers.len();
                numbers.insert(name, number);
                let _ = writeln!(text, "{indent}n{number}{}", quote(label.as_ref().unwrap_or(name)));
            }
            if module.is_some() {
                text += "  end\n";
            }
        }
        for (from, to) in &self.arrows {
            let _ = writeln!(text, "  n{} --> n{}", numbers[from], numbers[to]);
        }
        text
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
