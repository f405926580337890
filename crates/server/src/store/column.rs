//! Rust values in columns. Only text, 64-bit integers and bytes are stored, which both databases treat alike.

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

pub(crate) type Unreadable = Box<dyn std::error::Error>;

/// A null that is written keeps its type, which PostgreSQL needs. One that is read may have any.
#[derive(Clone)]
pub(crate) enum Cell {
    Text(Option<String>),
    Integer(Option<i64>),
    Bytes(Option<Vec<u8>>),
}

impl Cell {
    pub(super) fn is_null(&self) -> bool {
        matches!(self, Self::Text(None) | Self::Integer(None) | Self::Bytes(None))
    }
}

/// The cells of a row that are still to be read.
pub(crate) struct Row(pub(crate) std::vec::IntoIter<Cell>);

impl Row {
    /// The next column's value.
    pub(crate) fn take<T: Column>(&mut self) -> Result<T> {
        let cell = self.0.next().ok_or_else(|| Error::database("a column is missing"))?;
        T::read(cell).map_err(Error::database)
    }
}

impl FromIterator<Cell> for Row {
    fn from_iter<I: IntoIterator<Item = Cell>>(cells: I) -> Self {
        Self(Vec::from_iter(cells).into_iter())
    }
}

pub(crate) trait Argument {
    const NULL: Cell;
    fn cell(&self) -> Cell;
}

pub(crate) trait Column: Argument + Sized {
    fn read(cell: Cell) -> Result<Self, Unreadable>;
}

/// Stores `$type` as `$stored`.
macro_rules! stored_as {
    ($type:ty, $variant:ident($stored:ty), $write:expr, $read:expr) => {
        impl $crate::store::column::Argument for $type {
            const NULL: $crate::store::column::Cell = $crate::store::column::Cell::$variant(None);

            fn cell(&self) -> $crate::store::column::Cell {
                $crate::store::column::Cell::$variant(Some($write(self)))
            }
        }

        impl $crate::store::column::Column for $type {
            fn read(cell: $crate::store::column::Cell) -> Result<Self, $crate::store::column::Unreadable> {
                let read: fn($stored) -> Result<Self, $crate::store::column::Unreadable> = $read;
                match cell {
                    $crate::store::column::Cell::$variant(Some(stored)) => read(stored),
                    _ => Err(concat!("a column holds no ", stringify!($type)).into()),
                }
            }
        }
    };
}
pub(super) use stored_as;

stored_as!(String, Text(String), Clone::clone, Ok);
stored_as!(i64, Integer(i64), Clone::clone, Ok);
stored_as!(Vec<u8>, Bytes(Vec<u8>), Clone::clone, Ok);
stored_as!(bool, Integer(i64), |it: &bool| i64::from(*it), |number| Ok(number != 0));
stored_as!(Timestamp, Integer(i64), |it: &Timestamp| it.as_microsecond(), |it| Ok(Timestamp::from_microsecond(it)?));

impl Argument for str {
    const NULL: Cell = Cell::Text(None);

    fn cell(&self) -> Cell {
        Cell::Text(Some(self.to_owned()))
    }
}

impl<T: Argument + ?Sized> Argument for &T {
    const NULL: Cell = T::NULL;

    fn cell(&self) -> Cell {
        T::cell(self)
    }
}

impl<T: Argument> Argument for Option<T> {
    const NULL: Cell = T::NULL;

    fn cell(&self) -> Cell {
        self.as_ref().map_or(T::NULL, T::cell)
    }
}

impl<T: Column> Column for Option<T> {
    fn read(cell: Cell) -> Result<Self, Unreadable> {
        if cell.is_null() { Ok(None) } else { T::read(cell).map(Some) }
    }
}

/// A value that no query looks into.
#[derive(Clone, Debug, Default)]
pub(crate) struct Json<T>(pub(crate) T);

impl<T: Serialize> Argument for Json<T> {
    const NULL: Cell = Cell::Text(None);

    fn cell(&self) -> Cell {
        Cell::Text(serde_json::to_string(&self.0).ok())
    }
}

impl<T: Serialize + DeserializeOwned> Column for Json<T> {
    fn read(cell: Cell) -> Result<Self, Unreadable> {
        Ok(Self(serde_json::from_str(&String::read(cell)?)?))
    }
}

/// Stores each of these enums, which `oxisol_tfe::words!` declared, as its word.
macro_rules! stored_as_words {
    ($($type:ty),+) => {
        $($crate::store::column::stored_as!($type, Text(String), ToString::to_string, |word| Ok(word.parse()?));)+
    };
}
pub(super) use stored_as_words;
