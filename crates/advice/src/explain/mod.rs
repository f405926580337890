//! Says where a value comes from, what depends on it, and why a plan changes it.

mod address;
mod causes;
mod differences;
mod find;
mod item;
mod neighbours;
mod reads;
mod trace;
mod whole_plan;

use std::collections::BTreeMap;

use oxisol_config::{ModuleId, Output, ROOT, Repetition};
use oxisol_engine::inspect::{Declaration, Each, Expansion};
use oxisol_engine::{Engine, Inputs};
use oxisol_model::{Action, Deferral, Explanation, Fact, Gaps, InstanceKey, Plan, ResourceChange};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::{Marks, Str, Value};

pub use self::address::Address;
use self::item::Item;
use self::neighbours::{dependent_nodes, indirect};
use self::trace::{Goal, Tracer, hide_secrets_of, hiding_origins, leads_to_change};
pub use self::whole_plan::explain_plan;
use crate::outline::{Knowledge, Outline, keyword};

/// For an address that leaves out keys.
const MOST_EXPLAINED: usize = 20;

/// The places outside the configuration that set each root variable, the strongest first. One that already has a
/// status cannot win.
pub type RootSources = BTreeMap<Str, Vec<Fact>>;

pub struct Question<'a> {
    pub address: &'a Address,
    pub inputs: Inputs,
    pub root_sources: &'a RootSources,
    pub knowledge: Knowledge<'a>,
}

#[derive(Default)]
pub struct Explained {
    /// There may be some beside an error, which may be the reason for asking.
    pub explanations: Vec<Explanation>,
    pub gaps: Gaps,
    pub diagnostics: Diagnostics,
}

/// The engine should be one from [`Engine::for_outline`].
pub fn explain(engine: &Engine<'_>, question: Question<'_>) -> Explained {
    let Question { address, inputs, root_sources, knowledge } = question;
    let graph = engine.graph();
    let outline = Outline::new(engine, inputs, knowledge);
    let node = address.node(graph);
    let needed = match node {
        Ok(id) if matches!(graph.declaration(id), Declaration::ModuleStart) => {
            vec![graph.module_end(graph.module_of(id))]
        }
        Ok(id) => vec![id],
        // A plan may delete a whole block, which the module calls around it then account for.
        Err(_) => (0..graph.config().modules.len()).map(|module| graph.module_start(module)).collect(),
    };
    outline.evaluate(needed.iter().copied());
    let gaps = outline.gaps(needed);
    let mut diagnostics = outline.run.take_diagnostics();

    let mut items = node.as_ref().map(|id| outline.matches(*id, address)).unwrap_or_default();
    let mut undeclared = outline.undeclared_deletes(address, &items);
    let count = items.len() + undeclared.len();
    if count == 0 && !diagnostics.has_errors() {
        diagnostics.push(match node {
            Ok(id) => outline.no_instance(id, address),
            Err(error) => error,
        });
    } else if count > MOST_EXPLAINED {
        let detail = format!("{address} stands for {count} instances, of which {MOST_EXPLAINED} are explained.");
        diagnostics.push(Diagnostic::warning("Many instances", detail).hint("add keys to the address"));
    }
    items.truncate(MOST_EXPLAINED);
    undeclared.truncate(MOST_EXPLAINED - items.len());

    // The diagnostics have been taken, since a mistake in what depends on the subject is not the subject's.
    if let Some(item) = items.first() {
        outline.evaluate(dependent_nodes(graph, item.node));
    }
    let mut explanations = Vec::new();
    for (item, dependents) in items.iter().zip(outline.dependents(&items)) {
        explanations.push(outline.explanation(item, &dependents, root_sources));
    }
    for change in undeclared {
        explanations.push(outline.explanation_of_undeclared(change, root_sources));
    }
    for explanation in &mut explanations {
        explanation.secrets = outline.evaluation().secrets();
    }
    Explained { explanations, gaps, diagnostics }
}

