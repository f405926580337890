//! From folders to a [`crate::Config`], in two steps. The root module comes first, because the values of its variables,
//! its backend and its state all bear on how the rest is loaded.

mod constants;
mod providers;
mod tree;

use std::sync::Arc;

use oxisol_model::Dialect;
use oxisol_syntax::{Diagnostic, Diagnostics, Sources};
use oxisol_value::Str;

pub use constants::{StaticContext, StaticScope};
pub use tree::{ModuleFinder, ModuleRequest, TreeOptions, is_local};

use crate::decode::{self, File, Role};
use crate::files::{self, Files, Snapshot};
use crate::{Module, fix, lint};

/// A root module whose calls are not yet followed. [`RootModule::load_tree`] does that.
#[derive(Clone, Debug)]
pub struct RootModule {
    pub module: Module,
    pub directory: Str,
    /// OpenTofu's where a `.tofu` file was read. The caller may select it for reasons of its own.
    pub dialect: Dialect,
    pub sources: Arc<Sources>,
    snapshot: Snapshot,
}

impl RootModule {
    /// `None` beside an error. A folder with no configuration file is an empty module.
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
            |error| Diagnostic::error("Unreadable module folder", format!("{directory} cannot be read: {error}."));
        let names = self.diagnostics.take(self.files.list(directory).map_err(unreadable))?;
        self.snapshot.folders.entry(files::join(directory, "")).or_default();
        let mut chosen = Vec::new();
        for (name, stem, is_opentofu) in files::select(&names, &[(".tf", ".tofu"), (".tf.json", ".tofu.json")]) {
            let is_override = stem == "override" || stem.ends_with("_override");
            chosen.push((if is_override { Role::Override } else { Role::Primary }, name));
            if is_opentofu {
                self.dialect = Dialect::OpenTofu;
            }
        }
        if kind == Folder::WithQueries {
            let is_query = |name: &&Str| name.ends_with(".tfquery.hcl") || name.ends_with(".tfquery.json");
            let queries = names.iter().filter(is_query).filter(|name| !files::is_ignored(name));
            chosen.extend(queries.map(|name| (Role::Query, name)));
        }
        chosen.sort();

        let paths: Vec<Str> = chosen.iter().map(|(_, name)| files::join(directory, name)).collect();
        let parsed: Vec<_> = chosen.iter().zip(&paths).map(|((role, _), path)| self.file(path, *role, kind)).collect();
        let Some(parsed) = parsed.into_iter().collect::<Option<Vec<_>>>() else {
            let files: Vec<_> = self.sources.files().into_iter().filter(|file| paths.contains(&file.name)).collect();
            fix::explain_built_references(self.diagnostics.iter_mut().filter(|it| it.is_error()), &files);
            return None;
        };
        let (module, diagnostics) = decode::module(&parsed, &self.sources);
        let is_valid = !diagnostics.has_errors();
        self.diagnostics.extend(diagnostics);
        is_valid.then_some(Module { files: paths, ..module })
    }

    fn file(&mut self, path: &str, role: Role, kind: Folder) -> Option<File> {
        let (source, body) = self.diagnostics.take(files::parse(self.files, &self.sources, path))?;
        self.snapshot.insert(path, source.text.clone());
        if kind != Folder::Installed {
            lint::repeated_keys(&body, &self.sources, &mut self.diagnostics);
        }
        Some(File { body, role })
    }
}
