use crate::harness::Project;
use crate::story::hcl;

#[test]
fn references_across_the_boundary_become_variables_and_outputs() {
    let project = Project::applied(
        r#"
        variable "size" { description = "How big."; type = string; default = "hush"; sensitive = true }
        locals { size = "local"; round_trip = @a.id }
        object main {}
        named maybe { count = 0; name = "maybe" }
        object a { secret = var.size; value = "${local.size} ${@main.id} ${path.module}"; depends_on = [@first] }
        object first {}
        named b { count = 2; name = "b${count.index}"; value = try(@maybe[0].id, local.round_trip); tags = { a = @a.name } }
        object last { value = @b[1].id; depends_on = [@a, @b, @main] }
        output "o" { value = [@b[*].id, @b[*].tags.a, @b[length(@b) - 1].name] }
        "#,
    );
    project.write("import.tf", &hcl(r#"import { to = @a; id = "a" }"#));
    project.refactors("extract -to=modules/m module.m @a @b").says("created modules/m/variables.tf");
    project.has(
        "main.tf",
        &[
            r#"module "m" { source = "./modules/m" size = var.size caller_size = local.size object_id = @main.id"#,
            "caller_path = path.module",
            "maybe_ids = @maybe[*].id",
            "round_trip = module.m.a_id",
            "value = module.m.b_ids[1] depends_on = [module.m, @main]",
            "[module.m.b_ids, module.m.b_tags[*].a, module.m.b_names[length(module.m.b) - 1]]",
            "from = @b to = module.m.@b",
        ],
    );
    project.has("import.tf", &["to = module.m.@a"]);
    project.has("modules/m/main.tf", &["depends_on = [var.first]", "try(var.maybe_ids[0],", "a = @a.name"]);
    project.has("modules/m/variables.tf", &[r#""size" { description = "How big." type = string sensitive = true }"#]);
    project.has("modules/m/versions.tf", &[r#"source = "hashicorp/test""#]).does("", "");
    assert!(project.stored("a")["dependencies"].to_string().contains("test_object.first"));
}

#[test]
fn provider_aliases_and_module_calls_go_along() {
    let root = r#"
        provider "test" {}
        provider "test" { alias = "east" }
        object a { provider = test.east }
        data "test_lookup" "read" { name = @a.name }
        module "inner" { source = "./inner"; for_each = toset(["x"]) }
        output "o" { value = [module.inner["x"].id, data.test_lookup.read.name] }
    "#;
    let inner = "object b { value = path.module }\noutput \"id\" { value = @b.id }";
    let project = Project::applied_files(&[("main.tf", root), ("inner/main.tf", inner)]);
    project.refactors("extract -to=./modules/outer/ module.outer @a data.test_lookup.read module.inner");
    project.has("main.tf", &["providers = { test = test test.east = test.east }", r#"module.outer.inner_ids["x"]"#]);
    project.has("modules/outer/main.tf", &[r#"source = "../../inner""#]);
    project.has("modules/outer/versions.tf", &["configuration_aliases = [test.east]"]);

    project.refactors("extract -to=modules/deep module.deep module.outer.@a").complains("no longer waits");
    project.has("modules/outer/main.tf", &[r#"source = "../deep""#, "from = @a to = module.deep.@a"]).does("", "");
}

#[test]
fn what_a_module_cannot_express_is_refused() {
    let project = Project::applied_files(&[
        (
            "main.tf",
            r#"
            locals { l = 1 }
            object a {}
            object b { lifecycle { replace_triggered_by = [@a] } }
            object c { provisioner "local-exec" { when = destroy; command = "true ${path.module}" } }
            object d {}
            object e { depends_on = [@d] }
            object f { value = @e.id }
            module "taken" { source = "./taken" }
            "#,
        ),
        ("taken/main.tf", "object g {}"),
        ("more.tf.json", r#"{"resource": {"test_object": {"j": {"name": "j"}}}}"#),
    ]);
    for (words, reason) in [
        ("-to=m module.m @a", "must name @a within its own module"),
        ("-to=m module.m @b", "must name @a within its own module"),
        ("-to=m module.m @c", "After the edit"),
        ("-to=m module.m @d @f", "Cycle"),
        ("-to=m module.m @j", "declared in JSON"),
        ("-to=m module.m local.l", "is not a resource"),
        ("-to=m module.m @d module.taken.@g", "must all be in one module"),
        ("-to=m @d @e", "is not the address of a module call"),
        ("-to=m module.taken @d", "module.taken is already declared"),
        ("-to=taken module.m @d", "taken already holds a module"),
        ("-to=main.tf module.m @d", "main.tf"),
    ] {
        project.refuses(&format!("extract {words}"), reason);
    }
    project.refactors("extract -to=m module.m @a @b");
}
