//! `moved`, `removed` and `import` blocks.

use crate::harness::Project;
use crate::story::PROTOCOLS;

#[test]
fn objects_move_along_chains_between_keys_and_into_modules() {
    let project = Project::applied("object a {}");
    project.edit("object a { count = 1 }").plans("", "move a[0]").does("", "");
    let keyed = r#"named c { for_each = toset(["k"]); name = "a" }
                   moved { from = @b; to = @c["k"] }
                   moved { from = @a[0]; to = @b }"#;
    project.edit(keyed).fail("plan -target=test_object.c", "-target='test_object.a'");
    assert_eq!(project.does("", "").addresses(), "test_object.c[\"k\"]");
    let root = "module \"m\" { source = \"./m\" }\nmoved { from = @c[\"k\"]; to = module.m.@a }";
    assert_eq!(project.edit_with_module(root, "object a {}").does("", "").addresses(), "module.m.test_object.a");
}

#[test]
fn a_move_keeps_the_order_of_deletes() {
    let project = Project::applied("object a {}\nobject z { value = @a.id }");
    project.edit("moved { from = @a; to = @b }").does("", "delete z, delete a");
}

#[test]
fn a_provider_moves_an_object_to_another_type() {
    for protocol in PROTOCOLS {
        let project = Project::speaking(protocol, "object a {}");
        project.apply();
        project.edit("resource \"test_other\" \"b\" { name = \"a\" }\nmoved { from = @a; to = test_other.b }");
        assert_eq!(project.does("", "").is_settled().addresses(), "test_other.b");
    }
}

#[test]
fn mistaken_refactorings_are_refused() {
    let project = Project::applied("object a {}");
    for (text, error) in [
        ("object a {}\nobject b {}\nmoved { from = @a; to = @b }", "still declared"),
        ("moved { from = @a; to = @b }\nmoved { from = @b; to = @a }", "Cyclic dependency"),
        ("moved { from = @a; to = @b }\nmoved { from = @a; to = @c }", "Ambiguous"),
        ("object a {}\nremoved { from = @a; lifecycle { destroy = false } }", "Removed resource still exists"),
        ("import { to = @b; id = \"a-1\" }", "-generate-config-out"),
        ("object b {}\nimport { to = @b; id = \"absent\" }", "No such object"),
        ("object b {}\nobject c {}\nimport { to = @b; id = @c.id }", "must be known"),
    ] {
        project.edit(text).fail("apply -auto-approve", error);
    }
    assert_eq!(project.provider().changes(), ["create a"]);
}

#[test]
fn removed_forgets_or_destroys() {
    let project = Project::applied("object a {}\nobject b {}");
    project.edit(
        r#"removed { from = @a; lifecycle { destroy = false } }
           removed { from = @b; lifecycle { destroy = true }; provisioner "local-exec" { when = destroy; command = "touch ${self.id}" } }"#,
    );
    assert_eq!(project.does("", "delete b").addresses(), "");
    assert!(project.path("b-1").exists());
}

#[test]
fn objects_are_imported_by_id_by_identity_and_in_loops() {
    for protocol in PROTOCOLS {
        let project = Project::speaking(protocol, "object a { count = 3 }");
        project.apply();
        project.succeed("state rm test_object.a");
        project.edit(
            r#"object a { count = 2 }
               named b { name = "a"; value = "new" }
               import { for_each = ["a-1", "a-2"]; to = @a[each.key]; id = each.value }
               import { to = @b; identity = { id = "a-3" } }"#,
        );
        assert_eq!(project.does("", "update a").is_settled().stored("b")["identity"]["id"], "a-3");
    }
}

#[test]
fn generated_configuration_describes_the_object() {
    for protocol in PROTOCOLS {
        let project = Project::speaking(protocol, "object a { tags = { k = \"$${v}\" }; list_block { key = 1 } }");
        project.apply();
        project.succeed("state rm test_object.a");
        project.edit("terraform { required_providers { test = {} } }\nimport { to = @b; id = \"a-1\" }");
        project.succeed("plan -generate-config-out=b.tf");
        assert_eq!(project.does("", "").addresses(), "test_object.b");
    }
}

#[test]
fn an_import_is_announced_by_its_id() {
    let project = Project::of("resource \"terraform_data\" \"a\" {}\nimport { to = terraform_data.a; id = \"i-1\" }");
    project.apply().says("terraform_data.a: Import complete [id=i-1]");
}

#[test]
fn a_refresh_stores_create_before_destroy_but_not_the_removal_of_an_output() {
    let project = Project::applied("object a {}\nobject b {}\noutput \"o\" { value = 1 }");
    project.edit("object a {}\nobject b {}").succeed("plan -refresh-only -detailed-exitcode");
    project
        .edit("object a {}\nobject b { lifecycle { create_before_destroy = true } }")
        .run("plan -refresh-only -detailed-exitcode")
        .exits(2);
}

#[test]
fn an_object_is_not_forgotten_while_the_delete_of_its_dependent_fails() {
    let project = Project::applied("object a {}\nobject b { value = @a.id }");
    project.edit("removed { from = @a; lifecycle { destroy = false } }").fails_after("b delete error", "");
    assert_eq!(project.addresses(), "test_object.a test_object.b");
    assert_eq!(project.does("", "delete b").addresses(), "");
}

#[test]
fn an_imported_object_that_was_left_deposed_is_deleted_before_the_dependencies_of_its_successor() {
    let project = Project::applied("object old {}");
    let id = project.provider().objects().remove(0);
    project.succeed("state rm test_object.old");
    let replacing = "named z { name = \"new\"; depends_on = [@a]; lifecycle { create_before_destroy = true } }";
    project.edit(&format!("object a {{}}\n{replacing}\nimport {{ to = @z; id = \"{id}\" }}"));
    project.fails_after("old delete error", "create a, create new");

    project.provider().set_faults("old delete error");
    project.run("destroy -auto-approve").exits(1);
    assert!(project.addresses().contains("test_object.a"));
}

#[test]
fn a_forget_does_not_hurry_the_delete_of_a_deposed_object() {
    let user = "object user { value = @a.id; lifecycle { create_before_destroy = true } }";
    let project =
        Project::applied(&format!("object base {{}}\nnamed a {{ name = \"one\"; value = @base.id }}\n{user}"));
    project.edit(&format!("object base {{}}\nnamed a {{ name = \"two\" }}\n{user}"));
    project.fails_after("user update error", "create two");
    project.edit(&format!(
        "removed {{ from = @base; lifecycle {{ destroy = false }} }}\nnamed a {{ name = \"two\" }}\n{user}"
    ));
    project.does("", "update user, delete one");
}
