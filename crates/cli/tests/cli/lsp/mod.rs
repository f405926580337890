//! The language server, as an editor sees it.

mod completion;
mod diagnostics;
mod editor;
mod navigation;
mod protocol;
mod values;

use self::editor::Editor;
use crate::harness::Project;

const MAIN: &str = "main.tf";

/// An editor that has the project's `main.tf` open.
fn editing(project: &Project) -> Editor<'_> {
    let mut editor = Editor::start(project);
    editor.open(MAIN);
    editor
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
