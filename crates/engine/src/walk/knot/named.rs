//! The cells of variables and outputs, through which a knot passes from one module to another.

use oxisol_lang::{TypeConstraint, evaluate_part, evaluate_shape};
use oxisol_model::InstanceKey;
use oxisol_syntax::Expr;
use oxisol_value::{Marks, Type, Value, View};

use super::attempt::{try_conditions, try_exprs};
use super::{Found, Piece, WHOLE};
use crate::graph::{Kind, NodeId};
use crate::schedule::Outcome;
use crate::walk::{Place, Walk};

/// What a variable or an output makes its value from.
struct Definition<'w> {
    expr: Option<&'w Expr>,
    constraint: Option<&'w TypeConstraint>,
    marks: Marks,
    /// Nothing has to be checked or awaited before a part of it is used.
    is_divisible: bool,
}

impl Walk<'_> {
    pub(super) fn try_named(&self, id: NodeId, frame: usize, piece: &Piece) -> Option<Outcome<Found>> {
        let module = self.graph.nodes[id].module;
        let place = self.open_place(module, frame)?;
        let is_variable = matches!(self.graph.nodes[id].kind, Kind::Variable(_));
        let caller = self.caller(module, frame).filter(|_| is_variable);
        let Piece::Value(keys) = piece else { return Some(Ok(self.named_shape(id, caller.unwrap_or(place))?.into())) };
        let call = self.graph.symbols[module].call;
        let each;
        let caller = match caller {
            Some(outer) if self.is_open(call) => {
                each = self.open_each(call, outer.frame, frame - self.callees(module, outer.frame).start)?;
                Some(outer.with_each(&each))
            }
            _ => caller,
        };
        self.try_calls_depends_on(place);
        if !keys.is_empty() {
            return self.try_named_part(id, frame, keys, caller.unwrap_or(place));
        }
        try_exprs(self.definition(id)?.expr, caller.unwrap_or(place));
        let value = match &self.graph.nodes[id].kind {
            Kind::Variable(variable) => {
                try_conditions(&variable.validations, place.with_pending(id, &Value::dynamic()));
                self.cells.complete()?;
                self.in_frame(id, place, |place| self.variable_in(id, variable, place, caller, &mut None))
            }
            Kind::Output(output) => {
                try_conditions(&output.preconditions, place);
                output.depends_on.iter().for_each(|named| place.depend_on(named, None));
                self.cells.complete()?;
                self.in_frame(id, place, |place| self.output_in(id, output, place))
            }
            _ => return None,
        };
        Some(value.map(Found::from))
    }

    fn definition(&self, id: NodeId) -> Option<Definition<'_>> {
        let node = &self.graph.nodes[id];
        match &node.kind {
            Kind::Variable(variable) => Some(Definition {
                expr: self
                    .engine
                    .config
                    .call(node.module)
                    .and_then(|call| Some(&call.arguments.get(&variable.name)?.expr)),
                constraint: Some(&variable.constraint),
                marks: variable.marks(),
                is_divisible: variable.validations.is_empty(),
            }),
            Kind::Output(output) => Some(Definition {
                expr: Some(&output.expr),
                constraint: output.constraint.as_ref(),
                marks: Marks::declared(output.sensitive, output.ephemeral),
                is_divisible: output.preconditions.is_empty() && output.depends_on.is_empty(),
            }),
            _ => None,
        }
    }

    fn named_shape(&self, id: NodeId, place: Place<'_>) -> Option<Value> {
        let Definition { expr, constraint, marks, .. } = self.definition(id)?;
        let given =
            expr.filter(|_| place.overridden_outputs().is_none()).and_then(|it| evaluate_shape(it, &place).ok());
        let shape = given.and_then(|given| constraint.map_or(Some(given.clone()), |it| it.apply(&given).ok()));
        let unknown = || Value::unknown(constraint.map_or(Type::Dynamic, |it| it.ty().without_optional()));
        // A default may take the place of a null.
        Some(shape.filter(|shape| !shape.is_null()).unwrap_or_else(unknown).with_marks(marks))
    }

    /// One element, where it is converted as it would be among the others. Otherwise the whole.
    fn try_named_part(
        &self,
        id: NodeId,
        frame: usize,
        keys: &[InstanceKey],
        place: Place<'_>,
    ) -> Option<Outcome<Found>> {
        let Definition { expr, constraint, is_divisible, .. } = self.definition(id)?;
        let shape = self.cells.get(id, frame, Piece::Shape)?.value;
        let ty = constraint.map_or(&Type::Dynamic, TypeConstraint::ty);
        let is_alone = ty.is_dynamic() || matches!(ty, Type::Map(_) | Type::List(_)) && !ty.has_dynamic();
        let exists = match (shape.view(), &keys[0]) {
            (View::Map(entries) | View::Object(entries), InstanceKey::Name(name)) => Some(entries.get(name).is_some()),
            (View::List(items) | View::Tuple(items), InstanceKey::Index(at)) => {
                Some((0..items.len() as i64).contains(at))
            }
            _ => None,
        };
        match (exists, expr) {
            (Some(false), _) => return Some(Ok(shape.into())),
            (Some(true), Some(expr)) if is_divisible && is_alone => {
                let keys: Vec<_> = keys
                    .iter()
                    .take(if ty.is_dynamic() { keys.len() } else { 1 })
                    .filter_map(InstanceKey::to_value)
                    .collect();
                let part = evaluate_part(expr, &keys, &place);
                self.cells.complete()?;
                if let Ok((value, taken @ 1..)) = part
                    && let Some(value) = element_under(constraint.filter(|_| !ty.is_dynamic()), value)
                {
                    return Some(Ok(Found { taken, ..value.with_marks(shape.marks()).into() }));
                }
            }
            _ => {}
        }
        self.cells.get(id, frame, WHOLE).map(Ok)
    }
}

/// An element of a map or a list, as the constraint on the whole converts it.
fn element_under(constraint: Option<&TypeConstraint>, element: Value) -> Option<Value> {
    let Some(constraint) = constraint else { return Some(element) };
    let alone = if matches!(constraint.ty(), Type::Map(_)) {
        Value::object([("", element)])
    } else {
        Value::tuple(vec![element])
    };
    constraint.apply(&alone).ok()?.children().first().cloned()
}
