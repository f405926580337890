//! Checks a configuration for what would be wrong whatever its variables and state.

use oxisol_lang::Environment;
use oxisol_model::InstanceKey;
use oxisol_syntax::Diagnostics;
use oxisol_value::Value;

use crate::Engine;
use crate::graph::{Block, NodeId, Selection};
use crate::resource::Instance;
use crate::schedule::{self, Outcome};
use crate::walk::{Each, Inputs, Phase, Place, Rule, Walk};

impl Engine<'_> {
    /// Evaluates each block once, with unknown values, and has its provider check it. No provider is configured.
    pub fn validate(&self) -> Diagnostics {
        let walk = Walk::new(self, Phase::Validate, Inputs::new(), Environment::for_validate());
        let selection = Selection::new(&self.graph, &[], &[]);
        walk.drive(schedule::run(&self.graph.tasks::<_, ()>(|id| id), async |&id| match self.graph.block(id) {
            _ if !selection.has_node(id) => Ok(()),
            Some(block) => validate_block(&walk, id, block).await,
            None => walk.evaluate(id).await,
        }));
        walk.take_diagnostics()
    }
}

async fn validate_block(walk: &Walk<'_>, id: NodeId, block: &Block<'_>) -> Outcome {
    let module = Place::new(walk, walk.graph.nodes[id].module, 0);
    let resource = block.config;
    walk.expand(&resource.repetition, module)?;
    let instance = Instance::new(id, block, module, InstanceKey::None, Each::unknown(&resource.repetition));
    let config = instance.config()?;
    let this = Value::unknown(block.schema.block.ty().clone());
    instance.conditions(&resource.lifecycle.preconditions, Rule::Precondition, None)?;
    instance.conditions(&resource.lifecycle.postconditions, Rule::Postcondition, Some(&this))?;
    for provisioner in &block.provisioners {
        walk.accept(provisioner.validate(instance.place_with_self(&this)))?;
    }
    let _permit = walk.permit().await?;
    let provider = walk.accept(walk.engine.providers.any(&block.provider.source))?;
    instance.subject().problems(provider.validate(block.resource_type(), &config).await)
}
