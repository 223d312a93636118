//! The two floating-point types of eight bits.

use ::float8::{F8E4M3, F8E5M2};

use crate::{Misfit, Number};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Float8 {
    /// It has no infinities.
    E4M3,
    E5M2,
}

impl Float8 {
    /// The nearest value. As for the wider types, a finite number never becomes another kind of thing.
    pub fn encode(self, number: Number) -> Result<u8, Misfit> {
        const INFINITY: u8 = 0x7c;
        let value = number.to_f64();
        // Each limit lies halfway to the next power of two, and a tie goes to the even neighbour.
        match self {
            Self::E4M3 if value.abs() <= 464.0 || value.is_nan() => Ok(F8E4M3::from_f64(value).to_bits()),
            Self::E5M2 if value.abs() < 61440.0 || value.is_nan() => Ok(F8E5M2::from_f64(value).to_bits()),
            Self::E5M2 if matches!(number, Number::Float(it) if it.is_infinite()) => {
                Ok(INFINITY | u8::from(value < 0.0) << 7)
            }
            _ => Err(Misfit::Range(
                format!("{number} is too large for float8_{}", format!("{self:?}").to_lowercase()).into(),
            )),
        }
    }

    pub fn decode(self, bits: u8) -> f64 {
        match self {
            Self::E4M3 => F8E4M3::from_bits(bits).to_f64(),
            Self::E5M2 => F8E5M2::from_bits(bits).to_f64(),
        }
    }
}
