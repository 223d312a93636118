//! Finds NVIDIA's libraries at run time and resolves their entry points.

mod library;
pub mod table;

pub use library::Library;
