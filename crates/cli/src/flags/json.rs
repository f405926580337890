//! `-json`, which prints JSON in place of the text, and `-json-into`, which writes it to a file beside the text.
//!
//! A command's JSON is either a stream of messages or one document.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use oxisol_os::Access;
use oxisol_syntax::Diagnostic;

use super::refuse_together;
use crate::ui::Ui;

#[derive(Args)]
pub(crate) struct JsonInto {
    /// Write the JSON output to this file, and still print the text.
    #[arg(long, value_name = "FILE")]
    json_into: Option<PathBuf>,
}

impl JsonInto {
    /// For [`super::Recursion::is_asked`].
    pub(crate) fn given(&self) -> (&'static str, bool) {
        ("-json-into", self.json_into.is_some())
    }

    /// Comes first in a command, so that every later error is a message. `json` is the command's `-json`.
    pub(crate) fn start_stream(&self, ui: &mut Ui, json: bool) -> Result<(), Diagnostic> {
        if json {
            ui.report_as_json();
        }
        if let Some(file) = self.create(ui, json)? {
            ui.report_into(file);
        }
        Ok(())
    }

    pub(crate) fn document(&self, ui: &Ui, json: bool) -> Result<JsonDocument, Diagnostic> {
        Ok(JsonDocument { replaces_text: json, file: self.create(ui, json)? })
    }

    /// The file is emptied at once, so that a command that fails never leaves the result of an earlier one. Only its
    /// owner may read a new one, because JSON hides no sensitive value.
    fn create(&self, ui: &Ui, json: bool) -> Result<Option<File>, Diagnostic> {
        let Some(path) = &self.json_into else { return Ok(None) };
        refuse_together("Conflicting flags", &[("-json", json), ("-json-into", true)])?;
        match Access::PrivateFile.options().write(true).create(true).truncate(true).open(ui.context.resolve(path)) {
            Ok(file) => Ok(Some(file)),
            Err(error) => {
                Err(Diagnostic::error("Cannot write a file", format!("-json-into={}: {error}.", path.display())))
            }
        }
    }
}

/// Both flags, for a command whose JSON is a stream.
#[derive(Args)]
pub(crate) struct Messages {
    /// Print a stream of JSON messages, and ask nothing.
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    pub(crate) into: JsonInto,
}

impl Messages {
    pub(crate) fn start(&self, ui: &mut Ui) -> Result<(), Diagnostic> {
        self.into.start_stream(ui, self.json)
    }
}

/// Where a command's JSON document goes, if anywhere.
pub(crate) struct JsonDocument {
    pub(crate) replaces_text: bool,
    file: Option<File>,
}

impl JsonDocument {
    pub(crate) fn is_wanted(&self) -> bool {
        self.replaces_text || self.file.is_some()
    }

    /// Calls `write` only if the document is wanted.
    pub(crate) fn write<E: Into<oxisol_render::Error>>(
        &self,
        ui: &Ui,
        write: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<(), Diagnostic> {
        match self.file.as_ref() {
            Some(mut file) => write(&mut file).map_err(|error| error.into().into()),
            None if self.replaces_text => ui.write(write),
            None => Ok(()),
        }
    }
}
