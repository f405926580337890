//! What a run's page is drawn from: the review of its plan, and what the messages of its phases have said so far.
//!
//! All of it is as the worker masked it. Whoever shows it must still hide the workspace's other secrets.

use std::collections::HashMap;

use bytes::Bytes;
use jiff::Timestamp;
use oxisol_model::PlanMode;
use oxisol_render::json::read::{self, Catalog};
use oxisol_render::review::{Review, Step};
use oxisol_worker::protocol::Artifact;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use super::{messages, results};
use crate::App;
use crate::error::Result;
use crate::recent::Recent;
use crate::store::{Run, RunPhase};

/// A page that polls then costs only the messages that are new.
pub(crate) type Reports = Recent<Mutex<Report>, 8>;

#[derive(Default)]
pub(crate) struct Report {
    /// None until the plan ends, where it ended before it had any changes, and once its files are deleted.
    pub(crate) review: Option<Review>,
    has_looked_for_review: bool,
    pub(crate) plan: Digest,
    pub(crate) apply: Digest,
}

/// The messages of one phase, summed up.
#[derive(Default)]
pub(crate) struct Digest {
    next: i64,
    /// Whether a worker has sent any. Those of the first release sent none.
    pub(crate) has_begun: bool,
    pub(crate) refreshed: usize,
    /// In the order in which they first came.
    pub(crate) problems: Vec<Problem>,
    positions: HashMap<[String; 4], usize>,
    /// By address, in the order in which they started.
    pub(crate) operations: HashMap<String, Vec<Operation>>,
}

/// A diagnostic, or several that differ only in their instance.
#[derive(Clone)]
pub(crate) struct Problem {
    pub(crate) is_error: bool,
    pub(crate) summary: String,
    pub(crate) detail: String,
    /// As in `main.tf:3`, or empty.
    pub(crate) place: String,
    /// The lines at that place, and the values that they use.
    pub(crate) excerpt: String,
    pub(crate) addresses: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct Operation {
    pub(crate) step: Step,
    pub(crate) stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    Started(Timestamp),
    /// After so many seconds.
    Done(u64),
    Failed(u64),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    #[serde(rename = "type")]
    kind: String,
    #[serde(rename = "@timestamp")]
    time: String,
    hook: Hook,
    diagnostic: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hook {
    resource: Subject,
    action: Option<Step>,
    elapsed_seconds: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Subject {
    addr: String,
}

impl Report {
    /// Reads what is new.
    pub(crate) async fn update(&mut self, app: &App, run: &Run) -> Result<()> {
        self.plan.update(app, &run.id, RunPhase::Plan).await?;
        self.apply.update(app, &run.id, RunPhase::Apply).await?;
        if !self.has_looked_for_review && run.status_of(RunPhase::Plan).is_final() {
            self.review = load_review(app, run).await?;
            self.has_looked_for_review = true;
        }
        Ok(())
    }
}

pub(crate) async fn load_review(app: &App, run: &Run) -> Result<Option<Review>> {
    let find = async |artifact: Artifact| app.blobs.find(&app.db, &results::blob_id(&run.id, artifact.as_str())).await;
    if let Some(review) = find(Artifact::Review).await? {
        return Ok(spawn_blocking(move || serde_json::from_slice(&review).ok()).await?);
    }
    let Some(redacted) = find(Artifact::PlanRedacted).await? else { return Ok(None) };
    let mode = if run.options.0.refresh_only { PlanMode::RefreshOnly } else { PlanMode::Normal };
    Ok(spawn_blocking(move || review_of_redacted(&redacted, mode)).await?)
}

/// The first release left no review, but it left the document from which clients draw a plan.
fn review_of_redacted(redacted: &Bytes, mode: PlanMode) -> Option<Review> {
    let document = serde_json::from_slice(redacted).ok()?;
    let catalog = Catalog::new(&document);
    Review::of(&read::plan(&document, mode, &catalog).ok()?, &[], &catalog).ok()
}

impl Digest {
    async fn update(&mut self, app: &App, run_id: &str, phase: RunPhase) -> Result<()> {
        loop {
            let (lines, next) = messages::read_stored(app, run_id, phase, self.next).await?;
            if next == self.next {
                return Ok(());
            }
            // A message of another shape, such as an action's, says nothing that a page shows.
            let parse = move || {
                let lines = lines.split(|byte| *byte == b'\n');
                Vec::<Message>::from_iter(lines.filter_map(|line| serde_json::from_slice(line).ok()))
            };
            for message in spawn_blocking(parse).await? {
                self.add(message);
            }
            self.next = next;
        }
    }

    fn add(&mut self, Message { kind, time, hook, diagnostic }: Message) {
        let stage = match kind.as_str() {
            "version" => return self.has_begun = true,
            "refresh_complete" => return self.refreshed += 1,
            "diagnostic" => return self.add_problem(&diagnostic),
            "apply_start" => Stage::Started(time.parse().unwrap_or_else(|_| Timestamp::now())),
            "apply_complete" => Stage::Done(hook.elapsed_seconds),
            "apply_errored" => Stage::Failed(hook.elapsed_seconds),
            _ => return,
        };
        let Some(step) = hook.action else { return };
        let operations = self.operations.entry(hook.resource.addr).or_default();
        match operations.iter_mut().find(|operation| operation.step == step) {
            // The objects of one instance share an address, and the success of one must not hide another's failure.
            Some(Operation { stage: Stage::Failed(_), .. }) => {}
            Some(operation) => operation.stage = stage,
            None => operations.push(Operation { step, stage }),
        }
    }

    fn add_problem(&mut self, diagnostic: &Value) {
        let problem = Problem::read(diagnostic);
        // As in the log, warnings from one place are one, whatever their details.
        let detail = if problem.is_error || problem.place.is_empty() { problem.detail.as_str() } else { "" };
        let severity = diagnostic["severity"].as_str().unwrap_or_default();
        let likeness = [severity, &problem.summary, &problem.place, detail].map(String::from);
        let position = *self.positions.entry(likeness).or_insert(self.problems.len());
        match self.problems.get_mut(position) {
            Some(first) => first.addresses.extend(problem.addresses),
            None => self.problems.push(problem),
        }
    }
}

impl Problem {
    fn read(diagnostic: &Value) -> Self {
        let text = |json: &Value| read::text(json).to_string();
        let range = &diagnostic["range"];
        let mut excerpt = text(&diagnostic["snippet"]["code"]);
        for value in read::items(&diagnostic["snippet"]["values"]) {
            excerpt += &format!("\n  {} {}", text(&value["traversal"]), text(&value["statement"]));
        }
        Self {
            is_error: diagnostic["severity"] == "error",
            summary: text(&diagnostic["summary"]),
            detail: text(&diagnostic["detail"]),
            place: range["filename"]
                .as_str()
                .map(|file| format!("{file}:{}", range["start"]["line"]))
                .unwrap_or_default(),
            excerpt,
            addresses: Vec::from_iter(diagnostic["address"].as_str().map(String::from)),
        }
    }
}
