//! Turns the references of one node into edges, and checks each as far as that needs no values.

use std::sync::Arc;

use oxisol_config::{
    BoundBody, Condition, IgnoreChanges, ImportBy, ModuleId, ROOT, Reference, Repetition, Selector, Subject,
};
use oxisol_lang::{Usage, free_traversals};
use oxisol_model::{InstanceKey, Member, Mode, ResourceName};
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Expr, Span, Traversal};
use oxisol_value::Str;

use super::paths::{check_path, static_path};
use super::{Block, Graph, Kind, NodeId};
use crate::provision;

/// Where an expression stands, which decides what it may refer to.
#[derive(Clone, Copy)]
struct Place<'a> {
    module: ModuleId,
    repetition: &'a Repetition,
    /// `self` is the node's block, which may also be named.
    has_self: bool,
    may_be_unused: bool,
}

impl Place<'_> {
    fn plain(module: ModuleId) -> Self {
        Self { module, repetition: &Repetition::Single, has_self: false, may_be_unused: false }
    }
}

pub(super) struct Linker<'g, 'c> {
    graph: &'g Graph<'c>,
    node: NodeId,
    needs: Vec<NodeId>,
    depends_on: Vec<NodeId>,
    self_reference: Option<Span>,
    names_itself: bool,
    diagnostics: Diagnostics,
    dormant: Vec<((ModuleId, Span), Diagnostic)>,
}

