use oxisol_config::inputs::{Assignments, Inputs, Origin, VariableFlag};
use oxisol_context::Context;
use oxisol_syntax::{Diagnostics, write_value};

use crate::{files, load, places};

const VARIABLES: &str = r#"
variable "untyped" {}
variable "number" { type = number }
variable "anything" { type = any }
variable "secret" {
  type      = list(string)
  sensitive = true
  default   = []
}
"#;

/// A flag with an equals sign is a `-var`, and any other a `-var-file`.
fn collect(more_files: &str, flags: &[&str]) -> (Assignments, Inputs, Diagnostics, Vec<String>) {
    let config = load(VARIABLES);
    let module = &config.root().module;
    let sources = &config.sources;
    let flag = |text: &&str| {
        if text.contains('=') { VariableFlag::Value(text.to_string()) } else { VariableFlag::File(text.to_string()) }
    };
    let flags: Vec<_> = flags.iter().map(flag).collect();
    let context = Context::new("/")
        .with_variable("TF_VAR_untyped", "[1]")
        .with_variable("TF_VAR_other", "1")
        .with_variable("number", "1");
    let (assignments, mut diagnostics) = Assignments::collect(&context, &files(more_files), sources, module, &flags);
    diagnostics.extend(assignments.check_declared(module));
    let inputs = diagnostics.absorb(assignments.resolve(module, sources));
    let places = places(&diagnostics, sources);
    (assignments, inputs, diagnostics, places)
}

#[test]
fn later_sources_win_and_all_are_kept() {
    let (assignments, inputs, ..) = collect(
        "-- b.auto.tfvars --\nuntyped = 1\n-- a.auto.tfvars.json --\n{\"untyped\": 2}\n-- terraform.tfvars --\nuntyped = var.x\n\
         -- last.json --\n{\"untyped\": \"${text}\"}",
        &["untyped=4", "last.json"],
    );
    let file = |name: &str| Origin::File(name.into());
    let automatic = ["terraform.tfvars", "a.auto.tfvars.json", "b.auto.tfvars"].map(file);
    let origins: Vec<_> = assignments.0["untyped"].iter().map(|it| it.origin.clone()).collect();
    assert_eq!(origins, [&[Origin::Environment][..], &automatic, &[Origin::Flag, file("last.json")]].concat());
    assert_eq!(inputs.values["untyped"].value.as_str(), Some("${text}"));
    assert_eq!(inputs.unset, ["anything", "number"]);
}

#[test]
fn text_is_read_by_the_declared_type() {
    let (_, inputs, ..) = collect("", &["number=1e3", "anything=[1]"]);
    let written: Vec<_> = inputs.values.values().map(|input| write_value(&input.value)).collect();
    assert_eq!(written, ["[1]", "\"1e3\"", "\"[1]\""]);
}

#[test]
fn mistakes_in_values_are_reported() {
    const UNDECLARED: &str = "warning Value for undeclared variable";
    for (files, flag, expected) in [
        ("", "other=1", &["error Value for undeclared variable"][..]),
        ("", "number =1", &["error Invalid -var option"]),
        ("", "missing.tfvars", &["error Failed to read variables file"]),
        ("-- f --\nvariable \"a\" {}", "f", &["error f:1 Variable declaration in .tfvars file"]),
        ("-- f --\n\nnumber = var.a", "f", &["error f:2 Variables not allowed"]),
        (
            "-- f --\na = 1\nb = 1\nc = 1\nd = 1",
            "f",
            &[UNDECLARED, UNDECLARED, "warning Values for undeclared variables"],
        ),
    ] {
        assert_eq!(collect(files, &[flag]).3, expected, "{files} {flag}");
    }
}

#[test]
fn a_malformed_secret_is_not_shown() {
    let (_, _, diagnostics, places) = collect("", &["secret=[hush]"]);
    assert_eq!(places, ["error main.tf:5 Variables not allowed"]);
    assert!(!format!("{diagnostics:?}").contains("hush"));
}
