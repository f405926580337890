//! A plan is data: all that an apply needs beside the configuration.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bytes::Bytes;
use oxisol_syntax::{Code, Diagnostic, Sources};
use oxisol_value::{Path, Str, Value};

use crate::{
    CheckResults, DeposedKey, ImportKey, InstanceAddress, InstanceKey, ProviderAddress, State, Storable, Target,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PlanMode {
    #[default]
    Normal,
    Destroy,
    RefreshOnly,
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub mode: PlanMode,
    /// RFC 3339, in UTC.
    pub timestamp: Str,
    /// The root module's variables as they were given, or their defaults; of the ephemeral ones, only defaults.
    /// Those declared sensitive are marked.
    pub variables: BTreeMap<Str, Storable>,
    /// Ephemeral variables that were set for the plan, and must be set again for its apply.
    pub apply_time_variables: BTreeSet<Str>,
    pub targets: Vec<Target>,
    pub excludes: Vec<Target>,
    /// Sorted by address, the current object before deposed ones. Holds no-ops too.
    pub changes: Vec<ResourceChange>,
    /// What the refresh found changed outside, and what only moved. Sorted likewise.
    pub drift: Vec<ResourceChange>,
    /// The root module's outputs.
    pub outputs: BTreeMap<Str, OutputChange>,
    /// In the order in which each resource instance triggers them.
    pub action_invocations: Vec<ActionInvocation>,
    /// What is left to a later plan.
    pub deferred: Vec<Deferral>,
    /// The instances that each instance needs, among blocks that refer to each other or to themselves.
    pub instance_needs: BTreeMap<InstanceAddress, Vec<InstanceAddress>>,
    /// The attributes whose values may have contributed to a change.
    pub relevant_attributes: Vec<(InstanceAddress, Path)>,
    pub checks: CheckResults,
    /// The state after moves, imports and the refresh. Its lineage and serial are those of the stored state.
    pub prior_state: State,
    /// Digests of what functions read from files, which must not change before the apply.
    pub function_results: BTreeMap<String, String>,
    /// The unmarked secrets that the rest of the plan does not show to be secrets: the sensitive outputs of other
    /// states, and what data sources repeated before the plan read them again. `None` if it has no source of either.
    pub secrets: Option<Vec<Str>>,
    /// For each data source whose result differs from the one in the stored state, where it differs. Only a plan that
    /// is to be saved has these.
    pub changed_data: BTreeMap<InstanceAddress, Vec<Path>>,
    /// What planning warned of. Only a plan that is to be saved has these.
    pub warnings: Vec<PlanWarning>,
    /// It was made with the schema of `terraform_data` that has the `store` block.
    pub has_data_store: bool,
    /// It was made with `-minimal-refresh`.
    pub may_miss_drift: bool,
    /// Planning failed, and this is as far as it came.
    pub errored: bool,
    /// Applying leaves nothing for another plan to do.
    pub complete: bool,
    /// Applying would change something.
    pub applyable: bool,
}

/// A warning for those who review a saved plan. It quotes no line of the configuration, where a secret may be written.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PlanWarning {
    pub summary: String,
    pub detail: String,
    /// Such as `main.tf:3`.
    pub place: Option<String>,
    pub address: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    NoOp,
    Create,
    Read,
    Update,
    DeleteThenCreate,
    CreateThenDelete,
    Delete,
    Forget,
    /// A replacement under `lifecycle { destroy = false }`, as OpenTofu names it.
    ForgetThenCreate,
    /// The same, as Terraform names it. Both are applied alike: the new object takes the old one's place in the state.
    CreateThenForget,
}

impl Action {
    pub fn is_replace(self) -> bool {
        matches!(
            self,
            Self::DeleteThenCreate | Self::CreateThenDelete | Self::ForgetThenCreate | Self::CreateThenForget
        )
    }

    /// Whether an object leaves the state and is not destroyed.
    pub fn forgets(self) -> bool {
        matches!(self, Self::Forget | Self::ForgetThenCreate | Self::CreateThenForget)
    }

    pub fn creates(self) -> bool {
        self == Self::Create || self.is_replace()
    }

    pub fn deletes(self) -> bool {
        matches!(self, Self::Delete | Self::DeleteThenCreate | Self::CreateThenDelete)
    }
}

/// Why an action was chosen, where the diff does not show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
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
}

#[derive(Clone, Debug)]
pub struct ResourceChange {
    pub address: InstanceAddress,
    pub deposed: Option<DeposedKey>,
    pub provider: Arc<ProviderAddress>,
    pub provider_key: InstanceKey,
    pub action: Action,
    pub reason: Option<Reason>,
    /// Of the schema's type, with its sensitive marks. Null for a create.
    pub before: Storable,
    /// Likewise, but a replacement lacks the marks that the schema asks for. Null for a delete or a forget.
    pub after: Storable,
    pub before_identity: Option<Value>,
    pub after_identity: Option<Value>,
    /// The attributes that force a replacement.
    pub replace_paths: Vec<Path>,
    pub private: Bytes,
    /// The address in the stored state, where that is another.
    pub moved_from: Option<Box<InstanceAddress>>,
    pub import: Option<Box<Import>>,
}

