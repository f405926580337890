//! Reaching a host: through a proxy and a bastion, again and again until it is up.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use russh::client::{ChannelOpenHandle, Config, Handle, Handler, Msg, Session};
use russh::keys::PublicKeyOrCertificate;
use russh::{Channel, Disconnect, Preferred, kex};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, UnixStream};
use tokio::time::{sleep, timeout};

use crate::authenticate::Credentials;
use crate::host_key::TrustedKey;
use crate::job::{Updates, tell};
use crate::{Agent, Error, Host, Platform, Target, Update, proxy};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A machine that is booting may drop packets, or accept a connection and say nothing.
const DIAL_LIMIT: Duration = Duration::from_secs(15);
/// OpenSSH's own limit for logging in, which leaves time to unlock an agent.
const ATTEMPT_LIMIT: Duration = Duration::from_secs(120);
/// A host that answers no keep-alive for two minutes counts as lost.
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_secs(5);
const KEEP_ALIVES_MISSED: usize = 24;
const DISCONNECT_LIMIT: Duration = Duration::from_secs(1);

pub(crate) struct Connection {
    pub session: Handle<Client>,
    pub platform: Platform,
    pub forwards_agent: bool,
    bastion: Option<Handle<Client>>,
}

impl Connection {
    /// Refused keys are retried too: a new machine often starts its SSH server before it has its keys.
    pub(crate) async fn open(target: &Target, updates: &Updates) -> Result<Self, Error> {
        let agent = target.agent.as_ref();
        let host = Hop::new(&target.host, agent, "")?;
        let bastion = target.bastion.as_ref().map(|bastion| Hop::new(bastion, agent, "bastion_")).transpose()?;
        let silence = || format!("{} did not answer.", host.address());
        let mut reason = silence();
        let attempts = async {
            let mut pause = FIRST_PAUSE;
            loop {
                reason = match timeout(ATTEMPT_LIMIT, Self::attempt(target, &host, bastion.as_ref())).await {
                    Ok(Ok(connection)) => return connection,
                    Ok(Err(reason)) => reason,
                    Err(_) => silence(),
                };
                tell(updates, Update::Retrying(reason.clone())).await;
                sleep(pause).await;
                pause = LONGEST_PAUSE.min(pause * 2);
            }
        };
        let Ok(connection) = timeout(target.timeout, attempts).await else {
            return Err(Error::new("No SSH connection was made before the timeout.", reason));
        };
        tell(updates, Update::Connected).await;
        Ok(connection)
    }

    async fn attempt(target: &Target, host: &Hop<'_>, bastion: Option<&Hop<'_>>) -> Result<Self, String> {
        let first = bastion.unwrap_or(host);
        let stream = timeout(DIAL_LIMIT, dial(target, first)).await;
        let stream = stream.map_err(|_| format!("{} did not answer.", first.address()))??;
        let forwarded = target.agent.as_ref().map(|agent| agent.socket.clone());
        let forwards_agent = forwarded.is_some();
        let (session, bastion) = match bastion {
            None => (host.log_in(stream, forwarded).await?, None),
            Some(bastion) => {
                let outer = bastion.log_in(stream, None).await?;
                let tunnel = outer.channel_open_direct_tcpip(&host.host.name, host.host.port.into(), "0.0.0.0", 0);
                let tunnel =
                    tunnel.await.map_err(|error| format!("The bastion cannot reach {}: {error}.", host.address()))?;
                (host.log_in(tunnel.into_stream(), forwarded).await?, Some(outer))
            }
        };
        Ok(Self { session, platform: target.platform, forwards_agent, bastion })
    }

    /// Saying goodbye keeps errors out of the server's log. The job's result does not depend on it.
    pub(crate) async fn close(self) {
        for session in std::iter::once(self.session).chain(self.bastion) {
            let disconnect = async {
                session.disconnect(Disconnect::ByApplication, "", "").await?;
                session.await
            };
            drop(timeout(DISCONNECT_LIMIT, disconnect).await);
        }
    }
}

