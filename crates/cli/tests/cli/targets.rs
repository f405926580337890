//! What `-target` brings into a plan, and how it and instance keys bear on `create_before_destroy`.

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

#[test]
fn a_targeted_destroy_spares_what_no_longer_depends_on_the_target() {
    let project = Project::applied("object a {}\nobject b { depends_on = [@a] }");
    project.edit("object a { depends_on = [@b] }\nobject b {}").does("-destroy -target=@a", "delete a");
}

#[test]
fn a_target_in_one_module_instance_leaves_the_others_alone() {
    let call = |count: usize| format!("module \"m\" {{ source = \"./m\"; count = {count} }}");
    let project = Project::of("");
    project.edit_with_module(&call(3), "object a {}").apply();
    project.edit(&call(1)).plans("-target=module.m[2]", "delete module.m[2].a");
}
