//! Unpacks archives, which may be hostile.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Component, Path, PathBuf};

use oxisol_os::Access;

use crate::files::{self, optional};

/// The largest provider unpacks to under 2 GiB.
pub(crate) const MAX_BYTES: u64 = 8 << 30;
const MAX_ENTRIES: usize = 200_000;
const MAX_LINK_LENGTH: u64 = 4096;
const BUFFER_SIZE: usize = 256 << 10;

/// Stands in for a configuration file that is a link out of its archive. It is not valid in either syntax, so a module
/// that needs the file fails, where it would otherwise lose the file's resources in silence.
const LEFT_OUT: &str = "This file was a link that leads out of its archive.\n";
const CONFIGURATION_SUFFIXES: [&str; 4] = [".tf", ".tf.json", ".tofu", ".tofu.json"];

/// What becomes of a name that starts with a slash, and of a link that leads out of the archive.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Strays {
    Refuse,
    /// The slash is dropped, and the link is left out. Published modules have both, and Terraform installs them.
    Tolerate,
}

pub(crate) struct Entry<'a> {
    pub(crate) name: PathBuf,
    pub(crate) content: &'a mut dyn Read,
    kind: EntryKind,
}

enum EntryKind {
    File {
        is_executable: bool,
    },
    Folder,
    /// The content is the target.
    Link,
    /// The content is the name of an earlier entry.
    HardLink,
}

fn refuse(name: &Path, why: &str) -> io::Error {
    io::Error::other(format!("the archive's entry {name:?} {why}"))
}

fn check_size(entries: usize, bytes: u64) -> io::Result<()> {
    if entries > MAX_ENTRIES || bytes > MAX_BYTES {
        return Err(io::Error::other(format!("an archive may hold {MAX_ENTRIES} entries and {} GiB", MAX_BYTES >> 30)));
    }
    Ok(())
}

pub(crate) fn each_zip_entry(path: &Path, mut visit: impl FnMut(Entry<'_>) -> io::Result<()>) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(BufReader::with_capacity(BUFFER_SIZE, File::open(path)?))?;
    let entries = archive.len();
    let mut bytes = 0_u64;
    for position in 0..entries {
        let mut file = archive.by_index(position)?;
        let size = file.size();
        bytes = bytes.saturating_add(size);
        check_size(entries, bytes)?;
        let kind = match file.unix_mode() {
            _ if file.is_dir() => EntryKind::Folder,
            _ if file.is_symlink() => EntryKind::Link,
            mode => EntryKind::File { is_executable: mode.is_some_and(|mode| mode & 0o111 != 0) },
        };
        let name = PathBuf::from(file.name()?.replace('\\', "/"));
        // The stated size may be a lie. One more byte lets the reader reach the end, where it checks the CRC.
        let mut content = (&mut file).take(size + 1);
        visit(Entry { name: name.clone(), content: &mut content, kind })?;
        if content.limit() == 0 {
            return Err(refuse(&name, "is larger than it claims"));
        }
    }
    Ok(())
}

pub(crate) fn unpack_module_zip(path: &Path, root: &Path) -> io::Result<()> {
    let mut unpacker = Unpacker { strays: Strays::Tolerate, ..Unpacker::new(root)? };
    each_zip_entry(path, |entry| unpacker.add(entry))?;
    unpacker.finish()
}

/// As in the peers, a link becomes a file that holds its target: the checksums in lock files depend on that.
pub(crate) fn unpack_provider(path: &Path, root: &Path) -> io::Result<()> {
    let mut unpacker = Unpacker::new(root)?;
    each_zip_entry(path, |entry| {
        let kind = match entry.kind {
            EntryKind::Folder => EntryKind::Folder,
            // An archive made on Windows has no modes.
            _ if entry.name.to_string_lossy().starts_with("terraform-provider-") => {
                EntryKind::File { is_executable: true }
            }
            EntryKind::Link => EntryKind::File { is_executable: false },
            kind => kind,
        };
        unpacker.add(Entry { kind, ..entry })
    })
}

pub fn unpack_tar(reader: impl Read, root: &Path) -> io::Result<()> {
    unpack_tar_with(reader, root, Strays::Refuse)
}

pub(crate) fn unpack_tar_with(reader: impl Read, root: &Path, strays: Strays) -> io::Result<()> {
    use tar::EntryType::{Continuous, Directory, GNUSparse, Link, Regular, Symlink, XGlobalHeader};
    let mut unpacker = Unpacker { strays, ..Unpacker::new(root)? };
    let mut bytes = 0_u64;
    for (position, entry) in tar::Archive::new(reader.take(MAX_BYTES)).entries()?.enumerate() {
        let mut entry = entry?;
        bytes = bytes.saturating_add(entry.size());
        check_size(position + 1, bytes)?;
        let name = entry.path()?.into_owned();
        let kind = match entry.header().entry_type() {
            Regular | Continuous | GNUSparse => EntryKind::File { is_executable: entry.header().mode()? & 0o111 != 0 },
            Directory => EntryKind::Folder,
            Symlink => EntryKind::Link,
            Link => EntryKind::HardLink,
            XGlobalHeader => continue,
            _ => return Err(refuse(&name, "is not a file, a folder or a link")),
        };
        let target = entry.link_name_bytes().unwrap_or_default().into_owned();
        let content: &mut dyn Read =
            if matches!(kind, EntryKind::Link | EntryKind::HardLink) { &mut &target[..] } else { &mut entry };
        unpacker.add(Entry { name, content, kind })?;
    }
    unpacker.finish()
}

/// Links are made last, so that nothing is ever written through one.
pub(crate) struct Unpacker<'a> {
    root: &'a Path,
    strays: Strays,
    links: Vec<(PathBuf, PathBuf)>,
}

