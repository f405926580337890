//! Destroy events, `on_failure` and `caller`.

use std::fs;
use std::path::PathBuf;

use crate::harness::{Project, wait_until};

/// The action `n` is named after the object that calls it.
const NOTIFY: &str = r#"action "test_notify" "n" { config { name = "for-${caller.id}" } }"#;

fn trigger(events: &str, rest: &str) -> String {
    format!("action_trigger {{ events = [{events}]; actions = [action.test_notify.n]; {rest} }}")
}

impl Project {
    /// The apply must end with `status`, and make the provider do this, actions included.
    #[track_caller]
    fn runs(&self, flags: &str, status: i32, expected: &str) -> &Self {
        let calls = || self.calls(&["invoke", "create", "update", "delete"]);
        let earlier = calls().len();
        self.run(&format!("apply -auto-approve -parallelism=1 {}", flags.replace('@', "test_object."))).exits(status);
        assert_eq!(calls()[earlier..].trim_start_matches(", "), expected);
        self
    }
}

#[test]
fn destroy_events_surround_every_kind_of_delete() {
    let both = trigger("before_destroy, after_destroy", "");
    let short =
        format!("variable \"n\" {{ default = 1 }}\n{NOTIFY}\nobject a {{ count = var.n; lifecycle {{ {both} }} }}");
    let project = Project::applied(&short);
    project.runs("-replace=@a[0]", 0, "invoke for-a-1, delete a, invoke for-a-1, create a");
    project.runs("-var n=0", 0, "invoke for-a-2, delete a, invoke for-a-2").apply();
    project.runs("-destroy -refresh=false", 0, "invoke for-a-3, delete a, invoke for-a-3").apply();

    let plan = project.saves("-destroy");
    assert_eq!(plan["action_invocations"][1]["lifecycle_action_trigger"]["action_trigger_event"], "AfterDestroy");
    project.succeed("show saved").says("before this change").says("for-a-4").says("2 to invoke");
    project.runs("saved", 0, "invoke for-a-4, delete a, invoke for-a-4");
}

#[test]
fn a_deposed_object_keeps_its_destroy_action_through_a_failure() {
    let before = trigger("before_destroy", "");
    let project =
        Project::applied(&format!("{NOTIFY}\nobject a {{ lifecycle {{ create_before_destroy = true; {before} }} }}"));
    project.provider().set_faults("for-a-1 invoke error");
    project.runs("-replace=@a", 1, "create a").provider().set_faults("");
    project.saves("");
    project.succeed("show saved").says("for-a-1");
    project.runs("saved", 0, "invoke for-a-1, delete a").is_settled();
}

#[test]
fn a_destroy_action_runs_again_after_a_crash_before_the_delete() {
    let project =
        Project::applied(&format!("{NOTIFY}\nobject a {{ lifecycle {{ {} }} }}", trigger("before_destroy", "")));
    project.crashes_in("-destroy", "invoke", "for-a-1").runs("-destroy", 0, "invoke for-a-1, delete a");
}

#[test]
fn what_a_destroy_action_refers_to_is_destroyed_after_it() {
    let project = Project::applied(&format!(
        r#"provider "test" {{ alias = "other"; label = "other" }}
           object a {{}}
           action "test_notify" "n" {{ provider = test.other; config {{ name = @a.id }} }}
           object z {{ lifecycle {{ {} }} }}"#,
        trigger("after_destroy", "")
    ));
    project.runs("-destroy -target=@z", 0, "delete z, invoke a-1 @other").apply();
    project.fail("plan -replace=test_object.a -replace=test_object.z", "must be known during the plan");
    project.runs("-destroy", 0, "delete z, invoke a-1 @other, delete a");
}

#[test]
fn no_destroy_action_runs_for_a_forgotten_object_or_a_module_that_is_gone() {
    let before = trigger("before_destroy", "");
    let project = Project::applied(&format!("{NOTIFY}\nobject a {{ lifecycle {{ destroy = false; {before} }} }}"));
    project.runs("-replace=@a", 0, "create a").runs("-destroy", 0, "");
    let root = "variable \"n\" { default = 1 }\nmodule \"m\" { source = \"./m\"; count = var.n }";
    project.edit_with_module(root, &format!("{NOTIFY}\nobject b {{ lifecycle {{ {before} }} }}")).apply();
    project.succeed("plan -var n=0").says("Destroy actions will not run");
}

