//! Secrets that carry no mark.
//!
//! Marks do not pass through a provider, so a computed attribute that repeats a sensitive argument comes back open, as
//! `terraform_data.output` and `cloudinit_config.rendered` do. So do the sensitive outputs of another state, and so does
//! everything that refers to any of these. Marking them would change what plans and states hold, so such secrets are
//! known by their text instead, and are hidden only from people.

mod copies;
mod remote;
mod stored;
mod texts;

use std::ops::Range;
use std::sync::Arc;

use oxisol_syntax::Diagnostic;
use oxisol_value::{Marks, Value};
use parking_lot::RwLock;

pub use self::remote::{UnreadStates, secret_outputs};
use self::texts::{LONG_TEXT, Texts, is_field_name};
use crate::{BlockSchema, Plan, ProviderCatalog, ResourceName, State};

/// How a diagnostic ends a quoted text that it has cut short.
const CUT: &str = "\"...";
const HIDDEN: &str = "(sensitive value)";

/// Texts to keep from people. Clones share one set, so a view hides what the engine learns while it runs.
#[derive(Clone, Default)]
pub struct Secrets(Arc<RwLock<Texts>>);

impl Secrets {
    pub fn is_empty(&self) -> bool {
        self.0.read().is_empty()
    }

    /// In no particular order.
    pub fn texts(&self) -> Vec<String> {
        self.0.read().iter().map(ToString::to_string).collect()
    }

    pub fn add_text(&self, text: &str) {
        self.0.write().add(text);
    }

    /// Adds every sensitive or ephemeral text in `value`.
    pub fn add_marked(&self, value: &Value) {
        self.0.write().add_marked(value);
    }

    /// Adds the sensitive texts that these versions of one object repeat openly.
    pub fn add_copied(&self, versions: &[&Value], block: &BlockSchema) {
        self.0.write().add_copied(versions, block);
    }

    /// Adds the secrets that an object from a provider holds openly.
    pub fn add_object(&self, name: &ResourceName, object: &Value, block: &BlockSchema, catalog: &dyn ProviderCatalog) {
        let mut texts = self.0.write();
        texts.add_copied(&[object], block);
        if name.is_remote_state() {
            texts.add_remote_outputs(object, catalog, UnreadStates::Trust);
        }
    }

    /// Adds the secrets that a state holds openly. `catalog` is not asked unless there may be some, and it may fail.
    pub fn add_state(&self, state: &State, catalog: &dyn ProviderCatalog, unread: UnreadStates) {
        let found = Texts::of_state(state, catalog, unread);
        self.0.write().extend(found);
    }

    /// Adds the secrets that a plan holds openly. It contacts no backend.
    pub fn add_plan(&self, plan: &Plan, catalog: &dyn ProviderCatalog) {
        let found = Texts::of_plan(plan, catalog);
        self.0.write().extend(found);
    }

    /// Whether a string, or one of the keys of a map or an object, holds a secret.
    pub fn shown_by(&self, value: &Value) -> bool {
        self.0.read().shown_by(value)
    }

    /// As [`Secrets::shown_by`], at any depth.
    pub fn shown_within(&self, value: &Value) -> bool {
        self.0.read().shown_within(value)
    }

    /// With each part that shows a secret marked sensitive. For printing only.
    pub fn mark(&self, value: &Value) -> Value {
        marked(&self.0.read(), value)
    }

    /// Hides each secret in a text that quotes values.
    pub fn hide(&self, text: &mut String) {
        let places = self.0.read().places(text).collect();
        hide_places(text, places);
    }

    /// For a text that also holds addresses, names and totals. It leaves the secrets that could be one of those by
    /// chance: the short ones, and plain words such as `production`.
    pub fn hide_unmistakable(&self, text: &mut String) {
        let is_unmistakable = |place: &Range<usize>| place.len() >= LONG_TEXT && !is_field_name(&text[place.clone()]);
        let places = self.0.read().places(text).filter(is_unmistakable).collect();
        hide_places(text, places);
    }

    pub fn hide_in(&self, diagnostic: &mut Diagnostic) {
        if self.is_empty() {
            return;
        }
        self.hide_in_message(&mut diagnostic.summary);
        self.hide_in_message(&mut diagnostic.detail);
        if let Some(hint) = &mut diagnostic.hint {
            self.hide_in_message(hint);
        }
        for value in &mut diagnostic.values {
            self.hide_in_message(&mut value.statement);
        }
        if let Some(address) = &mut diagnostic.address {
            self.hide_unmistakable(address);
        }
        // An edit with a part hidden would write nonsense into the configuration.
        let texts = self.0.read();
        diagnostic.fixes.retain(|fix| !fix.edits.iter().any(|edit| texts.occur_in(&edit.text)));
    }

    fn hide_in_message(&self, text: &mut String) {
        // A quoted text that was cut short may end in the start of a secret, which no search would find.
        while let Some(end) = text.find(CUT) {
            let opening_quote = text[..end].rmatch_indices('"').find(|(at, _)| !text[..*at].ends_with('\\'));
            let start = opening_quote.map_or(end, |(at, _)| at);
            text.replace_range(start..end + CUT.len(), "(a long text)");
        }
        self.hide(text);
    }
}

