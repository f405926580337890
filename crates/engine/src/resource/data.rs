//! Reading a data source.

use oxisol_model::{CheckStatus, InstanceKey, Operation, Provider, Storable};
use oxisol_value::{Marks, Value};

use super::{Instance, NO_OBJECT};
use crate::graph::Kind;
use crate::schedule::Outcome;

impl Instance<'_> {
    /// `config` is wholly known. A read that fails inside a `check` block gives `None`, and fails only the check.
    pub(crate) async fn read(&self, provider: &dyn Provider, config: &Value) -> Outcome<Option<Storable>> {
        let subject = self.subject();
        let step = subject.start(Operation::Read, None, &NO_OBJECT);
        let mut messages = Vec::new();
        let mut problems = provider.validate(subject.ty, config).await;
        let mut value = None;
        if !problems.iter().any(|problem| problem.is_error()) {
            let reply = provider.read_data(subject.ty, config).await;
            problems.extend(reply.problems);
            value = reply.value;
        }
        messages.extend(problems.iter().filter(|it| it.is_error()).map(|it| format!("{}: {}", it.summary, it.detail)));
        let read = subject.reply(oxisol_model::Reply { value, problems }).and_then(|value| {
            if value.is_null() || !value.is_wholly_known() {
                return subject
                    .provider_fault("an invalid object", ["The result is null or holds unknown values.".to_owned()]);
            }
            subject.storable(&value, &config.marked_paths(Marks::SENSITIVE))
        });
        step.end(read.as_deref().ok());
        read.map(Some).or_else(|failed| self.fail_check(messages.join("\n")).map(|()| None).ok_or(failed))
    }

    fn fail_check(&self, mut message: String) -> Option<()> {
        self.block.config.check.as_ref()?;
        let graph = self.walk().graph;
        let check = graph.nodes.neighbors(self.id).find(|id| matches!(graph.nodes[*id].kind, Kind::Check(_)))?;
        let module = &self.address.resource.module;
        // The state keeps the message.
        self.walk().engine.given_secrets.borrow().hide(&mut message);
        self.walk().checks.record(check, module, &InstanceKey::None, CheckStatus::Fail, Some(message));
        Some(())
    }
}
