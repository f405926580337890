//! Resolves the references of one node, turns them into edges, and checks each as far as that needs no values.

use std::sync::Arc;

use oxisol_config::{
    BoundBody, CALLER, Condition, Import, ImportBy, ModuleId, Output, Reference, Repetition, ReplaceTrigger, Selector,
    Subject, Variable,
};
use oxisol_lang::{Usage, free_traversals};
use oxisol_model::{InstanceKey, Mode, ResourceName};
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Expr, Severity, Span, Step, SuggestionBudget, Traversal};
use oxisol_value::Str;

use super::paths::{check_path, static_path};
use super::{Block, Graph, NodeId, NodeKind, ProviderNode, ReferenceRole, ResolvedReference, warnings};
use crate::provision;

/// Where an expression stands, which decides what it may refer to.
#[derive(Clone, Copy)]
struct Surroundings<'a> {
    module: ModuleId,
    repetition: &'a Repetition,
    role: ReferenceRole,
    /// `self` is the node's block, which may also be named.
    has_self: bool,
    /// `caller` is the object that triggers the node's action.
    has_caller: bool,
    /// A run may never evaluate the expression, so a wrong reference in it is an error only once it does.
    may_be_unused: bool,
}

impl<'a> Surroundings<'a> {
    /// For an argument outside any `count` or `for_each`.
    fn of(module: ModuleId) -> Self {
        let role = ReferenceRole::Argument;
        Self { module, repetition: &Repetition::Single, role, has_self: false, has_caller: false, may_be_unused: false }
    }

    fn repeated(self, repetition: &'a Repetition) -> Self {
        Self { repetition, ..self }
    }

    fn with_role(self, role: ReferenceRole) -> Self {
        Self { role, ..self }
    }
}

/// What linking one node has found.
#[derive(Default)]
struct Links {
    references: Vec<ResolvedReference>,
    needs: Vec<NodeId>,
    depends_on: Vec<NodeId>,
    self_reference: Option<Span>,
    names_itself: bool,
    uses_caller: bool,
    diagnostics: Diagnostics,
    errors_if_evaluated: Vec<((ModuleId, Span), Diagnostic)>,
}

impl Graph<'_> {
    /// Gives every node its references and its edges.
    pub(super) fn link(&mut self, diagnostics: &mut Diagnostics) {
        let suggestions = SuggestionBudget::default();
        for node in self.nodes.node_indices() {
            let mut linker = Linker { graph: self, node, suggestions: &suggestions, found: Links::default() };
            linker.node();
            let links = linker.found;
            self.add_links(node, links, diagnostics);
        }
    }

    fn add_links(&mut self, node: NodeId, mut links: Links, diagnostics: &mut Diagnostics) {
        self.references.add_node(node, links.references);
        self.errors_if_evaluated.extend(links.errors_if_evaluated);
        links.needs.sort_unstable();
        links.needs.dedup();
        for needed in links.needs {
            self.nodes.add_edge(needed, node, ());
        }

        let module = self.nodes[node].module;
        match &mut self.nodes[node].kind {
            // The mistakes of a provider block count only if something uses the provider.
            NodeKind::Provider(provider) if links.diagnostics.has_errors() => {
                provider.body = Err(links.diagnostics);
                return;
            }
            NodeKind::Block(block) => {
                block.depends_on = links.depends_on;
                block.self_reference = links.self_reference;
                block.names_itself = links.names_itself;
                block.uses_caller = links.uses_caller;
            }
            NodeKind::Call => self.symbols[module].depends_on = links.depends_on,
            _ => {}
        }
        diagnostics.extend(links.diagnostics);
    }
}

struct Linker<'g, 'c> {
    graph: &'g Graph<'c>,
    node: NodeId,
    suggestions: &'g SuggestionBudget,
    found: Links,
}

