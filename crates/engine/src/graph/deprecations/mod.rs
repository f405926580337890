//! Warnings about the use of a deprecated attribute, resource type or output, in the places where Terraform gives them.
//!
//! A deprecated value is reported once, by the first of these that takes it:
//!
//! | taker | reports |
//! | --- | --- |
//! | a local value, a module's argument, `count`, `for_each`, a condition | a value that is deprecated as a whole |
//! | an output of a child module | also a part of its value that an expression has named |
//! | an output of the root module, an argument of a block | any part of its value |
//!
//! So `a = aws_s3_bucket.b` in `locals` is no use of the bucket's deprecated attributes, and `local.a.acl` is one.

mod carried;

use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use oxisol_config::body::Form;
use oxisol_config::{BoundBody, Condition, ModuleId, Output, ROOT, Reference, Repetition, Subject, Variable};
use oxisol_model::{Documentation, InstanceKey};
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Expr, Span, Traversal};

use self::carried::{Carried, Deprecations, Mention, Origin, Part, Tracer};
use super::{Block, Graph, NodeId, NodeKind};

/// A place that takes a deprecated value.
struct Use {
    span: Span,
    origin: Rc<Origin>,
    /// As [`Carried::needs`]. Validation expands no block, so only a plan reports a use that has any.
    needs: Vec<NodeId>,
    taker: NodeId,
}

impl Graph<'_> {
    /// The warnings that hold whatever instances the blocks have.
    pub(crate) fn deprecations_in_validation(&self) -> Diagnostics {
        let uses = self.deprecated_uses();
        warnings(uses.iter().filter(|it| it.needs.is_empty()), &mut HashSet::default())
    }

    /// The warnings that a plan adds to those. `has_instances` is asked about blocks and module calls.
    pub(crate) fn deprecations_in_plan(&self, has_instances: impl Fn(NodeId) -> bool) -> Diagnostics {
        let uses = self.deprecated_uses();
        let (certain, others): (Vec<_>, Vec<_>) = uses.iter().partition(|it| it.needs.is_empty());
        let mut given = certain.iter().map(|it| (it.span, it.origin.name.as_str())).collect();
        let happens = |it: &&Use| {
            let call = self.symbols[self.nodes[it.taker].module].call;
            let taker = if self.block(it.taker).is_some() { it.taker } else { call };
            has_instances(taker) && it.needs.iter().all(|needed| has_instances(*needed))
        };
        warnings(others.into_iter().filter(happens), &mut given)
    }

    /// Whether a call on the way to `module` has `ignore_nested_deprecations`.
    fn ignores_deprecations(&self, module: ModuleId) -> bool {
        let mut way = std::iter::successors(Some(module), |module| self.config.modules[*module].parent);
        way.any(|module| self.config.call(module).is_some_and(|call| call.ignore_nested_deprecations))
    }

    fn deprecated_uses(&self) -> Vec<Use> {
        let mut values = Values { graph: self, by_node: HashMap::default() };
        for (id, block) in self.blocks() {
            values.store(id, of_block(id, block));
        }
        let has_deprecated_output =
            |id: NodeId| matches!(self.nodes[id].kind, NodeKind::Output(output) if output.deprecated.is_some());
        if values.by_node.is_empty() && !self.nodes.node_indices().any(has_deprecated_output) {
            return Vec::new();
        }
        let mut uses = Vec::new();
        for &id in &self.order {
            let value = values.visit(id, &mut uses);
            values.store(id, value);
        }
        uses
    }
}

/// A module that is called twice has each of its uses twice, so `given` keeps those that have a warning already.
fn warnings<'u>(uses: impl Iterator<Item = &'u Use>, given: &mut HashSet<(Span, &'u str)>) -> Diagnostics {
    let mut warnings = Diagnostics::new();
    for Use { span, origin, .. } in uses {
        if given.insert((*span, &origin.name)) {
            let detail = format!("It comes from {}, which is deprecated. {}", origin.name, origin.message);
            let warning = Diagnostic::warning("Deprecated value used", detail.trim_end()).code(Code::Deprecated);
            warnings.push(warning.at(*span).related(origin.declared.unwrap_or_default(), "declared here"));
        }
    }
    warnings
}

