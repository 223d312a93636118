//! Numbers to and from the bits that device code stores. Nothing is truncated or wrapped.

use std::fmt;

use half::{bf16, f16};
use sgc_image::Scalar;

use crate::error::fail;
use crate::{Error, Kind, Result};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    /// An integer beyond 128 bits, roughly.
    Huge(f64),
    Float(f64),
}

impl Number {
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            // The conversion from 64 bits is one instruction; the one from 128 is a library call.
            Self::Integer(value) => i64::try_from(value).map_or_else(|_| value as f64, |value| value as f64),
            Self::Huge(value) | Self::Float(value) => value,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Huge(value) | Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// The element types, in the order of the codes that the host and the built-in kernels use.
pub const ELEMENTS: [Scalar; 12] = {
    use Scalar::*;
    [Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Half, BFloat16, Float, Double]
};

pub fn code_of(scalar: Scalar) -> usize {
    ELEMENTS.iter().position(|&element| element == scalar).unwrap_or(1)
}

pub fn name(scalar: Scalar) -> String {
    format!("{scalar:?}").to_lowercase()
}

/// The least and greatest value of an integer type.
#[inline]
pub fn integer_range(scalar: Scalar) -> Option<(i128, i128)> {
    let bits = scalar.size() * 8;
    match scalar {
        Scalar::Int8 | Scalar::Int16 | Scalar::Int32 | Scalar::Int64 => Some((-1 << (bits - 1), (1 << (bits - 1)) - 1)),
        Scalar::UInt8 | Scalar::UInt16 | Scalar::UInt32 | Scalar::UInt64 => Some((0, (1 << bits) - 1)),
        Scalar::Bool => Some((0, 1)),
        Scalar::Half | Scalar::BFloat16 | Scalar::Float | Scalar::Double => None,
    }
}

/// The bits of an integer within `range`, in two's complement.
#[inline(always)]
pub(crate) fn encode_integer(number: Number, (least, greatest): (i128, i128), scalar: Scalar) -> Result<u64> {
    match number {
        Number::Integer(value) if (least..=greatest).contains(&value) => Ok(value as u64),
        _ => Err(no_such_integer(number, least, greatest, scalar)),
    }
}

#[cold]
fn no_such_integer(number: Number, least: i128, greatest: i128, scalar: Scalar) -> Error {
    match number {
        Number::Float(_) => Error::new(Kind::Type, format!("{} takes an Integer, not {number}", name(scalar))),
        _ => {
            Error::new(Kind::Range, format!("{number} is outside the range of {} ({least}..{greatest})", name(scalar)))
        }
    }
}

/// Keeps a trace of the dropped bits in the last one, so that rounding again gives what a single rounding would.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    if !nearest.is_finite() || f64::from(nearest) == value || nearest.to_bits() & 1 == 1 {
        nearest
    } else if f64::from(nearest) < value {
        nearest.next_up()
    } else {
        nearest.next_down()
    }
}

/// The nearest value of a floating-point type, as bits.
#[inline(always)]
pub(crate) fn round(scalar: Scalar, value: f64) -> u64 {
    match scalar {
        Scalar::Half => f16::from_f32(round_to_odd(value)).to_bits().into(),
        Scalar::BFloat16 => bf16::from_f32(round_to_odd(value)).to_bits().into(),
        Scalar::Float => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// The value's bits are the low `scalar.size()` bytes of the result.
#[inline(always)]
pub fn encode(scalar: Scalar, number: Number) -> Result<u64> {
    if let Some(range) = integer_range(scalar) {
        return encode_integer(number, range, scalar);
    }
    let value = number.to_f64();
    let bits = round(scalar, value);
    if decode(scalar, bits).to_f64().is_infinite() && (value.is_finite() || matches!(number, Number::Huge(_))) {
        fail!(Range, "{number} is too large for {}", name(scalar));
    }
    Ok(bits)
}

#[inline(always)]
pub fn decode(scalar: Scalar, bits: u64) -> Number {
    match scalar {
        Scalar::Int8 => Number::Integer((bits as i8).into()),
        Scalar::UInt8 | Scalar::Bool => Number::Integer((bits as u8).into()),
        Scalar::Int16 => Number::Integer((bits as i16).into()),
        Scalar::UInt16 => Number::Integer((bits as u16).into()),
        Scalar::Int32 => Number::Integer((bits as i32).into()),
        Scalar::UInt32 => Number::Integer((bits as u32).into()),
        Scalar::Int64 => Number::Integer((bits as i64).into()),
        Scalar::UInt64 => Number::Integer(bits.into()),
        Scalar::Half => Number::Float(f16::from_bits(bits as u16).to_f64()),
        Scalar::BFloat16 => Number::Float(bf16::from_bits(bits as u16).to_f64()),
        Scalar::Float => Number::Float(f32::from_bits(bits as u32).into()),
        Scalar::Double => Number::Float(f64::from_bits(bits)),
    }
}

/// Reads 1, 2, 4 or 8 little-endian bytes, each size with a single move.
#[inline(always)]
pub fn load(bytes: &[u8]) -> u64 {
    match *bytes {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.try_into().map_or(0, u64::from_le_bytes),
    }
}

/// The reverse of [`load`].
#[inline(always)]
pub fn store(bytes: &mut [u8], bits: u64) {
    match bytes.len() {
        1 => bytes[0] = bits as u8,
        2 => bytes.copy_from_slice(&(bits as u16).to_le_bytes()),
        4 => bytes.copy_from_slice(&(bits as u32).to_le_bytes()),
        _ => bytes.copy_from_slice(&bits.to_le_bytes()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_round_trip_to_their_limits_and_no_further() {
        for scalar in ELEMENTS {
            let Some((least, greatest)) = integer_range(scalar) else { continue };
            for value in [least, greatest] {
                let mut bytes = vec![0; scalar.size()];
                store(&mut bytes, encode(scalar, Number::Integer(value)).unwrap());
                assert_eq!(decode(scalar, load(&bytes)), Number::Integer(value));
            }
            for value in [least - 1, greatest + 1] {
                assert!(matches!(encode(scalar, Number::Integer(value)).unwrap_err().kind(), Kind::Range));
            }
            assert!(matches!(encode(scalar, Number::Float(1.0)).unwrap_err().kind(), Kind::Type));
        }
    }

    #[test]
    fn floats_may_round_but_not_overflow() {
        assert_eq!(encode(Scalar::Half, Number::Float(65504.0)).unwrap(), 0x7bff);
        assert_eq!(encode(Scalar::Half, Number::Float(f64::INFINITY)).unwrap(), 0x7c00);
        assert_eq!(encode(Scalar::Double, Number::Integer(1 << 64)).unwrap(), 2f64.powi(64).to_bits());
        assert!(encode(Scalar::Half, Number::Integer(65520)).is_err());
        assert!(encode(Scalar::Float, Number::Float(1e39)).is_err());
        assert!(encode(Scalar::Double, Number::Huge(f64::INFINITY)).is_err());
    }
}
