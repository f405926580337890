//! Visiting and rebuilding the parts of a value.

use std::sync::OnceLock;

use crate::value::{Container, ContainerKind};
use crate::{Path, Step, Value};

impl Container {
    /// The step to the child at `position`.
    pub(crate) fn step(&self, position: usize) -> Step {
        match (self.kind, &self.names) {
            (ContainerKind::Object, Some(names)) => Step::Attribute(names[position].clone()),
            (_, Some(names)) => Step::Index((&names[position]).into()),
            (ContainerKind::Set, None) => Step::Index(self.values[position].clone()),
            (_, None) => Step::Index(position.into()),
        }
    }
}

impl Value {
    /// The same kind of container, with the same names and marks, around other children.
    /// A list, set or map takes its element type from the first typed child.
    #[must_use]
    pub fn with_children(&self, children: Vec<Value>) -> Value {
        let Some(container) = self.as_container() else { return self.clone() };
        let names = container.names.clone();
        let rebuilt = if matches!(container.kind, ContainerKind::Tuple | ContainerKind::Object) {
            Value::container(container.kind, names, children, OnceLock::new())
        } else {
            let ty = match children.iter().map(Value::ty).find(|ty| !ty.is_dynamic()) {
                Some(element) if self.ty().element() != Some(element) => self.ty().with_element(element.clone()),
                _ => self.ty().clone(),
            };
            Value::collection(ty, names, children)
        };
        rebuilt.with_marks(self.marks)
    }

    /// Replaces the part at `path`, or gives `None` if there is no such part.
    pub fn with_value_at(&self, path: &[Step], replacement: Value) -> Option<Value> {
        let Some((step, rest)) = path.split_first() else { return Some(replacement) };
        let position = step.position_in(self)?;
        let mut children = self.children().to_vec();
        children[position] = children[position].with_value_at(rest, replacement)?;
        Some(self.with_children(children))
    }

    /// Visits parents before children; `visit` returns whether to enter the part.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&Path, &'a Value) -> bool) {
        self.walk_from(&mut Path::new(), visit);
    }

    fn walk_from<'a>(&'a self, path: &mut Path, visit: &mut impl FnMut(&Path, &'a Value) -> bool) {
        if visit(path, self)
            && let Some(container) = self.as_container()
        {
            for (position, child) in container.values.iter().enumerate() {
                path.push(container.step(position));
                child.walk_from(path, visit);
                path.pop();
            }
        }
    }

    /// Replaces each unknown with a null of its type.
    #[must_use]
    pub fn unknown_as_null(&self) -> Value {
        if self.is_wholly_known() {
            self.clone()
        } else if self.is_known() {
            self.with_children(self.children().iter().map(Value::unknown_as_null).collect())
        } else {
            Value::null(self.ty().clone()).with_marks(self.marks)
        }
    }
}
