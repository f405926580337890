use oxisol_config::test_file::{self, Command};
use oxisol_syntax::Sources;

use crate::{files, places};

#[test]
fn test_files_are_found_and_decoded() {
    let files = files(
        r#"
-- z.tftest.hcl --
hidden
-- z.tofutest.hcl --
-- mocks/a.tfmock.hcl --
mock_resource "a_inline" { override_during = apply }
mock_data "a_shared" {}
override_resource { target = a_b.c[0] }
-- tests/a.tftest.hcl --
test { parallel = true }
variables { size = 1 }
mock_provider "a" {
  alias           = "fake"
  source          = "./mocks"
  override_during = plan
  mock_resource "a_inline" { defaults = { id = upper("x") } }
}
run "first" {
  command         = plan
  providers       = { a = a.fake }
  expect_failures = [output.x]
  module { source = "./setup" }
  plan_options {
    mode    = refresh-only
    replace = [a_b.c]
  }
  override_module { target = module.m }
}
run "second" { parallel = false }"#,
    );
    let (all, diagnostics) = test_file::load(&files, &Sources::new(), "tests");
    assert!(diagnostics.is_empty(), "{diagnostics}");
    let found: Vec<_> = all.iter().map(|file| (file.path.as_str(), file.is_opentofu)).collect();
    assert_eq!(found, [("tests/a.tftest.hcl", false), ("z.tofutest.hcl", true)]);
    let mock = all[0].mock_providers.values().next().unwrap();
    let types: Vec<_> =
        mock.types.iter().map(|((_, name), it)| (name.as_str(), it.defaults.is_some(), it.during)).collect();
    assert_eq!(types, [("a_shared", false, Command::Plan), ("a_inline", true, Command::Plan)]);
    assert_eq!(mock.overrides[0].target.to_string(), "a_b.c[0]");
    let [first, second] = &all[0].runs[..] else { panic!("expected two runs") };
    assert_eq!(
        (first.command, first.parallel, second.command, second.parallel),
        (Command::Plan, true, Command::Apply, false)
    );
    assert!(first.options.refresh_only && first.options.replace.len() == 1 && first.overrides.len() == 1);
    assert_eq!(first.module.as_ref().unwrap().source, "./setup");
    assert_eq!(first.expect_failures[0].subject.to_string(), "output.x");
}

#[test]
fn a_file_with_a_mistake_is_left_out() {
    for (text, expected) in [
        ("run \"a\" {}\nrun \"a\" {}", "2 Duplicate \"run\" block names"),
        ("provider \"a\" {}\nmock_provider \"a\" {}", "2 Duplicate provider block"),
        ("run \"a\" { command = destroy }", "1 Invalid \"command\" keyword"),
        ("run \"a\" { providers = { a = a } }", "1 Missing provider definition for a"),
        ("run \"a\" { expect_failures = [local.x] }", "1 Invalid `expect_failures` reference"),
        ("run \"a\" {\nplan_options { replace = [module.m] }\n}", "2 Invalid address"),
        ("override_data { target = a.b }", "1 Invalid override target"),
        ("mock_provider \"a\" { source = \"./none\" }", "1 Failed to read mock data directory"),
    ] {
        let sources = Sources::new();
        let (all, diagnostics) = test_file::load(&files(&format!("-- a.tftest.hcl --\n{text}")), &sources, "tests");
        assert_eq!(places(&diagnostics, &sources), [format!("error a.tftest.hcl:{expected}")]);
        assert!(all.is_empty());
    }
}
