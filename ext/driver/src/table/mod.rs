//! The table of entry points, what fills it, and the errors that its calls give.

pub mod api;
pub mod error;
pub mod installed;
pub mod source;
