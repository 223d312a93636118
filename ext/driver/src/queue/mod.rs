//! Queued work: streams, events and graphs, the one way onto a stream, and the order between streams.

mod alarms;
mod branches;
mod capture;
mod conditional;
mod event;
mod executable;
mod graph;
mod launches;
mod partition;
mod queues;
mod recording;
mod resource;
mod room;
mod scratch;
mod steps;
mod stream;
mod submit;
mod synchronize;
mod timeline;
mod usage;

pub(crate) use alarms::Queued;
pub use alarms::{Alarm, watch};
pub(crate) use conditional::Condition;
pub use event::Event;
pub use graph::Graph;
pub use launches::unfinished_kernels;
pub use partition::partition;
pub(crate) use queues::{PrivateStream, Queues};
pub(crate) use resource::{Hold, Location, Owner, Peers, Resource};
pub use stream::Stream;
pub(crate) use submit::Work;
pub use synchronize::{listed_streams, synchronize};
pub(crate) use timeline::{Ticket, Timeline};
pub(crate) use usage::{Access, Touch, Usage, User, share_bytes};
