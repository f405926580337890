use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::Method;
use axum::http::request::Parts;
use bytes::Bytes;
use serde::Deserialize;

use super::prelude::*;
use crate::App;
use crate::service::sharing::{self, Edit};
use crate::service::vcs::connections;
use crate::service::workspaces::{self, Changes, Filter};
use crate::service::{hosted_settings, locks, states, tags};
use crate::store::{ExecutionMode, Paged, Run, Sql, Tag, VcsLink, Workspace, sql};

type Shown = Resource<WithSettings<wire::WorkspaceAttributes>, wire::WorkspaceRelationships>;

/// A path names a workspace by its id, or by its organization and its name.
pub(super) struct Named(Vec<String>);

impl FromRequestParts<Arc<App>> for Named {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        Path::from_request_parts(parts, app).await.map(|Path(words)| Self(words)).map_err(|_| Error::not_found())
    }
}

impl Named {
    async fn find(&self, call: &Call) -> Result<(Workspace, Within)> {
        match &self.0[..] {
            [organization, name] => workspaces::named(call, organization, name, Role::State).await,
            words => call.workspace(&words.concat(), Role::State).await,
        }
    }
}

/// `tags` are its effective ones.
pub(super) fn show(workspace: &Workspace, within: &Within, tags: &[Tag]) -> Shown {
    let plain_tags = tags.iter().filter(|tag| tag.value.is_empty());
    let attributes = wire::WorkspaceAttributes {
        name: workspace.name.clone(),
        description: workspace.description.clone(),
        execution_mode: workspace.execution_mode.into(),
        operations: workspace.execution_mode != ExecutionMode::Local,
        auto_apply: workspace.auto_apply,
        allow_destroy_plan: workspace.allows_destroy,
        global_remote_state: workspace.shares_state,
        assessments_enabled: workspace.assessment_due_at.is_some(),
        second_person_required: workspace.needs_second_person,
        working_directory: workspace.working_directory.clone(),
        terraform_version: workspace.terraform_version.clone(),
        supports_deferral: true,
        locked: workspace.lock_holder.is_some(),
        locked_reason: workspace.lock_reason.clone(),
        locked_by_name: Some(workspace.lock_holder_name.clone()),
        resource_count: workspace.resource_count,
        tag_names: plain_tags.map(|tag| tag.name.clone()).collect(),
        vcs_repo: workspace.link().map(show_link),
        created_at: Time(workspace.created_at),
        updated_at: Time(workspace.updated_at),
        actions: wire::WorkspaceActions { is_destroyable: workspace.allows_destroy },
        permissions: permissions(workspace, within),
    };
    let settings = hosted_settings::all(hosted_settings::OF_WORKSPACE, &workspace.hosted_settings);
    let attributes = WithSettings { attributes, settings };
    let holder_type = match workspace.lock_holder.as_deref().and_then(|id| id.split_once('-')) {
        Some(("run", _)) => ResourceType::Runs,
        Some(("team", _)) => ResourceType::Teams,
        _ => ResourceType::Users,
    };
    let relationships = wire::WorkspaceRelationships {
        organization: super::organizations::relationship(within),
        project: ToOne::new(ResourceType::Projects, &workspace.project_id),
        agent_pool: ToOne::optional(ResourceType::AgentPools, workspace.pool_id.as_ref()),
        current_run: ToOne::optional(ResourceType::Runs, workspace.run_id.as_ref()),
        current_state_version: ToOne::optional(ResourceType::StateVersions, workspace.state_id.as_ref()),
        current_assessment_result: ToOne::optional(ResourceType::AssessmentResults, workspace.assessment_id.as_ref()),
        locked_by: ToOne::optional(holder_type, workspace.lock_holder.as_ref()),
        effective_tag_bindings: ToMany::new(ResourceType::EffectiveTagBindings, tags.iter().map(|tag| &tag.id)),
        outputs: None,
    };
    let mut resource = Resource::with_relationships(ResourceType::Workspaces, &workspace.id, attributes, relationships);
    let self_html = format!("/app/{}/workspaces/{}", within.organization.name, workspace.name);
    resource.links = Some(wire::Links { self_html, ..wire::Links::default() });
    resource
}

