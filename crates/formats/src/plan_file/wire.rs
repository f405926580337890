//! A compact binary form for plain data. Whatever repeats is written once, and then referred to by its number.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use foldhash::HashMap;
use oxisol_model::{ModuleInstance, ProviderAddress};
use oxisol_value::{Names, Str, Type, Value};

pub(super) trait Wire: Sized {
    fn write(&self, to: &mut Writer);
    /// `None` where the bytes are not what `write` makes.
    fn read(from: &mut Reader) -> Option<Self>;
}

#[derive(Default)]
pub(super) struct Writer {
    pub(super) bytes: Vec<u8>,
    strings: HashMap<Str, usize>,
    pub(super) modules: HashMap<ModuleInstance, usize>,
    // These go by address, which stays unique since the plan outlives the writer.
    pub(super) providers: HashMap<*const ProviderAddress, usize>,
    pub(super) types: HashMap<(u8, *const ()), usize>,
    pub(super) containers: HashMap<(bool, *const Value), usize>,
    pub(super) names: HashMap<*const Str, usize>,
}

#[derive(Default)]
pub(super) struct Reader {
    rest: Bytes,
    depth: usize,
    strings: Vec<Str>,
    pub(super) modules: Vec<ModuleInstance>,
    pub(super) providers: Vec<Arc<ProviderAddress>>,
    pub(super) types: Vec<Type>,
    pub(super) containers: Vec<Value>,
    pub(super) names: Vec<Names>,
}

/// Above the depth of any value plus that of its type.
const DEEPEST: usize = 3 * oxisol_value::MAX_DEPTH as usize;

impl Writer {
    pub(super) fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, ..Self::default() }
    }

    /// Writes the number of an item that `table` has seen; else 0, and the item by `write`.
    pub(super) fn shared<K: Eq + Hash>(
        &mut self,
        table: fn(&mut Self) -> &mut HashMap<K, usize>,
        key: K,
        write: impl FnOnce(&mut Self),
    ) {
        let number = table(self).get(&key).copied().unwrap_or(0);
        number.write(self);
        if number == 0 {
            write(self);
            let table = table(self);
            table.insert(key, table.len() + 1);
        }
    }

    pub(super) fn sequence<'a, T: Wire + 'a>(
        &mut self,
        items: impl IntoIterator<Item = &'a T, IntoIter: ExactSizeIterator>,
    ) {
        let items = items.into_iter();
        items.len().write(self);
        for item in items {
            item.write(self);
        }
    }

    fn slice(&mut self, bytes: &[u8]) {
        bytes.len().write(self);
        self.bytes.extend_from_slice(bytes);
    }
}

impl Reader {
    pub(super) fn new(rest: Bytes) -> Self {
        Self { rest, ..Self::default() }
    }

    pub(super) fn next<T: Wire>(&mut self) -> Option<T> {
        T::read(self)
    }

    /// Reads what [`Writer::shared`] wrote: an item that `table` has already, or a new one by `read`.
    pub(super) fn shared<T: Clone>(
        &mut self,
        table: fn(&mut Self) -> &mut Vec<T>,
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        if let Some(position) = self.next::<usize>()?.checked_sub(1) {
            return table(self).get(position).cloned();
        }
        // Only shared items nest without bound, so this keeps damaged bytes from overflowing the stack.
        self.depth += 1;
        if self.depth >= DEEPEST {
            return None;
        }
        let item = read(self)?;
        self.depth -= 1;
        table(self).push(item.clone());
        Some(item)
    }

    /// A count of things that each take a byte or more.
    fn count(&mut self) -> Option<usize> {
        self.next().filter(|count| *count <= self.rest.len())
    }

    fn text<T: for<'a> From<&'a str>>(&mut self) -> Option<T> {
        let length = self.count()?;
        let text = str::from_utf8(&self.rest[..length]).ok()?.into();
        self.rest.advance(length);
        Some(text)
    }
}

impl Wire for u8 {
    fn write(&self, to: &mut Writer) {
        to.bytes.push(*self);
    }

    fn read(from: &mut Reader) -> Option<Self> {
        from.rest.try_get_u8().ok()
    }
}

/// Seven bits a byte, lowest first.
impl Wire for u64 {
    fn write(&self, to: &mut Writer) {
        let mut rest = *self;
        while rest >= 0x80 {
            to.bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        to.bytes.push(rest as u8);
    }

    fn read(from: &mut Reader) -> Option<Self> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte: u8 = from.next()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(number);
            }
        }
        None
    }
}

