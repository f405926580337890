//! What a notification says: HCP Terraform's payload for a program, and a few lines for a chat.
//!
//! It holds names, counts and a run's message, and nothing of a plan or a state.

use jiff::Timestamp;
use oxisol_tfe::wire::Time;
use serde_json::{Value, json};

use crate::App;
use crate::access::{Call, Within};
use crate::error::Result;
use crate::store::{Assessment, Destination, News, Notification, Occasion, Organization, Project, Run, RunStatus};
use crate::store::{Workspace, sql};

/// In characters. Slack takes 3,000 in a block.
const LONGEST_LINE: usize = 500;

pub(super) struct Message {
    payload: Value,
    headline: String,
    lines: Vec<String>,
    /// The page to open.
    url: String,
}

/// Where the news happened.
struct Place<'a> {
    notification: &'a Notification,
    organization: &'a Organization,
    workspace: &'a Workspace,
}

impl Place<'_> {
    fn headline(&self, words: &str) -> String {
        format!("{words} in {}/{}", self.organization.name, self.workspace.name)
    }

    fn url(&self, base: &str) -> String {
        format!("{base}/app/{}/workspaces/{}", self.organization.name, self.workspace.name)
    }
}

impl Message {
    pub(super) fn test(call: &Call, notification: &Notification, workspace: &Workspace, within: &Within) -> Self {
        let place = Place { notification, organization: &within.organization, workspace };
        let words = format!("Verification of {}", notification.name);
        let event = json!({
            "message": words,
            "trigger": "verification",
            "run_status": null,
            "run_updated_at": Time(Timestamp::now()),
            "run_updated_by": call.actor.name,
        });
        let payload = run_payload(&place, &event);
        Self { payload, headline: place.headline(&words), lines: Vec::new(), url: place.url(&call.base) }
    }

    pub(super) async fn of(app: &App, notification: &Notification, occasion: Occasion, news: &News) -> Result<Self> {
        let workspace: Workspace = app.db.get(&notification.workspace_id).await?;
        let organization = app.db.get(&workspace.organization_id).await?;
        let place = Place { notification, organization: &organization, workspace: &workspace };
        match news {
            News::Run { run_id, status, at, actor } => {
                let event = json!({
                    "message": title(occasion, *status),
                    "trigger": occasion,
                    "run_status": status,
                    "run_updated_at": at,
                    "run_updated_by": actor,
                });
                let project = app.db.get(&workspace.project_id).await?;
                Ok(Self::of_run(&place, &project, &app.db.get(run_id).await?, (occasion, *status), &event))
            }
            News::Assessment { id, prior_id } => {
                let new: Assessment = app.db.get(id).await?;
                let prior = app.db.find(sql!("WHERE id = ?", prior_id)).await?;
                Ok(Self::of_assessment(&place, &app.db.get(&new.run_id).await?, occasion, &new, prior.as_ref()))
            }
        }
    }

    fn of_run(place: &Place<'_>, project: &Project, run: &Run, when: (Occasion, RunStatus), event: &Value) -> Self {
        let (occasion, status) = when;
        let url = format!("{}/runs/{}", place.url(&run.server_url), run.id);
        let mut payload = run_payload(place, event);
        payload["run_url"] = url.as_str().into();
        payload["run_id"] = run.id.as_str().into();
        payload["run_message"] = run.message.as_str().into();
        payload["run_created_at"] = json!(Time(run.created_at));
        payload["run_created_by"] = run.created_by.as_str().into();
        payload["project_name"] = project.name.as_str().into();

        let mut lines =
            Vec::from_iter(run.message.lines().next().map(|line| line.chars().take(LONGEST_LINE).collect()));
        lines.push(format!("Started by {}.", run.created_by));
        // The run may have gone on since, so only counts that it had by then are told.
        if let (Occasion::NeedsAttention | Occasion::Applying | Occasion::Completed, Some(counts)) =
            (occasion, &run.plan_counts)
        {
            let counts = counts.0;
            lines.push(format!(
                "Plan: {} to add, {} to change, {} to destroy.",
                counts.additions, counts.changes, counts.destructions
            ));
        }
        Self { payload, headline: place.headline(title(occasion, status)), lines, url }
    }

