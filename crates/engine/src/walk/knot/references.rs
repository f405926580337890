//! Answers a reference to a member of an open knot from the smallest cells that will do.

use oxisol_config::{ModuleId, Reference, Subject};
use oxisol_lang::{Need, key_of};
use oxisol_model::InstanceKey;
use oxisol_syntax::{Span, Traversal};
use oxisol_value::{Str, Type, Value, convert};

use super::{Piece, WHOLE};
use crate::graph::{Kind, NodeId};
use crate::walk::{Expansion, Place};

/// A value, and how many keys led to it.
type Part = (Value, usize);

impl Place<'_> {
    /// The node that a reference waits for in the graph if that is open, and how many steps name it.
    pub(in crate::walk) fn open_node(&self, traversal: &Traversal) -> Option<(NodeId, usize)> {
        let (walk, config) = (self.walk, self.walk.engine.config);
        let (reference, symbols) = (Reference::parse(traversal).ok()?, &walk.graph.symbols[self.module]);
        let (id, steps) = match &reference.subject {
            Subject::Variable(name) => (*symbols.variables.get(name.as_str())?, 1),
            Subject::Local(name) => (*symbols.locals.get(name.as_str())?, 1),
            Subject::Resource { name, key } => {
                (*symbols.blocks.get(name)?, reference.steps - usize::from(*key != InstanceKey::None))
            }
            Subject::Module { call, key, output } => {
                let child = *config.modules[self.module].children.get(call)?;
                let (inside, is_keyed) = (&walk.graph.symbols[child], config.call(child)?.repetition.is_keyed());
                let named = output.as_ref().filter(|_| is_keyed == (*key != InstanceKey::None));
                (named.map_or(inside.closed, |it| inside.outputs.get(it.as_str()).copied().unwrap_or(inside.call)), 1)
            }
            _ => return None,
        };
        walk.is_open(id).then_some((id, steps))
    }

    /// `None` if the reference is to nothing open. A cell that is not done gives an unknown.
    pub(in crate::walk) fn open_part(&self, traversal: &Traversal, keys: &[Value], need: Need) -> Option<Part> {
        let (id, steps) = self.open_node(traversal)?;
        let (walk, node) = (self.walk, &self.walk.graph.nodes[id]);
        let path: Vec<_> = traversal.steps[steps..].iter().map(key_of).chain(keys.iter().cloned()).collect();
        let is_doubtful = walk.cells.trace.borrow().is_provisional || !walk.heeds_possible_needs;
        let is_shape = need == Need::Shape || need == Need::Possible && is_doubtful;
        let part = self.asking(traversal.span(), need, || match &node.kind {
            Kind::Variable(_) if let Some(own) = self.pending_value(id) => Some((own.clone(), 0)),
            Kind::Variable(_) | Kind::Local(_) | Kind::Block(_) if is_shape => self.shape(id),
            Kind::Variable(_) | Kind::Local(_) => self.named_part(id, self.frame, &path),
            Kind::Block(_) => self.block_part(id, path.first()),
            // The outputs that the reference does not name may be outside the knot, and come later.
            Kind::Output(_) if is_shape && !walk.engine.config.call(node.module)?.repetition.is_keyed() => {
                let frame =
                    walk.open_frames(node.module).and(walk.callee(node.module, self.frame, &InstanceKey::None))?;
                Some((walk.cells.get(id, frame, Piece::Shape)?.value, 1))
            }
            Kind::Output(_) | Kind::Call if is_shape => Some((Value::dynamic(), 0)),
            _ if is_shape => self.shape(walk.graph.symbols[node.module].call),
            _ => self.module_part(node.module, &path),
        });
        Some(part.map_or((Value::dynamic(), steps), |(value, taken)| (value, steps + taken)))
    }

    /// Blames the reference at `span` for the cells that `ask` finds missing.
    fn asking<T>(&self, span: Span, need: Need, ask: impl FnOnce() -> T) -> T {
        let earlier = self.walk.cells.trace.borrow().missing.len();
        let result = ask();
        let mut trace = self.walk.cells.trace.borrow_mut();
        trace.is_provisional |= need != Need::Possible && trace.missing.len() > earlier;
        trace.missing[earlier..].iter_mut().for_each(|(_, place)| *place = Some(span));
        result
    }

    fn shape(&self, id: NodeId) -> Option<Part> {
        Some((self.walk.cells.get(id, self.frame, Piece::Shape)?.value, 0))
    }

    fn named_part(&self, id: NodeId, frame: usize, path: &[Value]) -> Option<Part> {
        let keys = path.iter().map_while(InstanceKey::from_value).collect();
        self.walk.cells.get(id, frame, Piece::Value(keys)).map(|found| (found.value, found.taken))
    }

    pub(super) fn block_part(&self, id: NodeId, key: Option<&Value>) -> Option<Part> {
        let (walk, frame) = (self.walk, self.frame);
        let expansion = walk.open_expansion(id, frame)?;
        let own =
            self.pending_value(id).and_then(|own| Some((position(&expansion, self.own_key()?).unwrap_or(0), own)));
        let key = key.filter(|_| matches!(expansion, Expansion::Count(_) | Expansion::ForEach(_)));
        match (key.map(|key| position(&expansion, key)), own) {
            (Some(Some(position)), Some((at, own))) if position == at => Some((own.clone(), 1)),
            (Some(Some(position)), _) => Some((walk.cells.get(id, frame, Piece::Instance(position))?.value, 1)),
            (Some(None), _) => self.shape(id),
            (None, Some(_)) => Some((walk.try_instances(id, frame, own)?, 0)),
            (None, None) => Some((walk.cells.get(id, frame, WHOLE)?.value, 0)),
        }
    }

    fn module_part(&self, module: ModuleId, path: &[Value]) -> Option<Part> {
        let (walk, inside) = (self.walk, &self.walk.graph.symbols[module]);
        let expansion = walk.open_frames(module).and(walk.call_expansion(module, self.frame))?;
        let (position, taken) = match (expansion, path.first()) {
            (Expansion::Single, _) => (Some(0), 0),
            (_, Some(key)) => (position(expansion, key), 1),
            (_, None) => return Some((walk.cells.get(inside.call, self.frame, WHOLE)?.value, 0)),
        };
        let Some(position) = position else { return self.shape(inside.call) };
        let frame = walk.callees(module, self.frame).start + position;
        let output = |id: NodeId, path| match walk.is_open(id) {
            true => self.named_part(id, frame, path),
            false => Some((walk.value(id, frame).cloned().unwrap_or_else(Value::dynamic), 0)),
        };
        match path.get(taken).map(|name| inside.outputs.get(name.as_str()?)) {
            Some(Some(id)) => output(*id, &path[taken + 1..]).map(|(value, more)| (value, taken + 1 + more)),
            Some(None) => self.shape(inside.call),
            None => {
                let outputs = inside.outputs.iter().map(|(name, id)| {
                    (Str::from(*name), output(*id, &[]).map_or_else(Value::dynamic, |(value, _)| value))
                });
                Some((Value::object(outputs), taken))
            }
        }
    }

    /// Asks for all that a `depends_on` names, except the instance of a module that is asking.
    pub(super) fn depend_on(&self, named: &Traversal, asking: Option<Place<'_>>) {
        let Some((id, steps)) = self.open_node(named) else { return };
        let (walk, node) = (self.walk, &self.walk.graph.nodes[id]);
        if !matches!(node.kind, Kind::Closed) {
            return drop(self.open_part(named, &[], Need::Certain));
        }
        self.asking(named.span(), Need::Certain, || {
            let expansion = walk.open_frames(node.module).and(walk.call_expansion(node.module, self.frame))?;
            let mut frames = walk.callees(node.module, self.frame);
            if let Some(step) = named.steps.get(steps) {
                let frame = frames.start + position(expansion, &key_of(step))?;
                frames = frame..frame + 1;
            }
            let is_other = |frame: &usize| asking.is_none_or(|own| (own.module, own.frame) != (node.module, *frame));
            frames.filter(is_other).for_each(|frame| _ = walk.cells.get(id, frame, WHOLE));
            Some(())
        });
    }
}

/// As an index converts its key.
fn position(expansion: &Expansion, key: &Value) -> Option<usize> {
    let ty = if matches!(expansion, Expansion::Count(_)) { Type::Number } else { Type::String };
    expansion.position(&InstanceKey::from_value(&convert(key, &ty).ok()?)?)
}
