//! Where the caller's variables meet those that the server stores.

use oxisol_advice::RootSources;
use oxisol_backend::{Backend, StateFlags};
use oxisol_config::Variable;
use oxisol_config::inputs::{Assignment, InputValue, Origin, VariableFlag};
use oxisol_model::Fact;
use oxisol_project::Project;
use oxisol_syntax::{Diagnostic, parse_expression, write_value};
use oxisol_tfe::wire::{Category, Rank, RunVariable, VariableSource};
use oxisol_value::{Marks, Type, Value};

use super::Remote;
use crate::Result;
use crate::flags::Variables;
use crate::ui::Ui;

/// Whether a value comes from the command or its environment, and not from a file that the server reads by itself.
fn is_callers(origin: &Origin, flags: &Variables) -> bool {
    let Origin::File(path) = origin else { return true };
    flags.0.iter().any(|flag| matches!(flag, VariableFlag::File(named) if named == path.as_str()))
}

fn local_rank(origin: &Origin, flags: &Variables) -> Rank {
    if is_callers(origin, flags) { Rank::Caller } else { Rank::File }
}

impl Remote<'_> {
    pub(super) fn run_variables(&self, flags: &Variables) -> Result<Vec<RunVariable>> {
        let mut undeclared = self.project.assignments.check_declared(&self.project.root.module);
        // The run itself warns of those in files.
        undeclared.retain(Diagnostic::is_error);
        self.ui.check(undeclared)?;
        let mut variables = Vec::new();
        for (name, input) in self.project.inputs.values.iter().filter(|(_, input)| is_callers(&input.origin, flags)) {
            if input.origin == Origin::Environment && self.backend.settings().kind == "remote" {
                let detail = "As in Terraform, the `remote` backend does not pass the environment on to a run.";
                let warning = Diagnostic::warning(format!("TF_VAR_{name} is ignored"), detail);
                self.ui.warn(warning.hint("use -var, or a `cloud` block"));
            } else {
                variables.push(RunVariable { key: name.to_string(), value: write_value(&input.value) });
            }
        }
        Ok(variables)
    }
}

/// Gives a command that runs here the values that a run on the server would have. The server keeps sensitive ones to
/// itself, so they are unknown unless something here sets them.
pub(crate) fn use_stored_variables(ui: &Ui, project: &mut Project, backend: &Backend, flags: &Variables) -> Result<()> {
    if project.root.module.variables.is_empty() {
        return Ok(());
    }
    let Some(Remote { workspace, .. }) = Remote::find(ui, project, backend)? else { return Ok(()) };
    for (key, stored) in workspace.variable_sources()? {
        let Some((name, variable)) = project.root.module.variables.get_key_value(key.as_str()) else { continue };
        let Some(source) = stored.iter().find(is_stored) else { continue };
        // A value from here stands if it is stronger, or if the server keeps its own to itself.
        if let Some(local) = project.inputs.values.get(name)
            && (local_rank(&local.origin, flags) < source.rank || source.value.is_none())
        {
            continue;
        }
        let value = stored_value(ui, variable, source)?;
        project.inputs.values.insert(name.clone(), InputValue { value, origin: Origin::Environment, span: None });
        project.inputs.unset.retain(|unset| unset != name);
    }
    Ok(())
}

fn is_stored(source: &&VariableSource) -> bool {
    [Rank::Priority, Rank::Stored, Rank::Environment].contains(&source.rank)
}

/// Where a server runs the plans: adds what it stores to `sources`, in its order, and gives the project each winner.
pub(crate) fn rank_sources(ui: &Ui, project: &mut Project, flags: &Variables, sources: &mut RootSources) -> Result<()> {
    let module = &project.root.module;
    let is_remote_backend = module.backend.as_ref().is_some_and(|backend| backend.kind == "remote");
    if module.variables.is_empty() || (module.cloud.is_none() && !is_remote_backend) {
        return Ok(());
    }
    let backend = project.backend(StateFlags::default())?;
    let Some(Remote { workspace, .. }) = Remote::find(ui, project, &backend)? else { return Ok(()) };
    let stored = workspace.variable_sources()?;
    for (name, variable) in &module.variables {
        let assignments = project.assignments.0.get(name).map_or(&[][..], Vec::as_slice);
        let has_file = assignments.iter().any(|it| !is_callers(&it.origin, flags));
        let local = assignments.iter().rev().zip(sources.remove(name).unwrap_or_default());
        let local = local.map(|(assignment, fact)| match &assignment.origin {
            Origin::Environment if has_file || is_remote_backend => {
                (Rank::Default, fact.with_status("not sent to the server"))
            }
            origin => (local_rank(origin, flags), fact),
        });
        let remote = stored.get(name.as_str()).into_iter().flatten().filter(is_stored).map(|source| {
            let value = if source.sensitive || source.value.is_none() {
                Some(Value::dynamic().with_marks(Marks::SENSITIVE))
            } else {
                stored_value(ui, variable, source).ok()
            };
            (source.rank, Fact::new("server", stored_name(source), None).with_value(value))
        });
        let mut ranked: Vec<_> = local.chain(remote).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        project.inputs.values.remove(name);
        if let Some((_, winner)) = ranked.first().filter(|(rank, _)| *rank != Rank::Default) {
            let value = winner.value.clone().unwrap_or_else(Value::dynamic);
            let input = InputValue { value, origin: Origin::Environment, span: winner.span };
            project.inputs.values.insert(name.clone(), input);
        }
        sources.insert(name.clone(), ranked.into_iter().map(|(_, fact)| fact).collect());
    }
    Ok(())
}

/// A workspace can hold a variable in both categories, and its origin alone would not tell the two apart.
fn stored_name(VariableSource { category, key, origin, .. }: &VariableSource) -> String {
    let category = if *category == Category::Env { "environment" } else { "Terraform" };
    format!("the {category} variable {key} of {origin}")
}

fn stored_value(ui: &Ui, variable: &Variable, source: &VariableSource) -> Result<Value, Diagnostic> {
    let name = &variable.name;
    let Some(text) = &source.value else {
        let warning =
            Diagnostic::warning(format!("var.{name} is unknown here"), "The server does not reveal a sensitive value.");
        ui.warn(warning.hint(format!("if this command needs it, set TF_VAR_{name}")));
        return Ok(Value::unknown(Type::Dynamic));
    };
    if source.rank == Rank::Environment {
        return Ok(Assignment::text(Origin::Environment, text).value(variable, &ui.sources)?.value);
    }
    if !source.hcl {
        return Ok(text.as_str().into());
    }
    let expression = parse_expression(&ui.sources.insert_value(name, text.as_str()));
    expression.and_then(|expression| oxisol_lang::evaluate_constant(&expression)).map_err(|error| {
        let detail = format!("The value of var.{name} from {} is not a constant: {}.", source.origin, error.summary);
        Diagnostic::error("Invalid stored variable", detail)
    })
}
