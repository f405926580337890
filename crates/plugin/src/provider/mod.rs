//! The `Provider` trait over a plugin process.

mod session;
mod upgrade;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use oxisol_model::{
    ActionUpdate, AppliedObject, FunctionFailure, ImportKey, ImportedObject, Lease, ListRequest, ListedObject, Mode,
    Object, PlannedObject, Problem, Provider, ProviderProcess, ProviderSchema, ProviderSource, Reply, ResourceType,
    StoredObject, TERRAFORM_VERSION,
};
use oxisol_value::Value;
use session::Session;

use crate::codec::{self, decode, decode_identity, encode, encode_identity};
use crate::connection::CallError;
use crate::process::Process;
use crate::schema::Schemas;
use crate::wire::{self, Method};

pub(crate) struct PluginProvider {
    source: ProviderSource,
    process: Process,
    session: Arc<Session>,
    schemas: Arc<Schemas>,
}

/// Runs an exchange, in which `?` gives up with one problem.
async fn reply<T>(exchange: impl Future<Output = Result<Reply<T>, Problem>>) -> Reply<T> {
    exchange.await.unwrap_or_else(|problem| Reply { value: None, problems: vec![problem] })
}

/// Beside the provider's own error, an unreadable value needs no second one.
fn answer<T>(diagnostics: Vec<wire::Diagnostic>, value: Result<T, Problem>) -> Result<Reply<T>, Problem> {
    let mut problems = codec::problems(diagnostics);
    match value {
        Ok(value) => Ok(Reply { value: Some(value), problems }),
        Err(problem) => {
            if !problems.iter().any(Problem::is_error) {
                problems.push(problem);
            }
            Ok(Reply { value: None, problems })
        }
    }
}

fn not_deferred(deferred: Option<()>) -> Result<(), Problem> {
    if deferred.is_none() {
        return Ok(());
    }
    let detail = "The provider put this operation off to a later run, which is not supported. If its configuration \
                  has values that are not known yet, apply what they come from first, with -target.";
    Err(Problem::error("Provider deferred an operation", detail))
}

fn lease_request(ty: ResourceType<'_>, lease: &Lease) -> wire::LeaseRequest {
    wire::LeaseRequest { type_name: ty.name.to_string(), private: lease.private.clone() }
}

impl PluginProvider {
    pub(crate) fn new(source: &ProviderSource, process: Process, schemas: Arc<Schemas>) -> Self {
        let schema_is_optional = schemas.capabilities.get_provider_schema_optional;
        let session = Arc::new(Session::new(source.short(), process.handle.clone(), schema_is_optional));
        Self { source: source.clone(), process, session, schemas }
    }

    /// No published definition of protocol 5 has the fields for planned private data or for computed blocks.
    fn capabilities(&self) -> Option<wire::ClientCapabilities> {
        Some(wire::ClientCapabilities {
            deferral_allowed: false,
            write_only_attributes_allowed: true,
            store_planned_private: self.schemas.is_protocol_6,
            computed_blocks_allowed: self.schemas.is_protocol_6,
        })
    }

    fn config_request(&self, ty: ResourceType<'_>, config: &Value) -> Result<wire::ConfigRequest, Problem> {
        let config = encode(config, ty.schema.block.ty())?;
        Ok(wire::ConfigRequest { type_name: ty.name.to_string(), config, capabilities: self.capabilities() })
    }

    /// A provider that has a schema for it always gets a value, if only a null.
    fn meta(&self, ty: ResourceType<'_>) -> Result<Option<wire::DynamicValue>, Problem> {
        let Some(schema) = self.schemas.provider_meta() else { return Ok(None) };
        encode(ty.meta.unwrap_or(&Value::null(schema.block.ty().clone())), schema.block.ty())
    }

    /// A call that answers with diagnostics alone.
    async fn check(&self, method: Method, request: Result<impl prost::Message, Problem>) -> Vec<Problem> {
        let exchange = async {
            let response: wire::DiagnosticsResponse = self.session.call(method, request?).await?;
            answer(response.diagnostics, Ok(()))
        };
        reply(exchange).await.problems
    }
}

#[async_trait]
impl Provider for PluginProvider {
    async fn validate_config(&self, config: &Value) -> Vec<Problem> {
        let exchange = async {
            let request = wire::ValidateProviderRequest { config: encode(config, self.schemas.provider().block.ty())? };
            let response: wire::ValidateProviderResponse = self.session.call(Method::ValidateProvider, request).await?;
            answer(response.diagnostics, Ok(()))
        };
        reply(exchange).await.problems
    }

