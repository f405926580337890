//! Says where a value comes from, what rests on it, and why a plan changes it.

mod address;
mod causes;
mod differences;
mod find;
mod item;
mod neighbours;
mod reads;
mod trace;

use std::collections::BTreeMap;
use std::iter::successors;

use itertools::Itertools;
use oxisol_config::{ROOT, Repetition};
use oxisol_model::{Action, Deferral, Explanation, Fact, Gaps, InstanceKey};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::{Marks, Str, Value};

pub use self::address::Address;
use self::item::Item;
use self::neighbours::{beyond, dependent_nodes};
use self::trace::{Tracer, hide_secrets_of, hiding_origins, leads_to_change};
use crate::Engine;
use crate::graph::Kind;
use crate::outline::{Knowledge, Outline, keyword};
use crate::walk::{Each, Expansion, Inputs};

/// For an address that leaves out keys.
const MOST_EXPLAINED: usize = 20;

/// The places outside the configuration that set each root variable, the strongest first. One that already has a
/// status is out of the running.
pub type RootSources = BTreeMap<Str, Vec<Fact>>;

pub struct Question<'a> {
    pub address: &'a Address,
    pub inputs: Inputs,
    pub root_sources: &'a RootSources,
    pub knowledge: Knowledge<'a>,
}

#[derive(Default)]
pub struct Explained {
    /// Also beside an error, which may be the reason for asking.
    pub explanations: Vec<Explanation>,
    pub gaps: Gaps,
    pub diagnostics: Diagnostics,
}

impl Engine<'_> {
    pub fn explain(&self, Question { address, inputs, root_sources, knowledge }: Question<'_>) -> Explained {
        let outline = Outline::new(self, inputs, knowledge);
        let node = address.node(self);
        let gaps = match node {
            Ok(id) if matches!(self.graph.nodes[id].kind, Kind::Call) => {
                outline.evaluate([self.graph.symbols[self.graph.nodes[id].module].closed])
            }
            Ok(id) => outline.evaluate([id]),
            // A plan may delete a whole block, which the calls around it then account for.
            Err(_) => outline.evaluate(self.graph.symbols.iter().map(|symbols| symbols.call)),
        };
        let mut diagnostics = outline.walk.take_diagnostics();
        let mut items = node.as_ref().map(|id| outline.matches(*id, address)).unwrap_or_default();
        let mut leaving = outline.leaving(address, &items);
        let count = items.len() + leaving.len();
        if count == 0 && !diagnostics.has_errors() {
            diagnostics.push(node.as_ref().map_or_else(Clone::clone, |id| outline.no_instance(*id, address)));
        } else if count > MOST_EXPLAINED {
            let detail = format!("{address} stands for {count} instances, of which {MOST_EXPLAINED} are explained.");
            diagnostics.push(Diagnostic::warning("Many instances", detail).hint("add keys to the address"));
        }
        items.truncate(MOST_EXPLAINED);
        leaving.truncate(MOST_EXPLAINED - items.len());

        // A mistake in what depends on the subject is not the subject's.
        outline.evaluate(items.first().map(|item| dependent_nodes(&self.graph, item.node)).unwrap_or_default());
        let declared = items.iter().zip(outline.dependents(&items));
        let declared = declared.map(|(item, dependents)| outline.explanation(item, &dependents, root_sources));
        let leaving = leaving.into_iter().map(|change| Explanation {
            subject: Fact::new(change.address.mode().keyword(), &change.address, None)
                .with_status("no longer declared"),
            causes: Some(vec![Tracer::new(&outline, root_sources, true).change(change, None, None)]),
            ..Explanation::default()
        });
        Explained { explanations: declared.chain(leaving).collect(), gaps, diagnostics }
    }
}