/// Finding the expressions of each kind of node.
impl<'c> Linker<'_, 'c> {
    fn node(&mut self) {
        let graph = self.graph;
        let module = graph.nodes[self.node].module;
        match &graph.nodes[self.node].kind {
            NodeKind::Closed | NodeKind::CycleGroup => {}
            NodeKind::Call => self.call(module),
            NodeKind::Variable(variable) => self.variable(variable, module),
            NodeKind::Local(local) => self.exprs([&local.expr], Surroundings::of(module)),
            NodeKind::Output(output) => self.output(output, module),
            NodeKind::Block(block) => self.block(block, module),
            NodeKind::Triggers(resource) => self.action_triggers(*resource, module),
            NodeKind::Provider(provider) => self.provider(provider, module),
            NodeKind::Check(check) => {
                self.conditions(&check.asserts, Surroundings::of(module));
                if let Some(name) = &check.data {
                    self.found.needs.extend(graph.symbols[module].blocks.get(name));
                }
            }
        }
    }

    fn call(&mut self, module: ModuleId) {
        let config = self.graph.config;
        let Some((call, parent)) = config.call(module).zip(config.modules[module].parent) else { return };
        self.exprs(call.repetition.expr(), Surroundings::of(parent));
        self.depends_on(&call.depends_on, parent);
        let provider_keys = call.providers.iter().filter_map(|passed| passed.parent.key.as_ref());
        self.exprs(provider_keys, Surroundings::of(parent).repeated(&call.repetition).with_role(ReferenceRole::Other));
    }

    fn variable(&mut self, variable: &Variable, module: ModuleId) {
        self.conditions(&variable.validations, Surroundings::of(module));
        // A validation refers to its own variable, which is no cycle.
        self.found.needs.retain(|needed| *needed != self.node);

        let config = self.graph.config;
        if let Some((call, parent)) = config.call(module).zip(config.modules[module].parent)
            && let Some(argument) = call.arguments.get(&variable.name)
        {
            self.exprs([&argument.expr], Surroundings::of(parent).repeated(&call.repetition));
        }
    }

    fn output(&mut self, output: &Output, module: ModuleId) {
        self.exprs([&output.expr], Surroundings::of(module));
        self.conditions(&output.preconditions, Surroundings::of(module));
        self.depends_on(&output.depends_on, module);
    }

    fn provider(&mut self, provider: &ProviderNode<'c>, module: ModuleId) {
        self.exprs(&provider.config.for_each, Surroundings::of(module));
        let repetition = provider.config.for_each.clone().map_or(Repetition::Single, Repetition::ForEach);
        if let Ok(body) = &provider.body {
            self.body(body, Surroundings::of(module).repeated(&repetition));
        }
    }

    fn block(&mut self, block: &Block<'c>, module: ModuleId) {
        let resource = block.config;
        let arguments = Surroundings::of(module).repeated(&resource.repetition);
        let inside = arguments.with_role(ReferenceRole::Other);
        let with_self = Surroundings { has_self: true, ..inside };

        self.found.needs.extend(self.graph.providers.get(&*block.provider));
        self.exprs(resource.repetition.expr(), Surroundings::of(module));
        self.exprs([&resource.provider.key, &resource.include_resource, &resource.limit].into_iter().flatten(), inside);
        self.body(&block.body, Surroundings { has_caller: block.mode() == Mode::Action, ..arguments });
        // It also protects instances whose key is gone, so it has no `count.index` and no `each`.
        self.exprs(resource.lifecycle.prevent_destroy.expr(), Surroundings::of(module).with_role(ReferenceRole::Other));
        self.conditions(&resource.lifecycle.preconditions, inside);
        self.conditions(&resource.lifecycle.postconditions, with_self);
        let connection = provision::shared_connection(resource);
        for body in block.provisioners.iter().flat_map(|provisioner| provisioner.bodies()).chain(&connection) {
            // With no provisioner, nothing evaluates the connection block.
            self.body(body, Surroundings { may_be_unused: block.provisioners.is_empty(), ..with_self });
        }
        for trigger in &resource.lifecycle.replace_triggered_by {
            self.replace_trigger(trigger, inside);
        }
        for &(written_in, import) in &block.imports {
            self.import(import, written_in);
        }
        self.depends_on(&resource.depends_on, module);
        self.found.diagnostics.extend(warnings::needless_ignore_changes(block));
    }

    fn replace_trigger(&mut self, trigger: &ReplaceTrigger, inside: Surroundings<'_>) {
        let later_keys = trigger.path.iter().filter_map(|selector| match selector {
            Selector::Index(key) => Some(key),
            Selector::Attribute(_) => None,
        });
        self.exprs(later_keys.chain(&trigger.instance.key), inside);
        self.named_block(&trigger.instance.name, trigger.instance.span, Surroundings { may_be_unused: true, ..inside });

        // Terraform plans with a wrong attribute until the resource changes, so this is no error yet.
        if let Some(&id) = self.graph.symbols[inside.module].blocks.get(&trigger.instance.name)
            && let Some(block) = self.graph.block(id)
            && let Err(mut mistake) = block.check_trigger_path(trigger)
        {
            mistake.severity = Severity::Warning;
            mistake.detail += " A plan fails as soon as that resource changes.";
            self.found.diagnostics.push(mistake);
        }

        // The element starts with the resource.
        if let Some(traversal) = free_traversals(&trigger.expr).first()
            && let Ok(reference) = Reference::parse(traversal)
        {
            self.record(&reference, traversal, inside.with_role(ReferenceRole::ReplaceTriggeredBy));
        }
    }

    /// An `import` block stands in its resource's module, or in any module above that.
    fn import(&mut self, import: &Import, module: ModuleId) {
        let outside = Surroundings::of(module).with_role(ReferenceRole::Other);
        self.exprs(&import.for_each, outside);
        let repetition = import.for_each.clone().map_or(Repetition::Single, Repetition::ForEach);
        let inside = Surroundings { may_be_unused: repetition.is_keyed(), ..outside.repeated(&repetition) };
        let (ImportBy::Id(key) | ImportBy::Identity(key)) = &import.key;
        self.exprs(import.to.keys().chain([key]), inside);
    }

    fn action_triggers(&mut self, resource: NodeId, module: ModuleId) {
        self.found.needs.push(resource);
        let Some(block) = self.graph.block(resource) else { return };
        let inside = Surroundings::of(module).repeated(&block.config.repetition).with_role(ReferenceRole::Other);
        for trigger in &block.config.lifecycle.action_triggers {
            self.exprs(&trigger.condition, inside);
            for action in &trigger.actions {
                self.exprs(&action.key, inside);
                self.named_block(&action.name, action.span, inside);
            }
        }
    }

    /// For a block that is named as an address, and not read as a value.
    fn named_block(&mut self, name: &ResourceName, span: Span, surroundings: Surroundings<'_>) {
        let subject = Subject::Resource { name: name.clone(), key: InstanceKey::None };
        if let Err(error) = self.check_declared(&Reference { subject, steps: 0, span }, surroundings) {
            self.report(error, span, surroundings);
        }
        if let Some(&needed) = self.graph.symbols[surroundings.module].blocks.get(name)
            && needed != self.node
        {
            self.found.needs.push(needed);
        }
    }

    fn conditions(&mut self, conditions: &[Condition], surroundings: Surroundings<'_>) {
        for condition in conditions {
            self.exprs([&condition.condition, &condition.error_message], surroundings.with_role(ReferenceRole::Other));
        }
    }

    fn depends_on(&mut self, traversals: &[Arc<Traversal>], module: ModuleId) {
        let first = self.found.needs.len();
        for traversal in traversals {
            let Some(reference) = self.found.diagnostics.take(Reference::parse(traversal)) else { continue };
            if reference.steps < traversal.steps.len() {
                let detail = "depends_on takes a whole resource or module, not one of its attributes.";
                let error = Diagnostic::error("Invalid depends_on reference", detail);
                self.found.diagnostics.push(error.at(traversal.span()));
            } else {
                self.reference(&reference, traversal, Surroundings::of(module).with_role(ReferenceRole::DependsOn));
            }
        }
        self.found.depends_on = self.found.needs[first..].to_vec();
    }

    fn exprs<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>, surroundings: Surroundings<'_>) {
        for traversal in exprs.into_iter().flat_map(free_traversals) {
            self.traversal(traversal, surroundings);
        }
    }

    fn body(&mut self, body: &BoundBody, surroundings: Surroundings<'_>) {
        body.visit_telling_content(&mut |usage, is_in_dynamic_block| {
            if let Usage::Traversal(traversal) = usage {
                let may_be_unused = surroundings.may_be_unused || is_in_dynamic_block;
                self.traversal(traversal, Surroundings { may_be_unused, ..surroundings });
            }
        });
    }
}

