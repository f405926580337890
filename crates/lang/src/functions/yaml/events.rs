//! The parser's events, with its faults and its differences from Terraform's parser kept in one place.
//!
//! It is libyaml, like Terraform's, because files in use rely on libyaml's leniency about indentation.

use itertools::Itertools;
use libyaml_safer::{Event, EventData, Mark, Parser, ScalarStyle};

use super::super::error::{FunctionError, Result};
use super::is_break;

/// The parser panics on a block scalar that ends without a line break, so such text gets one. It is of a kind that the
/// parser passes on unchanged, so it can be taken off again.
const ADDED_BREAK: char = '\u{2028}';

pub(super) struct Events<'text> {
    parser: Parser<&'text [u8]>,
    /// The offset just after [`ADDED_BREAK`].
    added_end: Option<usize>,
    /// What stands for a backslash before a single quote.
    backslash: Option<char>,
}

/// Gives `consume` the events of the text, perhaps more than once, and returns its last result.
pub(super) fn read(text: &str, consume: impl Fn(&mut Events) -> Result) -> Result {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    // The parser also panics on a tag with a comma straight after it, as in `[!tag, 1]`. An @ is an error wherever a
    // tag could start and plain text elsewhere, so a trial with it finds them.
    if text.split_ascii_whitespace().any(may_be_tag_and_comma) {
        let words = text.split_inclusive(|character: char| character.is_ascii_whitespace());
        let masked = words.map(|word| if may_be_tag_and_comma(word) { word.replace('!', "@") } else { word.into() });
        read_safe(&masked.collect::<String>(), &consume)?;
    }
    read_safe(text, &consume)
}

fn may_be_tag_and_comma(word: &str) -> bool {
    let is_one_verbatim_tag =
        word.starts_with("!<") && word.split_once('>').is_some_and(|(_, rest)| !rest.contains(','));
    !is_one_verbatim_tag && word.split_once('!').is_some_and(|(_, rest)| rest.contains(','))
}

fn read_safe(text: &str, consume: impl Fn(&mut Events) -> Result) -> Result {
    let (mut text, backslash) = hide_backslashes_before_quotes(text);
    let mut added_end = None;
    if !text.ends_with(is_break) {
        text.push(ADDED_BREAK);
        added_end = Some(text.len());
    }
    let mut parser = Parser::new();
    parser.set_input(text.as_bytes());
    consume(&mut Events { parser, added_end, backslash })
}

/// In double quotes Terraform takes `\'` for a quote, although YAML has no such escape. Elsewhere that backslash is an
/// ordinary character, so one that the text cannot otherwise give stands in for it.
fn hide_backslashes_before_quotes(text: &str) -> (String, Option<char>) {
    if !text.contains("\\'") {
        return (text.to_owned(), None);
    }
    let is_unused =
        |it: &char| !text.contains(*it) && !text.to_uppercase().contains(&format!("{:08X}", u32::from(*it)));
    let Some(stand_in) = ('\u{10ffe0}'..'\u{10fff0}').find(is_unused) else {
        return (text.to_owned(), None);
    };
    (text.split(r"\\").map(|part| part.replace(r"\'", &format!("{stand_in}'"))).join(r"\\"), Some(stand_in))
}

pub(super) fn error(mark: Mark, problem: &str) -> FunctionError {
    FunctionError::at(0, format!("the YAML at line {}, column {} {problem}", mark.line + 1, mark.column + 1))
}

impl Events<'_> {
    pub(super) fn next(&mut self) -> Result<Event> {
        let mut event = self.parser.parse().map_err(|failure| {
            let problem = format!("is not valid: {}", failure.problem());
            let Some(mark) = failure.problem_mark() else { return FunctionError::at(0, format!("the YAML {problem}")) };
            let is_unknown_start = problem.contains("cannot start any token");
            error(mark, &if is_unknown_start { problem + ", such as a tab, @ or `" } else { problem })
        })?;
        if let EventData::Scalar { value, .. } = &mut event.data
            && self.added_end == Some(event.end_mark.index as usize)
            && value.ends_with(ADDED_BREAK)
        {
            value.pop();
        }
        if let EventData::Scalar { value, style, .. } = &mut event.data
            && let Some(stand_in) = self.backslash
        {
            *value = value.replace(stand_in, if *style == ScalarStyle::DoubleQuoted { "" } else { "\\" });
        }
        Ok(event)
    }
}
