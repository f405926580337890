//! `show -json` for a plan.

use std::io::{self, Write};

use itertools::Itertools;
use oxisol_model::{
    Action, ActionInvocation, Deferral, DeferralReason, ImportKey, OutputChange, Plan, ProviderCatalog, Reason,
    ResourceChange, Schema, TERRAFORM_VERSION, TriggerEvent,
};

use super::Json;
use crate::Error;
use crate::modules::ModuleTree;
use crate::plan::{is_listed, listed_drift};
use crate::schemas::{Schemas, marked_versions};

/// `configuration` is the JSON of the field of that name.
pub fn write_plan(
    out: &mut dyn Write,
    plan: &Plan,
    configuration: &[u8],
    catalog: &dyn ProviderCatalog,
) -> Result<(), Error> {
    let mut schemas = Schemas::new(catalog);
    let mut json = Json::default();
    json.object(|json| -> Result<(), Error> {
        json.key("format_version").string("1.2");
        json.key("terraform_version").string(TERRAFORM_VERSION);
        json.map("variables", &plan.variables, |json, value| json.object(|json| json.key("value").value(value)));
        json.key("planned_values").object(|json| json.planned_values(out, plan, &mut schemas))?;
        let mut change = |json: &mut Json, change: &ResourceChange| -> Result<(), Error> {
            let schema = schemas.get(&change.provider.source, &change.address.resource.name)?;
            json.object(|json| json.resource_change(change, &schema));
            Ok(json.spill(out)?)
        };
        json.list("resource_drift", listed_drift(plan), &mut change)?;
        json.list("resource_changes", plan.changes.iter().filter(|change| is_listed(change)), &mut change)?;
        let deferred = plan.deferred.iter().filter_map(|deferral| Some((deferral, deferral.change.as_ref()?)));
        json.list("deferred_changes", deferred, |json, (deferral, change)| -> Result<(), Error> {
            let schema = schemas.get(&change.provider.source, &change.address.resource.name)?;
            json.object(|json| json.deferred_change(deferral, change, &schema));
            Ok(json.spill(out)?)
        })?;
        json.map("output_changes", &plan.outputs, Json::output_change);
        if !plan.action_invocations.is_empty() {
            json.key("action_invocations").array(&plan.action_invocations, Json::invocation);
        }
        if !plan.prior_state.is_empty() {
            json.key("prior_state").state(out, &plan.prior_state, false, &mut schemas)?;
        }
        json.key("configuration").raw(configuration);
        json.relevant_attributes(out, plan)?;
        json.checks(&plan.checks);
        json.key("timestamp").string(&plan.timestamp);
        json.key("applyable").bool(plan.applyable);
        json.key("complete").bool(plan.complete);
        json.key("errored").bool(plan.errored);
        Ok(())
    })?;
    Ok(json.finish(out)?)
}

impl Json {
    fn planned_values(&mut self, out: &mut dyn Write, plan: &Plan, schemas: &mut Schemas<'_>) -> Result<(), Error> {
        let outputs = plan.outputs.iter().filter(|(_, output)| output.action != Action::Delete);
        self.map("outputs", outputs, |json, output| {
            let known = Some(&*output.after).filter(|value| value.is_wholly_known());
            json.output(output.sensitive, known.map(|value| value.ty()), known);
        });
        let stays =
            |change: &&ResourceChange| is_listed(change) && change.action != Action::Delete && change.deposed.is_none();
        // Only here does `[10]` come before `[2]`.
        let changes = plan.changes.iter().filter(stays).sorted_by_cached_key(|change| change.address.to_string());
        let changes = changes.map(|change| (&change.address.resource.module, change));
        self.key("root_module").module("", &ModuleTree::new(changes), &mut |json, change| {
            let schema = schemas.get(&change.provider.source, &change.address.resource.name)?;
            json.key("address").display(&change.address);
            json.instance_name(&change.address, &change.provider.source);
            json.key("schema_version").number(schema.version);
            if change.after.children().iter().any(|attribute| attribute.is_known()) {
                json.key("values").value(&change.after);
            }
            json.key("sensitive_values").sensitive_mask(&change.after);
            if let Some((identity, schema)) = change.after_identity.as_ref().zip(schema.identity.as_ref()) {
                json.identity(schema.version, identity);
            }
            Ok(json.spill(out)?)
        })
    }

