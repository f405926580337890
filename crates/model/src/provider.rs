//! What the engine asks of a provider, whichever protocol it speaks.
//!
//! Implementations ignore the marks on the values that they receive, and return none. Their futures run on any
//! executor.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use oxisol_syntax::{Diagnostic, Severity};
use oxisol_value::{Path, Str, Value};

use crate::{Mode, ProviderSchema, ProviderSource, Schema, StoredObject};

/// The providers that are installed for a configuration.
pub trait ProviderCatalog: Send + Sync {
    /// Blocks while the schema is first fetched or read from the cache.
    fn schema(&self, source: &ProviderSource) -> Result<Arc<dyn ProviderSchema>, Diagnostic>;

    /// An unconfigured instance that nobody else holds. Returns at once: its first call waits for the process, which
    /// ends when the last reference is dropped.
    fn start(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic>;

    /// The names of the outputs that are not sensitive, in the state that a `terraform_remote_state` object names.
    /// `None` if that state has not been read, and `may_read` is false or reading it fails. May block.
    fn open_remote_outputs(&self, _object: &Value, _may_read: bool) -> Option<BTreeSet<Str>> {
        None
    }

    /// What a data source will give once another root module's plan is applied. `None` if its provider is to be asked.
    fn foresee(&self, _ty: ResourceType<'_>, _config: &Value) -> Option<Reply<Value>> {
        None
    }
}

/// An error or a warning from a provider, or about it.
#[derive(Clone, Debug)]
pub struct Problem {
    pub severity: Severity,
    pub summary: String,
    pub detail: String,
    /// The argument at fault.
    pub path: Option<Path>,
}

impl Problem {
    pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { severity: Severity::Error, summary: summary.into(), detail: detail.into(), path: None }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// A provider's answer. `value` is `None` only beside an error, but a failed apply may still have one.
#[derive(Debug)]
pub struct Reply<T> {
    pub value: Option<T>,
    pub problems: Vec<Problem>,
}

impl<T> Reply<T> {
    pub fn ok(value: T) -> Self {
        Self { value: Some(value), problems: Vec::new() }
    }

    pub fn error(summary: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { value: None, problems: vec![Problem::error(summary, detail)] }
    }

    pub fn has_failed(&self) -> bool {
        self.value.is_none() || self.problems.iter().any(Problem::is_error)
    }
}

/// The type that a call is about.
#[derive(Clone, Copy)]
pub struct ResourceType<'a> {
    pub mode: Mode,
    pub name: &'a Str,
    pub schema: &'a Schema,
    /// The calling module's `provider_meta`.
    pub meta: Option<&'a Value>,
}

/// A remote object as a provider describes it. A null `value` means that there is none.
#[derive(Clone, Debug)]
pub struct Object {
    pub value: Value,
    pub private: Bytes,
    pub identity: Option<Value>,
}

impl From<Value> for Object {
    fn from(value: Value) -> Self {
        Self { value, private: Bytes::new(), identity: None }
    }
}

#[derive(Debug)]
pub struct PlannedObject {
    pub object: Object,
    pub requires_replace: Vec<Path>,
    /// The provider is built on the legacy SDK, whose inconsistent results are tolerated.
    pub is_legacy: bool,
}

#[derive(Debug)]
pub struct AppliedObject {
    pub object: Object,
    pub is_legacy: bool,
}

/// How an import names its object.
#[derive(Clone, Debug, PartialEq)]
pub enum ImportKey {
    Id(Str),
    Identity(Value),
}

impl ImportKey {
    pub fn to_value(&self) -> Value {
        match self {
            Self::Id(id) => Value::from(id.clone()),
            Self::Identity(identity) => identity.clone(),
        }
    }
}

#[derive(Debug)]
pub struct ImportedObject {
    pub type_name: Str,
    pub object: Object,
}

/// What keeps an ephemeral resource open.
#[derive(Clone, Debug, Default)]
pub struct Lease {
    pub private: Bytes,
    pub renew_at: Option<SystemTime>,
}

#[derive(Debug)]
pub struct FunctionFailure {
    pub message: String,
    pub argument: Option<usize>,
}

#[derive(Debug)]
pub enum ActionUpdate {
    Progress(String),
    /// The last item, also when the call itself failed.
    Completed(Vec<Problem>),
}

pub struct ListRequest<'a> {
    /// The managed type whose objects are listed.
    pub listed: &'a Schema,
    pub config: &'a Value,
    pub include_resource: bool,
    pub limit: i64,
}

