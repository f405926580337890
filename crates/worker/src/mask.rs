//! Takes secrets out of a stream of text, however it is cut into chunks.

use std::collections::BTreeSet;

use aho_corasick::AhoCorasick;
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use oxisol_tfe::wire::{LOG_END, LOG_START};
use serde_json::Value as Json;

/// Shorter texts turn up by chance, and their gaps would tell what they are.
const SHORTEST_SECRET: usize = 4;
/// A line that grows past this is passed on in parts.
const LONGEST_HELD_LINE: usize = 64 << 10;
const HIDDEN: &[u8] = b"(sensitive value)";

#[derive(Default)]
pub(crate) struct Masker {
    /// None spans lines, since programs indent or prefix each line. So a finished line is never held back.
    patterns: BTreeSet<String>,
    finder: Option<AhoCorasick>,
    longest: usize,
    held: Vec<u8>,
    /// How many of the held bytes belong to a secret whose start has been replaced already.
    covered: usize,
}

impl Masker {
    pub(crate) fn add<'a>(&mut self, secrets: impl IntoIterator<Item = &'a str>) -> crate::Result<()> {
        let known = self.patterns.len();
        for secret in secrets {
            self.add_forms(secret);
            // A diff shows a JSON document as an object.
            if let Ok(document @ (Json::Object(_) | Json::Array(_))) = serde_json::from_str(secret) {
                self.add_document(&document);
            }
        }
        if self.patterns.len() > known {
            self.longest = self.patterns.iter().map(String::len).max().unwrap_or(0);
            let finder = AhoCorasick::new(&self.patterns);
            self.finder = Some(finder.map_err(|error| format!("The run's secrets cannot be masked: {error}."))?);
        }
        Ok(())
    }

    fn add_document(&mut self, document: &Json) {
        match document {
            Json::String(text) => self.add_forms(text),
            Json::Array(items) => {
                for item in items {
                    self.add_document(item);
                }
            }
            Json::Object(fields) => {
                for field in fields.values() {
                    self.add_document(field);
                }
            }
            _ => {}
        }
    }

    /// As it is, as diffs, errors and `jsonencode` quote it, and in Base64.
    fn add_forms(&mut self, secret: &str) {
        if secret.trim().len() < SHORTEST_SECRET {
            return;
        }
        let quoted = [Json::from(secret).to_string(), oxisol_value::go_quote(secret), oxisol_syntax::quote(secret)];
        let encoded = [oxisol_value::json::escape(secret), BASE64_STANDARD_NO_PAD.encode(secret)];
        let forms = quoted.iter().map(|text| &text[1..text.len() - 1]).chain(encoded.iter().map(String::as_str));
        let forms = forms.chain(secret.split(['\r', '\n'])).map(str::trim);
        self.patterns.extend(forms.filter(|form| form.len() >= SHORTEST_SECRET).map(String::from));
    }

    /// What is safe to show now.
    pub(crate) fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        let old = self.held.len();
        // These two frame a log for its readers.
        self.held.extend(chunk.iter().filter(|byte| !matches!(**byte, LOG_START | LOG_END)));
        // Whole lines can go.
        let mut end = self.held[old..].iter().rposition(|byte| *byte == b'\n').map_or(0, |position| old + position + 1);
        // So can most of a very long line: all but what could be the start of a secret.
        if self.held.len() > LONGEST_HELD_LINE + 2 * self.longest {
            end = end.max(self.held.len() - self.longest);
        }
        if end == 0 { Vec::new() } else { self.release(end) }
    }

    pub(crate) fn flush(&mut self) -> Vec<u8> {
        self.release(self.held.len())
    }

    /// The start and the stop of each secret that starts before `end`. Secrets that overlap become one, so that no
    /// part of either shows.
    fn gaps(&self, end: usize) -> Vec<(usize, usize)> {
        let Some(finder) = &self.finder else { return Vec::new() };
        let mut gaps: Vec<(usize, usize)> = Vec::new();
        // They come in the order of their stops, so one can overlap only the last few gaps.
        for found in finder.find_overlapping_iter(&self.held) {
            let mut start = found.start();
            if start >= end {
                continue;
            }
            while let Some((earlier, _)) = gaps.pop_if(|(_, stop)| *stop > start) {
                start = start.min(earlier);
            }
            gaps.push((start, found.end()));
        }
        gaps
    }

    /// Gives the held bytes before `end`, masked, and forgets them.
    fn release(&mut self, end: usize) -> Vec<u8> {
        let mut shown = Vec::with_capacity(end);
        let mut done = self.covered;
        for (start, stop) in self.gaps(end) {
            // A gap that starts before `done` continues one that was replaced already.
            if let Some(between) = self.held.get(done..start) {
                shown.extend([between, HIDDEN].concat());
            }
            done = done.max(stop);
        }
        shown.extend(self.held.get(done..end).unwrap_or_default());
        self.covered = done.saturating_sub(end);
        self.held.drain(..end);
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(secrets: &[&str], text: &str, chunk_size: usize) -> String {
        let mut masker = Masker::default();
        masker.add(secrets.iter().copied()).unwrap();
        let mut shown: Vec<u8> = text.as_bytes().chunks(chunk_size).flat_map(|chunk| masker.push(chunk)).collect();
        shown.extend(masker.flush());
        String::from_utf8(shown).unwrap().replace("(sensitive value)", "?")
    }

    #[test]
    fn every_form_is_masked_wherever_the_chunks_end() {
        let secrets = ["correct-horse", "horse-battery", "a\"b<c", "line one\r\nline two", r#"{"k":["inner"]}"#, "no"];
        for (text, expected) in [
            ("é correct-horse\nxcorrect-horse", "é ?\nx?"),
            ("correct-horse-battery no", "? no"),
            (r#"a"b<c "a\"b<c" a\"b\u003cc"#, r#"? "?" ?"#),
            ("> line one\n> line two\n", "> ?\n> ?\n"),
            ("k = \"inner\"", "k = \"?\""),
            ("Y29ycmVjdC1ob3JzZQ==", "?=="),
            ("correct\u{3}-horse\u{2}", "?"),
        ] {
            for chunk_size in 1..=text.len() {
                assert_eq!(masked(&secrets, text, chunk_size), expected);
            }
        }
    }

    #[test]
    fn a_line_without_end_is_passed_on_and_still_masked() {
        let text = "correct-horse ".repeat(20_000);
        for chunk_size in [1000, 1001, 4099] {
            assert_eq!(masked(&["correct-horse"], &text, chunk_size), "? ".repeat(20_000));
        }
        let mut masker = Masker::default();
        assert!(!masker.push(text.as_bytes()).is_empty());
        assert_eq!(masker.push(b"one\ntw"), b"one\n");
    }
}
