//! What each shell needs in order to ask, and `-install-autocomplete`, which puts that in its start-up file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::ValueEnum;
use oxisol_context::Context;
use oxisol_syntax::Diagnostic;

use crate::Result;
use crate::ui::Ui;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Shell {
    Bash,
    Fish,
    Zsh,
}

impl Shell {
    pub(crate) fn script(self) -> &'static str {
        match self {
            Self::Bash => "complete -o default -C oxisol oxisol\n",
            Self::Fish => include_str!("oxisol.fish"),
            Self::Zsh => include_str!("oxisol.zsh"),
        }
    }

    /// It does nothing once Oxisol is gone.
    fn start_up_line(self) -> &'static str {
        match self {
            Self::Bash => self.script().trim_end(),
            Self::Fish => "if command -q oxisol; oxisol completion fish | source; end",
            Self::Zsh => "if (($+commands[oxisol])); then eval \"$(oxisol completion zsh)\"; fi",
        }
    }

    fn start_up_file(self, context: &Context) -> Option<PathBuf> {
        let folder = |name| context.variable_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let home = folder("HOME")?;
        let file = match self {
            Self::Bash => home.join(".bashrc"),
            Self::Fish => folder("XDG_CONFIG_HOME").unwrap_or(home.join(".config")).join("fish/config.fish"),
            Self::Zsh => folder("ZDOTDIR").unwrap_or(home).join(".zshrc"),
        };
        context.resolve(&file).is_file().then_some(file)
    }
}

/// Adds each shell's line to its start-up file, or takes it out. A shell with no such file is taken to be unused.
pub(crate) fn set_installed(is_wanted: bool, ui: &Ui) -> Result<ExitCode> {
    let files: Vec<_> =
        Shell::value_variants().iter().filter_map(|shell| Some((shell.start_up_file(&ui.context)?, *shell))).collect();
    if files.is_empty() {
        let error = Diagnostic::error("No shell found", "There is no ~/.bashrc, ~/.zshrc or fish's config.fish.");
        return Err(error.hint("create your shell's file, or see `oxisol completion -help`").into());
    }
    for (path, shell) in files {
        let outcome =
            edit(&ui.context.resolve(&path), shell.start_up_line().as_bytes(), is_wanted).map_err(|error| {
                Diagnostic::error("Cannot change the start-up file", format!("{}: {error}.", path.display()))
            })?;
        ui.line(format_args!("{}: {outcome}", path.display()));
    }
    Ok(ExitCode::SUCCESS)
}

/// Writes in place, since the file is often a link into a repository.
fn edit(path: &Path, line: &[u8], is_wanted: bool) -> io::Result<&'static str> {
    let text = fs::read(path)?;
    let lines = || text.split_inclusive(|byte| *byte == b'\n');
    let is_ours = |candidate: &[u8]| candidate.trim_ascii_end() == line;
    if lines().any(is_ours) == is_wanted {
        return Ok("nothing to change");
    }
    if is_wanted {
        let gap = if text.last().is_none_or(|last| *last == b'\n') { "" } else { "\n" };
        File::options().append(true).open(path)?.write_all(&[gap.as_bytes(), line, b"\n"].concat())?;
        return Ok("added completion, for new shells");
    }
    let others: Vec<_> = lines().filter(|candidate| !is_ours(candidate)).collect();
    fs::write(path, others.concat())?;
    Ok("removed completion")
}
