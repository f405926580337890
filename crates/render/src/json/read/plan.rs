//! As much of a plan as is drawn for people.

use std::sync::Arc;

use oxisol_model::{
    Action, ActionInvocation, Import, ImportKey, InstanceAddress, InstanceKey, Mode, ModulePath, OutputChange, Plan,
    PlanMode, ProviderAddress, ProviderCatalog, ProviderSource, Reason, ResourceChange, Schema, Storable, Target,
    Trigger, TriggerEvent,
};
use oxisol_syntax::Diagnostic;
use oxisol_value::{Path, Step, Type, Value};
use serde_json::Value as Json;

use super::{entries, items, number, text, ty, value};
use crate::schemas::Schemas;

type Result<T> = std::result::Result<T, Diagnostic>;

fn unreadable(what: &str, json: &Json) -> Diagnostic {
    Diagnostic::error("Cannot read the plan", format!("{json} is not {what} that Oxisol knows."))
}

pub fn address(json: &Json) -> Result<InstanceAddress> {
    let target = Target::parse(&text(json)).ok();
    target.and_then(Target::into_instance).ok_or_else(|| unreadable("an address", json))
}

fn plain(json: &Json) -> Value {
    value(json, &Json::Null, &Json::Null, &Type::Dynamic)
}

fn storable(json: &Json, unknown: &Json, sensitive: &Json, ty: &Type) -> Result<Storable> {
    Storable::new(value(json, unknown, sensitive, ty)).map_err(|_| unreadable("a value", &Json::Null))
}

fn path(json: &Json) -> Path {
    items(json).map(|step| Step::Index(plain(step))).collect()
}

fn subject(json: &Json, schemas: &mut Schemas<'_>) -> Result<(InstanceAddress, Arc<ProviderAddress>, Arc<Schema>)> {
    let address = address(&json["address"])?;
    let name = &json["provider_name"];
    let source = ProviderSource::parse(&text(name)).map_err(|_| unreadable("a provider", name))?;
    let schema = schemas.get(&source, &address.resource.name)?;
    Ok((address, Arc::new(ProviderAddress { module: ModulePath::default(), source, alias: None }), schema))
}

fn action(change: &Json) -> Result<Action> {
    Ok(match items(&change["actions"]).filter_map(Json::as_str).collect::<Vec<_>>()[..] {
        ["no-op"] => Action::NoOp,
        ["create"] => Action::Create,
        ["read"] => Action::Read,
        ["update"] => Action::Update,
        ["delete", "create"] => Action::DeleteThenCreate,
        ["create", "delete"] => Action::CreateThenDelete,
        ["delete"] => Action::Delete,
        ["forget"] => Action::Forget,
        ["forget", "create"] => Action::ForgetThenCreate,
        ["create", "forget"] => Action::CreateThenForget,
        _ => return Err(unreadable("an action", &change["actions"])),
    })
}

fn reason(name: &Json) -> Option<Reason> {
    use Reason::*;
    let all = [
        ReplaceBecauseTainted,
        ReplaceBecauseCannotUpdate,
        ReplaceByRequest,
        ReplaceByTriggers,
        DeleteBecauseNoResourceConfig,
        DeleteBecauseWrongRepetition,
        DeleteBecauseCountIndex,
        DeleteBecauseEachKey,
        DeleteBecauseEnabledFalse,
        DeleteBecauseNoModule,
        DeleteBecauseNoMoveTarget,
        ReadBecauseConfigUnknown,
        ReadBecauseDependencyPending,
        ReadBecauseCheckNested,
    ];
    all.into_iter().find(|reason| name == crate::json::reason_name(*reason))
}

