//! A server's answer, in JSON or XML, and what may be shown of a refusal.

use std::time::Duration;

use bytes::Bytes;
use oxisol_syntax::Diagnostic;
use quick_xml::events::Event;

use super::is_transient_status;
use crate::Result;

/// Codes with which AWS asks for a retry under the status 400.
const TRANSIENT_CODES: &[&str] = &[
    "ProvisionedThroughputExceededException",
    "RequestLimitExceeded",
    "RequestTimeout",
    "Throttling",
    "ThrottlingException",
];

pub struct Response {
    pub status: u16,
    pub(crate) headers: http::HeaderMap,
    pub body: Bytes,
    /// The method, and the URL without what may be secret.
    pub(super) request: String,
}

impl Response {
    /// Empty where the answer has no such header.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
    }

    /// The headers whose names, in lower case, start with `prefix`.
    pub fn headers_under(&self, prefix: &str) -> Vec<(String, String)> {
        let names = self.headers.keys().map(|name| name.as_str()).filter(|name| name.starts_with(prefix));
        names.map(|name| (name.to_owned(), self.header(name).to_owned())).collect()
    }

    /// The pause that the server asks for before another attempt.
    pub fn retry_after(&self) -> Option<Duration> {
        retry_after(&self.headers)
    }

    /// Null where the body is not JSON.
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// The text at a JSON pointer, which the answer must have.
    pub fn json_text(&self, pointer: &str) -> Result<String> {
        let text = self.json().pointer(pointer).and_then(|text| text.as_str().map(str::to_owned));
        text.ok_or_else(|| self.malformed(pointer))
    }

    pub fn malformed(&self, missing: &str) -> Diagnostic {
        Diagnostic::error("Unexpected answer", format!("The answer to {} has no {missing}.", self.request))
    }

    /// The text of every XML element with this name.
    pub fn elements(&self, name: &str) -> Vec<String> {
        let mut reader = quick_xml::Reader::from_reader(&self.body[..]);
        let mut found = Vec::new();
        // Where the text after the latest opening tag starts.
        let mut start = 0;
        loop {
            let before = reader.buffer_position() as usize;
            match reader.read_event() {
                Ok(Event::Start(_)) => start = reader.buffer_position() as usize,
                Ok(Event::End(end)) if end.local_name().as_ref() == name => {
                    let text = String::from_utf8_lossy(self.body.get(start..before).unwrap_or_default());
                    found.extend(quick_xml::escape::unescape(&text).map(String::from));
                }
                Ok(Event::Eof) | Err(_) => return found,
                Ok(_) => {}
            }
        }
    }

    pub fn element(&self, name: &str) -> Option<String> {
        self.elements(name).into_iter().next().filter(|text| !text.is_empty())
    }

    /// The name that the service gives to a failure.
    pub fn code(&self) -> String {
        let json = self.json();
        let named = ["/__type", "/error/code", "/error"].iter().find_map(|pointer| json.pointer(pointer)?.as_str());
        if let Some(name) = named {
            // AWS may put a namespace before the name.
            return name.rsplit('#').next().unwrap_or(name).to_owned();
        }
        self.element("Code").unwrap_or_else(|| self.header("x-ms-error-code").to_owned())
    }

    /// Turns any status but 2xx into an error.
    pub fn success(self) -> Result<Self> {
        if (200..300).contains(&self.status) { Ok(self) } else { Err(self.refusal()) }
    }

    pub fn refusal(&self) -> Diagnostic {
        // Only these fields are shown, since a server may echo the state that it was sent.
        let json = self.json();
        let places = [
            "/message",
            "/Message",
            "/error/message",
            "/error_description",
            "/errors/0/detail",
            "/errors/0/title",
            "/errors/0",
        ];
        let message = places.iter().find_map(|pointer| json.pointer(pointer)?.as_str().map(str::to_owned));
        let message = message.or_else(|| self.element("Message")).unwrap_or_default();
        let status = http::StatusCode::from_u16(self.status).map_or(self.status.to_string(), |it| it.to_string());
        let parts = [&status, &self.code(), message.lines().next().unwrap_or_default().trim_end_matches('.')];
        let answer = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(": ");
        Diagnostic::error("The server refused a request", format!("{} was answered with {answer}.", self.request))
    }

    pub(super) fn is_transient(&self) -> bool {
        match self.status {
            400 => TRANSIENT_CODES.contains(&self.code().as_str()),
            status => is_transient_status(status),
        }
    }
}

pub(super) fn retry_after(headers: &http::HeaderMap) -> Option<Duration> {
    let seconds = headers.get("retry-after")?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds))
}
