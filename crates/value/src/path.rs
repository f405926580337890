//! Paths to the parts of a value.

use std::fmt;
use std::ops::Deref;

use crate::{Str, Value, View, go_quote};

/// One step into a value. The key of a set's element is the element itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Attribute(Str),
    Index(Value),
}

/// Steps from the root of a value. `Display` writes `.a[0]["k"]`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Path(pub Vec<Step>);

impl Step {
    /// The attribute's name or the string key.
    pub fn name(&self) -> Option<&str> {
        match self {
            Step::Attribute(name) => Some(name),
            Step::Index(key) => key.as_str(),
        }
    }

    /// The part of `value` that this step selects. Names and string keys both select in maps and objects.
    pub fn apply<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        value.children().get(self.position_in(value)?)
    }

    /// The position of the selected part among [`Value::children`].
    pub fn position_in(&self, value: &Value) -> Option<usize> {
        match (value.view(), self) {
            (View::Map(entries) | View::Object(entries), _) => entries.position(self.name()?),
            (View::List(elements) | View::Tuple(elements), Step::Index(key)) => {
                key.as_number()?.to_usize().filter(|index| *index < elements.len())
            }
            (View::Set(elements), Step::Index(key)) => elements.iter().position(|element| element.eq_unmarked(key)),
            _ => None,
        }
    }
}

impl Path {
    pub const fn new() -> Path {
        Path(Vec::new())
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    pub fn push(&mut self, step: Step) {
        self.0.push(step);
    }

    pub fn pop(&mut self) -> Option<Step> {
        self.0.pop()
    }

    /// This path followed by `step`.
    #[must_use]
    pub fn join(&self, step: Step) -> Path {
        self.0.iter().cloned().chain([step]).collect()
    }

    #[must_use]
    pub fn attribute(&self, name: impl Into<Str>) -> Path {
        self.join(Step::Attribute(name.into()))
    }

    #[must_use]
    pub fn index(&self, key: impl Into<Value>) -> Path {
        self.join(Step::Index(key.into()))
    }

    pub fn starts_with(&self, prefix: &[Step]) -> bool {
        self.0.starts_with(prefix)
    }

    /// The part of `value` at this path, without the marks of its parents.
    pub fn apply<'a>(&self, value: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(value, |value, step| step.apply(value))
    }
}

impl Deref for Path {
    type Target = [Step];

    fn deref(&self) -> &[Step] {
        &self.0
    }
}

impl From<Vec<Step>> for Path {
    fn from(steps: Vec<Step>) -> Path {
        Path(steps)
    }
}

impl FromIterator<Step> for Path {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Path {
        Path(steps.into_iter().collect())
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Step::Attribute(name) => write!(f, ".{name}"),
            Step::Index(key) => match key.view() {
                View::String(text) if key.marks().is_empty() => write!(f, "[{}]", go_quote(text)),
                View::Number(number) if key.marks().is_empty() => write!(f, "[{number}]"),
                _ => f.write_str("[...]"),
            },
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for step in &self.0 {
            write!(f, "{step}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
