//! A value to block-style YAML. Results land in states, so quoting and folding match Terraform's byte for byte.

use std::fmt::Write;

use oxisol_value::{Value, View};

use super::super::error::{Result, check_bytes};
use super::is_break;

/// Quoted text folds at the first space past this column.
const WIDTH: usize = 80;
/// A longer key needs a `?`.
const LONGEST_SIMPLE_KEY: usize = 128;

pub(in super::super) fn encode(value: &Value) -> Result<String> {
    let mut emitter = Emitter::default();
    emitter.node(value, 0)?;
    emitter.start_line(0);
    if !matches!(value.view(), View::String(_)) && value.depth() == 0 {
        emitter.output.push_str("...\n");
    }
    Ok(emitter.output)
}

fn is_printable(character: char) -> bool {
    matches!(character, '\n' | ' '..='~' | '\u{a0}'..='\u{fefe}' | '\u{ff00}'..='\u{fffd}')
}

/// Whether the text has lines, and a literal block would keep them exactly.
fn suits_block(text: &str) -> bool {
    let spaces_end_a_line = text.split(is_break).any(|line| line.ends_with(' '));
    text.contains('\n') && !spaces_end_a_line && text.chars().all(is_printable)
}

#[derive(Default)]
struct Emitter {
    output: String,
    column: usize,
}

impl Emitter {
    fn put(&mut self, text: &str) {
        self.output.push_str(text);
        self.column += text.chars().count();
    }

    /// Moves to column `indent`, on a new line if this one is already past it.
    fn start_line(&mut self, indent: usize) {
        if self.column > indent {
            self.output.push('\n');
            self.column = 0;
        }
        self.output.extend(std::iter::repeat_n(' ', indent - self.column));
        self.column = indent;
    }

    /// Writes a node at the current position. Its further lines start at column `indent`.
    fn node(&mut self, value: &Value, indent: usize) -> Result<()> {
        match value.view() {
            View::Null | View::Unknown => self.put("null"),
            View::Bool(value) => self.put(if value { "true" } else { "false" }),
            View::Number(number) => self.put(&number.to_string()),
            View::String(text) => self.string(text, indent.max(2)),
            View::List([]) | View::Set([]) | View::Tuple([]) => self.put("[]"),
            View::List(elements) | View::Set(elements) | View::Tuple(elements) => {
                for element in elements {
                    self.start_line(indent);
                    self.put("- ");
                    self.node(element, indent + 2)?;
                }
            }
            View::Map(_) | View::Object(_) if value.is_empty() => self.put("{}"),
            View::Map(entries) | View::Object(entries) => {
                for (key, value) in entries {
                    self.entry(key, value, indent)?;
                }
            }
        }
        check_bytes(self.output.len())
    }

    fn entry(&mut self, key: &str, value: &Value, indent: usize) -> Result<()> {
        self.start_line(indent);
        if key.len() > LONGEST_SIMPLE_KEY || key.contains(is_break) {
            self.put("? ");
            self.string(key, indent + 2);
            self.start_line(indent);
            self.put(": ");
            return self.node(value, indent + 2);
        }
        self.quoted(key, None);
        self.put(if value.is_empty() { ": " } else { ":" });
        // A sequence stands directly under its key.
        self.node(value, if value.elements().is_some() { indent } else { indent + 2 })
    }

    fn string(&mut self, text: &str, indent: usize) {
        if suits_block(text) { self.block(text, indent) } else { self.quoted(text, Some(indent)) }
    }

    fn block(&mut self, text: &str, indent: usize) {
        self.put(if text.starts_with(|first| first == ' ' || is_break(first)) { "|2" } else { "|" });
        self.put(match text.strip_suffix(is_break) {
            None => "-\n",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+\n",
            Some(_) => "\n",
        });
        for line in text.split_inclusive(is_break) {
            self.column = 0;
            if !line.starts_with(is_break) {
                self.start_line(indent);
            }
            self.put(line);
        }
        if text.ends_with(is_break) {
            self.column = 0;
        }
    }

    /// Writes text in double quotes, folding it onto lines at `indent` if that is given.
    fn quoted(&mut self, text: &str, indent: Option<usize>) {
        // Terraform escapes every character of a string that starts with a byte order mark.
        let escape_all = text.starts_with('\u{feff}');
        self.put("\"");
        for (offset, character) in text.char_indices() {
            if escape_all || !is_printable(character) || is_break(character) || matches!(character, '"' | '\\') {
                self.escape(character);
                continue;
            }
            let before = &text[..offset];
            let after = &text[offset + character.len_utf8()..];
            let folds = character == ' ' && self.column > WIDTH && !before.ends_with(' ');
            match indent {
                Some(indent) if folds && !before.is_empty() && !after.is_empty() => {
                    self.start_line(indent);
                    self.put(if after.starts_with(' ') { "\\" } else { "" });
                }
                _ => self.put(character.encode_utf8(&mut [0; 4])),
            }
        }
        self.put("\"");
    }

    fn escape(&mut self, character: char) {
        const SPECIAL: &str = "\0\x07\x08\t\n\x0b\x0c\r\x1b\"\\\u{85}\u{a0}\u{2028}\u{2029}";
        const LETTERS: &str = "0abtnvfre\"\\N_LP";
        let start = self.output.len();
        _ = match (SPECIAL.chars().zip(LETTERS.chars()).find(|&(own, _)| own == character), u32::from(character)) {
            (Some((_, letter)), _) => write!(self.output, "\\{letter}"),
            (None, code @ ..=0xff) => write!(self.output, "\\x{code:02X}"),
            (None, code @ ..=0xffff) => write!(self.output, "\\u{code:04X}"),
            (None, code) => write!(self.output, "\\U{code:08X}"),
        };
        self.column += self.output.len() - start;
    }
}
