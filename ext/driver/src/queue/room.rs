//! Counts the work that waits in the driver's queues, because a call that finds its queue full blocks.

use std::cell::Cell;

use super::Timeline;
use crate::{Result, Source, source};

/// The device is asked how far a stream has got this many times for each queueful of work.
const CHECKS: u64 = 8;
/// The driver gives a busy stream a queue of its own while it has one. There are eight for kernels, and four for copies.
const DEVICE_QUEUES: usize = 4;

/// The slots of one stream.
#[derive(Default)]
pub(super) struct Room {
    taken: Cell<u64>,
    returned: Cell<u64>,
    /// What had been taken at the last check.
    checked: Cell<u64>,
}

/// The slots of all the streams of a context.
pub(super) struct SharedRoom {
    depth: u64,
    backlog: Cell<u64>,
}

impl Default for SharedRoom {
    fn default() -> Self {
        Self { depth: source::loaded().map_or(u64::MAX, Source::queue_depth), backlog: Cell::new(0) }
    }
}

impl Room {
    pub fn taken(&self) -> u64 {
        self.taken.get()
    }

    fn backlog(&self) -> u64 {
        self.taken.get() - self.returned.get()
    }
}

impl Timeline {
    /// Whether there is room for certain, and no check is due.
    #[inline(always)]
    pub(super) fn has_known_room(&self, slots: u64) -> bool {
        let (room, shared) = (&self.room, &self.siblings.room);
        shared.backlog.get() + slots <= shared.depth && room.taken.get() - room.checked.get() < shared.depth / CHECKS
    }

    #[inline(always)]
    pub(super) fn take_room(&self, slots: u64) {
        for count in [&self.room.taken, &self.siblings.room.backlog] {
            count.set(count.get() + slots);
        }
    }

    /// Notes that the device has worked off the first `taken` slots.
    pub(super) fn return_room(&self, taken: u64) {
        let (room, shared) = (&self.room, &self.siblings.room);
        shared.backlog.set(shared.backlog.get() - taken.saturating_sub(room.returned.get()));
        room.returned.set(room.returned.get().max(taken));
        room.checked.set(room.checked.get().max(taken));
    }

    /// Asks the device whether `slots` more would go in without blocking.
    pub(super) fn find_room(&self, slots: u64) -> Result<bool> {
        let (room, shared) = (&self.room, &self.siblings.room);
        if room.taken.get() - room.checked.get() >= shared.depth / CHECKS {
            room.checked.set(room.taken.get());
            self.mark()?;
        }
        self.measure_backlog()?;
        if room.backlog() == 0 || shared.backlog.get() + slots <= shared.depth {
            return Ok(true);
        }
        // Once streams share queues, this one's may be a full one. It then gets one piece of work at a time.
        let mut busy = 0;
        for timeline in self.siblings.listed() {
            timeline.measure_backlog()?;
            busy += usize::from(timeline.room.backlog() > 0);
        }
        let ahead = if busy > DEVICE_QUEUES { shared.backlog.get() } else { room.backlog() };
        Ok(room.backlog() == 0 || ahead + slots <= shared.depth)
    }

    fn measure_backlog(&self) -> Result<()> {
        while self.room.backlog() > 0 && self.poll(self.oldest_marker().unwrap_or(self.last_ticket()))? {}
        Ok(())
    }
}
