use crate::harness::Project;

#[test]
fn errors_are_fixed_in_rounds_and_then_the_missing_moves() {
    let names = "variable \"names\" { default = [\"x\", \"y\"] }";
    let project = Project::applied(&format!("{names}\nnamed a {{ for_each = toset(var.names); name = each.key }}"));
    project.edit(&format!("{names}\nnamed b {{ for_each = var_names; name = each_key }}"));

    let before = project.files();
    project.succeed("fix -diff").says("+moved {").omits("Fixed");
    assert_eq!(project.files(), before);

    project.succeed("fix").says("Fixed main.tf:").says("changed main.tf");
    project.has("main.tf", &["toset(var.names)", "each.key", "from = @a to = @b"]).only_moves();
    project.succeed("fix").prints("Nothing to fix.\n");
}

#[test]
fn an_argument_that_is_given_null_does_not_hide_a_move() {
    let written = |name: &str| format!("locals {{ zone = null }}\nnamed {name} {{ name = \"x\"; zone = local.zone }}");
    let project = Project::applied(&written("a"));
    project.edit(&written("b")).succeed("fix");
    project.only_moves();
}

#[test]
fn a_guess_is_left_to_the_user() {
    let project = Project::of(
        r#"
        variable "size" { default = 1 }
        named a { count = 2; name = count.index }
        object b { value = var_size }
        object c { value = @a.id }
        "#,
    );
    project.fail("fix", "Missing resource instance key").says("Fixed main.tf:");
    project.has("main.tf", &["var.size", "value = @a.id"]);

    project.edit("object a { for_each = sensitive(toset([\"x\"])) }");
    project.fail("fix", "for_each").says("Nothing has a certain fix.");
    assert!(!project.read("main.tf").contains("nonsensitive"));
}

#[test]
fn an_object_that_is_not_surely_the_same_is_not_moved() {
    let project = Project::applied("named a { name = \"x\" }");
    let before = project.edit("named b { name = \"y\" }").files();
    project.succeed("fix");
    assert_eq!(project.files(), before);
}

#[test]
fn instances_get_new_keys_only_if_there_is_no_other_state() {
    let counted = |names: &str| {
        format!(
            "locals {{ names = {names} }}\nnamed a {{ count = length(local.names); name = local.names[count.index] }}"
        )
    };
    let project = Project::applied(&counted(r#"["p", "q", "r"]"#));
    project.succeed("workspace new other");
    project.succeed("workspace select default");
    project.edit(&counted(r#"["q", "r"]"#)).succeed("fix").says("Nothing has a certain fix.");

    project.succeed("workspace delete other");
    project.succeed("fix").complains("destroys an object");
    project.does("", "delete p");
}

#[test]
fn a_downloaded_module_is_not_fixed() {
    let project = Project::empty();
    let broken = "variable \"size\" { default = 1 }\noutput \"o\" { value = var_size }\n";
    project.write("../common/main.tf", broken);
    let source = project.path("../common").canonicalize().unwrap();
    project.write("main.tf", &format!("module \"m\" {{ source = {source:?} }}"));
    project.succeed("init");
    project.fail("fix", "Invalid reference");
    assert_eq!(project.read("../common/main.tf"), broken);
}
