//! Logarithms and powers that round as Terraform's do on x86-64.
//!
//! The last bit decides results such as `ceil(log(n, 2))`, and the system's library differs there.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

/// The natural logarithm, by fdlibm's polynomial in `s = f / (2 + f)` for a mantissa of `1 + f`.
pub(super) fn ln(x: f64) -> f64 {
    const LN_2: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];
    const ODD: [f64; 4] =
        [0.666_666_666_666_673_5, 0.285_714_287_436_623_9, 0.181_835_721_616_180_5, 0.147_981_986_051_165_86];
    const EVEN: [f64; 3] = [0.399_999_999_994_094_2, 0.222_221_984_321_497_84, 0.153_138_376_992_093_73];
    if !x.is_finite() || x <= 0.0 {
        return x.ln();
    }
    let (f, twos) = match libm::frexp(x) {
        (mantissa, twos) if mantissa < FRAC_1_SQRT_2 => (mantissa * 2.0 - 1.0, f64::from(twos - 1)),
        (mantissa, twos) => (mantissa - 1.0, f64::from(twos)),
    };
    let s = f / (2.0 + f);
    let square = s * s;
    let fourth = (s * s) * (s * s);
    let polynomial = |terms: &[f64]| terms.iter().rev().fold(0.0, |sum, term| term + fourth * sum);
    let rest = square * polynomial(&ODD) + fourth * polynomial(&EVEN);
    let half_square = 0.5 * f * f;
    twos * LN_2[0] - ((half_square - (s * (half_square + rest) + twos * LN_2[1])) - f)
}

/// `e^x` for a result in range, by Shibata's method: a Taylor series at a sixteenth of the remainder, squared back up.
fn exp(x: f64) -> f64 {
    const LN_2: [f64; 2] = [0.693_147_180_559_663, 2.823_529_056_303_157_7e-13];
    const FACTORIALS: [f64; 8] = [40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0];
    let twos = (x * LOG2_E).round_ties_even();
    let small = LN_2.iter().fold(x, |rest, part| (-twos).mul_add(*part, rest)) / 16.0;
    let less_one = small * FACTORIALS.iter().fold(0.0, |sum: f64, factorial| sum.mul_add(small, factorial.recip()));
    let less_one = (0..3).fold(less_one, |value, _| value * (value + 2.0));
    libm::ldexp(less_one.mul_add(less_one + 2.0, 1.0), twos as i32)
}

/// `base^power`: the fraction of the power through logarithms, and its whole part by repeated squaring.
pub(super) fn raise(base: f64, power: f64) -> f64 {
    if base == 0.0 || !base.is_finite() || power.abs() >= i64::MAX as f64 || base < 0.0 && power.fract() != 0.0 {
        return base.powf(power);
    }
    if power.abs() == 0.5 {
        return if power > 0.0 { base.sqrt() } else { base.sqrt().recip() };
    }
    let whole = if power.abs().fract() > 0.5 { power.abs().ceil() } else { power.abs().floor() };
    let fraction = power.abs() - whole;
    // Powers of two are kept apart, so that nothing overflows on the way.
    let mut product = if fraction == 0.0 { 1.0 } else { exp(fraction * ln(base)) };
    let mut product_twos = 0i128;
    let (mut square, square_twos) = libm::frexp(base);
    let mut square_twos = i128::from(square_twos);
    for bit in 0..63 {
        if whole as u64 >> bit & 1 == 1 {
            product *= square;
            product_twos += square_twos;
        }
        let (mantissa, twos) = libm::frexp(square * square);
        square = mantissa;
        square_twos = square_twos * 2 + i128::from(twos);
    }
    let twos = product_twos.clamp(-10_000, 10_000) as i32;
    if power < 0.0 { libm::ldexp(product.recip(), -twos) } else { libm::ldexp(product, twos) }
}
