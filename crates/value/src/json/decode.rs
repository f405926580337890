//! JSON to values.

use super::reader::{Reader, Result, Token, read_document};
use super::types::read_shared_type;
use crate::codec::{Attributes, assemble_map};
use crate::{ConvertError, Number, Step, Str, Type, Value, convert};

/// Reads typed JSON. Missing attributes are null; attributes that `constraint` lacks are an error.
pub fn decode(json: impl AsRef<[u8]>, constraint: &Type) -> Result<Value> {
    read_document(json.as_ref(), |reader| read_typed(reader, constraint, Extra::Refuse))
}

/// Like [`decode`], but drops attributes that `constraint` lacks, such as those that a provider has removed.
pub fn decode_ignoring_extra(json: impl AsRef<[u8]>, constraint: &Type) -> Result<Value> {
    read_document(json.as_ref(), |reader| read_typed(reader, constraint, Extra::Ignore))
}

/// Reads plain JSON, with exact numbers. The last of a repeated name wins, if its values have one type.
pub fn decode_plain(json: impl AsRef<[u8]>) -> Result<Value> {
    read_document(json.as_ref(), read_plain)
}

#[derive(Clone, Copy, PartialEq)]
enum Extra {
    Refuse,
    Ignore,
}

fn number(text: &str) -> Result<Value> {
    Number::parse(text).map(Value::from).map_err(ConvertError::of_number)
}

fn read_plain(reader: &mut Reader) -> Result<Value> {
    Ok(match reader.token()? {
        Token::Null => Value::NULL,
        Token::Bool(value) => value.into(),
        Token::Number(text) => number(text)?,
        Token::String(text) => (*text).into(),
        Token::Array => Value::tuple(reader.elements(|reader, _| read_plain(reader))?),
        Token::Object => {
            let mut members = Vec::new();
            reader.members(|reader, name| read_plain(reader).map(|value| members.push((Str::from(name), value))))?;
            members.sort_by(|left, right| left.0.cmp(&right.0));
            if members.array_windows().any(|[left, right]| left.0 == right.0 && left.1.ty() != right.1.ty()) {
                return Err(reader.expected("an object that does not repeat a name with another type of value"));
            }
            Value::object(members)
        }
    })
}

fn read_typed(reader: &mut Reader, constraint: &Type, extra: Extra) -> Result<Value> {
    match (reader.token()?, constraint) {
        (Token::Null, _) => Ok(Value::null(constraint.clone())),
        (Token::Object, Type::Dynamic) => read_wrapper(reader, extra),
        (_, Type::Dynamic) => Err(reader.expected(r#"an object with "value" and "type""#)),
        (Token::String(text), Type::String) => Ok((*text).into()),
        (Token::Number(text), Type::String) => Ok(text.into()),
        (Token::String(text), _) => convert(&(*text).into(), constraint),
        (Token::Number(text), _) => convert(&number(text)?, constraint),
        (Token::Bool(value), _) => convert(&value.into(), constraint),
        (Token::Array, Type::List(_) | Type::Set(_) | Type::Tuple(_)) => read_sequence(reader, constraint, extra),
        (Token::Object, Type::Map(element)) => {
            let mut entries = Vec::new();
            // The keys may be secret, and marks are not known yet, so the error's path leaves them out.
            reader
                .members(|reader, key| {
                    read_typed(reader, element, extra).map(|value| entries.push((key.into(), value)))
                })
                .map_err(|error| error.within(Step::Index(Value::dynamic())))?;
            assemble_map(constraint, entries)
        }
        (Token::Object, Type::Object(object)) => {
            let mut attributes = Attributes::new(object);
            reader.members(|reader, name| match attributes.find(name.as_bytes()) {
                Ok(position) => attributes.fill(position, |ty| read_typed(reader, ty, extra)),
                Err(_) if extra == Extra::Ignore => reader.skip_value().map(drop),
                Err(error) => Err(error),
            })?;
            attributes.finish(constraint)
        }
        (Token::Array, _) => Err(ConvertError::expected(constraint, "a JSON array")),
        (Token::Object, _) => Err(ConvertError::expected(constraint, "a JSON object")),
    }
}

fn read_sequence(reader: &mut Reader, constraint: &Type, extra: Extra) -> Result<Value> {
    let values = reader.elements(|reader, position| match constraint.child(position) {
        Some(ty) => read_typed(reader, ty, extra).map_err(|error| error.within(Step::Index(position.into()))),
        None => reader.skip_value().map(|_| Value::NULL),
    })?;
    match constraint {
        Type::Tuple(types) if types.len() != values.len() => Err(ConvertError::tuple_length(types.len(), values.len())),
        _ => Value::assemble(constraint, None, values),
    }
}

/// The type usually follows the value, so the value is skipped first and read afterwards.
fn read_wrapper(reader: &mut Reader, extra: Extra) -> Result<Value> {
    let mut at_value = None;
    let mut ty = None;
    reader.members(|reader, name| match name {
        "type" => read_shared_type(reader).map(|read| ty = Some(read)),
        "value" => {
            at_value = Some(reader.clone());
            reader.skip_value().map(drop)
        }
        _ => Err(reader.expected(r#"only "value" and "type""#)),
    })?;
    let (mut at_value, ty) = at_value.zip(ty).ok_or_else(|| reader.expected(r#"both "value" and "type""#))?;
    read_typed(&mut at_value, &ty, extra)
}
