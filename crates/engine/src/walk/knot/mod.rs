//! Works out a knot of the graph piece by piece, in the order that its values turn out to have.
//!
//! The pieces are cells. An attempt at a cell evaluates its expressions, and notes each cell that they ask for. If some
//! are not done, it is repeated once they are. Nothing recurses, so a chain may have any length.

mod attempt;
mod cycle;
mod named;
mod references;
mod run;

use std::cell::RefCell;
use std::rc::Rc;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use itertools::Itertools;
use oxisol_model::{InstanceAddress, InstanceKey};
use oxisol_syntax::Span;
use oxisol_value::Value;

pub(crate) use self::run::Source;
use super::{Expansion, Walk};
use crate::graph::{Kind, Knot, NodeId};
use crate::resource::Instance;
use crate::schedule::Outcome;

/// A piece of one node in one instance of a module. For a module call, that is an instance of the caller.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Cell {
    node: NodeId,
    frame: usize,
    piece: Piece,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Piece {
    /// The instances of a module, in all instances of its caller.
    Frames,
    Expansion,
    /// `each.value` at a position, where the keys were found without it.
    Element(usize),
    Instance(usize),
    /// The keys and types of the value.
    Shape,
    /// The value, or for a named one the part at these keys. For a module's end, that all in it is done.
    Value(Vec<InstanceKey>),
}

const WHOLE: Piece = Piece::Value(Vec::new());

/// What a cell gives.
#[derive(Clone, Default)]
struct Found {
    value: Value,
    /// How many of the keys led to the value.
    taken: usize,
    expansion: Option<Expansion>,
    /// The expansion has unknowns in place of the elements that rest on the knot.
    lacks_elements: bool,
}

struct Entry {
    cell: Cell,
    found: Option<Found>,
    /// For an instance that is done.
    address: Option<InstanceAddress>,
    /// The entries of the nearest instances that it stands for.
    instances: Rc<[usize]>,
    /// For a resource's instance that is done, those that it needs.
    needed: Rc<[usize]>,
    is_deferred: bool,
    /// Those of the last attempt, each with the reference that asked for it.
    waits_for: Vec<(usize, Option<Span>)>,
    remaining: usize,
    waiters: Vec<usize>,
}

/// What one attempt asked for.
#[derive(Default)]
struct Trace {
    used: Vec<usize>,
    missing: Vec<(Cell, Option<Span>)>,
    /// A stand-in was given, so an unknown condition or key may be known at the next attempt.
    is_provisional: bool,
}

/// What an instance rests on inside its knot.
pub(crate) struct Needs {
    /// The nearest ones, sorted. A data source brings the resources that it rests on.
    pub instances: Vec<InstanceAddress>,
    /// Among them is a block or a module whose instances are not known.
    pub is_deferred: bool,
}

#[derive(Default)]
pub(super) struct Cells {
    /// The members of the knots that are being worked out.
    open: RefCell<FixedBitSet>,
    positions: RefCell<HashMap<Cell, usize>>,
    entries: RefCell<Vec<Entry>>,
    trace: RefCell<Trace>,
}

impl Cells {
    fn peek(&self, cell: &Cell) -> Option<(usize, Found)> {
        let position = *self.positions.borrow().get(cell)?;
        Some((position, self.entries.borrow()[position].found.clone()?))
    }

    /// Notes the use, or else that the attempt must be repeated.
    fn get(&self, node: NodeId, frame: usize, piece: Piece) -> Option<Found> {
        let (cell, mut trace) = (Cell { node, frame, piece }, self.trace.borrow_mut());
        let Some((position, found)) = self.peek(&cell) else {
            trace.missing.push((cell, None));
            return None;
        };
        trace.used.push(position);
        Some(found)
    }

    /// Whether the attempt has had all that it asked for so far.
    fn complete(&self) -> Option<()> {
        self.trace.borrow().missing.is_empty().then_some(())
    }

