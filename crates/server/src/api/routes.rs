//! Every route of the API.

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use oxisol_tfe::wire::{CODE_GRANT, LoginService, Port};
use serde_json::json;

use super::{account, configurations, grants, organizations, outputs, phases, pools, projects, runs, sets, states};
use super::{
    assessments, connections, notifications, policies, policy_checks, policy_sets, registry, revisions, triggers,
};
use super::{tags, teams, tokens, variables, workspaces};
use crate::http::{Route, routes};

pub(crate) fn routes() -> Vec<Route> {
    [
        without_token(),
        accounts(),
        in_organizations(),
        in_workspaces(),
        runs_and_states(),
        automation(),
        version_control(),
        policies(),
        modules(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Discovery, and the links that carry their own permission.
fn without_token() -> Vec<Route> {
    routes! { "",
        "/.well-known/terraform.json": GET discovery;
        "/api/uploads/configuration/{link}": PUT configurations::upload;
        "/api/uploads/state/{link}": PUT states::upload;
        "/api/uploads/json-state/{link}": PUT states::upload_json;
        "/api/uploads/policy-set/{link}": PUT policy_sets::upload;
        "/api/uploads/module/{link}": PUT registry::upload;
        "/api/downloads/module/{link}": GET registry::download;
        "/api/logs/{link}": GET phases::log;
        "/api/webhooks/vcs/{repository}": POST revisions::webhook;
        "/api/v2/ping": GET ping;
    }
}

fn accounts() -> Vec<Route> {
    routes! { "/api/v2",
        "/account/details": GET account::details;
        "/admin/users": GET account::list, POST account::create;
        "/admin/users/{user}": DELETE account::delete;
        "/admin/users/{user}/actions/{action}": POST account::act;
        "/users/{user}/authentication-tokens": GET tokens::list, POST tokens::create;
        "/authentication-tokens/{token}": GET tokens::read, DELETE tokens::delete;
    }
}

fn in_organizations() -> Vec<Route> {
    routes! { "/api/v2",
        "/organizations": GET organizations::list, POST organizations::create;
        "/organizations/{organization}":
            GET organizations::read, PATCH organizations::update, DELETE organizations::delete;
        "/organizations/{organization}/entitlement-set": GET organizations::entitlements;
        "/organizations/{organization}/audit-events": GET organizations::audit_events;
        "/organizations/{organization}/authentication-token":
            GET tokens::read_sole, POST tokens::replace_sole, DELETE tokens::delete_sole;
        "/organizations/{organization}/agent-pools": GET pools::list, POST pools::create;
        "/organizations/{organization}/capacity": GET runs::capacity;
        "/organizations/{organization}/projects": GET projects::list, POST projects::create;
        "/organizations/{organization}/runs": GET runs::of_organization;
        "/organizations/{organization}/runs/queue": GET runs::queue;
        "/organizations/{organization}/tags": GET tags::of_organization;
        "/organizations/{organization}/teams": GET teams::list, POST teams::create;
        "/organizations/{organization}/varsets": GET sets::list, POST sets::create;
        "/organizations/{organization}/workspaces": GET workspaces::list, POST workspaces::create;
        "/organizations/{organization}/workspaces/{name}":
            GET workspaces::read, PATCH workspaces::update, DELETE workspaces::delete;
        "/organizations/{organization}/workspaces/{name}/actions/safe-delete": POST workspaces::safe_delete;

        "/teams/{team}": GET teams::read, PATCH teams::update, DELETE teams::delete;
        "/teams/{team}/relationships/users": POST teams::edit_members, DELETE teams::edit_members;
        "/teams/{team}/authentication-token":
            GET tokens::read_sole, POST tokens::replace_sole, DELETE tokens::delete_sole;
        "/teams/{team}/authentication-tokens": GET tokens::list, POST tokens::create;
        "/team-workspaces": GET grants::in_workspace, POST grants::create_in_workspace;
        "/team-workspaces/{grant}": GET grants::read, PATCH grants::update, DELETE grants::delete;
        "/team-projects": GET grants::in_project, POST grants::create_in_project;
        "/team-projects/{grant}": GET grants::read, PATCH grants::update, DELETE grants::delete;
        "/agent-pools/{pool}": GET pools::read, PATCH pools::update, DELETE pools::delete;
        "/agent-pools/{pool}/authentication-tokens": GET tokens::list, POST tokens::create;

        "/projects/{project}": GET projects::read, PATCH projects::update, DELETE projects::delete;
        "/projects/{project}/tag-bindings": GET tags::of_project, PATCH tags::bind_to_project;
        "/projects/{project}/effective-tag-bindings": GET tags::effective_of_project;
        "/projects/{project}/varsets": GET sets::of_project;
    }
}

/// With the variable sets that apply to them.
fn in_workspaces() -> Vec<Route> {
    routes! { "/api/v2",
        "/workspaces/{workspace}": GET workspaces::read, PATCH workspaces::update, DELETE workspaces::delete;
        "/workspaces/{workspace}/actions/safe-delete": POST workspaces::safe_delete;
        "/workspaces/{workspace}/actions/lock": POST workspaces::lock;
        "/workspaces/{workspace}/actions/unlock": POST workspaces::unlock;
        "/workspaces/{workspace}/actions/force-unlock": POST workspaces::force_unlock;
        "/workspaces/{workspace}/relationships/tags": GET tags::plain, POST tags::add_plain, DELETE tags::remove_plain;
        "/workspaces/{workspace}/tag-bindings": GET tags::of_workspace, PATCH tags::bind_to_workspace;
        "/workspaces/{workspace}/effective-tag-bindings": GET tags::effective;
        "/workspaces/{workspace}/relationships/remote-state-consumers": GET workspaces::consumers,
            POST workspaces::edit_consumers, PATCH workspaces::edit_consumers, DELETE workspaces::edit_consumers;
        "/workspaces/{workspace}/vars": GET variables::list, POST variables::create;
        "/workspaces/{workspace}/vars/{variable}":
            GET variables::read, PATCH variables::update, DELETE variables::delete;
        "/workspaces/{workspace}/all-vars": GET variables::winning;
        "/workspaces/{workspace}/variable-sources": GET variables::sources_in_workspace;
        "/workspaces/{workspace}/varsets": GET sets::of_workspace;
        "/workspaces/{workspace}/configuration-versions": GET configurations::list, POST configurations::create;
        "/workspaces/{workspace}/runs": GET runs::of_workspace;
        "/workspaces/{workspace}/state-versions": POST states::create, PATCH states::roll_back;
        "/workspaces/{workspace}/current-state-version": GET states::current;
        "/workspaces/{workspace}/current-state-version-outputs": GET outputs::of_workspace;
        "/workspaces/{workspace}/resources": GET states::resources;

        "/varsets/{set}": GET sets::read, PATCH sets::update, PUT sets::update, DELETE sets::delete;
        "/varsets/{set}/relationships/vars": GET variables::list, POST variables::create;
        "/varsets/{set}/relationships/vars/{variable}":
            GET variables::read, PATCH variables::update, DELETE variables::delete;
        "/varsets/{set}/relationships/projects": POST sets::edit_projects, DELETE sets::edit_projects;
        "/varsets/{set}/relationships/workspaces": POST sets::edit_workspaces, DELETE sets::edit_workspaces;
    }
}

fn runs_and_states() -> Vec<Route> {
    routes! { "/api/v2",
        "/configuration-versions/{configuration}": GET configurations::read;
        "/configuration-versions/{configuration}/download": GET configurations::download;
        "/configuration-versions/{configuration}/ingress-attributes": GET configurations::ingress;
        "/runs": POST runs::create;
        "/runs/{run}": GET runs::read;
        "/runs/{run}/actions/{action}": POST runs::act;
        "/runs/{run}/run-events": GET runs::events;
        "/runs/{run}/variable-sources": GET variables::sources_in_run;
        "/runs/{run}/plan": GET phases::read;
        "/runs/{run}/plan/json-output": GET phases::json;
        "/plans/{plan}": GET phases::read;
        "/plans/{plan}/messages": GET phases::messages;
        "/plans/{plan}/json-output": GET phases::json;
        "/plans/{plan}/json-output-redacted": GET phases::redacted_json;
        "/plans/{plan}/generated-configuration": GET phases::generated_configuration;
        "/applies/{apply}": GET phases::read;
        "/applies/{apply}/messages": GET phases::messages;

        "/state-versions": GET states::list;
        "/state-versions/{state}": GET states::read;
        "/state-versions/{state}/download": GET states::download;
        "/state-versions/{state}/json-download": GET states::download_json;
        "/state-versions/{state}/outputs": GET outputs::of_version;
        "/state-version-outputs/{output}": GET outputs::read;
    }
}

fn automation() -> Vec<Route> {
    routes! { "/api/v2",
        "/workspaces/{workspace}/run-triggers": GET triggers::list, POST triggers::create;
        "/run-triggers/{trigger}": GET triggers::read, DELETE triggers::delete;
        "/workspaces/{workspace}/notification-configurations": GET notifications::list, POST notifications::create;
        "/notification-configurations/{notification}":
            GET notifications::read, PATCH notifications::update, DELETE notifications::delete;
        "/notification-configurations/{notification}/actions/verify": POST notifications::verify;
        "/workspaces/{workspace}/actions/assess": POST assessments::check_now;
        "/workspaces/{workspace}/current-assessment-result": GET assessments::current;
        "/assessment-results/{assessment}": GET assessments::read;
        "/assessment-results/{assessment}/json-output": GET assessments::json;
    }
}

fn version_control() -> Vec<Route> {
    routes! { "/api/v2",
        "/organizations/{organization}/oauth-clients": GET connections::list, POST connections::create;
        "/oauth-clients/{connection}": GET connections::read, PATCH connections::update, DELETE connections::delete;
        "/oauth-clients/{connection}/oauth-tokens": GET connections::tokens_of_client;
        "/organizations/{organization}/oauth-tokens": GET connections::tokens_of_organization;
        "/oauth-tokens/{oauth-token}": GET connections::read_token;
        "/vcs-revisions/{revision}": GET revisions::read;
        "/vcs-revisions/{revision}/actions/allow": POST revisions::allow;
        "/vcs-revisions/{revision}/actions/retry": POST revisions::retry;
    }
}

fn policies() -> Vec<Route> {
    routes! { "/api/v2",
        "/organizations/{organization}/policies": GET policies::list, POST policies::create;
        "/policies/{policy}": GET policies::read, PATCH policies::update, DELETE policies::delete;
        "/policies/{policy}/upload": PUT policies::upload;
        "/policies/{policy}/download": GET policies::download;
        "/organizations/{organization}/policy-sets": GET policy_sets::list, POST policy_sets::create;
        "/policy-sets/{policy-set}": GET policy_sets::read, PATCH policy_sets::update, DELETE policy_sets::delete;
        "/policy-sets/{policy-set}/relationships/{kind}": POST policy_sets::edit_links, DELETE policy_sets::edit_links;
        "/policy-sets/{policy-set}/versions": POST policy_sets::create_version;
        "/policy-set-versions/{policy-set-version}": GET policy_sets::read_version;
        "/runs/{run}/task-stages": GET policy_checks::of_run;
        "/task-stages/{stage}": GET policy_checks::read_stage;
        "/task-stages/{stage}/actions/override": POST policy_checks::override_stage;
        "/task-stages/{stage}/policy-evaluations": GET policy_checks::evaluations;
        "/policy-evaluations/{evaluation}/policy-set-outcomes": GET policy_checks::outcomes;
    }
}

/// HCP Terraform has two generations of these routes, and its clients use some of each.
fn modules() -> Vec<Route> {
    routes! { "/api",
        "/v2/organizations/{organization}/registry-modules": GET registry::list, POST registry::create;
        "/v2/organizations/{organization}/registry-modules/vcs": POST registry::create_from_tags;
        "/v2/registry-modules": POST registry::create_by_token;
        "/v2/organizations/{organization}/registry-modules/private/{namespace}/{module}/{provider}":
            GET registry::read, DELETE registry::delete;
        "/v2/organizations/{organization}/registry-modules/private/{namespace}/{module}/{provider}/versions":
            POST registry::create_version;
        "/v2/organizations/{organization}/registry-modules/private/{namespace}/{module}/{provider}/version":
            GET registry::read_version;
        "/v2/organizations/{organization}/registry-modules/private/{namespace}/{module}/{provider}/{version}":
            DELETE registry::delete_version;
        "/v2/registry-modules/{organization}/{module}/{provider}/versions": POST registry::create_version;
        "/v2/registry-modules/actions/delete/{organization}/{module}/{provider}": POST registry::delete;
        "/v2/registry-modules/actions/delete/{organization}/{module}/{provider}/{version}": POST registry::delete_version;
        "/registry/v1/modules/{organization}/{module}/{provider}/versions": GET registry::installable;
        "/registry/v1/modules/{organization}/{module}/{provider}/{version}/download": GET registry::locate;
    }
}

/// `cloud` blocks ask for `tfe.v2`, and the `remote` backend for `tfe.v2.1`.
async fn discovery() -> impl IntoResponse {
    let login = LoginService {
        client: Some("terraform-cli".into()),
        grant_types: Some(vec![CODE_GRANT.into()]),
        authz: Some("/oauth/authorization".into()),
        token: Some("/oauth/token".into()),
        ports: vec![Port::Number(10000), Port::Number(10010)],
        scopes: Vec::new(),
    };
    let api = "/api/v2/";
    Json(json!({
        "tfe.v2": api,
        "tfe.v2.1": api,
        "tfe.v2.2": api,
        "state.v2": api,
        "login.v1": login,
        "modules.v1": "/api/registry/v1/modules/",
    }))
}

/// Clients decide by these versions what they may ask for.
async fn ping() -> impl IntoResponse {
    (StatusCode::NO_CONTENT, [("tfp-api-version", "2.6"), ("tfp-appname", "Oxisol"), ("x-tfe-version", "v202401-1")])
}
