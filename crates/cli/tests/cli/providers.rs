//! What passes between the engine and provider processes.

use nix::sys::signal::kill;
use nix::unistd::Pid;
use oxisol_test_provider::Protocol;
use serde_json::json;

use crate::harness::{Project, Run, wait_until};
use crate::story::PROTOCOLS;

#[test]
fn every_nesting_mode_keeps_computed_values_and_secrets() {
    let blocks = r#"single_block { key = var.v; secret = "hush" }; group_block { key = 1 }; list_block { secret = "hush"; inner { key = 1 } }; set_block { key = 1 }; set_block { key = var.v }; map_block "k" { key = 1 }"#;
    let objects = r#"single_object = { secret = "hush" }; list_objects = [{ secret = "hush" }]; set_objects = [{ key = 1 }, { key = var.v }]; map_objects = { k = { key = 1 } }"#;
    for (protocol, body) in [(Protocol::V5, blocks), (Protocol::V6, blocks), (Protocol::V6, objects)] {
        let project = Project::speaking(protocol, &format!("variable \"v\" {{ default = 2 }}\nobject a {{ {body} }}"));
        project.apply().omits("hush");
        project.is_settled().does("-var v=3", "update a").succeed("show").says("\"computed\"").omits("hush");
        project.edit("object a {}").apply().omits("hush");
        let attributes = &project.is_settled().stored("a")["attributes"];
        let empty = ["single_block", "group_block", "list_block", "set_block", "map_block"].map(|it| &attributes[it]);
        assert_eq!(json!(empty), json!([null, { "id": "computed", "key": null }, [], [], {}]));
    }
}

#[test]
fn a_write_only_argument_reaches_the_provider_and_nothing_else() {
    for protocol in PROTOCOLS {
        let project = Project::speaking(
            protocol,
            r#"variable "p" { ephemeral = true }
               variable "n" { default = 1 }
               object a { password = var.p; password_version = var.n; list_block { password = var.p } }"#,
        );
        project.succeed("plan -var p=first -out=saved").omits("first");
        project.succeed("show -json saved").omits("first");
        project.fail("apply saved", "var.p");
        project.succeed("apply -var p=second saved").omits("second");
        assert_eq!(project.does("-var p=third", "").provider().password("a-1").unwrap(), "second");
        assert_eq!(project.does("-var p=third -var n=2", "update a").provider().password("a-1").unwrap(), "third");
        project.succeed("state pull").omits("third");
    }
}

#[test]
fn old_objects_and_identities_are_upgraded_and_newer_ones_refused() {
    for protocol in PROTOCOLS {
        let project = Project::speaking(protocol, "object a { value = \"v\" }");
        let mut state = project.does("", "create a").state();
        let current = state["resources"][0]["instances"][0].clone();
        let old = &mut state["resources"][0]["instances"][0];
        (old["schema_version"], old["identity_schema_version"]) = (json!(0), json!(0));
        (old["attributes"]["text"], old["identity"]) = (old["attributes"]["value"].take(), json!({ "key": "a-1" }));
        project.write("terraform.tfstate", &state.to_string());
        assert_eq!(project.does("-refresh=false", "").stored("a"), current);

        state["resources"][0]["instances"][0]["schema_version"] = json!(2);
        project.write("terraform.tfstate", &state.to_string());
        project.fail("plan", "newer provider");
    }
}

#[test]
fn a_lease_is_renewed_while_it_is_needed_and_then_closed() {
    for protocol in PROTOCOLS {
        let project = Project::speaking(
            protocol,
            r#"ephemeral "test_lease" "l" { name = "l"; renew_after_milliseconds = 20 }
               object a { password = ephemeral.test_lease.l.token; faults = ["create await go"] }"#,
        );
        let child = project.start("apply -auto-approve");
        let is_renewed =
            || project.provider().log().iter().skip_while(|it| *it != "begin create a").any(|it| it == "end renew l");
        wait_until(is_renewed);
        project.write("test-provider/go", "");
        Run::of(child).exits(0).omits("lease-of-l");
        assert_eq!(project.calls(&["open", "create", "close"]), "open l, close l, open l, create a, close l");
        assert_eq!(project.provider().password("a-1").unwrap(), "lease-of-l");
        project.succeed("state pull").omits("lease-of-l");
    }
}

