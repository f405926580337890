//! Follows a hint as a user would: by pasting what the terminal shows.

use crate::harness::Project;

impl Project {
    /// Carries out every hint in `output`, which must change a file. Additions go to `folder`, or to the root.
    #[track_caller]
    pub(crate) fn paste(&self, output: &str, folder: &str) -> &Self {
        // A rule sets off the note that closes a plan.
        let diagnostics = output.split("\n────").next().unwrap();
        let hints = diagnostics.split("\nhint: ").skip(1);
        let hints = hints.map(|rest| rest.split("\nError: ").next().unwrap().split("\nWarning: ").next().unwrap());
        let mut replacements = Vec::new();
        let mut additions = Vec::new();
        for hint in hints {
            let marked = hint.replace("\n\nAdd to ", "\0Add to ").replace("\n\nReplace line", "\0Replace line");
            for (order, text) in marked.split('\0').skip(1).map(|part| part.split_once(":\n\n").unwrap()) {
                let text = text.split("\n\nWarning: ").next().unwrap().trim_end();
                let number = |word: &str| word.parse::<usize>().unwrap();
                match order.split(' ').collect::<Vec<_>>()[..] {
                    ["Add", "to", "this", "module"] => additions.push((folder.to_owned(), text.to_owned())),
                    ["Add", "to", "the", "root", "module"] => additions.push((".".to_owned(), text.to_owned())),
                    ["Add", "to", "the", "module", "in", folder] => {
                        additions.push((folder.to_owned(), text.to_owned()))
                    }
                    ["Replace", "line", first @ last, "of", file, "with"]
                    | ["Replace", "lines", first, "to", last, "of", file, "with"] => {
                        replacements.push((number(first), number(last), file.to_owned(), text.to_owned()));
                    }
                    _ => panic!("{order}"),
                }
            }
        }
        assert!(!replacements.is_empty() || !additions.is_empty(), "nothing to paste in:\n{output}");
        // Errors that share a fix each show it.
        replacements.sort();
        replacements.dedup();
        additions.dedup();
        for (first, last, file, text) in replacements.iter().rev() {
            let old = self.read(file);
            let mut lines: Vec<_> = old.lines().collect();
            lines.splice(first - 1..*last, [text.as_str()]);
            self.write(file, &(lines.join("\n") + "\n"));
        }
        for (folder, text) in additions {
            let file = format!("{folder}/main.tf");
            self.write(&file, &format!("{}\n\n{text}\n", self.read(&file).trim_end()));
        }
        self
    }

    /// The plan must fail. Pastes its fixes, and gives its errors.
    #[track_caller]
    pub(crate) fn fix(&self, folder: &str) -> String {
        let errors = self.run("plan").exits(1).stderr;
        self.paste(&errors, folder);
        // Shown if the test fails.
        println!("{errors}\n{}", self.read(&format!("{folder}/main.tf")));
        errors
    }
}
