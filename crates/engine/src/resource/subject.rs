//! The instance that a provider call is about: where its errors point, and whom its events name.

use std::time::Instant;

use oxisol_model::{
    DeposedKey, Event, InstanceAddress, Operation, Problem, Reply, ResourceType, Storable, StoredObject,
};
use oxisol_syntax::{Diagnostic, Severity};
use oxisol_value::{Path, Value};

use crate::graph::Block;
use crate::objects;
use crate::providers::WrittenBlock;
use crate::schedule::{Failed, Outcome};
use crate::walk::{Reporter, Walk};

/// For the events of an operation that has no object to name.
pub(crate) static NO_OBJECT: Value = Value::NULL;

#[derive(Clone, Copy)]
pub(crate) struct Subject<'w> {
    pub walk: &'w Walk<'w>,
    pub address: &'w InstanceAddress,
    pub ty: ResourceType<'w>,
    /// `None` once the block is gone from the configuration.
    pub block: Option<&'w Block<'w>>,
    /// Takes the diagnostics. It is the walk's, except for a refresh ahead of the walk.
    pub reporter: &'w Reporter<'w>,
}

/// An operation whose start has been announced, and whose end must be.
pub(crate) struct StartedOperation<'w> {
    walk: &'w Walk<'w>,
    subject: oxisol_model::Subject<'w>,
    started: Instant,
}

impl<'w> Subject<'w> {
    pub(crate) fn of_block(walk: &'w Walk<'w>, block: &'w Block<'w>, address: &'w InstanceAddress) -> Self {
        Self { block: Some(block), ..Self::without_block(walk, address, block.resource_type()) }
    }

    pub(crate) fn without_block(walk: &'w Walk<'w>, address: &'w InstanceAddress, ty: ResourceType<'w>) -> Self {
        Self { walk, address, ty, block: None, reporter: &walk.reporter }
    }

    pub(crate) fn diagnostic(&self, Problem { severity, summary, detail, path }: Problem) -> Diagnostic {
        let diagnostic = Diagnostic::new(severity, summary, detail).address(self.address);
        let Some(block) = self.block else { return diagnostic };
        let written = WrittenBlock { bound: &block.body, body: &block.config.body, header: block.config.span };
        written.locate(diagnostic, path.as_ref(), &self.walk.engine.config.sources)
    }

    /// Reports a provider's errors and warnings, and fails if there is an error.
    pub(crate) fn problems(&self, problems: Vec<Problem>) -> Outcome {
        let outcome = if problems.iter().any(Problem::is_error) { Err(Failed) } else { Ok(()) };
        let is_in_check_block = self.block.is_some_and(|block| block.config.check.is_some());
        for mut problem in problems {
            // Nothing in a `check` block stops a run.
            if is_in_check_block {
                problem.severity = Severity::Warning;
            }
            let mut diagnostic = self.diagnostic(problem);
            self.walk.engine.secrets.given.hide_in(&mut diagnostic);
            self.reporter.report(diagnostic);
        }
        outcome
    }

    /// Reports the problems of a provider's answer, and gives its value if none is an error.
    pub(crate) fn reply<T>(&self, reply: Reply<T>) -> Outcome<T> {
        self.problems(reply.problems)?;
        match reply.value {
            Some(value) => Ok(value),
            None => self.provider_fault("no result", ["The answer was empty.".to_owned()]),
        }
    }

    pub(crate) fn fail<T>(&self, summary: &str, detail: impl Into<String>) -> Outcome<T> {
        self.reporter.fail(self.diagnostic(Problem::error(summary, detail)))
    }

    /// Fails for an answer that breaks the provider protocol's rules.
    pub(crate) fn provider_fault<T>(&self, what: &str, faults: impl IntoIterator<Item = String>) -> Outcome<T> {
        let faults = faults.into_iter().collect::<Vec<_>>().join("\n");
        let error = self.diagnostic(Problem::error(format!("Provider produced {what}"), faults));
        let hint = format!("this is a fault in the provider of {}; report it to its maintainers", self.ty.name);
        self.reporter.fail(error.hint(hint))
    }

    /// A provider's value, fit to be stored: sensitive at `paths` and wherever the schema says.
    pub(crate) fn storable(&self, value: &Value, paths: &[Path]) -> Outcome<Storable> {
        let schema = &self.ty.schema.block;
        let kept = objects::write_only_paths(schema, value);
        if !kept.is_empty() {
            let faults = kept.iter().map(|path| format!("The write-only argument {path} came back with a value."));
            return self.provider_fault("invalid object", faults);
        }
        let marked = schema.mark_sensitive(&Storable::sensitive_at(value, paths));
        self.note_secrets(&marked);
        Storable::new(marked).or_else(|error| self.fail("Invalid object", error.to_string()))
    }

    /// A stored object's value, without asking its provider.
    pub(crate) fn stored_value(&self, object: &StoredObject) -> Outcome<Value> {
        let schema = &self.ty.schema.block;
        let value = match object.attributes.decode(schema.ty()) {
            Ok(value) => schema.mark_sensitive(&value),
            Err(why) => {
                return self.fail("Stored object does not fit its schema", format!("{why}. A refresh upgrades it."));
            }
        };
        self.note_secrets(&value);
        Ok(value)
    }

    /// For each object, before an expression or an event can show it.
    pub(crate) fn note_secrets(&self, object: &Value) {
        let engine = self.walk.engine;
        let name = &self.address.resource.name;
        engine.secrets.copied.add_object(name, object, &self.ty.schema.block, engine.host.catalog);
    }

    /// Announces an operation on `object`, which is about to be given to the provider.
    pub(crate) fn start(
        &self,
        operation: Operation,
        deposed: Option<&'w DeposedKey>,
        object: &'w Value,
    ) -> StartedOperation<'w> {
        let secrets = &self.walk.engine.secrets;
        self.note_secrets(object);
        secrets.given.add_marked(object);
        let subject = oxisol_model::Subject { address: self.address, deposed, operation, object };
        let shown = secrets.copied.mark(object);
        self.walk.reporter.announce(Event::Started(oxisol_model::Subject { object: &shown, ..subject }));
        StartedOperation { walk: self.walk, subject, started: Instant::now() }
    }

    /// Runs an operation that has no object to show, between the events for its start and its end.
    pub(crate) async fn announced<T>(
        &self,
        operation: Operation,
        work: impl Future<Output = Outcome<T>>,
    ) -> Outcome<T> {
        let started = self.start(operation, None, &NO_OBJECT);
        let outcome = work.await;
        started.end(if outcome.is_ok() { Some(&NO_OBJECT) } else { None });
        outcome
    }
}

impl StartedOperation<'_> {
    /// With the object as it now is, or `None` for a failure.
    pub(crate) fn end(self, result: Option<&Value>) {
        let elapsed = self.started.elapsed();
        let shown = self.walk.engine.secrets.copied.mark(result.unwrap_or(self.subject.object));
        let subject = oxisol_model::Subject { object: &shown, ..self.subject };
        self.walk.reporter.announce(match result {
            Some(_) => Event::Finished(subject, elapsed),
            None => Event::Failed(subject, elapsed),
        });
    }
}
