//! A phase's log, piece by piece, with each resource's change folded. The worker has masked its secrets.

use std::time::Duration;

use anstream::adapter::strip_str;
use memchr::{memmem, memrchr};
use oxisol_tfe::wire::{LOG_END, LOG_START};

use super::paint::{Fold, MOST_OPEN, Painted, paint};
use super::prelude::*;
use crate::service::runs::logs;
use crate::store::{Run, RunPhase};

const PIECE_SIZE: u32 = 512 << 10;
const BOLD: &str = "\x1b[1m";
const RESET: &str = "\x1b[0m";

#[derive(Template)]
#[template(path = "parts/log.html")]
pub(super) struct Piece {
    paragraphs: Vec<Paragraph>,
    /// The address of the next piece, unless this is the last.
    next: Option<String>,
    /// Whether the next piece is there already.
    is_behind: bool,
}

enum Paragraph {
    Text(Painted),
    Change(Fold),
}

impl HtmlSafe for Piece {}

/// For a run that the caller may read. `url` is its page.
pub(super) async fn piece(visit: &Visit, run: &Run, url: &str, phase: RunPhase, offset: u32) -> Result<Piece> {
    let bytes = logs::read(&visit.app, &run.id, phase, offset, PIECE_SIZE, Duration::ZERO).await?;
    let is_behind = bytes.len() == PIECE_SIZE as usize;
    let is_last = !is_behind && (bytes.last() == Some(&LOG_END) || run.status_of(phase).is_final());
    let length = if is_last { bytes.len() } else { settled_length(&bytes, is_behind) };
    let next = if is_last { None } else { Some(format!("{url}/log/{phase}?offset={}", offset as usize + length)) };
    Ok(Piece { paragraphs: paragraphs(&String::from_utf8_lossy(&bytes[..length])), next, is_behind })
}

/// How much can be shown while more is to come: whole lines, and whole changes unless one fills the piece.
fn settled_length(bytes: &[u8], is_full: bool) -> usize {
    let last = memmem::rfind(bytes, b"\n\n").map_or(0, |end| end + 2);
    let lines = memrchr(b'\n', bytes).map_or(0, |end| end + 1);
    let is_in_change = heading(String::from_utf8_lossy(&bytes[last..]).trim_start_matches('\n')).is_some();
    let settled = if is_in_change { last } else { lines };
    // A full piece must show something, or its reader would never get past it.
    if settled > 0 || !is_full {
        settled
    } else if lines > 0 {
        lines
    } else {
        bytes.len()
    }
}

/// The address, the words on what happens to it, and the lines below.
fn heading(paragraph: &str) -> Option<(&str, &str, &str)> {
    let (line, body) = paragraph.split_once('\n').unwrap_or((paragraph, ""));
    let (address, verdict) = line.strip_prefix(BOLD)?.trim_start().strip_prefix("# ")?.split_once(RESET)?;
    Some((address, verdict, body))
}

fn paragraphs(text: &str) -> Vec<Paragraph> {
    let text = text.trim_matches([LOG_START, LOG_END].map(char::from));
    let found: Vec<_> = text.split_inclusive("\n\n").map(|it| (it, heading(it.trim_matches('\n')))).collect();
    let is_open = found.iter().filter(|(_, heading)| heading.is_some()).count() <= MOST_OPEN;
    let paragraph = |(text, heading): (&str, Option<(&str, &str, &str)>)| match heading {
        None => Paragraph::Text(paint(text)),
        Some((address, verdict, body)) => {
            let verdict = strip_str(verdict).to_string();
            Paragraph::Change(Fold { name: address.into(), tone: tone(&verdict), verdict, body: paint(body), is_open })
        }
    };
    found.into_iter().map(paragraph).collect()
}

/// Only the colour depends on these words, since the log is all that this page has of a change.
fn tone(verdict: &str) -> &'static str {
    let tones = [
        (" has moved", "other"),
        ("be replaced", "replace"),
        ("will be created", "create"),
        ("will be destroyed", "delete"),
        ("has been deleted", "delete"),
        ("will be updated", "update"),
        ("has changed", "update"),
    ];
    tones.into_iter().find(|(words, _)| verdict.contains(words)).map_or("other", |(_, tone)| tone)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHANGE: &str = "\x1b[1m  # a.b[\"<i>\"]\x1b[0m will be \x1b[1;31mdestroyed\x1b[0m\n  \x1b[31m-\x1b[0m <b>\n";

    #[test]
    fn a_change_is_folded_and_its_text_stays_text() {
        let piece = Piece { paragraphs: paragraphs(&format!("\x02<p>\n\n{CHANGE}\n")), next: None, is_behind: false };
        let page = piece.render().unwrap();
        assert!(page.contains(r#"<details class="change delete" open>"#), "{page}");
        assert!(page.contains(r#"<span class="red">-</span>"#), "{page}");
        assert!(!["<p>", "<i>", "<b>", "\x1b", "\x02"].iter().any(|text| page.contains(text)), "{page}");
    }

    #[test]
    fn a_piece_ends_after_a_line_and_not_inside_a_change() {
        for (shown, held, is_full) in [
            ("one\ntwo\n", "thr", false),
            ("one\n\n", CHANGE, false),
            ("", &format!("\n{CHANGE}"), false),
            (CHANGE, "more", true),
            ("a very long line", "", true),
        ] {
            assert_eq!(settled_length(format!("{shown}{held}").as_bytes(), is_full), shown.len(), "{shown:?}");
        }
    }
}
