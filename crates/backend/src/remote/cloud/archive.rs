//! The upload of a configuration: a gzipped tar archive, less what `.terraformignore` lists.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use flate2::Compression;
use flate2::write::GzEncoder;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use oxisol_syntax::Diagnostic;

use crate::Result;
use crate::files::{self, failure, optional};

const SUMMARY: &str = "Cannot pack the configuration";
const IGNORE_FILE: &str = ".terraformignore";
const DATA_FOLDER: &str = ".terraform";
const DEFAULT_RULES: [&str; 3] = [".terraform/", "!.terraform/modules/", ".git/"];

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
}

/// The folder to upload, so that the current one lies at `working_directory` in it.
pub(super) fn root(current: &Path, working_directory: &str) -> Result<PathBuf> {
    let steps = Path::new(working_directory).components().filter(|step| matches!(step, Component::Normal(_)));
    let inner: PathBuf = steps.collect();
    let above = current.ancestors().nth(inner.components().count()).filter(|_| current.ends_with(&inner));
    above.or(Some(current).filter(|_| current.join(&inner).is_dir())).map(Path::to_owned).ok_or_else(|| {
        let detail =
            format!("The workspace runs in {working_directory:?}, which is neither this folder nor inside it.");
        Diagnostic::error("Wrong working directory", detail)
            .hint("change to that folder, or change the workspace's setting")
    })
}

/// `root` has no links in it.
pub(super) fn pack(root: &Path, data_folder: &Path) -> Result<Vec<u8>> {
    let path = root.join(IGNORE_FILE);
    let text = optional(fs::read_to_string(&path)).map_err(failure(SUMMARY, path.display()))?.unwrap_or_default();
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let lines: Vec<_> = lines.filter(|line| !matches!(*line, "" | "!") && !line.starts_with('#')).collect();
    let mut packer = Packer {
        archive: tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast())),
        root: root.into(),
        rules: rules(&lines).map_err(|error| Diagnostic::error(SUMMARY, format!("{}: {error}.", path.display())))?,
        has_exceptions: lines.iter().any(|line| line.starts_with('!')),
        data_folder: data_folder.canonicalize().ok().filter(|folder| !folder.ends_with(DATA_FOLDER)),
        open: Vec::new(),
    };
    packer.add_folder(root.into(), Path::new(""))?;
    packer.archive.into_inner().and_then(GzEncoder::finish).map_err(failure(SUMMARY, root.display()))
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
        let mut entries = files::entries(&folder).map_err(failure(SUMMARY, folder.display()))?;
        entries.sort_by_key(fs::DirEntry::file_name);
        self.open.push(folder);
        entries.iter().try_for_each(|entry| self.add(&entry.path(), &name.join(entry.file_name())))?;
        self.open.pop();
        Ok(())
    }

    fn add(&mut self, path: &Path, name: &Path) -> Result<()> {
        let failed = failure(SUMMARY, path.display());
        let is_wanted = !self.rules.matched(name, path.is_dir()).is_ignore();
        let may_hold_wanted = || path.is_dir() && (self.has_exceptions || name.ends_with(DATA_FOLDER));
        if !is_wanted && !may_hold_wanted() || self.data_folder.as_deref() == Some(path) {
            return Ok(());
        }
        if let Some(target) = self.inner_link(path, name) {
            return if is_wanted { self.add_link(name, &target).map_err(failed) } else { Ok(()) };
        }
        let kind = fs::metadata(path).map_err(&failed)?.file_type();
        if is_wanted && (kind.is_dir() || kind.is_file()) {
            self.archive.append_path_with_name(path, name).map_err(&failed)?;
        }
        if kind.is_dir() { self.add_folder(path.canonicalize().map_err(failed)?, name) } else { Ok(()) }
    }

    /// The target of a link that works as well in the archive. Any other is replaced by what it leads to.
    fn inner_link(&self, path: &Path, name: &Path) -> Option<PathBuf> {
        let target = fs::read_link(path).ok().filter(|_| path == self.root.join(name))?;
        target.components().try_fold(name.components().count() - 1, |depth, step| match step {
            Component::ParentDir => depth.checked_sub(1),
            Component::Normal(_) => Some(depth + 1),
            Component::CurDir => Some(depth),
            _ => None,
        })?;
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
