//! Floating-point numbers as bits, in every format and rounding mode.

pub use rustc_apfloat::Round;
use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

pub const NEAREST: Round = Round::NearestTiesToEven;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    E4M3,
    E5M2,
    Half,
    Brain,
    Single,
    Double,
}

/// Evaluates the expression with `$F` as the format's software type.
macro_rules! in_software {
    ($format:expr, $F:ident => $value:expr) => {
        in_software!($format, $F, $value, E4M3 Float8E4M3FN, E5M2 Float8E5M2, Half Half, Brain BFloat, Single Single, Double Double)
    };
    ($format:expr, $F:ident, $value:expr, $($variant:ident $type:ident),*) => {
        match $format {
            $(Format::$variant => {
                type $F = $type;
                $value
            })*
        }
    };
}

#[inline(always)]
pub fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

/// A GPU gives one NaN for every single-precision operation.
#[inline(always)]
pub fn single_result(value: f32) -> u64 {
    u64::from(if value.is_nan() { 0x7fff_ffff } else { value.to_bits() })
}

/// In double precision it passes on the first of these operands that is a NaN.
#[inline(always)]
pub fn double_result<const N: usize>(value: f64, operands: [u64; N]) -> u64 {
    if value.is_nan() { Format::Double.nan_from(&operands) } else { value.to_bits() }
}

impl Format {
    pub fn bits(self) -> u32 {
        in_software!(self, F => F::BITS as u32)
    }

    pub fn fraction_bits(self) -> u32 {
        in_software!(self, F => F::PRECISION as u32 - 1)
    }

    pub fn min_exponent(self) -> i32 {
        in_software!(self, F => F::MIN_EXP)
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn magnitude(self, value: u64) -> u64 {
        value & (self.sign() - 1)
    }

    pub fn largest(self) -> u64 {
        in_software!(self, F => F::largest().to_bits() as u64)
    }

    pub fn is_nan(self, value: u64) -> bool {
        self.value(value).is_nan()
    }

    pub fn is_subnormal(self, value: u64) -> bool {
        (1..1 << self.fraction_bits()).contains(&self.magnitude(value))
    }

    /// The NaN that an operation on these operands gives.
    #[cold]
    pub fn nan_from(self, operands: &[u64]) -> u64 {
        match self {
            Self::Double => operands.iter().find(|&&it| self.is_nan(it)).map_or(0xfff8 << 48, |nan| nan | 1 << 51),
            _ => self.sign() - 1,
        }
    }

    /// Makes a subnormal a zero of its sign, if asked to.
    #[inline]
    pub fn flushed(self, value: u64, flushes: bool) -> u64 {
        if flushes && self.is_subnormal(value) { value & self.sign() } else { value }
    }

    /// A GPU flushes a result that reaches the least normal number only because subnormals are coarse. `doubled` gives
    /// twice the exact result, rounded, which tells.
    #[inline]
    pub fn unless_tiny(self, result: u64, flushes: bool, doubled: impl FnOnce() -> u64) -> u64 {
        let least = 1 << self.fraction_bits();
        let is_tiny = flushes && self.magnitude(result) == least && self.magnitude(doubled()) < 2 * least;
        if is_tiny { result & self.sign() } else { result }
    }

    /// Like `compute`, for operands that are flushed already. A subnormal result is left for the caller to flush.
    pub fn compute_flushing(self, operation: Operation, [a, b, c]: [u64; 3], round: Round, flushes: bool) -> u64 {
        let result = self.compute(operation, [a, b, c], round);
        let twice = |it| self.round(2.0 * self.value(it), NEAREST);
        let is_sum = matches!(operation, Operation::Add | Operation::Subtract);
        self.unless_tiny(result, flushes && !is_sum, || self.compute(operation, [twice(a), b, twice(c)], round))
    }

    /// Clamps to the range from 0 to 1. A NaN gives 0.
    pub fn saturated(self, value: u64) -> u64 {
        match self.value(value) {
            number if number >= 1.0 => self.round(1.0, NEAREST),
            number if number > 0.0 => value,
            _ => 0,
        }
    }

    /// Makes what is negative zero.
    pub fn rectified(self, value: u64) -> u64 {
        if value & self.sign() != 0 && !self.is_nan(value) { 0 } else { value }
    }

    /// Every format's numbers are doubles too.
    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        match self {
            Self::Double => f64::from_bits(bits),
            Self::Single => single(bits).into(),
            Self::Brain => single(bits << 16).into(),
            Self::Half => half::f16::from_bits(bits as u16).to_f64(),
            Self::E5M2 => Self::Half.value(bits << 8),
            Self::E4M3 => {
                let double: Double = Float8E4M3FN::from_bits((bits & 0xff).into()).convert(&mut false).value;
                f64::from_bits(double.to_bits() as u64)
            }
        }
    }

