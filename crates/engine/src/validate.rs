//! Checks a configuration for what would be wrong whatever its variables and state.

use itertools::Itertools;
use oxisol_config::inputs::{InputValue, Origin};
use oxisol_lang::Environment;
use oxisol_model::InstanceKey;
use oxisol_syntax::{Code, Diagnostics, Severity};
use oxisol_value::Value;

use crate::Engine;
use crate::graph::{Block, NodeId, Selection};
use crate::resource::Instance;
use crate::schedule::{self, Outcome};
use crate::walk::{Each, Inputs, Needs, Phase, Place, Rule, Source, Walk};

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
        if !self.graph.knots.is_empty() && !walk.has_errors() {
            walk.report(self.cycles_among_instances());
        }
        walk.take_diagnostics()
    }

    /// Warns of the wrong references that no run has to evaluate, in the modules that are the project's own.
    pub fn unevaluated_mistakes(&self) -> Diagnostics {
        let own = self.graph.errors_if_evaluated.iter().filter(|((module, _), _)| self.config.is_own(*module));
        let mut found: Diagnostics = own.unique_by(|((_, span), _)| span).map(|(_, error)| error.clone()).collect();
        self.host.add_fixes(&self.graph, None, &mut found);
        for mistake in found.iter_mut() {
            mistake.severity = Severity::Warning;
            mistake.detail += " A run fails as soon as it needs this.";
        }
        found
    }

    /// Those that the text alone decides. Where keys come from variables or resources, the plan finds them.
    fn cycles_among_instances(&self) -> Diagnostics {
        let unknown = || InputValue { value: Value::dynamic(), origin: Origin::Flag, span: None };
        let inputs = self.config.root().module.variables.keys().map(|name| (name.clone(), unknown())).collect();
        let mut walk = Walk::new(self, Phase::Inspect, inputs, Environment::for_validate());
        walk.heeds_possible_needs = false;
        let needed = self.graph.with_needs(self.graph.knots.iter().map(|knot| knot.node));
        walk.drive(schedule::run(&self.graph.tasks::<_, ()>(|id| id), async |&id| match self.graph.knot(id) {
            _ if !needed.contains(id.index()) || self.graph.is_left_to_knot(id) => Ok(()),
            Some(knot) if knot.node == id => walk.close_knot(knot, &Unplanned).await,
            _ => walk.evaluate(id).await,
        }));
        walk.take_diagnostics().into_iter().filter(|diagnostic| diagnostic.has_code(Code::Cycle)).collect()
    }
}

struct Unplanned;

impl Source for Unplanned {
    const EVALUATES: bool = true;

    async fn value(&self, instance: &Instance<'_>, _: Needs) -> Outcome<Value> {
        Ok(Value::unknown(instance.block.schema.block.ty().clone()))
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
    instance.validate(&*provider, &config).await
}
