//! Runs the examples of `docs/loops.md`.

use crate::harness::{Project, Run};

/// An `hcl` block is the file that its first line names, and a `console` block is a command and its output.
#[test]
fn each_example_prints_what_the_page_says() {
    let page = include_str!("../../../../docs/loops.md");
    let mut commands = 0;
    for section in page.split("\n## ") {
        let project = Project::empty();
        for block in section.split("\n```").skip(1).step_by(2) {
            let (language, text) = block.split_once('\n').unwrap();
            let (first, rest) = text.split_once('\n').unwrap();
            match language {
                "hcl" => project.write(first.strip_prefix("# ").unwrap(), text),
                "console" => {
                    let (environment, line) = first.strip_prefix("$ ").unwrap().split_once("oxisol ").unwrap();
                    let environment = environment.split_whitespace().map(|pair| pair.split_once('=').unwrap());
                    let run = Run::of(project.command(line).envs(environment).spawn().unwrap()).exits(0);
                    assert!(fits(rest, &run.stdout), "{first}\n-- the page:\n{rest}\n-- the output:\n{}", run.stdout);
                    commands += 1;
                }
                _ => assert_eq!(language, "text"),
            }
        }
    }
    assert_eq!(commands, page.matches("\n$ ").count());
}

/// `...` stands for any text.
fn fits(pattern: &str, output: &str) -> bool {
    let output = format!("^{}$", output.trim().replace('\u{a0}', " "));
    let rest = format!("^{pattern}$").split("...").try_fold(&*output, |rest, part| Some(rest.split_once(part)?.1));
    rest == Some("")
}
