//! MessagePack, as the plugin protocol carries values. Encoding ignores marks.

mod decode;
mod encode;

pub use decode::decode;
pub use encode::encode;

/// Every extension is an unknown; this one's payload is a map of refinements, with the keys below.
const REFINED_UNKNOWN: i8 = 12;
const IS_NULL: i64 = 1;
const PREFIX: i64 = 2;
const LOWER_BOUND: i64 = 3;
const UPPER_BOUND: i64 = 4;
const MIN_LENGTH: i64 = 5;
const MAX_LENGTH: i64 = 6;
