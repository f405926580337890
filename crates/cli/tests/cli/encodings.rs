//! Files with bytes that are not UTF-8, as an editor that uses Windows-1252 saves them.

use std::fs;
use std::io::Write;

use crate::harness::Project;

/// Each character up to U+00FF becomes the one byte that it is in Windows-1252.
fn windows_1252(text: &str) -> Vec<u8> {
    text.chars().map(|character| u8::try_from(character).unwrap()).collect()
}

fn save(project: &Project, name: &str, text: &str) {
    project.write(name, "");
    fs::write(project.path(name), windows_1252(text)).unwrap();
}

#[test]
fn comments_may_hold_any_bytes_in_every_kind_of_file() {
    let project = Project::empty();
    for (name, text) in [
        ("main.tf", "terraform {\n  backend \"local\" {}\n}\nvariable \"a\" {}\nvariable \"b\" {}"),
        ("more.tofu", "module \"m\" { source = \"./m\" }\nresource \"terraform_data\" \"d\" {}"),
        ("m/main.tf", "output \"o\" { value = \"${1 /* é */}c\" }"),
        ("outputs.tf", "output \"o\" { value = 1 }"),
        ("override.tf", "output \"o\" { value = \"${var.a}${var.b}${module.m.o}\" } // café"),
        ("terraform.tfvars", "a = /* © */ \"a\""),
        ("other.tfvars", "b = \"b\""),
        ("backend.hcl", "path = \"other.tfstate\""),
        (".terraform.lock.hcl", ""),
        ("../home/.terraformrc", "disable_checkpoint = true"),
        ("a.tftest.hcl", "run \"r\" {\nassert {\ncondition = output.o == \"ab1c\"\nerror_message = \"no\"\n}\n}"),
        ("targets", "terraform_data.d"),
    ] {
        save(&project, name, &format!("# © Société\n{text}\n"));
    }
    save(&project, "more.tf.json", r#"{"//": "© Société"}"#);

    project.succeed("init -backend-config=backend.hcl");
    project.succeed("plan -var-file=other.tfvars -target-file=targets").says("terraform_data.d");
    project.succeed("plan -var-file=other.tfvars -out=saved").omits("UTF-8");
    project.succeed("apply saved").says(r#"o = "ab1c""#);
    assert!(project.path("other.tfstate").exists());
    project.succeed("test -var-file=other.tfvars").says("1 passed");
}

#[test]
fn outside_a_comment_the_error_names_the_cause() {
    for (name, text, command) in [
        ("main.tf", "# ©\nlocals { a = \"café\" }\n", "plan"),
        ("main.tf", "# ©\nlocals { café = 1 }\n", "fmt"),
        ("main.tf", "locals { a = <<END\n# ©\nEND\n}\n", "validate"),
        ("terraform.tfvars", "\na = \"é\"\n", "plan"),
        ("more.tf.json", "{\n\"locals\": ©}", "plan"),
        ("../home/.terraformrc", "# ©\nplugin_cache_dir = \"café\"\n", "init"),
        ("../home/.terraformrc", "# ©\ncafé = 1\n", "init"),
        ("targets", "# ©\na.b[\"é\"]\n", "plan -target-file=targets"),
    ] {
        let project = Project::new("variable \"a\" { default = 1 }\n");
        save(&project, name, text);
        let run = project.run(command).complains("Line 2 of ").complains("not valid UTF-8");
        assert_ne!(run.status, Some(0), "{name}");
    }
}

/// Terraform reads each such byte in a JSON string as U+FFFD, and people's objects may be named so by now.
#[test]
fn a_json_string_gets_replacement_characters_and_a_warning() {
    let project = Project::empty();
    save(&project, "main.tf.json", r#"{"output": {"o": {"value": "aé©b"}}}"#);
    let run = project.succeed("plan -out=saved");
    assert!(format!("{}{}", run.stdout, run.stderr).contains("not valid UTF-8"), "{run:?}");
    project.succeed("apply saved");
    project.succeed("output -raw o").prints("a\u{fffd}\u{fffd}b");
}

#[test]
fn fmt_keeps_the_bytes() {
    let before = "a=1 # ©\nbb=/*é©*/\"${c}\" # ?\n";
    let after = "a  = 1        # ©\nbb = /*é©*/ c # ?\n";
    let output = |project: &Project, command: &str, input: &str| {
        let mut child = project.start(command);
        child.stdin.as_mut().unwrap().write_all(&windows_1252(input)).unwrap();
        let output = child.wait_with_output().unwrap();
        (output.status.code(), output.stdout)
    };
    let diff = |name: &str| {
        let lines = |sign: char, text: &str| text.lines().map(|line| format!("{sign}{line}\n")).collect::<String>();
        windows_1252(&format!(
            "--- old/{name}\n+++ new/{name}\n@@ -1,2 +1,2 @@\n{}{}",
            lines('-', before),
            lines('+', after)
        ))
    };

    let project = Project::empty();
    assert_eq!(output(&project, "fmt -", before), (Some(0), windows_1252(after)));
    assert_eq!(output(&project, "fmt -check -diff -", before), (Some(3), diff("<stdin>")));
    assert_eq!(output(&project, "fmt -check -", after), (Some(0), Vec::new()));

    save(&project, "a.tfvars", before);
    assert_eq!(output(&project, "fmt -check -diff -list=false", ""), (Some(3), diff("a.tfvars")));
    project.succeed("fmt").prints("a.tfvars\n");
    assert_eq!(fs::read(project.path("a.tfvars")).unwrap(), windows_1252(after));
    project.succeed("fmt -check").prints("");
}
