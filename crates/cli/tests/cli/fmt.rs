use crate::harness::Project;

#[test]
fn only_the_asked_for_files_are_rewritten() {
    let project = Project::empty();
    let names = ["a.tf", "b.tfvars", "other.hcl", ".hidden.tf", "sub/c.tftest.hcl"];
    for name in &names {
        project.write(name, "a=1\n");
    }
    project.run("fmt -check").exits(3).prints("a.tf\nb.tfvars\n");
    project.succeed("fmt -write=false -recursive ./sub").prints("sub/c.tftest.hcl\n");
    project.succeed("fmt -write=false -list=false a.tf").prints("a = 1\n");
    project.succeed("fmt -diff -list=false a.tf").prints("--- old/a.tf\n+++ new/a.tf\n@@ -1 +1 @@\n-a=1\n+a = 1\n");
    project.succeed("fmt").prints("b.tfvars\n");
    assert_eq!(names.map(|name| project.read(name) == "a = 1\n"), [true, true, false, false, false]);
    project.run("fmt other.hcl").exits(2).complains("Cannot format this kind of file");
    project.run("fmt absent").exits(2);
}

#[test]
fn a_broken_file_among_many_is_left_alone() {
    let project = Project::new("a = {\n");
    let names: Vec<_> = (10..50).map(|number| format!("{number}.tf\n")).collect();
    for name in &names {
        project.write(name.trim(), "a=1");
    }
    project.run("fmt").exits(2).prints(&names.concat()).complains("main.tf");
    assert_eq!((project.read("main.tf"), project.read("49.tf")), ("a = {\n".into(), "a = 1".into()));
}

#[test]
fn the_input_is_formatted_to_the_output() {
    let project = Project::empty();
    project.run_with_input("fmt -", "a=1\n").exits(0).prints("a = 1\n");
    project.run_with_input("fmt -check -", "a=1\n").exits(3).prints("");
}
