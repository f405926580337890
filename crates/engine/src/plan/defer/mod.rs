//! Leaves to a later plan what has instances that are not known yet, and all that needs it.
//!
//! No provider hears of a deferred instance, and its stored objects stay as they are.

mod listing;
mod stored;

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};
use oxisol_config::ROOT;
use oxisol_model::{Action, Deferral, DeferralReason, Mode, ResourceChange};
use oxisol_syntax::{Diagnostic, Span};
use oxisol_value::Str;

use super::Planner;
use crate::graph::{NodeId, NodeKind};
use crate::resource::BlockInstances;
use crate::schedule::Outcome;
use crate::walk::has_unknown_arguments;

#[derive(Default)]
pub(super) struct Deferrals {
    /// For each node with a deferred instance, the node whose unknown instances are the cause.
    origins: RefCell<HashMap<NodeId, NodeId>>,
    in_planned_groups: RefCell<HashSet<NodeId>>,
    pub list: RefCell<Vec<Deferral>>,
}

impl Deferrals {
    pub(super) fn origin(&self, id: NodeId) -> Option<NodeId> {
        self.origins.borrow().get(&id).copied()
    }
}

/// A reason, and its words.
type Cause = (DeferralReason, Str);

impl Planner<'_> {
    /// Plans a node, or as much of it as is known.
    pub(super) async fn node_or_deferral(&self, id: NodeId) -> Outcome {
        let graph = self.walk.graph;
        if graph.is_evaluated_by_group(id) && self.deferrals.in_planned_groups.borrow().contains(&id) {
            return Ok(());
        }
        let group = graph.group_with_node(id);
        let own = group.map_or(std::slice::from_ref(&id), |group| &group.members);
        let inherited = own.iter().flat_map(|id| graph.needs(*id)).find_map(|needed| self.deferrals.origin(needed));
        let unknown_import = |id: &NodeId| Some((*id, self.unknown_import(graph.block(*id)?)?));
        let import = if inherited.is_none() { own.iter().find_map(unknown_import) } else { None };
        let mut origin = inherited.or(import.map(|(id, _)| id));
        match (origin, import) {
            (_, Some((_, span))) => {
                let words = format!("the import at {} is not known until the apply", self.location(span));
                self.defer_node(id, &(DeferralReason::UnknownImport, words.into())).await?;
            }
            (Some(origin), _) => self.defer_node(id, &self.prerequisite(origin)).await?,
            (None, _) if let Some(span) = self.unknown_provider(id) => {
                let words = format!("its arguments at {} are not known until the apply", self.location(span));
                let name = graph.describe(id).0;
                self.defer(&name, &name, &(DeferralReason::UnknownProvider, words.into()), None);
                origin = Some(id);
            }
            (None, _) => {
                self.node(id).await?;
                self.deferrals.in_planned_groups.borrow_mut().extend(group.iter().flat_map(|group| &group.members));
            }
        }
        // Where a cycle group is deferred whole, its members follow one by one.
        let expanded = if group.is_some() && origin.is_some() { &[] } else { own };
        for &id in expanded {
            if self.list_unknown_instances(id)? {
                origin.get_or_insert(id);
            }
        }
        if let Some(origin) = origin {
            self.deferrals.origins.borrow_mut().extend(own.iter().chain([&id]).map(|id| (*id, origin)));
        }
        Ok(())
    }

    /// The header of a `provider` block that is to be deferred.
    fn unknown_provider(&self, id: NodeId) -> Option<Span> {
        let node = &self.walk.graph.nodes[id];
        let NodeKind::Provider(provider) = &node.kind else { return None };
        if self.options.defers_unknown_providers && has_unknown_arguments(self.walk, node.module, provider) {
            return Some(provider.config.span);
        }
        None
    }

    fn location(&self, span: Span) -> impl std::fmt::Display {
        self.walk.engine.config.sources.location(span)
    }

    fn prerequisite(&self, origin: NodeId) -> Cause {
        let words = format!("it needs {}, which is deferred", self.walk.graph.describe(origin).0);
        (DeferralReason::Prerequisite, words.into())
    }

    fn defer(&self, block: impl ToString, address: impl ToString, cause: &Cause, change: Option<ResourceChange>) {
        let (reason, explanation) = cause.clone();
        let block = block.to_string().into();
        self.deferrals.list.borrow_mut().push(Deferral {
            block,
            address: address.to_string(),
            reason,
            explanation,
            change,
        });
    }

    async fn defer_node(&self, id: NodeId, cause: &Cause) -> Outcome {
        let walk = self.walk;
        let node = &self.walk.graph.nodes[id];
        match &node.kind {
            NodeKind::Block(block) if matches!(block.mode(), Mode::Managed | Mode::Data) => {
                let instances = BlockInstances::new(walk, id, block);
                let expansions = instances.expand()?;
                let expansions = self.blocks[id.index()].expansions.get_or_init(|| expansions);
                instances.evaluate(expansions, async |instance| self.defer_instance(instance, cause)).await?;
                self.defer_leftovers(id, block, expansions, cause)
            }
            NodeKind::CycleGroup if cause.0 == DeferralReason::UnknownImport => {
                let members = walk.graph.group_of(id).into_iter().flat_map(|group| walk.graph.blocks_of(group));
                for (_, block) in members {
                    if self.unknown_import(block).is_some() {
                        self.defer(&block.address, &block.address, cause, None);
                    }
                }
                Ok(())
            }
            NodeKind::Triggers(resource) => self.triggers_beside_deferral(id, *resource).await,
            NodeKind::Block(_) | NodeKind::Provider(_) | NodeKind::Check(_) => Ok(()),
            NodeKind::Output(output) if node.module == ROOT => {
                let name = format!("output.{}", output.name);
                self.defer(&name, &name, cause, None);
                walk.evaluate(id).await
            }
            _ => walk.evaluate(id).await,
        }
    }

    /// A change that goes ahead must not lose its actions: no later plan would trigger them.
    async fn triggers_beside_deferral(&self, id: NodeId, resource: NodeId) -> Outcome {
        let graph = self.walk.graph;
        if self.blocks[resource.index()].changes.borrow().iter().all(|change| change.action == Action::NoOp) {
            return Ok(());
        }
        let mut others =
            graph.needs(id).filter(|needed| *needed != resource && graph.group_with_node(*needed).is_none());
        let Some(origin) = others.find_map(|needed| self.deferrals.origin(needed)) else {
            return self.trigger_actions(resource).await;
        };
        let (name, span) = graph.describe(resource);
        let (origin, _) = graph.describe(origin);
        let detail =
            format!("{name} would change now, but the actions that it triggers need {origin}, which is deferred.");
        let error = Diagnostic::error("Actions cannot be deferred", detail).at(span);
        self.walk.reporter.fail(error.hint(format!("defer the change too: add {origin} to the depends_on of {name}")))
    }
}
