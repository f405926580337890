//! Several `moved` blocks that apply to one object in a single plan.

use crate::harness::Project;

const KEYED_CALL: &str = r#"module "m" { source = "./m"; for_each = toset(["x"]) }"#;
const NEW_KEY: &str = r#"moved { from = module.m; to = module.m["x"] }"#;

#[test]
fn an_object_moves_into_a_module_that_then_gains_a_key() {
    let into = "moved { from = @a; to = module.m.@a }";
    for moves in [[into, NEW_KEY], [NEW_KEY, into]] {
        let project = Project::applied("object a {}");
        project.edit_with_module(&format!("{KEYED_CALL}\n{}", moves.join("\n")), "object a {}");
        assert_eq!(project.does("", "").addresses(), "module.m[\"x\"].test_object.a");
    }
}

#[test]
fn an_object_moves_out_of_a_module_that_then_gains_a_key() {
    let out = "moved { from = module.m.@a; to = @a }";
    for moves in [[out, NEW_KEY], [NEW_KEY, out]] {
        let project = Project::of("");
        project.edit_with_module(r#"module "m" { source = "./m" }"#, "object a {}\nobject b {}").apply();
        project.edit_with_module(&format!("object a {{}}\n{KEYED_CALL}\n{}", moves.join("\n")), "object b {}");
        assert_eq!(project.does("", "").addresses(), "test_object.a module.m[\"x\"].test_object.b");
    }
}

#[test]
fn a_rename_inside_a_module_goes_with_a_new_key_for_the_module() {
    let project = Project::of("");
    project.edit_with_module(r#"module "m" { source = "./m" }"#, "object a {}").apply();
    let renamed = "named b { name = \"a\" }\nmoved { from = @a; to = @b }";
    project.edit_with_module(&format!("{KEYED_CALL}\n{NEW_KEY}"), renamed);
    assert_eq!(project.does("", "").addresses(), "module.m[\"x\"].test_object.b");
}

#[test]
fn a_data_source_that_gains_count_moves_too_unless_a_target_leaves_it_out() {
    let project = Project::applied("object a {}\ndata \"test_lookup\" \"d\" { name = @a.name }");
    project.edit("object a { value = 1 }\ndata \"test_lookup\" \"d\" { name = @a.name; count = 1 }");
    project.plans("-target=@a", "update a");
    project.succeed("plan").says("moved from data.test_lookup.d");
}

#[test]
fn a_destroy_implies_a_move_after_an_explicit_one() {
    let project = Project::applied("object a {}");
    let root = "module \"m\" { source = \"./m\" }\nmoved { from = @a; to = module.m.@a }";
    project.edit_with_module(root, "object a { count = 1 }").plans("-destroy", "delete module.m.a");

    let project = Project::of("");
    project.edit_with_module("module \"old\" { source = \"./m\" }", "object a {}").apply();
    let root = "module \"m\" { source = \"./m\" }\nmoved { from = module.old; to = module.m }";
    project.edit_with_module(root, "object a { count = 1 }").plans("-destroy", "delete module.m.a[0]");
}
