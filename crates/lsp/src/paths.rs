//! Files are known by the real path of their folder and their own name, so that each has one key however it is reached.

use std::path::{Path, PathBuf};

use lsp_types::Uri;
use oxisol_config::{FileRole, is_variable_file};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// `None` for a text that is no file, such as an editor's untitled buffer.
pub(crate) fn of_uri(uri: &Uri) -> Option<PathBuf> {
    let path = percent_decode_str(uri.path().as_str()).decode_utf8().ok()?;
    let is_file = uri.scheme()?.eq_lowercase("file") && path.starts_with('/');
    if is_file { Some(real_file(Path::new(&*path))) } else { None }
}

pub(crate) fn to_uri(path: &Path) -> Option<Uri> {
    format!("file://{}", percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED)).parse().ok()
}

/// A folder that does not exist stays as it is written.
pub(crate) fn real_folder(folder: &Path) -> PathBuf {
    std::fs::canonicalize(folder).unwrap_or_else(|_| folder.components().collect())
}

/// A file that is a link keeps its place, since it belongs to the module of the folder that it is in.
pub(crate) fn real_file(path: &Path) -> PathBuf {
    match path.file_name() {
        Some(name) => real_folder(folder_of(path)).join(name),
        None => path.to_owned(),
    }
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// What a file is for, by its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum FileKind {
    Configuration,
    Variables,
    /// A test, a query or any other file in the native syntax, of which only the syntax is checked.
    Other,
}

impl FileKind {
    pub(crate) fn of(path: &Path) -> Self {
        let name = path.to_string_lossy();
        match FileRole::of(&name) {
            Some(FileRole::Primary | FileRole::Override) => Self::Configuration,
            _ if is_variable_file(&name) => Self::Variables,
            _ => Self::Other,
        }
    }
}

pub(crate) fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "json")
}
