//! The provider and module registry protocols.

use std::collections::{BTreeMap, BTreeSet};

use oxisol_model::{OPENTOFU_REGISTRY, ProviderSource, Version};
use oxisol_syntax::Diagnostic;
use serde::Deserialize;

use super::http::{Document, Service, not_found};
use super::{Network, packages, signature};
use crate::Result;
use crate::modules::source::{HostedPackage, ModuleLocation};
use crate::providers::{Offer, Place, Release};

/// Servers write an empty list as `null`, or leave it out.
type List<T> = Option<Vec<T>>;

#[derive(Deserialize)]
struct Versions {
    versions: List<Listed>,
    warnings: List<String>,
}

#[derive(Deserialize)]
struct Listed {
    version: String,
}

#[derive(Deserialize)]
struct Modules {
    modules: List<Versions>,
}

#[derive(Deserialize)]
struct Package {
    protocols: List<String>,
    os: String,
    arch: String,
    filename: String,
    download_url: String,
    shasum: String,
    shasums_url: String,
    shasums_signature_url: Option<String>,
    signing_keys: Option<SigningKeys>,
    packages: Option<BTreeMap<String, Hashes>>,
}

#[derive(Deserialize)]
struct SigningKeys {
    gpg_public_keys: List<SigningKey>,
}

#[derive(Deserialize)]
struct SigningKey {
    ascii_armor: String,
}

#[derive(Deserialize)]
struct Hashes {
    hashes: Vec<String>,
}

#[derive(Default, Deserialize)]
struct Location {
    location: Option<String>,
    /// If it is there at all, the location is the plain URL of an archive.
    use_registry_credentials: Option<bool>,
}

impl Versions {
    fn parsed(self) -> impl Iterator<Item = (Version, String)> {
        self.versions.into_iter().flatten().filter_map(|it| Some((Version::parse(&it.version).ok()?, it.version)))
    }
}

