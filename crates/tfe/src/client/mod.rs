//! The client.

mod api;
mod archive;
mod checks;
mod log;
mod oauth;
mod organization;
mod pace;
mod run;
mod state;
mod variables;
mod workspace;

use oxisol_net::urls::Url;
use oxisol_syntax::Diagnostic;

pub use self::checks::{FailedCheck, PolicyReport};
pub use self::log::Log;
pub use self::oauth::{Authorization, user_of};
pub use self::organization::{Organization, WorkspaceFilter};
pub use self::pace::Pace;
pub use self::run::{Run, RunOptions, RunStage};
pub use self::state::Lock;
pub use self::workspace::{Tags, Workspace};
use crate::Result;

/// The host where the configuration names none.
pub const DEFAULT_HOST: &str = "app.terraform.io";

/// Refuses what would be more than a host and a port in a URL. Gives the form in which names are compared.
pub fn check_host_name(name: &str) -> Result<String> {
    if name.contains(['/', '\\', '@', '?', '#']) || Url::parse(&format!("https://{name}")).is_err() {
        let error = Diagnostic::error("Invalid hostname", format!("{name:?} cannot name a host."));
        return Err(error.hint("write it as in example.com or localhost:8443, with no scheme"));
    }
    Ok(name.strip_suffix(":443").unwrap_or(name).to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_name_is_only_a_host_and_a_port() {
        assert_eq!(check_host_name("Example.test:443").unwrap(), "example.test");
        for name in ["", "https://example.test", "a.test/b", "a.test@b.test", "a.test:x", "a b"] {
            assert!(check_host_name(name).is_err(), "{name}");
        }
    }
}
