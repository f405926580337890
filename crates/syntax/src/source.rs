//! Source texts, and places in them.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use oxisol_value::Str;
use unicode_segmentation::UnicodeSegmentation;

use crate::Diagnostic;
use crate::encoding::{self, InvalidByte};

/// The largest source that is parsed, in bytes. Offsets therefore fit in 32 bits.
const MAX_SOURCE_SIZE: usize = 256 << 20;

/// Finding a column counts at most about this many bytes, even in a generated JSON file that is all one line.
const BYTES_BETWEEN_CHECKPOINTS: usize = 256;

/// Names one text in a [`Sources`]. The default names no text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(u32);

/// A range of bytes in one text. The default is nowhere, for things that have no source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(file: FileId, start: usize, end: usize) -> Span {
        Span { file, start: start as u32, end: end as u32 }
    }

    /// From the start of `self` to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }

    /// Whether all of `inner` lies in this span.
    pub fn contains(self, inner: Span) -> bool {
        self.file == inner.file && self.start <= inner.start && inner.end <= self.end
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// A place in a text. Lines and columns count from 1; a column is one grapheme cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    pub byte: usize,
}

/// One named text.
pub struct Source {
    pub id: FileId,
    pub name: Str,
    pub text: Str,
    /// Sorted by offset.
    pub(crate) invalid_bytes: Vec<InvalidByte>,
    line_starts: OnceLock<Vec<usize>>,
    /// Places within long lines whose columns are known, in order.
    checkpoints: OnceLock<Vec<Position>>,
    secret_lines: RwLock<BTreeSet<usize>>,
}

impl Source {
    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let later = memchr::memchr_iter(b'\n', self.text.as_bytes()).map(|newline| newline + 1);
            std::iter::once(bom_length(&self.text)).chain(later).collect()
        })
    }

    /// The number of the line that holds `byte`.
    pub fn line_number(&self, byte: u32) -> usize {
        self.line_starts().partition_point(|&start| start <= byte as usize).max(1)
    }

    pub fn position(&self, byte: u32) -> Position {
        let line = self.line_number(byte);
        let byte = byte as usize;
        let mut known = Position { line, column: 1, byte: self.line_starts()[line - 1] };
        if byte > known.byte + BYTES_BETWEEN_CHECKPOINTS {
            let checkpoints = self.checkpoints.get_or_init(|| self.find_checkpoints());
            let earlier = &checkpoints[..checkpoints.partition_point(|checkpoint| checkpoint.byte <= byte)];
            if let Some(nearest) = earlier.last()
                && nearest.line == line
            {
                known = *nearest;
            }
        }
        let between = self.text.get(known.byte..byte).unwrap_or_default();
        Position { line, column: known.column + width(between), byte }
    }

    /// Each lies between two grapheme clusters, so counting can go on from it.
    fn find_checkpoints(&self) -> Vec<Position> {
        let mut checkpoints = Vec::new();
        for line in 1..=self.line_starts().len() {
            let Some((start, text)) = self.line(line) else { continue };
            if text.len() <= BYTES_BETWEEN_CHECKPOINTS {
                continue;
            }
            let mut last = 0;
            for (column, (offset, _)) in (1..).zip(text.grapheme_indices(true)) {
                if offset >= last + BYTES_BETWEEN_CHECKPOINTS {
                    checkpoints.push(Position { line, column, byte: start + offset });
                    last = offset;
                }
            }
        }
        checkpoints
    }

    /// The offset and the text of a line (counted from 1), without its line ending.
    pub fn line(&self, number: usize) -> Option<(usize, &str)> {
        let starts = self.line_starts();
        let start = *starts.get(number.checked_sub(1)?)?;
        let Some(next_start) = starts.get(number) else { return Some((start, &self.text[start..])) };
        let line = &self.text[start..next_start - 1];
        Some((start, line.strip_suffix('\r').unwrap_or(line)))
    }

    /// The numbers of the lines that `span` touches.
    pub fn lines_of(&self, span: Span) -> RangeInclusive<usize> {
        let first = self.line_number(span.start);
        first..=self.line_number(span.end.saturating_sub(1)).max(first)
    }

    /// Keeps the lines of a secret out of every excerpt.
    pub fn withhold(&self, secret: Span) {
        self.secret_lines.write().unwrap_or_else(PoisonError::into_inner).extend(self.lines_of(secret));
    }

    pub fn may_quote(&self, span: Span) -> bool {
        let secret_lines = self.secret_lines.read().unwrap_or_else(PoisonError::into_inner);
        secret_lines.range(self.lines_of(span)).next().is_none()
    }

    pub fn whole(&self) -> Span {
        Span::new(self.id, 0, self.text.len())
    }

    /// The text under `span`; empty if the span does not fit.
    pub fn slice(&self, span: Span) -> &str {
        self.text.get(span.range()).unwrap_or_default()
    }
}

