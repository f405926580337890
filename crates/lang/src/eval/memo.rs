//! Keeps loops linear. `keys(local.table)` or `aws_subnet.a[*].id` inside a loop, or in a block with many instances,
//! gives the same large value each time, so each such expression remembers its last result and what it was made from.

use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use oxisol_syntax::{Expr, ExprKind};
use oxisol_value::{ConversionCache, Value};

use super::{Evaluator, Outcome};
use crate::free_traversals;
use crate::references::core_name;

/// Below these, working a result out again costs no more than remembering it.
const FEWEST_ELEMENTS: usize = 32;
const FEWEST_BYTES: usize = 2048;
/// After so many different inputs in a row, an expression is taken to depend on its loop.
const MOST_MISSES: u8 = 8;

/// By the address of the expression's node.
#[derive(Default)]
pub(crate) struct Memo {
    results: Mutex<HashMap<usize, Entry>>,
    /// Of conditionals, whose branches may be the same while their condition differs. Each keeps its node alive.
    conversions: Mutex<HashMap<usize, (Expr, ConversionCache)>>,
}

struct Entry {
    /// Keeps the node alive, so that no other gets its address.
    _expr: Expr,
    /// The inputs and the result. `None` once the expression is given up.
    last: Option<(Vec<Value>, Value)>,
    misses: u8,
}

impl Memo {
    fn lock(&self) -> MutexGuard<'_, HashMap<usize, Entry>> {
        self.results.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lends `work` the cache of one node, which is what `expr` points to.
    pub(super) fn with_conversions<N, T>(
        &self,
        expr: &Expr,
        node: &N,
        work: impl FnOnce(&mut ConversionCache) -> T,
    ) -> T {
        let mut caches = self.conversions.lock().unwrap_or_else(PoisonError::into_inner);
        let address = std::ptr::from_ref(node).addr();
        let (_, cache) = caches.entry(address).or_insert_with(|| (expr.clone(), ConversionCache::default()));
        work(cache)
    }
}

impl Evaluator<'_> {
    /// `node` is what `expr` points to, and `work` evaluates it.
    pub(super) fn remembered<T>(&mut self, expr: &Expr, node: &T, work: impl FnOnce(&mut Self) -> Outcome) -> Outcome {
        self.remembered_at(expr, std::ptr::from_ref(node).addr(), work)
    }

    pub(super) fn remembered_at(
        &mut self,
        expr: &Expr,
        address: usize,
        work: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        let Some(memo) = self.scope.runtime().map(|runtime| &runtime.memo) else { return work(self) };
        // The lock is released before `work`, which may hold other remembered expressions.
        let has_result = memo.lock().get(&address).map(|entry| entry.last.is_some());
        match has_result {
            Some(false) => return work(self),
            Some(true) => {
                let inputs = self.inputs(expr);
                if let Some(result) = self.recall(memo, address, inputs.as_deref()) {
                    return Ok(result);
                }
            }
            None => {}
        }
        self.work_and_keep(memo, expr, address, work)
    }

    /// Whether the node's results are large, and differ from round to round.
    pub(super) fn varies<T>(&self, node: &T) -> bool {
        let address = std::ptr::from_ref(node).addr();
        self.scope.runtime().is_some_and(|it| it.memo.lock().get(&address).is_some_and(|entry| entry.last.is_none()))
    }

    fn recall(&self, memo: &Memo, address: usize, inputs: Option<&[Value]>) -> Option<Value> {
        let mut entries = memo.lock();
        let entry = entries.get_mut(&address)?;
        if let Some((kept, result)) = &entry.last
            && let Some(inputs) = inputs
            && kept.iter().zip(inputs).all(|(kept, input)| kept.is_copy_of(input))
        {
            entry.misses = 0;
            return Some(result.clone());
        }
        entry.misses += 1;
        if entry.misses >= MOST_MISSES {
            entry.last = None;
        }
        None
    }

    fn work_and_keep(
        &mut self,
        memo: &Memo,
        expr: &Expr,
        address: usize,
        work: impl FnOnce(&mut Self) -> Outcome,
    ) -> Outcome {
        let earlier_iterations = self.iterations;
        let result = work(self)?;
        let elements = result.len().max(self.iterations - earlier_iterations);
        if elements >= FEWEST_ELEMENTS || result.as_str().is_some_and(|text| text.len() >= FEWEST_BYTES) {
            let inputs = if is_repeatable(expr) { self.inputs(expr) } else { None };
            let mut entries = memo.lock();
            let entry = entries.entry(address).or_insert_with(|| Entry { _expr: expr.clone(), last: None, misses: 0 });
            entry.last = match inputs {
                Some(inputs) if entry.misses < MOST_MISSES => Some((inputs, result.clone())),
                _ => None,
            };
        }
        Ok(result)
    }

    /// All that the expression can see.
    fn inputs(&self, expr: &Expr) -> Option<Vec<Value>> {
        let roots = free_traversals(expr).into_iter().map(|traversal| self.root(traversal).ok());
        roots.map(|root| root.map(|(value, _)| value.into_owned())).chain([Some(self.splat_item.clone())]).collect()
    }
}

/// Whether the same inputs must give the same result. A template may hold any call.
fn is_repeatable(expr: &Expr) -> bool {
    let mut is_repeatable = true;
    expr.walk(&mut |inner| {
        if let ExprKind::Call(call) = &inner.kind {
            let name = core_name(&call.name);
            is_repeatable &= !matches!(name, "uuid" | "timestamp" | "bcrypt" | "templatefile" | "templatestring");
        }
    });
    is_repeatable
}
