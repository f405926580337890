use oxisol_model::{Plan, PlanMode};
use oxisol_render::{Style, json, write_instance, write_outputs, write_plan, write_state};
use serde_json::{Value as Json, json};

use crate::catalog;
use crate::{documents, written};

const SECRET: &str = "correct-horse-battery";

/// An instance of `terraform_data`, as a plan or a state lists it, whose `output` repeats `input` openly.
fn instance(name: &str, input: Json, sensitive: Json) -> Json {
    let values = json!({"id": "1", "input": input, "output": input, "triggers_replace": null});
    let mask = json!({"input": sensitive});
    json!({
        "address": format!("terraform_data.{name}"),
        "provider_name": "terraform.io/builtin/terraform",
        "values": values,
        "sensitive_values": mask,
        "change": {"actions": ["delete"], "before": values, "before_sensitive": mask},
    })
}

fn destroy_plan(instances: &[Json]) -> Plan {
    documents::plan(&json!({"resource_changes": instances}), PlanMode::Destroy, &catalog::recorded())
}

fn plan_text(plan: &Plan, style: Style) -> String {
    written(|out| write_plan(out, plan, &catalog::recorded(), style))
}

#[test]
fn a_copy_is_hidden_wherever_it_travels() {
    let catalog = catalog::recorded();
    let instances = [
        instance("carrier", json!({"user": "admin", "password": SECRET}), json!({"password": true})),
        instance("keyed", json!({SECRET: 1}), json!(false)),
        instance("reader", json!([format!("db://admin:{SECRET}@host")]), json!(false)),
    ];
    let outputs = json!({"url": {"value": [format!("x{SECRET}")]}});
    let state =
        documents::state(&json!({"values": {"outputs": outputs, "root_module": {"resources": instances}}}), &catalog);
    let plan = destroy_plan(&instances);
    let reader = documents::address("terraform_data.reader");
    for show_sensitive in [false, true] {
        let style = Style { show_sensitive, ..Style::default() };
        for text in [
            plan_text(&plan, style),
            written(|out| write_state(out, &state, &catalog, style)),
            written(|out| write_instance(out, &state, &reader, &catalog, style)),
            written(|out| write_outputs(out, &state, &catalog, style)),
        ] {
            assert_eq!(text.contains(SECRET), show_sensitive, "{text}");
        }
    }
    assert!(plan_text(&plan, Style::default()).contains(r#"- user     = "admin""#));
    let json = written(|out| json::write_state(out, &state, &catalog));
    assert!(json.contains(r#""sensitive_values":{"input":{"password":true},"output":{}}"#), "{json}");
}

#[test]
fn a_whole_copy_is_hidden_however_short() {
    let text = plan_text(&destroy_plan(&[instance("pin", json!(4711), json!(true))]), Style::default());
    assert!(text.contains("- output = (sensitive value) -> null") && !text.contains("4711"), "{text}");
}

#[test]
fn a_value_that_was_only_stored_in_a_secret_stays_visible() {
    let mut store = instance("store", json!("vpc-0123456789"), json!(true));
    store["change"]["before"]["output"] = Json::Null;
    let plan = destroy_plan(&[instance("network", json!("vpc-0123456789"), json!(false)), store]);
    assert!(plan_text(&plan, Style::default()).contains(r#"- input  = "vpc-0123456789" -> null"#));
}

#[test]
fn a_string_of_several_lines_cannot_drive_the_terminal() {
    let text =
        plan_text(&destroy_plan(&[instance("a", json!("one\x1b[2K\ntwo\rthree"), json!(false))]), Style::default());
    assert!(text.contains("one␛[2K\n") && text.contains("two␍three\n"), "{text}");
}

#[test]
fn a_very_deep_document_is_shown_as_a_string() {
    let document = "[".repeat(100_000) + &"]".repeat(100_000);
    let text = plan_text(&destroy_plan(&[instance("a", json!(document), json!(false))]), Style::default());
    assert!(text.contains(&format!("\"{document}\"")));
}
