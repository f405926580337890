//! What a project is given by its caller, and where its warnings collect.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use oxisol_backend::DataFolder;
use oxisol_config::{Disk, Files};
use oxisol_context::Context;
use oxisol_install::{Cache, CliConfig, LOCK_FILE, LockFile};
use oxisol_lang::functions::working_folder;
use oxisol_model::Plan;
use oxisol_syntax::{Diagnostic, Diagnostics, Sources};
use oxisol_value::Str;
use parking_lot::Mutex;

use crate::{OtherRoots, Result};

/// A [`Context`], with the sources and the warnings of one root module. Clones share both.
///
/// Each root module needs one of its own, because file names in diagnostics are relative to the folder. Their
/// [`Context`]s may share an interrupt.
#[derive(Clone)]
pub struct ProjectContext {
    context: Context,
    files: Arc<dyn Files + Send + Sync>,
    /// The value of `path.cwd`.
    original_folder: Str,
    other_roots: Option<Arc<dyn OtherRoots>>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    sources: Arc<Sources>,
    warnings: Mutex<Diagnostics>,
    has_stored_state: AtomicBool,
}

impl ProjectContext {
    /// Reads the configuration from the context's folder.
    pub fn new(context: Context) -> Self {
        Self::sharing(context, Arc::default())
    }

    fn sharing(context: Context, shared: Arc<Shared>) -> Self {
        let files = Arc::new(Disk::new(&context));
        Self { files, original_folder: working_folder(&context).into(), other_roots: None, context, shared }
    }

    /// Reads modules, variable files and test files from `files`, such as an editor's unsaved buffers.
    #[must_use]
    pub fn with_files(self, files: Arc<dyn Files + Send + Sync>) -> Self {
        Self { files, ..self }
    }

    /// Has the project ask `other_roots` before it reads another state.
    #[must_use]
    pub fn with_other_roots(self, other_roots: Arc<dyn OtherRoots>) -> Self {
        Self { other_roots: Some(other_roots), ..self }
    }

    pub(crate) fn other_roots(&self) -> Option<&Arc<dyn OtherRoots>> {
        self.other_roots.as_ref()
    }

    /// As if the command had been started in `folder`, whose files are read from the disk.
    pub fn started_in(&self, folder: impl AsRef<Path>) -> io::Result<Self> {
        // Links are followed now, as the system does for a process's folder. The dot refuses a plain file.
        let folder = fs::canonicalize(self.resolve(folder).join("."))?;
        Ok(Self::sharing(self.context.in_folder(folder), self.shared.clone()))
    }

    /// What `-chdir` does: as [`Self::started_in`], but `path.cwd` stays.
    pub fn changed_to(&self, folder: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self { original_folder: self.original_folder.clone(), ..self.started_in(folder)? })
    }

    /// Every text that a diagnostic may point into.
    pub fn sources(&self) -> &Arc<Sources> {
        &self.shared.sources
    }

    pub fn files(&self) -> &dyn Files {
        &*self.files
    }

    pub(crate) fn original_folder(&self) -> &Str {
        &self.original_folder
    }

    pub fn warn(&self, warning: Diagnostic) {
        self.shared.warnings.lock().push(warning);
    }

    /// Fails if there is an error. Otherwise keeps the warnings.
    pub fn check(&self, diagnostics: Diagnostics) -> Result<()> {
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        self.shared.warnings.lock().extend(diagnostics);
        Ok(())
    }

    /// As [`Self::check`], for a step that gives no value when it has an error.
    pub fn require<T>(&self, (value, mut diagnostics): (Option<T>, Diagnostics)) -> Result<T> {
        let Some(value) = value else {
            oxisol_advice::add_syntax_fixes(&mut diagnostics, self.sources());
            return Err(diagnostics);
        };
        self.check(diagnostics)?;
        Ok(value)
    }

    /// The warnings since the last call. Phases that evaluate the same expression each report its warning.
    pub fn take_warnings(&self) -> Diagnostics {
        std::mem::take(&mut self.shared.warnings.lock())
    }

    /// Adds the warnings that wait here to those of a plan. They go on waiting.
    pub(crate) fn copy_warnings_to(&self, plan: &mut Plan) {
        plan.keep_warnings(&self.shared.warnings.lock(), self.sources());
    }

    /// Fails if the interrupt was raised. It is called at the last moment before a change.
    pub fn check_interrupt(&self) -> Result<(), Diagnostic> {
        if !self.interrupt().is_raised() {
            return Ok(());
        }
        let detail = if self.shared.has_stored_state.load(Ordering::Relaxed) {
            "The command was stopped. What it had done by then is stored."
        } else {
            "The command was stopped before it changed anything."
        };
        Err(Diagnostic::error("Interrupted", detail))
    }

    /// For a command that stores a state and goes on, so that [`Self::check_interrupt`] does not deny the change.
    pub(crate) fn note_stored_state(&self) {
        self.shared.has_stored_state.store(true, Ordering::Relaxed);
    }

    /// `.terraform`, unless `TF_DATA_DIR` names another folder.
    pub fn data_folder(&self) -> DataFolder {
        DataFolder::of(self)
    }

    /// The user's CLI configuration, such as `~/.terraformrc`.
    pub fn cli_config(&self) -> Result<CliConfig> {
        self.require(CliConfig::of(self))
    }

    /// The user's cache of providers and schemas.
    pub fn cache(&self) -> Cache {
        Cache::of(self)
    }

    /// The folder's dependency lock file, which is empty if there is none.
    pub fn lock_file(&self) -> Result<LockFile> {
        LockFile::load(self, LOCK_FILE, self.sources())
    }

    pub fn save_lock_file(&self, lock: &LockFile) -> Result<(), Diagnostic> {
        lock.save(self, LOCK_FILE)
    }
}

impl Deref for ProjectContext {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}
