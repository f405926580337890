//! Lists what each block expands to.

use std::sync::Arc;

use itertools::Itertools;
use oxisol_config::{ModuleId, Repetition};
use oxisol_lang::free_traversals;
use oxisol_model::{
    BlockName, BlockSchema, ExpandedBlock, InstanceKey, Member, ModuleInstance, Preview, Schema, Target,
};
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Expr, ExprKind, Span, Traversal};
use oxisol_value::{Marks, Type, Value};

use super::{Knowledge, Outline, foresee, is_under, keyword};
use crate::Engine;
use crate::graph::{Block, Kind, NodeId};
use crate::walk::{Each, Expansion, Inputs, Place};

impl Engine<'_> {
    /// Beside an error, the preview has what does not rest on the mistake.
    pub fn preview(&self, inputs: Inputs, target: Option<&Target>) -> (Preview, Diagnostics) {
        let everything = Target::Module(ModuleInstance::default());
        let target = target.unwrap_or(&everything);
        if let Err(error) = self.check_declared(target) {
            return (Preview::default(), error.into());
        }
        let graph = &self.graph;
        let is_wanted = |id: &NodeId| match &graph.nodes[*id].kind {
            Kind::Block(block) => target.touches_block(&block.address),
            _ => target.touches_module(&self.config.modules[graph.nodes[*id].module].path),
        };
        let outline = Outline::new(self, inputs, Knowledge::Nothing);
        let gaps = outline.evaluate(graph.nodes.node_indices().filter(is_wanted));

        let mut blocks = Vec::new();
        for (id, block) in graph.blocks().filter(|(id, _)| is_wanted(id)) {
            let places =
                outline.walk.places(graph.nodes[id].module).filter(|it| is_under(it.address(), target.module()));
            blocks.extend(places.filter_map(|place| outline.resource(id, block, place, target)));
        }
        for module in 1..self.config.modules.len() {
            outline.add_calls(module, target, &mut blocks);
        }
        blocks.sort_by(|a, b| (&a.module.0, &a.name).cmp(&(&b.module.0, &b.name)));

        let mut diagnostics = outline.walk.take_diagnostics();
        let has_key = matches!(target, Target::Instance(_)) || *target.module() != target.module().path().unkeyed();
        let is_found = |block: &ExpandedBlock| block.count.is_none() || !block.instances.is_empty();
        if has_key && !blocks.iter().any(is_found) && !diagnostics.has_errors() {
            let error =
                Diagnostic::error("No such instance", format!("The configuration does not expand to {target}."));
            return (Preview::default(), error.hint("leave out the keys to see the instances that there are").into());
        }
        diagnostics.retain(|it| it.is_error() || target == &everything);
        (Preview { blocks, gaps }, diagnostics)
    }

    /// Refuses an address whose module or block does not exist, whatever its keys.
    pub(crate) fn check_declared(&self, target: &Target) -> Result<ModuleId, Diagnostic> {
        let modules = &self.config.modules;
        let path = target.module().path();
        let module = self.config.find(&path);
        let (wanted, known): (_, Vec<String>) = match (module, target.resource()) {
            (Some(module), None) => return Ok(module),
            (Some(module), Some(resource)) if self.graph.block_of(resource).is_some() => return Ok(module),
            (_, Some(resource)) => {
                (resource.block().to_string(), self.graph.blocks().map(|(_, it)| it.address.to_string()).collect())
            }
            (None, None) => (path.to_string(), modules.iter().skip(1).map(|it| it.path.to_string()).collect()),
        };
        if let Some(missing) = modules.iter().find(|it| it.module.is_missing && path.starts_with(&it.path)) {
            let detail = format!("{wanted} would be inside {}, which is not installed.", missing.path);
            return Err(Diagnostic::error("Module not installed", detail)
                .code(Code::ModuleNotInstalled)
                .hint("run `oxisol get`"));
        }
        Err(Diagnostic::error("No such block", format!("The configuration does not declare {wanted}."))
            .suggest(&wanted, known.iter().map(String::as_str)))
    }
}

