use crate::{attempt, places};

/// Each case, and the one diagnostic that it gives.
#[rustfmt::skip]
const CASES: &[(&str, &str)] = &[
    ("resorce \"a\" \"b\" {}", "error main.tf:1 Unsupported block type"),
    ("resource \"a\" \"b\" {}\n-- z.tf.json --\n{\"resource\": {\"a\":\n{\"b\": {}}}}", "error z.tf.json:2 Duplicate resource \"a\" configuration"),
    ("locals { a = 1 }\nlocals { a = 2 }", "error main.tf:2 Duplicate local value definition"),
    ("provider \"a\" {}\nprovider \"a\" { alias = \"x\" }\nprovider \"a\" {}", "error main.tf:3 Duplicate provider configuration"),
    ("locals {\na = {\nk = 1\n\"k\" = 2\n}\n}", "warning main.tf:4 Repeated key"),
    ("variable \"count\" {}", "error main.tf:1 Invalid variable name"),
    ("variable \"a\" {\ntype = number\ndefault = \"x\"\n}", "error main.tf:3 Invalid default value for variable"),
    ("variable \"a\" {\nnullable = false\ndefault = null\n}", "error main.tf:3 Invalid default value for variable"),
    ("variable \"a\" {\nconst = true\nsensitive = true\n}", "error main.tf:1 Const variable cannot be sensitive"),
    ("variable \"a\" { sensitive = \"maybe\" }", "error main.tf:1 Unsuitable value type"),
    ("variable \"a\" {\nvalidation {\ncondition = var.b\nerror_message = \"\"\n}\n}", "error main.tf:3 Invalid variable validation condition"),
    ("output \"a\" {\nvalue = 1\nprecondition {\ncondition = true\nerror_message = \"\"\n}\n}", "error main.tf:4 Invalid precondition expression"),
    ("check \"a\" {}", "error main.tf:1 Zero assert blocks"),
    ("resource \"a\" \"b\" {\ncount = 1\nfor_each = {}\n}", "error main.tf:3 Invalid combination of \"count\" and \"for_each\""),
    ("resource \"a\" \"b\" {\ncount = 1\nlifecycle { enabled = true }\n}", "error main.tf:2 Invalid combination of \"count\" and \"enabled\""),
    ("resource \"a\" \"b\" {\nlifecycle {}\nlifecycle {}\n}", "error main.tf:3 Duplicate lifecycle block"),
    ("resource \"a\" \"b\" { depends_on = [\"a.c\"] }", "warning main.tf:1 Quoted references are deprecated"),
    ("resource \"a\" \"b\" { depends_on = [a.c[count.index]] }", "error main.tf:1 Invalid expression"),
    ("resource \"a\" \"b\" {\nlifecycle { ignore_changes = [\"*\"] }\n}", "error main.tf:2 Invalid ignore_changes wildcard"),
    ("resource \"a\" \"b\" {\nlifecycle { replace_triggered_by = [var.x] }\n}", "error main.tf:2 Invalid replace_triggered_by expression"),
    ("resource \"a\" \"b\" {\nlifecycle { replace_triggered_by = [a.c[each.value]] }\n}", "error main.tf:2 Invalid replace_triggered_by expression"),
    ("data \"a\" \"b\" {\nlifecycle { prevent_destroy = true }\n}", "error main.tf:2 Invalid data resource lifecycle argument"),
    ("resource \"a\" \"b\" {\nprovisioner \"local_exec\" {}\n}", "error main.tf:2 Missing required provisioner plugin"),
    ("resource \"a\" \"b\" {\nconnection { host = var.h }\nprovisioner \"file\" { when = destroy }\n}", "error main.tf:2 Invalid reference from destroy provisioner"),
    ("resource \"a\" \"b\" {\nlifecycle {\naction_trigger {\nevents = [never]\nactions = [action.a.b]\n}\n}\n}", "error main.tf:4 Invalid \"event\" value never"),
    ("-- a.tfquery.hcl --\nlist \"a\" \"b\" {}", "error a.tfquery.hcl:1 Missing required argument"),
    ("moved {\nfrom = a.b\nto = module.c\n}", "error main.tf:1 Invalid \"moved\" addresses"),
    ("removed {\nfrom = a.b[0]\n}", "error main.tf:2 Resource instance keys not allowed"),
    ("removed {\nfrom = a.b\nprovisioner \"file\" {}\n}", "error main.tf:3 Invalid provisioner block"),
    ("import { to = a.b }", "error main.tf:1 Invalid import block"),
    ("import {\nto = data.a.b\nid = 1\n}", "error main.tf:2 Invalid import address"),
    ("import {\nto = a.b[0]\nid = 1\n}\nimport {\nto = a.b[0]\nid = 2\n}", "error main.tf:6 Duplicate import configuration for \"a.b[0]\""),
    ("resource \"a\" \"b\" {}\nimport {\nto = a.b\nid = 1\nprovider = a\n}", "error main.tf:5 Invalid import provider argument"),
    ("terraform { required_version = \">= 2\" }\nfuture {}", "error main.tf:1 Unsupported Terraform Core version"),
    ("terraform { required_version = \"new\" }", "error main.tf:1 Invalid version constraint"),
    ("terraform {\nbackend \"s3\" {}\ncloud {}\n}", "error main.tf:2 Conflicting 'cloud' and 'backend' configuration blocks are present"),
    ("terraform {\nrequired_providers {\na = { sorce = \"x/a\" }\n}\n}", "error main.tf:3 Invalid required_providers object"),
    ("terraform {\nrequired_providers {\nb = { source = \"hashicorp/a\" }\n}\n}\nresource \"a_x\" \"y\" {}", "warning main.tf:6 Duplicate required provider"),
    ("provider \"a\" { for_each = {} }", "error main.tf:1 Alias required when using \"for_each\""),
    ("provider \"a\" {\nalias = \"x\"\nfor_each = {}\n}\nresource \"a\" \"b\" { provider = a.x }", "error main.tf:5 Invalid resource provider configuration"),
    ("resource \"a\" \"b\" { provider = a.x }", "error main.tf:1 Provider configuration not present"),
    ("-- override.tf --\nresource \"a\" \"b\" {}", "error override.tf:1 Missing resource to override"),
    ("resource \"a\" \"b\" {}\n-- override.tf --\nresource \"a\" \"b\" { depends_on = [a.c] }", "error override.tf:1 Unsupported override"),
    ("resource \"a\" \"b\" {}\n-- override.tf --\nresource \"a\" \"b\" {\nlifecycle { replace_triggered_by = [a.c] }\n}", "warning override.tf:2 Ignored override"),
    ("module \"m\" { source = \"./m\" }", "error main.tf:1 Unreadable module directory"),
    ("module \"m\" { source = \"m\" }\n-- m/main.tf --", "error main.tf:1 Invalid module source"),
    ("module \"m\" { source = \"a/b/c\" }", "error main.tf:1 Module not installed"),
    ("module \"m\" {\nsource = \"./m\"\nversion = \"1\"\n}\n-- m/main.tf --", "error main.tf:2 Invalid registry module source address"),
    ("module \"m\" { source = \"./m\" }\n-- m/main.tf --\nmodule \"n\" { source = \"../\" }", "error m/main.tf:1 Module calls itself"),
    ("module \"m\" { source = \"./${path.module}\" }", "error main.tf:1 Too many modules"),
    ("module \"m\" { source = \"./m\" }\n-- m/main.tf --\nvariable \"a\" {}", "error main.tf:1 Missing required argument"),
    ("module \"m\" {\nsource = \"./m\"\nregoin = 1\n}\n-- m/main.tf --\nvariable \"region\" {}", "error main.tf:3 Unsupported argument"),
    ("module \"m\" { source = \"./m\" }\nmodule \"n\" { source = \"./m\" }\n-- m/main.tf --\nbad {}", "error m/main.tf:1 Unsupported block type"),
    ("resource \"a\" \"b\" {}\nmodule \"m\" { source = a.b.id }", "error main.tf:2 Invalid module source"),
    ("resource \"a\" \"b\" {}\nmodule \"m\" {\nsource = \"./m\"\nv = a.b.id\n}\n-- m/main.tf --\nvariable \"v\" { const = true }", "error main.tf:4 Value not known before the plan"),
    ("variable \"v\" {}\nmodule \"m\" { source = var.v }", "error main.tf:1 No value for required variable"),
    ("variable \"v\" {\nsensitive = true\ndefault = \"./m\"\n}\nmodule \"m\" { source = var.v }", "error main.tf:5 Invalid module source"),
    ("locals { a = local.a }\nmodule \"m\" { source = local.a }", "error main.tf:1 Cycle"),
    ("module \"m\" {\nsource = \"./m\"\ncount = 1\n}\n-- m/main.tf --\nprovider \"a\" { x = 1 }", "error main.tf:3 Module is incompatible with count, for_each, and depends_on"),
    ("module \"m\" {\nsource = \"./m\"\nproviders = { a = a }\n}\n-- m/main.tf --\nprovider \"a\" { x = 1 }", "error main.tf:3 Cannot override provider configuration"),
    ("module \"m\" {\nsource = \"./m\"\nproviders = { a = b }\n}\n-- m/main.tf --", "error main.tf:3 Provider type mismatch"),
    ("module \"m\" {\nsource = \"./m\"\nproviders = { a = a }\n}\n-- m/main.tf --", "warning main.tf:3 Reference to undefined provider"),
    ("module \"m\" { source = \"./m\" }\n-- m/main.tf --\nterraform {\nrequired_providers {\na = { configuration_aliases = [a.x] }\n}\n}", "error main.tf:1 Missing required provider configuration"),
];

