//! Evaluates input variables.

use oxisol_config::{ModuleId, ROOT, Variable};
use oxisol_lang::TypeConstraint;
use oxisol_model::InstanceKey;
use oxisol_syntax::{Code, Diagnostic, Span};
use oxisol_value::{ConvertError, Value};

use super::{ModuleScope, Rule, Walk, WalkPurpose, conditions, misspelt};
use crate::graph::NodeId;
use crate::schedule::Outcome;

pub(super) fn evaluate(walk: &Walk<'_>, id: NodeId, variable: &Variable) -> Outcome {
    walk.checks.expect_one_in_each_module_instance(walk, id);
    let mut evaluator = VariableEvaluator::new(walk, id, variable);
    walk.evaluate_in_each(id, |scope| evaluator.evaluate(scope, scope.caller()))
}

/// Evaluates one variable, in any number of instances of its module.
pub(super) struct VariableEvaluator<'w> {
    walk: &'w Walk<'w>,
    id: NodeId,
    module: ModuleId,
    variable: &'w Variable,
    /// Many instances of a module often receive the same large value, which is then converted only once.
    last_conversion: Option<Conversion>,
}

struct Conversion {
    given: Value,
    converted: Value,
}

impl<'w> VariableEvaluator<'w> {
    pub(super) fn new(walk: &'w Walk<'w>, id: NodeId, variable: &'w Variable) -> Self {
        Self { walk, id, module: walk.graph.nodes[id].module, variable, last_conversion: None }
    }

    /// `caller` is the scope of the arguments in the module's call.
    pub(super) fn evaluate(&mut self, scope: ModuleScope<'_>, caller: Option<ModuleScope<'_>>) -> Outcome<Value> {
        let Self { walk, id, variable, .. } = *self;
        let (given, mut span) = self.given(caller)?;
        // A call may hold the secret itself, and an error would quote it.
        if walk.graph.is_outline && variable.is_secret() {
            span = variable.span;
        }
        let value = match given {
            _ if variable.has_invalid_type => Value::dynamic(),
            Some(given) => self.convert_once(given, span)?,
            None => walk.reporter.accept(variable.default.clone().ok_or_else(|| no_value(variable)))?,
        };
        let value = value.with_marks(variable.marks());
        let scope = scope.with_own_value(id, &value);
        conditions::check(id, &variable.validations, Rule::Validation(span), scope, &InstanceKey::None)?;
        // A module is valid or not whatever it is called with.
        if walk.purpose == WalkPurpose::Validate {
            return Ok(self.unknown().with_marks(variable.marks()));
        }
        Ok(value)
    }

    /// The value from the module's call or from the user, if there is one, and the place for errors about it.
    fn given(&self, caller: Option<ModuleScope<'_>>) -> Outcome<(Option<Value>, Span)> {
        let Self { walk, variable, .. } = *self;
        if self.module != ROOT {
            if let Some(caller) = caller
                && let Some(call) = walk.engine.config.call(self.module)
                && let Some(argument) = call.arguments.get(&variable.name)
            {
                let value = walk.reporter.accept(caller.evaluate(&argument.expr))?;
                return Ok((Some(value), argument.expr.span));
            }
            return Ok((None, variable.span));
        }
        if let Some(input) = walk.inputs.get(&variable.name) {
            return Ok((Some(input.value.clone()), input.span.unwrap_or(variable.span)));
        }
        let stand_in = match walk.purpose {
            WalkPurpose::Validate => Some(self.unknown()),
            WalkPurpose::Inspect if variable.default.is_none() => Some(self.unknown()),
            _ => None,
        };
        Ok((stand_in, variable.span))
    }

    fn unknown(&self) -> Value {
        Value::unknown(self.variable.constraint.ty().without_optional())
    }

    fn convert_once(&mut self, given: Value, span: Span) -> Outcome<Value> {
        if let Some(last) = &self.last_conversion
            && last.given == given
        {
            return Ok(last.converted.clone());
        }
        let converted = self.walk.reporter.accept(self.convert(&given, span))?;
        self.last_conversion = Some(Conversion { given, converted: converted.clone() });
        Ok(converted)
    }

