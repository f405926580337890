//! Finds the elements for which a condition such as `alltrue([for rule in var.rules : rule.port > 0])` is false.

use oxisol_syntax::{BinaryOperator, Diagnostic, Expr, ExprKind, For};
use oxisol_value::{Type, Value, View, convert, go_quote};

use super::{evaluate, for_each_entry, with_values};
use crate::{Binding, Scope};

const MOST_NAMED: usize = 5;

/// For a `condition` that is false: gives `diagnostic` a hint that names the elements at fault, if there are any.
pub fn with_failed_elements(diagnostic: Diagnostic, condition: &Expr, scope: &dyn Scope) -> Diagnostic {
    let mut search = Search::default();
    search.condition(condition, scope);
    if search.lines.is_empty() {
        return diagnostic;
    }
    if search.count > MOST_NAMED {
        search.lines.push(format!("and {} more", search.count - MOST_NAMED));
    }
    diagnostic.hint(format!("the condition is false for:\n  {}", search.lines.join("\n  ")))
}

#[derive(Default)]
struct Search<'e> {
    /// The element of each loop around the place that is looked at, and those loops.
    trail: Vec<(String, &'e For)>,
    lines: Vec<String>,
    count: usize,
}

impl<'e> Search<'e> {
    /// `expr` is false.
    fn condition(&mut self, expr: &'e Expr, scope: &dyn Scope) {
        match &expr.kind {
            ExprKind::Parentheses(inner) | ExprKind::Interpolation(inner) => self.condition(inner, scope),
            ExprKind::JsonString(string) => self.condition(&string.template, scope),
            ExprKind::Binary(binary) if matches!(binary.operator, BinaryOperator::And | BinaryOperator::Or) => {
                for side in [&binary.left, &binary.right] {
                    if truth(side, scope) == Some(false) {
                        self.condition(side, scope);
                    }
                }
            }
            ExprKind::Conditional(conditional) if let Some(holds) = truth(&conditional.condition, scope) => {
                self.condition(if holds { &conditional.if_true } else { &conditional.if_false }, scope);
            }
            ExprKind::Call(call) if let Some(first) = call.arguments.first() => match call.name.as_str() {
                "alltrue" => self.list(first, scope),
                "try" if truth(first, scope) == Some(false) => self.condition(first, scope),
                _ => {}
            },
            _ => {}
        }
    }

    /// `expr` gives a list of conditions, or lists of those that are flattened.
    fn list(&mut self, expr: &'e Expr, scope: &dyn Scope) {
        match &expr.kind {
            ExprKind::Parentheses(inner) => self.list(inner, scope),
            ExprKind::Call(call) if matches!(call.name.as_str(), "flatten" | "concat") => {
                for argument in call.arguments.iter() {
                    self.list(argument, scope);
                }
            }
            ExprKind::Tuple(items) => {
                for item in items.iter() {
                    self.item(item, scope);
                }
            }
            ExprKind::For(comprehension) if comprehension.key.is_none() => self.rounds(comprehension, scope),
            _ => {}
        }
    }

    fn rounds(&mut self, comprehension: &'e For, scope: &dyn Scope) {
        // Nothing of a sensitive collection may be shown, not even its keys.
        let collection = evaluate(&comprehension.collection, scope).ok();
        let Some(collection) = collection.filter(|collection| collection.marks().is_empty()) else { return };
        for (key, value) in for_each_entry(&collection) {
            let with_value = Binding { parent: scope, name: &comprehension.value_variable, value: value.clone() };
            let key_name = comprehension.key_variable.as_deref().unwrap_or_default();
            let round = Binding { parent: &with_value, name: key_name, value: key.clone() };
            if comprehension.condition.as_ref().is_none_or(|filter| truth(filter, &round) == Some(true)) {
                self.trail.push((element_name(&comprehension.collection, &collection, &key), comprehension));
                self.item(&comprehension.value, &round);
                self.trail.pop();
            }
        }
    }

    /// `expr` is one condition in a list, or a list that is flattened into it.
    fn item(&mut self, expr: &'e Expr, scope: &dyn Scope) {
        let Ok(value) = evaluate(expr, scope) else { return };
        if value.elements().is_some() {
            return self.list(expr, scope);
        }
        // `alltrue` takes a null for false.
        if !value.is_null() && as_bool(&value) != Some(false) {
            return;
        }
        let earlier = self.count;
        self.condition(expr, scope);
        if self.count == earlier && !self.trail.is_empty() {
            self.blame(expr, scope);
        }
    }

    /// Notes the innermost element of the trail, with the parts of the elements that `expr` looks at.
    fn blame(&mut self, expr: &Expr, scope: &dyn Scope) {
        self.count += 1;
        if self.count > MOST_NAMED {
            return;
        }
        let is_of_loop = |reference: &str| {
            let root = reference.split(['.', '[']).next();
            let mut loops = self.trail.iter().map(|(_, comprehension)| comprehension);
            loops.any(|it| root == Some(&it.value_variable) || root == it.key_variable.as_deref())
        };
        let involved = with_values(Diagnostic::error("", ""), expr, scope);
        let values = involved.values.iter().filter(|value| is_of_loop(&value.reference));
        let values: Vec<_> = values.map(|value| format!("{} {}", value.reference, value.statement)).collect();
        let mut line = self.trail.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", then ");
        if !values.is_empty() {
            line += &format!(", where {}", values.join(" and "));
        }
        self.lines.push(line);
    }
}

/// `None` for a secret too, which the choice of a branch or an element would give away.
fn truth(expr: &Expr, scope: &dyn Scope) -> Option<bool> {
    as_bool(&evaluate(expr, scope).ok().filter(|value| value.marks().is_empty())?)
}

fn as_bool(value: &Value) -> Option<bool> {
    convert(value, &Type::Bool).ok()?.as_bool()
}

/// Such as `var.rules["ssh"]`.
fn element_name(expr: &Expr, collection: &Value, key: &Value) -> String {
    let key = match key.view() {
        View::String(name) => go_quote(name),
        View::Number(index) => index.to_string(),
        _ => String::new(),
    };
    match (&expr.kind, collection.view()) {
        (ExprKind::Traversal(traversal), View::Set(_)) => format!("an element of {traversal}"),
        (_, View::Set(_)) => "an element".to_owned(),
        (ExprKind::Traversal(traversal), _) => format!("{traversal}[{key}]"),
        _ => format!("element [{key}]"),
    }
}
