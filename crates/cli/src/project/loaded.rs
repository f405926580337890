//! Everything that the engine needs, loaded in the order that wastes the least time.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use oxisol_backend::{Backend, Locking, StateFlags};
use oxisol_config::Config;
use oxisol_engine::{Engine, Host};
use oxisol_model::{Dialect, OPENTOFU_REGISTRY, ProviderSource, State};
use oxisol_syntax::{Diagnostic, Diagnostics};

use super::{OpenState, Project, Providers};
use crate::ui::Ui;
use crate::{Result, STACK_SIZE, leak, signals};

/// Terraform's default. Cloud APIs throttle callers that go much further.
pub(crate) const DEFAULT_PARALLELISM: usize = 10;

pub(crate) struct Loaded {
    pub(crate) project: &'static Project,
    pub(crate) config: &'static Config,
    pub(crate) providers: Providers,
}

impl Project {
    /// For the commands that need no state.
    pub(crate) fn load_all(self, ui: &Ui) -> Result<Loaded> {
        let providers = self.start_providers(ui)?;
        let config = self.configuration(ui, &providers)?;
        Loaded::new(self, config, providers, &State::default())
    }

    /// For the commands that only look at the state, and so take no lock.
    pub(crate) fn load_to_inspect(self, ui: &Ui, flags: StateFlags) -> Result<(Loaded, &'static State)> {
        let backend = self.backend(flags)?;
        self.load_with_state(ui, &backend, None).map(|(loaded, opened)| (loaded, &leak(opened).state))
    }

    /// Providers start, and the state is locked and read, while the modules load.
    pub(crate) fn load_with_state(
        self,
        ui: &Ui,
        backend: &Backend,
        locking: Option<Locking<'_>>,
    ) -> Result<(Loaded, OpenState)> {
        let providers = self.start_providers(ui)?;
        let (config, opened) = if self.root.module.calls.is_empty() {
            (self.configuration(ui, &providers)?, OpenState::open(ui, backend, &self.workspace, locking)?)
        } else {
            let (workspace, lock) = (&self.workspace, locking.map(|locking| (locking.operation, locking.timeout)));
            let has_failed = AtomicBool::new(false);
            let keep_waiting = &|| !has_failed.load(Ordering::Relaxed) && !signals::INTERRUPT.is_raised();
            let locking = move || lock.map(|(operation, timeout)| Locking { operation, timeout, keep_waiting });
            thread::scope(|scope| {
                let reader = thread::Builder::new().stack_size(STACK_SIZE);
                let reader = reader.spawn_scoped(scope, || OpenState::read(backend, workspace, locking()));
                let reader = reader.map_err(|error| Diagnostic::error("Cannot start a thread", format!("{error}.")))?;
                let config = self.configuration(ui, &providers);
                has_failed.store(config.is_err(), Ordering::Relaxed);
                let read = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                let opened = ui.require(read);
                Ok::<_, Diagnostics>((config?, opened?))
            })?
        };
        Ok((Loaded::new(self, config, providers, &opened.state)?, opened))
    }

    fn start_providers(&self, ui: &Ui) -> Result<Providers> {
        let providers = self.providers(ui)?;
        providers.prestart(self.root.module.provider_sources.values());
        Ok(providers)
    }
}

impl Loaded {
    fn new(project: Project, config: Config, providers: Providers, state: &State) -> Result<Self> {
        providers.check(&config, state)?;
        let loaded = Self::unchecked(project, config, providers, state);
        loaded.start_providers();
        Ok(loaded)
    }

    pub(super) fn unchecked(project: Project, mut config: Config, providers: Providers, state: &State) -> Self {
        let locked = providers.lock.iter().map(|locked| &locked.source);
        let is_opentofu = |source: &ProviderSource| source.host == OPENTOFU_REGISTRY;
        if locked.chain(state.resources.values().map(|resource| &resource.provider.source)).any(is_opentofu) {
            config.dialect = Dialect::OpenTofu;
        }
        Self { project: leak(project), config: leak(config), providers }
    }

    pub(crate) fn start_providers(&self) {
        self.providers.prestart(self.config.provider_requirements().keys());
    }

    pub(crate) fn engine<'a>(&'a self, ui: &'a Ui, parallelism: usize) -> Result<Engine<'a>> {
        let mut diagnostics = Diagnostics::new();
        let engine = Engine::new(self.config, self.host(ui, parallelism), &mut diagnostics);
        ui.require((engine.map(|engine| engine.hinting_with(self.project.inputs.values.clone())), diagnostics))
    }

    pub(super) fn host<'a>(&'a self, ui: &'a Ui, parallelism: usize) -> Host<'a> {
        Host {
            catalog: &self.providers.catalog,
            progress: ui.progress(),
            context: self.project.process.clone(),
            parallelism: if parallelism == 0 { DEFAULT_PARALLELISM } else { parallelism },
            workspace: self.project.workspace.as_str().into(),
            original_directory: self.project.original_folder.clone(),
            is_test: false,
        }
    }
}
