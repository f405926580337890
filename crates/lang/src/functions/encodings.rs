//! Functions that write values as text in some format, and read them back.

use std::io::Read;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use oxisol_value::{Refinements, Type, Value, json};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::charsets::Charset;
use super::error::{FunctionError, MOST_BYTES, Result, check_bytes};
use super::function::{ANY, Call, Function, STRING, any, string};
use super::{csv, gzip, yaml};

pub(super) const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));
const ESCAPED_IN_QUERIES: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("base64decode", "The text that Base64 stands for.", &[string("str")], &STRING, |call| {
        decoded_text(base64_argument(call)?)
    }),
    Function::new("base64encode", "A string in Base64.", &[string("str")], &STRING, |call| {
        to_base64(call.text(0).as_bytes())
    }),
    Function::new("base64gunzip", "Decodes Base64 and decompresses it.", &[string("str")], &STRING, base64gunzip),
    Function::new("base64gzip", "Compresses a string and encodes it in Base64.", &[string("str")], &STRING, |call| {
        to_base64(&gzip::compress(call.text(0).as_bytes()))
    }),
    Function::new("csvdecode", "An object for each row of CSV after the header.", &[string("str")], &ANY, |call| {
        csv::decode(call.text(0))
    }),
    Function::new("jsondecode", "The value that JSON stands for.", &[string("str")], &ANY, jsondecode)
        .inferring(json_type)
        .maybe_null(),
    Function::new("jsonencode", "A value as JSON.", &[any("val").or_null().or_unknown()], &STRING, jsonencode),
    Function::new(
        "textdecodebase64",
        "Decodes Base64 and reads it in a character encoding.",
        &[string("source"), string("encoding")],
        &STRING,
        |call| {
            let undefined = || FunctionError::at(0, "it holds bytes that mean nothing in that encoding");
            Ok(charset(call)?.decode(&base64_argument(call)?).ok_or_else(undefined)?.into())
        },
    ),
    Function::new(
        "textencodebase64",
        "Writes a string in a character encoding, and that in Base64.",
        &[string("string"), string("encoding")],
        &STRING,
        |call| {
            let missing = || FunctionError::at(0, "it holds characters that the encoding lacks");
            to_base64(&charset(call)?.encode(call.text(0)).ok_or_else(missing)?)
        },
    ),
    Function::new("urldecode", "Undoes the escapes of a URL's query.", &[string("str")], &STRING, urldecode),
    Function::new("urlencode", "A string escaped for a URL's query.", &[string("str")], &STRING, |call| {
        Ok(utf8_percent_encode(call.text(0), ESCAPED_IN_QUERIES).to_string().replace("%20", "+").into())
    }),
    Function::new("yamldecode", "The value that YAML stands for.", &[string("src")], &ANY, |call| {
        yaml::decode(call.text(0))
    })
    .maybe_null(),
    Function::new("yamlencode", "A value as YAML.", &[any("value").or_null()], &STRING, |call| {
        Ok(if call.is_wholly_known() { yaml::encode(&call[0])?.into() } else { Value::unknown(Type::String) })
    })
    .maybe_null(),
];

pub(super) fn to_base64(bytes: &[u8]) -> Result {
    check_bytes(bytes.len() / 3 * 4)?;
    Ok(BASE64.encode(bytes).into())
}

/// Line breaks are skipped.
pub(super) fn from_base64(text: &str) -> Option<Vec<u8>> {
    BASE64.decode(text.replace(['\r', '\n'], "")).ok()
}

pub(super) fn base64_argument(call: &Call) -> Result<Vec<u8>> {
    from_base64(call.text(0)).ok_or_else(|| FunctionError::at(0, "it is not standard Base64 with padding"))
}

pub(super) fn decoded_text(bytes: Vec<u8>) -> Result {
    let binary = |_| FunctionError::at(0, "it decodes to bytes that are not UTF-8 text, which a string cannot hold");
    Ok(String::from_utf8(bytes).map_err(binary)?.into())
}

fn base64gunzip(call: &Call) -> Result {
    let compressed = base64_argument(call)?;
    let mut bytes = Vec::new();
    let mut reader = flate2::read::MultiGzDecoder::new(&compressed[..]).take(MOST_BYTES as u64 + 1);
    reader.read_to_end(&mut bytes).map_err(|error| FunctionError::at(0, format!("it is not gzip data: {error}")))?;
    check_bytes(bytes.len())?;
    decoded_text(bytes)
}

fn charset(call: &Call) -> Result<Charset> {
    Charset::named(call.text(1)).ok_or_else(|| {
        FunctionError::at(1, "it is not the IANA name of a supported encoding, such as UTF-16LE or windows-1252")
    })
}

fn urldecode(call: &Call) -> Result {
    let is_escape = |after: &str| after.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    if !call.text(0).split('%').skip(1).all(is_escape) {
        return Err(FunctionError::at(0, "each % must be followed by two hexadecimal digits"));
    }
    decoded_text(percent_decode_str(&call.text(0).replace('+', " ")).collect())
}

pub(super) fn to_json(position: usize, value: &Value) -> Result<String> {
    let text = json::encode_plain_start(value, MOST_BYTES)
        .map_err(|error| FunctionError::at(position, &error.message).or_revealing(error.to_string()))?;
    check_bytes(text.len()).map(|()| text)
}

fn jsonencode(call: &Call) -> Result {
    if call.is_wholly_known() {
        return Ok(to_json(0, &call[0])?.into());
    }
    let opening = match call[0].ty() {
        _ if !call[0].is_definitely_not_null() => None,
        Type::String => Some("\""),
        Type::Map(_) | Type::Object(_) => Some("{"),
        Type::List(_) | Type::Set(_) | Type::Tuple(_) => Some("["),
        _ => None,
    };
    Ok(Value::unknown(Type::String).refine(Refinements { prefix: opening.map(Into::into), ..Refinements::NONE }))
}

fn jsondecode(call: &Call) -> Result {
    // Terraform refuses it, and a `try` may rest on that.
    if call.text(0).starts_with('\u{feff}') {
        let problem = r#"it starts with a byte order mark; save it without one, or use trimprefix(TEXT, "\ufeff")"#;
        return Err(FunctionError::at(0, problem));
    }
    json::decode_plain(call.text(0)).map_err(|error| {
        if error.is_past_limit() {
            FunctionError::past_limit(error.message)
        } else {
            FunctionError::at(0, "it is not valid JSON").or_revealing(error.to_string())
        }
    })
}

/// What the known start of an unknown document tells of its type.
fn json_type(call: &Call) -> Result<Type> {
    match call[0].range().prefix.unwrap_or_default().trim_start().chars().next() {
        None | Some('{' | '[' | 'n') => Ok(Type::Dynamic),
        Some('"') => Ok(Type::String),
        Some('t' | 'f') => Ok(Type::Bool),
        Some('-' | '.' | '0'..='9') => Ok(Type::Number),
        Some(_) => Err(FunctionError::at(0, "it does not start as JSON does")),
    }
}
