//! Names for the variables of a suggested loop, taken from the collections that they run over.

use foldhash::HashSet;
use oxisol_syntax::{Block, Expr, ExprKind, Step, is_identifier};

use super::site::Loop;
use super::tree::visit_arguments;

const RESERVED: [&str; 15] = [
    "var",
    "local",
    "module",
    "data",
    "each",
    "count",
    "path",
    "self",
    "terraform",
    "for",
    "in",
    "if",
    "null",
    "true",
    "false",
];

/// Gives out names that neither hide nor are hidden by one that a block uses.
pub struct Names(HashSet<String>);

impl Names {
    pub fn beside(block: &Block) -> Self {
        let mut taken: HashSet<String> = RESERVED.into_iter().map(str::to_owned).collect();
        visit_arguments(block, &mut |blocks, argument| {
            let innermost = blocks.last().and_then(|block| Loop::of(block, blocks.len() - 1));
            taken.extend(innermost.map(|innermost| innermost.name.to_string()));
            argument.expr.walk(&mut |expr| match &expr.kind {
                ExprKind::Traversal(traversal) => {
                    taken.insert(traversal.root.to_string());
                }
                ExprKind::For(comprehension) | ExprKind::TemplateFor(comprehension) => {
                    taken.extend(comprehension.key_variable.as_deref().map(str::to_owned));
                    taken.insert(comprehension.value_variable.to_string());
                }
                _ => {}
            });
        });
        Self(taken)
    }

    pub fn take(&mut self, wanted: &str) -> String {
        let name = free_name(wanted, |name| self.0.contains(name));
        self.0.insert(name.clone());
        name
    }

    /// `role` for `each.value.roles`.
    pub fn element_of(&mut self, collection: &Expr, otherwise: &str) -> String {
        let name = last_name(collection).and_then(singular).filter(|name| !self.0.contains(name));
        self.take(name.as_deref().unwrap_or(otherwise))
    }
}

/// `wanted`, with a number after it if that is taken.
pub fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let numbered = (2..).map(|number| format!("{wanted}_{number}"));
    std::iter::once(wanted.to_owned()).chain(numbered).find(|name| !is_taken(name)).unwrap_or_default()
}

fn last_name(expr: &Expr) -> Option<&str> {
    fn last(steps: &[Step]) -> Option<&str> {
        steps.last()?.as_attribute().map(|name| name.as_str())
    }
    match &expr.kind {
        ExprKind::Traversal(traversal) => last(&traversal.steps),
        ExprKind::Access(access) => last(&access.steps),
        ExprKind::Call(call) if call.arguments.len() == 1 => last_name(&call.arguments[0]),
        ExprKind::For(comprehension) => last_name(&comprehension.collection),
        ExprKind::Parentheses(inner) | ExprKind::Interpolation(inner) => last_name(inner),
        _ => None,
    }
}

fn singular(plural: &str) -> Option<String> {
    const ENDINGS: [(&str, &str); 8] = [
        ("ies", "y"),
        ("sses", "ss"),
        ("ases", "ase"),
        ("xes", "x"),
        ("ches", "ch"),
        ("_list", ""),
        ("_set", ""),
        ("s", ""),
    ];
    // Such as `address`, `status` and `redis`.
    if ["ss", "us", "is"].iter().any(|ending| plural.ends_with(ending)) {
        return None;
    }
    let name = ENDINGS.iter().find_map(|(many, one)| Some(format!("{}{one}", plural.strip_suffix(many)?)))?;
    if is_identifier(&name) { Some(name) } else { None }
}
