//! Provisioners: commands that run after an object is created, or before it is destroyed.

mod local_exec;

use std::sync::LazyLock;

use oxisol_config::{BoundBody, OnFailure, Provisioner, Settings, When};
use oxisol_model::{BlockSchema, Event, InstanceAddress, Stage};
use oxisol_syntax::{Diagnostic, Diagnostics, Severity};

use crate::schedule::{Failed, Outcome};
use crate::walk::Place;

pub(crate) struct BoundProvisioner<'c> {
    pub config: &'c Provisioner,
    body: BoundBody,
}

/// `connection` is the resource's own block, which its provisioners share.
pub(crate) fn bind<'c>(
    provisioners: &'c [Provisioner],
    _connection: Option<&Settings>,
) -> Result<Vec<BoundProvisioner<'c>>, Diagnostics> {
    static LOCAL_EXEC: LazyLock<BlockSchema> = LazyLock::new(local_exec::schema);
    let bind = |config: &'c Provisioner| {
        if config.kind != "local-exec" {
            let detail = format!("There is no provisioner \"{}\".", config.kind);
            return Err(Diagnostic::error("Unknown provisioner", detail)
                .at(config.span)
                .suggest(&config.kind, ["local-exec"])
                .into());
        }
        Ok(BoundProvisioner { config, body: BoundBody::bind(&config.body, &LOCAL_EXEC)? })
    };
    provisioners.iter().map(bind).collect()
}

impl BoundProvisioner<'_> {
    pub(crate) fn bodies(&self) -> impl Iterator<Item = &BoundBody> {
        std::iter::once(&self.body)
    }

    pub(crate) fn validate(&self, place: Place<'_>) -> Result<(), Diagnostics> {
        self.body.evaluate(&place).map(drop)
    }
}

/// Runs the provisioners for `when` in order, until one fails that may not.
pub(crate) async fn run(
    provisioners: &[BoundProvisioner<'_>],
    when: When,
    place: Place<'_>,
    address: &InstanceAddress,
) -> Outcome {
    let walk = place.walk;
    for BoundProvisioner { config, body } in provisioners.iter().filter(|it| it.config.when == when) {
        let arguments = walk.accept(body.evaluate(&place))?;
        let is_secret = !arguments.deep_marks().is_empty();
        let announce = |step: Stage<'_>| walk.announce(Event::Provisioner { address, name: &config.kind, step });
        announce(Stage::Started);
        if is_secret {
            announce(Stage::Output("(output is hidden: the arguments hold a sensitive or ephemeral value)"));
        }
        let show = |line: &str| {
            if !is_secret {
                announce(Stage::Output(line));
            }
        };
        let interrupt = &walk.engine.host.interrupt;
        let result = local_exec::run(&arguments.unmarked_deep(), &show, interrupt).await;
        announce(if result.is_ok() { Stage::Finished } else { Stage::Failed });
        let Err(failure) = result else { continue };
        let goes_on = config.on_failure == OnFailure::Continue && !interrupt.is_raised();
        let detail = if is_secret { failure.summary } else { format!("{}\n{}", failure.summary, failure.particulars) };
        let severity = if goes_on { Severity::Warning } else { Severity::Error };
        let summary = format!("The {} provisioner failed", config.kind);
        walk.report(Diagnostic::new(severity, summary, detail.trim_end()).at(config.span).address(address));
        if !goes_on {
            return Err(Failed);
        }
    }
    Ok(())
}

struct Failure {
    summary: String,
    /// May hold the arguments' values.
    particulars: String,
}

impl From<String> for Failure {
    fn from(summary: String) -> Self {
        Self { summary, particulars: String::new() }
    }
}
