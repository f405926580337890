use std::path::PathBuf;
use std::process::ExitCode;

use oxisol_config::inputs::VariableFlag;
use oxisol_install::LOCK_FILE;
use oxisol_project::init::{self, InitEvent, InitOptions, InitResult};
use oxisol_render::Level;
use oxisol_syntax::Diagnostic;

use crate::Result;
use crate::flags::{Input, JsonInto, Lock, Recursion, TestDirectory, Variables};
use crate::recursive::{Layout, Roots};
use crate::ui::Ui;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Leave the backend as it is.
    #[arg(long, default_value = "true")]
    backend: bool,
    #[arg(long, default_value = "true", hide = true)]
    cloud: bool,
    #[arg(long, hide = true)]
    ignore_remote_version: bool,
    /// Add to the `backend` block: NAME=VALUE, or a file of arguments. May be repeated.
    #[arg(long, value_name = "SETTING")]
    backend_config: Vec<String>,
    /// Use the changed backend as it is, and copy no state to it.
    #[arg(long)]
    reconfigure: bool,
    /// Copy the states to the changed backend.
    #[arg(long)]
    migrate_state: bool,
    /// As -migrate-state, with no questions.
    #[arg(long)]
    force_copy: bool,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    lock: Lock,
    /// First copy this module into the working folder, which must have no configuration.
    #[arg(long, value_name = "SOURCE")]
    from_module: Option<String>,
    /// Download no modules.
    #[arg(long, default_value = "true")]
    get: bool,
    /// Print JSON, one message a line.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    json_into: JsonInto,
    /// With `readonly`, check providers against the lock file and never change it.
    #[arg(long, value_name = "MODE")]
    lockfile: Option<String>,
    /// Take providers only from this mirror folder. May be repeated.
    #[arg(long, value_name = "FOLDER")]
    plugin_dir: Vec<PathBuf>,
    /// Select the newest allowed versions of providers and modules.
    #[arg(long)]
    upgrade: bool,
    #[command(flatten)]
    tests: TestDirectory,
    #[command(flatten)]
    variables: Variables,
    #[command(flatten)]
    recursion: Recursion,
}

pub(crate) fn run(mut arguments: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    ui.warns_in_output = true;
    arguments.json_into.start_stream(ui, arguments.json)?;
    let ui = &*ui;
    if arguments.reconfigure && arguments.migrate_state {
        return Err(
            Diagnostic::error("Invalid init options", "-reconfigure cannot be used with -migrate-state.").into()
        );
    }
    let single = [arguments.json_into.given(), ("-from-module", arguments.from_module.is_some())];
    if !arguments.recursion.is_asked(&single)? {
        let may_ask = arguments.input.is_allowed(&ui.context) && !arguments.json;
        return initialize(ui, &arguments, &arguments.variables, &arguments.backend_config, may_ask);
    }

    // A path in a flag is meant from here, and not from each root's folder.
    let from_here = |setting: &String| match setting.as_str() {
        path if path.is_empty() || path.contains('=') => setting.clone(),
        path => ui.context.resolve(path).to_string_lossy().into(),
    };
    let shared: Vec<_> = arguments.backend_config.iter().map(from_here).collect();
    arguments.plugin_dir = arguments.plugin_dir.iter().map(|folder| ui.context.resolve(folder)).collect();
    let roots = Roots::find(ui, &arguments.recursion, &arguments.variables, false)?;
    let set = &roots.set;
    roots.run_independently(Layout::Sections, "Initialized", |position, ui| {
        ui.warns_in_output = true;
        let backend_config = [&shared[..], &set.roots()[position].backend_config].concat();
        initialize(ui, &arguments, &set.variables_of(position), &backend_config, false)
    })
}

fn initialize(
    ui: &Ui,
    arguments: &Arguments,
    variables: &[VariableFlag],
    backend_config: &[String],
    may_ask: bool,
) -> Result<ExitCode> {
    let options = InitOptions {
        variables,
        test_folder: &arguments.tests.test_directory,
        from_module: arguments.from_module.as_deref().filter(|source| !source.is_empty()),
        installs_modules: arguments.get,
        upgrade: arguments.upgrade,
        is_lock_file_readonly: is_readonly(ui, arguments)?,
        plugin_folders: &arguments.plugin_dir,
        sets_up_backend: arguments.backend && arguments.cloud,
        backend_config,
        reconfigure: arguments.reconfigure,
        migrate_state: arguments.migrate_state,
        force_copy: arguments.force_copy,
        lock: arguments.lock.for_operation("migration"),
        prompter: if may_ask { Some(ui) } else { None },
    };
    match init::run(&ui.context, &options, &|event| report(ui, event))? {
        InitResult::Empty => announce(ui, "output_init_empty_message", "This folder has no configuration files yet."),
        InitResult::Ready => {
            ui.show_warnings();
            // Scripts and wrappers look for the last three words.
            let message = format!("{} has been successfully initialized!", ui.style.product.name);
            announce(ui, "output_init_success_message", &message);
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn is_readonly(ui: &Ui, arguments: &Arguments) -> Result<bool, Diagnostic> {
    let mode = arguments.lockfile.as_deref().unwrap_or_default();
    if mode == "readonly" && arguments.upgrade {
        return Err(Diagnostic::error(
            "The -upgrade flag conflicts with -lockfile=readonly",
            "An upgrade changes the lock file.",
        ));
    }
    if !matches!(mode, "" | "readonly") {
        ui.warn(Diagnostic::warning("-lockfile is ignored", format!("Its only mode is readonly, not {mode:?}.")));
    }
    Ok(mode == "readonly")
}

fn report(ui: &Ui, event: InitEvent<'_>) -> Result<(), Diagnostic> {
    match event {
        InitEvent::CopyingModule => announce(ui, "copying_configuration_message", "Copying the module..."),
        InitEvent::InstallingModules => announce(ui, "initializing_modules_message", "Installing modules..."),
        InitEvent::SettingUpBackend => announce(ui, "initializing_backend_message", "Setting up the backend..."),
        InitEvent::MigratingStates => ui.watch_signals()?,
        InitEvent::InstallingProviders => {
            announce(ui, "initializing_provider_plugin_from_config_message", "Installing providers...");
        }
        InitEvent::WroteLockFile { is_new } => {
            let code = if is_new { "lock_info" } else { "dependencies_lock_changes_info" };
            announce(ui, code, &format!("Wrote {LOCK_FILE}; keep it in version control."));
        }
        InitEvent::Detail(text) => ui.log(text),
    }
    Ok(())
}

/// `code` is Terraform's name for the message.
fn announce(ui: &Ui, code: &str, text: &str) {
    if let Some(stream) = ui.stream() {
        stream.message(Level::Info, "init_output", text, &[("message_code", code.into())]);
    }
    if ui.shows_text() {
        ui.line(ui.bold(text));
    }
}
