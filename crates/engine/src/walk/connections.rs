//! Configured providers: one for each provider configuration, and for each instance of one with `for_each`.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use foldhash::HashMap;
use oxisol_config::BoundBody;
use oxisol_lang::ConstantScope;
use oxisol_model::{InstanceAddress, InstanceKey, Problem, Provider, ProviderAddress, Timing};
use oxisol_syntax::{Body, Code, Diagnostic, Diagnostics, Span};
use oxisol_value::Value;
use tokio::sync::OnceCell;

use super::Reporter;
use crate::graph::{NodeKind, ProviderNode};
use crate::schedule::{Failed, Outcome};
use crate::{Engine, providers};

pub(crate) struct Connections<'e> {
    engine: &'e Engine<'e>,
    reporter: Rc<Reporter<'e>>,
    by_address: RefCell<HashMap<ProviderAddress, HashMap<InstanceKey, Rc<Connection>>>>,
}

struct Connection {
    config: Value,
    /// Configured at its first use. A failure is kept too, so that it is reported once.
    provider: OnceCell<Outcome<Arc<dyn Provider>>>,
}

impl<'e> Connections<'e> {
    pub(super) fn new(engine: &'e Engine<'e>, reporter: Rc<Reporter<'e>>) -> Self {
        Self { engine, reporter, by_address: RefCell::default() }
    }

    /// Keeps the arguments of a `provider` block, and starts nothing yet.
    pub(super) fn declare(&self, address: &ProviderAddress, key: InstanceKey, config: Value) {
        self.insert(address, key, config);
    }

    fn insert(&self, address: &ProviderAddress, key: InstanceKey, config: Value) -> Rc<Connection> {
        let connection = Rc::new(Connection { config, provider: OnceCell::new() });
        self.by_address.borrow_mut().entry(address.clone()).or_default().insert(key, connection.clone());
        connection
    }

    fn find(&self, address: &ProviderAddress, key: &InstanceKey) -> Option<Rc<Connection>> {
        self.by_address.borrow().get(address)?.get(key).cloned()
    }

    /// Whether there is such a provider configuration. Its block, if it has one, must have been evaluated.
    pub(crate) fn exists(&self, address: &ProviderAddress, key: &InstanceKey) -> bool {
        if self.engine.graph.providers.contains_key(address) {
            return self.find(address, key).is_some();
        }
        is_root_default(address, key)
    }

    /// The provider that serves a resource instance. In a test, that may be a mock.
    pub(crate) async fn provider_of(
        &self,
        instance: &InstanceAddress,
        address: &ProviderAddress,
        key: &InstanceKey,
    ) -> Outcome<Arc<dyn Provider>> {
        match self.engine.hooks.mock_provider(instance, address, &self.engine.providers) {
            Some(mock) => self.reporter.accept(mock),
            None => self.connect(address, key).await,
        }
    }

    /// The configured provider. Its block, if it has one, must have been evaluated.
    pub(super) async fn connect(&self, address: &ProviderAddress, key: &InstanceKey) -> Outcome<Arc<dyn Provider>> {
        let connection = match self.find(address, key) {
            Some(connection) => connection,
            None => self.insert(address, key.clone(), self.reporter.accept(self.undeclared_config(address, key))?),
        };
        if let Some(provider) = connection.provider.get() {
            return provider.clone();
        }
        // Boxed, so that the future of each instance does not grow by what only the first one needs.
        Box::pin(connection.provider.get_or_init(|| self.configure(address, &connection.config))).await.clone()
    }

    async fn configure(&self, address: &ProviderAddress, config: &Value) -> Outcome<Arc<dyn Provider>> {
        let Engine { providers, hooks, secrets, .. } = self.engine;
        secrets.given.add_marked(config);
        if let Some(provider) = hooks.reusable_provider(address, config) {
            return Ok(provider);
        }
        let provider = self.reporter.accept(providers.unconfigured(&address.source))?;
        let started = Instant::now();
        self.report_problems(address, providers.validate_config(&provider, config).await)?;
        self.report_problems(address, provider.configure(config).await)?;
        if let Some(process) = provider.process() {
            let timing =
                Timing::Provider { name: address.to_string(), start: process.start_time, configure: started.elapsed() };
            self.engine.host.progress.timed(timing);
        }
        hooks.provider_configured(address, config, &provider);
        Ok(provider)
    }

