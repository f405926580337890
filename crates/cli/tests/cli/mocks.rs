use crate::harness::Project;
use crate::test::{expanded, statuses, write_test};

const OBJECTS: &str = r#"
    terraform {; required_providers { test = { source = "hashicorp/test" } }; }
    variable "faults" { default = [] }
    resource "test_object" "a" {; count = 2; name = provider::test::repeat("a", 2); faults = var.faults
      list_block { id = "given" }
      list_block {}
    }
    data "test_lookup" "a" { name = "a" }
    ephemeral "test_lease" "a" { name = "a" }"#;

fn has_touched_objects(project: &Project) -> bool {
    project.provider().log().iter().any(|line| !line.contains(" validate") && !line.contains(" shutdown"))
}

#[test]
fn a_mock_fills_in_computed_values_and_never_configures_the_provider() {
    let project = Project::with_provider(&expanded(OBJECTS));
    let defaults = r#"defaults = { zone = "z", name = "ignored", list_block = { id = "mocked" } }"#;
    project.write("mocks/a.tfmock.hcl", &expanded(&format!("mock_resource \"test_object\" {{; {defaults}; }}")));
    write_test(
        &project,
        r#"mock_provider "test" {; source = "./mocks"; mock_data "test_lookup" { defaults = { value = upper("v") } }; }
        run "plan" {; command = plan; ? data.test_lookup.a.value == "V" && length(data.test_lookup.a.id) == 8; }
        run "apply" {
          ? test_object.a[0].name == "aa" && test_object.a[0].zone == "z" && test_object.a[0].revision == 0
          ? test_object.a[0].id != test_object.a[1].id && issensitive(test_object.a[0].token)
          ? join(",", test_object.a[0].list_block[*].id) == "given,mocked"
        }"#,
    );
    project.succeed("test");
    assert!(!has_touched_objects(&project));
}

