//! Runs PTX on the CPU, and names its bugs by line.
//!
//! [`Program::load`] decodes a module once. A [`Run`] then takes one launch forward, a warp at a time and always in the
//! same order, for as many steps as its caller likes. Global memory is the caller's, behind [`Memory`].

#![forbid(unsafe_code)]

mod address;
mod check;
mod code;
mod decode;
mod float;
mod memory;
mod program;
mod registers;
mod report;
mod run;

pub use memory::{Extent, Memory, Region, Written};
pub use program::{Kernel, Program, Rejection, Variable};
pub use report::{Access, Action, Fault, FaultKind, Hazard, HazardKind, Site};
pub use run::{Launch, Printed, Run};
