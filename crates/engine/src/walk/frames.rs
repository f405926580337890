//! The instances of modules, and the value of a module call.

use std::cell::OnceCell;

use foldhash::HashMap;
use oxisol_config::{ModuleId, Repetition};
use oxisol_model::{InstanceKey, ModuleInstance};
use oxisol_value::{Names, Type, Value};

use super::{Each, Expansion, Phase, Place, Walk};
use crate::graph::NodeId;
use crate::schedule::{Failed, Outcome};

/// All instances of one module, in address order.
#[derive(Default)]
pub(crate) struct Frames {
    list: Vec<Frame>,
    /// By instance of the parent.
    calls: Vec<Call>,
    positions: OnceCell<HashMap<ModuleInstance, usize>>,
}

struct Frame {
    address: ModuleInstance,
    parent: usize,
    /// What the call's arguments see.
    each: Each,
}

struct Call {
    expansion: Expansion,
    first_frame: usize,
    whole: OnceCell<Value>,
}

impl Frames {
    pub(crate) fn len(&self) -> usize {
        self.list.len()
    }

    pub(crate) fn address(&self, frame: usize) -> Option<&ModuleInstance> {
        self.list.get(frame).map(|frame| &frame.address)
    }

    pub(crate) fn position(&self, address: &ModuleInstance) -> Option<usize> {
        if let [only] = &self.list[..] {
            return (only.address == *address).then_some(0);
        }
        let index = || self.list.iter().enumerate().map(|(at, frame)| (frame.address.clone(), at)).collect();
        self.positions.get_or_init(index).get(address).copied()
    }
}

impl Walk<'_> {
    pub(super) fn expand_module(&self, module: ModuleId) -> Outcome {
        let config = self.engine.config;
        let mut frames = Frames::default();
        let mut outcome = Ok(());
        match config.call(module).zip(config.modules[module].parent) {
            None => frames.list.push(Frame { address: ModuleInstance::default(), parent: 0, each: Each::NONE }),
            Some((call, parent)) => {
                for place in self.places(parent) {
                    let settled = self.settled_expansion(self.graph.symbols[module].call, place.frame);
                    let mut expansion =
                        settled.map_or_else(|| self.expand(&call.repetition, place), Ok).unwrap_or_else(|Failed| {
                            outcome = Err(Failed);
                            Expansion::Unknown
                        });
                    let first_frame = frames.list.len();
                    let frame = |key, each| Frame {
                        address: place.address().child(call.name.clone(), key),
                        parent: place.frame,
                        each,
                    };
                    if self.phase == Phase::Validate {
                        frames.list.push(frame(InstanceKey::None, Each::unknown(&call.repetition)));
                        expansion = Expansion::Unknown;
                    }
                    frames.list.extend((0..expansion.len()).map(|at| frame(expansion.key(at), expansion.each(at))));
                    frames.calls.push(Call { expansion, first_frame, whole: OnceCell::new() });
                }
            }
        }
        outcome.map(|()| drop(self.frames[module].set(frames)))
    }

    /// The top level of each instance of a module.
    pub(crate) fn places(&self, module: ModuleId) -> impl Iterator<Item = Place<'_>> {
        (0..self.frames(module).map_or(0, Frames::len)).map(move |frame| Place::new(self, module, frame))
    }

    /// Where the arguments for one instance of a module are evaluated. `None` for the root.
    pub(crate) fn caller(&self, module: ModuleId, frame: usize) -> Option<Place<'_>> {
        let frame = self.frames(module)?.list.get(frame)?;
        Some(Place::new(self, self.engine.config.modules[module].parent?, frame.parent).with_each(&frame.each))
    }

    /// The instance of `module` that an instance of its parent calls under `key`.
    pub(crate) fn callee(&self, module: ModuleId, parent_frame: usize, key: &InstanceKey) -> Option<usize> {
        let call = self.frames(module)?.calls.get(parent_frame)?;
        Some(call.first_frame + call.expansion.position(key)?)
    }

    /// Whether a module may have instances that this walk could not work out.
    pub(crate) fn has_unknown_instances(&self, module: ModuleId) -> bool {
        let mut calls =
            self.engine.config.ancestry(module).filter_map(|id| self.frames(id)).flat_map(|frames| &frames.calls);
        calls.any(|call| matches!(call.expansion, Expansion::Unknown))
    }

    /// All instances of `module` that one instance of its parent calls.
    pub(crate) fn callees(&self, module: ModuleId, parent_frame: usize) -> std::ops::Range<usize> {
        let call = self.frames(module).and_then(|frames| frames.calls.get(parent_frame));
        call.map_or(0..0, |call| call.first_frame..call.first_frame + call.expansion.len())
    }

    pub(crate) fn call_expansion(&self, module: ModuleId, parent_frame: usize) -> Option<&Expansion> {
        Some(&self.frames(module)?.calls.get(parent_frame)?.expansion)
    }

    /// The value of `module.NAME`. Unless `is_closed`, some outputs may not be evaluated yet.
    pub(crate) fn call_value(&self, module: ModuleId, parent_frame: usize, is_closed: bool) -> Value {
        let gather = || self.gather_call(module, parent_frame, |id, frame| self.value(id, frame).cloned());
        match self.frames(module).and_then(|frames| frames.calls.get(parent_frame)) {
            Some(call) if is_closed => call.whole.get_or_init(gather).clone(),
            _ => gather(),
        }
    }

    /// `output` gives the value of an output's node in a frame, or `None` for an unknown.
    pub(super) fn gather_call(
        &self,
        module: ModuleId,
        parent_frame: usize,
        output: impl Fn(NodeId, usize) -> Option<Value>,
    ) -> Value {
        let Some(call) = self.frames(module).and_then(|frames| frames.calls.get(parent_frame)) else {
            return Value::dynamic();
        };
        let config = self.engine.config;
        if config.modules[module].module.is_missing {
            return call.expansion.gather(vec![Value::dynamic(); call.expansion.len()]);
        }
        let names: Names = config.modules[module].module.outputs.keys().cloned().collect();
        let outputs = config.modules[module].module.outputs.values();
        let types = outputs.map(|output| output.constraint.as_ref().map_or(Type::Dynamic, |it| it.ty().clone()));
        let declared = Type::object_from_names(names.clone(), types.collect());
        let object = declared.without_optional();
        if self.phase == Phase::Validate {
            return Value::unknown(match config.call(module).map(|call| &call.repetition) {
                Some(Repetition::Count(_)) => Type::list(object),
                Some(Repetition::ForEach(_)) => Type::map(object),
                _ => object,
            });
        }
        let types = object.as_object().map_or(&[][..], |object| object.types());
        let instance = |frame| {
            let outputs = self.graph.symbols[module].outputs.values().zip(types);
            let values = outputs.map(|(id, ty)| output(*id, frame).unwrap_or_else(|| Value::unknown(ty.clone())));
            Value::object_from_names(names.clone(), values.collect())
        };
        let whole = call.expansion.gather(self.callees(module, parent_frame).map(instance).collect());
        // Where every output declares an exact type, the instances form a list or a map.
        // With none, Terraform leaves the optional attributes in the type, and the state shows it.
        let object = if whole.is_empty() { declared } else { object };
        match (&call.expansion, whole.entries()) {
            _ if object.has_dynamic() => whole,
            (Expansion::Count(_), _) => Value::list(object, whole.children().to_vec()),
            (Expansion::ForEach(_), Some(entries)) => {
                Value::map_from_names(object, entries.names().clone(), entries.values().to_vec())
            }
            _ => whole,
        }
    }
}
