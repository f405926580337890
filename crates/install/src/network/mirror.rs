//! The provider network mirror protocol.

use std::collections::{BTreeMap, BTreeSet};

use oxisol_model::{ProviderSource, Version};
use oxisol_syntax::Diagnostic;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Network;
use super::http::{Document, Service, parse_url, shown};
use crate::Result;
use crate::cli_config::NetworkMirror;
use crate::providers::{Offer, Place, Release};

#[derive(Deserialize)]
struct Index {
    versions: Option<BTreeMap<String, IgnoredAny>>,
}

#[derive(Deserialize)]
struct Archives {
    archives: Option<BTreeMap<String, Archive>>,
}

#[derive(Deserialize)]
struct Archive {
    url: String,
    hashes: Option<Vec<String>>,
}

impl Network<'_> {
    fn ask_mirror(&self, mirror: &NetworkMirror, source: &ProviderSource, name: &str) -> Result<Option<Document>> {
        let base = &mirror.url.0;
        let url = parse_url(&format!("{}/{source}/{name}.json", base.trim_end_matches('/')))?;
        // Nothing from a mirror is signed, so only TLS vouches for it.
        if url.scheme() != "https" {
            let detail = format!("{} is not an https URL.", shown(&parse_url(base)?));
            return Err(Diagnostic::error("Invalid network mirror", detail));
        }
        self.document(&url, Service::Registry(url.authority().rsplit('@').next().unwrap_or_default()))
    }

    pub(crate) fn mirror_versions(&self, mirror: &NetworkMirror, source: &ProviderSource) -> Result<Vec<Version>> {
        let Some(document) = self.ask_mirror(mirror, source, "index")? else { return Ok(Vec::new()) };
        Ok(document.json::<Index>()?.versions.iter().flatten().filter_map(|(text, _)| text.parse().ok()).collect())
    }

    pub(crate) fn mirror_offer(&self, mirror: &NetworkMirror, release: Release<'_>) -> Result<Option<Offer>> {
        let Some(document) = self.ask_mirror(mirror, release.source, &release.version.to_string())? else {
            return Ok(None);
        };
        let mut archives = document.json::<Archives>()?.archives.unwrap_or_default();
        let mut all_platforms = BTreeSet::new();
        if mirror.trusts_all_hashes {
            let listed = archives.values().flat_map(|archive| archive.hashes.iter().flatten());
            all_platforms.extend(listed.filter(|hash| hash.starts_with("h1:") || hash.starts_with("zh:")).cloned());
        }
        let Some(Archive { url, hashes }) = archives.remove(&release.platform.to_string()) else { return Ok(None) };
        let expected = hashes.into_iter().flatten().collect();
        Ok(Some(Offer { expected, all_platforms, ..Offer::new(Place::Url(document.resolve(&url)?.into())) }))
    }
}