    async fn configure(&self, config: &Value) -> Vec<Problem> {
        self.process.handle.is_configured.store(true, Ordering::Relaxed);
        let request = encode(config, self.schemas.provider().block.ty()).map(|config| wire::ConfigureRequest {
            terraform_version: TERRAFORM_VERSION.into(),
            config,
            capabilities: self.capabilities(),
        });
        self.check(Method::Configure, request).await
    }

    async fn validate(&self, ty: ResourceType<'_>, config: &Value) -> Vec<Problem> {
        let (method, capabilities) = match ty.mode {
            Mode::Managed => (Method::ValidateManaged, self.capabilities()),
            Mode::Data => (Method::ValidateData, None),
            Mode::Ephemeral => (Method::ValidateEphemeral, None),
            Mode::List => (Method::ValidateList, None),
            Mode::Action => (Method::ValidateAction, None),
        };
        let request = self.config_request(ty, config).map(|request| wire::ConfigRequest { capabilities, ..request });
        self.check(method, request).await
    }

    async fn upgrade(&self, ty: ResourceType<'_>, stored: &StoredObject) -> Reply<Object> {
        reply(upgrade::object(&self.session, ty, stored)).await
    }

    async fn read(&self, ty: ResourceType<'_>, current: &Object) -> Reply<Object> {
        reply(async {
            let request = wire::ReadRequest {
                type_name: ty.name.to_string(),
                state: encode(&current.value, ty.schema.block.ty())?,
                private: current.private.clone(),
                provider_meta: self.meta(ty)?,
                capabilities: self.capabilities(),
                identity: encode_identity(current.identity.as_ref(), ty.schema)?,
            };
            let response: wire::ReadResponse = self.session.call(Method::Read, request).await?;
            not_deferred(response.deferred)?;
            answer(response.diagnostics, codec::object(ty.schema, response.state, response.private, response.identity))
        })
        .await
    }

    async fn plan(
        &self,
        ty: ResourceType<'_>,
        prior: &Object,
        proposed: &Value,
        config: &Value,
    ) -> Reply<PlannedObject> {
        self.plan_again(ty, prior, proposed, config, &[]).await
    }

    async fn plan_again(
        &self,
        ty: ResourceType<'_>,
        prior: &Object,
        proposed: &Value,
        config: &Value,
        planned_private: &[u8],
    ) -> Reply<PlannedObject> {
        let planned_private = if self.schemas.is_protocol_6 { planned_private } else { &[] };
        if proposed.is_null() && !self.schemas.capabilities.plan_destroy {
            let object = Object { value: proposed.unmarked(), ..prior.clone() };
            return Reply::ok(PlannedObject { object, requires_replace: Vec::new(), is_legacy: false });
        }
        reply(async {
            let request = wire::PlanRequest {
                type_name: ty.name.to_string(),
                prior: encode(&prior.value, ty.schema.block.ty())?,
                proposed: encode(proposed, ty.schema.block.ty())?,
                config: encode(config, ty.schema.block.ty())?,
                private: prior.private.clone(),
                provider_meta: self.meta(ty)?,
                capabilities: self.capabilities(),
                identity: encode_identity(prior.identity.as_ref(), ty.schema)?,
                planned_private: Bytes::copy_from_slice(planned_private),
            };
            let response: wire::PlanResponse = self.session.call(Method::Plan, request).await?;
            not_deferred(response.deferred)?;
            let object = codec::object(ty.schema, response.state, response.private, response.identity);
            let requires_replace = response.requires_replace.into_iter().map(codec::path).collect();
            let is_legacy = response.legacy_type_system;
            answer(response.diagnostics, object.map(|object| PlannedObject { object, requires_replace, is_legacy }))
        })
        .await
    }

    async fn apply(
        &self,
        ty: ResourceType<'_>,
        prior: &Value,
        planned: &Object,
        config: &Value,
    ) -> Reply<AppliedObject> {
        reply(async {
            let request = wire::ApplyRequest {
                type_name: ty.name.to_string(),
                prior: encode(prior, ty.schema.block.ty())?,
                planned: encode(&planned.value, ty.schema.block.ty())?,
                config: encode(config, ty.schema.block.ty())?,
                private: planned.private.clone(),
                provider_meta: self.meta(ty)?,
                identity: encode_identity(planned.identity.as_ref(), ty.schema)?,
            };
            let response: wire::ApplyResponse = self.session.call(Method::Apply, request).await?;
            // The object exists by now, so a faulty identity must not cost us the record of it.
            let identity = decode_identity(response.identity, ty.schema);
            let applied = decode(response.state, ty.schema.block.ty()).map(|value| AppliedObject {
                object: Object { value, private: response.private, identity: identity.clone().unwrap_or_default() },
                is_legacy: response.legacy_type_system,
            });
            let mut reply = answer(response.diagnostics, applied)?;
            reply.problems.extend(identity.err());
            Ok(reply)
        })
        .await
    }

