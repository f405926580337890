//! Whether a provider's plan keeps to the configuration.

use oxisol_model::{BlockSchema, Member, Nested, Nesting};
use oxisol_value::{Step, Value};

use super::violations::Violations;
use super::{attribute, counterpart, is_single, same, step};

/// What is wrong with `planned`. Values that the schema calls sensitive or write-only are not shown, nor are marked
/// ones, for the arguments may have marks.
pub(crate) fn check_plan(schema: &BlockSchema, prior: &Value, config: &Value, planned: &Value) -> Vec<String> {
    let mut violations = Violations::default();
    violations.hiding(is_marked(config, planned), |found| object(found, schema, prior, config, planned));
    violations.messages
}

fn is_marked(config: &Value, planned: &Value) -> bool {
    !(config.marks() | planned.marks()).is_empty()
}

fn differs(found: &mut Violations, config: &Value, planned: &Value) {
    found.contrast("is configured as", config, "is planned as", planned);
}

fn object(found: &mut Violations, schema: &BlockSchema, prior: &Value, config: &Value, planned: &Value) {
    if config.is_null() != planned.is_null() || config.is_known() != planned.is_known() {
        return differs(found, config, planned);
    }
    let values = config.children().iter().zip(planned.children());
    for (position, (member, (config, planned))) in schema.members().iter().zip(values).enumerate() {
        let prior = attribute(prior, position);
        if is_plainly_valid(member, prior, config, planned) {
            continue;
        }
        let is_secret = member.sensitive || member.write_only || is_marked(config, planned);
        found.within(Step::Attribute(member.name.clone()), is_secret, |found| match &member.nested {
            _ if member.write_only => found.add("is write-only, so it must be planned as null"),
            Some(nested) if member.is_block || !config.is_null() => {
                objects(found, member, nested, prior, config, planned)
            }
            _ => differs(found, config, planned),
        });
    }
}

fn is_plainly_valid(member: &Member, prior: &Value, config: &Value, planned: &Value) -> bool {
    if member.write_only {
        return planned.is_null();
    }
    // `ignore_changes` can put a value where only the provider may.
    if member.is_left_to_provider(config) || (member.computed && !member.optional) {
        return true;
    }
    // A provider keeps the prior value to say that the configured one means the same.
    let keeps_prior = || !member.is_block && !config.is_null() && !prior.is_null() && same(prior, planned);
    same(config, planned) || keeps_prior()
}

fn objects(found: &mut Violations, member: &Member, nested: &Nested, prior: &Value, config: &Value, planned: &Value) {
    if is_single(nested) {
        return object(found, &nested.block, prior, config, planned);
    }
    if !config.is_known() || !planned.is_known() || planned.is_null() {
        return differs(found, config, planned);
    }
    if nested.nesting == Nesting::Set {
        // Elements cannot be paired, and unknown ones may turn out equal.
        let configured = config.range();
        let range = planned.range();
        let is_apart = range.max_length < Some(configured.min_length) || configured.max_length < Some(range.min_length);
        if member.is_block && !planned.children().iter().all(Value::is_known) {
            found.add("has a block that is unknown as a whole");
        } else if !member.is_block && is_apart {
            differs(found, config, planned);
        }
        return;
    }
    if config.len() != planned.len() {
        return differs(found, config, planned);
    }
    for (position, element) in config.children().iter().enumerate() {
        let prior = counterpart(config, position, prior).cloned().unwrap_or_default();
        match counterpart(config, position, planned) {
            Some(planned) => found.within(step(config, position), is_marked(element, planned), |found| {
                object(found, &nested.block, &prior, element, planned);
            }),
            None => found.within(step(config, position), false, |found| found.add("is missing from the plan")),
        }
    }
}
