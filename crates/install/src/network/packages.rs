//! Module packages: archives and referrals on the web, and the choice of the other ways to get one.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::Path;

use oxisol_syntax::Diagnostic;
use sha2::Digest;
use url::Url;

use super::http::{Document, Service, not_found, parse_url};
use super::{Network, buckets, git};
use crate::archive::Strays;
use crate::files::{Staging, failure};
use crate::modules::source::{HostedPackage, ModuleSource, split_prefix, split_query, without_secrets};
use crate::{Result, archive};

const FORMATS: [&str; 8] = ["zip", "tar.gz", "tgz", "tar.bz2", "tbz2", "tar.xz", "txz", "tar"];
/// The bytes with which a file of each format starts.
const SIGNATURES: [(&[u8], &str); 4] =
    [(b"PK", "zip"), (b"\x1f\x8b", "tar.gz"), (b"BZh", "tar.bz2"), (b"\xfd7zXZ", "tar.xz")];

/// A package's URL, from whose query the arguments that are meant for us are taken one by one.
pub(super) struct Request<'a> {
    pub(super) base: &'a str,
    /// As they were written, since a signed URL must not change.
    pairs: Vec<&'a str>,
}

impl<'a> Request<'a> {
    fn new(url: &'a str) -> Self {
        let (base, query) = split_query(url);
        Self { base, pairs: query.get(1..).unwrap_or_default().split('&').filter(|pair| !pair.is_empty()).collect() }
    }

    pub(super) fn take(&mut self, name: &str) -> Option<String> {
        let position = self.pairs.iter().position(|pair| pair.split('=').next() == Some(name))?;
        let (_, value) = url::form_urlencoded::parse(self.pairs.remove(position).as_bytes()).next()?;
        if value.is_empty() { None } else { Some(value.into()) }
    }

    pub(super) fn has_arguments(&self) -> bool {
        !self.pairs.is_empty()
    }

    pub(super) fn url(&self) -> String {
        if self.pairs.is_empty() { self.base.into() } else { format!("{}?{}", self.base, self.pairs.join("&")) }
    }

    pub(super) fn error(&self, why: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::error("Failed to download module", format!("{}: {why}", without_secrets(self.base)))
    }
}

impl Network<'_> {
    /// Makes the folder `target`, unless the server names another source instead.
    pub(crate) fn fetch_package(&self, url: &str, target: &Path) -> Result<Option<ModuleSource>> {
        let (prefix, url) = split_prefix(url);
        let mut request = Request::new(url);
        let kind = prefix.or(url.split("://").next()).unwrap_or_default();
        if kind == "git" {
            return git::clone(self.context, request, target).map(|()| None);
        }
        let staging = Staging::beside(target).map_err(failure("Cannot install the module", target.display()))?;
        let file = &staging.path;
        if kind == "oci" {
            self.download_oci_module(&mut request, file)?;
            return unpack("zip", file, target).map(|()| None).map_err(|error| request.error(format!("{error}.")));
        }
        let by_suffix =
            FORMATS.iter().find(|format| request.base.strip_suffix(*format).is_some_and(|it| it.ends_with('.')));
        let format = request.take("archive").or(by_suffix.map(|it| it.to_string())).filter(|format| format != "false");
        let checksum = request.take("checksum");
        match (kind, &format) {
            ("http" | "https", None) => return self.referral(request).map(Some),
            ("http" | "https", Some(_)) => self.download(&request.url(), &without_secrets(request.base), file)?,
            ("s3" | "gcs", None) => return buckets::folder(self.context, kind, request, target).map(|()| None),
            ("s3" | "gcs", Some(_)) => buckets::file(self.context, kind, &mut request, file)?,
            ("file", None) => return Err(request.error("there is no such folder.")),
            ("file", Some(_)) => {
                let copied = fs::copy(self.context.resolve(request.base.trim_start_matches("file://")), file);
                copied.map_err(|error| request.error(format!("{error}.")))?;
            }
            _ => {
                let error = request.error(format!("Oxisol cannot get modules by {kind:?}."));
                return Err(error.hint("use a registry, git, OCI, an archive over HTTPS, S3 or GCS"));
            }
        }
        let checked = checksum.map_or(Ok(()), |checksum| check(file, &checksum));
        let unpacked = checked.and_then(|()| unpack(&format.unwrap_or_default(), file, target));
        unpacked.map(|()| None).map_err(|error| request.error(format!("{error}.")))
    }

    /// Makes the folder `target`.
    pub(crate) fn fetch_hosted_package(&self, package: &HostedPackage, target: &Path) -> Result<()> {
        let staging = Staging::beside(target).map_err(failure("Cannot install the module", target.display()))?;
        let file = &staging.path;
        let service = package.token_host.as_deref().map_or(Service::Web, Service::Registry);
        self.download_from(&package.url, service, &without_secrets(&package.url), file)?;
        let unpacked = format_by_content(file).and_then(|format| unpack(format, file, target));
        unpacked.map_err(|error| Request::new(&package.url).error(format!("{error}.")))
    }

    fn referral(&self, mut request: Request<'_>) -> Result<ModuleSource> {
        request.pairs.push("terraform-get=1");
        let url = parse_url(&request.url())?;
        let document = self.document(&url, Service::Web)?.ok_or_else(|| not_found(&url))?;
        let location = document.referral.clone().or_else(|| meta_tag(&String::from_utf8_lossy(&document.body)));
        let location = location.ok_or_else(|| {
            let error = request.error("the server names no source in X-Terraform-Get.");
            error.hint("for an archive, add ?archive=zip or ?archive=tar.gz; for a repository, put git:: in front")
        })?;
        referred(&document, &location)
    }
}

