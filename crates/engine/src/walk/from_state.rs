//! Gives resources and data sources the values that a state has for them, without asking their providers.

use oxisol_config::Repetition;
use oxisol_model::{InstanceAddress, InstanceKey, Mode, State};
use oxisol_value::Value;

use super::{Walk, WalkPurpose, cycle_group};
use crate::graph::{Block, NodeId};
use crate::resource::{Instance, Subject};
use crate::schedule::Outcome;

/// How many indexes may be absent before a stored instance. This is far beyond any real `count`, so an index past it
/// can only come from a damaged state.
const LONGEST_GAP: usize = 1 << 20;

/// Evaluates any node.
pub(crate) async fn evaluate(walk: &Walk<'_>, id: NodeId, state: &State) -> Outcome {
    if let Some(group) = walk.graph.group_with_node(id) {
        Box::pin(cycle_group::close(walk, group, &|instance: &Instance<'_>| instance.value_in(state))).await?;
        for (id, block) in walk.graph.blocks_of(group) {
            set_block_values(walk, id, block, state, |_| true)?;
        }
        return Ok(());
    }
    if walk.graph.is_evaluated_by_group(id) {
        return Ok(());
    }
    match walk.graph.block(id) {
        Some(block) if matches!(block.mode(), Mode::Managed | Mode::Data) => {
            set_block_values(walk, id, block, state, |_| true)
        }
        _ => walk.evaluate(id).await,
    }
}

/// Gives a block the values of those of its stored instances that `keep` accepts.
pub(crate) fn set_block_values(
    walk: &Walk<'_>,
    id: NodeId,
    block: &Block<'_>,
    state: &State,
    keep: impl Fn(&InstanceAddress) -> bool,
) -> Outcome {
    let repetition = &block.config.repetition;
    walk.evaluate_in_each(id, |scope| {
        let resource = block.resource_in(scope.address());
        let mut instances = Vec::new();
        if let Some(stored) = state.resources.get(&resource) {
            for (key, instance) in stored.instances.iter() {
                let address = resource.instance(key.clone());
                if let Some(object) = &instance.current
                    && keep(&address)
                {
                    let value = Subject::of_block(walk, block, &address).stored_value(object)?;
                    instances.push((address.key, value));
                }
            }
        }
        if walk.purpose == WalkPurpose::Import && instances.is_empty() && matches!(repetition, Repetition::Single) {
            return Ok(Value::unknown(block.schema.block.ty().clone()));
        }
        Ok(gather(walk, repetition, instances))
    })
}

/// The value of a whole block from the instances that exist, sorted by key. Those whose key does not fit the block's
/// `count` or `for_each` are left out.
pub(crate) fn gather(walk: &Walk<'_>, repetition: &Repetition, instances: Vec<(InstanceKey, Value)>) -> Value {
    // Elsewhere, as in the console, a block with no stored instance may just not have been applied yet.
    let is_state_complete = match walk.purpose {
        WalkPurpose::Plan | WalkPurpose::Refresh | WalkPurpose::Apply => true,
        WalkPurpose::Inspect => walk.engine.host.is_test,
        WalkPurpose::Validate | WalkPurpose::Destroy | WalkPurpose::Import => false,
    };
    if instances.is_empty() && !is_state_complete {
        return Value::dynamic();
    }
    match repetition {
        Repetition::Count(_) => gather_by_index(instances),
        Repetition::ForEach(_) => Value::object(instances.into_iter().filter_map(|(key, value)| match key {
            InstanceKey::Name(name) => Some((name, value)),
            _ => None,
        })),
        Repetition::Single | Repetition::Enabled(_) => match instances.into_iter().next() {
            Some((InstanceKey::None, value)) => value,
            _ if matches!(repetition, Repetition::Enabled(_)) => Value::NULL,
            _ => Value::dynamic(),
        },
    }
}

/// An index that is absent gets an unknown, so that the later ones keep their positions.
fn gather_by_index(instances: Vec<(InstanceKey, Value)>) -> Value {
    let mut values = Vec::with_capacity(instances.len());
    for (key, value) in instances {
        if let InstanceKey::Index(index) = key
            && let Ok(index) = usize::try_from(index)
            && index < values.len() + LONGEST_GAP
        {
            values.resize(index, Value::dynamic());
            values.push(value);
        }
    }
    Value::tuple(values)
}
