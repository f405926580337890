//! The folders and the texts that the editor has open.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsp_types::{TextDocumentContentChangeEvent, Uri};
use oxisol_config::inputs::VariableFlag;
use oxisol_config::{Disk, Files};
use oxisol_context::Context;
use oxisol_project::ProjectContext;
use oxisol_syntax::{Body, Diagnostics, Source, parse_draft, parse_json_file};
use oxisol_value::Str;
use walkdir::{DirEntry, WalkDir};

use crate::capabilities::Editor;
use crate::lines::Lines;
use crate::paths::{self, FileKind};

/// An editor may be opened on a home folder, which is not worth searching to its end.
const MOST_ENTRIES: usize = 200_000;

pub(crate) struct Workspace {
    context: Context,
    variables: Vec<VariableFlag>,
    pub editor: Editor,
    pub folders: Vec<PathBuf>,
    pub documents: BTreeMap<PathBuf, Document>,
}

pub(crate) struct Document {
    /// As the editor spells it.
    pub uri: Uri,
    pub text: Str,
    pub version: i32,
    /// The folder of the root module that it is analysed with.
    pub root: PathBuf,
}

impl Document {
    pub(crate) fn change(&mut self, change: TextDocumentContentChangeEvent) {
        let Some(range) = change.range else {
            self.text = change.text.into();
            return;
        };
        let lines = Lines::new(self.text.clone());
        let start = lines.offset(range.start);
        let end = lines.offset(range.end).max(start);
        self.text = [&self.text[..start], &change.text, &self.text[end..]].concat().into();
    }
}

impl Workspace {
    pub(crate) fn new(context: Context, variables: Vec<VariableFlag>) -> Self {
        Self { context, variables, editor: Editor::default(), folders: Vec::new(), documents: BTreeMap::new() }
    }

    /// For one look at the module in `folder`, with the texts as they are now.
    pub(crate) fn context_in(&self, folder: &Path) -> ProjectContext {
        let context = self.context.in_folder(folder);
        let texts = self.documents.iter().map(|(path, document)| (path.clone(), document.text.clone())).collect();
        let files = Buffers { disk: Disk::new(&context), context: context.clone(), texts };
        ProjectContext::new(context).with_files(Arc::new(files))
    }

    /// The same flags serve every root module, so a `-var-file` counts only for those that have the file.
    pub(crate) fn variables_for(&self, root: &Path) -> Vec<VariableFlag> {
        let applies = |flag: &&VariableFlag| match flag {
            VariableFlag::File(path) => self.has_file(&paths::real_file(&root.join(path))),
            VariableFlag::Value(_) | VariableFlag::Expression(..) => true,
        };
        self.variables.iter().filter(applies).cloned().collect()
    }

    pub(crate) fn has_file(&self, path: &Path) -> bool {
        self.documents.contains_key(path) || path.is_file()
    }

    pub(crate) fn uri(&self, path: &Path) -> Option<Uri> {
        self.documents.get(path).map(|document| document.uri.clone()).or_else(|| paths::to_uri(path))
    }

    /// The open document that a request is about.
    pub(crate) fn document(&self, uri: &Uri) -> Option<(&PathBuf, &Document)> {
        self.documents.get_key_value(&paths::of_uri(uri)?)
    }

    /// All that lie in the editor's folders or are open, sorted. Hidden folders and links are not entered.
    pub(crate) fn configuration_files(&self) -> Vec<PathBuf> {
        let is_entered = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules")
        };
        let entries = self.folders.iter().flat_map(|folder| WalkDir::new(folder).into_iter().filter_entry(is_entered));
        let on_disk = entries.take(MOST_ENTRIES).flatten().filter(|entry| !entry.file_type().is_dir());
        let mut files: Vec<_> = on_disk.map(DirEntry::into_path).chain(self.documents.keys().cloned()).collect();
        files.retain(|path| FileKind::of(path) == FileKind::Configuration);
        files.sort();
        files.dedup();
        files
    }
}

/// Reads a text in the syntax that its name implies, whatever its mistakes.
pub(crate) fn parse(source: &Source) -> (Body, Diagnostics) {
    if paths::is_json(Path::new(source.name.as_str())) { parse_json_file(source) } else { parse_draft(source) }
}

/// The disk, with the editor's texts in place of their files.
struct Buffers {
    disk: Disk,
    context: Context,
    texts: BTreeMap<PathBuf, Str>,
}

impl Files for Buffers {
    fn list(&self, directory: &str) -> io::Result<Vec<Str>> {
        let folder = paths::real_folder(&self.context.resolve(directory));
        let open = self.texts.keys().filter(|path| paths::folder_of(path) == folder);
        let mut names: Vec<Str> = open.filter_map(|path| Some(path.file_name()?.to_string_lossy().into())).collect();
        match self.disk.list(directory) {
            Ok(on_disk) => names.extend(on_disk),
            Err(error) if names.is_empty() => return Err(error),
            // An editor makes a new file's folder only when it first saves.
            Err(_) => {}
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        if let Some(text) = self.texts.get(&paths::real_file(&self.context.resolve(path))) {
            return Ok(text.as_bytes().to_vec());
        }
        // Editors drop a byte order mark when they open a file, so their columns do not count it.
        let bytes = self.disk.read(path)?;
        Ok(bytes.strip_prefix("\u{feff}".as_bytes()).map(<[u8]>::to_vec).unwrap_or(bytes))
    }

    fn follow_links(&self, directory: &str) -> Str {
        self.disk.follow_links(directory)
    }

    fn are_drafts(&self) -> bool {
        true
    }
}