impl<'c> Linker<'_, 'c> {
    pub(crate) fn link(graph: &mut Graph<'c>, node: NodeId, all_diagnostics: &mut Diagnostics) {
        let mut linker = Linker {
            graph,
            node,
            needs: Vec::new(),
            depends_on: Vec::new(),
            self_reference: None,
            names_itself: false,
            diagnostics: Diagnostics::new(),
            dormant: Vec::new(),
        };
        linker.node();
        let Linker { mut needs, depends_on, self_reference, names_itself, diagnostics, dormant, .. } = linker;
        graph.dormant.extend(dormant);
        needs.sort_unstable();
        needs.dedup();
        for needed in needs {
            graph.nodes.add_edge(needed, node, ());
        }
        let module = graph.nodes[node].module;
        match &mut graph.nodes[node].kind {
            Kind::Provider(provider) if diagnostics.has_errors() => return provider.body = Err(diagnostics),
            Kind::Block(block) => {
                (block.depends_on, block.self_reference, block.names_itself) =
                    (depends_on, self_reference, names_itself)
            }
            Kind::Call => graph.symbols[module].depends_on = depends_on,
            _ => {}
        }
        all_diagnostics.extend(diagnostics);
    }

    fn node(&mut self) {
        let (graph, config) = (self.graph, self.graph.config);
        let module = graph.nodes[self.node].module;
        let here = Place::plain(module);
        let call = config.call(module).zip(config.modules[module].parent);
        match &graph.nodes[self.node].kind {
            Kind::Closed | Kind::Knot => {}
            Kind::Call => {
                let Some((call, parent)) = call else { return };
                self.exprs(call.repetition.expr(), Place::plain(parent));
                self.depends_on(&call.depends_on, parent);
                let inside = Place { repetition: &call.repetition, ..Place::plain(parent) };
                self.exprs(call.providers.iter().filter_map(|passed| passed.parent.key.as_ref()), inside);
            }
            Kind::Variable(variable) => {
                self.conditions(&variable.validations, here);
                self.needs.retain(|needed| *needed != self.node);
                if let Some((call, parent)) = call {
                    let argument = call.arguments.get(&variable.name).map(|argument| &argument.expr);
                    self.exprs(argument, Place { repetition: &call.repetition, ..Place::plain(parent) });
                }
            }
            Kind::Local(local) => self.exprs([&local.expr], here),
            Kind::Output(output) => {
                self.exprs([&output.expr], here);
                self.diagnostics.extend(publishes_deprecated(graph, module, &output.expr));
                self.conditions(&output.preconditions, here);
                self.depends_on(&output.depends_on, module);
            }
            Kind::Block(block) => self.block(block, module),
            Kind::Triggers(resource) => self.triggers(*resource, module),
            Kind::Provider(provider) => {
                self.exprs(&provider.config.for_each, here);
                let repetition = provider.config.for_each.clone().map_or(Repetition::Single, Repetition::ForEach);
                let inside = Place { repetition: &repetition, ..here };
                provider.body.iter().for_each(|body| self.body(body, inside));
            }
            Kind::Check(check) => {
                self.conditions(&check.asserts, here);
                self.needs.extend(check.data.as_ref().and_then(|name| graph.symbols[module].blocks.get(name)));
            }
        }
    }

    fn block(&mut self, block: &Block<'c>, module: ModuleId) {
        let resource = block.config;
        let inside = Place { repetition: &resource.repetition, ..Place::plain(module) };
        let afterwards = Place { has_self: true, ..inside };
        self.needs.extend(self.graph.providers.get(&*block.provider));
        self.exprs(resource.repetition.expr(), Place::plain(module));
        self.exprs([&resource.provider.key, &resource.include_resource, &resource.limit].into_iter().flatten(), inside);
        self.body(&block.body, inside);
        self.conditions(&resource.lifecycle.preconditions, inside);
        self.conditions(&resource.lifecycle.postconditions, afterwards);
        let connection = provision::shared_connection(resource);
        for body in block.provisioners.iter().flat_map(|provisioner| provisioner.bodies()).chain(&connection) {
            self.body(body, Place { may_be_unused: block.provisioners.is_empty(), ..afterwards });
        }
        for trigger in &resource.lifecycle.replace_triggered_by {
            let keys = trigger.path.iter().filter_map(|selector| match selector {
                Selector::Index(key) => Some(key),
                Selector::Attribute(_) => None,
            });
            self.exprs(keys.chain(&trigger.instance.key), inside);
            self.named_block(&trigger.instance.name, trigger.instance.span, Place { may_be_unused: true, ..inside });
        }
        for import in &block.imports {
            self.exprs(&import.for_each, Place::plain(ROOT));
            let repetition = import.for_each.clone().map_or(Repetition::Single, Repetition::ForEach);
            let (ImportBy::Id(key) | ImportBy::Identity(key)) = &import.key;
            let inside = Place { repetition: &repetition, may_be_unused: repetition.is_keyed(), ..Place::plain(ROOT) };
            self.exprs(import.to.keys().chain([key]), inside);
        }
        self.depends_on(&resource.depends_on, module);
        self.diagnostics.extend(ignored_in_vain(block));
    }

    fn triggers(&mut self, resource: NodeId, module: ModuleId) {
        self.needs.push(resource);
        let Some(block) = self.graph.block(resource) else { return };
        let inside = Place { repetition: &block.config.repetition, ..Place::plain(module) };
        for trigger in &block.config.lifecycle.action_triggers {
            self.exprs(&trigger.condition, inside);
            for action in &trigger.actions {
                self.exprs(&action.key, inside);
                self.named_block(&action.name, action.span, inside);
            }
        }
    }

    fn named_block(&mut self, name: &ResourceName, span: Span, place: Place<'_>) {
        let module = place.module;
        let reference =
            Reference { subject: Subject::Resource { name: name.clone(), key: InstanceKey::None }, steps: 0, span };
        self.note(self.graph.config.modules[module].module.check_reference(&reference), span, place);
        self.needs.extend(self.graph.symbols[module].blocks.get(name).filter(|needed| **needed != self.node));
    }

    fn conditions(&mut self, conditions: &[Condition], place: Place<'_>) {
        self.exprs(conditions.iter().flat_map(|it| [&it.condition, &it.error_message]), place);
    }

    fn exprs<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>, place: Place<'_>) {
        exprs.into_iter().flat_map(free_traversals).for_each(|traversal| self.traversal(traversal, place));
    }

    fn depends_on(&mut self, traversals: &[Arc<Traversal>], module: ModuleId) {
        let first = self.needs.len();
        for traversal in traversals {
            let Some(reference) = self.diagnostics.take(Reference::parse(traversal)) else { continue };
            if reference.steps < traversal.steps.len() {
                let detail = "depends_on takes a whole resource or module, not one of its attributes.";
                self.diagnostics.push(Diagnostic::error("Invalid depends_on reference", detail).at(traversal.span()));
            } else {
                self.traversal(traversal, Place::plain(module));
            }
        }
        self.depends_on = self.needs[first..].to_vec();
    }

    fn body(&mut self, body: &BoundBody, place: Place<'_>) {
        body.visit_telling_content(&mut |usage, is_content| {
            if let Usage::Traversal(traversal) = usage {
                self.traversal(traversal, Place { may_be_unused: place.may_be_unused || is_content, ..place });
            }
        });
    }

    fn traversal(&mut self, traversal: &Traversal, place: Place<'_>) {
        let result = Reference::parse(traversal).and_then(|reference| self.reference(&reference, traversal, place));
        self.note(result, traversal.span(), place);
    }

    fn note(&mut self, result: Result<(), Diagnostic>, span: Span, place: Place<'_>) {
        match result.map_err(|error| error.or_at(span)) {
            Err(error) if place.may_be_unused => self.dormant.push(((place.module, span), error)),
            result => drop(self.diagnostics.take(result)),
        }
    }

    fn reference(&mut self, reference: &Reference, traversal: &Traversal, place: Place<'_>) -> Result<(), Diagnostic> {
        let graph = self.graph;
        let symbols = &graph.symbols[place.module];
        graph.config.modules[place.module].module.check_reference(reference)?;
        let rest = &traversal.steps[reference.steps..];
        match &reference.subject {
            Subject::Variable(name) => self.needs.extend(symbols.variables.get(name.as_str())),
            Subject::Local(name) => self.needs.extend(symbols.locals.get(name.as_str())),
            Subject::Module { call, key, output } => {
                self.module(place.module, call, key, output.as_ref(), reference.span)?
            }
            Subject::Resource { name, key } => {
                // A block that failed to bind has no node, and has been reported.
                let Some((id, block)) = symbols.blocks.get(name).and_then(|id| Some((*id, graph.block(*id)?))) else {
                    return Ok(());
                };
                self.resource(id, block, place, reference.span)?;
                match (block.config.repetition.is_keyed(), key) {
                    (true, InstanceKey::None) if rest.is_empty() => {}
                    (true, InstanceKey::None) => return check_keyless(block, rest),
                    (false, InstanceKey::Index(_) | InstanceKey::Name(_)) => {
                        let detail = format!("{name} has neither count nor for_each, so it has no instance {key}.");
                        return Err(Diagnostic::error("Unexpected instance key", detail)
                            .code(Code::UnexpectedInstanceKey)
                            .hint(format!("remove {key}")));
                    }
                    _ => self.attributes(block, rest)?,
                }
            }
            Subject::SelfObject => match graph.block(self.node).filter(|_| place.has_self) {
                Some(block) => self.attributes(block, rest)?,
                None => {
                    let detail = "self exists only in provisioner, connection and postcondition blocks.";
                    return Err(Diagnostic::error("Invalid \"self\" reference", detail));
                }
            },
            Subject::CountIndex if !matches!(place.repetition, Repetition::Count(_)) => {
                let error = Diagnostic::error(
                    "Reference to \"count\" without count",
                    "count.index exists only inside a block that sets count.",
                )
                .code(Code::CountIndexWithoutCount);
                let has_for_each = matches!(place.repetition, Repetition::ForEach(_));
                return Err(if has_for_each {
                    error.hint("this block sets for_each: use each.key or each.value")
                } else {
                    error
                });
            }
            Subject::EachKey | Subject::EachValue if !matches!(place.repetition, Repetition::ForEach(_)) => {
                let detail = format!("{traversal} exists only inside a resource or module block that sets for_each.");
                return Err(Diagnostic::error("Reference to \"each\" without for_each", detail)
                    .code(Code::EachWithoutForEach)
                    .hint(
                        "inside dynamic \"NAME\", the element is NAME.value; in a block with count, use count.index",
                    ));
            }
            _ => {}
        }
        Ok(())
    }

    fn resource(&mut self, id: NodeId, block: &Block<'_>, place: Place<'_>, span: Span) -> Result<(), Diagnostic> {
        let name = &block.address.resource;
        if block.mode() == Mode::Action {
            return Err(Diagnostic::error(
                "Invalid reference",
                format!("{name} has no value: an action is only triggered."),
            )
            .code(Code::InvalidReference));
        }
        if let Some(owner) = &block.config.check
            && !matches!(self.graph.nodes[self.node].kind, Kind::Check(check) if check.name == *owner)
            && id != self.node
        {
            return Err(Diagnostic::error(
                "Reference to a scoped data source",
                format!("{name} belongs to check.{owner}."),
            ));
        }
        self.names_itself |= id == self.node;
        if id != self.node {
            self.needs.push(id);
        } else if !place.has_self {
            self.self_reference.get_or_insert(span);
        }
        Ok(())
    }

    /// One output of a module is needed alone only where the reference names it statically.
    fn module(
        &mut self,
        module: ModuleId,
        call: &Str,
        key: &InstanceKey,
        output: Option<&Str>,
        span: Span,
    ) -> Result<(), Diagnostic> {
        let config = self.graph.config;
        let Some(&child) = config.modules[module].children.get(call) else { return Ok(()) };
        let symbols = &self.graph.symbols[child];
        let declared = &config.modules[child].module.outputs;
        let is_keyed = config.call(child).is_some_and(|call| call.repetition.is_keyed());
        match output.filter(|_| is_keyed == (*key != InstanceKey::None)) {
            None => self.needs.push(symbols.closed),
            Some(name) => {
                self.needs.extend(symbols.outputs.get(name.as_str()));
                // Evaluation reports a missing output, unless `try` forgives it.
                self.needs.push(symbols.call);
                if let Some(why) = declared.get(name).and_then(|output| output.deprecated.as_ref()) {
                    let summary = format!("The output \"{name}\" of module.{call} is deprecated");
                    self.diagnostics.push(Diagnostic::warning(summary, why.as_str()).at(span));
                }
            }
        }
        Ok(())
    }

    fn attributes(&mut self, block: &Block<'_>, steps: &[oxisol_syntax::Step]) -> Result<(), Diagnostic> {
        let name = &block.address.resource;
        let Some(first) = steps.first().filter(|_| block.mode() != Mode::List && !block.is_guessed) else {
            return Ok(());
        };
        check_path(&block.schema.block, &static_path(steps), name).map_err(|error| error.at(first.span))?;
        if let Some(member) = first.as_attribute().and_then(|attribute| block.schema.block.member(attribute))
            && member.documentation.deprecated
        {
            let summary = format!("The attribute \"{}\" of {} is deprecated", member.name, name.type_name);
            let warning = Diagnostic::warning(summary, member.documentation.deprecation_message.as_str());
            self.diagnostics.push(warning.at(first.span));
        }
        Ok(())
    }
}

