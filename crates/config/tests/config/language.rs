use oxisol_model::{Dialect, OPENTOFU_VERSION, TERRAFORM_VERSION};

use crate::{attempt, load};

#[track_caller]
fn assert_refused(case: &str, reason: &str) {
    let diagnostics = attempt(case).diagnostics;
    assert_eq!(diagnostics.len(), 1, "{case}: {diagnostics}");
    let text = format!("{diagnostics} {:?}", diagnostics[0].hint);
    assert!(diagnostics.has_errors() && text.contains(reason), "{case}: {text}");
}

fn requiring(constraint: &str) -> String {
    format!("terraform {{ required_version = \"{constraint}\" }}\n")
}

fn compatible_with(constraint: &str) -> String {
    format!("language {{\ncompatible_with {{ opentofu = \"{constraint}\" }}\n}}\n")
}

#[test]
fn any_release_from_the_oldest_to_the_newest_meets_the_required_version() {
    let released = ["= 1.11.5", "1.15.5", "~> 1.15.0", "~> 1.11.0", "< 1.12", ">= 1.5, < 1.16"];
    let newer = [TERRAFORM_VERSION, OPENTOFU_VERSION, ">= 1.16", "~> 1.16.2", "~> 1.12.0", "1.14.3", "> 1.17.0"];
    for constraint in released.into_iter().chain(newer) {
        assert_eq!(load(&requiring(constraint)).root().module.required_versions[0].text, constraint);
    }
    for constraint in [">= 1.18", "< 1.11", "~> 1.5.0", "1.17.0-beta1", "> 1.16, < 1.15"] {
        assert_refused(&requiring(constraint), "from 1.11 to 1.17");
    }
}

#[test]
fn a_language_block_names_opentofus_versions() {
    for constraint in [OPENTOFU_VERSION, ">= 1.12", "~> 1.12.1"] {
        assert_eq!(load(&compatible_with(constraint)).dialect, Dialect::OpenTofu);
    }
    assert_refused(&(compatible_with(">= 1.14") + "future {}"), "from 1.12 to 1.13");
    assert_refused(&compatible_with("new"), "Invalid version constraint");
    load("language {\nedition = tofu2024\nexperiments = []\ncompatible_with {\nother = any(1)\nnested {}\n}\n}");
    load(
        "-- a.tf.json --\n{\"language\": {\"edition\": \"tofu2024\", \"compatible_with\": {\"opentofu\": \">= 1.12\"}}}",
    );
    assert_refused("language { edition = tofu2030 }", "tofu2024");
    assert_refused("-- override.tf --\nlanguage {}", "cannot hold language blocks");

    let child = format!("module \"m\" {{ source = \"./m\" }}\n-- m/main.tf --\n{}", compatible_with(">= 2"));
    assert_refused(&child, "needs OpenTofu");
}

#[test]
fn beside_compatible_with_a_required_version_counts_only_in_a_tofu_file() {
    load(&(compatible_with(">= 1.12") + &requiring(">= 2")));
    assert_refused(&format!("{}-- a.tofu --\n{}", compatible_with(">= 1.12"), requiring(">= 2")), "needs version");
    assert_refused(&format!("language {{}}\n{}", requiring(">= 2")), "needs version");
}

#[test]
fn symbol_libraries_are_refused_by_name() {
    assert_refused("language { experiments = [symbol_libraries] }", "symbol_libraries");
    assert_refused("symbols \"lib\" { source = \"./lib\" }", "symbol libraries");
}
