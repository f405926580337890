//! Follows a value back through locals, outputs and module calls, to variables' sources and to resources.

use foldhash::HashSet;
use itertools::Itertools;
use oxisol_config::Variable;
use oxisol_model::Fact;
use oxisol_value::{Marks, Path, Step, Value};

use super::RootSources;
use super::item::{Item, part};
use super::reads::Read;
use crate::graph::Kind;
use crate::outline::Outline;

const DEEPEST: usize = 64;

pub(super) struct Tracer<'t> {
    pub outline: &'t Outline<'t>,
    root_sources: &'t RootSources,
    /// Only the resources that the plan changes count, and each is followed to its own causes.
    pub seeks_causes: bool,
    /// The value in question is known, so nothing unknown is among its causes.
    pub is_known: bool,
    /// What is followed once and afterwards only named, which keeps the tree no larger than the graph.
    seen: HashSet<Read>,
    depth: usize,
}

impl<'t> Tracer<'t> {
    pub(super) fn new(outline: &'t Outline<'t>, root_sources: &'t RootSources, seeks_causes: bool) -> Self {
        Self { outline, root_sources, seeks_causes, is_known: false, seen: HashSet::default(), depth: 0 }
    }

    /// Those that lead to a planned change come first.
    pub(super) fn follow(&mut self, reads: Vec<Read>) -> Vec<Fact> {
        let mut facts: Vec<_> = reads.into_iter().unique().flat_map(|read| self.read(read)).collect();
        facts.sort_by_cached_key(|fact| !leads_to_change(fact));
        facts
    }

    fn read(&mut self, read: Read) -> Vec<Fact> {
        let (outline, graph) = (self.outline, self.outline.walk.graph);
        let Read { item, path } = &read;
        let module = outline.module_of(item);
        let mut fact = outline.fact(item).with_value(outline.value(item).and_then(|value| part(&value, path)));
        fact.name += &path.to_string();
        let outputs = |frame| {
            let all = graph.symbols[module].outputs.values();
            all.map(move |id| Read { item: Item::new(*id, frame), path: Path::new() })
        };
        vec![match &graph.nodes[item.node].kind {
            Kind::Block(_) if self.seeks_causes => return self.changed_instances(&read),
            Kind::Block(_) | Kind::Provider(_) => fact,
            Kind::Call | Kind::Closed if !self.seeks_causes => fact,
            Kind::Call => return self.changing(outputs(item.frame)),
            Kind::Closed => return self.changing(outline.walk.callees(module, item.frame).flat_map(outputs)),
            Kind::Variable(variable) => self.account_for(fact, &read, |this| this.sources(item, variable, path)),
            _ => self.account_for(fact, &read, |this| this.follow(outline.reads(item, path))),
        }]
    }

    fn changing(&mut self, reads: impl Iterator<Item = Read>) -> Vec<Fact> {
        self.follow(reads.collect()).into_iter().filter(leads_to_change).collect()
    }

    /// Gives a fact its origins, unless it has had them before.
    pub(super) fn account_for(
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
        let from = origins(self);
        self.depth -= 1;
        hiding_origins(fact.with_origins(from))
    }

    /// Every place that gives a variable a value, the strongest first.
    pub(super) fn sources(&mut self, item: &Item, variable: &Variable, path: &[Step]) -> Vec<Fact> {
        let (outline, walk) = (self.outline, &self.outline.walk);
        let module = outline.module_of(item);
        let mut sources = match walk.engine.config.call(module).zip(walk.caller(module, item.frame)) {
            None => self.root_sources.get(&variable.name).cloned().unwrap_or_default(),
            Some((call, caller)) => Vec::from_iter(call.arguments.get(&variable.name).map(|argument| {
                let name = format!("argument of {}", outline.place(item).address());
                let fact = Fact::new("argument", name, argument.span).with_value(caller.evaluate(&argument.expr).ok());
                hiding_origins(fact.with_origins(self.follow(outline.reads(item, path))))
            })),
        };
        let is_null = |source: &Fact| source.value.as_ref().is_some_and(Value::is_null);
        let is_passed_over = |first: &Fact| first.status.is_some() || !variable.nullable && is_null(first);
        let winner = if sources.first().is_some_and(is_passed_over) { sources.len() } else { 0 };
        let default = |value: Value| Fact::new("default", "default", variable.default_span).with_value(value);
        sources.extend(variable.default.clone().map(default));
        for (position, source) in sources.iter_mut().enumerate() {
            source.status.get_or_insert(match position {
                _ if position == winner => "wins",
                0 => "null, which nullable = false passes over",
                _ => "overridden",
            });
        }
        if variable.is_secret() {
            conceal(&mut sources);
        }
        sources
    }
}

pub(super) fn leads_to_change(fact: &Fact) -> bool {
    fact.change.is_some() || fact.before.is_some() || fact.from.iter().any(leads_to_change)
}

/// What a secret is made of need not be marked itself, as when a literal is given to a sensitive argument.
pub(super) fn hiding_origins(mut fact: Fact) -> Fact {
    hide_secrets_of(&[&fact.before, &fact.value].into_iter().flatten().cloned().collect_vec(), &mut fact.from);
    fact
}

/// Hides all values in `facts` if one of `values` is a secret as a whole, and otherwise the texts of its secret parts.
pub(super) fn hide_secrets_of(values: &[Value], facts: &mut [Fact]) {
    if values.iter().any(|value| !value.marks().is_empty()) {
        return conceal(facts);
    }
    let mut secrets = oxisol_model::Secrets::default();
    values.iter().for_each(|value| secrets.add_marked(value));
    if !secrets.is_empty() {
        facts.iter_mut().for_each(|fact| fact.map_values(&|value| secrets.mark(value)));
    }
}

fn conceal(facts: &mut [Fact]) {
    facts.iter_mut().for_each(|fact| fact.map_values(&|value| value.clone().with_marks(Marks::SENSITIVE)));
}
