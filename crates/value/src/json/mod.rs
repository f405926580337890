//! JSON, byte for byte as go-cty writes it.
//!
//! - *Typed* JSON is read against a constraint; where that is open, it holds `{"value": …, "type": …}`.
//! - *Plain* JSON carries no types: it decodes to objects and tuples, as `jsondecode` does.
//!
//! Writers append to a buffer and ignore marks. After an error the buffer holds an unfinished document.

mod decode;
mod encode;
mod reader;
mod types;

pub use decode::{decode, decode_ignoring_extra, decode_plain};
pub use encode::{encode, encode_plain, encode_plain_start, escape, write, write_string};
pub use reader::{Reader, Token};
pub use types::{decode_type, encode_type, write_type};
