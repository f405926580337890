use crate::harness::Project;
use crate::story::hcl;

/// The names are not sorted, so a list that came out in the order of its keys would show.
const TABLES: &str = r#"
    variable "names" { default = ["users", "carts", "audit"] }
    named t { count = length(var.names); name = var.names[count.index] }
"#;

#[test]
fn references_keep_their_instances_and_their_order() {
    let project = Project::applied(&format!(
        r#"{TABLES}
        named u {{ count = length(@t); name = "u${{count.index}}"; value = @t[count.index].id }}
        object v {{ value = @t[1].id; depends_on = [@t[0]]; lifecycle {{ replace_triggered_by = [@t[2].id] }} }}
        output "o" {{ value = [@t[*].id, @t.*.name[0], [for i, t in @t : "${{i}}${{t.id}}"], try(@t[7].id, "none")] }}
        "#
    ));
    project.write("import.tf", &hcl(r#"import { to = @t[0]; id = "users" }"#));
    project.refactors("for-each -key=name @t").complains("The keys depend on var.names");
    project.has("import.tf", &[r#"to = @t["users"]"#]);
    project.has(
        "main.tf",
        &[
            "for_each = toset(var.names) name = each.value",
            "count = length(@t)",
            "@t[var.names[count.index]].id",
            "value = @t[var.names[1]].id",
            r#"depends_on = [@t["users"]]"#,
            r#"[@t["audit"].id]"#,
            "[for key in var.names : @t[key].id]",
            r#"from = @t[1] to = @t["carts"]"#,
        ],
    );
    project.refactors("for-each @u -key=name");
    project.does("", "");
    project.refuses("for-each -key=name @t", "@t has no count");
}

#[test]
fn each_way_to_count_gets_its_form() {
    let data = r#"
        variable "on" { default = true }
        variable "sites" { type = list(object({ town = string, code = number })); default = [{ town = "oslo", code = 7 }, { town = "bern", code = 3 }] }
        locals { towns = ["oslo", "bern"] }
        output "o" { value = [@a[*].id, @a[1].name] }
    "#;
    for (block, key, expected) in [
        (
            "count = length(var.sites); name = var.sites[count.index].town; value = element(var.sites, count.index).code",
            "name",
            "{ for site in var.sites : site.town => site } name = each.key value = each.value.code",
        ),
        (
            "count = length(var.sites); name = var.sites[count.index].town; anything = var.sites[count.index].code",
            "anything",
            "a_keys = [for site in var.sites : site.code]",
        ),
        (
            "count = var.on ? length(local.towns) : 0; name = local.towns[count.index]",
            "name",
            "for_each = toset(local.a_keys)",
        ),
        (
            r#"count = 2; name = "n${count.index}"; tags = { Name = "web-${9 - count.index}" }"#,
            "tags.Name",
            r#"{ for index, key in local.a_keys : key => index } name = "n${each.value}" tags = { Name = each.key }"#,
        ),
    ] {
        let project = Project::applied(&format!("{data}\nnamed a {{ {block} }}"));
        project.refactors(&format!("for-each -key={key} @a"));
        project.has("main.tf", &[expected]);
    }
}

#[test]
fn a_module_call_and_a_block_in_a_module_get_keys() {
    let root = r#"
        locals { teams = ["red", "blue"] }
        module "m" { source = "./m"; count = length(local.teams); team = local.teams[count.index] }
        output "o" { value = [module.m[*].ids, module.m[1].ids] }
    "#;
    let module = r#"
        variable "team" {}
        named a { count = 2; name = "${var.team}-${count.index}" }
        named b { count = 2; name = "${var.team}-b${count.index}"; value = ["in", "out"][count.index] }
        output "ids" { value = concat(@a[*].id, @b[*].id) }
    "#;
    let project = Project::applied_files(&[("main.tf", root), ("m/main.tf", module)]);
    project.refactors("for-each -key=name module.m.@a");
    project.refactors("for-each -key=value module.m.@b");
    project.refactors("for-each -key=team module.m");
    project.has("main.tf", &[r#"from = module.m[1].@a[0] to = module.m[1].@a["blue-0"]"#, r#"module.m["blue"].ids"#]);
    project.has("m/main.tf", &[r#"from = @b[1] to = @b["out"]"#]).does("", "");
}

#[test]
fn keys_from_the_callers_of_a_shared_folder_are_refused() {
    let project =
        Project::applied_files(&[("main.tf", "module \"m\" { source = \"../m\" }"), ("../m/main.tf", TABLES)]);
    project.refuses("for-each -key=name module.m.@t", "other configurations may call it too");
    project.refactors("rename module.m.var.names tables").complains("Only the uses of var.names");

    let project =
        Project::applied_files(&[("main.tf", TABLES), ("examples/one/main.tf", "module \"m\" { source = \"../..\" }")]);
    project.refuses("for-each -key=name @t", "The configuration in examples/one uses this module too");
}

#[test]
fn keys_that_do_not_fit_every_state_are_refused() {
    let project = Project::applied(TABLES);
    let words = "for-each -key=name @t";
    project.write("../short.tfvars", r#"names = ["users"]"#);
    project.refuses(&format!("{words} -var-file=../short.tfvars"), "has @t[1], and these variables give it no key");
    project.write("../other.tfvars", r#"names = ["a", "b", "c"]"#);
    project.refuses(&format!("{words} -var-file=../other.tfvars"), r#"@t[0] is not the object for the key ["a"]"#);

    project.write("staging.tfvars", r#"names = ["carts"]"#);
    project.refuses(words, "With staging.tfvars, the instances would get other keys");
    project.write("staging.tfvars", r#"names = ["users"]"#);
    project.succeed("refactor for-each -key=name test_object.t -diff");

    project.succeed("workspace new other");
    project.succeed("apply -auto-approve -var-file=../other.tfvars");
    project.succeed("workspace select default");
    project.refuses(words, "In workspace \"other\"");
}

#[test]
fn a_secret_is_never_a_key() {
    let project = Project::applied(
        r#"
        variable "hidden" { sensitive = true; default = ["hush-one", "hush-two"] }
        named a { count = 2; name = "a${count.index}"; value = var.hidden[count.index]; secret = "hush${count.index}" }
        "#,
    );
    project.refuses("for-each -key=value @a", "is sensitive").omits("hush");
    project.refuses("for-each -key=secret @a", "is sensitive").omits("hush");
}

#[test]
fn what_for_each_cannot_express_is_refused() {
    let project = Project::applied("object z {}");
    for (block, key, reason) in [
        (r#"value = "same""#, "value", r#"Two instances have value = "same""#),
        (r#"value = "${@z.id}${count.index}""#, "value", "is not known before an apply"),
        ("tags = {}", "tags", "neither a string nor a number"),
        ("value = <<END\n${count.index}\nEND\nzone = 1", "value", "is a heredoc"),
        ("value = 1", "vaule", "Did you mean \"value\"?"),
        (r#"provisioner "local-exec" { when = destroy; command = "echo ${count.index}" }"#, "name", "After the edit"),
    ] {
        project.edit(&format!("object z {{}}\nnamed a {{ count = 2; name = \"a${{count.index}}\"; {block} }}"));
        project.refuses(&format!("for-each -key={key} @a"), reason);
    }
    project.edit("object a { count = 0 }").refuses("for-each -key=name @a", "has no instance");

    let triggered = "named u { count = 3; name = count.index; lifecycle { replace_triggered_by = [@t[count.index]] } }";
    project.edit(&format!("{TABLES}\n{triggered}")).refuses("for-each -key=name @t", "no one key can be written");
    project.refuses("for-each -key=name @u", "replace_triggered_by");

    project.edit(TABLES).write("override.tf", &hcl("named t { value = count.index }"));
    project.refuses("for-each -key=name @t", "declared in more than one file");
}
