//! A provider's schemas, each decoded when it is first asked for.

mod archive;
mod cache;
mod decode;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use oxisol_model::{Capabilities, FunctionSchema, Mode, ProviderSchema, Schema};
use oxisol_value::Str;
use parking_lot::Mutex;

pub(crate) use archive::Archive;
use archive::PartKind;
pub(crate) use cache::CacheEntry;
pub use cache::schema_path;

use crate::catalog::Launcher;
use crate::connection::CallError;
use crate::process::ProcessHandle;
use crate::runtime::{self, Task};
use crate::wire::{self, Method, Protocol};

/// A provider's answers about its schemas.
pub(crate) struct Fetched {
    protocol: Protocol,
    schemas: wire::SchemaResponse,
    identities: wire::IdentitySchemasResponse,
}

pub(crate) fn fetch(handle: &Arc<ProcessHandle>) -> Task<Result<Fetched, String>> {
    handle.was_asked_for_schema.store(true, Ordering::Relaxed);
    let handle = handle.clone();
    runtime::spawn(async move {
        let connection = handle.connection().await?;
        let asked = async {
            let schemas = connection.call(Method::GetSchema, &()).await?;
            let identities = match connection.call(Method::GetIdentitySchemas, &()).await {
                Err(CallError::Unimplemented) => wire::IdentitySchemasResponse::default(),
                answer => answer?,
            };
            Ok(Fetched { protocol: connection.protocol, schemas, identities })
        };
        match asked.await {
            Ok(fetched) => Ok(fetched),
            Err(error) => Err(handle.explain(error).await),
        }
    })
}

pub(crate) struct Schemas {
    provider: Arc<Schema>,
    meta: Option<Arc<Schema>>,
    pub capabilities: wire::ServerCapabilities,
    pub is_protocol_6: bool,
    decoded: Mutex<Decoded>,
    launcher: Launcher,
}

struct Decoded {
    archive: Archive,
    /// It was cached under other environment variables.
    is_doubtful: bool,
    /// By [`Mode`].
    types: [HashMap<Str, Arc<Schema>>; 5],
    functions: HashMap<Str, Arc<FunctionSchema>>,
}

impl Schemas {
    pub(crate) fn new(archive: Archive, is_doubtful: bool, launcher: Launcher) -> Result<Self, String> {
        Ok(Self {
            provider: Arc::new(archive.schema(PartKind::Provider, "")?.unwrap_or_default()),
            meta: archive.schema(PartKind::Meta, "")?.map(Arc::new),
            capabilities: archive.capabilities(),
            is_protocol_6: archive.is_protocol_6(),
            decoded: Mutex::new(Decoded { archive, is_doubtful, types: Default::default(), functions: HashMap::new() }),
            launcher,
        })
    }

    /// Every part was decoded once before it was archived, so a failure now means damage to the cache.
    fn read<T>(&self, archive: &mut Archive, read: impl Fn(&Archive) -> Result<Option<T>, String>) -> Option<Arc<T>> {
        let found = read(archive).or_else(|_| {
            *archive = self.launcher.fetch_again()?;
            read(archive)
        });
        found.inspect_err(|why| log::error!("a damaged schema cannot be fetched again: {why}")).ok()?.map(Arc::new)
    }
}

impl ProviderSchema for Schemas {
    fn provider(&self) -> Arc<Schema> {
        self.provider.clone()
    }

    fn provider_meta(&self) -> Option<Arc<Schema>> {
        self.meta.clone()
    }

    fn resource(&self, mode: Mode, type_name: &str) -> Option<Arc<Schema>> {
        let mut decoded = self.decoded.lock();
        if let Some(schema) = decoded.types[mode as usize].get(type_name) {
            return Some(schema.clone());
        }
        let schema = self.read(&mut decoded.archive, |archive| archive.schema(mode.into(), type_name))?;
        decoded.types[mode as usize].insert(type_name.into(), schema.clone());
        Some(schema)
    }

    fn type_names(&self, mode: Mode) -> Vec<Str> {
        self.decoded.lock().archive.names(mode.into())
    }

    fn function(&self, name: &str) -> Option<Arc<FunctionSchema>> {
        let mut decoded = self.decoded.lock();
        if let Some(function) = decoded.functions.get(name) {
            return Some(function.clone());
        }
        let function = self.read(&mut decoded.archive, |archive| archive.function(name))?;
        decoded.functions.insert(name.into(), function.clone());
        Some(function)
    }

    fn function_names(&self) -> Vec<Str> {
        self.decoded.lock().archive.names(PartKind::Function)
    }

    fn capabilities(&self) -> Capabilities {
        let wire::ServerCapabilities { plan_destroy, move_resource_state, generate_resource_config, .. } =
            self.capabilities;
        Capabilities { plan_destroy, move_resource_state, generate_resource_config }
    }

    fn refresh(&self) {
        let mut decoded = self.decoded.lock();
        if !std::mem::take(&mut decoded.is_doubtful) {
            return;
        }
        match self.launcher.fetch_again() {
            Ok(archive) => {
                decoded.archive = archive;
                decoded.types = Default::default();
            }
            Err(why) => log::warn!("a cached schema cannot be fetched again: {why}"),
        }
    }
}