impl Outline<'_> {
    fn resource(&self, id: NodeId, block: &Block<'_>, place: Place<'_>, target: &Target) -> Option<ExpandedBlock> {
        let (expansion, repetition) = (self.expansion(id, place.frame)?, &block.config.repetition);
        let resource = block.resource_in(place.address());
        let schema = &block.schema.block;
        let keys = (0..expansion.len()).map(|position| expansion.key(position));
        let keys = keys.filter(|key| !matches!(target, Target::Instance(wanted) if wanted.key != *key));
        let arguments = self.arguments.borrow();
        let instances = keys.filter_map(|key| {
            let arguments = arguments.get(&resource.instance(key.clone()))?;
            Some((key, foresee::with_write_only_marked(schema, arguments)))
        });
        let template = || block.body.evaluate(&place.with_each(&Each::unknown(repetition))).ok();
        let template = matches!(expansion, Expansion::Unknown).then(template).flatten();
        let name = BlockName::Resource(resource.name.clone());
        Some(ExpandedBlock {
            instances: instances.collect(),
            template: template.map(|it| foresee::with_write_only_marked(schema, &schema.mark_sensitive(&it))),
            ..expanded(name, block.config.span, repetition, expansion, block.schema.clone(), place)
        })
    }

    /// A call on the way to the target is listed too where its instances are unknown, since it hides the target's.
    fn add_calls(&self, module: ModuleId, target: &Target, blocks: &mut Vec<ExpandedBlock>) {
        let (walk, config) = (&self.walk, self.walk.engine.config);
        let node = &config.modules[module];
        let is_wanted = target.touches_module(&node.path);
        let is_on_the_way = target.module().path().starts_with(&node.path);
        let Some((call, parent)) = config.call(module).zip(node.parent).filter(|_| is_wanted || is_on_the_way) else {
            return;
        };
        let members = call.arguments.keys().map(|name| Member::attribute(name, Type::Dynamic).optional());
        let schema = Arc::new(Schema { block: BlockSchema::new(members.collect()), ..Schema::default() });
        let outer = ModuleInstance(target.module().0.iter().take(node.path.0.len() - 1).cloned().collect());
        for place in walk.places(parent).filter(|place| is_under(place.address(), &outer)) {
            let Some(expansion) = walk.call_expansion(module, place.frame) else { continue };
            let is_unknown = matches!(expansion, Expansion::Unknown);
            let instance = |frame: usize| -> Option<(InstanceKey, Value)> {
                let address = Place::new(walk, module, frame).address();
                let variables = &walk.graph.symbols[module].variables;
                let given =
                    call.arguments.keys().map(|it| Some((it, walk.value(*variables.get(&**it)?, frame)?.clone())));
                let key = address.0.last().filter(|_| is_under(address, target.module()))?.key.clone();
                Some((key, Value::object(given.collect::<Option<Vec<_>>>()?)))
            };
            let template = || {
                let each = Each::unknown(&call.repetition);
                let given = call.arguments.iter().map(|(name, argument)| {
                    let value = place.with_each(&each).evaluate(&argument.expr).ok()?;
                    let is_secret = node.module.variables.get(name).is_some_and(|it| it.is_secret());
                    Some((name, if is_secret { value.with_marks(Marks::SENSITIVE) } else { value }))
                });
                given.collect::<Option<Vec<_>>>().map(Value::object)
            };
            if is_wanted || is_unknown {
                let name = BlockName::Call(call.name.clone());
                blocks.push(ExpandedBlock {
                    instances: walk.callees(module, place.frame).filter_map(instance).collect(),
                    template: is_unknown.then(template).flatten(),
                    ..expanded(name, call.span, &call.repetition, expansion, schema.clone(), place)
                });
            }
        }
    }
}

/// With no instances yet.
fn expanded(
    name: BlockName,
    span: Span,
    repetition: &Repetition,
    expansion: &Expansion,
    schema: Arc<Schema>,
    place: Place<'_>,
) -> ExpandedBlock {
    let count = (!matches!(expansion, Expansion::Unknown)).then(|| expansion.len());
    let is_unknown = |traversal: &&Traversal| {
        let expr = Expr::new(ExprKind::Traversal(Arc::new((*traversal).clone())), traversal.span());
        place.evaluate(&expr).is_ok_and(|value| !value.is_wholly_known())
    };
    let references = repetition.expr().filter(|_| count.is_none()).into_iter().flat_map(free_traversals);
    ExpandedBlock {
        module: place.address().clone(),
        name,
        span,
        repetition: keyword(repetition),
        schema,
        count,
        instances: Vec::new(),
        unknown_references: references.filter(is_unknown).map(ToString::to_string).unique().collect(),
        template: None,
    }
}
