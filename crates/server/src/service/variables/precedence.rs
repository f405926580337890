//! Which value of a variable wins. Runs, pages and the API all ask here.

use std::collections::{BTreeMap, HashMap};

use oxisol_worker::protocol::{self, Declared, FileValue};
use serde::{Deserialize, Serialize};

use crate::App;
use crate::error::Result;
use crate::store::{Category, Db, SetTarget, Sql, Variable, VariableSet, Workspace, sql};

/// Strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Stage {
    /// A priority set.
    Priority,
    /// The `-var`, `-var-file` and `TF_VAR_` of the command that started the run.
    Caller,
    /// The workspace, or an ordinary set.
    Stored,
    /// A variable file in the configuration.
    File,
    /// A stored `env` variable `TF_VAR_x`, as a source of `x`. The engine reads those last.
    Environment,
    Default,
}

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

/// One value for a variable.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Source {
    /// For people.
    pub(crate) origin: String,
    pub(crate) stage: Stage,
    pub(crate) key: String,
    pub(crate) category: Category,
    /// None where it is hidden.
    pub(crate) value: Option<String>,
    pub(crate) hcl: bool,
    pub(crate) sensitive: bool,
}

/// A variable with its sources. The first wins, and overrides the rest.
#[derive(Serialize)]
pub(crate) struct Ranked {
    pub(crate) key: String,
    pub(crate) category: Category,
    pub(crate) sources: Vec<Source>,
    /// For a terraform variable, once a plan has read the configuration.
    pub(crate) declared: Option<bool>,
}

/// The stored variables that reach a workspace, strongest first, each with its stage and its origin.
pub(super) async fn reaching(db: &Db, workspace: &Workspace) -> Result<Vec<(Variable, Stage, String)>> {
    let Workspace { id, project_id, .. } = workspace;
    let targets: Vec<SetTarget> = db.all(sql!("WHERE workspace_id = ? OR project_id = ?", id, project_id)).await?;
    let sets: Vec<VariableSet> = db.all(super::sets::applied_to(workspace)).await?;
    let ranks: HashMap<_, _> = sets.iter().map(|set| (&set.id, (set, reach(set, &targets)))).collect();
    let in_sets = Sql::among("set_id", ranks.keys());
    let mut variables: Vec<Variable> = db.all(sql!("WHERE workspace_id = ? OR", id).then(in_sets)).await?;

    let place = |variable: &Variable| variable.set_id.as_ref().and_then(|id| ranks.get(id)).copied();
    variables.sort_by_cached_key(|variable| match place(variable) {
        Some((set, reach)) => (strength(set, reach), set.name.as_str(), variable.name.clone(), variable.category),
        None => (Reach::Own as i8, "", variable.name.clone(), variable.category),
    });
    let describe = |variable: Variable| match place(&variable) {
        None => (variable, Stage::Stored, "the workspace".into()),
        Some((set, reach)) => {
            let (stage, kind) =
                if set.has_priority { (Stage::Priority, "priority set") } else { (Stage::Stored, "set") };
            let scope = match reach {
                Reach::Global => "global",
                Reach::SetOnProject => "applied to the project",
                Reach::ProjectSetOnProject => "the project's own",
                Reach::ProjectSetOnWorkspace => "the project's, applied to the workspace",
                Reach::SetOnWorkspace | Reach::Own => "applied to the workspace",
            };
            (variable, stage, format!("the {kind} \"{}\" ({scope})", set.name))
        }
    };
    Ok(variables.into_iter().map(describe).collect())
}

