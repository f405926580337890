//! Whether an object keeps the promises of an earlier plan: known parts stay, and unknown ones fit their limits.

use foldhash::HashSet;
use oxisol_model::{BlockSchema, Member, Nested, Nesting};
use oxisol_value::{Step, Value, View};

use super::index::{Pattern, SetIndex};
use super::violations::Violations;
use super::{counterpart, is_single, step};

/// How `actual` departs from `planned`. Both may have marks; marked and sensitive values are not shown.
pub fn check_compatible(schema: &BlockSchema, planned: &Value, actual: &Value) -> Vec<String> {
    let mut violations = Violations::default();
    violations.hiding(is_marked(planned, actual), |found| object(found, schema, planned, actual));
    violations.messages
}

fn is_marked(planned: &Value, actual: &Value) -> bool {
    !(planned.marks() | actual.marks()).is_empty()
}

fn changed(found: &mut Violations, planned: &Value, actual: &Value) {
    found.contrast("was planned as", planned, "is now", actual);
}

fn object(found: &mut Violations, schema: &BlockSchema, planned: &Value, actual: &Value) {
    if planned.is_known() && (planned.is_null() != actual.is_null() || !actual.is_known()) {
        return changed(found, planned, actual);
    }
    for (member, (planned, actual)) in schema.members().iter().zip(planned.children().iter().zip(actual.children())) {
        if planned.eq_unmarked(actual) {
            continue;
        }
        let is_secret = holds_secret(member) || is_marked(planned, actual);
        found.within(Step::Attribute(member.name.clone()), is_secret, |found| match &member.nested {
            Some(nested) if member.is_block => blocks(found, nested, planned, actual),
            _ => value(found, planned, actual),
        });
    }
}

/// The values of attributes are compared without their schema, so one secret in a nested attribute hides it all.
fn holds_secret(member: &Member) -> bool {
    member.sensitive || !member.is_block && member.nested.as_ref().is_some_and(|nested| nested.block.has_sensitive())
}

fn blocks(found: &mut Violations, nested: &Nested, planned: &Value, actual: &Value) {
    let block = |found: &mut Violations, planned: &Value, actual: &Value| object(found, &nested.block, planned, actual);
    if is_single(nested) {
        block(found, planned, actual);
    } else if planned.depth() == 0 || actual.depth() == 0 {
        // An unknown `for_each` promises nothing, and providers on the legacy SDK mix up null and no blocks.
    } else if nested.nesting == Nesting::Set {
        sets(found, planned, actual, &block);
    } else {
        children(found, planned, actual, &block);
    }
}

fn value(found: &mut Violations, planned: &Value, actual: &Value) {
    if planned.eq_unmarked(actual) || planned.depth() == 0 && planned.ty().is_dynamic() {
        return;
    }
    if planned.is_null() && actual.is_null() {
        return;
    }
    let is_untyped = actual.depth() == 0 && actual.ty().is_dynamic();
    if !is_untyped && !actual.ty().conforms_to(planned.ty()) {
        let planned = planned.ty().friendly_name();
        let actual = actual.ty().friendly_name();
        return found.add(format_args!("has changed its type: it was planned as {planned}, but is now {actual}"));
    }
    match (planned.view(), actual.view()) {
        (View::Unknown, _) if !actual.is_known() || planned.could_become(actual) => {}
        (View::Set(_), View::Set(_)) => sets(found, planned, actual, &value),
        _ if planned.depth() > 0 && actual.depth() > 0 => children(found, planned, actual, &value),
        _ => changed(found, planned, actual),
    }
}

type Check<'a> = &'a dyn Fn(&mut Violations, &Value, &Value);

fn children(found: &mut Violations, planned: &Value, actual: &Value, check: Check) {
    if planned.entries().is_none() && planned.len() != actual.len() {
        return changed(found, planned, actual);
    }
    for (position, child) in planned.children().iter().enumerate() {
        let other = counterpart(planned, position, actual);
        found.within(
            step(planned, position),
            other.is_some_and(|other| is_marked(child, other)),
            |found| match other {
                Some(other) => check(found, child, other),
                None => found.add("was planned, but is gone"),
            },
        );
    }
    for position in (0..actual.len()).filter(|position| counterpart(actual, *position, planned).is_none()) {
        found.within(step(actual, position), false, |found| found.add("was not planned"));
    }
}

/// Each element of either set needs a partner in the other. They may share one, as unknowns may turn out equal.
fn sets(found: &mut Violations, planned: &Value, actual: &Value, check: Check) {
    if actual.len() > planned.len() {
        return changed(found, planned, actual);
    }
    let planned = planned.children();
    let actual = actual.children();
    let fits = |planned: &Value, actual: &Value| Violations::none_in(|probe| check(probe, planned, actual));
    let mut index = SetIndex::new(actual);
    let mut has_partner = vec![false; actual.len()];
    let mut partly_unknown = HashSet::default();
    for element in planned {
        // A set may hold many equal elements with unknowns, and they all have the same partners.
        if !element.is_wholly_known() && !partly_unknown.insert(element) {
            continue;
        }
        let mut is_matched = false;
        for &candidate in index.candidates(element, || known_parts(element)) {
            let is_settled = is_matched && has_partner[candidate];
            if !is_settled && fits(element, &actual[candidate]) {
                is_matched = true;
                has_partner[candidate] = true;
            }
        }
        // The index is stricter than the rules, in rare cases.
        if !is_matched && !actual.iter().any(|candidate| fits(element, candidate)) {
            return found.add("has a planned element that matches none of those that it has now");
        }
    }
    let mut unmatched = actual.iter().zip(has_partner).filter(|(_, has_partner)| !has_partner);
    if unmatched.any(|(element, _)| !planned.iter().any(|candidate| fits(candidate, element))) {
        found.add("has an element that matches none of the planned ones");
    }
}

fn known_parts(planned: &Value) -> Pattern {
    match planned.view() {
        View::Unknown => Pattern::Nothing,
        View::Set(_) if !planned.is_wholly_known() => Pattern::Nothing,
        View::List(_) | View::Tuple(_) | View::Map(_) | View::Object(_) if !planned.is_wholly_known() => {
            Pattern::Parts(planned.children().iter().map(known_parts).collect())
        }
        _ => Pattern::Whole,
    }
}