#[derive(Debug)]
pub struct ListedObject {
    pub display_name: String,
    pub identity: Value,
    pub value: Option<Value>,
}

/// What is known of a provider that runs as a plugin.
pub struct ProviderProcess<'a> {
    pub source: &'a ProviderSource,
    /// From launching the process until it answered. Zero until then.
    pub start_time: Duration,
    pub has_crashed: bool,
}

fn unsupported<T>(what: &str, ty: ResourceType<'_>) -> Reply<T> {
    Reply::error("Unsupported provider operation", format!("The provider of {} cannot {what}.", ty.name))
}

#[async_trait]
pub trait Provider: Send + Sync {
    async fn validate_config(&self, config: &Value) -> Vec<Problem>;

    async fn configure(&self, config: &Value) -> Vec<Problem>;

    /// Validates the configuration of a block of any mode.
    async fn validate(&self, ty: ResourceType<'_>, config: &Value) -> Vec<Problem>;

    /// Brings a stored object, and its identity, to the current schema.
    async fn upgrade(&self, ty: ResourceType<'_>, stored: &StoredObject) -> Reply<Object>;

    async fn read(&self, ty: ResourceType<'_>, current: &Object) -> Reply<Object>;

    /// `prior` is null for a create; `proposed` and `config` are null for a destroy.
    async fn plan(
        &self,
        ty: ResourceType<'_>,
        prior: &Object,
        proposed: &Value,
        config: &Value,
    ) -> Reply<PlannedObject>;

    /// As [`Provider::plan`], during an apply. `planned_private` is the private data that the first plan gave.
    async fn plan_again(
        &self,
        ty: ResourceType<'_>,
        prior: &Object,
        proposed: &Value,
        config: &Value,
        _planned_private: &[u8],
    ) -> Reply<PlannedObject> {
        self.plan(ty, prior, proposed, config).await
    }

    /// `prior` is null for a create; `planned` and `config` are null for a destroy.
    async fn apply(
        &self,
        ty: ResourceType<'_>,
        prior: &Value,
        planned: &Object,
        config: &Value,
    ) -> Reply<AppliedObject>;

    async fn import(&self, ty: ResourceType<'_>, key: &ImportKey) -> Reply<Vec<ImportedObject>>;

    /// Turns an object of another type into one of type `ty`.
    async fn move_object(
        &self,
        ty: ResourceType<'_>,
        from_provider: &ProviderSource,
        from_type: &str,
        stored: &StoredObject,
    ) -> Reply<Object>;

    async fn read_data(&self, ty: ResourceType<'_>, config: &Value) -> Reply<Value>;

    /// Blocks the calling thread, since evaluation is synchronous. The arguments have the parameters' types.
    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionFailure>;

    /// `None` for the built-in provider and for mocks, which call no API.
    fn process(&self) -> Option<ProviderProcess<'_>> {
        None
    }

    /// Asks the provider to give up the calls in progress.
    async fn stop(&self) {}

    /// A configuration that would produce `state`.
    async fn generate_config(&self, ty: ResourceType<'_>, _state: &Value) -> Reply<Value> {
        unsupported("generate configuration", ty)
    }

    async fn open(&self, ty: ResourceType<'_>, _config: &Value) -> Reply<(Value, Lease)> {
        unsupported("open ephemeral resources", ty)
    }

    async fn renew(&self, ty: ResourceType<'_>, _lease: &Lease) -> Reply<Lease> {
        unsupported("renew ephemeral resources", ty)
    }

    async fn close(&self, ty: ResourceType<'_>, _lease: &Lease) -> Vec<Problem> {
        unsupported::<()>("close ephemeral resources", ty).problems
    }

    async fn plan_action(&self, ty: ResourceType<'_>, _config: &Value) -> Vec<Problem> {
        unsupported::<()>("plan actions", ty).problems
    }

    async fn invoke_action(&self, ty: ResourceType<'_>, _config: &Value) -> BoxStream<'static, ActionUpdate> {
        Box::pin(futures::stream::iter([ActionUpdate::Completed(unsupported::<()>("invoke actions", ty).problems)]))
    }

    async fn list(&self, ty: ResourceType<'_>, _request: ListRequest<'_>) -> Reply<Vec<ListedObject>> {
        unsupported("list resources", ty)
    }
}
