//! What is already certain about an unknown value. Refinements only narrow.

use std::cmp::Ordering;
use std::sync::Arc;

use crate::text::stable_prefix;
use crate::value::Data;
use crate::{Number, Str, Type, Value, View};

/// A longer list of a known length stays unknown, so a bound from outside cannot exhaust memory.
const LONGEST_EXPANDED_LIST: usize = 1 << 20;

/// One end of a range of numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bound {
    pub value: Number,
    pub inclusive: bool,
}

/// Limits on the value that an unknown will take. All but `not_null` apply only if it is not null.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Refinements {
    pub not_null: bool,
    /// The exact start of a string.
    pub prefix: Option<Str>,
    pub lower: Option<Bound>,
    pub upper: Option<Bound>,
    pub min_length: usize,
    pub max_length: Option<usize>,
}

impl Bound {
    pub fn inclusive(value: impl Into<Number>) -> Bound {
        Bound { value: value.into(), inclusive: true }
    }

    /// Whether `number` is within the range, which lies on the `inside` of this bound.
    fn admits(&self, number: &Number, inside: Ordering) -> bool {
        if *number == self.value { self.inclusive } else { number.compare(&self.value) == inside }
    }

    fn tighter(old: Option<Bound>, new: Option<Bound>, inside: Ordering) -> Option<Bound> {
        match (old, new.filter(|bound| !bound.value.is_infinite())) {
            (Some(old), Some(new)) => Some(if old.admits(&new.value, inside) { new } else { old }),
            (old, new) => old.or(new),
        }
    }
}

impl Refinements {
    pub const NONE: Refinements =
        Refinements { not_null: false, prefix: None, lower: None, upper: None, min_length: 0, max_length: None };

    /// Adds those of `new` that apply to `ty`.
    fn narrow(&mut self, ty: &Type, new: Refinements) {
        self.not_null |= new.not_null;
        match ty {
            Type::String => {
                let length = |prefix: &Option<Str>| prefix.as_ref().map_or(0, Str::len);
                if length(&new.prefix) > length(&self.prefix) {
                    self.prefix = new.prefix;
                }
            }
            Type::Number => {
                self.lower = Bound::tighter(self.lower.take(), new.lower, Ordering::Greater);
                self.upper = Bound::tighter(self.upper.take(), new.upper, Ordering::Less);
            }
            Type::List(_) | Type::Set(_) | Type::Map(_) => {
                self.min_length = self.min_length.max(new.min_length);
                self.max_length = self.max_length.into_iter().chain(new.max_length).min();
            }
            _ => {}
        }
    }

    /// The known value, if the refinements leave only one shape.
    fn collapse(&self, ty: &Type) -> Option<Value> {
        if !self.not_null {
            return None;
        }
        if let Some(lower) = self.lower.as_ref().filter(|lower| lower.inclusive && self.lower == self.upper) {
            return Some(lower.value.clone().into());
        }
        match (ty, self.max_length.filter(|length| *length == self.min_length)?) {
            (Type::Map(element), 0) => Some(Value::map::<Str>((**element).clone(), [])),
            (Type::List(element), length @ ..=LONGEST_EXPANDED_LIST) | (Type::Set(element), length @ ..=1) => {
                Some(Value::collection(ty.clone(), None, vec![Value::unknown((**element).clone()); length]))
            }
            _ => None,
        }
    }
}

impl Value {
    /// The refinements of an unknown value.
    pub fn refinements(&self) -> Option<&Refinements> {
        match &self.data {
            Data::Unknown(unknown) => Some(&unknown.1),
            _ => None,
        }
    }

    /// The tightest refinements that describe this value, known or not.
    pub fn range(&self) -> Refinements {
        let mut range = Refinements { not_null: !self.is_null(), ..Refinements::NONE };
        match self.view() {
            View::Unknown => range = self.refinements().cloned().unwrap_or_default(),
            View::String(text) => range.prefix = Some(text.clone()),
            View::Number(number) => {
                range.lower = Some(Bound::inclusive(number.clone()));
                range.upper = range.lower.clone();
            }
            View::Null | View::Bool(_) => {}
            View::Set(elements) if !self.is_wholly_known() => {
                range.min_length = 1;
                range.max_length = Some(elements.len());
            }
            _ => (range.min_length, range.max_length) = (self.len(), Some(self.len())),
        }
        range
    }

    /// Narrows an unknown, which may make it known. Known values and unknowns of unknown type stay as they are.
    #[must_use]
    pub fn refine(self, refinements: Refinements) -> Value {
        let Data::Unknown(mut unknown) = self.data else { return self };
        let (ty, current) = Arc::make_mut(&mut unknown);
        if !ty.is_dynamic() {
            current.narrow(ty, refinements);
        }
        current.collapse(ty).unwrap_or_else(|| Value::new(Data::Unknown(unknown))).with_marks(self.marks)
    }

    #[must_use]
    pub fn not_null(self) -> Value {
        self.refine(Refinements { not_null: true, ..Refinements::NONE })
    }

    /// Promises the start of a string, less a last character that what follows could combine with.
    #[must_use]
    pub fn with_prefix(self, prefix: &str) -> Value {
        self.refine(Refinements { prefix: Some(stable_prefix(prefix)), ..Refinements::NONE })
    }

    #[must_use]
    pub fn with_number_range(self, lower: Option<Bound>, upper: Option<Bound>) -> Value {
        self.refine(Refinements { lower, upper, ..Refinements::NONE })
    }

    #[must_use]
    pub fn with_length_range(self, min_length: usize, max_length: Option<usize>) -> Value {
        self.refine(Refinements { min_length, max_length, ..Refinements::NONE })
    }

    /// Whether the value is, or will be, something other than null.
    pub fn is_definitely_not_null(&self) -> bool {
        self.refinements().map_or(!self.is_null(), |refinements| refinements.not_null)
    }

    /// The number of elements or attributes, as far as it is known, with the outer marks.
    pub fn length(&self) -> Value {
        let length = match self.ty() {
            ty @ (Type::Tuple(_) | Type::Object(_)) => ty.children().len().into(),
            _ => {
                let range = self.range();
                let lower = Bound::inclusive(range.min_length);
                let upper = range.max_length.map(Bound::inclusive);
                Value::unknown(Type::Number).not_null().with_number_range(Some(lower), upper)
            }
        };
        length.with_marks(self.marks)
    }

    /// Whether the type and refinements of this unknown allow the `known` value. Always false if this is known.
    pub fn could_become(&self, known: &Value) -> bool {
        let Some(limits) = self.refinements() else { return false };
        if known.is_null() {
            return !limits.not_null;
        }
        if !known.ty().conforms_to(self.ty()) && (known.has_wholly_known_type() || !self.ty().conforms_to(known.ty())) {
            return false;
        }
        match known.view() {
            View::String(text) => limits.prefix.as_ref().is_none_or(|prefix| text.starts_with(prefix.as_str())),
            View::Number(number) => {
                limits.lower.as_ref().is_none_or(|bound| bound.admits(number, Ordering::Greater))
                    && limits.upper.as_ref().is_none_or(|bound| bound.admits(number, Ordering::Less))
            }
            _ => {
                let range = known.range();
                range.max_length.is_none_or(|longest| longest >= limits.min_length)
                    && limits.max_length.is_none_or(|longest| longest >= range.min_length)
            }
        }
    }
}
