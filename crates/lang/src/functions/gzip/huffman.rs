//! Length-limited canonical Huffman codes.

pub(super) struct Code {
    pub(super) lengths: Vec<u8>,
    /// Each symbol's bits, reversed, ready to be written lowest first.
    pub(super) bits: Vec<u16>,
}

impl Code {
    /// The canonical code with these lengths (RFC 1951, section 3.2.2).
    pub(super) fn with_lengths(lengths: Vec<u8>) -> Self {
        let mut bits = vec![0; lengths.len()];
        let mut next = 0u16;
        for length in 1..=15 {
            next <<= 1;
            for (symbol, _) in lengths.iter().enumerate().filter(|&(_, &own)| own == length) {
                bits[symbol] = next.reverse_bits() >> (16 - length);
                next += 1;
            }
        }
        Self { lengths, bits }
    }

    /// An optimal code, by package-merge. Among equal weights packages precede symbols, and symbols keep their order.
    pub(super) fn for_frequencies(frequencies: &[usize], longest: usize) -> Self {
        let mut symbols: Vec<usize> = (0..frequencies.len()).filter(|&symbol| frequencies[symbol] > 0).collect();
        symbols.sort_by_key(|&symbol| frequencies[symbol]);

        // Each item is its weight and whether it is a symbol.
        let mut levels: Vec<Vec<(usize, bool)>> = Vec::new();
        for _ in 0..longest {
            let pairs = levels.last().map_or(&[][..], Vec::as_slice).chunks_exact(2);
            let mut items: Vec<_> = pairs.map(|pair| (pair[0].0 + pair[1].0, false)).collect();
            items.extend(symbols.iter().map(|&symbol| (frequencies[symbol], true)));
            items.sort();
            levels.push(items);
        }

        let mut lengths = vec![0; frequencies.len()];
        // A lone symbol still needs one bit.
        let mut chosen = (2 * symbols.len()).saturating_sub(2).max(symbols.len());
        for items in levels.iter().rev() {
            let leaves = items.iter().take(chosen).filter(|(_, is_symbol)| *is_symbol).count();
            for &symbol in &symbols[..leaves] {
                lengths[symbol] += 1;
            }
            chosen = 2 * (chosen - leaves);
        }
        Self::with_lengths(lengths)
    }

    pub(super) fn cost(&self, frequencies: &[usize]) -> usize {
        frequencies.iter().zip(&self.lengths).map(|(frequency, &length)| frequency * usize::from(length)).sum()
    }

    /// The lengths up to the last symbol in use.
    pub(super) fn used_lengths(&self) -> &[u8] {
        &self.lengths[..self.lengths.iter().rposition(|&length| length > 0).map_or(0, |last| last + 1)]
    }
}
