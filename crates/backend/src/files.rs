//! Whole files, and writes of them that a crash cannot tear.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::sync::{Arc, Once};

use bytes::Bytes;
use oxisol_context::UserPath;
use oxisol_syntax::Diagnostic;
use tempfile::NamedTempFile;

/// As many links as Linux follows.
const LONGEST_LINK_CHAIN: usize = 40;

/// Whether a write waits for the disk.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Durability {
    Synced,
    Cached,
}

/// Turns the signal for a write past the file size limit, which kills, into an error from that write.
pub(crate) fn survive_size_limit() {
    static ONCE: Once = Once::new();
    // Unlike an ignored signal, a handler is not passed on to provisioners.
    ONCE.call_once(|| {
        let _ = signal_hook::flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
    });
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// `.NAME` and `suffix`, beside `path`.
pub(crate) fn hidden_sibling(path: &UserPath, suffix: &str) -> UserPath {
    let name = path.written().file_name().unwrap_or_default().to_string_lossy();
    sibling(path, &format!(".{}{suffix}", name.strip_prefix('.').unwrap_or(&name)))
}

pub(crate) fn sibling(path: &UserPath, name: &str) -> UserPath {
    path.with_written(path.written().with_file_name(name))
}

/// Where `path` leads, even if nothing is there yet.
pub(crate) fn follow_links(path: &UserPath) -> UserPath {
    let mut path = path.clone();
    for _ in 0..LONGEST_LINK_CHAIN {
        let Ok(target) = fs::read_link(&path) else { break };
        path = path.with_written(folder_of(path.written()).join(target));
    }
    path
}

/// `None` where there is no such file.
pub(crate) fn optional<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// The names in a folder, which may be absent.
pub(crate) fn entries(folder: &Path) -> io::Result<Vec<fs::DirEntry>> {
    optional(fs::read_dir(folder))?.into_iter().flatten().collect()
}

/// A large file goes into huge pages: faulting in ordinary ones takes four times as long as the read itself.
pub(crate) fn read_whole(mut file: &File) -> io::Result<Bytes> {
    const HUGE_PAGE: usize = 2 << 20;
    let length = usize::try_from(file.metadata()?.len()).map_err(io::Error::other)?;
    if length < HUGE_PAGE / 4 {
        let mut bytes = Vec::new();
        return file.read_to_end(&mut bytes).map(|_| bytes.into());
    }
    let mut pages = memmap2::MmapMut::map_anon(length.next_multiple_of(HUGE_PAGE))?;
    #[cfg(target_os = "linux")]
    pages.advise(memmap2::Advice::HugePage).ok();
    file.read_exact(&mut pages[..length])?;
    Ok(Bytes::from_owner(pages).slice(..length))
}

pub(crate) fn sync_folder_of(path: &Path) -> io::Result<()> {
    match oxisol_os::sync(&File::open(folder_of(path))?) {
        // Some network file systems cannot sync a folder.
        Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(()),
        result => result,
    }
}

pub(crate) fn replace(path: &UserPath, bytes: &[u8], durability: Durability) -> io::Result<()> {
    replace_with(path, bytes, durability, |_| Ok(())).map(drop)
}

/// Gives the new file, which `prepare` sees before it takes the old one's place; or `None` where `path` cannot be
/// replaced and was written in place. A new file is private, and an old one keeps its mode and owner.
pub(crate) fn replace_with(
    path: &UserPath,
    bytes: &[u8],
    durability: Durability,
    prepare: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<Option<File>> {
    survive_size_limit();
    let old = optional(fs::metadata(path))?;
    // Such as `/dev/null` or a pipe, which a rename would destroy.
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return fs::write(path, bytes).map(|()| None);
    }
    let path = &follow_links(path);
    let mut new = temporary_beside(path)?;
    new.as_file_mut().write_all(bytes)?;
    if let Some(old) = old {
        oxisol_os::copy_owner(&old, new.as_file());
        new.as_file().set_permissions(old.permissions())?;
    }
    if durability == Durability::Synced {
        oxisol_os::sync(new.as_file())?;
    }
    prepare(new.as_file())?;
    match new.persist(path) {
        Ok(file) if durability == Durability::Synced => sync_folder_of(path).map(|()| Some(file)),
        Ok(file) => Ok(Some(file)),
        // The file is a mount point, as in a container that is given only its state.
        Err(failure) if failure.error.kind() == ErrorKind::ResourceBusy => {
            let mut file = File::options().write(true).open(path)?;
            file.write_all(bytes)?;
            file.set_len(bytes.len() as u64)?;
            oxisol_os::sync(&file).map(|()| None)
        }
        Err(failure) => Err(failure.error),
    }
}

fn temporary_beside(path: &UserPath) -> io::Result<NamedTempFile> {
    let stem = hidden_sibling(path, ".");
    tempfile::Builder::new().prefix(stem.file_name().unwrap_or_default()).suffix(".tmp").tempfile_in(folder_of(path))
}

/// The files beside `path` whose names are `.NAME.`, one word, and `suffix`; sorted.
pub(crate) fn hidden_siblings(path: &UserPath, suffix: &str) -> io::Result<Vec<UserPath>> {
    let stem = hidden_sibling(path, ".");
    let prefix = stem.file_name().unwrap_or_default().to_string_lossy();
    let mut found = Vec::new();
    for entry in entries(folder_of(path))? {
        let Ok(name) = entry.file_name().into_string() else { continue };
        let word = name.strip_prefix(&*prefix).and_then(|rest| rest.strip_suffix(suffix));
        // With a dot in the word, the file belongs to another state, whose name starts with this one's.
        if word.is_some_and(|word| !word.contains('.')) {
            found.push(sibling(path, &name));
        }
    }
    found.sort();
    Ok(found)
}

/// For `map_err`: `summary`, with the path and the system's reason.
pub(crate) fn failure(summary: &str, path: impl Display) -> impl Fn(io::Error) -> Diagnostic {
    move |error| Diagnostic::error(summary, format!("{path}: {error}."))
}