    fn of_assessment(
        place: &Place<'_>,
        run: &Run,
        occasion: Occasion,
        new: &Assessment,
        prior: Option<&Assessment>,
    ) -> Self {
        let base = &run.server_url;
        let words = title(occasion, run.status);
        let id = &place.notification.id;
        let payload = json!({
            "payload_version": "2",
            "notification_configuration_id": id,
            "notification_configuration_url": format!("{base}/api/v2/notification-configurations/{id}"),
            "trigger_scope": "assessment",
            "trigger": occasion,
            "message": words,
            "details": {
                "new_assessment_result": assessment_payload(new, base),
                "prior_assessment_result": prior.map(|prior| assessment_payload(prior, base)),
                "workspace_id": place.workspace.id,
                "workspace_name": place.workspace.name,
                "organization_name": place.organization.name,
            },
        });
        let url = format!("{}/runs/{}", place.url(base), run.id);
        Self { payload, headline: place.headline(words), lines: vec![format!("{}.", new.summary())], url }
    }

    /// Users' texts go only where a chat reads no markup.
    pub(super) fn body(&self, destination: Destination) -> Value {
        let texts = || [&self.headline].into_iter().chain(&self.lines).filter(|text| !text.trim().is_empty());
        match destination {
            Destination::Generic => self.payload.clone(),
            Destination::Slack => {
                let section =
                    |kind: &str, text: &str| json!({ "type": "section", "text": { "type": kind, "text": text } });
                let mut blocks = Vec::from_iter(texts().map(|text| section("plain_text", text)));
                blocks.push(section("mrkdwn", &format!("<{}|Open in Oxisol>", self.url)));
                let escaped = self.headline.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                json!({ "text": escaped, "mrkdwn": false, "blocks": blocks })
            }
            Destination::Teams => {
                let block = |text| json!({ "type": "RichTextBlock", "inlines": [{ "type": "TextRun", "text": text }] });
                let card = json!({
                    "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
                    "type": "AdaptiveCard",
                    "version": "1.2",
                    "body": Value::from_iter(texts().map(block)),
                    "actions": [{ "type": "Action.OpenUrl", "title": "Open in Oxisol", "url": self.url }],
                });
                let attachment = json!({ "contentType": "application/vnd.microsoft.card.adaptive", "content": card });
                json!({ "type": "message", "attachments": [attachment] })
            }
        }
    }
}

fn title(occasion: Occasion, status: RunStatus) -> &'static str {
    match occasion {
        Occasion::Created => "Run Created",
        Occasion::Planning => "Run Planning",
        Occasion::NeedsAttention if status == RunStatus::AwaitingOverride => "Policy Override Required",
        Occasion::NeedsAttention => "Run Needs Confirmation",
        Occasion::Applying => "Run Applying",
        Occasion::Completed if status == RunStatus::Applied => "Run Applied",
        Occasion::Completed => "Run Found No Changes",
        Occasion::Errored if status == RunStatus::Canceled => "Run Canceled",
        Occasion::Errored => "Run Errored",
        Occasion::Drifted => "Drift Detected",
        Occasion::CheckFailure => "Checks Failed",
        Occasion::AssessmentFailed => "Drift Detection Failed",
    }
}

/// With null for all that only a run has.
fn run_payload(place: &Place<'_>, event: &Value) -> Value {
    json!({
        "payload_version": 1,
        "notification_configuration_id": place.notification.id,
        "run_url": null,
        "run_id": null,
        "run_message": null,
        "run_created_at": null,
        "run_created_by": null,
        "workspace_id": place.workspace.id,
        "workspace_name": place.workspace.name,
        "project_id": place.workspace.project_id,
        "project_name": null,
        "organization_name": place.organization.name,
        "notifications": [event],
    })
}

fn assessment_payload(assessment: &Assessment, base: &str) -> Value {
    let checks = assessment.checks.0;
    json!({
        "id": assessment.id,
        "url": format!("{base}/api/v2/assessment-results/{}", assessment.id),
        "succeeded": assessment.has_succeeded,
        "drifted": assessment.drifted > 0,
        "all_checks_succeeded": assessment.failed_checks() == 0,
        "resources_drifted": assessment.drifted,
        "resources_undrifted": assessment.undrifted,
        "checks_passed": checks.passed,
        "checks_failed": checks.failed,
        "checks_errored": checks.errored,
        "checks_unknown": checks.unknown,
        "created_at": Time(assessment.created_at),
    })
}
