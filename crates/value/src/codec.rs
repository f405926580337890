//! What the JSON and MessagePack codecs have in common.

use crate::entries::sort_pairs;
use crate::types::same_names;
use crate::value::ContainerKind;
use crate::{ConvertError, ObjectType, Step, Str, Type, Value, convert, normalize};

/// Encodes at once, since values nearly always conform, and converts only if that fails.
pub(crate) fn encode_converting(
    out: &mut Vec<u8>,
    value: &Value,
    constraint: &Type,
    encode: impl Fn(&mut Vec<u8>, &Value, &Type) -> Result<(), ConvertError>,
) -> Result<(), ConvertError> {
    let start = out.len();
    encode(out, value, constraint).or_else(|_| {
        out.truncate(start);
        encode(out, &convert(value, constraint)?, constraint)
    })
}

impl Value {
    /// Checks the outermost layer against a constraint, without computing the value's type.
    pub(crate) fn check_shape(&self, constraint: &Type) -> Result<(), ConvertError> {
        let fits = match (self.as_container().map(|container| (container.kind, &container.names)), constraint) {
            (Some((ContainerKind::Object, Some(names))), Type::Object(object)) => same_names(names, object.names()),
            (Some((ContainerKind::Tuple, _)), Type::Tuple(types)) => types.len() == self.len(),
            _ => self.is_null() || !self.is_known() || self.ty().has_shape_of(constraint),
        };
        if fits { Ok(()) } else { Err(ConvertError::expected(constraint, &self.ty().friendly_name())) }
    }
}

impl Type {
    /// The type of a container's child.
    pub(crate) fn child(&self, position: usize) -> Option<&Type> {
        self.element().or_else(|| self.children().get(position))
    }
}

impl ConvertError {
    /// The same error, seen from `parent`. A path never enters a marked value, whose keys may be secret.
    pub(crate) fn within_child(self, parent: &Value, position: usize) -> ConvertError {
        match parent.as_container() {
            Some(container) if parent.marks().is_empty() => self.within(container.step(position)),
            // The keys and elements of a marked value must not show in a path.
            _ => self.without_path(),
        }
    }
}

pub(crate) fn assemble_map(constraint: &Type, entries: Vec<(Str, Value)>) -> Result<Value, ConvertError> {
    let (names, values) = sort_pairs(entries);
    Value::assemble(constraint, Some(names), values)
}

/// Collects the attributes of an object as a decoder meets them.
pub(crate) struct Attributes<'a> {
    object: &'a ObjectType,
    values: Vec<Option<Value>>,
    /// Most writers sort attributes, so the next one is usually here.
    next: usize,
}

impl<'a> Attributes<'a> {
    pub(crate) fn new(object: &'a ObjectType) -> Self {
        Attributes { object, values: vec![None; object.len()], next: 0 }
    }

    pub(crate) fn find(&self, name: &[u8]) -> Result<usize, ConvertError> {
        if self.object.names().get(self.next).is_some_and(|next| next.as_bytes() == name) {
            return Ok(self.next);
        }
        let name = String::from_utf8_lossy(name);
        self.object.position(&normalize(&name)).ok_or_else(|| ConvertError::unexpected_attribute(&name))
    }

    /// Decodes the attribute at a position that `find` gave.
    pub(crate) fn fill(
        &mut self,
        position: usize,
        decode: impl FnOnce(&Type) -> Result<Value, ConvertError>,
    ) -> Result<(), ConvertError> {
        let step = || Step::Attribute(self.object.names()[position].clone());
        self.values[position] = Some(decode(&self.object.types()[position]).map_err(|error| error.within(step()))?);
        self.next = position + 1;
        Ok(())
    }

    pub(crate) fn first_missing(&self) -> Option<&Str> {
        self.object.names().get(self.values.iter().position(Option::is_none)?)
    }

    /// The object, with nulls for missing attributes.
    pub(crate) fn finish(self, constraint: &Type) -> Result<Value, ConvertError> {
        let slots = self.values.into_iter().zip(self.object.types());
        let values = slots.map(|(value, ty)| value.unwrap_or_else(|| Value::null(ty.clone()))).collect();
        Value::assemble(constraint, Some(self.object.names().clone()), values)
    }
}
