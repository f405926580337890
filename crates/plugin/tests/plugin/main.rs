//! Drives the test provider as a real process, on both protocols.

mod cache;
mod calls;
mod processes;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::executor::block_on;
use oxisol_context::Context;
use oxisol_model::{
    AppliedObject, Mode, Object, Problem, Provider, ProviderCatalog, ProviderSource, Reply, ResourceType, Schema,
};
use oxisol_plugin::{Catalog, Package};
use oxisol_test_provider::{Folder, Protocol};
use oxisol_value::{Str, Value, json};
use tempfile::TempDir;

const PROTOCOLS: [Protocol; 2] = [Protocol::V5, Protocol::V6];

fn context() -> Context {
    Context::of_process().unwrap()
}

fn source() -> ProviderSource {
    ProviderSource::parse("test").unwrap()
}

fn provider_executable() -> PathBuf {
    oxisol_test_provider::executable("plugin-test-provider")
}

/// A folder with the provider, its objects and the schema cache.
struct Site {
    root: TempDir,
    executable: PathBuf,
    folder: Folder,
}

impl Site {
    fn new(protocol: Protocol) -> Self {
        let root = tempfile::tempdir().unwrap();
        let executable = root.path().join(format!("provider-protocol{}", protocol as u8));
        std::os::unix::fs::symlink(provider_executable(), &executable).unwrap();
        Self { executable, folder: Folder(root.path().join("cloud")), root }
    }

    fn cache(&self) -> PathBuf {
        self.root.path().join("cache")
    }

    fn catalog(&self) -> Catalog {
        let package = Package { executable: self.executable.clone(), hash: Some("h1:a/b".into()) };
        Catalog::new(&context(), [(source(), package)], Some(self.cache())).unwrap()
    }

    fn configure(&self, catalog: &Catalog) -> Arc<dyn Provider> {
        let schema = catalog.schema(&source()).unwrap().provider();
        let config =
            json::decode(serde_json::json!({ "folder": self.folder.0 }).to_string(), schema.block.ty()).unwrap();
        let provider = catalog.start(&source()).unwrap();
        assert_eq!(summaries(&block_on(provider.validate_config(&config))), [""; 0]);
        assert_eq!(summaries(&block_on(provider.configure(&config))), [""; 0]);
        provider
    }
}

/// One of the provider's types.
struct ProviderType {
    mode: Mode,
    name: Str,
    schema: Arc<Schema>,
}

impl ProviderType {
    fn new(catalog: &Catalog, mode: Mode, name: &str) -> Self {
        Self { mode, name: name.into(), schema: catalog.schema(&source()).unwrap().resource(mode, name).unwrap() }
    }

    fn object(catalog: &Catalog) -> Self {
        Self::new(catalog, Mode::Managed, "test_object")
    }

    fn ty(&self) -> ResourceType<'_> {
        ResourceType { mode: self.mode, name: &self.name, schema: &self.schema, meta: None }
    }

    fn value(&self, text: &str) -> Value {
        json::decode(text, self.schema.block.ty()).unwrap()
    }

    async fn create(&self, provider: &dyn Provider, config: &str) -> Reply<AppliedObject> {
        let config = self.value(config);
        let none = Object::from(self.value("null"));
        let planned = succeeded(provider.plan(self.ty(), &none, &config, &config).await);
        provider.apply(self.ty(), &none.value, &planned.object, &config).await
    }
}

#[track_caller]
fn succeeded<T>(reply: Reply<T>) -> T {
    assert!(reply.problems.is_empty(), "{:?}", reply.problems);
    reply.value.unwrap()
}

fn summaries(problems: &[Problem]) -> Vec<&str> {
    problems.iter().map(|problem| problem.summary.as_str()).collect()
}

fn text<'a>(value: &'a Value, name: &str) -> &'a str {
    value.get(name).and_then(Value::as_str).unwrap()
}

/// The deadline only keeps a broken test from hanging.
#[track_caller]
fn wait_until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(120), "the condition never came true");
        std::thread::sleep(Duration::from_millis(5));
    }
}
