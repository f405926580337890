//! One mistake gives one error, with its place, its values and its fix.

use serde_json::Value;

use crate::harness::Project;

#[track_caller]
fn only_error(project: &Project) -> Value {
    let messages = project.run("apply -auto-approve -json").exits(1).messages();
    let errors: Vec<_> = messages.iter().filter(|message| message["@level"] == "error").collect();
    assert_eq!(errors.len(), 1, "{errors:#?}");
    errors[0]["diagnostic"].clone()
}

#[test]
fn a_mistake_is_reported_once_on_its_line_and_changes_nothing() {
    let project = Project::of("object z {}");
    for (mistake, line, part) in [
        ("object a { valeu = 1 }", "valeu = 1", "\"value\""),
        ("object a { value = @z.nmae }", "value = test_object.z.nmae", "\"name\""),
        ("object a { value = var.colur }", "value = var.colur", "colour"),
        ("object a { value = uper(\"x\") }", "value = uper(\"x\")", "upper"),
        ("object a { count = 3; value = var.colour.blue }", "value = var.colour.blue", "red"),
        ("object a { value = @a.id }", "value = test_object.a.id", "cannot refer"),
        ("object a { faults = [\"validate error\"] }", "name = \"a\"", "Injected error"),
        ("object a { count = length(@z.id) }", "count = length(test_object.z.id)", "-target"),
        ("resource \"test_objet\" \"a\" {}", "resource \"test_objet\" \"a\" {}", "test_object"),
    ] {
        project.edit(&format!(
            "variable \"colour\" {{ default = {{ red = 1 }} }}\nobject z {{}}\n{mistake}\noutput \"o\" {{ value = {} }}",
            if mistake.starts_with("object") { "@a" } else { "1" },
        ));
        let run =
            project.fail("apply -auto-approve", part).complains("on main.tf line").complains(&format!(": {line}\n"));
        assert_eq!(run.stderr.matches("Error: ").count(), 1, "{}", run.stderr);
    }
    assert!(project.provider().changes().is_empty());
}

#[test]
fn validate_reports_on_the_line_that_terraform_names() {
    let project = Project::with_provider("provider \"test\" {}");
    project.write("m/main.tf", "output \"s\" { value = sensitive(1) }");
    project.write("old/main.tf", "output \"o\" {\nvalue = 1\ndeprecated = \"Gone.\"\n}");
    let object = "resource \"test_object\" \"a\" {\nname = \"a\"";
    for (text, expected) in [
        ("variable \"s\" { sensitive = true }\noutput \"o\" { value = [var.s] }".to_owned(), "error 2"),
        ("variable \"s\" { sensitive = true }\noutput \"o\" { value = nonsensitive(var.s) }".into(), ""),
        ("module \"m\" { source = \"./m\" }\noutput \"o\" { value = module.m.s }".into(), ""),
        ("module \"m\" { source = \"./old\" }\noutput \"o\" { value = module.m }".into(), "warning 2"),
        ("locals {\na = merge(\n{},\n1,\n)\n}".into(), "error 2"),
        ("locals {\na = cidrhost(\n[],\n1,\n)\n}".into(), "error 3"),
        ("locals {\na = concat(\n[],\n1,\n)\n}".into(), "error 4"),
        (format!("{object}\nlifecycle {{ ignore_changes = [zone, revision] }}\n}}"), "warning 1"),
        (format!("{object}\n}}\noutput \"o\" {{ value = test_object.a }}"), "warning 4"),
    ] {
        project.write("case.tf", &text);
        let report = project.run("validate -json").json();
        let place = |it: &Value| format!("{} {}", it["severity"].as_str().unwrap(), it["range"]["start"]["line"]);
        let places: Vec<_> = report["diagnostics"].as_array().unwrap().iter().map(place).collect();
        assert_eq!(places.join(", "), expected, "{text}");
    }
}

