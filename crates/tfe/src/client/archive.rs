//! The upload of a configuration: a gzipped tar archive, less what `.terraformignore` lists.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use oxisol_syntax::Diagnostic;

use crate::Result;

const SUMMARY: &str = "Cannot pack the configuration";
const IGNORE_FILE: &str = ".terraformignore";
const DATA_FOLDER: &str = ".terraform";
const DEFAULT_RULES: [&str; 3] = [".terraform/", "!.terraform/modules/", ".git/"];
/// How many files the error about an upload's size names.
const LARGEST_NAMED: usize = 5;

#[derive(Debug)]
pub(super) struct Archive {
    pub(super) bytes: Bytes,
    root: PathBuf,
    /// The size and the name of each file.
    files: Vec<(u64, PathBuf)>,
}

impl Archive {
    /// The error for a server that refused it for its size.
    pub(super) fn too_large(&self, refusal: &Diagnostic) -> Diagnostic {
        let size = mebibytes(self.bytes.len() as u64);
        let mut detail = format!("{}\nThe upload has {size}, compressed. Its largest files are:", refusal.detail);
        let mut files = Vec::from_iter(&self.files);
        files.sort();
        for (size, name) in files.iter().rev().take(LARGEST_NAMED) {
            detail += &format!("\n  {} ({})", name.display(), mebibytes(*size));
        }
        let hint = format!("list what the run does not need in {}", self.root.join(IGNORE_FILE).display());
        Diagnostic::error("The configuration is too large", detail).hint(hint)
    }
}

fn mebibytes(size: u64) -> String {
    format!("{:.1} MiB", size as f64 / f64::from(1 << 20))
}

struct Packer {
    archive: tar::Builder<GzEncoder<Vec<u8>>>,
    root: PathBuf,
    rules: Gitignore,
    /// Whether the user's rules bring back something that may lie in an ignored folder.
    has_exceptions: bool,
    /// A data folder under another name, which holds providers and perhaps a token.
    data_folder: Option<PathBuf>,
    /// The folders being packed, to find a link that leads back into one.
    open: Vec<PathBuf>,
    files: Vec<(u64, PathBuf)>,
}

/// The folder to upload, so that the current one lies at `working_directory` in it.
pub(super) fn root(current: &Path, working_directory: &str) -> Result<PathBuf> {
    let steps = Path::new(working_directory).components().filter(|step| matches!(step, Component::Normal(_)));
    let inner: PathBuf = steps.collect();
    if current.ends_with(&inner)
        && let Some(above) = current.ancestors().nth(inner.components().count())
    {
        return Ok(above.into());
    }
    if current.join(&inner).is_dir() {
        return Ok(current.into());
    }
    let detail = format!("The workspace runs in {working_directory:?}, which is neither this folder nor inside it.");
    let error = Diagnostic::error("Wrong working directory", detail);
    Err(error.hint("change to that folder, or change the workspace's setting"))
}

fn failure(path: &Path) -> impl Fn(io::Error) -> Diagnostic {
    move |error| Diagnostic::error(SUMMARY, format!("{}: {error}.", path.display()))
}

/// `root` has no links in it.
pub(super) fn pack(root: &Path, data_folder: &Path) -> Result<Archive> {
    let path = root.join(IGNORE_FILE);
    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
        read => read.map_err(failure(&path))?,
    };
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let lines: Vec<_> = lines.filter(|line| !matches!(*line, "" | "!") && !line.starts_with('#')).collect();
    let mut packer = Packer {
        archive: tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast())),
        root: root.into(),
        rules: rules(&lines).map_err(|error| Diagnostic::error(SUMMARY, format!("{}: {error}.", path.display())))?,
        has_exceptions: lines.iter().any(|line| line.starts_with('!')),
        data_folder: data_folder.canonicalize().ok().filter(|folder| !folder.ends_with(DATA_FOLDER)),
        open: Vec::new(),
        files: Vec::new(),
    };
    packer.add_folder(root.into(), Path::new(""))?;
    let bytes = packer.archive.into_inner().and_then(GzEncoder::finish).map_err(failure(root))?;
    Ok(Archive { bytes: bytes.into(), root: packer.root, files: packer.files })
}

/// Unlike in Git, only a leading slash ties a rule to the root, and a later rule can bring back part of a folder.
fn rules(lines: &[&str]) -> Result<Gitignore, ignore::Error> {
    let mut rules = GitignoreBuilder::new(".");
    for line in DEFAULT_RULES.iter().chain(lines) {
        let (sign, pattern) = line.strip_prefix('!').map_or(("", *line), |pattern| ("!", pattern));
        let anywhere = if pattern.starts_with('/') || pattern.starts_with("**/") { "" } else { "**/" };
        rules.add_line(None, &format!("{sign}{anywhere}{pattern}"))?;
        rules.add_line(None, &format!("{sign}{anywhere}{}/**", pattern.trim_end_matches('/')))?;
    }
    rules.build()
}

