//! The folders that have configuration files. Each is parsed once, however many roots call it.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;

use oxisol_config::{FileRole, Module, PartialModule};
use oxisol_project::{ProjectContext, STACK_SIZE};
use oxisol_syntax::Diagnostic;
use parking_lot::Mutex;
use walkdir::{DirEntry, WalkDir};

use super::paths::{self, Mention};
use crate::address::real_path;

pub(super) struct Folder {
    /// Absolute, with its links followed.
    pub(super) path: PathBuf,
    pub(super) module: Module,
    /// The places in its files that may read other files.
    pub(super) mentions: Vec<Mention>,
    /// The names of all that it holds.
    pub(super) names: Vec<String>,
    /// Where those of its own files lead that are symbolic links.
    pub(super) links: Vec<PathBuf>,
}

pub(super) struct Folders<'a> {
    context: &'a ProjectContext,
    top: PathBuf,
    /// Whether anyone will ask which files a root reads.
    finds_mentions: bool,
    by_path: Mutex<HashMap<PathBuf, Arc<OnceLock<Arc<Folder>>>>>,
}

impl<'a> Folders<'a> {
    pub(super) fn new(context: &'a ProjectContext, finds_mentions: bool) -> Self {
        Self { context, top: real_path(context.folder()), finds_mentions, by_path: Mutex::default() }
    }

    /// Those under the context's folder, by their paths from there. Hidden folders and links are not entered.
    pub(super) fn list(&self) -> Result<Vec<String>, Diagnostic> {
        let is_entered = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules")
        };
        let mut folders = BTreeSet::new();
        for entry in WalkDir::new(&self.top).into_iter().filter_entry(is_entered) {
            let entry = entry.map_err(|error| Diagnostic::error("Cannot list a folder", format!("{error}.")))?;
            let role = FileRole::of(&entry.file_name().to_string_lossy());
            if !entry.file_type().is_dir() && role.is_some_and(|role| role != FileRole::Query) {
                folders.extend(entry.path().parent().map(|folder| self.name_of(folder)));
            }
        }
        Ok(folders.into_iter().collect())
    }

    /// A relative path starts at the context's folder.
    pub(super) fn get(&self, path: impl AsRef<Path>) -> Arc<Folder> {
        let path = real_path(&self.top.join(path));
        let slot = self.by_path.lock().entry(path.clone()).or_default().clone();
        slot.get_or_init(|| Arc::new(self.load(path))).clone()
    }

    fn name_of(&self, path: &Path) -> String {
        let name = path.strip_prefix(&self.top).unwrap_or(path).to_string_lossy();
        if name.is_empty() { ".".into() } else { name.into() }
    }

    fn load(&self, path: PathBuf) -> Folder {
        let PartialModule { module, bodies } =
            PartialModule::load(self.context.files(), self.context.sources(), &self.name_of(&path));
        let mentions = if self.finds_mentions { paths::mentions(&bodies) } else { Vec::new() };
        let mut folder = Folder { path, module, mentions, names: Vec::new(), links: Vec::new() };
        for entry in fs::read_dir(&folder.path).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) && entry.path().is_file() {
                folder.links.push(real_path(&entry.path()));
            }
            folder.names.push(entry.file_name().to_string_lossy().into());
        }
        folder
    }
}

impl Folder {
    /// The folders that it calls by a source that is written out.
    pub(super) fn called(&self) -> Vec<PathBuf> {
        let mut called = Vec::new();
        for call in self.module.calls.values() {
            if let Some(source) = call.local_source() {
                called.push(real_path(&self.path.join(source)));
            }
        }
        called.retain(|path| *path != self.path);
        called
    }
}

/// As `map`, on all cores, and on threads whose stacks suit the parser and the evaluator.
pub(super) fn in_parallel<T: Sync, R: Send + Sync>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let results: Vec<_> = items.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let take_items = || {
        loop {
            let position = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(position) else { return };
            results[position].get_or_init(|| work(item));
        }
    };
    thread::scope(|scope| {
        for _ in 1..thread::available_parallelism().map_or(1, usize::from).min(items.len()) {
            // This thread does the work of any that cannot start.
            let _ = thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, take_items);
        }
        take_items();
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}
