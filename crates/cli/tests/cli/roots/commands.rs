//! `init`, `validate` and `test` with `-recursive`.

use super::{repository, three_roots};

#[test]
fn init_and_validate_go_on_after_a_root_fails() {
    let project = three_roots();
    project.succeed("init -recursive").says("Initialized: dns, network, app");
    project.succeed("validate -recursive").says("Valid: dns, network, app");

    project.write("network/more.tf", "module \"it\" { source = \"./absent\" }");
    project.fail("init -recursive", "In the root network:").says("Initialized: dns, app\nFailed: network");
    project.fail("validate -recursive", "In the root network:").says("Valid: dns, app\nFailed: network");
    let report = project.run("validate -recursive -json").exits(1).json();
    let each: Vec<_> = report["roots"].as_array().unwrap().iter().map(|root| &root["validation"]["valid"]).collect();
    assert_eq!(each, [true, false, true]);
    assert_eq!(report["valid"], false);
}

#[test]
fn each_roots_tests_run() {
    let test = |condition: &str| {
        format!("run \"it\" {{\nassert {{\ncondition = {condition}\nerror_message = \"Wrong.\"\n}}\n}}")
    };
    let output = r#"output "n" { value = 1 }"#;
    let project = repository(&[
        ("a/main.tf", output),
        ("a/a.tftest.hcl", &test("output.n == 1")),
        ("b/main.tf", output),
        ("b/tests/b.tftest.hcl", &test("output.n == 2")),
    ]);
    project.fail("test -recursive -junit-xml=report.xml", "[b] Wrong.").says("Passed: a\nFailed: b");
    assert!(project.read("b/report.xml").contains("failure"));
}

#[test]
fn a_folder_with_no_root_is_refused() {
    let project = repository(&[("modules/a/main.tf", "")]);
    project.succeed("roots").says("No folder under this one is a root module.");
    project.fail("apply -recursive -auto-approve", "No root modules");
    let mut project = three_roots();
    project.set("TF_DATA_DIR", "/data");
    project.fail("init -recursive", "Roots cannot share a data folder");
}
