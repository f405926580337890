//! The starting point of a provider's plan: the configuration, with the computed values that the object already has.

use oxisol_model::{BlockSchema, Member, Nested, Nesting};
use oxisol_value::{Type, Value};

use super::index::{Pattern, SetIndex};
use super::{attribute, counterpart, is_single, map_members, map_objects, same};

pub(crate) fn proposed_new(schema: &BlockSchema, prior: &Value, config: &Value) -> Value {
    if config.is_null() || !config.is_known() {
        return prior.clone();
    }
    object(schema, prior, config)
}

/// What is known of a data source before it is read.
pub(crate) fn planned_data(schema: &BlockSchema, config: &Value) -> Value {
    proposed_new(schema, &Value::unknown(schema.ty().clone()), config)
}

fn object(schema: &BlockSchema, prior: &Value, config: &Value) -> Value {
    // Nothing is computed yet.
    if prior.is_null() {
        return config.clone();
    }
    map_members(schema, config, |position, member, config| {
        let is_computed = member.is_left_to_provider(config);
        if !is_computed && member.nested.is_none() {
            return config.clone();
        }
        let prior = if prior.is_known() { attribute(prior, position) } else { &Value::unknown(member.ty.clone()) };
        match &member.nested {
            Some(nested) if !is_computed => objects(nested, prior, config),
            Some(nested) if member.optional && was_configured(nested, prior) => config.clone(),
            _ => prior.clone(),
        }
    })
}

fn objects(nested: &Nested, prior: &Value, config: &Value) -> Value {
    if nested.nesting == Nesting::Set {
        return set(nested, prior, config);
    }
    map_objects(nested, config, |position, element| {
        let prior =
            if is_single(nested) || !prior.is_known() { Some(prior) } else { counterpart(config, position, prior) };
        prior.map_or_else(|| element.clone(), |prior| object(&nested.block, prior, element))
    })
}

/// Whether `prior` holds a value that only a configuration can have given it, which has been removed since.
fn was_configured(nested: &Nested, prior: &Value) -> bool {
    let objects = if is_single(nested) { std::slice::from_ref(prior) } else { prior.children() };
    objects.iter().flat_map(|object| nested.block.members().iter().zip(object.children())).any(|(member, value)| {
        !value.is_null()
            && (!member.computed || member.nested.as_ref().is_some_and(|inner| was_configured(inner, value)))
    })
}

/// Pairs each configured element with the first unused prior one that it could have produced.
fn set(nested: &Nested, prior: &Value, config: &Value) -> Value {
    let schema = &nested.block;
    let priors = prior.children();
    if priors.is_empty() {
        return config.clone();
    }
    let mut index = SetIndex::new(priors);
    let mut is_used = vec![false; priors.len()];
    map_objects(nested, config, |_, element| {
        // A prior element may lack some of the nested blocks, which only the second search allows for.
        let found = [true, false].into_iter().find_map(|is_deep| {
            let mut candidates =
                index.candidates(element, || configured_parts(schema, element, is_deep)).iter().copied();
            candidates.find(|&at| !is_used[at] && could_come_from(schema, &priors[at], element))
        });
        let Some(found) = found else { return element.clone() };
        is_used[found] = true;
        object(schema, &priors[found], element)
    })
}

fn configured_parts(schema: &BlockSchema, config: &Value, is_deep: bool) -> Pattern {
    let part = |(member, value): (&Member, &Value)| match &member.nested {
        _ if matches!(member.ty, Type::Set(_)) && !member.is_block => Pattern::Whole,
        _ if member.is_left_to_provider(value) => Pattern::Nothing,
        None => Pattern::Whole,
        Some(_) if matches!(member.ty, Type::Set(_)) => Pattern::Whole,
        Some(_) if !is_deep => Pattern::Nothing,
        Some(nested) if is_single(nested) => configured_parts(&nested.block, value, true),
        Some(nested) => {
            Pattern::Parts(value.children().iter().map(|it| configured_parts(&nested.block, it, true)).collect())
        }
    };
    Pattern::Parts(schema.members().iter().zip(config.children()).map(part).collect())
}

/// Whether each part of `prior` is as configured, or is computed and not configured.
fn could_come_from(schema: &BlockSchema, prior: &Value, config: &Value) -> bool {
    if config.is_null() || !config.is_known() {
        return prior.is_empty();
    }
    schema.members().iter().zip(prior.children()).zip(config.children()).all(|((member, prior), config)| {
        match &member.nested {
            _ if same(prior, config) => true,
            _ if member.is_block && member.is_left_to_provider(config) => true,
            // The elements of sets cannot be paired to look for computed parts.
            _ if matches!(config.ty(), Type::Set(_)) => false,
            None => member.computed && config.is_null(),
            Some(nested) if is_single(nested) => could_come_from(&nested.block, prior, config),
            Some(nested) => prior.children().iter().enumerate().all(|(position, element)| {
                counterpart(prior, position, config)
                    .is_some_and(|config| could_come_from(&nested.block, element, config))
            }),
        }
    })
}
