//! Modules and providers in OCI registries, laid out as OpenTofu lays them out.
//!
//! Pulling takes three kinds of GET request and a token, so they go through the same code as every other download. A
//! client library would bring a second HTTP client, with proxies, trust and retries of its own.

mod credentials;
mod tokens;

use std::collections::BTreeSet;
use std::path::Path;

use oxisol_model::{ProviderSource, Version};
use oxisol_syntax::Diagnostic;
use serde::Deserialize;
use sha2::{Digest, Sha256, Sha512};

pub(super) use self::tokens::{OciLogins, hint};
use super::Network;
use super::http::{Document, Service, parse_url};
use super::packages::{Request, digest};
use crate::Result;
use crate::files::failure;
use crate::oci_repository::{Blob, Repository, RepositoryTemplate};
use crate::providers::{Offer, Place, Release};

const MODULE: &str = "application/vnd.opentofu.modulepkg";
const PROVIDER: &str = "application/vnd.opentofu.provider";
const PROVIDER_TARGET: &str = "application/vnd.opentofu.provider-target";
const ZIP: &str = "archive/zip";
/// A registry hides a manifest whose type is not asked for. Docker's types are here so that an image is recognised as
/// the wrong thing, and not reported as missing.
const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";
const MAX_TAG_LENGTH: usize = 128;
const MAX_TAG_PAGES: usize = 1000;

#[derive(Deserialize)]
struct Tags {
    tags: Option<Vec<String>>,
}

/// An image manifest, which has `layers`, or an index, which has `manifests`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Manifest {
    artifact_type: Option<String>,
    layers: Option<Vec<Descriptor>>,
    manifests: Option<Vec<Descriptor>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: String,
    size: u64,
    artifact_type: Option<String>,
    platform: Option<Target>,
}

#[derive(Deserialize)]
struct Target {
    os: String,
    architecture: String,
}

impl Network<'_> {
    pub(crate) fn oci_versions(&self, template: &RepositoryTemplate, source: &ProviderSource) -> Result<Vec<Version>> {
        let repository = &mirrored_at(template, source)?;
        let mut url = parse_url(&repository.url("tags/list"))?;
        let mut versions = Vec::new();
        for _ in 0..MAX_TAG_PAGES {
            let Some(page) = self.document(&url, Service::Oci { repository, accept: "application/json" })? else {
                return Ok(versions);
            };
            for tag in page.json::<Tags>()?.tags.unwrap_or_default() {
                // A tag such as `v1.2` could not be found again from its version.
                let version = Version::parse(&tag.replace('_', "+")).ok();
                versions.extend(version.filter(|version| tag_of(version) == tag));
            }
            let Some(next) = page.link.as_deref().and_then(next_page) else { return Ok(versions) };
            let next = page.resolve(next)?;
            if next.origin() != url.origin() {
                return Err(page.invalid("has its next page on another host"));
            }
            url = next;
        }
        Err(invalid(repository, &format!("has more than {MAX_TAG_PAGES} pages of tags")))
    }

    pub(crate) fn oci_offer(&self, template: &RepositoryTemplate, release: Release<'_>) -> Result<Option<Offer>> {
        let repository = &mirrored_at(template, release.source)?;
        let Some(index) = self.manifest(repository, &tag_of(release.version), PROVIDER)? else { return Ok(None) };
        let targets = index.manifests.ok_or_else(|| invalid(repository, &format!("has no index for {release}")))?;
        let is_wanted = |descriptor: &&Descriptor| {
            let Some(target) = &descriptor.platform else { return false };
            descriptor.artifact_type.as_deref() == Some(PROVIDER_TARGET)
                && target.os == release.platform.os
                && target.architecture == release.platform.arch
        };
        let wanted: BTreeSet<_> = targets.iter().filter(is_wanted).map(|target| &target.digest).collect();
        let Some(digest) = wanted.first() else { return Ok(None) };
        if wanted.len() > 1 {
            return Err(invalid(repository, &format!("has several packages of {release} for {}", release.platform)));
        }
        check_digest_form(repository, digest)?;
        let manifest = self.manifest(repository, digest, PROVIDER_TARGET)?;
        let manifest = manifest.ok_or_else(|| invalid(repository, &format!("lists {digest}, but does not have it")))?;
        let blob = only_zip(repository, manifest)?;
        // The layer is the release's own archive, so its digest is a checksum for the lock file.
        let checksums: BTreeSet<_> =
            blob.digest.strip_prefix("sha256:").map(|hex| format!("zh:{hex}")).into_iter().collect();
        let offer = Offer::new(Place::Blob(blob));
        Ok(Some(Offer {
            expected: checksums.clone(),
            all_platforms: checksums,
            trust: "from an OCI mirror".into(),
            ..offer
        }))
    }

    /// Saves the zip archive of the module package at an `oci://` address.
    pub(super) fn download_oci_module(&self, request: &mut Request<'_>, path: &Path) -> Result<()> {
        let repository = Repository::parse(request.base.trim_start_matches("oci://"));
        let repository = &repository
            .map_err(|why| request.error(format!("{why}.")).hint("write \"oci://HOST/REPOSITORY?tag=TAG\""))?;
        let reference = match (request.take("tag"), request.take("digest")) {
            (None, None) => "latest".to_owned(),
            (Some(tag), None) if is_tag(&tag) => tag,
            (Some(tag), None) => return Err(request.error(format!("{tag:?} cannot be a tag."))),
            (None, Some(digest)) if is_digest(&digest) => digest,
            (None, Some(_)) => return Err(request.error("a digest is sha256: or sha512:, and lower-case hexadecimal.")),
            (Some(_), Some(_)) => return Err(request.error("give a tag or a digest, not both.")),
        };
        if request.has_arguments() {
            return Err(request.error("an OCI source takes only one argument, which is tag or digest."));
        }
        let manifest = self.manifest(repository, &reference, MODULE)?;
        let manifest = manifest.ok_or_else(|| request.error(format!("the registry has no {reference:?} there.")))?;
        self.download_blob(&only_zip(repository, manifest)?, &repository.to_string(), path)
    }

    /// Fails unless what arrives has the blob's size and digest.
    pub(crate) fn download_blob(&self, blob: &Blob, title: &str, path: &Path) -> Result<()> {
        let repository = &blob.repository;
        let url = repository.url(&format!("blobs/{}", blob.digest));
        self.download_from(&url, Service::Oci { repository, accept: "*/*" }, title, path)?;
        let unreadable = failure("Cannot read the download", path.display());
        let actual = if blob.digest.starts_with("sha512:") { digest::<Sha512>(path) } else { digest::<Sha256>(path) };
        let size = path.metadata().map_err(&unreadable)?.len();
        if size != blob.size || !blob.digest.ends_with(&hex::encode(actual.map_err(&unreadable)?)) {
            return Err(corrupt(repository, &blob.digest));
        }
        Ok(())
    }

    /// The manifest at a tag or a digest, which must be of the artifact type `kind`.
    fn manifest(&self, repository: &Repository, reference: &str, kind: &str) -> Result<Option<Manifest>> {
        let url = parse_url(&repository.url(&format!("manifests/{reference}")))?;
        let Some(document) = self.document(&url, Service::Oci { repository, accept: MANIFEST_TYPES })? else {
            return Ok(None);
        };
        // For a tag, only the registry itself can say what the digest should be.
        let expected = if is_digest(reference) { Some(reference) } else { document.digest.as_deref() };
        if let Some(expected) = expected.filter(|digest| is_digest(digest))
            && !has_digest(&document, expected)
        {
            return Err(corrupt(repository, expected));
        }
        let manifest: Manifest = document.json()?;
        match manifest.artifact_type.as_deref() {
            Some(actual) if actual == kind => Ok(Some(manifest)),
            actual => {
                let actual = actual.map_or("no artifact type".into(), |actual| format!("the artifact type {actual:?}"));
                Err(invalid(repository, &format!("has {actual} at {reference:?}, where {kind:?} belongs")))
            }
        }
    }
}

