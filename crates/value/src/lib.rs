//! Types and values of the configuration language, with go-cty's semantics.
//!
//! Invariants:
//! - Values are immutable and shared: a clone is at most a reference count.
//! - Each collection caches whether it holds an unknown and which marks it holds.
//! - Strings, keys and attribute names are in Unicode normal form C; keys and names are sorted by their bytes.
//! - Sets hold distinct, unmarked elements in go-cty's order; the marks of an element move to its set.
//! - A value's type never has optional attributes: only constraints do. The exception is an empty collection that
//!   is built or decoded with such a type, as Terraform stores for a repeated module with no instances.

mod codec;
mod convert;
mod entries;
mod equality;
mod error;
pub mod json;
mod marks;
pub mod msgpack;
mod number;
mod path;
mod refinements;
mod set;
mod text;
mod types;
mod value;
mod walk;

pub use convert::{ConversionCache, can_convert, conformance_errors, convert, unify};
pub use dashu_int::IBig as Integer;
pub use entries::{Entries, Names, names_near};
pub use error::ConvertError;
pub use marks::Marks;
pub use number::{Number, NumberError};
pub use path::{Path, Step};
pub use refinements::{Bound, Refinements};
pub use text::{go_quote, is_printable, normalize, write_go_quoted};
pub use types::{ObjectType, TupleType, Type};
pub use value::{Value, View};

/// The deepest nesting that decoders accept.
pub const MAX_DEPTH: u32 = 512;

/// Shared immutable text.
pub type Str = arcstr::ArcStr;
