use crate::harness::Project;
use crate::story::hcl;

#[test]
fn a_resource_is_renamed_in_every_kind_of_reference() {
    let project = Project::applied(
        r#"
        named a { count = 2; name = "a${count.index}" }
        object a_b { value = "${@a[0].id} test_object.a"; depends_on = [@a]; lifecycle { replace_triggered_by = [@a[1].id] } }
        object c { dynamic "list_block" { for_each = resource.@a; content { key = list_block.value.name } } }
        check "named" { assert { condition = length(@a) == 2; error_message = @a.0.name } }
        output "all" { value = [@a[*].name, @a.*.id, [for test_object in [{ a = 1 }] : test_object.a]] }
        "#,
    );
    project.refactors("rename @a @b").says("changed main.tf");
    project.has(
        "main.tf",
        &[
            r#""${@b[0].id} test_object.a""#,
            "depends_on = [@b]",
            "[@b[1].id]",
            "resource.@b",
            "@b.0.name",
            "[@b[*].name, @b.*.id,",
            ": test_object.a]]",
            "moved { from = @a to = @b }",
        ],
    );
    project.does("", "");
    assert_eq!(project.addresses(), "test_object.a_b test_object.b[0] test_object.b[1] test_object.c");
}

#[test]
fn moves_that_are_not_applied_yet_are_continued_or_turned_round() {
    let project = Project::applied("object a {}");
    project.refactors("rename @a b");
    project.refactors("rename @b a");
    assert_eq!(project.read("main.tf").matches("moved").count(), 1);
    project.refactors("rename @a b");
    project.refactors("rename @b c");
    project.has("main.tf", &["from = @a to = @b", "from = @b to = @c"]);
    project.refuses("rename @c a", "@a was used before");
}

#[test]
fn a_move_that_the_state_would_not_follow_is_refused() {
    let project = Project::applied("object a {}\nobject b {}");
    project.edit("object a {}").refuses("rename @a @b", "The object at @a would end at @a, and not at @b");
    // The move to index 0 needs no block only while no block names the resource.
    project.edit("object a { count = 1 }\nobject b {}").refuses("rename @a @c", "and not at @c[0]");
    project.succeed("workspace new other");
    project.refuses("rename @a @c", "already planned in workspace \"default\"");
}

#[test]
fn only_new_keys_need_the_state() {
    let project = Project::applied("named a { count = 1; name = \"x\" }");
    project.write("terraform.tfstate", "not a state");
    project.refuses("for-each -key=name @a", "terraform.tfstate");
    project.succeed("refactor rename test_object.a b").complains("A state was not read");
}

