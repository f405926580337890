//! Types as JSON, such as `["list","string"]`.

use std::cell::RefCell;
use std::collections::VecDeque;

use super::reader::{Reader, Result, read_document};
use super::write_string;
use crate::{Str, Type};

pub fn encode_type(ty: &Type) -> String {
    let mut out = Vec::new();
    write_type(&mut out, ty);
    String::from_utf8_lossy(&out).into_owned()
}

/// Appends what [`encode_type`] returns.
pub fn write_type(out: &mut Vec<u8>, ty: &Type) {
    out.extend_from_slice(match ty {
        Type::Dynamic => br#""dynamic""#,
        Type::Bool => br#""bool""#,
        Type::Number => br#""number""#,
        Type::String => br#""string""#,
        Type::List(_) => br#"["list","#,
        Type::Set(_) => br#"["set","#,
        Type::Map(_) => br#"["map","#,
        Type::Tuple(_) => br#"["tuple","#,
        Type::Object(_) => br#"["object","#,
    });
    match ty {
        Type::Dynamic | Type::Bool | Type::Number | Type::String => return,
        Type::List(element) | Type::Set(element) | Type::Map(element) => write_type(out, element),
        Type::Tuple(elements) => write_all(out, *b"[]", elements.iter(), write_type),
        Type::Object(object) => {
            write_all(out, *b"{}", object.iter(), |out, (name, ty)| {
                write_string(out, name);
                out.push(b':');
                write_type(out, ty);
            });
            let positions = (0..object.len()).filter(|position| object.is_optional_at(*position));
            let mut optional = positions.map(|position| object.names()[position].as_str()).peekable();
            if optional.peek().is_some() {
                out.push(b',');
                write_all(out, *b"[]", optional, write_string);
            }
        }
    }
    out.push(b']');
}

fn write_all<T>(out: &mut Vec<u8>, brackets: [u8; 2], items: impl Iterator<Item = T>, write: impl Fn(&mut Vec<u8>, T)) {
    out.push(brackets[0]);
    for (position, item) in items.enumerate() {
        if position > 0 {
            out.push(b',');
        }
        write(out, item);
    }
    out.push(brackets[1]);
}

pub fn decode_type(json: impl AsRef<[u8]>) -> Result<Type> {
    read_document(json.as_ref(), read_shared_type)
}

/// The values of a state or of a provider's answers repeat a few types many times. Those read lately are shared, and
/// with them the attribute names of all their values.
pub(super) fn read_shared_type(reader: &mut Reader) -> Result<Type> {
    const MOST_KEPT: usize = 16;
    thread_local!(static RECENT: RefCell<VecDeque<(Box<[u8]>, Type)>> = const { RefCell::new(VecDeque::new()) });
    if reader.peek() != Some(b'[') {
        return read_type(reader);
    }
    RECENT.with_borrow_mut(|recent| {
        if let Some((_, ty)) = recent.iter().find(|(text, _)| reader.take(text)) {
            return Ok(ty.clone());
        }
        let start = reader.rest();
        let ty = read_type(reader)?;
        recent.truncate(MOST_KEPT - 1);
        recent.push_front((start[..start.len() - reader.rest().len()].into(), ty.clone()));
        Ok(ty)
    })
}

fn read_type(reader: &mut Reader) -> Result<Type> {
    if !reader.accept(b'[') {
        return match &*reader.string()? {
            "dynamic" => Ok(Type::Dynamic),
            "bool" => Ok(Type::Bool),
            "number" => Ok(Type::Number),
            "string" => Ok(Type::String),
            _ => Err(reader.expected("the name of a type")),
        };
    }
    let kind = reader.string()?;
    reader.require(b',')?;
    let ty = match &*kind {
        "list" => Type::list(reader.nested(read_type)?),
        "set" => Type::set(reader.nested(read_type)?),
        "map" => Type::map(reader.nested(read_type)?),
        // Go writes some empty slices and maps as null.
        "tuple" if reader.accept_null() => Type::tuple([]),
        "object" if reader.accept_null() => Type::empty_object(),
        "tuple" => {
            reader.require(b'[')?;
            Type::tuple(reader.elements(|reader, _| read_type(reader))?)
        }
        "object" => read_object_type(reader)?,
        _ => return Err(reader.expected("list, set, map, tuple or object")),
    };
    reader.require(b']')?;
    Ok(ty)
}

fn read_object_type(reader: &mut Reader) -> Result<Type> {
    let mut attributes = Vec::new();
    reader.require(b'{')?;
    reader.members(|reader, name| read_type(reader).map(|ty| attributes.push((Str::from(name), ty))))?;
    if !reader.accept(b',') {
        return Ok(Type::object(attributes));
    }
    reader.require(b'[')?;
    let optional: foldhash::HashSet<_> = reader.elements(|reader, _| reader.string())?.into_iter().collect();
    Ok(Type::object_with_optional(attributes.into_iter().map(|(name, ty)| {
        let is_optional = optional.contains(name.as_str());
        (name, ty, is_optional)
    })))
}
