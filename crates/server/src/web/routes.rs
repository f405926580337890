//! Every page, with the actions of its forms.

use axum::response::Redirect;

use super::dispatch::handler;
use super::{account, assets, audit, grants, oauth, organizations, pools, projects, run, runs, sets, sign_in, states};
use super::{
    connections, notifications, people, policies, registry, revisions, roots, teams, tokens, users, variables,
    workspace_settings, workspaces,
};
use crate::http::{Route, routes};

/// `pages! { "/path" => show { "/actions/name" => act, } }`. An action that fails shows its page again.
macro_rules! pages {
    ($($page:literal => $show:path { $($action:literal => $act:path,)* })+) => {
        [$(
            routes! { $page,
                "": GET handler(|visit| Box::pin($show(visit)), None);
                $($action: POST handler(|visit| Box::pin($show(visit)), Some(|visit| Box::pin($act(visit))));)*
            }
        ),+].into_iter().flatten().collect()
    };
}

pub(crate) fn routes() -> Vec<Route> {
    let plain = routes! { "",
        "/": GET async || Redirect::to("/app");
        "/static/{name}": GET assets::serve;
        "/oauth/token": POST oauth::token;
    };
    [
        plain,
        personal_pages(),
        organization_pages(),
        policy_and_module_pages(),
        version_control_pages(),
        workspace_pages(),
        admin_pages(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Signing in, and what is the user's own.
fn personal_pages() -> Vec<Route> {
    pages! {
        "/sign-in" => sign_in::show {
            "/actions/password" => sign_in::with_password,
        }
        "/sign-in/oidc" => sign_in::to_provider {}
        "/sign-in/oidc/callback" => sign_in::from_provider {}
        "/sign-in/link" => sign_in::ask_to_link {
            "/actions/link" => sign_in::link,
        }
        "/invitation/{secret}" => sign_in::invitation {
            "/actions/accept" => sign_in::accept,
        }
        "/invitation/{secret}/oidc" => sign_in::to_provider {}
        "/oauth/authorization" => oauth::show {
            "/actions/approve" => oauth::approve,
            "/actions/deny" => oauth::deny,
        }
        "/app" => organizations::list {
            "/actions/create" => organizations::create,
            "/actions/sign-out" => sign_in::sign_out,
        }
        "/app/settings/tokens" => account::tokens {
            "/actions/tokens" => tokens::create,
            "/actions/tokens/{token}/revoke" => tokens::revoke,
        }
        "/app/settings/password" => account::password {
            "/actions/change" => account::change_password,
        }
    }
}

fn organization_pages() -> Vec<Route> {
    pages! {
        "/app/{organization}" => organizations::home {}
        "/app/{organization}/settings" => organizations::settings {
            "/actions/update" => organizations::update,
            "/actions/delete" => organizations::delete,
            "/actions/tokens" => tokens::create,
            "/actions/tokens/{token}/revoke" => tokens::revoke,
        }
        "/app/{organization}/audit" => audit::of_organization {}
        "/app/{organization}/projects" => projects::list {
            "/actions/create" => projects::create,
        }
        "/app/{organization}/projects/{project}" => projects::show {
            "/actions/update" => projects::update,
            "/actions/delete" => projects::delete,
            "/actions/grants" => grants::set,
            "/actions/grants/{grant}/revoke" => grants::revoke,
        }
        "/app/{organization}/teams" => teams::list {
            "/actions/create" => teams::create,
        }
        "/app/{organization}/teams/{team}" => teams::show {
            "/actions/update" => teams::update,
            "/actions/delete" => teams::delete,
            "/actions/members" => teams::add_member,
            "/actions/members/{user}/remove" => teams::remove_member,
            "/actions/tokens" => tokens::create,
            "/actions/tokens/{token}/revoke" => tokens::revoke,
        }
        "/app/{organization}/people" => people::list {}
        "/app/{organization}/people/{user}" => people::show {
            "/actions/remove" => people::remove,
        }
        "/app/{organization}/pools" => pools::list {
            "/actions/create" => pools::create,
        }
        "/app/{organization}/pools/{pool}" => pools::show {
            "/actions/delete" => pools::delete,
            "/actions/tokens" => tokens::create,
            "/actions/tokens/{token}/revoke" => tokens::revoke,
        }
        "/app/{organization}/variable-sets" => sets::list {
            "/actions/create" => sets::create,
        }
        "/app/{organization}/variable-sets/{set}" => sets::show {
            "/actions/update" => sets::update,
            "/actions/delete" => sets::delete,
            "/actions/projects" => sets::apply_to_project,
            "/actions/workspaces" => sets::apply_to_workspace,
            "/actions/targets/{target}/remove" => sets::withdraw,
            "/actions/variables" => variables::create,
            "/actions/variables/{variable}/update" => variables::update,
            "/actions/variables/{variable}/delete" => variables::delete,
        }
        "/app/{organization}/runs" => runs::of_organization {}
    }
}

fn policy_and_module_pages() -> Vec<Route> {
    pages! {
        "/app/{organization}/policies" => policies::list {
            "/actions/create" => policies::create,
            "/actions/sets" => policies::create_set,
        }
        "/app/{organization}/policies/single/{policy}" => policies::show {
            "/actions/update" => policies::update,
            "/actions/delete" => policies::delete,
        }
        "/app/{organization}/policies/sets/{set}" => policies::show_set {
            "/actions/update" => policies::update_set,
            "/actions/delete" => policies::delete_set,
            "/actions/links/{kind}" => policies::link,
            "/actions/links/{kind}/{target}/remove" => policies::unlink,
        }
        "/app/{organization}/registry/modules" => registry::list {
            "/actions/create" => registry::create,
        }
        "/app/{organization}/registry/modules/{module}/{provider}" => registry::show {
            "/actions/versions/{version}/delete" => registry::delete_version,
            "/actions/delete" => registry::delete,
        }
    }
}

fn version_control_pages() -> Vec<Route> {
    pages! {
        "/app/{organization}/version-control" => connections::list {
            "/actions/create" => connections::create,
            "/actions/connections/{connection}/update" => connections::update,
            "/actions/connections/{connection}/delete" => connections::delete,
        }
        "/app/{organization}/version-control/roots" => roots::show {
            "/actions/create" => roots::create,
        }
        "/app/{organization}/version-control/repositories/{repository}" => revisions::of_repository {
            "/actions/check" => revisions::check_now,
        }
        "/app/{organization}/version-control/commits/{revision}" => revisions::show {
            "/actions/allow" => revisions::allow,
            "/actions/retry" => revisions::retry,
        }
    }
}

fn workspace_pages() -> Vec<Route> {
    pages! {
        "/app/{organization}/workspaces" => workspaces::list {
            "/actions/create" => workspaces::create,
        }
        "/app/{organization}/workspaces/{workspace}" => workspaces::overview {
            "/actions/start" => runs::start,
            "/actions/assess" => workspaces::check_for_drift,
            "/actions/lock" => workspaces::lock,
            "/actions/unlock" => workspaces::unlock,
            "/actions/force-unlock" => workspaces::unlock,
        }
        "/app/{organization}/workspaces/{workspace}/runs" => runs::of_workspace {
            "/actions/start" => runs::start,
        }
        "/app/{organization}/workspaces/{workspace}/runs/{run}" => run::show {
            "/actions/override" => run::override_policies,
            "/actions/{action}" => run::act,
        }
        "/app/{organization}/workspaces/{workspace}/runs/{run}/log/{phase}" => run::log {}
        "/app/{organization}/workspaces/{workspace}/variables" => variables::of_workspace {
            "/actions/variables" => variables::create,
            "/actions/variables/{variable}/update" => variables::update,
            "/actions/variables/{variable}/delete" => variables::delete,
        }
        "/app/{organization}/workspaces/{workspace}/resources" => states::resources {}
        "/app/{organization}/workspaces/{workspace}/states" => states::history {}
        "/app/{organization}/workspaces/{workspace}/states/{state}" => states::version {
            "/actions/roll-back" => states::roll_back,
        }
        "/app/{organization}/workspaces/{workspace}/states/{state}/download" => states::download {}
        "/app/{organization}/workspaces/{workspace}/notifications" => notifications::list {
            "/actions/create" => notifications::create,
            "/actions/notifications/{notification}/update" => notifications::update,
            "/actions/notifications/{notification}/verify" => notifications::verify,
            "/actions/notifications/{notification}/delete" => notifications::delete,
        }
        "/app/{organization}/workspaces/{workspace}/settings" => workspace_settings::show {
            "/actions/update" => workspace_settings::update,
            "/actions/delete" => workspace_settings::delete,
            "/actions/repository" => workspace_settings::connect,
            "/actions/repository/disconnect" => workspace_settings::disconnect,
            "/actions/triggers" => workspace_settings::add_trigger,
            "/actions/triggers/{trigger}/delete" => workspace_settings::delete_trigger,
            "/actions/consumers" => workspace_settings::share,
            "/actions/consumers/{consumer}/remove" => workspace_settings::stop_sharing,
            "/actions/grants" => grants::set,
            "/actions/grants/{grant}/revoke" => grants::revoke,
        }
        "/app/{organization}/{workspace}/runs" => run::from_short_address {}
        "/app/{organization}/{workspace}/runs/{run}" => run::from_short_address {}
    }
}

fn admin_pages() -> Vec<Route> {
    pages! {
        "/admin/users" => users::list {
            "/actions/create" => users::create,
            "/actions/users/{user}/{action}" => users::act,
        }
        "/admin/users/{user}" => users::show {
            "/actions/update" => users::update,
            "/actions/delete" => users::delete,
        }
        "/admin/audit" => audit::of_server {}
    }
}
