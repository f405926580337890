//! One pass over the graph: what every phase shares.
//!
//! A walk holds the instances of each module, and for each node its value in each of them. It evaluates all nodes but
//! those of resources, which the phase evaluates and hands back.

mod conditions;
mod connections;
mod ephemeral;
mod expansion;
mod frames;
mod knot;
mod named;
mod scope;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::pin::pin;

use foldhash::HashSet;
use futures::future::{Either, select};
use oxisol_config::ModuleId;
use oxisol_config::inputs::InputValue;
use oxisol_lang::{Environment, Runtime};
use oxisol_model::{Dialect, Event, InstanceKey, Mode};
use oxisol_syntax::{Code, Diagnostic, Diagnostics, Span};
use oxisol_value::{Str, Value};
use tokio::sync::{Semaphore, SemaphorePermit};

pub(crate) use self::conditions::{Checks, Rule};
pub use self::expansion::{Each, Expansion};
pub(crate) use self::frames::Frames;
pub(crate) use self::knot::{Needs, Source};
pub(crate) use self::scope::Place;
use crate::Engine;
use crate::graph::{Graph, Kind, NodeId};
use crate::schedule::{Failed, Outcome};

/// The values given for the root module's variables.
pub type Inputs = BTreeMap<Str, InputValue>;

/// By node, then by instance of its module.
pub(crate) type NodeValues = Vec<OnceCell<Vec<Value>>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Each module has one instance, and every variable and resource is unknown.
    Validate,
    Plan,
    /// A plan that only reads: a failed condition of a resource or an output is a warning.
    Refresh,
    /// A plan to destroy: as `Refresh`, and a repetition that rests on objects which do not exist is no error.
    Destroy,
    Apply,
    /// Resources have their stored values, and data sources are read.
    Import,
    /// Resources have their stored values, and no condition is checked.
    Inspect,
}

pub(crate) struct Walk<'e> {
    pub engine: &'e Engine<'e>,
    pub graph: &'e Graph<'e>,
    pub phase: Phase,
    pub runtime: Runtime,
    pub checks: Checks,
    /// Instances that are not known yet are no error.
    pub may_defer: bool,
    /// In a knot, a reference that an unknown value decides stands for all that it could mean. A walk that has
    /// unknowns where a plan has values would then find false cycles.
    pub heeds_possible_needs: bool,
    inputs: Inputs,
    /// By module.
    frames: Vec<OnceCell<Frames>>,
    pub values: NodeValues,
    cells: knot::Cells,
    /// The `count`, `for_each` and `enabled` that were unknown in some instance of their module.
    unknown_repetitions: RefCell<HashSet<(ModuleId, Span)>>,
    connections: connections::Connections,
    leases: ephemeral::Leases,
    permits: Semaphore,
    turns: Semaphore,
    instance_count: Cell<usize>,
    diagnostics: RefCell<Diagnostics>,
}

impl<'e> Walk<'e> {
    pub(crate) fn new(engine: &'e Engine<'e>, phase: Phase, inputs: Inputs, environment: Environment) -> Self {
        let mut runtime = Runtime::new(&engine.host.context, environment, engine.config.sources.clone());
        runtime.follows_opentofu = engine.config.dialect == Dialect::OpenTofu;
        runtime.has_unfinished_values = !engine.graph.knots.is_empty();
        Self {
            engine,
            graph: &engine.graph,
            phase,
            runtime,
            checks: Checks::new(&engine.graph),
            may_defer: false,
            heeds_possible_needs: phase != Phase::Destroy,
            cells: knot::Cells::default(),
            unknown_repetitions: RefCell::default(),
            inputs,
            frames: engine.config.modules.iter().map(|_| OnceCell::new()).collect(),
            values: vec![OnceCell::new(); engine.graph.len()],
            connections: connections::Connections::default(),
            leases: ephemeral::Leases::default(),
            permits: Semaphore::new(engine.host.parallelism.clamp(1, Semaphore::MAX_PERMITS)),
            turns: Semaphore::new(engine.host.most_turns()),
            instance_count: Cell::new(0),
            diagnostics: RefCell::default(),
        }
    }

    /// Runs `work` to its end, meanwhile renewing ephemeral resources and passing an interrupt on to the providers.
    pub(crate) fn drive<T>(&self, work: impl Future<Output = T>) -> T {
        let host = &self.engine.host;
        let stop = async {
            host.context.interrupt().raised().await;
            host.progress.report(Event::Stopping);
            self.stop_providers().await;
        };
        let upkeep = async {
            futures::join!(stop, self.renew_leases());
            std::future::pending::<std::convert::Infallible>().await
        };
        futures::executor::block_on(async {
            let result = match select(pin!(work), pin!(upkeep)).await {
                Either::Left((result, _)) => result,
                Either::Right((never, _)) => match never {},
            };
            self.close_leases().await;
            if host.context.interrupt().is_raised() {
                self.report(
                    Diagnostic::error("Interrupted", "The run was stopped before it could finish.")
                        .code(Code::Interrupted),
                );
            }
            result
        })
    }

