//! The life of `test_object` and `test_other`.

use std::io::ErrorKind;
use std::time::SystemTime;

use bytes::Bytes;
use oxisol_model::{BlockSchema, Member, Nesting};
use oxisol_plugin::wire;
use oxisol_value::{Type, Value, json};

use crate::faults::Operation;
use crate::provider::Provider;
use crate::values::{decode, encode, identity, integer, path, text, with};
use crate::{Result, schema};

/// The private data of a plan, which the apply checks, and of an applied object.
const PLANNED: Bytes = Bytes::from_static(b"planned");
const APPLIED: Bytes = Bytes::from_static(b"applied");

/// Passes each attribute that has no nested ones through `change`, at any depth.
fn map_attributes(block: &BlockSchema, object: &Value, change: &impl Fn(&Member, &Value) -> Value) -> Value {
    if object.is_null() || !object.is_known() {
        return object.clone();
    }
    let members = block.members().iter().zip(object.children()).map(|(member, value)| match &member.nested {
        None => change(member, value),
        Some(nested) if matches!(nested.nesting, Nesting::Single | Nesting::Group) => {
            map_attributes(&nested.block, value, change)
        }
        Some(_) if value.children().is_empty() => value.clone(),
        Some(nested) => value
            .with_children(value.children().iter().map(|item| map_attributes(&nested.block, item, change)).collect()),
    });
    object.with_children(members.collect())
}

impl Provider {
    fn ty(&self) -> &Type {
        self.schemas.object.ty()
    }

    fn null(&self) -> Value {
        Value::null(self.ty().clone())
    }

    /// Null if there is no such object.
    pub(crate) fn load(&self, id: &str) -> Result<Value> {
        match std::fs::read(self.settings()?.folder.object_path(id)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(self.null()),
            read => Ok(json::decode(read?, self.ty())?),
        }
    }

    pub(crate) fn load_all(&self) -> Result<Vec<Value>> {
        self.settings()?.folder.objects().iter().map(|id| self.load(id)).collect()
    }

    pub(crate) async fn read(&self, request: wire::ReadRequest) -> Result<wire::ReadResponse> {
        let prior = decode(&request.state, self.ty())?;
        let operation = Operation::begin(self, "read", text(&prior, "name"), &prior).await?;
        let current = self.load(text(&prior, "id"))?;
        Ok(wire::ReadResponse {
            state: encode(&current, self.ty())?,
            private: request.private,
            identity: identity(&current)?,
            deferred: operation.has("defer").then_some(()),
            diagnostics: operation.end()?,
        })
    }

    pub(crate) async fn plan(&self, request: wire::PlanRequest) -> Result<wire::PlanResponse> {
        let prior = decode(&request.prior, self.ty())?;
        let proposed = decode(&request.proposed, self.ty())?;
        let subject = if proposed.is_null() { &prior } else { &proposed };
        let operation = Operation::begin(self, "plan", text(subject, "name"), subject).await?;
        let mut planned = map_attributes(&self.schemas.object, &proposed, &|member, value| {
            if member.write_only { Value::null(member.ty.clone()) } else { value.clone() }
        });
        if planned != prior {
            planned = map_attributes(&self.schemas.object, &planned, &|member, value| {
                let is_unknown = member.name == "revision" || (member.computed && value.is_null());
                if is_unknown { Value::unknown(member.ty.clone()) } else { value.clone() }
            });
        }
        let capabilities = request.capabilities.unwrap_or_default();
        if let Some(blocks) = planned.get("computed_block")
            && blocks.is_empty()
            && capabilities.computed_blocks_allowed
        {
            planned = with(&planned, "computed_block", Value::unknown(blocks.ty().clone()));
        }
        if operation.has("remember") && capabilities.store_planned_private {
            self.settings()?.folder.append(&format!("end remember {:?}", request.planned_private))?;
        }
        if operation.has("inconsistent") {
            planned = with(&planned, "value", "inconsistent");
        }
        if operation.has("unstable") {
            planned = with(&planned, "zone", SystemTime::UNIX_EPOCH.elapsed()?.as_nanos().to_string());
        }
        let is_renamed = !prior.is_null() && !planned.is_null() && prior.get("name") != planned.get("name");
        Ok(wire::PlanResponse {
            state: encode(&planned, self.ty())?,
            requires_replace: if is_renamed { vec![path("name")] } else { Vec::new() },
            private: if planned == prior { request.private } else { PLANNED },
            identity: request.identity,
            legacy_type_system: operation.has("legacy"),
            deferred: operation.has("defer").then_some(()),
            diagnostics: operation.end()?,
        })
    }

