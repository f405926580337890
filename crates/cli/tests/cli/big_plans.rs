//! The summary, Markdown and live progress.

use std::fs::File;
use std::io::Read;
use std::time::Instant;

use crate::harness::Project;

#[test]
fn the_summary_counts_by_module_and_block_with_losses_first() {
    let project = Project::new(
        r#"
        variable "n" { default = 9 }
        module "m" {
          source = "./m"
          count  = 2
          n      = var.n
        }
        resource "terraform_data" "a" { input = "value-${var.n}" }
        output "o" { value = var.n }"#,
    );
    project.write("m/main.tf", "variable \"n\" {}\nresource \"terraform_data\" \"d\" { count = var.n }");
    project.apply();
    project.succeed("plan -summary -detailed-exitcode").says("No changes.").omits("Refreshing");
    let run = project.run("plan -summary -detailed-exitcode -var n=5 -out=p").exits(2).omits("value-");
    let run =
        run.says("\nDestroys and replacements: 8 to destroy\n└── module.m: 8 to destroy\n    └── terraform_data.d: 8");
    let run = run.says("and 3 more\n\nOther changes: 1 to change\n").says("Changed outputs: o").says("8 to destroy.");
    assert!(run.stdout.starts_with(&project.succeed("show -summary p").stdout));
    project.fail("plan -summary -json", "").says("-summary cannot be used with -json");
    project.fail("show -markdown -json p", "cannot be used with");
    project.fail("show -markdown", "A saved plan is needed");
}

#[test]
fn markdown_keeps_text_as_text() {
    let resource = r#"resource "terraform_data" "a" {
      for_each = toset(["`a``|<b>"])
      input    = "````\n</details>\n- item\n"
    }"#;
    let project = Project::new(resource);
    project.apply();
    project.succeed("plan -out=p");
    project.succeed("show -markdown p").prints("### No changes. Your infrastructure matches the configuration.\n");
    project.succeed("plan -destroy -out=p");
    let run = project.succeed("show -markdown p").says("- ```terraform_data.a[\"`a``|<b>\"]``` will be destroyed\n");
    let run = run.says("| `terraform_data.a` | 1 |\n").says("\n-   resource").says("\n            - item\n");
    let parts: Vec<_> = run.stdout.split("\n`````").collect();
    assert!(matches!(parts[..], [_, code, "\n\n</details>\n"] if code.starts_with("diff\n")), "{parts:?}");
}

#[test]
fn markdown_of_a_huge_plan_fits_in_a_comment() {
    let many: String = (0..400).map(|n| format!("resource \"terraform_data\" \"r{n}\" {{ count = 3 }}\n")).collect();
    let large = r#"
        locals { long = join("", [for n in range(1000) : format("%100s", "é")]) }
        resource "terraform_data" "a_long" { input = local.long }
        resource "terraform_data" "a_ticks" { input = replace(local.long, " ", "`") }
        output "o" { value = local.long }"#;
    let project = Project::new("resource \"terraform_data\" \"z\" {}");
    project.apply();
    project.write("main.tf", &(many + large));
    project.succeed("plan -summary -out=p");
    let run = project.succeed("show -markdown p").says("1202 to add").says("# terraform_data.z will be destroyed");
    let run = run.says("cut short").says("terraform_data.r0[0] will be created").says("more changes").says("more |");
    assert!(run.stdout.len() <= 60_000, "{}", run.stdout.len());
}

/// Runs on a terminal. Once `cue` is on it, the file `go` is made.
fn on_terminal(project: &Project, line: &str, cue: &str) -> String {
    let terminal = nix::pty::openpty(None, None).unwrap();
    let mut child = project.command(line).stdout(terminal.slave).spawn().unwrap();
    let mut screen = File::from(terminal.master);
    let mut seen = String::new();
    let mut chunk = [0; 4096];
    let started = Instant::now();
    while let Ok(length @ 1..) = screen.read(&mut chunk) {
        seen += &String::from_utf8_lossy(&chunk[..length]);
        // The limit only keeps a broken test from hanging.
        if seen.contains(cue) || started.elapsed().as_secs() > 60 {
            project.write("go", "");
        }
    }
    assert!(child.wait().unwrap().success() && seen.contains(cue), "{seen}");
    seen
}

