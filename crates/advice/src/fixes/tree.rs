//! Small questions about syntax trees, which several fixes ask.

use oxisol_syntax::{Attribute, Block, Expr, ExprKind, Span, Traversal};
use oxisol_value::Str;

/// Calls `visit` on each argument in a block of the native syntax, with the blocks that lead to it, `block` first.
pub fn visit_arguments<'a>(block: &'a Block, visit: &mut impl FnMut(&[&'a Block], &'a Attribute)) {
    let mut path = Vec::new();
    let mut pending = vec![(0, block)];
    while let Some((depth, block)) = pending.pop() {
        let Some(content) = block.body.as_native() else { continue };
        path.truncate(depth);
        path.push(block);
        for attribute in &content.attributes {
            visit(&path, attribute);
        }
        pending.extend(content.blocks.iter().rev().map(|inner| (depth + 1, inner)));
    }
}

/// A path of nested blocks without the `content` of each `dynamic` block, which no schema knows.
pub(super) fn without_content<'b>(blocks: &[&'b Block]) -> impl Iterator<Item = &'b Block> {
    (0..blocks.len()).filter(|depth| *depth == 0 || blocks[depth - 1].kind != "dynamic").map(|depth| blocks[depth])
}

pub(super) fn between_braces(block: &Block) -> Span {
    Span { start: block.body.span.start + 1, end: block.body.span.end - 1, ..block.span }
}

/// The argument of a call of one of `functions`.
pub fn sole_argument<'e>(expr: &'e Expr, functions: &[&str]) -> Option<&'e Expr> {
    let ExprKind::Call(call) = &expr.kind else { return None };
    match &call.arguments[..] {
        [only] if functions.contains(&call.name.as_str()) && !call.expand_last => Some(only),
        _ => None,
    }
}

/// The root of a traversal, and its first `steps`.
pub(super) fn head(traversal: &Traversal, steps: usize) -> Span {
    match traversal.steps.iter().take(steps).next_back() {
        Some(last) => traversal.root_span.to(last.span),
        None => traversal.root_span,
    }
}

pub(super) fn step_name(traversal: &Traversal, position: usize) -> Option<&str> {
    traversal.steps.get(position)?.as_attribute().map(Str::as_str)
}
