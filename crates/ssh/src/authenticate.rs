//! Logging in: with the private key, then the password, then the agent's keys.

use std::path::Path;
use std::sync::Arc;

use russh::client::{Handle, KeyboardInteractiveAuthResponse};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Certificate, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey, decode_secret_key};

use crate::connect::Client;
use crate::{Agent, Error, Host};

type Session = Handle<Client>;
/// Whether the host let the user in.
type Attempt = Result<bool, Box<dyn std::error::Error>>;

/// A host that keeps asking is not asking for the password.
const ROUNDS_OF_QUESTIONS: usize = 4;

pub(crate) struct Credentials<'a> {
    user: &'a str,
    key: Option<Arc<PrivateKey>>,
    certificate: Option<Certificate>,
    password: Option<&'a str>,
    agent: Option<&'a Agent>,
}

impl<'a> Credentials<'a> {
    pub(crate) fn new(host: &'a Host, agent: Option<&'a Agent>, prefix: &str) -> Result<Self, Error> {
        let invalid = |problem: &str| Error::new(format!("The {prefix}{problem}."), "");
        let key = host.private_key.as_deref().map(decode_key).transpose().map_err(invalid)?;
        let mut certificate = None;
        // Without a private key, a certificate is of no use and is not looked at.
        if let Some(key) = &key
            && let Some(text) = &host.certificate
        {
            let decoded = Certificate::from_openssh(text.trim())
                .map_err(|_| invalid("certificate is not an OpenSSH certificate"))?;
            if decoded.public_key() != key.public_key().key_data() {
                return Err(invalid("certificate is for another private key"));
            }
            certificate = Some(decoded);
        }
        Ok(Self { user: &host.user, key: key.map(Arc::new), certificate, password: host.password.as_deref(), agent })
    }

    pub(crate) async fn present(&self, session: &mut Session) -> Result<(), String> {
        if self.try_each(session).await.map_err(|error| error.to_string())? {
            return Ok(());
        }
        let mut offered = Vec::new();
        if self.certificate.is_some() {
            offered.push("the certificate");
        } else if self.key.is_some() {
            offered.push("the private key");
        }
        if self.password.is_some() {
            offered.push("the password");
        }
        if self.agent.is_some() {
            offered.push("the agent's keys");
        }
        if offered.is_empty() {
            return Err("there is no private key, password or agent".to_owned());
        }
        Err(format!("the host refused {}", offered.join(" and ")))
    }

    async fn try_each(&self, session: &mut Session) -> Attempt {
        Ok(session.authenticate_none(self.user).await?.success()
            || self.try_key(session).await?
            || self.try_password(session).await?
            || self.try_agent(session).await?)
    }

    async fn try_key(&self, session: &mut Session) -> Attempt {
        let Some(key) = &self.key else { return Ok(false) };
        let key = PrivateKeyWithHashAlg::new(key.clone(), hash_for(key.public_key(), session).await?);
        let result = match &self.certificate {
            Some(certificate) => session.authenticate_openssh_cert(self.user, key, certificate.clone()).await?,
            None => session.authenticate_publickey(self.user, key).await?,
        };
        Ok(result.success())
    }

    async fn try_password(&self, session: &mut Session) -> Attempt {
        let Some(password) = self.password else { return Ok(false) };
        if session.authenticate_password(self.user, password).await?.success() {
            return Ok(true);
        }
        // Hosts that use PAM often take a password only as the answer to a question.
        let mut reply = session.authenticate_keyboard_interactive_start(self.user, None).await?;
        for _ in 0..ROUNDS_OF_QUESTIONS {
            let KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } = reply else { break };
            reply = session.authenticate_keyboard_interactive_respond(vec![password.to_owned(); prompts.len()]).await?;
        }
        Ok(matches!(reply, KeyboardInteractiveAuthResponse::Success))
    }

    async fn try_agent(&self, session: &mut Session) -> Attempt {
        let Some(agent) = self.agent else { return Ok(false) };
        let client = AgentClient::connect_uds(&agent.socket).await;
        let mut client = client.map_err(|error| format!("the agent at SSH_AUTH_SOCK cannot be reached: {error}"))?;
        let mut identities = client.request_identities().await?;
        // Hosts hang up after a few refused keys, so the order matters.
        if let Some(wanted) = &agent.identity {
            let name = &*wanted.written.to_string_lossy();
            let named = key_in_file(&wanted.absolute);
            identities.sort_by_key(|identity| {
                let is_in_file = named.as_ref().is_some_and(|key| key.key_data() == identity.public_key().key_data());
                (!is_in_file, identity.comment() != name, !identity.comment().ends_with(name))
            });
        }
        for identity in identities {
            let hash = hash_for(&identity.public_key(), session).await?;
            let result = match identity {
                AgentIdentity::PublicKey { key, .. } => {
                    session.authenticate_publickey_with(self.user, key, hash, &mut client).await?
                }
                AgentIdentity::Certificate { certificate, .. } => {
                    session.authenticate_certificate_with(self.user, certificate, hash, &mut client).await?
                }
            };
            if result.success() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// RSA signs with the best hash that the host names. One that names none is old enough to need SHA-1.
async fn hash_for(key: &PublicKey, session: &Session) -> Result<Option<HashAlg>, russh::Error> {
    if key.algorithm().is_rsa() { Ok(session.best_supported_rsa_hash().await?.flatten()) } else { Ok(None) }
}

fn decode_key(text: &str) -> Result<PrivateKey, &'static str> {
    const LOCKED: &str = "private_key has a passphrase. Add the key to an SSH agent, and leave the argument out";
    // Keys that were pasted into a heredoc or a secret store often carry spaces.
    let text = text.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    decode_secret_key(&text, None).map_err(|error| match error {
        russh::keys::Error::KeyIsEncrypted => LOCKED,
        _ if text.contains("ENCRYPTED") => LOCKED,
        _ if !text.contains("PRIVATE KEY") => {
            "private_key is not the text of a private key. To read one, use file(path)"
        }
        _ => "private_key cannot be decoded as an Ed25519, ECDSA or RSA key",
    })
}

/// The public half of the key that is at `path`, or beside it.
fn key_in_file(path: &Path) -> Option<PublicKey> {
    let read = |path: &Path| {
        let text = std::fs::read_to_string(path).ok()?;
        PublicKey::from_openssh(text.trim()).ok().or_else(|| Some(decode_key(&text).ok()?.public_key().clone()))
    };
    read(path).or_else(|| read(&path.with_added_extension("pub")))
}
