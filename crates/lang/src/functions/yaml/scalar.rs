//! What a scalar stands for, by its text, style and tag.

use libyaml_safer::ScalarStyle;
use oxisol_value::{Number, Type, Value, convert};

use super::super::encodings::from_base64;
use super::super::timestamp::{Syntax, Timestamp};

pub(super) const STANDARD_TAG: &str = "tag:yaml.org,2002:";
pub(super) const UNSUPPORTED_TAG: &str = "has a tag that is not one of YAML's standard ones for it";

pub(super) fn resolve(text: &str, style: ScalarStyle, tag: Option<&str>) -> Result<Value, &'static str> {
    let tag = tag.map(|tag| tag.strip_prefix(STANDARD_TAG).ok_or(UNSUPPORTED_TAG)).transpose()?;
    match tag {
        Some("str") => return Ok(text.into()),
        Some("binary") => return from_base64(text).map(|_| text.into()).ok_or("is not Base64"),
        None | Some("bool" | "int" | "float" | "null" | "timestamp") => {}
        Some(_) => return Err(UNSUPPORTED_TAG),
    }
    match (style, tag) {
        (ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted, _) => Ok(text.into()),
        // A block is a string, but Terraform first reads it like any other scalar.
        (ScalarStyle::Literal | ScalarStyle::Folded, None) => {
            convert(&unquoted(text, None)?, &Type::String).map_err(|_| "is not text")
        }
        _ => unquoted(text, tag),
    }
}

fn unquoted(text: &str, tag: Option<&str>) -> Result<Value, &'static str> {
    const MISMATCH: &str = "is not what its tag says";
    const OUT_OF_RANGE: &str = "is a number out of range";
    match text {
        "" | "~" | "null" | "Null" | "NULL" => return Ok(Value::NULL),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => return Ok(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => return Ok(false.into()),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => return Ok(Number::INFINITY.into()),
        "-.inf" | "-.Inf" | "-.INF" => return Ok(Number::NEGATIVE_INFINITY.into()),
        ".nan" | ".NaN" | ".NAN" => return Err("is NaN, which is not a number here"),
        _ => {}
    }
    if matches!(tag, None | Some("timestamp"))
        && let Some(time) = Timestamp::parse(text, Syntax::Yaml)
    {
        return Ok(time.to_string().into());
    }
    if is_number(text) {
        return number(text).ok_or(OUT_OF_RANGE);
    }
    match tag {
        None => Ok(text.into()),
        Some("null") => Ok(Value::NULL),
        Some("int" | "float") => number(&text.replace('_', "")).ok_or(MISMATCH),
        Some(_) => Err(MISMATCH),
    }
}

/// Whether the text has the form of a number in YAML 1.2's core schema.
fn is_number(text: &str) -> bool {
    let all_digits = |digits: &str, radix| !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix));
    match text.split_at_checked(2) {
        Some(("0x", digits)) => all_digits(digits, 16),
        Some(("0o", digits)) => all_digits(digits, 8),
        _ => text.bytes().all(|byte| b"0123456789+-.eE".contains(&byte)) && text.parse::<f64>().is_ok(),
    }
}

fn number(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let size = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => u64::from_str_radix(digits, 16),
        Some(("0o" | "0O", digits)) => u64::from_str_radix(digits, 8),
        Some(("0b" | "0B", digits)) => u64::from_str_radix(digits, 2),
        _ => return Number::parse(text).ok().map(Value::from),
    };
    let size = Number::from(size.ok()?);
    Some(if text.starts_with('-') { size.negate() } else { size }.into())
}
