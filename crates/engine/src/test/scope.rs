//! What the expressions of a test file can see outside assertions: variables, and the outputs of earlier runs.

use std::cell::{Cell, RefCell};

use foldhash::HashMap;
use oxisol_config::inputs::{InputValue, Origin};
use oxisol_config::{Reference, Subject, Variable};
use oxisol_context::Context;
use oxisol_lang::{Environment, Runtime, Scope};
use oxisol_syntax::{Attribute, Diagnostic, Traversal};
use oxisol_value::{Str, Value};

use super::LoadedTest;
use crate::walk::Inputs;

/// Variables are evaluated by recursion, so a longer chain could overflow the stack.
const LONGEST_CHAIN: usize = 500;

pub(super) struct FileScope<'a> {
    test: &'a LoadedTest<'a>,
    runtime: Runtime,
    /// The file's variables are evaluated at their first use, since they may read any earlier run.
    variables: RefCell<HashMap<Str, InputValue>>,
    /// The variables whose definitions are being evaluated, each for the one before it.
    evaluating: RefCell<Vec<Str>>,
    /// By run, an object.
    pub outputs: HashMap<Str, Value>,
    /// One of the file's own variables has failed to evaluate, which is a mistake outside any run.
    pub has_failed_variable: Cell<bool>,
}

impl<'a> FileScope<'a> {
    pub(super) fn new(context: &Context, test: &'a LoadedTest<'a>) -> Self {
        let environment = Environment::for_apply(&oxisol_lang::functions::current_timestamp(), Default::default());
        Self {
            test,
            runtime: Runtime::new(context, environment, test.config.sources.clone()),
            variables: RefCell::default(),
            evaluating: RefCell::default(),
            outputs: HashMap::default(),
            has_failed_variable: Cell::new(false),
        }
    }

    /// What the file, or else the command line, gives for a name. `target` is the variable that will receive it.
    pub(super) fn variable(&self, name: &Str, target: Option<&Variable>) -> Result<Option<InputValue>, Diagnostic> {
        if let Some(known) = self.variables.borrow().get(name) {
            return Ok(Some(known.clone()));
        }
        let file = self.test.file;
        let value = match (file.variables.get(name), file.declared_variables.get(name)) {
            // Inside its own definition, a name means the value from outside.
            (Some(attribute), _) if !self.evaluating.borrow().contains(name) => self.file_variable(attribute),
            (None, Some(declared)) => self.declared_variable(declared),
            _ => return self.outside(name, target.or(self.test.config.root().module.variables.get(name))),
        };
        if value.is_err() {
            self.has_failed_variable.set(true);
        }
        let value = value?;
        self.variables.borrow_mut().insert(name.clone(), value.clone());
        Ok(Some(value))
    }

    /// The value from the environment, a variable file or a flag.
    fn outside(&self, name: &str, variable: Option<&Variable>) -> Result<Option<InputValue>, Diagnostic> {
        let sources = &self.runtime.sources;
        let Some(last) = self.test.assignments.0.get(name).and_then(|all| all.last()) else { return Ok(None) };
        match variable {
            Some(variable) => last.value(variable, sources).map(Some),
            None => last.undeclared_value().map(Some),
        }
    }

    fn file_variable(&self, attribute: &Attribute) -> Result<InputValue, Diagnostic> {
        if self.evaluating.borrow().len() >= LONGEST_CHAIN {
            let detail = format!("At most {LONGEST_CHAIN} variables may each be defined by the next.");
            return Err(Diagnostic::error("Too many variables in a chain", detail).at(attribute.name_span));
        }
        self.evaluating.borrow_mut().push(attribute.name.clone());
        let value = self.input(attribute);
        self.evaluating.borrow_mut().pop();
        value
    }

