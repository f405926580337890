//! From a stored object to what it is now.

use std::sync::Arc;

use bytes::Bytes;
use oxisol_model::{Attributes, Dependencies, Object, Provider, Reply, Schema, Storable, StoredObject};
use oxisol_value::{Marks, Path, Value};

use super::Subject;
use crate::objects;
use crate::schedule::Outcome;

/// An object under its provider's current schema. Null if it does not exist.
#[derive(Clone)]
pub(crate) struct Live {
    pub value: Storable,
    pub private: Bytes,
    pub identity: Option<Value>,
}

impl Live {
    pub(crate) fn absent(schema: &Schema) -> Self {
        Self { value: Storable::null(schema.block.ty().clone()), private: Bytes::new(), identity: None }
    }

    /// Reads an object that a plan has already upgraded.
    pub(crate) fn decode(stored: &StoredObject, schema: &Schema) -> Result<Self, String> {
        let value = stored.attributes.decode(schema.block.ty())?;
        let identity = match (&stored.identity, &schema.identity) {
            (Some(identity), Some(schema)) => Some(identity.decode(schema.block.ty())?.into_value()),
            _ => None,
        };
        Ok(Self { value, private: stored.private.clone(), identity })
    }

    /// As a provider takes it.
    pub(crate) fn object(&self) -> Object {
        Object { value: self.value.unmarked_deep(), private: self.private.clone(), identity: self.identity.clone() }
    }

    /// A healthy object with no dependencies.
    pub(crate) fn stored(&self, schema: &Schema) -> StoredObject {
        let identity = self.identity.as_ref().filter(|identity| !identity.is_null()).zip(schema.identity.as_ref());
        StoredObject {
            schema_version: schema.version,
            attributes: Attributes::Decoded { value: self.value.clone(), ty: schema.block.ty().clone() },
            identity_schema_version: schema.identity.as_ref().map_or(0, |identity| identity.version),
            identity: identity.map(|(value, schema)| Attributes::Decoded {
                value: Storable::sensitive_at(value, &[]),
                ty: schema.block.ty().clone(),
            }),
            private: self.private.clone(),
            is_tainted: false,
            dependencies: Dependencies::default(),
            instance_dependencies: Arc::default(),
            create_before_destroy: false,
            skip_destroy: false,
            unknown_fields: None,
        }
    }

    /// The same, with what the engine had noted about `earlier`.
    pub(crate) fn stored_like(&self, schema: &Schema, earlier: &StoredObject) -> StoredObject {
        StoredObject {
            is_tainted: earlier.is_tainted,
            dependencies: earlier.dependencies.clone(),
            instance_dependencies: earlier.instance_dependencies.clone(),
            create_before_destroy: earlier.create_before_destroy,
            skip_destroy: earlier.skip_destroy,
            ..self.stored(schema)
        }
    }
}

impl Subject<'_> {
    /// Takes an object that a provider gave outside a plan or an apply.
    pub(crate) fn adopt(&self, object: Object, sensitive: &[Path]) -> Outcome<Live> {
        if !object.value.is_wholly_known() {
            return self.provider_fault("invalid object", ["It holds unknown values.".to_owned()]);
        }
        let value = objects::normalize_legacy(&self.ty.schema.block, &object.value);
        Ok(Live { value: self.storable(&value, sensitive)?, private: object.private, identity: object.identity })
    }

    /// Has the provider decode a stored object, and bring it to the current version of its schema.
    pub(crate) async fn upgrade(&self, provider: &dyn Provider, stored: &StoredObject) -> Outcome<Live> {
        let found = stored.schema_version;
        let known = self.ty.schema.version;
        if found > known {
            let detail = format!(
                "It was stored under version {found} of its schema, and the installed provider knows only {known}. \
                 Install the newer provider again."
            );
            return self.fail("Resource instance managed by newer provider version", detail);
        }
        let upgraded = self.reply(provider.upgrade(self.ty, stored).await)?;
        // An older schema may have stored what is now write-only.
        let value = objects::without_write_only(&self.ty.schema.block, upgraded.value);
        self.adopt(Object { value, private: stored.private.clone(), ..upgraded }, &stored.attributes.sensitive_paths())
    }

    /// Takes a provider's answer to the read of `current`, which is `live` as the provider was given it.
    pub(crate) fn adopt_refresh(&self, reply: Reply<Object>, live: &Live, current: &Object) -> Outcome<Live> {
        let read = self.reply(reply)?;
        // Most objects have not changed, and those need no second round of checks and marks.
        if read.value == current.value {
            return Ok(Live { value: live.value.clone(), private: read.private, identity: read.identity });
        }
        self.adopt(read, &live.value.marked_paths(Marks::SENSITIVE))
    }
}
