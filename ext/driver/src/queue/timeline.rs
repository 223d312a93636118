//! Numbers the work on one stream, so that "has it finished?" is a comparison and events are recorded only on demand.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use super::capture::Capture;
use super::launches::RecentLaunches;
use super::queues::Siblings;
use super::room::Room;
use crate::api::{self, CUevent, CUstream};
use crate::context::{Core, Deadline, Entered, Green, Partition, gate};
use crate::error::{Attempt, fail, is_ready};
use crate::{Error, Result, code};

/// A place in a stream's work. Zero has always passed.
pub(crate) type Ticket = u64;

const ATTEMPT: &str = "wait for a stream";
/// Beyond this many markers, finished ones are looked for before another is added.
const FEW_MARKERS: usize = 8;
const REMEMBERED_WAITS: usize = 16;

/// An event on the stream.
#[derive(Clone, Copy)]
struct Marker {
    event: CUevent,
    /// The last ticket that it covers, and the slots that had been taken by then.
    covered: Ticket,
    slots: u64,
}

/// What a launch reads comes first, so that it takes few cache lines.
#[repr(C)]
pub(crate) struct Timeline {
    pub core: Rc<Core>,
    pub(super) siblings: Rc<Siblings>,
    pub(super) launches: &'static RecentLaunches,
    pub handle: CUstream,
    pub(super) recording: RefCell<Option<Rc<Capture>>>,
    queued: Cell<Ticket>,
    passed: Cell<Ticket>,
    pub(super) room: Room,
    /// It takes no more work. The handle lasts until it is `gone` too.
    closed: Cell<bool>,
    gone: Cell<bool>,
    /// Whether the driver orders it against the default stream. True for the default stream itself.
    blocking: bool,
    /// Whether it may have freed memory of a pool that shrinks, since its last real synchronize call.
    pub has_unseen_frees: Cell<bool>,
    pub serial: u64,
    /// Oldest first. It has its usual size from the start, so that launches allocate nothing.
    markers: RefCell<VecDeque<Marker>>,
    /// Places on other timelines, by serial, that this one already waits for.
    follows: RefCell<VecDeque<(u64, Ticket)>>,
    /// Whether it is the default stream of a context or of a partition.
    pub(super) is_default: Cell<bool>,
    pub partition: Option<Rc<Partition>>,
    /// Kept until the handle is destroyed.
    pub(super) green: Cell<Option<Rc<Green>>>,
}

impl Timeline {
    pub(super) fn new(
        core: Rc<Core>,
        siblings: Rc<Siblings>,
        handle: CUstream,
        blocking: bool,
        partition: Option<Rc<Partition>>,
    ) -> Rc<Self> {
        if blocking && !handle.is_null() {
            siblings.has_blocking_streams.set(true);
        }
        Rc::new(Self {
            serial: core.runtime().next_serial(),
            launches: RecentLaunches::of(core.runtime()),
            core,
            handle,
            blocking,
            closed: Cell::default(),
            gone: Cell::default(),
            queued: Cell::default(),
            passed: Cell::default(),
            markers: RefCell::new(VecDeque::with_capacity(2 * FEW_MARKERS)),
            follows: RefCell::default(),
            has_unseen_frees: Cell::default(),
            room: Room::default(),
            siblings,
            recording: RefCell::default(),
            is_default: Cell::new(handle.is_null()),
            partition,
            green: Cell::default(),
        })
    }

    /// Whether both are in the same partition, or in none.
    pub(super) fn is_beside(&self, other: &Self) -> bool {
        self.partition.as_ref().map(Rc::as_ptr) == other.partition.as_ref().map(Rc::as_ptr)
    }

    pub fn is_closed(&self) -> bool {
        self.closed.get()
    }

    #[inline]
    pub fn is_capturing(&self) -> bool {
        self.recording.borrow().is_some()
    }

