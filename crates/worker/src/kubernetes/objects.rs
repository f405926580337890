//! The Job and the Secret of one phase of a run.

use std::fs;

use oxisol_context::Context;
use serde_json::{Value as Json, json};

use super::Kubernetes;
use crate::protocol::Job;
use crate::{Result, Settings, failure};

const CONTAINER: &str = "run";
const SECRET_FOLDER: &str = "/var/run/oxisol";
const SECRET_FILE: &str = "job.json";
const WORK_FOLDER: &str = "/work";
/// The image's user.
const USER: u32 = 10_001;
/// Above the run's own limit, which so is reached first and leaves the worker alive to store the state.
const SPARE_MEBIBYTES: u64 = 512;
/// Time to interrupt an apply and to upload its state.
const GRACE_SECONDS: u32 = 120;
const KEPT_SECONDS: u32 = 600;

pub(super) fn name(job: &Job) -> String {
    format!("oxisol-{}", job.id)
}

fn labels() -> Json {
    json!({ "app.kubernetes.io/name": "oxisol-run", "app.kubernetes.io/managed-by": "oxisol" })
}

/// What the pods of all jobs have in common.
pub(super) fn pod_template(
    context: &Context,
    kubernetes: &Kubernetes,
    server_url: &str,
    settings: &Settings,
) -> Result<Json> {
    let mut template = built_in_template(kubernetes, server_url, settings);
    if let Some(path) = &kubernetes.pod_template {
        let text = fs::read_to_string(context.resolve(path)).map_err(failure(path))?;
        let invalid = |why: String| format!("{} is not a pod template in JSON: {why}.", path.display());
        let own: Json =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|it| invalid(it.to_string()))?;
        if !own.as_object().is_some_and(|fields| fields.keys().all(|key| key == "metadata" || key == "spec")) {
            return Err(invalid("it must be an object with only `metadata` and `spec`".into()));
        }
        merge(&mut template, own);
    }
    if !template["spec"]["containers"][0]["image"].is_string() {
        return Err("The Kubernetes executor needs -kubernetes-image.".into());
    }
    Ok(template)
}

fn built_in_template(kubernetes: &Kubernetes, server_url: &str, settings: &Settings) -> Json {
    let mebibytes = settings.memory_limit >> 20;
    let mut arguments = vec![
        "agent".into(),
        format!("-url={server_url}"),
        format!("-job-file={SECRET_FOLDER}/{SECRET_FILE}"),
        format!("-data={WORK_FOLDER}"),
        format!("-run-memory={mebibytes}MiB"),
    ];
    if !settings.sandbox {
        arguments.push("-no-sandbox".into());
    }
    arguments.extend(settings.passed_variables.iter().map(|name| format!("-run-env={name}")));
    arguments.extend(settings.readable.iter().map(|path| format!("-run-readable={}", path.display())));
    arguments.extend(settings.writable.iter().map(|path| format!("-run-writable={}", path.display())));
    json!({
        "metadata": {
            "labels": labels(),
            // Each keeps one autoscaler from evicting the pod in the middle of an apply.
            "annotations": {
                "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
                "karpenter.sh/do-not-disrupt": "true",
            },
        },
        "spec": {
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER,
                "runAsGroup": USER,
                "fsGroup": USER,
                "seccompProfile": { "type": "RuntimeDefault" },
            },
            "containers": [{
                "name": CONTAINER,
                "image": kubernetes.image,
                "command": ["oxisol"],
                "args": arguments,
                "resources": {
                    "requests": { "cpu": "250m", "memory": "256Mi" },
                    "limits": { "memory": format!("{}Mi", mebibytes + SPARE_MEBIBYTES) },
                },
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": { "drop": ["ALL"] },
                },
                "volumeMounts": [
                    { "name": "job", "mountPath": SECRET_FOLDER, "readOnly": true },
                    { "name": "work", "mountPath": WORK_FOLDER },
                ],
            }],
            "volumes": [{ "name": "work", "emptyDir": {} }],
        },
    })
}

/// Objects merge, and so do the items of a list that have the same name. Null removes a field.
fn merge(base: &mut Json, own: Json) {
    match (base, own) {
        (Json::Object(base), Json::Object(own)) => {
            for (key, value) in own {
                match value {
                    Json::Null => drop(base.remove(&key)),
                    value => merge(base.entry(key).or_insert(Json::Null), value),
                }
            }
        }
        (Json::Array(base), Json::Array(own)) if base.iter().chain(&own).all(|item| item["name"].is_string()) => {
            let known = base.len();
            for item in own {
                match base[..known].iter_mut().find(|old| old["name"] == item["name"]) {
                    Some(old) => merge(old, item),
                    None => base.push(item),
                }
            }
        }
        (base, own) => *base = own,
    }
}

/// It is never retried, since an apply runs at most once. The server queues a lost plan again.
pub(super) fn job(name: &str, template: &Json) -> Json {
    let mut template = template.clone();
    let volume = json!({ "name": "job", "secret": { "secretName": name } });
    merge(&mut template, json!({ "spec": { "restartPolicy": "Never", "volumes": [volume] } }));
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": { "name": name, "labels": labels() },
        "spec": { "backoffLimit": 0, "ttlSecondsAfterFinished": KEPT_SECONDS, "template": template },
    })
}

/// Belongs to the Job, and so goes with it.
pub(super) fn secret(name: &str, job: &Job, owner: &Json) -> Json {
    let owner = json!({ "apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": owner["metadata"]["uid"] });
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": { "name": name, "labels": labels(), "ownerReferences": [owner] },
        "immutable": true,
        "stringData": { SECRET_FILE: json!(job).to_string() },
    })
}

/// How many of the Job's pods have this status.
pub(super) fn count(job: Option<&Json>, status: &str) -> u64 {
    job.and_then(|job| job["status"][status].as_u64()).unwrap_or(0)
}

pub(super) fn has_ended(job: Option<&Json>) -> bool {
    job.is_none() || count(job, "succeeded") + count(job, "failed") > 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_adds_to_the_built_in_one_but_cannot_make_a_job_repeat() {
        let mut template = json!({ "spec": { "a": 1, "b": 2, "containers": [{ "name": "run", "args": ["x"] }] } });
        let containers = json!([{ "name": "side" }, { "name": "run", "image": "mine", "args": ["y"] }]);
        merge(&mut template, json!({ "spec": { "a": null, "restartPolicy": "Always", "containers": containers } }));
        let expected = json!({
            "b": 2,
            "containers": [{ "name": "run", "image": "mine", "args": ["y"] }, { "name": "side" }],
            "restartPolicy": "Never",
            "volumes": [{ "name": "job", "secret": { "secretName": "n" } }],
        });
        assert_eq!(job("n", &template)["spec"]["template"]["spec"], expected);
    }
}
