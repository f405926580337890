//! Asks the provider what a configuration means for an object, and so decides the action. An apply asks again, once
//! the values that the plan lacked are known.

use bytes::Bytes;
use oxisol_config::IgnoreChanges;
use oxisol_model::{Action, Object, PlannedObject, Provider, Reason, ResourceChange, Storable};
use oxisol_value::{Marks, Path, Step, Value};

use super::{Instance, Live};
use crate::builtin::store;
use crate::objects;
use crate::schedule::Outcome;

pub(crate) struct Prior<'a> {
    pub live: &'a Live,
    pub is_tainted: bool,
    /// Why the object must be replaced even if nothing in it changes.
    pub forced: Option<Reason>,
}

pub(crate) struct Diff {
    /// A replacement is always `DeleteThenCreate` here. The plan knows where `create_before_destroy` applies.
    pub action: Action,
    pub reason: Option<Reason>,
    pub planned: Live,
    pub replace_paths: Vec<Path>,
}

/// Whom to ask for a plan.
#[derive(Clone, Copy)]
struct PlanCall<'a> {
    provider: &'a dyn Provider,
    /// During an apply, the private data of the approved plan.
    planned_private: &'a [u8],
}

impl Instance<'_> {
    pub(crate) async fn diff(&self, provider: &dyn Provider, prior: Prior<'_>, config: &Value) -> Outcome<Diff> {
        self.validate(provider, config).await?;
        self.diff_of_valid(provider, prior, config).await
    }

    /// Asks the provider for its plan with no unknowns in the arguments, and holds it to the one that was approved.
    pub(crate) async fn plan_again(
        &self,
        provider: &dyn Provider,
        approved: &ResourceChange,
        prior: &Live,
        config: &Value,
    ) -> Outcome<Diff> {
        self.validate(provider, config).await?;
        let prior = Prior { live: prior, is_tainted: false, forced: None };
        let call = PlanCall { provider, planned_private: &approved.private };
        let diff = self.decide(call, prior, config).await?;
        let mut faults = objects::check_compatible(&self.block.schema.block, &approved.after, &diff.planned.value);
        if approved.action == Action::Update && diff.action.is_replace() {
            faults.push("The plan was to update the object, and now it is to replace it.".into());
        }
        if !faults.is_empty() {
            return self.subject().provider_fault("inconsistent final plan", faults);
        }
        Ok(diff)
    }

    pub(crate) async fn validate(&self, provider: &dyn Provider, config: &Value) -> Outcome {
        let subject = self.subject();
        subject.problems(provider.validate(subject.ty, config).await)
    }

    pub(crate) async fn diff_of_valid(
        &self,
        provider: &dyn Provider,
        prior: Prior<'_>,
        config: &Value,
    ) -> Outcome<Diff> {
        self.decide(PlanCall { provider, planned_private: &[] }, prior, config).await
    }

    async fn decide(&self, call: PlanCall<'_>, prior: Prior<'_>, config: &Value) -> Outcome<Diff> {
        let before = &*prior.live.value;
        if before.is_null() {
            let planned = self.plan_new(call, config, Bytes::new(), None).await?;
            return Ok(Diff { action: Action::Create, reason: None, planned, replace_paths: Vec::new() });
        }
        if prior.is_tainted {
            let planned = self.plan_new(call, config, Bytes::new(), None).await?;
            let reason = Some(Reason::ReplaceBecauseTainted);
            return Ok(Diff { action: Action::DeleteThenCreate, reason, planned, replace_paths: Vec::new() });
        }

        // The provider first plans an update. Its answer tells whether a replacement is needed instead.
        let old = prior.live.object();
        let (effective, sensitive) = self.without_ignored_changes(before, config);
        let PlannedObject { mut object, requires_replace, is_legacy } =
            self.ask_provider(call, &old, &effective, &sensitive).await?;
        // The legacy SDK may change what it was given, ignored or not.
        if is_legacy {
            object.value = match &self.block.config.lifecycle.ignore_changes {
                IgnoreChanges::All => old.value.clone(),
                IgnoreChanges::Paths(_) => objects::ignore_changes(&old.value, &object.value, &self.ignored_paths()),
            };
        }
        let replace_paths = self.changed_paths(requires_replace, &old.value, &object.value, &effective);
        if prior.forced.is_some() || !replace_paths.is_empty() {
            let mut planned = Box::pin(self.plan_new(call, config, object.private, object.identity)).await?;
            // As in Terraform, the schema's marks are left out until the apply. The rendered diff adds them.
            planned.value = Storable::sensitive_at(&planned.value, &config.marked_paths(Marks::SENSITIVE));
            let reason = prior.forced.or(Some(Reason::ReplaceBecauseCannotUpdate));
            return Ok(Diff { action: Action::DeleteThenCreate, reason, planned, replace_paths });
        }
        let value = self.subject().storable(&object.value, &sensitive)?;
        // The state records what is sensitive, so a change in only that is an update too.
        let is_same = object.value.known_equals(&old.value) == Some(true) && self.same_sensitivity(before, &value);
        let action = if is_same { Action::NoOp } else { Action::Update };
        let planned = Live { value, private: object.private, identity: object.identity };
        Ok(Diff { action, reason: None, planned, replace_paths })
    }

    /// Plans an object from nothing, so with no change ignored. As in Terraform, a replacement starts from the private
    /// data and the identity that were planned for the update.
    async fn plan_new(
        &self,
        call: PlanCall<'_>,
        config: &Value,
        private: Bytes,
        identity: Option<Value>,
    ) -> Outcome<Live> {
        let nothing = Object { value: Value::null(self.block.schema.block.ty().clone()), private, identity };
        let sensitive = config.marked_paths(Marks::SENSITIVE);
        let PlannedObject { object, .. } =
            self.ask_provider(call, &nothing, &config.unmarked_deep(), &sensitive).await?;
        let value = self.subject().storable(&object.value, &sensitive)?;
        Ok(Live { value, private: object.private, identity: object.identity })
    }

    /// Has the provider plan the change, and checks its answer. `config` has no marks, and is sensitive at `sensitive`.
    async fn ask_provider(
        &self,
        call: PlanCall<'_>,
        prior: &Object,
        config: &Value,
        sensitive: &[Path],
    ) -> Outcome<PlannedObject> {
        let subject = self.subject();
        let schema = &self.block.schema.block;
        let proposed = objects::without_write_only(schema, objects::proposed_new(schema, &prior.value, config));
        let reply = match call.planned_private {
            [] => {
                subject
                    .walk
                    .limits
                    .call(call.provider, || call.provider.plan(subject.ty, prior, &proposed, config))
                    .await
            }
            private => call.provider.plan_again(subject.ty, prior, &proposed, config, private).await,
        };
        let planned = subject.reply(reply)?;
        if planned.object.value.is_null() {
            return subject
                .provider_fault("invalid plan", ["It plans no object for a resource that is declared.".to_owned()]);
        }
        // Terraform lets the legacy SDK break these rules, and so many providers do.
        if !planned.is_legacy {
            let faults = |config: &Value| objects::check_plan(schema, &prior.value, config, &planned.object.value);
            if !faults(config).is_empty() {
                // The check is repeated with the marks, so that its messages hide the sensitive values.
                return subject.provider_fault("invalid plan", faults(&Storable::sensitive_at(config, sensitive)));
            }
        }
        Ok(planned)
    }

    fn ignored_paths(&self) -> Vec<Path> {
        match &self.block.config.lifecycle.ignore_changes {
            IgnoreChanges::All => vec![Path::new()],
            IgnoreChanges::Paths(paths) => paths.iter().map(|ignored| ignored.path.clone()).collect(),
        }
    }

    /// The configuration with the old values where changes are ignored, unmarked, and where it is sensitive.
    fn without_ignored_changes(&self, before: &Value, config: &Value) -> (Value, Vec<Path>) {
        let mut sensitive = config.marked_paths(Marks::SENSITIVE);
        let ignored = self.ignored_paths();
        if ignored.is_empty() {
            return (config.unmarked_deep(), sensitive);
        }
        // What keeps its old value also keeps its old sensitivity.
        let is_ignored = |path: &Path| ignored.iter().any(|prefix| starts_with(path, prefix));
        sensitive.retain(|path| !is_ignored(path));
        sensitive.extend(before.marked_paths(Marks::SENSITIVE).into_iter().filter(is_ignored));
        let mut before = before.unmarked_deep();
        if self.block.provider.source.is_built_in() {
            before = store::with_stored_input(before);
        }
        let effective = match self.block.config.lifecycle.ignore_changes {
            IgnoreChanges::All => objects::ignore_all_changes(&self.block.schema.block, &before),
            IgnoreChanges::Paths(_) => objects::ignore_changes(&before, &config.unmarked_deep(), &ignored),
        };
        (effective, sensitive)
    }

    /// Those of the paths that a provider says force a replacement where the value really may change.
    fn changed_paths(&self, paths: Vec<Path>, before: &Value, after: &Value, config: &Value) -> Vec<Path> {
        let mut changed = Vec::new();
        for path in paths {
            let differs = match (path.apply(before), path.apply(after)) {
                (Some(old), Some(new)) => new.known_equals(old) != Some(true),
                (Some(only), None) | (None, Some(only)) => !only.is_null(),
                // What lies inside an unknown value may change too.
                (None, None) => (0..path.len())
                    .any(|length| Path::from(path[..length].to_vec()).apply(after).is_some_and(|it| !it.is_known())),
            };
            // A write-only value is never stored, so only the provider can tell that it changed.
            let is_write_only = || objects::write_only_paths(&self.block.schema.block, config).contains(&path);
            if (differs || is_write_only()) && !changed.contains(&path) {
                changed.push(path);
            }
        }
        changed
    }

    fn same_sensitivity(&self, before: &Value, after: &Value) -> bool {
        let paths = |value: &Value| {
            let mut paths = value.marked_paths(Marks::SENSITIVE);
            // Terraform does not record that the input of a `store` was ephemeral, and that must not cause an update.
            paths.retain(|path| !(self.block.provider.source.is_built_in() && store::is_input_path(path)));
            paths
        };
        paths(before) == paths(after)
    }
}

fn starts_with(path: &Path, prefix: &Path) -> bool {
    // `.name` and `["name"]` are the same step.
    let is_same = |one: &Step, other: &Step| one == other || (one.name().is_some() && one.name() == other.name());
    prefix.len() <= path.len() && prefix.iter().zip(path.iter()).all(|(one, other)| is_same(one, other))
}