/// Something that a plan leaves as it is, since instances that it has or needs are not known yet.
#[derive(Clone, Debug)]
pub struct Deferral {
    /// A resource, module call, provider or output in the configuration, with no keys.
    pub block: Str,
    /// `[*]` stands for keys that are not known.
    pub address: String,
    pub reason: DeferralReason,
    /// The reason in words, which follow the address and a colon.
    pub explanation: Str,
    /// For a resource or a data source: as much as can be said without its provider. Unknown keys are left out.
    pub change: Option<ResourceChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeferralReason {
    UnknownInstances,
    UnknownImport,
    /// The arguments of a provider configuration are not known.
    UnknownProvider,
    /// It needs something that is deferred.
    Prerequisite,
    /// A delete, which must come after the change to a deferred object.
    StillNeeded,
}

#[derive(Clone, Debug)]
pub struct Import {
    pub key: ImportKey,
    /// The whole `resource` block, where the plan had to generate one.
    pub generated_config: Option<String>,
}

#[derive(Clone, Debug)]
pub struct OutputChange {
    /// `NoOp`, `Create`, `Update` or `Delete`.
    pub action: Action,
    /// With no marks. Null where there was, or will be, no value.
    pub before: Storable,
    pub after: Storable,
    /// The output is declared sensitive, or was stored so.
    pub sensitive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TriggerEvent {
    BeforeCreate,
    AfterCreate,
    BeforeUpdate,
    AfterUpdate,
    BeforeDestroy,
    AfterDestroy,
}

impl TriggerEvent {
    pub fn is_before(self) -> bool {
        matches!(self, Self::BeforeCreate | Self::BeforeUpdate | Self::BeforeDestroy)
    }

    pub fn is_destroy(self) -> bool {
        matches!(self, Self::BeforeDestroy | Self::AfterDestroy)
    }
}

#[derive(Clone, Debug)]
pub struct ActionInvocation {
    /// Its mode is `Action`.
    pub address: InstanceAddress,
    pub provider: Arc<ProviderAddress>,
    /// With write-only arguments null.
    pub config: Storable,
    /// `None` where the command line asked for it.
    pub trigger: Option<Trigger>,
    /// Where the command line asked for it: the instance whose object is `caller`, if the action needs one.
    pub caller: Option<InstanceAddress>,
}

impl ActionInvocation {
    /// Its trigger, if that is the destroy of an object.
    pub fn destroy_trigger(&self) -> Option<&Trigger> {
        self.trigger.as_ref().filter(|trigger| trigger.event.is_destroy())
    }
}

#[derive(Clone, Debug)]
pub struct Trigger {
    pub resource: InstanceAddress,
    /// Set for the destroy of an object that an earlier apply deposed.
    pub deposed: Option<DeposedKey>,
    pub event: TriggerEvent,
    /// Which `action_trigger` block, and which of its actions.
    pub block_index: usize,
    pub action_index: usize,
}

impl Plan {
    /// Adds the warnings among `diagnostics`, except those of failed conditions, which [`Plan::checks`] has.
    pub fn keep_warnings(&mut self, diagnostics: &[Diagnostic], sources: &Sources) {
        for warning in diagnostics.iter().filter(|it| !it.is_error() && !it.has_code(Code::FailedCondition)) {
            self.warnings.push(PlanWarning {
                summary: warning.summary.clone(),
                detail: warning.detail.clone(),
                place: warning.span.map(|span| sources.location(span)),
                address: warning.address.clone(),
            });
        }
    }

    /// What a reviewer must be told of a plan that [may miss drift](Plan::may_miss_drift).
    pub fn drift_warning(&self) -> Option<Diagnostic> {
        if !self.may_miss_drift {
            return None;
        }
        let detail = "With -minimal-refresh, only the resources that are to be updated or replaced were refreshed. \
                      Changes that were made to the others from outside are not in this plan.";
        Some(Diagnostic::warning("This plan may miss drift", detail))
    }

    /// Where in [`Plan::changes`] the change is that triggers an action.
    pub fn position_of(&self, trigger: &Trigger) -> Option<usize> {
        let wanted = (&trigger.resource, &trigger.deposed);
        self.changes.binary_search_by(|change| (&change.address, &change.deposed).cmp(&wanted)).ok()
    }

    /// The deferred instances that this plan would have replaced. The next plan has to be asked to: by then, the
    /// change that triggers a replacement is over.
    pub fn deferred_replacements(&self) -> impl Iterator<Item = &InstanceAddress> {
        let changes = self.deferred.iter().filter_map(|deferral| deferral.change.as_ref());
        changes.filter(|change| change.action.is_replace()).map(|change| &change.address)
    }

    /// Whether any resource or output would change, or an action run.
    pub fn has_changes(&self) -> bool {
        self.changes.iter().any(|c| c.action != Action::NoOp || c.moved_from.is_some() || c.import.is_some())
            || self.outputs.values().any(|output| output.action != Action::NoOp)
            || !self.action_invocations.is_empty()
    }
}
