//! A project's files as they would be after some edits. A project can be loaded from them before any is written.

mod write;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use itertools::Itertools;
use oxisol_config::{Files, join_path};
use oxisol_project::ProjectContext;
use oxisol_syntax::{Diagnostic, Edit, Source, Sources, parse_file, parse_json_file};
use oxisol_value::Str;

use crate::layout::Style;
use crate::refusal;

#[derive(Clone)]
pub struct EditedFiles {
    /// It has the files as they are.
    original: ProjectContext,
    /// By path.
    changes: BTreeMap<Str, Change>,
}

#[derive(Clone)]
pub struct Change {
    /// `None` for a new file.
    before: Option<Str>,
    after: Str,
    /// It gives values to variables, and any of them may be a secret.
    has_secrets: bool,
}

impl EditedFiles {
    pub(crate) fn new(context: &ProjectContext) -> Self {
        Self { original: context.clone(), changes: BTreeMap::new() }
    }

    /// Sorted by path.
    pub fn changes(&self) -> impl Iterator<Item = (&Str, &Change)> {
        self.changes.iter()
    }

    /// A context that reads these files in place of those on the disk.
    pub(crate) fn context(&self) -> ProjectContext {
        self.original.clone().with_files(Arc::new(self.clone()))
    }

    /// Makes edits whose spans are in the current texts. An edit of an empty text may create its file.
    pub(crate) fn edit<'e>(&mut self, edits: impl IntoIterator<Item = &'e Edit>) -> Result<(), Diagnostic> {
        for (file, mut edits) in edits.into_iter().into_group_map_by(|edit| edit.span.file) {
            let Some(source) = self.original.sources().get(file) else { continue };
            edits.sort_by_key(|edit| edit.span);
            if let Some([_, next]) = edits.array_windows().find(|[one, next]| one.span.end > next.span.start) {
                return Err(refusal("Two parts of the edit would change this same place.").at(next.span));
            }
            let after = Style::of(&source).lay_out(source.edited(source.whole(), edits));
            self.replace(&source, after.into())?;
        }
        Ok(())
    }

    fn replace(&mut self, source: &Source, after: Str) -> Result<(), Diagnostic> {
        let path = join_path(".", &source.name);
        if !source.is_utf8() {
            return Err(refusal(format!("{path} is not valid UTF-8.")).hint("save the file as UTF-8"));
        }
        let current = self.read(&path).ok();
        if current.as_deref().unwrap_or_default() != source.text.as_bytes() {
            return Err(write::changed_meanwhile(&path));
        }
        let before = current.map(|_| source.text.clone());
        let has_secrets = !source.may_quote(source.whole());
        self.changes.entry(path).or_insert(Change { before, after: Str::new(), has_secrets }).after = after;
        Ok(())
    }
}

impl Files for EditedFiles {
    fn list(&self, directory: &str) -> io::Result<Vec<Str>> {
        let directory = join_path(".", directory);
        let inside = self.changes.keys().filter(|path| join_path(path, "..") == directory);
        let changed: Vec<Str> = inside.filter_map(|path| path.rsplit('/').next()).map(Str::from).collect();
        match self.original.files().list(&directory) {
            Ok(names) => Ok(names.into_iter().merge(changed).dedup().collect()),
            Err(_) if !changed.is_empty() => Ok(changed),
            Err(error) => Err(error),
        }
    }

    fn read(&self, path: &str) -> io::Result<Vec<u8>> {
        match self.changes.get(&join_path(".", path)) {
            Some(change) => Ok(change.after.as_bytes().to_vec()),
            None => self.original.files().read(path),
        }
    }

    fn follow_links(&self, directory: &str) -> Str {
        self.original.files().follow_links(directory)
    }
}

impl Change {
    pub fn is_new(&self) -> bool {
        self.before.is_none()
    }

    /// The text before and after, to show to people. A variable file's values are left out.
    pub fn shown_texts(&self, path: &str) -> [String; 2] {
        let texts = [self.before.as_deref().unwrap_or_default(), &self.after];
        texts.map(|text| if self.has_secrets { without_values(path, text) } else { text.to_owned() })
    }
}

fn without_values(path: &str, text: &str) -> String {
    let source = Sources::new().insert(path, text);
    let (body, _) = if path.ends_with(".json") { parse_json_file(&source) } else { parse_file(&source) };
    let masks: Vec<Edit> = body.attributes().0.iter().map(|it| Edit::new(it.expr.span, "(value hidden)")).collect();
    source.edited(source.whole(), &masks)
}
