//! Rust values in columns. Only text, 64-bit integers and bytes are stored, which both databases treat alike.

use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::Row;
use sqlx::any::AnyRow;

/// A null keeps its type, which PostgreSQL needs.
#[derive(Clone)]
pub(crate) enum Cell {
    Text(Option<String>),
    Integer(Option<i64>),
    Bytes(Option<Vec<u8>>),
}

pub(crate) trait Argument {
    const NULL: Cell;
    fn cell(&self) -> Cell;
}

pub(crate) trait Column: Argument + Sized {
    fn read_optional(row: &AnyRow, index: usize) -> sqlx::Result<Option<Self>>;

    fn read(row: &AnyRow, index: usize) -> sqlx::Result<Self> {
        Self::read_optional(row, index)?.ok_or_else(|| sqlx::Error::Decode("a null where a value belongs".into()))
    }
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
            fn read_optional(row: &sqlx::any::AnyRow, index: usize) -> sqlx::Result<Option<Self>> {
                let read: fn($stored) -> Result<Self, sqlx::error::BoxDynError> = $read;
                let stored: Option<$stored> = sqlx::Row::try_get(row, index)?;
                stored.map(read).transpose().map_err(sqlx::Error::Decode)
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
    fn read_optional(row: &AnyRow, index: usize) -> sqlx::Result<Option<Self>> {
        T::read_optional(row, index).map(Some)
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
    fn read_optional(row: &AnyRow, index: usize) -> sqlx::Result<Option<Self>> {
        let text: Option<&str> = row.try_get(index)?;
        let value = text.map(serde_json::from_str).transpose();
        value.map(|value| value.map(Json)).map_err(|error| sqlx::Error::Decode(error.into()))
    }
}

/// An enum with one word for each variant, in the database, in JSON and for people.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident { $($(#[$variant_meta:meta])* $variant:ident = $word:literal),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
        pub(crate) enum $name {
            $($(#[$variant_meta])* #[serde(rename = $word)] $variant),+
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.write_str(match self { $(Self::$variant => $word),+ })
            }
        }

        $crate::store::column::stored_as!($name, Text(String), ToString::to_string, |word| match word.as_str() {
            $($word => Ok($name::$variant),)+
            _ => Err(format!("the unknown word {word:?}").into()),
        });
    };
}
pub(super) use words;
