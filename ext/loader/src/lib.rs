//! Finds NVIDIA's libraries at run time and resolves their entry points.

mod library;
pub mod table;
pub mod toolkit;

pub use library::Library;
