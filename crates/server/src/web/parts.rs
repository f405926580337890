//! Small things that many pages show.

use jiff::Timestamp;

use super::prelude::*;
use crate::access::Within;
use crate::store::{Page, Workspace};

/// For a list that a form chooses from.
pub(super) const ALL: Page = Page { number: 1, size: u32::MAX };

pub(super) fn organization_url(within: &Within) -> String {
    format!("/app/{}", within.organization.name)
}

pub(super) fn workspace_url(within: &Within, workspace: &Workspace) -> String {
    format!("{}/workspaces/{}", organization_url(within), workspace.name)
}

#[derive(Template)]
#[template(ext = "html", source = r#"<time datetime="{{ exact }}" title="{{ exact }}">{{ words }}</time>"#)]
pub(super) struct Time {
    exact: String,
    words: String,
}

#[derive(Template)]
#[template(path = "parts/pager.html")]
pub(super) struct Pager<'a> {
    visit: &'a Visit,
    number: u32,
    last: u32,
    total: i64,
}

#[derive(Template)]
#[template(path = "parts/search.html")]
pub(super) struct Search<'a> {
    visit: &'a Visit,
    label: &'a str,
}

impl HtmlSafe for Time {}
impl HtmlSafe for Pager<'_> {}
impl HtmlSafe for Search<'_> {}

/// As a distance from now while it is near, and as a date after that.
pub(super) fn time(&at: &Timestamp) -> Time {
    let words = match Timestamp::now().duration_since(at).as_mins() {
        0 => "just now".into(),
        minutes @ 1..60 => format!("{minutes} min ago"),
        minutes @ 60..1440 => format!("{} h ago", minutes / 60),
        _ => at.strftime("%Y-%m-%d").to_string(),
    };
    Time { exact: format!("{at:.0}"), words }
}

impl Visit {
    pub(super) fn pager<T>(&self, Paged { page, total, .. }: &Paged<T>) -> Pager<'_> {
        let last = u32::try_from(*total).unwrap_or(u32::MAX).div_ceil(page.size);
        Pager { visit: self, number: page.number, last, total: *total }
    }

    pub(super) fn search_form<'a>(&'a self, label: &'a str) -> Search<'a> {
        Search { visit: self, label }
    }
}
