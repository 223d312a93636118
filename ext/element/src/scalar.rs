//! The scalar types.

use std::fmt;

/// A number or a boolean, as device code stores it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    Int8,
    UInt8,
    Int16,
    UInt16,
    Int32,
    UInt32,
    Int64,
    UInt64,
    Half,
    BFloat16,
    Float,
    Double,
}

impl Scalar {
    /// The types of numbers that arrays hold, in the order of the codes that the built-in kernels use.
    pub const ELEMENTS: [Self; 12] = {
        use Scalar::*;
        [Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Half, BFloat16, Float, Double]
    };

    #[inline(always)]
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::Int8 | Self::UInt8 => 1,
            Self::Int16 | Self::UInt16 | Self::Half | Self::BFloat16 => 2,
            Self::Int32 | Self::UInt32 | Self::Float => 4,
            Self::Int64 | Self::UInt64 | Self::Double => 8,
        }
    }

    /// Its place in [`Self::ELEMENTS`]. A boolean is stored as a `UInt8`.
    pub fn code(self) -> usize {
        Self::ELEMENTS.iter().position(|&element| element == self).unwrap_or(1)
    }

    /// The least and greatest value of an integer type.
    #[inline]
    pub fn integer_range(self) -> Option<(i128, i128)> {
        let bits = self.size() * 8;
        match self {
            Self::Int8 | Self::Int16 | Self::Int32 | Self::Int64 => Some((-1 << (bits - 1), (1 << (bits - 1)) - 1)),
            Self::UInt8 | Self::UInt16 | Self::UInt32 | Self::UInt64 => Some((0, (1 << bits) - 1)),
            Self::Bool => Some((0, 1)),
            Self::Half | Self::BFloat16 | Self::Float | Self::Double => None,
        }
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}
