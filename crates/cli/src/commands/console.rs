use std::io::{self, IsTerminal};
use std::process::ExitCode;

use oxisol_engine::{Parallelism, PlanOptions, Planned, Values};
use oxisol_lang::{Scope, evaluate_for_console};
use oxisol_model::{ModuleInstance, Secrets, Silent, Target};
use oxisol_project::Project;
use oxisol_syntax::{Diagnostic, Sources, parse_expression, parse_traversal};
use rustyline::error::ReadlineError;

use crate::flags::{JsonInto, StateFile, UnusedLock, Variables};
use crate::ui::Ui;
use crate::{Result, cloud, exit};

const HELP: &str = "Type an expression, such as var.name or cidrsubnet(\"10.0.0.0/8\", 8, 1), to see its value.\n\
                    type(EXPRESSION) shows its type. Leave with exit or Ctrl-D.";

#[derive(clap::Args)]
#[command(after_help = "It changes nothing and takes no lock. From piped input it prints the last result.")]
pub(crate) struct Arguments {
    /// Make a plan first, and see resources as they are planned to be.
    #[arg(long)]
    plan: bool,
    /// Evaluate in this instance of a module, such as module.network["west"], and not in the root module.
    #[arg(long, value_name = "ADDRESS")]
    scope: Option<String>,
    #[command(flatten)]
    json_into: JsonInto,
    #[command(flatten)]
    lock: UnusedLock,
    #[command(flatten)]
    state: StateFile,
    #[command(flatten)]
    variables: Variables,
}

pub(crate) fn run(arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    arguments.json_into.start_stream(ui, false)?;
    let module = parse_scope(arguments.scope.as_deref().unwrap_or_default())?;
    let mut project = Project::load(&ui.context, &arguments.variables)?;
    let backend = project.backend(arguments.state.flags())?;
    cloud::use_stored_variables(ui, &mut project, &backend, &arguments.variables)?;
    let (loaded, opened) = project.load_with_state(&backend, None)?;
    let project = &loaded.project;
    if arguments.plan {
        project.check_variables()?;
    } else {
        ui.check(project.undeclared_variables())?;
    }
    let engine = loaded.engine(&Silent, Parallelism::default())?;
    let inputs = project.inputs.values.clone();
    let (values, diagnostics) = if arguments.plan {
        let options = PlanOptions { inputs, ..PlanOptions::default() };
        let Planned { values, diagnostics, .. } = engine.plan(&opened.state, &options);
        (values, diagnostics)
    } else {
        engine.evaluate(&opened.state, inputs)
    };
    // The console is where such errors are looked into, so it goes on with what could be evaluated. But a script must
    // not take the "(known after apply)" of an invalid variable for its answer.
    let has_failed = diagnostics.has_errors() && has_invalid_variable(project, &values);
    ui.show(ui.take_held(diagnostics));

    let console = Console { ui, scope: &values.in_module(&module)?, secrets: values.secrets() };
    if io::stdin().is_terminal() {
        console.interact()?;
    } else {
        console.read_piped()?;
    }
    exit::without_freeing(ui, Some(&loaded.providers), if has_failed { exit::FAILURE } else { exit::SUCCESS })
}

fn parse_scope(text: &str) -> Result<ModuleInstance, Diagnostic> {
    if text.is_empty() {
        return Ok(ModuleInstance::default());
    }
    match Target::parse(text)? {
        Target::Module(module) => Ok(module),
        _ => Err(Diagnostic::error("Invalid address", format!("-scope takes an instance of a module, not {text}."))),
    }
}

/// A variable that had a known value is unknown afterwards only if its type or its validation refused the value.
fn has_invalid_variable(project: &Project, values: &Values<'_>) -> bool {
    project.root.module.variables.iter().any(|(name, variable)| {
        let given = project.inputs.values.get(name).map(|input| &input.value).or(variable.default.as_ref());
        let reference = parse_traversal(&Sources::new().insert("<variable>", format!("var.{name}")));
        let evaluated = reference.and_then(|reference| values.resolve(&reference));
        given.is_some_and(|given| given.is_wholly_known()) && evaluated.is_ok_and(|(value, _)| !value.is_wholly_known())
    })
}

struct Console<'a> {
    ui: &'a Ui,
    scope: &'a dyn Scope,
    secrets: &'a Secrets,
}

impl Console<'_> {
    fn read_piped(&self) -> Result<(), Diagnostic> {
        let mut entry = String::new();
        let mut last = String::new();
        for line in io::stdin().lines() {
            entry += &line.map_err(unreadable)?;
            entry.push('\n');
            if entry.trim() == "exit" {
                return Ok(());
            }
            if !has_open_bracket(&entry) {
                last = self.answer(&std::mem::take(&mut entry))?;
            }
        }
        self.ui.log(&if entry.is_empty() { last } else { self.answer(&entry)? });
        Ok(())
    }

    /// The history stays in memory, since what is typed may be secret.
    fn interact(&self) -> Result<(), Diagnostic> {
        let mut editor = rustyline::DefaultEditor::new().map_err(unreadable)?;
        let mut entry = String::new();
        loop {
            match editor.readline(if entry.is_empty() { "> " } else { "  " }) {
                Ok(line) => entry += &(line + "\n"),
                Err(ReadlineError::Interrupted) if !entry.is_empty() => entry.clear(),
                Err(ReadlineError::Interrupted | ReadlineError::Eof) => return Ok(()),
                Err(error) => return Err(unreadable(error)),
            }
            match entry.trim() {
                "exit" => return Ok(()),
                "" => {}
                // An empty line gives up on an expression that cannot be closed.
                text if has_open_bracket(text) && !entry.ends_with("\n\n") => continue,
                text => {
                    editor.add_history_entry(text).map_err(unreadable)?;
                    match self.answer(text) {
                        Ok(answer) => self.ui.log(&answer),
                        Err(error) => self.ui.show(error.into()),
                    }
                }
            }
            entry.clear();
        }
    }

    fn answer(&self, entry: &str) -> Result<String, Diagnostic> {
        match entry.trim() {
            "" => Ok(String::new()),
            "help" => Ok(HELP.into()),
            text => {
                let expression = parse_expression(&self.ui.sources.insert("<console-input>", text))?;
                let mut answer = evaluate_for_console(&expression, self.scope);
                match &mut answer {
                    Ok(text) => self.secrets.hide(text),
                    Err(error) => self.secrets.hide_in(error),
                }
                answer
            }
        }
    }
}

/// Whether the next line continues the expression.
fn has_open_bracket(text: &str) -> bool {
    let mut depth = 0isize;
    let mut is_quoted = false;
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' if is_quoted => {
                bytes.next();
            }
            b'"' => is_quoted = !is_quoted,
            b'#' if !is_quoted => {
                bytes.find(|byte| *byte == b'\n');
            }
            b'(' | b'[' | b'{' if !is_quoted => depth += 1,
            b')' | b']' | b'}' if !is_quoted => depth -= 1,
            _ => {}
        }
    }
    depth > 0
}

fn unreadable(error: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("Cannot read the input", format!("{error}."))
}
