//! Drives the simulator through its C entry points. Numbers are cuda.h's; expected results are an H200's.

#[macro_use]
mod support;

mod capture;
mod contexts;
mod control;
mod devices;
mod kernels;
mod libraries;
mod memory;
mod ordering;
mod recorded;
