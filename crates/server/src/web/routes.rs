//! Every page, with the actions of its forms.

use axum::response::Redirect;

use super::dispatch::handler;
use super::{account, assets, oauth, organizations, sign_in, tokens};
use crate::http::{Route, routes};

/// `pages! { "/path" => show { "/actions/name" => act, } }`. An action that fails shows its page again.
macro_rules! pages {
    ($($page:literal => $show:path { $($action:literal => $act:path,)* })+) => {
        [$(
            routes! { $page,
                "": GET handler(|visit| Box::pin($show(visit)), None);
                $($action: POST handler(|visit| Box::pin($show(visit)), Some(|visit| Box::pin($act(visit))));)*
            }
        ),+].into_iter().flatten()
    };
}

pub(crate) fn routes() -> Vec<Route> {
    let plain = routes! { "",
        "/": GET async || Redirect::to("/app");
        "/static/{name}": GET assets::serve;
        "/oauth/token": POST oauth::token;
    };
    let pages = pages! {
        "/sign-in" => sign_in::show {
            "/actions/password" => sign_in::with_password,
        }
        "/sign-in/oidc" => sign_in::to_provider {}
        "/sign-in/oidc/callback" => sign_in::from_provider {}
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
        "/app/{organization}" => organizations::home {}
        "/app/{organization}/settings" => organizations::settings {
            "/actions/update" => organizations::update,
            "/actions/delete" => organizations::delete,
            "/actions/tokens" => tokens::create,
            "/actions/tokens/{token}/revoke" => tokens::revoke,
        }
    };
    plain.into_iter().chain(pages).collect()
}