    pub(super) fn relevant_attributes(&mut self, out: &mut dyn Write, plan: &Plan) -> io::Result<()> {
        self.list("relevant_attributes", &plan.relevant_attributes, |json, (address, path)| {
            json.object(|json| {
                json.key("resource").display(address);
                json.key("attribute").path(path);
            });
            json.spill(out)
        })
    }

    pub(super) fn resource_change(&mut self, change: &ResourceChange, schema: &Schema) {
        self.key("address").display(&change.address);
        if let Some(from) = &change.moved_from {
            self.key("previous_address").display(from);
        }
        if !change.address.resource.module.is_root() {
            self.key("module_address").display(&change.address.resource.module);
        }
        self.instance_name(&change.address, &change.provider.source);
        self.text("deposed", change.deposed.as_ref().map_or("", |key| key));
        self.key("change").object(|json| json.change(change, schema));
        self.text("action_reason", change.reason.map_or("", reason_name));
    }

    fn deferred_change(&mut self, deferral: &Deferral, change: &ResourceChange, schema: &Schema) {
        self.key("reason").string(deferral_name(deferral.reason));
        self.key("resource_change").object(|json| {
            json.key("address").string(&deferral.address);
            let name = format!(".{}", change.address.resource.name);
            let without_key = deferral.address.strip_suffix(&change.address.key.to_string()).unwrap_or_default();
            if let Some(module) = without_key.trim_end_matches("[*]").strip_suffix(&name) {
                json.key("module_address").string(module);
            }
            json.instance_name(&change.address, &change.provider.source);
            if deferral.address.ends_with("[*]") {
                json.key("index_unknown").bool(true);
            }
            json.text("deposed", change.deposed.as_ref().map_or("", |key| key));
            json.key("change").object(|json| json.change(change, schema));
            json.text("action_reason", change.reason.map_or("", reason_name));
        });
    }

    fn change(&mut self, change: &ResourceChange, schema: &Schema) {
        self.actions(change.action);
        self.key("before").value(&change.before);
        self.key("after").value(&change.after);
        if change.after.is_wholly_known() {
            self.key("after_unknown").raw(b"{}")
        } else {
            self.key("after_unknown").unknown_mask(&change.after)
        }
        let [before, after] = marked_versions(change, schema);
        self.key("before_sensitive").sensitive_mask(&before);
        self.key("after_sensitive").sensitive_mask(&after);
        if !change.replace_paths.is_empty() {
            self.key("replace_paths").array(&change.replace_paths, Self::path);
        }
        if let Some(import) = &change.import {
            self.key("importing").object(|json| match &import.key {
                ImportKey::Id(id) => json.text("id", id),
                ImportKey::Identity(identity) => json.key("identity").value(identity),
            });
            self.text("generated_config", import.generated_config.as_deref().unwrap_or_default());
        }
        for (name, identity) in
            [("before_identity", &change.before_identity), ("after_identity", &change.after_identity)]
        {
            if let Some(identity) = identity.as_ref().filter(|identity| !identity.is_null()) {
                self.key(name).value(identity);
            }
        }
    }

    fn actions(&mut self, action: Action) {
        let names: &[&str] = match action {
            Action::NoOp => &["no-op"],
            Action::Create => &["create"],
            Action::Read => &["read"],
            Action::Update => &["update"],
            Action::DeleteThenCreate => &["delete", "create"],
            Action::CreateThenDelete => &["create", "delete"],
            Action::Delete => &["delete"],
            Action::Forget => &["forget"],
            Action::ForgetThenCreate => &["forget", "create"],
            Action::CreateThenForget => &["create", "forget"],
        };
        self.key("actions").array(names, |json, name| json.string(name));
    }

