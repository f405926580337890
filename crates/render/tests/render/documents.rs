//! Plans and states built from what `terraform show -json` printed.

use std::sync::Arc;

use oxisol_model::*;
use oxisol_value::{Marks, Path, Step, Type, Value, json};
use serde_json::Value as Json;

use crate::catalog::{Catalog, entries, items, number, text, ty};

/// `unknown` and `sensitive` have the shape of `json`, with `true` where they apply.
fn value(json: &Json, unknown: &Json, sensitive: &Json, ty: &Type) -> Value {
    let elements = || {
        let part = |(index, element)| {
            let ty = if let Type::Tuple(types) = ty { types.get(index) } else { ty.element() };
            value(element, &unknown[index], &sensitive[index], ty.unwrap_or(&Type::Dynamic))
        };
        items(json).enumerate().map(part).collect()
    };
    let parts = || {
        entries(json).chain(entries(unknown)).map(|(name, _)| {
            let (key, ty) = (name.as_str(), ty.attribute(&name).or(ty.element()).unwrap_or(&Type::Dynamic));
            (name.clone(), value(&json[key], &unknown[key], &sensitive[key], ty))
        })
    };
    let value = match (json, ty) {
        (_, Type::Dynamic) if unknown == true && sensitive.is_array() => Value::unknown(Type::list(Type::String)),
        (_, Type::Dynamic) if unknown == true && sensitive.is_object() => Value::unknown(Type::map(Type::String)),
        _ if unknown == true => Value::unknown(ty.clone()),
        (Json::Null, _) => Value::null(ty.clone()),
        (Json::Array(_), Type::List(element)) => Value::list((**element).clone(), elements()),
        (Json::Array(_), Type::Set(element)) => Value::set((**element).clone(), elements()),
        (Json::Array(_), _) => Value::tuple(elements()),
        (Json::Object(_), Type::Map(element)) => Value::map((**element).clone(), parts()),
        (Json::Object(_), _) => Value::object(parts()),
        _ => json::decode_plain(json.to_string()).unwrap(),
    };
    if sensitive == true { value.with_marks(Marks::SENSITIVE) } else { value }
}

fn storable(json: &Json, unknown: &Json, sensitive: &Json, ty: &Type) -> Storable {
    Storable::new(value(json, unknown, sensitive, ty)).unwrap()
}

fn plain(json: &Json, ty: &Type) -> Storable {
    storable(json, &Json::Null, &Json::Null, ty)
}

pub(crate) fn address(text: &str) -> InstanceAddress {
    let mut address = Target::parse(text.trim_start_matches("action.")).unwrap().into_instance().unwrap();
    if text.starts_with("action.") {
        address.resource.name.mode = Mode::Action;
    }
    address
}

fn module(text: &Json) -> ModuleInstance {
    text.as_str().map(|text| Target::parse(text).unwrap().module().clone()).unwrap_or_default()
}

fn path(json: &Json) -> Path {
    items(json).map(|step| Step::Index(plain(step, &Type::Dynamic).into_value())).collect()
}

fn subject(json: &Json, catalog: &Catalog) -> (InstanceAddress, Arc<ProviderAddress>, Arc<Schema>) {
    let (address, source) = (address(&text(&json["address"])), text(&json["provider_name"]));
    let source = ProviderSource::parse(&source).unwrap();
    let schema = catalog.schema(&source).unwrap().resource(address.mode(), address.type_name()).unwrap();
    (address, Arc::new(ProviderAddress { module: ModulePath::default(), source, alias: None }), schema)
}

/// The variant whose name, in lower case, is `name` without its punctuation.
fn variant<T: Copy + std::fmt::Debug>(name: &str, all: &[T]) -> Option<T> {
    all.iter().copied().find(|one| format!("{one:?}").eq_ignore_ascii_case(&name.replace(['_', '-'], "")))
}

