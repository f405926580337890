//! Answers in JSON:API, from the types of [`oxisol_tfe::wire`].

use std::collections::BTreeMap;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use oxisol_tfe::wire::{Document, ErrorObject, Errors, MEDIA_TYPE, Meta, Pagination};
use serde::Serialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::store::{Page, Paged};

pub(super) type Answer = Result<Response>;

/// A resource's attributes, with those of its settings that no client of ours reads.
#[derive(Serialize)]
pub(super) struct WithSettings<A> {
    #[serde(flatten)]
    pub(super) attributes: A,
    #[serde(flatten)]
    pub(super) settings: BTreeMap<&'static str, Value>,
}

/// `resources` are one page of a list with `total` items.
pub(super) fn page_of<R>(resources: Vec<R>, page: Page, total: i64) -> Document<Vec<R>> {
    let pagination = Pagination::new(page.number, page.size, total.unsigned_abs());
    Document { meta: Some(Meta { pagination }), ..Document::new(resources) }
}

/// A page that the database has cut out.
pub(super) fn paged<T, R>(paged: &Paged<T>, show: impl FnMut(&T) -> R) -> Document<Vec<R>> {
    page_of(paged.items.iter().map(show).collect(), paged.page, paged.total)
}

/// One page of a list that is whole in memory.
pub(super) fn sliced<T, R>(all: impl IntoIterator<Item = T>, page: Page, show: impl FnMut(T) -> R) -> Document<Vec<R>> {
    let all: Vec<T> = all.into_iter().collect();
    let total = all.len() as i64;
    let size = page.size as usize;
    let skipped = size.saturating_mul(page.number as usize - 1);
    page_of(all.into_iter().skip(skipped).take(size).map(show).collect(), page, total)
}

pub(super) fn ok<Data: Serialize>(document: impl Into<Document<Data>>) -> Answer {
    Ok(respond(StatusCode::OK, &document.into()))
}

pub(super) fn created<Data: Serialize>(document: impl Into<Document<Data>>) -> Answer {
    Ok(respond(StatusCode::CREATED, &document.into()))
}

pub(crate) fn no_content((): ()) -> Response {
    StatusCode::NO_CONTENT.into_response()
}

fn respond(status: StatusCode, body: &impl Serialize) -> Response {
    let text = serde_json::to_vec(body).expect("the API's maps have only text as keys");
    (status, [(header::CONTENT_TYPE, MEDIA_TYPE)], text).into_response()
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let Self { status, detail, .. } = self.into_public();
        let title = status.canonical_reason().unwrap_or_default().to_lowercase();
        let error = ErrorObject { status: status.as_str().into(), title, detail };
        respond(status, &Errors { errors: vec![error] })
    }
}