    pub fn last_ticket(&self) -> Ticket {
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

    /// The same, but it asks about a destroyed stream, on which nobody will ever wait again.
    pub(super) fn is_over(&self, ticket: Ticket) -> bool {
        self.has_passed(ticket) || (self.closed.get() && self.poll(ticket).unwrap_or(false))
    }

    pub fn note_passed(&self, ticket: Ticket) {
        self.passed.set(self.passed.get().max(ticket));
        let mut markers = self.markers.borrow_mut();
        while let Some(&marker) = markers.front().filter(|marker| self.has_passed(marker.covered)) {
            self.core.recycle(marker.event);
            self.return_room(marker.slots);
            markers.pop_front();
        }
        if self.has_passed(self.queued.get()) {
            self.return_room(self.room.taken());
        }
    }

    /// For work that only the context of `what` can do.
    #[inline(always)]
    pub fn check_is_of(&self, core: &Core, what: &str) -> Result<()> {
        if self.core.is(core) { Ok(()) } else { Err(self.stranger_to(core, what)) }
    }

    #[cold]
    fn stranger_to(&self, core: &Core, what: &str) -> Error {
        let message = format!("the stream belongs to another context than the {what}");
        core.check().and_then(|()| self.enter()).err().unwrap_or_else(|| Error::driver(code::INVALID_HANDLE, message))
    }

    #[inline(always)]
    pub fn enter(&self) -> Result<Entered> {
        let entered = self.core.enter()?;
        if self.closed.get() {
            return Err(self.closed_error());
        }
        Ok(entered)
    }

    #[cold]
    fn closed_error(&self) -> Error {
        match &self.partition {
            Some(partition) if partition.is_destroyed() => gate::destroyed(),
            _ => Error::driver(code::INVALID_HANDLE, "the stream has been destroyed"),
        }
    }

    pub(super) fn enter_in_turn(&self) -> Result<Entered> {
        self.core.await_turn(None).and_then(|()| self.enter())
    }

    /// Enters for something that a capture cannot record.
    #[inline]
    pub fn enter_uncaptured(&self, action: &str) -> Result<Entered> {
        let entered = self.enter()?;
        self.refuse_capture(action).map(|()| entered)
    }

    fn known_marker(&self, ticket: Ticket) -> Option<Marker> {
        self.markers.borrow().iter().find(|marker| marker.covered >= ticket).copied()
    }

    /// One that covers `ticket`.
    fn marker(&self, ticket: Ticket, entered: &Entered) -> Result<Marker> {
        if let Some(marker) = self.known_marker(ticket) {
            return Ok(marker);
        }
        if self.gone.get() {
            fail!(code::INVALID_HANDLE, "cannot wait for the work of a stream that was destroyed after an error");
        }
        let event = self.core.spare_event(entered)?;
        // SAFETY: the stream exists, and the event is of its context.
        unsafe { api::cuEventRecord(event, self.handle) }.inspect_err(|_| self.core.recycle(event)).to(ATTEMPT)?;
        let marker = Marker { event, covered: self.queued.get(), slots: self.room.taken() };
        self.markers.borrow_mut().push_back(marker);
        Ok(marker)
    }

    pub(super) fn oldest_marker(&self) -> Option<Ticket> {
        self.markers.borrow().front().map(|marker| marker.covered)
    }

    /// The same, if there are more than a few.
    fn surplus_marker(&self) -> Option<Ticket> {
        self.oldest_marker().filter(|_| self.markers.borrow().len() > FEW_MARKERS)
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
        if self.core.gate.traffic.is_occupied() && !self.gone.get() && self.known_marker(ticket).is_none() {
            // Recording a marker would block, but a query does not.
            return Ok(!self.has_implicit_waits() && self.is_idle(&entered)?);
        }
        let Marker { event, covered, .. } = self.marker(ticket, &entered)?;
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
        self.blocking && self.siblings.has_blocking_streams.get()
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
        let Marker { event, covered, .. } = other.marker(ticket, &theirs)?;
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
    pub fn close(self: &Rc<Self>) -> Result<()> {
        if self.closed.replace(true) {
            return Ok(());
        }
        let recording = self.stop_recording();
        if !self.core.gate.traffic.is_occupied() {
            return self.destroy(recording);
        }
        let timeline = self.clone();
        self.core.when_free(move || _ = timeline.destroy(recording));
        Ok(())
    }

    fn destroy(&self, abandoned: Option<Rc<Capture>>) -> Result<()> {
        abandoned.inspect(|capture| capture.abandon(self));
        let marked = self.mark();
        self.gone.set(true);
        let _green = self.green.take();
        let Some(_entered) = self.core.enter_unless_gone()? else { return Ok(()) };
        // SAFETY: the stream existed until now, and helpers use only private streams, which last as long as the context.
        marked.and(unsafe { api::cuStreamDestroy_v2(self.handle) }.to("destroy a stream"))
    }
}

impl Drop for Timeline {
    fn drop(&mut self) {
        self.note_passed(Ticket::MAX);
    }
}