impl<'a> Unpacker<'a> {
    pub(crate) fn new(root: &'a Path) -> io::Result<Self> {
        fs::create_dir_all(root).map(|()| Self { root, strays: Strays::Refuse, links: Vec::new() })
    }

    pub(crate) fn add_file(&mut self, name: &str, mut content: &[u8]) -> io::Result<()> {
        self.add(Entry { name: name.into(), content: &mut content, kind: EntryKind::File { is_executable: false } })
    }

    /// The name as a path that is relative to the root, and stays inside it.
    fn relative(&self, name: &Path) -> io::Result<PathBuf> {
        let relative = match name.strip_prefix("/") {
            Ok(rest) if self.strays == Strays::Tolerate => rest,
            _ => name,
        };
        let is_inside = relative.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if is_inside { Ok(relative.into()) } else { Err(refuse(name, "leads out of its folder")) }
    }

    fn add(&mut self, Entry { name, content, kind }: Entry<'_>) -> io::Result<()> {
        let name = self.relative(&name)?;
        let path = self.root.join(&name);
        if !matches!(kind, EntryKind::Folder) {
            files::create_parent(&path)?;
        }
        match kind {
            EntryKind::Folder => fs::create_dir_all(path),
            EntryKind::File { is_executable } => {
                let access = if is_executable { Access::PublicProgram } else { Access::PublicFile };
                let file = access.options().write(true).create(true).truncate(true).open(path)?;
                let mut writer = BufWriter::with_capacity(BUFFER_SIZE, file);
                io::copy(content, &mut writer)?;
                writer.flush()
            }
            EntryKind::HardLink => fs::hard_link(self.root.join(self.relative(&read_link_target(content)?)?), path),
            EntryKind::Link => {
                self.links.push((name, read_link_target(content)?));
                Ok(())
            }
        }
    }

    fn finish(self) -> io::Result<()> {
        let mut made = Vec::new();
        let mut escaping = Vec::new();
        for (name, target) in &self.links {
            // How far below the root the target lies, or `None` if its path ever leaves the root.
            let depth = name.with_file_name(target).components().try_fold(0_usize, |depth, part| match part {
                Component::Normal(_) => Some(depth + 1),
                Component::CurDir => Some(depth),
                Component::ParentDir => depth.checked_sub(1),
                Component::RootDir | Component::Prefix(_) => None,
            });
            if depth.is_some() {
                oxisol_os::symlink(target, self.root.join(name))?;
                made.push(name);
            } else {
                escaping.push(name);
            }
        }
        // A link may pass through another, so only the file system can tell where it ends.
        let root = self.root.canonicalize()?;
        let mut dangling = Vec::new();
        for name in made {
            match optional(root.join(name).canonicalize())? {
                Some(end) if end.starts_with(&root) => continue,
                Some(_) => escaping.push(name),
                None => dangling.push(name),
            }
            fs::remove_file(root.join(name))?;
        }
        if self.strays == Strays::Refuse {
            return escaping.first().map_or(Ok(()), |name| Err(refuse(name, "is a link that leads out of its folder")));
        }
        // A link to one that was left out now leads nowhere.
        if !escaping.is_empty() {
            escaping.extend(dangling);
        }
        for name in escaping {
            if CONFIGURATION_SUFFIXES.iter().any(|suffix| name.to_string_lossy().ends_with(suffix)) {
                File::create_new(root.join(name))?.write_all(LEFT_OUT.as_bytes())?;
            }
        }
        Ok(())
    }
}