fn whole(origin: Origin) -> Deprecations {
    let origin = Rc::new(origin);
    Deprecations(vec![Carried { origin, place: Vec::new(), needs: Vec::new(), mention: Mention::Unnamed, item: None }])
}

fn of_block(id: NodeId, block: &Block<'_>) -> Deprecations {
    let origin = |name: String, documentation: &Documentation| {
        whole(Origin { name, message: documentation.deprecation_message.clone(), declared: None })
    };
    let resource = &block.address.resource;
    let schema = &block.schema.block;
    let mut found = Deprecations::default();
    if schema.documentation.deprecated {
        found.add(origin(resource.to_string(), &schema.documentation));
    }
    for member in schema.members().iter().filter(|member| member.documentation.deprecated) {
        let deprecated = origin(format!("{resource}.{}", member.name), &member.documentation);
        found.add(deprecated.inside(&Part::Member(member.name.clone())));
    }
    repeated(found, &block.config.repetition, id)
}

/// Of all the instances of `node`, given one of them.
fn repeated(instance: Deprecations, repetition: &Repetition, node: NodeId) -> Deprecations {
    match repetition {
        Repetition::Single => instance,
        Repetition::Enabled(_) => instance.needing(node),
        Repetition::Count(_) | Repetition::ForEach(_) => instance.inside(&Part::Element(None)).needing(node),
    }
}

/// What the nodes that have been visited pass on.
struct Values<'g, 'c> {
    graph: &'g Graph<'c>,
    /// A node that passes on nothing has no entry. The outputs of a module are together under its call.
    by_node: HashMap<NodeId, Deprecations>,
}

impl Values<'_, '_> {
    fn store(&mut self, id: NodeId, value: Deprecations) {
        if value.0.is_empty() {
            return;
        }
        let value = value.leaving_its_expression();
        let node = &self.graph.nodes[id];
        let NodeKind::Output(output) = node.kind else {
            self.by_node.insert(id, value);
            return;
        };
        let Some(call) = self.graph.config.call(node.module) else { return };
        let call_node = self.graph.symbols[node.module].call;
        let value = repeated(value.inside(&Part::Member(output.name.clone())), &call.repetition, call_node);
        self.by_node.entry(call_node).or_default().add(value);
    }

    fn of_reference(&self, module: ModuleId, traversal: &Traversal) -> Option<Deprecations> {
        let symbols = &self.graph.symbols[module];
        let reference = Reference::parse(traversal).ok()?;
        // The steps that follow the name of the block, which may be fewer than those that the reference takes.
        let mut first_step = reference.steps;
        let id = match &reference.subject {
            Subject::Variable(name) => *symbols.variables.get(name.as_str())?,
            Subject::Local(name) => *symbols.locals.get(name.as_str())?,
            Subject::Resource { name, key } => {
                first_step -= usize::from(*key != InstanceKey::None);
                *symbols.blocks.get(name)?
            }
            Subject::Module { call, .. } => {
                first_step = 1;
                self.graph.symbols[*self.graph.config.modules[module].children.get(call)?].call
            }
            _ => return None,
        };
        Some(self.by_node.get(&id)?.clone().after(&traversal.steps[first_step..]))
    }

    /// Adds the uses in the node's expressions, and gives what its value passes on.
    fn visit(&self, id: NodeId, uses: &mut Vec<Use>) -> Deprecations {
        let graph = self.graph;
        let node = &graph.nodes[id];
        // A call and its arguments are written in the caller.
        let is_in_caller = matches!(node.kind, NodeKind::Call | NodeKind::Variable(_));
        let module = match graph.config.modules[node.module].parent {
            Some(parent) if is_in_caller => parent,
            _ => node.module,
        };
        let of_reference = |traversal: &Traversal| self.of_reference(module, traversal).unwrap_or_default();
        let tracer = Tracer { of_reference: &of_reference, names: Vec::new() };
        let mut taker = Taker { graph, id, tracer, uses: Vec::new() };
        let value = taker.node();
        if !taker.uses.is_empty() && !graph.ignores_deprecations(module) {
            uses.append(&mut taker.uses);
        }
        value
    }
}

/// One node, as it takes values.
struct Taker<'a, 'c> {
    graph: &'a Graph<'c>,
    id: NodeId,
    tracer: Tracer<'a>,
    uses: Vec<Use>,
}

