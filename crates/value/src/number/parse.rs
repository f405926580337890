//! Decimal text to numbers.

use std::str::FromStr;

use dashu_int::UBig;

use super::float::Float;
use super::{FULL_PRECISION, MAX_MAGNITUDE, Number, NumberError};

/// Bounds the work of parsing before the exact range check.
const MAX_DIGITS: usize = 250_000;

impl Number {
    /// Parses what a string may hold to convert to a number: `-1.5e3`, `.5`, `+1.`, `1p4` (a binary exponent) or `Inf`.
    pub fn parse(text: &str) -> Result<Number, NumberError> {
        let negative = text.starts_with('-');
        if let Ok(value) = text.parse::<i64>()
            && (value != 0 || !negative)
        {
            return Ok(Number::literal(value));
        }
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        if matches!(unsigned, "Inf" | "inf") {
            return Ok(if negative { Number::NEGATIVE_INFINITY } else { Number::INFINITY });
        }
        let (significand, exponent) = unsigned.split_once(['e', 'E', 'p', 'P']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = significand.split_once('.').unwrap_or((significand, ""));
        let digits = [whole, fraction].concat();
        if !is_digits(&digits) || !is_digits(exponent.strip_prefix(['-', '+']).unwrap_or(exponent)) {
            return Err(NumberError::Syntax);
        }
        if digits.len() > MAX_DIGITS {
            return Err(NumberError::OutOfRange);
        }
        let mantissa: UBig = digits.parse().map_err(|_| NumberError::Syntax)?;
        let exponent: isize = if mantissa.is_zero() { Ok(0) } else { exponent.parse() }
            .ok()
            .filter(|exponent: &isize| exponent.unsigned_abs() <= MAX_MAGNITUDE)
            .ok_or(NumberError::OutOfRange)?;
        let twos = exponent - fraction.len() as isize;
        let fives = if unsigned.contains(['p', 'P']) { twos - exponent } else { twos };
        let float = Float::new(negative, mantissa, twos);
        let scale = Float::new(false, UBig::from(5u8).pow(fives.unsigned_abs()), 0);
        let scaled = if fives < 0 { float.divide(&scale, FULL_PRECISION as usize) } else { float.multiply(&scale) };
        Number::checked(scaled, FULL_PRECISION)
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

impl FromStr for Number {
    type Err = NumberError;

    fn from_str(text: &str) -> Result<Number, NumberError> {
        Number::parse(text)
    }
}
