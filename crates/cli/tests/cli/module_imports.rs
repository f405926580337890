//! `import` blocks in child modules.

use crate::harness::Project;
use crate::story::hcl;

const MODULE: &str = r#"variable "name" {}
    named o { name = var.name }
    import { to = @o; id = "${var.name}-1" }"#;
const TWO_CALLS: &str = r#"module "m" { source = "./m"; for_each = toset(["a", "b"]); name = each.key }"#;

/// The objects `a-1` and `b-1` exist, and are in no state.
fn with_unmanaged_objects() -> Project {
    let project = Project::applied("object a {}\nobject b {}");
    project.succeed("state rm test_object.a test_object.b");
    project
}

#[test]
fn each_instance_of_a_module_imports_its_own_object() {
    let project = with_unmanaged_objects();
    project.edit_with_module(TWO_CALLS, MODULE);
    project.plans(r#"'-target=module.m["b"]'"#, r#"import module.m["b"].o"#);
    let plan = project.saves("");
    assert_eq!(plan["resource_changes"][0]["change"]["importing"]["id"], "a-1");
    assert_eq!(plan["resource_changes"][1]["change"]["importing"]["id"], "b-1");
    project.does("saved", "").is_settled().does("-destroy", "delete a, delete b");
}

#[test]
fn an_import_has_for_each_and_reaches_into_a_nested_module() {
    let project = with_unmanaged_objects();
    project.write("m/n/main.tf", &hcl(r#"named o { for_each = toset(["a", "b"]); name = each.key }"#));
    let module = r#"locals { names = ["a", "b"] }
        module "n" { source = "./n" }
        import { for_each = local.names; to = module.n.@o[each.value]; id = "${each.value}-1" }"#;
    project.edit_with_module(r#"module "m" { source = "./m"; count = 1 }"#, module);
    project.plans("", r#"import module.m[0].module.n.o["a"], import module.m[0].module.n.o["b"]"#);
}

#[test]
fn an_outer_import_wins_and_two_in_one_module_conflict() {
    let project = with_unmanaged_objects();
    let root = format!("{TWO_CALLS}\nimport {{ to = module.m[\"a\"].@o; id = \"b-1\" }}");
    let plan = project.edit_with_module(&root, MODULE).saves(r#"'-target=module.m["a"]'"#);
    assert_eq!(plan["resource_changes"][0]["change"]["importing"]["id"], "b-1");

    let twice = format!("{MODULE}\nimport {{ for_each = [1]; to = @o; id = \"b-1\" }}");
    project.edit_with_module(TWO_CALLS, &twice).fail("plan", "more than one import");
}

#[test]
fn a_missing_target_counts_only_in_a_module_that_has_an_instance() {
    let project = with_unmanaged_objects();
    let root = "variable \"n\" { default = 0 }\nmodule \"m\" { source = \"./m\"; count = var.n }";
    project.edit_with_module(root, "import { to = @none; id = \"a-1\" }").plans("", "");
    project.fail("plan -var n=1 -generate-config-out=new.tf", "No resource block declares module.m.test_object.none");
}

#[test]
fn an_id_that_is_not_known_yet_is_refused_or_deferred() {
    let project = with_unmanaged_objects();
    let root = "object c {}\nmodule \"m\" { source = \"./m\"; name = @c.id == \"\" ? \"b\" : \"a\" }";
    project.edit_with_module(root, MODULE).fail("plan", "must be known");
    project.does("-allow-deferral", "create c").is_settled();
}

#[test]
fn instances_that_refer_to_each_other_import_too() {
    let project = with_unmanaged_objects();
    let root = r#"module "m" { source = "./m"; count = 2; name = ["a", "b"][count.index]; after = count.index == 0 ? null : module.m[0].id }"#;
    let module = r#"variable "name" {}
        variable "after" {}
        named o { name = var.name; value = var.after }
        import { to = @o; id = "${var.name}-1" }
        output "id" { value = @o.id }"#;
    project.edit_with_module(root, module).does("", "update b").is_settled();
}

#[test]
fn an_import_survives_a_crash_later_in_the_apply() {
    let project = with_unmanaged_objects();
    project.edit_with_module(&format!("{TWO_CALLS}\nobject c {{}}"), MODULE);
    project.crashes_in("", "create", "c").does("", "create c").is_settled();
}
