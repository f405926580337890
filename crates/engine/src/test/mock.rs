//! A provider that touches nothing. Only validation and functions reach the real one, which is never configured.

use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::BoxStream;
use oxisol_model::{
    ActionUpdate, AppliedObject, FunctionFailure, ImportKey, ImportedObject, Lease, Object, PlannedObject, Problem,
    Provider, ProviderSource, Reply, ResourceType, StoredObject,
};
use oxisol_value::Value;

use super::fill;
use super::substitutes::MockValues;
use crate::resource::Live;

/// Serves one instance.
pub(super) struct Mock {
    pub real: Arc<dyn Provider>,
    pub given: Option<Arc<MockValues>>,
    pub is_override: bool,
    /// Computed attributes get their values in the plan.
    pub is_known_in_plan: bool,
    pub seed: u64,
}

impl Mock {
    /// Fills in the computed attributes of `value`, and wraps it with `finish`.
    fn filled<T>(&self, ty: ResourceType<'_>, value: &Value, finish: impl FnOnce(Value) -> T) -> Reply<T> {
        let given = self.given.as_ref().map(|given| given.values.unmarked_deep());
        match fill::computed(&ty.schema.block, &value.unmarked_deep(), given.as_ref(), self.seed) {
            Ok(value) => Reply::ok(finish(value)),
            Err(why) => {
                let location = self.given.as_ref().map_or("", |given| &given.location);
                Reply::error(
                    "Failed to compute attribute",
                    format!("The values at {location} do not fit {}: {why}.", ty.name),
                )
            }
        }
    }
}

#[async_trait]
impl Provider for Mock {
    async fn validate_config(&self, _: &Value) -> Vec<Problem> {
        Vec::new()
    }

    async fn configure(&self, _: &Value) -> Vec<Problem> {
        Vec::new()
    }

    async fn validate(&self, ty: ResourceType<'_>, config: &Value) -> Vec<Problem> {
        self.real.validate(ty, config).await
    }

    async fn upgrade(&self, ty: ResourceType<'_>, stored: &StoredObject) -> Reply<Object> {
        match Live::decode(stored, ty.schema) {
            Ok(live) => Reply::ok(live.object()),
            Err(why) => Reply::error("Unreadable object", why),
        }
    }

    async fn read(&self, _: ResourceType<'_>, current: &Object) -> Reply<Object> {
        Reply::ok(current.clone())
    }

    async fn plan(&self, ty: ResourceType<'_>, prior: &Object, proposed: &Value, _: &Value) -> Reply<PlannedObject> {
        let planned = |value| PlannedObject {
            object: Object { value, ..prior.clone() },
            requires_replace: Vec::new(),
            is_legacy: false,
        };
        if proposed.is_null() || !prior.value.is_null() {
            Reply::ok(planned(proposed.unmarked_deep()))
        } else if self.is_known_in_plan {
            self.filled(ty, proposed, planned)
        } else {
            Reply::ok(planned(fill::unknown(&ty.schema.block, &proposed.unmarked_deep())))
        }
    }

    async fn apply(&self, ty: ResourceType<'_>, prior: &Value, planned: &Object, _: &Value) -> Reply<AppliedObject> {
        let applied = |value| AppliedObject { object: Object { value, ..planned.clone() }, is_legacy: false };
        if prior.is_null() && !planned.value.is_wholly_known() {
            self.filled(ty, &planned.value.unknown_as_null(), applied)
        } else {
            Reply::ok(applied(planned.value.unmarked_deep()))
        }
    }

    async fn import(&self, ty: ResourceType<'_>, _: &ImportKey) -> Reply<Vec<ImportedObject>> {
        if !self.is_override {
            let detail = "A mocked provider has no objects. Describe this one in an override_resource block.";
            return Reply::error("Cannot import from a mock", detail);
        }
        let imported = |value: Value| vec![ImportedObject { type_name: ty.name.clone(), object: value.into() }];
        self.filled(ty, &ty.schema.block.empty_value(), imported)
    }

    async fn move_object(
        &self,
        ty: ResourceType<'_>,
        from_provider: &ProviderSource,
        from_type: &str,
        stored: &StoredObject,
    ) -> Reply<Object> {
        self.real.move_object(ty, from_provider, from_type, stored).await
    }

    async fn read_data(&self, ty: ResourceType<'_>, config: &Value) -> Reply<Value> {
        self.filled(ty, config, |value| value)
    }

    fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value, FunctionFailure> {
        self.real.call_function(name, arguments)
    }

    async fn open(&self, ty: ResourceType<'_>, config: &Value) -> Reply<(Value, Lease)> {
        self.filled(ty, config, |value| (value, Lease::default()))
    }

    async fn close(&self, _: ResourceType<'_>, _: &Lease) -> Vec<Problem> {
        Vec::new()
    }

    async fn plan_action(&self, _: ResourceType<'_>, _: &Value) -> Vec<Problem> {
        Vec::new()
    }

    async fn invoke_action(&self, _: ResourceType<'_>, _: &Value) -> BoxStream<'static, ActionUpdate> {
        Box::pin(futures::stream::iter([ActionUpdate::Completed(Vec::new())]))
    }
}
