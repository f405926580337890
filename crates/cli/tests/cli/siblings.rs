//! Instances that refer to each other by key.

use crate::harness::Project;
use crate::story::hcl;

const PARENTS: &str = r#"locals { parents = { a = "b", b = "c", c = null } }"#;
const CREATES: &str = "create c, create b, create a";
const DELETES: &str = "delete a, delete b, delete c";

/// `a` under `b` under `c`, against the order of their keys. `parent` is the parent's id.
fn tree(parent: &str, rest: &str) -> String {
    format!("{PARENTS}\nnamed g {{ for_each = local.parents; name = each.key; value = {parent} }}\n{rest}")
}

fn plain_tree() -> String {
    tree("each.value == null ? null : @g[each.value].id", "")
}

fn value_of(project: &Project, expression: &str) -> String {
    project.run_with_input("console", &hcl(expression)).exits(0).stdout.trim().to_owned()
}

#[test]
fn a_sibling_is_found_however_it_is_reached() {
    let project = Project::of(&plain_tree());
    let by_key = "each.value == null ? null : local.ids[each.value]";
    for (parent, rest) in [
        ("try(@g[each.value].id, null)", ""),
        (r#"lookup(@g, coalesce(each.value, "-"), {id = null}).id"#, ""),
        ("one([for key, it in @g : it.id if key == each.value])", ""),
        ("one([for key in compact([each.value]) : @g[key].id])", ""),
        (r#"contains(keys(@g), coalesce(each.value, "-")) ? @g[each.value]["id"] : null"#, ""),
        (r#"each.key == "a" ? local.b : each.key == "b" ? @g["c"].id : null"#, r#"locals { b = @g["b"].id }"#),
        (by_key, "locals { ids = {for key, it in @g : key => it.id} }"),
        (by_key, r#"locals { ids = {b = @g["b"].id, c = local.all.c.id}; all = @g }"#),
        (by_key, r#"locals { ids = merge({x = "x"}, {for key in keys(local.parents) : lower(key) => @g[key].id}) }"#),
        (by_key, "locals { ids = length(local.parents) > 0 ? tomap({for key, it in @g : key => it.id}) : {} }"),
        ("local.above[each.key]", "locals { above = {for key, it in local.parents : key => try(@g[it].id, null)} }"),
        ("try(element(values(@g)[*].id, index(keys(@g), each.value)), null)", ""),
    ] {
        project.edit(&tree(parent, rest)).does("", CREATES).is_settled();
        let [held, id] = [r#"@g["a"].value"#, r#"@g["b"].id"#].map(|it| value_of(&project, it));
        assert_eq!(held, id, "{parent}");
        project.edit("").does("", DELETES);
    }
}

#[test]
fn a_chain_follows_its_indexes() {
    let chain = |value: &str| format!(r#"named n {{ count = 3; name = "n${{count.index}}"; {value} }}"#);
    let project = Project::of(&chain(""));
    for value in [
        "value = count.index == 2 ? null : @n[count.index + 1].id",
        r#"value = join(",", slice(@n[*].id, count.index + 1, 3))"#,
        r#"value = concat(@n[*].id, ["end"])[count.index + 1]"#,
        r#"dynamic "list_block" { for_each = range(count.index + 1, length(@n), 1); content { key = @n[list_block.value].id } }"#,
    ] {
        project.edit(&chain(value)).does("", "create n2, create n1, create n0").is_settled();
        project.does("-destroy", "delete n0, delete n1, delete n2");
    }
}

#[test]
fn blocks_index_each_other() {
    let project = Project::of(&tree(
        "each.value == null ? null : @admin[each.value].id",
        r#"named admin { for_each = @g; name = "${each.key}-admin"; value = each.value.id }
           object first {}
           object last { value = join(",", values(@admin)[*].id) }"#,
    ));
    project.replace_in("main.tf", "name = each.key\n", "name = each.key\ndepends_on = [test_object.first]\n");
    let names = ["first", "c", "c-admin", "b", "b-admin", "a", "a-admin", "last"];
    project.does("", &names.map(|name| format!("create {name}")).join(", ")).is_settled();
    assert_eq!(project.stored("g")["dependencies"], serde_json::json!(["test_object.first"]));
    assert_eq!(project.stored("g")["instance_dependencies"], serde_json::json!([r#"test_object.admin["b"]"#]));
    let deletes: Vec<_> = names.iter().rev().map(|name| format!("delete {name}")).collect();
    project.edit("").does("", &deletes.join(", "));
}

#[test]
fn instances_of_a_module_refer_to_each_other() {
    let project = Project::of("");
    let root = r#"module "m" { source = "./m"; for_each = local.parents; name = each.key; parent = try(module.m[each.value], null) }
                  output "path" { value = module.m["a"].path }"#;
    let module = r#"variable "name" {}
        variable "parent" { validation { condition = var.parent == null || can(var.parent.id); error_message = "no" } }
        named it { name = var.name; value = try(var.parent.id, null) }
        output "id" { value = @it.id }
        output "path" { value = "${try(var.parent.path, "")}/${var.name}" }
        check "named" { assert { condition = @it.name == var.name; error_message = "no" } }"#;
    project.edit_with_module(&format!("{PARENTS}\n{root}"), module).does("", CREATES).is_settled();
    project.succeed("output -raw path").prints("/c/b/a");
    assert_eq!(value_of(&project, r#"module.m["b"].path"#), r#""/c/b""#);
    project.does(r#"'-replace=module.m["c"].@it'"#, "delete c, create c, update b").is_settled();
    project.does(r#"-destroy '-target=module.m["b"]'"#, "delete a, delete b");
    project.does(r#"'-target=module.m["b"]'"#, "create b").does("", "create a").edit("").does("", DELETES);
}

#[test]
fn modules_index_each_other_through_their_variables() {
    let project = Project::of(&plain_tree());
    let root = r#"module "odd" { source = "./m"; parents = {a = "b", c = null}; ids = module.even.ids }
                  module "even" { source = "./m"; parents = {b = "c"}; ids = module.odd.ids }"#;
    for ty in ["any", "map(string)"] {
        let module = format!(
            r#"variable "parents" {{}}
               variable "ids" {{ type = {ty} }}
               named g {{ for_each = var.parents; name = each.key; value = try(var.ids[each.value], var.ids["absent"], null) }}
               output "ids" {{ value = {{for key, it in @g : key => it.id}} }}"#
        );
        project.edit_with_module(root, &module).does("", CREATES).is_settled().edit("").does("", DELETES);
    }
}

#[test]
fn a_value_that_is_handed_down_does_not_swell_the_state() {
    let project = Project::new(&hcl(
        r#"module "m" { source = "./m"; count = 100; parent = try(module.m[count.index - 1], null) }"#,
    ));
    let module = r#"variable "parent" {}
        resource "terraform_data" "it" { input = var.parent }
        output "id" { value = terraform_data.it.id }
        output "depth" { value = try(var.parent.depth + 1, 0) }"#;
    project.write("m/main.tf", &hcl(module));
    project.apply();
    let state = project.state();
    let needs =
        |resource: &serde_json::Value| resource["instances"][0]["instance_dependencies"].as_array().map_or(0, Vec::len);
    assert!(state["resources"].as_array().unwrap().iter().map(needs).all(|count| count <= 8));
    let run = project.succeed("destroy -auto-approve");
    let destroyed = run.stdout.lines().filter(|line| line.contains("Destruction complete"));
    assert!(destroyed.zip((0..100).rev()).all(|(line, index)| line.starts_with(&format!("module.m[{index}]"))));
}

#[test]
fn preview_and_explain_see_single_siblings() {
    let project = Project::of(&tree(r#"each.value == null ? "" : "${@g[each.value].value}/${each.key}""#, ""));
    project.succeed("preview").says(r#""/b/a""#);
    let run = project.succeed(r#"explain 'test_object.g["b"]'"#);
    let users = run.stdout.split_once("Used by:").unwrap().1;
    assert!(users.contains(r#"g["a"]"#) && !users.contains(r#"g["c"]"#), "{users}");
}

#[test]
fn replacements_keep_the_order() {
    let replaced = |lifecycle: &str| {
        let name = r#"name = "${each.key}${each.value == null ? "" : length(@g[each.value].id) * 0}""#;
        format!("{PARENTS}\nnamed g {{ for_each = local.parents; {name}; {lifecycle} }}")
    };
    let replace = r#"'-replace=@g["c"]'"#;
    let project = Project::applied(&replaced(""));
    project.does(replace, "delete a0, delete b0, delete c, create c, create b0, create a0");
    project.edit(&replaced("lifecycle { create_before_destroy = true }")).does("", "");
    project.does(replace, "create c, create b0, create a0, delete a0, delete b0, delete c");
}

#[test]
fn targets_and_exclusions_follow_instances() {
    let project = Project::of(&plain_tree());
    project.plans(r#"'-exclude=@g["b"]'"#, r#"create g["c"]"#);
    project.does(r#"'-target=@g["b"]'"#, "create c, create b").does("", "create a");
    project.plans(r#"-destroy '-exclude=@g["b"]'"#, r#"delete g["a"]"#);
    project.does(r#"-destroy '-target=@g["b"]'"#, "delete a, delete b");
}

#[test]
fn a_saved_plan_keeps_the_order() {
    let project = Project::of(&plain_tree());
    project.succeed("plan -out=saved");
    project.does("saved", CREATES).succeed("plan -destroy -out=saved");
    project.does("saved", DELETES);
}

#[test]
fn a_failure_holds_back_only_what_is_below_it() {
    let project = Project::of(&plain_tree());
    project.fails_after("b create error", "create c").does("", "create b, create a");
    project.edit("").fails_after("b delete error", "delete a").does("", "delete b, delete c");
}

#[test]
fn the_order_survives_moves() {
    let project = Project::applied(&plain_tree());
    project.edit(&format!(
        "{}\nmoved {{ from = @g; to = @h }}",
        plain_tree().replace("named g", "named h").replace("@g", "@h")
    ));
    project.does("", "").succeed("state mv test_object.h test_object.i");
    project.succeed(r#"state mv 'test_object.i["b"]' test_object.j"#);
    project.edit("moved { from = @j; to = @k }").does("", DELETES);
}

#[test]
fn a_data_source_waits_for_its_own_instance() {
    let project = Project::of(&tree(
        "try(data.test_lookup.found[each.value].id, null)",
        r#"data "test_lookup" "found" { for_each = local.parents; name = @g[each.key].name }"#,
    ));
    project.does("", CREATES).is_settled();
    assert_eq!(project.stored("g")["attributes"]["value"], "b-1");
    project.edit("").does("", DELETES);
}

#[test]
fn depends_on_triggers_and_provisioners_may_name_a_sibling() {
    let project = Project::of(r#"named n { count = 2; name = "n${count.index}"; depends_on = [@n[1]] }"#);
    project.does("", "create n1, create n0").edit("").does("", "delete n0, delete n1");
    project.edit(r#"named n { count = 2; name = "n${count.index}"; provisioner "local-exec" { command = "echo ${@n[1].id} >> log" } }"#);
    project.does("", "create n1, create n0");
    assert_eq!(project.read("log"), "n1-2\nn1-2\n");

    let member = r#"named m { for_each = local.parents; name = "m${each.key}"; lifecycle { replace_triggered_by = [@g[each.key].value] } }"#;
    let project = Project::applied(&tree("try(@m[each.value].id, null)", member));
    let expected = r#"update g["a"], update g["b"], replace m["a"], replace m["b"], replace m["c"]"#;
    project.plans(r#"'-replace=@m["c"]'"#, expected);
}

#[test]
fn a_true_cycle_shows_its_shortest_steps() {
    let project = Project::of(&plain_tree());
    project.replace_in("main.tf", "c = null", r#"c = "d", d = "a", e = "f", f = "e""#);
    for command in ["validate", "plan"] {
        let run = project.fail(command, "Cycle").omits(r#"g["a"]"#);
        run.complains(r#"test_object.g["e"] (main.tf:9) needs test_object.g["f"]"#)
            .complains(r#"test_object.g["f"] (main.tf:9) needs test_object.g["e"]"#);
    }
    project.edit(&tree("local.all", r#"locals { all = join(",", values(@g)[*].id) }"#));
    project.fail("plan", "needs local.all");
    project.edit(&tree("@g[@key.id].id", "object key {}")).succeed("validate");
    project.fail("plan", "not known until the apply");
    project.edit(&tree(r#"@g["absent"].id"#, "")).fail("plan", "absent").omits("Cycle");
    project.edit("locals { a = local.b; b = [local.a, @n[0].id] }\nnamed n { count = 0; name = local.a }");
    project.fail("validate", "needs local.a");
}

#[test]
fn a_sensitive_key_or_value_stays_hidden() {
    let project = Project::of(&tree(
        "each.value == null ? null : local.tokens[each.value]",
        "locals { tokens = {for key, it in @g : key => it.token} }",
    ));
    project.does("", CREATES).is_settled();
    let token = project.state()["resources"][0]["instances"][1]["attributes"]["token"].as_str().unwrap().to_owned();
    project.succeed("plan -destroy").says("(sensitive value)").omits(&token);
}

#[test]
fn a_long_chain_needs_no_stack() {
    let project = Project::new(&hcl(
        r#"resource "terraform_data" "n" { count = 10000; input = count.index == 9999 ? 0 : local.inputs[count.index + 1] + 1 }
           locals { inputs = terraform_data.n[*].input }
           module "m" { source = "./m"; count = 3000; depth = try(module.m[count.index + 1].depth, 0) }
           output "depths" { value = "${local.inputs[0]} ${module.m[0].depth}" }"#,
    ));
    project.write("m/main.tf", "variable \"depth\" {}\noutput \"depth\" { value = var.depth + 1 }");
    project.succeed("plan").says(r#"depths = "9999 3000""#);
}
