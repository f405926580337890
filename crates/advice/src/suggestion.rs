//! Puts a fix on a diagnostic: as edits for programs, and in the hint as text for people to paste.

use std::fmt::{Display, Write};
use std::sync::Arc;

use itertools::Itertools;
use oxisol_config::{Config, FileRole, ModuleId};
use oxisol_engine::inspect::Evaluation;
use oxisol_syntax::{Code, Diagnostic, Edit, FileId, Fix, Source, Sources, Span, format_generated};

use crate::fixes::files_of;

/// Stands in an edit for a secret that is written out in the source. It does not parse, so it cannot be pasted by
/// mistake.
pub(crate) const MASK: &str = "(sensitive value)";

/// Replaces the hint and the fixes of a diagnostic. With an `evaluation`, the secrets that it knows are hidden.
pub(crate) fn attach(fix: &Fix, diagnostic: &mut Diagnostic, sources: &Sources, evaluation: Option<Evaluation<'_>>) {
    // A `moved` or an `import` block may belong in another module than the one that the diagnostic points into.
    let names_module = matches!(diagnostic.code, Some(Code::MissedMove | Code::PossibleMove | Code::AlreadyExists));
    let hint = text_to_paste(fix, names_module, sources);
    diagnostic.hint = Some(hint.clone());
    if let Some(evaluation) = evaluation {
        evaluation.hide_secrets_in(diagnostic);
    }

    // An edit may neither carry a secret, nor write a mask over one in the user's file. A person must make such a fix.
    let has_secret = diagnostic.hint != Some(hint) || fix.edits.iter().any(|edit| edit.text.contains(MASK));
    // Nor may it lose the bytes that the text of a file lacks, if that is not UTF-8.
    let is_exact = fix.edits.iter().all(|edit| sources.get(edit.span.file).is_some_and(|source| source.is_utf8()));
    diagnostic.fixes.clear();
    if !has_secret && is_exact && !fix.edits.is_empty() {
        let edits = fix.edits.iter().map(|edit| with_line_endings_of_file(edit, sources)).collect();
        diagnostic.fixes.push(Fix { title: fix.title.clone(), edits, is_guess: fix.is_guess });
    }
}

/// Edits are built with LF line endings. This gives the same edit with those of its file.
pub fn with_line_endings_of_file(edit: &Edit, sources: &Sources) -> Edit {
    let newline = sources.get(edit.span.file).map_or("\n", |source| source.newline());
    Edit::new(edit.span, edit.text.replace('\n', newline))
}

/// The title, then the blocks to add, then whole lines to put in place of others.
fn text_to_paste(fix: &Fix, names_module: bool, sources: &Sources) -> String {
    let mut text = fix.title.clone();
    let mut replacements = Vec::new();
    for edit in &fix.edits {
        let Some(source) = sources.get(edit.span.file) else { continue };
        if edit.span == end_of(&source) {
            let module = match folder_of(&source.name).trim_end_matches('/') {
                _ if !names_module => "this module".to_owned(),
                "" => "the root module".to_owned(),
                folder => format!("the module in {folder}"),
            };
            let _ = write!(text, "\n\nAdd to {module}:\n\n{}", edit.text.trim_matches('\n'));
        } else {
            replacements.push((source, edit));
        }
    }

    replacements.sort_by_key(|(_, edit)| edit.span);
    let groups = replacements.chunk_by(|(source, one), (_, next)| {
        one.span.file == next.span.file && source.line_number(next.span.start) <= source.line_number(one.span.end)
    });
    // The last lines come first, so that pasting one part does not change the line numbers of the next.
    for group in groups.rev() {
        let edits: Vec<&Edit> = group.iter().map(|(_, edit)| *edit).collect();
        text.extend(replaced_lines(&group[0].0, &edits));
    }
    text
}

/// For edits that share their lines, in the order of the text.
fn replaced_lines(source: &Source, edits: &[&Edit]) -> Option<String> {
    let first = source.line_number(edits.first()?.span.start);
    let last = edits.iter().map(|edit| source.line_number(edit.span.end)).max()?;
    let (start, _) = source.line(first)?;
    let (last_start, last_line) = source.line(last)?;
    let text = edited(source, Span::new(source.id, start, last_start + last_line.len()), edits.iter().copied());
    let lines = if first == last { format!("line {first}") } else { format!("lines {first} to {last}") };
    Some(format!("\n\nReplace {lines} of {} with:\n\n{text}", source.name))
}

/// As [`Source::edited`]. Fixes are built with LF line endings, whatever the file has.
pub(crate) fn edited<'e>(source: &Source, span: Span, edits: impl IntoIterator<Item = &'e Edit>) -> String {
    source.edited(span, edits).replace("\r\n", "\n")
}

fn end_of(source: &Source) -> Span {
    Span::new(source.id, source.text.len(), source.text.len())
}

/// The edit that adds top-level `blocks`, which are already laid out, to the module that has `files`.
///
/// They go at the end of `preferred` or of another file, but not of one in JSON or an override file. If the module has
/// only those, they go in a new `main.tf`, which `sources` then holds as an empty text.
pub fn addition(blocks: &str, files: &[Arc<Source>], preferred: FileId, sources: &Sources) -> Edit {
    let candidates = files
        .iter()
        .filter(|file| FileRole::of(&file.name) == Some(FileRole::Primary) && !file.name.ends_with(".json"));
    let file = candidates.min_by_key(|file| file.id != preferred).cloned().unwrap_or_else(|| {
        let folder = files.first().map_or("", |file| folder_of(&file.name));
        sources.insert(format!("{folder}main.tf"), "")
    });
    let gap = match file.text.chars().next_back() {
        None => "",
        Some('\n') => "\n",
        Some(_) => "\n\n",
    };
    Edit::new(end_of(&file), format!("{gap}{blocks}\n"))
}

/// As [`addition`], to the module's file of the `usual` name, or else to its `main.tf`.
pub(crate) fn addition_to_module(blocks: &str, config: &Config, module: ModuleId, usual: &str) -> Edit {
    let files = files_of(config, module);
    let named = |name: &str| files.iter().find(|file| file.name.strip_prefix(folder_of(&file.name)) == Some(name));
    let preferred = named(usual).or(named("main.tf")).map(|file| file.id).unwrap_or_default();
    addition(blocks, &files, preferred, &config.sources)
}

/// At `most` that many items, and the number of the others.
pub(crate) fn first_of(items: impl ExactSizeIterator<Item: Display>, most: usize, separator: &str) -> String {
    let others = items.len().saturating_sub(most);
    let first = items.take(most).join(separator);
    if others == 0 { first } else { format!("{first}{separator}and {others} more") }
}

/// With its last slash, and empty for a file in the current folder.
pub(crate) fn folder_of(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}

/// A block or an argument, laid out as `fmt` would inside `depth` blocks, but for the indentation of its first line.
pub fn laid_out(text: &str, depth: usize) -> String {
    // Only the formatter knows which lines belong to a heredoc, and must not be indented.
    let nested = format!("{}{text}\n{}", "b {\n".repeat(depth), "}\n".repeat(depth));
    let Ok(formatted) = format_generated(&nested) else { return text.to_owned() };
    let lines: Vec<_> = formatted.lines().collect();
    let own_lines = lines.get(depth..lines.len().saturating_sub(depth)).unwrap_or_default();
    own_lines.join("\n").trim_start().to_owned()
}
