//! Takes secrets out of a stream of text, however it is cut into chunks.

use oxisol_tfe::wire::{LOG_END, LOG_START};

use crate::finder::{HIDDEN, SecretFinder};

/// A line that grows past this is passed on in parts.
const LONGEST_HELD_LINE: usize = 64 << 10;

#[derive(Default)]
pub(crate) struct Masker {
    /// No secret that it finds spans lines, so a finished line is never held back.
    pub(crate) finder: SecretFinder,
    held: Vec<u8>,
    /// How many of the held bytes belong to a secret whose start has been replaced already.
    covered: usize,
}

impl Masker {
    pub(crate) fn add<'a>(&mut self, secrets: impl IntoIterator<Item = &'a str>) -> crate::Result<()> {
        self.finder.add(secrets)
    }

    /// What is safe to show now.
    pub(crate) fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        let old = self.held.len();
        // These two frame a log for its readers.
        self.held.extend(chunk.iter().filter(|byte| !matches!(**byte, LOG_START | LOG_END)));
        // Whole lines can go.
        let mut end = self.held[old..].iter().rposition(|byte| *byte == b'\n').map_or(0, |position| old + position + 1);
        // So can most of a very long line: all but what could be the start of a secret.
        let longest = self.finder.longest();
        if self.held.len() > LONGEST_HELD_LINE + 2 * longest {
            end = end.max(self.held.len() - longest);
        }
        if end == 0 { Vec::new() } else { self.release(end) }
    }

    pub(crate) fn flush(&mut self) -> Vec<u8> {
        self.release(self.held.len())
    }

    /// Gives the held bytes before `end`, masked, and forgets them.
    fn release(&mut self, end: usize) -> Vec<u8> {
        let mut shown = Vec::with_capacity(end);
        let mut done = self.covered;
        for gap in self.finder.places(&self.held).into_iter().take_while(|gap| gap.start < end) {
            // A gap that starts before `done` continues one that was replaced already.
            if let Some(between) = self.held.get(done..gap.start) {
                shown.extend([between, HIDDEN.as_bytes()].concat());
            }
            done = done.max(gap.end);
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
