//! What is around each page: where it is, and where one can go from there.

use axum::http::header;
use axum::response::Html;

use super::assets;
use super::prelude::*;
use crate::access::Within;
use crate::store::Workspace;

/// `form-action` comes last, so that a page can add to it.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; frame-ancestors 'none'; form-action 'self'";

/// A label and its address.
type Link = (String, String);

#[derive(Default)]
pub(super) struct Frame {
    title: String,
    trail: Vec<Link>,
    tabs: Vec<Link>,
    is_card: bool,
    /// Another origin to which the page's forms may lead.
    form_target: String,
}

#[derive(Template)]
#[template(path = "frame.html")]
struct Framed<'a> {
    visit: &'a Visit,
    frame: &'a Frame,
    current_tab: &'a str,
    body: String,
}

impl Frame {
    pub(super) fn plain(title: &str) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    /// For a page that asks or says one thing.
    pub(super) fn card(title: &str) -> Self {
        Self { is_card: true, ..Self::plain(title) }
    }

    pub(super) fn account(title: &str) -> Self {
        let tabs = [("Tokens", "/tokens"), ("Password", "/password")];
        Self::plain(title).enter("Your account", "/app/settings", &tabs)
    }

    pub(super) fn server(title: &str) -> Self {
        Self::plain(title).enter("Server", "/admin", &[("Users", "/users"), ("Audit log", "/audit")])
    }

    pub(super) fn organization(title: &str, within: &Within) -> Self {
        let mut tabs = vec![
            ("Workspaces", "/workspaces"),
            ("Projects", "/projects"),
            ("Runs", "/runs"),
            ("Variable sets", "/variable-sets"),
            ("Policies", "/policies"),
            ("Modules", "/registry/modules"),
            ("Version control", "/version-control"),
            ("Teams", "/teams"),
            ("Agent pools", "/pools"),
        ];
        if within.permissions.is_owner {
            tabs.extend([("People", "/people"), ("Audit log", "/audit"), ("Settings", "/settings")]);
        }
        Self::plain(title).enter(&within.organization.name, &parts::organization_url(within), &tabs)
    }

    pub(super) fn workspace(title: &str, workspace: &Workspace, within: &Within) -> Self {
        let mut tabs = vec![
            ("Overview", ""),
            ("Runs", "/runs"),
            ("Variables", "/variables"),
            ("Resources", "/resources"),
            ("States", "/states"),
        ];
        if within.permissions.role_in(workspace) == Some(Role::Admin) {
            tabs.extend([("Notifications", "/notifications"), ("Settings", "/settings")]);
        }
        Self::organization(title, within).enter(&workspace.name, &parts::workspace_url(within, workspace), &tabs)
    }

    /// Goes one step down, to a place whose first tab is its home.
    fn enter(mut self, name: &str, url: &str, tabs: &[(&str, &str)]) -> Self {
        self.tabs = tabs.iter().map(|(label, path)| (label.to_string(), format!("{url}{path}"))).collect();
        if let Some((_, home)) = self.tabs.first() {
            self.trail.push((name.into(), home.clone()));
        }
        self
    }

    pub(super) fn posting_to(self, origin: &url::Origin) -> Self {
        Self { form_target: format!(" {}", origin.ascii_serialization()), ..self }
    }

    pub(super) fn around(self, visit: &Visit, body: &dyn askama::DynTemplate) -> Result<Response> {
        // The body comes first, since one of its forms may take the refusal.
        let body = body.dyn_render().map_err(Error::internal)?;
        let current_tab = self.tabs.iter().rfind(|(_, url)| visit.path.starts_with(url)).map_or("", |(_, url)| url);
        let page = Framed { visit, frame: &self, current_tab, body }.render().map_err(Error::internal)?;
        Ok(([(header::CONTENT_SECURITY_POLICY, format!("{POLICY}{}", self.form_target))], Html(page)).into_response())
    }
}
