//! The unsafe plumbing between Rust and the interpreter.

mod collector;
mod exit;
pub mod frames;
mod late_worker;
pub mod lease;
mod method;
pub mod raw;
mod wrap;

use std::ops::Deref;

pub use collector::{bury, release_garbage};
pub use method::{Define, call};
pub(crate) use wrap::wrapped;
pub use wrap::{Binding, Obj, Wrapped};

/// A static that only the holder of the GVL touches.
///
/// The extension is not marked Ractor-safe, so its methods run in the main Ractor alone.
pub struct Guarded<T>(pub T);

// SAFETY: the GVL gives one thread at a time access, and orders that access.
unsafe impl<T> Sync for Guarded<T> {}

impl<T> Deref for Guarded<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// The interpreter, for code that was called by it.
#[inline(always)]
pub fn vm() -> magnus::Ruby {
    // SAFETY: all of this crate runs on a Ruby thread with the GVL; helper threads run the driver crate alone.
    unsafe { magnus::Ruby::get_unchecked() }
}

pub fn init() {
    collector::init();
    exit::init();
}
