//! Finds the sensitive arguments that a provider has repeated in the computed attributes of the same object.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::GzDecoder;
use oxisol_value::{Value, View};

use super::texts::{LONG_TEXT, Texts};
use crate::{BlockSchema, Member};

/// How much of a compressed attribute is searched. Clouds allow far less than this for an instance's user data.
const MOST_UNPACKED_BYTES: u64 = 4 << 20;

impl Texts {
    /// Adds the sensitive texts that these versions of one object repeat openly. Adding all would hide each id that is
    /// also stored in a secret parameter.
    pub(super) fn add_copied(&mut self, versions: &[&Value], block: &BlockSchema) {
        if !versions.iter().any(|version| version.deep_marks().is_sensitive()) {
            return;
        }
        for store in versions.iter().filter_map(|version| version.get("store")) {
            if let Some(output) = secret_store_output(store) {
                self.add_all(output);
            }
        }
        let mut given = Texts::default();
        for member in block.members() {
            for original in originals(member, versions) {
                self.add_marked(original);
            }
            // What only the schema calls sensitive is often a region or a name, which computed attributes hold anyway.
            if !member.sensitive {
                for value in attribute(member, versions) {
                    given.add_marked(value);
                }
            }
        }
        if given.is_empty() {
            return;
        }
        for member in block.members().iter().filter(|member| member.computed) {
            for value in attribute(member, versions) {
                self.add_embedded(value, &given);
            }
        }
    }

    /// Adds those of the `given` secrets that the unmarked parts of `value` hold.
    fn add_embedded(&mut self, value: &Value, given: &Texts) {
        if !value.marks().is_empty() {
            return;
        }
        if let Some(text) = value.as_str() {
            self.add_found(text, given);
            // `cloudinit_config` packs its result in this way by default, and anybody can unpack it.
            if unpacked(text).is_some_and(|contents| given.occur_in(&contents)) {
                self.add(text);
            }
        }
        for key in value.entries().unwrap_or_default().names().iter() {
            self.add_found(key, given);
        }
        for child in value.children() {
            self.add_embedded(child, given);
        }
    }

    fn add_found(&mut self, text: &str, given: &Texts) {
        if given.contains(text) {
            self.add(text);
        }
        for place in given.places(text) {
            if place.len() >= LONG_TEXT {
                self.add(&text[place]);
            }
        }
    }
}

/// The text that `text` holds in Base64, compressed with gzip or not.
fn unpacked(text: &str) -> Option<String> {
    const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
    let mut bytes = STANDARD.decode(text).ok()?;
    if bytes.starts_with(&GZIP_MAGIC) {
        let compressed = std::mem::take(&mut bytes);
        GzDecoder::new(&compressed[..]).take(MOST_UNPACKED_BYTES).read_to_end(&mut bytes).ok()?;
    }
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

impl Member {
    /// Whether this attribute repeats, in some version of an object, another that is sensitive as a whole.
    pub fn is_copy_of_secret(&self, versions: &[&Value]) -> bool {
        (self.name == "output" && versions.iter().any(|version| secret_store_output(version).is_some()))
            || originals(self, versions).iter().any(|original| original.marks().is_sensitive())
    }
}

/// The `output` of a `store` block of `terraform_data`, if it was copied from a secret. The `input` is write-only, so
/// only its mark is left to show that.
fn secret_store_output(store: &Value) -> Option<&Value> {
    let is_secret = store.get("input")?.marks().is_sensitive() && store.get("sensitive_output").is_some();
    if is_secret { store.get("output") } else { None }
}

fn attribute<'a>(member: &'a Member, versions: &'a [&'a Value]) -> impl Iterator<Item = &'a Value> {
    versions.iter().filter_map(|version| version.get(&member.name))
}

/// The attributes with sensitive parts that `member` repeats without those marks.
fn originals<'a>(member: &'a Member, versions: &'a [&'a Value]) -> Vec<&'a Value> {
    let mut found = Vec::new();
    if !member.computed {
        return found;
    }
    for copy in attribute(member, versions) {
        if copy.marks().is_sensitive() || is_often_equal_by_chance(member, copy) {
            continue;
        }
        for (name, sibling) in versions.iter().filter_map(|version| version.entries()).flatten() {
            let has_secret = *name != member.name && sibling.deep_marks().is_sensitive();
            if has_secret && sibling.eq_unmarked(copy) && sibling != copy {
                found.push(sibling);
            }
        }
    }
    found
}

/// Typed flags and counts are, and so is anything empty.
fn is_often_equal_by_chance(member: &Member, value: &Value) -> bool {
    match value.view() {
        View::Null | View::Unknown => true,
        View::Bool(_) | View::Number(_) => !member.ty.is_dynamic(),
        View::String(text) => text.is_empty(),
        _ => value.is_empty(),
    }
}
