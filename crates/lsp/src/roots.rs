//! Finds the root module that gives a file its providers and its values.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use oxisol_config::{Module, PartialModule};
use oxisol_install::LOCK_FILE;

use crate::paths::{self, FileKind};
use crate::workspace::Workspace;

/// How far a variable file or a test may lie below its module.
const DEEPEST_COMPANION: usize = 3;

/// Modules that call each other in a circle must not keep the search going.
const LONGEST_CHAIN: usize = 16;

/// A module that shows no sign of being a root is analysed with one that calls it, if there is any.
pub(crate) fn root_of(workspace: &Workspace, file: &Path) -> PathBuf {
    let own = paths::folder_of(file);
    if let Some(data_folder) = own.ancestors().filter(|folder| folder.ends_with(".terraform")).last() {
        return paths::folder_of(data_folder).to_owned();
    }
    if FileKind::of(file) != FileKind::Configuration {
        let mut near = own.ancestors().take(DEEPEST_COMPANION + 1);
        return near.find(|folder| !module_in(workspace, folder).files.is_empty()).unwrap_or(own).to_owned();
    }

    let mut folder = own.to_owned();
    for _ in 0..LONGEST_CHAIN {
        if is_evident_root(workspace, &folder) {
            break;
        }
        let Some(caller) = best_caller(workspace, &folder) else { break };
        folder = caller;
    }
    folder
}

/// The folders in the workspace that call the module in `folder` themselves, sorted.
pub(crate) fn callers_of(workspace: &Workspace, folder: &Path) -> Vec<PathBuf> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let context = workspace.context_in(folder);
    // A path from outside a folder must spell its name, and searching for that is much faster than parsing.
    let may_call = |file: &PathBuf| {
        let has_name = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).contains(&*name);
        file.starts_with(folder) || context.files().read(&file.to_string_lossy()).is_ok_and(has_name)
    };
    let files = workspace.configuration_files().into_iter().filter(may_call);
    let candidates = files.map(|file| paths::folder_of(&file).to_owned()).sorted().dedup();
    candidates.filter(|caller| calls(workspace, caller, folder)).collect()
}

/// A module's own examples and tests lie inside it, and their values are not the ones that its author means.
fn best_caller(workspace: &Workspace, folder: &Path) -> Option<PathBuf> {
    if let Some(above) = folder.ancestors().skip(1).find(|above| calls(workspace, above, folder)) {
        return Some(above.to_owned());
    }
    let outside = callers_of(workspace, folder).into_iter().filter(|caller| !caller.starts_with(folder));
    outside.min_by_key(|caller| !is_initialised(workspace, caller))
}

fn calls(workspace: &Workspace, caller: &Path, callee: &Path) -> bool {
    let module = module_in(workspace, caller);
    let mut sources = module.calls.values().filter_map(|call| call.local_source());
    caller != callee && sources.any(|source| paths::real_folder(&caller.join(source)) == callee)
}

fn is_initialised(workspace: &Workspace, folder: &Path) -> bool {
    folder.join(LOCK_FILE).is_file() && folder.join(workspace.context_in(folder).data_folder().path()).is_dir()
}

fn is_evident_root(workspace: &Workspace, folder: &Path) -> bool {
    if is_initialised(workspace, folder) || workspace.has_file(&folder.join("terraform.tfvars")) {
        return true;
    }
    let module = module_in(workspace, folder);
    module.backend.is_some() || module.cloud.is_some()
}

fn module_in(workspace: &Workspace, folder: &Path) -> Module {
    let context = workspace.context_in(folder);
    PartialModule::load(context.files(), context.sources(), ".").module
}
