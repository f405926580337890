//! Functions on dates and times.

use oxisol_value::{Type, Value};

use super::error::{FunctionError, Result};
use super::function::{Call, Function, NUMBER, STRING, string};
use super::timestamp::{Syntax, Timestamp};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new(
        "formatdate",
        "Writes a timestamp in another form.",
        &[string("format"), string("time")],
        &STRING,
        formatdate,
    ),
    Function::new("plantimestamp", "The time at which the plan was made.", &[], &STRING, |call| {
        Ok(call.environment.plan_timestamp.as_ref().map_or_else(|| Value::unknown(Type::String), Value::from))
    })
    .maybe_null(),
    Function::new(
        "timeadd",
        "A timestamp moved by a duration.",
        &[string("timestamp"), string("duration")],
        &STRING,
        timeadd,
    )
    .maybe_null(),
    Function::new(
        "timecmp",
        "-1, 0 or 1 as one timestamp is before, at or after another.",
        &[string("timestamp_a"), string("timestamp_b")],
        &NUMBER,
        |call| {
            let instant = |position| timestamp(call, position, Syntax::Lenient).map(Timestamp::instant);
            Ok((instant(0)?.cmp(&instant(1)?) as i32).into())
        },
    ),
    Function::new("timestamp", "The time now, which a plan does not know.", &[], &STRING, |call| {
        Ok(if call.environment.runs_impure { current_timestamp().into() } else { Value::unknown(Type::String) })
    }),
];

/// The time now, as `timestamp()` gives it.
pub fn current_timestamp() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

fn timestamp(call: &Call, position: usize, syntax: Syntax) -> Result<Timestamp> {
    const WRONG: &str = "is not an RFC 3339 timestamp, such as 2030-01-31T08:00:00Z";
    let text = call.text(position);
    Timestamp::parse(text, syntax)
        .ok_or_else(|| FunctionError::at(position, format!("it {WRONG}")).or_revealing(format!("{text:?} {WRONG}")))
}

fn timeadd(call: &Call) -> Result {
    let start = timestamp(call, 0, Syntax::Strict)?;
    let wrong = "it must be a duration of at most 292 years in h, m, s, ms, us or ns, such as \"36h\" or \"-1h30m\"";
    Ok(start.plus(nanoseconds(call.text(1)).ok_or_else(|| FunctionError::at(1, wrong))?).to_string().into())
}

/// Reads a duration such as `-1.5h30m`.
fn nanoseconds(text: &str) -> Option<i64> {
    let is_numeric = |character: char| character.is_ascii_digit() || character == '.';
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total = 0i128;
    loop {
        let (amount, after) = rest.split_at(rest.find(|character| !is_numeric(character))?);
        let unit;
        (unit, rest) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit: i64 = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        let (whole, fraction) = amount.split_once('.').unwrap_or((amount, ""));
        if whole.is_empty() && fraction.is_empty() || fraction.contains('.') {
            return None;
        }
        let whole: i64 = format!("0{whole}").parse().ok()?;
        let fraction = &fraction[..fraction.len().min(18)];
        let part =
            format!("0{fraction}").parse::<i64>().ok()? as f64 * (unit as f64 / 10f64.powi(fraction.len() as i32));
        total += i128::from(whole.checked_mul(unit)?) + part as i128;
        if rest.is_empty() {
            return i64::try_from(if text.starts_with('-') { -total } else { total }).ok();
        }
    }
}

fn formatdate(call: &Call) -> Result {
    let time = timestamp(call, 1, Syntax::Strict)?;
    let mut output = String::new();
    let mut rest = call.text(0);
    while let Some(first) = rest.chars().next() {
        if first.is_ascii_alphabetic() {
            let verb;
            (verb, rest) = rest.split_at(rest.find(|other| other != first).unwrap_or(rest.len()));
            output.push_str(&date_field(verb, time).ok_or_else(|| {
                FunctionError::at(0, "it has letters that are no date field; put literal text in 'single quotes'")
                    .or_revealing(format!("{verb} is no date field; for literal text write '{verb}'"))
            })?);
        } else if let Some(after) = rest.strip_prefix("''") {
            output.push('\'');
            rest = after;
        } else if first == '\'' {
            // Inside quotes, a doubled quote is one that closes and one that opens again.
            while let Some(quoted) = rest.strip_prefix('\'') {
                let literal;
                (literal, rest) = quoted.split_once('\'').ok_or_else(|| FunctionError::at(0, "a ' is never closed"))?;
                output.push_str(literal);
                if rest.starts_with('\'') {
                    output.push('\'');
                }
            }
        } else {
            output.push(first);
            rest = &rest[first.len_utf8()..];
        }
    }
    Ok(output.into())
}

fn date_field(verb: &str, time: Timestamp) -> Option<String> {
    let (year, clock) = time.calendar();
    let directive = match verb {
        "YYYY" => return Some(format!("{year:04}")),
        "YY" => return Some(format!("{:02}", year % 100)),
        "Z" => return Some(time.offset(":", Some("Z"))),
        "ZZZ" => return Some(time.offset("", Some("UTC"))),
        "ZZZZ" => return Some(time.offset("", None)),
        "ZZZZZ" => return Some(time.offset(":", None)),
        "MMMM" => "%B",
        "MMM" => "%b",
        "MM" => "%m",
        "M" => "%-m",
        "DD" => "%d",
        "D" => "%-d",
        "EEEE" => "%A",
        "EEE" => "%a",
        "hh" => "%H",
        "h" => "%-H",
        "HH" => "%I",
        "H" => "%-I",
        "AA" => "%p",
        "aa" => "%P",
        "mm" => "%M",
        "m" => "%-M",
        "ss" => "%S",
        "s" => "%-S",
        _ => return None,
    };
    Some(clock.strftime(directive).to_string())
}
