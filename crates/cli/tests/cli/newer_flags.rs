//! Flags that Terraform 1.16 and 1.17 and OpenTofu 1.12 and 1.13 added, and the experiments that Oxisol refuses.

use crate::harness::Project;

#[test]
fn the_graph_can_be_written_for_mermaid() {
    let project = Project::new(
        "resource \"terraform_data\" \"end\" {}\nmodule \"m\" {\nsource = \"./m\"\nid = terraform_data.end.id\n}",
    );
    project.write("m/main.tf", "variable \"id\" {}\nresource \"terraform_data\" \"b\" { input = var.id }");
    project.succeed("graph -format=mermaid").prints(
        "flowchart LR\n  n0[\"terraform_data.end\"]\n  subgraph m1[\"module.m\"]\n    n1[\"terraform_data.b\"]\n  end\n  \
         n1 --> n0\n",
    );
    project.write("provider.tf", "provider \"terraform\" {}");
    project.succeed("graph -type=plan -format=mermaid").says("[#quot;terraform.io/builtin/terraform#quot;]");
    project.succeed("graph -format=dot").prints(&project.succeed("graph").stdout);
    project.fail("graph -format=png", "dot, mermaid");
}

#[test]
fn experiments_and_policies_are_refused_by_name() {
    let project = Project::new("");
    for command in ["plan", "apply", "query"] {
        project.fail(&format!("{command} -policies=rules"), "Terraform Policy");
    }
    for command in ["validate", "plan", "apply", "refresh"] {
        project.fail(&format!("{command} -lint=all"), "experimental linter");
    }
    project.fail("test cleanup -repair", "does not have `test cleanup`");
    project.succeed("test -help").omits("Commands:");
    for (text, name) in [
        ("test { skip_cleanup = true }", "experimental skip_cleanup"),
        ("run \"a\" { skip_cleanup = true }", "experimental skip_cleanup"),
        ("run \"a\" {\nbackend \"local\" {}\n}", "experimental backend block"),
    ] {
        project.write("a.tftest.hcl", text);
        project.fail("test", name);
    }
    project.run_with_input("console", "symbols::lib::f()").exits(1).complains("symbol libraries");
}

#[test]
fn deprecation_warnings_can_be_limited_to_local_modules_or_turned_off() {
    let project = Project::empty();
    for (folder, name) in [("near", "near"), ("../far", "far")] {
        let text = format!(
            "variable \"v\" {{ deprecated = \"{name} variable\" }}\n\
             output \"o\" {{\nvalue = 1\ndeprecated = \"{name} output\"\n}}"
        );
        project.write(&format!("{folder}/main.tf"), &text);
    }
    let far = project.path("../far").canonicalize().unwrap();
    let calls =
        format!("module \"near\" {{\nsource = \"./near\"\nv = 1\n}}\nmodule \"far\" {{\nsource = {far:?}\nv = 1\n}}\n");
    let uses = "resource \"terraform_data\" \"a\" { input = [module.near.o, module.far.o, { same = 1, same = 2 }] }";
    project.write("main.tf", &(calls + uses));
    project.write("a.tftest.hcl", "run \"a\" { command = plan }");
    project.succeed("init");
    for command in ["plan -consolidate-warnings=false", "plan -json", "validate -json"] {
        let run = |level: &str| project.succeed(&format!("{command} -deprecation=module:{level}"));
        run("all").says("near variable").says("near output").says("far variable").says("far output");
        run("local").says("near variable").says("near output").omits("far variable").omits("far output");
        run("none").omits("near variable").omits("near output").omits("far ").says("Repeated key");
    }
    project.succeed("test -json").says("near output");
    project.succeed("test -json -deprecation=module:none").omits("near output").omits("near variable");
    project.succeed("test -deprecation=module:none").omits("near output").omits("near variable");
    project.fail("plan -deprecation=none", "module:all, module:local, module:none");
}
