//! A phase's log as it is, piece by piece. Nothing here takes meaning from its text.

use std::time::Duration;

use memchr::memrchr;
use oxisol_tfe::wire::LOG_END;

use super::paint::{Painted, paint};
use super::prelude::*;
use crate::service::runs::logs;
use crate::store::{Run, RunPhase};

const PIECE_SIZE: u32 = 512 << 10;
/// A browser lays out only the blocks that are in sight.
const LINES_IN_BLOCK: usize = 100;

#[derive(Template)]
#[template(path = "parts/log.html")]
pub(super) struct Piece {
    blocks: Vec<Painted>,
    /// The address of the next piece, unless this is the last.
    next: Option<String>,
    /// Whether the next piece is there already.
    is_behind: bool,
}

impl HtmlSafe for Piece {}

/// For a run that the caller may read. `url` is its page.
pub(super) async fn piece(visit: &Visit, run: &Run, url: &str, phase: RunPhase, offset: u32) -> Result<Piece> {
    let bytes = logs::read(&visit.app, &run.id, phase, offset, PIECE_SIZE, Duration::ZERO).await?;
    let is_behind = bytes.len() == PIECE_SIZE as usize;
    let is_last = !is_behind && (bytes.last() == Some(&LOG_END) || run.status_of(phase).is_final());
    let length = if is_last { bytes.len() } else { settled_length(&bytes, is_behind) };
    let next = if is_last { None } else { Some(format!("{url}/log/{phase}?offset={}", offset as usize + length)) };
    let text = String::from_utf8_lossy(&bytes[..length]);
    let lines = Vec::from_iter(text.split_inclusive('\n'));
    Ok(Piece { blocks: lines.chunks(LINES_IN_BLOCK).map(|block| paint(&block.concat())).collect(), next, is_behind })
}

/// How much can be shown while more is to come, which is whole lines.
fn settled_length(bytes: &[u8], is_full: bool) -> usize {
    match memrchr(b'\n', bytes) {
        Some(end) => end + 1,
        // A full piece must show something, or its reader would never get past it.
        None if is_full => bytes.len(),
        None => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_are_kept_and_text_stays_text() {
        let blocks = vec![paint("\x02<p>\n  \x1b[31m-\x1b[0m <b>\n\x03")];
        let page = Piece { blocks, next: None, is_behind: false }.render().unwrap();
        assert!(page.contains(r#"<span class="red">-</span>"#), "{page}");
        assert!(!["<p>", "<b>", "\x1b", "\x02", "\x03"].iter().any(|text| page.contains(text)), "{page}");
    }

    #[test]
    fn a_piece_ends_after_a_line() {
        assert_eq!(settled_length(b"one\ntw", false), 4);
        assert_eq!(settled_length(b"one", false), 0);
        assert_eq!(settled_length(b"one", true), 3);
    }
}