fn show_link(link: &VcsLink) -> wire::VcsRepository {
    wire::VcsRepository {
        identifier: link.identifier.clone(),
        display_identifier: link.identifier.clone(),
        branch: link.branch.clone(),
        oauth_token_id: connections::token_id(&link.connection_id),
        repository_http_url: link.url.clone(),
        service_provider: link.provider.to_string(),
        ingress_submodules: false,
    }
}

fn permissions(workspace: &Workspace, within: &Within) -> wire::WorkspacePermissions {
    let role = within.permissions.role_in(workspace);
    let has = |needed| role >= Some(needed);
    wire::WorkspacePermissions {
        can_read_state_versions: Some(true),
        can_read_settings: has(Role::Read),
        can_read_variable: has(Role::Read),
        can_queue_run: Some(has(Role::Plan)),
        can_queue_apply: Some(has(Role::Write)),
        can_queue_destroy: has(Role::Write) && workspace.allows_destroy,
        can_create_state_versions: has(Role::Write),
        can_update_variable: has(Role::Write),
        can_lock: has(Role::Write),
        can_unlock: has(Role::Write),
        can_force_unlock: has(Role::Admin),
        can_update: Some(has(Role::Admin)),
        can_manage_tags: has(Role::Admin),
        can_destroy: has(Role::Admin),
        can_force_delete: has(Role::Admin) && workspaces::may_force_delete(within),
    }
}

/// What the query asks to have included with the workspaces, whose effective tags are `tags`.
async fn included(
    call: &Call,
    workspaces: &[Workspace],
    tags: &[Vec<Tag>],
    within: &Within,
    query: &Query,
) -> Result<Vec<Included>> {
    let mut included = Vec::new();
    if query.includes("organization") {
        included.push(super::organizations::show(within).into());
    }
    if query.includes("project") {
        let ids = Sql::among("id", workspaces.iter().map(|workspace| &workspace.project_id));
        for project in call.db().all(sql!("WHERE").then(ids)).await? {
            included.push(super::projects::show(&project, within).into());
        }
    }
    if query.includes("current_run") && within.permissions.require_member().is_ok() {
        let ids = Sql::among("id", workspaces.iter().map(|workspace| &workspace.run_id));
        let runs: Vec<Run> = call.db().all(sql!("WHERE").then(ids)).await?;
        included.extend(super::runs::show_all(call, &runs, workspaces, within).into_iter().map(Included::from));
    }
    if query.includes("effective_tag_bindings") {
        // Workspaces of one project share its tags, and a document holds each resource once.
        let mut seen = BTreeSet::new();
        for tag in tags.iter().flatten() {
            if seen.insert(&tag.id) {
                included.push(super::tags::show_binding(ResourceType::EffectiveTagBindings, tag).into());
            }
        }
    }
    Ok(included)
}

/// This is how the `tfe_outputs` data source reads.
async fn include_outputs(call: &Call, workspace: &mut Shown, included: &mut Vec<Included>) -> Result<()> {
    let mut outputs = Vec::new();
    if let Some(version) = states::current(call, &workspace.id).await? {
        for (name, output) in states::outputs(&call.app, &version).await? {
            outputs.push(super::outputs::show_in_workspace(&version, name, output));
        }
    }
    let ids = outputs.iter().map(|output| &output.id);
    workspace.relationships.outputs = Some(ToMany::new(ResourceType::WorkspaceOutputs, ids));
    included.extend(outputs.into_iter().map(Included::from));
    Ok(())
}

async fn one(call: &Call, (workspace, within): (Workspace, Within), query: &Query) -> Result<Document<Shown>> {
    let workspaces = [workspace];
    let tags = tags::effective(call.db(), &workspaces).await?;
    let mut included = included(call, &workspaces, &tags, &within, query).await?;
    let mut shown = show(&workspaces[0], &within, &tags[0]);
    if query.includes("outputs") {
        include_outputs(call, &mut shown, &mut included).await?;
    }
    Ok(Document::new(shown).including(included))
}

async fn many(call: &Call, workspaces: Paged<Workspace>, within: &Within, query: &Query) -> Answer {
    let tags = tags::effective(call.db(), &workspaces.items).await?;
    let mut included = included(call, &workspaces.items, &tags, within, query).await?;
    let mut shown: Vec<_> =
        workspaces.items.iter().zip(&tags).map(|(workspace, tags)| show(workspace, within, tags)).collect();
    if query.includes("outputs") {
        for workspace in &mut shown {
            include_outputs(call, workspace, &mut included).await?;
        }
    }
    ok(page_of(shown, workspaces.page, workspaces.total).including(included))
}

