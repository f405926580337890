//! `-allow-deferral`, and the examples of its page.

use serde_json::{Value, json};

use crate::harness::{Project, Run, wait_until};

const FLAG: &str = "-allow-deferral";
const ZONE: &str = r#"object zone {}
    named record { for_each = toset([@zone.id]); name = each.key; value = "text" }
    object last { value = join(",", keys(@record)) }
    output "records" { value = keys(@record) }
    output "zone" { value = @zone.id }"#;

fn saved_json(project: &Project, flags: &str) -> Value {
    project.succeed(&format!("plan {FLAG} -out=saved {flags}"));
    project.succeed("show -json saved").json()
}

/// Each as its address, its reason and its actions.
fn deferred(plan: &Value) -> Vec<String> {
    let line = |it: &Value| {
        let change = &it["resource_change"];
        let address = change["address"].as_str().unwrap().replace("test_object.", "");
        format!("{address} {} {}", it["reason"], change["change"]["actions"]).replace('"', "")
    };
    plan["deferred_changes"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_plan_lists_what_it_defers() {
    let project = Project::of(ZONE);
    project.fail("plan", FLAG);
    let run = project.run(&format!("plan {FLAG} -detailed-exitcode")).exits(2).says("1 to add");
    let run = run.says("? test_object.record[*]\n      the for_each at main.tf:5 is not known until the apply");
    run.says("? test_object.last\n      it needs test_object.record").says("? output.records");

    let plan = saved_json(&project, "");
    project.succeed("show -markdown saved").says("? test_object.record[*]");
    project.succeed(&format!("plan {FLAG} -summary")).says("? test_object.record[*]");
    assert_eq!((&plan["complete"], &plan["applyable"]), (&json!(false), &json!(true)));
    assert_eq!(deferred(&plan), ["last deferred_prereq [create]", "record[*] instance_count_unknown [create]"]);
    let change = &plan["deferred_changes"][1]["resource_change"]["change"];
    assert_eq!((&change["after"]["value"], &change["after_unknown"]["name"]), (&json!("text"), &json!(true)));
    assert_eq!(plan["resource_changes"].as_array().unwrap().len(), 1);
    assert!(plan["output_changes"]["records"].is_null());
}

#[test]
fn an_apply_goes_round_by_round() {
    let project = Project::of(ZONE);
    project.succeed(&format!("apply -auto-approve {FLAG}")).says("Round 2").says("3 added").omits("remains");
    project.is_settled().succeed("output -json records").prints("[\"zone-1\"]\n");
    project.succeed(&format!("destroy -auto-approve {FLAG}")).says("3 destroyed");

    let messages = project.succeed(&format!("apply -auto-approve -json {FLAG}")).messages();
    let of = |kind: &'static str| messages.iter().filter(move |it| it["type"] == kind);
    assert_eq!(of("change_summary").map(|it| it["changes"]["add"].clone()).collect::<Vec<_>>(), [1, 2, 3]);
    assert!(of("deferred_change").any(|it| it["deferred"]["addr"] == "test_object.record[*]"));
}

#[test]
fn each_round_is_confirmed_under_one_lock() {
    let project = Project::of(ZONE);
    let mut apply = project.start(&format!("apply {FLAG}"));
    std::io::Write::write_all(apply.stdin.as_mut().unwrap(), b"yes\n").unwrap();
    wait_until(|| std::fs::read_to_string(project.path("terraform.tfstate")).is_ok_and(|it| it.contains("zone-1")));
    project.fail("plan", "lock");
    Run::of(apply).exits(1).says("Round 2").complains("earlier rounds");
    assert_eq!(project.addresses(), "test_object.zone");
    project.succeed("destroy -auto-approve");
    project.run_with_input(&format!("apply {FLAG}"), "yes\nyes\n").exits(0).says("3 added");
}

#[test]
fn a_saved_plan_leaves_deferred_objects_and_outputs_alone() {
    let project = Project::of(ZONE);
    project.does(FLAG, "create zone, create zone-1, create last");
    let before = [project.stored("record"), project.stored("last")];
    let run = project.succeed(&format!("plan {FLAG} -replace=test_object.zone -out=saved"));
    run.says("1 to add, 0 to change, 1 to destroy").says("still needed");
    project.succeed("apply saved").says("More remains");
    assert_eq!([project.stored("record"), project.stored("last")], before);
    project.succeed("output -json records").prints("[\"zone-1\"]\n");
    project.succeed("output -raw zone").prints("zone-2");
    project.plans("", r#"update last, delete record["zone-1"], create record["zone-2"]"#);
}

#[test]
fn what_deferred_objects_rest_on_outlives_them() {
    let records = |zone: &str| format!("named record {{ for_each = toset([@{zone}.id]); name = each.key }}");
    let project =
        Project::of(&format!("object zone {{ lifecycle {{ create_before_destroy = true }} }}\n{}", records("zone")));
    project.does(FLAG, "create zone, create zone-1");
    project
        .succeed(&format!("apply -auto-approve {FLAG} -replace=test_object.zone"))
        .says("2 added, 0 changed, 2 destroyed");
    assert_eq!(project.provider().changes().last().unwrap(), "delete zone");
    assert_eq!(project.provider().objects(), ["zone-2", "zone-2-1"]);

    project.edit(&format!("object other {{}}\n{}", records("other")));
    assert_eq!(deferred(&saved_json(&project, ""))[1], "zone deferred_prereq [delete]");
    project.does("saved", "create other").succeed("apply -auto-approve");
    assert!(project.calls(&["delete"]).ends_with("delete zone-2, delete zone"));
}

#[test]
fn a_replacement_is_carried_to_the_round_of_its_instance() {
    let config = r#"object zone {}
        named record { count = @zone.revision * 0 + 1; name = "record"; lifecycle { replace_triggered_by = [@zone] } }
        object last { value = length(@record) }"#;
    let project = Project::of(config);
    project.does(FLAG, "create zone, create record, create last");
    project.edit(&config.replace("object zone {}", "object zone { value = 1 }"));
    project.does(FLAG, "update zone, delete record, create record");
    project.edit(config).succeed(&format!("plan {FLAG} -replace=test_object.last -out=saved"));
    project.succeed("apply saved").says("-replace=test_object.last -replace='test_object.record[0]'");
}

#[test]
fn modules_data_sources_and_enabled_are_deferred() {
    let project = Project::of("");
    let root = r#"object zone {}
        module "m" { source = "./m"; count = @zone.revision; name = "in" }
        data "test_lookup" "found" { for_each = toset([@zone.id]); name = "zone" }
        object optional { lifecycle { enabled = @zone.revision > 0 } }"#;
    let module = r#"variable "name" {}
        named it { name = var.name }
        named more { count = @it.revision; name = "${var.name}-more" }"#;
    project.edit_with_module(root, module);
    let plan = saved_json(&project, "");
    let addresses = ["data.test_lookup.found[*]", "module.m[*].it", "module.m[*].more[*]", "optional"];
    assert_eq!(deferred(&plan).iter().map(|it| it.split(' ').next().unwrap()).collect::<Vec<_>>(), addresses);
    assert_eq!(plan["deferred_changes"][2]["resource_change"]["module_address"], "module.m[*]");
    project.succeed(&format!("apply -auto-approve {FLAG}")).says("Round 3").says("4 added");

    let stored = project.is_settled().addresses();
    project.edit(&root.replace("object zone {}", "object zone { value = 1 }"));
    project.write("m/main.tf", "variable \"name\" {}");
    project
        .plans(FLAG, r#"read data.test_lookup.found["zone-1"], update zone"#)
        .succeed(&format!("plan {FLAG} -out=saved"));
    assert_eq!(project.does("saved", "update zone").addresses(), stored);
}

#[test]
fn only_the_unknown_instances_of_a_block_wait() {
    let project = Project::of("");
    let root = r#"object zone {}
        module "m" { source = "./m"; for_each = {a = 1, b = @zone.revision}; name = each.key; size = each.value }"#;
    project.edit_with_module(
        root,
        "variable \"name\" {}\nvariable \"size\" {}\nnamed it { count = var.size; name = var.name }",
    );
    project.plans(FLAG, r#"create zone, create module.m["a"].it[0]"#);
    project.does(FLAG, "create zone, create a, create b").is_settled();
}

#[test]
fn siblings_are_deferred_one_after_another() {
    let project = Project::of("");
    let root = r#"module "m" { source = "./m"; count = 3; name = "n${count.index}"; size = count.index == 0 ? 1 : module.m[count.index - 1].size }"#;
    let module = r#"variable "name" {}
        variable "size" {}
        named it { count = var.size; name = var.name }
        output "size" { value = @it[0].revision }"#;
    project.edit_with_module(root, module).does(FLAG, "create n0, create n1, create n2").is_settled();
}

#[test]
fn providers_and_imports_wait_too() {
    let project = Project::applied("object kept {}");
    project.succeed("state rm test_object.kept");
    project.edit(
        r#"object zone {}
           object kept {}
           import { for_each = range(@zone.revision); to = @kept; id = "kept-1" }
           provider "test" { alias = "late"; label = @kept.id }
           object last { provider = test.late }"#,
    );
    project.fail("plan", FLAG);
    project.does(FLAG, "create zone, create last @kept-1").is_settled();
    assert_eq!(project.provider().objects(), ["kept-1", "last-1", "zone-1"]);
}

#[test]
fn a_round_that_gets_no_further_is_an_error() {
    let project = Project::of("named record { for_each = toset([timestamp()]); name = each.key }");
    project.fail(&format!("apply -auto-approve {FLAG}"), "no progress").complains("test_object.record[*]");
    project.run(&format!("plan {FLAG} -detailed-exitcode")).exits(2).omits("No changes");
    project.edit("object zone { value = uuid() }\nnamed record { count = @zone.revision; name = \"record\" }");
    project.fail(&format!("apply -auto-approve {FLAG}"), "Round 2 would");
    assert_eq!(project.provider().changes(), ["create zone"]);
}

#[test]
fn an_action_is_not_lost() {
    let project = Project::of(
        r#"object zone {}
           action "test_notify" "n" { count = @zone.revision; config { name = "n" } }
           object a { lifecycle { action_trigger { events = [after_create]; actions = [action.test_notify.n[0]] } } }"#,
    );
    project.fail(&format!("plan {FLAG}"), "Actions cannot be deferred");
    project.replace_in("main.tf", "name = \"a\"", "name = \"a\"\ndepends_on = [test_object.zone, test_object.late]");
    project.write(
        "late.tf",
        "resource \"test_object\" \"late\" {\n count = test_object.zone.revision\n name = \"late\"\n}",
    );
    assert_eq!(project.does(FLAG, "create zone, create late, create a").calls(&["invoke"]), "invoke n");
}

/// An `hcl` block starts a project. In a `console` block, each line must be in the output of the command before it.
#[test]
fn the_examples_of_the_page_run() {
    let page = include_str!("../../../../docs/deferral.md");
    let mut project = Project::empty();
    let mut commands = 0;
    for (language, text) in page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        if language == "hcl" {
            project = Project::new(text);
            continue;
        }
        for step in text.split("$ oxisol ").skip(1) {
            let mut lines = step.lines();
            let run = project.run(lines.next().unwrap()).exits(step.contains("Error:").into());
            let mut rest = &(run.stdout + &run.stderr)[..];
            for line in lines.map(str::trim).filter(|line| *line != "...") {
                rest = rest.split_once(line).unwrap_or_else(|| panic!("no {line:?} in:\n{rest}")).1;
            }
            commands += 1;
        }
    }
    assert!(commands >= 4);
}
