//! Safe Rust over the CUDA driver: ownership, waiting, launches and transfers.
pub mod api;
