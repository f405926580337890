//! Writes `moved` blocks.

use std::fmt::Display;

use itertools::Itertools;
use oxisol_advice::editing::{addition, files_of, with_line_endings_of_file};
use oxisol_config::{Config, ModuleId};
use oxisol_syntax::{Edit, FileId};

/// The edit that adds a block for each move to the module's `moved.tf`, or else to the end of the file `beside`.
pub(crate) fn blocks(
    config: &Config,
    module: ModuleId,
    beside: FileId,
    moves: impl IntoIterator<Item = (impl Display, impl Display)>,
) -> Edit {
    let text = moves.into_iter().map(|(from, to)| format!("moved {{\n  from = {from}\n  to   = {to}\n}}")).join("\n\n");
    let files = files_of(config, module);
    let dedicated = files.iter().find(|file| file.name.rsplit('/').next() == Some("moved.tf"));
    let edit = addition(&text, &files, dedicated.map_or(beside, |file| file.id), &config.sources);
    with_line_endings_of_file(&edit, &config.sources)
}
