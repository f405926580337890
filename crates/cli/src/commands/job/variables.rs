//! The server's variables as the engine takes them, and the configuration's as the server shows them.

use oxisol_config::inputs::{Assignments, Origin, VariableFlag};
use oxisol_config::{Module, Variable};
use oxisol_syntax::{Diagnostic, Diagnostics, Sources, Span, quote, write_value};
use oxisol_value::{Value, View};
use oxisol_worker::protocol::{Declared, FileValue};
use oxisol_worker::task::Task;

use crate::flags::Variables;
use crate::project::Project;

/// `flags`, and then those of the server's variables that are wanted, which so beat all others.
pub(super) fn after(flags: &Variables, task: &Task, is_wanted: impl Fn(&str) -> bool) -> Variables {
    let given = task.variables.iter().chain(&task.offered).filter(|variable| is_wanted(&variable.key));
    let given = given.map(|variable| {
        let text = if variable.hcl { format!("{}\n", variable.value) } else { quote(&variable.value) };
        VariableFlag::Expression(variable.key.clone(), text)
    });
    Variables(flags.0.iter().cloned().chain(given).collect())
}

pub(super) fn warn_of_undeclared(task: &Task, module: &Module) -> Diagnostics {
    let names = task.variables.iter().map(|variable| variable.key.as_str());
    let names: Vec<_> = names.filter(|name| !module.variables.contains_key(*name)).collect();
    let detail = format!("The workspace sets these, but the root module does not declare them: {}.", names.join(", "));
    let warning = Diagnostic::warning("Values for undeclared variables", detail);
    let warning = warning.hint("declare them, or give them the category `env` if providers are to read them");
    (!names.is_empty()).then_some(warning).into_iter().collect()
}

pub(super) fn declared(project: &Project, sources: &Sources) -> Vec<Declared> {
    let Assignments(assignments) = &project.assignments;
    let describe = |variable: &Variable| {
        let entry = |span: Span, value: Option<&Value>| FileValue {
            place: sources.location(span),
            value: value.filter(|_| !variable.is_secret()).map(write_value),
        };
        let all = assignments.get(&variable.name).into_iter().flatten().rev();
        let files = all.filter(|assignment| matches!(assignment.origin, Origin::File(_))).filter_map(|assignment| {
            let input = assignment.value(variable, sources).ok();
            Some(entry(assignment.span()?, input.as_ref().map(|input| &input.value)))
        });
        Declared {
            name: variable.name.to_string(),
            sensitive: variable.is_secret(),
            files: files.collect(),
            default: variable.default.as_ref().map(|value| entry(variable.default_span, Some(value))),
        }
    };
    project.root.module.variables.values().map(describe).collect()
}

/// The texts in each value that the configuration or the server calls sensitive.
pub(super) fn secrets(project: &Project, task: &Task) -> Vec<String> {
    let mut texts = task.secrets.clone();
    for (name, variable) in &project.root.module.variables {
        let mut given = task.variables.iter().filter(|given| given.sensitive).map(|given| given.key.as_str());
        let in_environment = || std::env::var(format!("TF_VAR_{name}")).is_ok_and(|text| task.secrets.contains(&text));
        if variable.is_secret() || given.any(|key| key == name.as_str()) || in_environment() {
            let value = project.inputs.values.get(name).map(|input| &input.value).or(variable.default.as_ref());
            value.into_iter().for_each(|value| add_texts(value, &mut texts));
        }
    }
    texts
}

fn add_texts(value: &Value, texts: &mut Vec<String>) {
    match value.view() {
        View::String(text) => texts.push(text.to_string()),
        View::Number(number) => texts.push(number.to_string()),
        _ => value.children().iter().for_each(|child| add_texts(child, texts)),
    }
}
