//! Tokens for registries and mirrors, and passwords for plain web servers.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use oxisol_context::Context;
use oxisol_net::basic_authorization;
use oxisol_net::urls::unescape;
use oxisol_syntax::Diagnostic;
use url::Url;

use super::Network;
use crate::cli_config::host_key;
use crate::{Platform, Result, files};

pub(super) const HELPER_FAILED: &str = "The credentials helper failed";

impl Network<'_> {
    /// From `TF_TOKEN_`, a `credentials` block or the helper, in that order.
    pub(super) fn token(&self, host: &str) -> Result<Option<String>> {
        self.tokens.get(host, || {
            let configured = || self.config.tokens.get(host).map(|token| token.0.as_str());
            let token = match self.token_from_environment(host).or_else(configured) {
                Some(token) => Some(token.to_owned()),
                None => self.ask_helper(host)?,
            };
            Ok(token.map(|token| token.trim().to_owned()))
        })
    }

    /// A variable's name may spell a dot as `_`, and a dash as `__`.
    fn token_from_environment(&self, host: &str) -> Option<&str> {
        for (name, _) in self.context.variables() {
            if let Some(name) = name.to_str()
                && let Some(spelt) = name.strip_prefix("TF_TOKEN_")
                && ascii(&spelt.replace("__", "-").replace('_', ".")) == ascii(host)
                && let Some(token) = self.context.non_empty_variable(name)
            {
                return Some(token);
            }
        }
        None
    }

    fn ask_helper(&self, host: &str) -> Result<Option<String>> {
        let Some(printed) = self.run_helper("get", host, "")? else { return Ok(None) };
        let answer = serde_json::from_slice::<serde_json::Value>(&printed);
        let answer =
            answer.map_err(|_| Diagnostic::error(HELPER_FAILED, format!("It did not print JSON for {host}.")))?;
        Ok(answer["token"].as_str().map(str::to_owned))
    }

    /// What the helper printed. `None` where there is no helper.
    pub(super) fn run_helper(&self, verb: &str, host: &str, input: &str) -> Result<Option<Vec<u8>>> {
        let Some((name, arguments)) = &self.config.helper else { return Ok(None) };
        let failed = |why: &str| Diagnostic::error(HELPER_FAILED, format!("{name}, asked about {host}: {why}"));
        let program = format!("terraform-credentials-{name}");
        let path = self
            .find_helper(&program)
            .ok_or_else(|| failed("it is not installed.").hint(format!("put {program} in ~/.terraform.d/plugins")))?;
        let mut command = self.context.command(path);
        command.args(arguments).args([verb, host]);
        let output = output_with_input(command, input).map_err(|error| failed(&format!("{error}.")))?;
        if !output.status.success() {
            return Err(failed(&format!("{}.\n{}", output.status, String::from_utf8_lossy(&output.stderr).trim())));
        }
        Ok(Some(output.stdout))
    }

    /// Not in the project's own plugin folder, which holds what others wrote.
    fn find_helper(&self, program: &str) -> Option<PathBuf> {
        let roots = self.config.plugin_folders.iter().filter(|folder| folder.is_absolute());
        roots.flat_map(|root| [root.clone(), root.join(Platform::current().to_string())]).find_map(|folder| {
            let fits = |name: &String| {
                name.strip_prefix(program).is_some_and(|rest| rest.is_empty() || rest.starts_with("_v"))
            };
            files::names(&folder).ok()?.into_iter().rfind(fits).map(|name| folder.join(name))
        })
    }
}

pub(super) fn output_with_input(mut command: Command, input: &str) -> io::Result<Output> {
    let mut helper = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    if let Some(mut stdin) = helper.stdin.take() {
        // It need not read its input. Its status tells whether it failed.
        let _ = stdin.write_all(input.as_bytes());
    }
    helper.wait_with_output()
}

/// A variable's name spells an international host in Punycode.
fn ascii(host: &str) -> String {
    url::Host::parse(host).map_or_else(|_| host_key(host), |host| host.to_string())
}

pub(super) fn hint(host: Option<&str>, has_token: bool) -> String {
    match host {
        Some(host) if has_token => format!("the token for {host} was refused; it may have expired"),
        Some(host) if host.contains(':') => {
            format!("add credentials \"{host}\" {{ token = \"...\" }} to ~/.terraformrc")
        }
        Some(host) => format!("put a token in TF_TOKEN_{}", host.replace('-', "__").replace('.', "_")),
        None => "a login for this server can go in ~/.netrc".into(),
    }
}

/// The `Authorization` header for the login in the URL, or else in `.netrc`.
pub(super) fn basic(context: &Context, url: &Url) -> Option<String> {
    if !url.username().is_empty() || url.password().is_some() {
        return Some(basic_authorization(&unescape(url.username()), &unescape(url.password().unwrap_or_default())));
    }
    let path = match context.non_empty_variable("NETRC") {
        Some(path) => context.resolve(path),
        None => context.resolve(context.home()?).join(".netrc"),
    };
    let text = fs::read_to_string(path).ok()?;
    let (user, password) = netrc_login(&text, url.authority()).or_else(|| netrc_login(&text, url.host_str()?))?;
    Some(basic_authorization(user, password))
}

/// A `default` entry is passed over, since any module could then have it sent anywhere.
fn netrc_login<'a>(text: &'a str, host: &str) -> Option<(&'a str, &'a str)> {
    let mut words = text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(str::split_whitespace);
    let mut is_wanted = false;
    let mut login = "";
    let mut password = None;
    while let Some(word) = words.next() {
        match word {
            "machine" | "default" if is_wanted => break,
            "machine" => is_wanted = words.next()?.eq_ignore_ascii_case(host),
            "login" if is_wanted => login = words.next()?,
            "password" if is_wanted => password = words.next(),
            // The value is skipped, since it may itself be a keyword.
            "login" | "password" | "account" => {
                words.next();
            }
            _ => {}
        }
    }
    Some((login, password?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn netrc_gives_only_the_named_machine() {
        let text = "# machine c\nmachine a login one password machine\r\nmachine B\n  password two\n  login me\ndefault login x password y";
        assert_eq!(
            ["a", "b", "c"].map(|host| netrc_login(text, host)),
            [Some(("one", "machine")), Some(("me", "two")), None]
        );
    }
}
