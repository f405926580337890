//! Values and types as text for the editor. What is marked as sensitive or ephemeral is hidden here.

use itertools::Itertools;
use oxisol_lang::format_value;
use oxisol_value::{Type, Value};

const MOST_LINES: usize = 60;
const LONGEST_LINE: usize = 200;
const LONGEST_SUMMARY: usize = 60;

/// Values share their parts, so one that is small in memory may still be far too large to write out.
const LARGEST_VALUE: u64 = 1_000_000;

/// As `console` prints it, cut to a length that suits a pop-up.
pub(crate) fn value(value: &Value) -> String {
    if !value.is_known() {
        return unknown(value);
    }
    if value.least_size() > LARGEST_VALUE && value.marks().is_empty() {
        return format!("(a {} that is too large to show)", value.ty().friendly_name());
    }
    cut_lines(&format_value(value))
}

/// The keys of an object are in its type, so the type of a secret is not shown either.
pub(crate) fn unknown(value: &Value) -> String {
    if value.ty().is_dynamic() || !value.deep_marks().is_empty() {
        return "(unknown)".into();
    }
    format!("(unknown) {}", cut(&value.ty().to_string(), LONGEST_LINE))
}

/// On one short line: a plain value itself, and otherwise its kind.
pub(crate) fn summary(value: &Value) -> String {
    let is_plain = value.is_known() && !value.is_null() && value.ty().is_primitive();
    if is_plain || !value.marks().is_empty() && value.is_known() {
        return cut(&format_value(value).replace('\n', " "), LONGEST_SUMMARY);
    }
    value.ty().friendly_name()
}

/// For a type that is declared, and so holds no secret.
pub(crate) fn declared_type(ty: &Type) -> String {
    cut(&ty.to_string(), LONGEST_LINE)
}

pub(crate) fn cut_lines(text: &str) -> String {
    let mut kept = text.lines().take(MOST_LINES).map(|line| cut(line, LONGEST_LINE)).join("\n");
    if text.lines().nth(MOST_LINES).is_some() {
        kept.push_str("\n…");
    }
    kept
}

pub(crate) fn cut(text: &str, length: usize) -> String {
    match text.char_indices().nth(length) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Markdown that no text in `code` can break out of.
pub(crate) fn code_block(code: &str) -> String {
    let longest_run = code.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}hcl\n{code}\n{fence}")
}
