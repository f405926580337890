//! The flags that `plan`, `apply`, `destroy` and `refresh` share.

use std::path::PathBuf;

use clap::Args;
use oxisol_backend::Backend;
use oxisol_context::Context;
use oxisol_engine::{Parallelism, PlanOptions, Refresh};
use oxisol_model::{Mode, PlanMode, Target};
use oxisol_project::{Loaded, OpenState, Project};
use oxisol_syntax::{Diagnostic, Sources};

use super::{Input, JsonInto, Lock, Recursion, StateFiles, Variables, parse_instance, refuse_together};
use crate::Result;
use crate::ui::{PlanForm, Ui};

/// How an operation runs.
#[derive(Args)]
pub(crate) struct Operation {
    #[command(flatten)]
    pub(crate) variables: Variables,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    pub(crate) lock: Lock,
    #[command(flatten)]
    pub(crate) state: StateFiles,
    /// How many instances providers may work on at once. By default 10, and refreshes adapt to what each API takes.
    #[arg(long, value_name = "N", default_value = "0", hide_default_value = true)]
    pub(crate) parallelism: Parallelism,
    /// Print a stream of JSON messages, and ask nothing.
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    json_into: JsonInto,
    /// Leave out the lines of progress.
    #[arg(long)]
    pub(crate) concise: bool,
    /// Say where the time went, on the standard error.
    #[arg(long)]
    pub(crate) timings: bool,
    /// Show sensitive values.
    #[arg(long)]
    pub(crate) show_sensitive: bool,
}

/// What a plan covers.
#[derive(Args)]
pub(crate) struct Scope {
    /// Only this module, resource or instance, and what it depends on. May be repeated.
    #[arg(long, value_name = "ADDRESS")]
    target: Vec<String>,
    /// As -target, for each line of this file.
    #[arg(long, value_name = "FILE")]
    target_file: Vec<PathBuf>,
    /// All but this module, resource or instance, and what depends on it. May be repeated.
    #[arg(long, value_name = "ADDRESS")]
    exclude: Vec<String>,
    /// As -exclude, for each line of this file.
    #[arg(long, value_name = "FILE")]
    exclude_file: Vec<PathBuf>,
    /// Trust the state, and do not ask providers what changed elsewhere.
    #[arg(long, default_value = "true")]
    refresh: bool,
    /// Refresh only the resources that are to be updated or replaced. The plan may miss drift.
    #[arg(long)]
    minimal_refresh: bool,
    /// Leave instances that are not known until the apply, and what needs them, to a later round.
    #[arg(long)]
    allow_deferral: bool,
}

/// What a plan is for.
#[derive(Args, Default)]
pub(crate) struct Goal {
    /// Destroy every managed object.
    #[arg(long)]
    pub(crate) destroy: bool,
    /// Only bring the state up to date with the real objects.
    #[arg(long)]
    pub(crate) refresh_only: bool,
    /// Replace this instance even if it has not changed. May be repeated.
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) replace: Vec<String>,
    /// Only run this action.
    #[arg(long, value_name = "ADDRESS")]
    pub(crate) invoke: Vec<String>,
}

impl Operation {
    /// Comes first, so that with `-json` every later error is a message.
    pub(crate) fn start_report(&self, ui: &mut Ui) -> Result<(), Diagnostic> {
        ui.style.show_sensitive = self.show_sensitive;
        if self.timings {
            ui.collect_timings();
        }
        self.json_into.start_stream(ui, self.json)?;
        ui.report_as_text(self.concise || ui.plan_form == PlanForm::Summary);
        Ok(())
    }

    /// Whether the command is for many root modules. Refuses the flags that name something of one.
    pub(crate) fn is_recursive(&self, recursion: &Recursion, options: &PlanOptions) -> Result<bool, Diagnostic> {
        recursion.is_asked(&self.flags_for_one_root(options))
    }

