//! The `import` command: adopts one object with no plan.

use std::cell::RefCell;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use oxisol_config::ROOT;
use oxisol_lang::Environment;
use oxisol_model::{CheckResults, ImportKey, InstanceAddress, Mode, State, StoredObject};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::Value;

use super::{Applied, store_output};
use crate::Engine;
use crate::graph::{Block, Graph, NodeId};
use crate::resource::{BlockInstances, Instance, Live};
use crate::schedule::{Failed, Outcome};
use crate::walk::{Each, Expansion, Inputs, ModuleScope, Walk, WalkPurpose, from_state};

impl Engine<'_> {
    pub fn import(&self, state: &State, inputs: Inputs, address: &InstanceAddress, id: &str) -> Applied {
        let environment = Environment::for_plan(&oxisol_lang::functions::current_timestamp());
        let walk = Walk::new(self, WalkPurpose::Import, inputs, environment);
        let mut state = state.clone();
        let mut diagnostics = Diagnostics::new();
        walk.drive(async {
            let Ok(evaluated) = import(&walk, &mut state, address, id).await else { return };
            diagnostics = walk.take_diagnostics();
            evaluate(&walk, &mut state, |id| !evaluated.contains(id.index())).await;
            store_outputs(&walk, &mut state);
            // They were about a state without this object.
            state.checks = CheckResults::default();
            // What the object does not need is no reason to refuse it. The next plan reports it.
            walk.take_diagnostics();
        });
        diagnostics.extend(walk.take_diagnostics());
        Applied { state, diagnostics, shortfall: None }
    }
}

/// Gives the nodes that had to be evaluated first.
async fn import(walk: &Walk<'_>, state: &mut State, address: &InstanceAddress, id: &str) -> Outcome<FixedBitSet> {
    let graph = walk.graph;
    let (node, block) = walk.reporter.accept(block_to_import_into(graph, state, address))?;
    let mut needed = graph.needed_from_state([node], |id| id == node || graph.block(id).is_some_and(is_read));
    needed.set(node.index(), graph.is_evaluated_by_group(node));
    evaluate(walk, state, |id| needed.contains(id.index())).await;
    if walk.reporter.has_errors() {
        return Err(Failed);
    }

    let instance = instance_to_import_into(walk, node, block, address)?;
    let (provider, provider_key) = instance.provider().await?;
    let live = instance.subject().import(&*provider, &ImportKey::Id(id.into())).await?;
    state.edit(address, &block.provider, |stored| {
        let skip_destroy = block.config.lifecycle.skips_destroy();
        stored.current = Some(Arc::new(StoredObject { skip_destroy, ..live.stored(&block.schema) }));
        stored.provider_key = provider_key;
    });
    Ok(needed)
}

fn block_to_import_into<'g>(
    graph: &'g Graph<'g>,
    state: &State,
    address: &InstanceAddress,
) -> Result<(NodeId, &'g Block<'g>), Diagnostic> {
    let declared = graph.block_of(&address.resource).and_then(|node| Some((node, graph.block(node)?)));
    let Some(declared) = declared.filter(|(_, block)| block.mode() == Mode::Managed) else {
        let name = &address.resource.name;
        let error = Diagnostic::error(
            format!("resource address \"{address}\" does not exist in the configuration"),
            format!("No resource block declares {address}."),
        );
        return Err(error.hint(format!("first write: resource \"{}\" \"{}\" {{}}", name.type_name, name.name)));
    };
    if state.instance(address).is_some_and(|instance| instance.current.is_some()) {
        let error = Diagnostic::error(
            "Resource already managed by Terraform",
            format!("The state already has an object for {address}."),
        );
        return Err(error.hint(format!("to import another, first run: oxisol state rm '{address}'")));
    }
    Ok(declared)
}

fn instance_to_import_into<'w>(
    walk: &'w Walk<'w>,
    node: NodeId,
    block: &'w Block<'w>,
    address: &InstanceAddress,
) -> Outcome<Instance<'w>> {
    let module = walk.graph.nodes[node].module;
    let module_instance = walk.modules.find(module, &address.resource.module);
    let expansions = BlockInstances::new(walk, node, block).expand()?;
    if let Some(module_instance) = module_instance
        && let Some(instance) = Instance::find(walk, node, &expansions, module_instance, &address.key)
    {
        return Ok(instance);
    }

    let is_unknown = walk.modules.has_unknown_instances(module)
        || module_instance.is_some_and(|position| matches!(expansions[position], Expansion::Unknown));
    if !is_unknown {
        let detail = format!("The configuration has no instance {address}.");
        return walk
            .reporter
            .fail(Diagnostic::error("Configuration for import target does not exist", detail).at(block.config.span));
    }
    // Instances that cannot be worked out before other objects exist are taken on trust.
    let scope = ModuleScope::new(walk, module, 0);
    let mut instance = Instance::new(node, block, scope, address.key.clone(), Each::of_key(&address.key));
    instance.address = address.clone();
    Ok(instance)
}

fn is_read(block: &Block<'_>) -> bool {
    block.mode() == Mode::Data && block.config.check.is_none()
}

/// Resources have their stored values, and data sources are read into `state`.
async fn evaluate(walk: &Walk<'_>, state: &mut State, is_wanted: impl Fn(NodeId) -> bool) {
    let stored = state.clone();
    let updated = RefCell::new(state);
    walk.run_nodes(async |id| match walk.graph.block(id) {
        _ if !is_wanted(id) => Ok(()),
        Some(block) if is_read(block) && !walk.graph.is_evaluated_by_group(id) => {
            let instances = BlockInstances::new(walk, id, block);
            instances.evaluate(&instances.expand()?, async |instance| read(walk, instance, &updated).await).await
        }
        _ => from_state::evaluate(walk, id, &stored).await,
    })
    .await;
}

async fn read(walk: &Walk<'_>, instance: &Instance<'_>, state: &RefCell<&mut State>) -> Outcome<Value> {
    let block = instance.block;
    let config = instance.config()?;
    if !config.is_wholly_known() {
        return Ok(Value::unknown(block.schema.block.ty().clone()));
    }
    let _permit = walk.limits.request_permit().await?;
    let (provider, provider_key) = instance.provider().await?;
    let value = instance.read(&*provider, &config).await?.ok_or(Failed)?;
    let object = Live { value: value.clone(), ..Live::absent(&block.schema) }.stored(&block.schema);
    state.borrow_mut().edit(&instance.address, &block.provider, |stored| {
        stored.current = Some(Arc::new(object));
        stored.provider_key = provider_key;
    });
    Ok(value.into_value())
}

/// As in Terraform, what is not known yet is stored as a null of its type.
fn store_outputs(walk: &Walk<'_>, state: &mut State) {
    for (name, output) in &walk.engine.config.root().module.outputs {
        let Some(value) = walk.values.get(walk.graph.symbols[ROOT].outputs[name.as_str()], 0) else { continue };
        store_output(state, name, value, output.sensitive);
    }
}