/// Writes a type as another, given the conversions to it and back.
macro_rules! wire_as {
    ($ty:ty, $other:ty, |$it:ident| $to:expr, |$back:ident| $from:expr) => {
        impl Wire for $ty {
            fn write(&self, to: &mut Writer) {
                let $it = self;
                <$other>::write(&$to, to);
            }

            fn read(from: &mut Reader) -> Option<Self> {
                let $back = <$other>::read(from)?;
                $from
            }
        }
    };
}

wire_as!(bool, u8, |it| u8::from(*it), |byte| Some(byte != 0));
wire_as!(usize, u64, |it| *it as u64, |number| number.try_into().ok());
wire_as!(i64, u64, |it| it.cast_unsigned(), |number| Some(number.cast_signed()));

impl Wire for Bytes {
    fn write(&self, to: &mut Writer) {
        to.slice(self);
    }

    fn read(from: &mut Reader) -> Option<Self> {
        from.count().map(|length| from.rest.split_to(length))
    }
}

impl Wire for String {
    fn write(&self, to: &mut Writer) {
        to.slice(self.as_bytes());
    }

    fn read(from: &mut Reader) -> Option<Self> {
        from.text()
    }
}

impl Wire for Str {
    fn write(&self, to: &mut Writer) {
        to.shared(|to| &mut to.strings, self.clone(), |to| to.slice(self.as_bytes()));
    }

    fn read(from: &mut Reader) -> Option<Self> {
        from.shared(|from| &mut from.strings, Reader::text)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn write(&self, to: &mut Writer) {
        self.is_some().write(to);
        if let Some(item) = self {
            item.write(to);
        }
    }

    fn read(from: &mut Reader) -> Option<Self> {
        if from.next()? { from.next().map(Some) } else { Some(None) }
    }
}

impl<T: Wire> Wire for Box<T> {
    fn write(&self, to: &mut Writer) {
        T::write(self, to);
    }

    fn read(from: &mut Reader) -> Option<Self> {
        from.next().map(Box::new)
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn write(&self, to: &mut Writer) {
        self.0.write(to);
        self.1.write(to);
    }

    fn read(from: &mut Reader) -> Option<Self> {
        Some((from.next()?, from.next()?))
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn write(&self, to: &mut Writer) {
        to.sequence(self);
    }

    fn read(from: &mut Reader) -> Option<Self> {
        (0..from.count()?).map(|_| from.next()).collect()
    }
}

impl<T: Wire + Ord> Wire for BTreeSet<T> {
    fn write(&self, to: &mut Writer) {
        to.sequence(self);
    }

    fn read(from: &mut Reader) -> Option<Self> {
        from.next::<Vec<T>>().map(Self::from_iter)
    }
}

impl<K: Wire + Ord, V: Wire> Wire for BTreeMap<K, V> {
    fn write(&self, to: &mut Writer) {
        self.len().write(to);
        for (key, value) in self {
            key.write(to);
            value.write(to);
        }
    }

    fn read(from: &mut Reader) -> Option<Self> {
        from.next::<Vec<(K, V)>>().map(Self::from_iter)
    }
}

/// Writes a struct's fields in order. Every field must be listed, so a new one cannot be forgotten; those after `skip`
/// are read back as their defaults.
macro_rules! wire_struct {
    ($name:ident { $($field:ident),* } $(skip $($skipped:ident),*)?) => {
        impl Wire for $name {
            fn write(&self, to: &mut Writer) {
                $(Wire::write(&self.$field, to);)*
            }

            fn read(from: &mut Reader) -> Option<Self> {
                Some(Self { $($field: from.next()?,)* $($($skipped: Default::default()),*)? })
            }
        }
    };
}

/// Writes a variant's number, and what it holds.
macro_rules! wire_enum {
    ($name:ident { $($tag:literal $variant:ident $(($inner:ident))?),* $(,)? }) => {
        impl Wire for $name {
            fn write(&self, to: &mut Writer) {
                match self {
                    $(Self::$variant $(($inner))? => {
                        to.bytes.push($tag);
                        $($inner.write(to);)?
                    })*
                }
            }

            fn read(from: &mut Reader) -> Option<Self> {
                Some(match from.next::<u8>()? {
                    $($tag => Self::$variant $(({
                        let $inner = from.next();
                        $inner?
                    }))?,)*
                    _ => return None,
                })
            }
        }
    };
}

pub(super) use {wire_as, wire_enum, wire_struct};
