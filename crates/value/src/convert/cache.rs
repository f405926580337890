//! Makes converting the same large value again and again cost one look-up each time.

use std::borrow::Cow;
use std::collections::VecDeque;

use foldhash::HashMap;

use super::{Converter, unify};
use crate::types::MANY_CHILDREN;
use crate::{ConvertError, Marks, Type, Value};

/// What has not been used by this many calls is forgotten, so values that differ each time are not kept alive.
const CALLS_KEPT: usize = 16;

/// The recent unifications and conversions of one expression, such as `condition ? var.large_map : {}`, which a block
/// evaluates once for each instance. Large parts are recognised by their address, never by their contents.
#[derive(Default)]
pub struct ConversionCache {
    /// The latest first.
    unified: VecDeque<([Type; 2], Option<Type>)>,
    /// By the address of the original's container.
    converted: HashMap<usize, Conversion>,
    calls: usize,
}

struct Conversion {
    /// Keeps the container alive, so that no other gets its address.
    original: Value,
    wanted: Type,
    /// `None` if the original fits as it is.
    result: Option<Value>,
    last_call: usize,
}

impl ConversionCache {
    /// Whether the value is large enough for the cache to save more than it costs.
    pub fn suits(value: &Value) -> bool {
        value.least_size() >= MANY_CHILDREN as u64
    }

    /// As [`unify`].
    pub fn unify(&mut self, first: &Type, second: &Type) -> Option<Type> {
        for ([kept_first, kept_second], common) in &self.unified {
            if is_plainly_equal(kept_first, first) && is_plainly_equal(kept_second, second) {
                return common.clone();
            }
        }
        let common = unify([first, second]);
        self.unified.truncate(CALLS_KEPT - 1);
        self.unified.push_front(([first.clone(), second.clone()], common.clone()));
        common
    }

    /// As [`convert`](super::convert). It also recognises a large part inside a value that is new.
    pub fn convert(&mut self, value: &Value, wanted: &Type) -> Result<Value, ConvertError> {
        self.calls += 1;
        if self.calls.is_multiple_of(CALLS_KEPT) {
            let calls = self.calls;
            self.converted.retain(|_, conversion| calls - conversion.last_call < CALLS_KEPT);
            // The first call records every large part. Without this, each later sweep would cost as much.
            self.converted.shrink_to_fit();
        }
        Converter { cache: Some(self) }.part(value, wanted, Marks::NONE).map(Cow::into_owned)
    }

    pub(super) fn recall<'a>(&mut self, value: &'a Value, wanted: &Type) -> Option<Cow<'a, Value>> {
        let conversion = self.converted.get_mut(&address(value)?)?;
        if !conversion.original.is_copy_of(value) || conversion.wanted != *wanted {
            return None;
        }
        conversion.last_call = self.calls;
        Some(conversion.result.clone().map_or(Cow::Borrowed(value), Cow::Owned))
    }

    /// `result` is `None` if the value fits as it is.
    pub(super) fn keep(&mut self, value: &Value, wanted: &Type, result: Option<Value>) {
        if let Some(address) = address(value) {
            let conversion =
                Conversion { original: value.clone(), wanted: wanted.clone(), result, last_call: self.calls };
            self.converted.insert(address, conversion);
        }
    }
}

fn address(value: &Value) -> Option<usize> {
    Some(std::ptr::from_ref(value.as_container()?).addr())
}

/// Equality that never walks a large tuple or object, and so may miss that two of those are equal.
fn is_plainly_equal(left: &Type, right: &Type) -> bool {
    if left.is_same_allocation(right) {
        return true;
    }
    left.children().len() < MANY_CHILDREN
        && left.has_shape_of(right)
        && left.children().iter().zip(right.children()).all(|(left, right)| is_plainly_equal(left, right))
}
