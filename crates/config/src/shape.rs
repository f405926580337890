//! Readings of an expression by its form, in either syntax.

use std::sync::Arc;

use oxisol_model::{Mode, ResourceName};
use oxisol_syntax::{Diagnostic, Expr, ExprKind, ObjectItem, Span, Step, StepKind, Traversal};
use oxisol_value::{Str, Value};

use crate::{InstanceReference, Selector};

/// The value of an expression with no references and no functions. A JSON string is not a template here.
pub(crate) fn constant(expr: &Expr) -> Result<Value, Diagnostic> {
    oxisol_lang::evaluate_constant(&expr.literal_reading())
}

pub(crate) fn list(expr: &Expr) -> Result<Vec<Expr>, Diagnostic> {
    let error = || Diagnostic::error("Invalid expression", "A list must be written out here, as [a, b].").at(expr.span);
    expr.as_list().map(<[Expr]>::to_vec).ok_or_else(error)
}

pub(crate) fn map(expr: &Expr) -> Result<Vec<ObjectItem>, Diagnostic> {
    let error =
        || Diagnostic::error("Invalid expression", "A map must be written out here, as { a = b }.").at(expr.span);
    expr.as_map().map(<[ObjectItem]>::to_vec).ok_or_else(error)
}

pub(crate) fn traversal(expr: &Expr) -> Result<Arc<Traversal>, Diagnostic> {
    expr.as_traversal().ok_or_else(|| {
        let detail =
            "Only a plain reference can be written here: names, dots and constant keys, with nothing computed.";
        Diagnostic::error("Invalid expression", detail).at(expr.span)
    })
}

/// For an address such as `module.m[*].a.b[*]`, the same without each `[*]`. `None` for any other expression.
pub(crate) fn without_wildcards(expr: &Expr) -> Option<Traversal> {
    let native = expr.native_reading().ok()?;
    let ExprKind::Splat(splat) = &native.kind else { return None };
    let start = splat.source.as_traversal()?;
    let mut steps = start.steps.to_vec();
    // Each further `[*]` nests inside the one before it.
    let mut rest = Some(&splat.each);
    while let Some(each) = rest.take() {
        let mut before_wildcard = each;
        if let ExprKind::Splat(inner) = &each.kind {
            before_wildcard = &inner.source;
            rest = Some(&inner.each);
        }
        match &before_wildcard.kind {
            ExprKind::SplatItem => {}
            ExprKind::Access(access) if matches!(access.source.kind, ExprKind::SplatItem) => {
                steps.extend(access.steps.iter().cloned());
            }
            _ => return None,
        }
    }
    Some(Traversal { steps, ..Traversal::clone(&start) })
}

/// The reference inside a quoted string of the native syntax.
pub(crate) fn unquote(expr: &Expr) -> Option<Traversal> {
    if expr.is_json_string() { None } else { expr.quoted_traversal()?.ok() }
}

/// A name and the steps after it, where keys may be computed: `module.a[each.key].aws_vpc.main`.
pub(crate) struct Chain {
    /// The first is the name.
    pub(crate) selectors: Vec<Selector>,
    span: Span,
}

impl Chain {
    pub(crate) fn read(expr: &Expr) -> Option<Self> {
        let selector = |step: &Step| match &step.kind {
            StepKind::Attribute(name) => Selector::Attribute(name.clone()),
            StepKind::Index(key) => Selector::Index(Expr::literal(key.clone(), step.span)),
        };
        // The tree has the last step at its top, so the selectors are collected backwards.
        let native = expr.native_reading().ok()?;
        let mut current = &native;
        let mut selectors = Vec::new();
        loop {
            match &current.kind {
                ExprKind::Access(access) => {
                    selectors.extend(access.steps.iter().rev().map(selector));
                    current = &access.source;
                }
                ExprKind::Index(index) => {
                    selectors.push(Selector::Index(index.key.clone()));
                    current = &index.collection;
                }
                // The provider named `null` reads as a literal.
                _ => {
                    let traversal = current.as_traversal()?;
                    selectors.extend(traversal.steps.iter().rev().map(selector));
                    selectors.push(Selector::Attribute(traversal.root.clone()));
                    selectors.reverse();
                    return Some(Self { selectors, span: expr.span });
                }
            }
        }
    }

    fn take_name(&mut self) -> Option<Str> {
        let Selector::Attribute(name) = self.selectors.first()?.clone() else { return None };
        self.selectors.remove(0);
        Some(name)
    }

    fn take_key(&mut self) -> Option<Expr> {
        let Selector::Index(key) = self.selectors.first()?.clone() else { return None };
        self.selectors.remove(0);
        Some(key)
    }

    /// Takes the leading module calls, with their keys.
    pub(crate) fn take_calls(&mut self) -> Vec<(Str, Option<Expr>)> {
        let mut calls = Vec::new();
        let mut rest = &self.selectors[..];
        while let [Selector::Attribute(word), Selector::Attribute(name), tail @ ..] = rest
            && word == "module"
        {
            if let [Selector::Index(key), after_key @ ..] = tail {
                calls.push((name.clone(), Some(key.clone())));
                rest = after_key;
            } else {
                calls.push((name.clone(), None));
                rest = tail;
            }
        }
        self.selectors = rest.to_vec();
        calls
    }

    /// The block that the chain starts with, and the steps after it.
    pub(crate) fn into_instance(mut self) -> Option<(InstanceReference, Vec<Selector>)> {
        let first = self.take_name()?;
        let (mode, type_name) = match first.as_str() {
            "var" | "local" | "module" | "count" | "each" | "path" | "self" | "terraform" => return None,
            "resource" => (Mode::Managed, self.take_name()?),
            "data" => (Mode::Data, self.take_name()?),
            "ephemeral" => (Mode::Ephemeral, self.take_name()?),
            "action" => (Mode::Action, self.take_name()?),
            _ => (Mode::Managed, first),
        };
        let name = ResourceName { mode, type_name, name: self.take_name()? };
        Some((InstanceReference { name, key: self.take_key(), span: self.span }, self.selectors))
    }
}
