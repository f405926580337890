//! RE2 syntax, as Go accepts it, translated into the syntax of the `regex` crate.
//!
//! The two engines match alike but read patterns differently: RE2's `\w`, `\d`, `\s` and `\b` are ASCII, a stray brace
//! is a literal, classes do not nest, and group names may repeat. So every literal is written out again escaped.

use std::fmt::Write;

use regex::{Regex, RegexBuilder};

/// RE2's limit on a repetition count, and on the product of nested ones.
const MOST_REPEATS: u32 = 1000;
const COMPILED_SIZE_LIMIT: usize = 128 << 20;
const NAMED_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "word",
    "xdigit",
];

pub(super) struct Pattern {
    pub(super) regex: Regex,
    /// The name, if any, of each capturing group, from group 1.
    pub(super) groups: Vec<Option<String>>,
}

/// Errors never quote the pattern, which may be sensitive.
pub(super) fn compile(source: &str) -> Result<Pattern, &'static str> {
    let mut translator = Translator { rest: source, ..Translator::default() };
    translator.translate()?;
    let regex =
        RegexBuilder::new(&translator.output).size_limit(COMPILED_SIZE_LIMIT).build().map_err(|error| match error {
            regex::Error::CompiledTooBig(_) => "it is too large",
            _ => "it names an unknown Unicode class, or nests too deeply",
        })?;
    Ok(Pattern { regex, groups: translator.groups })
}

/// What a repetition operator would apply to.
#[derive(Default, Clone, Copy)]
enum Operand {
    #[default]
    Missing,
    Repeated,
    /// Something whose innermost part already repeats this many times.
    Item(u32),
}

#[derive(Default)]
struct Translator<'a> {
    rest: &'a str,
    output: String,
    groups: Vec<Option<String>>,
    operand: Operand,
    /// For each open group, the most times that anything in it repeats.
    open: Vec<u32>,
}

