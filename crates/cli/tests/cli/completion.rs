use crate::harness::{Project, Run};

fn complete(line: &str, arguments: &str) -> Run {
    let mut project = Project::empty();
    let (before, after) = line.split_once('|').unwrap_or((line, ""));
    project.set("COMP_LINE", &format!("{before}{after}"));
    project.set("COMP_POINT", &before.chars().count().to_string());
    project.succeed(arguments)
}

#[test]
fn a_line_is_completed_from_the_real_commands_and_flags() {
    for (line, words) in [
        ("oxisol pr", "preview providers"),
        ("oxisol pl| -destroy", "plan"),
        ("TF_LOG=info oxisol -chdir='é b' state r", "replace-provider rm"),
        ("oxisol providers ", "lock mirror schema"),
        ("oxisol providers -test", "-test-directory"),
        ("oxisol -ch", "-chdir="),
        ("oxisol apply -var a=b -auto", "-auto-approve"),
        ("oxisol plan -refresh", "-refresh=false -refresh-only"),
        ("oxisol plan -refresh=f", "false"),
        ("oxisol graph -type plan-", "plan-refresh-only plan-destroy"),
        ("oxisol graph -type=a", "apply"),
        ("oxisol graph -format=m", "mermaid"),
        ("oxisol plan -deprecation=", "module:all module:local module:none"),
        ("oxisol state show -js", "-json -json-into"),
        ("oxisol console -sc", "-scope"),
        ("oxisol test cl", ""),
        ("oxisol completion ", "bash fish zsh"),
        ("oxisol explain a.b -js", "-json"),
        // The shell offers files for these.
        ("oxisol -chdir=", ""),
        ("oxisol plan -var-file=", ""),
        ("oxisol plan -var-file ", ""),
        ("oxisol apply ", ""),
        // Flags end at the first other word, and what is hidden stays so.
        ("oxisol output name -js", ""),
        ("oxisol jo", ""),
        ("oxisol state rm -ignore", ""),
        ("oxisol absent -", ""),
        ("oxisol plan 'open", ""),
        ("oxisol", ""),
    ] {
        let mut found: Vec<_> = complete(line, "oxisol word before").stdout.lines().map(str::to_owned).collect();
        let mut expected: Vec<_> = words.split_whitespace().collect();
        found.sort();
        expected.sort();
        assert_eq!(found, expected, "{line}");
    }
    complete("oxisol pla", "-describe").prints("plan\tShow what an apply would change\n");
    complete("oxisol plan -lock=f", "-describe").prints("-lock=false\t\n");
}

#[test]
fn installing_adds_one_line_and_uninstalling_takes_only_that_out() {
    let project = Project::empty();
    project.fail("-install-autocomplete", "No shell found");
    project.write("../home/.bashrc", "alias a=b");
    project.succeed("-install-autocomplete").says(".bashrc: added").omits("zsh");
    project.succeed("-install-autocomplete").says("nothing to change");
    let installed = format!("alias a=b\n{}", project.succeed("completion bash").stdout);
    assert_eq!(project.read("../home/.bashrc"), installed);
    project.write("../home/.bashrc", &format!("{installed}alias c=d\n").replace('\n', "\r\n"));
    project.succeed("-uninstall-autocomplete").says(".bashrc: removed");
    assert_eq!(project.read("../home/.bashrc"), "alias a=b\r\nalias c=d\r\n");
    project.fail("completion csh", "must be one of: bash, fish, zsh");
}
