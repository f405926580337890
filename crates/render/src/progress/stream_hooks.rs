//! The engine's events as messages of the JSON stream.

use std::fmt;
use std::time::Duration;

use oxisol_model::{ActionInvocation, Event, InstanceAddress, Operation, Stage, Subject};

use super::channel::Format;
use super::{Label, Level, STOPPING, Seconds, label, wording};
use crate::json::Json;

#[derive(Clone, Copy)]
enum OperationStage {
    Start,
    Progress(Seconds),
    Complete(Seconds),
    Errored(Seconds),
}

impl Format for Json {
    const MERGES_DELETES: bool = true;

    fn event(&mut self, event: Event<'_>) {
        match event {
            Event::Started(subject) => self.operation(subject, OperationStage::Start),
            Event::Finished(subject, elapsed) => self.operation(subject, OperationStage::Complete(elapsed.into())),
            Event::Failed(subject, elapsed) => self.operation(subject, OperationStage::Errored(elapsed.into())),
            Event::Provisioner { address, name, step } => self.provisioner(address, name, step),
            Event::Action { invocation, step } => self.action(invocation, step),
            Event::Stopping => self.message(Level::Info, "log", STOPPING, |_| {}),
        }
    }

    fn reminder(&mut self, subject: Subject<'_>, elapsed: Duration) {
        self.operation(subject, OperationStage::Progress(elapsed.into()));
    }

    fn pending(&self) -> usize {
        self.buffer.len()
    }

    fn drain(&mut self, out: &mut Vec<u8>) {
        out.append(&mut self.buffer);
    }
}

/// Displays as ` [id=...]`, or as nothing.
struct Suffix<'a>(&'a Option<Label>);

impl fmt::Display for Suffix<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some((name, value)) => write!(f, " [{name}={value}]"),
            None => Ok(()),
        }
    }
}

impl Json {
    fn hook(
        &mut self,
        kind: &str,
        address: &InstanceAddress,
        words: fmt::Arguments<'_>,
        fields: impl FnOnce(&mut Self),
    ) {
        self.message(Level::Info, kind, format_args!("{address}: {words}"), |json| {
            json.key("hook").object(|json| {
                json.key("resource").address(address);
                fields(json);
            });
        });
    }

    fn label(&mut self, label: &Option<Label>) {
        if let Some((name, value)) = label {
            self.key("id_key").string(name);
            self.key("id_value").string(value);
        }
    }

    fn operation(&mut self, subject: Subject<'_>, stage: OperationStage) {
        const APPLY: [&str; 4] = ["apply_start", "apply_progress", "apply_complete", "apply_errored"];
        const EPHEMERAL: [&str; 4] =
            ["ephemeral_op_start", "ephemeral_op_progress", "ephemeral_op_complete", "ephemeral_op_errored"];
        let (kinds, action) = match subject.operation {
            Operation::Forget | Operation::PrepareImport | Operation::Import => return,
            Operation::Refresh => return self.refresh(subject, stage),
            Operation::Read => (APPLY, "read"),
            Operation::Create => (APPLY, "create"),
            Operation::Update => (APPLY, "update"),
            Operation::Delete => (APPLY, "delete"),
            Operation::Open => (EPHEMERAL, "open"),
            Operation::Renew => (EPHEMERAL, "renew"),
            Operation::Close => (EPHEMERAL, "close"),
        };
        let (verb, noun) = if action == "read" { ("Refreshing", "Refresh") } else { wording(subject.operation) };
        let is_labelled = match stage {
            OperationStage::Start => kinds == APPLY,
            OperationStage::Complete(_) => kinds == APPLY && action != "delete",
            OperationStage::Progress(_) | OperationStage::Errored(_) => false,
        };
        let label = if is_labelled { label(subject.object) } else { None };
        let suffix = Suffix(&label);
        let (kind, words, elapsed) = match stage {
            OperationStage::Start => (kinds[0], format!("{verb}...{suffix}"), None),
            OperationStage::Progress(time) => {
                (kinds[1], format!("Still {}... [{time} elapsed]", verb.to_lowercase()), Some(time))
            }
            OperationStage::Complete(time) => (kinds[2], format!("{noun} complete after {time}{suffix}"), Some(time)),
            OperationStage::Errored(time) => (kinds[3], format!("{noun} errored after {time}"), Some(time)),
        };
        self.hook(kind, subject.address, format_args!("{words}"), |json| {
            json.key("action").string(action);
            json.label(&label);
            if let Some(Seconds(seconds)) = elapsed {
                json.key("elapsed_seconds").number(seconds);
            }
        });
    }

    fn refresh(&mut self, subject: Subject<'_>, stage: OperationStage) {
        let (kind, words) = match stage {
            OperationStage::Start => ("refresh_start", "Refreshing state..."),
            OperationStage::Complete(_) => ("refresh_complete", "Refresh complete"),
            OperationStage::Progress(_) | OperationStage::Errored(_) => return,
        };
        let label = label(subject.object);
        self.hook(kind, subject.address, format_args!("{words}{}", Suffix(&label)), |json| json.label(&label));
    }

    fn provisioner(&mut self, address: &InstanceAddress, name: &str, step: Stage<'_>) {
        let output = if let Stage::Output(line) = step { line.trim_end() } else { "" };
        let (kind, words) = match step {
            Stage::Started => ("provision_start", format!("Provisioning with '{name}'...")),
            Stage::Output(_) if output.is_empty() => return,
            Stage::Output(_) => ("provision_progress", format!("({name}): {output}")),
            Stage::Finished => ("provision_complete", format!("({name}) Provisioning complete")),
            Stage::Failed => ("provision_errored", format!("({name}) Provisioning errored")),
        };
        self.hook(kind, address, format_args!("{words}"), |json| {
            json.key("provisioner").string(name);
            json.text("output", output);
        });
    }

    fn action(&mut self, ActionInvocation { address, trigger, .. }: &ActionInvocation, step: Stage<'_>) {
        let (kind, words) = match step {
            Stage::Started => ("action_start", format!("Action started: {address}")),
            Stage::Output(line) => ("action_progress", format!("{address} - {line}")),
            Stage::Finished => ("action_complete", format!("Action complete: {address}")),
            Stage::Failed => ("action_errored", format!("Action errored: {address}")),
        };
        let text = match (trigger, step) {
            (None, _) => words,
            (Some(trigger), Stage::Started) => {
                format!("{}.trigger[{}]: {words}", trigger.resource, trigger.block_index)
            }
            (Some(trigger), _) => format!("{} ({}): {words}", trigger.resource, trigger.block_index),
        };
        self.message(Level::Info, kind, text, |json| {
            json.key("hook").object(|json| {
                json.key("action").address(address);
                if let Stage::Output(line) = step {
                    json.key("message").string(line);
                }
                let Some(trigger) = trigger else { return json.key("invoke").raw(b"{}") };
                json.key("lifecycle").object(|json| {
                    json.key("resource").address(&trigger.resource);
                    json.key("trigger_index").number(trigger.block_index);
                    json.key("actions_index").number(trigger.action_index);
                    json.key("trigger_event").trigger_event(trigger.event);
                });
            });
        });
    }
}
