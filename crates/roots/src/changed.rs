//! The files that differ from a commit, and whether a root reads one of them.

use std::collections::{BTreeSet, HashSet};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use oxisol_config::FileRole;
use oxisol_context::Context;
use oxisol_install::LOCK_FILE;
use oxisol_lang::functions::Glob;
use oxisol_syntax::Diagnostic;

/// Something that a root's plan depends on. Each path is absolute, with its links followed.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Input {
    /// The configuration files in a folder.
    Module(PathBuf),
    /// The variable files that are read automatically, the lock file and the test files.
    BesideRoot(PathBuf),
    /// A file, or all that lies in a folder.
    Path(PathBuf),
    /// What a pattern of `fileset` matches under a folder.
    Pattern(PathBuf, String),
    /// A file whose path cannot be known, and which may so be any.
    Unknown,
}

#[derive(Default)]
pub(crate) struct Changes {
    /// Added, changed and deleted files. A link to a folder and a submodule count as files.
    paths: BTreeSet<PathBuf>,
    modules: HashSet<PathBuf>,
    roots: HashSet<PathBuf>,
}

impl Changes {
    /// What the working tree has changed since it left `reference`, committed or not. A range is taken as git takes it.
    pub(crate) fn since(context: &Context, reference: &str) -> Result<Self, Diagnostic> {
        let top = PathBuf::from(git(context, &["rev-parse", "--show-toplevel"])?.trim_end_matches('\n'));
        let context = context.in_folder(&top);
        let mut diff = vec!["diff", "--name-only", "--no-renames", "-z"];
        if !reference.contains("..") {
            diff.push("--merge-base");
        }
        diff.extend(["--end-of-options", reference, "--"]);
        let tracked = git(&context, &diff)?;
        let untracked = git(&context, &["ls-files", "--others", "--exclude-standard", "-z"])?;
        Ok(Self::of(tracked.split_terminator('\0').chain(untracked.split_terminator('\0')).map(|path| top.join(path))))
    }

    pub(crate) fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut changes = Self::default();
        for path in paths {
            changes.add(path);
        }
        changes
    }

    fn add(&mut self, path: PathBuf) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let folder = path.parent().unwrap_or(&path);
        if FileRole::of(&name).is_some() {
            self.modules.insert(folder.into());
        }
        let native = name.strip_suffix(".json").unwrap_or(&name);
        let is_test = [".tftest", ".tofutest"].iter().any(|kind| native.trim_end_matches(".hcl").ends_with(kind));
        if name == LOCK_FILE || native == "terraform.tfvars" || native.ends_with(".auto.tfvars") || is_test {
            self.roots.insert(folder.into());
        }
        if is_test && folder.ends_with("tests") {
            self.roots.extend(folder.parent().map(Path::to_owned));
        }
        self.paths.insert(path);
    }

    pub(crate) fn affect(&self, input: &Input) -> bool {
        match input {
            Input::Module(folder) => self.modules.contains(folder) || self.replace(folder),
            Input::BesideRoot(folder) => self.roots.contains(folder),
            Input::Path(path) => self.replace(path) || self.under(path).next().is_some(),
            Input::Pattern(folder, pattern) => {
                let glob = Glob::new(pattern);
                self.replace(folder) || self.under(folder).any(|path| glob.matches(&path.to_string_lossy()))
            }
            Input::Unknown => !self.paths.is_empty(),
        }
    }

    /// Whether the path has changed, or lies in a submodule that has.
    fn replace(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.paths.contains(above))
    }

    /// The changed paths in a folder, from that folder on.
    fn under(&self, folder: &Path) -> impl Iterator<Item = &Path> {
        let from_folder = self.paths.range::<Path, _>((Bound::Included(folder), Bound::Unbounded));
        from_folder.map_while(move |path| path.strip_prefix(folder).ok())
    }
}

fn git(context: &Context, arguments: &[&str]) -> Result<String, Diagnostic> {
    let failed = |why: String| Diagnostic::error("Cannot find what has changed", why);
    let output = context.command("git").args(arguments).output();
    let output = output.map_err(|error| failed(format!("-changed needs git, which cannot be run: {error}.")))?;
    if !output.status.success() {
        let error = failed(format!("git says: {}", String::from_utf8_lossy(&output.stderr).trim()));
        return Err(error.hint("name a commit that this clone has; a shallow clone needs `git fetch --unshallow`"));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
