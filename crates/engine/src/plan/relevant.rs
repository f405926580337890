//! The resource attributes that may have contributed to a plan's changes. Only drift in these is shown.
//!
//! This reads references and evaluates nothing, so a key that is not written as a literal counts as no key.

use foldhash::HashSet;
use oxisol_config::{ModuleId, ROOT, Subject};
use oxisol_lang::{Usage, free_traversals};
use oxisol_model::{
    Action, BlockSchema, InstanceAddress, InstanceKey, ModuleInstance, Nesting, Plan, PlanMode, ResourceAddress,
};
use oxisol_syntax::{Expr, Traversal};
use oxisol_value::{Path, Type};

use crate::graph::{Graph, static_path};
use crate::walk::Walk;

/// A reference, in an instance of the module that it is written in.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Use {
    module: ModuleId,
    instance: ModuleInstance,
    subject: Subject,
    path: Path,
}

struct Search<'g> {
    graph: &'g Graph<'g>,
    seen: HashSet<Use>,
    pending: Vec<Use>,
}

pub(super) fn attributes(walk: &Walk<'_>, plan: &Plan) -> Vec<(InstanceAddress, Path)> {
    let graph = walk.graph;
    let mut search = Search { graph, seen: HashSet::default(), pending: Vec::new() };
    let mut last = None;

    for ResourceAddress { module: instance, name } in
        plan.changes.iter().filter(|it| it.action != Action::NoOp).map(|it| &it.address.resource)
    {
        if last.replace((instance, name)) != Some((instance, name))
            && let Some(module) = graph.config.find(&instance.path())
        {
            let subject = Subject::Resource { name: name.clone(), key: InstanceKey::None };
            search.follow(&Use { module, instance: instance.clone(), subject, path: Path::new() });
        }
    }
    let changed_outputs = plan.outputs.iter().filter(|(_, change)| change.action != Action::NoOp);
    for output in changed_outputs.filter_map(|(name, _)| graph.config.root().module.outputs.get(name)) {
        search.expr(&output.expr, ROOT, &ModuleInstance::default());
    }
    // No state holds a module's outputs, so each that has a value counts as changed. A destroy changes none of them.
    if plan.mode != PlanMode::Destroy {
        search.outputs_of_child_modules(walk);
    }
    let mut found = Vec::new();
    while let Some(next) = search.pending.pop() {
        search.follow(&next);
        if let Subject::Resource { name, key } = next.subject {
            found.push((InstanceAddress { resource: ResourceAddress { module: next.instance, name }, key }, next.path));
        }
    }
    found.sort_by_cached_key(|(address, path)| (address.clone(), path.to_string()));
    found
}

impl Search<'_> {
    fn outputs_of_child_modules(&mut self, walk: &Walk<'_>) {
        let graph = self.graph;
        for (module, node) in graph.config.modules.iter().enumerate().skip(1) {
            for (output, id) in node.module.outputs.values().zip(graph.symbols[module].outputs.values()) {
                for scope in walk.scopes(module) {
                    if walk.values.get(*id, scope.module_instance).is_some_and(|value| !value.is_null()) {
                        self.expr(&output.expr, module, scope.address());
                    }
                }
            }
        }
    }

    /// Goes from a reference to those that its value is made from.
    fn follow(&mut self, Use { module, instance, subject, path }: &Use) {
        let graph = self.graph;
        let config = self.graph.config;
        let node = &config.modules[*module];
        match subject {
            Subject::Local(name) => {
                if let Some(local) = node.module.locals.get(name) {
                    self.expr(&local.expr, *module, instance);
                }
            }
            Subject::Variable(name) => {
                if let Some((argument, parent)) =
                    config.call(*module).and_then(|call| call.arguments.get(name)).zip(node.parent)
                {
                    self.expr(&argument.expr, parent, &ModuleInstance(instance.0[..instance.0.len() - 1].into()));
                }
            }
            Subject::Module { call, key, output } => {
                let Some(&child) = node.children.get(call) else { return };
                let outputs = config.modules[child].module.outputs.iter();
                for (_, it) in outputs.filter(|(name, _)| output.as_ref().is_none_or(|wanted| wanted == *name)) {
                    self.expr(&it.expr, child, &instance.child(call.clone(), key.clone()));
                }
            }
            Subject::Resource { name, .. } => {
                if let Some(block) = graph.symbols[*module].blocks.get(name).and_then(|id| graph.block(*id))
                    && let Some(part) = followed_part(&block.schema.block, path)
                {
                    block.body.visit_at(&part, &mut |usage| {
                        let Usage::Traversal(traversal) = usage else { return };
                        match block.config.repetition.expr() {
                            Some(repetition) if traversal.root == "each" || traversal.root == "count" => {
                                self.expr(repetition, *module, instance)
                            }
                            _ => self.traversal(traversal, *module, instance),
                        }
                    });
                }
            }
            _ => {}
        }
    }

    fn expr(&mut self, expr: &Expr, module: ModuleId, instance: &ModuleInstance) {
        for traversal in free_traversals(expr) {
            self.traversal(traversal, module, instance);
        }
    }

    fn traversal(&mut self, traversal: &Traversal, module: ModuleId, instance: &ModuleInstance) {
        let Some(reference) = self.graph.resolved(module, traversal) else { return };
        let block = reference.target.and_then(|id| self.graph.block(id));
        let path = block
            .map(|it| within_schema(static_path(&traversal.steps[reference.steps..]), it.schema.block.ty()))
            .unwrap_or_default();
        let found = Use { module, instance: instance.clone(), subject: reference.subject.clone(), path };
        if self.seen.insert(found.clone()) {
            self.pending.push(found);
        }
    }
}

/// The part of a body that Terraform searches for a reference to `path`. A reference to all the blocks of a repeated
/// type stands for the body that holds them, and one that goes into such a block is not followed.
fn followed_part(mut schema: &BlockSchema, path: &Path) -> Option<Path> {
    for (depth, step) in path.iter().enumerate() {
        let member = step.name().and_then(|name| schema.member(name)).filter(|member| member.is_block);
        let Some(nested) = member.and_then(|member| member.nested.as_deref()) else { break };
        if !matches!(nested.nesting, Nesting::Single | Nesting::Group) {
            return (depth + 1 == path.len()).then(|| path[..depth].to_vec().into());
        }
        schema = &nested.block;
    }
    Some(path.clone())
}

/// The path up to where the schema stops giving types.
fn within_schema(path: Path, ty: &Type) -> Path {
    let mut ty = Some(ty);
    let steps = path.0.into_iter().take_while(|step| {
        let Some(outer) = ty.filter(|ty| !ty.is_dynamic()) else { return false };
        ty = outer.element().or_else(|| outer.attribute(step.name()?));
        true
    });
    steps.collect()
}
