//! Reads texts out of an uploaded archive. Nothing of it is written to a disk.

use std::collections::BTreeMap;
use std::io::{self, Read};

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;
use tokio::task::spawn_blocking;

use crate::error::{Error, Result};

/// Of a module or a policy set, as it is uploaded.
pub(crate) const LARGEST_ARCHIVE: usize = 8 << 20;
const LARGEST_UNPACKED: u64 = 256 << 20;
/// Of the wanted files together.
const MOST_TEXT: u64 = 8 << 20;

/// By their paths from the archive's top.
pub(super) async fn texts(archive: Bytes, is_wanted: fn(&str) -> bool) -> Result<BTreeMap<String, String>> {
    let read = spawn_blocking(move || read_texts(&archive, is_wanted)).await?;
    read.map_err(|error| Error::invalid(format!("The upload cannot be read as a gzipped tar archive: {error}.")))
}

fn read_texts(archive: &[u8], is_wanted: fn(&str) -> bool) -> io::Result<BTreeMap<String, String>> {
    let mut texts = BTreeMap::new();
    let mut wanted_size = 0;
    for entry in tar::Archive::new(MultiGzDecoder::new(archive).take(LARGEST_UNPACKED)).entries()? {
        let entry = entry?;
        if entry.raw_file_position().saturating_add(entry.size()) >= LARGEST_UNPACKED {
            return Err(io::Error::other(format!("it unpacks to over {} MiB", LARGEST_UNPACKED >> 20)));
        }
        let path = entry.path()?.to_string_lossy().trim_start_matches("./").to_owned();
        if !entry.header().entry_type().is_file() || !is_wanted(&path) {
            continue;
        }
        wanted_size += entry.size();
        if wanted_size > MOST_TEXT {
            return Err(io::Error::other(format!("it holds over {} MiB of code", MOST_TEXT >> 20)));
        }
        let text = io::read_to_string(entry).map_err(|error| io::Error::other(format!("{path}: {error}")))?;
        texts.insert(path, text);
    }
    Ok(texts)
}

/// The first error, with its place.
pub(super) fn refusal(errors: &oxisol_syntax::Diagnostics, sources: &oxisol_syntax::Sources) -> Error {
    let Some(error) = errors.iter().find(|error| error.is_error()) else { return Error::invalid("It is not valid.") };
    let place = error.span.map(|span| format!("{}: ", sources.location(span))).unwrap_or_default();
    Error::invalid(format!("{place}{error}"))
}
