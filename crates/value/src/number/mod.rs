//! Numbers: an `i64` fast path over binary floats that each carry their own precision.
//!
//! As in go-cty, parsed numbers have 512 bits, those made from integers 64 and those made from `f64` 53.
//! A result takes the larger precision of its operands, and printing shows it.

mod decimal;
mod float;
mod parse;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use dashu_int::ops::BitTest;
use dashu_int::{IBig, Sign, UBig};

use float::Float;

const FULL_PRECISION: u32 = 512;
/// The largest binary exponent, a little over 10^100000.
const MAX_MAGNITUDE: usize = 333_000;

/// A number. `==` is the language's: fractions are equal if they print the same.
#[derive(Clone)]
pub struct Number(Form);

#[derive(Clone)]
enum Form {
    /// Every whole number that fits both an `i64` and its precision, except negative zero.
    Small(i64, u32),
    Big(Arc<Float>, u32),
    Infinite {
        negative: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NumberError {
    #[error("this is not a decimal number")]
    Syntax,
    #[error("the number is out of range: its size must be between 1e-100000 and 1e100000")]
    OutOfRange,
    #[error("the result is undefined, like 0 / 0 or infinity minus infinity")]
    Undefined,
}

impl Number {
    pub const ZERO: Number = Number(Form::Small(0, 64));
    pub const INFINITY: Number = Number(Form::Infinite { negative: false });
    pub const NEGATIVE_INFINITY: Number = Number(Form::Infinite { negative: true });

    /// A whole number with the 512 bits of precision that a literal has.
    pub const fn literal(value: i64) -> Number {
        Number(Form::Small(value, FULL_PRECISION))
    }

    /// A number with 53 bits of precision, or `None` for NaN.
    pub fn from_f64(value: f64) -> Option<Number> {
        let negative = value.is_sign_negative();
        if !value.is_finite() {
            return value.is_infinite().then_some(Number(Form::Infinite { negative }));
        }
        let biased = (value.to_bits() >> 52 & 0x7ff) as isize;
        let fraction = value.to_bits() & ((1 << 52) - 1);
        let mantissa = if biased == 0 { fraction } else { fraction | 1 << 52 };
        Some(Number::from_float(Float::new(negative, mantissa.into(), biased.max(1) - 1075), 53))
    }

    /// A whole number with as much precision as it needs, and at least 64 bits.
    pub fn from_integer(value: IBig) -> Result<Number, NumberError> {
        let (sign, magnitude) = value.into_parts();
        let precision = u32::try_from(magnitude.bit_len().max(64)).map_err(|_| NumberError::OutOfRange)?;
        Number::checked(Float::new(sign == Sign::Negative, magnitude, 0), precision)
    }

    fn from_float(float: Float, precision: u32) -> Number {
        let float = float.round(precision as usize);
        if float.exponent >= 0
            && float.magnitude() <= precision.min(64) as isize
            && !(float.negative && float.is_zero())
            && let Ok(small) = i64::try_from(signed(float.negative, float.whole_part()))
        {
            return Number(Form::Small(small, precision));
        }
        Number(Form::Big(Arc::new(float), precision))
    }

    fn checked(float: Float, precision: u32) -> Result<Number, NumberError> {
        if float.magnitude().unsigned_abs() > MAX_MAGNITUDE {
            return Err(NumberError::OutOfRange);
        }
        Ok(Number::from_float(float, precision))
    }

    /// The finite value.
    fn float(&self) -> Option<Cow<'_, Float>> {
        match &self.0 {
            Form::Small(value, _) => Some(Cow::Owned(Float::new(*value < 0, value.unsigned_abs().into(), 0))),
            Form::Big(float, _) => Some(Cow::Borrowed(float)),
            Form::Infinite { .. } => None,
        }
    }

    fn precision(&self) -> u32 {
        match self.0 {
            Form::Small(_, precision) | Form::Big(_, precision) => precision,
            Form::Infinite { .. } => 53,
        }
    }

    /// Whether there is a minus sign, as there is on negative zero.
    pub fn is_sign_negative(&self) -> bool {
        match &self.0 {
            Form::Small(value, _) => *value < 0,
            Form::Big(float, _) => float.negative,
            Form::Infinite { negative } => *negative,
        }
    }

    pub fn is_negative(&self) -> bool {
        self.is_sign_negative() && !self.is_zero()
    }

    /// Equal numbers may still differ in precision, and so in what is computed from them.
    pub(crate) fn is_copy_of(&self, other: &Number) -> bool {
        matches!((&self.0, &other.0), (Form::Small(a, a_bits), Form::Small(b, b_bits)) if (a, a_bits) == (b, b_bits))
    }

    pub fn is_zero(&self) -> bool {
        self.to_i64() == Some(0)
    }

    pub fn is_infinite(&self) -> bool {
        matches!(self.0, Form::Infinite { .. })
    }

    pub fn is_integer(&self) -> bool {
        match &self.0 {
            Form::Small(..) => true,
            Form::Big(float, _) => float.exponent >= 0,
            Form::Infinite { .. } => false,
        }
    }

    /// The exact value, if it is whole and fits.
    #[inline]
    pub fn to_i64(&self) -> Option<i64> {
        match &self.0 {
            Form::Small(value, _) => Some(*value),
            Form::Big(float, _) if float.magnitude() <= 64 => self.to_integer()?.try_into().ok(),
            _ => None,
        }
    }

    /// The exact value, if it is whole and fits.
    pub fn to_usize(&self) -> Option<usize> {
        self.to_i64()?.try_into().ok()
    }

    /// The exact value, if it is whole.
    pub fn to_integer(&self) -> Option<IBig> {
        self.float().filter(|float| float.exponent >= 0).map(|float| signed(float.negative, float.whole_part()))
    }

    /// The nearest `f64`, which is infinite if the number is too large.
    pub fn to_f64(&self) -> f64 {
        if let Form::Small(value, _) = self.0 {
            return value as f64;
        }
        let size = self.float().filter(|float| float.magnitude() <= 1024).map_or(f64::INFINITY, |float| {
            // Subnormal numbers have fewer bits.
            let Ok(precision) = usize::try_from((float.magnitude() + 1074).min(53)) else { return 0.0 };
            let float = float.into_owned().round(precision);
            let power = |exponent: isize| f64::from_bits(((exponent + 1023) as u64) << 52);
            float.mantissa.to_f64().value() * power(float.exponent / 2) * power(float.exponent - float.exponent / 2)
        });
        if self.is_sign_negative() { -size } else { size }
    }

    /// The order of the exact values.
    pub fn compare(&self, other: &Number) -> Ordering {
        if let Form::Small(left, _) = &self.0
            && let Form::Small(right, _) = &other.0
        {
            return left.cmp(right);
        }
        let side = |number: &Number| i8::from(number.is_infinite()) * if number.is_sign_negative() { -1 } else { 1 };
        match (self.float(), other.float()) {
            (Some(left), Some(right)) => left.compare(&right),
            _ => side(self).cmp(&side(other)),
        }
    }

    #[must_use]
    pub fn negate(&self) -> Number {
        if let Form::Small(value @ 1.., precision) = self.0 {
            return Number(Form::Small(-value, precision));
        }
        match self.float() {
            Some(float) => Number::from_float(float.negated(), self.precision()),
            None => Number(Form::Infinite { negative: !self.is_sign_negative() }),
        }
    }

    #[must_use]
    pub fn abs(&self) -> Number {
        if self.is_sign_negative() { self.negate() } else { self.clone() }
    }

    #[must_use]
    pub fn truncate(&self) -> Number {
        self.round_to_whole(false)
    }

    #[must_use]
    pub fn floor(&self) -> Number {
        self.round_to_whole(self.is_sign_negative())
    }

    #[must_use]
    pub fn ceil(&self) -> Number {
        self.round_to_whole(!self.is_sign_negative())
    }

    fn round_to_whole(&self, away_from_zero: bool) -> Number {
        let Form::Big(float, precision) = &self.0 else { return self.clone() };
        let whole = float.whole_part() + u8::from(away_from_zero && float.exponent < 0);
        Number::from_float(Float::new(float.negative && !whole.is_zero(), whole, 0), *precision)
    }

    /// The result of an operation on two small numbers, unless it needs rounding or could be negative zero.
    #[inline]
    fn small_result(&self, other: &Number, operation: impl Fn(i64, i64) -> Option<i64>) -> Option<Number> {
        let Form::Small(left, _) = &self.0 else { return None };
        let Form::Small(right, _) = &other.0 else { return None };
        let result = operation(*left, *right)?;
        let precision = self.precision().max(other.precision());
        let is_exact = 64 - result.unsigned_abs().leading_zeros() <= precision;
        let may_be_negative_zero = result == 0 && (*left < 0 || *right < 0);
        if !is_exact || may_be_negative_zero {
            return None;
        }
        Some(Number(Form::Small(result, precision)))
    }

    pub fn add(&self, other: &Number) -> Result<Number, NumberError> {
        if let Some(sum) = self.small_result(other, i64::checked_add) {
            return Ok(sum);
        }
        match (self.float(), other.float()) {
            (Some(left), Some(right)) => Number::checked(left.add(&right), self.precision().max(other.precision())),
            (None, None) if self != other => Err(NumberError::Undefined),
            (None, _) => Ok(self.clone()),
            (_, None) => Ok(other.clone()),
        }
    }

    pub fn subtract(&self, other: &Number) -> Result<Number, NumberError> {
        self.small_result(other, i64::checked_sub).map_or_else(|| self.add(&other.negate()), Ok)
    }

    /// Unlike other results, a product gains precision as it needs, up to 512 bits.
    pub fn multiply(&self, other: &Number) -> Result<Number, NumberError> {
        if let Some(product) = self.small_result(other, i64::checked_mul) {
            return Ok(product);
        }
        match (self.float(), other.float()) {
            (Some(left), Some(right)) => {
                let product = left.multiply(&right).round(FULL_PRECISION as usize);
                let precision = self.precision().max(other.precision()).max(product.bits() as u32);
                Number::checked(product, precision)
            }
            _ if self.is_zero() || other.is_zero() => Err(NumberError::Undefined),
            _ => Ok(Number(Form::Infinite { negative: self.is_sign_negative() != other.is_sign_negative() })),
        }
    }

    /// Dividing anything but zero by zero gives an infinity.
    pub fn divide(&self, other: &Number) -> Result<Number, NumberError> {
        let exact = |left: i64, right| if left.checked_rem(right)? == 0 { Some(left / right) } else { None };
        if let Some(quotient) = self.small_result(other, exact) {
            return Ok(quotient);
        }
        let negative = self.is_sign_negative() != other.is_sign_negative();
        let precision = self.precision().max(other.precision());
        match (self.float(), other.float()) {
            (None, None) => Err(NumberError::Undefined),
            _ if self.is_zero() && other.is_zero() => Err(NumberError::Undefined),
            (Some(left), Some(right)) if !right.is_zero() => {
                Number::checked(left.divide(&right, precision as usize), precision)
            }
            (Some(_), None) => Number::checked(Float::new(negative, UBig::ZERO, 0), precision),
            _ => Ok(Number(Form::Infinite { negative })),
        }
    }

    /// The `%` operator. The result has the sign and precision of `self`, and `x % 0` is `x`.
    pub fn modulo(&self, other: &Number) -> Result<Number, NumberError> {
        let precision = self.precision();
        if let Form::Small(left, 64..) = &self.0
            && let Form::Small(right, _) = &other.0
        {
            return Ok(Number(Form::Small(if *right == 0 { *left } else { left.wrapping_rem(*right) }, precision)));
        }
        let left = self.float().ok_or(NumberError::Undefined)?;
        let right = other.float().ok_or(NumberError::Undefined)?;
        if right.is_zero() {
            return Ok(self.clone());
        }
        // This is `left - right * trunc(left / right)`, rounded at each step as Terraform rounds it.
        let quotient = left.divide(&right, precision.max(other.precision()) as usize);
        let whole = quotient.whole_part();
        let times = Float::new(quotient.negative && !whole.is_zero(), whole, 0).round(precision as usize);
        Number::checked(left.add(&right.multiply(&times).round(precision as usize).negated()), precision)
    }
}

fn signed(negative: bool, magnitude: UBig) -> IBig {
    IBig::from_parts(if negative { Sign::Negative } else { Sign::Positive }, magnitude)
}

impl From<i64> for Number {
    fn from(value: i64) -> Number {
        Number(Form::Small(value, 64))
    }
}

impl From<i32> for Number {
    fn from(value: i32) -> Number {
        i64::from(value).into()
    }
}

impl From<u64> for Number {
    fn from(value: u64) -> Number {
        i64::try_from(value).map_or_else(|_| Number::from_float(Float::new(false, value.into(), 0), 64), Number::from)
    }
}

impl From<usize> for Number {
    fn from(value: usize) -> Number {
        (value as u64).into()
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Number) -> bool {
        match (&self.0, &other.0) {
            (Form::Big(left, left_precision), Form::Big(right, right_precision))
                if left.exponent < 0 && right.exponent < 0 =>
            {
                if left_precision == right_precision {
                    left == right
                } else {
                    self.to_string() == other.to_string()
                }
            }
            _ => self.compare(other).is_eq(),
        }
    }
}

impl Eq for Number {}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Number) -> Option<Ordering> {
        Some(if self == other { Ordering::Equal } else { self.compare(other) })
    }
}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self.to_i64() {
            Some(value) => value.hash(state),
            None if self.is_integer() => self.float().hash(state),
            None => self.to_string().hash(state),
        }
    }
}
