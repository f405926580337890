//! Instants with a UTC offset, read and written as RFC 3339.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::DateTime;

const NANOSECONDS: i128 = 1_000_000_000;
/// The calendar repeats every 400 years, which lets years outside the library's range borrow from those inside.
const CYCLE: i128 = 146_097 * 86_400 * NANOSECONDS;
const ORIGIN: DateTime = DateTime::constant(0, 1, 1, 0, 0, 0, 0);

/// The forms that Terraform reads differ from function to function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Syntax {
    Strict,
    /// Also a one-digit hour, a decimal comma and an offset of a whole day.
    Lenient,
    /// Also any one-digit field, a lower-case `t`, a date alone, or a date and a time with a space and no offset.
    Yaml,
}

#[derive(Clone, Copy)]
pub(super) struct Timestamp {
    /// Nanoseconds from the start of year 0 to the time on the local clock.
    local: i128,
    offset_minutes: i32,
}

struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn eat(&mut self, wanted: char) -> bool {
        self.0.strip_prefix(wanted).map(|rest| self.0 = rest).is_some()
    }

    fn digits(&mut self, least: usize, most: usize) -> Option<&str> {
        let count = self.0.bytes().take(most).take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.0.split_at(count);
        self.0 = rest;
        if count >= least { Some(digits) } else { None }
    }

    /// A field of one or two digits, after its separator.
    fn field(&mut self, separator: Option<char>, least: usize) -> Option<i8> {
        if let Some(separator) = separator
            && !self.eat(separator)
        {
            return None;
        }
        self.digits(least, 2)?.parse().ok()
    }

    fn offset_minutes(&mut self, syntax: Syntax) -> Option<i32> {
        if self.eat('Z') {
            return Some(0);
        }
        let (sign, symbol) = if self.0.starts_with('-') { (-1, '-') } else { (1, '+') };
        let hours = self.field(Some(symbol), 2)?;
        let minutes = self.field(Some(':'), 2)?;
        let slack = i8::from(syntax != Syntax::Strict);
        if hours >= 24 + slack || minutes >= 60 + slack {
            return None;
        }
        Some(sign * (i32::from(hours) * 60 + i32::from(minutes)))
    }
}

impl Timestamp {
    pub(super) fn parse(text: &str, syntax: Syntax) -> Option<Self> {
        let mut cursor = Cursor(text);
        let yaml = syntax == Syntax::Yaml;
        let least = if yaml { 1 } else { 2 };
        let year = cursor.digits(4, 4)?.parse().ok()?;
        let month = cursor.field(Some('-'), least)?;
        let day = cursor.field(Some('-'), least)?;
        let mut hour = 0;
        let mut minute = 0;
        let mut second = 0;
        let mut nanosecond = 0;
        let mut offset_minutes = 0;
        if !(yaml && cursor.0.is_empty()) {
            let spaced = yaml && cursor.eat(' ');
            if spaced {
                cursor.0 = cursor.0.trim_start_matches(' ');
            } else if !(cursor.eat('T') || yaml && cursor.eat('t')) {
                return None;
            }
            hour = cursor.field(None, if syntax == Syntax::Strict { 2 } else { 1 })?;
            minute = cursor.field(Some(':'), least)?;
            second = cursor.field(Some(':'), least)?;
            if cursor.eat('.') || syntax != Syntax::Strict && cursor.eat(',') {
                nanosecond = format!("{:0<9.9}", cursor.digits(1, usize::MAX)?).parse().ok()?;
            }
            if !spaced {
                offset_minutes = cursor.offset_minutes(syntax)?;
            }
        }
        let clock = DateTime::new(year, month, day, hour, minute, second, nanosecond).ok()?;
        if !cursor.0.is_empty() {
            return None;
        }
        Some(Self { local: clock.duration_since(ORIGIN).as_nanos(), offset_minutes })
    }

    pub(super) fn plus(self, nanoseconds: i64) -> Self {
        Self { local: self.local + i128::from(nanoseconds), ..self }
    }

    /// A number that orders instants, whatever their offsets.
    pub(super) fn instant(self) -> i128 {
        self.local - i128::from(self.offset_minutes) * 60 * NANOSECONDS
    }

    /// The year, and the rest of the local date and time.
    pub(super) fn calendar(self) -> (i32, DateTime) {
        let clock = ORIGIN.saturating_add(SignedDuration::from_nanos_i128(self.local.rem_euclid(CYCLE)));
        (self.local.div_euclid(CYCLE) as i32 * 400 + i32::from(clock.year()), clock)
    }

    /// The offset as `+hh:mm` with the given separator, or `utc` if there is one and the offset is zero.
    pub(super) fn offset(self, separator: &str, utc: Option<&str>) -> String {
        let sign = if self.offset_minutes < 0 { '-' } else { '+' };
        let minutes = self.offset_minutes.abs();
        match utc {
            Some(name) if minutes == 0 => name.to_owned(),
            _ => format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60),
        }
    }
}

/// Whole seconds only.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, clock) = self.calendar();
        let sign = if year < 0 { "-" } else { "" };
        write!(f, "{sign}{:04}{}{}", year.abs(), clock.strftime("-%m-%dT%H:%M:%S"), self.offset(":", Some("Z")))
    }
}
