//! Host and device memory: who owns it, and how bytes move.

mod allocation;
mod bounce;
mod copy;
mod dropped_pools;
mod file;
mod fill;
mod heap;
mod hints;
mod host;
mod interprocess;
pub mod peer;
mod pool;
pub mod reclaim;
mod region;
mod sharing;
mod staging;

pub use allocation::Allocator;
pub(crate) use allocation::Borrowed;
pub use copy::Transfer;
pub(crate) use fill::takes_copies;
pub use pool::Pool;
pub use region::Region;
pub use sharing::{DeviceLoan, HostLoan};
