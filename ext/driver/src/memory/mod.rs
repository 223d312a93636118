//! Host and device memory: who owns it, and how bytes move.

mod allocation;
mod copy;
mod dropped_pools;
mod fill;
mod pool;
mod reclaim;
mod region;
mod spare;
mod staging;
mod unstaged;

pub use allocation::Allocator;
pub(crate) use allocation::{Backing, Memory};
pub use copy::Transfer;
pub use pool::Pool;
pub use region::Region;
pub(crate) use spare::Spares;
pub(crate) use staging::Staging;
