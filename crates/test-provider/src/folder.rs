//! The provider's "cloud": a folder of objects, with a log of what was done to them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

/// Any number of processes may share one.
#[derive(Clone, Debug)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// Where the provider keeps things unless it is told otherwise, within its working directory.
    pub const DEFAULT: &str = "test-provider";

    /// Lines of `begin`, `end` or `fail`, an operation and a name, and `@LABEL` if the provider has a label.
    pub fn log(&self) -> Vec<String> {
        self.lines("log")
    }

    /// The creates, updates and deletes that succeeded, in order, such as `create a`.
    pub fn changes(&self) -> Vec<String> {
        let is_change = |line: &&str| ["create ", "update ", "delete "].iter().any(|verb| line.starts_with(verb));
        self.log().iter().filter_map(|line| line.strip_prefix("end ")).filter(is_change).map(String::from).collect()
    }

    /// The ids of the objects that exist, sorted.
    pub fn objects(&self) -> Vec<String> {
        let files = fs::read_dir(self.0.join("objects")).into_iter().flatten().flatten();
        let mut ids: Vec<_> = files.filter_map(|file| Some(file.path().file_stem()?.to_str()?.to_owned())).collect();
        ids.sort();
        ids
    }

    /// The JSON file of an object. To cause drift, edit or remove it.
    pub fn object_path(&self, id: &str) -> PathBuf {
        self.file("objects", id).with_added_extension("json")
    }

    /// The write-only `password` that an object last received.
    pub fn password(&self, id: &str) -> Option<String> {
        fs::read_to_string(self.file("passwords", id)).ok()
    }

    /// Replaces the faults, also for a provider that is running. Each line is `NAME OPERATION FAULT`.
    pub fn set_faults(&self, lines: &str) {
        self.write(self.0.join("faults"), lines).expect("the folder is writable");
    }

    pub(crate) fn lines(&self, name: &str) -> Vec<String> {
        fs::read_to_string(self.0.join(name)).unwrap_or_default().lines().map(String::from).collect()
    }

    pub(crate) fn append(&self, line: &str) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        File::options().create(true).append(true).open(self.0.join("log"))?.write_all(format!("{line}\n").as_bytes())
    }

    /// An id that no object has had.
    pub(crate) fn new_id(&self, name: &str) -> io::Result<String> {
        fs::create_dir_all(self.0.join("ids"))?;
        let mut serial = 1;
        loop {
            let id = format!("{name}-{serial}");
            match File::create_new(self.file("ids", &id)) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => serial += 1,
                created => return created.map(|_| id),
            }
        }
    }

    pub(crate) fn file(&self, kind: &str, id: &str) -> PathBuf {
        self.0.join(kind).join(id.replace('/', "_"))
    }

    /// By rename, so that neither a reader nor a killed process sees half a file.
    pub(crate) fn write(&self, path: PathBuf, text: &str) -> io::Result<()> {
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent)?;
        }
        let temporary = self.0.join(format!("writing-{}", std::process::id()));
        fs::write(&temporary, text)?;
        fs::rename(temporary, path)
    }
}
