//! Where files come from. Paths use `/`, and are relative to the context's folder unless absolute.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use oxisol_context::Context;
use oxisol_syntax::{Body, Diagnostic, Diagnostics, Source, Sources, parse_draft, parse_file, parse_json_file};
use oxisol_value::Str;

use crate::FoundModule;

/// The extensions of a module's files: each of Terraform's, with OpenTofu's for the same syntax.
pub(crate) const MODULE_EXTENSIONS: [(&str, &str); 2] = [(".tf", ".tofu"), (".tf.json", ".tofu.json")];

/// Whether only OpenTofu reads the file.
pub(crate) fn is_opentofu(path: &str) -> bool {
    MODULE_EXTENSIONS.iter().any(|(_, opentofu)| path.ends_with(opentofu))
}

/// What a configuration file may declare. A module's files are decoded in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileRole {
    Primary,
    Query,
    Override,
}

impl FileRole {
    /// The role that a file's name gives it. `None` if it is no configuration file.
    pub fn of(path: &str) -> Option<Self> {
        let name = path.rsplit('/').next()?;
        if name.ends_with(".tfquery.hcl") || name.ends_with(".tfquery.json") {
            return Some(Self::Query);
        }
        let stem = MODULE_EXTENSIONS
            .iter()
            .find_map(|(terraform, opentofu)| name.strip_suffix(terraform).or(name.strip_suffix(opentofu)))?;
        if stem == "override" || stem.ends_with("_override") { Some(Self::Override) } else { Some(Self::Primary) }
    }
}

/// Whether a file's name says that it gives values to variables.
pub fn is_variable_file(path: &str) -> bool {
    path.ends_with(".tfvars") || path.ends_with(".tfvars.json")
}

pub trait Files {
    /// The names of the files in a folder, sorted.
    fn list(&self, directory: &str) -> io::Result<Vec<Str>>;

    fn read(&self, path: &str) -> io::Result<Vec<u8>>;

    /// The path of a folder once symbolic links are followed.
    fn follow_links(&self, directory: &str) -> Str;

    /// Whether someone is still typing them. Loading then gives a result beside its errors, in which a value that cannot
    /// be read is unknown, and a module that cannot be loaded is missing. That is fit for looking at, and never for a run.
    fn are_drafts(&self) -> bool {
        false
    }
}

/// The file system, seen from the folder of a [`Context`].
pub struct Disk(Context);

impl Disk {
    pub fn new(context: &Context) -> Self {
        Self(context.clone())
    }
}

impl Files for Disk {
    fn list(&self, directory: &str) -> io::Result<Vec<Str>> {
        let mut names = Vec::new();
        for entry in std::fs::read_dir(self.0.resolve(directory))? {
            let entry = entry?;
            if !entry.file_type()?.is_dir() {
                names.push(Str::from(entry.file_name().to_string_lossy()));
            }
        }
        names.sort();
        Ok(names)
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        std::fs::read(self.0.resolve(path))
    }

    /// Unlike `canonicalize`, keeps a relative path relative: it becomes `path.module`, which ends up in the state.
    fn follow_links(&self, directory: &str) -> Str {
        // The system refuses a loop when the folder is read.
        const MOST_LINKS: usize = 255;
        let mut path = Str::from(directory);
        for _ in 0..MOST_LINKS {
            let ends = path.match_indices('/').map(|(at, _)| at).chain([path.len()]);
            let mut links = ends.filter_map(|end| Some((end, std::fs::read_link(self.0.resolve(&path[..end])).ok()?)));
            let Some((end, target)) = links.next() else { break };
            let target = join(&join(&path[..end], ".."), &target.to_string_lossy());
            path = join(&target, path[end..].trim_start_matches('/'));
        }
        path
    }
}

/// Everything that loading read. As [`Files`] and as a [`crate::ModuleFinder`], it gives the same configuration again.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// The text of each file, by folder and then by file name.
    pub folders: BTreeMap<Str, BTreeMap<Str, Str>>,
    /// Where each folder that is reached through a symbolic link really is.
    pub links: BTreeMap<Str, Str>,
    /// Each module that is not local, by its call names joined with dots.
    pub modules: BTreeMap<Str, FoundModule>,
}

