//! One file for each thing that an editor can ask for. `None` means that there is nothing to say at that place.

pub(crate) mod actions;
pub(crate) mod completion;
pub(crate) mod definition;
pub(crate) mod formatting;
pub(crate) mod hints;
pub(crate) mod hover;
pub(crate) mod renaming;
pub(crate) mod signature;
pub(crate) mod symbols;
