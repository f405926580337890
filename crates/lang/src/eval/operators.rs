//! Unary and binary operators.

use std::cmp::Ordering;

use oxisol_syntax::{Binary, BinaryOperator, Diagnostic, Expr, UnaryOperator};
use oxisol_value::{Bound, Type, Value};

use super::{Evaluator, Failed, Outcome, Refusal};

const OPERAND: Refusal = Refusal { of_null: "Operation failed", of_type: "Invalid operand" };

impl<'a> Evaluator<'a> {
    pub(super) fn unary(&mut self, operator: UnaryOperator, operand: &'a Expr) -> Outcome {
        let ty = if operator == UnaryOperator::Not { Type::Bool } else { Type::Number };
        let value = self.eval(operand).and_then(|value| self.require(value, &ty, operand, &OPERAND, "The operand"));
        let value = value.map_err(|failure| failure.standing_in(ty.clone()))?;
        let result = match (value.as_bool(), value.as_number()) {
            (Some(truth), _) => (!truth).into(),
            (_, Some(number)) => number.negate().into(),
            _ => Value::unknown(ty).not_null(),
        };
        Ok(result.with_marks(value.marks()))
    }

    pub(super) fn binary(&mut self, binary: &'a Binary, expr: &Expr) -> Outcome {
        use BinaryOperator::*;
        let (outcome, ty) = match binary.operator {
            Or => (self.logical(binary, true), Type::Bool),
            And => (self.logical(binary, false), Type::Bool),
            Equal | NotEqual => (self.equality(binary), Type::Bool),
            Less => (self.comparison(binary, Ordering::Less, false), Type::Bool),
            LessOrEqual => (self.comparison(binary, Ordering::Less, true), Type::Bool),
            Greater => (self.comparison(binary, Ordering::Greater, false), Type::Bool),
            GreaterOrEqual => (self.comparison(binary, Ordering::Greater, true), Type::Bool),
            Add | Subtract | Multiply | Divide | Modulo => (self.arithmetic(binary, expr), Type::Number),
        };
        outcome.map_err(|failure| failure.standing_in(ty))
    }

    /// `||` if `deciding` is true, else `&&`. An operand that decides the result, on either side, discards the other's
    /// errors, though not its marks or a wrong type. A null counts as false where that decides.
    fn logical(&mut self, binary: &'a Binary, deciding: bool) -> Outcome {
        let mut left_failed = Failed::default();
        let mut right_failed = Failed::default();
        let left = left_failed.absorb(self.quietly(&binary.left))?;
        let right = right_failed.absorb(self.quietly(&binary.right))?;
        let left = self.operand(left, &binary.left, left_failed)?;
        let right = self.operand(right, &binary.right, right_failed)?;
        let decides = |value: &Value| value.is_known() && value.as_bool().unwrap_or(false) == deciding;
        let (result, counts_left, counts_right) = if decides(&left) {
            (deciding.into(), true, false)
        } else if decides(&right) {
            (deciding.into(), false, true)
        } else if !left.is_known() {
            (Value::unknown(Type::Bool).not_null(), true, false)
        } else if !right.is_known() {
            (Value::unknown(Type::Bool).not_null(), false, true)
        } else {
            self.require(left.clone(), &Type::Bool, &binary.left, &OPERAND, "The left operand")?;
            self.require(right.clone(), &Type::Bool, &binary.right, &OPERAND, "The right operand")?;
            ((!deciding).into(), true, true)
        };
        if counts_left {
            self.report(&binary.left, left_failed)?;
        }
        if counts_right {
            self.report(&binary.right, right_failed)?;
        }
        Ok(result.with_marks(left.marks() | right.marks()))
    }

    fn operand(&mut self, value: Value, expr: &'a Expr, failed: Failed) -> Outcome {
        let converted = self.coerce(value, &Type::Bool, expr, OPERAND.of_type, "The operand");
        if converted.is_err() {
            self.report(expr, failed)?;
        }
        converted
    }