#[test]
fn on_failure_halts_continues_or_taints() {
    for (on_failure, status, done, remains) in [
        ("", 1, "create a", "create b"),
        ("on_failure = halt", 1, "create a", "create b"),
        ("on_failure = continue", 0, "create a, create b", ""),
        ("on_failure = taint", 1, "create a", "replace a, create b"),
    ] {
        let after = trigger("after_create", on_failure);
        let project =
            Project::of(&format!("{NOTIFY}\nobject a {{ lifecycle {{ {after} }} }}\nobject b {{ value = @a.id }}"));
        project.saves("");
        project.write("test-provider/faults", "for-a-1 invoke error");
        project.runs("saved", status, done).plans("", remains);
    }
}

#[test]
fn caller_is_the_planned_object_before_a_change_and_the_new_one_after_it() {
    let project = Project::of(&format!(
        r#"action "test_notify" "n" {{ config {{ name = caller.value }} }}
           object base {{}}
           object a {{ count = 2; value = "${{@base.id}}/${{count.index}}"; lifecycle {{ {} }} }}"#,
        trigger("before_create, after_update", "condition = count.index == 1")
    ));
    project.apply();
    assert_eq!(project.calls(&["invoke"]), "invoke base-1/1");
    project.succeed("apply -auto-approve -replace=test_object.base");
    assert_eq!(project.calls(&["invoke"]), "invoke base-1/1, invoke base-2/1");
    project.edit("object a { value = caller.id }").fail("validate", "caller");
}

#[test]
fn an_action_may_refer_to_its_resource_and_to_what_depends_on_that() {
    let project = Project::of(&format!(
        r#"action "test_notify" "n" {{ config {{ name = @b.id }} }}
           object a {{ lifecycle {{ {} }} }}
           object b {{ value = @a.id }}"#,
        trigger("after_create, before_destroy", "")
    ));
    project.runs("", 0, "create a, create b, invoke b-1").runs("-destroy", 0, "delete b, invoke b-1, delete a");
}

#[test]
fn a_destroy_action_waits_for_the_round_that_has_its_delete() {
    let before = trigger("before_destroy", "");
    let first = format!("{NOTIFY}\nobject a {{ lifecycle {{ create_before_destroy = true; {before} }} }}");
    let project = Project::applied(&format!("{first}\nobject b {{ count = 1; value = @a.id }}"));
    project.edit(&format!("{first}\nobject b {{ count = @a.id == \"\" ? 0 : 1; value = @a.id }}"));
    assert!(project.saves("-allow-deferral -replace=@a").get("action_invocations").is_none());
    project.runs("-allow-deferral -replace=@a", 0, "create a, update b, invoke for-a-1, delete a");
}

#[test]
fn a_taint_survives_a_crash() {
    let after = trigger("after_create", "on_failure = taint");
    let project = Project::of(&format!(
        r#"action "test_notify" "n" {{ config {{ name = "n"; faults = ["invoke error"] }} }}
           object a {{ lifecycle {{ {after} }} }}
           object b {{ faults = ["create await go"] }}"#
    ));
    let mut apply = project.start("apply -auto-approve");
    // The object is recorded healthy first, so this is the record of the failure.
    let has_taint = |path: PathBuf| fs::read(path).is_ok_and(|it| String::from_utf8_lossy(&it).contains("tainted"));
    wait_until(|| fs::read_dir(project.path("")).unwrap().any(|entry| has_taint(entry.unwrap().path())));
    apply.kill().unwrap();
    apply.wait().unwrap();
    project.plans("", "replace a, create b");
}

#[test]
fn a_sensitive_attribute_of_the_caller_stays_hidden() {
    let action = r#"action "test_notify" "n" { config { name = caller.token } }"#;
    let project = Project::applied(&format!(
        "{action}\nobject a {{ lifecycle {{ {} }} }}",
        trigger("after_create, after_destroy", "")
    ));
    project.succeed("apply -auto-approve -replace=test_object.a").says("2 invoked").omits("token-of");
}

#[test]
fn invoke_runs_an_action_for_each_caller_or_for_the_target() {
    let lifecycle = format!("lifecycle {{ {} }}", trigger("after_update", ""));
    let project = Project::of(&format!(
        "{NOTIFY}\nobject a {{ {lifecycle} }}\nobject b {{ count = 1; {lifecycle} }}\nobject c {{}}"
    ));
    project.fail("plan -invoke=action.test_notify.n", "The action has no caller");
    project.apply();
    project.runs("-invoke=action.test_notify.n", 0, "invoke for-a-1, invoke for-b-1");
    project.saves("-invoke=action.test_notify.n -target=@b[0]");
    project.succeed("show saved").says("its caller is test_object.b[0]");
    project.runs("saved", 0, "invoke for-b-1");
    project.fail("plan -invoke=action.test_notify.n -target=test_object.c", "The action has no caller");
}
