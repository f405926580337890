//! What an item's expressions read. The graph knows only blocks; here keys are evaluated, to name the very instance.

use foldhash::HashMap;
use oxisol_config::body::Form;
use oxisol_config::{BoundBody, Reference, Repetition, ReplaceTrigger, Subject};
use oxisol_lang::free_traversals;
use oxisol_model::InstanceKey;
use oxisol_syntax::{Expr, ExprKind, Span, Traversal};
use oxisol_value::{Path, Step, Value};

use super::item::Item;
use crate::graph::{Kind, static_path};
use crate::outline::Outline;
use crate::walk::{Each, Expansion, Place};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Read {
    pub item: Item,
    /// Into the item's value.
    pub path: Path,
}

/// Where expressions stand, and what they have been found to read.
struct Reader<'a> {
    place: Place<'a>,
    repetition: &'a Repetition,
    found: Vec<Read>,
}

impl Outline<'_> {
    /// What the part of the item's value at `path` is made from.
    pub(super) fn reads(&self, item: &Item, path: &[Step]) -> Vec<Read> {
        let (walk, module) = (&self.walk, self.module_of(item));
        let each = self.each(item);
        let place = self.place(item).with_each(&each);
        let mut reader = Reader::new(place, &Repetition::Single);
        let call = walk.engine.config.call(module).zip(walk.caller(module, item.frame));
        match (&walk.graph.nodes[item.node].kind, call) {
            (Kind::Local(local), _) => reader.expr(&local.expr, path),
            (Kind::Output(output), _) => reader.expr(&output.expr, path),
            (Kind::Variable(variable), Some((call, caller))) => {
                reader = Reader::new(caller, &call.repetition);
                call.arguments.get(&variable.name).into_iter().for_each(|it| reader.expr(&it.expr, path));
            }
            (Kind::Call, Some((call, caller))) => {
                reader = Reader::new(caller, &call.repetition);
                reader.element(&[]);
                call.arguments.values().for_each(|argument| reader.expr(&argument.expr, &[]));
            }
            (Kind::Closed, _) => {
                let repetition = walk.engine.config.call(module).and_then(|call| call.repetition.expr());
                repetition.into_iter().for_each(|expr| reader.expr(expr, &[]));
            }
            (Kind::Block(block), _) => {
                reader.repetition = &block.config.repetition;
                reader.body(&block.body, path);
                if path.is_empty() {
                    reader.element(&[]);
                    block.config.lifecycle.replace_triggered_by.iter().for_each(|it| reader.expr(&it.expr, &[]));
                }
            }
            _ => {}
        }
        let exists = |Item { node, frame, key }: &Item| match (self.expansion(*node, *frame), key) {
            (None | Some(Expansion::Unknown), _) | (_, None) => true,
            (Some(expansion), Some(key)) => expansion.position(key).is_some(),
        };
        reader.found.retain(|read| exists(&read.item));
        reader.found
    }

    pub(super) fn trigger_reads(&self, item: &Item, trigger: &ReplaceTrigger) -> Vec<Read> {
        reads_of(&trigger.expr, self.place(item).with_each(&self.each(item)))
    }

    /// Unknown for anything but one instance of a block.
    pub(super) fn each(&self, item: &Item) -> Each {
        let known = || {
            let expansion = self.expansion(item.node, item.frame)?;
            Some(expansion.each(expansion.position(item.key.as_ref()?)?))
        };
        known().unwrap_or_else(|| Each::unknown(&Repetition::Single))
    }
}

/// For an expression outside any loop.
pub(super) fn reads_of(expr: &Expr, place: Place<'_>) -> Vec<Read> {
    let mut reader = Reader::new(place, &Repetition::Single);
    reader.expr(expr, &[]);
    reader.found
}

impl<'a> Reader<'a> {
    fn new(place: Place<'a>, repetition: &'a Repetition) -> Self {
        Self { place, repetition, found: Vec::new() }
    }

    fn body(&mut self, body: &BoundBody, path: &[Step]) {
        let rest = path.get(1..).unwrap_or_default();
        let settings = body.settings().iter();
        for setting in settings.filter(|it| path.first().is_none_or(|step| step.name() == Some(&it.name))) {
            match &setting.form {
                Form::Argument(argument) => self.expr(&argument.attribute.expr, rest),
                Form::Blocks(blocks) => {
                    let (items, rest) = blocks.select(rest);
                    for item in items {
                        item.dynamic.iter().for_each(|dynamic| self.expr(&dynamic.for_each, &[]));
                        self.body(&item.body, rest);
                    }
                }
            }
        }
    }

    /// Only the branch of `expr` that is taken, and the part that gives `path`, where those are written out.
    fn expr(&mut self, expr: &Expr, path: &[Step]) {
        match (&expr.kind, path.split_first()) {
            (ExprKind::Traversal(traversal), _) => return self.traversal(traversal, None, path),
            (ExprKind::Parentheses(inner), _) => return self.expr(inner, path),
            (ExprKind::Conditional(it), _) if let Some(holds) = self.truth(&it.condition) => {
                self.expr(&it.condition, &[]);
                return self.expr(if holds { &it.if_true } else { &it.if_false }, path);
            }
            (_, Some((step, rest))) if let Some(inner) = written_part(expr, step) => return self.expr(inner, rest),
            _ => {}
        }
        // By the span of a traversal: the key that follows it, and the steps after that.
        let mut indexes: HashMap<Span, (&Expr, Path)> = HashMap::default();
        expr.walk(&mut |inner| {
            let (source, steps) = match &inner.kind {
                ExprKind::Access(access) => (&access.source, &access.steps[..]),
                _ => (inner, &[][..]),
            };
            if let ExprKind::Index(index) = &source.kind
                && let ExprKind::Traversal(traversal) = &index.collection.kind
            {
                indexes.entry(traversal.span()).or_insert_with(|| (&index.key, static_path(steps)));
            }
        });
        for traversal in free_traversals(expr) {
            // A key that uses the variable of a `for` or a `dynamic` block has no value here.
            let index = indexes.get(&traversal.span());
            let index = index.and_then(|(key, steps)| Some((self.place.evaluate(key).ok()?, steps)));
            match index.filter(|(key, _)| key.is_known() && key.marks().is_empty()) {
                // In a branch that is not taken.
                Some((key, _)) if key.is_null() => {}
                Some((key, steps)) => self.traversal(traversal, Some(key), steps),
                None => self.traversal(traversal, None, &[]),
            }
        }
    }

