//! The layout of a saved plan. Any change here needs a new format version.

use std::sync::Arc;

use oxisol_model::*;
use oxisol_value::Str;

use super::wire::{Reader, Wire, Writer, wire_as, wire_enum, wire_struct};
use super::{LockedProvider, SavedBackend, SavedPlan};

wire_struct!(SavedPlan { plan, configuration, backend, workspace, providers, dialect });
wire_struct!(SavedBackend { kind, config });
wire_struct!(LockedProvider { source, version, hashes });
wire_enum!(Dialect { 0 Terraform, 1 OpenTofu });

// The prior state comes before all this, in the state's own format. The other skipped fields follow it, in later versions.
wire_struct!(Plan {
    mode, timestamp, variables, apply_time_variables, targets, excludes, changes, drift, outputs, action_invocations,
    relevant_attributes, checks, function_results, errored, complete, applyable
} skip prior_state, deferred, instance_needs, secrets, has_data_store, may_miss_drift, changed_data, warnings);
wire_struct!(PlanWarning { summary, detail, place, address });
wire_struct!(Deferral { block, address, reason, explanation, change });
wire_enum!(DeferralReason { 0 UnknownInstances, 1 UnknownImport, 2 Prerequisite, 3 StillNeeded, 4 UnknownProvider });
wire_enum!(PlanMode { 0 Normal, 1 Destroy, 2 RefreshOnly });
wire_struct!(ResourceChange {
    address,
    deposed,
    provider,
    provider_key,
    action,
    reason,
    before,
    after,
    before_identity,
    after_identity,
    replace_paths,
    private,
    moved_from,
    import
});
wire_enum!(Action {
    0 NoOp, 1 Create, 2 Read, 3 Update, 4 DeleteThenCreate, 5 CreateThenDelete, 6 Delete, 7 Forget,
    8 ForgetThenCreate, 9 CreateThenForget,
});
wire_enum!(Reason {
    0 ReplaceBecauseTainted, 1 ReplaceBecauseCannotUpdate, 2 ReplaceByRequest, 3 ReplaceByTriggers,
    4 DeleteBecauseNoResourceConfig, 5 DeleteBecauseWrongRepetition, 6 DeleteBecauseCountIndex, 7 DeleteBecauseEachKey,
    8 DeleteBecauseEnabledFalse, 9 DeleteBecauseNoModule, 10 DeleteBecauseNoMoveTarget, 11 ReadBecauseConfigUnknown,
    12 ReadBecauseDependencyPending, 13 ReadBecauseCheckNested,
});
wire_struct!(Import { key, generated_config });
wire_enum!(ImportKey { 0 Id(id), 1 Identity(identity) });
wire_struct!(OutputChange { action, before, after, sensitive });
wire_struct!(ActionInvocation { address, provider, config, trigger } skip caller);
wire_struct!(Trigger { resource, event, block_index, action_index } skip deposed);
wire_enum!(TriggerEvent {
    0 BeforeCreate, 1 AfterCreate, 2 BeforeUpdate, 3 AfterUpdate, 4 BeforeDestroy, 5 AfterDestroy,
});

wire_enum!(Checkable { 0 Resource(name), 1 Output(name), 2 Check(name), 3 Variable(name) });
wire_enum!(CheckStatus { 0 Pass, 1 Unknown, 2 Fail, 3 Error });
wire_struct!(CheckResult { status, instances });
wire_struct!(InstanceResult { status, failure_messages });

wire_enum!(Target { 0 Module(module), 1 Resource(resource), 2 Instance(instance) });
wire_struct!(InstanceAddress { resource, key });
wire_struct!(ResourceAddress { module, name });
wire_struct!(ResourceName { mode, type_name, name });
wire_enum!(Mode { 0 Data, 1 Ephemeral, 2 Managed, 3 List, 4 Action });
wire_enum!(InstanceKey { 0 None, 1 Index(index), 2 Name(name) });
wire_struct!(ModuleStep { name, key });
wire_as!(ModulePath, Vec<Str>, |it| it.0.to_vec(), |names| Some(ModulePath(names.into())));
wire_struct!(ProviderAddress { module, source, alias });
wire_struct!(ProviderSource { host, namespace, name });

impl Wire for ModuleInstance {
    fn write(&self, to: &mut Writer) {
        to.shared(|to| &mut to.modules, self.clone(), |to| to.sequence(self.0.iter()));
    }

    fn read(from: &mut Reader) -> Option<Self> {
        from.shared(|from| &mut from.modules, |from| from.next::<Vec<_>>().map(|steps| Self(steps.into())))
    }
}

impl Wire for Arc<ProviderAddress> {
    fn write(&self, to: &mut Writer) {
        to.shared(|to| &mut to.providers, Arc::as_ptr(self), |to| ProviderAddress::write(self, to));
    }

    fn read(from: &mut Reader) -> Option<Self> {
        from.shared(|from| &mut from.providers, |from| from.next().map(Arc::new))
    }
}
