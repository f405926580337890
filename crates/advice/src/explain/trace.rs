//! Follows a value back through local values, outputs and module calls, to variables' sources and to resources.

use foldhash::HashSet;
use itertools::Itertools;
use oxisol_config::Variable;
use oxisol_engine::inspect::Declaration;
use oxisol_model::{Fact, Mode, Secrets};
use oxisol_value::{Marks, Step, Value};

use super::RootSources;
use super::item::{Item, part};
use super::reads::Read;
use crate::outline::Outline;

/// Following is recursive, and a chain of local values can be of any length.
const DEEPEST: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    /// Where a value comes from. A resource or a whole module ends a chain.
    Origins,
    /// Why a plan changes a value. Only data sources and the resources that the plan changes count, and each is
    /// followed to its own causes.
    Causes,
}

pub(super) struct Tracer<'t> {
    pub outline: &'t Outline<'t>,
    root_sources: &'t RootSources,
    goal: Goal,
    /// The value in question is known, so nothing unknown is among its causes.
    pub is_known: bool,
    /// What is followed once and afterwards only named, which keeps the tree no larger than the graph.
    seen: HashSet<Read>,
    depth: usize,
}

impl<'t> Tracer<'t> {
    pub(super) fn new(outline: &'t Outline<'t>, root_sources: &'t RootSources, goal: Goal) -> Self {
        Self { outline, root_sources, goal, is_known: false, seen: HashSet::default(), depth: 0 }
    }

    /// As [`Tracer::follow`], for the reads of another value in question, which is known or not.
    pub(super) fn follow_for(&mut self, is_known: bool, reads: Vec<Read>) -> Vec<Fact> {
        let outer = std::mem::replace(&mut self.is_known, is_known);
        let facts = self.follow(reads);
        self.is_known = outer;
        facts
    }

    /// The facts that lead to a planned change come first.
    fn follow(&mut self, reads: Vec<Read>) -> Vec<Fact> {
        let mut facts = Vec::new();
        for read in reads.into_iter().unique() {
            facts.extend(self.follow_one(&read));
        }
        facts.sort_by_cached_key(|fact| !leads_to_change(fact));
        facts
    }

    fn follow_one(&mut self, read: &Read) -> Vec<Fact> {
        let outline = self.outline;
        let Read { item, path } = read;
        let mut fact = outline.fact(item).with_value(outline.value(item).and_then(|value| part(&value, path)));
        fact.name += &path.to_string();
        match (outline.graph.declaration(item.node), self.goal) {
            (Declaration::Block(block), Goal::Causes) if block.mode() == Mode::Data => {
                self.data_source(read, block, fact)
            }
            (Declaration::Block(_), Goal::Causes) => self.changed_instances(read),
            (Declaration::ModuleStart, Goal::Causes) => {
                self.changed_outputs(item, item.module_instance..item.module_instance + 1)
            }
            (Declaration::ModuleEnd, Goal::Causes) => {
                self.changed_outputs(item, outline.evaluation().callees(outline.module_of(item), item.module_instance))
            }
            (Declaration::Block(_) | Declaration::Provider | Declaration::ModuleStart | Declaration::ModuleEnd, _) => {
                vec![fact]
            }
            (Declaration::Variable(variable), _) => {
                vec![self.with_origins_once(fact, read, |tracer| tracer.sources(item, variable, path))]
            }
            _ => vec![self.with_origins_once(fact, read, |tracer| tracer.follow(outline.reads(item, path)))],
        }
    }

    /// The outputs that lead to a planned change, in those instances of a `module`.
    fn changed_outputs(&mut self, module: &Item, module_instances: std::ops::Range<usize>) -> Vec<Fact> {
        let mut reads = Vec::new();
        for module_instance in module_instances {
            for (_, output) in self.outline.graph.outputs(self.outline.module_of(module)) {
                reads.push(Read::whole(Item::new(output, module_instance)));
            }
        }
        self.follow(reads).into_iter().filter(leads_to_change).collect()
    }

    /// Gives the fact of a read its origins, unless an earlier fact of the same read has them.
    pub(super) fn with_origins_once(
        &mut self,
        fact: Fact,
        read: &Read,
        origins: impl FnOnce(&mut Self) -> Vec<Fact>,
    ) -> Fact {
        if self.depth >= DEEPEST {
            return fact.with_status("not followed further");
        }
        if !self.seen.insert(read.clone()) {
            return fact.with_status("followed elsewhere");
        }
        self.depth += 1;
        let origins = origins(self);
        self.depth -= 1;
        hiding_origins(fact.with_origins(origins))
    }

    /// Every place that gives a variable a value, the strongest first.
    pub(super) fn sources(&mut self, item: &Item, variable: &Variable, path: &[Step]) -> Vec<Fact> {
        let mut sources = self.given_values(item, variable, path);
        let is_passed_over = |source: &Fact| {
            source.status.is_some() || !variable.nullable && source.value.as_ref().is_some_and(Value::is_null)
        };
        // If the strongest source is passed over, the default wins, and not the next source.
        let winner = if sources.first().is_some_and(is_passed_over) { sources.len() } else { 0 };
        if let Some(default) = &variable.default {
            sources.push(Fact::new("default", "default", variable.default_span).with_value(default.clone()));
        }
        for (position, source) in sources.iter_mut().enumerate() {
            source.status.get_or_insert(match position {
                _ if position == winner => "wins",
                0 => "null, which nullable = false passes over",
                _ => "overridden",
            });
        }
        if variable.is_secret() {
            hide_all(&mut sources);
        }
        sources
    }

    /// The sources other than the default: the argument of the module's call, or what sets a root module's variable.
    fn given_values(&mut self, item: &Item, variable: &Variable, path: &[Step]) -> Vec<Fact> {
        let outline = self.outline;
        let module = outline.module_of(item);
        let call = outline.graph.config().call(module);
        let Some((call, caller)) = call.zip(outline.evaluation().caller(module, item.module_instance)) else {
            return self.root_sources.get(&variable.name).cloned().unwrap_or_default();
        };
        let Some(argument) = call.arguments.get(&variable.name) else { return Vec::new() };
        let name = format!("argument of {}", outline.scope(item).address());
        let fact = Fact::new("argument", name, argument.span).with_value(caller.evaluate(&argument.expr).ok());
        vec![hiding_origins(fact.with_origins(self.follow(outline.reads(item, path))))]
    }
}

pub(super) fn leads_to_change(fact: &Fact) -> bool {
    fact.change.is_some() || fact.is_new_result || fact.before.is_some() || fact.from.iter().any(leads_to_change)
}

/// What a secret is made of need not be marked itself, as when a literal is given to a sensitive argument.
pub(super) fn hiding_origins(mut fact: Fact) -> Fact {
    let values = [&fact.before, &fact.value].into_iter().flatten().cloned().collect_vec();
    hide_secrets_of(&values, &mut fact.from);
    fact
}

/// Hides all values in `facts` if one of `values` is a secret as a whole, and otherwise the texts of its secret parts.
pub(super) fn hide_secrets_of(values: &[Value], facts: &mut [Fact]) {
    if values.iter().any(|value| !value.marks().is_empty()) {
        hide_all(facts);
        return;
    }
    let secrets = Secrets::default();
    for value in values {
        secrets.add_marked(value);
    }
    if secrets.is_empty() {
        return;
    }
    for fact in facts {
        fact.map_values(&|value| secrets.mark(value));
    }
}

fn hide_all(facts: &mut [Fact]) {
    for fact in facts {
        fact.map_values(&|value| value.clone().with_marks(Marks::SENSITIVE));
    }
}
