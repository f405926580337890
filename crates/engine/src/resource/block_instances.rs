//! All instances of one block, in all instances of its module.

use std::cell::RefCell;

use oxisol_syntax::Diagnostic;
use oxisol_value::Value;

use super::Instance;
use crate::graph::{Block, NodeId};
use crate::schedule::{self, Failed, Outcome};
use crate::walk::{Expansion, ModuleInstanceId, ModuleScope, Walk, WalkPurpose};

/// For a block in a cycle group, it takes over what the group has worked out, and evaluates none of that again.
#[derive(Clone, Copy)]
pub(crate) struct BlockInstances<'w> {
    walk: &'w Walk<'w>,
    id: NodeId,
    block: &'w Block<'w>,
}

impl<'w> BlockInstances<'w> {
    pub(crate) fn new(walk: &'w Walk<'w>, id: NodeId, block: &'w Block<'w>) -> Self {
        Self { walk, id, block }
    }

    /// Evaluates `count` or `for_each`. The result is by instance of the module.
    pub(crate) fn expand(self) -> Outcome<Vec<Expansion>> {
        let Self { walk, id, block } = self;
        let module = walk.graph.nodes[id].module;
        let mut expansions = Vec::new();
        let mut outcome = Ok(());
        for scope in walk.scopes(module) {
            match self.expand_in(scope) {
                Ok(expansion) => expansions.push(expansion),
                Err(Failed) => outcome = Err(Failed),
            }
        }
        outcome?;

        let may_have_instances =
            |expansion: &Expansion| !expansion.is_empty() || matches!(expansion, Expansion::Unknown);
        if let Some(span) = block.self_reference
            && walk.purpose != WalkPurpose::Import
            && expansions.iter().any(may_have_instances)
        {
            let detail = format!("{} cannot refer to itself.", block.address.resource);
            return walk.reporter.fail(Diagnostic::error("Self-referential block", detail).at(span));
        }
        let instances = walk.scopes(module).zip(&expansions).flat_map(|(scope, expansion)| {
            (0..expansion.len()).map(move |position| (scope.address().clone(), expansion.key(position)))
        });
        walk.checks.expect(id, instances);
        Ok(expansions)
    }

    fn expand_in(self, scope: ModuleScope<'_>) -> Outcome<Expansion> {
        let Self { walk, id, block } = self;
        if let Some(expansion) = walk.cycle_groups.finished_expansion(id, scope.module_instance) {
            return Ok(expansion);
        }
        walk.reporter.in_module_instance(scope.address(), || walk.expander.expand(&block.config.repetition, scope))
    }

    /// Works out the value of each instance, and from them gives the block its own.
    pub(crate) async fn evaluate(
        self,
        expansions: &[Expansion],
        value: impl AsyncFn(&Instance<'_>) -> Outcome<Value>,
    ) -> Outcome {
        let values = self.values(expansions, value).await?;
        let gathered = expansions.iter().zip(values).map(|(expansion, values)| expansion.gather(values));
        self.walk.values.set(self.id, gathered.collect());
        Ok(())
    }

    /// Calls `value` for several instances at a time. The result is by instance of the module, then by position.
    pub(crate) async fn values(
        self,
        expansions: &[Expansion],
        value: impl AsyncFn(&Instance<'_>) -> Outcome<Value>,
    ) -> Outcome<Vec<Vec<Value>>> {
        let Self { walk, id, block } = self;
        let module = walk.graph.nodes[id].module;
        let values: Vec<_> = expansions.iter().map(|expansion| vec![Value::NULL; expansion.len()]).collect();
        let values = RefCell::new(values);
        let evaluate_one = async |(module_instance, position): (ModuleInstanceId, usize)| {
            let found = match walk.cycle_groups.finished_value(id, module_instance, position) {
                Some(finished) => finished,
                None => {
                    let expansion = &expansions[module_instance];
                    let scope = ModuleScope::new(walk, module, module_instance);
                    value(&Instance::new(id, block, scope, expansion.key(position), expansion.each(position))).await?
                }
            };
            values.borrow_mut()[module_instance][position] = found;
            Ok(())
        };
        let positions = expansions.iter().enumerate().flat_map(|(module_instance, expansion)| {
            (0..expansion.len()).map(move |position| (module_instance, position))
        });
        schedule::for_each(positions, walk.limits.instances_at_once(block), evaluate_one).await?;
        Ok(values.into_inner())
    }
}
