//! Functions that match regular expressions.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;
use oxisol_value::{Type, Value};
use regex::Captures;

use super::error::{FunctionError, Result, check_bytes, check_elements};
use super::function::{ANY, Call, Function, LIST, STRING, string};
use super::re2::{self, Pattern};

/// The cache starts again past this many patterns, as when each instance builds its own.
const MOST_CACHED: usize = 512;

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("regex", "The first match of a pattern.", &[string("pattern"), string("string")], &ANY, regex)
        .inferring(unknown_match_type),
    Function::new("regexall", "Every match of a pattern.", &[string("pattern"), string("string")], &LIST, regexall)
        .inferring(|call| unknown_match_type(call).map(Type::list)),
    Function::new(
        "replace",
        "Replaces each occurrence of a string, or each match of a /pattern/.",
        &[string("str"), string("substr"), string("replace")],
        &STRING,
        replace,
    ),
];

fn compiled(position: usize, source: &str) -> Result<Rc<Pattern>> {
    thread_local! {
        static CACHE: RefCell<HashMap<String, Rc<Pattern>>> = RefCell::default();
    }
    CACHE.with_borrow_mut(|cache| {
        if let Some(pattern) = cache.get(source) {
            return Ok(pattern.clone());
        }
        let invalid = |problem| FunctionError::at(position, format!("the regular expression is not valid: {problem}"));
        let pattern = Rc::new(re2::compile(source).map_err(invalid)?);
        if cache.len() == MOST_CACHED {
            cache.clear();
        }
        cache.insert(source.to_owned(), pattern.clone());
        Ok(pattern)
    })
}

fn match_type(pattern: &Pattern) -> Result<Type> {
    let names = pattern.groups.iter().flatten();
    match (pattern.groups.len(), names.clone().count()) {
        (0, _) => Ok(Type::String),
        (groups, 0) => Ok(Type::tuple(vec![Type::String; groups])),
        (groups, named) if groups == named => Ok(Type::object(names.map(|name| (name, Type::String)))),
        _ => Err(FunctionError::at(0, "its groups must all be named or all be unnamed; (?:...) does not capture")),
    }
}

fn unknown_match_type(call: &Call) -> Result<Type> {
    if call[0].is_known() { match_type(&*compiled(0, call.text(0))?) } else { Ok(Type::Dynamic) }
}

fn match_value(pattern: &Pattern, captures: &Captures) -> Value {
    let group = |number| captures.get(number).map_or(Value::null(Type::String), |found| found.as_str().into());
    let groups = (1..=pattern.groups.len()).map(group);
    match pattern.groups.first() {
        None => group(0),
        Some(None) => Value::tuple(groups.collect()),
        Some(Some(_)) => Value::object(pattern.groups.iter().flatten().zip(groups)),
    }
}

fn regex(call: &Call) -> Result {
    let pattern = compiled(0, call.text(0))?;
    match_type(&pattern)?;
    let no_match = || FunctionError::new("the pattern does not match; regexall() gives an empty list instead");
    Ok(match_value(&pattern, &pattern.regex.captures(call.text(1)).ok_or_else(no_match)?))
}

fn regexall(call: &Call) -> Result {
    let pattern = compiled(0, call.text(0))?;
    let ty = match_type(&pattern)?;
    let mut matches = Vec::new();
    for captures in pattern.regex.captures_iter(call.text(1)) {
        check_elements(matches.len() * captures.len())?;
        matches.push(match_value(&pattern, &captures));
    }
    Ok(Value::list(ty, matches))
}

fn replace(call: &Call) -> Result {
    let text = call.text(0);
    let search = call.text(1);
    let replacement = call.text(2);
    let Some(source) = search.strip_prefix('/').and_then(|rest| rest.strip_suffix('/')) else {
        if replacement.len() > search.len() {
            check_bytes(text.len() + text.matches(search).count() * (replacement.len() - search.len()))?;
        }
        return Ok(text.replace(search, replacement).into());
    };
    let pattern = compiled(1, source)?;
    let mut output = String::with_capacity(text.len());
    let mut copied = 0;
    for captures in pattern.regex.captures_iter(text) {
        let found = captures.get_match();
        output.push_str(&text[copied..found.start()]);
        expand(&mut output, replacement, &pattern, &captures)?;
        copied = found.end();
    }
    output.push_str(&text[copied..]);
    Ok(output.into())
}

/// Writes a replacement with its `$1`, `${name}` and `$$` filled in. A name runs as far as it can: `$1x` is `${1x}`.
fn expand(output: &mut String, mut rest: &str, pattern: &Pattern, captures: &Captures) -> Result<()> {
    while let Some((literal, after)) = rest.split_once('$') {
        output.push_str(literal);
        let inside = after.strip_prefix('{');
        let start = inside.unwrap_or(after);
        let (name, end) = start.split_at(start.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(start.len()));
        let end = if inside.is_some() { end.strip_prefix('}') } else { Some(end) };
        let end = match end {
            Some(end) if !name.is_empty() => end,
            _ => {
                // This is `$$`, or a `$` that names nothing.
                output.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
                continue;
            }
        };
        let found = match name.parse() {
            Ok(number) if name == "0" || !name.starts_with('0') => captures.get(number),
            _ => {
                // Several groups may have the name. The first that matched counts.
                let groups = pattern.groups.iter().zip(captures.iter().skip(1));
                groups.filter(|(group, _)| group.as_deref() == Some(name)).find_map(|(_, found)| found)
            }
        };
        output.push_str(found.map_or("", |found| found.as_str()));
        check_bytes(output.len())?;
        rest = end;
    }
    output.push_str(rest);
    check_bytes(output.len())
}
