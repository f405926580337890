//! Finds the references in expressions.
//!
//! Most references spell out their whole name. An output may not: in `[for m in module.net : m.id]`, `id` is an output
//! of `module.net`. So the value of a module call is followed through indexes, splats, loops and a few functions. If it
//! goes anywhere else, the index notes that the module is used whole, and its outputs cannot be renamed.

use oxisol_config::{ModuleId, Reference, Subject};
use oxisol_syntax::{Call, Expr, ExprKind, For, Span, Splat, Step, StepKind, Traversal};
use oxisol_value::Str;

use super::Role;
use super::reader::{Reader, Written};
use crate::{Name, Symbol};

/// The loop variable that stands for the element of a splat. No expression can spell it.
const SPLAT_ITEM: &str = "*";

/// A value whose attributes are the outputs of a module, or a collection of such values.
#[derive(Clone, Copy)]
pub(super) enum Outputs {
    OfOne(ModuleId),
    OfEach(ModuleId),
}

impl Outputs {
    fn module(self) -> ModuleId {
        let (Self::OfOne(module) | Self::OfEach(module)) = self;
        module
    }
}

impl Reader<'_, '_> {
    pub(super) fn expression(&mut self, expr: &Expr) {
        self.operand(expr, None);
    }

    /// Reads a list of references that is not evaluated, such as `depends_on`.
    pub(super) fn static_references(&mut self, list: &Expr, role: Role) {
        for item in list.as_list().unwrap_or_default() {
            let first = self.index.occurrences.len();
            let start = match item.quoted_traversal() {
                Some(Ok(traversal)) => {
                    self.traversal(&traversal, None);
                    traversal.root_span.start
                }
                _ => {
                    let Ok(item) = item.native_reading() else { continue };
                    self.follow(&item, None);
                    item.span.start
                }
            };
            // Any other reference in the item is part of a key, and is evaluated.
            for occurrence in self.index.occurrences[first..].iter_mut().filter(|it| it.start == start) {
                occurrence.role = role;
            }
        }
    }

    /// Reads an expression whose value `context` may use in any way.
    fn operand(&mut self, expr: &Expr, context: Option<&Expr>) {
        if let Some(outputs) = self.follow(expr, context) {
            self.note_whole_use(outputs, expr.span);
        }
    }

    fn note_whole_use(&mut self, outputs: Outputs, span: Span) {
        self.index.whole_uses.entry(outputs.module()).or_insert(span);
    }

    /// Adds to the reference that was read last, if `collection` is just its name and `step` is an attribute.
    fn note_instance_attribute(&mut self, collection: Span, step: Option<&Step>) {
        if let Some(reference) = self.index.occurrences.last_mut().filter(|it| it.spelling() == collection) {
            reference.instance_attribute = step.filter(|step| step.as_attribute().is_some()).cloned();
        }
    }

    /// Reads an expression, and says whether its value holds the outputs of a module.
    fn follow(&mut self, expr: &Expr, context: Option<&Expr>) -> Option<Outputs> {
        match &expr.kind {
            ExprKind::Traversal(traversal) => self.traversal(traversal, context),
            ExprKind::Access(access) => {
                let source = self.follow(&access.source, Some(expr));
                if let ExprKind::Index(index) = &access.source.kind {
                    self.note_instance_attribute(index.collection.span, access.steps.first());
                }
                self.steps(source?, &access.steps)
            }
            ExprKind::Index(index) => {
                self.operand(&index.key, None);
                self.element_of(&index.collection, expr)
            }
            ExprKind::Splat(splat) => self.splat(splat, expr),
            ExprKind::SplatItem => self.loop_variable(SPLAT_ITEM)?,
            ExprKind::Parentheses(inner) | ExprKind::Interpolation(inner) => self.follow(inner, Some(expr)),
            ExprKind::JsonString(string) => self.follow(&string.template, Some(expr)),
            ExprKind::Call(call) => self.call(call, expr),
            ExprKind::For(comprehension) | ExprKind::TemplateFor(comprehension) => {
                self.comprehension(comprehension, expr)
            }
            _ => {
                expr.for_each_child(|child| self.operand(child, Some(expr)));
                None
            }
        }
    }

    /// Reads a collection of which `context` takes an element, or each in turn.
    fn element_of(&mut self, collection: &Expr, context: &Expr) -> Option<Outputs> {
        match self.follow(collection, Some(context))? {
            Outputs::OfEach(module) => Some(Outputs::OfOne(module)),
            outputs @ Outputs::OfOne(_) => {
                self.note_whole_use(outputs, context.span);
                None
            }
        }
    }

    fn splat(&mut self, splat: &Splat, expr: &Expr) -> Option<Outputs> {
        // A splat takes a single object for a list of one.
        let item = self.follow(&splat.source, Some(expr)).map(|outputs| Outputs::OfOne(outputs.module()));
        if let ExprKind::Access(access) = &splat.each.kind
            && matches!(access.source.kind, ExprKind::SplatItem)
        {
            self.note_instance_attribute(splat.source.span, access.steps.first());
        }
        self.loop_variables.push((SPLAT_ITEM.into(), item));
        let each = self.follow(&splat.each, None);
        self.loop_variables.pop();
        Some(Outputs::OfEach(each?.module()))
    }

