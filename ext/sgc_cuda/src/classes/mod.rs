//! One file for each Ruby class.

mod arguments;
mod buffer;
mod context;
mod device;
mod device_array;
mod element_type;
mod event;
mod function;
mod graph;
mod library;
mod linalg;
mod memory;
mod memory_pool;
mod module;
mod place;
mod program;
mod simulator;
mod stream;

pub use context::ContextObj;
pub use stream::StreamObj;

use crate::Namespaces;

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
        module::init,
        arguments::init,
        function::init,
        program::init,
        graph::init,
        linalg::init,
        simulator::init,
    ];
    classes.into_iter().try_for_each(|init| init(namespaces))
}