    /// Evaluates a node that is not a managed resource or a data source.
    pub(crate) async fn evaluate(&self, id: NodeId) -> Outcome {
        let node = &self.graph.nodes[id];
        match &node.kind {
            Kind::Call => self.expand_module(node.module),
            Kind::Variable(variable) => self.variable(id, variable),
            Kind::Local(local) => self.in_each_frame(id, |place| self.accept(place.evaluate(&local.expr))),
            Kind::Output(output) => self.output(id, output),
            Kind::Check(check) => self.check_block(id, check),
            Kind::Provider(provider) => self.provider_block(node.module, provider).await,
            Kind::Block(block) if block.mode() == Mode::Ephemeral => self.open_all(id, block).await,
            Kind::Block(_) | Kind::Triggers(_) | Kind::Closed | Kind::Knot => Ok(()),
        }
    }

    /// Gives a node its value in each instance of its module, going on after a failure to report the others.
    pub(crate) fn in_each_frame(&self, id: NodeId, mut value: impl FnMut(Place<'_>) -> Outcome<Value>) -> Outcome {
        let mut outcome = Ok(());
        let places = self.places(self.graph.nodes[id].module);
        let mut value = |place| self.in_frame(id, place, &mut value);
        let values = places.filter_map(|place| value(place).map_err(|failed| outcome = Err(failed)).ok()).collect();
        outcome.map(|()| self.set_values(id, values))
    }

    fn in_frame(
        &self,
        id: NodeId,
        place: Place<'_>,
        value: impl FnOnce(Place<'_>) -> Outcome<Value>,
    ) -> Outcome<Value> {
        match (place.overridden_outputs(), &self.graph.nodes[id].kind) {
            (Some(outputs), Kind::Output(output)) => Ok(outputs.get(&output.name).cloned().unwrap_or_default()),
            (Some(_), _) => Ok(Value::dynamic()),
            (None, _) => self.naming_instance(place, || value(place)),
        }
    }

    /// Has the errors of `work` name the instance of the module, so that those of many instances can be counted.
    pub(crate) fn naming_instance<T>(&self, place: Place<'_>, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
        let earlier = self.diagnostics.borrow().len();
        work().inspect_err(|_| {
            if place.address().0.iter().any(|step| step.key != InstanceKey::None) {
                for error in self.diagnostics.borrow_mut().iter_mut().skip(earlier) {
                    error.address.get_or_insert_with(|| place.address().to_string());
                }
            }
        })
    }

    pub(crate) fn set_values(&self, id: NodeId, values: Vec<Value>) {
        self.values[id.index()].get_or_init(|| values);
    }

    /// Leaves the values for a test's assertions.
    pub(crate) fn hand_over_values(&self) {
        self.engine.hooks.apply_finished(&self.values);
    }

    /// `None` for a node that this walk left out, or that failed.
    pub(crate) fn value(&self, id: NodeId, frame: usize) -> Option<&Value> {
        self.values[id.index()].get()?.get(frame)
    }

    pub(crate) fn frames(&self, module: ModuleId) -> Option<&Frames> {
        self.frames[module].get()
    }

    /// The right to call a provider or run a provisioner.
    pub(crate) async fn permit(&self) -> Outcome<SemaphorePermit<'_>> {
        self.acquire(&self.permits).await
    }

    /// The right to plan an instance, and to make the calls for it that send no request: validating it, and decoding
    /// its stored object. Those keep the provider busy while the answers to others are on their way.
    pub(crate) async fn turn(&self) -> Outcome<SemaphorePermit<'_>> {
        self.acquire(&self.turns).await
    }

    /// Refused once the run is interrupted.
    async fn acquire<'s>(&self, limit: &'s Semaphore) -> Outcome<SemaphorePermit<'s>> {
        let permit = limit.acquire().await.map_err(|_| Failed)?;
        if self.engine.host.context.interrupt().is_raised() { Err(Failed) } else { Ok(permit) }
    }

    pub(crate) fn report(&self, diagnostics: impl Into<Diagnostics>) {
        let mut diagnostics = diagnostics.into();
        diagnostics.iter_mut().for_each(|diagnostic| self.engine.copied_secrets.borrow().hide_in(diagnostic));
        self.diagnostics.borrow_mut().extend(diagnostics);
    }

    pub(crate) fn fail<T>(&self, diagnostics: impl Into<Diagnostics>) -> Outcome<T> {
        self.report(diagnostics);
        Err(Failed)
    }

    /// Reports the diagnostics of a failure.
    pub(crate) fn accept<T>(&self, result: Result<T, impl Into<Diagnostics>>) -> Outcome<T> {
        result.or_else(|diagnostics| self.fail(diagnostics))
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.diagnostics.borrow().has_errors()
    }

    pub(crate) fn take_diagnostics(&self) -> Diagnostics {
        let mut diagnostics = self.diagnostics.take();
        self.engine.host.add_fixes(self.graph, Some(self), &mut diagnostics);
        diagnostics
    }

    pub(crate) fn announce(&self, event: Event<'_>) {
        self.engine.host.progress.report(event);
    }
}
