//! An organization's connections to hosts. Its owners make them, and any admin of a workspace may use them.

use jiff::Timestamp;
use oxisol_net::urls::parse_web_url;
use oxisol_vcs::{Credentials, GitHubApp, Host};
use serde::Deserialize;

use super::{repositories, webhooks};
use crate::App;
use crate::access::{Call, Within};
use crate::error::{Error, Result, ensure};
use crate::service::{assign, check_length, check_title};
use crate::store::{Connection, Page, Paged, Repository, ServiceProvider, new_id, sql};

#[derive(Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) struct Changes {
    pub(crate) name: Option<String>,
    pub(crate) service_provider: Option<ServiceProvider>,
    pub(crate) http_url: Option<String>,
    pub(crate) api_url: Option<String>,
    pub(crate) oauth_token_string: Option<String>,
    /// The id of a GitHub App.
    pub(crate) key: Option<String>,
    pub(crate) private_key: Option<String>,
    pub(crate) organization_scoped: Option<bool>,
}

impl ServiceProvider {
    pub(crate) fn display_name(self) -> &'static str {
        match self {
            Self::GitHub => "GitHub",
            Self::GitHubEnterprise => "GitHub Enterprise Server",
            Self::GitLab => "GitLab.com",
            Self::GitLabCommunity => "GitLab Community Edition",
            Self::GitLabEnterprise => "GitLab Enterprise Edition",
            Self::Gitea => "Gitea or Forgejo",
        }
    }

    fn usual_http_url(self) -> Option<String> {
        match self {
            Self::GitHub => Some("https://github.com".into()),
            Self::GitLab => Some("https://gitlab.com".into()),
            _ => None,
        }
    }

    fn usual_api_url(self, http_url: &str) -> String {
        match self.host() {
            Host::GitHub if self == Self::GitHub => http_url.replacen("://", "://api.", 1),
            Host::GitHub => format!("{http_url}/api/v3"),
            Host::GitLab => format!("{http_url}/api/v4"),
            Host::Gitea => format!("{http_url}/api/v1"),
        }
    }
}

/// The id under which the API shows a connection as an OAuth token.
pub(crate) fn token_id(connection_id: &str) -> String {
    connection_id.replacen("oc-", "ot-", 1)
}

pub(crate) fn id_of_token(token_id: &str) -> String {
    token_id.replacen("ot-", "oc-", 1)
}

impl Connection {
    /// The API reads a name that was never given as null.
    pub(crate) fn title(&self) -> &str {
        if self.name.is_empty() { self.provider.display_name() } else { &self.name }
    }

    pub(super) fn credentials(&self, app: &App) -> Result<Credentials> {
        let secret = String::from_utf8(app.keys.open(&self.id, &self.sealed_secret)?).map_err(Error::internal)?;
        let Some(app_id) = &self.app_id else { return Ok(Credentials::Token(secret)) };
        let refusal = || Error::invalid("The private key is not a GitHub App's, which starts BEGIN RSA PRIVATE KEY.");
        GitHubApp::new(app_id, &secret).map(Credentials::App).ok_or_else(refusal)
    }
}

/// Clients send what they do not use as empty.
fn filled(text: Option<String>) -> Option<String> {
    text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty())
}

fn checked_url(what: &str, text: &str) -> Result<String> {
    check_length(what, text, 1024)?;
    let url = parse_web_url(text).filter(|url| url.username().is_empty() && url.password().is_none());
    let is_plain = url.is_some_and(|url| url.query().is_none() && url.fragment().is_none());
    ensure(is_plain, &format!("{what} starts with https:// or http://, and has no login or query."))?;
    Ok(text.trim_end_matches('/').into())
}

impl Changes {
    fn apply(self, app: &App, connection: &mut Connection) -> Result<()> {
        ensure(self.organization_scoped != Some(false), "A connection serves all projects of its organization.")?;
        assign(&mut connection.name, self.name);
        check_title("A connection", connection.title())?;
        let secret = match (filled(self.oauth_token_string), filled(self.private_key)) {
            (Some(_), Some(_)) => return Err(Error::invalid("Give a token or a GitHub App's private key, not both.")),
            (None, None) => return Ok(()),
            (Some(token), None) => {
                ensure(token.bytes().all(|byte| byte.is_ascii_graphic()), "A token is one word.")?;
                connection.app_id = None;
                token
            }
            (None, Some(private_key)) => {
                ensure(connection.provider.host() == Host::GitHub, "Only a GitHub App has a private key.")?;
                connection.app_id = filled(self.key).or(connection.app_id.take());
                ensure(connection.app_id.is_some(), "A GitHub App needs its id, as key, beside its private key.")?;
                private_key
            }
        };
        check_length("A token or a key", &secret, 16 << 10)?;
        connection.sealed_secret = app.keys.seal(&connection.id, secret.as_bytes())?;
        connection.credentials(app).map(drop)
    }
}