/// Resolving and checking one reference.
impl Linker<'_, '_> {
    fn traversal(&mut self, traversal: &Traversal, surroundings: Surroundings<'_>) {
        if surroundings.has_caller && traversal.root == CALLER {
            self.found.uses_caller = true;
            return;
        }
        match Reference::parse(traversal) {
            Ok(reference) => self.reference(&reference, traversal, surroundings),
            Err(error) => self.report(error, traversal.span(), surroundings),
        }
    }

    fn reference(&mut self, reference: &Reference, traversal: &Traversal, surroundings: Surroundings<'_>) {
        let target = self.record(reference, traversal, surroundings);
        if let Err(error) = self.connect(reference, target, traversal, surroundings) {
            self.report(error, traversal.span(), surroundings);
        }
    }

    /// Adds a reference to the record, even a wrong one, and gives its [`ResolvedReference::target`].
    fn record(
        &mut self,
        reference: &Reference,
        traversal: &Traversal,
        surroundings: Surroundings<'_>,
    ) -> Option<NodeId> {
        let Surroundings { module, role, .. } = surroundings;
        let symbols = &self.graph.symbols[module];
        let target = match &reference.subject {
            Subject::Variable(name) => symbols.variables.get(name.as_str()).copied(),
            Subject::Local(name) => symbols.locals.get(name.as_str()).copied(),
            Subject::Resource { name, .. } => symbols.blocks.get(name).copied(),
            Subject::Module { call, key, output } => self.module_target(module, call, key, output.as_ref()),
            _ => None,
        };
        let subject = reference.subject.clone();
        let span = traversal.span();
        self.found.references.push(ResolvedReference { module, span, subject, steps: reference.steps, target, role });
        target
    }

