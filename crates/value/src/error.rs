//! The error of conversions and codecs.

use std::fmt;

use crate::{MAX_DEPTH, NumberError, Path, Step, Type};

/// Why a value could not become another type or an encoding, or be read from one. It never quotes a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct ConvertError {
    /// The part of the value at fault.
    pub path: Path,
    pub message: String,
    limit: Option<Limit>,
}

/// A limit of ours that valid input has passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Limit {
    Depth,
    NumberRange,
}

impl ConvertError {
    #[cold]
    pub(crate) fn new(message: impl ToString) -> ConvertError {
        ConvertError { path: Path::new(), message: message.to_string(), limit: None }
    }

    pub(crate) fn of_number(error: NumberError) -> ConvertError {
        let limit = if matches!(error, NumberError::OutOfRange) { Some(Limit::NumberRange) } else { None };
        ConvertError { limit, ..ConvertError::new(error) }
    }

    pub(crate) fn expected(wanted: &Type, found: &str) -> ConvertError {
        ConvertError::new(format!("expected {}, found {found}", wanted.friendly_name()))
    }

    pub(crate) fn mixed_elements(collection: &Type) -> ConvertError {
        ConvertError::new(format!("the elements have no type in common, which a {} needs", collection.friendly_name()))
    }

    pub(crate) fn tuple_length(wanted: usize, found: usize) -> ConvertError {
        ConvertError::new(format!("expected a tuple of length {wanted}, found one of length {found}"))
    }

    pub(crate) fn missing_attribute(name: &str) -> ConvertError {
        ConvertError::new(format!("the required attribute {name:?} is missing"))
    }

    pub(crate) fn unexpected_attribute(name: &str) -> ConvertError {
        ConvertError::new(format!("the attribute {name:?} is not expected here"))
    }

    pub(crate) fn too_deep() -> ConvertError {
        let error = ConvertError::new(format!("the value is nested more than {MAX_DEPTH} levels deep"));
        ConvertError { limit: Some(Limit::Depth), ..error }
    }

    /// Whether the input is valid, and only past a limit of ours.
    pub fn is_past_limit(&self) -> bool {
        self.limit.is_some()
    }

    pub(crate) fn without_path(self) -> ConvertError {
        ConvertError { path: Path::new(), ..self }
    }

    /// The same error, seen from the parent.
    #[cold]
    pub(crate) fn within(mut self, step: Step) -> ConvertError {
        // The path to a part that is too deep would fill the screen.
        if self.limit != Some(Limit::Depth) {
            self.path.0.insert(0, step);
        }
        self
    }
}

impl fmt::Display for ConvertError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() { f.write_str(&self.message) } else { write!(f, "at {}: {}", self.path, self.message) }
    }
}