impl Translator<'_> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn literal(&mut self, character: char) {
        if character.is_ascii_alphanumeric() {
            self.output.push(character);
        } else {
            _ = write!(self.output, "\\x{{{:x}}}", u32::from(character));
        }
    }

    fn note_repeats(&mut self, times: u32) {
        if let Some(most) = self.open.last_mut() {
            *most = times.max(*most);
        }
    }

    fn translate(&mut self) -> Result<(), &'static str> {
        while let Some(character) = self.next() {
            let operand = std::mem::replace(&mut self.operand, Operand::Item(1));
            match character {
                '(' => self.group()?,
                ')' => {
                    let times = self.open.pop().ok_or("a ) has no opening (")?;
                    self.output.push(')');
                    self.note_repeats(times);
                    self.operand = Operand::Item(times);
                }
                '|' => {
                    self.output.push('|');
                    self.operand = Operand::Missing;
                }
                '^' | '$' | '.' => self.output.push(character),
                '[' => self.class()?,
                '*' | '+' | '?' => self.repeat(operand, &character.to_string(), 1)?,
                '{' => match self.counts()? {
                    Some((text, times)) => self.repeat(operand, &text, times)?,
                    None => self.literal('{'),
                },
                '\\' => self.escape(operand)?,
                _ => self.literal(character),
            }
        }
        if self.open.is_empty() { Ok(()) } else { Err("a ( is never closed") }
    }

    fn repeat(&mut self, operand: Operand, operator: &str, times: u32) -> Result<(), &'static str> {
        let times = match operand {
            Operand::Missing => return Err("a repetition operator has nothing to repeat"),
            Operand::Repeated => return Err("two repetition operators follow each other"),
            Operand::Item(inner) => inner * times.max(1),
        };
        if times > MOST_REPEATS {
            return Err("nested repetition counts multiply to more than 1000");
        }
        self.note_repeats(times);
        self.output.push_str(operator);
        if self.eat("?") {
            self.output.push('?');
        }
        self.operand = Operand::Repeated;
        Ok(())
    }

    /// Reads the rest of `{n}`, `{n,}` or `{n,m}`, giving it and its larger count. Anything else is no repetition.
    fn counts(&mut self) -> Result<Option<(String, u32)>, &'static str> {
        let count = |text: &str| {
            let well_formed = text == "0" || !text.is_empty() && !text.starts_with('0') && !text.contains(',');
            if well_formed { Some(text.parse().unwrap_or(u32::MAX)) } else { None }
        };
        let after = self.rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
        let inside = &self.rest[..self.rest.len() - after.len()];
        let (least, most) = match inside.split_once(',') {
            Some((least, "")) => (least, least),
            Some(both) => both,
            None => (inside, inside),
        };
        let Some(least) = count(least) else { return Ok(None) };
        let Some(most) = count(most) else { return Ok(None) };
        let Some(rest) = after.strip_prefix('}') else { return Ok(None) };
        if least > most || most > MOST_REPEATS {
            return Err("repetition counts must be in order and at most 1000");
        }
        self.rest = rest;
        Ok(Some((format!("{{{inside}}}"), most)))
    }

    fn group(&mut self) -> Result<(), &'static str> {
        self.operand = Operand::Missing;
        if ["?=", "?!", "?<=", "?<!"].iter().any(|opening| self.rest.starts_with(opening)) {
            return Err("RE2 has no lookahead or lookbehind");
        }
        let name = if self.eat("?P<") || self.eat("?<") {
            let valid = |name: &str| !name.is_empty() && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
            let found = self.rest.split_once('>').filter(|(name, _)| valid(name));
            let (name, rest) = found.ok_or("a group's name must be letters, digits and underscores between < and >")?;
            self.rest = rest;
            Some(name.to_owned())
        } else if self.eat("?") {
            return self.flags();
        } else {
            None
        };
        self.groups.push(name);
        self.open.push(1);
        self.output.push('(');
        Ok(())
    }

    fn flags(&mut self) -> Result<(), &'static str> {
        const INVALID: &str = "the only flags after (? are i, m, s and U";
        let (flags, rest) = self.rest.split_at(self.rest.find([':', ')']).ok_or(INVALID)?);
        let (set, cleared) = flags.split_once('-').unwrap_or((flags, ""));
        if flags.ends_with('-') || !set.chars().chain(cleared.chars()).all(|flag| "imsU".contains(flag)) {
            return Err(INVALID);
        }
        self.rest = rest;
        if self.next() == Some(':') {
            self.open.push(1);
            self.output.push_str("(?:");
        }
        for (sign, flags) in [("", set), ("-", cleared)] {
            for flag in flags.chars() {
                let _ = write!(self.output, "(?{sign}{flag})");
            }
        }
        Ok(())
    }

    fn escape(&mut self, operand: Operand) -> Result<(), &'static str> {
        for (letter, assertion) in [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)")] {
            if self.eat(letter) {
                self.output.push_str(assertion);
                return Ok(());
            }
        }
        if self.eat("Q") {
            let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            self.rest = rest;
            for character in quoted.chars() {
                self.literal(character);
            }
            if quoted.is_empty() {
                self.operand = operand;
            }
        } else if !self.escaped_class()? {
            let character = self.escaped_character()?;
            self.literal(character);
        }
        Ok(())
    }

    /// Translates `\d`, `\p{Greek}` and the like, if one follows the backslash just read.
    fn escaped_class(&mut self) -> Result<bool, &'static str> {
        let Some(letter) = self.rest.chars().next().filter(|&letter| "dDsSwWpP".contains(letter)) else {
            return Ok(false);
        };
        self.next();
        let mut negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ => {
                const INVALID: &str = r"\p needs the name of a Unicode class, as in \pL or \p{Greek}";
                let braced = self.eat("{");
                negated ^= braced && self.eat("^");
                let split = if braced { self.rest.split_once('}') } else { self.rest.split_at_checked(1) };
                let valid = |name: &str| name.bytes().all(|b| b.is_ascii_alphabetic() || b"_- ".contains(&b));
                let (name, rest) = split.filter(|(name, _)| valid(name)).ok_or(INVALID)?;
                self.rest = rest;
                format!(r"\p{{{name}}}")
            }
        };
        _ = write!(self.output, "[{}{members}]", if negated { "^" } else { "" });
        Ok(true)
    }

    fn escaped_character(&mut self) -> Result<char, &'static str> {
        const INVALID: &str = "a backslash starts an escape that RE2 does not have";
        let octal_digits = self.rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
        let (split, radix) = if octal_digits > 1 || self.rest.starts_with('0') {
            (self.rest.split_at_checked(octal_digits), 8)
        } else if self.eat("x{") {
            (self.rest.split_once('}'), 16)
        } else if self.eat("x") {
            (self.rest.split_at_checked(2), 16)
        } else {
            return match self.next().ok_or("it ends in a backslash")? {
                'a' => Ok('\x07'),
                'f' => Ok('\x0c'),
                'n' => Ok('\n'),
                'r' => Ok('\r'),
                't' => Ok('\t'),
                'v' => Ok('\x0b'),
                '1'..='9' => Err("RE2 has no backreferences"),
                other if other.is_ascii() && !other.is_ascii_alphanumeric() => Ok(other),
                _ => Err(INVALID),
            };
        };
        let (digits, rest) = split.filter(|(digits, _)| !digits.starts_with('+')).ok_or(INVALID)?;
        self.rest = rest;
        match u32::from_str_radix(digits, radix).map_err(|_| INVALID)? {
            // No string holds a surrogate, so the nearest code point that is not for public use stands in.
            0xd800..=0xdfff => Ok('\u{d7ff}'),
            code => char::from_u32(code).ok_or(INVALID),
        }
    }

    fn class(&mut self) -> Result<(), &'static str> {
        let negated = self.eat("^");
        self.output.push_str(if negated { "[^" } else { "[" });
        // The first member may be a closing bracket.
        self.class_member()?;
        while !self.eat("]") {
            self.class_member()?;
        }
        self.output.push(']');
        Ok(())
    }

    fn class_member(&mut self) -> Result<(), &'static str> {
        if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
            if !NAMED_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)) {
                return Err("there is no such [:class:]");
            }
            self.rest = rest;
            _ = write!(self.output, "[:{name}:]");
            return Ok(());
        }
        let start = self.rest;
        if self.eat("\\") && self.escaped_class()? {
            return Ok(());
        }
        self.rest = start;
        let first = self.class_character()?;
        self.literal(first);
        if !self.rest.starts_with("-]") && self.eat("-") {
            let last = self.class_character()?;
            if last < first {
                return Err("a range in a class runs backwards");
            }
            self.output.push('-');
            self.literal(last);
        }
        Ok(())
    }

    fn class_character(&mut self) -> Result<char, &'static str> {
        match self.next().ok_or("a [ is never closed")? {
            '\\' => self.escaped_character(),
            other => Ok(other),
        }
    }
}
