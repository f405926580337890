//! Attempts at the parts of variables and outputs, through which a cycle group passes from one module to another.
//!
//! One element of such a value can often be had without the others, as with a local value. But a type constraint
//! converts the value as a whole, and a condition judges it as a whole, so those set limits.

use oxisol_lang::{TypeConstraint, evaluate_part, evaluate_shape};
use oxisol_model::InstanceKey;
use oxisol_syntax::Expr;
use oxisol_value::{Marks, Type, Value, View};

use super::part::Selection;
use super::{references, request, trial};
use crate::graph::{NodeId, NodeKind};
use crate::schedule::Outcome;
use crate::walk::variables::VariableEvaluator;
use crate::walk::{ModuleInstanceId, ModuleScope, Walk, outputs};

/// What a variable or an output makes its value from.
#[derive(Clone, Copy)]
struct Definition<'w> {
    id: NodeId,
    /// The instance of the module that declares it.
    scope: ModuleScope<'w>,
    /// For a variable, this is the argument in the module's call, if there is one.
    expr: Option<&'w Expr>,
    /// For a variable, this is the scope of the module's call.
    expr_scope: ModuleScope<'w>,
    constraint: Option<&'w TypeConstraint>,
    marks: Marks,
    /// It has conditions or a `depends_on`, which must be dealt with before any of it is used.
    is_needed_whole: bool,
}

pub(super) fn shape(walk: &Walk<'_>, id: NodeId, module_instance: ModuleInstanceId) -> Option<Value> {
    let definition = Definition::of(walk, id, module_instance)?;
    let unknown = || Value::unknown(definition.ty().without_optional());
    Some(definition.known_shape().unwrap_or_else(unknown).with_marks(definition.marks))
}

/// The element at `keys`, or a larger part of the value.
pub(super) fn value(
    walk: &Walk<'_>,
    id: NodeId,
    module_instance: ModuleInstanceId,
    keys: &[InstanceKey],
) -> Option<Outcome<Selection>> {
    let mut definition = Definition::of(walk, id, module_instance)?;
    let node = &walk.graph.nodes[id];
    let call = walk.graph.symbols[node.module].call;

    // If the call was expanded from the shape of its `for_each`, the scope of its arguments lacks the real
    // `each.value`.
    let each;
    if matches!(node.kind, NodeKind::Variable(_))
        && walk.cycle_groups.is_open(call)
        && let Some(caller) = definition.scope.caller()
    {
        let position = module_instance - walk.modules.callees(node.module, caller.module_instance).start;
        each = request::each(walk, call, caller.module_instance, position)?;
        definition.expr_scope = caller.with_each(&each);
    }
    trial::depends_on_of_module_calls(definition.scope);
    if keys.is_empty() { Some(definition.whole()?.map(Selection::whole)) } else { Some(Ok(definition.element(keys)?)) }
}

impl<'w> Definition<'w> {
    fn of(walk: &'w Walk<'w>, id: NodeId, module_instance: ModuleInstanceId) -> Option<Self> {
        let node = &walk.graph.nodes[id];
        let scope = request::scope(walk, node.module, module_instance)?;
        match &node.kind {
            NodeKind::Variable(variable) => {
                let argument = walk.engine.config.call(node.module).and_then(|call| call.arguments.get(&variable.name));
                Some(Self {
                    id,
                    scope,
                    expr: argument.map(|argument| &argument.expr),
                    expr_scope: scope.caller().unwrap_or(scope),
                    constraint: Some(&variable.constraint),
                    marks: variable.marks(),
                    is_needed_whole: !variable.validations.is_empty(),
                })
            }
            NodeKind::Output(output) => Some(Self {
                id,
                scope,
                expr: Some(&output.expr),
                expr_scope: scope,
                constraint: output.constraint.as_ref(),
                marks: Marks::declared(output.sensitive, output.ephemeral),
                is_needed_whole: !output.preconditions.is_empty() || !output.depends_on.is_empty(),
            }),
            _ => None,
        }
    }

