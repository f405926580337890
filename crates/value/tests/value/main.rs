//! Expected results are Terraform's, except where a test says otherwise.

mod codecs;
mod conversion;
mod laws;
mod numbers;
mod values;

use oxisol_value::{Type, Value, convert, json};

/// A type from its JSON form, with single quotes for double ones.
fn ty(text: &str) -> Type {
    json::decode_type(text.replace('\'', "\"")).unwrap()
}

/// A value from plain JSON, with single quotes for double ones.
fn plain(text: &str) -> Value {
    json::decode_plain(text.replace('\'', "\"")).unwrap()
}

fn typed(text: &str, constraint: &str) -> Value {
    convert(&plain(text), &ty(constraint)).unwrap()
}

fn show(value: &Value) -> String {
    json::encode_plain(value).unwrap().replace('"', "'")
}
