//! The policies of one run. A run keeps those that applied when it was started, and its worker evaluates them.

use std::collections::BTreeMap;

use oxisol_policy::{
    Check, Finding, OrganizationFacts, Outcome, ProjectFacts, RunFacts, VariableFacts, WorkspaceFacts,
};
use oxisol_tfe::wire::{Time, VariableSource};

use super::sets;
use crate::App;
use crate::access::{Call, Within};
use crate::error::{Error, Result};
use crate::service::runs::{self, WorkspaceTransaction, logs, results};
use crate::service::{secrets, tags};
use crate::store::{Blob, Db, LinkKind, Organization, PolicySet, Project, Role, Run, RunEvent, RunStatus, Verdict};
use crate::store::{Configuration, Workspace, sql};

const CHECK: &str = "policies";
const FINDINGS: &str = "policy-findings";

/// The sets that apply in the workspace, and that have any policy.
pub(crate) async fn sets_of(db: &Db, workspace: &Workspace) -> Result<Vec<oxisol_policy::PolicySet>> {
    let linked = |kind: LinkKind| sql!("id IN (SELECT set_id FROM policy_links WHERE kind = ? AND", kind);
    let applying = sql!("WHERE organization_id = ? AND (is_global = 1 OR", workspace.organization_id)
        .then(linked(LinkKind::Project).then(sql!("project_id = ?) OR", workspace.project_id)))
        .then(linked(LinkKind::Workspace).then(sql!("workspace_id = ?)) AND NOT", workspace.id)))
        .then(linked(LinkKind::Exclusion).then(sql!("workspace_id = ?) ORDER BY name", workspace.id)));
    let mut all = Vec::new();
    for set in db.all::<PolicySet>(applying).await? {
        all.push(sets::contents(db, &set).await?);
    }
    all.retain(|set| !set.policies.is_empty());
    Ok(all)
}

/// For a new run.
pub(crate) async fn keep(
    transaction: &WorkspaceTransaction<'_>,
    run: &Run,
    configuration: &Configuration,
    sets: Vec<oxisol_policy::PolicySet>,
    sources: &[VariableSource],
) -> Result<()> {
    let WorkspaceTransaction { db, workspace, .. } = transaction;
    let Project { id, name, .. } = db.get(&workspace.project_id).await?;
    let options = &run.options.0;
    let mut facts = RunFacts {
        id: run.id.clone(),
        created_at: Time(run.created_at).to_string(),
        created_by: run.created_by.clone(),
        message: run.message.clone(),
        commit_sha: configuration.ingress.as_ref().map(|ingress| ingress.0.sha.clone()),
        is_destroy: options.destroy,
        refresh: !options.skip_refresh,
        refresh_only: options.refresh_only,
        replace_addrs: options.replaces.clone(),
        target_addrs: options.targets.clone(),
        speculative: run.is_plan_only,
        project: ProjectFacts { id, name },
        organization: OrganizationFacts { name: db.get::<Organization>(&workspace.organization_id).await?.name },
        workspace: workspace_facts(db, workspace).await?,
        variables: BTreeMap::new(),
    };
    for VariableSource { key, category, sensitive, .. } in sources {
        let variable = VariableFacts { category: category.to_string(), sensitive: *sensitive };
        facts.variables.entry(key.clone()).or_insert(variable).sensitive |= sensitive;
    }
    results::keep(transaction, run, CHECK, &Check { sets, run: facts }).await
}

