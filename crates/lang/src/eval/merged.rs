//! One entry of a large `merge` whose arguments change from round to round. Building all of it each time would cost the
//! square of its size, so only the entries with that key are merged.
//!
//! `None` always means that the caller must take the ordinary way, which also reports any error.

use oxisol_syntax::{Call, Expr, ExprKind};
use oxisol_value::{Type, Value, View, convert};

use super::Evaluator;
use crate::functions;
use crate::references::core_name;

impl<'a> Evaluator<'a> {
    #[inline]
    pub(super) fn large_merge(&self, expr: &'a Expr) -> Option<&'a Call> {
        match &expr.kind {
            ExprKind::Call(call) if core_name(&call.name) == "merge" && !call.expand_last && self.varies(&**call) => {
                Some(call)
            }
            _ => None,
        }
    }

    /// A stand-in for the result of `merge`, to be asked for `key` alone.
    pub(super) fn merged_at(&mut self, merge: &'a Call, key: &Value) -> Option<Value> {
        let name = convert(key, &Type::String).ok()?.as_string()?.clone();
        let mut arguments = Vec::with_capacity(merge.arguments.len());
        for argument in &merge.arguments {
            let map = match self.large_merge(argument) {
                Some(inner) => self.merged_at(inner, key)?,
                None => self.quietly(argument).ok()?,
            };
            let entry = map.get(&name).map(|value| (name.clone(), value.clone()));
            arguments.push(match map.view() {
                View::Object(_) => Value::object(entry).with_marks(map.marks()),
                View::Map(_) => Value::map(map.ty().element()?.clone(), entry).with_marks(map.marks()),
                View::Null => map,
                _ => return None,
            });
        }
        self.call_builtin("merge", arguments)
    }

    /// `lookup(merge(...), key, default...)`
    pub(super) fn lookup_in(&mut self, merge: &'a Call, rest: &'a [Expr]) -> Option<Value> {
        let mut arguments = rest.iter().map(|argument| self.quietly(argument).ok()).collect::<Option<Vec<_>>>()?;
        arguments.insert(0, self.merged_at(merge, arguments.first()?)?);
        self.call_builtin("lookup", arguments)
    }

    fn call_builtin(&self, name: &str, arguments: Vec<Value>) -> Option<Value> {
        functions::lookup(name)?.call(arguments, self.scope.runtime()?).ok()
    }
}
