use std::process::{ExitCode, Stdio};

use oxisol_backend::Host;
use oxisol_install::{find_host, store_token};
use oxisol_project::Prompter;
use oxisol_syntax::Diagnostic;
use oxisol_tfe::{Authorization, DEFAULT_HOST, check_host_name, user_of};

use crate::ui::Ui;
use crate::{Result, cloud};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A workspace server or a registry, as a configuration names it.
    #[arg(value_name = "HOST", default_value = DEFAULT_HOST)]
    pub(super) host: String,
}

pub(crate) fn run(Arguments { host: name }: Arguments, ui: &mut Ui) -> Result<ExitCode> {
    let name = check_host_name(&name)?;
    let storage = "It is kept in the clear in credentials.tfrc.json, unless you have a credentials helper.";
    if !ui.confirm(&format!("Get a token for {name} through your browser?"), storage)? {
        return Err(Diagnostic::error("Not approved", "No token was asked for.").into());
    }
    let host = find_host(&ui.context, &name)?;
    let authorization = Authorization::start(&ui.context, &host)?;
    let is_server = host.services.keys().any(|service| service.starts_with("tfe.v2"));
    if authorization.is_none() && !is_server {
        let error = Diagnostic::error("Cannot log in", format!("{name} offers no way to get a token."));
        return Err(error
            .hint(format!("put one in ~/.terraformrc: credentials \"{name}\" {{ token = \"...\" }}"))
            .into());
    }
    let (token, user) = match authorization {
        Some(authorization) => {
            open_browser(ui, &authorization.url);
            (authorization.finish(|| ui.context.check_interrupt())?, None)
        }
        None => paste(ui, &name, &host)?,
    };
    let place = store_token(&ui.context, &name, &token)?;
    let user = user.map(|user| format!(" as {user}")).unwrap_or_default();
    cloud::say(ui, &format!("Success! Logged in to {name}{user}. The token is in {place}."));
    if is_server {
        let detail = "The server or an organization may limit how long this token lasts, whatever expiry you chose.";
        let warning = Diagnostic::warning("Token TTL policy", detail);
        ui.warn(warning.hint(format!("when it is refused, run `oxisol login {name}` again")));
    }
    if find_host(&ui.context, &name)?.token != Some(token) {
        let detail = "A TF_TOKEN_ variable or a `credentials` block wins over it, or TF_CLI_CONFIG_FILE hides it.";
        ui.warn(Diagnostic::warning("The new token is not the one in use", detail));
    }
    Ok(ExitCode::SUCCESS)
}

/// A token that the host accepts, and its user.
fn paste(ui: &Ui, name: &str, host: &Host) -> Result<(String, Option<String>)> {
    open_browser(ui, &format!("https://{name}/app/settings/tokens?source=terraform-login"));
    let answer = ui.ask(&format!("Token for {name}"), "Create one on that page, and paste it here.", true)?;
    let token = answer.map(|answer| answer.trim().to_owned()).filter(|token| !token.is_empty());
    let token = token.ok_or_else(|| Diagnostic::error("Cannot log in", "No token was given."))?;
    let user = user_of(&ui.context, name, host, &token)
        .map_err(|error| error.hint("check that you pasted the whole token"))?;
    Ok((token, user))
}

/// A machine with no browser is no error, since the address is shown too.
fn open_browser(ui: &Ui, url: &str) {
    ui.line(format_args!("If no browser opens, go to this address:\n  {url}\n"));
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let browser = ui.context.variable_os("BROWSER").filter(|name| !name.is_empty()).unwrap_or(opener.as_ref());
    let mut command = ui.context.command(browser);
    command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let _ = command.spawn();
}
