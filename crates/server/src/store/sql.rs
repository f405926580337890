//! Statements. Their text comes only from literals, so what users typed is always an argument.

use std::collections::BTreeSet;

use super::column::{Argument, Cell, Row};
use crate::error::Result;

/// More than any alphabet has. It bounds how deeply a statement nests.
const MOST_CAPITALS: usize = 100;

/// `sql!("WHERE a = ? AND b = ?", a, b)`
macro_rules! sql {
    ($text:expr $(, $argument:expr)* $(,)?) => {
        $crate::store::Sql::new($text)$(.bind(&$argument))*
    };
}
pub(crate) use sql;

#[derive(Clone, Default)]
pub(crate) struct Sql {
    pub(super) text: String,
    pub(super) cells: Vec<Cell>,
}

impl Sql {
    pub(crate) fn new(text: &'static str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub(crate) fn bind(self, argument: &(impl Argument + ?Sized)) -> Self {
        self.bind_cell(argument.cell())
    }

    /// For text with the names of tables and columns, as the migrations gave them.
    pub(super) fn of_schema(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    pub(super) fn bind_cell(mut self, cell: Cell) -> Self {
        self.cells.push(cell);
        self
    }

    pub(crate) fn then(mut self, next: Self) -> Self {
        self.text.push(' ');
        self.text.push_str(&next.text);
        self.cells.extend(next.cells);
        self
    }

    /// Adds `AND condition`, if there is one.
    pub(crate) fn and(self, condition: impl Into<Option<Self>>) -> Self {
        match condition.into() {
            Some(condition) => self.then(sql!("AND")).then(condition),
            None => self,
        }
    }

    /// `column IN (...)`. With no values it is null, so it must not be negated.
    pub(crate) fn among(column: &'static str, values: impl IntoIterator<Item = impl Argument>) -> Self {
        let cells: Vec<_> = values.into_iter().map(|value| value.cell()).collect();
        // Beside an `OR`, a plain falsehood would make SQLite read the whole table.
        let list = if cells.is_empty() { "NULL".into() } else { marks(cells.len()) };
        Self { text: format!("{column} IN ({list})"), cells }
    }

    /// As [`Sql::among`], for a filter where no values means that any will do.
    pub(crate) fn among_if_any(column: &'static str, values: &[impl Argument]) -> Option<Self> {
        if values.is_empty() { None } else { Some(Self::among(column, values)) }
    }

    /// Whether `column`, whose ASCII letters are in lower case, matches `pattern` in any case. `*` is any text.
    pub(crate) fn like(column: &'static str, pattern: &str) -> Self {
        let escaped = lower(pattern).replace('!', "!!").replace('%', "!%").replace('_', "!_");
        Self::lowered(column, pattern).then(sql!("LIKE ? ESCAPE '!'", escaped.replace('*', "%")))
    }

    /// Whether `column`, whose ASCII letters are in lower case, is one of `texts` in any case.
    pub(crate) fn among_in_any_case(column: &'static str, texts: &[&str]) -> Self {
        Self::lowered(column, &texts.concat()).then(Self::among("", texts.iter().map(|text| lower(text))))
    }

    /// Both databases' `lower` knows only ASCII. So this lowers the other letters that matter: those of `text`.
    fn lowered(column: &'static str, text: &str) -> Self {
        let letters = text.chars().filter(|letter| !letter.is_ascii());
        let in_both_cases = letters.flat_map(|letter| letter.to_uppercase().chain([letter]));
        let capitals: BTreeSet<_> = in_both_cases.map(String::from).filter(|letter| lower(letter) != *letter).collect();
        let mut lowered = Self::new(column);
        for capital in capitals.iter().take(MOST_CAPITALS) {
            lowered = sql!("replace(").then(lowered).then(sql!(", ?, ?)", capital, lower(capital)));
        }
        lowered
    }

    pub(crate) fn containing(column: &'static str, text: &str) -> Self {
        Self::like(column, &format!("*{text}*"))
    }

    pub(super) fn select<R: Record>(tail: Self) -> Self {
        Self { text: format!("SELECT {} FROM {} {}", R::COLUMNS.join(", "), R::TABLE, tail.text), ..tail }
    }

    pub(super) fn insert<R: Record>(record: &R) -> Self {
        let text = format!("INSERT INTO {} ({}) VALUES ({})", R::TABLE, R::COLUMNS.join(", "), marks(R::COLUMNS.len()));
        Self { text, cells: record.cells() }
    }

    pub(super) fn update<R: Record>(record: &R) -> Self {
        // The id is the first column, and the last argument.
        let mut cells = record.cells();
        cells.rotate_left(1);
        let text = format!("UPDATE {} SET {} = ? WHERE id = ?", R::TABLE, R::COLUMNS[1..].join(" = ?, "));
        Self { text, cells }
    }
}

/// Letter by letter, since `str::to_lowercase` lowers a sigma by its place in the word.
fn lower(text: &str) -> String {
    text.chars().flat_map(char::to_lowercase).collect()
}

fn marks(count: usize) -> String {
    vec!["?"; count].join(", ")
}

/// A row of a table whose first column is `id`.
pub(crate) trait Record: Sized + Send + Sync {
    const TABLE: &'static str;
    const COLUMNS: &'static [&'static str];
    fn read(row: Row) -> Result<Self>;
    fn cells(&self) -> Vec<Cell>;
}

macro_rules! record {
    ($(#[$meta:meta])* $name:ident in $table:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone)]
        pub(crate) struct $name {
            $($(#[$field_meta])* pub(crate) $field: $type),+
        }

        impl $crate::store::Record for $name {
            const TABLE: &'static str = stringify!($table);
            const COLUMNS: &'static [&'static str] = &[$(stringify!($field)),+];

            fn read(mut row: $crate::store::column::Row) -> $crate::error::Result<Self> {
                Ok(Self { $($field: row.take()?),+ })
            }

            fn cells(&self) -> Vec<$crate::store::column::Cell> {
                vec![$($crate::store::column::Argument::cell(&self.$field)),+]
            }
        }
    };
}
pub(super) use record;