#[test]
fn names_in_a_module_are_renamed_for_each_of_its_callers() {
    let root = r#"
        module "one" { source = "./m"; size = "1" }
        module "many" { source = "./m"; for_each = toset(["x", "y"]); size = each.key }
        locals { key = "x" }
        output "o" { value = [module.one.id, module.one["id"], module.many["x"].id, module.many[local.key].id] }
        output "p" { value = [values(module.many)[*].id, [for m in module.many : m.id], length(module.many)] }
        output "q" { value = [for key in ["y", "x"] : module.many[key]][0].id }
    "#;
    let module = r#"
        variable "size" { validation { condition = var.size != ""; error_message = "Empty." } }
        locals { name = "n${var.size}" }
        named a { name = local.name }
        output "id" { value = @a.id }
    "#;
    let project = Project::applied_files(&[("main.tf", root), ("m/main.tf", module)]);
    project.refactors("rename module.one.var.size width");
    project.refactors("rename module.many.local.name module.many.local.label");
    project.refactors("rename module.one.output.id number");
    project.refactors("rename module.one.@a b");
    project.refactors("rename module.many module.several");
    project.has("m/main.tf", &["var.width != ", "name = local.label", "from = @a to = @b"]);
    project.has("main.tf", &["width = each.key", r#"module.one["number"]"#, "module.several[local.key].number"]);
    assert!(!project.read("main.tf").contains(".id"));

    project.write("whole.tf", "locals { whole = merge(module.one, {}) }");
    project.refuses("rename module.one.output.number id", "takes all outputs as one value");
}

#[test]
fn import_and_removed_blocks_follow_a_module_call() {
    let call = "module \"m\" { source = \"./m\" }";
    let project = Project::applied_files(&[("main.tf", call), ("m/main.tf", "object a {}\nobject kept {}")]);
    project.write("m/main.tf", &hcl("object a {}"));
    let blocks = r#"
        import { to = module.m.@a; id = "a" }
        removed { from = module.m.@kept; lifecycle { destroy = false } }
    "#;
    project.write("blocks.tf", &hcl(blocks));
    project.succeed("refactor rename module.m module.n");
    project.has("blocks.tf", &["to = module.n.@a", "from = module.n.@kept"]).does("", "");
}

#[test]
fn variable_files_and_tests_are_edited_too() {
    let root = r#"
        variable "size" { default = "unset" }
        object a { value = var.size }
        data "test_lookup" "read" { name = @a.name }
        output "shown" { value = @a.value }
    "#;
    let test = r#"
        variables { size = "file" }
        override_data { target = data.test_lookup.read }
        run "first" { command = plan; plan_options { target = [@a] } }
        run "second" { variables { size = "${var.size}!" }; assert { condition = output.shown == @a.value; error_message = var.size } }
        run "third" { variables { size = run.second.shown } }
    "#;
    let project = Project::applied_files(&[
        ("main.tf", root),
        ("terraform.tfvars", "size = \"s\""),
        ("environments/eu/production.tfvars.json", r#"{"size": "l"}"#),
        ("tests/main.tftest.hcl", test),
        ("other/main.tf", "variable \"size\" {}"),
        ("other/terraform.tfvars", "size = 1"),
    ]);
    project.refactors("rename var.size var.width").complains("TF_VAR_size");
    project.refactors("rename @a b");
    project.refactors("rename data.test_lookup.read found");
    project.succeed("refactor rename output.shown result").complains("may read the output");

    project.has("terraform.tfvars", &["width = "]).has("other/terraform.tfvars", &["size = "]);
    project.has("environments/eu/production.tfvars.json", &[r#"{"width": "l"}"#]);
    project.has(
        "tests/main.tftest.hcl",
        &["data.test_lookup.found", "[@b]", "width = \"${var.width}!\"", "run.second.result"],
    );
    assert_eq!(project.read("main.tf").matches("moved").count(), 1);
    project.succeed("validate");
}

#[test]
fn a_variable_may_not_lose_its_value_or_gain_another() {
    let mut project = Project::applied("variable \"size\" { default = \"s\" }\nobject a { value = var.size }");
    project.write("old.tfvars", "stale = \"hush\"");
    project.refuses("rename var.size stale", "already used").omits("hush");
    project.succeed("refactor rename var.size width -var size=m -diff");
    project.set("TF_VAR_width", "l");
    project.refuses("rename var.size width", "would have another value");
    project.set("TF_VAR_size", "l");
    project.refuses("rename var.size length", "TF_VAR_size sets var.size");
    project.succeed("refactor rename var.size width");
}

#[test]
fn override_files_and_json_are_edited_too() {
    let json = r#"{
      "resource": {"test_object": {"j": {"name": "${test_object.a.name}j", "depends_on": ["test_object.a"]}}},
      "variable": {"text": {"default": "${test_object.a.name}"}}
    }"#;
    let project = Project::applied_files(&[
        ("main.tf", "object a {}\nobject b { value = @a.id }"),
        ("override.tf", "named a { value = \"over\" }\nnamed b { value = @j.id }"),
        ("more.tf.json", json),
    ]);
    project.refactors("rename @a x");
    project.refactors("rename @j y");
    project.has("override.tf", &["\"test_object\" \"x\"", "@y.id"]).has("main.tf", &["@x.id", "from = @j to = @y"]);
    project.has("more.tf.json", &[r#"{"y": {"name": "${@x.name}j", "depends_on": ["@x"]"#, r#""${@a.name}""#]);

    project.write("escaped.tf.json", r#"{"locals": {"l": "${upper(\"a\")}${test_object.x.id}"}}"#);
    project.refuses("rename @x z", "a string with escapes");
}

#[test]
fn a_downloaded_module_is_renamed_but_never_edited() {
    let project = Project::of("");
    project.write("../common/main.tf", &hcl("variable \"v\" {}\nobject a { value = var.v }"));
    let source = project.path("../common").canonicalize().unwrap();
    project.edit(&format!("module \"m\" {{ source = {source:?}; v = 1 }}")).succeed("init");
    project.apply();
    project.refuses("rename module.m.@a b", "whose files are downloaded");
    project.refuses("rename module.m.var.v w", "whose files are downloaded");
    project.succeed("refactor rename module.m n").says("`oxisol init`");
    project.succeed("init");
    project.only_moves();

    project.write("../common/path.tf", &hcl("object b { value = \"${path.module}/code.zip\" }"));
    project.refuses("rename module.n o", "would be installed in another folder");
}

#[test]
fn names_that_cannot_be_had_are_refused() {
    let project = Project::applied("variable \"v\" { default = 1 }\nobject table {}\nobject b {}");
    for (words, reason) in [
        ("@tabel c", "Did you mean \"@table\"?"),
        ("@table b", "@b is already declared"),
        ("@table table", "@table is already declared"),
        ("@table 1st", "not a valid name"),
        ("@table data.test_lookup.c", "differ in more than their last word"),
        ("'@table[0]' c", "has an instance key"),
        ("module.gone.@table c", "does not declare module.gone"),
        ("table c", "does not name a declaration"),
        ("var.v count", "means something else in a module block"),
    ] {
        project.refuses(&format!("rename {words}"), reason);
    }
    project.edit("object table { value = var.undeclared }").refuses("rename @table c", "undeclared input variable");
}