impl Taker<'_, '_> {
    fn node(&mut self) -> Deprecations {
        let node = &self.graph.nodes[self.id];
        match &node.kind {
            NodeKind::Local(local) => return self.take_whole(&local.expr),
            NodeKind::Variable(variable) => return self.argument(variable, node.module),
            NodeKind::Output(output) => return self.output(output, node.module),
            NodeKind::Call => {
                if let Some(call) = self.graph.config.call(node.module) {
                    self.repetition(&call.repetition);
                }
            }
            NodeKind::Block(block) => {
                self.repetition(&block.config.repetition);
                self.body(&block.body);
                self.conditions(&block.config.lifecycle.preconditions);
                self.conditions(&block.config.lifecycle.postconditions);
                for body in block.provisioners.iter().flat_map(|provisioner| provisioner.bodies()) {
                    self.body(body);
                }
            }
            NodeKind::Provider(provider) => {
                if let Ok(body) = &provider.body {
                    self.body(body);
                }
            }
            NodeKind::Check(check) => self.conditions(&check.asserts),
            _ => {}
        }
        Deprecations::default()
    }

    fn argument(&mut self, variable: &Variable, module: ModuleId) -> Deprecations {
        let Some(call) = self.graph.config.call(module) else { return Deprecations::default() };
        let Some(argument) = call.arguments.get(&variable.name) else { return Deprecations::default() };
        if let Repetition::ForEach(collection) = &call.repetition {
            let mut collection = self.tracer.trace(collection);
            // The call reports a collection that is deprecated as a whole.
            collection.0.retain(|carried| !carried.place.is_empty());
            self.tracer.bind_iterator("each", &collection);
        }
        // Every variable is unknown in validation.
        self.take_whole(&argument.expr).needing(self.graph.symbols[module].call)
    }

    fn output(&mut self, output: &Output, module: ModuleId) -> Deprecations {
        self.conditions(&output.preconditions);
        if module == ROOT {
            return self.take_all(&output.expr);
        }
        // An output that is deprecated itself may pass on what is deprecated.
        if let Some(message) = &output.deprecated {
            let name = format!("{}.{}", self.graph.config.modules[module].path, output.name);
            return whole(Origin { name, message: message.clone(), declared: Some(output.span) });
        }
        // Since 1.16, Terraform lets a module give out a whole resource, whatever attributes that has.
        let mut rest = self.take(&output.expr, |it| it.place.is_empty() || it.mention == Mention::Named);
        for carried in &mut rest.0 {
            carried.mention = Mention::Exported;
        }
        rest
    }

    fn repetition(&mut self, repetition: &Repetition) {
        if let Some(expr) = repetition.expr() {
            let collection = self.take_whole(expr);
            self.tracer.bind_iterator("each", &collection);
        }
    }

    fn conditions(&mut self, conditions: &[Condition]) {
        for condition in conditions {
            self.take_whole(&condition.condition);
        }
    }

    fn body(&mut self, body: &BoundBody) {
        for setting in body.settings() {
            let blocks = match &setting.form {
                Form::Argument(argument) => {
                    self.take_all(&argument.attribute.expr);
                    continue;
                }
                Form::Blocks(blocks) => blocks,
            };
            for block in &blocks.items {
                let outer = self.tracer.names.len();
                if let Some(dynamic) = &block.dynamic {
                    let collection = self.take_whole(&dynamic.for_each);
                    self.tracer.bind_iterator(&dynamic.iterator, &collection);
                }
                self.body(&block.body);
                self.tracer.names.truncate(outer);
            }
        }
    }

    fn take_whole(&mut self, expr: &Expr) -> Deprecations {
        self.take(expr, |carried| carried.place.is_empty())
    }

    fn take_all(&mut self, expr: &Expr) -> Deprecations {
        self.take(expr, |carried| carried.mention != Mention::Exported)
    }

    /// Notes the uses that `is_reported` accepts, and gives the rest.
    fn take(&mut self, expr: &Expr, is_reported: impl Fn(&Carried) -> bool) -> Deprecations {
        let (reported, rest): (Vec<_>, _) = self.tracer.trace(expr).0.into_iter().partition(is_reported);
        for Carried { origin, needs, item, .. } in reported {
            self.uses.push(Use { span: item.unwrap_or(expr.span), origin, needs, taker: self.id });
        }
        Deprecations(rest)
    }
}
