//! Reads texts out of an archive, and repacks a repository's. Nothing of either is written to a disk.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{Context, SHA256};
use bytes::Bytes;
use flate2::Compression;
use flate2::bufread::MultiGzDecoder;
use flate2::write::GzEncoder;
use tar::EntryType;
use tokio::task::spawn_blocking;

use crate::error::{Error, Result};

/// Of a module or a policy set, as it is uploaded.
pub(crate) const LARGEST_ARCHIVE: usize = 8 << 20;
const LARGEST_UNPACKED: u64 = 256 << 20;
/// Of the wanted files together.
const MOST_TEXT: u64 = 8 << 20;
const LARGEST_REPOSITORY: u64 = 2 << 30;
const MOST_FILES: usize = 500_000;

pub(super) struct Repacked {
    pub(super) archive: Vec<u8>,
    /// By path: a hash of the file's kind and contents.
    pub(super) listing: BTreeMap<String, String>,
}

/// Passes on what it reads, and hashes it.
struct Hashing<R>(R, Context);

impl<R: Read> Read for Hashing<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.update(&buffer[..length]);
        Ok(length)
    }
}

/// A host puts a commit's files into one folder. This gives those under `folder` in there, as an upload would hold them.
pub(super) async fn repack(archive: Bytes, folder: &str) -> Result<Repacked> {
    let folder = PathBuf::from(folder);
    let repacked = spawn_blocking(move || copy_files(&archive, &folder)).await?;
    repacked.map_err(|error| Error::invalid(format!("The commit's archive cannot be read: {error}.")))
}

fn copy_files(archive: &[u8], folder: &Path) -> io::Result<Repacked> {
    let mut packed = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    let mut listing = BTreeMap::new();
    for entry in tar::Archive::new(MultiGzDecoder::new(archive).take(LARGEST_REPOSITORY)).entries()? {
        let entry = entry?;
        if entry.raw_file_position().saturating_add(entry.size()) >= LARGEST_REPOSITORY || listing.len() >= MOST_FILES {
            return Err(io::Error::other(format!(
                "it has over {} GiB or {MOST_FILES} files",
                LARGEST_REPOSITORY >> 30
            )));
        }
        let in_repository: PathBuf = entry.path()?.components().skip(1).collect();
        let Ok(path) = in_repository.strip_prefix(folder) else { continue };
        let is_program = entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0);
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(entry.header().entry_type());
        header.set_mode(if is_program { 0o755 } else { 0o644 });
        header.set_size(entry.size());
        let mut hash = Context::new(&SHA256);
        hash.update(&[header.entry_type().as_byte(), is_program.into()]);
        match header.entry_type() {
            EntryType::Regular => {
                let mut contents = Hashing(entry, hash);
                packed.append_data(&mut header, path, &mut contents)?;
                hash = contents.1;
            }
            EntryType::Symlink => {
                hash.update(&entry.link_name_bytes().unwrap_or_default());
                packed.append_link(&mut header, path, entry.link_name()?.unwrap_or_default())?;
            }
            _ => continue,
        }
        listing.insert(path.to_string_lossy().into(), hex::encode(&hash.finish().as_ref()[..16]));
    }
    Ok(Repacked { archive: packed.into_inner()?.finish()?, listing })
}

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