    /// `None` for a secret too, which the choice of a branch would give away.
    fn truth(&self, condition: &Expr) -> Option<bool> {
        self.place.evaluate(condition).ok().filter(|value| value.marks().is_empty())?.as_bool()
    }

    /// Notes the read of `traversal[index]rest`.
    fn traversal(&mut self, traversal: &Traversal, index: Option<Value>, rest: &[Step]) {
        let Ok(Reference { subject, steps, .. }) = Reference::parse(traversal) else { return };
        let (walk, frame) = (self.place.walk, self.place.frame);
        let symbols = &walk.graph.symbols[self.place.module];
        let mut path = static_path(&traversal.steps[steps..]).0;
        path.extend(index.map(Step::Index).into_iter().chain(rest.iter().cloned()));
        let item = match subject {
            Subject::Variable(name) => symbols.variables.get(&*name).map(|id| Item::new(*id, frame)),
            Subject::Local(name) => symbols.locals.get(&*name).map(|id| Item::new(*id, frame)),
            Subject::Resource { name, key } => symbols.blocks.get(&name).and_then(|id| {
                let key = take_key(&walk.graph.block(*id)?.config.repetition, key, &mut path);
                Some(Item { node: *id, frame, key })
            }),
            Subject::Module { call, key, output } => {
                path.splice(..0, output.map(Step::Attribute));
                self.module(&call, key, &mut path)
            }
            Subject::EachValue => return self.element(&path),
            _ => None,
        };
        self.found.extend(item.map(|item| Read { item, path: path.into() }));
    }

    fn module(&self, call: &str, key: InstanceKey, path: &mut Vec<Step>) -> Option<Item> {
        let (walk, config) = (self.place.walk, self.place.walk.engine.config);
        let child = *config.modules[self.place.module].children.get(call)?;
        let symbols = &walk.graph.symbols[child];
        let key = take_key(&config.call(child)?.repetition, key, path);
        let is_known = walk.call_expansion(child, self.place.frame).is_some_and(|it| !matches!(it, Expansion::Unknown));
        let Some(key) = key.filter(|_| is_known) else { return Some(Item::new(symbols.closed, self.place.frame)) };
        let frame = walk.callee(child, self.place.frame, &key)?;
        let output = path.first().and_then(|step| symbols.outputs.get(step.name()?));
        path.drain(..usize::from(output.is_some()));
        Some(Item::new(output.copied().unwrap_or(symbols.call), frame))
    }

    /// What `each.value` comes from. Where `for_each` is just a reference, that is its element under the same key.
    fn element(&mut self, path: &[Step]) {
        let repetition = std::mem::replace(&mut self.repetition, &Repetition::Single);
        let key = self.place.each().map(|each| each.key.clone()).filter(|key| key.as_str().is_some());
        match (repetition.expr(), key) {
            (Some(expr), Some(key)) if self.place.evaluate_reference(expr).is_some_and(|it| it.entries().is_some()) => {
                self.expr(expr, &[&[Step::Index(key)], path].concat());
            }
            (expr, _) => expr.into_iter().for_each(|expr| self.expr(expr, &[])),
        }
        self.repetition = repetition;
    }
}

impl Place<'_> {
    /// `None` for any other expression, which may be too dear to evaluate once more for each instance.
    fn evaluate_reference(&self, expr: &Expr) -> Option<Value> {
        matches!(expr.kind, ExprKind::Traversal(_)).then(|| self.evaluate(expr).ok()).flatten()
    }
}

/// The instance that a reference names, by its own key or by the first step after it. `None` for all.
fn take_key(repetition: &Repetition, written: InstanceKey, path: &mut Vec<Step>) -> Option<InstanceKey> {
    if !repetition.is_keyed() {
        path.splice(..0, written.to_value().map(Step::Index));
        return Some(InstanceKey::None);
    }
    if written != InstanceKey::None {
        return Some(written);
    }
    let Step::Index(key) = path.first()? else { return None };
    let ty = if matches!(repetition, Repetition::Count(_)) {
        oxisol_value::Type::Number
    } else {
        oxisol_value::Type::String
    };
    let key = InstanceKey::from_value(&oxisol_value::convert(key, &ty).ok()?)?;
    path.remove(0);
    Some(key)
}

fn written_part<'e>(expr: &'e Expr, step: &Step) -> Option<&'e Expr> {
    match (&expr.kind, step) {
        (ExprKind::Object(items), _) => {
            let layout = items.layout()?;
            let wanted = layout.names.iter().position(|name| step.name() == Some(name))?;
            Some(&items[layout.positions.iter().rposition(|position| *position == wanted)?].value)
        }
        (ExprKind::Tuple(items), Step::Index(index)) => items.get(index.as_number()?.to_usize()?),
        _ => None,
    }
}