fn change(json: &Json, schemas: &mut Schemas<'_>) -> Result<ResourceChange> {
    let (here, provider, schema) = subject(json, schemas)?;
    let change = &json["change"];
    let present = |json: &Json| if json.is_null() { None } else { Some(plain(json)) };
    let import = Some(&change["importing"]).filter(|import| import.is_object()).map(|import| Import {
        key: present(&import["identity"]).map_or(ImportKey::Id(text(&import["id"])), ImportKey::Identity),
        generated_config: change["generated_config"].as_str().filter(|text| !text.is_empty()).map(str::to_owned),
    });
    let previous = Some(&json["previous_address"])
        .filter(|it| it.as_str().is_some_and(|it| !it.is_empty()) && **it != json["address"]);
    Ok(ResourceChange {
        address: here,
        deposed: Some(text(&json["deposed"])).filter(|key| !key.is_empty()),
        provider,
        provider_key: InstanceKey::None,
        action: action(change)?,
        reason: reason(&json["action_reason"]),
        before: storable(&change["before"], &Json::Null, &change["before_sensitive"], schema.block.ty())?,
        after: storable(&change["after"], &change["after_unknown"], &change["after_sensitive"], schema.block.ty())?,
        before_identity: present(&change["before_identity"]),
        after_identity: present(&change["after_identity"]),
        replace_paths: items(&change["replace_paths"]).map(path).collect(),
        private: Default::default(),
        moved_from: previous.map(address).transpose()?.map(Box::new),
        import: import.map(Box::new),
    })
}

fn invocation(json: &Json, schemas: &mut Schemas<'_>) -> Result<ActionInvocation> {
    let (here, provider, schema) = subject(json, schemas)?;
    let trigger = Some(&json["lifecycle_action_trigger"]).filter(|trigger| trigger.is_object()).map(|trigger| {
        let event = match text(&trigger["action_trigger_event"]).to_lowercase().replace('_', "").as_str() {
            "beforecreate" => TriggerEvent::BeforeCreate,
            "aftercreate" => TriggerEvent::AfterCreate,
            "beforeupdate" => TriggerEvent::BeforeUpdate,
            "afterupdate" => TriggerEvent::AfterUpdate,
            "beforedestroy" => TriggerEvent::BeforeDestroy,
            "afterdestroy" => TriggerEvent::AfterDestroy,
            _ => return Err(unreadable("an event", &trigger["action_trigger_event"])),
        };
        Ok(Trigger {
            resource: address(&trigger["triggering_resource_address"])?,
            deposed: None,
            event,
            block_index: number(&trigger["action_trigger_block_index"]) as usize,
            action_index: number(&trigger["actions_list_index"]) as usize,
        })
    });
    let config =
        storable(&json["config_values"], &json["config_unknown"], &json["config_sensitive"], schema.block.ty())?;
    Ok(ActionInvocation { address: here, provider, config, trigger: trigger.transpose()?, caller: None })
}

/// The document does not say what the plan's `mode` is.
pub fn plan(json: &Json, mode: PlanMode, catalog: &dyn ProviderCatalog) -> Result<Plan> {
    let schemas = &mut Schemas::new(catalog);
    let outputs = entries(&json["output_changes"]).map(|(name, one)| {
        let ty = ty(&json["planned_values"]["outputs"][name.as_str()]["type"]);
        let before = storable(&one["before"], &Json::Null, &Json::Null, &Type::Dynamic)?;
        let after = storable(&one["after"], &one["after_unknown"], &Json::Null, &ty)?;
        let sensitive = one["before_sensitive"] == true || one["after_sensitive"] == true;
        Ok((name, OutputChange { action: action(one)?, before, after, sensitive }))
    });
    // Other things than resources can be relevant, and never drift.
    let relevant = |one: &Json| Some((address(&one["resource"]).ok()?, path(&one["attribute"])));
    let is_drawn = |one: &&Json| address(&one["address"]).map_or(true, |address| address.mode() != Mode::Ephemeral);
    Ok(Plan {
        mode,
        changes: items(&json["resource_changes"])
            .filter(is_drawn)
            .map(|one| change(one, schemas))
            .collect::<Result<_>>()?,
        drift: items(&json["resource_drift"]).map(|one| change(one, schemas)).collect::<Result<_>>()?,
        outputs: outputs.collect::<Result<_>>()?,
        action_invocations: items(&json["action_invocations"])
            .map(|one| invocation(one, schemas))
            .collect::<Result<_>>()?,
        relevant_attributes: items(&json["relevant_attributes"]).filter_map(relevant).collect(),
        errored: json["errored"] == true,
        ..Plan::default()
    })
}