#[test]
fn a_lease_configures_a_provider_for_its_deletes_too() {
    let project = Project::applied(
        r#"ephemeral "test_lease" "l" { name = "l" }
           provider "test" { alias = "leased"; label = ephemeral.test_lease.l.token }
           object a { provider = test.leased }"#,
    );
    project.does("-destroy", "delete a @lease-of-l");
}

#[test]
fn a_provider_that_is_configured_from_an_object_goes_before_it() {
    let project = Project::of(
        "object a {}\nprovider \"test\" { alias = \"on\"; label = @a.id }\nobject b { provider = test.on }",
    );
    project.does("", "create a, create b @a-1").does("-destroy", "delete b @a-1, delete a");
}

#[test]
fn modules_inherit_providers_or_are_given_them() {
    let project = Project::of("object z {}");
    let root = r#"provider "test" { label = "default" }
                  provider "test" { alias = "other"; label = "other" }
                  module "inherits" { source = "./m" }
                  module "given" { source = "./m"; providers = { test = test.other }; depends_on = [module.inherits] }"#;
    project.edit_with_module(root, "terraform { required_providers { test = {} } }\nobject a {}");
    project.does("", "create a @default, create a @other");
    project.edit("").fail("plan", "Provider configuration not present");
}

#[test]
fn functions_are_called_and_their_errors_shown() {
    for protocol in PROTOCOLS {
        let calling =
            |call| format!("terraform {{ required_providers {{ test = {{}} }} }}\noutput \"o\" {{ value = {call} }}");
        let project =
            Project::speaking(protocol, &calling(r#"provider::test::join("-", provider::test::repeat("a", 2), 1)"#));
        project.apply().says("o = \"aa-1\"");
        project.edit(&calling(r#"provider::test::repeat("a", -1)"#)).fail("plan", "whole number from 0");
        project.edit(&calling(r#"provider::test::repeet("a", 1)"#)).fail("plan", "\"repeat\"");
    }
}

#[test]
fn provider_meta_goes_with_each_call() {
    for protocol in PROTOCOLS {
        let with_meta =
            |name| format!("terraform {{ provider_meta \"test\" {{ {name} = \"hello\" }} }}\nobject a {{}}");
        let project = Project::speaking(protocol, &with_meta("note"));
        project.does("", "create a").does("-destroy", "delete a");
        assert_eq!(project.calls(&["note"]), "note hello, note hello");
        project.edit(&with_meta("notes")).fail("validate", "\"note\"");
    }
}

#[test]
fn wrong_answers_are_refused_except_from_the_legacy_sdk() {
    for protocol in PROTOCOLS {
        for (operation, fault, error, objects) in [
            ("plan", "inconsistent", "invalid plan", ""),
            ("create", "inconsistent", "inconsistent result after apply", "test_object.a"),
        ] {
            let project = Project::speaking(protocol, "object a { value = \"v\" }");
            project.provider().set_faults(&format!("a {operation} {fault}"));
            project.fail("apply -auto-approve", error);
            assert_eq!(project.run("state list").stdout.trim(), objects);
            project.provider().set_faults(&format!("a {operation} {fault}\na {operation} legacy"));
            project.apply();
        }
        let project = Project::speaking(protocol, "object a {}");
        for (fault, error) in [("a plan unstable", "inconsistent final plan"), ("a plan defer", "defer")] {
            project.provider().set_faults(fault);
            project.fail("apply -auto-approve", error);
        }
        assert!(project.provider().objects().is_empty());
    }
}

#[test]
fn a_crash_shows_the_providers_last_words_and_loses_nothing() {
    for protocol in PROTOCOLS {
        let project = Project::speaking(protocol, "object a {}\nobject b { value = @a.id }");
        for fault in ["provider configure crash", "b plan crash", "b create crash", "a read crash"] {
            project.provider().set_faults(fault);
            project.fail("apply -auto-approve", "panic: injected crash");
        }
        project.provider().set_faults("a delete crash");
        project.fail("destroy -auto-approve", "panic: injected crash");
        assert_eq!(project.addresses(), "test_object.a");
    }
}

#[test]
fn no_provider_outlives_the_engine() {
    let project = Project::of(
        r#"data "test_lookup" "p" { name = "p"; depends_on = [@a] }
           object a {}
           named b { name = data.test_lookup.p.process_id; faults = ["create await go"] }"#,
    );
    let process = || {
        let log = project.provider().log();
        log.iter().rev().find_map(|line| line.strip_prefix("begin create ")?.parse().ok()).map(Pid::from_raw)
    };
    // Where nothing reaps orphans, an ended process stays listed as a zombie.
    let has_ended = |id: Pid| {
        kill(id, None).is_err()
            || std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|it| it.contains(") Z"))
    };
    let mut child = project.start("apply -auto-approve");
    wait_until(|| process().is_some());
    child.kill().and_then(|()| child.wait()).unwrap();
    wait_until(|| has_ended(process().unwrap()));

    project.write("test-provider/go", "");
    project.succeed("apply -auto-approve -replace=test_object.a");
    wait_until(|| has_ended(process().unwrap()));
}

#[test]
fn parallelism_bounds_the_reads_and_plans_in_progress() {
    let project = Project::with_provider("resource \"test_object\" \"a\" {\ncount = 12\nname = \"a${count.index}\"\n}");
    project.apply();
    project.provider().set_faults("* validate delay 5\n* read delay 20\n* plan delay 20");
    for (parallelism, calls) in [(3, &["read", "plan"][..]), (1, &["read", "plan", "validate"])] {
        let earlier = project.provider().log().len();
        project.succeed(&format!("plan -parallelism={parallelism}"));
        let mut running = 0;
        let mut most = 0;
        let mut begun = 0;
        for line in &project.provider().log()[earlier..] {
            match line.split(' ').collect::<Vec<_>>()[..] {
                ["begin", call, ..] if calls.contains(&call) => (running, begun) = (running + 1, begun + 1),
                ["end", call, ..] if calls.contains(&call) => running -= 1,
                _ => {}
            }
            most = most.max(running);
        }
        assert!(begun >= 24 && most <= parallelism, "{begun} calls, {most} at once");
    }
}

#[test]
fn a_renewal_that_warns_or_fails_is_reported() {
    for (fault, status) in [("warning", 0), ("error", 1)] {
        let project = Project::of(
            r#"ephemeral "test_lease" "l" { name = "l"; renew_after_milliseconds = 20 }
               object a { password = ephemeral.test_lease.l.token; faults = ["create await go"] }"#,
        );
        let child = project.start("apply -auto-approve");
        wait_until(|| project.provider().log().iter().any(|it| it == "begin create a"));
        project.provider().set_faults(&format!("l renew {fault}"));
        // One renewal may have read the faults already. A warning is seen once the next but one has begun.
        let renewals = || project.provider().log().iter().filter(|it| *it == "begin renew l").count();
        let earlier = renewals();
        let has_failed = || project.provider().log().contains(&"fail renew l".into());
        wait_until(|| has_failed() || renewals() > earlier + 2);
        project.write("test-provider/go", "");
        let run = Run::of(child).exits(status);
        assert!(format!("{}{}", run.stdout, run.stderr).contains(&format!("Injected {fault}")), "{run:?}");
    }
}

#[test]
fn the_second_plan_gets_the_private_data_of_the_first_on_protocol_6() {
    for (protocol, expected) in PROTOCOLS.into_iter().zip(["", r#"remember b"", remember b"planned""#]) {
        let project = Project::speaking(protocol, r#"object a { faults = ["plan remember"] }"#);
        project.saves("");
        project.does("saved", "create a");
        assert_eq!(project.calls(&["remember"]), expected);
    }
}

#[test]
fn a_provider_supplies_a_computed_block_where_the_configuration_has_none() {
    let mut project = Project::of("object a {}\noutput \"id\" { value = @a.computed_block[0].id }");
    project.set("OXISOL_TEST_BETA_BLOCK", "1");
    assert_eq!(project.saves("")["resource_changes"][0]["change"]["after_unknown"]["computed_block"], true);
    project.does("saved", "create a").is_settled().succeed("output -raw id").prints("computed");
    project.edit(r#"object a { computed_block { key = "mine" } }"#).does("", "update a").is_settled();
    project.edit("object a {}").does("", "update a").is_settled();
    assert!(project.stored("a")["attributes"]["computed_block"][0]["key"].is_null());
}
