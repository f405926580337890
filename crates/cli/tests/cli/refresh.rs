//! When a plan reads which objects, and how many at once. The provider's `await` fault orders the calls, so no test
//! depends on speed.

use std::fs;
use std::process::Child;

use crate::harness::{Project, Run, wait_until};

const CHAIN: &str = r#"
variable "release" { default = "1" }
resource "test_object" "vpc" { name = "vpc" }
resource "test_object" "subnet" {
  name  = "subnet"
  value = "${test_object.vpc.id}-${var.release}"
}
resource "test_object" "server" {
  name  = "server"
  value = test_object.subnet.id
}
"#;

fn applied(configuration: &str) -> Project {
    let project = Project::with_provider(configuration);
    project.apply();
    forget_calls(&project);
    project
}

fn forget_calls(project: &Project) {
    fs::remove_file(project.path("test-provider/log")).unwrap();
}

fn has_logged(project: &Project, line: &str) -> bool {
    project.provider().log().iter().any(|logged| logged == line)
}

/// The names of the objects that were read since the last call, sorted.
fn take_reads(project: &Project) -> Vec<String> {
    let log = project.provider().log();
    let mut names: Vec<_> = log.iter().filter_map(|line| line.strip_prefix("begin read ")).map(String::from).collect();
    names.sort();
    forget_calls(project);
    names
}

fn most_reads_at_once(project: &Project) -> usize {
    let mut in_flight = 0;
    let mut most = 0;
    for line in project.provider().log() {
        if line.starts_with("begin read ") {
            in_flight += 1;
            most = most.max(in_flight);
        } else if line.starts_with("end read ") {
            in_flight -= 1;
        }
    }
    most
}

#[test]
fn an_object_is_read_before_the_resources_that_it_refers_to() {
    let project = applied(CHAIN);
    project.provider().set_faults("vpc read await go");
    let plan = project.start("plan");
    wait_until(|| has_logged(&project, "end read server"));
    project.write("test-provider/go", "");
    Run::of(plan).exits(0).says("No changes.");
    assert_eq!(take_reads(&project), ["server", "subnet", "vpc"]);
}

#[test]
fn a_read_waits_for_the_data_sources_and_ephemeral_resources_before_it() {
    let project = applied(
        r#"
        resource "test_object" "free" { name = "free" }
        data "test_lookup" "file" { name = "file" }
        ephemeral "test_lease" "tunnel" { name = "tunnel" }
        resource "test_object" "near" {
          name       = "near"
          depends_on = [data.test_lookup.file]
        }
        resource "test_object" "far" {
          name       = "far"
          value      = test_object.near.id
          depends_on = [ephemeral.test_lease.tunnel]
        }
        resource "test_object" "farther" {
          name  = "farther"
          value = test_object.far.id
        }
        "#,
    );
    project.provider().set_faults("file lookup await file\ntunnel open await tunnel");
    let plan = project.start("plan");
    wait_until(|| has_logged(&project, "end plan free"));
    assert!(!has_logged(&project, "begin read near"));
    project.write("test-provider/file", "");
    wait_until(|| has_logged(&project, "end plan near"));
    assert!(!has_logged(&project, "begin read far") && !has_logged(&project, "begin read farther"));
    project.write("test-provider/tunnel", "");
    Run::of(plan).exits(0).says("No changes.");
}

#[test]
fn only_what_the_plan_covers_is_read() {
    let project = applied(CHAIN);
    for (flags, expected) in [
        ("-target=test_object.subnet", &["subnet", "vpc"][..]),
        ("-exclude=test_object.subnet", &["vpc"]),
        ("-refresh=false", &[]),
        ("-destroy", &["server", "subnet", "vpc"]),
    ] {
        project.succeed(&format!("plan {flags}"));
        assert_eq!(take_reads(&project), expected, "{flags}");
    }
}

#[test]
fn a_deferred_object_is_not_read() {
    let project = applied(
        r#"
        resource "test_object" "source" { name = "source" }
        resource "test_object" "each" {
          for_each = toset(["source-1"])
          name     = "each"
        }
        "#,
    );
    project.write("main.tf", &project.read("main.tf").replace("\"source-1\"", "test_object.source.id"));
    project.succeed("plan -allow-deferral -replace=test_object.source");
    assert_eq!(take_reads(&project), ["source"]);
}

#[test]
fn a_block_that_the_plan_never_reaches_adds_no_error() {
    let project = applied(CHAIN);
    project.provider().set_faults("vpc read await go\nvpc read error\nserver read error");
    let plan = project.start("plan");
    wait_until(|| has_logged(&project, "fail read server"));
    project.write("test-provider/go", "");
    Run::of(plan).exits(1).complains("During read vpc").omits("During read server");
}

#[test]
fn the_output_of_a_crash_is_shown_though_its_block_is_never_reached() {
    let project = applied(CHAIN);
    project.provider().set_faults("vpc read hang\nserver read crash");
    project.fail("plan", "panic: injected crash in read server");
}

/// Ten objects, and fifteen more that wait for a data source.
const TWO_WAVES: &str = r#"
resource "test_object" "early" {
  count = 10
  name  = "early${count.index}"
}
data "test_lookup" "gate" {
  name       = "gate"
  depends_on = [test_object.early]
}
resource "test_object" "late" {
  count      = 15
  name       = "late${count.index}"
  depends_on = [data.test_lookup.gate]
}
"#;

