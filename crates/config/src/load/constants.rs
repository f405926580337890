//! Values that are needed before there is a plan: in module sources, `required_providers`, the backend and encryption.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};

use oxisol_lang::{Runtime, Scope, evaluate};
use oxisol_syntax::{Code, Diagnostic, Expr, SuggestionBudget, Traversal};
use oxisol_value::{Str, Type, Value, convert};

use super::RootModule;
use crate::inputs::InputValue;
use crate::{Module, ModuleCall, Reference, Subject, Variable};

/// How many local values and variables may wait for each other at once.
const LONGEST_CHAIN: usize = 200;

#[derive(Clone, Copy)]
pub struct StaticContext<'a> {
    /// The values of the root module's variables.
    pub inputs: &'a BTreeMap<Str, InputValue>,
    pub runtime: &'a Runtime,
    pub workspace: &'a str,
    /// The value of `path.cwd`.
    pub working_directory: &'a str,
}

/// Evaluates a module's variables and local values when they are asked for, and each once. Sensitive and ephemeral
/// variables give marked values.
pub struct StaticScope<'a> {
    context: StaticContext<'a>,
    pub(super) module: &'a Module,
    pub(super) directory: &'a Str,
    pub(super) caller: Option<(&'a StaticScope<'a>, &'a ModuleCall)>,
    /// `None` while the value is being computed.
    known: RefCell<HashMap<Subject, Option<Result<Value, Diagnostic>>>>,
    /// How many values wait for each other. Only the root's counts.
    chain: Cell<usize>,
    /// Only the root's counts.
    suggestions: SuggestionBudget,
}

impl RootModule {
    pub fn scope<'a>(&'a self, context: StaticContext<'a>) -> StaticScope<'a> {
        StaticScope::new(context, &self.module, &self.directory, None)
    }
}

impl<'a> StaticScope<'a> {
    pub(super) fn new(
        context: StaticContext<'a>,
        module: &'a Module,
        directory: &'a Str,
        caller: Option<(&'a StaticScope<'a>, &'a ModuleCall)>,
    ) -> Self {
        Self {
            context,
            module,
            directory,
            caller,
            known: RefCell::default(),
            chain: Cell::new(0),
            suggestions: SuggestionBudget::default(),
        }
    }

    fn root(&self) -> &Self {
        self.caller.map_or(self, |(caller, _)| caller.root())
    }

    /// Shared by all modules of the tree.
    pub(super) fn suggestions(&self) -> &SuggestionBudget {
        &self.root().suggestions
    }

    /// The value of an argument such as the `source` of a `module`. `None` for null.
    pub(super) fn text(&self, expr: &Expr, owner: &str, argument: &str) -> Result<Option<Str>, Diagnostic> {
        let value = evaluate(expr, self).map_err(|error| match error.code {
            Some(Code::NotConstant) => error.titled(format!("Invalid {owner} {argument}")),
            _ => error,
        })?;
        let why = match convert(&value, &Type::String) {
            Ok(value) if !value.marks().is_empty() => {
                "is shown and stored, so it cannot be sensitive or ephemeral".to_owned()
            }
            Ok(value) if !value.is_known() => "must be known before the plan".to_owned(),
            Ok(value) => return Ok(value.as_string().cloned()),
            Err(_) => format!("must be a string, not {}", value.ty().friendly_name()),
        };
        let detail = format!("A {owner}'s {argument} {why}.");
        Err(Diagnostic::error(format!("Invalid {owner} {argument}"), detail).at(expr.span))
    }

    /// The chain is counted in the root, since it may run through many modules.
    fn once(
        &self,
        reference: &Reference,
        compute: impl FnOnce() -> Result<Value, Diagnostic>,
    ) -> Result<Value, Diagnostic> {
        let subject = &reference.subject;
        if let Some(known) = self.known.borrow().get(subject) {
            let cycle =
                || Diagnostic::error("Cycle", format!("The value of {subject} depends on itself.")).code(Code::Cycle);
            return known.clone().unwrap_or_else(|| Err(cycle().at(reference.span)));
        }
        let chain = &self.root().chain;
        if chain.get() >= LONGEST_CHAIN {
            let detail =
                format!("{subject} ends a chain of over {LONGEST_CHAIN} values that are needed before the plan.");
            return Err(Diagnostic::error("Too many nested references", detail).at(reference.span));
        }
        self.known.borrow_mut().insert(subject.clone(), None);
        chain.set(chain.get() + 1);
        let result = compute();
        chain.set(chain.get() - 1);
        self.known.borrow_mut().insert(subject.clone(), Some(result.clone()));
        result
    }

    fn variable(&self, variable: &Variable) -> Result<Value, Diagnostic> {
        let name = &variable.name;
        let given = match self.caller {
            Some((caller, call)) => {
                call.arguments.get(name).map(|argument| evaluate(&argument.expr, caller)).transpose()?
            }
            None => self.context.inputs.get(name).map(|input| input.value.clone()),
        };
        let given = given.filter(|value| variable.nullable || !value.is_null());
        let value = given.or_else(|| variable.default.clone()).ok_or_else(|| {
            let detail = format!("var.{name} has no value, and it is needed before the plan.");
            let hint = format!("give it a default, or set it with -var {name}=VALUE");
            Diagnostic::error("No value for required variable", detail)
                .code(Code::MissingVariableValue)
                .at(variable.span)
                .hint(hint)
        })?;
        let value = variable.constraint.apply(&value).map_err(|error| {
            let why = if variable.is_secret() { String::new() } else { format!(": {error}") };
            let detail = format!("The value of var.{name} does not fit its type{why}.");
            Diagnostic::error("Invalid value for input variable", detail)
                .code(Code::InvalidVariableValue)
                .at(variable.span)
        })?;
        Ok(value.with_marks(variable.marks()))
    }
}

impl Scope for StaticScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let reference = Reference::parse(traversal)?;
        self.module.check_reference_within(&reference, self.suggestions())?;
        let value = match &reference.subject {
            Subject::Variable(name) => self.once(&reference, || self.variable(&self.module.variables[name]))?,
            Subject::Local(name) => self.once(&reference, || evaluate(&self.module.locals[name].expr, self))?,
            Subject::PathModule => Value::from(self.directory.clone()),
            Subject::PathRoot => Value::from(self.root().directory.clone()),
            Subject::PathCwd => Value::from(self.context.working_directory),
            Subject::Workspace => Value::from(self.context.workspace),
            other => {
                let detail = format!(
                    "Sources, versions, const variables and backends are settled first, so they cannot depend on {other}."
                );
                let hint = "use only constants, variables and local values that are made of those";
                return Err(Diagnostic::error("Value not known before the plan", detail)
                    .code(Code::NotConstant)
                    .at(reference.span)
                    .hint(hint));
            }
        };
        Ok((value, reference.steps))
    }

    fn runtime(&self) -> Option<&Runtime> {
        Some(self.context.runtime)
    }
}