#[test]
fn the_real_provider_still_validates() {
    let project = Project::with_provider(&expanded(OBJECTS));
    write_test(&project, r#"mock_provider "test" {}; run "a" {; variables { faults = ["validate error"] }; }"#);
    assert_eq!(statuses(&project, ""), "error");
}

#[test]
fn mocked_values_are_known_in_a_plan_only_where_asked_for() {
    let project = Project::with_provider(&expanded(OBJECTS));
    let runs = r#"run "plan" {; command = plan; ? test_object.a[0].id != ""; }; run "apply" {}"#;
    for (inside, expected) in [
        ("", "error skip"),
        ("override_during = plan", "error skip"),
        ("override_during = plan; mock_resource \"test_object\" {}", "pass pass"),
        ("override_resource {; target = test_object.a[0]; override_during = plan; }", "pass pass"),
    ] {
        write_test(&project, &format!("mock_provider \"test\" {{; {inside}; }}; {runs}"));
        assert_eq!(statuses(&project, ""), expected, "{inside}");
    }
    write_test(&project, &format!("mock_provider \"test\" {{}}; {runs}"));
    project.write("extra.tofu", "");
    assert_eq!(statuses(&project, ""), "pass pass");
    project.write("main.tofutest.hcl", &project.read("main.tftest.hcl"));
    assert_eq!(statuses(&project, ""), "pass pass");
}

#[test]
fn values_that_do_not_fit_are_placed() {
    let project = Project::with_provider(&expanded(OBJECTS));
    for (defaults, error) in [
        ("{ zone = [] }", "The values at main.tftest.hcl:2 do not fit test_object: zone"),
        ("{ list_block = [{}] }", "list_block takes one object"),
        ("1", "An object is needed"),
    ] {
        let mock = format!("mock_provider \"test\" {{; mock_resource \"test_object\" {{ defaults = {defaults} }}; }}");
        write_test(&project, &format!("{mock}; run \"a\" {{}}"));
        project.fail("test", error);
    }
}

#[test]
fn the_most_exact_override_wins_and_then_the_nearest() {
    let project = Project::with_provider(&expanded(OBJECTS));
    let zone = |target: &str, zone: &str| {
        format!("override_resource {{; target = {target}; values = {{ zone = \"{zone}\" }}; }}")
    };
    let mock = zone("test_object.a", "mock");
    let file = zone("test_object.a[1]", "file");
    let run = zone("test_object.a", "run");
    write_test(
        &project,
        &format!(
            r#"mock_provider "test" {{; {mock}; }}; {file}
            run "a" {{; ? test_object.a[*].zone == ["mock", "file"]; }}
            run "b" {{; state_key = "b"; {run}; ? test_object.a[*].zone == ["run", "file"]; }}"#
        ),
    );
    project.succeed("test");
}

#[test]
fn overrides_and_mocked_aliases_stand_beside_a_real_provider() {
    let project = Project::with_provider("provider \"test\" {}");
    project.write(
        "more.tf",
        &expanded(
            r#"resource "test_object" "real" { name = module.m["x"].name }
        resource "test_object" "overridden" { name = "overridden" }
        resource "test_object" "aliased" {; provider = test.mocked; name = "aliased"; }
        module "m" {; source = "./m"; for_each = toset(["x", "y"]); name = each.key; }"#,
        ),
    );
    let module = r#"variable "name" {}; resource "test_object" "a" { name = var.name }
        output "name" { value = test_object.a.name }; output "other" { value = 1 }"#;
    project.write("m/main.tf", &expanded(module));
    write_test(
        &project,
        r#"mock_provider "test" { alias = "mocked" }
        override_resource { target = test_object.overridden }
        override_module {; target = module.m["x"]; outputs = { name = "given" }; }
        run "a" {; ? module.m["x"].other == null && module.m["y"].other == 1; }"#,
    );
    project.succeed("test");
    let log = project.provider().log();
    let mut created: Vec<_> = log.iter().filter_map(|line| line.strip_prefix("end create ")).collect();
    created.sort_unstable();
    assert_eq!(created, ["given", "y"]);
    assert!(project.provider().objects().is_empty());
}

#[test]
fn only_an_overridden_instance_can_be_imported_from_a_mock() {
    let project = Project::with_provider(&expanded(
        r#"import {; to = test_object.a; id = "a-1"; }; resource "test_object" "a" { name = "a" }"#,
    ));
    write_test(&project, r#"mock_provider "test" {}; run "a" {}"#);
    project.fail("test", "override_resource");
    write_test(
        &project,
        r#"mock_provider "test" {}; override_resource {; target = test_object.a; values = { id = "x" }; }
        run "a" {; ? test_object.a.id == "x" && test_object.a.name == "a"; }"#,
    );
    project.succeed("test");
}

#[test]
fn mock_ephemeral_gives_an_ephemeral_resource_its_values() {
    let condition = r#"lifecycle {; postcondition {; condition = self.token == "given"; error_message = "other"; }; }"#;
    let project =
        Project::with_provider(&expanded(&format!(r#"ephemeral "test_lease" "a" {{; name = "a"; {condition}; }}"#)));
    for (token, expected) in [("given", "pass"), ("wrong", "error")] {
        let mock = format!(r#"mock_ephemeral "test_lease" {{ defaults = {{ token = "{token}" }} }}"#);
        write_test(&project, &format!(r#"mock_provider "test" {{; {mock}; }}; run "a" {{ command = plan }}"#));
        assert_eq!(statuses(&project, ""), expected);
    }
}

#[test]
fn a_wildcard_overrides_every_instance_that_has_no_more_exact_override() {
    let project = Project::with_provider(&expanded(OBJECTS));
    project.write("m/main.tf", &expanded(r#"data "test_lookup" "d" {; count = 2; name = "d"; }; output "v" { value = join("", data.test_lookup.d[*].value) }"#));
    project.write("call.tf", &expanded(r#"module "m" {; source = "./m"; count = 2; }"#));
    project.succeed("init");
    write_test(
        &project,
        r#"mock_provider "test" {}
        override_resource {; target = test_object.a[*]; values = { zone = "all" }; }
        override_resource {; target = test_object.a[1]; values = { zone = "one" }; }
        override_data {; target = module.m[*].data.test_lookup.d[1]; values = { value = "b" }; }
        override_data {; target = module.m[*].data.test_lookup.d[*]; values = { value = "a" }; }
        run "a" {
          ? test_object.a[0].zone == "all" && test_object.a[1].zone == "one"
          ? module.m[0].v == "ab" && module.m[1].v == "ab"
        }"#,
    );
    project.succeed("test");
}
