//! Lists what each block expands to.

use std::sync::Arc;

use itertools::Itertools;
use oxisol_config::{ModuleCall, ModuleId, Repetition};
use oxisol_engine::inspect::{Block, Each, Expansion, ModuleScope, NodeId};
use oxisol_engine::{Engine, Inputs};
use oxisol_lang::free_traversals;
use oxisol_model::{
    BlockName, BlockSchema, ExpandedBlock, InstanceKey, Member, ModuleInstance, Preview, Schema, Target,
};
use oxisol_syntax::{Diagnostic, Diagnostics, Expr, ExprKind, Span};
use oxisol_value::{Marks, Type, Value};

use crate::outline::{Knowledge, Outline, declaring_module, is_under, keyword, with_write_only_marked};

/// Beside an error, the preview has what does not depend on the mistake. The engine should be one from
/// [`Engine::for_outline`].
pub fn preview(engine: &Engine<'_>, inputs: Inputs, target: Option<&Target>) -> (Preview, Diagnostics) {
    let everything = Target::Module(ModuleInstance::default());
    let target = target.unwrap_or(&everything);
    let graph = engine.graph();
    if let Err(error) = declaring_module(graph, target) {
        return (Preview::default(), error.into());
    }

    let is_wanted = |id: &NodeId| match graph.block(*id) {
        Some(block) => target.touches_block(block.address),
        None => target.touches_module(&graph.config().modules[graph.module_of(*id)].path),
    };
    let outline = Outline::new(engine, inputs, Knowledge::Nothing);
    outline.evaluate(graph.nodes().filter(is_wanted));
    let gaps = outline.gaps(graph.nodes().filter(is_wanted));

    let mut lister = Lister { outline: &outline, target, blocks: Vec::new() };
    for (id, block) in graph.blocks().filter(|(id, _)| is_wanted(id)) {
        lister.add_resource(id, block);
    }
    for module in 1..graph.config().modules.len() {
        lister.add_call(module);
    }
    let mut blocks = lister.blocks;
    blocks.sort_by(|one, other| (&one.module.0, &one.name).cmp(&(&other.module.0, &other.name)));

    let mut diagnostics = outline.run.take_diagnostics();
    let has_key = matches!(target, Target::Instance(_)) || *target.module() != target.module().path().unkeyed();
    let may_have_instance = |block: &ExpandedBlock| block.count.is_none() || !block.instances.is_empty();
    if has_key && !blocks.iter().any(may_have_instance) && !diagnostics.has_errors() {
        let error = Diagnostic::error("No such instance", format!("The configuration does not expand to {target}."));
        return (Preview::default(), error.hint("leave out the keys to see the instances that there are").into());
    }
    // A warning may be about something that the target only needs.
    diagnostics.retain(|diagnostic| diagnostic.is_error() || target == &everything);
    (Preview { blocks, gaps, secrets: outline.evaluation().secrets() }, diagnostics)
}

/// Lists each block once for each instance of its module.
struct Lister<'a> {
    outline: &'a Outline<'a>,
    target: &'a Target,
    blocks: Vec<ExpandedBlock>,
}

