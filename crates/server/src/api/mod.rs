//! HCP Terraform's v2 API. A handler only translates: `service` checks and acts.

mod account;
mod assessments;
mod configurations;
mod connections;
mod document;
mod grants;
mod notifications;
mod organizations;
mod outputs;
mod phases;
mod policies;
mod policy_checks;
mod policy_sets;
mod pools;
mod projects;
mod registry;
mod request;
mod revisions;
mod routes;
mod runs;
mod sets;
mod states;
mod tags;
mod teams;
mod tokens;
mod triggers;
mod variables;
mod workspaces;

pub(crate) use self::document::no_content;
pub(crate) use self::request::{Query, parse, read_body};
pub(crate) use self::routes::routes;

/// What each handler needs.
mod prelude {
    pub(super) use axum::extract::Path;
    pub(super) use axum::response::IntoResponse;

    pub(super) use super::document::{Answer, WithSettings, created, no_content, ok, page_of, paged, sliced};
    pub(super) use super::request::{Data, Given, Query, ids};
    pub(super) use crate::access::{Call, Within};
    pub(super) use crate::error::{Error, Result};
    pub(super) use crate::store::Role;
    pub(super) use oxisol_tfe::wire::{self, Document, Included, Resource, ResourceType, Time, ToMany, ToOne};
}

use axum::http::header;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;

/// What a run's or a configuration's `source` is when it comes through the API.
const API_SOURCE: &str = "tfe-api";

fn json(text: Bytes) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], text).into_response()
}