/// The strongest of the ways in which a set reaches the workspace that `targets` are about.
fn reach(set: &VariableSet, targets: &[SetTarget]) -> Reach {
    let ways = targets.iter().filter(|target| target.set_id == set.id && !set.is_global).map(|target| {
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
pub(crate) async fn stored(app: &App, db: &Db, workspace: &Workspace) -> Result<Vec<Source>> {
    let source = |(variable, stage, origin): (Variable, Stage, String)| {
        let value = Some(super::value_of(app, &variable)?);
        let Variable { name: key, category, is_hcl: hcl, is_sensitive: sensitive, .. } = variable;
        Ok(Source { origin, stage, key, category, value, hcl, sensitive })
    };
    reaching(db, workspace).await?.into_iter().map(source).collect()
}

/// What the workspace's sensitive variables hold. A state does not mark those that the configuration takes for plain.
pub(crate) async fn sensitive_texts(app: &App, workspace: &Workspace) -> Result<Vec<String>> {
    let sensitive = stored(app, &app.db, workspace).await?.into_iter().filter(|source| source.sensitive);
    let values = sensitive.filter_map(|source| source.value);
    Ok(values.flat_map(|value| super::hcl::strings(&value).into_iter().chain([value])).collect())
}

pub(crate) fn from_caller(key: String, value: String) -> Source {
    let (origin, value) = ("the command that started the run (-var, -var-file or TF_VAR_)".into(), Some(value));
    Source { origin, stage: Stage::Caller, key, category: Category::Terraform, value, hcl: true, sensitive: false }
}

/// Within a stage, sources keep their order.
fn rank(sources: impl IntoIterator<Item = Source>) -> Vec<Ranked> {
    let mut variables = BTreeMap::<_, Vec<_>>::new();
    for mut source in sources {
        let mut name = (source.category, source.key.clone());
        if let (Category::Env, Some(key)) = (source.category, source.key.strip_prefix("TF_VAR_")) {
            (name, source.stage) = ((Category::Terraform, key.into()), Stage::Environment);
        }
        variables.entry(name).or_default().push(source);
    }
    let ranked = variables.into_iter().map(|((category, key), mut sources)| {
        sources.sort_by_key(|source| source.stage);
        Ranked { key, category, sources, declared: None }
    });
    ranked.collect()
}

/// What a job gets of one category: the strongest source of each variable.
pub(crate) fn winners(sources: &[Source], category: Category) -> Vec<protocol::Variable> {
    let ranked = rank(sources.iter().filter(|source| source.category == category).cloned());
    let winners = ranked.into_iter().filter_map(|variable| variable.sources.into_iter().next());
    let for_job =
        |Source { key, value, hcl, sensitive, .. }| Some(protocol::Variable { key, value: value?, hcl, sensitive });
    winners.filter_map(for_job).collect()
}

/// For people: with the configuration's own sources, where a plan has reported them, and without secrets.
pub(crate) fn explain(sources: Vec<Source>, declared: Option<&[Declared]>) -> Vec<Ranked> {
    let in_files = declared.into_iter().flatten().flat_map(|variable| {
        let source = |stage, origin, found: &FileValue| Source {
            origin,
            stage,
            key: variable.name.clone(),
            category: Category::Terraform,
            value: found.value.clone(),
            hcl: true,
            sensitive: false,
        };
        let files = variable.files.iter().map(move |found| source(Stage::File, found.place.clone(), found));
        files.chain(
            variable.default.iter().map(move |it| source(Stage::Default, format!("the default, {}", it.place), it)),
        )
    });
    let is_sensitive: HashMap<_, _> =
        declared.into_iter().flatten().map(|it| (it.name.as_str(), it.sensitive)).collect();
    let mut ranked = rank(sources.into_iter().chain(in_files));
    for variable in &mut ranked {
        let is_terraform = variable.category == Category::Terraform;
        let declared_sensitive = is_sensitive.get(variable.key.as_str()).copied().filter(|_| is_terraform);
        variable.declared = (is_terraform && declared.is_some()).then_some(declared_sensitive.is_some());
        for source in &mut variable.sources {
            // Only the configuration says whether a caller's value is a secret.
            source.sensitive |= declared_sensitive.unwrap_or(source.stage == Stage::Caller);
            source.value.take_if(|_| source.sensitive);
        }
    }
    ranked
}
