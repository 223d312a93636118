//! The types of elements that a file and the gem can both hold.

use std::fmt;

use sgc_element::{Float8, Scalar};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Element {
    Plain(Scalar),
    /// Two of these.
    Complex(Scalar),
    Float8(Float8),
}

impl Element {
    pub fn size(self) -> usize {
        self.part_size() * if matches!(self, Self::Complex(_)) { 2 } else { 1 }
    }

    /// The bytes that a byte order applies to.
    pub(crate) fn part_size(self) -> usize {
        match self {
            Self::Plain(scalar) | Self::Complex(scalar) => scalar.size(),
            Self::Float8(_) => 1,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Plain(scalar) => scalar.fmt(f),
            Self::Complex(_) => write!(f, "complex{}", 8 * self.size()),
            Self::Float8(kind) => write!(f, "float8_{}", format!("{kind:?}").to_lowercase()),
        }
    }
}
