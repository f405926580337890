//! One mistake gives one error, with its place, its values and its fix.

use serde_json::Value;

use crate::harness::Project;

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
fn a_mistake_that_nothing_uses_fails_a_run_only_once_something_does() {
    let rule =
        |content: &str| format!("dynamic \"list_block\" {{\nfor_each = var.items\ncontent {{ key = {content} }}\n}}");
    let wrong =
        ["local.none", "each.value", "try(count.index, 1)", "none", "test_object.z.none", "test_object.z[0].id"];
    let others = [
        "count = length(var.items)\nlifecycle { replace_triggered_by = [test_object.none] }",
        "}\nimport {\nfor_each = toset(var.items)\nto = test_object.a\nid = local.none",
    ];
    let project = Project::with_provider("provider \"test\" {}");
    for mistake in wrong.map(rule).into_iter().chain(others.map(String::from)) {
        let objects = "resource \"test_object\" \"z\" { name = \"z\" }\nresource \"test_object\" \"a\" {\nname = \"a\"";
        project.write("main.tf", &format!("variable \"items\" {{ default = [] }}\n{objects}\n{mistake}\n}}"));
        project.succeed("validate").says("Warning: ").says("as soon as it needs this");
        project.succeed("plan -out=saved").omits("Warning");
        for command in ["show -json saved", "preview", "explain test_object.z", "graph"] {
            project.succeed(command);
        }
        project.fail("plan -var=items=[\"x\"]", "on main.tf line").omits("Warning");
    }
}

#[test]
fn a_condition_of_the_wrong_type_fails_only_where_it_is_checked() {
    let list = "variable \"list\" {\ntype = list(string)\ndefault = []\n";
    let project =
        Project::new(&format!("{list}validation {{\ncondition = var.list != null\nerror_message = var.list\n}}\n}}"));
    project.succeed("plan");
    for (condition, message, error) in
        [("var.list", "1", "true or false"), ("var.list != null", "var.list", "a string")]
    {
        let rule = format!("lifecycle {{\nprecondition {{\ncondition = {condition}\nerror_message = {message}\n}}\n}}");
        let resource = format!("resource \"terraform_data\" \"a\" {{\ncount = length(var.list)\n{rule}\n}}");
        project.write("main.tf", &format!("{list}}}\n{resource}"));
        project.succeed("plan");
        project.fail("plan -var=list=[1]", error);
    }
}

#[test]
fn the_content_of_a_dynamic_block_must_fit_the_schema_unless_it_surely_has_no_elements() {
    let project = Project::with_provider("provider \"test\" {}");
    for (for_each, status) in [("[]", 0), ("[1]", 1), ("var.items", 1)] {
        let rule = format!("dynamic \"list_block\" {{\nfor_each = {for_each}\ncontent {{ none = 1 }}\n}}");
        let object = format!("resource \"test_object\" \"a\" {{\nname = \"a\"\n{rule}\n}}");
        project.write("main.tf", &format!("variable \"items\" {{ default = [] }}\n{object}"));
        project.run("plan").exits(status);
    }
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

#[test]
fn a_block_may_refer_to_itself_only_while_it_has_no_instance() {
    let project = Project::new(
        "variable \"n\" {}\nresource \"terraform_data\" \"a\" {\n count = var.n\n input = terraform_data.a[0].id\n}",
    );
    project.succeed("plan -var=n=0");
    project.fail("plan -var=n=1", "Self-referential block");
}

const DATABASES: &str = "variable \"dbs\" { type = map(object({ name = string, min_size = optional(number), \
                         deletion_protection = optional(bool, false) })) }";

fn called_with(value: &str) -> String {
    format!("module \"m\" {{ source = \"./m\"; count = 3; dbs = {value} }}")
}

#[test]
fn a_misspelt_optional_attribute_is_a_warning() {
    let project = Project::of("object z {}");
    let misspelt = "{ a = { name = 1, deletion_protecton = true } }";
    let from_local = format!("locals {{ dbs = {misspelt} }}\n{}", called_with("local.dbs"));
    for root in [called_with(misspelt), from_local] {
        let plan = project.edit_with_module(&root, DATABASES).succeed("plan -detailed-exitcode");
        let plan = plan.says("\"deletion_protecton\" is dropped").says("Did you mean \"deletion_protection\"?");
        assert_eq!(plan.stdout.matches("is dropped").count(), 1, "{}", plan.stdout);
    }
    project.edit(DATABASES).write("terraform.tfvars", &format!("dbs = {misspelt}"));
    project.succeed("plan").says("on terraform.tfvars line 1").says("deletion_protecton");
    Project::of("object a { list_objects = [{ kye = 1 }] }").succeed("validate").says("Did you mean \"key\"?");
}

#[test]
fn an_object_may_have_attributes_to_spare() {
    let project = Project::of("object z {}");
    for attributes in ["max_size = 1", "owner = 1", "deletion_protection = true, deletion_protections = 1"] {
        let root = format!("locals {{ dbs = {{ a = {{ name = 1, {attributes} }} }} }}\n{}", called_with("local.dbs"));
        project.edit_with_module(&root, DATABASES).succeed("plan").omits("Warning");
    }
}

#[test]
fn the_warning_of_a_misspelling_quotes_no_secret() {
    let project = Project::of("object z {}");
    let root = called_with("{ a = {name = \"hush\", min_siez = 1} }");
    project.edit_with_module(&root, &DATABASES.replace("{ type", "{ sensitive = true; type"));
    project.succeed("plan").says("Did you mean \"min_size\"?").omits("hush");
}

#[test]
fn a_failed_alltrue_names_its_elements() {
    let project = Project::empty();
    let validated = |sensitive: bool, condition: &str| {
        let rules = r#"{ ssh = { ports = [22] }, web = { ports = [80, 99999] } }"#;
        let validation = format!("validation {{\ncondition = {condition}\nerror_message = \"No.\"\n}}");
        let variable = format!("variable \"rules\" {{\ndefault = {rules}\nsensitive = {sensitive}\n{validation}\n}}");
        project.write("main.tf", &variable);
        project.fail("plan", "No.")
    };
    let simple = "alltrue([for rule in var.rules : rule.ports[0] < 50])";
    validated(false, simple).complains("for:\n  var.rules[\"web\"], where rule.ports[0] is 80\n").omits("\"ssh\"]");
    for nested in [
        "alltrue([for rule in var.rules : alltrue([for port in rule.ports : port < 65536])])",
        "var.rules == null || alltrue(flatten([for rule in var.rules : [for port in rule.ports : port < 65536]]))",
    ] {
        validated(false, nested).complains("var.rules[\"web\"], then rule.ports[1], where port is 99999\n");
    }
    validated(true, simple).omits("web").omits("is 80");

    let check =
        "assert {\ncondition = alltrue([for n in range(local.n) : n < 1 if n != 2])\nerror_message = \"No.\"\n}";
    project.write("main.tf", &format!("locals {{ n = 9 }}\ncheck \"c\" {{\n{check}\n}}"));
    project.succeed("plan").says("element [1], where n is 1\n  element [3], where n is 3").says("and 2 more");
}
