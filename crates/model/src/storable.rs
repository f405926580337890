use std::ops::Deref;

use oxisol_value::{Marks, Path, Value};

/// A value with no ephemeral part. Plans and states hold only these. It keeps its sensitive marks.
#[derive(Clone, Debug, PartialEq)]
pub struct Storable(Value);

/// The first ephemeral part of a value that was to be stored.
#[derive(Debug, thiserror::Error)]
#[error("an ephemeral value cannot be stored in a plan or a state")]
pub struct EphemeralPart(pub Path);

impl Storable {
    pub fn new(value: Value) -> Result<Self, EphemeralPart> {
        if value.deep_marks().contains(Marks::EPHEMERAL) {
            return Err(EphemeralPart(value.marked_paths(Marks::EPHEMERAL).into_iter().next().unwrap_or_default()));
        }
        Ok(Self(value))
    }

    pub fn null(ty: oxisol_value::Type) -> Self {
        Self(Value::null(ty))
    }

    /// `value` with no mark but the sensitive one, at `paths`: for what a provider returned or a file held.
    pub fn sensitive_at(value: &Value, paths: &[Path]) -> Self {
        Self(value.unmarked_deep().with_marks_at(paths, Marks::SENSITIVE))
    }

    pub fn into_value(self) -> Value {
        self.0
    }
}

impl Deref for Storable {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}
