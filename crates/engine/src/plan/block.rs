//! Plans all instances of one declared block, and gives the block its value.

use std::collections::BTreeMap;

use oxisol_model::{InstanceAddress, Mode, ModuleInstance, PlanMode};
use oxisol_value::Value;

use super::data::ReadBlockers;
use super::{Planner, by_address};
use crate::graph::{Block, NodeId};
use crate::resource::{BlockInstances, Instance, Subject};
use crate::schedule::Outcome;
use crate::walk::{Expansion, from_state};

impl Planner<'_> {
    pub(super) async fn block(&self, id: NodeId, block: &Block<'_>) -> Outcome {
        let instances = BlockInstances::new(self.walk, id, block);
        let expansions = instances.expand()?;
        let expansions = self.blocks[id.index()].expansions.get_or_init(|| expansions);
        if block.mode() == Mode::List
            && let [expansion] = &expansions[..]
        {
            let list = async |it: &Instance<'_>| self.list(it, expansion.position(&it.address.key).unwrap_or(0)).await;
            return instances.evaluate(expansions, list).await;
        }
        if !matches!(block.mode(), Mode::Managed | Mode::Data) {
            return Ok(());
        }
        let is_selected = self.selection.instance_filter(self.walk.graph, id);
        let imports = self.imports(id, block, Some(expansions))?;
        let blockers = if block.mode() == Mode::Data { self.read_blockers(id) } else { ReadBlockers::default() };
        let declared = instances.values(expansions, async |instance| {
            if !is_selected(&instance.address) {
                self.unplanned_value(instance.subject())
            } else if block.mode() == Mode::Data {
                self.data_source(instance, &blockers, false).await
            } else {
                self.managed(instance, imports.get(&instance.address)).await
            }
        });
        let (declared, leftovers) = futures::join!(declared, self.leftovers(id, block, expansions, &is_selected));
        self.blocks[id.index()].changes.borrow_mut().sort_by(by_address);
        let declared = leftovers.and(declared)?;

        let is_partial =
            self.mode == PlanMode::RefreshOnly || (self.mode == PlanMode::Normal && !self.selection.is_everything());
        let scopes = self.walk.scopes(self.walk.graph.nodes[id].module);
        let mut block_values = Vec::with_capacity(expansions.len());
        for (scope, (expansion, values)) in scopes.zip(expansions.iter().zip(declared)) {
            let is_deferred = self.walk.may_defer && matches!(expansion, Expansion::Unknown);
            if is_partial && !is_deferred {
                block_values.push(self.partial_value(block, scope.address(), expansion, values, &is_selected)?);
            } else {
                block_values.push(expansion.gather(values));
            }
        }
        self.walk.values.set(id, block_values);
        Ok(())
    }

    /// Where a plan leaves changes out, references see the instances that will exist, not those that are declared.
    fn partial_value(
        &self,
        block: &Block<'_>,
        module: &ModuleInstance,
        expansion: &Expansion,
        declared: Vec<Value>,
        is_selected: impl Fn(&InstanceAddress) -> bool,
    ) -> Outcome<Value> {
        let resource = block.resource_in(module);
        let mut instances: BTreeMap<_, _> = declared
            .into_iter()
            .enumerate()
            .map(|(position, value)| (expansion.key(position), value))
            .filter(|(_, value)| value.is_known())
            .collect();
        let prior = self.prior.borrow();
        for (key, stored) in prior.resources.get(&resource).into_iter().flat_map(|it| it.instances.iter()) {
            let address = resource.instance(key.clone());
            let stays = self.mode == PlanMode::RefreshOnly || !is_selected(&address);
            if stays && stored.current.is_some() && !instances.contains_key(key) {
                let value = self.unplanned_value(Subject::of_block(self.walk, block, &address))?;
                instances.insert(key.clone(), value);
            }
        }
        Ok(from_state::gather(self.walk, &block.config.repetition, instances.into_iter().collect()))
    }
}
