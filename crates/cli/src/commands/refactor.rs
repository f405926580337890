//! `refactor rename`, `refactor for-each` and `refactor extract`.

use std::process::ExitCode;

use oxisol_refactor::{EditedFiles, Refactored, Request, refactor};

use super::fmt::diff;
use crate::Result;
use crate::flags::Variables;
use crate::ui::Ui;

const AFTER_HELP: &str = "It writes the edit only if every instance and output evaluates as before. It reads the \
                          state, but changes no state and configures no provider.";

#[derive(clap::Args)]
pub(crate) struct Editing {
    /// Show the edit as a diff, and change no file.
    #[arg(long)]
    pub(super) diff: bool,
    #[command(flatten)]
    pub(super) variables: Variables,
}

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Rename {
    /// Such as aws_vpc.main, data.aws_ami.base, module.net, var.size, local.tags or module.net.output.id.
    #[arg(value_name = "OLD")]
    old: String,
    /// The new address, or only its last word.
    #[arg(value_name = "NEW")]
    new: String,
    #[command(flatten)]
    editing: Editing,
}

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct ForEach {
    /// A resource, a data source or a module call that has `count`.
    #[arg(value_name = "ADDRESS")]
    address: String,
    /// The argument whose value becomes each instance's key, such as name or tags.Name.
    #[arg(long, value_name = "ARGUMENT")]
    key: String,
    #[command(flatten)]
    editing: Editing,
}

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub(crate) struct Extract {
    /// The address of the new module call.
    #[arg(value_name = "module.NAME")]
    call: String,
    /// The resources, data sources and module calls to move.
    #[arg(value_name = "ADDRESS", required = true)]
    addresses: Vec<String>,
    /// The folder for the new module.
    #[arg(long, value_name = "FOLDER")]
    to: String,
    #[command(flatten)]
    editing: Editing,
}

pub(crate) fn rename(Rename { old, new, editing }: Rename, ui: &mut Ui) -> Result<ExitCode> {
    run(&Request::Rename { old: &old, new: &new }, &editing, ui)
}

pub(crate) fn for_each(ForEach { address, key, editing }: ForEach, ui: &mut Ui) -> Result<ExitCode> {
    run(&Request::ForEach { address: &address, key: &key }, &editing, ui)
}

pub(crate) fn extract(Extract { call, addresses, to, editing }: Extract, ui: &mut Ui) -> Result<ExitCode> {
    run(&Request::Extract { folder: &to, call: &call, addresses: &addresses }, &editing, ui)
}

fn run(request: &Request<'_>, editing: &Editing, ui: &Ui) -> Result<ExitCode> {
    let Refactored { title, edited_files, warnings, needs_init } = refactor(&ui.context, &editing.variables, request)?;
    editing.write_or_show(&edited_files, &[format!("{title}:")], ui)?;
    if !editing.diff {
        let commands = if needs_init { "`oxisol init` and then `oxisol plan`" } else { "`oxisol plan`" };
        ui.line(format_args!("\nEvery instance and output evaluates as before. Next, run {commands}."));
    }
    ui.check(warnings)?;
    Ok(ExitCode::SUCCESS)
}

impl Editing {
    /// Writes the files, and lists them under `heading`. With `-diff`, prints only what `patch` can read.
    pub(super) fn write_or_show(&self, edited_files: &EditedFiles, heading: &[String], ui: &Ui) -> Result<()> {
        if self.diff {
            for (path, change) in edited_files.changes() {
                let [before, after] = change.shown_texts(path);
                ui.print(diff(path, before.as_bytes(), after.as_bytes()));
            }
            return Ok(());
        }
        // From here on, a signal must not leave some of the files written.
        ui.watch_signals()?;
        edited_files.write()?;
        for line in heading {
            ui.line(line);
        }
        for (path, change) in edited_files.changes() {
            ui.line(format_args!("  {} {path}", if change.is_new() { "created" } else { "changed" }));
        }
        Ok(())
    }
}
