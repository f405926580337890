//! Configured providers: one for each provider configuration, and for each instance of one with `for_each`.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;
use oxisol_config::{BoundBody, ModuleId, ProviderReference, Repetition};
use oxisol_lang::ConstantScope;
use oxisol_lang::functions::{FunctionError, Parameter, Signature};
use oxisol_model::{InstanceAddress, InstanceKey, Problem, Provider, ProviderAddress};
use oxisol_syntax::{Body, Diagnostic, Diagnostics, Span};
use oxisol_value::{Type, Value, convert};
use tokio::sync::OnceCell;

use super::{Each, Phase, Place, Walk};
use crate::graph::ProviderNode;
use crate::schedule::{Failed, Outcome};
use crate::{Engine, providers};

#[derive(Default)]
pub(super) struct Connections(RefCell<HashMap<ProviderAddress, HashMap<InstanceKey, Rc<Connection>>>>);

struct Connection {
    config: Value,
    provider: OnceCell<Outcome<Arc<dyn Provider>>>,
}

impl Connections {
    fn get(&self, address: &ProviderAddress, key: &InstanceKey) -> Option<Rc<Connection>> {
        self.0.borrow().get(address)?.get(key).cloned()
    }

    fn add(&self, address: &ProviderAddress, key: InstanceKey, config: Value) -> Rc<Connection> {
        let connection = Rc::new(Connection { config, provider: OnceCell::new() });
        self.0.borrow_mut().entry(address.clone()).or_default().insert(key, connection.clone());
        connection
    }
}