    /// The variable's value, from what was given for it.
    fn convert(&self, given: &Value, span: Span) -> Result<Value, Diagnostic> {
        let Self { walk, variable, .. } = *self;
        let name = &variable.name;
        let refuse = |summary: &str, detail: String| {
            Diagnostic::error(summary, detail).code(Code::InvalidVariableValue).at(span)
        };
        let is_module_missing = walk.engine.config.modules[self.module].module.is_missing;
        if !variable.ephemeral && given.deep_marks().is_ephemeral() && !is_module_missing {
            return Err(refuse(
                "Ephemeral value not allowed",
                format!("The value is ephemeral, and var.{name} is not."),
            )
            .hint(format!("add ephemeral = true to variable \"{name}\"")));
        }
        self.warn_if_deprecated(given, span);
        let value = apply_constraint(walk, &variable.constraint, given).map_err(|error| {
            let declared = walk.engine.config.sources.location(variable.span);
            // The path may hold the keys of a sensitive map.
            let is_secret = variable.sensitive || given.deep_marks().is_sensitive();
            let why = if is_secret { error.message.clone() } else { error.to_string() };
            let detail = format!("The value of var.{name} does not fit the type declared at {declared}: {why}.");
            refuse("Invalid value for input variable", detail).related(variable.span, "declared here")
        })?;
        self.warn_of_misspellings(given, span);
        if variable.nullable || !value.is_null() {
            return Ok(value);
        }
        match &variable.default {
            Some(default) => Ok(default.clone()),
            None => Err(refuse(
                "Required variable not set",
                format!("The value is null, and var.{name} has nullable = false."),
            )),
        }
    }

    /// Validation knows what is written out, and the plan knows the rest. Where both warn, the warnings are equal.
    fn warn_of_misspellings(&self, value: &Value, span: Span) {
        let Self { walk, variable, .. } = *self;
        let config = walk.engine.config;
        let ty = variable.constraint.ty();
        // Nobody can mend what one installed module passes to another.
        if !matches!(walk.purpose, WalkPurpose::Validate | WalkPurpose::Plan | WalkPurpose::Inspect)
            || !ty.has_optional()
            || !config.is_own(config.modules[self.module].parent.unwrap_or(ROOT))
        {
            return;
        }
        let argument = config.call(self.module).and_then(|call| call.arguments.get(&variable.name));
        let is_secret = variable.is_secret() || !value.deep_marks().is_empty();
        let given = misspelt::Given {
            taker: &format!("var.{}", variable.name),
            value,
            expr: argument.map(|argument| &argument.expr),
            span,
            safe_span: if is_secret { Some(variable.span) } else { None },
        };
        walk.reporter.report(misspelt::warnings(&given, ty));
    }

    fn warn_if_deprecated(&self, given: &Value, span: Span) {
        // The warning comes only once. Validation gives it for an argument, but does not know the root's inputs.
        let warns_in = if self.module == ROOT { WalkPurpose::Plan } else { WalkPurpose::Validate };
        if let Some(why) = &self.variable.deprecated
            && !given.is_null()
            && self.walk.purpose == warns_in
        {
            self.walk.reporter.report(
                Diagnostic::warning("Deprecated variable got a value", why.as_str())
                    .code(Code::Deprecated)
                    .at(span)
                    .related(self.variable.span, "declared here"),
            );
        }
    }
}

/// Where a provider is not installed, its objects have only the attributes that their blocks set. The others that the
/// type demands are then added as unknowns.
pub(super) fn apply_constraint(
    walk: &Walk<'_>,
    constraint: &TypeConstraint,
    value: &Value,
) -> Result<Value, ConvertError> {
    if walk.graph.is_outline {
        return constraint.apply(&crate::objects::fill_in(value, constraint.ty()));
    }
    constraint.apply(value)
}

fn no_value(variable: &Variable) -> Diagnostic {
    let name = &variable.name;
    Diagnostic::error("No value for required variable", format!("var.{name} has no default, and nothing sets it."))
        .code(Code::MissingVariableValue)
        .at(variable.span)
        .hint(format!("pass -var='{name}=...', set it in terraform.tfvars, or export TF_VAR_{name}"))
}
