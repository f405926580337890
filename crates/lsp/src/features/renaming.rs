//! Finds the uses of a name, and renames it, also in the other root modules that call its module.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use lsp_types::{Location, Range, ReferenceParams, RenameParams, TextDocumentPositionParams, WorkspaceEdit};
use oxisol_config::inputs::VariableFlag;
use oxisol_project::{Draft, Project};
use oxisol_refactor::{Index, Name, Occurrence, Role, Symbol};
use oxisol_syntax::{Diagnostic, Diagnostics};

use crate::analysis::{File, folders_of};
use crate::locator::{Changes, Locator};
use crate::workspace::Workspace;
use crate::{paths, roots};

/// The word that a rename would change.
pub(crate) fn prepare(file: &File<'_>, params: TextDocumentPositionParams) -> Option<Range> {
    let index = index_of(file.analysis.workspace, file.analysis.draft);
    Some(file.lines.range(occurrence_at(file, &index, &params)?.span))
}

pub(crate) fn references(file: &File<'_>, params: ReferenceParams) -> Result<Vec<Location>, Diagnostic> {
    let mut locations = Vec::new();
    in_each_root(file, &params.text_document_position, |index, symbol, locator| {
        let is_wanted = |it: &&Occurrence| params.context.include_declaration || it.role != Role::Declaration;
        locations.extend(index.occurrences(symbol).filter(is_wanted).filter_map(|it| locator.location(it.span)));
        Ok(())
    })?;
    Ok(locations.into_iter().unique_by(|location| (location.uri.to_string(), location.range)).collect())
}

/// If one root module refuses, nothing is changed in any.
pub(crate) fn rename(file: &File<'_>, params: RenameParams) -> Result<Option<WorkspaceEdit>, Diagnostic> {
    let mut changes = Changes::default();
    in_each_root(file, &params.text_document_position, |index, symbol, locator| {
        changes.add(&oxisol_refactor::rename(index, symbol, &params.new_name)?.edits, locator);
        Ok(())
    })?;
    if let Some(link) = changes.files().find(|path| path.is_symlink()) {
        let detail = format!("{} is a link, so other modules may share it.", link.display());
        return Err(Diagnostic::error("Cannot rename", detail));
    }
    Ok(if changes.files().next().is_some() { changes.into_edit(file.analysis.workspace) } else { None })
}

fn index_of<'d>(workspace: &Workspace, draft: &'d Draft) -> Index<'d> {
    let flags = workspace.variables_for(draft.project.context.folder());
    let files = flags.iter().filter_map(|flag| match flag {
        VariableFlag::File(path) => Some(path.as_str()),
        VariableFlag::Value(_) | VariableFlag::Expression(..) => None,
    });
    Index::new(&draft.config, &draft.project.context, &files.collect::<Vec<_>>())
}

fn occurrence_at<'i>(file: &File<'_>, index: &'i Index<'_>, at: &TextDocumentPositionParams) -> Option<&'i Occurrence> {
    let context = file.analysis.context();
    let offset = file.offset(at.position);
    let same_texts = context.sources().files().into_iter().filter(|source| source.text == file.source.text);
    let mut names = same_texts.filter(|source| paths::real_file(&context.resolve(source.name.as_str())) == file.path);
    names.find_map(|source| index.at(&source.name, offset))
}

/// Calls `visit` for the symbol at the cursor in the file's own root module, and then in each other one that can see it.
///
/// The files are read again first, since another program may have changed one that the editor does not watch.
fn in_each_root(
    file: &File<'_>,
    at: &TextDocumentPositionParams,
    mut visit: impl FnMut(&Index<'_>, &Symbol, &mut Locator<'_>) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    let workspace = file.analysis.workspace;
    let index = index_of(workspace, file.analysis.draft);
    let Some(Occurrence { symbol, .. }) = occurrence_at(file, &index, at) else { return Ok(()) };
    let Some(folder) = folders_of(file.analysis.draft).swap_remove(symbol.module) else { return Ok(()) };

    let mut roots: Vec<PathBuf> = vec![file.analysis.context().folder().to_owned()];
    // Nothing outside a module can name its local values.
    if !matches!(symbol.name, Name::Local(_)) {
        roots.extend(roots::callers_of(workspace, &folder));
    }
    for root in roots.iter().unique() {
        let unreadable = |errors| Diagnostic::error(format!("Cannot read {}", root.display()), format!("{errors}"));
        let draft = load(workspace, root).map_err(unreadable)?;
        let Some(module) = folders_of(&draft).iter().position(|it| it.as_ref() == Some(&folder)) else { continue };
        let index = index_of(workspace, &draft);
        let mut locator = Locator::new(workspace, &draft.project.context);
        visit(&index, &index.symbol(module, symbol.name.clone()), &mut locator)
            .map_err(|error| placed(error, &draft))?;
    }
    Ok(())
}

fn load(workspace: &Workspace, root: &Path) -> Result<Draft, Diagnostics> {
    let unreported = &mut Diagnostics::new();
    let project = Project::load_draft(&workspace.context_in(root), &workspace.variables_for(root), unreported)?;
    let providers = project.providers_for_drafts()?;
    Draft::load(project, &providers, unreported)
}

/// A refusal is shown as a message, which has no place of its own.
fn placed(mut error: Diagnostic, draft: &Draft) -> Diagnostic {
    if let Some(span) = error.span {
        let location = draft.project.context.resolve(draft.config.sources.location(span));
        error.detail = format!("{} See {}.", error.detail, location.display());
    }
    error
}
