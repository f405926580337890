//! Which value of a variable wins. Runs, pages and the API all ask here.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use oxisol_tfe::wire::{Rank, VariableSource, VariableSources};
use oxisol_worker::FIXED_VARIABLES;
use oxisol_worker::protocol::{self, Declared, FileValue};

use super::arguments;
use crate::App;
use crate::error::Result;
use crate::store::{Category, Db, SetTarget, Sql, Variable, VariableSet, Workspace, sql};

/// The environment variables that tell a run which it is. Each is also an input variable, where one is declared.
pub(crate) const RUN_FACTS: [&str; 6] = [
    "TFC_RUN_ID",
    "TFC_WORKSPACE_ID",
    "TFC_WORKSPACE_NAME",
    "TFC_WORKSPACE_SLUG",
    "TFC_PROJECT_ID",
    "TFC_PROJECT_NAME",
];

/// How a stored variable reaches a workspace. The nearest wins, and among priority sets the farthest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Own,
    ProjectSetOnWorkspace,
    ProjectSetOnProject,
    SetOnWorkspace,
    SetOnProject,
    Global,
}

/// A stored variable that reaches a workspace.
pub(super) struct Reaching {
    pub(super) variable: Variable,
    rank: Rank,
    /// For people.
    origin: String,
}

/// Strongest first.
pub(super) async fn reaching(db: &Db, workspace: &Workspace) -> Result<Vec<Reaching>> {
    let Workspace { id, project_id, .. } = workspace;
    let targets: Vec<SetTarget> = db.all(sql!("WHERE workspace_id = ? OR project_id = ?", id, project_id)).await?;
    let sets: Vec<VariableSet> = db.all(super::sets::applied_to(workspace)).await?;
    let sets: HashMap<_, _> = sets.iter().map(|set| (&set.id, (set, reach(set, &targets)))).collect();
    let in_sets = Sql::among("set_id", sets.keys());
    let mut variables: Vec<Variable> = db.all(sql!("WHERE workspace_id = ? OR", id).then(in_sets)).await?;

    let set_of = |variable: &Variable| variable.set_id.as_ref().and_then(|id| sets.get(id)).copied();
    // Between sets of equal strength, the one whose name sorts first wins.
    variables.sort_by_cached_key(|variable| match set_of(variable) {
        Some((set, reach)) => (strength(set, reach), set.name.as_str(), variable.name.clone(), variable.category),
        None => (Reach::Own as i8, "", variable.name.clone(), variable.category),
    });
    let describe = |variable: Variable| match set_of(&variable) {
        Some((set, reach)) => {
            let rank = if set.has_priority { Rank::Priority } else { Rank::Stored };
            Reaching { variable, rank, origin: origin(set, reach) }
        }
        None => Reaching { variable, rank: Rank::Stored, origin: "the workspace".into() },
    };
    Ok(variables.into_iter().map(describe).collect())
}

fn origin(set: &VariableSet, reach: Reach) -> String {
    let kind = if set.has_priority { "priority set" } else { "set" };
    let scope = match reach {
        Reach::Global => "global",
        Reach::SetOnProject => "applied to the project",
        Reach::ProjectSetOnProject => "the project's own",
        Reach::ProjectSetOnWorkspace => "the project's, applied to the workspace",
        Reach::SetOnWorkspace | Reach::Own => "applied to the workspace",
    };
    format!("the {kind} \"{}\" ({scope})", set.name)
}

/// The strongest of the ways in which a set reaches the workspace that `targets` are about.
fn reach(set: &VariableSet, targets: &[SetTarget]) -> Reach {
    if set.is_global {
        return Reach::Global;
    }
    let ways = targets.iter().filter(|target| target.set_id == set.id).map(|target| {
        match (set.project_id.is_some(), target.workspace_id.is_some()) {
            (true, true) => Reach::ProjectSetOnWorkspace,
            (true, false) => Reach::ProjectSetOnProject,
            (false, true) => Reach::SetOnWorkspace,
            (false, false) => Reach::SetOnProject,
        }
    });
    ways.min_by_key(|&reach| strength(set, reach)).unwrap_or(Reach::Global)
}

/// The least is the strongest.
fn strength(set: &VariableSet, reach: Reach) -> i8 {
    if set.has_priority { -(reach as i8) } else { reach as i8 }
}

/// With their values, sensitive ones too.
pub(crate) async fn stored(app: &App, db: &Db, workspace: &Workspace) -> Result<Vec<VariableSource>> {
    let mut sources = Vec::new();
    for Reaching { variable, rank, origin } in reaching(db, workspace).await? {
        let value = Some(super::value_of(app, &variable)?);
        let Variable { name: key, category, is_hcl: hcl, is_sensitive: sensitive, .. } = variable;
        sources.push(VariableSource { origin, rank, key, category, value, hcl, sensitive });
    }
    Ok(sources)
}

pub(crate) fn from_caller(key: String, value: String) -> VariableSource {
    VariableSource {
        origin: "the command that started the run (-var, -var-file or TF_VAR_)".into(),
        rank: Rank::Caller,
        key,
        category: Category::Terraform,
        value: Some(value),
        hcl: true,
        sensitive: false,
    }
}

