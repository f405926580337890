//! The evaluation behind `preview`, `explain` and the language server: it expands and evaluates each block, and asks no
//! provider about any.

pub(crate) mod foresee;

use std::cell::RefCell;

use foldhash::{HashMap, HashSet};
use oxisol_config::{ModuleId, ROOT, Repetition};
use oxisol_engine::inspect::objects::map_members;
use oxisol_engine::inspect::{Block, Declaration, DryRun, Evaluation, Graph, Instance, NodeId, ObjectSource};
use oxisol_engine::{Engine, Inputs};
use oxisol_model::{Gaps, InstanceAddress, InstanceKey, Mode, ModuleInstance, Plan, ResourceChange, State, Target};
use oxisol_syntax::{Code, Diagnostic};
use oxisol_value::{Marks, Value};

pub(crate) use self::foresee::with_write_only_marked;

/// Where to look for what only a provider knows.
#[derive(Clone, Copy)]
pub enum Knowledge<'a> {
    Nothing,
    State(&'a State),
    Plan(&'a Plan),
}

impl<'a> Knowledge<'a> {
    pub(crate) fn plan(self) -> Option<&'a Plan> {
        match self {
            Self::Plan(plan) => Some(plan),
            Self::Nothing | Self::State(_) => None,
        }
    }
}

pub struct Outline<'e> {
    pub graph: Graph<'e>,
    pub run: DryRun<'e>,
    pub knowledge: Knowledge<'e>,
    /// The root module's variables that have neither a value nor a default.
    unset_variables: HashSet<NodeId>,
    /// Of each instance that the plan, if there is one, does not hold.
    arguments: RefCell<HashMap<InstanceAddress, Value>>,
}

impl<'e> Outline<'e> {
    pub fn new(engine: &'e Engine<'e>, inputs: Inputs, knowledge: Knowledge<'e>) -> Self {
        let graph = engine.graph();
        let variables = graph.config().root().module.variables.values();
        let unset_variables = variables
            .filter(|variable| variable.default.is_none() && !inputs.contains_key(&variable.name))
            .filter_map(|variable| graph.variable(ROOT, &variable.name))
            .collect();
        let run = DryRun::new(engine, inputs, knowledge.plan());
        match knowledge {
            Knowledge::Nothing => {}
            Knowledge::State(state) => run.evaluation().note_secrets_of_state(state),
            Knowledge::Plan(plan) => run.evaluation().note_secrets_of_plan(plan),
        }
        Self { graph, run, knowledge, unset_variables, arguments: RefCell::default() }
    }

    pub fn evaluation(&self) -> Evaluation<'_> {
        self.run.evaluation()
    }

    /// Evaluates `nodes` and all that they need, except what an earlier call has evaluated.
    pub fn evaluate(&self, nodes: impl IntoIterator<Item = NodeId>) {
        self.run.evaluate(nodes, self);
    }

    /// The variables, providers and modules that `nodes` need, and that are not set or not installed.
    pub(crate) fn gaps(&self, nodes: impl IntoIterator<Item = NodeId>) -> Gaps {
        let mut gaps = Gaps::default();
        for id in self.graph.with_needs(nodes) {
            let module = &self.graph.config().modules[self.graph.module_of(id)];
            match self.graph.declaration(id) {
                Declaration::Variable(variable) if self.unset_variables.contains(&id) => {
                    gaps.variables.push(variable.name.clone());
                }
                Declaration::Block(block) if block.is_guessed => gaps.providers.push(block.provider.source.clone()),
                Declaration::ModuleStart if module.module.is_missing => gaps.modules.push(module.path.to_string()),
                _ => {}
            }
        }
        gaps.providers.sort();
        gaps.providers.dedup();
        gaps
    }

    /// What the body of an instance gave. `None` if it failed, or if the plan holds the instance.
    pub(crate) fn arguments(&self, address: &InstanceAddress) -> Option<Value> {
        self.arguments.borrow().get(address).cloned()
    }

    /// An instance's value for people: an argument that is not set does not count as unknown.
    pub(crate) fn shown_value(&self, block: Block<'_>, address: &InstanceAddress) -> Option<Value> {
        let value = match self.arguments(address) {
            Some(arguments) => self.completed(block, address, &arguments, false),
            None => self.with_secrets_marked(block, &self.change(address)?.after),
        };
        Some(with_write_only_marked(&block.schema.block, &value))
    }

    /// The arguments, with the stored object's values or unknowns for what the provider decides.
    fn completed(&self, block: Block<'_>, address: &InstanceAddress, arguments: &Value, has_defaults: bool) -> Value {
        let schema = &block.schema.block;
        let stored = self.stored_object(block, address);
        schema.mark_sensitive(&foresee::with_schema(schema, arguments, stored.as_ref(), has_defaults))
    }

    /// `None` also for an object that its provider would have to upgrade.
    fn stored_object(&self, block: Block<'_>, address: &InstanceAddress) -> Option<Value> {
        let state = match self.knowledge {
            Knowledge::State(state) if !block.is_guessed => state,
            Knowledge::Plan(plan) => &plan.prior_state,
            _ => return None,
        };
        let object = state.instance(address)?.current.as_ref()?;
        if object.schema_version != block.schema.version {
            return None;
        }
        let value = object.attributes.decode(block.schema.block.ty()).ok()?;
        Some(self.with_secrets_marked(block, &value))
    }

    /// An object from a provider, with its copies of secrets marked too, so that what is made of them is hidden.
    pub(crate) fn with_secrets_marked(&self, block: Block<'_>, object: &Value) -> Value {
        if block.is_guessed {
            return object.clone();
        }
        let schema = &block.schema.block;
        let object = schema.mark_sensitive(object);
        self.evaluation().note_copied_secrets(&object, schema);
        // A copy that is still unknown has the type of its original, and an object's type shows its keys.
        let has_secret_type = |value: &Value| {
            let is_original = |other: &Value| other.marks().is_sensitive() && other.ty() == value.ty();
            !value.is_known() && value.ty().as_object().is_some() && object.children().iter().any(is_original)
        };
        map_members(schema, &object, |_, member, value| {
            if !member.computed {
                value.clone()
            } else if member.is_copy_of_secret(&[&object]) || has_secret_type(value) {
                value.clone().with_marks(Marks::SENSITIVE)
            } else {
                self.evaluation().mark_secrets(value)
            }
        })
    }

    /// The planned change of an instance's current object.
    pub(crate) fn change(&self, address: &InstanceAddress) -> Option<&'e ResourceChange> {
        let first = changes_from(&self.knowledge.plan()?.changes, address).first();
        first.filter(|change| change.address == *address && change.deposed.is_none())
    }
}