    async fn import(&self, ty: ResourceType<'_>, key: &ImportKey) -> Reply<Vec<ImportedObject>> {
        reply(async {
            let (id, identity) = match key {
                ImportKey::Id(id) => (id.to_string(), None),
                ImportKey::Identity(identity) => (String::new(), encode_identity(Some(identity), ty.schema)?),
            };
            let type_name = ty.name.to_string();
            let request = wire::ImportRequest { type_name, id, capabilities: self.capabilities(), identity };
            let response: wire::ImportResponse = self.session.call(Method::Import, request).await?;
            not_deferred(response.deferred)?;
            let objects = response.resources.into_iter().map(|found| {
                let schema = self.schemas.resource(Mode::Managed, &found.type_name);
                let schema = schema.ok_or_else(|| codec::invalid_answer(format!("no type {:?}", found.type_name)))?;
                let object = codec::object(&schema, found.state, found.private, found.identity)?;
                Ok(ImportedObject { type_name: found.type_name.into(), object })
            });
            answer(response.diagnostics, objects.collect())
        })
        .await
    }

    async fn move_object(
        &self,
        ty: ResourceType<'_>,
        from_provider: &ProviderSource,
        from_type: &str,
        stored: &StoredObject,
    ) -> Reply<Object> {
        reply(async {
            let request = wire::MoveRequest {
                source_provider: from_provider.to_string(),
                source_type_name: from_type.into(),
                source_version: stored.schema_version.cast_signed(),
                source_state: Some(codec::raw_state(&stored.attributes)?),
                type_name: ty.name.to_string(),
                source_private: stored.private.clone(),
                source_identity: stored.identity.as_ref().map(codec::raw_state).transpose()?,
                source_identity_version: stored.identity_schema_version.cast_signed(),
            };
            let response: wire::MoveResponse = self.session.call(Method::Move, request).await?;
            answer(response.diagnostics, codec::object(ty.schema, response.state, response.private, response.identity))
        })
        .await
    }

    async fn read_data(&self, ty: ResourceType<'_>, config: &Value) -> Reply<Value> {
        reply(async {
            let wire::ConfigRequest { type_name, config, capabilities } = self.config_request(ty, config)?;
            let request = wire::ReadDataRequest { type_name, config, provider_meta: self.meta(ty)?, capabilities };
            let response: wire::ReadDataResponse = self.session.call(Method::ReadData, request).await?;
            not_deferred(response.deferred)?;
            answer(response.diagnostics, decode(response.state, ty.schema.block.ty()))
        })
        .await
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionFailure> {
        let failure = |message: String| FunctionFailure { message, argument: None };
        let from_problem = |problem: Problem| failure(problem.detail);
        let function = self.schemas.function(name);
        let function = function.ok_or_else(|| failure(format!("{} has no function {name:?}", self.session.name)))?;
        let mut request = wire::FunctionRequest { name: name.into(), arguments: Vec::new() };
        for (position, argument) in arguments.iter().enumerate() {
            let parameter = function.parameters.get(position).or(function.variadic.as_ref());
            let parameter = parameter.ok_or_else(|| failure("there are too many arguments".into()))?;
            request.arguments.extend(encode(argument, &parameter.ty).map_err(from_problem)?);
        }
        let response: wire::FunctionResponse =
            pollster::block_on(self.session.call(Method::CallFunction, request)).map_err(from_problem)?;
        match response.error {
            None => decode(response.result, &function.returns).map_err(from_problem),
            Some(error) => {
                let argument = error.argument.and_then(|position| usize::try_from(position).ok());
                Err(FunctionFailure { message: error.text, argument: argument.filter(|at| *at < arguments.len()) })
            }
        }
    }

    /// The calls in progress report whatever goes wrong.
    fn process(&self) -> Option<ProviderProcess<'_>> {
        let start_time = self.process.handle.start_time.get().copied().unwrap_or_default();
        Some(ProviderProcess { source: &self.source, start_time, has_crashed: self.session.has_crashed() })
    }

    async fn stop(&self) {
        if let Ok(connection) = self.session.connection().await {
            connection.call::<(), ()>(Method::Stop, &()).await.ok();
        }
    }

