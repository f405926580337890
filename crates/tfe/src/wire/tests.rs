use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;

fn read<T: DeserializeOwned>(json: &Value) -> T {
    serde_json::from_str(&json.to_string()).unwrap()
}

#[test]
fn an_answer_may_add_omit_and_null_anything() {
    let run: Run = read(&json!({
        "id": "run-1",
        "type": "runs",
        "attributes": {
            "status": "cost_estimating",
            "message": null,
            "target-addrs": null,
            "created-at": 7,
            "has-changes": true,
            "actions": { "is-confirmable": true, "is-cancelable": null, "is-postponable": true },
            "something-new": [1],
        },
        "relationships": {
            "plan": { "data": { "id": "plan-1", "type": "plans" } },
            "apply": { "data": null },
            "workspace": { "links": { "related": "/api/v2/workspaces/ws-1" } },
            "policy-checks": { "data": [{ "id": "polchk-1", "type": "policy-checks" }] },
            "configuration-version": null,
        },
        "links": { "self": "/api/v2/runs/run-1" },
    }));
    let Run { attributes, relationships, .. } = run;
    assert_eq!(attributes.status.known(), None);
    assert_eq!(attributes.status.to_string(), "cost_estimating");
    assert!(attributes.has_changes && attributes.actions.is_confirmable && !attributes.actions.is_cancelable);
    assert_eq!(relationships.plan.id(), Some("plan-1"));
    assert_eq!(relationships.apply.id(), None);
    assert_eq!(relationships.workspace.id(), None);
    assert_eq!(relationships.policy_checks.unwrap().data[0].id, "polchk-1");

    let bare: Workspace = read(&json!({ "id": "ws-1", "attributes": null, "relationships": null }));
    assert_eq!(bare.attributes.permissions.can_queue_run, None);
    assert!(bare.attributes.vcs_repo.is_none());
}

#[test]
fn an_output_keeps_its_digits_and_its_nulls() {
    let value = "[123456789012345678901234567890,null]";
    let output: Output = serde_json::from_str(&format!(r#"{{"id":"o","attributes":{{"value":{value}}}}}"#)).unwrap();
    assert_eq!(output.attributes.value.unwrap().get(), value);
}

#[test]
fn what_decides_a_run_is_read_strictly() {
    assert!(serde_json::from_value::<NewRun>(json!({ "plan-only": "true" })).is_err());
    let source = json!({ "origin": "", "stage": "strongest", "key": "a", "category": "terraform", "value": "b" });
    let sources = json!({ "id": "a", "attributes": { "key": "a", "category": "terraform", "sources": [source] } });
    assert!(serde_json::from_str::<Resource<VariableSources>>(&sources.to_string()).is_err());
}

#[test]
fn documents_have_the_form_of_json_api() {
    let request = NewRun { is_destroy: Some(false), ..NewRun::default() };
    assert_eq!(
        json!(Document::new(NewResource::new(ResourceType::Runs, request))),
        json!({ "data": { "type": "runs", "attributes": { "is-destroy": false } } })
    );

    let event = RunEventAttributes { action: RunStatus::PlanQueued.into(), ..RunEventAttributes::default() };
    let expected = json!({
        "id": "e",
        "type": "run-events",
        "attributes": { "action": "plan_queued", "created-at": "1970-01-01T00:00:00.000Z" },
        "relationships": {},
    });
    assert_eq!(json!(Resource::new(ResourceType::RunEvents, "e", event)), expected);
}

#[test]
fn pages_lead_to_each_other() {
    let neighbors = |number, total| {
        let pagination = Pagination::new(number, 20, total);
        (pagination.prev_page, pagination.next_page, pagination.total_pages)
    };
    assert_eq!(neighbors(1, 0), (None, None, 1));
    assert_eq!(neighbors(1, 21), (None, Some(2), 2));
    assert_eq!(neighbors(2, 40), (Some(1), None, 2));
}
