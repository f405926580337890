//! Types and values of the configuration language.

/// Shared immutable text.
pub type Str = arcstr::ArcStr;
