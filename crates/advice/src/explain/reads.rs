//! What an item's expressions read. The graph knows only blocks; here keys are evaluated, to name the very instance.

use foldhash::HashMap;
use oxisol_config::body::Form;
use oxisol_config::{BoundBody, ModuleId, Repetition, ReplaceTrigger, Subject};
use oxisol_engine::inspect::{Block, Declaration, Each, Expansion, ModuleScope, static_path};
use oxisol_lang::free_traversals;
use oxisol_model::InstanceKey;
use oxisol_syntax::{Expr, ExprKind, Span, Traversal};
use oxisol_value::{Path, Step, Type, Value, convert};

use super::item::Item;
use crate::outline::Outline;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Read {
    pub item: Item,
    /// Into the item's value.
    pub path: Path,
}

impl Read {
    pub(super) fn whole(item: Item) -> Self {
        Self { item, path: Path::new() }
    }
}

impl Outline<'_> {
    /// What the part of the item's value at `path` is made from.
    pub(super) fn reads(&self, item: &Item, path: &[Step]) -> Vec<Read> {
        let module = self.module_of(item);
        let call = self.graph.config().call(module);
        let caller = self.evaluation().caller(module, item.module_instance);
        let each = self.each(item);
        let mut reader = Reader::new(self.scope(item).with_each(&each), &Repetition::Single);
        match (self.graph.declaration(item.node), call, caller) {
            (Declaration::Local(local), ..) => reader.expr(&local.expr, path),
            (Declaration::Output(output), ..) => reader.expr(&output.expr, path),
            (Declaration::Block(block), ..) => reader.block(block, path),
            (Declaration::Variable(variable), Some(call), Some(caller)) => {
                reader = Reader::new(caller, &call.repetition);
                if let Some(argument) = call.arguments.get(&variable.name) {
                    reader.expr(&argument.expr, path);
                }
            }
            (Declaration::ModuleStart, Some(call), Some(caller)) => {
                reader = Reader::new(caller, &call.repetition);
                reader.each_value(&[]);
                for argument in call.arguments.values() {
                    reader.expr(&argument.expr, &[]);
                }
            }
            (Declaration::ModuleEnd, Some(call), _) if let Some(repetition) = call.repetition.expr() => {
                reader.expr(repetition, &[]);
            }
            _ => {}
        }
        reader.found.retain(|read| self.may_exist(&read.item));
        reader.found
    }

    /// A key in a branch that is not taken, or inside `try`, may name no instance.
    fn may_exist(&self, item: &Item) -> bool {
        match (self.run.expansion(item.node, item.module_instance), &item.key) {
            (None | Some(Expansion::Unknown), _) | (_, None) => true,
            (Some(expansion), Some(key)) => expansion.position(key).is_some(),
        }
    }

    pub(super) fn trigger_reads(&self, item: &Item, trigger: &ReplaceTrigger) -> Vec<Read> {
        reads_of(&trigger.expr, self.scope(item).with_each(&self.each(item)))
    }

    /// Unknown for anything but one instance of a block.
    pub(super) fn each(&self, item: &Item) -> Each {
        if let Some(expansion) = self.run.expansion(item.node, item.module_instance)
            && let Some(position) = item.key.as_ref().and_then(|key| expansion.position(key))
        {
            return expansion.each(position);
        }
        Each::unknown(&Repetition::Single)
    }
}

/// For an expression outside any loop.
pub(super) fn reads_of(expr: &Expr, scope: ModuleScope<'_>) -> Vec<Read> {
    let mut reader = Reader::new(scope, &Repetition::Single);
    reader.expr(expr, &[]);
    reader.found
}

/// Where expressions stand, and what they have been found to read.
struct Reader<'a> {
    scope: ModuleScope<'a>,
    repetition: &'a Repetition,
    found: Vec<Read>,
}

impl<'a> Reader<'a> {
    fn new(scope: ModuleScope<'a>, repetition: &'a Repetition) -> Self {
        Self { scope, repetition, found: Vec::new() }
    }

