//! Counts the work that waits in the driver's queue, because a call that finds the queue full blocks.

use std::cell::Cell;

use super::Timeline;
use crate::{Result, Source, source};

/// The device is asked how far it has got this many times for each queueful of work.
const CHECKS: u64 = 8;
/// Streams beyond this many share the device's queues.
const DEVICE_QUEUES: u64 = 8;

pub(super) struct Room {
    depth: u64,
    taken: Cell<u64>,
    returned: Cell<u64>,
    /// Up to here there is room for certain.
    known: Cell<u64>,
    is_backed_up: Cell<bool>,
}

impl Room {
    pub fn new() -> Self {
        let depth = source::loaded().map_or(u64::MAX, Source::queue_depth);
        let (taken, returned, is_backed_up) = Default::default();
        Self { depth, taken, returned, known: Cell::new(depth / CHECKS), is_backed_up }
    }

    fn stride(&self) -> u64 {
        self.depth / CHECKS
    }

    #[inline(always)]
    pub fn is_known_for(&self, slots: u64) -> bool {
        self.taken.get() + slots <= self.known.get()
    }

    #[inline(always)]
    pub fn take(&self, slots: u64) {
        self.taken.set(self.taken.get() + slots);
    }

    pub fn taken(&self) -> u64 {
        self.taken.get()
    }

    fn backlog(&self) -> u64 {
        self.taken.get() - self.returned.get()
    }
}

impl Timeline {
    /// Notes that the device has worked off the first `taken` slots.
    pub(super) fn note_room(&self, taken: u64) {
        let room = &self.room;
        room.returned.set(room.returned.get().max(taken));
        room.known.set(room.known.get().max(taken + room.stride()));
        if room.backlog() == 0 {
            self.set_backed_up(false);
        }
    }

    pub(super) fn set_backed_up(&self, now: bool) {
        let count = &self.siblings.backed_up;
        count.set(count.get() + u64::from(now) - u64::from(self.room.is_backed_up.replace(now)));
    }

    /// Finds room for `slots` more, or else waits for the oldest part of the backlog.
    pub(super) fn make_room(&self, slots: u64) -> Result<()> {
        let room = &self.room;
        self.mark()?;
        while self.oldest_marker().map_or(Ok(false), |ticket| self.poll(ticket))? {}
        self.set_backed_up(room.backlog() >= room.stride());
        let sharers = self.siblings.backed_up.get().div_ceil(DEVICE_QUEUES).max(1);
        let depth = (room.depth / sharers).max(room.stride());
        match self.oldest_marker() {
            Some(ticket) if room.backlog() + slots > depth => self.wait(ticket, None, || self.enter().map(drop)),
            _ => {
                room.known.set(room.taken() + depth.saturating_sub(room.backlog()).min(room.stride()).max(slots));
                Ok(())
            }
        }
    }
}