/// The source that a server names, which may be relative to its answer.
pub(super) fn referred(document: &Document, location: &str) -> Result<ModuleSource> {
    let is_relative = ["/", "./", "../"].iter().any(|start| location.starts_with(start));
    let absolute = if is_relative { Some(document.resolve(location)?) } else { None };
    let source = ModuleSource::parse(absolute.as_ref().map_or(location, Url::as_str));
    source
        .map_err(|_| document.invalid(&format!("names {:?}, which is not a module source", without_secrets(location))))
}

/// The source in a page's `<meta name="terraform-get" content="...">`.
fn meta_tag(page: &str) -> Option<String> {
    for tag in page.split('<') {
        let is_meta = tag.get(..4).is_some_and(|name| name.eq_ignore_ascii_case("meta"));
        if is_meta
            && matches!(quoted_attribute(tag, "name"), Some("terraform-get" | "tofu-get"))
            && let Some(content) = quoted_attribute(tag, "content")
        {
            return Some(content.replace("&amp;", "&"));
        }
    }
    None
}

fn quoted_attribute<'a>(tag: &'a str, name: &str) -> Option<&'a str> {
    let start = tag.to_ascii_lowercase().find(&format!("{name}="))?;
    let value = &tag[start + name.len() + 1..];
    let quote = value.chars().next().filter(|quote| matches!(quote, '"' | '\''))?;
    value[1..].split(quote).next()
}

/// `checksum` is hexadecimal, perhaps after its kind and a colon. Its length tells the kind too.
fn check(file: &Path, checksum: &str) -> io::Result<()> {
    let expected = hex::decode(checksum.rsplit(':').next().unwrap_or_default()).unwrap_or_default();
    let actual = match expected.len() {
        16 => digest::<md5::Md5>(file)?,
        20 => digest::<sha1::Sha1>(file)?,
        32 => digest::<sha2::Sha256>(file)?,
        64 => digest::<sha2::Sha512>(file)?,
        _ => {
            return Err(io::Error::other(
                "the checksum must be an MD5, SHA-1, SHA-256 or SHA-512 digest in hexadecimal",
            ));
        }
    };
    if actual != expected {
        return Err(io::Error::other(format!("its checksum is {}, not the one in the source", hex::encode(actual))));
    }
    Ok(())
}

pub(super) fn digest<D: Digest + io::Write>(file: &Path) -> io::Result<Vec<u8>> {
    let mut hasher = D::new();
    io::copy(&mut File::open(file)?, &mut hasher)?;
    Ok(hasher.finalize().to_vec())
}

fn format_by_content(file: &Path) -> io::Result<&'static str> {
    let mut start = Vec::new();
    File::open(file)?.take(8).read_to_end(&mut start)?;
    let known = SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature));
    known.map(|(_, format)| *format).ok_or_else(|| io::Error::other("it is not a zip or a compressed tar archive"))
}

fn unpack(format: &str, file: &Path, target: &Path) -> io::Result<()> {
    let mut reader = BufReader::new(File::open(file)?);
    let unpack_tar = |reader: &mut dyn Read| archive::unpack_tar_with(reader, target, Strays::Tolerate);
    match format {
        "zip" => archive::unpack_module_zip(file, target),
        "tar" => unpack_tar(&mut reader),
        "tar.gz" | "tgz" => unpack_tar(&mut flate2::bufread::MultiGzDecoder::new(reader)),
        "tar.bz2" | "tar.tbz2" | "tbz2" => unpack_tar(&mut bzip2::bufread::MultiBzDecoder::new(reader)),
        "tar.xz" | "txz" => unpack_tar(&mut lzma_rust2::XzReader::new(reader, true)),
        _ => Err(io::Error::other(format!("{format:?} is not one of the formats {}", FORMATS.join(", ")))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_names_a_source_in_a_meta_tag() {
        let page = "<html><meta charset=utf-8><META content='a?b=1&amp;c=2'\n name=\"terraform-get\" />";
        assert_eq!(meta_tag(page).as_deref(), Some("a?b=1&c=2"));
        assert_eq!(meta_tag("<meta name=\"other\" content=\"a\"><é"), None);
    }

    #[test]
    fn the_rest_of_a_query_is_sent_as_it_was_written() {
        let mut request = Request::new("https://example.test/a?z=%2f+&ref=a%2Fb&b");
        assert_eq!(request.take("ref").as_deref(), Some("a/b"));
        assert_eq!(request.url(), "https://example.test/a?z=%2f+&b");
    }
}