    /// One output of a module is needed alone only where the reference names it, in one instance of the module.
    fn module_target(&self, module: ModuleId, call: &Str, key: &InstanceKey, output: Option<&Str>) -> Option<NodeId> {
        let config = self.graph.config;
        let child = *config.modules[module].children.get(call)?;
        let symbols = &self.graph.symbols[child];
        let names_one_instance = config.call(child)?.repetition.is_keyed() == (*key != InstanceKey::None);
        match output {
            // A missing output is left to evaluation, where `try` may forgive it. That needs only the call.
            Some(name) if names_one_instance => Some(*symbols.outputs.get(name.as_str()).unwrap_or(&symbols.call)),
            _ => Some(symbols.closed),
        }
    }

    fn report(&mut self, error: Diagnostic, span: Span, surroundings: Surroundings<'_>) {
        let error = error.or_at(span);
        if surroundings.may_be_unused {
            self.found.errors_if_evaluated.push(((surroundings.module, span), error));
        } else {
            self.found.diagnostics.push(error);
        }
    }

    fn check_declared(&self, reference: &Reference, surroundings: Surroundings<'_>) -> Result<(), Diagnostic> {
        self.graph.config.modules[surroundings.module].module.check_reference_within(reference, self.suggestions)
    }

    /// Notes what the reference needs, and checks that it may stand where it does.
    fn connect(
        &mut self,
        reference: &Reference,
        target: Option<NodeId>,
        traversal: &Traversal,
        surroundings: Surroundings<'_>,
    ) -> Result<(), Diagnostic> {
        self.check_declared(reference, surroundings)?;
        let graph = self.graph;
        let rest = &traversal.steps[reference.steps..];
        match (&reference.subject, target) {
            (Subject::Variable(_) | Subject::Local(_), _) => self.found.needs.extend(target),
            (Subject::Module { .. }, Some(target)) => self.connect_module(target),
            // A block that does not fit its schema has no node, and has been reported.
            (Subject::Resource { key, .. }, Some(target)) if let Some(block) = graph.block(target) => {
                self.connect_resource(target, block, surroundings, reference.span)?;
                check_key(block, key, rest)?;
                self.check_attributes(block, rest)?;
            }
            (Subject::SelfObject, _) => match graph.block(self.node) {
                Some(block) if surroundings.has_self => self.check_attributes(block, rest)?,
                _ => {
                    let detail = "self exists only in provisioner, connection and postcondition blocks.";
                    return Err(Diagnostic::error("Invalid \"self\" reference", detail));
                }
            },
            (Subject::CountIndex, _) => check_has_count(surroundings.repetition)?,
            (Subject::EachKey | Subject::EachValue, _) => check_has_for_each(surroundings.repetition, traversal)?,
            _ => {}
        }
        Ok(())
    }

