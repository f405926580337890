//! Writes tokens as the smallest of deflate's three kinds of block (RFC 1951, section 3.2).

use super::Token;
use super::huffman::Code;

const END_OF_BLOCK: usize = 256;
const HEADER_ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];

/// A symbol of some alphabet and the plain bits that follow it.
#[derive(Clone, Copy)]
struct Symbol {
    number: usize,
    extra: usize,
    extra_bits: usize,
}

impl Symbol {
    fn plain(number: usize) -> Self {
        Self { number, extra: 0, extra_bits: 0 }
    }

    /// Lengths and distances both keep their leading `precision + 1` bits in the symbol and the rest as extra bits.
    fn scaled(first: usize, value: usize, precision: usize) -> Self {
        let extra_bits = (value.max(1).ilog2() as usize).saturating_sub(precision);
        let number = first + (extra_bits << precision) + (value >> extra_bits);
        Self { number, extra: value & ((1 << extra_bits) - 1), extra_bits }
    }

    /// A token's symbol in the alphabet of literals and lengths, and the one in the alphabet of distances.
    fn of(token: Token) -> (Self, Option<Self>) {
        match token {
            Token::Literal(byte) => (Self::plain(byte.into()), None),
            Token::Match { length, distance } => {
                let length = if length == 258 { Self::plain(285) } else { Self::scaled(257, length - 3, 2) };
                (length, Some(Self::scaled(0, distance - 1, 1)))
            }
        }
    }
}

/// How often each symbol of an alphabet occurs, and the extra bits of them all.
fn tally(alphabet: usize, symbols: impl Iterator<Item = Symbol>) -> (Vec<usize>, usize) {
    let mut frequencies = vec![0; alphabet];
    let mut extra_bits = 0;
    for symbol in symbols {
        frequencies[symbol.number] += 1;
        extra_bits += symbol.extra_bits;
    }
    (frequencies, extra_bits)
}

/// Code lengths in the run-length form of a dynamic block's header, longest runs first.
fn compress_lengths(lengths: &[u8]) -> Vec<Symbol> {
    let mut symbols = Vec::new();
    for run in lengths.chunk_by(|a, b| a == b) {
        let length = usize::from(run[0]);
        let mut left = run.len();
        while left > 0 {
            let (number, least, most, extra_bits) = match (length, left) {
                (0, 11..) => (18, 11, 138, 7),
                (0, 3..) => (17, 3, 10, 3),
                (_, 3..) if left < run.len() => (16, 3, 6, 2),
                _ => (length, 1, 1, 0),
            };
            let taken = left.min(most);
            symbols.push(Symbol { number, extra: taken - least, extra_bits });
            left -= taken;
        }
    }
    symbols
}

fn fixed_codes() -> (Code, Code) {
    let literals = [(8, 144), (9, 112), (7, 24), (8, 8)].into_iter().flat_map(|(bits, count)| vec![bits; count]);
    (Code::with_lengths(literals.collect()), Code::with_lengths(vec![5; 30]))
}

pub(super) struct BitWriter {
    bytes: Vec<u8>,
    pending: usize,
    pending_bits: usize,
}

impl BitWriter {
    pub(super) fn after(bytes: Vec<u8>) -> Self {
        Self { bytes, pending: 0, pending_bits: 0 }
    }

    /// The output, which is complete after a stored block.
    pub(super) fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    fn bits(&mut self, value: usize, count: usize) {
        self.pending |= value << self.pending_bits;
        self.pending_bits += count;
        while self.pending_bits >= 8 {
            self.bytes.push(self.pending as u8);
            self.pending >>= 8;
            self.pending_bits -= 8;
        }
    }

    fn symbol(&mut self, code: &Code, symbol: Symbol) {
        self.bits(code.bits[symbol.number].into(), code.lengths[symbol.number].into());
        self.bits(symbol.extra, symbol.extra_bits);
    }

    pub(super) fn stored_block(&mut self, bytes: &[u8], last: bool) {
        self.bits(last.into(), 3);
        self.bits(0, (8 - self.pending_bits) % 8);
        self.bits(bytes.len(), 16);
        self.bits(bytes.len() ^ 0xffff, 16);
        self.bytes.extend(bytes);
    }

    pub(super) fn block(&mut self, tokens: &[Token], source: Option<&[u8]>) {
        let symbols = || tokens.iter().copied().map(Symbol::of).chain([(Symbol::plain(END_OF_BLOCK), None)]);
        let (literal_counts, length_bits) = tally(286, symbols().map(|(literal, _)| literal));
        let (mut distance_counts, distance_bits) = tally(30, symbols().filter_map(|(_, distance)| distance));
        if distance_counts.iter().all(|&count| count == 0) {
            distance_counts[0] = 1;
        }
        let body_size = |(literals, distances): &(Code, Code)| {
            literals.cost(&literal_counts) + distances.cost(&distance_counts) + length_bits + distance_bits
        };

        let fixed = fixed_codes();
        let dynamic = (Code::for_frequencies(&literal_counts, 15), Code::for_frequencies(&distance_counts, 15));
        let literal_lengths = dynamic.0.used_lengths();
        let distance_lengths = dynamic.1.used_lengths();
        let header = compress_lengths(&[literal_lengths, distance_lengths].concat());
        let (header_counts, header_bits) = tally(HEADER_ORDER.len(), header.iter().copied());
        let header_code = Code::for_frequencies(&header_counts, 7);
        let listed = HEADER_ORDER.iter().rposition(|&symbol| header_counts[symbol] > 0).unwrap_or(0).max(3) + 1;

        let fixed_size = 3 + body_size(&fixed);
        let dynamic_size = 17 + 3 * listed + header_code.cost(&header_counts) + header_bits + body_size(&dynamic);
        let smallest = fixed_size.min(dynamic_size);
        if let Some(bytes) = source.filter(|bytes| bytes.len() <= 0xffff && (bytes.len() + 5) * 8 < smallest) {
            return self.stored_block(bytes, false);
        }

        let (literals, distances) = if dynamic_size < fixed_size {
            self.bits(0b100, 3);
            self.bits(literal_lengths.len() - 257, 5);
            self.bits(distance_lengths.len() - 1, 5);
            self.bits(listed - 4, 4);
            for &symbol in &HEADER_ORDER[..listed] {
                self.bits(header_code.lengths[symbol].into(), 3);
            }
            for &symbol in header.iter() {
                self.symbol(&header_code, symbol);
            }
            &dynamic
        } else {
            self.bits(0b010, 3);
            &fixed
        };
        for (literal, distance) in symbols() {
            self.symbol(literals, literal);
            if let Some(distance) = distance {
                self.symbol(distances, distance);
            }
        }
    }
}
