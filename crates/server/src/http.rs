//! The router, and what holds for every request.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::MethodRouter;

use crate::error::Error;
use crate::{App, api, issuer, jobs, monitor, panics, web};

/// Routes are data, so that a test can call every one of them.
pub(crate) struct Route {
    #[cfg_attr(not(test), expect(dead_code))]
    pub(crate) method: Method,
    pub(crate) path: &'static str,
    pub(crate) handler: MethodRouter<Arc<App>>,
}

/// `routes! { "/prefix", "/path": GET handler, POST other; }`
macro_rules! routes {
    ($prefix:literal, $($path:literal: $($method:ident $handler:expr),+;)+) => {
        vec![$($($crate::http::Route {
            method: axum::http::Method::$method,
            path: concat!($prefix, $path),
            handler: axum::routing::on(axum::routing::MethodFilter::$method, $handler),
        }),+),+]
    };
}
pub(crate) use routes;

pub(crate) fn all_routes() -> Vec<Route> {
    [api::routes(), jobs::routes(), issuer::routes(), monitor::routes(), web::routes()].into_iter().flatten().collect()
}

pub(crate) fn router(app: &Arc<App>, routes: Vec<Route>) -> Router {
    let mut router = Router::new();
    for route in routes {
        router = router.route(route.path, route.handler);
    }
    let unknown = async || Error::new(StatusCode::NOT_FOUND, "This server has no such address.");
    let router = router.fallback(unknown).layer(middleware::from_fn(guard));
    router.layer(middleware::from_fn_with_state(app.clone(), monitor::observe)).with_state(app.clone())
}

async fn guard(request: Request, next: Next) -> Response {
    // A change runs to its end although its client hangs up. A claim must not: nobody would get the job.
    let may_be_abandoned = request.method().is_safe() || request.uri().path() == jobs::CLAIM_PATH;
    // Either way, a panic becomes an error of this request.
    let answer = if may_be_abandoned {
        panics::catch(next.run(request)).await
    } else {
        tokio::spawn(next.run(request)).await.map_err(Error::from)
    };
    let mut response = answer.into_response();
    let defaults = [
        (header::CACHE_CONTROL, "no-store"),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; frame-ancestors 'none'"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
    ];
    for (name, value) in defaults {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