fn mirrored_at(template: &RepositoryTemplate, source: &ProviderSource) -> Result<Repository> {
    Repository::parse(&template.address(source))
        .map_err(|why| Diagnostic::error("Invalid OCI mirror", format!("For {}, {why}.", source.short())))
}

/// A tag cannot hold a plus sign.
fn tag_of(version: &Version) -> String {
    version.to_string().replace('+', "_")
}

fn is_tag(text: &str) -> bool {
    text.len() <= MAX_TAG_LENGTH
        && !text.starts_with(['.', '-'])
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

fn is_digest(text: &str) -> bool {
    let Some((algorithm, hex)) = text.split_once(':') else { return false };
    matches!((algorithm, hex.len()), ("sha256", 64) | ("sha512", 128))
        && hex.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'))
}

/// A digest from a manifest becomes part of a URL, and is all that vouches for the content.
fn check_digest_form(repository: &Repository, digest: &str) -> Result<()> {
    if is_digest(digest) {
        return Ok(());
    }
    Err(invalid(repository, &format!("names {digest:?}, which is not a SHA-256 or SHA-512 digest")))
}

fn has_digest(document: &Document, expected: &str) -> bool {
    let actual = if expected.starts_with("sha512:") {
        hex::encode(Sha512::digest(&document.body))
    } else {
        hex::encode(Sha256::digest(&document.body))
    };
    expected.ends_with(&actual)
}

/// Layers of other types are passed over, since later releases of OpenTofu may add some.
fn only_zip(repository: &Repository, manifest: Manifest) -> Result<Blob> {
    let layers = manifest.layers.unwrap_or_default();
    let zips: Vec<_> = layers.iter().filter(|layer| layer.media_type == ZIP).collect();
    let [layer] = zips[..] else {
        return Err(invalid(repository, &format!("has {} layers of the type {ZIP:?}, where one belongs", zips.len())));
    };
    check_digest_form(repository, &layer.digest)?;
    Ok(Blob { repository: repository.clone(), digest: layer.digest.clone(), size: layer.size })
}

/// The target in a header such as `Link: </v2/a/tags/list?last=b>; rel="next"`.
fn next_page(link: &str) -> Option<&str> {
    let mut links = link.split('<').filter_map(|link| link.split_once('>'));
    links.find(|(_, parameters)| parameters.replace('"', "").contains("rel=next")).map(|(target, _)| target)
}

fn invalid(repository: &Repository, why: &str) -> Diagnostic {
    Diagnostic::error("Invalid OCI artifact", format!("{repository} {why}."))
}

fn corrupt(repository: &Repository, digest: &str) -> Diagnostic {
    let detail = format!("What {repository} sent as {digest} does not match that digest.");
    Diagnostic::error("The download is corrupt", detail).hint("try again, then tell the registry's operator")
}
