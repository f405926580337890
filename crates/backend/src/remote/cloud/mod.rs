//! The client of a workspace server, by HCP Terraform's API: for the `cloud` block and the `remote` backend.

mod api;
mod archive;
mod log;
mod oauth;
mod pace;
mod run;
mod settings;
mod store;
#[cfg(test)]
mod tests;
mod variables;
mod workspace;

use std::sync::{Arc, OnceLock};

use oxisol_context::Context;
use oxisol_syntax::Diagnostic;

use self::api::Api;
pub use self::log::Log;
pub use self::oauth::{Authorization, user_of};
pub use self::pace::Pace;
pub use self::run::{Phase, Run, RunOptions, RunPointer, Stage};
use self::settings::Settings;
pub(super) use self::settings::{CLOUD, REMOTE};
pub use self::variables::{Rank, VariableSource, VariableSources};
pub use self::workspace::Workspace;
use crate::{FindHost, Result};

/// The host where the configuration names none.
pub const DEFAULT_HOST: &str = "app.terraform.io";

/// The workspaces of one organization that a configuration uses. Reaches nothing until it is used.
#[derive(Clone)]
pub struct Cloud {
    settings: Arc<Settings>,
    find_host: FindHost,
    api: Arc<OnceLock<Result<Api>>>,
}

impl Cloud {
    fn new(settings: Settings) -> Self {
        let find_host = |_: &Context, host: &str| {
            Err(Diagnostic::error("Cannot reach the server", format!("{host} is not known here.")))
        };
        Self { settings: Arc::new(settings), find_host, api: Arc::default() }
    }

    fn api(&self) -> Result<&Api> {
        let Settings { context, host, token, .. } = &*self.settings;
        let connect = || Api::new(context, host, &(self.find_host)(context, host)?, token.as_deref());
        self.api.get_or_init(connect).as_ref().map_err(Clone::clone)
    }

    /// A path under the organization's.
    fn in_organization(&self, rest: &str) -> String {
        format!("organizations/{}/{rest}", oxisol_net::urls::escape(&self.settings.organization))
    }
}

/// Refuses what would be more than a host and a port in a URL.
pub fn check_host_name(name: &str) -> Result<String> {
    let is_plain =
        !name.contains(['/', '\\', '@', '?', '#']) && oxisol_net::urls::Url::parse(&format!("https://{name}")).is_ok();
    let invalid = || Diagnostic::error("Invalid host name", format!("{name:?} cannot name a host."));
    let name = name.strip_suffix(":443").unwrap_or(name).to_lowercase();
    is_plain
        .then_some(name)
        .ok_or_else(|| invalid().hint("write it as in example.com or localhost:8443, with no scheme"))
}
