//! GET requests, with redirects, retries, limits on size, and progress bars.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use oxisol_context::Context;
use oxisol_net::{
    Backoff, Client, Download, Options, Request, Retries, Unreachable, block_on, is_transient_status, urls,
};
use oxisol_syntax::Diagnostic;
use serde::de::DeserializeOwned;
use url::Url;

use super::{Network, credentials, oci};
use crate::files::failure;
use crate::modules::source::without_secrets;
use crate::oci_repository::Repository;
use crate::{Result, archive};

const MAX_REDIRECTS: usize = 10;
const MAX_DOCUMENT_BYTES: u64 = 64 << 20;
const RETRIES: u32 = 3;
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How many seconds a server may be silent.
const TIMEOUT: u32 = 60;
/// An OCI registry may refuse a configured access token before it accepts a renewed one.
const MAX_CHALLENGES: usize = 2;
pub(super) const DOWNLOAD_RETRY_VARIABLE: &str = "TF_PROVIDER_DOWNLOAD_RETRY";

/// What a request is sent to, which decides its credentials. They go only to the origin that is asked first.
#[derive(Clone, Copy)]
pub(super) enum Service<'a> {
    /// Any server. It gets only the login in its URL or in `.netrc`.
    Web,
    /// A registry or a network mirror, which gets the token of this host.
    Registry(&'a str),
    Oci {
        repository: &'a Repository,
        /// The media types that the answer may have.
        accept: &'static str,
    },
}

pub(super) struct Document {
    /// After any redirects. Relative URLs in the document start from here.
    pub(super) url: Url,
    /// The `X-Terraform-Get` header.
    pub(super) referral: Option<String>,
    /// The `Link` header.
    pub(super) link: Option<String>,
    /// The `Docker-Content-Digest` header.
    pub(super) digest: Option<String>,
    pub(super) body: Vec<u8>,
}

impl Document {
    pub(super) fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(&self.body)
            .map_err(|error| self.invalid(&format!("is not the JSON that belongs there: {error}")))
    }

    pub(super) fn invalid(&self, why: &str) -> Diagnostic {
        Diagnostic::error("Unexpected answer", format!("The answer from {} {why}.", shown(&self.url)))
    }

    pub(super) fn resolve(&self, reference: &str) -> Result<Url> {
        let url = self.url.join(reference).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.ok_or_else(|| self.invalid(&format!("names {:?}, which is not a web address", without_secrets(reference))))
    }
}

pub(super) enum Failure {
    /// Worth another attempt, perhaps after a pause that the server asked for.
    Transient(Diagnostic, Option<Duration>),
    Final(Diagnostic),
}

impl From<Diagnostic> for Failure {
    fn from(error: Diagnostic) -> Self {
        Self::Final(error)
    }
}

pub(super) fn client(context: &Context) -> Client {
    let mut options = Options::new(context);
    options.silence_timeout = Duration::from_secs(number(context, "TF_REGISTRY_CLIENT_TIMEOUT", TIMEOUT).into());
    Client::new(options)
}

/// Waits for one step of a download from `url`.
fn wait_for<T>(url: &Url, step: impl Future<Output = Result<T, Unreachable>>) -> Result<T, Failure> {
    block_on(async { step.await.map_err(|error| Failure::Transient(cannot_download(url, error.reason), None)) })
}

pub(super) fn shown(url: &Url) -> String {
    without_secrets(url.as_str())
}

pub(super) fn parse_url(text: &str) -> Result<Url> {
    Url::parse(text).map_err(|error| Diagnostic::error("Invalid URL", format!("{}: {error}.", without_secrets(text))))
}

fn cannot_download(url: &Url, why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("Cannot download", format!("{}: {why}.", shown(url)))
}

pub(super) fn not_found(url: &Url) -> Diagnostic {
    cannot_download(url, "the server has no such thing (404)")
}

fn number(context: &Context, name: &str, default: u32) -> u32 {
    context.variable(name).and_then(|text| text.parse().ok()).unwrap_or(default)
}

/// Repeats `attempt` while it fails in a way that may pass, as often as `variable` allows.
pub(super) fn with_retries<T>(
    context: &Context,
    variable: &str,
    attempt: impl Fn() -> Result<T, Failure>,
) -> Result<T> {
    let count = number(context, variable, RETRIES);
    let mut backoff = Backoff::new(Retries { count, longest_pause: LONGEST_PAUSE, ..Retries::default() });
    loop {
        match attempt() {
            Ok(found) => return Ok(found),
            Err(Failure::Final(error)) => return Err(error),
            Err(Failure::Transient(error, asked)) => {
                let Some(pause) = backoff.next_pause(asked) else { return Err(error) };
                log::debug!("trying again: {}", error.detail);
                thread::sleep(pause);
            }
        }
    }
}