    /// Has the provider check its arguments, and does not configure it.
    pub(super) async fn validate(&self, address: &ProviderAddress, config: &Value) -> Outcome {
        let Engine { providers, secrets, .. } = self.engine;
        secrets.given.add_marked(config);
        let provider = self.reporter.accept(providers.any(&address.source))?;
        self.report_problems(address, providers.validate_config(&provider, config).await)
    }

    /// The arguments of a provider that no evaluated block declares. A test file may give them. Otherwise the root
    /// module has an empty default configuration of every provider.
    fn undeclared_config(&self, address: &ProviderAddress, key: &InstanceKey) -> Result<Value, Diagnostics> {
        if let Some(from_test) = self.engine.hooks.provider_config(address, key) {
            return from_test;
        }
        if !is_root_default(address, key) {
            let detail = format!("Objects need the provider configuration {address}{key}, and it does not exist.");
            let span = self.engine.config.provider_block(address).map(|(_, block)| block.span);
            let summary =
                if span.is_some() { "Provider instance not present" } else { "Provider configuration not present" };
            return Err(Diagnostic::error(summary, detail)
                .code(Code::MissingProviderConfiguration)
                .at(span)
                .hint("put the provider configuration back until its objects are destroyed, and remove it after that")
                .into());
        }
        let schema = self.engine.host.catalog.schema(&address.source)?.provider();
        let empty = Body::new(Vec::new(), Vec::new(), Span::default());
        match BoundBody::bind(&empty, &schema.block) {
            Ok(bound) => bound.evaluate(&ConstantScope::WITHOUT_FUNCTIONS),
            Err(errors) => {
                let fix = format!("add a provider \"{}\" block to the root module", address.source.name);
                Err(errors.into_iter().map(|error| error.hint(&fix)).collect())
            }
        }
    }

    /// Fails if one of the problems is an error.
    fn report_problems(&self, address: &ProviderAddress, problems: Vec<Problem>) -> Outcome {
        let outcome = if problems.iter().any(Problem::is_error) { Err(Failed) } else { Ok(()) };
        for Problem { severity, summary, detail, path } in problems {
            let mut diagnostic = Diagnostic::new(severity, summary, detail).address(address);
            self.engine.secrets.given.hide_in(&mut diagnostic);
            if let Some(ProviderNode { config: block, body: Ok(bound), .. }) = self.block_in_use(address) {
                let written = providers::WrittenBlock { bound, body: &block.body, header: block.span };
                diagnostic = written.locate(diagnostic, path.as_ref(), &self.engine.config.sources);
            }
            self.reporter.report(diagnostic);
        }
        outcome
    }

    /// The `provider` block that the arguments came from.
    fn block_in_use(&self, address: &ProviderAddress) -> Option<&ProviderNode<'_>> {
        if self.engine.hooks.replaces_provider(address) {
            return None;
        }
        let graph = &self.engine.graph;
        match &graph.nodes[*graph.providers.get(address)?].kind {
            NodeKind::Provider(node) => Some(node),
            _ => None,
        }
    }

    /// Asks every configured provider to give up what it is doing.
    pub(super) async fn stop_all(&self) {
        let connections: Vec<_> = self.by_address.borrow().values().flat_map(HashMap::values).cloned().collect();
        let providers = connections.iter().filter_map(|connection| connection.provider.get()?.as_ref().ok());
        futures::future::join_all(providers.map(|provider| provider.stop())).await;
    }
}

fn is_root_default(address: &ProviderAddress, key: &InstanceKey) -> bool {
    address.module.is_root() && address.alias.is_none() && *key == InstanceKey::None
}
