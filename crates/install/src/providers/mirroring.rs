//! Fills a folder that serves both as a packed filesystem mirror and, from any web server, as a network mirror.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use oxisol_context::UserPath;
use oxisol_model::ProviderSource;
use oxisol_syntax::{Diagnostic, Diagnostics};
use serde_json::{Value, json};

use super::installer::check_locked;
use super::origins::Origins;
use super::{Place, Platform, ProviderInstaller, Release, folder_mirror};
use crate::files::{self, Staging, failure};
use crate::{Locked, Result, checksum, parallel};

const UNWRITABLE: &str = "Cannot write the mirror";

impl ProviderInstaller<'_> {
    pub fn mirror(&self, root: &Path, platforms: &[Platform], say: &dyn Fn(&str)) -> Diagnostics {
        let root = &self.config.context.path(root);
        let mirror_one = |origins: &Origins<'_>, locked: &mut Locked| {
            let notes = parallel::map(platforms, |platform| copy(origins, locked, platform, root));
            let note = notes.into_iter().collect::<Result<Vec<_>>>()?.pop().unwrap_or_default();
            write_index(root, &locked.source)?;
            Ok(note)
        };
        let (_, diagnostics) = self.each_provider(|_| true, false, say, mirror_one);
        diagnostics
    }
}

fn copy(origins: &Origins<'_>, locked: &Locked, platform: &Platform, root: &UserPath) -> Result<String> {
    let release = Release { source: &locked.source, version: &locked.version, platform };
    let offer = origins.offer(release)?;
    let Place::Url(url) = &offer.place else {
        return Err(Diagnostic::error(UNWRITABLE, format!("{release} is not on offer as a download.")));
    };
    let target = root.join(locked.source.to_string()).join(release.archive_name());
    let unwritable = failure(UNWRITABLE, &target);
    let check = |path: &Path| {
        let hash = checksum::of_archive(path).map_err(&unwritable)?;
        offer.check(release, &[&hash])?;
        // A lock file with only `h1:` checksums may know nothing of this platform.
        let locked = locked.hashes.iter().filter(|hash| hash.starts_with("zh:")).cloned().collect();
        check_locked(release, &offer.location(), &locked, &[&hash])
    };
    if check(&target).is_err() {
        let staging = Staging::beside(&target).map_err(&unwritable)?;
        origins.network.download(url, &format!("{release} {platform}"), &staging.path)?;
        check(&staging.path)?;
        staging.publish(&target).map_err(&unwritable)?;
    }
    Ok(offer.trust.clone())
}

/// Lists all the archives that are there, from this run or an earlier one.
fn write_index(root: &UserPath, source: &ProviderSource) -> Result<()> {
    let mut versions: BTreeMap<String, BTreeMap<String, Value>> = BTreeMap::new();
    for (version, platform, path) in folder_mirror::packages(root, source)? {
        if fs::metadata(&path).is_ok_and(|it| it.is_file()) {
            let hash = checksum::of_archive_entries(&path).map_err(failure("Cannot read the archive", &path))?;
            let url = Release { source, version: &version, platform: &platform }.archive_name();
            versions
                .entry(version.to_string())
                .or_default()
                .insert(platform.to_string(), json!({ "hashes": [hash], "url": url }));
        }
    }
    let write = |name: &str, document: Value| {
        let path = root.join(format!("{source}/{name}.json"));
        files::write(&path, format!("{document:#}").as_bytes()).map_err(failure(UNWRITABLE, &path))
    };
    for (version, archives) in &versions {
        write(version, json!({ "archives": archives }))?;
    }
    write(
        "index",
        json!({ "versions": versions.keys().map(|version| (version, json!({}))).collect::<BTreeMap<_, _>>() }),
    )
}
