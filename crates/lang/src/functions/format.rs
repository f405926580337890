//! `format` and `formatlist`.

use oxisol_value::{Number, Type, Value, View};

use super::encodings::to_json;
use super::error::{FunctionError, Result, check_bytes};
use super::function::{Call, Function, STRING, STRINGS, any, list_of_strings, string};
use super::sequences::{is_sequence, known_elements};
use super::signature::convert_argument;
use super::strings::Clusters;

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("format", "Fills the % verbs of a string with values.", &[string("format")], &STRING, format)
        .with_rest(any("args").or_null().or_unknown()),
    Function::new(
        "formatlist",
        "Formats a string for each element of lists.",
        &[string("format")],
        &STRINGS,
        formatlist,
    )
    .with_rest(any("args").or_null().or_unknown()),
];

fn format(call: &Call) -> Result {
    let template = call.text(0);
    if !call.is_wholly_known() {
        let prefix = template.split_once('%').map_or("", |(prefix, _)| prefix);
        return Ok(Value::unknown(Type::String).with_prefix(prefix));
    }
    Ok(fill(template, &call[1..], Clusters::of(call))?.into())
}

fn formatlist(call: &Call) -> Result {
    let arguments = &call[1..];
    let repeats = |argument: &Value| !argument.is_null() && is_sequence(argument);
    let mut rows = None;
    let mut rows_known = true;
    for (index, argument) in arguments.iter().enumerate() {
        match known_elements(argument).map(<[Value]>::len) {
            Some(length) if *rows.get_or_insert(length) != length => {
                let message = format!("its length is {length}, but that of an earlier list is {}", rows.unwrap_or(0));
                return Err(FunctionError::at(index + 1, message));
            }
            Some(_) => {}
            None => rows_known &= !repeats(argument) && (argument.is_known() || !argument.is_untyped()),
        }
    }
    if !rows_known {
        return Ok(Value::unknown(STRINGS.clone()));
    }
    let mut row = Vec::new();
    let mut results = Vec::new();
    let mut bytes = 0;
    for index in 0..rows.unwrap_or(1) {
        row.clear();
        row.extend(arguments.iter().map(|argument| argument.elements().map_or(argument, |all| &all[index]).clone()));
        results.push(if row.iter().all(Value::is_wholly_known) {
            let text = fill(call.text(0), &row, Clusters::of(call))?;
            bytes += text.len();
            check_bytes(bytes)?;
            text.into()
        } else {
            Value::unknown(Type::String).not_null()
        });
    }
    Ok(list_of_strings(results))
}

fn fill(template: &str, values: &[Value], clusters: Clusters) -> Result<String> {
    let mut output = String::with_capacity(template.len() + 16 * values.len());
    let mut rest = template;
    let mut position = 0;
    let mut used = 0;
    while let Some((literal, after)) = rest.split_once('%') {
        output.push_str(literal);
        if let Some(after) = after.strip_prefix('%') {
            output.push('%');
            rest = after;
            continue;
        }
        rest = after;
        let verb = Verb::parse(&mut rest, clusters).ok_or_else(|| {
            let offset = template.len() - after.len() - 1;
            FunctionError::at(0, format!("the % at offset {offset} starts no valid verb; write %% for a percent sign"))
        })?;
        position = verb.position.unwrap_or(position + 1);
        used = used.max(position);
        let value = values.get(position - 1).ok_or_else(|| {
            FunctionError::at(0, format!("it needs value number {position}, but is given {}", values.len()))
        })?;
        check_bytes(output.len().saturating_add(verb.width.max(verb.precision.unwrap_or(0))))?;
        verb.write(&mut output, position, value)?;
    }
    if used < values.len() {
        return Err(FunctionError::at(used + 1, "the format string has no verb for it"));
    }
    output.push_str(rest);
    Ok(output)
}

/// `%`, flags, a width, `.precision`, `[position]` and a letter.
struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    position: Option<usize>,
    letter: char,
    clusters: Clusters,
}

fn take_while<'a>(rest: &mut &'a str, wanted: impl Fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|character| !wanted(character)).unwrap_or(rest.len()));
    taken
}

fn take_count(rest: &mut &str) -> usize {
    let digits = take_while(rest, |character| character.is_ascii_digit());
    if digits.is_empty() { 0 } else { digits.parse().unwrap_or(usize::MAX) }
}

