//! Everything that the engine needs, loaded in the order that wastes the least time.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use oxisol_advice::Advice;
use oxisol_backend::{Backend, StateFlags};
use oxisol_config::{Config, ModuleFinder};
use oxisol_context::Context;
use oxisol_engine::{Applied, Engine, Host, Parallelism};
use oxisol_model::{InstanceAddress, Progress, Silent, State};
use oxisol_syntax::{Diagnostic, Diagnostics};

use crate::{LockRequest, OpenState, Project, Providers, Result, STACK_SIZE, TestSuite};

/// A project with its whole module tree and its providers.
pub struct Loaded {
    pub project: Project,
    pub config: Config,
    pub providers: Providers,
}

impl Project {
    /// For the commands that need no state.
    pub fn load_all(self) -> Result<Loaded> {
        let providers = self.start_providers()?;
        let config = self.configuration(&providers)?;
        Loaded::new(self, config, providers, &State::default())
    }

    /// As [`Self::load_all`], where `finder` and not the record of `init` says where the modules are installed.
    pub fn load_all_from(self, finder: &mut dyn ModuleFinder) -> Result<Loaded> {
        let providers = self.start_providers()?;
        let config = self.load_tree(self.context.files(), finder, &|source| providers.host(source))?;
        Loaded::new(self, config, providers, &State::default())
    }

    /// For the commands that only look at the state, and so take no lock.
    pub fn load_to_inspect(self) -> Result<(Loaded, OpenState)> {
        let backend = self.backend(StateFlags::default())?;
        self.load_with_state(&backend, None)
    }

    /// Providers start, and the state is locked and read, while the modules load.
    pub fn load_with_state(self, backend: &Backend, lock: Option<LockRequest<'_>>) -> Result<(Loaded, OpenState)> {
        let providers = self.start_providers()?;
        let (config, opened) = if self.root.module.calls.is_empty() {
            // With no module to load, a second thread would only cost time.
            let config = self.configuration(&providers)?;
            (config, OpenState::open(&self.context, backend, &self.workspace, lock)?)
        } else {
            self.load_modules_beside_state(&providers, backend, lock)?
        };
        let loaded = Loaded::new(self, config, providers, &opened.state)?;
        Ok((loaded, opened))
    }

    /// As [`Self::load_with_state`], where the caller has opened the state already.
    pub fn load_for(self, state: &State) -> Result<Loaded> {
        let providers = self.start_providers()?;
        let config = self.configuration(&providers)?;
        Loaded::new(self, config, providers, state)
    }

    fn load_modules_beside_state(
        &self,
        providers: &Providers,
        backend: &Backend,
        lock: Option<LockRequest<'_>>,
    ) -> Result<(Config, OpenState)> {
        let workspace = &self.workspace;
        let interrupt = self.context.interrupt();
        // A mistake in a module is reported at once, and not after the wait for someone else's lock.
        let has_failed = AtomicBool::new(false);
        let keep_waiting = || !has_failed.load(Ordering::Relaxed) && !interrupt.is_raised();
        let read_state = || OpenState::read(backend, workspace, lock.map(|lock| lock.waiting_while(&keep_waiting)));

        thread::scope(|scope| {
            let reader = thread::Builder::new()
                .stack_size(STACK_SIZE)
                .spawn_scoped(scope, read_state)
                .map_err(|error| Diagnostic::error("Cannot start a thread", format!("{error}.")))?;
            let config = self.configuration(providers);
            has_failed.store(config.is_err(), Ordering::Relaxed);
            let read = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            // The state's warnings are kept even if the configuration has an error.
            let opened = self.context.require(read);
            Ok((config?, opened?))
        })
    }

    fn start_providers(&self) -> Result<Providers> {
        let providers = self.providers()?;
        providers.prestart(self.root.module.provider_sources.values());
        Ok(providers)
    }

    pub(crate) fn host<'a>(
        &self,
        providers: &'a Providers,
        progress: &'a dyn Progress,
        parallelism: Parallelism,
    ) -> Host<'a> {
        Host {
            catalog: &providers.catalog,
            advisor: Some(Arc::new(Advice::new(self.inputs.values.clone()))),
            progress,
            context: Context::clone(&self.context),
            parallelism,
            workspace: self.workspace.as_str().into(),
            original_directory: self.context.original_folder().clone(),
            is_test: false,
        }
    }
}

impl Loaded {
    fn new(project: Project, config: Config, providers: Providers, state: &State) -> Result<Self> {
        providers.check(&config, state)?;
        let loaded = Self::unchecked(project, config, providers, state);
        loaded.start_providers();
        Ok(loaded)
    }

    /// Does not check that the providers are installed.
    pub(crate) fn unchecked(project: Project, mut config: Config, providers: Providers, state: &State) -> Self {
        providers.adapt(&mut config, state);
        Self { project, config, providers }
    }

    /// Has the configuration's providers start while other work goes on.
    pub fn start_providers(&self) {
        self.providers.prestart(self.config.provider_requirements().keys());
    }

    /// An engine for the configuration, which has not been validated.
    pub fn engine<'a>(&'a self, progress: &'a dyn Progress, parallelism: Parallelism) -> Result<Engine<'a>> {
        let mut diagnostics = Diagnostics::new();
        let engine = Engine::new(&self.config, self.host(progress, parallelism), &mut diagnostics);
        self.project.context.require((engine, diagnostics))
    }

    /// An engine that is ready to plan: each variable has a value, and the configuration is valid.
    pub fn validated_engine<'a>(&'a self, progress: &'a dyn Progress, parallelism: Parallelism) -> Result<Engine<'a>> {
        self.project.check_variables()?;
        let engine = self.engine(progress, parallelism)?;
        self.project.context.check(engine.validate())?;
        Ok(engine)
    }

    /// Checks the configuration whatever its variables and its state, and the test files in `test_folder` if given.
    pub fn validate(&self, test_folder: Option<&str>) -> Result<()> {
        let context = &self.project.context;
        let mut undeclared = self.project.undeclared_variables();
        undeclared.retain(Diagnostic::is_error);
        context.check(undeclared)?;
        let suite = match test_folder {
            Some(folder) => self.test_suite(folder, |_| true)?,
            None => TestSuite::empty(self),
        };

        let engine = self.engine(&Silent, Parallelism::default())?;
        let mut diagnostics = engine.validate();
        let reported: HashSet<_> = diagnostics.iter().map(|diagnostic| diagnostic.span).collect();
        let unevaluated = engine.unevaluated_mistakes();
        diagnostics.extend(unevaluated.into_iter().filter(|mistake| !reported.contains(&mistake.span)));
        diagnostics.extend(self.tester(Parallelism::default()).validate(&suite.tests()));
        context.check(diagnostics)
    }

    /// Adds an existing object to the state, stores the state and releases its lock.
    pub fn import(
        &self,
        mut opened: OpenState,
        address: &InstanceAddress,
        id: &str,
        progress: &dyn Progress,
        parallelism: Parallelism,
    ) -> Result<()> {
        self.project.check_variables()?;
        let engine = self.engine(progress, parallelism)?;
        let inputs = self.project.inputs.values.clone();
        let Applied { state, diagnostics, .. } = engine.import(&opened.state, inputs, address, id);
        self.project.context.check(diagnostics)?;
        opened.state = state;
        opened.save()
    }

    pub(crate) fn host<'a>(&'a self, progress: &'a dyn Progress, parallelism: Parallelism) -> Host<'a> {
        self.project.host(&self.providers, progress, parallelism)
    }
}