    pub(crate) fn flags_for_one_root(&self, options: &PlanOptions) -> [(&'static str, bool); 9] {
        [
            ("-target", !options.targets.is_empty()),
            ("-exclude", !options.excludes.is_empty()),
            ("-replace", !options.replace.is_empty()),
            ("-invoke", !options.invoke.is_empty()),
            ("-generate-config-out", options.generate_config),
            ("-state", self.state.input.state.is_some()),
            ("-state-out", self.state.state_out.is_some()),
            ("-backup", self.state.backup.is_some()),
            self.json_into.given(),
        ]
    }

    /// The root module, and its backend, which says whether the plan is made here or on a server.
    /// `needs_files` refuses an empty folder, whose plan would destroy everything.
    pub(crate) fn locate(&self, ui: &Ui, needs_files: bool) -> Result<(Project, Backend)> {
        let project = Project::load(&ui.context, &self.variables)?;
        if needs_files {
            project.require_files()?;
        }
        let backend = project.backend(self.state.flags())?;
        Ok((project, backend))
    }

    /// Asks for missing variables if the flags allow it, and loads the rest. `purpose` goes into the lock.
    pub(crate) fn load(
        &self,
        ui: &Ui,
        mut project: Project,
        backend: &Backend,
        purpose: &str,
    ) -> Result<(Loaded, OpenState)> {
        if self.input.is_allowed(&ui.context) && !self.json {
            project.ask_for_variables(ui)?;
        }
        project.load_with_state(backend, self.lock.request(ui, purpose)?)
    }
}

impl Scope {
    fn objects_to_refresh(&self) -> Refresh {
        if !self.refresh {
            Refresh::Skip
        } else if self.minimal_refresh {
            Refresh::Minimal
        } else {
            Refresh::All
        }
    }
}

/// What the flags say about a plan. The values of variables are added later.
pub(crate) fn plan_options(context: &Context, goal: &Goal, scope: &Scope) -> Result<PlanOptions, Diagnostic> {
    let targets = read_targets(context, "target", &scope.target, &scope.target_file)?;
    let excludes = read_targets(context, "exclude", &scope.exclude, &scope.exclude_file)?;
    check_conflicts(goal, scope, !targets.is_empty(), !excludes.is_empty())?;
    let invoke = read_targets(context, "target", &goal.invoke, &[])?;
    let parse = |text: &String| parse_instance(text).map_err(|error| error.titled(invalid_replace(text)));
    let replace = goal.replace.iter().map(parse).collect::<Result<_, _>>()?;
    let mode = if goal.destroy {
        PlanMode::Destroy
    } else if goal.refresh_only {
        PlanMode::RefreshOnly
    } else {
        PlanMode::Normal
    };
    let options = PlanOptions {
        mode,
        targets,
        excludes,
        replace,
        invoke,
        refresh: scope.objects_to_refresh(),
        allow_deferral: scope.allow_deferral,
        ..PlanOptions::default()
    };
    check_addresses(&options)?;
    Ok(options)
}

fn check_conflicts(goal: &Goal, scope: &Scope, has_targets: bool, has_excludes: bool) -> Result<(), Diagnostic> {
    let destroy = ("-destroy", goal.destroy);
    let refresh_only = ("-refresh-only", goal.refresh_only);
    let no_refresh = ("-refresh=false", !scope.refresh);
    let minimal_refresh = ("-minimal-refresh", scope.minimal_refresh);
    let replace = ("-replace", !goal.replace.is_empty());
    let invoke = ("-invoke", !goal.invoke.is_empty());
    let target = ("-target", has_targets);
    let exclude = ("-exclude", has_excludes);
    let conflicts = [
        ("Incompatible plan mode options", [destroy, refresh_only]),
        ("Incompatible refresh options", [refresh_only, no_refresh]),
        ("Incompatible refresh options", [minimal_refresh, no_refresh]),
        ("Incompatible refresh options", [minimal_refresh, refresh_only]),
        ("Unsupported plan mode", [replace, destroy]),
        ("Unsupported plan mode", [replace, refresh_only]),
        ("Invalid combination of arguments", [target, exclude]),
        ("Incompatible plan options", [invoke, destroy]),
        ("Unsupported plan mode", [invoke, replace]),
        ("Invalid arguments", [invoke, exclude]),
        ("Invalid arguments", [invoke, ("another -invoke", goal.invoke.len() > 1)]),
    ];
    for (summary, pair) in conflicts {
        refuse_together(summary, &pair)?;
    }
    Ok(())
}

fn invalid_replace(address: &str) -> String {
    format!("Invalid force-replace address {address:?}")
}

/// Refuses an address of a kind that its flag does not take.
fn check_addresses(options: &PlanOptions) -> Result<(), Diagnostic> {
    let refuse = |detail: String| Err(Diagnostic::error("Invalid address", detail));
    let is_action = |target: &Target| target.resource().is_some_and(|resource| resource.name.mode == Mode::Action);
    if let Some(address) = options.replace.iter().find(|address| address.mode() != Mode::Managed) {
        let detail = format!("-replace takes an instance of a managed resource, not {address}.");
        return Err(Diagnostic::error(invalid_replace(&address.to_string()), detail));
    }
    if let Some(target) = options.invoke.iter().find(|target| !is_action(target)) {
        return refuse(format!("-invoke takes an action, not {target}."));
    }
    if let Some(target) = options.targets.iter().chain(&options.excludes).find(|target| is_action(target)) {
        return refuse(format!("Only -invoke can name {target}."));
    }
    Ok(())
}

/// A file has an address on each line, but for empty lines and `#` comments.
fn read_targets(
    context: &Context,
    flag: &str,
    addresses: &[String],
    files: &[PathBuf],
) -> Result<Vec<Target>, Diagnostic> {
    let parse = |text: &String| Target::parse(text).map_err(|error| error.titled(format!("Invalid {flag} {text:?}")));
    let mut targets = addresses.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
    for path in files {
        let refuse = |why: String| Diagnostic::error("Invalid file of addresses", format!("{}: {why}", path.display()));
        let bytes = std::fs::read(context.resolve(path)).map_err(|error| refuse(format!("{error}.")))?;
        let source = Sources::new().load("the file", &bytes).map_err(|error| refuse(error.detail.clone()))?;
        let lines = source.text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
            let (start, whole_line) = source.line(number).unwrap_or_default();
            source.check_encoding(start..start + whole_line.len()).map_err(|error| refuse(error.detail.clone()))?;
            targets.push(Target::parse(line).map_err(|error| refuse(format!("line {number}: {}", error.detail)))?);
        }
    }
    Ok(targets)
}
