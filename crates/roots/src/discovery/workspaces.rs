//! Which of a server's workspaces a change affects. Here the roots are given, and each one's state is its workspace.

use std::collections::HashMap;

use oxisol_config::inputs::VariableFlag;
use oxisol_project::ProjectContext;
use oxisol_project::job::flag_of;
use oxisol_syntax::Diagnostics;
use oxisol_worker::survey::{Affected, Change, Follower, Impact};

use super::folders::{Folders, in_parallel};
use super::link::Linker;
use super::manifest::{Declared, Manifest, tidy};
use super::order::in_order;
use super::survey::survey;
use super::{Candidate, Taken, reading_a_change, with_dependents};
use crate::address::{StateAddress, real_path};
use crate::changed::Changes;
use crate::{Result, Root};

/// `context` is at the top of the repository.
pub fn impact(context: &ProjectContext, change: Change) -> Result<Impact> {
    let top = real_path(context.folder());
    let changes = Changes::of(change.paths.iter().map(|path| top.join(path)));
    let folders = Folders::new(context, true);
    let mut candidates = in_parallel(&change.workspaces, |workspace| candidate(context, &folders, &change, workspace));

    let manifest = in_names_of_workspaces(Manifest::load(context)?, &candidates);
    let mut linker = Linker::new(&candidates, &manifest, context.sources());
    let needs: Vec<_> = candidates.iter_mut().enumerate().map(|(position, it)| linker.link(position, it)).collect();
    let mut is_touched = reading_a_change(context, &candidates, &changes);
    for (is_touched, workspace) in is_touched.iter_mut().zip(&change.workspaces) {
        *is_touched = workspace.is_touched.unwrap_or(*is_touched);
    }
    let is_affected = with_dependents(&is_touched, &needs);

    let positions: HashMap<_, _> = change.workspaces.iter().map(|workspace| &workspace.name).zip(0..).collect();
    let roots = candidates.into_iter().zip(is_affected).filter(|(_, is_affected)| *is_affected).map(|(it, _)| it.root);
    let mut cycles = Diagnostics::new();
    let mut affected = Vec::new();
    let mut is_listed = vec![false; needs.len()];
    for root in in_order(roots.collect(), &mut cycles) {
        let position = positions[&root.name];
        // In a cycle, a workspace cannot wait for all that it needs.
        let needs = needs[position].iter().copied().filter(|needed| is_listed[*needed]).collect();
        affected.push(Affected { position, needs });
        is_listed[position] = true;
    }
    Ok(Impact { affected, doubt: cycles.iter().next().map(|cycle| cycle.detail.to_string()) })
}

fn candidate(top: &ProjectContext, folders: &Folders<'_>, change: &Change, workspace: &Follower) -> Candidate {
    let mut root = Root::new(&tidy(&workspace.working_directory), Taken::Declared);
    root.name.clone_from(&workspace.name);
    root.workspace = Some(workspace.name.clone());
    root.variables = folders.get(&root.folder).module.variables.keys().map(ToString::to_string).collect();
    root.variable_files.clone_from(&workspace.variable_files);
    let mut flags: Vec<VariableFlag> = Vec::new();
    for variable in &workspace.variables {
        if variable.sensitive {
            root.unknown_variables.push(variable.key.clone());
        } else {
            flags.push(flag_of(variable));
        }
    }
    let mut context = oxisol_context::Context::clone(top);
    for (name, value) in &workspace.environment {
        context = context.with_variable(name, value);
    }
    let survey = survey(folders, &root, &root.context(&context), &root.variable_flags(&flags));
    let host = Some(change.hostname.clone());
    root.state = Some(StateAddress::of_workspace(host, Some(change.organization.clone()), &workspace.name));
    Candidate { root, survey }
}

/// The manifest names roots and folders. Each of those stands for the workspaces that work in its folder, or for the one
/// of them that has the name of the root or of its workspace.
fn in_names_of_workspaces(manifest: Manifest, candidates: &[Candidate]) -> Manifest {
    let mut by_folder: HashMap<_, Vec<String>> = HashMap::new();
    for Candidate { root, .. } in candidates {
        by_folder.entry(root.folder.as_str()).or_default().push(root.name.clone());
    }
    let by_name: HashMap<_, _> = manifest.roots.iter().map(|declared| (declared.name.as_str(), declared)).collect();
    let workspaces_of = |name: &String| {
        let declared = by_name.get(name.as_str());
        let all = by_folder.get(declared.map_or(name, |it| &it.folder).as_str()).cloned().unwrap_or_default();
        let is_named = |own: &&String| *own == name || declared.is_some_and(|it| it.workspace.as_ref() == Some(own));
        all.iter().find(is_named).map(|named| vec![named.clone()]).unwrap_or(all)
    };
    let mut translated = Manifest::default();
    for declared in &manifest.roots {
        for name in workspaces_of(&declared.name) {
            translated.roots.push(Declared {
                name,
                depends_on: declared.depends_on.iter().flat_map(workspaces_of).collect(),
                reads_stored: declared.reads_stored.iter().flat_map(workspaces_of).collect(),
                ..declared.clone()
            });
        }
    }
    translated
}
