//! Finds the root modules under a folder, and what each needs.

mod classify;
mod folders;
mod link;
mod manifest;
mod order;
mod paths;
mod scope;
mod survey;
#[cfg(feature = "remote")]
pub(crate) mod workspaces;

use std::collections::{HashMap, HashSet};
use std::path::Path;

use oxisol_config::inputs::VariableFlag;
use oxisol_project::ProjectContext;
use oxisol_syntax::{Diagnostic, Diagnostics};

use self::classify::classify;
pub use self::classify::{Skipped, Taken};
use self::folders::{Folders, in_parallel};
use self::link::{Linker, Problem};
use self::manifest::{Declared, Manifest};
use self::order::in_order;
use self::survey::{Survey, survey};
use crate::address::{Writers, real_path};
use crate::changed::{Changes, Input};
use crate::root::variable_of;
use crate::set::{from_any_folder, reversed};
use crate::{Result, Root, RootSet};

pub const MANIFEST: &str = "oxisol.hcl";

pub struct Found {
    pub set: RootSet,
    /// The other folders that have configuration files.
    pub skipped: Vec<(String, Skipped)>,
    /// How many roots there are, whether they changed or not.
    pub total: usize,
    /// What is wrong between the roots. With an error, the set cannot be planned or applied as one.
    pub problems: Diagnostics,
}

struct Candidate {
    root: Root,
    survey: Survey,
}

/// With `changed`, a git reference, keeps only the roots that a change since then can affect.
pub fn discover(context: &ProjectContext, variables: &[VariableFlag], changed: Option<&str>) -> Result<Found> {
    check_data_folder(context)?;
    let manifest = Manifest::load(context)?;
    let changes = changed.map(|reference| Changes::since(context, reference)).transpose()?;
    let folders = Folders::new(context, changes.is_some());
    let mut skipped = Vec::new();
    let roots = choose(&folders, &manifest, &mut skipped)?;

    let shared = from_any_folder(context, variables);
    let surveys =
        in_parallel(&roots, |root| survey(&folders, root, &root.context(context), &root.variable_flags(&shared)));
    let mut candidates = Vec::new();
    for (mut root, mut survey) in roots.into_iter().zip(surveys) {
        root.state = survey.state.take();
        candidates.push(Candidate { root, survey });
    }
    drop_modules(&folders, &mut candidates, &mut skipped);
    skipped.sort_by(|(one, _), (other, _)| one.cmp(other));
    check_variables(&candidates, variables)?;

    let mut linker = Linker::new(&candidates, &manifest, context.sources());
    let needs: Vec<_> = candidates.iter_mut().enumerate().map(|(position, it)| linker.link(position, it)).collect();
    let is_kept = match &changes {
        Some(changes) => with_dependents(&reading_a_change(context, &candidates, changes), &needs),
        None => vec![true; candidates.len()],
    };
    // What is wrong among the roots that are left out does not hinder the others.
    let concerns_kept = |(positions, _): &Problem| positions.iter().any(|position| is_kept[*position]);
    let mut problems = linker.problems.into_iter().filter(concerns_kept).map(|(_, problem)| problem).collect();
    let kept = candidates.into_iter().zip(&is_kept).filter(|(_, is_kept)| **is_kept).map(|(it, _)| it.root);
    let roots = in_order(kept.collect(), &mut problems);
    Ok(Found { set: RootSet::new(context, roots, variables), skipped, total: is_kept.len(), problems })
}

fn check_data_folder(context: &ProjectContext) -> Result<(), Diagnostic> {
    if context.data_folder().path().is_relative() {
        return Ok(());
    }
    let detail = "TF_DATA_DIR is an absolute path, so all roots would share one backend record.";
    Err(Diagnostic::error("Roots cannot share a data folder", detail).hint("unset it, or make it a relative path"))
}

/// The roots as far as the folders' names and files tell, by name.
fn choose(folders: &Folders<'_>, manifest: &Manifest, skipped: &mut Vec<(String, Skipped)>) -> Result<Vec<Root>> {
    let names = folders.list()?;
    let loaded = in_parallel(&names, |name| folders.get(name));
    let mut callers = HashMap::new();
    for (name, folder) in names.iter().zip(&loaded).rev() {
        callers.extend(folder.called().into_iter().map(|called| (called, name)));
    }

    let mut roots = declared_roots(folders, manifest)?;
    let declared: HashSet<_> = manifest.roots.iter().map(|root| &root.folder).collect();
    let is_excluded = manifest.exclusion();
    let is_module = |path: &Path| {
        let name = if path.as_os_str().is_empty() { ".".into() } else { path.to_string_lossy().into_owned() };
        names.binary_search(&name).is_ok()
    };
    for (name, folder) in names.iter().zip(&loaded).filter(|(name, _)| !declared.contains(name)) {
        let verdict = match callers.get(&folder.path) {
            _ if is_excluded(name) => Err(Skipped::Excluded),
            Some(caller) => Err(Skipped::Called((*caller).clone())),
            None => classify(name, folder, is_module),
        };
        match verdict {
            Ok(reason) => roots.push(Root::new(name, reason)),
            Err(reason) => skipped.push((name.clone(), reason)),
        }
    }
    roots.sort_by(|one, other| one.name.cmp(&other.name));
    if let Some([_, twin]) = roots.array_windows().find(|[one, other]| one.name == other.name) {
        let detail = format!("{MANIFEST} gives a root the name {:?}, which is another root's folder.", twin.name);
        return Err(Diagnostic::error("Duplicate root", detail).into());
    }
    for root in &mut roots {
        root.variables = folders.get(&root.folder).module.variables.keys().map(ToString::to_string).collect();
    }
    Ok(roots)
}

