//! The `lifecycle` block of a resource.

use oxisol_model::{Mode, TriggerEvent};
use oxisol_syntax::{Attribute, Block, BodySchema, Code, Content, Diagnostic, Expr, StepKind};
use oxisol_value::{Path, Step};

use super::{Decoder, schema};
use crate::shape::{self, Chain};
use crate::{
    ActionTrigger, IgnoreChanges, IgnoredPath, Lifecycle, OnActionFailure, PreventDestroy, Reference, ReplaceTrigger,
    Selector, Subject,
};

const EVENTS: [(&str, TriggerEvent); 6] = [
    ("before_create", TriggerEvent::BeforeCreate),
    ("after_create", TriggerEvent::AfterCreate),
    ("before_update", TriggerEvent::BeforeUpdate),
    ("after_update", TriggerEvent::AfterUpdate),
    ("before_destroy", TriggerEvent::BeforeDestroy),
    ("after_destroy", TriggerEvent::AfterDestroy),
];

const ON_FAILURE: [(&str, OnActionFailure); 3] =
    [("halt", OnActionFailure::Halt), ("continue", OnActionFailure::Continue), ("taint", OnActionFailure::Taint)];

fn any_mode() -> BodySchema {
    BodySchema::new().optional(["enabled"]).block("precondition", []).block("postcondition", [])
}