fn marked(texts: &Texts, value: &Value) -> Value {
    if !texts.shown_within(value) {
        return value.clone();
    }
    let rebuilt = value.with_children(value.children().iter().map(|child| marked(texts, child)).collect());
    if texts.shown_by(value) { rebuilt.with_marks(Marks::SENSITIVE) } else { rebuilt }
}

/// `places` are sorted by their starts. Those that overlap become one gap.
fn hide_places(text: &mut String, places: Vec<Range<usize>>) {
    let mut hidden = String::new();
    let mut done = 0;
    for place in places {
        if place.start >= done {
            hidden.push_str(&text[done..place.start]);
            hidden.push_str(HIDDEN);
        }
        done = done.max(place.end);
    }
    text.replace_range(..done, &hidden);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_texts_are_hidden_anywhere_and_short_ones_as_words() {
        let secrets = Secrets::default();
        for text in
            ["correct-horse", "horse-battery", "hunter2", "a<b&c>", "admin", "a host", "12", "line \"one\"\nline é\n"]
        {
            secrets.add_marked(&Value::from(text).with_marks(Marks::SENSITIVE));
        }
        for (text, expected) in [
            (r#"{"p":"a\u003cb\u0026c\u003e"}"#, r#"{"p":"?"}"#),
            ("xcorrect-horsey", "x?y"),
            ("é correct-horse-battery é", "é ? é"),
            ("admin:hunter2@a host 12", "admin:?@a host 12"),
            ("hunter2 hunter22 ahunter2 hunter2", "? hunter22 ahunter2 ?"),
            (r#"is "line \"one\"\nline é\n""#, r#"is "?\n""#),
        ] {
            let mut text = text.to_owned();
            secrets.hide(&mut text);
            assert_eq!(text.replace(HIDDEN, "?"), expected);
        }
    }

    fn secrets_of(text: &str) -> Secrets {
        let secrets = Secrets::default();
        secrets.add_marked(&Value::from(text).with_marks(Marks::SENSITIVE));
        secrets
    }

    #[test]
    fn a_text_is_hidden_as_jsonencode_writes_it() {
        let mut text = r#""correct\u003chorse\u2028battery""#.to_owned();
        secrets_of("correct<horse\u{2028}battery").hide(&mut text);
        assert_eq!(text, format!("\"{HIDDEN}\""));
    }

    #[test]
    fn marking_a_large_set_takes_linear_time() {
        let copies = (0..20_000).map(|number| format!("correct-horse-{number}").into()).collect();
        let value = Value::tuple(vec![Value::set(oxisol_value::Type::String, copies), "open".into()]);
        assert_eq!(format!("{:?}", secrets_of("correct-horse").mark(&value)), r#"[(sensitive), "open"]"#);
    }

    #[test]
    fn the_keys_of_a_sensitive_map_are_secrets_unless_they_are_field_names() {
        let fields = ["username", "connection_string", "serviceAccountName", "S3_BUCKET", "ipv4_address"];
        let passwords = ["hunter22", "correct-horse", "correcthorsebattery", "sk_live_51Habc9", "me@example.test"];
        let secrets = Secrets::default();
        let map = Value::object(fields.iter().chain(&passwords).map(|key| (*key, Value::from(true))));
        secrets.add_marked(&map.with_marks(Marks::SENSITIVE));
        for key in fields.iter().chain(&passwords) {
            assert_eq!(secrets.shown_by(&Value::from(*key)), passwords.contains(key), "{key}");
        }
    }

    #[test]
    fn an_address_keeps_what_may_be_a_secret_only_by_chance() {
        let secrets = Secrets::default();
        for text in ["production", "db-1", "correct-horse"] {
            secrets.add_text(text);
        }
        let mut address = r#"module.production.a.db-1["correct-horse"]"#.to_owned();
        secrets.hide_unmistakable(&mut address);
        assert_eq!(address, r#"module.production.a.db-1["(sensitive value)"]"#);
    }

    #[test]
    fn a_secret_is_found_in_an_attribute_that_is_packed_in_base64() {
        use std::io::Write;

        use base64::Engine;
        use oxisol_value::Type;

        use crate::Member;

        let document = "#!/bin/sh\necho correct-horse\n";
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(document.as_bytes()).unwrap();
        let block = BlockSchema::new(vec![
            Member::attribute("content", Type::String).required(),
            Member::attribute("rendered", Type::String).computed(),
        ]);
        for (bytes, is_secret) in
            [(encoder.finish().unwrap(), true), (document.into(), true), (b"another document".into(), false)]
        {
            let rendered = Value::from(base64::engine::general_purpose::STANDARD.encode(bytes));
            let content = Value::from("correct-horse").with_marks(Marks::SENSITIVE);
            let mut texts = Texts::default();
            texts.add_copied(&[&Value::object([("content", content), ("rendered", rendered.clone())])], &block);
            assert_eq!(texts.shown_by(&rendered), is_secret);
        }
    }
}
