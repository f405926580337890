//! Runs the actions that a plan holds.

use futures::StreamExt;
use oxisol_model::{ActionUpdate, Event, Stage};

use super::Applier;
use crate::graph::NodeId;
use crate::schedule::Outcome;

impl Applier<'_> {
    pub(super) async fn invoke(&self, node: NodeId, invocation: usize) -> Outcome {
        let invocation = &self.plan.action_invocations[invocation];
        let _permit = self.permit().await?;
        let action = self.instance(node, &invocation.address)?;
        let subject = action.subject();
        let config = action.config()?;
        if !config.is_wholly_known() {
            return subject.fail("Action's arguments are unknown", "They rest on an object that does not exist yet.");
        }
        let (provider, _) = action.provider().await?;
        self.walk.engine.secrets.given.add_marked(&config);
        let announce = |step| self.walk.reporter.announce(Event::Action { invocation, step });
        announce(Stage::Started);
        let mut outcome = Ok(());
        let mut updates = provider.invoke_action(subject.ty, &config).await;
        while let Some(update) = updates.next().await {
            match update {
                ActionUpdate::Progress(mut text) => {
                    self.walk.engine.secrets.given.hide(&mut text);
                    self.walk.reporter.announce(Event::Action { invocation, step: Stage::Output(&text) })
                }
                ActionUpdate::Completed(problems) => outcome = subject.problems(problems),
            }
        }
        announce(if outcome.is_ok() { Stage::Finished } else { Stage::Failed });
        outcome
    }
}
