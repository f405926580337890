//! A provider and a journal that watch each other: whatever happens in the cloud must be on record first.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Poll;

use async_trait::async_trait;
use fastrand::Rng;
use futures::future::BoxFuture;
use oxisol_context::Interrupt;
use oxisol_model::{
    AppliedObject, BlockSchema, Capabilities, Event, FunctionFailure, FunctionSchema, ImportKey, ImportedObject,
    InstanceAddress, InstanceUpdate, Journal, JournalError, Member, Mode, Object, Operation, PlannedObject, Problem,
    Progress, Provider, ProviderCatalog, ProviderSchema, ProviderSource, Reply, ResourceType, Schema, State,
    StoredObject,
};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Path, Step, Str, Type, Value};

/// A change to one of these replaces a `fake_thing`.
const FIXED: [&str; 2] = ["generation", "anchors"];

#[derive(Clone)]
pub(crate) struct Cloud {
    schema: Arc<Schema>,
    world: Arc<Mutex<World>>,
}

#[derive(Default)]
pub(crate) struct World {
    pub objects: BTreeMap<String, Value>,
    /// Of the latest apply.
    pub calls: Vec<Call>,
    /// The chance that a call fails, and that one interrupts the run.
    pub failure_rate: f64,
    pub interrupt: Interrupt,
    pub random: Rng,
    /// The plan's prior state, with the records that have been synced.
    pub durable: State,
    unsynced: Vec<InstanceUpdate>,
    intents: Vec<InstanceAddress>,
    calls_in_progress: usize,
    clock: usize,
}

/// A create, update or delete that took effect.
pub(crate) struct Call {
    pub operation: Operation,
    pub object: Value,
    pub started: usize,
    pub ended: usize,
}

pub(crate) fn text<'a>(object: &'a Value, name: &str) -> &'a str {
    object.get(name).and_then(Value::as_str).unwrap()
}

/// The ids that an object refers to.
pub(crate) fn held(object: &Value) -> impl Iterator<Item = &str> {
    ["links", "anchors"].into_iter().flat_map(|name| object.get(name).unwrap().children()).filter_map(Value::as_str)
}

/// The objects of a state, current and deposed, by id.
pub(crate) fn stored(state: &State) -> BTreeMap<String, Value> {
    let objects = state.instances().flat_map(|(_, _, instance)| instance.objects());
    let values = objects.map(|(_, object)| object.attributes.decode(&Type::Dynamic).unwrap().into_value());
    values.map(|value| (text(&value, "id").to_owned(), value)).collect()
}

fn with_id(object: &Value, id: Value) -> Value {
    object.with_value_at(&[Step::Attribute("id".into())], id).unwrap()
}

impl World {
    pub(crate) fn begin_apply(&mut self, prior: &State) {
        self.durable = prior.clone();
        self.calls.clear();
        self.intents.clear();
    }

    pub(crate) fn sync(&mut self) {
        for update in self.unsynced.drain(..) {
            self.durable.update(update);
        }
    }

    fn tick(&mut self) -> usize {
        self.clock += 1;
        self.clock
    }
}

impl Cloud {
    pub(crate) fn new(seed: u64) -> Self {
        let block = BlockSchema::new(vec![
            Member::attribute("id", Type::String).computed(),
            Member::attribute("name", Type::String).required(),
            Member::attribute("size", Type::Number).optional(),
            Member::attribute("links", Type::list(Type::String)).optional(),
            Member::attribute("generation", Type::Number).optional(),
            Member::attribute("anchors", Type::list(Type::String)).optional(),
        ]);
        let world = World { random: Rng::with_seed(seed), ..World::default() };
        Self { schema: Arc::new(Schema { block, ..Schema::default() }), world: Arc::new(Mutex::new(world)) }
    }

    pub(crate) fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock().unwrap()
    }

    /// Lets other tasks run for a while, so that any order which the engine allows can come about.
    async fn dawdle(&self) {
        let mut turns = 3_u32.pow(self.world().random.u32(0..4));
        std::future::poll_fn(|context| {
            turns -= 1;
            context.waker().wake_by_ref();
            if turns == 0 { Poll::Ready(()) } else { Poll::Pending }
        })
        .await;
    }
}

impl ProviderCatalog for Cloud {
    fn schema(&self, _: &ProviderSource) -> Result<Arc<dyn ProviderSchema>, Diagnostic> {
        Ok(Arc::new(self.clone()))
    }

    fn start(&self, _: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostic> {
        Ok(Arc::new(self.clone()))
    }
}

impl ProviderSchema for Cloud {
    fn provider(&self) -> Arc<Schema> {
        Arc::default()
    }

    fn provider_meta(&self) -> Option<Arc<Schema>> {
        None
    }

    fn resource(&self, _: Mode, _: &str) -> Option<Arc<Schema>> {
        Some(self.schema.clone())
    }

    fn type_names(&self, _: Mode) -> Vec<Str> {
        vec!["fake_thing".into()]
    }

    fn function(&self, _: &str) -> Option<Arc<FunctionSchema>> {
        None
    }

