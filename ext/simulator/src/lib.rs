//! A simulated CUDA driver that needs no GPU.
//!
//! It answers as an H200 with driver 13.0 does. Copies and fills move real bytes, and kernels run in the interpreter,
//! all in stream order.

mod abi;
mod activity;
mod address_space;
mod backing;
mod capture;
mod context;
pub mod control;
mod copy;
mod device;
mod dispatch;
mod entry_points;
mod environment;
mod event;
mod findings;
mod function;
mod graph;
mod green;
mod handles;
mod interprocess;
mod kernel_memory;
mod launch;
mod libraries;
mod limits;
mod linalg;
mod machine;
mod memory;
mod misuse;
mod module;
mod nccl;
mod nodes;
mod nvml;
mod pool;
mod print;
mod queue;
mod runner;
mod script;
mod status;
mod stream;
mod tensor_map;
mod texture;

use std::ffi::c_void;

pub use libraries::library_entry_point;
pub use linalg::{BLAS_VERSION, FFT_VERSION, SPARSE_VERSION};

/// The entry point of this exact name, unless it is unknown or hidden. It neither locks nor allocates.
pub fn entry_point(name: &str) -> Option<*const c_void> {
    entry_points::ALL.iter().find(|entry| entry.name == name)?.address()
}

/// Checks `SGC_CUDA_SIMULATED_DEVICES` and `SGC_CUDA_SIMULATED_MEMORY`. `cuInit` fails on what this refuses.
pub fn check_environment() -> Result<(), String> {
    environment::Settings::read().map(drop)
}