impl Network<'_> {
    /// `kind` is `providers` or `modules`.
    fn ask(&self, host: &str, kind: &str, path: &str) -> Result<Option<Document>> {
        let services = self.services.get(host, || self.discover(host))?;
        let url = services.get(&format!("{kind}.v1")).and_then(|base| base.join(path).ok()).ok_or_else(|| {
            Diagnostic::error("Not a registry", format!("{host} does not offer a registry of {kind}."))
                .hint("check the host in the source")
        })?;
        self.document(&url, Service::Registry(host))
    }

    pub(crate) fn registry_versions(&self, source: &ProviderSource) -> Result<Vec<Version>> {
        let path = format!("{}/{}/versions", source.namespace, source.name);
        let Some(document) = self.ask(&source.host, "providers", &path)? else { return Ok(Vec::new()) };
        let mut versions: Versions = document.json()?;
        let summary = format!("The registry has a notice about {}", source.short());
        self.warnings
            .lock()
            .extend(versions.warnings.take().into_iter().flatten().map(|it| Diagnostic::warning(&summary, it)));
        Ok(versions.parsed().map(|(version, _)| version).collect())
    }

    pub(crate) fn registry_offer(&self, release: Release<'_>) -> Result<Option<Offer>> {
        let Release { source, version, platform } = release;
        let path = format!("{}/{}/{version}/download/{}/{}", source.namespace, source.name, platform.os, platform.arch);
        let Some(document) = self.ask(&source.host, "providers", &path)? else { return Ok(None) };
        let package: Package = document.json()?;
        if (&package.os, &package.arch) != (&platform.os, &platform.arch) {
            return Err(document.invalid("is for another platform"));
        }
        let is_spoken = |protocol: &String| matches!(protocol.split('.').next(), Some("5" | "6"));
        if let Some(protocols) = package.protocols.as_ref().filter(|all| !all.is_empty() && !all.iter().any(is_spoken))
        {
            let detail =
                format!("{release} speaks plugin protocol {}, and Oxisol speaks 5 and 6.", protocols.join(", "));
            return Err(Diagnostic::error("Incompatible provider version", detail).hint("choose another version"));
        }

        let sums = self.fetch_listed(&document, &package.shasums_url)?;
        let trust = self.check_signature(release, &document, &package, &sums)?;
        let sums = String::from_utf8_lossy(&sums);
        let listed: Vec<_> = sums.lines().filter_map(checksum_line).collect();
        let own = format!("zh:{}", package.shasum.to_lowercase());
        if !listed.contains(&(own.clone(), &package.filename)) {
            return Err(untrusted(release, "its checksum is not in the release's list of checksums"));
        }
        let signed: BTreeSet<String> = listed.into_iter().map(|(hash, _)| hash).collect();
        // A registry may also list each platform's `h1:` checksum. It counts where that platform's archive is signed.
        let mut all_platforms = signed.clone();
        for Hashes { hashes } in package.packages.unwrap_or_default().into_values() {
            if hashes.iter().any(|hash| signed.contains(hash)) {
                all_platforms.extend(hashes.into_iter().filter(|hash| hash.starts_with("h1:")));
            }
        }
        let place = Place::Url(document.resolve(&package.download_url)?.into());
        Ok(Some(Offer { place, expected: [own].into(), all_platforms, trust }))
    }

    /// Checks the signature on the list of checksums, and says for people who made it.
    fn check_signature(
        &self,
        release: Release<'_>,
        document: &Document,
        package: &Package,
        sums: &[u8],
    ) -> Result<String> {
        let is_on = |name| self.context.variable(name) == Some("true");
        let keys = package.signing_keys.as_ref().and_then(|keys| keys.gpg_public_keys.as_deref()).unwrap_or_default();
        let keys: Vec<_> = keys.iter().map(|key| key.ascii_armor.as_str()).collect();
        // OpenTofu's registry lists providers whose authors have given it no key.
        if keys.is_empty() && release.source.host == OPENTOFU_REGISTRY && !is_on("OPENTOFU_ENFORCE_GPG_VALIDATION") {
            return Ok("not signed".into());
        }
        let url = package.shasums_signature_url.as_deref().unwrap_or_default();
        if keys.is_empty() || url.is_empty() {
            return Err(untrusted(release, "the registry has no key or no signature for it"));
        }
        let signature = self.fetch_listed(document, url)?;
        let signer = signature::verify(sums, &signature, &keys).map_err(|why| untrusted(release, why))?;
        if signer.has_expired && is_on("OPENTOFU_ENFORCE_GPG_EXPIRATION") {
            return Err(untrusted(release, "its signing key has expired"));
        }
        Ok(format!("signed by {}key {}", if signer.has_expired { "the expired " } else { "" }, signer.id))
    }

    /// A file that `document` names. It may be on any host, so no token is sent.
    fn fetch_listed(&self, document: &Document, reference: &str) -> Result<Vec<u8>> {
        let url = document.resolve(reference)?;
        Ok(self.document(&url, Service::Web)?.ok_or_else(|| not_found(&url))?.body)
    }

    /// Each also as the registry spells it.
    pub(crate) fn module_versions(&self, host: &str, path: &str) -> Result<Vec<(Version, String)>> {
        let Some(document) = self.ask(host, "modules", &format!("{path}/versions"))? else { return Ok(Vec::new()) };
        Ok(document.json::<Modules>()?.modules.into_iter().flatten().take(1).flat_map(Versions::parsed).collect())
    }

    pub(crate) fn module_location(&self, host: &str, path: &str, version: &str) -> Result<ModuleLocation> {
        let document = self.ask(host, "modules", &format!("{path}/{version}/download"))?.ok_or_else(|| {
            Diagnostic::error("Module not found", format!("{host} lists {path} {version}, but does not have it."))
        })?;
        let body = document.json::<Location>().unwrap_or_default();
        let location = body.location.filter(|it| !it.is_empty()).or(document.referral.clone());
        let location = location.ok_or_else(|| document.invalid("gives no location"))?;
        let Some(sends_token) = body.use_registry_credentials else {
            return packages::referred(&document, &location).map(ModuleLocation::Source);
        };
        let url = document.resolve(&location)?;
        if sends_token && url.scheme() != "https" && url.origin() != document.url.origin() {
            return Err(document.invalid("asks for its token to be sent without HTTPS"));
        }
        let token_host = if sends_token { Some(host.to_owned()) } else { None };
        Ok(ModuleLocation::Hosted(HostedPackage { url: url.into(), token_host }))
    }
}

fn untrusted(release: Release<'_>, why: &str) -> Diagnostic {
    Diagnostic::error("The provider cannot be trusted", format!("{release}: {why}."))
}

/// The `zh:` checksum and the file's name, in a line that `sha256sum` prints.
fn checksum_line(line: &str) -> Option<(String, &str)> {
    let (digest, name) = line.split_once(char::is_whitespace)?;
    if digest.len() != 64 || !digest.chars().all(|c| c.is_ascii_hexdigit()) {
        return None;
    }
    Some((format!("zh:{}", digest.to_lowercase()), name.trim().trim_start_matches('*')))
}