impl ObjectSource for Outline<'_> {
    fn object(&self, instance: Instance<'_>) -> Option<Value> {
        let block = instance.block();
        let address = instance.address();
        if let Some(change) = self.change(address)
            && !change.after.is_null()
        {
            return Some(self.with_secrets_marked(block, &change.after));
        }
        let arguments = block.schema.block.mark_sensitive(&instance.arguments()?);
        let value = if block.is_guessed {
            foresee::without_schema(&arguments)
        } else {
            let arguments = with_write_only_marked(&block.schema.block, &arguments);
            self.completed(block, address, &arguments, !block.provider.source.is_built_in())
        };
        self.arguments.borrow_mut().insert(address.clone(), arguments);
        Some(if block.mode() == Mode::Ephemeral { value.with_marks(Marks::EPHEMERAL) } else { value })
    }
}

/// The module that holds `target`. Refuses an address whose module or block does not exist, whatever its keys.
pub(crate) fn declaring_module(graph: Graph<'_>, target: &Target) -> Result<ModuleId, Diagnostic> {
    let config = graph.config();
    let path = target.module().path();
    if let Some(module) = config.find(&path)
        && target.resource().is_none_or(|resource| graph.block_of(resource).is_some())
    {
        return Ok(module);
    }

    let wanted = target.resource().map_or_else(|| path.to_string(), |resource| resource.block().to_string());
    if let Some(missing) = config.modules.iter().find(|node| node.module.is_missing && path.starts_with(&node.path)) {
        let detail = format!("{wanted} would be inside {}, which is not installed.", missing.path);
        return Err(not_installed(detail));
    }
    let known: Vec<String> = match target.resource() {
        Some(_) => graph.blocks().map(|(_, block)| block.address.to_string()).collect(),
        None => config.modules.iter().skip(1).map(|node| node.path.to_string()).collect(),
    };
    let error = Diagnostic::error("No such block", format!("The configuration does not declare {wanted}."));
    Err(error.suggest(&wanted, known.iter().map(String::as_str)))
}

pub(crate) fn not_installed(detail: String) -> Diagnostic {
    Diagnostic::error("Module not installed", detail).code(Code::ModuleNotInstalled).hint("run `oxisol get`")
}

/// The rest of a plan's sorted changes, from where `address` is or would be.
pub(crate) fn changes_from<'p>(changes: &'p [ResourceChange], address: &InstanceAddress) -> &'p [ResourceChange] {
    &changes[changes.partition_point(|change| change.address < *address)..]
}

/// Whether `instance` is, or lies under, one that `pattern` names. A step with no key stands for all keys.
pub(crate) fn is_under(instance: &ModuleInstance, pattern: &ModuleInstance) -> bool {
    instance.0.len() >= pattern.0.len()
        && pattern.0.iter().zip(instance.0.iter()).all(|(wanted, step)| {
            wanted.name == step.name && (wanted.key == InstanceKey::None || wanted.key == step.key)
        })
}

pub(crate) fn keyword(repetition: &Repetition) -> Option<&'static str> {
    match repetition {
        Repetition::Single => None,
        Repetition::Count(_) => Some("count"),
        Repetition::ForEach(_) => Some("for_each"),
        Repetition::Enabled(_) => Some("enabled"),
    }
}
