//! Ephemeral resources: opened when the walk reaches them, renewed while it runs, closed at its end.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;
use std::time::SystemTime;

use futures::future::select;
use oxisol_model::{InstanceAddress, Lease, Operation, Provider};
use oxisol_value::{Marks, Value};
use tokio::sync::Notify;

use super::{Rule, Walk, WalkPurpose};
use crate::graph::{Block, NodeId};
use crate::resource::{BlockInstances, Instance, Subject};
use crate::schedule::Outcome;

#[derive(Default)]
pub(super) struct Leases {
    /// In the order in which they were opened.
    open: RefCell<Vec<OpenResource>>,
    /// Wakes the renewing, since a new lease may be due sooner than the others.
    has_new_lease: Notify,
}

#[derive(Clone)]
struct OpenResource {
    node: NodeId,
    address: InstanceAddress,
    provider: Arc<dyn Provider>,
    lease: Lease,
}

impl Leases {
    /// Opens each instance of an `ephemeral` block, and gives the block its value.
    pub(super) async fn open_block(&self, walk: &Walk<'_>, id: NodeId, block: &Block<'_>) -> Outcome {
        if walk.purpose == WalkPurpose::Inspect {
            return Ok(());
        }
        let instances = BlockInstances::new(walk, id, block);
        let expansions = instances.expand()?;
        instances.evaluate(&expansions, async |instance| self.open(instance).await).await
    }

    async fn open(&self, instance: &Instance<'_>) -> Outcome<Value> {
        let lifecycle = &instance.block.config.lifecycle;
        let schema = &instance.block.schema.block;
        let _permit = instance.walk().limits.request_permit().await?;
        instance.conditions(&lifecycle.preconditions, Rule::Precondition, None)?;
        let config = instance.config()?;
        // It cannot be opened until the apply.
        if !config.is_wholly_known() {
            return Ok(Value::unknown(schema.ty().clone()).with_marks(Marks::EPHEMERAL));
        }
        let (provider, _) = instance.provider().await?;
        instance.validate(&*provider, &config).await?;

        let subject = instance.subject();
        let open =
            async { subject.reply(subject.walk.limits.call(&*provider, || provider.open(subject.ty, &config)).await) };
        let (value, lease) = subject.announced(Operation::Open, open).await?;
        self.open.borrow_mut().push(OpenResource {
            node: instance.id,
            address: instance.address.clone(),
            provider,
            lease,
        });
        self.has_new_lease.notify_one();

        let value = value.with_marks_at(&config.marked_paths(Marks::SENSITIVE), Marks::SENSITIVE);
        let value = schema.mark_sensitive(&value).with_marks(Marks::EPHEMERAL);
        instance.conditions(&lifecycle.postconditions, Rule::Postcondition, Some(&value))?;
        Ok(value)
    }

    /// Renews each lease when it is due. It runs until it is dropped.
    pub(super) async fn keep_renewed(&self, walk: &Walk<'_>) {
        loop {
            let Some((due, position)) = self.next_renewal() else {
                self.has_new_lease.notified().await;
                continue;
            };
            if let Ok(wait) = due.duration_since(SystemTime::now()) {
                select(futures_timer::Delay::new(wait), pin!(self.has_new_lease.notified())).await;
                continue;
            }
            let OpenResource { node, address, provider, lease } = self.open.borrow()[position].clone();
            let Some(block) = walk.graph.block(node) else { return };
            let subject = Subject::of_block(walk, block, &address);
            let renew = async { subject.reply(provider.renew(subject.ty, &lease).await) };
            let renewed = subject.announced(Operation::Renew, renew).await;
            // A lease that could not be renewed is not tried again, and is still closed.
            self.open.borrow_mut()[position].lease = renewed.unwrap_or(Lease { renew_at: None, ..lease });
        }
    }

    /// When the next lease is due, and its position.
    fn next_renewal(&self) -> Option<(SystemTime, usize)> {
        let open = self.open.borrow();
        open.iter().enumerate().filter_map(|(position, resource)| Some((resource.lease.renew_at?, position))).min()
    }

    /// The last to be opened is the first to be closed, since it may depend on an earlier one.
    pub(super) async fn close_all(&self, walk: &Walk<'_>) {
        for OpenResource { node, address, provider, lease } in self.open.take().into_iter().rev() {
            let Some(block) = walk.graph.block(node) else { continue };
            let subject = Subject::of_block(walk, block, &address);
            let close = async { subject.problems(provider.close(subject.ty, &lease).await) };
            // A failure has been reported, and the others must be closed all the same.
            let _ = subject.announced(Operation::Close, close).await;
        }
    }
}
