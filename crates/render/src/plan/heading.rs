//! The legend of a plan, and the lines that introduce each resource.

use itertools::Itertools;
use oxisol_model::{Action, ImportKey, InstanceKey, Reason, ResourceChange, ResourceName};

use crate::text::{Color, Text};

impl Text {
    pub(super) fn legend(&mut self, occurs: impl Fn(Action) -> bool) {
        let meanings = [
            (Action::Create, "create"),
            (Action::Update, "update in-place"),
            (Action::Delete, "destroy"),
            (Action::DeleteThenCreate, "destroy and then create replacement"),
            (Action::CreateThenDelete, "create replacement and then destroy"),
            (Action::ForgetThenCreate, "forget and then create replacement"),
            (Action::CreateThenForget, "create replacement and then forget"),
            (Action::Read, "read (data resources)"),
        ];
        for (index, (action, meaning)) in meanings.into_iter().filter(|(action, _)| occurs(*action)).enumerate() {
            if index == 0 {
                self.before_legend();
            }
            self.symbol(action);
            writeln!(self, "{meaning}");
        }
    }

    fn symbol(&mut self, action: Action) {
        let symbol = match action {
            Action::NoOp => "    ",
            Action::Create if self.leads_with_symbols => "+   ",
            Action::Update if self.leads_with_symbols => "!   ",
            Action::Delete if self.leads_with_symbols => "-   ",
            Action::Create => "  + ",
            Action::Read => " <= ",
            Action::Update => "  ~ ",
            Action::Delete => "  - ",
            Action::DeleteThenCreate => "-/+ ",
            Action::CreateThenDelete => "+/- ",
            Action::Forget => " . ",
            Action::ForgetThenCreate => "./+ ",
            Action::CreateThenForget => "+/. ",
        };
        for index in 0..symbol.len() {
            match &symbol[index..=index] {
                part @ "+" => self.paint(Color::Green, part),
                part @ ("-" | ".") => self.paint(Color::Red, part),
                part @ "~" => self.paint(Color::Yellow, part),
                part @ ("<" | "=") => self.paint(Color::Cyan, part),
                part => self.push(part),
            }
        }
    }

    /// Such as `resource "type" "name" `.
    pub(crate) fn block_header(&mut self, name: &ResourceName) {
        for part in [name.mode.keyword(), " \"", &name.type_name, "\" \"", &name.name, "\" "] {
            self.untrusted(part);
        }
    }

    /// All that comes before the opening brace.
    pub(super) fn heading(&mut self, change: &ResourceChange, is_drift: bool) {
        let moved_from = change.moved_from.as_deref();
        let start = if change.action == Action::Forget { " # " } else { "  # " };
        let only_moves = if change.action == Action::NoOp { moved_from } else { None };
        self.painted(Color::Bold, |this| {
            write!(this, "{start}{}", only_moves.unwrap_or(&change.address));
            if let Some(key) = &change.deposed {
                this.untrusted(&format!(" (deposed object {key})"));
            }
        });
        match only_moves {
            Some(_) => write!(self, " has moved to {}", change.address),
            None => self.verdict(change, is_drift),
        }
        self.push("\n");
        if !is_drift && let Some(reason) = reason(change) {
            writeln!(self, "{start}({reason})");
        }
        if change.deposed.is_some() && matches!(change.action, Action::Delete | Action::Forget) {
            writeln!(self, "{start}(left over from a partially-failed replacement of this instance)");
        }
        if let Some(from) = moved_from
            && only_moves.is_none()
        {
            writeln!(self, "  # (moved from {from})");
        }
        self.import_notes(change, only_moves.is_none() && change.action == Action::NoOp);
        self.symbol(change.action);
        self.block_header(&change.address.resource.name);
    }

    /// What follows an address to say, on one line, what happens to it and why.
    pub(crate) fn fate(&mut self, change: &ResourceChange) {
        if let Some(key) = &change.deposed {
            self.untrusted(&format!(" (deposed object {key})"));
        }
        if change.action != Action::NoOp || change.import.is_some() {
            self.verdict(change, false);
        }
        if let Some(reason) = reason(change) {
            self.untrusted(&format!(" ({reason})"));
        }
        // Only the first step of each path is shown. Further down, it may hold the keys of a sensitive map.
        let forcing = change.replace_paths.iter().filter_map(|path| path.first()?.name()).unique().join(", ");
        if change.action.is_replace() && !forcing.is_empty() {
            self.untrusted(&format!(" (because of {forcing})"));
        }
        if let Some(from) = &change.moved_from {
            self.untrusted(&format!(" (moved from {from})"));
        }
    }

