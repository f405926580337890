//! GET requests, with redirects, retries, limits on size, and progress bars.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use oxisol_backend::download::{Download, Downloader};
use oxisol_syntax::Diagnostic;
use serde::de::DeserializeOwned;
use url::Url;

use super::{Network, credentials};
use crate::cli_config::variable;
use crate::files::failure;
use crate::modules::source::without_secrets;
use crate::{Result, archive};

const MAX_REDIRECTS: usize = 10;
const MAX_DOCUMENT_BYTES: u64 = 64 << 20;
const RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How many seconds a server may be silent.
const TIMEOUT: u32 = 60;

pub(super) struct Document {
    /// After any redirects. Relative URLs in the document start from here.
    pub(super) url: Url,
    /// The `X-Terraform-Get` header.
    pub(super) referral: Option<String>,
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

enum Failure {
    /// Worth another attempt, perhaps after a pause that the server asked for.
    Passing(Diagnostic, Option<Duration>),
    Final(Diagnostic),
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

fn number(name: &str, default: u32) -> u32 {
    variable(name).and_then(|text| text.parse().ok()).unwrap_or(default)
}

impl Network<'_> {
    /// `None` if the server has no such document. The request carries the token of `host`, if one is given.
    pub(super) fn document(&self, url: &Url, host: Option<&str>) -> Result<Option<Document>> {
        self.get(url, host, "TF_REGISTRY_DISCOVERY_RETRY", |url, download| {
            let mut body = Vec::new();
            let referral = download.header("x-terraform-get").map(str::to_owned);
            transfer(&url, download, MAX_DOCUMENT_BYTES, |bytes| {
                body.extend(bytes);
                Ok(())
            })?;
            Ok(Document { url, referral, body })
        })
    }

    pub(crate) fn download(&self, url: &str, title: &str, path: &Path) -> Result<()> {
        let url = parse_url(url)?;
        let unwritable = failure("Cannot save the download", path);
        let saved = self.get(&url, None, "TF_PROVIDER_DOWNLOAD_RETRY", |url, download| {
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

    fn get<T>(
        &self,
        url: &Url,
        host: Option<&str>,
        retry_variable: &str,
        read: impl Fn(Url, Download) -> Result<T, Failure>,
    ) -> Result<Option<T>> {
        let token = host.map(|host| self.token(host)).transpose()?.flatten();
        let (mut retries, mut pause) = (number(retry_variable, RETRIES), FIRST_PAUSE);
        loop {
            let opened = self.open(url, host, token.as_deref());
            match opened.and_then(|found| found.map(|(url, download)| read(url, download)).transpose()) {
                Ok(found) => return Ok(found),
                Err(Failure::Passing(error, asked)) if retries > 0 => {
                    log::debug!("trying again: {}", error.detail);
                    thread::sleep(asked.unwrap_or(pause).min(LONGEST_PAUSE));
                    (retries, pause) = (retries - 1, pause.saturating_mul(2));
                }
                Err(Failure::Passing(error, _) | Failure::Final(error)) => return Err(error),
            }
        }
    }

    fn open(&self, first: &Url, host: Option<&str>, token: Option<&str>) -> Result<Option<(Url, Download)>, Failure> {
        let timeout = || Duration::from_secs(number("TF_REGISTRY_CLIENT_TIMEOUT", TIMEOUT).into());
        let downloader = self.downloader.get_or_init(|| Downloader::new(timeout()));
        let mut url = first.clone();
        for _ in 0..=MAX_REDIRECTS {
            let bearer = token.filter(|_| url.origin() == first.origin()).map(|token| format!("Bearer {token}"));
            let authorization = bearer.or_else(|| credentials::basic(&url));
            let mut bare = url.clone();
            let _ = (bare.set_username(""), bare.set_password(None));
            log::debug!("GET {}", shown(&url));
            let download = downloader.get(bare.as_str(), authorization.as_deref());
            let download = download.map_err(|why| Failure::Passing(cannot_download(&url, why), None))?;
            let status = download.status();
            let refusal = cannot_download(&url, format!("the server answered {status}"));
            match (status, download.header("location")) {
                (200..=299, _) => return Ok(Some((url, download))),
                (404, _) => return Ok(None),
                (301..=303 | 307 | 308, Some(location)) => {
                    let next = url.join(location).ok().filter(|next| ["https", url.scheme()].contains(&next.scheme()));
                    url = next.ok_or_else(|| Failure::Final(cannot_download(&url, "it redirects away from HTTPS")))?;
                }
                (401 | 403, _) => return Err(Failure::Final(refusal.hint(credentials::hint(host, token.is_some())))),
                (408 | 429 | 500 | 502..=599, _) => {
                    let asked = download.header("retry-after").and_then(|text| text.parse().ok());
                    return Err(Failure::Passing(refusal, asked.map(Duration::from_secs)));
                }
                _ => return Err(Failure::Final(refusal)),
            }
        }
        Err(Failure::Final(cannot_download(first, "it redirects again and again")))
    }
}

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
    while let Some(bytes) = download.chunk().map_err(|why| Failure::Passing(cannot_download(url, why), None))? {
        total += bytes.len() as u64;
        if total > limit {
            return Err(too_large());
        }
        keep(&bytes).map_err(Failure::Final)?;
    }
    Ok(())
}
