//! Provisioners: commands that run after an object is created, or before it is destroyed.

mod arguments;
mod connection;
mod local_exec;
#[cfg(feature = "remote")]
mod remote;
mod transcript;

use std::pin::pin;

use futures::future::{Either, select};
use oxisol_config::{BoundBody, OnFailure, Provisioner, Resource, Settings, When};
use oxisol_context::Context;
use oxisol_model::{Event, InstanceAddress, Stage};
use oxisol_syntax::{Diagnostic, Diagnostics};
use oxisol_value::Value;

use self::arguments::ProvisionerType;
use self::transcript::{Failure, Transcript};
use crate::schedule::Outcome;
use crate::walk::ModuleScope;

pub(crate) struct BoundProvisioner<'c> {
    pub config: &'c Provisioner,
    provisioner_type: ProvisionerType,
    body: BoundBody,
    /// The provisioner's own block over the resource's.
    connection: Option<BoundBody>,
}

/// `shared` is the resource's own connection block.
pub(crate) fn bind<'c>(
    provisioners: &'c [Provisioner],
    shared: Option<&Settings>,
) -> Result<Vec<BoundProvisioner<'c>>, Diagnostics> {
    let mut bound = Vec::new();
    for config in provisioners {
        let connection = match (shared, &config.connection) {
            (Some(shared), Some(own)) => Some(shared.body.merge(&own.body)),
            (Some(only), None) | (None, Some(only)) => Some(only.body.clone()),
            (None, None) => None,
        };
        let connection = connection.map(|body| BoundBody::bind(&body, &connection::SCHEMA)).transpose()?;
        let provisioner_type = ProvisionerType::of(config);
        let body = BoundBody::bind(&config.body, provisioner_type.schema())?;
        bound.push(BoundProvisioner { config, provisioner_type, body, connection });
    }
    Ok(bound)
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

    pub(crate) fn validate(&self, scope: ModuleScope<'_>) -> Result<(), Diagnostics> {
        let (_, connection) = self.evaluate(scope)?;
        // Terraform refuses these only when the provisioner runs, which for an existing object may be never.
        if self.provisioner_type != ProvisionerType::LocalExec
            && let Some(problem) = connection::problem(connection.as_ref())
        {
            let summary = format!("The {} provisioner will fail if it runs", self.config.kind);
            scope.walk.reporter.report(Diagnostic::warning(summary, problem).at(self.config.span));
        }
        Ok(())
    }

    /// The arguments and the connection.
    fn evaluate(&self, scope: ModuleScope<'_>) -> Result<(Value, Option<Value>), Diagnostics> {
        let arguments = self.body.evaluate(&scope)?;
        self.provisioner_type.check(&arguments).map_err(|error| error.at(self.config.span))?;
        Ok((arguments, self.connection.as_ref().map(|body| body.evaluate(&scope)).transpose()?))
    }

    async fn perform(
        &self,
        context: &Context,
        arguments: &Value,
        connection: Option<&Value>,
        transcript: &mut Transcript<'_>,
    ) -> Result<(), Failure> {
        if self.provisioner_type == ProvisionerType::LocalExec {
            return local_exec::run(context, arguments, transcript).await;
        }
        match (connection::problem(connection), connection) {
            #[cfg(feature = "remote")]
            (None, Some(connection)) => {
                remote::run(context, self.provisioner_type, arguments, connection, transcript).await
            }
            (problem, _) => Err(problem.unwrap_or("This build of Oxisol has no SSH client.").into()),
        }
    }

    async fn run(&self, scope: ModuleScope<'_>, address: &InstanceAddress) -> Outcome {
        let walk = scope.walk;
        let context = &walk.engine.host.context;
        let (arguments, connection) = walk.reporter.accept(self.evaluate(scope))?;
        let announce =
            |step: Stage<'_>| walk.reporter.announce(Event::Provisioner { address, name: &self.config.kind, step });
        announce(Stage::Started);
        let show = |line: &str| {
            let mut line = line.to_owned();
            walk.engine.secrets.copied.hide(&mut line);
            announce(Stage::Output(&line));
        };
        let is_secret = !walk.engine.secrets.copied.mark(&arguments).deep_marks().is_empty();
        let mut transcript = Transcript::new(&show, is_secret);
        let arguments = arguments.unmarked_deep();
        let work = Box::pin(self.perform(context, &arguments, connection.as_ref(), &mut transcript));
        // Dropping the work kills its command, or hangs up.
        let result = match select(pin!(context.interrupt().raised()), work).await {
            Either::Left(_) => Err("It was interrupted.".into()),
            Either::Right((result, _)) => result,
        };
        let Err(failure) = result else {
            announce(Stage::Finished);
            return Ok(());
        };
        if self.config.on_failure == OnFailure::Continue && !context.interrupt().is_raised() {
            show(&format!("{} Going on, as on_failure = continue.", failure.summary));
            announce(Stage::Failed);
            return Ok(());
        }
        announce(Stage::Failed);
        let summary = format!("{} provisioner error", self.config.kind);
        walk.reporter
            .fail(Diagnostic::error(summary, transcript.explain(failure)).at(self.config.span).address(address))
    }
}

/// Runs the provisioners for `when` in order, until one fails that may not.
pub(crate) async fn run(
    provisioners: &[BoundProvisioner<'_>],
    when: When,
    scope: ModuleScope<'_>,
    address: &InstanceAddress,
) -> Outcome {
    for provisioner in provisioners {
        if provisioner.config.when == when {
            provisioner.run(scope, address).await?;
        }
    }
    Ok(())
}

/// An empty string counts as not set.
fn text<'a>(block: &'a Value, name: &str) -> Option<&'a str> {
    block.get(name).and_then(Value::as_str).filter(|text| !text.is_empty())
}