async fn workspace_facts(db: &Db, workspace: &Workspace) -> Result<WorkspaceFacts> {
    let tags = tags::effective(db, std::slice::from_ref(workspace)).await?.concat();
    let mut vcs_repo = BTreeMap::new();
    if let Some(link) = workspace.link() {
        let facts =
            [("identifier", &link.identifier), ("display_identifier", &link.identifier), ("branch", &link.branch)];
        vcs_repo.extend(facts.map(|(name, value)| (name.into(), value.clone())));
    }
    Ok(WorkspaceFacts {
        id: workspace.id.clone(),
        name: workspace.name.clone(),
        created_at: Time(workspace.created_at).to_string(),
        description: workspace.description.clone(),
        execution_mode: workspace.execution_mode.to_string(),
        auto_apply: workspace.auto_apply,
        tags: tags
            .into_iter()
            .map(|tag| if tag.value.is_empty() { tag.name } else { format!("{}:{}", tag.name, tag.value) })
            .collect(),
        working_directory: workspace.working_directory.clone(),
        vcs_repo,
    })
}

/// None for a run that has no policies, or whose policies have been evaluated.
pub(crate) async fn pending(app: &App, db: &Db, run: &Run) -> Result<Option<Check>> {
    if run.verdict != Some(Verdict::Pending) {
        return Ok(None);
    }
    results::parse(&app.blobs.get(db, &results::blob_id(&run.id, CHECK)).await?).map(Some)
}

/// Gives the run its verdict, before the event that ends its plan.
pub(crate) async fn judge(transaction: &WorkspaceTransaction<'_>, run: &mut Run, outcomes: &[Outcome]) -> Result<()> {
    let Some(check) = pending(transaction.app, &transaction.db, run).await? else { return Ok(()) };
    let findings = oxisol_policy::findings(&check.sets, outcomes.iter().cloned());
    let blocking = Vec::from_iter(findings.iter().filter(|finding| finding.blocks()));
    run.verdict = Some(if blocking.is_empty() {
        Verdict::Passed
    } else if blocking.iter().all(|finding| finding.is_overridable) {
        Verdict::Overridable
    } else {
        Verdict::Refused
    });
    results::keep(transaction, run, FINDINGS, &findings).await?;
    transaction.db.delete::<Blob>(&results::blob_id(&run.id, CHECK)).await?;
    logs::append(transaction, run, &format!("\n{}\n", oxisol_policy::describe(&findings))).await
}

/// Empty until they are evaluated. The workspace's secrets are hidden.
pub(crate) async fn findings(app: &App, run: &Run, workspace: &Workspace) -> Result<Vec<Finding>> {
    if matches!(run.verdict, None | Some(Verdict::Pending)) {
        return Ok(Vec::new());
    }
    let mut findings: Vec<Finding> =
        results::parse(&app.blobs.get(&app.db, &results::blob_id(&run.id, FINDINGS)).await?)?;
    let finder = secrets::finder(app, workspace).await?;
    for message in findings.iter_mut().flat_map(|finding| &mut finding.outcome.messages) {
        *message = finder.hide(message);
    }
    Ok(findings)
}

/// A workspace's admin may not, since the policies are there to bind the workspace.
pub(crate) fn may_override(within: &Within) -> bool {
    within.permissions.is_owner
}

pub(crate) async fn override_them(call: &Call, run_id: &str, comment: &str) -> Result<()> {
    let (_, workspace, within) = runs::get(call, run_id, Role::Read).await?;
    if !may_override(&within) {
        return Err(Error::forbidden("Only the organization's owners may override a policy."));
    }
    let comment = runs::checked_comment(comment)?;
    let mut transaction = WorkspaceTransaction::begin(&call.app, &workspace.id).await?;
    let mut run: Run = transaction.db.get(run_id).await?;
    if run.status != RunStatus::AwaitingOverride {
        return Err(Error::conflict(format!("The run is {}, so it waits for no override.", run.status)));
    }
    run.verdict = Some(Verdict::Overridden);
    transaction.stop_auto_apply_if_barred(&mut run);
    transaction.record_by(&mut run, RunEvent::Overridden, &call.actor, comment).await?;
    transaction.confirm_if_automatic(&mut run).await?;
    transaction.commit_as(call, &within, "run.override_policies", run_id).await.map(drop)
}