fn read_link_target(content: &mut dyn Read) -> io::Result<PathBuf> {
    Ok(io::read_to_string(content.take(MAX_LINK_LENGTH))?.into())
}

#[cfg(test)]
mod tests {
    use tar::EntryType::{self, Fifo, Link, Regular, Symlink};

    use super::*;

    /// Each entry is a kind, a name, and its content or target. Names go in raw, since the library refuses bad ones.
    fn tar(entries: &[(EntryType, &str, &str)]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for (kind, name, text) in entries {
            let mut header = tar::Header::new_old();
            let (target, content) = if *kind == Regular { ("", *text) } else { (*text, "") };
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
            header.set_entry_type(*kind);
            header.set_mode(0o644);
            header.set_size(content.len() as u64);
            header.set_cksum();
            builder.append(&header, content.as_bytes()).unwrap();
        }
        builder.into_inner().unwrap()
    }

    #[test]
    fn links_inside_the_folder_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let entries =
            [(Symlink, "b/link", "../a/x"), (Regular, "./a/x", "text"), (Link, "hard", "a/x"), (Symlink, "gone", "y")];
        unpack_tar(&tar(&entries)[..], folder.path()).unwrap();
        assert_eq!(files::walk(folder.path()).unwrap(), ["a/x", "b/link", "hard"].map(PathBuf::from));
        assert_eq!(fs::read_to_string(folder.path().join("b/link")).unwrap(), "text");
    }

    #[test]
    fn nothing_leads_out_of_the_folder() {
        let folder = tempfile::tempdir().unwrap();
        let outside = folder.path().join("outside");
        let root = folder.path().join("root");
        fs::write(&outside, "kept").unwrap();
        let absolute = outside.to_str().unwrap();
        for entries in [
            &[(Regular, "../outside", "x")][..],
            &[(Regular, "a/../../outside", "x")],
            &[(Regular, absolute, "x")],
            &[(Symlink, "link", absolute)],
            &[(Symlink, "a/link", "../../outside")],
            &[(Symlink, "link", ".."), (Regular, "link/outside", "x")],
            &[(Symlink, "a/up", ".."), (Symlink, "link", "a/up/../outside")],
            &[(Link, "hard", "../outside"), (Regular, "hard", "x")],
            &[(Fifo, "pipe", "")],
        ] {
            assert!(unpack_tar(&tar(entries)[..], &root).is_err(), "{entries:?}");
            fs::remove_dir_all(&root).unwrap();
            assert_eq!(files::names(folder.path()).unwrap(), ["outside"]);
            assert_eq!(fs::read_to_string(&outside).unwrap(), "kept");
        }
    }

    #[test]
    fn a_module_loses_its_leading_slashes_and_its_links_to_the_outside() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("root");
        fs::write(folder.path().join("outside"), "kept").unwrap();
        let entries = [
            (Regular, "/main.tf", "text"),
            (Symlink, "/a/inside", "../main.tf"),
            (Symlink, "relative", "../outside"),
            (Symlink, "a/up", ".."),
            (Symlink, "through", "a/up/../outside"),
            (Symlink, "shared.tf", "../outside"),
            (Symlink, "second.tf", "relative"),
        ];
        unpack_tar_with(&tar(&entries)[..], &root, Strays::Tolerate).unwrap();
        let expected = ["a/inside", "a/up", "main.tf", "second.tf", "shared.tf"];
        assert_eq!(files::walk(&root).unwrap(), expected.map(PathBuf::from));
        assert_eq!(fs::read_to_string(root.join("shared.tf")).unwrap(), LEFT_OUT);
        assert_eq!(fs::read_to_string(folder.path().join("outside")).unwrap(), "kept");
        assert!(unpack_tar_with(&tar(&[(Regular, "/../outside", "x")])[..], &root, Strays::Tolerate).is_err());
    }

    #[test]
    fn a_zip_is_held_to_the_same_rules() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.zip");
        let mut writer = zip::ZipWriter::new(File::create(&path).unwrap());
        writer.start_file("..\\outside", zip::write::SimpleFileOptions::default()).unwrap();
        writer.finish().unwrap();
        let error = unpack_provider(&path, &folder.path().join("root")).unwrap_err();
        assert!(error.to_string().contains("leads out of its folder"), "{error}");
    }

    #[test]
    fn a_huge_entry_is_refused_before_it_is_read() {
        let mut header = tar::Header::new_gnu();
        header.set_path("huge").unwrap();
        header.set_size(MAX_BYTES + 1);
        header.set_cksum();
        let error = unpack_tar(&header.as_bytes()[..], tempfile::tempdir().unwrap().path()).unwrap_err();
        assert_eq!(error.to_string(), "an archive may hold 200000 entries and 8 GiB");
    }
}
