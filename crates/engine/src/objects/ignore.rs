//! `ignore_changes`: the configuration, with parts taken from the prior object.

use oxisol_model::BlockSchema;
use oxisol_value::{Path, Step, Type, Value, View};

use super::{map_members, map_objects};

/// Each path must be as it is written, for as in Terraform `.a` steps only into an object and `["a"]` only into a map.
/// A path that leads nowhere in either value ignores nothing, unless all it lacks is a last key of a map.
pub(crate) fn ignore_changes(prior: &Value, config: &Value, paths: &[Path]) -> Value {
    paths.iter().fold(config.clone(), |config, path| restore(prior, &config, path).unwrap_or(config))
}

/// `prior` as a configuration: what only the provider may set is null.
pub(crate) fn ignore_all_changes(schema: &BlockSchema, prior: &Value) -> Value {
    map_members(schema, prior, |_, member, value| match &member.nested {
        _ if member.computed && !member.optional => Value::null(value.ty().clone()),
        Some(nested) => map_objects(nested, value, |_, object| ignore_all_changes(&nested.block, object)),
        None => value.clone(),
    })
}

/// `None` if nothing changes.
fn restore(prior: &Value, config: &Value, path: &[Step]) -> Option<Value> {
    let key = match path {
        [] => None,
        [Step::Index(key)] if key.as_str().is_some() => key.as_string(),
        [step, rest @ ..] => {
            let old = position(step, prior)?;
            let new = position(step, config)?;
            let restored = restore(&prior.children()[old], &config.children()[new], rest)?;
            let mut children = config.children().to_vec();
            children[new] = fitting(restored, config)?;
            return Some(config.with_children(children));
        }
    };
    // Terraform looks at a key only in a map: after anything else, the key stands for the whole value.
    let Type::Map(element) = config.ty() else { return Some(prior.clone()) };
    // It also leaves an unknown map unknown, even when the whole map is to be ignored.
    if !config.is_known() {
        return None;
    }
    let Some(key) = key else { return Some(prior.clone()) };
    let old = match prior.get(key) {
        Some(old) => Some((key.clone(), fitting(old.clone(), config)?)),
        None if config.get(key).is_none() => return None,
        None => None,
    };
    let others = config.entries().unwrap_or_default().iter().filter(|(name, _)| *name != key);
    let entries = others.map(|(name, value)| (name.clone(), value.clone())).chain(old);
    Some(Value::map((**element).clone(), entries).with_marks(config.marks()))
}

fn position(step: &Step, value: &Value) -> Option<usize> {
    match (step, value.view()) {
        (Step::Attribute(_), View::Object(_)) | (Step::Index(_), View::Map(_) | View::List(_) | View::Tuple(_)) => {
            step.position_in(value)
        }
        _ => None,
    }
}

/// In an attribute of any type, a prior element may be of another type than the collection now holds.
fn fitting(child: Value, parent: &Value) -> Option<Value> {
    let is_structural = matches!(parent.view(), View::Object(_) | View::Tuple(_));
    (is_structural || parent.ty().element() == Some(child.ty())).then_some(child)
}
