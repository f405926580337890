//! The stream of JSON messages that `-json` asks for, one to a line.

use std::fmt::Display;
use std::io::{self, Write};

use oxisol_model::{
    Action, ActionInvocation, Event, ImportKey, InstanceAddress, Mode, Plan, Progress, Reason, ResourceChange, State,
    TERRAFORM_VERSION,
};
use oxisol_syntax::{Diagnostic, Sources};

use super::channel::Channel;
use crate::diagnostic::Excerpts;
use crate::json::{Json, deferral_name, reason_name};
use crate::plan::{is_shown, listed_drift};
use crate::{Summary, Totals};

#[derive(Clone, Copy, Debug)]
pub enum Level {
    Info,
    Warning,
    Error,
}

/// Messages reach `out` within about 50 ms, and on drop.
pub struct JsonStream(Channel<Json>);

impl JsonStream {
    /// Starts with the `version` message.
    pub fn new(out: impl Write + Send + 'static) -> Self {
        let stream = Self(Channel::new(Json::default(), Box::new(out)));
        stream.info("version", concat!("Oxisol ", env!("CARGO_PKG_VERSION")), |json| {
            json.key("terraform").string(TERRAFORM_VERSION);
            json.key("ui").string("1.3");
        });
        stream
    }

    /// For one of several root modules, whose messages join another stream. Each has the root's name in `@root`.
    pub fn of_root(out: impl Write + Send + 'static, name: &str) -> Self {
        let mut json = Json::default();
        json.root = Some(name.into());
        Self(Channel::new(json, Box::new(out)))
    }

    /// Also reports a write that failed earlier.
    pub fn flush(&self) -> io::Result<()> {
        self.0.flush()
    }

    /// What has been done so far.
    pub fn totals(&self) -> Totals {
        self.0.totals()
    }

    pub(crate) fn info(&self, kind: &str, text: impl Display, fields: impl FnOnce(&mut Json)) {
        self.0.write(|json| json.message(Level::Info, kind, text, fields));
    }

    pub fn log(&self, text: &str) {
        self.info("log", text, |_| {});
    }

    /// A whole message of another stream, such as a remote run's.
    pub fn relay(&self, message: &str) {
        self.0.write(|json| {
            json.raw(message.as_bytes());
            json.end_line();
        });
    }

    /// A message of any other type, such as `test_run`, with `fields` beside the usual ones.
    pub fn message(&self, level: Level, kind: &str, text: &str, fields: &[(&str, serde_json::Value)]) {
        self.0.write(|json| json.message(level, kind, text, |json| json.fields(fields)));
    }

    /// One message for each, with `fields` (such as `@testfile`) beside the usual ones.
    pub fn diagnostics(&self, diagnostics: &[Diagnostic], sources: &Sources, fields: &[(&str, serde_json::Value)]) {
        let mut excerpts = Excerpts::new(sources);
        for diagnostic in diagnostics {
            let level = if diagnostic.is_error() { Level::Error } else { Level::Warning };
            let label = if diagnostic.is_error() { "Error" } else { "Warning" };
            self.0.write(|json| {
                json.message(level, "diagnostic", format_args!("{label}: {}", diagnostic.summary), |json| {
                    json.fields(fields);
                    json.key("diagnostic").diagnostic(diagnostic, &mut excerpts);
                });
            });
        }
    }

    /// All that a new plan reports: its changes, their summary, and what happens to the outputs.
    pub fn plan(&self, plan: &Plan) {
        self.planned_changes(plan);
        self.summary(Summary::Plan(Totals::of_plan(plan)));
        if !plan.outputs.is_empty() {
            self.info("outputs", format_args!("Outputs: {}", plan.outputs.len()), |json| {
                json.map("outputs", &plan.outputs, |json, output| {
                    json.object(|json| {
                        json.key("sensitive").bool(output.sensitive);
                        json.key("action").string(action_name(output.action));
                    });
                });
            });
        }
    }

    /// The drift, changes and actions of a plan, as the apply of a saved one starts with them.
    pub fn planned_changes(&self, plan: &Plan) {
        for drift in listed_drift(plan) {
            let text = format_args!("{}: Drift detected ({})", drift.address, change_name(drift));
            self.info("resource_drift", text, |json| json.key("change").planned_change(drift));
        }
        for change in plan.changes.iter().filter(|change| is_shown(change)) {
            let text = format_args!("{}: Plan to {}", change.address, change_name(change));
            self.info("planned_change", text, |json| json.key("change").planned_change(change));
        }
        for invocation in &plan.action_invocations {
            let text = format_args!("planned action invocation: {}", invocation.address);
            self.info("planned_action_invocation", text, |json| json.key("invocation").planned_invocation(invocation));
        }
        for deferral in &plan.deferred {
            self.info(
                "deferred_change",
                format_args!("{}: Deferred, as {}", deferral.address, deferral.explanation),
                |json| {
                    json.key("deferred").object(|json| {
                        json.key("addr").string(&deferral.address);
                        json.key("reason").string(deferral_name(deferral.reason));
                    });
                },
            );
        }
    }