    /// The instances behind the entries, and whether one of those is deferred.
    fn behind(&self, used: &[usize]) -> (Rc<[usize]>, bool) {
        let entries = self.entries.borrow();
        let sets = used.iter().map(|at| &entries[*at].instances).filter(|set| !set.is_empty());
        let instances = match sets.unique_by(|set| Rc::as_ptr(set)).exactly_one() {
            Ok(only) => only.clone(),
            Err(sets) => sets.flat_map(|set| set.iter().copied()).sorted_unstable().dedup().collect(),
        };
        (instances, used.iter().any(|at| entries[*at].is_deferred))
    }

    fn needs(&self, (instances, is_deferred): &(Rc<[usize]>, bool)) -> Needs {
        let entries = self.entries.borrow();
        let addresses = instances.iter().filter_map(|at| entries[*at].address.clone());
        Needs { instances: addresses.sorted().collect(), is_deferred: *is_deferred }
    }
}

impl Walk<'_> {
    /// From here until [`Self::close_knot`], a reference to a member asks for cells.
    pub(crate) fn open_knot(&self, knot: &Knot) {
        self.cells.open.borrow_mut().extend(knot.members.iter().map(|id| id.index()));
    }

    pub(crate) fn is_open(&self, id: NodeId) -> bool {
        self.cells.open.borrow().contains(id.index())
    }

    /// Works out the instances that `is_wanted` picks, and all that they need.
    pub(crate) async fn settle_instances(
        &self,
        knot: &Knot,
        source: &impl Source,
        is_wanted: impl Fn(NodeId, &InstanceAddress) -> bool,
    ) -> Outcome {
        let ask = || {
            for (id, block) in self.graph.blocks_of(knot) {
                for place in self.open_places(self.graph.nodes[id].module) {
                    let Some(expansion) = self.open_expansion(id, place.frame) else { continue };
                    let mut address = block.resource_in(place.address()).instance(InstanceKey::None);
                    for position in 0..expansion.len() {
                        address.key = expansion.key(position);
                        if is_wanted(id, &address) {
                            self.cells.get(id, place.frame, Piece::Instance(position));
                        }
                    }
                }
            }
        };
        self.settle_cells(source, ask).await.map(drop)
    }

    /// Works out all that one instance's expressions need. `None` if the configuration does not have it.
    pub(crate) async fn settle_arguments(
        &self,
        id: NodeId,
        address: &InstanceAddress,
        source: &impl Source,
    ) -> Outcome<(Option<Instance<'_>>, Needs)> {
        let ask = || {
            let frame = self.open_frames(self.graph.nodes[id].module)?.position(&address.resource.module)?;
            let instance = self.open_instance(id, frame, self.open_expansion(id, frame)?.position(&address.key)?)?;
            self.try_arguments(&instance);
            Some(instance)
        };
        self.settle_cells(source, ask).await
    }

    /// Works out the rest, and gives variables and outputs their values. The phase then gives blocks theirs.
    pub(crate) async fn close_knot(&self, knot: &Knot, source: &impl Source) -> Outcome {
        self.open_knot(knot);
        self.settle_instances(knot, source, |_, _| true).await?;
        let members = || knot.members.iter().map(|id| (*id, &self.graph.nodes[*id]));
        let ask = || {
            let mut all = Vec::new();
            for (id, node) in members() {
                let places = self.open_places(node.module);
                if matches!(node.kind, Kind::Variable(_) | Kind::Output(_)) {
                    let values = places.filter_map(|place| Some(self.cells.get(id, place.frame, WHOLE)?.value));
                    all.push((id, values.collect()));
                }
            }
            all
        };
        for (id, values) in self.settle_cells(source, ask).await?.0 {
            self.checks.expect_one_in_each_frame(self, id);
            self.set_values(id, values);
        }
        members().for_each(|(id, _)| self.cells.open.borrow_mut().remove(id.index()));
        Ok(())
    }

    pub(crate) fn settled_expansion(&self, node: NodeId, frame: usize) -> Option<Expansion> {
        self.cells.peek(&Cell { node, frame, piece: Piece::Expansion })?.1.expansion
    }

    pub(crate) fn settled_value(&self, node: NodeId, frame: usize, position: usize) -> Option<Value> {
        Some(self.cells.peek(&Cell { node, frame, piece: Piece::Instance(position) })?.1.value)
    }
}
