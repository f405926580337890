//! Warns of a misspelt optional attribute. Converting an object drops each attribute that its type lacks, so
//! `deletion_protecton = true` leaves `deletion_protection` at its default, and nothing else would say so.
//!
//! Passing an object with more attributes than a type asks for is common and correct. So an attribute counts only if
//! its name is close to one that the object does not set.

use std::collections::BTreeSet;

use foldhash::HashMap;
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Edit, Expr, ExprKind, Fix, Span, did_you_mean};
use oxisol_value::{Entries, ObjectType, Str, Type, Value};

/// An object that has more attributes than this to spare was made for something else.
const MOST_SPARE: usize = 8;

/// A value that is about to be converted.
pub(crate) struct Given<'a> {
    /// What takes the value, such as `var.db`.
    pub taker: &'a str,
    pub value: &'a Value,
    /// The argument that gives the value. `None` for a variable of the root module.
    pub expr: Option<&'a Expr>,
    pub span: Span,
    /// For a secret: the place to show, since the line of the value may hold the secret itself.
    pub safe_span: Option<Span>,
}

pub(crate) fn warnings(given: &Given<'_>, ty: &Type) -> Diagnostics {
    let mut search = Search::default();
    search.value(given.value, ty);
    let mut warnings = Diagnostics::new();
    for (written, meant) in search.near_misses {
        let key = given.expr.and_then(|expr| key_span(expr, &written));
        // What is written for this argument alone can serve nothing else. An object from elsewhere may.
        if key.is_none() && given.expr.is_some() && !is_slip(&written, meant) {
            continue;
        }
        // The keys of a secret are secret too, unless the configuration spells them out.
        let is_secret = given.safe_span.is_some() && key.is_none();
        let name = if is_secret { "An attribute".to_owned() } else { format!("\"{written}\"") };
        let detail =
            format!("{name} is dropped, because the type of {} lacks it. Did you mean \"{meant}\"?", given.taker);
        let mut warning = Diagnostic::warning("Unknown attribute is ignored", detail)
            .code(Code::MisspeltAttribute)
            .at(given.safe_span.or(key).unwrap_or(given.span));
        // The right name changes what is planned, so a person must choose it.
        warning.fixes.extend(key.map(|key| Fix::guess(format!("write {meant}."), vec![Edit::new(key, meant)])));
        warnings.push(warning);
    }
    warnings
}

#[derive(Default)]
struct Search<'t> {
    /// By the identity of an object type and a name that it lacks. The elements of a large collection mostly have the
    /// same spare attributes, and measuring a name is costly.
    closest: HashMap<(*const ObjectType, Str), Option<&'t str>>,
    /// Each attribute that is dropped, with the unset one that it is close to.
    near_misses: BTreeSet<(Str, &'t str)>,
}

impl<'t> Search<'t> {
    fn value(&mut self, value: &Value, ty: &'t Type) {
        if let Some(element) = ty.element().filter(|element| !element.is_primitive()) {
            for child in value.children() {
                self.value(child, element);
            }
        } else if let Type::Tuple(elements) = ty {
            for (child, element) in value.children().iter().zip(elements.iter()) {
                self.value(child, element);
            }
        } else if let Some((object, entries)) = ty.as_object().zip(value.entries()) {
            self.object(entries, object);
        }
    }

    fn object(&mut self, entries: Entries<'_>, object: &'t ObjectType) {
        let mut spare = Vec::new();
        for (name, attribute) in entries {
            match object.get(name) {
                Some(ty) => self.value(attribute, ty),
                None if attribute.is_null() => {}
                None => spare.push(name),
            }
        }
        if spare.len() > MOST_SPARE {
            return;
        }
        for name in spare {
            let measure = || did_you_mean(name, object.names().iter().map(Str::as_str));
            if let Some(meant) = *self.closest.entry((object, name.clone())).or_insert_with(measure)
                && entries.get(meant).is_none()
            {
                self.near_misses.insert((name.clone(), meant));
            }
        }
    }
}

/// Where `name` is written as the key of an object, without quotes.
fn key_span(expr: &Expr, name: &str) -> Option<Span> {
    let mut found = None;
    expr.walk(&mut |part| {
        if let ExprKind::Object(items) = &part.kind {
            let is_name = |key: &&Expr| matches!(&key.kind, ExprKind::BareKey(key) if key.root == name);
            found = found.or(items.iter().map(|item| &item.key).find(is_name).map(|key| key.span));
        }
    });
    found
}

/// Whether the names differ only in case, in separators, and in one letter or two swapped ones. That leaves out pairs
/// such as `min_size` and `max_size`, or `ipv4` and `ipv6`.
fn is_slip(written: &str, meant: &str) -> bool {
    let letters = |name: &str| name.to_lowercase().replace(['_', '-'], "").chars().collect::<Vec<_>>();
    let written = letters(written);
    let meant = letters(meant);
    let start = written.iter().zip(&meant).take_while(|(one, other)| one == other).count();
    let ends = written[start..].iter().rev().zip(meant[start..].iter().rev());
    let end = ends.take_while(|(one, other)| one == other).count();
    match (&written[start..written.len() - end], &meant[start..meant.len() - end]) {
        ([], []) => true,
        ([one], [] | [_]) | ([], [one]) => !one.is_numeric(),
        ([first, second], [third, fourth]) => first == fourth && second == third,
        _ => false,
    }
}