impl Decoder<'_> {
    /// Gives `enabled`, which belongs to the resource's repetition.
    pub(super) fn lifecycle(&mut self, block: &Block, mode: Mode, lifecycle: &mut Lifecycle) -> Option<Attribute> {
        let content = self.lifecycle_content(block, mode);
        self.overridable(&content, lifecycle);
        let triggers = self.list(&content, "replace_triggered_by");
        lifecycle.replace_triggered_by = triggers.iter().filter_map(|expr| self.replace_trigger(expr)).collect();
        lifecycle.preconditions = self.conditions(&content, "precondition");
        lifecycle.postconditions = self.conditions(&content, "postcondition");
        content.get("enabled").cloned()
    }

    pub(super) fn override_lifecycle(&mut self, block: &Block, mode: Mode, base: &mut Lifecycle) -> Option<Attribute> {
        let content = self.lifecycle_content(block, mode);
        self.overridable(&content, base);
        for condition in content.blocks.iter().filter(|block| block.kind != "action_trigger") {
            self.refuse_override(condition);
        }
        if let Some(ignored) = content.get("replace_triggered_by") {
            let detail = "As in Terraform, replace_triggered_by has no effect in an override file.";
            let warning = Diagnostic::warning("Ignored override", detail).hint("set it in the original block");
            self.report(warning.at(ignored.name_span));
        }
        content.get("enabled").cloned()
    }

    fn lifecycle_content(&mut self, block: &Block, mode: Mode) -> Content {
        let managed = schema!(
            any_mode()
                .optional(["create_before_destroy", "prevent_destroy", "destroy"])
                .optional(["ignore_changes", "replace_triggered_by"])
                .block("action_trigger", [])
        );
        if mode == Mode::Managed {
            return self.content(&block.body, managed);
        }
        let (content, mut errors) = block.body.content(schema!(any_mode()));
        for error in errors.iter_mut().filter(|error| error.has_code(Code::UnsupportedArgument)) {
            error.summary = format!("Invalid {} resource lifecycle argument", mode.keyword());
        }
        self.diagnostics.extend(errors);
        content
    }

    /// Sets the arguments that an override file may set too.
    fn overridable(&mut self, content: &Content, lifecycle: &mut Lifecycle) {
        lifecycle.create_before_destroy =
            self.flag(content, "create_before_destroy").or(lifecycle.create_before_destroy);
        lifecycle.destroy = self.flag(content, "destroy").or(lifecycle.destroy);
        if let Some(prevent_destroy) = self.prevent_destroy(content) {
            lifecycle.prevent_destroy = prevent_destroy;
        }
        // An override can neither empty the list nor take back `all`.
        match (self.ignore_changes(content), &lifecycle.ignore_changes) {
            (_, IgnoreChanges::All) => {}
            (IgnoreChanges::Paths(paths), _) if paths.is_empty() => {}
            (newer, _) => lifecycle.ignore_changes = newer,
        }
        let triggers: Vec<_> = content.blocks_of("action_trigger").map(|block| self.action_trigger(block)).collect();
        if !triggers.is_empty() {
            lifecycle.action_triggers = triggers;
        }
    }

    fn prevent_destroy(&mut self, content: &Content) -> Option<PreventDestroy> {
        let expr = &content.get("prevent_destroy")?.expr;
        // In JSON, `"${var.x}"` also reads as a constant string.
        if shape::constant(expr).is_err() || !oxisol_lang::free_traversals(expr).is_empty() {
            return Some(PreventDestroy::If(expr.clone()));
        }
        Some(if self.flag(content, "prevent_destroy")? { PreventDestroy::Always } else { PreventDestroy::Never })
    }

    fn ignore_changes(&mut self, content: &Content) -> IgnoreChanges {
        let keyword = content.get("ignore_changes").and_then(|argument| argument.expr.as_keyword());
        if keyword.is_some_and(|word| word == "all") {
            return IgnoreChanges::All;
        }
        let elements = self.list(content, "ignore_changes");
        IgnoreChanges::Paths(elements.iter().filter_map(|expr| self.ignored_path(expr)).collect())
    }

    fn ignored_path(&mut self, expr: &Expr) -> Option<IgnoredPath> {
        if expr.as_string().is_some_and(|text| text == "*") {
            let error = Diagnostic::error("Invalid ignore_changes wildcard", "\"*\" is not an attribute.");
            self.report(error.at(expr.span).hint("write ignore_changes = all"));
            return None;
        }
        let bare = self.unquote(expr);
        let traversal = self.traversal(&bare)?;
        let later = traversal.steps.iter().map(|step| match &step.kind {
            StepKind::Attribute(name) => Step::Attribute(name.clone()),
            StepKind::Index(key) => Step::Index(key.clone()),
        });
        let path = Path([Step::Attribute(traversal.root.clone())].into_iter().chain(later).collect());
        Some(IgnoredPath { path, span: expr.span })
    }

    fn replace_trigger(&mut self, expr: &Expr) -> Option<ReplaceTrigger> {
        const SUMMARY: &str = "Invalid replace_triggered_by expression";
        let expr = self.diagnostics.take(expr.native_reading())?;
        let Some((instance, path)) = Chain::read(&expr).and_then(Chain::into_instance) else {
            let detail =
                "Each element must be a resource of this module, one of its instances, or one of their attributes.";
            let hint =
                "to react to another value, make it the input of a terraform_data resource and name that resource";
            self.report(Diagnostic::error(SUMMARY, detail).at(expr.span).hint(hint));
            return None;
        };
        let later_keys = path.iter().filter_map(|selector| match selector {
            Selector::Index(key) => Some(key),
            Selector::Attribute(_) => None,
        });
        for traversal in instance.key.iter().chain(later_keys).flat_map(oxisol_lang::free_traversals) {
            let subject = Reference::parse(traversal).map(|reference| reference.subject);
            if !matches!(subject, Ok(Subject::CountIndex | Subject::EachKey)) {
                self.error(traversal.span(), SUMMARY, "A key here can refer only to count.index or each.key.");
            }
        }
        Some(ReplaceTrigger { instance, path, expr })
    }

    fn action_trigger(&mut self, block: &Block) -> ActionTrigger {
        let schema =
            schema!(BodySchema::new().required("events").required("actions").optional(["condition", "on_failure"]));
        let content = self.content(&block.body, schema);
        let condition = content.get("condition").map(|condition| condition.expr.clone());
        let on_failure = self.keyword(&content, "on_failure", &ON_FAILURE).unwrap_or_default();
        let mut trigger =
            ActionTrigger { events: Vec::new(), condition, actions: Vec::new(), on_failure, span: block.header_span };
        for name in ["events", "actions"] {
            if content.get(name).is_some_and(|argument| argument.expr.as_list().is_some_and(<[Expr]>::is_empty)) {
                self.error(
                    trigger.span,
                    format!("No {name} specified"),
                    format!("\"{name}\" needs at least one element."),
                );
            }
        }
        for expr in self.list(&content, "events") {
            match self.choose(&expr, "events", &EVENTS) {
                Some(event) if trigger.events.contains(&event) => {
                    let summary = format!("Duplicate \"{}\" event", expr.as_keyword().unwrap_or_default());
                    self.error(expr.span, summary, "This event is already in the list.");
                }
                event => trigger.events.extend(event),
            }
        }
        for expr in self.list(&content, "actions") {
            match Chain::read(&expr).and_then(Chain::into_instance) {
                Some((action, rest)) if action.name.mode == Mode::Action && rest.is_empty() => {
                    trigger.actions.push(action)
                }
                _ => self.error(
                    expr.span,
                    "Invalid action reference",
                    "Each element must be an action of this module: action.TYPE.NAME, and its key if it has one.",
                ),
            }
        }
        trigger
    }
}
