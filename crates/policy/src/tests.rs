use std::time::Duration;

use oxisol_model::Secrets;
use oxisol_syntax::Sources;
use serde_json::{Value, json};

use crate::{Evaluator, Outcome, PolicySet, RunFacts, Status, describe, findings, is_part_of_set};

const MANIFEST: &str = "policy \"it\" {\n  query = \"data.rules.deny\"\n}";

fn load(files: &[(&str, &str)]) -> Result<PolicySet, String> {
    let files = files.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect();
    PolicySet::of_files("set", files, &Sources::new()).map_err(|errors| errors.to_string())
}

fn set_with(rules: &str) -> PolicySet {
    let module = format!("package rules\n{rules}");
    load(&[("policies.hcl", MANIFEST), ("rules.rego", &module), ("limits/data.json", r#"{"most": 1}"#)]).unwrap()
}

fn outcome(rules: &str, plan: Value) -> Outcome {
    let mut evaluator = Evaluator::new(plan, &RunFacts::default(), Secrets::default());
    evaluator.time_limit = Duration::from_millis(500);
    evaluator.evaluate(&set_with(rules)).next().unwrap()
}

#[test]
fn both_syntaxes_read_the_plan_and_the_data() {
    for head in ["deny contains message if", "deny[message]"] {
        let rules = format!("{head} {{\ninput.plan.count > data.limits.most\nmessage := \"Too many.\"\n}}");
        assert_eq!(outcome(&rules, json!({ "count": 1 })).status, Status::Passed);
        assert_eq!(outcome(&rules, json!({ "count": 2 })).messages, ["Too many."]);
    }
}

#[test]
fn a_policy_that_cannot_be_evaluated_blocks_even_if_it_is_advisory() {
    let endless =
        "deny contains 1 if {\nsome a in input.plan\nsome b in input.plan\nsome c in input.plan\na + b + c < 0\n}";
    for rules in [
        "denied contains 1 if false",
        "deny := false",
        "deny contains 1 if no_such_function(1)",
        "deny contains 1 if http.send({}).body",
        endless,
    ] {
        let outcome = outcome(rules, Value::from_iter(0..2000));
        assert_eq!(outcome.status, Status::Errored, "{rules}");
        assert!(findings(&[set_with(rules)], [outcome])[0].blocks());
    }
    assert!(findings(&[set_with("")], [])[0].blocks());
    assert!(!findings(&[set_with("")], [outcome("deny := [1]", Value::Null)])[0].blocks());
}

#[test]
fn a_message_shows_no_secret_and_no_control_character() {
    let after = json!({ "keys": ["first-secret-1", "open\u{1b}"], "copy": "first-secret-1" });
    let plan = json!({
        "resource_changes": [{ "change": { "after": after, "after_sensitive": { "keys": [true, false] } } }],
        "variables": { "token": { "value": "second-secret-2" } },
        "configuration": { "root_module": { "variables": { "token": { "sensitive": true } } } },
    });
    let rules = "deny := [input.plan, input.plan.resource_changes[0].change.after.keys[1]]";
    let text = describe(&findings(&[set_with(rules)], [outcome(rules, plan)]));
    assert!(text.contains("open") && !text.contains("-secret-") && !text.contains('\u{1b}'), "{text}");
}

#[test]
fn a_folder_with_a_mistake_is_refused() {
    let level = "policy \"it\" {\nquery = \"data.a\"\nenforcement_level = \"hard-mandatory\"\n}";
    for (files, words) in [
        (&[("rules.rego", "package rules")][..], "no policies.hcl"),
        (&[("policies.hcl", "")], "no policy block"),
        (&[("policies.hcl", level)], "\"advisory\" or \"mandatory\""),
        (&[("policies.hcl", MANIFEST), ("rules.rego", "package rules\ndeny {{")], "rules.rego"),
        (&[("policies.hcl", MANIFEST), ("data.yaml", "a: 1")], "data.yaml is not supported"),
    ] {
        let error = load(files).err().unwrap();
        assert!(error.contains(words), "{error}");
    }
    assert!(
        load(&[("policies.hcl", &format!("\u{feff}{MANIFEST}")), ("a.rego", "\u{feff}package a\r\nb := 1")]).is_ok()
    );
    let paths = ["lib/a.rego", "a_test.rego", ".git/a.rego", "README.md"];
    assert_eq!(paths.map(is_part_of_set), [true, false, false, false]);
}
