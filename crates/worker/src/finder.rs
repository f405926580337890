//! Finds secrets in text and in JSON. The worker hides what a run is given with it, and the server what it remembers.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value as Json;

pub const HIDDEN: &str = "(sensitive value)";
/// Shorter texts turn up by chance, and their gaps would tell what they are.
const SHORTEST_SECRET: usize = 4;

/// The fields of a plan or a message that hold users' values, in which a key or a number may be a secret too.
const VALUE_FIELDS: [&str; 4] = ["value", "index", "resource_key", "attribute"];
/// Those that readers parse as an address, of which only a key can come from a value.
const ADDRESS_FIELDS: [&str; 6] = ["addr", "address", "previous_address", "module_address", "module", "resource"];
/// Those whose words are the format's own or are names in the configuration. Readers branch on them.
const WORD_FIELDS: [&str; 15] = [
    "@level",
    "@module",
    "@timestamp",
    "action",
    "action_reason",
    "actions",
    "kind",
    "mode",
    "name",
    "operation",
    "provider_name",
    "reason",
    "severity",
    "steps",
    "type",
];

#[derive(Clone, Default)]
pub struct SecretFinder {
    /// None spans lines, since programs indent or prefix each line.
    patterns: BTreeSet<String>,
    automaton: Option<AhoCorasick>,
}

impl SecretFinder {
    pub fn add<'a>(&mut self, secrets: impl IntoIterator<Item = &'a str>) -> Result<(), String> {
        let known = self.patterns.len();
        for secret in secrets {
            self.add_forms(secret);
            // A diff shows a JSON document as an object.
            if let Ok(document @ (Json::Object(_) | Json::Array(_))) = serde_json::from_str(secret) {
                self.add_document(&document);
            }
        }
        if self.patterns.len() > known {
            let automaton = AhoCorasick::new(&self.patterns);
            self.automaton = Some(automaton.map_err(|error| format!("The secrets cannot be masked: {error}."))?);
        }
        Ok(())
    }

    fn add_document(&mut self, document: &Json) {
        match document {
            Json::String(text) => self.add_forms(text),
            Json::Array(items) => {
                for item in items {
                    self.add_document(item);
                }
            }
            Json::Object(fields) => {
                for field in fields.values() {
                    self.add_document(field);
                }
            }
            _ => {}
        }
    }

    /// As it is, as diffs, errors and `jsonencode` quote it, and in Base64.
    fn add_forms(&mut self, secret: &str) {
        if secret.trim().len() < SHORTEST_SECRET {
            return;
        }
        let quoted = [Json::from(secret).to_string(), oxisol_value::go_quote(secret), oxisol_syntax::quote(secret)];
        let encoded = [oxisol_value::json::escape(secret), BASE64_STANDARD_NO_PAD.encode(secret)];
        let forms = quoted.iter().map(|text| &text[1..text.len() - 1]).chain(encoded.iter().map(String::as_str));
        let forms = forms.chain(secret.split(['\r', '\n'])).map(str::trim);
        self.patterns.extend(forms.filter(|form| form.len() >= SHORTEST_SECRET).map(String::from));
    }

    /// The length in bytes of the longest text that it finds, which is 0 if it knows no secret.
    pub fn longest(&self) -> usize {
        self.automaton.as_ref().map_or(0, AhoCorasick::max_pattern_len)
    }

    /// Where the secrets are, in order. Secrets that overlap become one, so that no part of either shows.
    pub fn places(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let Some(automaton) = &self.automaton else { return Vec::new() };
        let mut places: Vec<Range<usize>> = Vec::new();
        // They come in the order of their ends, so one can overlap only the last few places.
        for found in automaton.find_overlapping_iter(bytes) {
            let mut start = found.start();
            while let Some(earlier) = places.pop_if(|earlier| earlier.end > start) {
                start = start.min(earlier.start);
            }
            places.push(start..found.end());
        }
        places
    }

    pub fn occurs_in(&self, text: &str) -> bool {
        self.automaton.as_ref().is_some_and(|automaton| automaton.is_match(text))
    }

    pub fn hide(&self, text: &str) -> String {
        self.replace(text, HIDDEN)
    }

    fn replace(&self, text: &str, stand_in: &str) -> String {
        let mut shown = String::with_capacity(text.len());
        let mut done = 0;
        for place in self.places(text.as_bytes()) {
            shown.extend([&text[done..place.start], stand_in]);
            done = place.end;
        }
        shown + &text[done..]
    }

    /// For a plan or a message of a `-json` stream, which stays readable as one.
    pub fn hide_in_document(&self, document: &mut Json) {
        match document {
            Json::String(text) => *text = self.hide(text),
            Json::Array(items) => {
                for item in items {
                    self.hide_in_document(item);
                }
            }
            Json::Object(fields) => {
                for (name, field) in fields {
                    self.hide_in_field(name, field);
                }
            }
            _ => {}
        }
    }

    fn hide_in_field(&self, name: &str, field: &mut Json) {
        match field {
            _ if VALUE_FIELDS.contains(&name) => self.hide_in_value(field, HIDDEN),
            Json::String(address) if ADDRESS_FIELDS.contains(&name) => *address = self.hide_in_keys(address),
            // An object of such a name is something else, such as an output that is named `type`.
            Json::String(_) if WORD_FIELDS.contains(&name) => {}
            // The type of an object names its keys.
            Json::Array(items) if WORD_FIELDS.contains(&name) => {
                for item in items.iter_mut().filter(|item| !item.is_string()) {
                    self.hide_in_value(item, HIDDEN);
                }
            }
            _ => self.hide_in_document(field),
        }
    }

    /// Hides the secrets that stand between the quotes of an address.
    pub fn hide_in_keys(&self, address: &str) -> String {
        let (Some(first), Some(last)) = (address.find('"'), address.rfind('"')) else { return address.into() };
        format!("{}{}{}", &address[..first], self.hide(&address[first..last]), &address[last..])
    }

    /// Puts `stand_in` in the place of each secret in the strings, numbers and keys of a user's value.
    pub fn hide_in_value(&self, value: &mut Json, stand_in: &str) {
        match value {
            Json::String(text) => *text = self.replace(text, stand_in),
            Json::Number(number) if self.occurs_in(&number.to_string()) => *value = stand_in.into(),
            Json::Array(items) => {
                for item in items {
                    self.hide_in_value(item, stand_in);
                }
            }
            Json::Object(fields) => {
                for (key, mut field) in std::mem::take(fields) {
                    self.hide_in_value(&mut field, stand_in);
                    fields.insert(self.replace(&key, stand_in), field);
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_message_keeps_its_own_words_and_loses_the_secrets_in_values_and_keys() {
        let mut finder = SecretFinder::default();
        finder.add(["create", "data", "4711"]).unwrap();
        let mut message = json!({
            "@message": "create",
            "hook": { "action": "create", "resource": { "addr": "terraform_data.a[\"data\"]" }, "elapsed_seconds": 4711 },
            "outputs": { "type": { "value": { "type": "create", "data": [4711] } } },
        });
        finder.hide_in_document(&mut message);
        let expected = json!({
            "@message": "?",
            "hook": { "action": "create", "resource": { "addr": "terraform_data.a[\"?\"]" }, "elapsed_seconds": 4711 },
            "outputs": { "type": { "value": { "type": "?", "?": ["?"] } } },
        });
        assert_eq!(serde_json::from_str::<Json>(&message.to_string().replace(HIDDEN, "?")).unwrap(), expected);
    }
}