// The text is left out: variable files hold secrets.
impl fmt::Debug for Source {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Source").field(&self.name).finish()
    }
}

/// Every text of a run. It only grows, and through a shared reference, since templates are read during evaluation.
#[derive(Debug, Default)]
pub struct Sources {
    files: RwLock<Vec<Arc<Source>>>,
}

impl Sources {
    pub fn new() -> Sources {
        Sources::default()
    }

    pub fn add(&self, name: impl Into<Str>, text: impl Into<Str>) -> FileId {
        self.insert(name, text).id
    }

    /// As [`Sources::add`], but gives the whole source, which the parsers take.
    pub fn insert(&self, name: impl Into<Str>, text: impl Into<Str>) -> Arc<Source> {
        self.push(name.into(), text.into(), Vec::new())
    }

    fn push(&self, name: Str, text: Str, invalid_bytes: Vec<InvalidByte>) -> Arc<Source> {
        let mut files = self.files.write().unwrap_or_else(PoisonError::into_inner);
        let source = Arc::new(Source {
            id: FileId(files.len() as u32 + 1),
            name,
            text,
            invalid_bytes,
            line_starts: OnceLock::new(),
            checkpoints: OnceLock::new(),
            secret_lines: RwLock::default(),
        });
        files.push(source.clone());
        source
    }

    /// Adds the text that a flag, the environment or a server gives for a variable. It may be a secret.
    pub fn insert_value(&self, variable: &str, text: impl Into<Str>) -> Arc<Source> {
        let source = self.insert(format!("<value for var.{variable}>"), text);
        source.withhold(source.whole());
        source
    }

    /// Adds the contents of a file. Bytes that are not UTF-8 are no error yet, since comments may hold them: the
    /// parsers decide, and so must any other reader, with [`Source::check_encoding`].
    pub fn load(&self, name: impl Into<Str>, bytes: &[u8]) -> Result<Arc<Source>, Diagnostic> {
        let name = name.into();
        if encoding::is_utf16(bytes) {
            let detail = format!("{name} is saved as UTF-16, and only UTF-8 can be read.");
            return Err(encoding::encoding_error(detail, self.insert(name, "").whole()));
        }
        if let Ok(text) = str::from_utf8(bytes) {
            return Ok(self.insert(name, text));
        }
        // In a JSON string, Terraform reads each invalid byte as U+FFFD. In the native syntax the stand-in is only ever
        // seen in an excerpt, and being one byte long, it keeps all offsets those of the file.
        let stand_in = if name.ends_with(".json") { char::REPLACEMENT_CHARACTER } else { '?' };
        let (text, invalid_bytes) = encoding::decode(bytes, stand_in);
        Ok(self.push(name, text.into(), invalid_bytes))
    }

    pub fn get(&self, file: FileId) -> Option<Arc<Source>> {
        let files = self.files.read().unwrap_or_else(PoisonError::into_inner);
        files.get((file.0 as usize).checked_sub(1)?).cloned()
    }

    /// The texts so far, in the order in which they were added.
    pub fn files(&self) -> Vec<Arc<Source>> {
        self.files.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The text under `span`; empty if the span is nowhere.
    pub fn text(&self, span: Span) -> String {
        self.get(span.file).map(|source| source.slice(span).to_owned()).unwrap_or_default()
    }

    /// `main.tf:12`, for messages that point at a second place.
    pub fn location(&self, span: Span) -> String {
        match self.get(span.file) {
            Some(source) => format!("{}:{}", source.name, source.line_number(span.start)),
            None => "an unknown place".to_owned(),
        }
    }
}

/// The number of columns that `text` takes.
pub(crate) fn width(text: &str) -> usize {
    if text.is_ascii() && !text.contains('\r') { text.len() } else { text.graphemes(true).count() }
}

pub(crate) fn bom_length(text: &str) -> usize {
    if text.starts_with('\u{feff}') { 3 } else { 0 }
}

pub(crate) fn check_size(text: &str, span: Span) -> Result<(), Diagnostic> {
    if text.len() <= MAX_SOURCE_SIZE {
        return Ok(());
    }
    let detail = format!("This text has {} MiB, and the limit is {} MiB.", text.len() >> 20, MAX_SOURCE_SIZE >> 20);
    Err(Diagnostic::error("File too large", detail).at(Span { end: span.start, ..span }))
}