fn action(change: &Json) -> Action {
    use Action::*;
    let name = items(&change["actions"]).map(|part| part.as_str().unwrap()).collect::<Vec<_>>().join("then");
    variant(&name, &[NoOp, Create, Read, Update, DeleteThenCreate, CreateThenDelete, Delete, Forget]).unwrap()
}

/// `planned` is the matching item of `planned_values`, which has the marks that the plan itself holds.
fn change(json: &Json, planned: Option<&Json>, catalog: &Catalog) -> ResourceChange {
    use Reason::*;
    let reasons = [
        ReplaceBecauseTainted,
        ReplaceBecauseCannotUpdate,
        ReplaceByRequest,
        ReplaceByTriggers,
        DeleteBecauseNoResourceConfig,
        DeleteBecauseWrongRepetition,
        DeleteBecauseCountIndex,
        DeleteBecauseEachKey,
        DeleteBecauseNoModule,
        DeleteBecauseNoMoveTarget,
        ReadBecauseConfigUnknown,
        ReadBecauseDependencyPending,
        ReadBecauseCheckNested,
    ];
    let ((here, provider, schema), change) = (subject(json, catalog), &json["change"]);
    let after_sensitive = planned.map_or(&change["after_sensitive"], |planned| &planned["sensitive_values"]);
    let identity = |json: Option<&Json>| json.map(|json| plain(json, &Type::Dynamic).into_value());
    let import = change.get("importing").map(|import| Import {
        key: identity(import.get("identity")).map_or(ImportKey::Id(text(&import["id"])), ImportKey::Identity),
        generated_config: change["generated_config"].as_str().map(str::to_owned),
    });
    ResourceChange {
        address: here,
        deposed: json.get("deposed").map(text),
        provider,
        provider_key: InstanceKey::None,
        action: action(change),
        reason: variant(&text(&json["action_reason"]), &reasons),
        before: storable(&change["before"], &Json::Null, &change["before_sensitive"], schema.block.ty()),
        after: storable(&change["after"], &change["after_unknown"], after_sensitive, schema.block.ty()),
        before_identity: identity(change.get("before_identity")),
        after_identity: identity(change.get("after_identity")),
        replace_paths: items(&change["replace_paths"]).map(path).collect(),
        private: Default::default(),
        moved_from: json["previous_address"].as_str().map(|text| Box::new(address(text))),
        import: import.map(Box::new),
    }
}

fn invocation(json: &Json, catalog: &Catalog) -> ActionInvocation {
    use TriggerEvent::*;
    let (here, provider, schema) = subject(json, catalog);
    let trigger = json.get("lifecycle_action_trigger").map(|trigger| Trigger {
        resource: address(&text(&trigger["triggering_resource_address"])),
        event: variant(&text(&trigger["action_trigger_event"]), &[BeforeCreate, AfterCreate, AfterUpdate]).unwrap(),
        block_index: number(&trigger["action_trigger_block_index"]) as usize,
        action_index: number(&trigger["actions_list_index"]) as usize,
    });
    let config =
        storable(&json["config_values"], &json["config_unknown"], &json["config_sensitive"], schema.block.ty());
    ActionInvocation { address: here, provider, config, trigger }
}

fn checks(json: &Json) -> CheckResults {
    use CheckStatus::*;
    let status = |json: &Json| variant(&text(&json["status"]), &[Pass, Unknown, Fail, Error]).unwrap();
    let instance = |json: &Json| {
        let key = InstanceKey::from_value(&plain(&json["address"]["instance_key"], &Type::Dynamic));
        let failure_messages = items(&json["problems"]).map(|problem| text(&problem["message"]).to_string()).collect();
        let result = InstanceResult { status: status(json), failure_messages };
        ((module(&json["address"]["module"]), key.unwrap_or_default()), result)
    };
    let check = |json: &Json| {
        let (at, instances) = (&json["address"], items(&json["instances"]).map(instance).collect());
        let checked = match at["kind"].as_str().unwrap() {
            "resource" => Checkable::Resource(address(&text(&at["to_display"])).resource.name),
            "output_value" => Checkable::Output(text(&at["name"])),
            "check" => Checkable::Check(text(&at["name"])),
            _ => Checkable::Variable(text(&at["name"])),
        };
        ((module(&at["module"]).path(), checked), CheckResult { status: status(json), instances })
    };
    items(json).map(check).collect()
}