    pub(crate) async fn apply(&self, request: wire::ApplyRequest) -> Result<wire::ApplyResponse> {
        let prior = decode(&request.prior, self.ty())?;
        let planned = decode(&request.planned, self.ty())?;
        let (verb, subject) = match (prior.is_null(), planned.is_null()) {
            (true, _) => ("create", &planned),
            (_, true) => ("delete", &prior),
            _ => ("update", &planned),
        };
        let mut operation = Operation::begin(self, verb, text(subject, "name"), subject).await?;
        let folder = &self.settings()?.folder;
        if request.provider_meta.is_some()
            && let Some(note) = decode(&request.provider_meta, &Type::object([("note", Type::String)]))?
                .get("note")
                .and_then(Value::as_str)
        {
            folder.append(&format!("end note {note}"))?;
        }
        let state = if operation.has_failed() {
            prior
        } else if planned.is_null() {
            if let Err(error) = std::fs::remove_file(folder.object_path(text(&prior, "id")))
                && error.kind() != ErrorKind::NotFound
            {
                return Err(error.into());
            }
            planned
        } else {
            let config = decode(&request.config, self.ty())?;
            if !config.is_wholly_known() {
                return Err("the configuration to apply has unknown values".into());
            }
            // Sensitivity alone makes an update that the provider planned as no change.
            if request.private != PLANNED && planned != prior {
                return Err("the plan's private data was lost".into());
            }
            self.save(&prior, &planned, &config, &mut operation)?
        };
        Ok(wire::ApplyResponse {
            state: encode(&state, self.ty())?,
            private: APPLIED,
            identity: identity(&state)?,
            legacy_type_system: operation.has("legacy"),
            diagnostics: operation.end()?,
        })
    }

    fn save(&self, prior: &Value, planned: &Value, config: &Value, operation: &mut Operation) -> Result<Value> {
        let folder = &self.settings()?.folder;
        let id = if prior.is_null() { folder.new_id(text(planned, "name"))? } else { text(prior, "id").into() };
        let revision = integer(prior.get("revision")).unwrap_or(0) + 1;
        let mut state = map_attributes(&self.schemas.object, planned, &|member, value| match member.name.as_str() {
            _ if value.is_known() => value.clone(),
            "revision" => revision.into(),
            "token" => format!("token-of-{id}").into(),
            _ => "computed".into(),
        });
        state = with(&state, "id", id.as_str());
        if state.get("computed_block").is_some_and(|blocks| !blocks.is_known()) {
            let block = Value::object([("id", Value::from("computed")), ("key", Value::null(Type::String))]);
            state = with(&state, "computed_block", Value::list(block.ty().clone(), vec![block]));
        }
        if operation.has("inconsistent") {
            state = with(&state, "value", "inconsistent result");
        }
        if operation.has("partial") {
            operation.fail("Injected partial result");
        }
        if let Some(password) = config.get("password").and_then(Value::as_str) {
            folder.write(folder.file("passwords", &id), password)?;
        }
        folder.write(folder.object_path(&id), &json::encode(&state, self.ty())?)?;
        Ok(state)
    }

    pub(crate) async fn import(&self, request: wire::ImportRequest) -> Result<wire::ImportResponse> {
        let id = match request.identity {
            Some(identity) => text(&decode(&identity.data, &schema::identity_type())?, "id").to_owned(),
            None => request.id,
        };
        let mut operation = Operation::begin(self, "import", &id, &self.null()).await?;
        let object = self.load(&id)?;
        if object.is_null() {
            operation.fail("No such object");
        }
        let state = encode(&object, self.ty())?;
        let identity = identity(&object)?;
        let found = wire::ImportedResource { type_name: request.type_name, state, private: APPLIED, identity };
        let resources = if operation.has_failed() { Vec::new() } else { vec![found] };
        Ok(wire::ImportResponse { resources, diagnostics: operation.end()?, deferred: None })
    }

    /// Like some real providers, this one refuses a state with attributes that it does not know.
    pub(crate) fn upgrade(&self, request: wire::UpgradeRequest) -> Result<wire::ValueResponse> {
        let raw = request.raw.unwrap_or_default().json;
        let state = if request.version == schema::VERSION {
            json::decode(&raw, self.ty())
        } else {
            let old = json::decode_ignoring_extra(&raw, &Type::object([("text", Type::String)]))?;
            json::decode_ignoring_extra(&raw, self.ty()).map(|state| with(&state, "value", old.children()[0].clone()))
        };
        Ok(match state {
            Ok(state) => wire::ValueResponse { value: encode(&state, self.ty())?, diagnostics: Vec::new() },
            Err(error) => {
                let diagnostic = wire::Diagnostic {
                    severity: wire::Diagnostic::ERROR,
                    summary: "Unreadable state".into(),
                    detail: error.to_string(),
                    attribute: None,
                };
                wire::ValueResponse { value: None, diagnostics: vec![diagnostic] }
            }
        })
    }

    pub(crate) fn move_object(&self, request: wire::MoveRequest) -> Result<wire::MoveResponse> {
        let state = json::decode_ignoring_extra(request.source_state.unwrap_or_default().json, self.ty())?;
        Ok(wire::MoveResponse {
            state: encode(&state, self.ty())?,
            private: request.source_private,
            identity: identity(&state)?,
            diagnostics: Vec::new(),
        })
    }

    pub(crate) fn generate_config(&self, request: wire::GenerateConfigRequest) -> Result<wire::ValueResponse> {
        let config = map_attributes(&self.schemas.object, &decode(&request.state, self.ty())?, &|member, value| {
            if member.computed { Value::null(member.ty.clone()) } else { value.clone() }
        });
        Ok(wire::ValueResponse { value: encode(&config, self.ty())?, diagnostics: Vec::new() })
    }
}

pub(crate) fn upgrade_identity(request: wire::UpgradeRequest) -> Result<wire::UpgradeIdentityResponse> {
    let old = json::decode_plain(request.raw.unwrap_or_default().json)?;
    let id = text(&old, if request.version == schema::VERSION { "id" } else { "key" });
    let identity = identity(&Value::object([("id", Value::from(id))]))?;
    Ok(wire::UpgradeIdentityResponse { identity, diagnostics: Vec::new() })
}
