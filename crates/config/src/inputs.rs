//! Values for the root module's variables, from the environment, files and flags.

use std::collections::BTreeMap;
use std::fmt;

use oxisol_context::Context;
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Expr, Severity, Sources, Span, parse_expression};
use oxisol_value::{Str, Value};

use crate::files::{self, Files};
use crate::{Module, Variable, lint, shape};

/// How many undeclared variables get a warning of their own.
const SEPARATE_WARNINGS: usize = 2;

#[derive(Clone)]
pub enum VariableFlag {
    /// The `NAME=VALUE` of `-var`.
    Value(String),
    /// The path of `-var-file`.
    File(String),
    /// A name and an expression, whatever the variable's type, as a workspace server gives them.
    Expression(String, String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Environment,
    File(Str),
    Flag,
    Prompt,
    /// The plan that is being applied.
    Plan,
}

/// One place that sets a variable.
#[derive(Clone)]
pub struct Assignment {
    pub origin: Origin,
    written: Written,
}

#[derive(Clone)]
enum Written {
    /// What it means depends on the variable's type.
    Text(Str),
    /// The text of an expression, which is parsed only if it wins.
    Source(Str),
    Expr(Expr),
}

/// A value as it was given: neither converted nor marked.
#[derive(Clone)]
pub struct InputValue {
    pub value: Value,
    pub origin: Origin,
    /// Only in a file.
    pub span: Option<Span>,
}

impl fmt::Debug for InputValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("InputValue").field("origin", &self.origin).finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// Only for declared variables.
    pub values: BTreeMap<Str, InputValue>,
    /// The variables that have no default and that nothing sets, sorted.
    pub unset: Vec<Str>,
}

/// Every assignment to each name. The last one wins.
#[derive(Clone, Default)]
pub struct Assignments(pub BTreeMap<Str, Vec<Assignment>>);

impl Assignment {
    pub fn text(origin: Origin, text: &str) -> Self {
        Self { origin, written: Written::Text(text.into()) }
    }

    pub fn span(&self) -> Option<Span> {
        match &self.written {
            Written::Text(_) | Written::Source(_) => None,
            Written::Expr(expr) => Some(expr.span),
        }
    }

    /// For a test, which may read a name that nothing declares. Text is a constant if it reads as one, or else a string.
    pub fn undeclared_value(&self) -> Result<InputValue, Diagnostic> {
        let value = match &self.written {
            Written::Expr(expr) => shape::constant(expr)?,
            Written::Text(text) | Written::Source(text) => parse_expression(&Sources::new().insert("", text.clone()))
                .and_then(|expr| shape::constant(&expr))
                .unwrap_or_else(|_| text.as_str().into()),
        };
        Ok(InputValue { value, origin: self.origin.clone(), span: self.span() })
    }

    /// Text is a string for a variable with a primitive type or with none, and an expression for any other.
    pub fn value(&self, variable: &Variable, sources: &Sources) -> Result<InputValue, Diagnostic> {
        self.read(variable, sources, &mut Diagnostics::new())
    }

    fn read(
        &self,
        variable: &Variable,
        sources: &Sources,
        warnings: &mut Diagnostics,
    ) -> Result<InputValue, Diagnostic> {
        match self.evaluate(variable, sources, warnings) {
            Ok(value) => Ok(InputValue { value, origin: self.origin.clone(), span: self.span() }),
            // The error's excerpt and its detail would show the secret.
            Err(error) if variable.is_secret() => {
                let place = self.span().map(|span| format!(" at {}", sources.location(span))).unwrap_or_default();
                let detail = format!("The secret value of var.{}{place} is not a valid constant.", variable.name);
                Err(error.redacted(detail).at(variable.span))
            }
            Err(error) => Err(error),
        }
    }

