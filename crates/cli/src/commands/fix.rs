use std::process::ExitCode;

use oxisol_engine::Refresh;
use oxisol_refactor::{AppliedFix, FixOptions, Fixed, fix};
use oxisol_syntax::Diagnostic;

use super::refactor::Editing;
use crate::Result;
use crate::flags::TestDirectory;
use crate::ui::Ui;

#[derive(clap::Args)]
#[command(after_help = "It validates and plans, and changes no state. Where there is more than one likely fix, it \
                        makes none, and shows the error or the warning. It exits with 1 if an error remains.")]
pub(crate) struct Arguments {
    /// Trust the state, and do not ask providers what changed elsewhere.
    #[arg(long, default_value = "true")]
    refresh: bool,
    #[command(flatten)]
    tests: TestDirectory,
    #[command(flatten)]
    editing: Editing,
}

pub(crate) fn run(Arguments { refresh, tests, editing }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    ui.watch_signals()?;
    let refresh = if refresh { Refresh::All } else { Refresh::Skip };
    let options = FixOptions { variables: &editing.variables, test_folder: &tests.test_directory, refresh };
    let Fixed { edited_files, applied, mut remaining, destroyed } = fix(&ui.context, &options)?;

    let mut heading: Vec<String> = applied.iter().map(describe).collect();
    if applied.is_empty() {
        heading.push(if remaining.is_empty() { "Nothing to fix." } else { "Nothing has a certain fix." }.to_owned());
    } else if let Some(count @ 1..) = destroyed {
        let objects = if count == 1 { "an object".to_owned() } else { format!("{count} objects") };
        let warning =
            Diagnostic::warning("The plan destroys objects", format!("With the fixes, it destroys {objects}."));
        remaining.push(warning.hint("run `oxisol plan`, and check that this is meant"));
    }
    editing.write_or_show(&edited_files, &heading, ui)?;
    ui.check(remaining)?;
    Ok(ExitCode::SUCCESS)
}

fn describe(AppliedFix { location, summary }: &AppliedFix) -> String {
    match location {
        Some(location) => format!("Fixed {location}: {summary}"),
        None => format!("Fixed: {summary}"),
    }
}
