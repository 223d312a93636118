//! The one way that work reaches a stream.

use std::fmt::Display;
use std::rc::Rc;

use super::{Ticket, Timeline, Touch};
use crate::Result;
use crate::api::CUstream;
use crate::context::OnBehalf;
use crate::error::fail;

/// A launch, a copy, a fill, a library call or a replay: some driver calls that use some memory.
pub(crate) struct Work<'a> {
    pub purpose: Purpose<'a>,
    pub touches: &'a [Touch],
    /// The places that it takes in the driver's queue.
    pub slots: u64,
    /// The bytes of stack that each of its threads needs.
    pub stack: u32,
    /// What to call it in the report of a fault, if it runs a program's kernels.
    pub suspect: Option<&'a Rc<str>>,
}

pub(crate) enum Purpose<'a> {
    /// A capture records it under this label.
    Step(&'a dyn Display),
    /// A capture refuses it. The text completes "cannot ...".
    Unrecordable(&'a str),
    /// It runs at once, even inside a capture. It is never for a capture's own stream.
    Aside,
}

impl<'a> Work<'a> {
    #[inline(always)]
    pub fn step(label: &'a dyn Display, touches: &'a [Touch]) -> Self {
        Self { purpose: Purpose::Step(label), touches, slots: 1, stack: 0, suspect: None }
    }

    #[inline(always)]
    pub fn unrecordable(action: &'a str, touches: &'a [Touch]) -> Self {
        Self { purpose: Purpose::Unrecordable(action), touches, slots: 1, stack: 0, suspect: None }
    }

    #[inline(always)]
    pub fn aside() -> Self {
        Self { purpose: Purpose::Aside, touches: &[], slots: 0, stack: 0, suspect: None }
    }

    /// For what gives the device nothing to do, such as an allocation or an event.
    #[inline(always)]
    pub fn weightless(self) -> Self {
        Self { slots: 0, ..self }
    }

    /// For bytes that travel in the queue itself, which holds about 4 KiB for each of its places.
    #[inline(always)]
    pub fn carrying(self, bytes: usize) -> Self {
        Self { slots: self.slots + (bytes as u64 + 2048) / 4096, ..self }
    }
}

impl Timeline {
    /// Waits until the driver would take the work at once, checks that all it uses is alive, orders it after whatever
    /// must come first, and notes its uses. Then `queue` makes the driver calls, in the stream's context; it must not wait.
    ///
    /// During a capture the work is recorded instead, and the ticket is zero.
    #[inline(always)]
    pub fn submit(self: &Rc<Self>, work: &Work, queue: impl FnOnce(CUstream) -> Result<()>) -> Result<Ticket> {
        let core = &*self.core;
        if !(core.is_clear() && self.has_known_room(work.slots) && work.stack <= core.stack_bytes.get()) {
            self.make_way(work)?;
        }
        let _entered = self.enter()?;
        for touch in work.touches {
            touch.resource.check_beside(core)?;
        }
        let recorder = if core.runtime().captures.get() > 0 { self.begin_step(work)? } else { std::ptr::null_mut() };
        let is_recorded = !recorder.is_null();
        let mut ticket = 0;
        if !is_recorded {
            // Work that fails half-way may have queued its first part, so it is noted either way.
            ticket = self.next_ticket();
            self.take_room(work.slots);
            for touch in work.touches {
                touch.order_and_note(self, ticket)?;
            }
        }
        let on_behalf = if work.slots > 0 { core.runtime().observed_line().map(OnBehalf::of) } else { None };
        let queued = queue(if is_recorded { recorder } else { self.handle });
        drop(on_behalf);
        if is_recorded {
            return self.end_step(work, queued);
        }
        queued?;
        if let Some(name) = work.suspect {
            self.launches.note(name, self, ticket);
        }
        Ok(ticket)
    }

    /// Waits here, where other threads can run, for all that the driver would block for.
    #[cold]
    fn make_way(&self, work: &Work) -> Result<()> {
        // Work that is recorded lists more than work that runs, so neither can turn into the other.
        let was_capturing = self.is_capturing();
        self.await_way(work)?;
        if self.is_capturing() != was_capturing && !self.is_closed() {
            fail!(code::STREAM_CAPTURE_UNSUPPORTED, "the stream joined or left a capture while this call was waiting");
        }
        Ok(())
    }

    fn await_way(&self, work: &Work) -> Result<()> {
        // What is recorded, or refused, runs nothing.
        let runs = work.slots > 0 && !self.is_capturing() && !self.core.runtime().caller_is_capturing();
        let core = &self.core;
        self.enter()?;
        if !runs {
            return core.await_turn(None);
        }
        if work.stack > core.stack_bytes.get() {
            core.reserve_stack(work.stack)?;
        }
        core.runtime().wait_until(None, || {
            self.enter()?;
            if core.gate.traffic.stops_work() {
                return Ok(false);
            }
            core.catch_up();
            Ok(self.has_known_room(work.slots) || self.find_room(work.slots)?)
        })
    }
}