    fn evaluate(
        &self,
        variable: &Variable,
        sources: &Sources,
        warnings: &mut Diagnostics,
    ) -> Result<Value, Diagnostic> {
        let name = &variable.name;
        let secret_owner = if variable.is_secret() { Some(variable.span) } else { None };
        let mut constant = |expr: &Expr| {
            lint::repeated_keys_in(expr, secret_owner, sources, warnings);
            shape::constant(expr)
        };
        let mut parse = |text: &Str| constant(&parse_expression(&sources.insert_value(name, text.clone()))?);
        match &self.written {
            Written::Expr(expr) => constant(expr),
            Written::Source(text) => parse(text),
            Written::Text(text) if !variable.has_type || variable.constraint.ty().is_primitive() => {
                Ok(text.as_str().into())
            }
            Written::Text(text) => parse(text).map_err(|error| {
                error.hint(format!(
                    "the type of var.{name} makes this an expression, such as [\"a\"] or {{ a = \"b\" }}"
                ))
            }),
        }
    }
}

impl Assignments {
    /// Reads all sources in Terraform's order: the environment, the automatic files, then the flags.
    pub fn collect(
        context: &Context,
        files: &dyn Files,
        sources: &Sources,
        module: &Module,
        flags: &[VariableFlag],
    ) -> (Self, Diagnostics) {
        let mut all = Self::default();
        for (name, text) in context.variables() {
            if let Some(name) = name.to_string_lossy().strip_prefix("TF_VAR_") {
                all.push(name, Assignment::text(Origin::Environment, &text.to_string_lossy()));
            }
        }
        let mut diagnostics = all.add_automatic_files(files, sources, module, ".");
        for flag in flags {
            match flag {
                VariableFlag::Value(text) => diagnostics.extend(all.add_flag(text).err()),
                VariableFlag::File(path) => diagnostics.extend(all.add_file(files, sources, module, path)),
                VariableFlag::Expression(name, text) => {
                    all.push(name, Assignment { origin: Origin::Flag, written: Written::Source(text.into()) });
                }
            }
        }
        (all, diagnostics)
    }

    pub fn push(&mut self, name: &str, assignment: Assignment) {
        self.0.entry(name.into()).or_default().push(assignment);
    }

    /// Adds `terraform.tfvars`, `terraform.tfvars.json`, and then each `*.auto.tfvars` of either syntax by name.
    pub fn add_automatic_files(
        &mut self,
        files: &dyn Files,
        sources: &Sources,
        module: &Module,
        directory: &str,
    ) -> Diagnostics {
        let names = match files.list(directory) {
            Ok(names) => names,
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
            Err(error) => return Diagnostic::error("Unreadable folder", format!("{directory}: {error}.")).into(),
        };
        let native = |name: &'_ Str| name.strip_suffix(".json").unwrap_or(name).to_owned();
        let first = names.iter().filter(|name| native(name) == "terraform.tfvars");
        let later = names.iter().filter(|name| native(name).ends_with(".auto.tfvars"));
        let mut diagnostics = Diagnostics::new();
        for name in first.chain(later) {
            diagnostics.extend(self.add_file(files, sources, module, &files::join(directory, name)));
        }
        diagnostics
    }

    fn add_flag(&mut self, text: &str) -> Result<(), Diagnostic> {
        // The text is not repeated, since it may be a secret.
        let invalid = |detail: &str| Diagnostic::error("Invalid -var option", detail).hint("write -var 'NAME=VALUE'");
        let (name, text) = text.split_once('=').ok_or_else(|| invalid("It has no equals sign."))?;
        if name.ends_with(' ') {
            return Err(invalid(&format!("There is a space after the name {}.", name.trim_end())));
        }
        self.push(name, Assignment::text(Origin::Flag, text));
        Ok(())
    }

    fn add_file(&mut self, files: &dyn Files, sources: &Sources, module: &Module, path: &str) -> Diagnostics {
        let diagnostics = self.read_file(files, sources, module, path);
        // In a file that is not understood, any line may be part of a secret.
        if let Some(source) = diagnostics.iter().find_map(|error| sources.get(error.span?.file))
            && module
                .variables
                .values()
                .any(|variable| variable.is_secret() && source.text.contains(variable.name.as_str()))
        {
            source.withhold(source.whole());
        }
        diagnostics
    }

