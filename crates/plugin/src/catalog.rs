//! The providers of one run, and the processes started for them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use oxisol_context::Context;
use oxisol_model::{Provider, ProviderCatalog, ProviderSchema, ProviderSource};
use oxisol_syntax::Diagnostic;
use parking_lot::Mutex;

use crate::process::{Origin, Process, ProcessHandle};
use crate::provider::PluginProvider;
use crate::reattach;
use crate::runtime::Task;
use crate::schema::{Archive, CacheEntry, Fetched, Schemas, fetch};

/// An installed provider.
#[derive(Clone, Debug)]
pub struct Package {
    pub executable: PathBuf,
    /// The verified hash of the package. Without one, as for a development build, the schema is not cached.
    pub hash: Option<String>,
}

/// Starts nothing until a provider is needed. Dropping the last of it and its providers waits for their processes.
pub struct Catalog {
    context: Context,
    entries: HashMap<ProviderSource, Entry>,
    processes: Arc<Processes>,
}

struct Entry {
    launcher: Launcher,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Started, and not yet handed out.
    spare: Option<Process>,
    /// The spare's answer, when the schema is not cached.
    fetching: Option<Task<Result<Fetched, String>>>,
    schemas: Option<Result<Arc<Schemas>, Diagnostic>>,
}

/// What it takes to start one provider, and to get its schema.
#[derive(Clone)]
pub(crate) struct Launcher {
    context: Context,
    source: ProviderSource,
    origin: Origin,
    cache: Option<CacheEntry>,
    processes: Arc<Processes>,
}

#[derive(Default)]
struct Processes(Mutex<Vec<Arc<ProcessHandle>>>);

impl Catalog {
    /// Providers run in the context's folder, with its environment. Relative paths start from that folder too.
    /// Schemas are cached in `cache_folder`, which is created as private to the user.
    /// Providers that `TF_REATTACH_PROVIDERS` names take the place of `packages`, and need not be among them.
    pub fn new(
        context: &Context,
        packages: impl IntoIterator<Item = (ProviderSource, Package)>,
        cache_folder: Option<PathBuf>,
    ) -> Result<Self, Diagnostic> {
        let mut catalog = Self { context: context.clone(), entries: HashMap::new(), processes: Arc::default() };
        for (source, package) in packages {
            let cache = cache_folder.as_ref().zip(package.hash);
            let cache = cache.map(|(folder, hash)| CacheEntry::new(context, folder, &hash));
            catalog.insert(source, Origin::Executable(package.executable), cache);
        }
        catalog.reattach(context.variable("TF_REATTACH_PROVIDERS").unwrap_or_default())?;
        Ok(catalog)
    }

    /// Adds running providers, described in the format of `TF_REATTACH_PROVIDERS`.
    pub fn reattach(&mut self, json: &str) -> Result<(), Diagnostic> {
        for (source, endpoint) in reattach::parse(&self.context, json)? {
            self.insert(source, Origin::Running(endpoint), None);
        }
        Ok(())
    }

    /// Starts a process for the next `start` to take, and has it fetch the schema unless that is cached.
    /// Returns at once. Whatever fails is reported when the provider is used.
    pub fn prestart(&self, source: &ProviderSource) {
        if let Some(entry) = self.entries.get(source) {
            let mut state = entry.state.lock();
            state.spare.get_or_insert_with(|| entry.launcher.launch());
            entry.look_for_schemas(&mut state);
        }
    }

    /// Ends all processes at the same time, also those of providers that are still held, and waits until none runs.
    pub fn shut_down(&self) {
        for entry in self.entries.values() {
            entry.state.lock().spare = None;
        }
        self.processes.end();
    }

    fn insert(&mut self, source: ProviderSource, origin: Origin, cache: Option<CacheEntry>) {
        let launcher = Launcher {
            context: self.context.clone(),
            source: source.clone(),
            origin,
            cache,
            processes: self.processes.clone(),
        };
        self.entries.insert(source, Entry { launcher, state: Mutex::default() });
    }

    fn entry(&self, source: &ProviderSource) -> Result<&Entry, Diagnostic> {
        self.entries.get(source).ok_or_else(|| {
            Diagnostic::error(
                "Required plugins are not installed",
                format!("The provider {source} is needed, but not installed."),
            )
            .hint("run `oxisol init`")
        })
    }
}

impl ProviderCatalog for Catalog {
    fn schema(&self, source: &ProviderSource) -> Result<Arc<dyn ProviderSchema>, Diagnostic> {
        Ok(self.entry(source)?.schemas()?)
    }

    fn start(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic> {
        let entry = self.entry(source)?;
        let schemas = entry.schemas()?;
        let process = entry.state.lock().spare.take().unwrap_or_else(|| entry.launcher.launch());
        Ok(Arc::new(PluginProvider::new(source, process, schemas)))
    }
}

impl Entry {
    /// Reads the cache, or else begins to fetch.
    fn look_for_schemas(&self, state: &mut State) {
        if state.schemas.is_some() || state.fetching.is_some() {
            return;
        }
        if let Some(cached) = self.launcher.cache.as_ref().and_then(CacheEntry::read)
            && let Ok(schemas) = self.open(cached.archive, cached.is_doubtful)
        {
            state.schemas = Some(Ok(schemas));
            return;
        }
        let process = state.spare.get_or_insert_with(|| self.launcher.launch());
        state.fetching = Some(fetch(&process.handle));
    }

    fn schemas(&self) -> Result<Arc<Schemas>, Diagnostic> {
        let mut state = self.state.lock();
        self.look_for_schemas(&mut state);
        if let Some(fetching) = state.fetching.take() {
            let schemas = self.launcher.keep(fetching).and_then(|archive| self.open(archive, false));
            state.schemas = Some(schemas.map_err(|why| {
                let detail = format!("The provider {} did not give its schema. {why}", self.launcher.source.short());
                Diagnostic::error("Failed to load plugin schemas", detail)
            }));
        }
        state.schemas.clone().expect("the schemas were either cached or fetched")
    }

    fn open(&self, archive: Archive, is_doubtful: bool) -> Result<Arc<Schemas>, String> {
        Schemas::new(archive, is_doubtful, self.launcher.clone()).map(Arc::new)
    }
}

impl Launcher {
    fn launch(&self) -> Process {
        let process = Process::start(&self.context, &self.source, &self.origin);
        let mut handles = self.processes.0.lock();
        handles.retain(|handle| !handle.has_ended());
        handles.push(process.handle.clone());
        process
    }

    /// Waits for the provider's answer, and caches it.
    fn keep(&self, fetching: Task<Result<Fetched, String>>) -> Result<Archive, String> {
        let archive = Archive::new(pollster::block_on(fetching.finish())?)?;
        if let Some(cache) = &self.cache
            && let Err(error) = cache.write(&archive)
        {
            log::warn!("the schema of {} cannot be cached: {error}", self.source);
        }
        Ok(archive)
    }

    /// Replaces a cache entry that turned out to be damaged or stale.
    pub(crate) fn fetch_again(&self) -> Result<Archive, String> {
        let process = self.launch();
        self.keep(fetch(&process.handle))
    }
}

impl Processes {
    fn end(&self) {
        let handles = std::mem::take(&mut *self.0.lock());
        // All are told before any is waited for, so that they end at the same time.
        for handle in &handles {
            handle.release();
        }
        for handle in &handles {
            pollster::block_on(handle.wait());
        }
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        self.end();
    }
}
