//! Plans and states built from what `terraform show -json` printed.

use std::sync::Arc;

use oxisol_model::*;
use oxisol_render::json::read::{self, Catalog, entries, items, number, text, ty, value};
use oxisol_value::Type;
use serde_json::Value as Json;

fn storable(json: &Json, unknown: &Json, sensitive: &Json, ty: &Type) -> Storable {
    Storable::new(value(json, unknown, sensitive, ty)).unwrap()
}

fn plain(json: &Json, ty: &Type) -> Storable {
    storable(json, &Json::Null, &Json::Null, ty)
}

pub(crate) fn address(text: &str) -> InstanceAddress {
    read::address(&text.into()).unwrap()
}

fn module(text: &Json) -> ModuleInstance {
    text.as_str().map(|text| Target::parse(text).unwrap().module().clone()).unwrap_or_default()
}

fn subject(json: &Json, catalog: &Catalog) -> (InstanceAddress, Arc<ProviderAddress>, Arc<Schema>) {
    let address = address(&text(&json["address"]));
    let source = text(&json["provider_name"]);
    let source = ProviderSource::parse(&source).unwrap();
    let schema = catalog.schema(&source).unwrap().resource(address.mode(), address.type_name()).unwrap();
    (address, Arc::new(ProviderAddress { module: ModulePath::default(), source, alias: None }), schema)
}

/// The variant whose name, in lower case, is `name` without its punctuation.
fn variant<T: Copy + std::fmt::Debug>(name: &str, all: &[T]) -> Option<T> {
    all.iter().copied().find(|one| format!("{one:?}").eq_ignore_ascii_case(&name.replace(['_', '-'], "")))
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
        let at = &json["address"];
        let instances = items(&json["instances"]).map(instance).collect();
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
    // `planned_values` has the marks that the plan itself holds.
    let mut marked = json.clone();
    for one in marked["resource_changes"].as_array_mut().into_iter().flatten().filter(|one| one["deposed"].is_null()) {
        let mut all = items(&json["planned_values"]["root_module"]["resources"]);
        if let Some(planned) = all.find(|planned| planned["address"] == one["address"]) {
            one["change"]["after_sensitive"] = planned["sensitive_values"].clone();
        }
    }
    Plan {
        timestamp: text(&json["timestamp"]),
        variables: entries(&json["variables"])
            .map(|(name, one)| (name, plain(&one["value"], &Type::Dynamic)))
            .collect(),
        checks: checks(&json["checks"]),
        prior_state: state(&json["prior_state"], catalog),
        complete: json["complete"] == true,
        applyable: json["applyable"] == true,
        ..read::plan(&marked, mode, catalog).unwrap()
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
                instance_dependencies: Default::default(),
                dependencies: items(&one["depends_on"]).map(|other| address(&text(other)).resource.block()).collect(),
                create_before_destroy: false,
                skip_destroy: false,
                unknown_fields: None,
            };
            let mut instance = state.instance(&here).cloned().unwrap_or_default();
            instance.set_object(one.get("deposed_key").map(text).as_ref(), Some(Arc::new(object)));
            state.update(InstanceUpdate { address: here, provider, instance });
        }
    }
    state
}