impl Lister<'_> {
    fn add_resource(&mut self, id: NodeId, block: Block<'_>) {
        let outline = self.outline;
        let schema = &block.schema.block;
        let repetition = &block.config.repetition;
        for scope in outline.evaluation().scopes(outline.graph.module_of(id)) {
            if !is_under(scope.address(), self.target.module()) {
                continue;
            }
            let Some(expansion) = outline.run.expansion(id, scope.module_instance()) else { continue };
            let name = BlockName::Resource(block.address.resource.clone());
            let mut listed = expanded(name, block.config.span, repetition, expansion, block.schema.clone(), scope);

            let resource = block.resource_in(scope.address());
            for key in (0..expansion.len()).map(|position| expansion.key(position)) {
                if matches!(self.target, Target::Instance(wanted) if wanted.key != key) {
                    continue;
                }
                if let Some(arguments) = outline.arguments(&resource.instance(key.clone())) {
                    listed.instances.push((key, with_write_only_marked(schema, &arguments)));
                }
            }
            if matches!(expansion, Expansion::Unknown)
                && let Ok(template) = block.body.evaluate(&scope.with_each(&Each::unknown(repetition)))
            {
                listed.template = Some(with_write_only_marked(schema, &schema.mark_sensitive(&template)));
            }
            self.blocks.push(listed);
        }
    }

    /// A call on the way to the target is listed too where its instances are unknown, since it hides the target's.
    fn add_call(&mut self, module: ModuleId) {
        let evaluation = self.outline.evaluation();
        let node = &evaluation.config().modules[module];
        let is_wanted = self.target.touches_module(&node.path);
        if !is_wanted && !self.target.module().path().starts_with(&node.path) {
            return;
        }
        let Some((call, parent)) = evaluation.config().call(module).zip(node.parent) else { return };
        let members = call.arguments.keys().map(|name| Member::attribute(name, Type::Dynamic).optional());
        let schema = Arc::new(Schema { block: BlockSchema::new(members.collect()), ..Schema::default() });
        let wanted_callers =
            ModuleInstance(self.target.module().0.iter().take(node.path.0.len() - 1).cloned().collect());

        for scope in evaluation.scopes(parent).filter(|scope| is_under(scope.address(), &wanted_callers)) {
            let Some(expansion) = evaluation.call_expansion(module, scope.module_instance()) else { continue };
            let is_unknown = matches!(expansion, Expansion::Unknown);
            if !is_wanted && !is_unknown {
                continue;
            }
            let name = BlockName::Call(call.name.clone());
            let mut listed = expanded(name, call.span, &call.repetition, expansion, schema.clone(), scope);
            let callees = evaluation
                .callees(module, scope.module_instance())
                .map(|module_instance| evaluation.scope(module, module_instance));
            listed.instances = callees.filter_map(|callee| self.module_instance(call, callee)).collect();
            if is_unknown {
                listed.template = call_template(call, module, scope);
            }
            self.blocks.push(listed);
        }
    }

    /// The key of one instance of a module, and the values of the variables that its call sets.
    fn module_instance(&self, call: &ModuleCall, callee: ModuleScope<'_>) -> Option<(InstanceKey, Value)> {
        if !is_under(callee.address(), self.target.module()) {
            return None;
        }
        let mut given = Vec::new();
        for name in call.arguments.keys() {
            let variable = self.outline.graph.variable(callee.module(), name)?;
            given.push((name, callee.evaluation().value(variable, callee.module_instance())?.clone()));
        }
        Some((callee.address().0.last()?.key.clone(), Value::object(given)))
    }
}

/// The arguments that every instance of `module` will get, with unknowns for what depends on its key.
fn call_template(call: &ModuleCall, module: ModuleId, caller: ModuleScope<'_>) -> Option<Value> {
    let variables = &caller.evaluation().config().modules[module].module.variables;
    let each = Each::unknown(&call.repetition);
    let mut given = Vec::new();
    for (name, argument) in &call.arguments {
        let value = caller.with_each(&each).evaluate(&argument.expr).ok()?;
        let is_secret = variables.get(name).is_some_and(|variable| variable.is_secret());
        given.push((name, if is_secret { value.with_marks(Marks::SENSITIVE) } else { value }));
    }
    Some(Value::object(given))
}

/// A block with no instances listed yet.
fn expanded(
    name: BlockName,
    span: Span,
    repetition: &Repetition,
    expansion: &Expansion,
    schema: Arc<Schema>,
    scope: ModuleScope<'_>,
) -> ExpandedBlock {
    let (count, unknown_references) = match expansion {
        Expansion::Unknown => (None, unknown_references(repetition, scope)),
        _ => (Some(expansion.len()), Vec::new()),
    };
    ExpandedBlock {
        module: scope.address().clone(),
        name,
        span,
        repetition: keyword(repetition),
        schema,
        count,
        instances: Vec::new(),
        unknown_references,
        template: None,
    }
}

/// The references that make a `count` or a `for_each` unknown.
fn unknown_references(repetition: &Repetition, scope: ModuleScope<'_>) -> Vec<String> {
    let Some(expr) = repetition.expr() else { return Vec::new() };
    let unknown = free_traversals(expr).into_iter().filter(|traversal| {
        let alone = Expr::new(ExprKind::Traversal(Arc::new((*traversal).clone())), traversal.span());
        scope.evaluate(&alone).is_ok_and(|value| !value.is_wholly_known())
    });
    unknown.map(ToString::to_string).unique().collect()
}