    fn declared_variable(&self, variable: &Variable) -> Result<InputValue, Diagnostic> {
        let name = &variable.name;
        let refuse = |summary: &str, detail| Diagnostic::error(summary, detail).at(variable.span);
        let given = self.outside(name, Some(variable))?.map(|input| input.value);
        let value = given.or_else(|| variable.default.clone()).ok_or_else(|| {
            refuse("No value for required variable", format!("var.{name} has no default, and nothing sets it."))
                .hint(format!("pass -var='{name}=...', set it in terraform.tfvars, or export TF_VAR_{name}"))
        })?;
        let unfit = |why: &str| {
            refuse("Invalid value for input variable", format!("var.{name} does not fit the declared type: {why}."))
        };
        let value = variable.constraint.apply(&value).map_err(|error| unfit(&error.message))?;
        let value = value.with_marks(variable.marks());
        Ok(InputValue { value, origin: Origin::File(self.test.file.path.clone()), span: Some(variable.span) })
    }

    /// The value of an entry of a `variables` block.
    pub(super) fn input(&self, attribute: &Attribute) -> Result<InputValue, Diagnostic> {
        let value = self.known(&attribute.expr)?;
        Ok(InputValue { value, origin: Origin::File(self.test.file.path.clone()), span: Some(attribute.expr.span) })
    }

    pub(super) fn known(&self, expr: &oxisol_syntax::Expr) -> Result<Value, Diagnostic> {
        let value = oxisol_lang::evaluate(expr, self)?;
        if value.is_wholly_known() {
            return Ok(value);
        }
        let detail = "It comes from a run that only planned, and is not known until an apply.";
        let error = Diagnostic::error("Reference to unknown value", detail).at(expr.span);
        Err(oxisol_lang::with_values(error, expr, self).hint("give that run command = apply, or override the value"))
    }

    /// `inputs` serve where the file has no value.
    pub(super) fn value(&self, reference: &Reference, inputs: &Inputs) -> Result<Value, Diagnostic> {
        let file = self.test.file;
        let error = match &reference.subject {
            Subject::Variable(name) => match self.variable(name, None)?.or_else(|| inputs.get(name).cloned()) {
                Some(input) => return Ok(input.value),
                None if self.evaluating.borrow().contains(name) => {
                    Diagnostic::error("Cycle", format!("var.{name} is needed for its own value."))
                }
                None => {
                    let known = file.variables.keys().chain(file.declared_variables.keys());
                    Diagnostic::error("Reference to unavailable variable", format!("This file has no var.{name}."))
                        .suggest(name, known.map(Str::as_str))
                        .hint(format!("set {name} in the variables block at the top of the file"))
                }
            },
            Subject::Run(name) => match self.outputs.get(name) {
                Some(outputs) => return Ok(outputs.clone()),
                None if file.runs.iter().any(|run| run.name == *name) => {
                    let detail = format!("run \"{name}\" has not finished yet, so it has no outputs.");
                    Diagnostic::error("Reference to a later run", detail).hint("move it before the runs that need it")
                }
                None => {
                    Diagnostic::error("Reference to unknown run block", format!("This file has no run \"{name}\"."))
                        .suggest(name, file.runs.iter().map(|run| run.name.as_str()))
                }
            },
            other => {
                let detail = format!("Only var.NAME and run.NAME can be used here. {other} belongs to the module.");
                Diagnostic::error("Invalid reference", detail)
            }
        };
        Err(error.at(reference.span))
    }
}

impl Scope for FileScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        RunScope { file: self, variables: &Inputs::new() }.resolve(traversal)
    }

    fn runtime(&self) -> Option<&Runtime> {
        Some(&self.runtime)
    }
}

/// For `provider` blocks, which OpenTofu lets see a run's variables.
pub(super) struct RunScope<'a> {
    pub file: &'a FileScope<'a>,
    pub variables: &'a Inputs,
}

impl Scope for RunScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let reference = Reference::parse_in_test(traversal)?;
        Ok((self.file.value(&reference, self.variables)?, reference.steps))
    }

    fn runtime(&self) -> Option<&Runtime> {
        self.file.runtime()
    }
}
