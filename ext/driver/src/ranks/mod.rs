//! Work that several ranks do together, through NCCL.

mod call;
mod communicator;
mod exchange;
mod nccl;

pub use call::{Call, Operation, Reduction};
pub use communicator::Communicator;
pub use exchange::exchange;
pub use nccl::UniqueId;