impl Network<'_> {
    /// `None` if the server has no such document.
    pub(super) fn document(&self, url: &Url, service: Service<'_>) -> Result<Option<Document>> {
        self.get(url, service, "TF_REGISTRY_DISCOVERY_RETRY", |url, download| {
            let mut body = Vec::new();
            let [referral, link, digest] = ["x-terraform-get", "link", "docker-content-digest"]
                .map(|name| download.header(name).map(str::to_owned));
            transfer(&url, download, MAX_DOCUMENT_BYTES, |bytes| {
                body.extend(bytes);
                Ok(())
            })?;
            Ok(Document { url, referral, link, digest, body })
        })
    }

    pub(crate) fn download(&self, url: &str, title: &str, path: &Path) -> Result<()> {
        self.download_from(url, Service::Web, title, path)
    }

    pub(super) fn download_from(&self, url: &str, service: Service<'_>, title: &str, path: &Path) -> Result<()> {
        let url = parse_url(url)?;
        let unwritable = failure("Cannot save the download", path.display());
        let saved = self.get(&url, service, DOWNLOAD_RETRY_VARIABLE, |url, download| {
            let failed = |error| Failure::Final(unwritable(error));
            let mut file = BufWriter::new(File::create(path).map_err(failed)?);
            let bar = self.bar(title, download.header("content-length").and_then(|text| text.parse().ok()));
            transfer(&url, download, archive::MAX_BYTES, |bytes| {
                bar.inc(bytes.len() as u64);
                file.write_all(bytes).map_err(&unwritable)
            })?;
            file.flush().map_err(failed)
        })?;
        saved.ok_or_else(|| not_found(&url))
    }

    /// Shown only on a terminal.
    fn bar(&self, title: &str, length: Option<u64>) -> ProgressBar {
        let template =
            if length.is_some() { "{msg:40} {bar:24} {bytes:>10} of {total_bytes}" } else { "{msg:40} {bytes}" };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = self.bars.add(ProgressBar::new(length.unwrap_or_default()));
        bar.with_style(style).with_message(title.to_owned()).with_finish(ProgressFinish::AndClear)
    }

    /// A download that breaks off is repeated as a whole, so `read` may be called more than once.
    fn get<T>(
        &self,
        url: &Url,
        service: Service<'_>,
        retry_variable: &str,
        read: impl Fn(Url, Download) -> Result<T, Failure>,
    ) -> Result<Option<T>> {
        with_retries(self.context, retry_variable, || match self.open(url, service)? {
            Some((url, download)) => read(url, download).map(Some),
            None => Ok(None),
        })
    }

    /// Follows redirects, and gives the URL that answered. `None` if there is nothing there.
    fn open(&self, first: &Url, service: Service<'_>) -> Result<Option<(Url, Download)>, Failure> {
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            // Another host may have a login of its own.
            let asked = if url.origin() == first.origin() { service } else { Service::Web };
            let download = self.send(&url, asked)?;
            let status = download.status();
            let refusal = cannot_download(&url, format!("the server answered {status}"));
            match (status, download.header("location")) {
                (200..=299, _) => return Ok(Some((url, download))),
                (404, _) => return Ok(None),
                (301..=303 | 307 | 308, Some(location)) => {
                    let next = url.join(location).ok().filter(|next| ["https", url.scheme()].contains(&next.scheme()));
                    url = next.ok_or_else(|| cannot_download(&url, "it redirects away from HTTPS"))?;
                }
                (401 | 403, _) => return Err(refusal.hint(self.login_hint(service)?).into()),
                _ if is_transient_status(status) => return Err(Failure::Transient(refusal, download.retry_after())),
                _ => return Err(refusal.into()),
            }
        }
        Err(cannot_download(first, "it redirects again and again").into())
    }

    /// Sends one request with the service's credentials, and again if an OCI registry asks for others.
    fn send(&self, url: &Url, service: Service<'_>) -> Result<Download, Failure> {
        let send = |accept: &str, authorization: &Option<String>| {
            let mut request = Request::new("GET", urls::without_login(url)).header("accept", accept);
            if let Some(authorization) = authorization {
                request = request.header("authorization", authorization);
            }
            log::debug!("GET {}", shown(url));
            wait_for(url, self.client.open(&request))
        };
        match service {
            Service::Web => send("*/*", &credentials::basic(self.context, url)),
            Service::Registry(host) => {
                let bearer = self.token(host)?.map(|token| format!("Bearer {token}"));
                send("*/*", &bearer.or_else(|| credentials::basic(self.context, url)))
            }
            Service::Oci { repository, accept } => {
                let mut authorization = self.oci_logins.header(repository);
                for _ in 0..MAX_CHALLENGES {
                    let download = send(accept, &authorization)?;
                    let challenge = match download.header("www-authenticate") {
                        Some(challenge) if download.status() == 401 => challenge,
                        _ => return Ok(download),
                    };
                    authorization = self.answer_challenge(repository, challenge, authorization.as_deref())?;
                    if authorization.is_none() {
                        return Ok(download);
                    }
                }
                send(accept, &authorization)
            }
        }
    }

    fn login_hint(&self, service: Service<'_>) -> Result<String> {
        Ok(match service {
            Service::Web => credentials::hint(None, false),
            Service::Registry(host) => credentials::hint(Some(host), self.token(host)?.is_some()),
            Service::Oci { repository, .. } => oci::hint(repository),
        })
    }
}

/// Hands the body to `keep`, part by part.
fn transfer(
    url: &Url,
    mut download: Download,
    limit: u64,
    mut keep: impl FnMut(&[u8]) -> Result<()>,
) -> Result<(), Failure> {
    let too_large = || Failure::Final(cannot_download(url, format!("it is larger than {} MiB", limit >> 20)));
    if download.header("content-length").and_then(|text| text.parse::<u64>().ok()).is_some_and(|length| length > limit)
    {
        return Err(too_large());
    }
    let mut total = 0;
    while let Some(bytes) = wait_for(url, download.chunk())? {
        total += bytes.len() as u64;
        if total > limit {
            return Err(too_large());
        }
        keep(&bytes)?;
    }
    Ok(())
}
