//! Reads a file straight into the staging chunks, on their way to the device.

use std::fs::File;
use std::sync::Arc;

use super::Region;
use super::copy::{End, PAGEABLE, STAGED_COPY};
use super::staging::Staging;
use crate::queue::Queues;
use crate::{Result, Stream};

impl Region {
    /// Fills all of it from `start` on. False means that nothing was read, and that the caller must pass the bytes
    /// itself: they are few, this is host memory, or no pinned memory is to be had.
    pub fn read_file(&self, file: &Arc<File>, start: u64, stream: Option<&Stream>) -> Result<bool> {
        self.check()?;
        let to = End { addresses: self.span(self.remaining(), "destination")?, region: self };
        let Some(context) = self.context().filter(|_| !self.is_host() && to.len() >= STAGED_COPY) else {
            return Ok(false);
        };
        let timeline = Queues::timeline(context, stream);
        timeline.enter_uncaptured(PAGEABLE)?;
        let is_done = Staging::upload_file(context, timeline, &to, file, start)?;
        Queues::of(context).finish_wait(Some(timeline)).map(|()| is_done)
    }
}
