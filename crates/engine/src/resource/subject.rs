//! The instance that a provider call is about: where its errors point, and whom its events name.

use std::time::Instant;

use oxisol_config::BoundBody;
use oxisol_model::{DeposedKey, Event, InstanceAddress, Operation, Problem, Reply, ResourceType, Storable};
use oxisol_syntax::{Body, Diagnostic, Severity, Span};
use oxisol_value::{Path, Value};

use crate::graph::Block;
use crate::objects;
use crate::schedule::{Failed, Outcome};
use crate::walk::Walk;

/// For the events of an operation that has no object to name.
pub(crate) static NO_OBJECT: Value = Value::NULL;

#[derive(Clone, Copy)]
pub(crate) struct Subject<'w> {
    pub walk: &'w Walk<'w>,
    pub address: &'w InstanceAddress,
    pub ty: ResourceType<'w>,
    /// `None` once the block is gone from the configuration.
    pub block: Option<&'w Block<'w>>,
}

/// An operation that has been announced.
pub(crate) struct Step<'w> {
    walk: &'w Walk<'w>,
    subject: oxisol_model::Subject<'w>,
    started: Instant,
}

impl<'w> Subject<'w> {
    pub(crate) fn of_block(walk: &'w Walk<'w>, block: &'w Block<'w>, address: &'w InstanceAddress) -> Self {
        Self { walk, address, ty: block.resource_type(), block: Some(block) }
    }

    pub(crate) fn diagnostic(&self, Problem { severity, summary, detail, path }: Problem) -> Diagnostic {
        let diagnostic = Diagnostic::new(severity, summary, detail).address(self.address);
        match self.block {
            Some(block) => {
                self.walk.place_in(diagnostic, &block.body, &block.config.body, block.config.span, path.as_ref())
            }
            None => diagnostic,
        }
    }

    /// Reports a provider's errors and warnings, and fails if there is an error.
    pub(crate) fn problems(&self, problems: Vec<Problem>) -> Outcome {
        let outcome = if problems.iter().any(Problem::is_error) { Err(Failed) } else { Ok(()) };
        let is_scoped = self.block.is_some_and(|block| block.config.check.is_some());
        for problem in problems {
            // Nothing in a `check` block stops a run.
            let severity = if is_scoped { Severity::Warning } else { problem.severity };
            let mut diagnostic = self.diagnostic(Problem { severity, ..problem });
            self.walk.engine.given_secrets.borrow().hide_in(&mut diagnostic);
            self.walk.report(diagnostic);
        }
        outcome
    }

    pub(crate) fn reply<T>(&self, reply: Reply<T>) -> Outcome<T> {
        self.problems(reply.problems)?;
        reply.value.map_or_else(|| self.provider_fault("no result", ["The answer was empty.".to_owned()]), Ok)
    }

    pub(crate) fn fail<T>(&self, summary: &str, detail: impl Into<String>) -> Outcome<T> {
        self.walk.fail(self.diagnostic(Problem::error(summary, detail)))
    }

    /// Fails for an answer that breaks the provider protocol's rules.
    pub(crate) fn provider_fault<T>(&self, what: &str, faults: impl IntoIterator<Item = String>) -> Outcome<T> {
        let faults = faults.into_iter().collect::<Vec<_>>().join("\n");
        let error = self.diagnostic(Problem::error(format!("Provider produced {what}"), faults));
        self.walk.fail(
            error.hint(format!("this is a fault in the provider of {}; report it to its maintainers", self.ty.name)),
        )
    }

    /// A provider's value, fit to be stored: sensitive at `paths` and wherever the schema says.
    pub(crate) fn storable(&self, value: &Value, paths: &[Path]) -> Outcome<Storable> {
        let schema = &self.ty.schema.block;
        let kept = objects::write_only_paths(schema, value);
        if !kept.is_empty() {
            let faults = kept.iter().map(|path| format!("The write-only argument {path} came back with a value."));
            return self.provider_fault("an invalid object", faults);
        }
        let marked = schema.mark_sensitive(&Storable::sensitive_at(value, paths));
        self.note_secrets(&marked);
        Storable::new(marked).or_else(|error| self.fail("Invalid object", error.to_string()))
    }

    /// For each object, before an expression or an event can show it.
    pub(crate) fn note_secrets(&self, object: &Value) {
        let engine = self.walk.engine;
        let name = &self.address.resource.name;
        engine.copied_secrets.borrow().add_object(name, object, &self.ty.schema.block, engine.host.catalog);
    }

    pub(crate) fn start(&self, operation: Operation, deposed: Option<&'w DeposedKey>, object: &'w Value) -> Step<'w> {
        let subject = oxisol_model::Subject { address: self.address, deposed, operation, object };
        self.note_secrets(object);
        self.walk.note_given(object);
        self.walk.announce(Event::Started(oxisol_model::Subject { object: &self.walk.shown(object), ..subject }));
        Step { walk: self.walk, subject, started: Instant::now() }
    }
}

impl Step<'_> {
    /// With the object as it now is, or `None` for a failure.
    pub(crate) fn end(self, result: Option<&Value>) {
        let elapsed = self.started.elapsed();
        let object = &self.walk.shown(result.unwrap_or(self.subject.object));
        let subject = oxisol_model::Subject { object, ..self.subject };
        self.walk.announce(if result.is_some() {
            Event::Finished(subject, elapsed)
        } else {
            Event::Failed(subject, elapsed)
        });
    }
}

impl Walk<'_> {
    /// For each value that goes to a provider, which may quote it in any later error.
    pub(crate) fn note_given(&self, value: &Value) {
        self.engine.given_secrets.borrow_mut().add_marked(value);
    }

    /// For people: with the copies of secrets marked.
    pub(crate) fn shown(&self, value: &Value) -> Value {
        self.engine.copied_secrets.borrow().mark(value)
    }

    /// Puts a provider's diagnostic on the line where Terraform puts it, and names the argument's line if that is another.
    pub(crate) fn place_in(
        &self,
        mut diagnostic: Diagnostic,
        bound: &BoundBody,
        body: &Body,
        header: Span,
        path: Option<&Path>,
    ) -> Diagnostic {
        let whole = if body.as_native().is_some() { header } else { body.brace_span() };
        let span = path.and_then(|path| bound.static_span_of(path)).unwrap_or(whole);
        let sources = &self.engine.config.sources;
        if let Some(exact) = path.and_then(|path| bound.span_of(path)).map(|exact| sources.location(exact))
            && exact != sources.location(span)
        {
            diagnostic.detail =
                format!("{}\n\nIt is about what is written at {exact}.", diagnostic.detail).trim_start().to_owned();
        }
        diagnostic.at(span)
    }
}
