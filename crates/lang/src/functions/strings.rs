//! Functions on text. Lengths and offsets count characters as people see them.

use itertools::Either;
use oxisol_value::{Type, Value};
use unicode_general_category::{GeneralCategory, get_general_category};
use unicode_segmentation::UnicodeSegmentation;

use super::error::{FunctionError, Result, check_bytes, check_elements};
use super::function::{BOOL, Call, Function, STRING, STRINGS, list_of_strings, number, string, typed};

pub(super) static FUNCTIONS: &[Function] = &[
    Function::new("chomp", "A string without the line breaks at its end.", &[string("str")], &STRING, |call| {
        Ok(call.text(0).trim_end_matches(['\r', '\n']).into())
    }),
    Function::new(
        "endswith",
        "Whether a string ends with another.",
        &[string("str"), string("suffix")],
        &BOOL,
        |call| Ok(call.text(0).ends_with(call.text(1)).into()),
    ),
    Function::new("indent", "Indents each line but the first.", &[number("spaces"), string("str")], &STRING, indent),
    Function::new(
        "join",
        "The strings of lists, with a separator between them.",
        &[string("separator")],
        &STRING,
        join,
    )
    .with_rest(typed("lists", &STRINGS)),
    Function::new("lower", "A string in lower case.", &[string("str")], &STRING, |call| {
        Ok(call.text(0).chars().flat_map(|character| character.to_lowercase().take(1)).collect::<String>().into())
    }),
    Function::new("split", "The parts between separators.", &[string("separator"), string("str")], &STRINGS, split),
    Function::new(
        "startswith",
        "Whether a string starts with another.",
        &[string("str").or_unknown(), string("prefix")],
        &BOOL,
        startswith,
    ),
    Function::new(
        "strcontains",
        "Whether a string holds another.",
        &[string("str"), string("substr")],
        &BOOL,
        |call| Ok(call.text(0).contains(call.text(1)).into()),
    )
    .maybe_null(),
    Function::new("strrev", "The characters of a string, backwards.", &[string("str")], &STRING, |call| {
        Ok(Clusters::of(call).split(call.text(0)).collect::<Vec<_>>().into_iter().rev().collect::<String>().into())
    }),
    Function::new(
        "substr",
        "A part of a string.",
        &[string("str"), number("offset"), number("length")],
        &STRING,
        substr,
    ),
    Function::new("title", "A string with a capital at the start of each word.", &[string("str")], &STRING, title),
    Function::new("trim", "Strips characters from both ends.", &[string("str"), string("cutset")], &STRING, |call| {
        Ok(call.text(0).trim_matches(|character| call.text(1).contains(character)).into())
    }),
    Function::new("trimprefix", "Strips a prefix, once.", &[string("str"), string("prefix")], &STRING, |call| {
        Ok(call.text(0).strip_prefix(call.text(1)).map_or_else(|| call[0].clone(), Value::from))
    }),
    Function::new("trimspace", "Strips white space from both ends.", &[string("str")], &STRING, |call| {
        Ok(call.text(0).trim().into())
    }),
    Function::new("trimsuffix", "Strips a suffix, once.", &[string("str"), string("suffix")], &STRING, |call| {
        Ok(call.text(0).strip_suffix(call.text(1)).map_or_else(|| call[0].clone(), Value::from))
    }),
    Function::new("upper", "A string in upper case.", &[string("str")], &STRING, |call| {
        Ok(call.text(0).chars().map(upper_case).collect::<String>().into())
    }),
];

/// The rules by which text is split into characters. They differ only where Indic consonants form a conjunct.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Clusters {
    /// Terraform counts each consonant, as Unicode 15.0 does.
    Terraform,
    /// OpenTofu counts the conjunct as one character, as Unicode 17 does.
    OpenTofu,
}

impl Clusters {
    pub(super) fn of(call: &Call) -> Self {
        if call.follows_opentofu { Self::OpenTofu } else { Self::Terraform }
    }