impl Snapshot {
    pub fn insert(&mut self, path: &str, text: impl Into<Str>) {
        let (directory, name) = split(path);
        self.folders.entry(directory).or_default().insert(name.into(), text.into());
    }
}

impl Files for Snapshot {
    fn list(&self, directory: &str) -> io::Result<Vec<Str>> {
        Ok(self.folders.get(&join(directory, "")).ok_or(io::ErrorKind::NotFound)?.keys().cloned().collect())
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        let (directory, name) = split(path);
        let text = self.folders.get(&directory).and_then(|folder| folder.get(name)).ok_or(io::ErrorKind::NotFound)?;
        Ok(text.as_bytes().to_vec())
    }

    fn follow_links(&self, directory: &str) -> Str {
        self.links.get(directory).cloned().unwrap_or_else(|| directory.into())
    }
}

// The texts are left out: they may hold secrets.
impl std::fmt::Debug for Snapshot {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_set().entries(self.folders.keys()).finish()
    }
}

fn split(path: &str) -> (Str, &str) {
    (join(path, ".."), path.rsplit('/').next().unwrap_or(path))
}

/// `path` as seen from `directory`, with no needless `.` or `..`.
pub fn join(directory: &str, path: &str) -> Str {
    let directory = if path.starts_with('/') { "/" } else { directory };
    let mut parts = Vec::new();
    for part in directory.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => {
                parts.pop();
            }
            _ => parts.push(part),
        }
    }
    match (directory.starts_with('/'), parts.is_empty()) {
        (true, _) => arcstr::format!("/{}", parts.join("/")),
        (false, true) => ".".into(),
        (false, false) => parts.join("/").into(),
    }
}

/// Reads a file in the syntax that its name implies. After an error, only a draft gives anything.
pub(crate) fn parse(
    files: &dyn Files,
    sources: &Sources,
    path: &str,
    diagnostics: &mut Diagnostics,
) -> Option<(Arc<Source>, Body)> {
    let mut found = Diagnostics::new();
    let parsed = parse_partly(files, sources, path, &mut found);
    let has_errors = found.has_errors();
    diagnostics.extend(found);
    if has_errors && !files.are_drafts() { None } else { parsed }
}

/// As [`parse`], but gives what the parser recovered after a syntax error.
pub(crate) fn parse_partly(
    files: &dyn Files,
    sources: &Sources,
    path: &str,
    diagnostics: &mut Diagnostics,
) -> Option<(Arc<Source>, Body)> {
    let unreadable = |error| Diagnostic::error("Failed to read file", format!("{path} cannot be read: {error}."));
    let bytes = diagnostics.take(files.read(path).map_err(unreadable))?;
    let source = diagnostics.take(sources.load(path, &bytes))?;
    let body = diagnostics.absorb(if path.ends_with(".json") {
        parse_json_file(&source)
    } else if files.are_drafts() {
        parse_draft(&source)
    } else {
        parse_file(&source)
    });
    Some((source, body))
}

/// Editors and other tools leave these beside real files.
pub fn is_ignored(name: &str) -> bool {
    name.starts_with('.') || name.ends_with('~') || (name.starts_with('#') && name.ends_with('#'))
}

/// A file that [`select`] has chosen.
pub(crate) struct Selected<'a> {
    pub(crate) name: &'a Str,
    pub(crate) is_opentofu: bool,
}

/// Among sorted `names`, those with one of `extensions`. A pair is Terraform's extension and OpenTofu's, whose file
/// hides Terraform's of the same stem.
pub(crate) fn select<'a>(names: &'a [Str], extensions: &[(&str, &str)]) -> Vec<Selected<'a>> {
    let mut selected = Vec::new();
    for name in names.iter().filter(|name| !is_ignored(name)) {
        for (terraform, opentofu) in extensions {
            if name.ends_with(opentofu) {
                selected.push(Selected { name, is_opentofu: true });
            } else if let Some(stem) = name.strip_suffix(terraform)
                && names.binary_search(&arcstr::format!("{stem}{opentofu}")).is_err()
            {
                selected.push(Selected { name, is_opentofu: false });
            }
        }
    }
    selected
}