    fn connect_resource(
        &mut self,
        id: NodeId,
        block: &Block<'_>,
        surroundings: Surroundings<'_>,
        span: Span,
    ) -> Result<(), Diagnostic> {
        let name = &block.address.resource;
        if block.mode() == Mode::Action {
            let detail = format!("{name} has no value: an action is only triggered.");
            return Err(Diagnostic::error("Invalid reference", detail).code(Code::InvalidReference));
        }
        if id == self.node {
            self.found.names_itself = true;
            if !surroundings.has_self {
                self.found.self_reference.get_or_insert(span);
            }
            return Ok(());
        }
        if let Some(owner) = &block.config.check
            && !matches!(self.graph.nodes[self.node].kind, NodeKind::Check(check) if check.name == *owner)
        {
            let error = Diagnostic::error("Reference to scoped resource", format!("{name} belongs to check.{owner}."));
            return Err(error.related(block.config.span, "declared here"));
        }
        self.found.needs.push(id);
        Ok(())
    }

    fn connect_module(&mut self, target: NodeId) {
        self.found.needs.push(target);
        let node = &self.graph.nodes[target];
        if matches!(node.kind, NodeKind::Output(_)) {
            self.found.needs.push(self.graph.symbols[node.module].call);
        }
    }

    /// Checks the steps into one instance of a block against its schema.
    fn check_attributes(&self, block: &Block<'_>, steps: &[Step]) -> Result<(), Diagnostic> {
        let Some(first) = steps.first() else { return Ok(()) };
        // The value of a `list` block is not that of its schema, and a guessed schema lacks most attributes.
        if block.mode() == Mode::List || block.is_guessed {
            return Ok(());
        }
        let name = &block.address.resource;
        check_path(&block.schema.block, &static_path(steps), name).map_err(|error| error.at(first.span))
    }
}

/// A block with `count` or `for_each` needs a key before its attributes, and any other takes none.
fn check_key(block: &Block<'_>, key: &InstanceKey, rest: &[Step]) -> Result<(), Diagnostic> {
    let name = &block.address.resource;
    let repetition = &block.config.repetition;
    let has_key = *key != InstanceKey::None;
    if has_key && !repetition.is_keyed() {
        let detail = format!("{name} has neither count nor for_each, so it has no instance {key}.");
        let error = Diagnostic::error("Unexpected resource instance key", detail).code(Code::UnexpectedInstanceKey);
        return Err(error.related(block.config.span, "declared here").hint(format!("remove {key}")));
    }
    if has_key || !repetition.is_keyed() || rest.is_empty() {
        return Ok(());
    }

    let (keyword, one, all) = match repetition {
        Repetition::Count(_) => ("count", "count.index", format!("{name}[*]")),
        _ => ("for_each", "each.key", format!("values({name})[*]")),
    };
    let rest: String = rest.iter().map(ToString::to_string).collect();
    let detail = format!("{name} sets {keyword}, so its attributes belong to its instances.");
    Err(Diagnostic::error("Missing resource instance key", detail)
        .code(Code::MissingInstanceKey)
        .related(block.config.span, "declared here")
        .hint(format!("for one instance, write {name}[{one}]{rest}; for all of them, {all}{rest}")))
}

fn check_has_count(repetition: &Repetition) -> Result<(), Diagnostic> {
    let error = || {
        let detail = "count.index exists only inside a block that sets count.";
        Diagnostic::error("Reference to \"count\" in non-counted context", detail).code(Code::CountIndexWithoutCount)
    };
    match repetition {
        Repetition::Count(_) => Ok(()),
        Repetition::ForEach(_) => Err(error().hint("this block sets for_each: use each.key or each.value")),
        Repetition::Single | Repetition::Enabled(_) => Err(error()),
    }
}

fn check_has_for_each(repetition: &Repetition, traversal: &Traversal) -> Result<(), Diagnostic> {
    if matches!(repetition, Repetition::ForEach(_)) {
        return Ok(());
    }
    let detail = format!("{traversal} exists only inside a resource or module block that sets for_each.");
    let summary = match traversal.steps.first().and_then(Step::as_attribute) {
        Some(name) if name == "value" => "each.value cannot be used in this context",
        _ => "Reference to \"each\" in context without for_each",
    };
    Err(Diagnostic::error(summary, detail)
        .code(Code::EachWithoutForEach)
        .hint("inside dynamic \"NAME\", the element is NAME.value; in a block with count, use count.index"))
}
