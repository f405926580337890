//! Reads a plan back from its JSON, so that one that was made on a server is drawn as a local one is.
//!
//! The readers of single fields are lenient: what is missing or mistyped counts as empty.

mod plan;
mod schemas;

use oxisol_value::{Marks, Str, Type, Value, json};
use serde_json::Value as Json;

pub use self::plan::{address, plan};
pub use self::schemas::Catalog;

pub fn entries(json: &Json) -> impl Iterator<Item = (Str, &Json)> {
    json.as_object().into_iter().flatten().map(|(name, entry)| (name.into(), entry))
}

pub fn items(json: &Json) -> impl Iterator<Item = &Json> {
    json.as_array().into_iter().flatten()
}

pub fn text(json: &Json) -> Str {
    json.as_str().unwrap_or_default().into()
}

pub fn number(json: &Json) -> u64 {
    json.as_u64().unwrap_or_default()
}

pub fn ty(json: &Json) -> Type {
    json::decode_type(json.to_string()).unwrap_or(Type::Dynamic)
}

/// `unknown` and `sensitive` have the shape of `json`, with `true` where they apply.
pub fn value(json: &Json, unknown: &Json, sensitive: &Json, ty: &Type) -> Value {
    let elements = || {
        let part = |(index, element)| {
            let ty = if let Type::Tuple(types) = ty { types.get(index) } else { ty.element() };
            value(element, &unknown[index], &sensitive[index], ty.unwrap_or(&Type::Dynamic))
        };
        items(json).enumerate().map(part).collect()
    };
    let parts = || {
        entries(json).chain(entries(unknown)).map(|(name, _)| {
            let key = name.as_str();
            let ty = ty.attribute(&name).or(ty.element()).unwrap_or(&Type::Dynamic);
            (name.clone(), value(&json[key], &unknown[key], &sensitive[key], ty))
        })
    };
    let value = match (json, ty) {
        (_, Type::Dynamic) if unknown == true && sensitive.is_array() => Value::unknown(Type::list(Type::String)),
        (_, Type::Dynamic) if unknown == true && sensitive.is_object() => Value::unknown(Type::map(Type::String)),
        _ if unknown == true => Value::unknown(ty.clone()),
        (Json::Null, _) => Value::null(ty.clone()),
        (Json::Array(_), Type::List(element)) => Value::list((**element).clone(), elements()),
        (Json::Array(_), Type::Set(element)) => Value::set((**element).clone(), elements()),
        (Json::Array(_), _) => Value::tuple(elements()),
        (Json::Object(_), Type::Map(element)) => Value::map((**element).clone(), parts()),
        (Json::Object(_), _) => Value::object(parts()),
        _ => json::decode_plain(json.to_string()).unwrap_or(Value::NULL),
    };
    if sensitive == true { value.with_marks(Marks::SENSITIVE) } else { value }
}
