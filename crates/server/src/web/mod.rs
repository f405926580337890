//! The web pages. A handler only translates: `service` checks and acts.
//!
//! Invariants:
//! - A GET changes nothing. Each form posts to `PAGE/actions/NAME`, and `dispatch` checks its proof against forgery.
//! - A form that is drawn with `form` acts once (`once`), and cannot undo a change that it did not show (`stale`).
//! - Users' text reaches a page only through a template, which escapes it. No page has a script or a style in it.
//! - Every page works without JavaScript, which only keeps it fresh.

mod account;
mod assets;
mod audit;
mod changes;
mod connections;
mod cookies;
mod dispatch;
mod form;
mod frame;
mod grants;
mod log;
mod notifications;
mod oauth;
mod once;
mod organizations;
mod paint;
mod parts;
mod people;
mod policies;
mod pools;
mod projects;
mod registry;
mod review;
mod revisions;
mod roots;
mod routes;
mod run;
mod runs;
mod sets;
mod sign_in;
mod stale;
mod states;
mod tags;
mod teams;
mod tokens;
mod users;
mod variables;
mod visit;
mod workspace_settings;
mod workspaces;

pub(crate) use self::routes::routes;

/// What each handler needs.
mod prelude {
    pub(super) use askama::Template;
    pub(super) use askama::filters::HtmlSafe;
    pub(super) use axum::response::{IntoResponse, Redirect, Response};

    pub(super) use super::dispatch::Done;
    pub(super) use super::frame::Frame;
    pub(super) use super::parts::{self, ALL};
    pub(super) use super::visit::Visit;
    pub(super) use crate::error::{Error, Result, ensure};
    pub(super) use crate::store::{Paged, Role};
}
