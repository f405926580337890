//! The built-in functions of Terraform and OpenTofu, except those that evaluate expressions.
//!
//! Each family declares a static table. [`Function::call`] deals with arity, conversion, nulls, unknowns and marks, so
//! a function sees only what its parameters accept. No function walks an argument further than its result needs.

mod assumptions;
mod catalog;
mod charsets;
mod conversions;
mod crypto;
mod csv;
mod encodings;
mod environment;
mod error;
mod files;
mod format;
mod function;
mod glob;
mod gzip;
mod maps;
mod network;
mod numbers;
mod patterns;
mod positions;
mod power;
mod re2;
mod rsa;
mod searches;
mod sequences;
mod sets;
mod signature;
mod strings;
#[cfg(test)]
mod tests;
mod time;
mod timestamp;
mod yaml;

use std::sync::LazyLock;

use foldhash::HashMap;

pub use catalog::{Description, descriptions};
pub use environment::Environment;
pub(crate) use error::Fault;
pub use error::FunctionError;
pub use files::working_folder;
pub use function::Function;
pub use glob::{Glob, is_wildcard};
pub use signature::{Accepts, Parameter, Signature};
pub use time::current_timestamp;

/// Every function, in no particular order.
pub fn all() -> impl Iterator<Item = &'static Function> {
    [
        assumptions::FUNCTIONS,
        conversions::FUNCTIONS,
        crypto::FUNCTIONS,
        encodings::FUNCTIONS,
        files::FUNCTIONS,
        format::FUNCTIONS,
        maps::FUNCTIONS,
        network::FUNCTIONS,
        numbers::FUNCTIONS,
        patterns::FUNCTIONS,
        searches::FUNCTIONS,
        sequences::FUNCTIONS,
        sets::FUNCTIONS,
        strings::FUNCTIONS,
        time::FUNCTIONS,
    ]
    .into_iter()
    .flatten()
}

/// The function of this name, which must not have the `core::` prefix.
pub fn lookup(name: &str) -> Option<&'static Function> {
    static BY_NAME: LazyLock<HashMap<&str, &Function>> =
        LazyLock::new(|| all().map(|function| (function.name(), function)).collect());
    BY_NAME.get(name).copied()
}
