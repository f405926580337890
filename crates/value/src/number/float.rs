//! Binary floats of any precision, rounded to nearest even like Go's `big.Float`.

use std::cmp::Ordering;

use dashu_int::UBig;
use dashu_int::ops::{BitTest, DivRem};

/// The finite number `±mantissa × 2^exponent`. The mantissa is odd, or zero with an exponent of zero.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Float {
    pub(super) negative: bool,
    pub(super) mantissa: UBig,
    pub(super) exponent: isize,
}

impl Float {
    pub(super) fn new(negative: bool, mantissa: UBig, exponent: isize) -> Float {
        match mantissa.trailing_zeros() {
            Some(zeros) => Float { negative, mantissa: mantissa >> zeros, exponent: exponent + zeros as isize },
            None => Float { negative, mantissa, exponent: 0 },
        }
    }

    pub(super) fn is_zero(&self) -> bool {
        self.mantissa.is_zero()
    }

    pub(super) fn bits(&self) -> usize {
        self.mantissa.bit_len()
    }

    /// The position just above the highest set bit.
    pub(super) fn magnitude(&self) -> isize {
        self.bits() as isize + self.exponent
    }

    pub(super) fn negated(&self) -> Float {
        Float { negative: !self.negative, ..self.clone() }
    }

    pub(super) fn round(self, precision: usize) -> Float {
        let excess = self.bits().saturating_sub(precision);
        if excess == 0 {
            return self;
        }
        // The mantissa is odd, so only a single dropped bit can be a tie.
        let up = self.mantissa.bit(excess - 1) && (excess > 1 || self.mantissa.bit(excess));
        Float::new(self.negative, (self.mantissa >> excess) + u8::from(up), self.exponent + excess as isize)
    }

    /// The absolute value without its fraction.
    pub(super) fn whole_part(&self) -> UBig {
        let shift = self.exponent.unsigned_abs();
        if self.exponent < 0 { &self.mantissa >> shift } else { &self.mantissa << shift }
    }

    fn aligned(&self, other: &Float) -> (UBig, UBig, isize) {
        let exponent = self.exponent.min(other.exponent);
        let scale = |float: &Float| &float.mantissa << float.exponent.abs_diff(exponent);
        (scale(self), scale(other), exponent)
    }

    /// The exact sum.
    pub(super) fn add(&self, other: &Float) -> Float {
        let (left, right, exponent) = self.aligned(other);
        match left.cmp(&right) {
            _ if self.negative == other.negative => Float::new(self.negative, left + right, exponent),
            Ordering::Greater => Float::new(self.negative, left - right, exponent),
            Ordering::Less => Float::new(other.negative, right - left, exponent),
            Ordering::Equal => Float::new(false, UBig::ZERO, 0),
        }
    }

    /// The exact product.
    pub(super) fn multiply(&self, other: &Float) -> Float {
        Float::new(self.negative != other.negative, &self.mantissa * &other.mantissa, self.exponent + other.exponent)
    }

    /// The rounded quotient. `other` must not be zero.
    pub(super) fn divide(&self, other: &Float, precision: usize) -> Float {
        let shift = (precision + 2 + other.bits()).saturating_sub(self.bits());
        let dividend = &self.mantissa << shift;
        let (quotient, remainder) = dividend.div_rem(&other.mantissa);
        let with_sticky_bit = (quotient << 1) + u8::from(!remainder.is_zero());
        let exponent = self.exponent - other.exponent - shift as isize - 1;
        Float::new(self.negative != other.negative, with_sticky_bit, exponent).round(precision)
    }

    pub(super) fn compare(&self, other: &Float) -> Ordering {
        let difference = self.add(&other.negated());
        match difference.negative {
            _ if difference.is_zero() => Ordering::Equal,
            true => Ordering::Less,
            false => Ordering::Greater,
        }
    }
}
