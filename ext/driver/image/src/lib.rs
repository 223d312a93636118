//! Reads PTX, cubins, fatbins and mangled names.

#![forbid(unsafe_code)]

mod cubin;
mod error;
mod fatbin;
mod image;
pub mod ptx;
mod types;

pub use error::ImageError;
pub use image::{Format, Image, MAX_IMAGE_BYTES};
pub use types::*;
