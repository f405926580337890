use crate::harness::{Project, Run};

const NAMED: &str = "variable \"name\" { default = \"default\" }\noutput \"name\" { value = var.name }\n";

#[test]
fn flags_are_read_as_go_reads_them() {
    let project = Project::new(NAMED);
    project.write("file.tfvars", "name = \"file\"");
    for (flags, name) in [
        ("-var name=a", "a"),
        ("--var=name=a=b", "a=b"),
        ("-var name=-x -var=name=last", "last"),
        ("-var name=a -var-file file.tfvars", "file"),
        ("-var-file=file.tfvars -var name=a", "a"),
        ("-destroy -destroy=false -lock-timeout 1m30s -lock-timeout=0 -out=x -out= --", "default"),
    ] {
        project.succeed(&format!("plan {flags}")).says(&format!("name = \"{name}\""));
    }
    assert!(!project.path("x").exists());
}

#[test]
fn mistakes_are_named() {
    let project = Project::new(NAMED);
    for (line, error) in [
        ("paln", "Did you mean \"plan\"?"),
        ("state lst", "Did you mean \"list\"?"),
        ("plan -targt=a.b", "Did you mean -target?"),
        ("plan -var", "-var needs a value"),
        ("plan -lock=maybe", "-lock cannot be \"maybe\""),
        ("plan -lock-timeout=5", "such as 30s"),
        ("plan -parallelism=-1", "-parallelism cannot be"),
        ("plan extra", "no use for \"extra\""),
        ("output name -json", "put flags before"),
        ("state mv a.b", "also needs TO"),
        ("graph -type=other", "must be one of"),
        ("-json plan", "cannot come before the command"),
        ("-chdir plan", "-chdir=FOLDER"),
        ("-chdir=absent plan", "-chdir=absent"),
        ("login https://127.0.0.1", "Invalid hostname"),
        ("stacks init", "does not have `stacks`"),
    ] {
        project.fail(line, error);
    }
    project.fail("plan password=hunter2", "password=...").omits("hunter2");
}

#[test]
fn every_listed_command_has_help() {
    fn check(project: &Project, path: &str) {
        let help = project.succeed(&format!("{path} -help")).says("Usage: oxisol").omits(" --").omits("  .\n").stdout;
        for section in help.split("\n\n").filter(|section| section.lines().next().unwrap().ends_with("ommands:")) {
            for line in section.lines().skip(1) {
                check(project, &format!("{path} {}", line.split_whitespace().next().unwrap()));
            }
        }
    }
    let project = Project::empty();
    check(&project, "");
    project.succeed("-help plan").says("-refresh=false").says("-var=NAME=VALUE");
    project.succeed("help").says("Main commands");
    project.succeed("help state mv").says("Usage: oxisol state mv");
    project.run("").exits(127).says("Main commands");
    project.run("state").exits(1).says("replace-provider");
}

#[test]
fn the_environment_adds_flags_before_the_typed_ones() {
    let mut project = Project::new(NAMED);
    project.set("TF_CLI_ARGS_plan", "-var 'name=from env'");
    project.succeed("plan").says("\"from env\"");
    project.succeed("plan -var name=typed").says("\"typed\"");
    project.apply().says("\"default\"");
    project.set("TF_CLI_ARGS_state_list", "-absent");
    project.fail("state list", "no flag -absent");
    project.set("TF_CLI_ARGS", "'open");
    project.fail("output", "Invalid TF_CLI_ARGS");
}

#[test]
fn chdir_moves_all_but_path_cwd() {
    let project = Project::empty();
    project.write("inner/main.tf", "output \"at\" { value = trimprefix(abspath(path.root), path.cwd) }");
    project.succeed("-chdir=inner apply -auto-approve").says("at = \"/inner\"");
    assert!(project.path("inner/terraform.tfstate").exists());
}

#[test]
fn colour_yields_to_the_flag_and_the_environment() {
    let mut project = Project::new(NAMED);
    project.succeed("plan").omits("\x1b");
    project.set("CLICOLOR_FORCE", "1");
    project.apply().says("\x1b[");
    project.succeed("plan -no-color").omits("\x1b");
    project.fail("plan -no-color -absent", "no flag").omits("\x1b");
    project.fail("output absent -no-color", "not found").omits("\x1b");
    project.set("NO_COLOR", "1");
    project.succeed("plan").omits("\x1b");
}

#[test]
fn the_log_goes_to_its_file() {
    let mut project = Project::empty();
    project.set("TF_LOG", "info");
    project.succeed("version").complains("[INFO]");
    project.set("TF_LOG_PATH", "log");
    project.succeed("version").omits("[INFO]");
    assert!(project.read("log").contains("[INFO]"));
}

#[test]
fn a_closed_output_does_not_stop_an_apply() {
    let project = Project::new("resource \"terraform_data\" \"a\" {}");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let run = Run::of(project.command("apply -auto-approve").stdout(writer).spawn().unwrap()).exits(0);
    assert_eq!((run.stderr.as_str(), project.addresses().as_str()), ("", "terraform_data.a"));
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_stored_is_a_failure() {
    let project = Project::new(NAMED);
    project.apply();
    for line in ["state pull", "output -json", "plan -json"] {
        let full = std::fs::File::create("/dev/full").unwrap();
        Run::of(project.command(line).stdout(full).spawn().unwrap()).exits(1).complains("Cannot write the output");
    }
}
