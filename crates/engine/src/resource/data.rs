//! Reading a data source.

use itertools::Itertools;
use oxisol_model::{CheckStatus, InstanceKey, Operation, Problem, Provider, Reply, Storable};
use oxisol_value::{Marks, Value};

use super::{Instance, NO_OBJECT};
use crate::graph::{NodeId, NodeKind};
use crate::schedule::Outcome;

impl Instance<'_> {
    /// `config` is wholly known. A read that fails inside a `check` block gives `None`, and fails only the check.
    pub(crate) async fn read(&self, provider: &dyn Provider, config: &Value) -> Outcome<Option<Storable>> {
        let subject = self.subject();
        let started = subject.start(Operation::Read, None, &NO_OBJECT);
        let mut reply = Reply { value: None, problems: provider.validate(subject.ty, config).await };
        // Only the planned outputs of another root module can be unknown.
        let mut may_be_unknown = self.address.resource.name.is_remote_state();
        if !reply.problems.iter().any(Problem::is_error) {
            let read = if let Some(foreseen) = self.walk().engine.host.catalog.foresee(subject.ty, config) {
                may_be_unknown = true;
                foreseen
            } else {
                self.walk().limits.call(provider, || provider.read_data(subject.ty, config)).await
            };
            reply.problems.extend(read.problems);
            reply.value = read.value;
        }
        let errors = reply.problems.iter().filter(|problem| problem.is_error());
        let mut message = errors.map(|error| format!("{}: {}", error.summary, error.detail)).join("\n");
        let object = self.object_from(reply, config, may_be_unknown);
        started.end(object.as_deref().ok());

        if object.is_err()
            && let Some(check) = self.enclosing_check()
        {
            let walk = self.walk();
            // The state keeps the message.
            walk.engine.secrets.given.hide(&mut message);
            walk.checks.record(
                check,
                &self.address.resource.module,
                &InstanceKey::None,
                CheckStatus::Fail,
                Some(message),
            );
            return Ok(None);
        }
        object.map(Some)
    }

    fn object_from(&self, reply: Reply<Value>, config: &Value, may_be_unknown: bool) -> Outcome<Storable> {
        let subject = self.subject();
        let value = subject.reply(reply)?;
        if value.is_null() || !(may_be_unknown || value.is_wholly_known()) {
            let fault = "The result is null or holds unknown values.".to_owned();
            return subject.provider_fault("invalid object", [fault]);
        }
        subject.storable(&value, &config.marked_paths(Marks::SENSITIVE))
    }

    /// The node of the `check` block in which the data source is declared.
    fn enclosing_check(&self) -> Option<NodeId> {
        self.block.config.check.as_ref()?;
        let graph = self.walk().graph;
        graph.nodes.neighbors(self.id).find(|id| matches!(graph.nodes[*id].kind, NodeKind::Check(_)))
    }
}
