//! The types that arrays hold and kernels take, and the conversion of numbers to and from their bits.
//!
//! Nothing is truncated or wrapped: a number that a type cannot hold gives a [`Misfit`].

#![forbid(unsafe_code)]

mod bits;
mod float8;
mod number;
mod scalar;

pub use bits::{load, store};
pub use float8::Float8;
pub use number::{Misfit, Number};
pub use scalar::Scalar;
