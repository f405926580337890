//! What a value would look like, where there is none.
//!
//! Loops are often written while their collections are empty or unknown: a variable defaults to `{}`, or a filter lets
//! nothing through. The attributes of an element can still be told from the declared types and from the expressions.

use std::sync::Arc;

use oxisol_config::{Reference, Repetition, Subject};
use oxisol_lang::{evaluate, for_each_entry};
use oxisol_model::InstanceKey;
use oxisol_syntax::{Call, Expr, ExprKind, For, ObjectItem, Step, StepKind, Traversal};
use oxisol_value::{Str, Type, Value};

use super::Instance;

/// Local values may refer to each other in circles, and each branch of a condition is followed.
const MOST_EXPRESSIONS: usize = 200;

/// The functions whose result has the shape of an argument, or whose result's elements have that of its elements.
const SHAPE_KEEPERS: [&str; 10] =
    ["coalesce", "coalescelist", "concat", "distinct", "reverse", "tolist", "tomap", "toset", "try", "values"];

impl Instance<'_> {
    /// The value of `expr` if that shows a shape, or else a sample that does. It keeps its marks.
    pub(crate) fn shape(&self, expr: &Expr) -> Value {
        Search { expressions_left: MOST_EXPRESSIONS }.shape(expr, self)
    }
}

fn has_shape(value: &Value) -> bool {
    match value.ty() {
        Type::Dynamic => false,
        Type::Tuple(elements) => !elements.is_empty(),
        Type::Object(attributes) => !attributes.is_empty(),
        other => other.element().is_none_or(|element| !element.is_dynamic()),
    }
}

/// The first element of a collection, or an unknown of the type that it would have.
pub(crate) fn element_of(collection: &Value) -> Value {
    let declared = || match collection.ty() {
        Type::Tuple(elements) => elements.first().cloned(),
        Type::Object(attributes) => attributes.types().first().cloned(),
        other => other.element().cloned(),
    };
    let first = for_each_entry(collection).next().map(|(_, element)| element.clone());
    first.unwrap_or_else(|| Value::unknown(declared().unwrap_or(Type::Dynamic))).with_marks(collection.marks())
}

fn after_step(value: Value, step: &Step) -> Value {
    let name = match &step.kind {
        StepKind::Attribute(name) => Some(name),
        StepKind::Index(key) => key.as_string(),
    };
    let part = name.and_then(|name| {
        let declared = || value.ty().attribute(name).cloned().map(Value::unknown);
        value.get(name).cloned().or_else(declared)
    });
    match part {
        Some(part) => part.with_marks(value.marks()),
        None if step.as_attribute().is_some() && value.ty().as_object().is_some() => Value::dynamic(),
        None => element_of(&value),
    }
}

/// The attributes of all parts, or else the shape of the first part that has one, such as a map.
fn merged(parts: Vec<Value>) -> Value {
    let attributes: Vec<_> = parts.iter().flat_map(attributes_of).collect();
    if attributes.is_empty() {
        return parts.into_iter().find(has_shape).unwrap_or_else(Value::dynamic);
    }
    Value::object(attributes).with_marks(parts.iter().map(Value::marks).collect())
}

/// Those of a map or an object, or unknowns for those of its type. They do not have the marks of the whole.
pub(crate) fn attributes_of(value: &Value) -> Vec<(Str, Value)> {
    if let Some(entries) = value.entries() {
        return entries.iter().map(|(name, part)| (name.clone(), part.clone())).collect();
    }
    let declared = value.ty().as_object().into_iter().flat_map(|object| object.iter());
    declared.map(|(name, ty)| (name.clone(), Value::unknown(ty.clone()))).collect()
}

struct Search {
    expressions_left: usize,
}

impl Search {
    fn shape(&mut self, expr: &Expr, scope: &Instance<'_>) -> Value {
        if self.expressions_left == 0 {
            return Value::dynamic();
        }
        self.expressions_left -= 1;
        let evaluated = evaluate(expr, scope).unwrap_or_else(|_| Value::dynamic());
        if has_shape(&evaluated) {
            return evaluated;
        }
        let sample = match &expr.kind {
            ExprKind::Traversal(traversal) => self.of_traversal(traversal, scope),
            ExprKind::Access(access) => access.steps.iter().fold(self.shape(&access.source, scope), after_step),
            ExprKind::Index(index) => element_of(&self.shape(&index.collection, scope)),
            ExprKind::Splat(splat) if matches!(splat.each.kind, ExprKind::SplatItem) => {
                self.shape(&splat.source, scope)
            }
            ExprKind::Parentheses(inner) | ExprKind::Interpolation(inner) => self.shape(inner, scope),
            ExprKind::Tuple(items) => Value::tuple(vec![self.first_of(items.iter(), scope)]),
            ExprKind::Conditional(it) => self.first_of([&it.if_true, &it.if_false], scope),
            ExprKind::Object(items) => self.of_object(items, scope),
            ExprKind::Call(call) => self.of_call(call, scope),
            ExprKind::For(it) => self.of_for(it, scope),
            _ => Value::dynamic(),
        };
        sample.with_marks(evaluated.marks())
    }