impl Packer {
    fn add_folder(&mut self, folder: PathBuf, name: &Path) -> Result<()> {
        if self.open.contains(&folder) {
            return Err(Diagnostic::error(SUMMARY, format!("The link {} leads in a circle.", name.display())));
        }
        let entries = fs::read_dir(&folder).and_then(Iterator::collect);
        let mut entries: Vec<fs::DirEntry> = entries.map_err(failure(&folder))?;
        entries.sort_by_key(fs::DirEntry::file_name);
        self.open.push(folder);
        for entry in entries {
            self.add(&entry.path(), &name.join(entry.file_name()))?;
        }
        self.open.pop();
        Ok(())
    }

    fn add(&mut self, path: &Path, name: &Path) -> Result<()> {
        let failed = failure(path);
        let is_wanted = !self.rules.matched(name, path.is_dir()).is_ignore();
        let may_hold_wanted = || path.is_dir() && (self.has_exceptions || name.ends_with(DATA_FOLDER));
        if (!is_wanted && !may_hold_wanted()) || self.data_folder.as_deref() == Some(path) {
            return Ok(());
        }
        if let Some(target) = self.inner_link(path, name) {
            return if is_wanted { self.add_link(name, &target).map_err(failed) } else { Ok(()) };
        }
        let metadata = fs::metadata(path).map_err(&failed)?;
        let kind = metadata.file_type();
        if is_wanted && kind.is_file() {
            self.files.push((metadata.len(), name.into()));
        }
        if is_wanted && (kind.is_dir() || kind.is_file()) {
            self.archive.append_path_with_name(path, name).map_err(&failed)?;
        }
        if kind.is_dir() { self.add_folder(path.canonicalize().map_err(failed)?, name) } else { Ok(()) }
    }

    /// The target of a link that works as well in the archive. Any other is replaced by what it leads to.
    fn inner_link(&self, path: &Path, name: &Path) -> Option<PathBuf> {
        let target = fs::read_link(path).ok()?;
        // A link that was reached through another one lies elsewhere than its name says.
        if path != self.root.join(name) {
            return None;
        }
        // No step may lead above the root.
        let mut depth = name.components().count() - 1;
        for step in target.components() {
            match step {
                Component::ParentDir => depth = depth.checked_sub(1)?,
                Component::Normal(_) => depth += 1,
                Component::CurDir => {}
                Component::RootDir | Component::Prefix(_) => return None,
            }
        }
        Some(target)
    }

    fn add_link(&mut self, name: &Path, target: &Path) -> io::Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::Symlink);
        header.set_mode(0o777);
        header.set_size(0);
        self.archive.append_link(&mut header, name, target)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn write(root: &Path, names: &str) {
        for path in names.split_whitespace().map(|name| root.join(name)) {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "text").unwrap();
        }
    }

    /// The files and links of the archive.
    fn packed(root: &Path) -> String {
        let bytes = pack(&root.canonicalize().unwrap(), &root.join("data")).unwrap().bytes;
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(&bytes[..]));
        let entries =
            archive.entries().unwrap().map(Result::unwrap).filter(|entry| !entry.header().entry_type().is_dir());
        let names = entries.map(|entry| {
            let target = entry.link_name().unwrap().map(|target| format!("->{}", target.display()));
            format!("{}{}", entry.path().unwrap().display(), target.unwrap_or_default())
        });
        names.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn the_archive_leaves_out_what_is_ignored() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        write(root, ".env .git/HEAD .terraform/terraform.tfstate .terraform/providers/p .terraform/modules/m/main.tf");
        write(root, ".terraform/modules/m/.git/HEAD data/terraform.tfstate main.tf");
        assert_eq!(packed(root), ".env .terraform/modules/m/main.tf main.tf");

        write(root, "a.log sub/a.log top sub/top docs/a docs/keep/b sub/x/y cache/z");
        let rules =
            "\u{feff}.env\r\n# note\r\n\r\n*.log\r\n/top\r\ndocs/\r\n!docs/keep/\r\nx/y\r\ncache\r\n.terraformignore";
        fs::write(root.join(".terraformignore"), rules).unwrap();
        assert_eq!(packed(root), ".terraform/modules/m/main.tf docs/keep/b main.tf sub/top");
    }

    #[test]
    fn only_links_that_stay_inside_remain_links() {
        let folder = tempfile::tempdir().unwrap();
        let root = &folder.path().join("root");
        write(folder.path(), "root/main.tf root/sub/a outside/b");
        symlink("..", root.join("sub/up")).unwrap();
        symlink("../outside", root.join("out")).unwrap();
        assert_eq!(packed(root), "main.tf out/b sub/a sub/up->..");
        symlink(".", folder.path().join("outside/again")).unwrap();
        assert!(pack(&root.canonicalize().unwrap(), &root.join("data")).unwrap_err().detail.contains("in a circle"));
    }

    #[test]
    fn the_upload_starts_above_the_working_directory() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let inner = &folder.path().join("envs/prod");
        write(inner, "main.tf");
        for (current, setting) in [(root, ""), (inner, "envs/prod"), (inner, "./envs/prod/"), (root, "envs/prod")] {
            assert_eq!(super::root(current, setting).unwrap(), root);
        }
        assert!(super::root(inner, "envs/test").is_err());
    }
}
