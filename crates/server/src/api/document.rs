//! JSON:API documents, written straight into their text.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::store::{Page, Paged};

pub(super) type Answer = Result<Response>;

/// A JSON object without its braces. Names are literals that need no escaping.
#[derive(Default)]
pub(super) struct Object(Vec<u8>);

/// `object! { "name": value, ... }`
macro_rules! object {
    ($($name:literal: $value:expr),* $(,)?) => {
        $crate::api::document::Object::default()$(.with($name, &$value))*
    };
}
pub(super) use object;

impl Object {
    fn name(&mut self, name: &'static str) {
        let start: &[u8] = if self.0.is_empty() { b"\"" } else { b",\"" };
        [start, name.as_bytes(), b"\":"].iter().for_each(|piece| self.0.extend_from_slice(piece));
    }

    fn write_to(&self, text: &mut Vec<u8>) {
        [b"{", &self.0[..], b"}"].iter().for_each(|piece| text.extend_from_slice(piece));
    }

    pub(super) fn with(mut self, name: &'static str, value: &(impl Serialize + ?Sized)) -> Self {
        self.name(name);
        serde_json::to_writer(&mut self.0, value).expect("the API's values have only text as keys");
        self
    }

    /// Clients need the `Z` at its end.
    pub(super) fn time(self, name: &'static str, time: impl Into<Option<Timestamp>>) -> Self {
        self.with(name, &time.into().map(|time| format!("{time:.3}")))
    }

    pub(super) fn nest(mut self, name: &'static str, inner: Self) -> Self {
        self.name(name);
        inner.write_to(&mut self.0);
        self
    }

    fn list(mut self, name: &'static str, items: impl IntoIterator<Item = Self>) -> Self {
        self.name(name);
        self.0.push(b'[');
        for (index, item) in items.into_iter().enumerate() {
            self.0.extend((index > 0).then_some(b','));
            item.write_to(&mut self.0);
        }
        self.0.push(b']');
        self
    }

    fn respond(self, status: StatusCode) -> Response {
        let mut text = Vec::with_capacity(self.0.len() + 2);
        self.write_to(&mut text);
        (status, [(header::CONTENT_TYPE, "application/vnd.api+json")], text).into_response()
    }
}

pub(super) struct Resource {
    head: Object,
    relationships: Object,
}

impl Resource {
    pub(super) fn new(kind: &'static str, id: &str, attributes: Object) -> Self {
        Self {
            head: object! { "id": id, "type": kind }.nest("attributes", attributes),
            relationships: Object::default(),
        }
    }

    pub(super) fn relate<'a>(mut self, name: &'static str, kind: &str, id: impl Into<Option<&'a String>>) -> Self {
        let data = match id.into() {
            Some(id) => Object::default().nest("data", object! { "id": id, "type": kind }),
            None => object! { "data": () },
        };
        self.relationships = self.relationships.nest(name, data);
        self
    }

    pub(super) fn relate_all(
        mut self,
        name: &'static str,
        kind: &str,
        ids: impl IntoIterator<Item: Serialize>,
    ) -> Self {
        let data = Object::default().list("data", ids.into_iter().map(|id| object! { "id": id, "type": kind }));
        self.relationships = self.relationships.nest(name, data);
        self
    }

    pub(super) fn link(mut self, name: &'static str, url: &str) -> Self {
        self.head = self.head.nest("links", Object::default().with(name, url));
        self
    }

    fn into_object(self) -> Object {
        self.head.nest("relationships", self.relationships)
    }
}

pub(super) struct Document(Object);

impl From<Resource> for Document {
    fn from(resource: Resource) -> Self {
        Self(Object::default().nest("data", resource.into_object()))
    }
}

impl Document {
    pub(super) fn list(resources: impl IntoIterator<Item = Resource>, page: Page, total: i64) -> Self {
        let (number, pages) = (u64::from(page.number), total.unsigned_abs().div_ceil(page.size.into()).max(1));
        let pagination = object! {
            "current-page": number,
            "page-size": page.size,
            "prev-page": (number > 1).then(|| number - 1),
            "next-page": (number < pages).then_some(number + 1),
            "total-pages": pages,
            "total-count": total,
        };
        let data = Object::default().list("data", resources.into_iter().map(Resource::into_object));
        Self(data.nest("meta", Object::default().nest("pagination", pagination)))
    }

    pub(super) fn paged<T>(paged: &Paged<T>, show: impl FnMut(&T) -> Resource) -> Self {
        Self::list(paged.items.iter().map(show), paged.page, paged.total)
    }

    /// One page of a list that is whole in memory.
    pub(super) fn slice<T>(all: impl IntoIterator<Item = T>, page: Page, show: impl FnMut(T) -> Resource) -> Self {
        let all: Vec<T> = all.into_iter().collect();
        let (total, size) = (all.len() as i64, page.size as usize);
        Self::list(
            all.into_iter().skip(size.saturating_mul(page.number as usize - 1)).take(size).map(show),
            page,
            total,
        )
    }

    pub(super) fn include(self, resources: Vec<Resource>) -> Self {
        if resources.is_empty() {
            return self;
        }
        Self(self.0.list("included", resources.into_iter().map(Resource::into_object)))
    }
}

pub(super) fn ok(document: impl Into<Document>) -> Answer {
    Ok(document.into().0.respond(StatusCode::OK))
}

pub(super) fn created(document: impl Into<Document>) -> Answer {
    Ok(document.into().0.respond(StatusCode::CREATED))
}

pub(crate) fn no_content((): ()) -> Response {
    StatusCode::NO_CONTENT.into_response()
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let Self { status, detail } = self.into_public();
        let title = status.canonical_reason().unwrap_or_default().to_lowercase();
        let error = object! { "status": status.as_str(), "title": title, "detail": detail };
        Object::default().list("errors", [error]).respond(status)
    }
}
