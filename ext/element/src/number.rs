//! Numbers to and from the bits of a scalar type.

use std::fmt;

use half::{bf16, f16};

use crate::Scalar;

/// Why a type cannot hold a number.
#[derive(Debug, thiserror::Error)]
pub enum Misfit {
    /// It is of the wrong kind.
    #[error("{0}")]
    Type(Box<str>),
    #[error("{0}")]
    Range(Box<str>),
}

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

impl Scalar {
    /// The value's bits are the low `size()` bytes of the result.
    #[inline(always)]
    pub fn encode(self, number: Number) -> Result<u64, Misfit> {
        if let Some(range) = self.integer_range() {
            return self.encode_within(number, range);
        }
        let value = number.to_f64();
        let bits = self.round(value);
        if self.decode(bits).to_f64().is_infinite() && (value.is_finite() || matches!(number, Number::Huge(_))) {
            return Err(self.too_large(number));
        }
        Ok(bits)
    }

    /// The bits of an integer in this range, in two's complement. The type only names the range in an error.
    #[inline(always)]
    pub fn encode_within(self, number: Number, (least, greatest): (i128, i128)) -> Result<u64, Misfit> {
        match number {
            Number::Integer(value) if (least..=greatest).contains(&value) => Ok(value as u64),
            _ => Err(self.no_such_integer(number, least, greatest)),
        }
    }

    #[inline(always)]
    pub fn decode(self, bits: u64) -> Number {
        match self {
            Self::Int8 => Number::Integer((bits as i8).into()),
            Self::UInt8 | Self::Bool => Number::Integer((bits as u8).into()),
            Self::Int16 => Number::Integer((bits as i16).into()),
            Self::UInt16 => Number::Integer((bits as u16).into()),
            Self::Int32 => Number::Integer((bits as i32).into()),
            Self::UInt32 => Number::Integer((bits as u32).into()),
            Self::Int64 => Number::Integer((bits as i64).into()),
            Self::UInt64 => Number::Integer(bits.into()),
            Self::Half => Number::Float(f16::from_bits(bits as u16).to_f64()),
            Self::BFloat16 => Number::Float(bf16::from_bits(bits as u16).to_f64()),
            Self::Float => Number::Float(f32::from_bits(bits as u32).into()),
            Self::Double => Number::Float(f64::from_bits(bits)),
        }
    }

    /// The nearest value of a floating-point type, as bits.
    #[inline(always)]
    fn round(self, value: f64) -> u64 {
        match self {
            Self::Half => f16::from_f32(round_to_odd(value)).to_bits().into(),
            Self::BFloat16 => bf16::from_f32(round_to_odd(value)).to_bits().into(),
            Self::Float => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    #[cold]
    fn too_large(self, number: Number) -> Misfit {
        Misfit::Range(format!("{number} is too large for {self}").into())
    }

    #[cold]
    fn no_such_integer(self, number: Number, least: i128, greatest: i128) -> Misfit {
        match number {
            Number::Float(_) => Misfit::Type(format!("{self} takes an Integer, not {number}").into()),
            _ => Misfit::Range(format!("{number} is outside the range of {self} ({least}..{greatest})").into()),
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{load, store};

    #[test]
    fn integers_round_trip_to_their_limits_and_no_further() {
        for scalar in Scalar::ELEMENTS {
            let Some((least, greatest)) = scalar.integer_range() else { continue };
            for value in [least, greatest] {
                let mut bytes = vec![0; scalar.size()];
                store(&mut bytes, scalar.encode(Number::Integer(value)).unwrap());
                assert_eq!(scalar.decode(load(&bytes)), Number::Integer(value));
            }
            for value in [least - 1, greatest + 1] {
                assert!(matches!(scalar.encode(Number::Integer(value)), Err(Misfit::Range(_))));
            }
            assert!(matches!(scalar.encode(Number::Float(1.0)), Err(Misfit::Type(_))));
        }
    }

    #[test]
    fn floats_may_round_but_not_overflow() {
        assert_eq!(Scalar::Half.encode(Number::Float(65504.0)).unwrap(), 0x7bff);
        assert_eq!(Scalar::Half.encode(Number::Float(f64::INFINITY)).unwrap(), 0x7c00);
        assert_eq!(Scalar::Double.encode(Number::Integer(1 << 64)).unwrap(), 2f64.powi(64).to_bits());
        assert!(Scalar::Half.encode(Number::Integer(65520)).is_err());
        assert!(Scalar::Float.encode(Number::Float(1e39)).is_err());
        assert!(Scalar::Double.encode(Number::Huge(f64::INFINITY)).is_err());
    }
}