    /// Fails if `expr`, which was evaluated quietly, did.
    pub(super) fn report(&mut self, expr: &'a Expr, failed: Failed) -> Outcome<()> {
        if !failed.0 {
            return Ok(());
        }
        if !self.quiet {
            self.eval(expr)?;
        }
        Err(self.fail_in(expr, || Diagnostic::error("Invalid expression", "This fails only some of the time.")))
    }

    fn operands(&mut self, binary: &'a Binary) -> Outcome<(Value, Value)> {
        let mut failed = Failed::default();
        let left = failed.absorb(self.eval(&binary.left))?;
        let right = self.eval(&binary.right)?;
        Ok((failed.finish(left)?, right))
    }

    fn numbers(&mut self, binary: &'a Binary) -> Outcome<(Value, Value)> {
        let (left, right) = self.operands(binary)?;
        let left = self.require(left, &Type::Number, &binary.left, &OPERAND, "The left operand")?;
        Ok((left, self.require(right, &Type::Number, &binary.right, &OPERAND, "The right operand")?))
    }

    fn equality(&mut self, binary: &'a Binary) -> Outcome {
        let (left, right) = self.operands(binary)?;
        let result = left.known_equals(&right).map(|equal| equal == (binary.operator == BinaryOperator::Equal));
        // Whether a value is null says nothing about what it holds. Terraform still marks the result for that.
        let ignores_contents = self.follows_opentofu && (left.is_null() || right.is_null());
        let marks =
            if ignores_contents { left.marks() | right.marks() } else { left.deep_marks() | right.deep_marks() };
        Ok(truth(result).with_marks(marks))
    }

    fn comparison(&mut self, binary: &'a Binary, wanted: Ordering, or_equal: bool) -> Outcome {
        let (left, right) = self.numbers(binary)?;
        let strictly = order(&left, &right).map(|order| order == wanted);
        let equal = if or_equal && strictly != Some(true) { left.known_equals(&right) } else { Some(false) };
        let result = if equal == Some(false) { strictly } else { equal };
        Ok(truth(result).with_marks(left.marks() | right.marks()))
    }

    fn arithmetic(&mut self, binary: &'a Binary, expr: &Expr) -> Outcome {
        let (left, right) = self.numbers(binary)?;
        let marks = left.marks() | right.marks();
        let Some((left, right)) = left.as_number().zip(right.as_number()) else {
            return Ok(Value::unknown(Type::Number).not_null().with_marks(marks));
        };
        let result = match binary.operator {
            BinaryOperator::Add => left.add(right),
            BinaryOperator::Subtract => left.subtract(right),
            BinaryOperator::Multiply => left.multiply(right),
            BinaryOperator::Divide => left.divide(right),
            _ => left.modulo(right),
        };
        result.map(|number| Value::from(number).with_marks(marks)).map_err(|error| {
            let detail = || format!("The operator {} fails here: {error}.", binary.operator.symbol());
            self.fail_in(expr, || Diagnostic::error("Operation failed", detail()))
        })
    }
}

fn truth(known: Option<bool>) -> Value {
    known.map_or_else(|| Value::unknown(Type::Bool).not_null(), Value::from)
}

/// The order of two numbers. For an unknown one, only ranges that do not touch decide it.
fn order(left: &Value, right: &Value) -> Option<Ordering> {
    if let Some((left, right)) = left.as_number().zip(right.as_number()) {
        return Some(left.compare(right));
    }
    let left = left.range();
    let right = right.range();
    let below = |upper: Option<Bound>, lower: Option<Bound>| {
        upper.zip(lower).is_some_and(|(upper, lower)| upper.value.compare(&lower.value).is_lt())
    };
    if below(left.upper, right.lower) {
        Some(Ordering::Less)
    } else {
        below(right.upper, left.lower).then_some(Ordering::Greater)
    }
}
