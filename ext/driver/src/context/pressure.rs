//! Decides when memory that the garbage collector cannot see is worth a collection.

use std::cell::Cell;

use super::Runtime;
use crate::Result;

/// Collects whenever the bytes held have doubled since their lowest point after the last collection, above a floor.
/// A program that has twice got that far with no garbage frees by hand, and keeps the room until it does leave some.
pub(crate) struct Pressure {
    floor: u64,
    held: Cell<u64>,
    limit: Cell<u64>,
    /// The highest limit since a collection last found garbage.
    reached: Cell<u64>,
    /// The limit does not fall below this.
    earned: Cell<u64>,
}

/// Bytes counted against a [`Pressure`] until this is dropped.
pub(crate) struct Charge(&'static Pressure, u64);

impl Pressure {
    pub fn new(floor: u64) -> Self {
        Self { floor, held: Cell::new(0), limit: Cell::new(floor), reached: Cell::new(0), earned: Cell::new(floor) }
    }

    /// Counts `bytes` that are about to be allocated, collecting first if those already held have reached the limit.
    #[inline]
    pub fn charge(&'static self, runtime: &Runtime, bytes: u64) -> Result<Charge> {
        // An absurd request is about to fail; it must not overflow the count.
        let bytes = bytes.min(1 << 48);
        // Garbage must not inherit the room that a large allocation left, whether it was freed or refused.
        // The next large one does, so a loop that makes and frees them starts no collection.
        self.limit.set(self.limit.get().min(self.limit_with(bytes)));
        if self.held.get() >= self.limit.get() {
            self.relieve(runtime, bytes)?;
        }
        self.held.set(self.held.get() + bytes);
        Ok(Charge(self, bytes))
    }

    #[inline]
    fn limit_with(&self, bytes: u64) -> u64 {
        self.earned.get().max(2 * (self.held.get() + bytes))
    }

    #[cold]
    fn relieve(&self, runtime: &Runtime, bytes: u64) -> Result<()> {
        let before = self.held.get();
        for thorough in [false, true] {
            if self.held.get() > before / 2 {
                runtime.host.collect_garbage(thorough)?;
            }
        }
        if self.held.get() < before - before / 8 {
            self.earned.set(self.floor);
            self.reached.set(0);
        } else {
            if before < self.reached.get() {
                self.earned.set(self.earned.get().max(2 * before));
            }
            self.reached.set(self.reached.get().max(self.limit_with(bytes)));
        }
        self.limit.set(self.limit_with(bytes));
        Ok(())
    }
}

impl Charge {
    pub fn bytes(&self) -> u64 {
        self.1
    }
}

impl Drop for Charge {
    #[inline]
    fn drop(&mut self) {
        let Self(pressure, bytes) = *self;
        pressure.held.set(pressure.held.get() - bytes);
    }
}
