//! Numbers the work on one stream, so that "has it finished?" is a comparison and events are recorded only on demand.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::fmt::Display;
use std::rc::Rc;
use std::time::{Duration, Instant};

use super::graph::Recording;
use super::usage::Touch;
use crate::Result;
use crate::api::{self, CUevent, CUstream};
use crate::context::{Core, Entered};
use crate::error::{Attempt, fail, is_ready};
use crate::memory::Spares;
use crate::runtime::Deadline;

/// A place in a stream's work. Zero has always passed.
pub(crate) type Ticket = u64;

const ATTEMPT: &str = "wait for a stream";
/// Beyond this many markers, finished ones are looked for before another is added.
const FEW_MARKERS: usize = 8;
const REMEMBERED_WAITS: usize = 16;

pub(crate) struct Timeline {
    pub core: Rc<Core>,
    pub handle: CUstream,
    pub serial: u64,
    /// Whether the driver orders it against the default stream. True for the default stream itself.
    blocking: bool,
    closed: Cell<bool>,
    queued: Cell<Ticket>,
    passed: Cell<Ticket>,
    /// Events recorded on the stream, oldest first, each with the last ticket that it covers.
    markers: RefCell<VecDeque<(Ticket, CUevent)>>,
    /// Places on other timelines, by serial, that this one already waits for.
    follows: RefCell<VecDeque<(u64, Ticket)>>,
    /// Bytes of small uploads that may still sit in the driver's own buffer.
    pub buffered_bytes: Cell<u64>,
    pub spares: Spares,
    /// Whether it may have freed memory of a pool that shrinks, since its last real synchronize call.
    pub has_unseen_frees: Cell<bool>,
    pub(super) recording: RefCell<Option<Recording>>,
}

impl Timeline {
    pub fn new(core: Rc<Core>, handle: CUstream, blocking: bool) -> Rc<Self> {
        Rc::new(Self {
            serial: core.runtime().next_serial(),
            core,
            handle,
            blocking,
            closed: Cell::default(),
            queued: Cell::default(),
            passed: Cell::default(),
            markers: RefCell::default(),
            follows: RefCell::default(),
            buffered_bytes: Cell::default(),
            spares: Spares::default(),
            has_unseen_frees: Cell::default(),
            recording: RefCell::default(),
        })
    }

    pub fn is_closed(&self) -> bool {
        self.closed.get()
    }

    #[inline]
    pub fn is_capturing(&self) -> bool {
        self.recording.borrow().is_some()
    }

    pub fn last_ticket(&self) -> Ticket {
        self.core.runtime().unsettle();
        self.queued.get()
    }

    #[inline]
    pub fn next_ticket(&self) -> Ticket {
        self.queued.set(self.queued.get() + 1);
        self.queued.get()
    }

    /// What is known without asking the driver.
    #[inline]
    pub fn has_passed(&self, ticket: Ticket) -> bool {
        ticket <= self.passed.get()
    }

    pub fn note_passed(&self, ticket: Ticket) {
        self.core.runtime().unsettle();
        self.passed.set(self.passed.get().max(ticket));
        if self.has_passed(self.queued.get()) {
            self.buffered_bytes.set(0);
        }
        let mut markers = self.markers.borrow_mut();
        while let Some(&(_, event)) = markers.front().filter(|(covered, _)| self.has_passed(*covered)) {
            self.core.recycle(event);
            markers.pop_front();
        }
    }

    #[inline(always)]
    pub fn enter(&self) -> Result<Entered> {
        let entered = self.core.enter()?;
        if self.closed.get() {
            fail!(code::INVALID_HANDLE, "the stream has been destroyed");
        }
        Ok(entered)
    }

    /// Enters for something that a capture cannot record.
    #[inline]
    pub fn enter_uncaptured(&self, action: &str) -> Result<Entered> {
        let entered = self.enter()?;
        self.core.runtime().forbid_in_capture(action)?;
        if self.is_capturing() {
            fail!(code::STREAM_CAPTURE_UNSUPPORTED, "cannot {action} on a stream that is capturing a graph");
        }
        Ok(entered)
    }