    #[inline]
    pub fn round(self, value: f64, round: Round) -> u64 {
        let is_single = f64::from(value as f32) == value;
        match self {
            _ if value.is_nan() => self.nan_from(&[value.to_bits()]),
            Self::Double => value.to_bits(),
            Self::Single if round == NEAREST || is_single => (value as f32).to_bits().into(),
            Self::Half if round == NEAREST && is_single => half::f16::from_f32(value as f32).to_bits().into(),
            Self::Brain if round == NEAREST && is_single => half::bf16::from_f32(value as f32).to_bits().into(),
            _ => self.round_in_software(value, round),
        }
    }

    fn round_in_software(self, value: f64, round: Round) -> u64 {
        let double = Double::from_bits(value.to_bits().into());
        in_software!(self, F => FloatConvert::<F>::convert_r(double, round, &mut false).value.to_bits() as u64)
    }

    #[inline]
    pub fn round_integer(self, value: i128, round: Round) -> u64 {
        match i32::try_from(value) {
            Ok(small) => self.round(small.into(), round),
            Err(_) => in_software!(self, F => F::from_i128_r(value, round).value.to_bits() as u64),
        }
    }

    /// Rounds once, as IEEE 754 says. An operation ignores the operands that it does not have.
    pub fn compute(self, operation: Operation, operands: [u64; 3], round: Round) -> u64 {
        let own = |value: u64| u128::from(value & (self.sign() << 1).wrapping_sub(1));
        let result = in_software!(self, F => {
            let [a, b, c] = operands.map(|value| F::from_bits(own(value)));
            let result = match operation {
                Operation::Add => a.add_r(b, round),
                Operation::Subtract => a.sub_r(b, round),
                Operation::Multiply => a.mul_r(b, round),
                Operation::Divide => a.div_r(b, round),
                Operation::MultiplyAdd => a.mul_add_r(b, c, round),
            };
            result.value.to_bits() as u64
        });
        if self.is_nan(result) { self.nan_from(&operation.nan_order(operands)) } else { result }
    }

    pub fn square_root(self, operand: u64, round: Round) -> u64 {
        let value = self.value(operand);
        let nearest = self.round(value.sqrt(), NEAREST);
        if self.is_nan(nearest) {
            return self.nan_from(&[operand]);
        }
        if round == NEAREST || value == 0.0 || value.is_infinite() {
            return nearest;
        }
        // Scaling up a tiny operand keeps the excess of the root's square from underflowing.
        let scale = if value < 1.0 { 2_f64.powi(200) } else { 1.0 };
        let root = self.value(nearest) * scale;
        let excess = root.mul_add(root, -value * scale * scale);
        match round {
            Round::TowardPositive => nearest + u64::from(excess < 0.0),
            _ => nearest - u64::from(excess > 0.0),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    MultiplyAdd,
}

impl Operation {
    /// The operands, in the order in which a GPU looks for a NaN to pass on.
    #[inline(always)]
    pub fn nan_order(self, [a, b, c]: [u64; 3]) -> [u64; 3] {
        match self {
            Self::MultiplyAdd => [b, c, a],
            Self::Divide => [a, b, 0],
            _ => [b, a, 0],
        }
    }
}

pub fn to_integral(value: f64, round: Round) -> f64 {
    match round {
        Round::TowardZero => value.trunc(),
        Round::TowardNegative => value.floor(),
        Round::TowardPositive => value.ceil(),
        _ => value.round_ties_even(),
    }
}
