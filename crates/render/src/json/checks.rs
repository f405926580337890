//! The results of checks, in a plan or a state.

use std::fmt::Display;

use itertools::Itertools;
use oxisol_model::{CheckResult, CheckResults, Checkable, InstanceKey};

use super::Json;

fn within(module: &str, name: impl Display) -> String {
    if module.is_empty() { name.to_string() } else { format!("{module}.{name}") }
}

impl Json {
    /// Writes the field `checks`, if there are any.
    pub(super) fn checks(&mut self, checks: &CheckResults) {
        if checks.is_empty() {
            return;
        }
        let named = checks.iter().map(|((module, checked), result)| (module.to_string(), checked, result));
        let sorted = named.sorted_by_cached_key(|(module, checked, _)| within(module, checked));
        self.key("checks").array(sorted, |json, (module, checked, result)| {
            json.object(|json| {
                json.key("address").object(|json| json.checked(&module, checked));
                json.key("status").string(result.status.as_str());
                if !result.instances.is_empty() {
                    json.key("instances").check_instances(checked, result);
                }
            });
        });
    }

    fn checked(&mut self, module: &str, checked: &Checkable) {
        let (kind, name, resource) = match checked {
            Checkable::Resource(resource) => ("resource", &resource.name, Some(resource)),
            Checkable::Output(name) => ("output_value", name, None),
            Checkable::Check(name) => ("check", name, None),
            Checkable::Variable(name) => ("var", name, None),
        };
        self.key("kind").string(kind);
        self.text("mode", resource.map_or("", |resource| resource.mode.as_str()));
        self.text("module", module);
        self.key("name").string(name);
        self.key("to_display").string(&within(module, checked));
        self.text("type", resource.map_or("", |resource| &resource.type_name));
    }

    fn check_instances(&mut self, checked: &Checkable, result: &CheckResult) {
        let named = result.instances.iter().map(|((module, key), instance)| {
            let module = module.to_string();
            (within(&module, format_args!("{checked}{key}")), module, key, instance)
        });
        self.array(named.sorted_by(|one, other| one.0.cmp(&other.0)), |json, (address, module, key, instance)| {
            json.object(|json| {
                json.key("address").object(|json| {
                    if *key != InstanceKey::None {
                        json.key("instance_key").instance_key(key);
                    }
                    json.text("module", &module);
                    json.key("to_display").string(&address);
                });
                json.key("status").string(instance.status.as_str());
                if !instance.failure_messages.is_empty() {
                    json.key("problems").array(instance.failure_messages.iter().sorted(), |json, message| {
                        json.object(|json| json.key("message").string(message));
                    });
                }
            });
        });
    }
}
