//! Marks: flags that travel with a value through evaluation.

use std::fmt;
use std::ops::{BitAnd, BitOr, BitOrAssign};

use crate::value::Data;
use crate::{Path, Step, Value};

/// A set of marks.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Marks(u8);

impl Marks {
    pub const NONE: Marks = Marks(0);
    pub const SENSITIVE: Marks = Marks(1);
    pub const EPHEMERAL: Marks = Marks(2);
    pub const ALL: Marks = Marks(u8::MAX);

    /// As the arguments of these names declare them.
    pub const fn declared(sensitive: bool, ephemeral: bool) -> Marks {
        Marks(if sensitive { Marks::SENSITIVE.0 } else { 0 } | if ephemeral { Marks::EPHEMERAL.0 } else { 0 })
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Whether every one of `other` is present.
    pub const fn contains(self, other: Marks) -> bool {
        self.0 & other.0 == other.0
    }

    pub(crate) const fn intersects(self, other: Marks) -> bool {
        self.0 & other.0 != 0
    }

    pub const fn without(self, other: Marks) -> Marks {
        Marks(self.0 & !other.0)
    }

    pub const fn is_sensitive(self) -> bool {
        self.contains(Marks::SENSITIVE)
    }

    pub const fn is_ephemeral(self) -> bool {
        self.contains(Marks::EPHEMERAL)
    }
}

impl BitOr for Marks {
    type Output = Marks;

    fn bitor(self, other: Marks) -> Marks {
        Marks(self.0 | other.0)
    }
}

impl BitOrAssign for Marks {
    fn bitor_assign(&mut self, other: Marks) {
        self.0 |= other.0;
    }
}

impl BitAnd for Marks {
    type Output = Marks;

    fn bitand(self, other: Marks) -> Marks {
        Marks(self.0 & other.0)
    }
}

impl FromIterator<Marks> for Marks {
    fn from_iter<I: IntoIterator<Item = Marks>>(marks: I) -> Marks {
        marks.into_iter().fold(Marks::NONE, BitOr::bitor)
    }
}

impl fmt::Debug for Marks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match (self.is_sensitive(), self.is_ephemeral()) {
            (true, true) => "sensitive, ephemeral",
            (true, false) => "sensitive",
            (false, true) => "ephemeral",
            (false, false) => "unmarked",
        })
    }
}

impl Value {
    /// The marks on the outermost layer.
    #[inline]
    pub fn marks(&self) -> Marks {
        self.marks
    }

    /// The marks at any depth.
    #[inline]
    pub fn deep_marks(&self) -> Marks {
        self.as_container().map_or(self.marks, |container| self.marks | container.inner_marks)
    }

    /// Adds marks to the outermost layer.
    #[inline]
    #[must_use]
    pub fn with_marks(mut self, marks: Marks) -> Value {
        self.marks |= marks;
        self
    }

    /// Removes the given marks from the outermost layer.
    #[must_use]
    pub fn without_marks(&self, marks: Marks) -> Value {
        Value { data: self.data.clone(), marks: self.marks.without(marks) }
    }

    /// Removes the given marks at every depth.
    #[must_use]
    pub fn without_marks_deep(&self, marks: Marks) -> Value {
        match &self.data {
            Data::Container(container) if container.inner_marks.intersects(marks) => {
                let values = container.values.iter().map(|value| value.without_marks_deep(marks)).collect();
                Value::container(container.kind, container.names.clone(), values, container.ty.clone())
                    .with_marks(self.marks.without(marks))
            }
            _ => self.without_marks(marks),
        }
    }

    #[must_use]
    pub fn unmarked(&self) -> Value {
        self.without_marks(Marks::ALL)
    }

    #[must_use]
    pub fn unmarked_deep(&self) -> Value {
        self.without_marks_deep(Marks::ALL)
    }

    /// The path of each part that has `mark`, parents first.
    pub fn marked_paths(&self, mark: Marks) -> Vec<Path> {
        let mut paths = Vec::new();
        self.walk(&mut |path, value| {
            if value.marks.intersects(mark) {
                paths.push(path.clone());
            }
            value.as_container().is_some_and(|container| container.inner_marks.intersects(mark))
        });
        paths
    }

    /// Adds `mark` at each path. Paths that lead nowhere are ignored.
    #[must_use]
    pub fn with_marks_at(&self, paths: &[Path], mark: Marks) -> Value {
        self.mark_steps(&paths.iter().map(Path::steps).collect::<Vec<_>>(), mark)
    }

    fn mark_steps(&self, paths: &[&[Step]], mark: Marks) -> Value {
        let mut inner: Vec<(usize, &[Step])> = paths
            .iter()
            .filter_map(|path| path.split_first())
            .filter_map(|(step, rest)| Some((step.position_in(self)?, rest)))
            .collect();
        let own = if paths.iter().any(|path| path.is_empty()) { mark } else { Marks::NONE };
        if inner.is_empty() {
            return self.clone().with_marks(own);
        }
        inner.sort_by_key(|(position, _)| *position);
        let mut children = self.children().to_vec();
        for group in inner.chunk_by(|left, right| left.0 == right.0) {
            let child = &mut children[group[0].0];
            *child = child.mark_steps(&group.iter().map(|(_, rest)| *rest).collect::<Vec<_>>(), mark);
        }
        self.with_children(children).with_marks(own)
    }
}
