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

#[test]
fn a_targeted_orphan_brings_in_what_its_module_depends_on() {
    let root =
        |value: &str| format!("object a {{ value = {value} }}\nmodule \"m\" {{ source = \"./m\"; depends_on = [@a] }}");
    let project = Project::of("");
    project.edit_with_module(&root("1"), "object old {}").apply();
    project.edit_with_module(&root("2"), "").plans("-target=module.m", "update a, delete module.m.old");
}

#[test]
fn a_targeted_data_source_takes_its_dependents_with_it_only_if_it_can_be_read() {
    let rest = "data \"test_lookup\" \"d\" { name = @a.name }\nobject b { value = data.test_lookup.d.id }";
    let project = Project::applied(&format!("object a {{}}\n{rest}"));
    project.succeed("plan -destroy -target=data.test_lookup.d").says("1 to destroy");
    project.edit(&format!("object a {{ value = 1 }}\n{rest}"));
    project.succeed("plan -destroy -target=data.test_lookup.d").omits("will be destroyed");
}

const UNMATCHED: &str = "The address matches nothing";

fn with_loops() -> Project {
    let project = Project::of("object z {}");
    let root = "object network {}\nobject none { count = 0 }\nobject keyed { for_each = toset([\"prod\"]) }\n\
                module \"m\" { source = \"./m\"; for_each = toset([\"eu\"]) }\n\
                module \"off\" { source = \"./m\"; count = 0 }\ndata \"test_lookup\" \"d\" { name = \"d\" }";
    project.edit_with_module(root, "object inner {}");
    project
}

#[test]
fn an_address_that_matches_nothing_is_a_warning() {
    let project = with_loops();
    for (flag, hint) in [
        ("-target=test_object.netwrok", "did you mean test_object.network?"),
        ("-exclude=test_object.netwrok", "did you mean test_object.network?"),
        ("-target='test_object.keyed[\"prdo\"]'", "did you mean test_object.keyed[\"prod\"]?"),
        ("-exclude='test_object.keyed[\"prdo\"]'", "did you mean test_object.keyed[\"prod\"]?"),
        ("-target=test_object.inner", "did you mean module.m.test_object.inner?"),
        ("-target=module.m.test_object.inner", "module.m[\"eu\"].test_object.inner"),
        ("-target=module.n", "did you mean module.m?"),
        ("-target='module.m[\"us\"]'", "module.m[\"us\"]"),
    ] {
        project.succeed(&format!("plan {flag}")).says(UNMATCHED).says(hint);
    }
    project.apply();
    project.succeed("plan -destroy -target='test_object.keyed[\"prdo\"]'").says(UNMATCHED);
}

#[test]
fn an_address_that_is_declared_or_stored_is_no_warning() {
    let project = with_loops();
    let addresses = ["@network", "@none", "'@keyed[\"prod\"]'", "module.m", "module.off", "data.test_lookup.d"];
    for flag in ["-target", "-exclude"] {
        let flags = addresses.map(|address| format!("{flag}={}", address.replace('@', "test_object."))).join(" ");
        project.succeed(&format!("plan {flags}")).omits(UNMATCHED);
    }
    project.apply();
    project.edit("object other {}").succeed("plan -target=test_object.network -target=module.m").omits(UNMATCHED);
}
