//! The process, its devices and their contexts, and how a caller waits for them.

mod core;
pub mod current;
mod device;
pub(crate) mod gate;
mod job;
mod life;
mod observation;
mod offers;
mod partition;
mod parts;
mod presence;
mod pressure;
mod release;
mod runtime;
mod settings;
mod status;
mod traffic;
mod wait;

pub use device::Device;
pub(crate) use device::LaunchLimits;
pub(crate) use job::{Busy, Handle, Task, spawn, start_thread};
pub use job::{jobs_in_flight, run_apart};
pub use life::Context;
pub(crate) use life::contexts_are_ending;
pub(crate) use observation::{Line, OnBehalf, Spent};
pub use offers::Offer;
pub(crate) use offers::Offers;
pub(crate) use partition::{Green, Partition, Share};
pub(crate) use parts::{Farewell, Part};
pub use presence::{available, libraries};
pub(crate) use pressure::Charge;
pub(crate) use release::{Release, releases_pending};
pub use runtime::{Host, Runtime};
pub use status::Status;
pub(crate) use traffic::Occupied;
pub(crate) use wait::{Deadline, Vigil};

pub use self::core::Origin;
pub(crate) use self::core::{Core, Entered};
