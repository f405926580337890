use std::fs;
use std::process::Command;

use super::{APPLY, network, reading, repository, three_roots};
use crate::harness::Project;

fn git(project: &Project, line: &str) {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=a", "-c", "user.email=a@example.test"]).args(line.split(' '));
    assert!(command.current_dir(project.path("")).env("GIT_CONFIG_GLOBAL", "/dev/null").status().unwrap().success());
}

fn commit(project: &Project) {
    project.write(".gitignore", ".terraform/\n*.tfstate*\n");
    for line in ["init -q -b main", "add .", "commit -qm work"] {
        git(project, line);
    }
}

#[test]
fn a_root_is_affected_by_what_it_reads_and_by_nothing_else() {
    let looping = r#"
        locals { all = { for name in fileset("../data", "**/*.yaml") : name => file("../data/${name}") } }
        resource "terraform_data" "it" {
          for_each = toset(["x", "y"])
          input    = templatefile("${path.module}/${each.key}.tftpl", {})
        }"#;
    let project = repository(&[
        ("calls/main.tf", "module \"it\" {\nsource = \"../modules/outer\"\nname = \"note.txt\"\n}"),
        (
            "modules/outer/main.tf",
            "variable \"name\" {}\nmodule \"it\" { source = \"../inner\" }\nlocals { a = filemd5(\"${path.module}/${var.name}\") }",
        ),
        ("modules/outer/note.txt", ""),
        ("modules/inner/main.tf", ""),
        ("loops/main.tf", looping),
        ("loops/x.tftpl", ""),
        ("loops/y.tftpl", ""),
        ("data/deep/a.yaml", ""),
        (
            "zips/main.tf",
            "data \"archive_file\" \"it\" { source_dir = \"../src\" }\nresource \"a_b\" \"c\" { path = \"/\" }",
        ),
        ("links/main.tf", ""),
        ("common/providers.txt", ""),
        ("declared/main.tf", ""),
        ("oxisol.hcl", r#"root "declared" { var_files = ["../common/prod.tfvars"] }"#),
    ]);
    std::os::unix::fs::symlink("../common/providers.txt", project.path("links/providers.tf")).unwrap();
    commit(&project);
    assert_eq!(project.roots("-changed=HEAD"), "");
    for (file, affected) in [
        ("modules/inner/main.tf", "calls"),
        ("modules/inner/new.tf", "calls"),
        ("modules/inner/README.md", ""),
        ("modules/outer/note.txt", "calls"),
        ("loops/y.tftpl", "loops"),
        ("loops/z.tftpl", ""),
        ("data/new.yaml", "loops"),
        ("data/new.json", ""),
        ("src/deep/code.py", "zips"),
        ("common/providers.txt", "links"),
        ("common/prod.tfvars", "declared"),
        ("calls/a.auto.tfvars", "calls"),
        ("calls/unused.tfvars", ""),
        ("calls/.terraform.lock.hcl", "calls"),
        ("calls/tests/a.tftest.hcl", "calls"),
    ] {
        project.write(file, "# changed\n");
        assert_eq!(project.roots("-changed=HEAD"), affected, "{file}");
        git(&project, "stash -qu");
    }
    fs::remove_file(project.path("data/deep/a.yaml")).unwrap();
    assert_eq!(project.roots("-changed=HEAD"), "loops");
}

#[test]
fn a_path_that_cannot_be_known_makes_any_change_count() {
    let project = repository(&[
        ("computed/main.tf", "resource \"terraform_data\" \"a\" {}\nlocals { b = file(terraform_data.a.id) }"),
        ("nested/main.tf", "locals { a = templatefile(\"outer.tftpl\", { name = \"x\" }) }"),
        ("nested/outer.tftpl", "${file(name)}"),
        ("optional/main.tf", "variable \"a\" { default = null }\nlocals { b = var.a == null ? \"\" : file(var.a) }"),
    ]);
    commit(&project);
    assert_eq!(project.roots("-changed=HEAD"), "");
    project.write("README.md", "");
    assert_eq!(project.roots("-changed=HEAD"), "computed nested");
}

#[test]
fn a_branch_plans_its_own_changes_and_their_dependents() {
    let project = three_roots();
    project.succeed(APPLY);
    // A cycle among roots that have not changed stops nothing.
    project.write("one/main.tf", &reading("other"));
    project.write("other/main.tf", &reading("one"));
    commit(&project);
    project.succeed("plan -recursive -changed=main -detailed-exitcode").says("No root module is affected");

    git(&project, "checkout -qb topic");
    project.write("network/main.tf", &network(2));
    git(&project, "commit -qam network");
    git(&project, "checkout -q main");
    project.write("dns/main.tf", "");
    git(&project, "commit -qam dns");
    git(&project, "checkout -q topic");
    assert_eq!(project.roots("-changed=main"), "network app<network");
    project.succeed("-chdir=app roots -changed=main").says("affect 0 of 1");
    project.succeed("plan -recursive -changed=main").says("terraform_data.server must be replaced").omits("dns");

    // A root that is left out is read from its state.
    project.write("app/more.tf", r#"output "region" { value = local.network.region }"#);
    project.succeed("plan -recursive -changed=HEAD").says(r#"+ region = "north""#).omits("must be replaced");
    project.fail("roots -changed=absent", "Cannot find what has changed");
    project.fail("roots -changed=--output=x", "Cannot find what has changed");
    project.fail("plan -changed=main", "add -recursive");
}