    pub(super) fn output_change(&mut self, output: &OutputChange) {
        self.object(|json| {
            json.actions(output.action);
            json.key("before").value(&output.before);
            if output.after.is_known() {
                json.key("after").value(&output.after);
            }
            if output.after.is_wholly_known() {
                json.key("after_unknown").bool(false)
            } else {
                json.key("after_unknown").unknown_mask(&output.after)
            }
            json.key("before_sensitive").bool(output.sensitive);
            json.key("after_sensitive").bool(output.sensitive);
        });
    }

    fn invocation(&mut self, invocation: &ActionInvocation) {
        self.object(|json| {
            json.key("address").display(&invocation.address);
            json.key("type").string(invocation.address.type_name());
            json.key("name").string(&invocation.address.resource.name.name);
            if !invocation.config.is_null() {
                json.key("config_values").value(&invocation.config);
                json.key("config_sensitive").sensitive_mask(&invocation.config);
                json.key("config_unknown").unknown_mask(&invocation.config);
            }
            json.key("provider_name").display(&invocation.provider.source);
            let Some(trigger) = &invocation.trigger else { return json.key("invoke_action_trigger").raw(b"{}") };
            json.key("lifecycle_action_trigger").object(|json| {
                json.key("triggering_resource_address").display(&trigger.resource);
                json.key("action_trigger_event").trigger_event(trigger.event);
                json.key("action_trigger_block_index").number(trigger.block_index);
                json.key("actions_list_index").number(trigger.action_index);
            });
        });
    }

    pub(crate) fn trigger_event(&mut self, event: TriggerEvent) {
        self.string(match event {
            TriggerEvent::BeforeCreate => "BeforeCreate",
            TriggerEvent::AfterCreate => "AfterCreate",
            TriggerEvent::BeforeUpdate => "BeforeUpdate",
            TriggerEvent::AfterUpdate => "AfterUpdate",
            TriggerEvent::BeforeDestroy => "BeforeDestroy",
            TriggerEvent::AfterDestroy => "AfterDestroy",
        });
    }
}

pub(crate) fn deferral_name(reason: DeferralReason) -> &'static str {
    match reason {
        DeferralReason::UnknownInstances => "instance_count_unknown",
        DeferralReason::UnknownImport => "resource_config_unknown",
        DeferralReason::UnknownProvider => "provider_config_unknown",
        DeferralReason::Prerequisite | DeferralReason::StillNeeded => "deferred_prereq",
    }
}

pub(crate) fn reason_name(reason: Reason) -> &'static str {
    match reason {
        Reason::ReplaceBecauseTainted => "replace_because_tainted",
        Reason::ReplaceBecauseCannotUpdate => "replace_because_cannot_update",
        Reason::ReplaceByRequest => "replace_by_request",
        Reason::ReplaceByTriggers => "replace_by_triggers",
        Reason::DeleteBecauseNoResourceConfig => "delete_because_no_resource_config",
        Reason::DeleteBecauseWrongRepetition => "delete_because_wrong_repetition",
        Reason::DeleteBecauseCountIndex => "delete_because_count_index",
        Reason::DeleteBecauseEachKey => "delete_because_each_key",
        Reason::DeleteBecauseEnabledFalse => "delete_because_enabled_false",
        Reason::DeleteBecauseNoModule => "delete_because_no_module",
        Reason::DeleteBecauseNoMoveTarget => "delete_because_no_move_target",
        Reason::ReadBecauseConfigUnknown => "read_because_config_unknown",
        Reason::ReadBecauseDependencyPending => "read_because_dependency_pending",
        Reason::ReadBecauseCheckNested => "read_because_check_nested",
    }
}