pub(crate) async fn list(call: &Call, within: &Within, page: Page) -> Result<Paged<Connection>> {
    within.permissions.require_member()?;
    call.db().page(sql!("WHERE organization_id = ?", within.organization.id), "created_at, id", page).await
}

pub(crate) async fn get(call: &Call, id: &str) -> Result<(Connection, Within)> {
    let connection: Connection = call.db().get(id).await?;
    let within = call.organization(&connection.organization_id).await?;
    within.permissions.require_member()?;
    Ok((connection, within))
}

pub(crate) async fn create(call: &Call, within: &Within, mut changes: Changes) -> Result<Connection> {
    within.permissions.require_owner()?;
    let provider = changes.service_provider.ok_or_else(|| Error::invalid("A connection needs a service-provider."))?;
    let http_url = filled(changes.http_url.take()).or(provider.usual_http_url());
    let http_url = checked_url("The host's URL", &http_url.unwrap_or_default())?;
    let api_url = filled(changes.api_url.take()).unwrap_or_else(|| provider.usual_api_url(&http_url));
    let mut connection = Connection {
        id: new_id("oc"),
        organization_id: within.organization.id.clone(),
        name: String::new(),
        provider,
        http_url,
        api_url: checked_url("The API's URL", &api_url)?,
        app_id: None,
        sealed_secret: Vec::new(),
        created_at: Timestamp::now(),
    };
    changes.apply(&call.app, &mut connection)?;
    ensure(!connection.sealed_secret.is_empty(), "A connection needs a token, or a GitHub App's id and private key.")?;
    let transaction = call.db().begin().await?;
    transaction.insert(&connection).await?;
    call.commit(transaction, within.event("vcs_connection.create", &connection.id, connection.title())).await?;
    Ok(connection)
}

pub(crate) async fn update(call: &Call, id: &str, changes: Changes) -> Result<(Connection, Within)> {
    let (_, within) = get(call, id).await?;
    within.permissions.require_owner()?;
    let transaction = call.db().begin().await?;
    let mut connection: Connection = transaction.lock(id).await?;
    // Another address would get the stored token.
    let is_kept = |given: &Option<String>, url: &str| given.as_ref().is_none_or(|it| it.trim_end_matches('/') == url);
    let is_same_host =
        is_kept(&changes.http_url, &connection.http_url) && is_kept(&changes.api_url, &connection.api_url);
    ensure(is_same_host, "A connection's URLs cannot change. Make a new connection.")?;
    changes.apply(&call.app, &mut connection)?;
    transaction.update(&connection).await?;
    // What failed for the old credentials is tried again at once.
    let now = Timestamp::now();
    let again = sql!("UPDATE repositories SET poll_due_at = ?, webhook_due_at = ?", now, now);
    transaction.execute(again.then(sql!("WHERE connection_id = ?", id))).await?;
    call.commit(transaction, within.event("vcs_connection.update", id, connection.title())).await?;
    Ok((connection, within))
}

pub(crate) async fn delete(call: &Call, id: &str) -> Result<()> {
    let (connection, within) = get(call, id).await?;
    within.permissions.require_owner()?;
    let transaction = call.db().begin().await?;
    transaction.lock::<Connection>(id).await?;
    let unused: Vec<Repository> = transaction.all(sql!("WHERE connection_id = ?", id)).await?;
    for Repository { id, identifier, .. } in &unused {
        if repositories::is_used(&transaction, id).await? {
            return Err(Error::conflict(format!(
                "A workspace or a module still uses {identifier}. Disconnect it first."
            )));
        }
    }
    transaction.delete::<Connection>(id).await?;
    call.commit(transaction, within.event("vcs_connection.delete", id, connection.title())).await?;
    for repository in &unused {
        webhooks::remove(&*connection.open(&call.app, &repository.identifier)?, repository).await;
    }
    Ok(())
}