async fn dial(target: &Target, hop: &Hop<'_>) -> Result<TcpStream, String> {
    let stream = match &target.proxy {
        Some(proxy) => proxy::tunnel(proxy, &hop.host.name, hop.host.port).await.map_err(|error| {
            format!(
                "{} cannot be reached through the proxy {}: {error}.",
                hop.address(),
                address(&proxy.host, proxy.port)
            )
        })?,
        None => TcpStream::connect((hop.host.name.as_str(), hop.host.port))
            .await
            .map_err(|error| format!("{} cannot be reached: {error}.", hop.address()))?,
    };
    stream.set_nodelay(true).map_err(|error| error.to_string())?;
    Ok(stream)
}

pub(crate) fn address(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// A machine on the way, with its keys decoded.
struct Hop<'a> {
    host: &'a Host,
    credentials: Credentials<'a>,
    trusted: Option<TrustedKey>,
    /// What the names of this machine's arguments start with.
    prefix: &'static str,
}

impl<'a> Hop<'a> {
    fn new(host: &'a Host, agent: Option<&'a Agent>, prefix: &'static str) -> Result<Self, Error> {
        let trusted =
            host.host_key.as_deref().map(|key| TrustedKey::parse(key, &host.name)).transpose().map_err(|_| {
                Error::new(format!("The {prefix}host_key is not a public key, such as \"ssh-ed25519 AAAA...\"."), "")
            })?;
        Ok(Self { host, credentials: Credentials::new(host, agent, prefix)?, trusted, prefix })
    }

    fn address(&self) -> String {
        address(&self.host.name, self.host.port)
    }

    async fn log_in(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        agent: Option<PathBuf>,
    ) -> Result<Handle<Client>, String> {
        let mut preferred = Preferred::default();
        // Hosts in FIPS mode offer only these.
        preferred.kex.to_mut().extend([kex::ECDH_SHA2_NISTP256, kex::ECDH_SHA2_NISTP384, kex::ECDH_SHA2_NISTP521]);
        if let Some(trusted) = &self.trusted {
            trusted.ask_for(&mut preferred);
        }
        let mut config = Config::default();
        config.preferred = preferred;
        config.keepalive_interval = Some(KEEP_ALIVE_INTERVAL);
        config.keepalive_max = KEEP_ALIVES_MISSED;
        let address = self.address();
        let client = Client { trusted: self.trusted.clone(), agent };
        let mut session = match russh::client::connect_stream(Arc::new(config), stream, client).await {
            Ok(session) => session,
            Err(russh::Error::UnknownKey) => {
                return Err(format!("The key of {address} does not match {}host_key.", self.prefix));
            }
            Err(error) => return Err(format!("The SSH handshake with {address} failed: {error}.")),
        };
        match self.credentials.present(&mut session).await {
            Ok(()) => Ok(session),
            Err(reason) => Err(format!("Logging in to {address} as \"{}\" failed: {reason}.", self.host.user)),
        }
    }
}

pub(crate) struct Client {
    trusted: Option<TrustedKey>,
    /// The socket of the agent that this host may use.
    agent: Option<PathBuf>,
}

impl Handler for Client {
    type Error = russh::Error;

    async fn check_server_key(&mut self, presented: &PublicKeyOrCertificate) -> Result<bool, Self::Error> {
        Ok(self.trusted.as_ref().is_none_or(|trusted| trusted.accepts(presented)))
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        // Dropping the reply refuses the channel.
        if let Some(socket) = &self.agent
            && let Ok(mut agent) = UnixStream::connect(socket).await
        {
            tokio::spawn(async move {
                reply.accept().await;
                tokio::io::copy_bidirectional(&mut channel.into_stream(), &mut agent).await
            });
        }
        Ok(())
    }
}
