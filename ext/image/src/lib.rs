//! Reads PTX, cubins, fatbins and mangled names.

#![forbid(unsafe_code)]

mod cubin;
mod error;
mod fatbin;
mod image;
mod layout;
mod lookup;
mod mangled;
pub mod ptx;
mod types;

pub use error::ImageError;
pub use image::{Format, Image, MAX_IMAGE_BYTES};
pub use layout::ptx_layout;
pub use lookup::{SymbolIndex, find, source_name, source_signature};
pub use mangled::{demangle, parameters_of_type_argument};
pub use types::*;
