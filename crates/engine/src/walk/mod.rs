//! One pass over the graph: what validating, planning and applying share.
//!
//! A [`Walk`] holds the instances of each module, and each node's value in each of them. It evaluates every node but
//! those of managed resources and data sources. Its caller evaluates those in its own way, and hands their values back.
//!
//! Each field of a `Walk` that has behaviour is a type with a file of its own:
//!
//! | file | holds |
//! | --- | --- |
//! | [`reporter`] | the diagnostics so far |
//! | [`limits`] | how many instances may be worked on at once |
//! | [`apis`] | how many refreshes each API takes at once |
//! | [`values`] | the value of each node |
//! | [`modules`] | the instances of each module |
//! | [`expander`] | how many instances `count` and `for_each` have given |
//! | [`checks`] | the results of conditions |
//! | [`connections`] | the configured providers |
//! | [`leases`] | the ephemeral resources that are open |
//! | [`cycle_group`] | the finished parts of blocks that refer to each other |
//!
//! The other files hold no data. [`scope`] answers references, and the rest each evaluate one kind of thing.

mod apis;
mod checks;
pub(crate) mod conditions;
mod connections;
pub(crate) mod cycle_group;
mod expander;
mod expansion;
pub(crate) mod from_state;
mod leases;
mod limits;
pub(crate) mod misspelt;
pub(crate) mod module_value;
mod modules;
mod outputs;
mod provider_blocks;
mod provider_functions;
mod reporter;
mod scope;
mod values;
mod variables;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::pin::pin;
use std::rc::Rc;

use futures::future::{Either, select};
use oxisol_config::ModuleId;
use oxisol_config::inputs::InputValue;
use oxisol_lang::{Environment, Runtime};
use oxisol_model::{Dialect, Event, Mode, RunPhase, Timing};
use oxisol_syntax::{Code, Diagnostic, Diagnostics};
use oxisol_value::{Str, Value};
use petgraph::graph::{DiGraph, NodeIndex};

pub(crate) use self::checks::Checks;
pub(crate) use self::conditions::Rule;
use self::connections::Connections;
use self::cycle_group::CycleGroups;
pub(crate) use self::cycle_group::{InstanceDependencies, InstanceSource};
use self::expander::Expander;
pub use self::expansion::{Each, Expansion};
use self::leases::Leases;
use self::limits::Limits;
pub(crate) use self::limits::Permit;
pub(crate) use self::modules::ModuleInstanceId;
use self::modules::ModuleInstances;
pub(crate) use self::provider_blocks::{has_unknown_arguments, provider_key};
pub(crate) use self::reporter::Reporter;
pub(crate) use self::scope::ModuleScope;
pub(crate) use self::values::NodeValues;
use crate::Engine;
use crate::graph::{Graph, NodeId, NodeKind};
use crate::schedule::{self, Chains, Failed, Outcome, Stopwatch};

/// The values given for the root module's variables.
pub type Inputs = BTreeMap<Str, InputValue>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WalkPurpose {
    /// Each module has one instance, and every variable and resource is unknown.
    Validate,
    Plan,
    /// A plan that only reads: a failed condition of a resource or an output is a warning.
    Refresh,
    /// A plan to destroy: as `Refresh`, and a `count` or `for_each` that needs objects which do not exist is no error.
    Destroy,
    Apply,
    /// Resources have their stored values, and data sources are read.
    Import,
    /// Only to look at values, as in the console. No provider is configured, and only variables are validated.
    Inspect,
}

impl WalkPurpose {
    fn phase(self) -> Option<RunPhase> {
        match self {
            Self::Validate => Some(RunPhase::Validate),
            Self::Plan | Self::Refresh | Self::Destroy => Some(RunPhase::Plan),
            Self::Apply => Some(RunPhase::Apply),
            Self::Import | Self::Inspect => None,
        }
    }
}

pub(crate) struct Walk<'e> {
    pub engine: &'e Engine<'e>,
    pub graph: &'e Graph<'e>,
    pub purpose: WalkPurpose,
    /// Instances that are not known yet are no error.
    pub may_defer: bool,
    pub runtime: Runtime,
    inputs: Inputs,

    pub reporter: Rc<Reporter<'e>>,
    pub limits: Limits,
    pub values: NodeValues,
    pub modules: ModuleInstances<'e>,
    pub expander: Expander,
    pub checks: Checks,
    pub connections: Connections<'e>,
    leases: Leases,
    pub cycle_groups: CycleGroups,
}

impl<'e> Walk<'e> {
    pub(crate) fn new(engine: &'e Engine<'e>, purpose: WalkPurpose, inputs: Inputs, environment: Environment) -> Self {
        let Engine { config, graph, host, .. } = engine;
        let mut runtime = Runtime::new(&host.context, environment, config.sources.clone());
        runtime.follows_opentofu = config.dialect == Dialect::OpenTofu;
        runtime.has_unfinished_values = !graph.cycle_groups.is_empty();
        let reporter = Rc::new(Reporter::new(host.progress, &engine.secrets));
        Self {
            engine,
            graph,
            purpose,
            may_defer: false,
            runtime,
            inputs,
            limits: Limits::new(host.parallelism, purpose, host.context.interrupt().clone()),
            values: NodeValues::new(graph.len()),
            modules: ModuleInstances::new(config),
            expander: Expander::default(),
            checks: Checks::new(graph),
            connections: Connections::new(engine, reporter.clone()),
            leases: Leases::default(),
            // In a destroy, an object that is already gone is unknown, where the plan that created it had a value.
            cycle_groups: CycleGroups::new(purpose != WalkPurpose::Destroy),
            reporter,
        }
    }

