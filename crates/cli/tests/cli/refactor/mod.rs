//! `refactor` and `fix`. After each edit, a plan must have nothing to do but to move objects.

mod extract;
mod files;
mod fix;
mod for_each;
mod rename;

use std::collections::BTreeMap;
use std::fs;

use crate::harness::{Project, Run};
use crate::story::hcl;

impl Project {
    /// Applied, with these files in the shorthand of [`hcl`]. A `.json` file is taken as it is.
    #[track_caller]
    fn applied_files(files: &[(&str, &str)]) -> Self {
        let project = Self::of("");
        for (name, text) in files {
            project.write(name, &if name.ends_with(".json") { (*text).to_owned() } else { hcl(text) });
        }
        project.succeed("init");
        project.apply();
        project
    }

    /// Runs `oxisol refactor`, where `@a` is the address of a test object.
    #[track_caller]
    fn refactors(&self, words: &str) -> Run {
        let run = self.succeed(&format!("refactor {}", words.replace('@', "test_object.")));
        self.only_moves();
        run
    }

    #[track_caller]
    fn only_moves(&self) -> &Self {
        let plan = self.succeed("plan").omits("Changes to Outputs");
        if !plan.stdout.contains("No changes.") {
            plan.says("0 to add, 0 to change, 0 to destroy");
        }
        self
    }

    /// The refactoring must fail for this reason, and leave every file as it is.
    #[track_caller]
    fn refuses(&self, words: &str, reason: &str) -> Run {
        let before = self.files();
        let run = self.run(&format!("refactor {}", words.replace('@', "test_object."))).exits(1);
        let message = run.stderr.replace('│', " ").split_whitespace().collect::<Vec<_>>().join(" ");
        assert!(message.contains(&reason.replace('@', "test_object.")), "expected {reason:?} in:\n{}", run.stderr);
        assert_eq!(self.files(), before);
        run
    }

    /// The file must have each of `parts`, whatever the spaces and line breaks in it.
    #[track_caller]
    fn has(&self, name: &str, parts: &[&str]) -> &Self {
        let text = self.read(name);
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        for part in parts {
            assert!(words.contains(&part.replace('@', "test_object.")), "{name} lacks {part:?}:\n{text}");
        }
        self
    }

    /// The contents of all files, but for those in hidden folders and those of the test provider.
    fn files(&self) -> BTreeMap<String, Vec<u8>> {
        let is_own = |entry: &walkdir::DirEntry| {
            let is_hidden_folder = entry.file_type().is_dir() && entry.file_name().as_encoded_bytes().starts_with(b".");
            !is_hidden_folder && entry.path() != self.provider().0
        };
        let entries = walkdir::WalkDir::new(self.path("")).into_iter().filter_entry(is_own).map(Result::unwrap);
        entries.map(|entry| (entry.path().display().to_string(), fs::read(entry.path()).unwrap_or_default())).collect()
    }
}
