//! Ephemeral resources: opened when the walk reaches them, renewed while it runs, closed at its end.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::time::SystemTime;

use futures::future::select;
use oxisol_model::{InstanceAddress, Lease, Operation, Provider};
use oxisol_value::{Marks, Value};
use tokio::sync::Notify;

use super::{Phase, Rule, Walk};
use crate::graph::{Block, NodeId};
use crate::resource::{Instance, NO_OBJECT, Subject};
use crate::schedule::Outcome;

#[derive(Default)]
pub(super) struct Leases {
    /// In the order in which they were opened.
    open: RefCell<Vec<Open>>,
    opened: Notify,
}

#[derive(Clone)]
struct Open {
    node: NodeId,
    address: InstanceAddress,
    provider: Arc<dyn Provider>,
    lease: Lease,
}

impl Walk<'_> {
    pub(super) async fn open_all(&self, id: NodeId, block: &Block<'_>) -> Outcome {
        if self.phase == Phase::Inspect {
            return Ok(());
        }
        let expansions = self.expand_block(id, block)?;
        self.each_instance(id, block, &expansions, async |instance| self.open(instance).await).await
    }

    async fn open(&self, instance: &Instance<'_>) -> Outcome<Value> {
        let (subject, lifecycle) = (instance.subject(), &instance.block.config.lifecycle);
        let _permit = self.permit().await?;
        instance.conditions(&lifecycle.preconditions, Rule::Precondition, None)?;
        let config = instance.config()?;
        let schema = &instance.block.schema.block;
        if !config.is_wholly_known() {
            return Ok(Value::unknown(schema.ty().clone()).with_marks(Marks::EPHEMERAL));
        }
        let (provider, _) = instance.provider().await?;
        subject.problems(provider.validate(subject.ty, &config).await)?;
        let step = subject.start(Operation::Open, None, &NO_OBJECT);
        let opened = subject.reply(provider.open(subject.ty, &config).await);
        step.end(opened.as_ref().ok().map(|_| &NO_OBJECT));
        let (value, lease) = opened?;
        self.leases.open.borrow_mut().push(Open {
            node: instance.id,
            address: instance.address.clone(),
            provider,
            lease,
        });
        self.leases.opened.notify_one();
        let value = value.with_marks_at(&config.marked_paths(Marks::SENSITIVE), Marks::SENSITIVE);
        let value = schema.mark_sensitive(&value).with_marks(Marks::EPHEMERAL);
        instance.conditions(&lifecycle.postconditions, Rule::Postcondition, Some(&value))?;
        Ok(value)
    }

    pub(super) async fn renew_leases(&self) {
        loop {
            let dues = self.leases.open.borrow().iter().map(|open| open.lease.renew_at).collect::<Vec<_>>();
            let next = dues.into_iter().enumerate().filter_map(|(position, due)| Some((due?, position))).min();
            let Some((due, position)) = next else {
                self.leases.opened.notified().await;
                continue;
            };
            if let Ok(wait) = due.duration_since(SystemTime::now()) {
                select(futures_timer::Delay::new(wait), pin!(self.leases.opened.notified())).await;
                continue;
            }
            let open = self.leases.open.borrow()[position].clone();
            let Some(block) = self.graph.block(open.node) else { return };
            let subject = Subject::of_block(self, block, &open.address);
            let step = subject.start(Operation::Renew, None, &NO_OBJECT);
            let renewed = subject.reply(open.provider.renew(subject.ty, &open.lease).await);
            step.end(renewed.as_ref().ok().map(|_| &NO_OBJECT));
            self.leases.open.borrow_mut()[position].lease = renewed.unwrap_or(Lease { renew_at: None, ..open.lease });
        }
    }

    /// Last opened, first closed: a later one may rest on an earlier one.
    pub(super) async fn close_leases(&self) {
        for open in self.leases.open.take().into_iter().rev() {
            let Some(block) = self.graph.block(open.node) else { continue };
            let subject = Subject::of_block(self, block, &open.address);
            let step = subject.start(Operation::Close, None, &NO_OBJECT);
            let closed = subject.problems(open.provider.close(subject.ty, &open.lease).await);
            step.end(closed.ok().map(|()| &NO_OBJECT));
        }
    }
}