/// Groups the sources by variable, strongest first. Within a rank, they keep their order.
fn rank(sources: impl IntoIterator<Item = VariableSource>) -> Vec<VariableSources> {
    let mut by_variable = BTreeMap::<_, Vec<_>>::new();
    for mut source in sources {
        let variable = match source.key.strip_prefix("TF_VAR_") {
            Some(key) if source.category == Category::Env => {
                source.rank = Rank::Environment;
                (Category::Terraform, key.to_owned())
            }
            _ => (source.category, source.key.clone()),
        };
        by_variable.entry(variable).or_default().push(source);
    }
    let mut ranked = Vec::new();
    for ((category, key), mut sources) in by_variable {
        sources.sort_by_key(|source| source.rank);
        ranked.push(VariableSources { key, category: category.into(), declared: None, sources });
    }
    ranked
}

/// What a job gets of one category: the strongest source of each variable.
pub(crate) fn winners(sources: &[VariableSource], category: Category) -> Vec<protocol::Variable> {
    let mut winners = Vec::new();
    for variable in rank(sources.iter().filter(|source| source.category == category).cloned()) {
        if let Some(VariableSource { key, value: Some(value), hcl, sensitive, .. }) =
            variable.sources.into_iter().next()
        {
            winners.push(protocol::Variable { key, value, hcl, sensitive });
        }
    }
    winners
}

/// For people: with the configuration's own sources, where a plan has reported them, and without secrets.
pub(crate) fn explain(mut sources: Vec<VariableSource>, declared: Option<&[Declared]>) -> Vec<VariableSources> {
    let from_arguments = in_arguments(&sources);
    sources.extend(from_arguments);
    let overriding = overriding_fixed(&sources);
    sources.splice(..0, overriding);
    let mut declarations = HashMap::new();
    for declaration in declared.unwrap_or_default() {
        sources.extend(in_configuration(declaration));
        declarations.insert(declaration.name.as_str(), declaration);
    }
    let mut ranked = rank(sources);
    add_unset(&mut ranked, declared.unwrap_or_default());
    for variable in &mut ranked {
        let mut declaration = None;
        if variable.category == Category::Terraform && declared.is_some() {
            declaration = declarations.get(variable.key.as_str());
            variable.declared = Some(declaration.is_some());
        }
        for source in &mut variable.sources {
            source.sensitive |= match declaration {
                Some(declaration) => declaration.sensitive,
                // Only the configuration can say that a caller's value is no secret.
                None => source.rank == Rank::Caller,
            };
            if source.sensitive {
                source.value = None;
            }
        }
    }
    ranked
}

/// Whether every run has this `env` variable with a value of the server's or the worker's.
pub(super) fn is_fixed(name: &str) -> bool {
    FIXED_VARIABLES.contains(&name) || RUN_FACTS.contains(&name.strip_prefix("TF_VAR_").unwrap_or(name))
}

/// One source for each `env` variable that is set in vain.
fn overriding_fixed(sources: &[VariableSource]) -> Vec<VariableSource> {
    let fixed = sources.iter().filter(|source| source.category == Category::Env && is_fixed(&source.key));
    let overriding = |key: &String| VariableSource {
        origin: "the run itself, which always sets it".into(),
        rank: Rank::Priority,
        key: key.clone(),
        category: Category::Env,
        value: Some("(the run's own)".into()),
        hcl: false,
        sensitive: false,
    };
    BTreeSet::from_iter(fixed.map(|source| &source.key)).into_iter().map(overriding).collect()
}

/// The `-var` flags in `TF_CLI_ARGS`, strongest first. They beat variable files, and lose to stored variables.
fn in_arguments(sources: &[VariableSource]) -> Vec<VariableSource> {
    let environment = winners(sources, Category::Env);
    let mut found = Vec::new();
    for holder in arguments::NAMES.iter().filter_map(|name| environment.iter().find(|it| it.key == *name)) {
        for (key, value) in arguments::variables(&holder.value).into_iter().rev() {
            found.push(VariableSource {
                origin: format!("-var in the env variable {}", holder.key),
                rank: Rank::File,
                key,
                category: Category::Terraform,
                value: Some(value),
                hcl: false,
                sensitive: holder.sensitive,
            });
        }
    }
    found
}

/// A required variable that nothing sets gets a place too, with no source.
fn add_unset(ranked: &mut Vec<VariableSources>, declared: &[Declared]) {
    let inputs = ranked.iter().filter(|variable| variable.category == Category::Terraform);
    let set = BTreeSet::from_iter(inputs.map(|variable| variable.key.clone()));
    let mut unset = Vec::new();
    for Declared { name, .. } in declared {
        if !set.contains(name) && !RUN_FACTS.contains(&name.as_str()) {
            let category = Category::Terraform.into();
            unset.push(VariableSources { key: name.clone(), category, declared: Some(true), sources: Vec::new() });
        }
    }
    ranked.splice(..0, unset);
}

/// The values from the configuration's variable files, and the default.
fn in_configuration(declaration: &Declared) -> Vec<VariableSource> {
    let source = |rank, origin, found: &FileValue| VariableSource {
        origin,
        rank,
        key: declaration.name.clone(),
        category: Category::Terraform,
        value: found.value.clone(),
        hcl: true,
        sensitive: false,
    };
    let mut sources: Vec<_> =
        declaration.files.iter().map(|found| source(Rank::File, found.place.clone(), found)).collect();
    if let Some(default) = &declaration.default {
        sources.push(source(Rank::Default, format!("the default, {}", default.place), default));
    }
    sources
}
