//! `login` and `logout`.

use std::process::{Command, ExitCode, Stdio};

use oxisol_backend::Host;
use oxisol_backend::cloud::{Authorization, DEFAULT_HOST, check_host_name, user_of};
use oxisol_install::{find_host, forget_token, store_token};
use oxisol_syntax::Diagnostic;

use super::log::Printer;
use crate::ui::Ui;
use crate::{Result, signals};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A workspace server or a registry, as a configuration names it.
    #[arg(value_name = "HOST", default_value = DEFAULT_HOST)]
    host: String,
}

pub(crate) fn login(Arguments { host: name }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let name = check_host_name(&name)?;
    let storage = "It is kept in the clear in credentials.tfrc.json, unless you have a credentials helper.";
    if !ui.confirm(&format!("Get a token for {name} through your browser?"), storage)? {
        return Err(Diagnostic::error("Not approved", "No token was asked for.").into());
    }
    let host = find_host(&name)?;
    let authorization = Authorization::start(&host)?;
    let is_server = host.services.keys().any(|service| service.starts_with("tfe.v2"));
    if authorization.is_none() && !is_server {
        let error = Diagnostic::error("Cannot log in", format!("{name} offers no way to get a token."));
        return Err(error
            .hint(format!("put one in ~/.terraformrc: credentials \"{name}\" {{ token = \"...\" }}"))
            .into());
    }
    let (token, user) = match authorization {
        Some(authorization) => {
            open(ui, &authorization.url);
            (authorization.finish(signals::check)?, None)
        }
        None => paste(ui, &name, &host)?,
    };
    let place = store_token(&name, &token)?;
    let user = user.map(|user| format!(" as {user}")).unwrap_or_default();
    Printer::say(ui, &format!("Success! Logged in to {name}{user}. The token is in {place}."));
    if find_host(&name)?.token != Some(token) {
        let detail = "A TF_TOKEN_ variable or a `credentials` block wins over it, or TF_CLI_CONFIG_FILE hides it.";
        ui.warn(Diagnostic::warning("The new token is not the one in use", detail));
    }
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn logout(Arguments { host }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let host = check_host_name(&host)?;
    let [was_stored, remains] = forget_token(&host)?;
    ui.line(match was_stored {
        true => format!("Success! The token for {host} is removed here. It stays valid until you revoke it there."),
        false => format!("No token for {host} was stored."),
    });
    if remains {
        let detail = format!("A TF_TOKEN_ variable or a `credentials` block still gives one for {host}.");
        return Err(Diagnostic::error("A token remains", detail).hint("remove it there").into());
    }
    Ok(ExitCode::SUCCESS)
}

/// A token that the host accepts, and its user.
fn paste(ui: &Ui, name: &str, host: &Host) -> Result<(String, Option<String>)> {
    open(ui, &format!("https://{name}/app/settings/tokens?source=terraform-login"));
    let answer = ui.ask(&format!("Token for {name}"), "Create one on that page, and paste it here.", true)?;
    let token = answer.map(|answer| answer.trim().to_owned()).filter(|token| !token.is_empty());
    let token = token.ok_or_else(|| Diagnostic::error("Cannot log in", "No token was given."))?;
    let user = user_of(name, host, &token).map_err(|error| error.hint("check that you pasted the whole token"))?;
    Ok((token, user))
}

/// A machine with no browser is no error, since the address is shown too.
fn open(ui: &Ui, url: &str) {
    ui.line(format_args!("If no browser opens, go to this address:\n  {url}\n"));
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let browser = std::env::var_os("BROWSER").filter(|name| !name.is_empty()).unwrap_or(opener.into());
    let _ = Command::new(browser).arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
}