    pub(super) fn verdict(&mut self, change: &ResourceChange, is_drift: bool) {
        let name = self.product().name;
        let (opening, alarm, ending) = match (change.action, change.reason) {
            (Action::NoOp, _) => (" will be imported", "", ""),
            (Action::Create, _) => (" will be created", "", ""),
            (Action::Read, _) => (" will be read during apply", "", ""),
            (Action::Update, _) if is_drift => (" has changed", "", ""),
            (Action::Update, _) => (" will be updated in-place", "", ""),
            (Action::Delete, _) if is_drift => (" has been deleted", "", ""),
            (Action::Delete, _) => (" will be ", "destroyed", ""),
            (Action::Forget, _) if change.deposed.is_some() => {
                (&*format!(" will be removed from {name} state, but "), "will not be destroyed", "")
            }
            (Action::Forget, _) => {
                (&*format!(" will no longer be managed by {name}, but "), "will not be destroyed", "")
            }
            (_, Some(Reason::ReplaceBecauseTainted)) => (" is tainted, so must be ", "replaced", ""),
            (_, Some(Reason::ReplaceByRequest)) => (" will be ", "replaced", ", as requested"),
            (_, Some(Reason::ReplaceByTriggers)) => {
                (" will be ", "replaced", " due to changes in replace_triggered_by")
            }
            _ => (" must be ", "replaced", ""),
        };
        self.push(opening);
        if !alarm.is_empty() {
            self.paint(Color::BoldRed, alarm);
        }
        self.push(ending);
    }

    fn import_notes(&mut self, change: &ResourceChange, only_imports: bool) {
        let Some(import) = &change.import else { return };
        match &import.key {
            _ if only_imports && import.generated_config.is_some() => self.push("  # (config will be generated)\n"),
            _ if only_imports => {}
            ImportKey::Id(id) => {
                self.untrusted(&format!("  # (imported from \"{id}\")"));
                self.push("\n");
            }
            ImportKey::Identity(_) => self.push("  # (will be imported first)\n"),
        }
        if change.action.deletes() {
            self.paint(Color::Yellow, "  # Warning: this will destroy the imported resource");
            self.push("\n");
        }
    }
}

fn reason(change: &ResourceChange) -> Option<String> {
    let address = &change.address;
    let key = &change.address.key;
    Some(match (change.action, change.reason) {
        (Action::Forget, _) => "destroy = false is set in the configuration".into(),
        (Action::ForgetThenCreate | Action::CreateThenForget, _) => {
            "the old object will not be destroyed, because destroy = false is set in the configuration".into()
        }
        (Action::Read, Some(Reason::ReadBecauseConfigUnknown)) => "config refers to values not yet known".into(),
        (Action::Read, Some(Reason::ReadBecauseDependencyPending)) => {
            "depends on a resource or a module with changes pending".into()
        }
        (Action::Read, Some(Reason::ReadBecauseCheckNested)) => {
            "config will be reloaded to verify a check block".into()
        }
        (Action::Delete, Some(reason)) => match (reason, key) {
            (Reason::DeleteBecauseNoResourceConfig, _) => {
                format!("because {} is not in configuration", address.resource.name)
            }
            (Reason::DeleteBecauseNoModule, _) => {
                format!("because {} is not in configuration", address.resource.module)
            }
            (Reason::DeleteBecauseNoMoveTarget, _) => {
                let from = change.moved_from.as_ref()?;
                format!("because {from} was moved to {address}, which is not in configuration")
            }
            (Reason::DeleteBecauseWrongRepetition, InstanceKey::None) => {
                "because resource uses count or for_each".into()
            }
            (Reason::DeleteBecauseWrongRepetition, InstanceKey::Index(_)) => {
                "because resource does not use count".into()
            }
            (Reason::DeleteBecauseWrongRepetition, _) => "because resource does not use for_each".into(),
            (Reason::DeleteBecauseCountIndex, _) => format!("because index {key} is out of range for count"),
            (Reason::DeleteBecauseEachKey, _) => {
                format!(
                    "because key [{}] is not in for_each map",
                    oxisol_value::json::encode_plain(&key.to_value()?).ok()?
                )
            }
            (Reason::DeleteBecauseEnabledFalse, _) => "because enabled is false".into(),
            _ => return None,
        },
        _ => return None,
    })
}
