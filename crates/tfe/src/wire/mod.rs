//! What requests and answers hold. The server and the client use the same types, so the two cannot drift apart.
//!
//! The client also talks to HCP Terraform and Terraform Enterprise, which add attributes and statuses, and send null
//! for much that they do not have. So an answer is read leniently: see `lenient_structs!` and [`MaybeKnown`]. A request
//! that changes settings is read strictly, since a mistake in it must not pass for "leave that as it is".

mod access;
mod checks;
mod discovery;
mod document;
mod organizations;
mod runs;
mod states;
#[cfg(test)]
mod tests;
mod variables;
mod words;
mod workspaces;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

pub use self::access::*;
pub use self::checks::*;
pub use self::discovery::*;
pub use self::document::*;
pub use self::organizations::*;
pub use self::runs::*;
pub use self::states::*;
pub use self::variables::*;
pub use self::words::{MaybeKnown, UnknownWord};
pub use self::workspaces::*;

/// Declares structs with fields in kebab case. A field that is missing, null or of another type gets its default, so
/// that an attribute which the client never uses cannot make a whole answer unreadable.
macro_rules! lenient_structs {
    ($($(#[$meta:meta])* pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)* })+) => {$(
        $(#[$meta])*
        #[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "kebab-case")]
        pub struct $name {$(
            $(#[$field_meta])*
            #[serde(deserialize_with = "crate::wire::or_default")]
            pub $field: $type,
        )*}
    )+};
}
use lenient_structs;

/// Declares structs with fields in kebab case, all of which are options. `None` is not sent.
macro_rules! request_structs {
    ($($(#[$meta:meta])* pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)* })+) => {$(
        $(#[$meta])*
        #[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
        #[serde(default, rename_all = "kebab-case")]
        pub struct $name {$(
            $(#[$field_meta])*
            #[serde(skip_serializing_if = "Option::is_none")]
            pub $field: $type,
        )*}
    )+};
}
use request_structs;

fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(deserializer: D) -> Result<T, D::Error> {
    // The value is taken as text first, since a parser cannot go on after a value that it failed to read.
    let text = Box::<RawValue>::deserialize(deserializer)?;
    Ok(serde_json::from_str(text.get()).unwrap_or_default())
}