#[test]
fn one_mistake_gives_one_diagnostic() {
    for (case, expected) in CASES {
        let loaded = attempt(case);
        assert_eq!(places(&loaded.diagnostics, &loaded.sources), [*expected], "{case}");
    }
}

#[test]
fn a_prefix_in_a_variable_name_shows_the_fix() {
    let hint = attempt("variable \"var.size\" {}").diagnostics[0].hint.clone().unwrap();
    assert!(hint.starts_with("write variable \"size\""), "{hint}");
}

#[test]
fn a_long_chain_of_constants_is_refused() {
    let chain: String = (0..300).map(|n| format!("l{n} = local.l{}\n", n + 1)).collect();
    let loaded = attempt(&format!("locals {{\n{chain}l300 = 1\n}}\nmodule \"m\" {{ source = local.l0 }}"));
    assert_eq!(loaded.diagnostics[0].summary, "Too many nested references");
}

#[test]
fn a_mistake_with_a_second_place_points_at_both() {
    for (case, places) in [
        ("variable \"a\" {}\nvariable \"a\" {}", "main.tf:2 main.tf:1"),
        ("locals { a = 1 }\n-- other.tf --\nlocals { a = 2 }", "other.tf:1 main.tf:1"),
        ("locals {\na = 1\na = 2\n}", "main.tf:3 main.tf:2"),
        ("locals { a = {\nk = 1\nk = 2\n} }", "main.tf:3 main.tf:2"),
        ("resource \"a\" \"b\" {\nlifecycle {}\nlifecycle {}\n}", "main.tf:3 main.tf:2"),
        ("resource \"a\" \"b\" {\ncount = 1\nfor_each = {}\n}", "main.tf:3 main.tf:2"),
        ("module \"m\" { source = \"./m\" }\n-- m/main.tf --\nvariable \"v\" {}", "main.tf:1 m/main.tf:1"),
    ] {
        let loaded = attempt(case);
        let [diagnostic] = &loaded.diagnostics[..] else { panic!("{case}: {}", loaded.diagnostics) };
        let spans = diagnostic.span.into_iter().chain(diagnostic.related.iter().map(|related| related.span));
        assert_eq!(spans.map(|span| loaded.sources.location(span)).collect::<Vec<_>>().join(" "), places, "{case}");
    }
}
