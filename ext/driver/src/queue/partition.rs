//! Partitions as contexts. Each has streams of the primary context that run on its multiprocessors alone.

use std::rc::Rc;
use std::time::Duration;

use super::queues::NON_BLOCKING;
use super::{PrivateStream, Queues, Timeline};
use crate::context::{Deadline, Part, Partition, Share};
use crate::error::fail;
use crate::{Context, Device, Result};

/// A partition's default stream, which leads to its others.
pub(super) struct PartitionQueues(PrivateStream);

/// Disjoint partitions with at least these counts of multiprocessors. One `None` may stand for the rest.
pub fn partition(device: &'static Device, counts: &[Option<u32>]) -> Result<Vec<Rc<Context>>> {
    if counts.is_empty() || counts.contains(&Some(0)) || counts.iter().filter(|it| it.is_none()).count() > 1 {
        fail!(Argument, "partition takes one or more positive counts of multiprocessors, and :rest at most once");
    }
    device.runtime.forbid_in_capture("make a partition")?;
    let whole = Context::primary(device)?;
    let create = |share| {
        let context = Context::of_partition(Partition::create(&whole, share)?);
        let queues = Queues::of(&whole);
        let default = queues.open(NON_BLOCKING, 0, context.partition.clone(), PrivateStream)?;
        default.0.is_default.set(true);
        queues.list(&default.0);
        context.parts.get_or(|| PartitionQueues(default));
        Ok(context)
    };
    let made = Share::divide(device, counts).and_then(|shares| shares.into_iter().map(create).collect());
    made.map_err(|error| error.needing("Partitions", "12.5"))
}

impl PartitionQueues {
    pub fn of(context: &Context) -> Option<&Self> {
        context.partition.as_ref().and_then(|_| context.parts.get())
    }

    pub fn default(&self) -> &Rc<Timeline> {
        &self.0.0
    }

    fn timelines(&self) -> impl Iterator<Item = Rc<Timeline>> {
        self.default().siblings.listed().into_iter().filter(|it| it.is_beside(self.default()))
    }

    /// Waits for this partition's streams alone.
    pub fn synchronize(&self, context: &Rc<Context>, timeout: Option<Duration>) -> Result<()> {
        context.core.runtime().forbid_in_capture("wait for the device")?;
        context.check()?;
        let deadline = Deadline::after(timeout);
        for timeline in self.timelines().filter(|it| !it.is_recorder()) {
            timeline.drain(deadline.left(), || context.check())?;
        }
        Queues::of(context.home()).finish_wait_for(&|timeline| timeline.is_beside(self.default()))
    }
}

impl Part for PartitionQueues {
    fn close(&self) {
        self.timelines().for_each(|timeline| _ = timeline.close());
    }
}
