//! Safe Rust over the CUDA driver: ownership, waiting, launches and transfers.
//!
//! The objects here are not `Send`. One thread at a time uses them, which in Ruby is the holder of the GVL, so the
//! bookkeeping needs no locks. Calls that may block inside the driver run as jobs on helper threads, which see only
//! raw handles and a context's `Gate`.
//!
//! Any wait hands control to the [`Host`], which may run other code that re-enters this crate. So no `RefCell` borrow
//! and no driver push is held across a wait, and liveness is checked again after one.

// Handles are opaque to this crate: only the driver dereferences them.
#![allow(clippy::not_unsafe_ptr_arg_deref)]

mod api;
mod context;
mod device;
mod error;
mod kernel;
mod library;
mod linalg;
mod memory;
mod queue;
mod runtime;

pub use context::{Context, Origin, current};
pub use device::Device;
pub use error::{Error, Kind, Result, code};
pub use kernel::{Argument, Arguments, Extent, Function, Launch, Module, Plain, Program, generate};
pub use library::{
    Chooser, InstalledDriver, Source, available, driver_version, is_forked, libraries, load, reload, source,
};
pub use linalg::{Blas, Bound, Csr, Product, Sparse, Vector};
pub use memory::{Allocator, Pool, Region, Transfer};
pub use queue::{Event, Graph, Stream};
pub use runtime::{Host, Runtime, jobs_in_flight};
pub use sgc_compiler as compiler;
pub use sgc_element::{Number, Scalar};