    fn function_names(&self) -> Vec<Str> {
        Vec::new()
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::default()
    }
}

#[async_trait]
impl Provider for Cloud {
    async fn validate_config(&self, _: &Value) -> Vec<Problem> {
        Vec::new()
    }

    async fn configure(&self, _: &Value) -> Vec<Problem> {
        Vec::new()
    }

    async fn validate(&self, _: ResourceType<'_>, _: &Value) -> Vec<Problem> {
        Vec::new()
    }

    async fn upgrade(&self, ty: ResourceType<'_>, stored: &StoredObject) -> Reply<Object> {
        Reply::ok(stored.attributes.decode(ty.schema.block.ty()).unwrap().into_value().into())
    }

    async fn read(&self, ty: ResourceType<'_>, current: &Object) -> Reply<Object> {
        let found = self.world().objects.get(text(&current.value, "id")).cloned();
        Reply::ok(found.unwrap_or_else(|| Value::null(ty.schema.block.ty().clone())).into())
    }

    async fn plan(&self, _: ResourceType<'_>, prior: &Object, proposed: &Value, _: &Value) -> Reply<PlannedObject> {
        let planned =
            if prior.value.is_null() { with_id(proposed, Value::unknown(Type::String)) } else { proposed.clone() };
        let requires_replace = FIXED.map(|name| Path::new().attribute(name)).into();
        Reply::ok(PlannedObject { object: planned.into(), requires_replace, is_legacy: false })
    }

    async fn apply(&self, _: ResourceType<'_>, prior: &Value, planned: &Object, _: &Value) -> Reply<AppliedObject> {
        let planned = &planned.value;
        let started = {
            let mut world = self.world();
            world.calls_in_progress += 1;
            assert!(world.calls_in_progress <= world.intents.len(), "a call began with no intent in the journal");
            if !planned.is_null() {
                let durable = stored(&world.durable);
                assert!(held(planned).all(|id| durable.contains_key(id)), "{planned:?} rests on an unrecorded object");
            }
            world.tick()
        };
        self.dawdle().await;

        let mut world = self.world();
        world.calls_in_progress -= 1;
        let has_failed = world.random.f64() < world.failure_rate;
        if has_failed && world.random.u8(..5) == 0 {
            world.interrupt.raise();
        }
        // Some failed creates and updates still take effect.
        if has_failed && (planned.is_null() || world.random.bool()) {
            return Reply::error("Injected", "");
        }
        let (operation, object) = match (prior.is_null(), planned.is_null()) {
            (true, _) => (Operation::Create, with_id(planned, format!("{}@{started}", text(planned, "name")).into())),
            (_, true) => (Operation::Delete, prior.clone()),
            _ => (Operation::Update, planned.clone()),
        };
        let id = text(&object, "id").to_owned();
        let (earlier, result) = match operation {
            Operation::Delete => (world.objects.remove(&id), planned.clone()),
            _ => (world.objects.insert(id, object.clone()), object.clone()),
        };
        assert_eq!(earlier.as_ref(), Some(prior).filter(|it| !it.is_null()), "the call is about an outdated object");
        let ended = world.tick();
        world.calls.push(Call { operation, object, started, ended });
        let problems = has_failed.then(|| Problem::error("Injected", "")).into_iter().collect();
        Reply { value: Some(AppliedObject { object: result.into(), is_legacy: false }), problems }
    }

    async fn import(&self, _: ResourceType<'_>, _: &ImportKey) -> Reply<Vec<ImportedObject>> {
        unreachable!("no test imports")
    }

    async fn move_object(&self, _: ResourceType<'_>, _: &ProviderSource, _: &str, _: &StoredObject) -> Reply<Object> {
        unreachable!("there is one type")
    }

    async fn read_data(&self, _: ResourceType<'_>, _: &Value) -> Reply<Value> {
        unreachable!("no test has a data source")
    }

    fn call_function(&self, _: &str, _: &[Value]) -> Result<Value, FunctionFailure> {
        unreachable!("there are no functions")
    }
}

impl Journal for Cloud {
    fn check(&self) -> Result<(), JournalError> {
        Ok(())
    }

    fn begin(&self, address: &InstanceAddress, _: Operation) -> Result<(), JournalError> {
        self.world().intents.push(address.clone());
        Ok(())
    }

    fn record(&self, update: InstanceUpdate) -> BoxFuture<'static, Result<(), JournalError>> {
        let mut world = self.world();
        world.intents.extract_if(.., |address| *address == update.address).next();
        world.unsynced.push(update);
        let cloud = self.clone();
        Box::pin(async move {
            cloud.dawdle().await;
            cloud.world().sync();
            Ok(())
        })
    }
}

impl Progress for Cloud {
    fn report(&self, event: Event<'_>) {
        let Event::Finished(subject, _) = event else { return };
        let expected = match subject.operation {
            Operation::Create | Operation::Update => Some(subject.object),
            Operation::Delete => None,
            _ => return,
        };
        let durable = stored(&self.world().durable);
        assert_eq!(durable.get(text(subject.object, "id")), expected, "{} was reported too soon", subject.address);
    }
}
