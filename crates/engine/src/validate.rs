//! Checks a configuration for what would be wrong whatever its variables and state.

use itertools::Itertools;
use oxisol_config::body::Form;
use oxisol_config::inputs::{InputValue, Origin};
use oxisol_lang::Environment;
use oxisol_model::InstanceKey;
use oxisol_syntax::{Code, Diagnostics, Severity};
use oxisol_value::Value;

use crate::Engine;
use crate::graph::{Block, NodeId, Selection};
use crate::plan::evaluate_prevent_destroy;
use crate::resource::Instance;
use crate::schedule::Outcome;
use crate::walk::{
    Each, Inputs, InstanceDependencies, InstanceSource, ModuleScope, Rule, Walk, WalkPurpose, cycle_group, misspelt,
};

impl Engine<'_> {
    /// Evaluates each block once, with unknown values, and has its provider check it. No provider is configured.
    pub fn validate(&self) -> Diagnostics {
        let walk = Walk::new(self, WalkPurpose::Validate, Inputs::new(), Environment::for_validate());
        // Even with no targets, this leaves out the providers that nothing uses.
        let selection = Selection::new(&self.graph, &[], &[]);
        walk.drive(walk.run_nodes(async |id| {
            if !selection.has_node(id) {
                return Ok(());
            }
            match self.graph.block(id) {
                Some(block) => validate_block(&walk, id, block).await,
                None => walk.evaluate(id).await,
            }
        }));
        if !self.graph.cycle_groups.is_empty() && !walk.reporter.has_errors() {
            walk.reporter.report(self.cycles_among_instances());
        }
        walk.reporter.report(self.graph.deprecations_in_validation());
        walk.take_diagnostics()
    }

    /// Warns of the wrong references that no run has to evaluate, in the modules that are the project's own.
    pub fn unevaluated_mistakes(&self) -> Diagnostics {
        let own = self.graph.errors_if_evaluated.iter().filter(|((module, _), _)| self.config.is_own(*module));
        // A module that is called twice has each of its mistakes twice.
        let mut found: Diagnostics = own.unique_by(|((_, span), _)| span).map(|(_, error)| error.clone()).collect();
        self.host.add_fixes(&self.graph, None, &mut found);
        for mistake in found.iter_mut() {
            mistake.severity = Severity::Warning;
            mistake.detail += " A run fails as soon as it needs this.";
        }
        found
    }

    /// Those that the text alone decides. Where keys come from variables or resources, the plan finds them.
    ///
    /// This takes a second walk, since validation expands no block. Its other errors are left for the plan to report.
    fn cycles_among_instances(&self) -> Diagnostics {
        let graph = &self.graph;
        let unknown = || InputValue { value: Value::dynamic(), origin: Origin::Flag, span: None };
        let inputs = self.config.root().module.variables.keys().map(|name| (name.clone(), unknown())).collect();
        let mut walk = Walk::new(self, WalkPurpose::Inspect, inputs, Environment::for_validate());
        walk.cycle_groups.waits_for_possible_references = false;
        let needed = graph.with_needs(graph.cycle_groups.iter().map(|group| group.node));
        walk.drive(walk.run_nodes(async |id| {
            if !needed.contains(id.index()) || graph.is_evaluated_by_group(id) {
                return Ok(());
            }
            match graph.group_with_node(id) {
                Some(group) => cycle_group::close(&walk, group, &UnknownObjects).await,
                None => walk.evaluate(id).await,
            }
        }));
        walk.take_diagnostics().into_iter().filter(|diagnostic| diagnostic.has_code(Code::Cycle)).collect()
    }
}

/// Has each instance wait for what it refers to, as a plan does, and then plans nothing.
struct UnknownObjects;

impl InstanceSource for UnknownObjects {
    const EVALUATES_ARGUMENTS: bool = true;

    async fn value(&self, instance: &Instance<'_>, _: InstanceDependencies) -> Outcome<Value> {
        Ok(Value::unknown(instance.block.schema.block.ty().clone()))
    }
}

/// Checks one instance that stands for any.
async fn validate_block(walk: &Walk<'_>, id: NodeId, block: &Block<'_>) -> Outcome {
    let module = ModuleScope::new(walk, walk.graph.nodes[id].module, 0);
    let resource = block.config;
    walk.expander.expand(&resource.repetition, module)?;
    let instance = Instance::new(id, block, module, InstanceKey::None, Each::unknown(&resource.repetition));
    let instance = instance.called_by(Value::dynamic());
    let config = instance.config()?;
    if walk.engine.config.is_own(module.module) {
        warn_of_misspellings(&instance);
    }
    if let Some(expr) = resource.lifecycle.prevent_destroy.expr() {
        walk.reporter.accept(evaluate_prevent_destroy(expr, module))?;
    }
    // A guessed schema lacks the attributes that only the provider sets.
    let object = if block.is_guessed { Value::dynamic() } else { Value::unknown(block.schema.block.ty().clone()) };
    instance.conditions(&resource.lifecycle.preconditions, Rule::Precondition, None)?;
    instance.conditions(&resource.lifecycle.postconditions, Rule::Postcondition, Some(&object))?;
    for provisioner in &block.provisioners {
        walk.reporter.accept(provisioner.validate(instance.scope_with_self(&object)))?;
    }
    if walk.engine.config.is_draft {
        return Ok(());
    }
    let _permit = walk.limits.request_permit().await?;
    let provider = walk.reporter.accept(walk.engine.providers.any(&block.provider.source))?;
    instance.validate(&*provider, &config).await
}

/// A provider's nested attributes are optional in the same way as those of a variable's type.
fn warn_of_misspellings(instance: &Instance<'_>) {
    let block = instance.block;
    for setting in block.body.settings() {
        if let Form::Argument(argument) = &setting.form
            && let Some(member) = block.schema.block.member(&setting.name)
            && let Some(nested) = &member.nested
            && let Ok(value) = instance.scope().evaluate(&argument.attribute.expr)
        {
            let expr = &argument.attribute.expr;
            let may_hold_secret = member.sensitive || nested.block.has_sensitive() || nested.block.has_write_only();
            let is_secret = may_hold_secret || !value.deep_marks().is_empty();
            let given = misspelt::Given {
                taker: &setting.name,
                value: &value,
                expr: Some(expr),
                span: expr.span,
                safe_span: if is_secret { Some(block.config.span) } else { None },
            };
            instance.walk().reporter.report(misspelt::warnings(&given, &member.ty));
        }
    }
}