impl<'a> Verb<'a> {
    fn parse(rest: &mut &'a str, clusters: Clusters) -> Option<Self> {
        let flags = take_while(rest, |character| matches!(character, '0' | '#' | '-' | '+' | ' '));
        let width = take_count(rest);
        let mut precision = None;
        let mut position = None;
        if let Some(after) = rest.strip_prefix('.') {
            *rest = after;
            precision = Some(take_count(rest));
        }
        if let Some(after) = rest.strip_prefix('[').filter(|after| !after.starts_with(['0', ']'])) {
            *rest = after;
            position = Some(take_count(rest));
            *rest = rest.strip_prefix(']')?;
        }
        let letter = rest.chars().next().filter(|&letter| "svdqtfeEgGboxX".contains(letter))?;
        *rest = &rest[1..];
        Some(Self { flags, width, precision, position, letter, clusters })
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn write(&self, output: &mut String, position: usize, value: &Value) -> Result<()> {
        let wrong = |problem: &str| FunctionError::at(position, format!("%{} cannot format {problem}", self.letter));
        let ty = match self.letter {
            'v' => &Type::Dynamic,
            _ if value.is_null() => return Err(wrong("null")),
            's' | 'q' => &Type::String,
            't' => &Type::Bool,
            _ => &Type::Number,
        };
        let value = &convert_argument(position, value, ty)?;
        match (self.letter, value.view()) {
            ('v', View::String(text)) if !self.has('#') => self.write_text(output, text),
            ('v', View::Number(number)) if !self.has('#') => self.write_text(output, &number.format_general(None)),
            ('s' | 'q', View::String(text)) => {
                // A precision of zero cuts nothing.
                let kept = self.precision.filter(|&precision| precision > 0);
                let text =
                    &text[..kept.map_or(text.len(), |kept| self.clusters.split(text).take(kept).map(str::len).sum())];
                match self.letter {
                    'q' => self.write_text(output, &to_json(position, &text.into())?),
                    _ => self.write_text(output, text),
                }
            }
            ('t', View::Bool(value)) => output.push_str(if value { "true" } else { "false" }),
            ('e' | 'E' | 'f' | 'g' | 'G', View::Number(number)) => self.write_float(output, number),
            ('b' | 'd' | 'o' | 'x' | 'X', View::Number(number)) => {
                self.write_integer(output, number).ok_or_else(|| wrong("a number that is not whole; use %f or %v"))?;
            }
            _ => self.write_text(output, &to_json(position, value)?),
        }
        Ok(())
    }

    fn write_text(&self, output: &mut String, text: &str) {
        let missing = self.width - self.clusters.split(text).take(self.width).count();
        let padding = std::iter::repeat_n(if self.has('0') { '0' } else { ' ' }, missing);
        if self.has('-') {
            output.push_str(text);
            output.extend(padding);
        } else {
            output.extend(padding);
            output.push_str(text);
        }
    }

    fn sign(&self, negative: bool) -> &'static str {
        match (negative, self.has('+'), self.has(' ')) {
            (true, ..) => "-",
            (_, true, _) => "+",
            (.., true) => " ",
            _ => "",
        }
    }

    /// Writes a sign and prefix, then at least `least_digits` digits, then pads with spaces.
    fn write_number(&self, output: &mut String, lead: [&str; 2], digits: &str, least_digits: usize) {
        let zeros = least_digits.saturating_sub(digits.len());
        let spaces = self.width.saturating_sub(lead[0].len() + lead[1].len() + zeros + digits.len());
        let (before, after) = if self.has('-') { (0, spaces) } else { (spaces, 0) };
        output.extend(std::iter::repeat_n(' ', before));
        output.extend(lead);
        output.extend(std::iter::repeat_n('0', zeros));
        output.push_str(digits);
        output.extend(std::iter::repeat_n(' ', after));
    }

    fn write_integer(&self, output: &mut String, number: &Number) -> Option<()> {
        let size = number.abs().to_integer()?;
        if number.is_zero() && self.precision == Some(0) {
            return Some(());
        }
        let (prefix, digits) = match self.letter {
            'b' => ("0b", format!("{size:b}")),
            'o' => ("0", format!("{size:o}")),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        let lead = [self.sign(number.is_negative()), if self.has('#') { prefix } else { "" }];
        let filled = if self.has('0') && !self.has('-') { self.width } else { 0 };
        let least_digits = self.precision.unwrap_or(filled.saturating_sub(lead[0].len() + lead[1].len()));
        self.write_number(output, lead, &digits, least_digits);
        Some(())
    }

    fn write_float(&self, output: &mut String, number: &Number) {
        let sign = self.sign(number.is_sign_negative());
        if number.is_infinite() {
            return self.write_number(output, [if sign.is_empty() { "+" } else { sign }, ""], "Inf", 0);
        }
        let mut digits = match self.letter {
            'f' => number.abs().format_fixed(self.precision.or(Some(6))),
            'e' | 'E' => number.abs().format_exponent(self.precision.or(Some(6))),
            _ => number.abs().format_general(self.precision),
        };
        if self.letter.is_ascii_uppercase() {
            digits.make_ascii_uppercase();
        }
        let least_digits = if self.has('0') { self.width.saturating_sub(sign.len()) } else { 0 };
        self.write_number(output, [sign, ""], &digits, least_digits);
    }
}
