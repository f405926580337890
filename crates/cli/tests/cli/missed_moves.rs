//! The warning for a plan that destroys and creates the same object, and the fixes that it shows.

use crate::harness::Project;

const SUMMARY: &str = "The same object is destroyed and created";
const MODULE: &str = "variable \"n\" {}\nnamed a { name = var.n }\nnamed b { name = \"part\"; value = @a.id }";

/// Applies `before`, and gives the project with `after` and the warnings of its plan.
#[track_caller]
fn changed(before: &str, after: &str) -> (Project, String) {
    let project = Project::of("object z {}");
    project.edit_with_module(before, MODULE).apply();
    let output = project.edit_with_module(after, MODULE).run("plan -detailed-exitcode").exits(2).stdout;
    let warnings = output.find("\nWarning: ").map_or("", |start| &output[start..]).to_owned();
    println!("{warnings}");
    (project, warnings)
}

fn call(name: &str, inside: &str) -> String {
    format!("module \"{name}\" {{ source = \"./m\"; {inside} }}")
}

const COUNTED: &str = "named a { count = 2; name = [\"x\", \"y\"][count.index] }";
const KEYED: &str = "named a { for_each = toset([\"x\", \"y\"]); name = each.key }";

#[test]
fn the_suggested_blocks_leave_only_moves() {
    let alike = |name: &str| format!("named {name} {{ count = 3; name = \"same\" }}");
    let linked =
        |repetition: &str, key: &str| format!("named b {{ {repetition}; name = \"link\"; value = @a[{key}].id }}");
    let by_index = linked("count = 2", "count.index");
    let by_key = linked("for_each = @a", "each.key");
    let inline = "named a { name = \"x\" }\nnamed b { name = \"part\"; value = @a.id }";
    let keyed_call = |name| call(name, "for_each = toset([\"x\", \"y\"]); n = each.key");
    for (before, after, blocks) in [
        (COUNTED, KEYED, 2),
        (KEYED, COUNTED, 2),
        ("named a { name = \"x\" }", "named a { for_each = toset([\"x\"]); name = each.key }", 1),
        (KEYED, "named a { for_each = { \"${\"$\"}{\\\"\" = \"x\", y = \"y\" }; name = each.value }", 1),
        (KEYED, &KEYED.replace("named a", "named b"), 1),
        (&alike("a"), &alike("b"), 1),
        (&format!("{COUNTED}\n{by_index}"), &format!("{KEYED}\n{by_key}"), 4),
        (inline, &call("m", "n = \"x\""), 2),
        (&call("m", "n = \"x\""), inline, 2),
        (&call("m", "n = \"x\""), &call("n", "n = \"x\""), 1),
        (&call("m", "n = \"x\""), &call("m", "count = 1; n = \"x\""), 1),
        (&keyed_call("m"), &keyed_call("n"), 1),
        (&call("m", "count = 2; n = [\"y\", \"x\"][count.index]"), &keyed_call("m"), 2),
        (
            "named a { name = \"x\"; secret = \"hush-hush\"; set_block { key = 1 }; set_block { key = 2 } }",
            "named b { name = \"x\"; secret = \"hush-hush\"; set_block { key = 2 }; set_block { key = 1 } }",
            1,
        ),
    ] {
        let (project, warnings) = changed(before, after);
        assert_eq!(warnings.matches("moved {").count(), blocks, "{after}");
        assert!(!warnings.contains("hush"));
        project.paste(&warnings, ".").succeed("plan").says("0 to add, 0 to change, 0 to destroy").omits(SUMMARY);
    }
}