    fn read_file(&mut self, files: &dyn Files, sources: &Sources, module: &Module, path: &str) -> Diagnostics {
        let mut diagnostics = Diagnostics::new();
        let Some((source, body)) = files::parse(files, sources, path, &mut diagnostics) else {
            // An error with no place is about the file as a whole.
            for error in diagnostics.iter_mut().filter(|error| error.span.is_none()) {
                error.summary = "Failed to read variables file".into();
            }
            return diagnostics;
        };
        if let Some(block) = body.as_native().and_then(|content| content.blocks_of("variable").next()) {
            let name = block.labels.first().map_or("NAME", |label| &label.text);
            return Diagnostic::error(
                "Variable declaration in .tfvars file",
                "This file only gives values to variables.",
            )
            .at(block.kind_span)
            .hint(format!("move the block to a .tf file, and write {name} = VALUE here"))
            .into();
        }
        for attribute in diagnostics.absorb(body.attributes()) {
            if module.variables.get(&attribute.name).is_some_and(Variable::is_secret) {
                source.withhold(attribute.expr.span);
            }
            let origin = Origin::File(source.name.clone());
            self.push(&attribute.name, Assignment { origin, written: Written::Expr(attribute.expr) });
        }
        diagnostics
    }

    /// The values for a module's variables. An assignment that a later one overrides is not even read.
    pub fn resolve(&self, module: &Module, sources: &Sources) -> (Inputs, Diagnostics) {
        let mut inputs = Inputs::default();
        let mut diagnostics = Diagnostics::new();
        for (name, variable) in &module.variables {
            match self.0.get(name).and_then(|all| all.last()) {
                Some(last) => {
                    let value = last.read(variable, sources, &mut diagnostics);
                    if let Some(value) = diagnostics.take(value) {
                        inputs.values.insert(name.clone(), value);
                    }
                }
                None if variable.default.is_none() => inputs.unset.push(name.clone()),
                None => {}
            }
        }
        (inputs, diagnostics)
    }

    /// A warning at each value in a file whose variable is not declared. It is for editors: a terminal would show the
    /// line, which may hold a secret.
    pub fn undeclared_in_files(&self, module: &Module) -> Diagnostics {
        let mut diagnostics = Diagnostics::new();
        for (name, all) in self.0.iter().filter(|(name, _)| !module.variables.contains_key(*name)) {
            for assignment in all {
                if let Origin::File(path) = &assignment.origin {
                    diagnostics.push(undeclared(Severity::Warning, path, name, module).at(assignment.span()));
                }
            }
        }
        diagnostics
    }

    /// An undeclared name is an error in a flag and a warning in a file. The environment may serve many configurations.
    pub fn check_declared(&self, module: &Module) -> Diagnostics {
        let mut diagnostics = Diagnostics::new();
        let mut in_files = Vec::new();
        for (name, all) in self.0.iter().filter(|(name, _)| !module.variables.contains_key(*name)) {
            match all.last().map(|last| &last.origin) {
                Some(Origin::Flag) => diagnostics.push(undeclared(Severity::Error, "A -var option", name, module)),
                Some(Origin::File(path)) => {
                    in_files.push(name.as_str());
                    if in_files.len() <= SEPARATE_WARNINGS {
                        diagnostics.push(undeclared(Severity::Warning, path, name, module));
                    }
                }
                _ => {}
            }
        }
        if let Some(others @ [_, ..]) = in_files.get(SEPARATE_WARNINGS..) {
            let detail = format!("These are also set in files, but not declared: {}.", others.join(", "));
            diagnostics.push(
                Diagnostic::warning("Values for undeclared variables", detail).code(Code::ValueForUndeclaredVariable),
            );
        }
        diagnostics
    }
}

fn undeclared(severity: Severity, place: &str, name: &str, module: &Module) -> Diagnostic {
    let detail = format!("{place} sets \"{name}\", but the root module has no such variable.");
    Diagnostic::new(severity, "Value for undeclared variable", detail)
        .code(Code::ValueForUndeclaredVariable)
        .suggest(name, module.variables.keys().map(Str::as_str))
        .hint(format!("to use the value, add variable \"{name}\" {{}}"))
}
