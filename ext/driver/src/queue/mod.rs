//! Queued work: streams, events and graphs, and the ordering between them.

mod event;
mod graph;
mod stream;
mod timeline;
mod usage;

pub use event::Event;
pub use graph::Graph;
pub use stream::Stream;
pub(crate) use timeline::{Ticket, Timeline};
pub(crate) use usage::{Access, Touch, Usage};