impl Outline<'_> {
    fn explanation(&self, item: &Item, dependents: &[Item], root_sources: &RootSources) -> Explanation {
        let graph = self.graph;
        let dependencies = self.dependencies(item);
        let with_value = |item: &Item| match graph.declaration(item.node) {
            Declaration::Variable(_) | Declaration::Local(_) | Declaration::Output(_) => {
                self.fact(item).with_value(self.value(item))
            }
            _ => self.fact(item),
        };
        let mut explanation = Explanation {
            subject: self.subject(item),
            schema: graph.block(item.node).map(|block| block.schema.clone()),
            loops: self.loops(item),
            causes: self.causes(item, root_sources),
            dependencies: dependencies.iter().map(with_value).collect(),
            indirect_dependencies: indirect(graph, item, &dependencies, |nodes| graph.with_needs(nodes)),
            dependents: dependents.iter().map(|item| self.fact(item)).collect(),
            indirect_dependents: indirect(graph, item, dependents, |nodes| graph.with_dependents(nodes)),
            ..Explanation::default()
        };

        let mut secrets = Vec::from_iter(explanation.subject.value.clone());
        if let Declaration::Variable(variable) = graph.declaration(item.node) {
            explanation.sources = Tracer::new(self, root_sources, Goal::Origins).sources(item, variable, &[]);
            explanation.subject.status = if explanation.sources.is_empty() { Some("nothing sets it") } else { None };
            // Its value may have been refused, and then the subject has none to carry the mark.
            if variable.is_secret() {
                secrets.push(Value::NULL.with_marks(Marks::SENSITIVE));
            }
        }
        hide_secrets_of(&secrets, &mut explanation.sources);
        // A loop's element may hold what a module then declares sensitive.
        secrets.push(Value::tuple(self.variables_around(item)));
        hide_secrets_of(&secrets, &mut explanation.dependencies);
        for around in &mut explanation.loops {
            // The first part is the key, which the address shows anyway.
            hide_secrets_of(&secrets, &mut around.from[1..]);
        }
        explanation
    }

    fn explanation_of_undeclared(&self, change: &ResourceChange, root_sources: &RootSources) -> Explanation {
        let subject = Fact::new(change.address.mode().keyword(), &change.address, None);
        let cause = Tracer::new(self, root_sources, Goal::Causes).change(change, None, None);
        Explanation {
            subject: subject.with_status("no longer declared"),
            causes: Some(vec![cause]),
            ..Explanation::default()
        }
    }

    /// The item with its value. One that stands for all instances of a block or a call has none to show.
    fn subject(&self, item: &Item) -> Fact {
        let fact = self.fact(item);
        let block = self.graph.block(item.node);
        if let Some((block, address)) = block.zip(self.instance_address(item)) {
            return fact.with_value(self.shown_value(block, &address));
        }
        let expansion = match self.graph.declaration(item.node) {
            Declaration::ModuleEnd => self.evaluation().call_expansion(self.module_of(item), item.module_instance),
            _ => self.run.expansion(item.node, item.module_instance),
        };
        match expansion {
            Some(Expansion::Unknown) => fact.with_status("its instances are not known yet"),
            Some(_) => fact.with_status("it has no instances"),
            None if block.is_some() => fact,
            None => fact.with_value(self.value(item)),
        }
    }

    /// The module instance that holds an item and those that call it, from the inside out, without the root module.
    fn modules_around(&self, item: &Item) -> Vec<(ModuleId, usize)> {
        let mut around = Vec::new();
        let mut next = Some(self.scope(item));
        while let Some(scope) = next
            && scope.module() != ROOT
        {
            around.push((scope.module(), scope.module_instance()));
            next = self.evaluation().caller(scope.module(), scope.module_instance());
        }
        around
    }

    fn variables_around(&self, item: &Item) -> Vec<Value> {
        let modules = self.modules_around(item);
        self.evaluate(modules.iter().flat_map(|(module, _)| self.graph.variables(*module)));
        let mut values = Vec::new();
        for (module, module_instance) in modules {
            values.extend(
                self.graph.variables(module).filter_map(|id| self.evaluation().value(id, module_instance).cloned()),
            );
        }
        values
    }

    /// Each `count` and `for_each` that gives the item, from the outside in.
    fn loops(&self, item: &Item) -> Vec<Fact> {
        let mut loops = Vec::new();
        for (module, module_instance) in self.modules_around(item).into_iter().rev() {
            if let Some(call) = self.graph.config().call(module)
                && let Some(each) = self.evaluation().caller(module, module_instance).and_then(|caller| caller.each())
            {
                loops.extend(loop_fact(&call.repetition, &format!("module.{}", call.name), each));
            }
        }
        if let Some(block) = self.graph.block(item.node)
            && item.key.as_ref().is_some_and(|key| *key != InstanceKey::None)
        {
            loops.extend(loop_fact(&block.config.repetition, &block.address.resource.to_string(), &self.each(item)));
        }
        loops
    }

    /// Why the plan changes the item. `None` with no plan.
    fn causes(&self, item: &Item, root_sources: &RootSources) -> Option<Vec<Fact>> {
        let plan = self.knowledge.plan()?;
        if let Some(deferral) = self.deferral(item, plan) {
            return Some(vec![deferral]);
        }
        let mut tracer = Tracer::new(self, root_sources, Goal::Causes);
        let causes = match self.graph.declaration(item.node) {
            Declaration::Block(_) => match self.change_of(item) {
                Some(change) if does_anything(change) => vec![tracer.change(change, Some(item), None)],
                _ => Vec::new(),
            },
            Declaration::ModuleStart => tracer.changes_within(plan, self.scope(item).address()),
            Declaration::Output(output) if self.module_of(item) == ROOT => {
                Vec::from_iter(self.output_change(output, self.traced(item, &mut tracer), plan))
            }
            _ => {
                let origins = hiding_origins(self.traced(item, &mut tracer)).from;
                origins.into_iter().filter(leads_to_change).collect()
            }
        };
        Some(causes)
    }

    fn deferral(&self, item: &Item, plan: &Plan) -> Option<Fact> {
        let name = self.fact(item).name;
        let (block, _) = self.graph.describe(item.node);
        let deferral = plan.deferred.iter().find(|deferral| {
            deferral.block == block && (deferral.address == name || deferral.address == format!("{name}[*]"))
        })?;
        Some(deferral_fact(deferral))
    }

    /// The item with its value and its origins.
    fn traced(&self, item: &Item, tracer: &mut Tracer<'_>) -> Fact {
        let value = self.value(item);
        let is_known = value.as_ref().is_some_and(Value::is_wholly_known);
        let origins = tracer.follow_for(is_known, self.reads(item, &[]));
        self.fact(item).with_value(value).with_origins(origins)
    }

    /// Adds the earlier value to the `fact` of a root module's output. `None` if the plan does not change it.
    fn output_change(&self, output: &Output, fact: Fact, plan: &Plan) -> Option<Fact> {
        let change = plan.outputs.get(&output.name).filter(|change| change.action != Action::NoOp)?;
        let mut before = self.evaluation().mark_secrets(&change.before);
        if change.sensitive || fact.value.as_ref().is_some_and(|value| !value.deep_marks().is_empty()) {
            before = before.with_marks(Marks::SENSITIVE);
        }
        Some(hiding_origins(Fact { before: Some(before), ..fact }))
    }
}

fn deferral_fact(deferral: &Deferral) -> Fact {
    Fact::new("deferral", format!("{} is deferred: {}", deferral.address, deferral.explanation), None)
}

fn does_anything(change: &ResourceChange) -> bool {
    change.action != Action::NoOp || change.moved_from.is_some() || change.import.is_some()
}

/// The `count` or `for_each` of `owner`, with what it gives one instance.
fn loop_fact(repetition: &Repetition, owner: &str, each: &Each) -> Option<Fact> {
    let part = |name: &str, value: &Value| Fact::new("element", name, None).with_value(value.clone());
    let parts = match repetition {
        Repetition::Count(_) => vec![part("count.index", &each.key)],
        Repetition::ForEach(_) => vec![part("each.key", &each.key), part("each.value", &each.value)],
        Repetition::Single | Repetition::Enabled(_) => return None,
    };
    let name = format!("{} of {owner}", keyword(repetition)?);
    Some(Fact::new("loop", name, repetition.expr()?.span).with_origins(parts))
}
