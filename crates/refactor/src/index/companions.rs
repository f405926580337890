//! Finds the files that belong to a module: its configuration, its variable files and its tests.

use std::collections::BTreeSet;
use std::sync::Arc;

use oxisol_config::{FileRole, ModuleId, ROOT, is_ignored, is_variable_file, join_path};
use oxisol_project::ProjectContext;
use oxisol_syntax::{Body, Source, parse_draft, parse_json_file};
use oxisol_value::Str;

use super::Index;
use super::reader::Reader;
use crate::TEST_FOLDER;

/// How many folders down to look, as for `environments/eu/production/main.tfvars`.
const DEEPEST_FOLDER: usize = 3;

fn is_test_file(path: &str) -> bool {
    let stem = path.strip_suffix(".hcl").or(path.strip_suffix(".json")).unwrap_or_default();
    [".tftest", ".tofutest", ".tfmock"].iter().any(|extension| stem.ends_with(extension))
}

pub(super) fn read_folder(index: &mut Index<'_>, context: &ProjectContext, module: ModuleId, named: &[&str]) {
    let config = index.config;
    let mut paths = BTreeSet::new();
    gather(index, context, &config.modules[module].directory, 0, &mut paths);
    let named: BTreeSet<Str> = named.iter().map(|path| join_path(".", path)).collect();
    if module == ROOT {
        paths.extend(named.iter().cloned());
    }

    // The configuration's spans point into the texts that were loaded, so those are used again.
    let mut sources: Vec<_> = index.module(module).file_ids.iter().filter_map(|id| config.sources.get(*id)).collect();
    for source in &sources {
        paths.remove(&source.name);
    }
    for path in paths {
        if let Ok(bytes) = context.files().read(&path) {
            sources.extend(config.sources.load(path, &bytes).ok());
        }
    }

    for source in sources {
        let sets_variables = is_variable_file(&source.name) || (module == ROOT && named.contains(&source.name));
        if sets_variables {
            source.withhold(source.whole());
        }
        let body = parse(index, &source);
        let mut reader = Reader::new(index, module, source.clone());
        if sets_variables {
            reader.variable_file(&body);
        } else if is_test_file(&source.name) {
            reader.test_file(&body);
        } else {
            reader.module_file(&body);
        }
    }
}

/// A folder with a configuration of its own is another module, and its files are that module's.
fn gather(index: &mut Index<'_>, context: &ProjectContext, folder: &str, depth: usize, paths: &mut BTreeSet<Str>) {
    let mut names = context.files().list(folder).unwrap_or_default();
    names.retain(|name| !is_ignored(name));
    let is_configuration = |name: &Str| FileRole::of(name).is_some();
    let is_test_folder = depth == 1 && folder.rsplit('/').next() == Some(TEST_FOLDER);
    if depth > 0 && !is_test_folder && names.iter().any(is_configuration) {
        if !index.folders.contains_key(&Str::from(folder)) && !folder.split('/').any(|name| name == TEST_FOLDER) {
            index.nested_roots.insert(folder.into());
        }
        return;
    }
    for name in &names {
        if is_variable_file(name) || is_test_file(name) || (depth == 0 && is_configuration(name)) {
            paths.insert(join_path(folder, name));
        }
    }

    if depth == DEEPEST_FOLDER {
        return;
    }
    for entry in std::fs::read_dir(context.resolve(folder)).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) && !is_ignored(&name) {
            gather(index, context, &join_path(folder, &name), depth + 1, paths);
        }
    }
}

/// A file with a syntax error still gives the places that can be read, which an editor lists as references.
fn parse(index: &mut Index<'_>, source: &Arc<Source>) -> Body {
    let (body, diagnostics) =
        if source.name.ends_with(".json") { parse_json_file(source) } else { parse_draft(source) };
    if diagnostics.has_errors() {
        index.unparsed.push(source.clone());
    }
    body
}