#[test]
fn only_a_terminal_gets_live_progress() {
    let mut project = Project::new(
        r#"
        resource "terraform_data" "first" {}
        resource "terraform_data" "slow" {
          input = terraform_data.first.id
          provisioner "local-exec" { command = "for i in $(seq 600); do [ -e go ] && break; sleep 0.1; done" }
        }
        resource "terraform_data" "last" {
          count = 3
          input = terraform_data.slow.id
        }"#,
    );
    let seen = on_terminal(&project, "apply -auto-approve", "Applying: 1 done, 1 running, 3 waiting, ");
    assert!(seen.contains("s  Creating terraform_data.slow"), "{seen}");
    let (_, ending) = seen.rsplit_once("\x1b[J").unwrap();
    assert!(ending.contains("Apply complete!") && !ending.contains("Applying:"), "{seen}");

    let slow = r#"resource "terraform_data" "slow" {
      provisioner "local-exec" { command = "sleep 0.5" }
    }"#;
    project.write("main.tf", slow);
    project.succeed("apply -auto-approve -replace=terraform_data.slow").omits("\x1b").omits("Applying:");
    project.set("TERM", "dumb");
    assert!(
        !on_terminal(&project, "apply -auto-approve -replace=terraform_data.slow", "complete!").contains("Applying:")
    );
}

#[test]
fn a_refresh_counts_the_stored_objects() {
    let project =
        Project::with_provider("resource \"test_object\" \"o\" {\n count = 3\n name = \"o${count.index}\"\n}");
    project.apply();
    project.provider().set_faults("o1 read await ../go");
    let seen = on_terminal(&project, "plan -parallelism=1", "Refreshing: 1 done, 1 running, 1 waiting, ");
    assert!(seen.rsplit_once("\x1b[J").unwrap().1.contains("No changes."), "{seen}");
}

/// Changes the stored object of the test provider from outside.
fn change_outside(project: &Project, id: &str, attribute: &str, value: serde_json::Value) {
    let path = project.provider().object_path(id);
    let mut object: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    object[attribute] = value;
    std::fs::write(path, object.to_string()).unwrap();
}

#[test]
fn only_real_drift_is_reported_and_all_of_it() {
    let ignoring = |name: &str| format!("object {name} {{ lifecycle {{ ignore_changes = [tags] }} }}");
    let project = Project::applied(&[ignoring("touched"), ignoring("untouched")].join("\n"));
    change_outside(&project, "touched-1", "tags", serde_json::json!({"by": "hand"}));
    change_outside(&project, "untouched-1", "tags", serde_json::json!({}));
    project.succeed("plan -summary -out=saved").says("Changed outside of Oxisol: test_object.touched\n");
    let page = project.succeed("show -markdown saved").says("### No changes.");
    page.says("test_object.touched has changed").says("\"hand\"").omits("untouched");
}

#[test]
fn markdown_has_the_warnings_and_failed_checks_and_no_line_of_the_configuration() {
    let project = Project::of(
        "locals { twice = {k = \"hush\", k = 2} }\nobject a { count = 40; faults = [\"plan warning\"] }\n\
         check \"c\" { assert { condition = local.twice.k > 5; error_message = \"Too ``` few.\" } }",
    );
    project.succeed("plan -out=saved");
    let page = project.succeed("show -markdown saved").omits("hush").omits("assertion failed");
    let page = page.says("**Failed checks**\n\n````text\ncheck.c\n  Too ``` few.\n````\n").says("is also set at");
    assert_eq!(page.says("and 39 more like this").stdout.matches("Injected warning").count(), 1);
    project.succeed("show -summary saved").says("Failed checks: check.c\n");
}

#[test]
fn markdown_of_many_roots_has_the_findings_of_one_with_no_changes() {
    let project = Project::empty();
    let check = "check \"c\" {\nassert {\ncondition = local.n > 5\nerror_message = \"Too few.\"\n}\n}";
    project.write("a/main.tf", &format!("terraform {{\nbackend \"local\" {{}}\n}}\nlocals {{ n = 1 }}\n{check}"));
    project.succeed("init -recursive");
    project.succeed("plan -recursive -out=saved");
    project.succeed("show -markdown saved").says("Too few.");
}

#[test]
fn markdown_hides_a_short_secret_in_the_message_of_a_check() {
    let project = Project::applied(
        "resource \"terraform_data\" \"a\" { input = sensitive(\"hunter2\") }\n\
         check \"c\" { assert { condition = terraform_data.a.id == \"\"; error_message = \"Not ${terraform_data.a.output}.\" } }",
    );
    project.succeed("plan -out=saved");
    project.succeed("show -markdown saved").says("Not (sensitive value).").omits("hunter2");
}
