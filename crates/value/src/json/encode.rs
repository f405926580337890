//! Values to JSON.

use super::write_type;
use crate::codec::encode_converting;
use crate::{ConvertError, Type, Value, View};

/// The value as typed JSON, converted to `constraint` first if it does not conform.
pub fn encode(value: &Value, constraint: &Type) -> Result<String, ConvertError> {
    let mut out = Vec::with_capacity(128);
    write(&mut out, value, constraint)?;
    String::from_utf8(out).map_err(ConvertError::new)
}

/// The value as plain JSON.
pub fn encode_plain(value: &Value) -> Result<String, ConvertError> {
    encode_plain_start(value, usize::MAX)
}

/// As [`encode_plain`], but a result of over `most_bytes` may be unfinished. Shared parts can make a small value endless.
pub fn encode_plain_start(value: &Value, most_bytes: usize) -> Result<String, ConvertError> {
    let mut out = Vec::with_capacity(128);
    write_part(&mut out, value, None, most_bytes)?;
    String::from_utf8(out).map_err(ConvertError::new)
}

/// Appends what [`encode`] returns.
pub fn write(out: &mut Vec<u8>, value: &Value, constraint: &Type) -> Result<(), ConvertError> {
    encode_converting(out, value, constraint, |out, value, constraint| {
        write_part(out, value, Some(constraint), usize::MAX)
    })
}

fn write_part(
    out: &mut Vec<u8>,
    value: &Value,
    constraint: Option<&Type>,
    most_bytes: usize,
) -> Result<(), ConvertError> {
    match constraint {
        Some(Type::Dynamic) if !value.ty().is_dynamic() => {
            out.extend_from_slice(br#"{"value":"#);
            write_part(out, value, None, most_bytes)?;
            out.extend_from_slice(br#","type":"#);
            write_type(out, value.ty());
            out.push(b'}');
            return Ok(());
        }
        Some(constraint) => value.check_shape(constraint)?,
        None => {}
    }
    match value.view() {
        View::Null => out.extend_from_slice(b"null"),
        View::Unknown => return Err(ConvertError::new("JSON cannot hold a value that is not known yet")),
        View::Bool(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
        View::Number(number) if number.is_infinite() => return Err(ConvertError::new("JSON cannot hold infinity")),
        View::Number(number) => out.extend_from_slice(number.to_string().as_bytes()),
        View::String(text) => write_string(out, text),
        _ => {
            let names = value.entries().map(|entries| entries.names());
            out.push(if names.is_some() { b'{' } else { b'[' });
            for (position, child) in value.children().iter().enumerate() {
                if out.len() > most_bytes {
                    break;
                }
                if position > 0 {
                    out.push(b',');
                }
                if let Some(names) = names {
                    write_string(out, &names[position]);
                    out.push(b':');
                }
                write_part(out, child, constraint.and_then(|constraint| constraint.child(position)), most_bytes)
                    .map_err(|error| error.within_child(value, position))?;
            }
            out.push(if names.is_some() { b'}' } else { b']' });
        }
    }
    Ok(())
}

/// Bytes that may start something to escape. 0xE2 starts U+2028 and U+2029.
const IS_SPECIAL: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0;
    while byte < 256 {
        table[byte] = matches!(byte as u8, ..0x20 | b'"' | b'\\' | b'<' | b'>' | b'&' | 0xe2);
        byte += 1;
    }
    table
};

/// Appends a quoted string, escaping `<`, `>`, `&`, U+2028 and U+2029 as Go does.
pub fn write_string(out: &mut Vec<u8>, text: &str) {
    out.reserve(text.len() + 2);
    out.push(b'"');
    let mut rest = text;
    while let Some(position) = rest.bytes().position(|byte| IS_SPECIAL[usize::from(byte)]) {
        let (plain, special) = rest.split_at(position);
        out.extend_from_slice(plain.as_bytes());
        let mut characters = special.chars();
        match characters.next().unwrap_or_default() {
            '"' => out.extend_from_slice(b"\\\""),
            '\\' => out.extend_from_slice(b"\\\\"),
            '\n' => out.extend_from_slice(b"\\n"),
            '\r' => out.extend_from_slice(b"\\r"),
            '\t' => out.extend_from_slice(b"\\t"),
            '\x08' => out.extend_from_slice(b"\\b"),
            '\x0c' => out.extend_from_slice(b"\\f"),
            escaped @ (..='\x7f' | '\u{2028}' | '\u{2029}') => {
                out.extend_from_slice(b"\\u");
                out.extend([12, 8, 4, 0].map(|shift| b"0123456789abcdef"[escaped as usize >> shift & 0xf]));
            }
            other => out.extend_from_slice(other.encode_utf8(&mut [0; 4]).as_bytes()),
        }
        rest = characters.as_str();
    }
    out.extend_from_slice(rest.as_bytes());
    out.push(b'"');
}

/// What [`write_string`] puts between the quotes.
pub fn escape(text: &str) -> String {
    let mut quoted = Vec::new();
    write_string(&mut quoted, text);
    String::from_utf8_lossy(&quoted[1..quoted.len() - 1]).into_owned()
}