    /// Queues one piece of work that uses `touches`, after whatever must come first. During a capture it is recorded
    /// under `label` instead, and the ticket is zero.
    #[inline(always)]
    pub fn submit(
        self: &Rc<Self>,
        touches: &[Touch],
        label: &dyn Display,
        queue: impl FnOnce(CUstream) -> Result<()>,
    ) -> Result<Ticket> {
        let _entered = self.enter()?;
        for touch in touches {
            touch.memory.check_beside(&self.core)?;
        }
        if let Some(recording) = self.recording.borrow_mut().as_mut() {
            queue(self.handle)?;
            recording.add(label, touches);
            return Ok(0);
        }
        self.core.runtime().forbid_in_capture("use the default stream or another stream")?;
        for touch in touches {
            touch.order(self)?;
        }
        // Work that fails half-way may have queued its first part, so it is noted either way.
        let queued = queue(self.handle);
        let ticket = self.next_ticket();
        for touch in touches {
            touch.note(self, ticket);
        }
        queued.map(|()| ticket)
    }

    /// An event that covers `ticket`, and the last ticket that it covers.
    fn marker(&self, ticket: Ticket, entered: &Entered) -> Result<(Ticket, CUevent)> {
        if let Some(&marker) = self.markers.borrow().iter().find(|(covered, _)| *covered >= ticket) {
            return Ok(marker);
        }
        if self.closed.get() {
            fail!(code::INVALID_HANDLE, "cannot wait for the work of a stream that was destroyed after an error");
        }
        self.core.runtime().unsettle();
        let event = self.core.spare_event(entered)?;
        // SAFETY: the stream is open, and the event is of its context.
        unsafe { api::cuEventRecord(event, self.handle) }.inspect_err(|_| self.core.recycle(event)).to(ATTEMPT)?;
        self.markers.borrow_mut().push_back((self.queued.get(), event));
        Ok((self.queued.get(), event))
    }

    /// The ticket of the oldest marker, if there are more than a few.
    fn surplus_marker(&self) -> Option<Ticket> {
        let markers = self.markers.borrow();
        markers.front().filter(|_| markers.len() > FEW_MARKERS).map(|&(covered, _)| covered)
    }

    fn retire_markers(&self) -> Result<()> {
        while self.surplus_marker().map_or(Ok(false), |ticket| self.poll(ticket))? {}
        Ok(())
    }

    /// Records a marker now, so that whoever waits for the work so far does not wait for later work too.
    pub fn mark(&self) -> Result<()> {
        self.retire_markers()?;
        if self.has_passed(self.queued.get()) {
            return Ok(());
        }
        self.core.enter_unless_gone()?.map_or(Ok(()), |entered| self.marker(self.queued.get(), &entered).map(drop))
    }

    /// Asks the driver whether the work up to `ticket` has finished.
    pub fn poll(&self, ticket: Ticket) -> Result<bool> {
        if self.has_passed(ticket) {
            return Ok(true);
        }
        let Some(entered) = self.core.enter_unless_gone()? else {
            self.note_passed(self.queued.get());
            return Ok(true);
        };
        let (covered, event) = self.marker(ticket, &entered)?;
        // SAFETY: the context exists, and so does its event.
        let ready = is_ready(unsafe { api::cuEventQuery(event) }).to(ATTEMPT)?;
        if ready {
            self.note_passed(covered);
        }
        Ok(ready)
    }

    /// Waits for `ticket`. `still_wanted` ends the wait with an error when its object is released.
    pub fn wait(&self, ticket: Ticket, timeout: Option<Duration>, still_wanted: impl Fn() -> Result<()>) -> Result<()> {
        self.core.runtime().wait_until(timeout, || still_wanted().and_then(|()| self.poll(ticket)))
    }

