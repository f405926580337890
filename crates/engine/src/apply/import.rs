//! The `import` command: adopts one object with no plan.

use std::sync::Arc;

use oxisol_lang::Environment;
use oxisol_model::{ImportKey, InstanceAddress, Mode, State};
use oxisol_syntax::Diagnostic;

use super::Applied;
use crate::Engine;
use crate::resource::Instance;
use crate::schedule::{self, Failed, Outcome};
use crate::walk::{Each, Expansion, Inputs, Phase, Place, Walk};

impl Engine<'_> {
    pub fn import(&self, state: &State, inputs: Inputs, address: &InstanceAddress, id: &str) -> Applied {
        let environment = Environment::for_plan(&oxisol_lang::functions::current_timestamp());
        let walk = Walk::new(self, Phase::Import, inputs, environment);
        let mut state = state.clone();
        let _ = walk.drive(import(&walk, &mut state, address, id));
        Applied { state, diagnostics: walk.take_diagnostics() }
    }
}

async fn import(walk: &Walk<'_>, state: &mut State, address: &InstanceAddress, id: &str) -> Outcome {
    let graph = walk.graph;
    let node = graph.find_block(&address.resource.block()).filter(|_| address.mode() == Mode::Managed);
    let Some((node, block)) = node.and_then(|node| Some((node, graph.block(node)?))) else {
        let name = &address.resource.name;
        let error =
            Diagnostic::error("Import target is not declared", format!("No resource block declares {address}."));
        return walk.fail(error.hint(format!("first write: resource \"{}\" \"{}\" {{}}", name.type_name, name.name)));
    };
    if state.instance(address).is_some_and(|instance| instance.current.is_some()) {
        let error = Diagnostic::error("Already managed", format!("The state already has an object for {address}."));
        return walk.fail(error.hint(format!("to import another, first run: oxisol state rm '{address}'")));
    }

    let module = graph.nodes[node].module;
    let needed = graph.needed_from_state([node], |id| id == node);
    let stored = &*state;
    let tasks = graph.tasks::<_, ()>(|id| id);
    schedule::run(
        &tasks,
        async |&id| if needed.contains(id.index()) { walk.evaluate_stored(id, stored).await } else { Ok(()) },
    )
    .await;
    if walk.has_errors() {
        return Err(Failed);
    }

    // Instances that cannot be worked out before other objects exist are taken on trust.
    let frame = walk.frames(module).and_then(|frames| frames.position(&address.resource.module));
    let expansions = walk.expand_block(node, block)?;
    let is_unknown =
        walk.has_unknown_instances(module) || frame.is_some_and(|it| matches!(expansions[it], Expansion::Unknown));
    let mut instance = match frame.and_then(|frame| walk.instance(node, &expansions, frame, &address.key)) {
        Some(instance) => instance,
        None if is_unknown => {
            Instance::new(node, block, Place::new(walk, module, 0), address.key.clone(), Each::of_key(&address.key))
        }
        None => {
            let detail = format!("The configuration has no instance {address}.");
            return walk.fail(Diagnostic::error("Import target is not declared", detail).at(block.config.span));
        }
    };
    instance.address = address.clone();
    let (provider, provider_key) = instance.provider().await?;
    let live = instance.subject().import(&*provider, &ImportKey::Id(id.into())).await?;
    state.edit(address, &block.provider, |stored| {
        stored.current = Some(Arc::new(live.stored(&block.schema)));
        stored.provider_key = provider_key;
    });
    Ok(())
}
