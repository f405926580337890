//! As much of OpenPGP's format (RFC 4880) as a detached signature and its keys need.

use base64::prelude::{BASE64_STANDARD, Engine};

pub(super) const SIGNATURE: u8 = 2;
pub(super) const PUBLIC_KEY: u8 = 6;
pub(super) const PUBLIC_SUBKEY: u8 = 14;

/// Each method gives `None` where the input ends too soon.
pub(super) struct Reader<'a>(pub(super) &'a [u8]);

impl<'a> Reader<'a> {
    pub(super) fn bytes(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    pub(super) fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub(super) fn number(&mut self, width: usize) -> Option<usize> {
        Some(self.bytes(width)?.iter().fold(0, |number, byte| number << 8 | usize::from(*byte)))
    }

    /// Bytes after their count, which is `width` bytes wide.
    pub(super) fn counted(&mut self, width: usize) -> Option<&'a [u8]> {
        let count = self.number(width)?;
        self.bytes(count)
    }

    /// A multiprecision integer, big-endian.
    pub(super) fn integer(&mut self) -> Option<&'a [u8]> {
        let bits = self.number(2)?;
        self.bytes(bits.div_ceil(8))
    }

    /// Bytes after a count of one, two or five bytes.
    pub(super) fn sized(&mut self) -> Option<&'a [u8]> {
        let count = match usize::from(self.byte()?) {
            first @ ..192 => first,
            255 => self.number(4)?,
            first => ((first - 192) << 8) + self.number(1)? + 192,
        };
        self.bytes(count)
    }

    /// A packet's tag and body.
    pub(super) fn packet(&mut self) -> Option<(u8, &'a [u8])> {
        let first = self.byte()?;
        match (first >> 6, first & 3) {
            (0b11, _) => Some((first & 0x3f, self.sized()?)),
            (0b10, 3) => Some((first >> 2 & 0xf, self.bytes(self.0.len())?)),
            (0b10, width) => Some((first >> 2 & 0xf, self.counted(1 << width)?)),
            _ => None,
        }
    }
}

pub(super) fn packets(bytes: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    let mut reader = Reader(bytes);
    std::iter::from_fn(move || reader.packet())
}

/// The bytes of the first armoured block.
pub(super) fn unarmor(text: &str) -> Option<Vec<u8>> {
    let lines = text.lines().map(str::trim).skip_while(|line| !line.starts_with("-----BEGIN PGP")).skip(1);
    let lines = lines.take_while(|line| !line.starts_with('-'));
    // Headers hold a colon, and the line of the CRC is an equals sign and four characters.
    let data = lines.filter(|line| !(line.contains(':') || line.starts_with('=') && line.len() == 5));
    BASE64_STANDARD.decode(data.collect::<String>()).ok()
}

/// A version 4 signature.
pub(super) struct Signature<'a> {
    pub(super) kind: u8,
    pub(super) algorithm: u8,
    pub(super) hash: u8,
    /// The part of the packet that is signed along with the document.
    pub(super) signed: &'a [u8],
    subpackets: &'a [u8],
    pub(super) values: &'a [u8],
}

impl<'a> Signature<'a> {
    pub(super) fn parse(body: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(body);
        let &[4, kind, algorithm, hash] = reader.bytes(4)? else { return None };
        let subpackets = reader.counted(2)?;
        let signed = &body[..body.len() - reader.0.len()];
        reader.counted(2)?;
        reader.bytes(2)?;
        Some(Self { kind, algorithm, hash, signed, subpackets, values: reader.0 })
    }

    /// The number in a signed subpacket of four bytes.
    pub(super) fn number(&self, kind: u8) -> Option<usize> {
        let mut reader = Reader(self.subpackets);
        let mut subpackets = std::iter::from_fn(|| reader.sized()?.split_first());
        subpackets.find(|(tag, _)| *tag & 0x7f == kind).and_then(|(_, content)| Reader(content).number(4))
    }
}
