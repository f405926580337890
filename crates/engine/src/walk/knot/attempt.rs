//! One attempt at each kind of cell. `None` means that it asked for a cell which is not done.
//!
//! Whatever reports or records comes only after a silent trial has shown that nothing is missing.

use oxisol_config::{Condition, ModuleId, Repetition};
use oxisol_lang::{evaluate_part, evaluate_shape, free_traversals};
use oxisol_model::InstanceKey;
use oxisol_syntax::Expr;
use oxisol_value::{Type, Value};

use super::{Cell, Found, Piece, WHOLE};
use crate::graph::{Kind, NodeId};
use crate::resource::Instance;
use crate::schedule::Outcome;
use crate::walk::{Each, Expansion, Frames, Place, Walk};

pub(super) enum Attempt<'w> {
    Done(Outcome<Found>),
    /// All that is left is for the phase to give its value.
    Ready(Instance<'w>),
}

impl Walk<'_> {
    pub(super) fn attempt(&self, &Cell { node: id, frame, ref piece }: &Cell, evaluates: bool) -> Option<Attempt<'_>> {
        let node = &self.graph.nodes[id];
        let found = match (piece, &node.kind) {
            (Piece::Frames, _) => self.try_frames(id)?,
            (Piece::Expansion, _) => self.try_expansion(id, frame)?,
            (Piece::Element(position), _) => self.try_element(id, frame, *position)?,
            (Piece::Instance(position), _) => {
                let instance = self.open_instance(id, frame, *position)?;
                if evaluates {
                    self.try_arguments(&instance);
                }
                return Some(Attempt::Ready(instance));
            }
            (Piece::Shape, Kind::Local(local)) => {
                let shape = evaluate_shape(&local.expr, &self.open_place(node.module, frame)?);
                Ok(shape.unwrap_or_else(|_| Value::dynamic()).into())
            }
            (Piece::Value(keys), Kind::Local(local)) => {
                let keys: Vec<_> = keys.iter().filter_map(InstanceKey::to_value).collect();
                let part = evaluate_part(&local.expr, &keys, &self.open_place(node.module, frame)?);
                self.cells.complete()?;
                self.accept(part).map(|(value, taken)| Found { taken, ..value.into() })
            }
            (_, Kind::Variable(_) | Kind::Output(_)) => self.try_named(id, frame, piece)?,
            (_, Kind::Call) => Ok(self.try_call(node.module, frame, *piece == Piece::Shape)?.into()),
            (Piece::Shape, Kind::Block(block)) => {
                let expansion = self.open_expansion(id, frame)?;
                Ok(expansion.gather(vec![Value::unknown(block.schema.block.ty().clone()); expansion.len()]).into())
            }
            (_, Kind::Block(_)) => Ok(self.try_instances(id, frame, None)?.into()),
            _ => Ok(self.try_module_end(node.module, frame).map(|()| Found::default())?),
        };
        Some(Attempt::Done(found))
    }

    pub(super) fn open_frames(&self, module: ModuleId) -> Option<&Frames> {
        let call = self.graph.symbols[module].call;
        if self.is_open(call) {
            self.cells.get(call, 0, Piece::Frames)?;
        }
        self.frames(module)
    }

    pub(super) fn open_places(&self, module: ModuleId) -> impl Iterator<Item = Place<'_>> {
        self.open_frames(module).map(|_| self.places(module)).into_iter().flatten()
    }

    pub(super) fn open_place(&self, module: ModuleId, frame: usize) -> Option<Place<'_>> {
        self.open_frames(module).map(|_| Place::new(self, module, frame))
    }

    pub(super) fn open_expansion(&self, id: NodeId, frame: usize) -> Option<Expansion> {
        self.cells.get(id, frame, Piece::Expansion)?.expansion
    }

    pub(super) fn open_each(&self, id: NodeId, frame: usize, position: usize) -> Option<Each> {
        let found = self.cells.get(id, frame, Piece::Expansion)?;
        let mut each = found.expansion?.each(position);
        if found.lacks_elements && !each.value.is_wholly_known() {
            each.value = self.cells.get(id, frame, Piece::Element(position))?.value;
        }
        Some(each)
    }

    pub(super) fn open_instance(&self, id: NodeId, frame: usize, position: usize) -> Option<Instance<'_>> {
        let (key, each) = (self.open_expansion(id, frame)?.key(position), self.open_each(id, frame, position)?);
        Some(Instance::new(id, self.graph.block(id)?, Place::new(self, self.graph.nodes[id].module, frame), key, each))
    }

    /// Of a block or a module call, with the place where it is written.
    fn repetition(&self, id: NodeId, frame: usize) -> Option<(&Repetition, Place<'_>)> {
        let (config, module) = (self.engine.config, self.graph.nodes[id].module);
        match self.graph.block(id) {
            Some(block) => Some((&block.config.repetition, self.open_place(module, frame)?)),
            None => Some((&config.call(module)?.repetition, self.open_place(config.modules[module].parent?, frame)?)),
        }
    }

    fn try_frames(&self, call: NodeId) -> Option<Outcome<Found>> {
        let module = self.graph.nodes[call].module;
        self.open_places(self.engine.config.modules[module].parent?)
            .for_each(|it| _ = self.open_expansion(call, it.frame));
        self.cells.complete()?;
        Some(self.expand_module(module).map(|()| Found::default()))
    }

    /// `for_each = a.b` needs only the keys of `a.b`, and then each instance needs only its own element.
    fn try_expansion(&self, id: NodeId, frame: usize) -> Option<Outcome<Found>> {
        let (repetition, place) = self.repetition(id, frame)?;
        let is_unfinished = |expr: &&Expr| free_traversals(expr).into_iter().any(|it| place.open_node(it).is_some());
        let mut shape = None;
        if let Some(expr) = repetition.expr().filter(is_unfinished) {
            let has_keys =
                |it: &Value| if matches!(it.ty(), Type::Set(_)) { it.is_wholly_known() } else { it.is_known() };
            shape = evaluate_shape(expr, &place).ok().filter(has_keys);
            self.cells.complete()?;
            try_exprs(repetition.expr().filter(|_| shape.is_none()), place);
            self.cells.complete()?;
        }
        let lacks_elements = shape.is_some();
        let expansion = self.expand_with(repetition, place, |expr| shape.map_or_else(|| place.evaluate(expr), Ok));
        Some(expansion.map(|expansion| Found { expansion: Some(expansion), lacks_elements, ..Found::default() }))
    }

    fn try_element(&self, id: NodeId, frame: usize, position: usize) -> Option<Outcome<Found>> {
        let (repetition, place) = self.repetition(id, frame)?;
        let key = self.open_expansion(id, frame)?.key(position).to_value()?;
        let part = evaluate_part(repetition.expr()?, std::slice::from_ref(&key), &place);
        self.cells.complete()?;
        Some(self.accept(part).map(|(value, taken)| match taken {
            0 => key.as_str().and_then(|name| value.get(name)).cloned().unwrap_or_else(Value::dynamic).into(),
            _ => value.into(),
        }))
    }

    /// The value of a whole block. `own` is the position and the value of an instance that is asking.
    pub(super) fn try_instances(&self, id: NodeId, frame: usize, own: Option<(usize, &Value)>) -> Option<Value> {
        let expansion = self.open_expansion(id, frame)?;
        let value = |position| match own {
            Some((at, value)) if at == position => Some(value.clone()),
            _ => self.cells.get(id, frame, Piece::Instance(position)).map(|found| found.value),
        };
        let values: Vec<_> = (0..expansion.len()).filter_map(value).collect();
        (values.len() == expansion.len()).then(|| expansion.gather(values))
    }

    fn try_call(&self, module: ModuleId, parent_frame: usize, is_shape: bool) -> Option<Value> {
        self.open_frames(module)?;
        let output = |id, frame| match self.is_open(id) {
            true if is_shape => None,
            true => self.cells.get(id, frame, WHOLE).map(|found| found.value),
            false => self.value(id, frame).cloned(),
        };
        Some(self.gather_call(module, parent_frame, output))
    }

    fn try_module_end(&self, module: ModuleId, frame: usize) -> Option<()> {
        let symbols = &self.graph.symbols[module];
        let inside = symbols.blocks.values().chain(symbols.outputs.values());
        for id in inside.filter(|id| self.is_open(**id) && self.graph.is_left_to_knot(**id)) {
            self.cells.get(*id, frame, WHOLE);
        }
        for &child in self.engine.config.modules[module].children.values() {
            let end = self.graph.symbols[child].closed;
            if self.is_open(end) && self.open_frames(child).is_some() {
                self.callees(child, frame).for_each(|callee| _ = self.cells.get(end, callee, WHOLE));
            }
        }
        self.cells.complete()
    }

    /// Asks for all that an instance's expressions will.
    pub(super) fn try_arguments(&self, instance: &Instance<'_>) {
        let (block, place) = (instance.block, instance.place());
        let (resource, this) = (block.config, Value::unknown(block.schema.block.ty().clone()));
        let afterwards = instance.place_with_self(&this);
        let _ = block.body.evaluate(&place);
        try_exprs(&resource.provider.key, place);
        try_conditions(&resource.lifecycle.preconditions, place);
        try_conditions(&resource.lifecycle.postconditions, afterwards);
        block.provisioners.iter().flat_map(|it| it.bodies()).for_each(|body| _ = body.evaluate(&afterwards));
        resource.depends_on.iter().for_each(|named| afterwards.depend_on(named, None));
        for trigger in &resource.lifecycle.replace_triggered_by {
            let id = self.graph.symbols[place.module].blocks.get(&trigger.instance.name);
            let key = trigger.instance.key.as_ref().and_then(|key| place.evaluate(key).ok());
            id.filter(|id| self.is_open(**id)).and_then(|id| afterwards.block_part(*id, key.as_ref()));
        }
        self.try_calls_depends_on(place);
    }

    pub(super) fn try_calls_depends_on(&self, mut inside: Place<'_>) {
        while let Some((call, caller)) =
            self.engine.config.call(inside.module).zip(inside.walk.caller(inside.module, inside.frame))
        {
            call.depends_on.iter().for_each(|named| caller.depend_on(named, Some(inside)));
            inside = caller;
        }
    }
}

pub(super) fn try_exprs<'a>(exprs: impl IntoIterator<Item = &'a Expr>, place: Place<'_>) {
    exprs.into_iter().for_each(|expr| _ = place.evaluate(expr));
}

pub(super) fn try_conditions(conditions: &[Condition], place: Place<'_>) {
    try_exprs(conditions.iter().flat_map(|it| [&it.condition, &it.error_message]), place);
}
