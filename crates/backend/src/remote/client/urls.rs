//! Checking, escaping and showing URLs.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Url;

use crate::Result;
use crate::remote::arguments::Arguments;

const UNRESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Checks the argument `name`, an endpoint, and gives it with no last slash. With no scheme, HTTPS is meant.
pub(crate) fn endpoint(arguments: &Arguments, name: &str, text: &str) -> Result<String> {
    let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("https://{text}")) };
    let url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.map(|url| url.as_str().trim_end_matches('/').to_owned())
        .ok_or_else(|| arguments.invalid(name, "must be an http or https URL"))
}

/// With no user, password or query.
pub(crate) fn without_secrets(url: &str) -> String {
    Url::parse(url).map(|url| format!("{}{}", url.origin().ascii_serialization(), url.path())).unwrap_or_default()
}

pub(crate) fn escape(text: &str) -> String {
    utf8_percent_encode(text, UNRESERVED).to_string()
}

pub(crate) fn escape_path(path: &str) -> String {
    path.split('/').map(escape).collect::<Vec<_>>().join("/")
}

/// A query or a form.
pub(crate) fn form<N: AsRef<str>, V: AsRef<str>>(pairs: impl IntoIterator<Item = (N, V)>) -> String {
    pairs
        .into_iter()
        .map(|(name, value)| format!("{}={}", escape(name.as_ref()), escape(value.as_ref())))
        .collect::<Vec<_>>()
        .join("&")
}
