//! Evaluates a whole configuration with no provider, and keeps every value for comparison.

use std::cell::RefCell;
use std::collections::BTreeMap;

use foldhash::HashMap;
use oxisol_advice::editing::with_schema;
use oxisol_engine::inspect::objects::map_members;
use oxisol_engine::inspect::{Block, Declaration, DryRun, Each, Expansion, Instance, ModuleScope, ObjectSource};
use oxisol_engine::{Engine, Inputs};
use oxisol_model::{InstanceAddress, InstanceKey, Mode};
use oxisol_value::{Marks, Type, Value};

use super::{Place, Stored};
use crate::Name;

/// What a trial takes the providers to answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moment {
    /// No object exists yet, so what a provider decides is unknown. Data sources give their stored results.
    FirstPlan,
    /// Every object exists, and is as it is stored. All unknown values look alike, which would hide a reference to the
    /// wrong instance. So an object that is not stored gets strings that no other object has.
    Applied,
}

pub(crate) struct Trial<'e> {
    pub run: DryRun<'e>,
    moment: Moment,
    stored: &'e Stored,
    /// In a trial of an edited configuration, the place that each instance had before.
    origins: HashMap<Place, Place>,
    /// The evaluated body of each instance.
    pub arguments: RefCell<BTreeMap<InstanceAddress, Value>>,
}

impl<'e> Trial<'e> {
    pub(crate) fn new(engine: &'e Engine<'e>, inputs: Inputs, moment: Moment, stored: &'e Stored) -> Self {
        let run = DryRun::new(engine, inputs, None);
        Self { run, moment, stored, origins: HashMap::default(), arguments: RefCell::default() }
    }

    pub(crate) fn with_origins(self, origins: HashMap<Place, Place>) -> Self {
        Self { origins, ..self }
    }

    pub(crate) fn evaluate(&self) {
        self.run.evaluate(self.run.evaluation().graph().nodes(), self);
    }

    /// Of each variable, local value, output and instance that was evaluated without an error.
    pub(super) fn values(&self) -> BTreeMap<Place, Value> {
        let evaluation = self.run.evaluation();
        let graph = evaluation.graph();
        let mut values = BTreeMap::new();
        for id in graph.nodes() {
            let declaration = graph.declaration(id);
            for scope in evaluation.scopes(graph.module_of(id)) {
                let name = match declaration {
                    Declaration::Variable(variable) => Name::Variable(variable.name.clone()),
                    Declaration::Local(local) => Name::Local(local.name.clone()),
                    Declaration::Output(output) => Name::Output(output.name.clone()),
                    Declaration::Block(block) => {
                        if let Some(expansion) = self.run.expansion(id, scope.module_instance()) {
                            self.add_instances(block, expansion, scope, &mut values);
                        }
                        continue;
                    }
                    _ => break,
                };
                if let Some(value) = evaluation.value(id, scope.module_instance()) {
                    values.insert(Place::new(scope.address(), name, InstanceKey::None), value.clone());
                }
            }
        }
        values
    }

    /// An instance's value is its arguments and its provider: in another region or account, it is another object.
    fn add_instances(
        &self,
        block: Block<'_>,
        expansion: &Expansion,
        scope: ModuleScope<'_>,
        values: &mut BTreeMap<Place, Value>,
    ) {
        // The address of the module that configures the provider may change, but its folder does not.
        let folder = scope.evaluation().config().node(&block.provider.module).map(|node| &node.directory);
        let provider = Value::from(format!("{} {:?} {folder:?}", block.provider.source, block.provider.alias));
        let resource = block.resource_in(scope.address());
        let mut add = |key: InstanceKey, arguments: Value| {
            let value = Value::object([("arguments", arguments), ("provider", provider.clone())]);
            values.insert(Place::from(&resource.instance(key)), value);
        };

        for key in (0..expansion.len()).map(|position| expansion.key(position)) {
            if let Some(arguments) = self.arguments.borrow().get(&resource.instance(key.clone())) {
                add(key, arguments.clone());
            }
        }
        if matches!(expansion, Expansion::Unknown)
            && let Ok(of_any_instance) = block.body.evaluate(&scope.with_each(&Each::unknown(&block.config.repetition)))
        {
            add(InstanceKey::None, of_any_instance);
        }
    }
}

impl ObjectSource for Trial<'_> {
    fn object(&self, instance: Instance<'_>) -> Option<Value> {
        let block = instance.block();
        let schema = &block.schema.block;
        let arguments = instance.arguments()?;
        self.arguments.borrow_mut().insert(instance.address().clone(), arguments.clone());

        let place = Place::from(instance.address());
        let origin = self.origins.get(&place).unwrap_or(&place);
        let is_read_early = block.mode() == Mode::Data && arguments.is_wholly_known();
        let is_applied = self.moment == Moment::Applied;
        let stored = if is_applied || is_read_early { self.stored.object(origin, block.schema) } else { None };
        let mut object = with_schema(schema, &arguments, stored.as_ref(), !block.provider.source.is_built_in());
        if is_applied {
            object = map_members(schema, &object, |_, member, value| {
                let is_left_to_provider = arguments.get(&member.name).is_some_and(Value::is_null);
                if is_left_to_provider && !value.is_known() && member.ty == Type::String {
                    format!("{origin}.{}", member.name).into()
                } else {
                    value.clone()
                }
            });
        }
        let object = schema.mark_sensitive(&object);
        Some(if block.mode() == Mode::Ephemeral { object.with_marks(Marks::EPHEMERAL) } else { object })
    }
}
