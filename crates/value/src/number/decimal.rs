//! Numbers to decimal text, in the forms of Go's `%f`, `%e` and `%g`.

use std::fmt;

use dashu_int::UBig;

use super::float::Float;
use super::{Form, Number};

/// The number `0.digits × 10^point`, with no zero at either end of the digits.
struct Decimal {
    digits: Vec<u8>,
    point: isize,
}

impl Decimal {
    fn exact(mantissa: &UBig, exponent: isize) -> Decimal {
        let shift = exponent.unsigned_abs();
        let scaled = if exponent < 0 { mantissa * UBig::from(5u8).pow(shift) } else { mantissa << shift };
        let digits = scaled.to_string().into_bytes();
        let mut decimal = Decimal { point: digits.len() as isize + exponent.min(0), digits };
        decimal.cut(usize::MAX, false);
        decimal
    }

    /// The fewest digits that identify the float among those of its precision.
    fn shortest(float: &Float, precision: u32) -> Decimal {
        let mut decimal = Decimal::exact(&float.mantissa, float.exponent);
        if float.is_zero() {
            return decimal;
        }
        // One unit of `halves` is half the distance to a neighbouring float.
        let shift = precision as usize + 1 - float.bits();
        let halves = &float.mantissa << shift;
        let exponent = float.exponent - shift as isize;
        let low = Decimal::exact(&(&halves - 1u8), exponent);
        let high = Decimal::exact(&(halves + 1u8), exponent);
        let ends_round_here = shift > 1;
        for length in 1..=decimal.digits.len() {
            let [below, digit, above] = [&low, &decimal, &high].map(|number| number.digit(length as isize - 1));
            let down = below != digit || ends_round_here && length == low.digits.len();
            let up = digit != above && (ends_round_here || digit + 1 < above || length < high.digits.len());
            if down || up {
                decimal.cut(length, up && (!down || decimal.is_nearer_above(length)));
                break;
            }
        }
        decimal
    }

    fn digit(&self, position: isize) -> u8 {
        usize::try_from(position).ok().and_then(|position| self.digits.get(position)).copied().unwrap_or(b'0')
    }

    fn is_nearer_above(&self, length: usize) -> bool {
        match self.digits.get(length..).unwrap_or_default() {
            [] => false,
            [b'5'] => self.digit(length as isize - 1) % 2 == 1,
            [next, ..] => *next >= b'5',
        }
    }

    /// Keeps `length` digits, and adds one to the last if `up`.
    fn cut(&mut self, length: usize, up: bool) {
        self.digits.truncate(length);
        while self.digits.pop_if(|digit| *digit == if up { b'9' } else { b'0' }).is_some() {}
        match self.digits.last_mut() {
            Some(last) => *last += u8::from(up),
            None if up => *self = Decimal { digits: vec![b'1'], point: self.point + 1 },
            None => self.point = 0,
        }
    }

    fn round(&mut self, length: isize) {
        if let Ok(length) = usize::try_from(length) {
            self.cut(length, self.is_nearer_above(length));
        }
    }

    fn write_digits(&self, out: &mut String, start: isize, count: usize) {
        out.extend((start..).take(count).map(|position| char::from(self.digit(position))));
    }

    fn write_fraction(&self, out: &mut String, start: isize, places: Option<usize>) {
        let places = places.unwrap_or((self.digits.len() as isize - start).max(0) as usize);
        if places > 0 {
            out.push('.');
            self.write_digits(out, start, places);
        }
    }

    fn write_fixed(&self, out: &mut String, places: Option<usize>) {
        let whole = self.point.max(1);
        self.write_digits(out, self.point - whole, whole as usize);
        self.write_fraction(out, self.point, places);
    }

    fn write_exponent(&self, out: &mut String, places: Option<usize>) {
        self.write_digits(out, 0, 1);
        self.write_fraction(out, 1, places);
        out.push_str(&format!("e{:+03}", if self.digits.is_empty() { 0 } else { self.point - 1 }));
    }
}

impl Number {
    fn format(&self, shortest: bool, write: impl FnOnce(Decimal, &mut String)) -> String {
        let mut out = String::from(if self.is_sign_negative() { "-" } else { "" });
        match self.float() {
            Some(float) if shortest => write(Decimal::shortest(&float, self.precision()), &mut out),
            Some(float) => write(Decimal::exact(&float.mantissa, float.exponent), &mut out),
            None => out.push_str(if out.is_empty() { "+Inf" } else { "Inf" }),
        }
        out
    }

    /// Go's `%f` with that many decimal places, or as many as identify the number.
    pub fn format_fixed(&self, places: Option<usize>) -> String {
        self.format(places.is_none(), |mut decimal, out| {
            if let Some(places) = places {
                decimal.round(decimal.point.saturating_add_unsigned(places));
            }
            decimal.write_fixed(out, places);
        })
    }

    /// Go's `%e` with that many decimal places, or as many as identify the number.
    pub fn format_exponent(&self, places: Option<usize>) -> String {
        self.format(places.is_none(), |mut decimal, out| {
            if let Some(places) = places {
                decimal.round(1isize.saturating_add_unsigned(places));
            }
            decimal.write_exponent(out, places);
        })
    }

    /// Go's `%g` with that many significant digits, or as many as identify the number.
    pub fn format_general(&self, digits: Option<usize>) -> String {
        self.format(digits.is_none(), |mut decimal, out| {
            let digits = digits.map(|digits| 0isize.saturating_add_unsigned(digits.max(1)));
            if let Some(digits) = digits {
                decimal.round(digits);
            }
            if (-4..digits.unwrap_or(6)).contains(&(decimal.point - 1)) {
                decimal.write_fixed(out, None);
            } else {
                decimal.write_exponent(out, None);
            }
        })
    }
}

/// The shortest decimal that identifies the number, with no exponent.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Form::Small(value, _) => fmt::Display::fmt(&value, f),
            _ => f.write_str(&self.format_fixed(None)),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