    pub fn is_idle(&self, _: &Entered) -> Result<bool> {
        // SAFETY: the caller has entered the open stream.
        let idle = is_ready(unsafe { api::cuStreamQuery(self.handle) }).to(ATTEMPT)?;
        if idle {
            self.note_passed(self.queued.get());
        }
        Ok(idle)
    }

    /// Whether other streams' work can hold this one's back, which `is_idle` does not always tell.
    fn has_implicit_waits(&self) -> bool {
        self.blocking && self.core.has_blocking_streams.get()
    }

    /// Whether work queued next is sure to start at once. It spins for that, and nothing else runs meanwhile.
    pub fn falls_idle_within(&self, patience: Duration, entered: &Entered) -> Result<bool> {
        let end = Instant::now() + patience;
        while !self.has_implicit_waits() && Instant::now() < end {
            if self.is_idle(entered)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Waits for all that work queued now would come after, other libraries' work and implicit ordering included.
    pub fn drain(&self, timeout: Option<Duration>, still_wanted: impl Fn() -> Result<()>) -> Result<()> {
        if self.closed.get() {
            return self.wait(self.queued.get(), timeout, still_wanted);
        }
        if !self.has_implicit_waits() && self.is_idle(&self.enter()?)? {
            return Ok(());
        }
        // Waits that time out again and again share a marker, or they would fill the stream with new ones.
        let deadline = Deadline::after(timeout);
        if let Some(ticket) = self.surplus_marker() {
            self.wait(ticket, timeout, &still_wanted)?;
        }
        self.wait(self.next_ticket(), deadline.left(), still_wanted)
    }

    /// Whether the stream is known to be past `ticket` on `other` by the time it is idle.
    pub fn comes_after(&self, other: &Self, ticket: Ticket) -> bool {
        self.serial == other.serial
            || other.has_passed(ticket)
            || self.follows.borrow().iter().any(|&(serial, covered)| serial == other.serial && covered >= ticket)
    }

    /// Whether CUDA promises to order the two, as it does the default stream and a blocking one.
    #[inline]
    pub fn is_implicitly_ordered_with(&self, other: &Self) -> bool {
        (self.handle.is_null() || other.handle.is_null())
            && self.blocking
            && other.blocking
            && self.core.is(&other.core)
    }

    /// Makes this stream's later work wait for `ticket` on `other`, without blocking the host. An implicit order is no
    /// substitute: despite one, the driver reads the source of a small pinned upload at once.
    pub fn follow(&self, other: &Self, ticket: Ticket) -> Result<()> {
        if self.comes_after(other, ticket) {
            return Ok(());
        }
        let Some(theirs) = other.core.enter_unless_gone()? else { return Ok(()) };
        other.retire_markers()?;
        if other.has_passed(ticket) {
            return Ok(());
        }
        let (covered, event) = other.marker(ticket, &theirs)?;
        let _ours = self.enter()?;
        // SAFETY: this stream is open, and the event's context exists while `theirs` is held.
        unsafe { api::cuStreamWaitEvent(self.handle, event, 0) }.to("order one stream after another")?;
        self.note_follows(other, covered);
        Ok(())
    }

    pub fn note_follows(&self, other: &Self, ticket: Ticket) {
        let mut follows = self.follows.borrow_mut();
        follows.retain(|&(serial, covered)| serial != other.serial || covered > ticket);
        follows.truncate(REMEMBERED_WAITS - 1);
        follows.push_front((other.serial, ticket));
    }

    /// Destroys the stream. Its queued work goes on, and a last marker lets others still wait for it.
    pub fn close(&self) -> Result<()> {
        if self.closed.get() {
            return Ok(());
        }
        self.abandon_capture();
        let marked = self.mark();
        self.closed.set(true);
        self.core.runtime().unsettle();
        let Some(_entered) = self.core.enter_unless_gone()? else { return Ok(()) };
        // SAFETY: the stream was open until now, and no helper thread uses a program's stream.
        marked.and(unsafe { api::cuStreamDestroy_v2(self.handle) }.to("destroy a stream"))
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        self.note_passed(Ticket::MAX);
    }
}