/// Warns of an output that is a whole resource or module, some attributes of which are deprecated.
fn publishes_deprecated(graph: &Graph<'_>, module: ModuleId, expr: &Expr) -> Option<Diagnostic> {
    let traversal = expr.as_traversal().filter(|_| module == ROOT)?;
    let reference = Reference::parse(&traversal).ok().filter(|it| it.steps == traversal.steps.len())?;
    let deprecated = match &reference.subject {
        Subject::Resource { name, .. } => {
            let members = graph.block(*graph.symbols[module].blocks.get(name)?)?.schema.block.members();
            &members.iter().find(|member| member.documentation.deprecated)?.name
        }
        Subject::Module { call, output: None, .. } => {
            let child = &graph.config.modules[*graph.config.modules[module].children.get(call)?].module;
            &child.outputs.values().find(|output| output.deprecated.is_some())?.name
        }
        _ => return None,
    };
    let detail = format!("It is all of {traversal}, whose attribute \"{deprecated}\" is deprecated.");
    let warning = Diagnostic::warning("The output holds a deprecated attribute", detail);
    Some(warning.at(expr.span).hint("output only the attributes that are needed"))
}

/// Warns of each attribute in `ignore_changes` that only the provider sets.
fn ignored_in_vain(block: &Block<'_>) -> Vec<Diagnostic> {
    let IgnoreChanges::Paths(paths) = &block.config.lifecycle.ignore_changes else { return Vec::new() };
    let members = paths.iter().filter_map(|ignored| block.schema.block.member(ignored.path.first()?.name()?));
    let warn = |member: &Member| {
        let detail = format!("Only the provider sets \"{}\", so there is no configured change to ignore.", member.name);
        Diagnostic::warning("ignore_changes has no effect here", detail)
            .at(block.config.span)
            .hint(format!("remove {} from ignore_changes", member.name))
    };
    members.filter(|member| member.computed && !member.optional).map(warn).collect()
}

/// An attribute follows the name of a repeated block, with no key between them.
fn check_keyless(block: &Block<'_>, rest: &[oxisol_syntax::Step]) -> Result<(), Diagnostic> {
    let name = &block.address.resource;
    let (keyword, one, all) = match block.config.repetition {
        Repetition::Count(_) => ("count", "count.index", format!("{name}[*]")),
        _ => ("for_each", "each.key", format!("values({name})[*]")),
    };
    let rest: String = rest.iter().map(ToString::to_string).collect();
    Err(Diagnostic::error(
        "Missing instance key",
        format!("{name} sets {keyword}, so its attributes belong to its instances."),
    )
    .code(Code::MissingInstanceKey)
    .hint(format!("for one instance, write {name}[{one}]{rest}; for all of them, {all}{rest}")))
}