impl Outline<'_> {
    fn explanation(&self, item: &Item, dependents: &[Item], root_sources: &RootSources) -> Explanation {
        let graph = self.walk.graph;
        let (block, dependencies) = (graph.block(item.node), self.dependencies(item));
        let mut subject = self.fact(item);
        let expansion = match graph.nodes[item.node].kind {
            Kind::Closed => self.walk.call_expansion(self.module_of(item), item.frame),
            _ => self.expansion(item.node, item.frame),
        };
        match (block.zip(self.resource_address(item)), &item.key, expansion) {
            (None, _, None) => subject.value = self.value(item),
            (Some((block, resource)), Some(key), _) => {
                subject.value = self.shown_value(block, &resource.instance(key.clone()));
            }
            (.., Some(Expansion::Unknown)) => subject.status = Some("its instances are not known yet"),
            (.., expansion) => subject.status = expansion.map(|_| "it has no instances"),
        }
        let with_value = |item: &Item| match graph.nodes[item.node].kind {
            Kind::Variable(_) | Kind::Local(_) | Kind::Output(_) => self.fact(item).with_value(self.value(item)),
            _ => self.fact(item),
        };
        let mut explanation = Explanation {
            schema: block.map(|block| block.schema.clone()),
            loops: self.loops(item),
            causes: self.causes(item, root_sources),
            dependencies: dependencies.iter().map(with_value).collect(),
            indirect_dependencies: beyond(graph, item, &dependencies, |id| graph.needs(id)),
            dependents: dependents.iter().map(|item| self.fact(item)).collect(),
            indirect_dependents: beyond(graph, item, dependents, |id| graph.nodes.neighbors(id)),
            ..Explanation::default()
        };
        let mut secrets = Vec::from_iter(subject.value.clone());
        if let Kind::Variable(variable) = &graph.nodes[item.node].kind {
            explanation.sources = Tracer::new(self, root_sources, false).sources(item, variable, &[]);
            subject.status = explanation.sources.is_empty().then_some("nothing sets it");
            // Its value may have been refused.
            secrets.extend(variable.is_secret().then(|| Value::NULL.with_marks(Marks::SENSITIVE)));
        }
        hide_secrets_of(&secrets, &mut explanation.sources);
        // A loop's element may hold what a module then declares sensitive.
        secrets.push(Value::tuple(self.variables_around(item)));
        hide_secrets_of(&secrets, &mut explanation.dependencies);
        // The first part is the key, which the address shows.
        explanation.loops.iter_mut().for_each(|around| hide_secrets_of(&secrets, &mut around.from[1..]));
        Explanation { subject, ..explanation }
    }

    /// The module instance that holds an item, and those that call it.
    fn calls_around(&self, item: &Item) -> impl Iterator<Item = (usize, usize)> {
        let caller =
            |(module, frame): &(usize, usize)| self.walk.caller(*module, *frame).map(|it| (it.module, it.frame));
        successors(Some((self.place(item).module, item.frame)), caller).filter(|(module, _)| *module != ROOT)
    }

    fn variables_around(&self, item: &Item) -> Vec<Value> {
        let symbols = &self.walk.graph.symbols;
        self.evaluate(self.calls_around(item).flat_map(|(module, _)| symbols[module].variables.values().copied()));
        let of_call = |(module, frame): (usize, usize)| {
            symbols[module].variables.values().filter_map(move |id| self.walk.value(*id, frame).cloned())
        };
        self.calls_around(item).flat_map(of_call).collect()
    }

    fn loops(&self, item: &Item) -> Vec<Fact> {
        let of = |repetition: &Repetition, name: String, each: &Each| {
            let part = |name: &str, value: &Value| Fact::new("element", name, None).with_value(value.clone());
            let parts = match repetition {
                Repetition::Count(_) => vec![part("count.index", &each.key)],
                Repetition::ForEach(_) => vec![part("each.key", &each.key), part("each.value", &each.value)],
                _ => return None,
            };
            let name = format!("{} of {name}", keyword(repetition)?);
            Some(Fact::new("loop", name, repetition.expr()?.span).with_origins(parts))
        };
        let own =
            self.walk.graph.block(item.node).filter(|_| item.key.as_ref().is_some_and(|it| *it != InstanceKey::None));
        let own = own.and_then(|it| of(&it.config.repetition, it.address.resource.to_string(), &self.each(item)));
        let calls = self.calls_around(item).filter_map(|(module, frame)| {
            let call = self.walk.engine.config.call(module)?;
            of(&call.repetition, format!("module.{}", call.name), self.walk.caller(module, frame)?.each()?)
        });
        own.into_iter().chain(calls).collect_vec().into_iter().rev().collect()
    }

    fn causes(&self, item: &Item, root_sources: &RootSources) -> Option<Vec<Fact>> {
        let Knowledge::Plan(plan) = self.knowledge else { return None };
        let mut tracer = Tracer::new(self, root_sources, true);
        let node = &self.walk.graph.nodes[item.node];
        let (name, block) = (self.fact(item).name, self.walk.graph.describe(item.node).0);
        let is_its = |it: &&Deferral| it.block == block && (it.address == name || it.address == format!("{name}[*]"));
        if let Some(deferral) = plan.deferred.iter().find(is_its) {
            let text = format!("{} is deferred: {}", deferral.address, deferral.explanation);
            return Some(vec![Fact::new("deferral", text, None)]);
        }
        if let Kind::Block(_) = node.kind {
            let change = self
                .change_of(item)
                .filter(|it| it.action != Action::NoOp || it.moved_from.is_some() || it.import.is_some());
            return Some(Vec::from_iter(change.map(|change| tracer.change(change, Some(item), None))));
        }
        if let Kind::Call = node.kind {
            return Some(tracer.changes_within(plan, self.place(item).address()));
        }
        let value = self.value(item);
        let is_known = value.as_ref().is_some_and(Value::is_wholly_known);
        let from = tracer.with_known(is_known, |tracer| tracer.follow(self.reads(item, &[])));
        let fact = self.fact(item).with_value(value).with_origins(from);
        Some(match &node.kind {
            Kind::Output(output) if node.module == ROOT => {
                let change = plan.outputs.get(&output.name).filter(|change| change.action != Action::NoOp);
                Vec::from_iter(change.map(|change| {
                    let is_secret =
                        change.sensitive || fact.value.as_ref().is_some_and(|it| !it.deep_marks().is_empty());
                    let before = self.walk.shown(&change.before);
                    let before = if is_secret { before.with_marks(Marks::SENSITIVE) } else { before };
                    hiding_origins(Fact { before: Some(before), ..fact })
                }))
            }
            _ => hiding_origins(fact).from.into_iter().filter(leads_to_change).collect(),
        })
    }
}