#[test]
fn shifted_indexes_get_keys_and_moves() {
    let configuration = |names: &str| {
        format!(
            "locals {{ names = {names} }}\nnamed a {{ count = length(local.names); name = local.names[count.index] }}\n\
             output \"names\" {{ value = @a[*].name }}"
        )
    };
    for (names, changes) in
        [(r#"["y", "z"]"#, "delete x"), (r#"["w", "x", "y", "z"]"#, "create w"), (r#"["z", "y", "x"]"#, "")]
    {
        let (project, warnings) = changed(&configuration(r#"["x", "y", "z"]"#), &configuration(names));
        project.paste(&warnings, ".").does("", changes).is_settled();
        project.succeed("output -json names").prints(&format!("{}\n", names.replace(' ', "")));
    }
}

#[test]
fn an_implied_move_is_kept_beside_a_suggested_one() {
    let (project, warnings) = changed("named a { name = \"x\" }\nnamed b { name = \"y\" }", COUNTED);
    assert!(warnings.contains("from = test_object.a\n  to   = test_object.a[0]"));
    project.paste(&warnings, ".").does("", "").is_settled();
}

#[test]
fn shifted_modules_move_whole() {
    let called = |names: &str| call("m", &format!("count = length({names}); n = {names}[count.index]"));
    let (project, warnings) = changed(&called(r#"["x", "y", "z"]"#), &called(r#"["y", "z"]"#));
    assert!(warnings.contains("from = module.m[2]\n  to   = module.m[\"z\"]"));
    project.paste(&warnings, ".").does("", "delete part, delete x").is_settled();
}

#[test]
fn where_no_block_can_move_an_object_commands_do() {
    let counted = |names: &str| format!("named a {{ count = length({names}) + 0; name = {names}[count.index] }}");
    let keyed = |names: &str| format!("named a {{ for_each = {names}; name = each.value }}");
    let called = |names: &str| call("m", &format!("count = length({names}) + 0; n = {names}[count.index]"));
    for (before, after, changes) in [
        (counted(r#"["x", "y", "z"]"#), counted(r#"["y", "z"]"#), "delete x"),
        (counted(r#"["x", "y"]"#), counted(r#"["w", "x", "y"]"#), "create w"),
        (keyed(r#"{ p = "x", q = "y" }"#), keyed(r#"{ p = "y", q = "x" }"#), ""),
        (called(r#"["x", "y", "z"]"#), called(r#"["y", "z"]"#), "delete part, delete x"),
    ] {
        let (project, warnings) = changed(&before, &after);
        for line in warnings.lines().filter_map(|line| line.strip_prefix("oxisol ")) {
            project.succeed(line);
        }
        project.does("", changes).is_settled();
    }
}

#[test]
fn it_does_not_guess() {
    let alike = |keys: &str| format!("named a {{ for_each = toset({keys}); name = \"same\" }}");
    for (before, after) in [
        ("named a { name = \"x\" }", "named b { name = \"y\" }"),
        ("named a { name = \"x\" }", "named a { name = \"y\" }"),
        ("named a { name = \"x\" }", "named b { name = \"x\"; value = timestamp() }"),
        ("named a { name = \"x\" }", "resource \"test_other\" \"a\" { name = \"x\" }"),
        (
            "named a { name = \"x\" }",
            "provider \"test\" { alias = \"far\" }\nnamed b { provider = test.far; name = \"x\" }",
        ),
        ("named a { name = \"x\" }", "named b { name = \"x\" }\nnamed c { name = \"x\" }"),
        ("named a { count = 2; name = \"same\" }", &alike(r#"["p", "q"]"#)),
        (&alike(r#"["ann", "bo"]"#), &alike(r#"["ann", "cy"]"#)),
        ("named a { name = \"x\" }", "named b { name = \"x\" }\nremoved { from = @a; lifecycle { destroy = false } }"),
    ] {
        assert!(!changed(before, after).1.contains(SUMMARY), "{after}");
    }
}

#[test]
fn the_warning_changes_nothing_else() {
    let (project, _) = changed(COUNTED, KEYED);
    let messages = project.succeed("plan -json -out=plan").messages();
    let warning = messages.iter().find(|it| it["diagnostic"]["summary"] == SUMMARY).unwrap();
    assert!(
        warning["diagnostic"]["detail"]
            .as_str()
            .unwrap()
            .contains("from = test_object.a[1]\n  to   = test_object.a[\"y\"]")
    );
    project.succeed("show -json plan").omits("moved");
    project.plans("", r#"delete a[0], delete a[1], create a["x"], create a["y"]"#);
    project.succeed("plan -destroy").omits(SUMMARY);
}

const POSSIBLE: &str = "Possible move";

#[test]
fn what_the_new_block_leaves_unset_may_be_a_default_of_the_provider() {
    let (project, warnings) =
        changed("named a { name = \"x\"; value = \"default\"; single_block { key = 1 } }", "named b { name = \"x\" }");
    assert!(warnings.contains(SUMMARY) && !warnings.contains(POSSIBLE));
    project.paste(&warnings, ".").does("", "update x");
}

#[test]
fn a_rename_with_an_edit_is_a_possible_move() {
    let blocks = |suffix: &str, value: &str| {
        ["p", "q"].map(|name| format!("named {name}_{suffix} {{ name = \"{name}\"; value = \"{value}\" }}")).join("\n")
    };
    let same = |suffix: &str| format!("\nnamed same_{suffix} {{ name = \"same\" }}");
    let (project, warnings) = changed(&(blocks("old", "1") + &same("old")), &(blocks("new", "2") + &same("new")));
    let (sure, possible) = warnings.split_once(POSSIBLE).unwrap();
    assert!(sure.contains("same_old") && !sure.contains("p_old") && !possible.contains("same_old"));
    assert!(possible.contains("test_object.q_old and test_object.q_new, which differ in value"));
    project.paste(&warnings, ".").does("", "update p, update q");
}

#[test]
fn objects_that_nothing_pairs_are_listed_with_no_block() {
    let (_, warnings) = changed("object a {}\nobject b {}", "object c {}\nobject d {}");
    assert!(warnings.contains("any of test_object.a, test_object.b, and any of test_object.c, test_object.d"));
    assert!(!warnings.contains("moved {"));
}

#[test]
fn a_loop_that_gets_other_elements_is_no_possible_move() {
    let users = |names: &str| format!("named a {{ for_each = toset({names}); name = each.key }}");
    assert_eq!(changed(&users(r#"["ann", "bo", "cy"]"#), &users(r#"["ann", "di", "ed"]"#)).1, "");
    assert_eq!(changed("object a {}", "resource \"test_other\" \"b\" { name = \"a\" }").1, "");
}

#[test]
fn a_rename_in_a_local_module_is_recorded_once_in_that_module() {
    let calls = [call("m", "for_each = toset([\"x\", \"y\"]); n = each.key"), call("n", "n = \"z\"")].join("\n");
    let project = Project::of("object z {}");
    project.edit_with_module(&calls, MODULE).apply();
    let output = project.edit_with_module(&calls, &MODULE.replace("named b", "named c")).succeed("plan").stdout;
    assert_eq!(output.matches("moved {").count(), 1, "{output}");
    project.paste(&output, ".").does("", "");
    assert!(project.read("m/main.tf").contains("from = test_object.b\n  to   = test_object.c\n"));
}

#[test]
fn a_new_key_in_a_local_module_is_recorded_by_its_caller() {
    let project = Project::of("object z {}");
    project.edit_with_module(&call("m", "count = 1"), COUNTED).apply();
    let output = project.edit_with_module(&call("m", "count = 1"), KEYED).succeed("plan").stdout;
    project.paste(&output, ".").does("", "");
    assert!(project.read("main.tf").contains("from = module.m[0].test_object.a[0]"));
}

#[test]
fn the_instances_of_one_renamed_block_are_one_possible_move() {
    let edited = KEYED.replace("named a {", "named b { value = 1;");
    let (project, warnings) = changed(KEYED, &edited);
    assert!(warnings.contains("test_object.a and test_object.b (2 objects), which differ in value\n"));
    project.paste(&warnings, ".").does("", "update x, update y");
}
