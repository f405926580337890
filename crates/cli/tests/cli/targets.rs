//! How `-target` and instance keys bear on `create_before_destroy`.

use serde_json::{Value, json};

use crate::harness::Project;

const CREATES_FIRST: &str = "lifecycle { create_before_destroy = true }";

#[test]
fn only_a_targeted_dependent_passes_create_before_destroy_on() {
    let project = Project::applied(&format!("object a {{}}\nobject b {{ value = @a.id; {CREATES_FIRST} }}"));
    project.does("-replace=@a -target=@a", "delete a, create a");
    project.does("-replace=@a -target=@b", "create a, update b, delete a");
}

#[test]
fn a_reference_to_one_instance_stores_the_flag_for_that_instance() {
    let flags = |reference: &str| -> Vec<Value> {
        let repeated = r#"named a { count = 2; name = "a${count.index}" }"#;
        let project = Project::applied(&format!("{repeated}\nobject b {{ value = {reference}; {CREATES_FIRST} }}"));
        let state = project.state();
        let instances = state["resources"][0]["instances"].as_array().unwrap();
        instances.iter().map(|instance| instance["create_before_destroy"].clone()).collect()
    };
    assert_eq!(flags("@a[0].id"), [json!(true), json!(null)]);
    assert_eq!(flags("element(@a, 0).id"), [json!(true), json!(true)]);
}
