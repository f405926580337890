//! Lazy LZ77 matching over hash chains (RFC 1951, section 4). Every constant here shows in the output.

use super::Token;

const WINDOW: usize = 1 << 15;
const SHORTEST: usize = 4;
const LONGEST: usize = 258;
/// A match of the shortest length is only worth its bits within this distance.
const NEAR: usize = 4096;
/// A match this long is taken without looking for a better one at the next byte.
const TAKEN_AT_ONCE: usize = 16;
/// A match this long ends the search of its chain.
const LONG_ENOUGH: usize = 128;
const CANDIDATES: usize = 128;
const HASH_BITS: u32 = 17;
const HASH_MULTIPLIER: u32 = 0x1e35_a7bd;
const TOKENS_IN_A_BLOCK: usize = 1 << 14;

/// Earlier positions that start with the same four bytes. Entries are positions plus one, so that zero is "none".
struct Chains<'a> {
    input: &'a [u8],
    newest: Vec<u32>,
    older: Vec<u32>,
}

impl Chains<'_> {
    fn insert(&mut self, position: usize) {
        if let Some(bytes) = self.input[position..].first_chunk() {
            let hash = (u32::from_be_bytes(*bytes).wrapping_mul(HASH_MULTIPLIER) >> (32 - HASH_BITS)) as usize;
            self.older[position % WINDOW] = std::mem::replace(&mut self.newest[hash], position as u32 + 1);
        }
    }

    /// The length and distance of the best match for the position just inserted, starting no earlier than `floor`.
    fn best_match(&self, position: usize, floor: usize) -> Option<(usize, usize)> {
        let wanted = &self.input[position..self.input.len().min(position + LONGEST)];
        if wanted.len() < SHORTEST {
            return None;
        }
        let floor = floor.max(position.saturating_sub(WINDOW));
        let before = |at: usize| (self.older[at % WINDOW] as usize).checked_sub(1).filter(|&found| found >= floor);
        let candidates = std::iter::successors(before(position), |&at| if at == floor { None } else { before(at) });

        let mut best = None;
        let mut length_to_beat = SHORTEST - 1;
        for candidate in candidates.take(CANDIDATES) {
            if self.input[candidate + length_to_beat] != wanted[length_to_beat] {
                continue;
            }
            let length = wanted.iter().zip(&self.input[candidate..]).take_while(|(a, b)| a == b).count();
            let distance = position - candidate;
            if length > length_to_beat && (length > SHORTEST || distance <= NEAR) {
                best = Some((length, distance));
                length_to_beat = length;
                if length >= LONG_ENOUGH.min(wanted.len()) {
                    break;
                }
            }
        }
        best
    }
}

/// Calls `emit` with the tokens of each block, and with the bytes they stand for if those may be stored instead.
pub(super) fn split_into_blocks(input: &[u8], mut emit: impl FnMut(&[Token], Option<&[u8]>)) {
    let mut chains = Chains { input, newest: vec![0; 1 << HASH_BITS], older: vec![0; WINDOW] };
    let mut tokens = Vec::new();
    // A streaming encoder holds two windows and drops the older one when it runs short of bytes to look ahead at.
    // What lies before `floor` has been dropped: it can be neither matched nor stored.
    let mut floor = 0;
    let mut block_start = 0;
    let mut covered = 0;
    let mut position = 0;
    // The best match at `covered`, while that is one byte behind `position`.
    let mut deferred: Option<(usize, usize)> = None;

    let storable =
        |start: usize, end: usize, floor: usize| if start >= floor { Some(&input[start..end]) } else { None };

    while position < input.len() {
        let held = floor + 2 * WINDOW;
        if held < input.len() && position + SHORTEST + LONGEST > held {
            floor += WINDOW;
        }
        chains.insert(position);
        let found = match deferred {
            Some((length, _)) if length >= TAKEN_AT_ONCE => None,
            _ => chains.best_match(position, floor),
        };
        match deferred {
            Some((length, distance)) if found.is_none_or(|(other, _)| other <= length) => {
                tokens.push(Token::Match { length, distance });
                covered += length;
                for skipped in position + 1..covered {
                    chains.insert(skipped);
                }
                position = covered;
                deferred = None;
            }
            _ => {
                if covered < position {
                    tokens.push(Token::Literal(input[covered]));
                    covered += 1;
                }
                position += 1;
                deferred = found;
            }
        }
        if tokens.len() == TOKENS_IN_A_BLOCK {
            emit(&tokens, storable(block_start, covered, floor));
            tokens.clear();
            block_start = covered;
        }
    }
    tokens.extend(input[covered..].iter().copied().map(Token::Literal));
    if !tokens.is_empty() {
        emit(&tokens, storable(block_start, input.len(), floor));
    }
}
