//! Reads PTX, cubins, fatbins and mangled names.

mod types;

pub use types::*;
