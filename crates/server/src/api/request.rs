//! What requests carry: a query, a JSON:API body, or bytes. Names that the server does not know are passed over, since
//! clients send many.

use std::collections::BTreeMap;
use std::convert::Infallible;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use bytes::Bytes;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::store::Page;

const LARGEST_DOCUMENT: usize = 8 << 20;
const USUAL_PAGE: u32 = 20;
const LARGEST_PAGE: u32 = 100;

/// Call it only once the caller is known.
pub(crate) async fn read_body(body: Body, limit: usize) -> Result<Bytes> {
    let too_large = || Error::new(StatusCode::PAYLOAD_TOO_LARGE, format!("The limit is {} MiB.", limit >> 20));
    let announced = body.size_hint().exact();
    if announced.is_some_and(|size| size > limit as u64) {
        return Err(too_large());
    }
    let cut_short = || Error::new(StatusCode::BAD_REQUEST, "The request's body ended early.");
    axum::body::to_bytes(body, limit).await.map_err(|_| if announced.is_some() { cut_short() } else { too_large() })
}

pub(crate) fn parse<T: DeserializeOwned>(text: &[u8]) -> Result<T> {
    serde_json::from_slice(text).map_err(invalid_body)
}

fn invalid_body(error: serde_json::Error) -> Error {
    Error::invalid(format!("The request's body is wrong: {error}."))
}

pub(crate) struct Query(Vec<(String, String)>);

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::parse(parts.uri.query().unwrap_or_default().as_bytes()))
    }
}

impl Query {
    /// Also a posted form.
    pub(crate) fn parse(encoded: &[u8]) -> Self {
        Self(url::form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// None also for an empty value.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub(super) fn required(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| Error::invalid(format!("The query needs {name}.")))
    }

    /// Values with commas between them, or the name repeated.
    pub(super) fn list(&self, name: &str) -> Vec<&str> {
        let values = self.0.iter().filter(|(key, _)| key == name).flat_map(|(_, value)| value.split(','));
        values.filter(|value| !value.is_empty()).collect()
    }

    pub(super) fn includes(&self, name: &str) -> bool {
        self.list("include").iter().any(|path| path.replace('-', "_").split('.').next() == Some(name))
    }

    pub(crate) fn number(&self, name: &str) -> Result<Option<u32>> {
        let refusal = |_| Error::invalid(format!("{name} must be a whole number."));
        self.get(name).map(|text| text.parse().map_err(refusal)).transpose()
    }

    pub(super) fn page(&self) -> Result<Page> {
        let size = self.number("page[size]")?.filter(|size| *size > 0).unwrap_or(USUAL_PAGE).min(LARGEST_PAGE);
        Ok(Page { number: self.number("page[number]")?.unwrap_or(1).max(1), size })
    }

    /// For the lists that clients read without asking for further pages.
    pub(super) fn page_or_all(&self) -> Result<Page> {
        let page = self.page()?;
        if page.number == 1 && self.get("page[size]").is_none() {
            return Ok(Page { size: u32::MAX, ..page });
        }
        Ok(page)
    }
}

/// A resource in a request. Its attributes are read into their type later, so that a caller who may not see what the
/// path names is told so whatever the attributes are.
#[derive(Clone, Default, Deserialize)]
pub(super) struct Given {
    pub(super) id: Option<String>,
    attributes: Option<serde_json::Map<String, Value>>,
    relationships: Option<BTreeMap<String, Option<Data<Value>>>>,
}

/// A body, or a relationship.
#[derive(Clone, Deserialize)]
pub(super) struct Data<T> {
    pub(super) data: T,
}

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Data<T> {
    type Rejection = Error;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        parse(&read_body(request.into_body(), LARGEST_DOCUMENT).await?)
    }
}

impl<S: Sync> FromRequest<S> for Given {
    type Rejection = Error;

    /// An empty body gives nothing.
    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let text = read_body(request.into_body(), LARGEST_DOCUMENT).await?;
        if text.is_empty() {
            return Ok(Self::default());
        }
        Ok(parse::<Data<Self>>(&text)?.data)
    }
}

impl Given {
    pub(super) fn attributes<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_value(self.attributes.take().unwrap_or_default().into()).map_err(invalid_body)
    }

    fn relationship<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let found = self.relationships.as_ref().and_then(|relationships| relationships.get(name)?.as_ref());
        let Some(found) = found else { return Ok(None) };
        Option::deserialize(&found.data).map_err(invalid_body)
    }

    pub(super) fn related(&self, name: &str) -> Result<Option<String>> {
        Ok(self.relationship::<Self>(name)?.and_then(|related| related.id).filter(|id| !id.is_empty()))
    }

    pub(super) fn required(&self, name: &str) -> Result<String> {
        self.related(name)?.ok_or_else(|| Error::invalid(format!("The relationship {name} is missing.")))
    }

    pub(super) fn all_related(&self, name: &str) -> Result<Option<Vec<Self>>> {
        self.relationship(name)
    }
}

pub(super) fn ids(resources: Vec<Given>) -> Result<Vec<String>> {
    resources.into_iter().map(|given| given.id.ok_or_else(|| Error::invalid("Each item needs an id."))).collect()
}
