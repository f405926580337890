//! Answers each method, except those on managed objects.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use oxisol_model::BlockSchema;
use oxisol_plugin::wire::{self, Method, Protocol, frame};
use oxisol_value::{Type, Value, json};
use prost::Message;

use crate::faults::Operation;
use crate::schema::{self, Schemas};
use crate::values::{decode, encode, identity, integer, text, with};
use crate::{Folder, Result, objects};

#[derive(Clone)]
pub(crate) struct Settings {
    pub folder: Folder,
    pub label: String,
    terraform_version: String,
}

pub(crate) struct Provider {
    pub protocol: Protocol,
    pub schemas: Schemas,
    pub is_stopped: AtomicBool,
    gave_schema: AtomicBool,
    settings: OnceLock<Settings>,
}

impl Provider {
    pub(crate) fn new(protocol: Protocol) -> Self {
        Self {
            protocol,
            schemas: Schemas::new(protocol),
            is_stopped: AtomicBool::new(false),
            gave_schema: AtomicBool::new(false),
            settings: OnceLock::new(),
        }
    }

    pub(crate) fn settings(&self) -> Result<&Settings> {
        Ok(self.settings.get().ok_or("the provider is not configured")?)
    }

    /// The framed messages of the answer.
    pub(crate) async fn answer(&self, method: Method, request: Bytes) -> Result<Vec<Bytes>> {
        let may_come_first = matches!(method, Method::GetSchema | Method::StreamStdio | Method::Shutdown);
        if self.protocol == Protocol::V5 && !may_come_first && !self.gave_schema.load(Ordering::Relaxed) {
            return Err("the schema was not asked for first".into());
        }
        let schemas = &self.schemas;
        Ok(vec![match method {
            Method::GetSchema => {
                self.gave_schema.store(true, Ordering::Relaxed);
                frame(&schemas.response())
            }
            Method::GetIdentitySchemas => frame(&schema::identities()),
            Method::ValidateProvider => {
                let config = decode(&wire::ValidateProviderRequest::decode(request)?.config, schemas.provider.ty())?;
                let diagnostics = Operation::begin(self, "validate", "provider", &config).await?.end()?;
                frame(&wire::ValidateProviderResponse { diagnostics })
            }
            Method::Configure => frame(&self.configure(Message::decode(request)?).await?),
            Method::ValidateManaged => {
                let capabilities = wire::ConfigRequest::decode(request.clone())?.capabilities.unwrap_or_default();
                if !capabilities.write_only_attributes_allowed {
                    return Err("the client does not allow write-only attributes".into());
                }
                frame(&self.run("validate", &schemas.object, request).await?)
            }
            Method::ValidateData => frame(&self.run("validate", &schemas.lookup, request).await?),
            Method::ValidateEphemeral => frame(&self.run("validate", &schemas.lease, request).await?),
            Method::ValidateList => frame(&self.run("validate", &schemas.list, request).await?),
            Method::ValidateAction => frame(&self.run("validate", &schemas.notify, request).await?),
            Method::UpgradeState => frame(&self.upgrade(Message::decode(request)?)?),
            Method::UpgradeIdentity => frame(&objects::upgrade_identity(Message::decode(request)?)?),
            Method::Read => frame(&self.read(Message::decode(request)?).await?),
            Method::Plan => frame(&self.plan(Message::decode(request)?).await?),
            Method::Apply => frame(&self.apply(Message::decode(request)?).await?),
            Method::Import => frame(&self.import(Message::decode(request)?).await?),
            Method::Move => frame(&self.move_object(Message::decode(request)?)?),
            Method::GenerateConfig => frame(&self.generate_config(Message::decode(request)?)?),
            Method::ReadData => frame(&self.look_up(Message::decode(request)?).await?),
            Method::Open => frame(&self.open(Message::decode(request)?).await?),
            Method::Renew => frame(&self.continue_lease("renew", Message::decode(request)?).await?),
            Method::Close => {
                let diagnostics = self.continue_lease("close", Message::decode(request)?).await?.diagnostics;
                frame(&wire::DiagnosticsResponse { diagnostics })
            }
            Method::CallFunction => frame(&call_function(Message::decode(request)?)?),
            Method::PlanAction => frame(&self.run("plan", &schemas.notify, request).await?),
            Method::InvokeAction => return self.invoke_action(request).await,
            Method::List => return self.list(Message::decode(request)?).await,
            Method::StreamStdio => return Ok(Vec::new()),
            Method::Stop => {
                self.is_stopped.store(true, Ordering::Relaxed);
                Operation::begin(self, "stop", "provider", &Value::empty_object()).await?.end()?;
                frame(&())
            }
            Method::Shutdown => {
                Operation::begin(self, "shutdown", "provider", &Value::empty_object()).await?.end()?;
                frame(&())
            }
        }])
    }

    async fn invoke_action(&self, request: Bytes) -> Result<Vec<Bytes>> {
        let progress = wire::ActionProgress { message: "notifying".into() };
        let completed = self.run("invoke", &self.schemas.notify, request).await?;
        Ok(vec![
            frame(&wire::ActionEvent { progress: Some(progress), completed: None }),
            frame(&wire::ActionEvent { progress: None, completed: Some(completed) }),
        ])
    }