    /// Runs `work` to its end, meanwhile renewing ephemeral resources and passing an interrupt on to the providers.
    pub(crate) fn drive<T>(&self, work: impl Future<Output = T>) -> T {
        let interrupt = self.engine.host.context.interrupt();
        let stop_when_interrupted = async {
            interrupt.raised().await;
            self.reporter.announce(Event::Stopping);
            self.connections.stop_all().await;
        };
        let background = async {
            futures::join!(stop_when_interrupted, self.leases.keep_renewed(self));
            std::future::pending::<Infallible>().await
        };
        futures::executor::block_on(async {
            let result = match select(pin!(work), pin!(background)).await {
                Either::Left((result, _)) => result,
                Either::Right((never, _)) => match never {},
            };
            self.leases.close_all(self).await;
            if interrupt.is_raised() {
                let error = Diagnostic::error("Interrupted", "The run was stopped before it could finish.");
                self.reporter.report(error.code(Code::Interrupted));
            }
            result
        })
    }

    /// Runs each task once all that it waits for have succeeded. It is an error if some are left undone with no reason
    /// given. `describe` names the tasks that mean something to the user, for that error.
    pub(crate) async fn run_tasks<T, E>(
        &self,
        tasks: &DiGraph<T, E>,
        chains: &Chains,
        run: impl AsyncFn(NodeIndex) -> Outcome,
        describe: impl Fn(&T) -> Option<String>,
    ) {
        let progress = self.engine.host.progress;
        let stopwatch = if progress.wants_timings() { Some(Stopwatch::start(tasks.node_count())) } else { None };
        let run_timed = async |task| {
            let outcome = run(task).await;
            if let Some(stopwatch) = &stopwatch {
                stopwatch.note_end(task);
            }
            outcome
        };
        let unfinished = schedule::run(tasks, chains, run_timed).await;
        if let Some(stopwatch) = stopwatch
            && let Some(phase) = self.purpose.phase()
        {
            let critical_path = stopwatch.critical_path(tasks, &describe);
            progress.timed(Timing::Phase { phase, time: stopwatch.elapsed(), critical_path });
        }

        if !self.reporter.has_errors()
            && !self.engine.host.context.interrupt().is_raised()
            && let Some(error) = unfinished.into_error(|task| describe(&tasks[task]))
        {
            self.reporter.report(error);
        }
    }

    /// As [`Self::run_tasks`], with one task for each node of the graph.
    pub(crate) async fn run_nodes(&self, run: impl AsyncFn(NodeId) -> Outcome) {
        let describe = |id: &NodeId| Some(self.graph.block(*id)?.address.to_string());
        self.run_tasks(&self.graph.tasks::<_, ()>(|id| id), &Chains::default(), run, describe).await;
    }

    /// Evaluates a node that is not a managed resource or a data source.
    pub(crate) async fn evaluate(&self, id: NodeId) -> Outcome {
        let node = &self.graph.nodes[id];
        match &node.kind {
            NodeKind::Call => self.modules.expand(self, node.module),
            NodeKind::Variable(variable) => variables::evaluate(self, id, variable),
            NodeKind::Local(local) => {
                self.evaluate_in_each(id, |scope| self.reporter.accept(scope.evaluate(&local.expr)))
            }
            NodeKind::Output(output) => outputs::evaluate(self, id, output),
            NodeKind::Check(check) => conditions::evaluate_check_block(self, id, check),
            NodeKind::Provider(provider) => provider_blocks::evaluate(self, node.module, provider).await,
            NodeKind::Block(block) if block.mode() == Mode::Ephemeral => self.leases.open_block(self, id, block).await,
            NodeKind::Block(_) | NodeKind::Triggers(_) | NodeKind::Closed | NodeKind::CycleGroup => Ok(()),
        }
    }

    /// The top level of each instance of a module.
    pub(crate) fn scopes(&self, module: ModuleId) -> impl Iterator<Item = ModuleScope<'_>> {
        (0..self.modules.count(module)).map(move |instance| ModuleScope::new(self, module, instance))
    }

    /// Gives a node its value in each instance of its module, going on after a failure to report the others.
    fn evaluate_in_each(&self, id: NodeId, mut evaluate: impl FnMut(ModuleScope<'_>) -> Outcome<Value>) -> Outcome {
        let module = self.graph.nodes[id].module;
        let mut values = Vec::with_capacity(self.modules.count(module));
        let mut outcome = Ok(());
        for scope in self.scopes(module) {
            match self.evaluate_in(id, scope, &mut evaluate) {
                Ok(value) => values.push(value),
                Err(Failed) => outcome = Err(Failed),
            }
        }
        outcome?;
        self.values.set(id, values);
        Ok(())
    }

    /// A node's value in one instance of its module. Nothing is evaluated in an instance that a test overrides.
    fn evaluate_in(
        &self,
        id: NodeId,
        scope: ModuleScope<'_>,
        evaluate: impl FnOnce(ModuleScope<'_>) -> Outcome<Value>,
    ) -> Outcome<Value> {
        match (scope.overridden_outputs(), &self.graph.nodes[id].kind) {
            (Some(outputs), NodeKind::Output(output)) => Ok(outputs.get(&output.name).cloned().unwrap_or_default()),
            (Some(_), _) => Ok(Value::dynamic()),
            (None, _) => self.reporter.in_module_instance(scope.address(), || evaluate(scope)),
        }
    }

    /// Those since the last call, with their fixes.
    pub(crate) fn take_diagnostics(&self) -> Diagnostics {
        let mut diagnostics = self.reporter.take();
        self.engine.host.add_fixes(self.graph, Some(self), &mut diagnostics);
        diagnostics
    }
}
