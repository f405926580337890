//! From folders to a [`crate::Config`], in two steps. The root module comes first, because the values of its variables,
//! its backend and its state all bear on how the rest is loaded.

mod constants;
mod providers;
mod requirements;
mod tree;

use std::sync::Arc;

use oxisol_model::Dialect;
use oxisol_syntax::{Body, Diagnostic, Diagnostics, Sources};
use oxisol_value::Str;

pub use constants::{StaticContext, StaticScope};
pub use tree::{ModuleFinder, ModuleRequest, TreeOptions, is_local};

use crate::decode::{self, File};
use crate::files::{self, FileRole, Files, Snapshot};
use crate::{Module, lint};

/// A root module whose calls are not yet followed. [`RootModule::load_tree`] does that.
#[derive(Clone, Debug)]
pub struct RootModule {
    pub module: Module,
    pub directory: Str,
    /// OpenTofu's where a `.tofu` file or a `language` block was read. The caller may select it for reasons of its own.
    pub dialect: Dialect,
    pub sources: Arc<Sources>,
    snapshot: Snapshot,
}

impl RootModule {
    /// `None` beside an error, except for drafts. A folder with no configuration file is an empty module.
    pub fn load(files: &dyn Files, sources: Arc<Sources>, directory: &str) -> (Option<Self>, Diagnostics) {
        Self::read(files, sources, directory, Folder::Own)
    }

    /// Also reads the folder's `.tfquery.hcl` files, whose blocks join the module.
    pub fn load_with_queries(files: &dyn Files, sources: Arc<Sources>, directory: &str) -> (Option<Self>, Diagnostics) {
        Self::read(files, sources, directory, Folder::WithQueries)
    }

    fn read(files: &dyn Files, sources: Arc<Sources>, directory: &str, kind: Folder) -> (Option<Self>, Diagnostics) {
        let mut reader = Reader::new(files, sources, Dialect::Terraform, Snapshot::default());
        let directory = files::join(directory, "");
        let module = reader.module(&directory, kind);
        let Reader { sources, dialect, snapshot, diagnostics, .. } = reader;
        (module.map(|module| Self { module, directory, dialect, sources, snapshot }), diagnostics)
    }
}

/// As much of a folder as can be read whatever its mistakes, which are not reported.
#[derive(Default)]
pub struct PartialModule {
    pub module: Module,
    /// The syntax of each file.
    pub bodies: Vec<Body>,
}

impl PartialModule {
    pub fn load(files: &dyn Files, sources: &Sources, directory: &str) -> Self {
        let names = files.list(directory).unwrap_or_default();
        let chosen = files::select(&names, &files::MODULE_EXTENSIONS).into_iter();
        let mut chosen: Vec<_> = chosen.filter_map(|file| Some((FileRole::of(file.name)?, file.name))).collect();
        chosen.sort();
        let mut paths = Vec::new();
        let mut parsed = Vec::new();
        for (role, name) in chosen {
            let path = files::join(directory, name);
            if let Some((source, body)) = files::parse_partly(files, sources, &path, &mut Diagnostics::new()) {
                parsed.push(File { id: source.id, body, role });
            }
            paths.push(path);
        }
        let module = Module { files: paths, ..decode::module_of_any_version(&parsed, sources).0 };
        Self { module, bodies: parsed.into_iter().map(|file| file.body).collect() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Folder {
    Own,
    WithQueries,
    /// Someone else's, so advice on it is of no use.
    Installed,
}

struct Reader<'a> {
    files: &'a dyn Files,
    sources: Arc<Sources>,
    dialect: Dialect,
    snapshot: Snapshot,
    diagnostics: Diagnostics,
}

impl<'a> Reader<'a> {
    fn new(files: &'a dyn Files, sources: Arc<Sources>, dialect: Dialect, snapshot: Snapshot) -> Self {
        Self { files, sources, dialect, snapshot, diagnostics: Diagnostics::new() }
    }

    fn module(&mut self, directory: &Str, kind: Folder) -> Option<Module> {
        let unreadable =
            |error| Diagnostic::error("Unreadable module directory", format!("{directory} cannot be read: {error}."));
        let names = self.diagnostics.take(self.files.list(directory).map_err(unreadable))?;
        self.snapshot.folders.entry(files::join(directory, "")).or_default();
        let chosen = self.choose_files(&names, kind);

        // Every file is read even after an error, so that one run shows the mistakes of all.
        let is_draft = self.files.are_drafts();
        let mut paths = Vec::new();
        let mut parsed = Vec::new();
        for (role, name) in &chosen {
            let path = files::join(directory, name);
            if let Some(file) = self.file(&path, *role, kind) {
                parsed.push(file);
                paths.push(path);
            }
        }
        if parsed.len() < chosen.len() && !is_draft {
            return None;
        }
        let decode = if is_draft { decode::module_of_any_version } else { decode::module };
        let (module, diagnostics) = decode(&parsed, &self.sources);
        let has_errors = diagnostics.has_errors();
        self.diagnostics.extend(diagnostics);
        if has_errors && !is_draft {
            return None;
        }
        if module.has_language_block {
            self.dialect = Dialect::OpenTofu;
        }
        Some(Module { files: paths, file_ids: parsed.iter().map(|file| file.id).collect(), ..module })
    }

    /// The configuration files among the `names` in a folder, in the order in which they are decoded.
    fn choose_files<'n>(&mut self, names: &'n [Str], kind: Folder) -> Vec<(FileRole, &'n Str)> {
        let mut chosen = Vec::new();
        for files::Selected { name, is_opentofu } in files::select(names, &files::MODULE_EXTENSIONS) {
            chosen.extend(FileRole::of(name).map(|role| (role, name)));
            if is_opentofu {
                self.dialect = Dialect::OpenTofu;
            }
        }
        if kind == Folder::WithQueries {
            let is_query = |name: &&Str| FileRole::of(name) == Some(FileRole::Query) && !files::is_ignored(name);
            chosen.extend(names.iter().filter(is_query).map(|name| (FileRole::Query, name)));
        }
        chosen.sort();
        chosen
    }

    fn file(&mut self, path: &str, role: FileRole, kind: Folder) -> Option<File> {
        let (source, body) = files::parse(self.files, &self.sources, path, &mut self.diagnostics)?;
        self.snapshot.insert(path, source.text.clone());
        if kind != Folder::Installed {
            lint::repeated_keys(&body, &self.sources, &mut self.diagnostics);
        }
        Some(File { id: source.id, body, role })
    }
}
