//! Modules, their kernels, and launching them.

mod arguments;
mod function;
pub mod generate;
mod launch;
mod module;
mod parameter;
mod program;
mod repeat;

pub use arguments::{Argument, Arguments};
pub use function::Function;
pub use launch::{Extent, Launch};
pub use module::Module;
pub(crate) use module::Resident;
pub use program::Program;
pub use repeat::Plain;
