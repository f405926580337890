//! The server's variables as the engine takes them, and the configuration's as the server shows them.

use oxisol_config::inputs::{Origin, VariableFlag};
use oxisol_config::{Module, Variable};
use oxisol_syntax::{Diagnostic, Diagnostics, Span, quote, write_value};
use oxisol_value::{Value, View};
use oxisol_worker::protocol::{self, Declared, FileValue};
use oxisol_worker::task::Task;

use crate::Project;

/// `flags`, and then those of the server's variables that are wanted, which so beat all others.
pub(super) fn with_stored(flags: &[VariableFlag], task: &Task, is_wanted: impl Fn(&str) -> bool) -> Vec<VariableFlag> {
    let mut all = flags.to_vec();
    all.extend(task.variables.iter().chain(&task.offered).filter(|variable| is_wanted(&variable.key)).map(flag_of));
    all
}

/// One of the server's `terraform` variables.
pub fn flag_of(variable: &protocol::Variable) -> VariableFlag {
    // The line break ends a heredoc.
    let text = if variable.hcl { format!("{}\n", variable.value) } else { quote(&variable.value) };
    VariableFlag::Expression(variable.key.clone(), text)
}

pub(super) fn undeclared_warning(task: &Task, module: &Module) -> Option<Diagnostic> {
    let names = task.variables.iter().map(|variable| variable.key.as_str());
    let names: Vec<_> = names.filter(|name| !module.variables.contains_key(*name)).collect();
    if names.is_empty() {
        return None;
    }
    let detail = format!("The workspace sets these, but the root module does not declare them: {}.", names.join(", "));
    let warning = Diagnostic::warning("Values for undeclared variables", detail);
    Some(warning.hint("declare them, or give them the category `env` if providers are to read them"))
}

const TURN_HCL_ON: &str = "turn on HCL for the variable, in the workspace or in its variable set";

/// The declared variables that the server gives as strings, each with its text.
fn given_as_strings<'a>(task: &'a Task, module: &'a Module) -> impl Iterator<Item = (&'a Variable, &'a str)> {
    let strings = task.variables.iter().filter(|given| !given.hcl);
    strings.filter_map(|given| Some((module.variables.get(given.key.as_str())?, given.value.as_str())))
}

/// For each variable whose type no string can have.
pub(super) fn errors_for_strings(task: &Task, module: &Module) -> Diagnostics {
    let mut errors = Diagnostics::new();
    for (variable, _) in given_as_strings(task, module) {
        let ty = variable.constraint.ty();
        if !ty.is_primitive() && !ty.is_dynamic() {
            let detail = format!("The server gives var.{} a string, since HCL is off for it.", variable.name);
            let error = Diagnostic::error("Invalid value for input variable", detail);
            errors.push(error.at(variable.span).hint(TURN_HCL_ON));
        }
    }
    errors
}

/// For a plan that failed. A string that looks like a list or a map may be meant as JSON, so it is no mistake itself.
pub(super) fn warnings_for_strings(task: &Task, module: &Module) -> Diagnostics {
    let mut warnings = Diagnostics::new();
    for (variable, text) in given_as_strings(task, module) {
        if variable.constraint.ty().is_dynamic() && text.trim_start().starts_with(['{', '[']) {
            let detail = format!("var.{} looks like a list or a map, but HCL is off for it.", variable.name);
            warnings.push(Diagnostic::warning("A variable is a string", detail).at(variable.span).hint(TURN_HCL_ON));
        }
    }
    warnings
}

/// For each `env` variable that has the name of an input variable which nothing sets.
pub(super) fn warnings_for_env_variables(task: &Task, project: &Project) -> Diagnostics {
    let mut warnings = Diagnostics::new();
    for name in &task.environment_names {
        if let Some(variable) = project.root.module.variables.get(name.as_str())
            && !project.inputs.values.contains_key(name.as_str())
        {
            let detail = format!("The server's variable {name} has the category `env`, so it does not set var.{name}.");
            let warning = Diagnostic::warning("An environment variable sets no input variable", detail);
            warnings.push(warning.at(variable.span).hint("give it the category `terraform`"));
        }
    }
    warnings
}

/// The root module's variables, each with its default and its values in files.
pub(super) fn declared(project: &Project) -> Vec<Declared> {
    project.root.module.variables.values().map(|variable| describe(project, variable)).collect()
}

fn describe(project: &Project, variable: &Variable) -> Declared {
    let sources = project.context.sources();
    let file_value = |span: Span, value: Option<&Value>| FileValue {
        place: sources.location(span),
        value: if variable.is_secret() { None } else { value.map(write_value) },
    };
    // The file that wins comes first.
    let mut files = Vec::new();
    for assignment in project.assignments.0.get(&variable.name).into_iter().flatten().rev() {
        if matches!(assignment.origin, Origin::File(_))
            && let Some(span) = assignment.span()
        {
            let input = assignment.value(variable, sources).ok();
            files.push(file_value(span, input.as_ref().map(|input| &input.value)));
        }
    }
    Declared {
        name: variable.name.to_string(),
        sensitive: variable.is_secret(),
        files,
        default: variable.default.as_ref().map(|value| file_value(variable.default_span, Some(value))),
    }
}

/// The texts in each value that the configuration or the server calls sensitive.
pub(super) fn secrets(project: &Project, task: &Task) -> Vec<String> {
    let mut texts = task.secrets.clone();
    for (name, variable) in &project.root.module.variables {
        let is_stored_as_secret = task.variables.iter().any(|given| given.sensitive && given.key == name.as_str());
        let from_environment = project.context.variable(&format!("TF_VAR_{name}"));
        let is_secret_in_environment = task.secrets.iter().any(|secret| from_environment == Some(secret));
        if !(variable.is_secret() || is_stored_as_secret || is_secret_in_environment) {
            continue;
        }
        let given = project.inputs.values.get(name).map(|input| &input.value);
        if let Some(value) = given.or(variable.default.as_ref()) {
            add_texts(value, &mut texts);
        }
    }
    texts
}

fn add_texts(value: &Value, texts: &mut Vec<String>) {
    match value.view() {
        View::String(text) => texts.push(text.to_string()),
        View::Number(number) => texts.push(number.to_string()),
        _ => {
            for child in value.children().iter() {
                add_texts(child, texts);
            }
        }
    }
}
