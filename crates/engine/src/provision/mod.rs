//! Provisioners: commands that run after an object is created, or before it is destroyed.

mod connection;
mod kind;
mod local_exec;
#[cfg(feature = "remote")]
mod remote;
mod transcript;

use std::pin::pin;

use futures::future::{Either, select};
use oxisol_config::{BoundBody, OnFailure, Provisioner, Resource, Settings, When};
use oxisol_model::{Event, InstanceAddress, Stage};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::Value;

use self::kind::Kind;
use self::transcript::{Failure, Transcript};
use crate::schedule::{Failed, Outcome};
use crate::walk::Place;

pub(crate) struct BoundProvisioner<'c> {
    pub config: &'c Provisioner,
    kind: Kind,
    body: BoundBody,
    /// The provisioner's own block over the resource's.
    connection: Option<BoundBody>,
}

/// `shared` is the resource's own connection block.
pub(crate) fn bind<'c>(
    provisioners: &'c [Provisioner],
    shared: Option<&Settings>,
) -> Result<Vec<BoundProvisioner<'c>>, Diagnostics> {
    let bind = |config: &'c Provisioner| {
        let kind = Kind::of(config);
        let blocks = shared.into_iter().chain(&config.connection);
        let merged = blocks.map(|block| block.body.clone()).reduce(|shared, own| shared.merge(&own));
        let connection = merged.map(|body| BoundBody::bind(&body, &connection::SCHEMA)).transpose()?;
        Ok(BoundProvisioner { config, kind, body: BoundBody::bind(&config.body, kind.schema())?, connection })
    };
    provisioners.iter().map(bind).collect()
}

/// A resource depends on what its connection block refers to, even if no provisioner uses that. Mistakes in the block
/// count only if one does.
pub(crate) fn shared_connection(resource: &Resource) -> Option<BoundBody> {
    BoundBody::bind(&resource.connection.as_ref()?.body, &connection::SCHEMA).ok()
}

impl BoundProvisioner<'_> {
    pub(crate) fn bodies(&self) -> impl Iterator<Item = &BoundBody> {
        std::iter::once(&self.body).chain(&self.connection)
    }

    pub(crate) fn validate(&self, place: Place<'_>) -> Result<(), Diagnostics> {
        let (_, connection) = self.evaluate(place)?;
        // Terraform refuses these only when the provisioner runs, which for an existing object may be never.
        if self.kind != Kind::LocalExec
            && let Some(problem) = connection::problem(connection.as_ref())
        {
            let summary = format!("The {} provisioner will fail if it runs", self.config.kind);
            place.walk.report(Diagnostic::warning(summary, problem).at(self.config.span));
        }
        Ok(())
    }

    /// The arguments and the connection.
    fn evaluate(&self, place: Place<'_>) -> Result<(Value, Option<Value>), Diagnostics> {
        let arguments = self.body.evaluate(&place)?;
        self.kind.check(&arguments).map_err(|error| error.at(self.config.span))?;
        Ok((arguments, self.connection.as_ref().map(|body| body.evaluate(&place)).transpose()?))
    }

    async fn perform(
        &self,
        arguments: &Value,
        connection: Option<&Value>,
        transcript: &mut Transcript<'_>,
    ) -> Result<(), Failure> {
        if self.kind == Kind::LocalExec {
            return local_exec::run(arguments, transcript).await;
        }
        match (connection::problem(connection), connection) {
            #[cfg(feature = "remote")]
            (None, Some(connection)) => remote::run(self.kind, arguments, connection, transcript).await,
            (problem, _) => Err(problem.unwrap_or("This build of Oxisol has no SSH client.").into()),
        }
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
    let interrupt = &walk.engine.host.interrupt;
    for provisioner in provisioners.iter().filter(|it| it.config.when == when) {
        let config = provisioner.config;
        let (arguments, connection) = walk.accept(provisioner.evaluate(place))?;
        let announce = |step: Stage<'_>| walk.announce(Event::Provisioner { address, name: &config.kind, step });
        announce(Stage::Started);
        let show = |line: &str| {
            let mut line = line.to_owned();
            walk.engine.copied_secrets.borrow().hide(&mut line);
            announce(Stage::Output(&line));
        };
        let mut transcript = Transcript::new(&show, !walk.shown(&arguments).deep_marks().is_empty());
        let arguments = arguments.unmarked_deep();
        let work = Box::pin(provisioner.perform(&arguments, connection.as_ref(), &mut transcript));
        // Dropping the work kills its command, or hangs up.
        let result = match select(pin!(interrupt.raised()), work).await {
            Either::Left(_) => Err("It was interrupted.".into()),
            Either::Right((result, _)) => result,
        };
        let Err(failure) = result else {
            announce(Stage::Finished);
            continue;
        };
        if config.on_failure == OnFailure::Continue && !interrupt.is_raised() {
            show(&format!("{} Going on, as on_failure = continue.", failure.summary));
            announce(Stage::Failed);
            continue;
        }
        announce(Stage::Failed);
        let summary = format!("The {} provisioner failed", config.kind);
        walk.report(Diagnostic::error(summary, transcript.explain(failure)).at(config.span).address(address));
        return Err(Failed);
    }
    Ok(())
}

/// An empty string counts as not set.
fn text<'a>(block: &'a Value, name: &str) -> Option<&'a str> {
    block.get(name).and_then(Value::as_str).filter(|text| !text.is_empty())
}