    fn call(&mut self, call: &Call, expr: &Expr) -> Option<Outputs> {
        let (collection, others) = call.arguments.split_first()?;
        for argument in others {
            self.operand(argument, Some(expr));
        }
        match call.name.as_str() {
            "one" | "element" => self.element_of(collection, expr),
            "values" => Some(Outputs::OfEach(self.element_of(collection, expr)?.module())),
            "length" | "keys" => {
                self.element_of(collection, expr);
                None
            }
            _ => {
                self.operand(collection, Some(expr));
                None
            }
        }
    }

    fn comprehension(&mut self, comprehension: &For, expr: &Expr) -> Option<Outputs> {
        let element = self.element_of(&comprehension.collection, expr);
        let outer_loops = self.loop_variables.len();
        self.loop_variables.extend(comprehension.key_variable.clone().map(|name| (name, None)));
        self.loop_variables.push((comprehension.value_variable.clone(), element));
        for child in comprehension.key.iter().chain(&comprehension.condition) {
            self.operand(child, Some(expr));
        }
        let value = self.follow(&comprehension.value, Some(expr));
        self.loop_variables.truncate(outer_loops);
        match value? {
            Outputs::OfOne(module) if !comprehension.group => Some(Outputs::OfEach(module)),
            nested => {
                self.note_whole_use(nested, expr.span);
                None
            }
        }
    }

    /// `None` if no loop around the current place has this variable.
    fn loop_variable(&self, name: &str) -> Option<Option<Outputs>> {
        self.loop_variables.iter().rfind(|(declared, _)| declared == name).map(|(_, outputs)| *outputs)
    }

    fn traversal(&mut self, traversal: &Traversal, context: Option<&Expr>) -> Option<Outputs> {
        if let Some(outputs) = self.loop_variable(&traversal.root) {
            return self.steps(outputs?, &traversal.steps);
        }
        let parse = if self.runs.is_some() { Reference::parse_in_test } else { Reference::parse };
        let name = match parse(traversal).ok()?.subject {
            Subject::Variable(name) => Name::Variable(name),
            Subject::Local(name) => Name::Local(name),
            Subject::Output(name) => Name::Output(name),
            Subject::Module { call, .. } => Name::Call(call),
            Subject::Resource { name, .. } => Name::Resource(name),
            Subject::Run(run) => {
                let (_, module) = self.runs.as_ref()?.iter().find(|(name, _)| *name == run)?;
                return self.steps(Outputs::OfOne((*module)?), &traversal.steps[1..]);
            }
            _ => return None,
        };
        let has_mode = matches!(&name, Name::Resource(resource) if resource.mode.keyword() == traversal.root);
        let (spelt, rest) = traversal.steps.split_at_checked(if has_mode { 2 } else { 1 })?;
        let start = traversal.root_span.start;
        let written = Written { start, last_step: spelt.last()?.span, next_step: rest.first(), context };
        self.note_use(Symbol { module: self.module, name: name.clone() }, &written, Role::Value);
        if let [Step { kind: StepKind::Index(_), .. }, step, ..] = rest {
            self.note_instance_attribute(Span { start, ..written.last_step }, Some(step));
        }

        let Name::Call(call) = name else { return None };
        self.steps(self.outputs_of(&call)?, rest)
    }

    fn outputs_of(&self, call: &Str) -> Option<Outputs> {
        let callee = self.index.callee(self.module, call)?;
        let is_keyed = self.index.module(self.module).calls.get(call)?.repetition.is_keyed();
        Some(if is_keyed { Outputs::OfEach(callee) } else { Outputs::OfOne(callee) })
    }

    /// Notes the output that `steps` lead to. If they end before they name one, gives what they lead to.
    fn steps(&mut self, outputs: Outputs, steps: &[Step]) -> Option<Outputs> {
        let Some((step, rest)) = steps.split_first() else { return Some(outputs) };
        match (outputs, &step.kind) {
            (Outputs::OfEach(module), _) => return self.steps(Outputs::OfOne(module), rest),
            (Outputs::OfOne(module), StepKind::Attribute(name)) => {
                let start = step.span.start + 1;
                let written = Written { start, last_step: step.span, next_step: rest.first(), context: None };
                self.note_use(Symbol { module, name: Name::Output(name.clone()) }, &written, Role::Value);
            }
            (Outputs::OfOne(module), StepKind::Index(key)) => {
                // The name is between `["` and `"]`.
                let last_step = Span { end: step.span.end.saturating_sub(2), ..step.span };
                let written = Written { start: step.span.start + 2, last_step, next_step: rest.first(), context: None };
                self.note_use(Symbol { module, name: Name::Output(key.as_string()?.clone()) }, &written, Role::Value);
            }
        }
        None
    }
}
