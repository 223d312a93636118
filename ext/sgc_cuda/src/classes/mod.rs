//! One file for each Ruby class.

mod blocks;
mod bound_function;
mod buffer;
mod communicator;
mod compounds;
mod context;
mod device;
mod device_array;
mod dlpack;
mod element_type;
mod event;
mod fft;
mod files;
mod function;
mod graph;
mod interprocess;
mod launch;
mod layout;
mod library;
mod linalg;
mod memory;
mod memory_pool;
mod memory_view;
mod module;
mod operands;
mod place;
mod profile;
mod program;
mod scalar;
mod simulator;
mod stream;
mod tensor;
mod texture;

pub use context::ContextObj;
pub use stream::StreamObj;
pub use tensor::Scattered;

use magnus::Value;

use crate::Namespaces;
use crate::error::Result;
use crate::ruby::{raw, vm};

/// The block form of every `create`. No interrupt can come between making the object, the block and the release.
fn use_and_release(body: impl FnOnce() -> Result<Value>, release: impl FnOnce() -> Result<()>) -> Result<Value> {
    // A child forked inside the block leaves it through here, and has nothing to release.
    raw::ensure(body, || if sgc_driver::is_forked() { Ok(()) } else { release() })
}

/// The same for a block that is optional, and that just gets the object.
fn return_or_lend(object: Value, release: impl FnOnce() -> Result<()>) -> Result<Value> {
    if vm().block_given() { use_and_release(|| Ok(vm().yield_value(object)?), release) } else { Ok(object) }
}

pub fn init(namespaces: &Namespaces) -> Result<(), magnus::Error> {
    let classes = [
        library::init,
        device::init,
        context::init,
        stream::init,
        event::init,
        place::init,
        memory::init,
        buffer::init,
        memory_pool::init,
        device_array::init,
        tensor::init,
        files::init,
        dlpack::init,
        interprocess::init,
        memory_view::init,
        module::init,
        scalar::init,
        function::init,
        program::init,
        graph::init,
        linalg::init,
        blocks::init,
        operands::init,
        layout::init,
        texture::init,
        fft::init,
        communicator::init,
        profile::init,
        simulator::init,
    ];
    classes.into_iter().try_for_each(|init| init(namespaces))
}