    fn block(&mut self, block: Block<'a>, path: &[Step]) {
        self.repetition = &block.config.repetition;
        self.body(block.body, path);
        // These decide the instance as a whole, and none of its attributes.
        if path.is_empty() {
            self.each_value(&[]);
            for trigger in &block.config.lifecycle.replace_triggered_by {
                self.expr(&trigger.expr, &[]);
            }
        }
    }

    fn body(&mut self, body: &BoundBody, path: &[Step]) {
        let rest = path.get(1..).unwrap_or_default();
        for setting in body.settings() {
            if path.first().is_some_and(|step| step.name() != Some(&setting.name)) {
                continue;
            }
            match &setting.form {
                Form::Argument(argument) => self.expr(&argument.attribute.expr, rest),
                Form::Blocks(blocks) => {
                    let (nested_blocks, rest) = blocks.select(rest);
                    for nested in nested_blocks {
                        if let Some(dynamic) = &nested.dynamic {
                            self.expr(&dynamic.for_each, &[]);
                        }
                        self.body(&nested.body, rest);
                    }
                }
            }
        }
    }

    /// Reads only the branch of `expr` that is taken, and the part that gives `path`, where those are written out.
    fn expr(&mut self, expr: &Expr, path: &[Step]) {
        match (&expr.kind, path.split_first()) {
            (ExprKind::Traversal(traversal), _) => self.traversal(traversal, None, path),
            (ExprKind::Parentheses(inner), _) => self.expr(inner, path),
            (ExprKind::Conditional(conditional), _) if let Some(holds) = self.truth(&conditional.condition) => {
                self.expr(&conditional.condition, &[]);
                self.expr(if holds { &conditional.if_true } else { &conditional.if_false }, path);
            }
            (_, Some((step, rest))) if let Some(inner) = written_part(expr, step) => self.expr(inner, rest),
            _ => self.all_traversals(expr),
        }
    }

    /// `None` for a secret too, which the choice of a branch would give away.
    fn truth(&self, condition: &Expr) -> Option<bool> {
        self.scope.evaluate(condition).ok().filter(|value| value.marks().is_empty())?.as_bool()
    }

    fn all_traversals(&mut self, expr: &Expr) {
        let indexes = computed_indexes(expr);
        for traversal in free_traversals(expr) {
            // A key that uses the variable of a `for` or a `dynamic` block has no value here.
            let index = indexes.get(&traversal.span());
            let index = index.and_then(|(key, steps)| Some((self.scope.evaluate(key).ok()?, steps)));
            match index.filter(|(key, _)| key.is_known() && key.marks().is_empty()) {
                // A null key would be an error, so this must be in a branch that is not taken.
                Some((key, _)) if key.is_null() => {}
                Some((key, steps)) => self.traversal(traversal, Some(key), steps),
                None => self.traversal(traversal, None, &[]),
            }
        }
    }

    /// Notes the read of `traversal[index]rest`.
    fn traversal(&mut self, traversal: &Traversal, index: Option<Value>, rest: &[Step]) {
        let graph = self.scope.evaluation().graph();
        let module_instance = self.scope.module_instance();
        let Some(reference) = graph.resolved(self.scope.module(), traversal) else { return };
        let mut path = static_path(&traversal.steps[reference.steps..]).0;
        path.extend(index.map(Step::Index));
        path.extend_from_slice(rest);

        let item = match (&reference.subject, reference.target) {
            (Subject::Variable(_) | Subject::Local(_), Some(target)) => Some(Item::new(target, module_instance)),
            (Subject::Resource { key, .. }, Some(target)) if let Some(block) = graph.block(target) => {
                Some(Item { node: target, module_instance, key: take_key(&block.config.repetition, key, &mut path) })
            }
            (Subject::Module { key, output, .. }, Some(target)) => {
                path.splice(..0, output.clone().map(Step::Attribute));
                self.module_item(graph.module_of(target), key, &mut path)
            }
            (Subject::EachValue, _) => {
                self.each_value(&path);
                None
            }
            _ => None,
        };
        if let Some(item) = item {
            self.found.push(Read { item, path: path.into() });
        }
    }

