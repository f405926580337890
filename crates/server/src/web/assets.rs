//! The style sheet, the script and the icon, from the binary.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};

use super::prelude::*;
use crate::api::Query;

const ASSETS: [(&str, &str, &str); 3] = [
    ("pages.css", "text/css; charset=utf-8", include_str!("../../static/pages.css")),
    ("pages.js", "text/javascript; charset=utf-8", include_str!("../../static/pages.js")),
    ("icon.svg", "image/svg+xml", include_str!("../../static/icon.svg")),
];

static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{:x}", crc32fast::hash(ASSETS.map(|(.., text)| text).concat().as_bytes())));

pub(super) fn url(name: &str) -> String {
    format!("/static/{name}?v={}", *VERSION)
}

pub(super) async fn serve(Path(wanted): Path<String>, query: Query) -> Result<Response> {
    let (_, media_type, text) = ASSETS.into_iter().find(|(name, ..)| *name == wanted).ok_or_else(Error::not_found)?;
    // During an upgrade, another replica's page may ask for another version.
    let caching = if query.get("v") == Some(VERSION.as_str()) { "max-age=31536000, immutable" } else { "no-store" };
    Ok(([(CONTENT_TYPE, media_type), (CACHE_CONTROL, caching)], text).into_response())
}