impl Walk<'_> {
    /// Evaluates a `provider` block. A plan configures it at once; an apply when the first operation needs it.
    pub(super) async fn provider_block(&self, module: ModuleId, node: &ProviderNode<'_>) -> Outcome {
        let is_empty = node.config.body.as_native().is_some_and(|it| it.attributes.is_empty() && it.blocks.is_empty());
        // An empty block in a module may stand for a configuration that the caller will give.
        if self.phase == Phase::Inspect || self.phase == Phase::Validate && is_empty {
            return Ok(());
        }
        // A module inside an overridden one has no instances.
        let has_instances = self.places(module).next().is_some();
        if self.engine.hooks.replaces_provider(&node.address) || self.engine.host.is_test && !has_instances {
            return Ok(());
        }
        let body = self.accept(node.body.as_ref().map_err(Clone::clone))?;
        let place = Place::new(self, module, 0);
        let repetition = node.config.for_each.clone().map_or(Repetition::Single, Repetition::ForEach);
        let expansion = self.expand(&repetition, place)?;
        if self.phase == Phase::Validate {
            let config = self.accept(body.evaluate(&place.with_each(&Each::unknown(&repetition))))?;
            self.note_given(&config);
            let provider = self.accept(self.engine.providers.any(&node.address.source))?;
            return self
                .provider_problems(&node.address, self.engine.providers.validate_config(&provider, &config).await);
        }
        let keys = (0..expansion.len()).map(|position| expansion.key(position));
        for (position, key) in keys.clone().enumerate() {
            let config = self.accept(body.evaluate(&place.with_each(&expansion.each(position))))?;
            self.connections.add(&node.address, key, config);
        }
        if self.phase == Phase::Plan {
            let connect = async |key| self.provider(&node.address, &key).await.map(drop);
            crate::schedule::for_each(keys, self.engine.host.parallelism, connect).await?;
        }
        Ok(())
    }

    /// The provider that serves an instance. In a test, that may be a mock.
    pub(crate) async fn provider_of(
        &self,
        instance: &InstanceAddress,
        address: &ProviderAddress,
        key: &InstanceKey,
    ) -> Outcome<Arc<dyn Provider>> {
        match self.engine.hooks.mock_provider(instance, address, &self.engine.providers) {
            Some(mock) => self.accept(mock),
            None => self.provider(address, key).await,
        }
    }

    /// The configured provider. Its block, if it has one, must have been evaluated.
    async fn provider(&self, address: &ProviderAddress, key: &InstanceKey) -> Outcome<Arc<dyn Provider>> {
        let connection = match self.connections.get(address, key) {
            Some(connection) => connection,
            None => self.connections.add(address, key.clone(), self.accept(self.implied_config(address, key))?),
        };
        if let Some(provider) = connection.provider.get() {
            return provider.clone();
        }
        let configure = async || {
            self.note_given(&connection.config);
            if let Some(provider) = self.engine.hooks.reusable_provider(address, &connection.config) {
                return Ok(provider);
            }
            let provider = self.accept(self.engine.providers.unconfigured(&address.source))?;
            self.provider_problems(
                address,
                self.engine.providers.validate_config(&provider, &connection.config).await,
            )?;
            self.provider_problems(address, provider.configure(&connection.config).await)?;
            self.engine.hooks.provider_configured(address, &connection.config, &provider);
            Ok(provider)
        };
        Box::pin(connection.provider.get_or_init(configure)).await.clone()
    }

    /// The root module has an empty default configuration of every provider.
    fn implied_config(&self, address: &ProviderAddress, key: &InstanceKey) -> Result<Value, Diagnostics> {
        if let Some(supplied) = self.engine.hooks.provider_config(address, key) {
            return supplied;
        }
        if !address.module.is_root() || address.alias.is_some() || *key != InstanceKey::None {
            let detail = format!("Objects need the provider configuration {address}{key}, and it does not exist.");
            let span = self.engine.config.provider_block(address).map(|(_, block)| block.span);
            return Err(Diagnostic::error("Provider configuration not present", detail)
                .at(span)
                .hint("put the provider configuration back until its objects are destroyed, and remove it after that")
                .into());
        }
        let schema = self.engine.host.catalog.schema(&address.source)?.provider();
        let bound =
            BoundBody::bind(&Body::new(Vec::new(), Vec::new(), Span::default()), &schema.block).map_err(|errors| {
                let fix = format!("add a provider \"{}\" block to the root module", address.source.name);
                errors.into_iter().map(|error| error.hint(&fix)).collect::<Diagnostics>()
            })?;
        bound.evaluate(&ConstantScope::WITHOUT_FUNCTIONS)
    }

    fn provider_problems(&self, address: &ProviderAddress, problems: Vec<Problem>) -> Outcome {
        let node = self.graph.providers.get(address).and_then(|id| match &self.graph.nodes[*id].kind {
            _ if self.engine.hooks.replaces_provider(address) => None,
            crate::graph::Kind::Provider(node) => Some(node),
            _ => None,
        });
        let outcome = if problems.iter().any(Problem::is_error) { Err(Failed) } else { Ok(()) };
        for Problem { severity, summary, detail, path } in problems {
            let mut diagnostic = Diagnostic::new(severity, summary, detail).address(address);
            self.engine.given_secrets.borrow().hide_in(&mut diagnostic);
            self.report(match node.and_then(|node| Some((node.config, node.body.as_ref().ok()?))) {
                Some((block, bound)) => self.place_in(diagnostic, bound, &block.body, block.span, path.as_ref()),
                None => diagnostic,
            });
        }
        outcome
    }

    /// Which instance of a provider block with `for_each` a reference picks, for one instance of a resource.
    pub(crate) fn provider_key(&self, reference: &ProviderReference, mut place: Place<'_>) -> Outcome<InstanceKey> {
        let expr = match (&reference.key, &self.engine.config.modules[place.module].provider(reference).key) {
            (Some(expr), _) => expr,
            (None, None) => return Ok(InstanceKey::None),
            (None, Some(passed)) => {
                let mut left = place.module;
                while let Some(caller) = place.walk.caller(left, place.frame) {
                    place = caller;
                    if std::mem::replace(&mut left, caller.module) == passed.callee {
                        break;
                    }
                }
                &passed.expr
            }
        };
        let value = self.accept(place.evaluate(expr))?;
        let name = convert(&value, &Type::String).ok().filter(|name| name.marks().is_empty());
        let detail = "The key of a provider instance must be a string that is known and not sensitive.";
        let key = name.as_ref().and_then(InstanceKey::from_value);
        self.accept(key.ok_or_else(|| Diagnostic::error("Invalid provider instance key", detail).at(expr.span)))
    }

    pub(super) async fn stop_providers(&self) {
        let connections = self.connections.0.borrow().values().flat_map(HashMap::values).cloned().collect::<Vec<_>>();
        let providers = connections.iter().filter_map(|connection| connection.provider.get()?.as_ref().ok());
        futures::future::join_all(providers.map(|provider| provider.stop())).await;
    }

    pub(super) fn call_provider_function(
        &self,
        module: ModuleId,
        local: &str,
        function: &str,
        arguments: Vec<Value>,
    ) -> Result<Value, FunctionError> {
        let unknown = |error: Diagnostic| {
            FunctionError::new(
                format!("{} {}", error.detail, error.hint.as_deref().unwrap_or_default()).trim_end_matches([' ', '.']),
            )
        };
        let fatal = |error: Diagnostic| {
            let mut error = FunctionError::new(error.to_string());
            error.fatal = true;
            error
        };
        let Engine { config, host, providers, .. } = self.engine;
        let provider = config.modules[module].function_provider(local);
        if self.graph.is_outline && provider.is_some_and(|it| host.catalog.schema(&it.address.source).is_err()) {
            return Ok(Value::dynamic().with_marks(arguments.iter().map(Value::deep_marks).collect()));
        }
        let (source, schema) =
            providers::function_schema(config, host.catalog, module, local, function).map_err(unknown)?;
        let parameters: Vec<_> = schema.parameters.iter().map(parameter).collect();
        let signature = Signature {
            parameters: &parameters,
            variadic: schema.variadic.as_ref().map(parameter),
            return_type: &schema.returns,
        };
        let is_secret = arguments.iter().any(|argument| !argument.deep_marks().is_empty());
        signature.call(arguments, |arguments| {
            providers.any(source).map_err(fatal)?.call_function(function, &arguments).map_err(|failure| {
                let message = if is_secret {
                    "the provider's reason is hidden, since an argument is sensitive"
                } else {
                    failure.message.trim_end_matches('.')
                };
                failure
                    .argument
                    .map_or_else(|| FunctionError::new(message), |argument| FunctionError::at(argument, message))
            })
        })
    }
}

fn parameter(schema: &oxisol_model::ParameterSchema) -> Parameter<'_> {
    Parameter::of_provider(&schema.name, &schema.ty, schema.allow_null, schema.allow_unknown)
}