    /// The narrowest item for a read of a `child` module: one output, one instance, or all instances. The steps that
    /// lead to the item are taken off `path`.
    fn module_item(&self, child: ModuleId, key: &InstanceKey, path: &mut Vec<Step>) -> Option<Item> {
        let evaluation = self.scope.evaluation();
        let graph = evaluation.graph();
        let own_instance = self.scope.module_instance();
        let key = take_key(&graph.config().call(child)?.repetition, key, path);
        let module_instance = match (key, evaluation.call_expansion(child, own_instance)) {
            (None, _) | (_, None | Some(Expansion::Unknown)) => {
                return Some(Item::new(graph.module_end(child), own_instance));
            }
            (Some(key), Some(_)) => evaluation.callee(child, own_instance, &key)?,
        };
        let Some(output) = path.first().and_then(|step| graph.output(child, step.name()?)) else {
            return Some(Item::new(graph.module_start(child), module_instance));
        };
        path.remove(0);
        Some(Item::new(output, module_instance))
    }

    /// Reads what `each.value` comes from. Where `for_each` is just a reference to a map, that is its element under the
    /// same key.
    fn each_value(&mut self, path: &[Step]) {
        let Some(expr) = self.repetition.expr() else { return };
        let mut path_in_map = Vec::new();
        // Any other expression may be too costly to evaluate once more for each instance.
        if matches!(expr.kind, ExprKind::Traversal(_))
            && let Some(each) = self.scope.each()
            && each.key.as_str().is_some()
            && self.scope.evaluate(expr).is_ok_and(|collection| collection.entries().is_some())
        {
            path_in_map.push(Step::Index(each.key.clone()));
            path_in_map.extend_from_slice(path);
        }
        // The expression itself lies outside the loop.
        let repetition = std::mem::replace(&mut self.repetition, &Repetition::Single);
        self.expr(expr, &path_in_map);
        self.repetition = repetition;
    }
}

/// For each `traversal[key]steps` in `expr` whose key is no literal: the key and the steps, by the traversal's span.
fn computed_indexes(expr: &Expr) -> HashMap<Span, (&Expr, Path)> {
    let mut indexes = HashMap::default();
    expr.walk(&mut |inner| {
        let (source, steps) = match &inner.kind {
            ExprKind::Access(access) => (&access.source, &access.steps[..]),
            _ => (inner, &[][..]),
        };
        // The walk meets an access before the index inside it, so the entry with the steps comes first.
        if let ExprKind::Index(index) = &source.kind
            && let ExprKind::Traversal(traversal) = &index.collection.kind
        {
            indexes.entry(traversal.span()).or_insert_with(|| (&index.key, static_path(steps)));
        }
    });
    indexes
}

/// The instance that a reference names, by the key `written` in it or else by the first step of `path`, which is then
/// taken off. `None` for all instances.
fn take_key(repetition: &Repetition, written: &InstanceKey, path: &mut Vec<Step>) -> Option<InstanceKey> {
    if !repetition.is_keyed() {
        // What looked like a key is an attribute, as in `a.b["id"]`.
        path.splice(..0, written.to_value().map(Step::Index));
        return Some(InstanceKey::None);
    }
    if *written != InstanceKey::None {
        return Some(written.clone());
    }
    let Step::Index(key) = path.first()? else { return None };
    let ty = if matches!(repetition, Repetition::Count(_)) { Type::Number } else { Type::String };
    let key = InstanceKey::from_value(&convert(key, &ty).ok()?)?;
    path.remove(0);
    Some(key)
}

/// The element of an object or a tuple that is written out.
fn written_part<'e>(expr: &'e Expr, step: &Step) -> Option<&'e Expr> {
    match (&expr.kind, step) {
        (ExprKind::Object(items), _) => {
            let layout = items.layout()?;
            let wanted = layout.names.iter().position(|name| step.name() == Some(name))?;
            // Of two items with one key, the later wins.
            Some(&items[layout.positions.iter().rposition(|position| *position == wanted)?].value)
        }
        (ExprKind::Tuple(items), Step::Index(index)) => items.get(index.as_number()?.to_usize()?),
        _ => None,
    }
}