fn changes(mut given: Given) -> Result<Changes> {
    Ok(Changes { project_id: given.related("project")?, tags: super::tags::given_with(&given)?, ..given.attributes()? })
}

pub(super) async fn list(call: Call, Path(organization): Path<String>, query: Query) -> Answer {
    let within = call.organization_named(&organization).await?;
    let part = |index: usize, part: &str| query.get(&format!("filter[tagged][{index}][{part}]"));
    let with_values = (0..).map_while(|index| Some((part(index, "key")?, part(index, "value"))));
    let filter = Filter {
        search: query.get("search[name]"),
        pattern: query.get("search[wildcard-name]"),
        project_id: query.get("filter[project][id]"),
        tags: query.list("search[tags]").into_iter().map(|name| (name, None)).chain(with_values).collect(),
        tag_search: None,
        excluded_tags: query.list("search[exclude-tags]"),
        run_statuses: query.list("filter[current-run][status]"),
        standings: &[],
        is_descending: match query.get("sort") {
            None | Some("name") => false,
            Some("-name") => true,
            Some(_) => return Err(Error::invalid("Workspaces are sorted only by name or -name.")),
        },
    };
    many(&call, workspaces::list(&call, &within, filter, query.page()?).await?, &within, &query).await
}

pub(super) async fn create(call: Call, Path(organization): Path<String>, query: Query, given: Given) -> Answer {
    let within = call.organization_named(&organization).await?;
    let workspace = workspaces::create(&call, &within, changes(given)?).await?;
    created(one(&call, (workspace, within), &query).await?)
}

pub(super) async fn read(call: Call, named: Named, query: Query) -> Answer {
    ok(one(&call, named.find(&call).await?, &query).await?)
}

pub(super) async fn update(call: Call, named: Named, query: Query, given: Given) -> Answer {
    let (workspace, _) = named.find(&call).await?;
    ok(one(&call, workspaces::update(&call, &workspace.id, changes(given)?).await?, &query).await?)
}

pub(super) async fn delete(call: Call, named: Named) -> Answer {
    workspaces::delete(&call, &named.find(&call).await?.0.id, true).await.map(no_content)
}

pub(super) async fn safe_delete(call: Call, named: Named) -> Answer {
    workspaces::delete(&call, &named.find(&call).await?.0.id, false).await.map(no_content)
}

pub(super) async fn lock(call: Call, Path(id): Path<String>, query: Query, body: Bytes) -> Answer {
    let reason = lock_reason(&body)?.unwrap_or_default();
    ok(one(&call, locks::lock(&call, &id, &reason).await?, &query).await?)
}

/// Clients send the reason bare or as an attribute, or send nothing.
fn lock_reason(body: &[u8]) -> Result<Option<String>> {
    #[derive(Deserialize)]
    struct Wrapped {
        data: Resource<wire::LockReason>,
    }
    if body.is_empty() {
        return Ok(None);
    }
    if let Some(wire::LockReason { reason: Some(reason) }) = super::parse(body)? {
        return Ok(Some(reason));
    }
    let wrapped = super::parse::<Wrapped>(body).ok();
    Ok(wrapped.and_then(|wrapped| wrapped.data.attributes.reason))
}

pub(super) async fn unlock(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    ok(one(&call, locks::unlock(&call, &id, false).await?, &query).await?)
}

pub(super) async fn force_unlock(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    ok(one(&call, locks::unlock(&call, &id, true).await?, &query).await?)
}

pub(super) async fn consumers(call: Call, Path(id): Path<String>, query: Query) -> Answer {
    let (paged, within) = sharing::list(&call, &id, query.page()?).await?;
    many(&call, paged, &within, &query).await
}

pub(super) async fn edit_consumers(
    call: Call,
    method: Method,
    Path(id): Path<String>,
    body: Data<Vec<Given>>,
) -> Answer {
    let edit = match method {
        Method::POST => Edit::Add,
        Method::DELETE => Edit::Remove,
        _ => Edit::Replace,
    };
    sharing::edit(&call, &id, edit, ids(body.data)?).await.map(no_content)
}