/// Lets the first wave of [`TWO_WAVES`] through together. Returns once all of the second is in flight, which waits for
/// the file `go`.
fn start_second_wave(project: &Project, more_faults: &str) -> Child {
    let early = (0..10).map(|index| format!("early{index} read await first\n"));
    let late = (0..15).map(|index| format!("late{index} read await go\n"));
    project.provider().set_faults(&(early.chain(late).collect::<String>() + more_faults));
    let plan = project.start("plan");
    wait_until(|| (0..10).all(|index| has_logged(project, &format!("begin read early{index}"))));
    project.write("test-provider/first", "");
    wait_until(|| (0..15).all(|index| has_logged(project, &format!("begin read late{index}"))));
    plan
}

#[test]
fn refreshes_go_above_10_unless_parallelism_is_given() {
    let project = applied(TWO_WAVES);
    let plan = start_second_wave(&project, "");
    project.write("test-provider/go", "");
    Run::of(plan).exits(0).says("No changes.");

    forget_calls(&project);
    project.provider().set_faults("* read delay 20");
    project.succeed("plan -parallelism=10");
    assert!(most_reads_at_once(&project) <= 10);
}

#[test]
fn an_error_above_10_is_believed_only_if_it_comes_again() {
    let project = applied(TWO_WAVES);
    fs::remove_file(project.provider().object_path("late12-1")).unwrap();
    let plan = start_second_wave(&project, "late13 read error\nlate14 read error");
    project.provider().set_faults("late14 read error");
    project.write("test-provider/go", "");

    let run = Run::of(plan).exits(1).says("test_object.late[12] will be created").omits("During read late13");
    assert_eq!(run.stderr.matches("During read late14").count(), 1);
    assert_eq!(run.stdout.matches("test_object.late[14]: Refreshing").count(), 1);
    assert!(take_reads(&project).iter().filter(|name| *name == "late12").count() > 1);
}

#[test]
fn minimal_refresh_reads_only_what_would_change() {
    let project = applied(CHAIN);
    fs::remove_file(project.provider().object_path("vpc-1")).unwrap();
    project.succeed("plan -minimal-refresh").says("No changes.").says("may miss");
    assert!(take_reads(&project).is_empty());

    project.succeed("plan -minimal-refresh -var release=2").says("0 to add, 1 to change, 0 to destroy");
    assert_eq!(take_reads(&project), ["subnet"]);
    project.succeed("plan -minimal-refresh -replace=test_object.server").says("1 to add, 0 to change, 1 to destroy");
    assert_eq!(take_reads(&project), ["server"]);

    // The second plan starts from what the refresh found.
    fs::remove_file(project.provider().object_path("subnet-1")).unwrap();
    project.succeed("plan -minimal-refresh -var release=2 -out=saved").says("1 to add, 1 to change, 0 to destroy");
    assert_eq!(take_reads(&project), ["server", "subnet"]);
    project.succeed("show saved").complains("may miss");
    project.succeed("show -markdown saved").says("may miss");
}

#[test]
fn minimal_refresh_reads_nothing_that_is_to_be_destroyed() {
    let project = applied(CHAIN);
    project.succeed("plan -destroy -minimal-refresh").says("3 to destroy");
    project.write("main.tf", "resource \"test_object\" \"vpc\" { name = \"vpc\" }");
    project.succeed("apply -auto-approve -minimal-refresh").says("2 destroyed");
    assert!(take_reads(&project).is_empty());
    for other in ["plan -refresh=false", "apply -refresh-only", "refresh"] {
        project.fail(&format!("{other} -minimal-refresh"), "-minimal-refresh");
    }
}

#[test]
fn minimal_refresh_reads_an_object_of_an_older_schema() {
    let project = applied("resource \"test_object\" \"vpc\" { name = \"vpc\" }");
    let mut state = project.state();
    let instance = &mut state["resources"][0]["instances"][0];
    instance["schema_version"] = 0.into();
    let attributes = instance["attributes"].as_object_mut().unwrap();
    let value = attributes.remove("value").unwrap();
    attributes.insert("text".into(), value);
    project.write("terraform.tfstate", &state.to_string());
    project.succeed("plan -minimal-refresh").says("No changes.");
    assert_eq!(take_reads(&project), ["vpc"]);
}

#[test]
fn an_apply_starts_the_longest_chain_first() {
    let alarms = "resource \"test_object\" \"alarm\" {\ncount = 3\nname = \"alarm${count.index}\"\n}";
    let project = Project::with_provider(&format!("{alarms}\n{CHAIN}"));
    project.succeed("apply -auto-approve -parallelism=1");
    let changes = project.provider().changes();
    // The next link is ready only once the one before is on disk, so an alarm may come between them.
    assert_eq!(changes[0], "create vpc");
    assert_eq!(changes.len(), 6);
}

#[test]
fn timings_say_where_the_time_went() {
    let project = Project::with_provider(CHAIN);
    let apply = project.succeed("apply -auto-approve -timings").omits("Refreshing state test_object");
    let path = apply.stderr.split_once("Critical path of the apply").unwrap().1;
    let steps: Vec<_> = path.lines().filter_map(|line| line.split_once("test_object.")).map(|(_, name)| name).collect();
    assert_eq!(steps, ["vpc", "subnet", "server"]);

    let plan =
        project.succeed("plan -timings -json").complains("hashicorp/test").complains("Critical path of the plan");
    assert!(!plan.messages().is_empty());
    let refreshes = plan.stderr.lines().find(|line| line.ends_with("Refreshing state test_object")).unwrap();
    assert_eq!(refreshes.split_whitespace().next(), Some("3"));

    project.provider().set_faults("subnet read error");
    project.fail("plan -timings", "Timings:");
    project.provider().set_faults("");
    project.succeed("plan").omits("Timings:");
}