    fn ty(&self) -> &'w Type {
        self.constraint.map_or(&Type::Dynamic, TypeConstraint::ty)
    }

    /// `None` if the expression tells no more than the declared type does.
    fn known_shape(&self) -> Option<Value> {
        if self.expr_scope.overridden_outputs().is_some() {
            return None;
        }
        let mut shape = evaluate_shape(self.expr?, &self.expr_scope).ok()?;
        if let Some(constraint) = self.constraint {
            shape = constraint.apply(&shape).ok()?;
        }
        // A default may take the place of a null.
        if shape.is_null() { None } else { Some(shape) }
    }

    /// Tries every expression, and once nothing is missing, evaluates the node as it would be outside a group.
    fn whole(&self) -> Option<Outcome<Value>> {
        let Self { id, scope, .. } = *self;
        let walk = scope.walk;
        if let Some(expr) = self.expr {
            trial::expression(expr, self.expr_scope);
        }
        match &walk.graph.nodes[id].kind {
            NodeKind::Variable(variable) => {
                trial::conditions(&variable.validations, scope.with_own_value(id, &Value::dynamic()));
                request::ensure_nothing_missing(walk)?;
                let mut evaluator = VariableEvaluator::new(walk, id, variable);
                Some(walk.evaluate_in(id, scope, |scope| evaluator.evaluate(scope, Some(self.expr_scope))))
            }
            NodeKind::Output(output) => {
                trial::conditions(&output.preconditions, scope);
                for traversal in &output.depends_on {
                    references::depend_on(scope, traversal, None);
                }
                request::ensure_nothing_missing(walk)?;
                Some(walk.evaluate_in(id, scope, |scope| outputs::evaluate_one(id, output, scope)))
            }
            _ => None,
        }
    }

    /// The element alone where that is safe, and otherwise the whole value. There is at least one key.
    fn element(&self, keys: &[InstanceKey]) -> Option<Selection> {
        let walk = self.scope.walk;
        let shape = request::shape(walk, self.id, self.scope.module_instance)?;
        let has_key = has_key(&shape, &keys[0]);
        // The shape is enough for the evaluator to report the missing key, or for `try` to catch it.
        if has_key == Some(false) {
            return Some(Selection::whole(shape));
        }
        if has_key == Some(true)
            && !self.is_needed_whole
            && converts_elements_separately(self.ty())
            && let Some(expr) = self.expr
        {
            // A constraint must see a whole element, for example to fill in its optional attributes.
            let usable_keys = if self.ty().is_dynamic() { keys } else { &keys[..1] };
            let usable_keys: Vec<_> = usable_keys.iter().filter_map(InstanceKey::to_value).collect();
            let selected = evaluate_part(expr, &usable_keys, &self.expr_scope);
            request::ensure_nothing_missing(walk)?;
            // After an error, the attempt at the whole value reports it.
            if let Ok((element, keys_used @ 1..)) = selected
                && let Some(element) = self.convert_element(element)
            {
                return Some(Selection { value: element.with_marks(shape.marks()), keys_used });
            }
        }
        request::whole_value(walk, self.id, self.scope.module_instance).map(Selection::whole)
    }

    /// Converts an element as the constraint on the whole would, by applying that to a collection of just this one.
    fn convert_element(&self, element: Value) -> Option<Value> {
        let collection = match self.ty() {
            Type::Dynamic => return Some(element),
            Type::Map(_) => Value::object([("", element)]),
            _ => Value::tuple(vec![element]),
        };
        self.constraint?.apply(&collection).ok()?.children().first().cloned()
    }
}

/// `None` if the shape does not tell.
fn has_key(shape: &Value, key: &InstanceKey) -> Option<bool> {
    match (shape.view(), key) {
        (View::Map(entries) | View::Object(entries), InstanceKey::Name(name)) => Some(entries.get(name).is_some()),
        (View::List(items) | View::Tuple(items), InstanceKey::Index(index)) => {
            Some((0..items.len() as i64).contains(index))
        }
        _ => None,
    }
}

/// With `map(any)`, for example, all elements together decide the type of each.
fn converts_elements_separately(ty: &Type) -> bool {
    match ty {
        Type::Dynamic => true,
        Type::Map(_) | Type::List(_) => !ty.has_dynamic(),
        _ => false,
    }
}
