//! Version 4 of Terraform's state format.
//!
//! Attributes stay slices of the text. Fields that this release does not know are kept, unless the file comes from a
//! release so old that they can only be obsolete.

mod compare;
mod layout;
mod read;
mod stored;
#[cfg(test)]
mod tests;
mod write;

use bytes::Bytes;
use oxisol_model::State;
use oxisol_syntax::{Code, Diagnostic};

pub use self::compare::{same_content, same_instance, same_layout};
pub use self::read::Decoder;
pub(crate) use self::write::encode_compact;
pub use self::write::write_update;
use crate::Result;

const FORMAT_VERSION: u64 = 4;

/// `origin` names the file in an error.
pub fn decode(text: &Bytes, origin: &str) -> Result<State> {
    read::decode(text).map_err(|read::Unreadable { cause, hint }| {
        Diagnostic::error("Unsupported state file format", format!("{origin} {cause}. Nothing was changed."))
            .code(Code::UnreadableState)
            .hint(hint)
    })
}

/// The file as Terraform lays it out, with the lineage and serial that `state` has.
pub fn encode(state: &State) -> Result<Vec<u8>> {
    write::encode(state, true)
}