fn declared_roots(folders: &Folders<'_>, manifest: &Manifest) -> Result<Vec<Root>, Diagnostic> {
    let mut by_folder: HashMap<_, Vec<&Declared>> = HashMap::new();
    for declared in &manifest.roots {
        by_folder.entry(&declared.folder).or_default().push(declared);
    }
    let mut roots = Vec::new();
    for declared in &manifest.roots {
        if folders.get(&declared.folder).module.files.is_empty() {
            let detail = format!("The folder {} has no .tf or .tofu file.", declared.folder);
            return Err(Diagnostic::error("No configuration files", detail).at(declared.span));
        }
        // A data folder records one backend.
        let has_own_backend = by_folder[&declared.folder].iter().any(|it| it.backend_config != declared.backend_config);
        let data_folder = format!(".terraform/roots/{}", declared.name);
        roots.push(Root {
            name: declared.name.clone(),
            workspace: declared.workspace.clone(),
            backend_config: declared.backend_config.clone(),
            reads_stored: declared.reads_stored.clone(),
            variable_files: declared.variable_files.clone(),
            data_folder: if has_own_backend { Some(data_folder) } else { None },
            ..Root::new(&declared.folder, Taken::Declared)
        });
    }
    Ok(roots)
}

/// Takes out the folders that only their values show to be modules.
fn drop_modules(folders: &Folders<'_>, candidates: &mut Vec<Candidate>, skipped: &mut Vec<(String, Skipped)>) {
    let writers = Writers::new(candidates.iter().map(|it| it.root.state.as_ref()));
    let mut callers = HashMap::new();
    let mut read = HashSet::new();
    for Candidate { root, survey } in candidates.iter() {
        callers.extend(survey.modules.iter().map(|module| (module.clone(), root.folder.clone())));
        for state in survey.reads.iter().filter_map(|read| read.state.as_ref()) {
            read.extend(writers.of(state).into_iter().map(|writer| candidates[writer].root.name.clone()));
        }
    }
    candidates.retain(|Candidate { root, survey }| {
        let caller = callers.get(&folders.get(&root.folder).path).filter(|caller| **caller != root.folder);
        let shows_nothing = root.reason == Taken::NotCalled && survey.reads.is_empty() && !read.contains(&root.name);
        let reason = match (caller, survey.unset.first()) {
            _ if root.reason == Taken::Declared => return true,
            (Some(caller), _) => Skipped::Called(caller.clone()),
            (_, Some(variable)) if shows_nothing => Skipped::NeedsVariable(variable.to_string()),
            _ => return true,
        };
        skipped.push((root.folder.clone(), reason));
        false
    });
}

/// A `-var` goes only to the roots that declare it, so a misspelt one would go unnoticed.
fn check_variables(candidates: &[Candidate], variables: &[VariableFlag]) -> Result<(), Diagnostic> {
    let declared = || candidates.iter().flat_map(|candidate| &candidate.root.variables).map(String::as_str);
    for name in variables.iter().filter_map(variable_of) {
        if !declared().any(|declared| declared == name) {
            let detail = format!("-var sets {name:?}, which no root module declares.");
            return Err(Diagnostic::error("Value for undeclared variable", detail).suggest(name, declared()));
        }
    }
    Ok(())
}

/// By root: whether it reads something that changed.
fn reading_a_change(context: &ProjectContext, candidates: &[Candidate], changes: &Changes) -> Vec<bool> {
    let is_manifest_changed = changes.affect(&Input::Path(real_path(&context.resolve(MANIFEST))));
    let reads_a_change = |candidate: &Candidate| candidate.survey.inputs.iter().any(|input| changes.affect(input));
    candidates.iter().map(|candidate| is_manifest_changed || reads_a_change(candidate)).collect()
}

/// By root: whether it is touched, or needs a root that is.
fn with_dependents(is_touched: &[bool], needs: &[Vec<usize>]) -> Vec<bool> {
    let mut pending: Vec<_> = (0..needs.len()).filter(|position| is_touched[*position]).collect();
    let dependents = reversed(needs);
    let mut is_affected = vec![false; needs.len()];
    while let Some(position) = pending.pop() {
        if !std::mem::replace(&mut is_affected[position], true) {
            pending.extend(&dependents[position]);
        }
    }
    is_affected
}