    fn first_of<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>, scope: &Instance<'_>) -> Value {
        exprs.into_iter().map(|expr| self.shape(expr, scope)).find(has_shape).unwrap_or_else(Value::dynamic)
    }

    /// For an object of which some value fails, as one does that looks into a sample.
    fn of_object(&mut self, items: &[ObjectItem], scope: &Instance<'_>) -> Value {
        let mut attributes = Vec::new();
        for item in items {
            let key = evaluate(&item.key, scope).unwrap_or_default();
            if let Some(name) = key.as_string()
                && key.marks().is_empty()
            {
                attributes.push((name.clone(), self.shape(&item.value, scope)));
            }
        }
        Value::object(attributes)
    }

    fn of_call(&mut self, call: &Call, scope: &Instance<'_>) -> Value {
        match call.name.as_str() {
            "flatten" => {
                let mut element = self.first_of(&call.arguments, scope);
                while element.ty().is_sequence() {
                    element = element_of(&element);
                }
                Value::tuple(vec![element])
            }
            "merge" => {
                let mut parts: Vec<_> = call.arguments.iter().map(|argument| self.shape(argument, scope)).collect();
                if call.expand_last
                    && let Some(list) = parts.last_mut()
                {
                    *list = element_of(list);
                }
                merged(parts)
            }
            name if SHAPE_KEEPERS.contains(&name) => self.first_of(&call.arguments, scope),
            _ => Value::dynamic(),
        }
    }

    /// One element, whatever the loop's condition says.
    fn of_for(&mut self, it: &For, scope: &Instance<'_>) -> Value {
        let element = element_of(&self.shape(&it.collection, scope));
        let inner = scope.with_loop_variables(it.key_variable.as_ref(), &it.value_variable, Value::dynamic(), element);
        let value = self.shape(&it.value, &inner);
        Value::tuple(vec![if it.group { Value::tuple(vec![value]) } else { value }])
    }

    fn of_traversal(&mut self, traversal: &Traversal, scope: &Instance<'_>) -> Value {
        let is_bound = scope.names().any(|name| *name == traversal.root);
        if !is_bound
            && let Ok(reference) = Reference::parse(traversal)
            && reference.steps == traversal.steps.len()
            && let Some(declared) = self.of_declaration(&reference.subject, scope)
        {
            return declared;
        }
        let Some((last, earlier)) = traversal.steps.split_last() else { return Value::dynamic() };
        let shorter = Traversal { steps: earlier.to_vec(), ..traversal.clone() };
        let span = shorter.span();
        after_step(self.shape(&Expr::new(ExprKind::Traversal(Arc::new(shorter)), span), scope), last)
    }

    fn of_declaration(&mut self, subject: &Subject, scope: &Instance<'_>) -> Option<Value> {
        let graph = scope.module.evaluation().graph();
        let node = &graph.config().modules[scope.module.module()];
        let repeated =
            |one: Value, repetition: &Repetition| if repetition.is_keyed() { Value::tuple(vec![one]) } else { one };
        match subject {
            Subject::Local(name) => Some(self.shape(&node.module.locals.get(name)?.expr, &scope.top_level())),
            Subject::Variable(name) => {
                let variable = node.module.variables.get(name)?;
                Some(Value::unknown(variable.constraint.ty().without_optional()).with_marks(variable.marks()))
            }
            Subject::Resource { name, key: InstanceKey::None } => {
                let block = graph.block(graph.block_named(scope.module.module(), name)?)?;
                Some(repeated(Value::unknown(block.schema.block.ty().clone()), &block.config.repetition))
            }
            Subject::Module { call, key: InstanceKey::None, output: None } => {
                let outputs = graph.outputs(*node.children.get(call)?).map(|(name, _)| (name, Value::dynamic()));
                Some(repeated(Value::object(outputs), &node.module.calls.get(call)?.repetition))
            }
            _ => None,
        }
    }
}