    /// The `change_summary` message.
    pub fn summary(&self, summary: Summary) {
        let (operation, totals) = match summary {
            Summary::Plan(totals) => ("plan", totals),
            Summary::Apply(totals) => ("apply", totals),
            Summary::Destroy(totals) => ("destroy", totals),
        };
        self.info("change_summary", summary, |json| {
            json.key("changes").object(|json| {
                json.key("add").number(totals.added);
                json.key("change").number(totals.changed);
                json.key("import").number(totals.imported);
                json.key("remove").number(totals.destroyed);
                json.key("action_invocation").number(totals.invoked);
                json.key("operation").string(operation);
            });
        });
    }

    /// The outputs after an apply. Sensitive ones have no value.
    pub fn outputs(&self, state: &State) {
        self.info("outputs", format_args!("Outputs: {}", state.outputs.len()), |json| {
            json.key("outputs").object(|json| {
                for (name, output) in &state.outputs {
                    let value = if output.sensitive { None } else { Some(&*output.value) };
                    json.key(name).output(output.sensitive, Some(output.value.ty()), value);
                }
            });
        });
    }
}

impl Progress for JsonStream {
    fn report(&self, event: Event<'_>) {
        self.0.report(event);
    }
}

impl Json {
    pub(super) fn message(&mut self, level: Level, kind: &str, text: impl Display, fields: impl FnOnce(&mut Self)) {
        self.object(|json| {
            json.key("@level").string(match level {
                Level::Info => "info",
                Level::Warning => "warn",
                Level::Error => "error",
            });
            json.key("@message").display(text);
            json.key("@module").string("terraform.ui");
            if let Some(root) = json.root.clone() {
                json.key("@root").string(&root);
            }
            json.key("@timestamp").display(format_args!("{:.6}", jiff::Timestamp::now()));
            fields(json);
            json.key("type").string(kind);
        });
        self.end_line();
    }

    fn fields(&mut self, fields: &[(&str, serde_json::Value)]) {
        for (name, value) in fields.iter() {
            self.key(name).raw(value.to_string().as_bytes());
        }
    }

    /// The parts of the address of a resource instance or an action.
    pub(super) fn address(&mut self, address: &InstanceAddress) {
        let [whole, ty, name, key] = match address.mode() {
            Mode::Action => ["action", "action_type", "action_name", "action_key"],
            _ => ["resource", "resource_type", "resource_name", "resource_key"],
        };
        self.object(|json| {
            json.key("addr").display(address);
            json.key("module").display(&address.resource.module);
            json.key(whole).display(format_args!("{}{}", address.resource.name, address.key));
            json.key("implied_provider").string(address.type_name().split('_').next().unwrap_or_default());
            json.key(ty).string(address.type_name());
            json.key(name).string(&address.resource.name.name);
            json.key(key).instance_key(&address.key);
        });
    }

    fn planned_change(&mut self, change: &ResourceChange) {
        self.object(|json| {
            json.key("resource").address(&change.address);
            if let Some(from) = &change.moved_from {
                json.key("previous_resource").address(from);
            }
            json.key("action").string(change_name(change));
            let reason = change.reason.map_or("", |reason| match reason {
                Reason::ReplaceBecauseTainted => "tainted",
                Reason::ReplaceBecauseCannotUpdate => "cannot_update",
                Reason::ReplaceByRequest => "requested",
                Reason::ReplaceByTriggers => "replace_triggered_by",
                other => reason_name(other),
            });
            json.text("reason", reason);
            let Some(import) = &change.import else { return };
            json.key("importing").object(|json| {
                if let ImportKey::Id(id) = &import.key {
                    json.text("id", id);
                }
            });
            json.text("generated_config", import.generated_config.as_deref().unwrap_or_default());
        });
    }

    fn planned_invocation(&mut self, invocation: &ActionInvocation) {
        self.object(|json| {
            json.key("action_addr").address(&invocation.address);
            let Some(trigger) = &invocation.trigger else { return json.key("action_trigger").raw(b"{}") };
            json.key("lifecycle_trigger").object(|json| {
                json.key("triggering_resource").address(&trigger.resource);
                json.key("triggering_event").trigger_event(trigger.event);
                json.key("action_trigger_block_index").number(trigger.block_index);
                json.key("actions_list_index").number(trigger.action_index);
            });
        });
    }
}

pub(crate) fn change_name(change: &ResourceChange) -> &'static str {
    match change.action {
        Action::NoOp if change.moved_from.is_some() => "move",
        Action::NoOp if change.import.is_some() => "import",
        action => action_name(action),
    }
}

fn action_name(action: Action) -> &'static str {
    match action {
        Action::NoOp => "noop",
        Action::Create => "create",
        Action::Read => "read",
        Action::Update => "update",
        Action::DeleteThenCreate | Action::CreateThenDelete => "replace",
        Action::ForgetThenCreate | Action::CreateThenForget => "replace",
        Action::Delete => "delete",
        Action::Forget => "remove",
    }
}