#[test]
fn no_error_shows_a_secret() {
    let project = Project::of("object z {}");
    for mistake in [
        "object a { password_version = var.s }",
        "object a { value = tonumber(var.s) }",
        "object a { value = tomap({ a = 1 })[var.s] }",
        "object a { value = file(var.s) }",
        "object a { value = jsondecode(var.s) }",
        "object a { value = cidrhost(var.s, 1) }",
        "object a { value = regex(\"x\", var.s) }",
        "object a { value = lookup({ a = 1 }, var.s) }",
        "object a { tags = { (var.s) = [] } }",
        "object a { tags = { for k in [var.s, var.s] : k => 1 } }",
        "object a { for_each = toset([var.s]) }",
        "object a { count = var.s }",
        "object a { value = var.s; faults = [\"plan inconsistent\"] }",
        "object a { value = var.s; faults = [\"create inconsistent\"] }",
        "object a { lifecycle { precondition { condition = var.s == \"\"; error_message = var.s } } }",
        "object a { provisioner \"local-exec\" { command = \"echo ${var.s} && false\" } }",
        "object a {}\nimport { to = @a; id = var.s }",
        "output \"o\" { value = var.s }",
    ] {
        project.edit(&format!("variable \"s\" {{ default = \"hush\"; sensitive = true }}\n\n{mistake}"));
        project.run("apply -auto-approve").exits(1).omits("hush");
        let _ = std::fs::remove_file(project.path("terraform.tfstate"));
    }
}

/// The line of the error's hint that sets `name`.
#[track_caller]
fn suggested(project: &Project, name: &str) -> String {
    let detail = only_error(project)["detail"].as_str().unwrap().to_owned();
    let start = detail.rfind(&format!("{name} = ")).unwrap_or_else(|| panic!("{detail}"));
    detail[start..].lines().next().unwrap().to_owned()
}

#[test]
fn a_suggested_for_each_can_be_pasted() {
    let project = Project::of("object z {}");
    for (collection, expected) in [
        (r#"["x", "y"]"#, r#"create a["x"], create a["y"]"#),
        ("[80, 443]", r#"create a["443"], create a["80"]"#),
        (r#"[{ id = 1, host = "x" }, { id = 1, host = "y" }]"#, r#"create a["x"], create a["y"]"#),
        (r#"[{ id = 1 }, { id = 1 }]"#, r#"create a["0"], create a["1"]"#),
        (r#"[{ id = 1 }, { host = [] }]"#, r#"create a["0"], create a["1"]"#),
        (r#"toset([[1], [2]])"#, r#"create a["0"], create a["1"]"#),
        (r#"toset(["x", null])"#, r#"create a["x"]"#),
        (r#"["x", null]"#, r#"create a["x"]"#),
        ("[1, 1]", r#"create a["0"], create a["1"]"#),
        (r#"sensitive({ x = 1 })"#, r#"create a["x"]"#),
        (r#"toset([sensitive("x")])"#, r#"create a["x"]"#),
    ] {
        project.edit(&format!("locals {{ all = {collection} }}\nobject a {{ for_each = local.all }}"));
        project.replace_in("main.tf", "for_each = local.all", &suggested(&project, "for_each")).plans("", expected);
    }
}

#[test]
fn a_suggested_loop_can_be_pasted() {
    let project = Project::of("locals { all = [\"x\", \"y\"] }\nobject a { value = local.all }");
    let fix = format!("{}\n{}", suggested(&project, "for_each"), suggested(&project, "value"));
    project.replace_in("main.tf", "value = local.all", &fix).plans("", r#"create a["x"], create a["y"]"#);

    project.edit("locals { all = [\"x\", \"y\"] }\nobject a { count = 1; value = local.all }");
    project.replace_in("main.tf", "value = local.all", &suggested(&project, "value")).plans("", "create a[0]");

    project.edit("locals { all = { k = [\"x\", \"y\"] } }\nobject a { for_each = local.all; value = each.value }");
    let detail = only_error(&project)["detail"].as_str().unwrap().to_owned();
    project.write("locals.tf", &detail[detail.find("locals {").unwrap()..detail.find("and in the resource").unwrap()]);
    let fix = format!("{}\n{}", suggested(&project, "for_each"), suggested(&project, "value"));
    project.replace_in("main.tf", "for_each = local.all\nvalue = each.value", &fix);
    project.plans("", r#"create a["k/x"], create a["k/y"]"#);
}

#[test]
fn a_block_may_refer_to_itself_only_while_it_has_no_instance() {
    let project = Project::new(
        "variable \"n\" {}\nresource \"terraform_data\" \"a\" {\n count = var.n\n input = terraform_data.a[0].id\n}",
    );
    project.succeed("plan -var=n=0");
    project.fail("plan -var=n=1", "Self-referential block");
}
