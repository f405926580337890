//! `oxisol-test-registry FOLDER` serves `FOLDER/providers/NAMESPACE/NAME/VERSION/PLATFORM/` and
//! `FOLDER/modules/NAMESPACE/NAME/SYSTEM/VERSION/`, and any other file in `FOLDER/web` as it is.
//!
//! It writes `FOLDER/authority.pem` for `SSL_CERT_FILE`, prints its host and port, and runs until its input ends.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use oxisol_test_registry::{Registry, Reply, zip};
use walkdir::WalkDir;

type Files = Vec<(String, Vec<u8>)>;

fn main() -> io::Result<()> {
    let root = PathBuf::from(env::args_os().nth(1).ok_or_else(|| io::Error::other("name the folder to serve"))?);
    let mut registry = Registry::start();
    for (release, files) in groups(read(&root.join("providers"))?, 3) {
        let (path, version) = release.rsplit_once('/').unwrap_or_default();
        let platforms = groups(files, 1);
        let archives: Vec<_> =
            platforms.iter().map(|(platform, files)| (platform.as_str(), zip(files.clone()))).collect();
        registry.publish_provider(path, version, &archives);
    }
    for (release, files) in groups(read(&root.join("modules"))?, 4) {
        let (path, version) = release.rsplit_once('/').unwrap_or_default();
        registry.publish_module(path, version, zip(files));
    }
    for (name, content) in read(&root.join("web"))? {
        let kind = if name.ends_with(".json") { "application/json" } else { "application/octet-stream" };
        registry.server.route(&format!("/{name}"), [Reply::bytes(content).header("Content-Type", kind)]);
    }
    fs::write(root.join("authority.pem"), &registry.server.authority)?;
    println!("{}", registry.server.host);
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}

/// Every file under a folder, which need not exist. Links are followed.
fn read(folder: &Path) -> io::Result<Files> {
    let mut files = Vec::new();
    if !folder.exists() {
        return Ok(files);
    }
    for entry in WalkDir::new(folder).follow_links(true) {
        let entry = entry?;
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(folder).map_err(io::Error::other)?;
            files.push((name.to_string_lossy().into(), fs::read(entry.path())?));
        }
    }
    Ok(files)
}

/// Groups files by the first `depth` steps of their names, which they then lose.
fn groups(files: Files, depth: usize) -> BTreeMap<String, Files> {
    let mut groups: BTreeMap<String, Files> = BTreeMap::new();
    for (name, content) in files {
        if let Some((at, _)) = name.match_indices('/').nth(depth - 1) {
            groups.entry(name[..at].into()).or_default().push((name[at + 1..].into(), content));
        }
    }
    groups
}
