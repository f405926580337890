//! Values to MessagePack.

use rmp::encode::{self as wire, ByteBuf};

use super::{IS_NULL, LOWER_BOUND, MAX_LENGTH, MIN_LENGTH, PREFIX, REFINED_UNKNOWN, UPPER_BOUND};
use crate::codec::encode_converting;
use crate::text::stable_prefix;
use crate::{ConvertError, Number, Refinements, Type, Value, View, json};

/// Go's decoder refuses larger refinements.
const LARGEST_REFINEMENTS: usize = 1024;
const LONGEST_PREFIX: usize = 256;

/// The value's encoding, converted to `constraint` first if it does not conform.
pub fn encode(value: &Value, constraint: &Type) -> Result<Vec<u8>, ConvertError> {
    let mut out = Vec::with_capacity(256);
    encode_converting(&mut out, value, constraint, |out, value, constraint| {
        let mut buffer = ByteBuf::from_vec(std::mem::take(out));
        let result = write_part(&mut buffer, value, Some(constraint));
        *out = buffer.into_vec();
        result
    })?;
    Ok(out)
}

fn write_part(out: &mut ByteBuf, value: &Value, constraint: Option<&Type>) -> Result<(), ConvertError> {
    match constraint {
        Some(Type::Dynamic) if !value.ty().is_dynamic() => {
            let Ok(_) = wire::write_array_len(out, 2);
            let Ok(()) = wire::write_bin(out, json::encode_type(value.ty()).as_bytes());
            return write_part(out, value, None);
        }
        Some(constraint) => value.check_shape(constraint)?,
        None => {}
    }
    match value.view() {
        View::Null => {
            let Ok(()) = wire::write_nil(out);
        }
        View::Unknown => {
            // Refinements describe the value's own type, and mean nothing for another.
            let fits = constraint.is_none_or(|constraint| value.ty().has_shape_of(constraint));
            match value.refinements() {
                Some(refinements) if fits => write_unknown(out, refinements),
                _ => write_unknown(out, &Refinements::NONE),
            }
        }
        View::Bool(value) => {
            let Ok(()) = wire::write_bool(out, value);
        }
        View::Number(number) => write_number(out, number),
        View::String(text) => {
            let Ok(()) = wire::write_str(out, text);
        }
        _ => {
            let names = value.entries().map(|entries| entries.names());
            let write_length = if names.is_some() { wire::write_map_len } else { wire::write_array_len };
            let Ok(_) = write_length(out, u32::try_from(value.len()).map_err(ConvertError::new)?);
            for (position, child) in value.children().iter().enumerate() {
                if let Some(names) = names {
                    let Ok(()) = wire::write_str(out, &names[position]);
                }
                write_part(out, child, constraint.and_then(|constraint| constraint.child(position)))
                    .map_err(|error| error.within_child(value, position))?;
            }
        }
    }
    Ok(())
}

/// An integer or a float if that is exact, else decimal text.
fn write_number(out: &mut ByteBuf, number: &Number) {
    if let Some(integer) = number.to_i64() {
        let Ok(_) = wire::write_sint(out, integer);
        return;
    }
    let float = number.to_f64();
    let is_exact = !number.is_integer() && Number::from_f64(float).is_some_and(|back| back.compare(number).is_eq());
    let Ok(()) = if is_exact { wire::write_f64(out, float) } else { wire::write_str(out, &number.to_string()) };
}

fn write_unknown(out: &mut ByteBuf, refinements: &Refinements) {
    match refinement_payload(refinements).filter(|payload| payload.len() <= LARGEST_REFINEMENTS) {
        Some(payload) => {
            let Ok(_) = wire::write_ext_meta(out, payload.len() as u32, REFINED_UNKNOWN);
            out.as_mut_vec().extend(payload);
        }
        None => out.as_mut_vec().extend([rmp::Marker::FixExt1.to_u8(), 0, 0]),
    }
}

fn refinement_payload(refinements: &Refinements) -> Option<Vec<u8>> {
    let mut entries: Vec<(i64, Value)> = Vec::new();
    if refinements.not_null {
        entries.push((IS_NULL, false.into()));
    }
    if let Some(prefix) = &refinements.prefix {
        if prefix.len() <= LONGEST_PREFIX {
            entries.push((PREFIX, prefix.into()));
        } else {
            let shortened = &prefix[..prefix.floor_char_boundary(LONGEST_PREFIX - 1)];
            entries.push((PREFIX, stable_prefix(shortened).into()));
        }
    }
    for (key, bound) in [(LOWER_BOUND, &refinements.lower), (UPPER_BOUND, &refinements.upper)] {
        if let Some(bound) = bound {
            entries.push((key, Value::tuple(vec![bound.value.clone().into(), bound.inclusive.into()])));
        }
    }
    if refinements.min_length > 0 {
        entries.push((MIN_LENGTH, refinements.min_length.into()));
    }
    if let Some(length) = refinements.max_length {
        entries.push((MAX_LENGTH, length.into()));
    }
    if entries.is_empty() {
        return None;
    }
    let mut payload = ByteBuf::new();
    let Ok(_) = wire::write_map_len(&mut payload, entries.len() as u32);
    for (key, value) in entries {
        let Ok(_) = wire::write_sint(&mut payload, key);
        write_part(&mut payload, &value, None).ok()?;
    }
    Some(payload.into_vec())
}
