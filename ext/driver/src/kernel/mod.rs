//! Modules, their kernels, and launching them.

mod arguments;
mod catalog;
mod condition;
mod function;
pub mod generate;
mod launch;
mod module;
mod parameter;
mod program;
mod shape;
mod slot;
mod strided;
mod tensor_map;
mod texture;

pub use arguments::{Argument, Arguments};
pub use condition::Flag;
pub use function::Function;
pub use module::Module;
pub use program::Program;
pub use shape::{Extent, Launch, Shape};
pub use strided::Strided;
pub use tensor_map::TensorMap;
pub use texture::{Edge, Sampling, Texture};
