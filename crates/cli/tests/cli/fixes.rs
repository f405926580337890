//! Each hint is taken from the real output and pasted, and the plan that follows must be the one that was meant.

use serde_json::Value;

use crate::harness::Project;
use crate::story::hcl;

const DATA: &str = r#"
variable "names" { type = list(string); default = ["x", "y"] }
variable "name_set" { type = set(string); default = ["x", "y"] }
variable "teams" { type = map(object({ roles = list(string), site = string })); default = { ops = { roles = ["x", "y"], site = "oslo" }, dev = { roles = ["x"], site = "porto" } } }
variable "users" { type = list(object({ name = string, mail = string })); default = [{ name = "ann", mail = "a1" }, { name = "ann", mail = "a2" }] }
variable "hidden" { type = list(string); sensitive = true; default = ["hush-1", "hush-2"] }
locals { groups = { g = ["x", "y"], h = ["z"] } }
"#;

fn project() -> Project {
    let project = Project::of("object z {}");
    project.write("data.tf", &hcl(DATA));
    project
}

/// Each planned object as `address=` and the strings that it is given, but for its name.
#[track_caller]
fn planned(project: &Project) -> String {
    fn strings(value: &Value, into: &mut Vec<String>) {
        match value {
            Value::String(text) => into.push(text.clone()),
            Value::Array(items) => {
                for item in items {
                    strings(item, into);
                }
            }
            Value::Object(entries) => {
                for (_, entry) in entries.iter().filter(|(name, _)| *name != "name") {
                    strings(entry, into);
                }
            }
            _ => {}
        }
    }
    project.succeed("plan -out=plan");
    let plan = project.succeed("show -json plan").json();
    let changes = plan["resource_changes"].as_array().unwrap().iter().map(|change| {
        let mut found = Vec::new();
        strings(&change["change"]["after"], &mut found);
        let address = change["address"].as_str().unwrap().replace("test_object.", "").replace('"', "");
        format!("{address}={}", found.join(","))
    });
    changes.collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn check(cases: &[(&str, &str)]) {
    let project = project();
    for (mistake, expected) in cases {
        let errors = project.edit(mistake).fix(".");
        assert!(!errors.split_once("hint: ").unwrap().1.contains("hush"), "{errors}");
        assert_eq!(planned(&project), *expected, "{mistake}");
    }
}

#[test]
fn a_list_in_a_nested_block_becomes_a_dynamic_block() {
    check(&[
        ("object a { list_block { key = var.names } }", "a=x,y"),
        ("object a { set_block { key = var.name_set } }", "a=x,y"),
        ("object a { map_block \"m\" { key = [\"x\", \"y\"] } }", "a=x,y"),
        ("object a { list_block { key = var.names; secret = var.names } }", "a=x,x,y,y"),
        ("object a { list_block { key = var.names; secret = var.hidden } }", "a=x,hush-1,x,hush-2,y,hush-1,y,hush-2"),
        ("object a { list_block { key = values(local.groups) } }", "a=x,y,z"),
        ("object a { list_block { key = var.hidden } }", "a=hush-1,hush-2"),
        ("object a { list_block { key = var.users } }", "a=ann,ann"),
        ("object a { for_each = local.groups; list_block { key = each.value } }", "a[g]=x,y a[h]=z"),
        ("object a { for_each = var.teams; list_block { inner { key = each.value.roles } } }", "a[dev]=x a[ops]=x,y"),
        (
            "object a { for_each = { p = \"x\", q = [\"y\", \"z\"], r = null }; list_block { key = each.value } }",
            "a[p]=x a[q]=y,z a[r]=",
        ),
        ("object a { count = 2; list_block { key = values(local.groups)[count.index] } }", "a[0]=x,y a[1]=z"),
        (
            "object a { dynamic \"list_block\" { for_each = local.groups; content { inner { key = list_block.value } } } }",
            "a=x,y,z",
        ),
    ]);
}

#[test]
fn a_list_in_a_dynamic_block_is_flattened_into_it() {
    let dynamic = |inside: &str| format!("object a {{ dynamic \"list_block\" {{ {inside} }} }}");
    check(&[
        (&dynamic("for_each = local.groups; content { key = list_block.value }"), "a=x,y,z"),
        (
            &dynamic(
                "for_each = var.teams; iterator = t; content { key = t.value.roles; inner { key = join(t.key, [t.value.site, t.key]) } }",
            ),
            "a=portodevdev,x,osloopsops,x,osloopsops,y",
        ),
        (&dynamic("for_each = toset(var.names); content { key = var.names }"), "a=x,y"),
    ]);
}

#[test]
fn a_list_in_a_repeated_resource_is_flattened() {
    check(&[
        ("object a { for_each = local.groups; value = each.value }", "a[g/x]=x a[g/y]=y a[h/z]=z"),
        (
            "object a { for_each = var.teams; value = each.value.roles; zone = \"${each.key}-${each.value.site}\" }",
            "a[dev/x]=x,dev-porto a[ops/x]=x,ops-oslo a[ops/y]=y,ops-oslo",
        ),
        ("object a { for_each = toset([\"h\"]); value = local.groups[each.key] }", "a[h/z]=z"),
        ("object a { for_each = toset([\"k\"]); value = var.name_set }", "a[k/x]=x a[k/y]=y"),
        (
            "object a { for_each = toset([\"k\"]); value = [for key in var.names : \"${key}${each.key}\"] }",
            "a[k/xk]=xk a[k/yk]=yk",
        ),
        ("object a { for_each = { k = [\"x\", \"x\"] }; value = each.value }", "a[k/0]=x a[k/1]=x"),
        ("object a { for_each = { k = var.users }; value = each.value }", "a[k/a1]=ann a[k/a2]=ann"),
        ("object a { for_each = toset([\"k\"]); value = var.hidden }", "a[k/0]=hush-1 a[k/1]=hush-2"),
        ("object z {}\nobject a { for_each = toset([\"k\"]); value = [@z.id] }", "a[k/0]= z="),
        ("object a { for_each = { k = [\"z\"] }; value = var.names; zone = each.value }", "a[k/x/z]=x,z a[k/y/z]=y,z"),
        ("object a { for_each = { k = [\"z\"] }; single_block { key = each.value } }", "a[k/z]=z"),
        (
            "object a { count = 2; value = values(local.groups)[count.index]; zone = count.index }",
            "a[0/x]=x,0 a[0/y]=y,0 a[1/z]=z,1",
        ),
        ("object a { count = 1; value = var.names }", "a[0/x]=x a[0/y]=y"),
        (
            "object z { count = 2; value = count.index == 0 ? \"z\" : @z[0].value }\nobject a { for_each = { k = @z[*].value }; value = each.value }",
            "a[k/0]=z a[k/1]=z z[0]=z z[1]=z",
        ),
        (
            "object a { for_each = { k = [\"z\"] }; value = each.value; provisioner \"local-exec\" { when = destroy; command = each.key } }",
            "a[k/z]=z",
        ),
        (
            "data \"test_lookup\" \"d\" { for_each = local.groups; name = each.value }\nobject a { value = join(\" \", keys(data.test_lookup.d)) }",
            "a=g/x g/y h/z",
        ),
    ]);
}

#[test]
fn a_list_for_one_value_gives_a_loop_or_its_element() {
    check(&[
        ("object a { value = var.names }", "a[x]=x a[y]=y"),
        ("object a { value = var.users }", "a[a1]=ann a[a2]=ann"),
        ("object a { value = var.hidden }", "a[0]=hush-1 a[1]=hush-2"),
        ("object a { value = var.names; zone = [\"p\"] }", "a[x/p]=x,p a[y/p]=y,p"),
        ("object z { count = 2 }\nobject a { value = @z[*].id }", "a[0]= a[1]= z[0]= z[1]="),
        ("object a { for_each = toset(var.names); value = var.names }", "a[x]=x a[y]=y"),
        ("object a { count = length(var.name_set); value = var.name_set }", "a[0]=x a[1]=y"),
        ("object a { count = 2; value = var.names }", "a[0]=x a[1]=y"),
    ]);
}

#[test]
fn fixes_work_in_modules_and_on_their_calls() {
    let project = project();
    let call = "module \"m\" { source = \"./m\"; for_each = var.teams; role = each.value.roles }";
    project.edit_with_module(call, "variable \"role\" { type = string }\nobject a { value = var.role }").fix(".");
    assert_eq!(planned(&project), "module.m[dev/x].a=x module.m[ops/x].a=x module.m[ops/y].a=y");

    project
        .edit_with_module(call, "variable \"role\" {}\nobject a { for_each = toset([\"k\"]); value = var.role }")
        .fix("m");
    assert_eq!(planned(&project), "module.m[dev].a[k/x]=x module.m[ops].a[k/x]=x module.m[ops].a[k/y]=y");

    // Only `port` is unique in both calls.
    let calls = "module \"m\" { source = \"./m\"; rules = [{ name = 1, port = 1 }, { name = 2, port = 2 }] }\n\
                 module \"n\" { source = \"./m\"; rules = [{ name = 1, port = 1 }, { name = 1, port = 2 }] }";
    let module = "variable \"rules\" { type = list(object({ name = string, port = number })) }\nobject a { for_each = var.rules }";
    assert!(project.edit_with_module(calls, module).fix("m").contains("{ for rule in var.rules : rule.port => rule }"));
    assert_eq!(planned(&project), "module.m.a[1]= module.m.a[2]= module.n.a[1]= module.n.a[2]=");

    project.edit_with_module("module \"m\" { source = \"./m\"; for_each = var.users }", "object a {}").fix(".");
    assert_eq!(planned(&project), "module.m[a1].a= module.m[a2].a=");
}

#[test]
fn a_list_for_for_each_gets_keys_that_are_unique_in_the_data() {
    let project = project();
    for (collection, expected) in [
        (r#"["x", "y", "x"]"#, "a[x]= a[y]="),
        ("var.names", "a[x]= a[y]="),
        ("var.users", "a[a1]= a[a2]="),
        ("toset(var.users)", "a[a1]= a[a2]="),
        ("[80, 443]", "a[443]= a[80]="),
        ("toset([80, 443])", "a[443]= a[80]="),
        (r#"[{ id = 1, host = "x" }, { id = "1", host = "y" }]"#, "a[x]= a[y]="),
        (r#"[{ "a b" = 1 }, { "a b" = 2 }]"#, "a[1]= a[2]="),
        (r#"[{ p = 1, q = 1, r = 0 }, { p = 1, q = 2, r = 0 }, { p = 2, q = 1, r = 0 }]"#, "a[1/1]= a[1/2]= a[2/1]="),
        (r#"[{ name = var.hidden[0], n = 1 }, { name = var.hidden[1], n = 2 }]"#, "a[1]= a[2]="),
        (r#"[{ name = null, n = 1 }, { name = "x", n = 2 }]"#, "a[1]= a[2]="),
        ("setproduct(var.names, var.names)", "a[x/x]= a[x/y]= a[y/x]= a[y/y]="),
        ("[{ id = 1 }, { id = 1 }]", "a[0]= a[1]="),
        ("[{ id = 1 }, { host = [] }]", "a[0]= a[1]="),
        ("toset([[[1]], [[2]]])", "a[0]= a[1]="),
        (r#"toset(["x", null])"#, "a[x]="),
        (r#"["x", null]"#, "a[x]="),
        ("[1, 1]", "a[0]= a[1]="),
        (r#"[{ tags = { Name = "x" } }, { tags = { Name = "y" } }]"#, "a[x]= a[y]="),
        (r#"[{ tags = sensitive({ hush = "x" }) }, { tags = sensitive({ hush = "y" }) }]"#, "a[0]= a[1]="),
        ("values(local.groups)", "a[x]= a[y]= a[z]="),
        (r#""x""#, "a[x]="),
        ("[timestamp()]", "a[0]="),
        ("var.hidden", "a[0]= a[1]="),
        ("[var.hidden[0]]", "a[0]="),
        ("sensitive({ x = 1 })", "a[x]="),
        (r#"toset([sensitive("x")])"#, "a[x]="),
    ] {
        let errors =
            project.edit(&format!("locals {{ all = {collection} }}\nobject a {{ for_each = local.all }}")).fix(".");
        assert!(!errors.contains("hush"), "{errors}");
        assert_eq!(planned(&project), expected, "{collection}");
    }
    project.edit("object a { for_each = [var.users]; value = each.value.name }").fix(".");
    assert_eq!(planned(&project), "a[a1]=ann a[a2]=ann");

    project.edit("object a { for_each = [var.teams]; value = each.value.site }").fix(".");
    assert_eq!(planned(&project), "a[dev]=porto a[ops]=oslo");

    // The values of this run count, not the defaults.
    project.write("terraform.tfvars", r#"users = [{ name = "ann", mail = "m" }, { name = "bo", mail = "m" }]"#);
    project.edit("object a { for_each = var.users }").fail("validate", "user.name => user");
    project.edit("variable \"later\" { type = list(object({ name = string })) }\nobject a { for_each = var.later }");
    project.fail("validate", "check that no two have the same name");
}

#[test]
fn a_built_reference_becomes_a_table_of_what_matches() {
    let blocks = "variable \"stage\" { default = \"tst\" }\n\
                  data \"test_lookup\" \"rg_dev\" { name = \"d\" }\ndata \"test_lookup\" \"other\" { name = \"o\" }\n\
                  locals { in_dev = \"d\"; in_tst = \"t\" }";
    let later = "data \"test_lookup\" \"rg_tst\" { name = \"t\" }\nresource \"terraform_data\" \"tst\" { triggers_replace = \"t\" }";
    let project = project();
    for reference in [
        r#"data.test_lookup."rg_${var.stage}".name"#,
        r#"data.test_lookup.rg_"${var.stage}".name"#,
        r#"data.test_lookup.rg_${var.stage}.name"#,
        r#"data.test_lookup."${format("rg_%s", var.stage)}".name"#,
        r#"data.test_lookup."${"rg"}_${var.stage}".name"#,
        r#"data.test_lookup["rg_${var.stage}"].name"#,
        r#""${data.test_lookup.rg_${var.stage}.name}""#,
        r#"lower(data.test_lookup.rg_"${var.stage}".name)"#,
        r#"data.test_lookup."rg_${var.stage}.name""#,
        r#""data.test_lookup.rg_${var.stage}".name"#,
        r#"local."in_${var.stage}""#,
    ] {
        project.write(
            "main.tf",
            &format!("{}\n{}\n{}", hcl(blocks), hcl(&format!("object a {{ value = {reference} }}")), hcl(later)),
        );
        let errors = project.fix(".");
        assert!(errors.contains("References are static"), "{errors}");
        assert_eq!(errors.contains(".other"), reference.contains("format"), "{errors}");
        assert_eq!(planned(&project), "terraform_data.tst=t a=t", "{reference}");
    }
    // Neither the block itself nor one that uses it may be in the table.
    project.write("more.tf", &hcl("object b { value = @a.value }\nobject c { value = \"c\" }"));
    project.edit("object a { value = test_object.\"${lower(\"C\")}\".value }").fix(".");
    assert_eq!(planned(&project), "a=c b=c c=c");
}

#[test]
fn a_slip_in_a_reference_gets_its_line_rewritten() {
    let dynamic = |outer: &str, inside: &str| format!("object a {{ {outer}; dynamic \"list_block\" {{ {inside} }} }}");
    check(&[
        ("object a { for_each = var.name_set; value = each_key }", "a[x]=x a[y]=y"),
        ("object a { for_each = var.teams; value = each_value.site }", "a[dev]=porto a[ops]=oslo"),
        ("object a { count = 1; value = count_index }", "a[0]=0"),
        ("object a { value = var_names[0] }", "a=x"),
        ("object a { for_each = toset([\"ps\"]); value = var.teams.\"o${each.key}\".site }", "a[ps]=oslo"),
        ("object a { count = length(var.names); value = each.value }", "a[0]=x a[1]=y"),
        (&dynamic("", "for_each = var.names; content { key = each.value }"), "a=x,y"),
        (
            &dynamic("count = 1", "for_each = var.teams; iterator = team; content { key = each.value.site }"),
            "a[0]=porto,oslo",
        ),
        (&dynamic("", "for_each = var.teams; iterator = team; content { key = list_block.key }"), "a=dev,ops"),
        (&dynamic("", "for_each = var.teams; content { key = list_block.site }"), "a=porto,oslo"),
        (&dynamic("for_each = local.groups", "for_each = each.value; content { key = each.value }"), "a[g]=x,y a[h]=z"),
        (
            &dynamic(
                "for_each = { k = var.users }",
                "for_each = each.value; content { key = \"${each.key}${each.value.mail}\" }",
            ),
            "a[k]=ka1,ka2",
        ),
        (
            &dynamic("for_each = var.teams", "for_each = each.value.roles; content { key = each.value }"),
            "a[dev]=x a[ops]=x,y",
        ),
    ]);
}

#[test]
fn a_missing_instance_key_is_filled_in() {
    let keyed = "object z { for_each = var.name_set; value = each.key }";
    let counted = "object z { count = 2; value = count.index }";
    check(&[
        (&format!("{keyed}\nobject a {{ for_each = var.name_set; value = @z.value }}"), "a[x]=x a[y]=y z[x]=x z[y]=y"),
        (&format!("{keyed}\nobject a {{ for_each = @z; value = @z.value }}"), "a[x]=x a[y]=y z[x]=x z[y]=y"),
        (&format!("{keyed}\nobject a {{ for_each = local.groups; value = @z.value }}"), "a[g]=x a[h]=x z[x]=x z[y]=y"),
        (&format!("{counted}\nobject a {{ count = length(@z); value = @z.value }}"), "a[0]=0 a[1]=1 z[0]=0 z[1]=1"),
        (&format!("{counted}\nobject a {{ value = @z.value }}"), "a=0 z[0]=0 z[1]=1"),
        ("object z { for_each = local.groups; value = each.key }\nobject a { value = @z.value }", "a=g z[g]=g z[h]=h"),
    ]);
    let project = project();
    project
        .edit("object a { for_each = var.name_set; value = @a.id }")
        .fail("plan", "Missing resource instance key")
        .omits("Replace");
    for repetition in ["count = 1", "for_each = local.groups"] {
        let root = format!("module \"m\" {{ source = \"./m\"; {repetition} }}\nobject a {{ value = module.m.out }}");
        project.edit_with_module(&root, "output \"out\" { value = \"o\" }").fix(".");
        assert_eq!(planned(&project), "a=o");
    }
}

#[test]
fn a_misspelt_name_is_shown_beside_the_real_ones() {
    let project = project();
    for (mistake, wrong, last) in [
        ("object z {}\nobject a { value = @z.nmae }", "nmae", "zone"),
        ("object z { count = 1 }\nobject a { count = 1; value = @z[count.index].nmae }", "nmae", "zone"),
        ("object a { for_each = var.teams; value = each.value.stie }", "stie", "roles"),
        ("object a { valeu = 1 }", "valeu", "zone"),
    ] {
        let errors = project.edit(mistake).fail("plan", last).stderr;
        let meant = errors.split_once("Did you mean \"").unwrap().1.split_once('"').unwrap().0;
        project.replace_in("main.tf", wrong, meant).succeed("plan");
    }
}

#[test]
fn a_hint_leaves_out_a_secret_that_is_written_in_the_block() {
    let project = project();
    project.edit("object a { secret = \"hush\"; password = \"hush\"; zone = sensitive(\"hush\"); value = var.names }");
    project.fail("plan", "secret   = (sensitive value)").omits("hush");
    project.run("plan -json").exits(1).says("for_each = toset(var.names)").omits("hush");
}

#[test]
fn a_prefix_in_the_name_of_a_variable_is_taken_off() {
    let project = Project::new("variable \"var.size\" { default = 1 }\noutput \"size\" { value = var.size }");
    let errors = project.run("plan").exits(1).stderr;
    let header = errors.split_once("hint: write ").unwrap().1.split_once(';').unwrap().0;
    project.replace_in("main.tf", "variable \"var.size\"", header).succeed("plan");
}

#[test]
fn a_repeated_key_is_a_warning_that_shows_no_secret() {
    let project = Project::new(&hcl(
        "variable \"open\" {}\nvariable \"closed\" { sensitive = true; default = {hush = 1, hush = 2} }\n\
         locals { k = 1; a = {(local.k) = 1, \"${local.k}\" = 2, (uuid()) = 3, (uuid()) = 4}; b = sensitive({hush = 1, hush = 2}) }",
    ));
    project.write("terraform.tfvars", "open = {na = 1, \"na\" = 2}\nclosed = {hush = 1,\nhush = 2}");
    let run = project.succeed("plan").omits("hush").says("\"na\" is also set at terraform.tfvars:1");
    let run = run.says("local.k is also set").says("The key at terraform.tfvars:3 is also set at terraform.tfvars:2");
    assert_eq!(run.stdout.matches("is also set").count(), 5, "{}", run.stdout);
    project.write("typed.tf", "variable \"typed\" { type = map(number) }");
    project.succeed("plan -var 'typed={flag = 1, flag = 2}'").says("\"flag\" is also set");
}

#[test]
fn fixes_suit_any_layout() {
    let project = project();
    let text = "\u{feff}resource \"test_object\" \"a\" {\n\tname = \"a\" # Kept.\n\tlist_block { key = var.names }\n}";
    project.write("main.tf", &text.replace('\n', "\r\n"));
    assert!(!project.fix(".").contains('\r'));
    assert_eq!(planned(&project), "a=x,y");

    project.edit("object a { list_block { key = var.names; inner { key = <<EOT\nt\nEOT\n} } }").fix(".");
    assert_eq!(planned(&project), "a=t\n,x,t\n,y");

    project.edit("");
    project.write("a.tf.json", r#"{"resource": {"test_object": {"a": {"name": "a", "for_each": "${var.users}"}}}}"#);
    project.fix(".");
    assert_eq!(planned(&project), "a[a1]= a[a2]=");
}

#[test]
fn an_error_in_many_instances_is_shown_once_with_the_count() {
    let project = project();
    let call = "module \"m\" { source = \"./m\"; count = 500; given = [] }";
    for (root, module) in [
        ("object a { count = 500; value = local.groups[count.index] }", ""),
        (call, "variable \"given\" {}\nlocals { first = var.given[0] }"),
        (call, "variable \"given\" {}\nobject a { for_each = var.given }"),
    ] {
        let errors = project.edit_with_module(root, module).fail("plan", "500 in all").stderr;
        assert_eq!(errors.matches("Error: ").count(), 1, "{errors}");
    }
}

#[test]
fn a_cycle_is_the_shortest_with_the_line_of_each_reference() {
    let project = Project::new(
        "locals {\n  a = local.b\n  b = local.c\n  c = [\n    local.a,\n    terraform_data.d.id,\n  ]\n}\n\
         resource \"terraform_data\" \"d\" {\n  triggers_replace = 1\n  input = local.c\n}\n",
    );
    let steps = "first:\n  local.c (main.tf:4) needs terraform_data.d, at main.tf:6\n  \
                 terraform_data.d (main.tf:9) needs local.c, at main.tf:11\n\n";
    project.fail("validate", steps);
}

#[test]
fn a_loop_argument_in_a_nested_block_becomes_dynamic() {
    check(&[
        ("object a { list_block { for_each = var.names; key = each.value } }", "a=x,y"),
        ("object a { list_block { key = each.key; for_each = local.groups } }", "a=g,h"),
        ("object a { list_block { count = 2; key = count.index } }", "a=0,1"),
        ("object a { list_block { inner { for_each = var.names; key = each.value } } }", "a=x,y"),
        (
            "object a { for_each = local.groups; list_block { for_each = each.value; key = \"${each.key}${each.value}\" } }",
            "a[g]=gx,gy a[h]=hz",
        ),
    ]);
    let project = project();
    project.edit("object a { list_block { for_each = var.names; secret = \"hush\" } }");
    project.fail("plan", "dynamic \"list_block\"").omits("hush");
}

#[test]
fn a_repeated_argument_in_a_nested_block_is_told_of_dynamic() {
    let project = project();
    project.edit("object a { list_block { secret = \"hush\"; key = 1; key = 2 } }");
    project.fail("validate", "dynamic \"list_block\"").complains("key = list_block.value").omits("hush");
    for elsewhere in ["value = 1; value = 2", "lifecycle { prevent_destroy = true; prevent_destroy = false }"] {
        project.edit(&format!("object a {{ {elsewhere} }}")).fail("validate", "remove one of the two").omits("dynamic");
    }
}

#[test]
fn a_table_is_offered_only_with_a_key_that_it_has() {
    let project = project();
    project.write("groups.tf", &hcl("locals { rg_dev_na = \"d\"; rg_tst_na = \"t\"; stages = { na = \"tst\" } }"));
    let looking_up = |name: &str| format!("object a {{ for_each = local.stages; value = local.\"{name}\" }}");
    for name in ["${each.key}_${each.value}", "rg_${each.key}_${each.value}", "${each.value}_${each.key}"] {
        let errors = project.edit(&looking_up(name)).fix(".");
        assert!(errors.contains("which is not declared"), "{errors}");
        assert_eq!(planned(&project), "a[na]=t", "{name}");
    }
    project.edit(&looking_up("rg_${each.key}_eu")).fail("plan", "gives local.rg_na_eu").omits("Replace line");

    // A variable may get another value than its default.
    project.write("stage.tf", "variable \"stage\" { default = \"\" }");
    project.write("terraform.tfvars", "stage = \"dev\"");
    project.edit(&looking_up("rg_${var.stage}_na")).fix(".");
    assert_eq!(planned(&project), "a[na]=d");
}
