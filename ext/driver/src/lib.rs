//! Safe Rust over the CUDA driver: ownership, waiting, launches and transfers. It knows neither Ruby nor what fills its
//! table of entry points.
//!
//! The objects here are not `Send`. One thread at a time uses them, which in Ruby is the holder of the GVL, so the
//! bookkeeping needs no locks. Calls that may block inside the driver run as jobs on helper threads, which see only
//! raw handles and a context's `Gate`.
//!
//! Any wait hands control to the [`Host`], which may run other code that re-enters this crate. So no `RefCell` borrow
//! and no driver push is held across a wait, and liveness is checked again after one.

// Handles are opaque to this crate: only the driver dereferences them.
#![allow(clippy::not_unsafe_ptr_arg_deref)]

// The layers, lowest first. Each uses only those above it in this list, which `spec/layers_spec.rb` checks.
mod table;

mod context;

mod queue;

mod memory;

mod kernel;

mod linalg;

mod ranks;

mod profile;

pub use context::{
    Context, Device, Host, Offer, Origin, Runtime, Status, available, current, jobs_in_flight, libraries, run_apart,
};
pub use kernel::{
    Argument, Arguments, Edge, Extent, Flag, Function, Launch, Module, Program, Sampling, Shape, Strided, TensorMap,
    Texture, generate,
};
pub use linalg::{Blas, Bound, Csr, Fft, Product, Sparse, Transform, Vector, matmul};
pub use memory::{Allocator, DeviceLoan, HostLoan, Pool, Region, Transfer, peer, reclaim};
pub use profile::{Activity, Profile, Report, Subject, Total, nvtx};
pub use queue::{Alarm, Event, Graph, Stream, listed_streams, partition, synchronize, unfinished_kernels, watch};
pub use ranks::{Call, Communicator, Operation, Reduction, UniqueId, exchange};
pub use sgc_compiler as compiler;
use sgc_element::Number;
pub use table::error::{Error, Kind, Result, code, is_healthy};
pub use table::installed::InstalledDriver;
pub use table::source::{Chooser, Source, driver_version, is_forked, load, loaded, reload};
use table::{api, error, source};