pub(crate) fn plan(json: &Json, mode: PlanMode, catalog: &Catalog) -> Plan {
    let planned = |one: &Json| {
        items(&json["planned_values"]["root_module"]["resources"]).find(|planned| planned["address"] == one["address"])
    };
    let outputs = entries(&json["output_changes"]).map(|(name, one)| {
        let ty = ty(&json["planned_values"]["outputs"][name.as_str()]["type"]);
        let after = storable(&one["after"], &one["after_unknown"], &Json::Null, &ty);
        let (before, sensitive) = (plain(&one["before"], &Type::Dynamic), one["after_sensitive"] == true);
        (name, OutputChange { action: action(one), before, after, sensitive })
    });
    Plan {
        mode,
        timestamp: text(&json["timestamp"]),
        variables: entries(&json["variables"])
            .map(|(name, one)| (name, plain(&one["value"], &Type::Dynamic)))
            .collect(),
        changes: items(&json["resource_changes"])
            .map(|one| change(one, planned(one).filter(|_| one["deposed"].is_null()), catalog))
            .collect(),
        drift: items(&json["resource_drift"]).map(|one| change(one, None, catalog)).collect(),
        outputs: outputs.collect(),
        action_invocations: items(&json["action_invocations"]).map(|one| invocation(one, catalog)).collect(),
        relevant_attributes: (items(&json["relevant_attributes"]))
            .map(|one| (address(&text(&one["resource"])), path(&one["attribute"])))
            .collect(),
        checks: checks(&json["checks"]),
        prior_state: state(&json["prior_state"], catalog),
        errored: json["errored"] == true,
        complete: json["complete"] == true,
        applyable: json["applyable"] == true,
        ..Plan::default()
    }
}

pub(crate) fn state(json: &Json, catalog: &Catalog) -> State {
    let outputs = entries(&json["values"]["outputs"]).map(|(name, one)| {
        (name, OutputState { value: plain(&one["value"], &ty(&one["type"])), sensitive: one["sensitive"] == true })
    });
    let mut state = State { outputs: outputs.collect(), checks: checks(&json["checks"]), ..State::default() };
    let mut modules = vec![&json["values"]["root_module"]];
    while let Some(module) = modules.pop() {
        modules.extend(items(&module["child_modules"]));
        for one in items(&module["resources"]) {
            let (here, provider, schema) = subject(one, catalog);
            let attributes = |json, sensitive, ty: &Type| Attributes::Decoded {
                value: storable(json, &Json::Null, sensitive, ty),
                ty: ty.clone(),
            };
            let object = StoredObject {
                schema_version: number(&one["schema_version"]),
                attributes: attributes(&one["values"], &one["sensitive_values"], schema.block.ty()),
                identity_schema_version: number(&one["identity_schema_version"]),
                identity: one.get("identity").map(|identity| attributes(identity, &Json::Null, &Type::Dynamic)),
                private: Default::default(),
                is_tainted: one["tainted"] == true,
                dependencies: items(&one["depends_on"]).map(|other| address(&text(other)).resource.block()).collect(),
                create_before_destroy: false,
                unknown_fields: None,
            };
            let mut instance = state.instance(&here).cloned().unwrap_or_default();
            instance.set_object(one.get("deposed_key").map(text).as_ref(), Some(Arc::new(object)));
            state.update(InstanceUpdate { address: here, provider, instance });
        }
    }
    state
}