    async fn generate_config(&self, ty: ResourceType<'_>, state: &Value) -> Reply<Value> {
        reply(async {
            let state = encode(state, ty.schema.block.ty())?;
            let request = wire::GenerateConfigRequest { type_name: ty.name.to_string(), state };
            let response: wire::ValueResponse = self.session.call(Method::GenerateConfig, request).await?;
            answer(response.diagnostics, decode(response.value, ty.schema.block.ty()))
        })
        .await
    }

    async fn open(&self, ty: ResourceType<'_>, config: &Value) -> Reply<(Value, Lease)> {
        reply(async {
            let response: wire::OpenResponse =
                self.session.call(Method::Open, self.config_request(ty, config)?).await?;
            not_deferred(response.deferred)?;
            let lease = codec::lease(response.private, response.renew_at);
            answer(response.diagnostics, decode(response.result, ty.schema.block.ty()).map(|value| (value, lease)))
        })
        .await
    }

    async fn renew(&self, ty: ResourceType<'_>, lease: &Lease) -> Reply<Lease> {
        reply(async {
            let response: wire::RenewResponse = self.session.call(Method::Renew, lease_request(ty, lease)).await?;
            answer(response.diagnostics, Ok(codec::lease(response.private, response.renew_at)))
        })
        .await
    }

    async fn close(&self, ty: ResourceType<'_>, lease: &Lease) -> Vec<Problem> {
        self.check(Method::Close, Ok(lease_request(ty, lease))).await
    }

    async fn plan_action(&self, ty: ResourceType<'_>, config: &Value) -> Vec<Problem> {
        let exchange = async {
            let request = self.config_request(ty, config)?;
            let response: wire::PlanActionResponse = self.session.call(Method::PlanAction, request).await?;
            answer(response.diagnostics, not_deferred(response.deferred))
        };
        reply(exchange).await.problems
    }

    async fn invoke_action(&self, ty: ResourceType<'_>, config: &Value) -> BoxStream<'static, ActionUpdate> {
        let begun = async {
            let request = self.config_request(ty, config)?;
            Ok(self.session.connection().await?.stream::<_, wire::ActionEvent>(Method::InvokeAction, &request))
        };
        let events = match begun.await {
            Ok(events) => events,
            Err(problem) => return stream::iter([ActionUpdate::Completed(vec![problem])]).boxed(),
        };
        let updates = stream::unfold(Some((events, self.session.clone())), |running| async {
            let (mut events, session) = running?;
            let error = loop {
                match events.next().await {
                    Some(Ok(wire::ActionEvent { completed: Some(end), .. })) => {
                        return Some((ActionUpdate::Completed(codec::problems(end.diagnostics)), None));
                    }
                    Some(Ok(wire::ActionEvent { progress: Some(progress), .. })) => {
                        return Some((ActionUpdate::Progress(progress.message), Some((events, session))));
                    }
                    Some(Ok(_)) => {}
                    Some(Err(error)) => break error,
                    None => break CallError::Refused("it never said that the action was complete".into()),
                }
            };
            Some((ActionUpdate::Completed(vec![session.failure(Method::InvokeAction, error).await]), None))
        });
        updates.boxed()
    }

    async fn list(&self, ty: ResourceType<'_>, request: ListRequest<'_>) -> Reply<Vec<ListedObject>> {
        reply(async {
            let ListRequest { listed, config, include_resource, limit } = request;
            let config = encode(config, ty.schema.block.ty())?;
            let request = wire::ListRequest { type_name: ty.name.to_string(), config, include_resource, limit };
            let mut events = self.session.connection().await?.stream::<_, wire::ListEvent>(Method::List, &request);
            let mut objects = Vec::new();
            let mut diagnostics = Vec::new();
            while (objects.len() as i64) < limit
                && let Some(event) = events.next().await
            {
                let event = match event {
                    Ok(event) => event,
                    Err(error) => return Err(self.session.failure(Method::List, error).await),
                };
                let is_silent = event.diagnostics.is_empty();
                let has_error = event.diagnostics.iter().any(wire::Diagnostic::is_error);
                diagnostics.extend(event.diagnostics);
                if has_error {
                    break;
                }
                match codec::object(listed, event.resource, Bytes::new(), event.identity)? {
                    Object { identity: Some(identity), value, .. } => {
                        let value = (include_resource && !value.is_null()).then_some(value);
                        objects.push(ListedObject { display_name: event.display_name, identity, value });
                    }
                    _ if is_silent => return Err(codec::invalid_answer("a listed object has no identity")),
                    _ => {}
                }
            }
            answer(diagnostics, Ok(objects))
        })
        .await
    }
}
