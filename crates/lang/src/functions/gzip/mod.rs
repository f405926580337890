//! A gzip encoder whose bytes equal those of Go's `compress/gzip` at its default level, flushed and then closed.
//!
//! `base64gzip` results land in states, typically as a machine's user data, where any other valid encoding would plan
//! a replacement. zlib and its relatives choose other matches and codes, so no library will do.

mod block;
mod huffman;
mod matcher;

use block::BitWriter;

/// No name, no time, unknown operating system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

#[derive(Clone, Copy)]
enum Token {
    Literal(u8),
    Match { length: usize, distance: usize },
}

pub(super) fn compress(input: &[u8]) -> Vec<u8> {
    let mut writer = BitWriter::after(HEADER.to_vec());
    matcher::split_into_blocks(input, |tokens, source| writer.block(tokens, source));
    // The flush and the close each leave an empty stored block.
    writer.stored_block(&[], false);
    writer.stored_block(&[], true);

    let mut checksum = flate2::Crc::new();
    checksum.update(input);
    let mut output = writer.into_bytes();
    output.extend(checksum.sum().to_le_bytes());
    output.extend(checksum.amount().to_le_bytes());
    output
}