    pub(super) fn split(self, text: &str) -> impl Iterator<Item = &str> {
        if text.is_ascii() && !text.contains('\r') {
            return Either::Left((0..text.len()).map(|index| &text[index..=index]));
        }
        let ends_between = move |before, after| self == Self::Terraform && is_conjunct(before, after);
        Either::Right(text.graphemes(true).flat_map(move |mut rest| {
            std::iter::from_fn(move || {
                let next = rest.char_indices().skip(1);
                let end = rest.chars().zip(next).find(|&(before, (_, after))| ends_between(before, after));
                let cluster;
                (cluster, rest) = rest.split_at(end.map_or(rest.len(), |(_, (index, _))| index));
                (!cluster.is_empty()).then_some(cluster)
            })
        }))
    }
}

/// Whether two neighbours in a cluster are only joined by the later rule for Indic consonants.
fn is_conjunct(before: char, after: char) -> bool {
    let is_link = before == '\u{200d}' || get_general_category(before) == GeneralCategory::NonspacingMark;
    // The Thai and Lao vowel AM is a letter that has always joined what it follows.
    is_link && get_general_category(after) == GeneralCategory::OtherLetter && !matches!(after, '\u{e33}' | '\u{eb3}')
}

/// Unicode's simple mapping, which never changes the number of code points.
fn upper_case(character: char) -> char {
    let shifted = |by: u32| char::from_u32(u32::from(character) + by).unwrap_or(character);
    let mut full = character.to_uppercase();
    match character {
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => shifted(8),
        'ᾳ' | 'ῃ' | 'ῳ' => shifted(9),
        _ if full.len() == 1 => full.next().unwrap_or(character),
        _ => character,
    }
}

fn title_case(character: char) -> char {
    match character {
        'Ǆ'..='ǆ' => 'ǅ',
        'Ǉ'..='ǉ' => 'ǈ',
        'Ǌ'..='ǌ' => 'ǋ',
        'Ǳ'..='ǳ' => 'ǲ',
        // Georgian has capitals, but starts no word with one.
        'ა'..='ჿ' => character,
        _ => upper_case(character),
    }
}

fn title(call: &Call) -> Result {
    let separates = |c: char| c.is_whitespace() || c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_';
    let text = call.text(0);
    let pairs = std::iter::once(' ').chain(text.chars()).zip(text.chars());
    Ok(pairs.map(|(before, own)| if separates(before) { title_case(own) } else { own }).collect::<String>().into())
}

fn indent(call: &Call) -> Result {
    let spaces = call.count(0)?;
    let text = call.text(1);
    check_bytes(spaces.saturating_mul(text.matches('\n').count().max(1)).saturating_add(text.len()))?;
    Ok(text.replace('\n', &format!("\n{}", " ".repeat(spaces))).into())
}

fn join(call: &Call) -> Result {
    if call.len() < 2 {
        return Err(FunctionError::new("it takes a separator and at least one list"));
    }
    if !call.is_wholly_known() {
        return Ok(Value::unknown(Type::String));
    }
    let separator = call.text(0);
    let mut parts = Vec::new();
    for position in 1..call.len() {
        parts.extend(call.strings(position)?.into_iter().map(|part| part.as_str()));
    }
    check_bytes(parts.iter().map(|part| part.len() + separator.len()).sum())?;
    Ok(parts.join(separator).into())
}

fn split(call: &Call) -> Result {
    let separator = call.text(0);
    let text = call.text(1);
    if check_elements(text.len()).is_err() {
        check_elements(text.matches(separator).count())?;
    }
    Ok(list_of_strings(text.split(separator).filter(|part| !part.is_empty() || !separator.is_empty())))
}

fn startswith(call: &Call) -> Result {
    let start = call[0].range().prefix.unwrap_or_default();
    let prefix = call.text(1);
    if !call[0].is_known() && start.len() < prefix.len() {
        return Ok(Value::unknown(Type::Bool));
    }
    Ok(start.starts_with(prefix).into())
}

fn substr(call: &Call) -> Result {
    let text = call.text(0);
    let offset = call.integer(1)?;
    let length = call.integer(2)?;
    let clusters = Clusters::of(call);
    let skipped = usize::try_from(offset)
        .unwrap_or_else(|_| clusters.split(text).count().saturating_sub(offset.unsigned_abs() as usize));
    // Counting from the end, a length of zero also means "the rest".
    let taken = usize::try_from(length).ok().filter(|&length| length > 0 || offset >= 0).unwrap_or(usize::MAX);
    Ok(clusters.split(text).skip(skipped).take(taken).collect::<String>().into())
}