    /// An operation that only logs and has faults.
    async fn run(&self, operation: &str, block: &BlockSchema, request: Bytes) -> Result<wire::DiagnosticsResponse> {
        let config = decode(&wire::ConfigRequest::decode(request)?.config, block.ty())?;
        let diagnostics = Operation::begin(self, operation, text(&config, "name"), &config).await?.end()?;
        Ok(wire::DiagnosticsResponse { diagnostics })
    }

    async fn configure(&self, request: wire::ConfigureRequest) -> Result<wire::DiagnosticsResponse> {
        let config = decode(&request.config, self.schemas.provider.ty())?;
        let settings = Settings {
            folder: Folder(config.get("folder").and_then(Value::as_str).unwrap_or(Folder::DEFAULT).into()),
            label: text(&config, "label").into(),
            terraform_version: request.terraform_version,
        };
        self.settings.set(settings).map_err(|_| "the provider is already configured")?;
        let diagnostics = Operation::begin(self, "configure", "provider", &config).await?.end()?;
        Ok(wire::DiagnosticsResponse { diagnostics })
    }

    async fn look_up(&self, request: wire::ReadDataRequest) -> Result<wire::ReadDataResponse> {
        let ty = self.schemas.lookup.ty();
        let mut state = decode(&request.config, ty)?;
        let operation = Operation::begin(self, "lookup", text(&state, "name"), &state).await?;
        if let Some(object) = self.load_all()?.iter().rfind(|object| object.get("name") == state.get("name")) {
            for name in ["id", "value"] {
                state = with(&state, name, object.get(name).ok_or("the object lacks an attribute")?.clone());
            }
        }
        let settings = self.settings()?;
        state = with(&state, "label", settings.label.as_str());
        state = with(&state, "terraform_version", settings.terraform_version.as_str());
        state = with(&state, "process_id", i64::from(std::process::id()));
        Ok(wire::ReadDataResponse { state: encode(&state, ty)?, diagnostics: operation.end()?, deferred: None })
    }

    /// A lease's private data is its configuration.
    async fn open(&self, request: wire::ConfigRequest) -> Result<wire::OpenResponse> {
        let ty = self.schemas.lease.ty();
        let config = decode(&request.config, ty)?;
        let name = text(&config, "name");
        Ok(wire::OpenResponse {
            diagnostics: Operation::begin(self, "open", name, &config).await?.end()?,
            renew_at: renew_at(&config)?,
            result: encode(&with(&config, "token", format!("lease-of-{name}")), ty)?,
            private: json::encode(&config, ty)?.into(),
            deferred: None,
        })
    }

    async fn continue_lease(&self, operation: &str, request: wire::LeaseRequest) -> Result<wire::RenewResponse> {
        let config = json::decode(&request.private, self.schemas.lease.ty())?;
        let diagnostics = Operation::begin(self, operation, text(&config, "name"), &config).await?.end()?;
        Ok(wire::RenewResponse { diagnostics, renew_at: renew_at(&config)?, private: request.private })
    }

    /// Leaves the limit to the client.
    async fn list(&self, request: wire::ListRequest) -> Result<Vec<Bytes>> {
        let config = decode(&request.config, self.schemas.list.ty())?;
        let prefix = text(&config, "prefix");
        let diagnostics = Operation::begin(self, "list", prefix, &config).await?.end()?;
        let mut events = Vec::new();
        if !diagnostics.is_empty() {
            events.push(frame(&wire::ListEvent { diagnostics, ..Default::default() }));
        }
        for object in self.load_all()?.iter().filter(|object| text(object, "name").starts_with(prefix)) {
            let resource = if request.include_resource { encode(object, self.schemas.object.ty())? } else { None };
            events.push(frame(&wire::ListEvent {
                identity: identity(object)?,
                display_name: text(object, "name").into(),
                resource,
                diagnostics: Vec::new(),
            }));
        }
        Ok(events)
    }
}

fn renew_at(config: &Value) -> Result<Option<wire::Timestamp>> {
    let Some(milliseconds) = integer(config.get("renew_after_milliseconds")) else { return Ok(None) };
    let time = SystemTime::UNIX_EPOCH.elapsed()? + Duration::from_millis(milliseconds.try_into()?);
    Ok(Some(wire::Timestamp { seconds: time.as_secs().try_into()?, nanos: time.subsec_nanos().try_into()? }))
}

fn call_function(request: wire::FunctionRequest) -> Result<wire::FunctionResponse> {
    let argument = |position: usize, ty| decode(&request.arguments.get(position).cloned(), &ty);
    let string = |position| Ok(argument(position, Type::String)?.as_str().unwrap_or_default().to_owned());
    let result = if request.name == "join" {
        (1..request.arguments.len()).map(string).collect::<Result<Vec<_>>>()?.join(&string(0)?)
    } else if let Some(count) = argument(1, Type::Number)?.as_number().and_then(|count| count.to_usize()) {
        string(0)?.repeat(count)
    } else {
        let error = wire::FunctionError { text: "the count must be a whole number from 0".into(), argument: Some(1) };
        return Ok(wire::FunctionResponse { result: None, error: Some(error) });
    };
    Ok(wire::FunctionResponse { result: encode(&result.into(), &Type::String)?, error: None })
}
