//! `variable`, `output` and `check` blocks.

use oxisol_lang::{TypeConstraint, free_traversals};
use oxisol_syntax::{Block, Body, BodySchema, Code, Content, Diagnostic, Expr};
use oxisol_value::{Str, Value};

use super::{Decoder, schema};
use crate::{Check, Condition, Output, Reference, Repetition, Resource, Subject, Variable, shape};

/// These mean something else in the `module` block that would set the variable.
pub const RESERVED_VARIABLES: [&str; 11] = [
    "source",
    "version",
    "count",
    "for_each",
    "depends_on",
    "providers",
    "provider",
    "lifecycle",
    "locals",
    "ignore_nested_deprecations",
    "_",
];

impl Decoder<'_> {
    /// `superseded` holds what the body was before each override.
    pub(crate) fn variable(&mut self, block: &Block, superseded: &[Body]) -> Variable {
        let name = self.label(block, 0);
        if RESERVED_VARIABLES.contains(&name.as_str()) {
            let detail = format!("\"{name}\" has its own meaning in module blocks, so it cannot name a variable.");
            self.error(block.labels[0].span, "Invalid variable name", detail);
        }
        let schema = schema!(
            BodySchema::new()
                .optional([
                    "description",
                    "type",
                    "default",
                    "nullable",
                    "sensitive",
                    "ephemeral",
                    "const",
                    "deprecated"
                ])
                .block("validation", [])
        );
        let content = self.content(&block.body, schema);
        let default = content.get("default").map(|default| &default.expr);
        let description = self.string(&content, "description");
        let constraint = self.constraint(&content);
        let has_type = content.get("type").is_some();
        let mut variable = Variable {
            description,
            has_type,
            has_invalid_type: has_type && constraint.is_none(),
            constraint: constraint.unwrap_or_default(),
            default: None,
            default_span: default.map(|expr| expr.span).unwrap_or_default(),
            nullable: self.flag(&content, "nullable").unwrap_or(true),
            sensitive: self.is_sensitive(&content),
            ephemeral: self.flag(&content, "ephemeral").unwrap_or(false),
            is_const: self.flag(&content, "const").unwrap_or(false),
            deprecated: self.string(&content, "deprecated"),
            validations: self.conditions(&content, "validation"),
            span: block.header_span,
            name,
        };
        if variable.is_const && variable.is_secret() {
            let detail = "A const variable can be neither sensitive nor ephemeral: its value may be shown and stored.";
            let mark = if variable.sensitive { "sensitive" } else { "ephemeral" };
            self.error(variable.span, format!("Const variable cannot be {mark}"), detail);
        }
        for validation in &variable.validations {
            self.check_validation(&variable.name, validation);
        }
        if let Some(expr) = default {
            // A draft keeps the variable, or each reference to it would be a further error.
            variable.default = Some(self.default(&variable, expr, superseded).unwrap_or_else(Value::dynamic));
        }
        variable
    }

    /// In a draft, a secret stays hidden while its flag is being edited.
    fn is_sensitive(&mut self, content: &Content) -> bool {
        self.flag(content, "sensitive").unwrap_or(content.get("sensitive").is_some())
    }

    fn constraint(&mut self, content: &Content) -> Option<TypeConstraint> {
        self.diagnostics.take(TypeConstraint::parse(&content.get("type")?.expr))
    }

    fn default(&mut self, variable: &Variable, expr: &Expr, superseded: &[Body]) -> Option<Value> {
        let mut value = self.diagnostics.take(shape::constant(expr))?;
        // A default is converted to each type that its variable has had since it was set.
        for body in superseded {
            let (content, ..) = body.partial_content(schema!(BodySchema::new().optional(["type", "default"])));
            if content.get("default").is_some_and(|default| default.expr.span == expr.span)
                && let Some(converted) = self.constraint(&content).and_then(|earlier| earlier.apply(&value).ok())
            {
                value = converted;
            }
        }
        let name = &variable.name;
        let detail = match variable.constraint.apply(&value) {
            Ok(value) if variable.nullable || !value.is_null() => return Some(value),
            Ok(_) => format!("The default of var.{name} is null, but the variable has nullable = false."),
            Err(_) if variable.sensitive => format!("The default of var.{name} does not fit its type."),
            Err(error) => format!("The default of var.{name} does not fit its type: {error}."),
        };
        self.error(expr.span, "Invalid default value for variable", detail);
        None
    }

    fn check_validation(&mut self, name: &Str, validation: &Condition) {
        let own = Subject::Variable(name.clone());
        let traversals = free_traversals(&validation.condition);
        if !traversals
            .into_iter()
            .any(|traversal| Reference::parse(traversal).is_ok_and(|reference| reference.subject == own))
        {
            let detail = format!("This condition does not refer to var.{name}, so it cannot test its value.");
            self.error(validation.condition.span, "Invalid variable validation condition", detail);
        }
    }

    pub(super) fn output(&mut self, block: &Block) -> Option<Output> {
        let schema = schema!(
            BodySchema::new()
                .required("value")
                .optional(["description", "type", "sensitive", "ephemeral", "deprecated", "depends_on"])
                .block("precondition", [])
                .block("postcondition", [])
        );
        let content = self.content(&block.body, schema);
        for block in content.blocks_of("postcondition") {
            let error = Diagnostic::error("Postconditions are not allowed", "An output cannot have a postcondition.")
                .code(Code::UnsupportedBlock);
            self.report(error.at(block.kind_span).hint("write precondition"));
        }
        Some(Output {
            name: self.label(block, 0),
            description: self.string(&content, "description"),
            constraint: self.constraint(&content),
            sensitive: self.is_sensitive(&content),
            ephemeral: self.flag(&content, "ephemeral").unwrap_or(false),
            deprecated: self.string(&content, "deprecated"),
            depends_on: self.depends_on(&content),
            preconditions: self.conditions(&content, "precondition"),
            span: block.header_span,
            expr: content.get("value")?.expr.clone(),
        })
    }

    pub(super) fn check(&mut self, block: &Block) -> (Check, Option<Resource>) {
        let name = self.label(block, 0);
        let schema = schema!(BodySchema::new().block("data", ["type", "name"]).block("assert", []));
        let content = self.content(&block.body, schema);
        if content.blocks_of("assert").next().is_none() {
            self.error(block.header_span, "Zero assert blocks", "A check needs at least one assert block.");
        }
        let data = self.single(&content, "data").map(|data| self.resource(data, &[]));
        let data = data.map(|data| Resource { check: Some(name.clone()), ..data });
        if let Some(expr) = data.as_ref().and_then(|data| data.repetition.expr()) {
            let argument = match data.as_ref().map(|data| &data.repetition) {
                Some(Repetition::Count(_)) => "count",
                Some(Repetition::ForEach(_)) => "for_each",
                _ => "enabled",
            };
            self.error(
                expr.span,
                format!("Invalid \"{argument}\" attribute"),
                "The data source of a check has exactly one instance.",
            );
        }
        let asserts = self.conditions(&content, "assert");
        (Check { name, data: data.as_ref().map(|data| data.name.clone()), asserts, span: block.header_span }, data)
    }
}
