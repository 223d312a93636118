//! A stream as programs see it.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use cudarc::driver::sys::CUstream_flags::CU_STREAM_NON_BLOCKING;

use super::{Event, Timeline};
use crate::error::{Attempt, fail, output};
use crate::runtime::Charge;
use crate::{Context, Result, api, code, library};

pub(crate) const NON_BLOCKING: u32 = CU_STREAM_NON_BLOCKING as u32;

pub struct Stream {
    context: Rc<Context>,
    pub(crate) timeline: Rc<Timeline>,
    charge: Cell<Option<Charge>>,
}

impl Context {
    pub(crate) fn open_timeline(&self, flags: u32, priority: i32) -> Result<Rc<Timeline>> {
        let _entered = self.core.enter()?;
        // SAFETY: the context is current, and the driver writes one handle.
        let handle = output(|it| unsafe { api::cuStreamCreateWithPriority(it, flags, priority) })
            .to(format_args!("create a stream with flags {flags:#x}"))?;
        let blocking = flags & NON_BLOCKING == 0;
        self.core.has_blocking_streams.set(self.core.has_blocking_streams.get() || blocking);
        let timeline = Timeline::new(self.core.clone(), handle, blocking);
        self.register(&timeline);
        Ok(timeline)
    }

    /// The given stream's timeline, or else that of this context's default stream.
    #[inline]
    pub(crate) fn timeline<'a>(&'a self, stream: Option<&'a Stream>) -> &'a Rc<Timeline> {
        stream.map_or(&self.default_timeline, |stream| &stream.timeline)
    }

    /// The same, for work that only this context can do.
    #[inline]
    pub(crate) fn own_timeline<'a>(&'a self, stream: Option<&'a Stream>, what: &str) -> Result<&'a Rc<Timeline>> {
        let timeline = self.timeline(stream);
        if !timeline.core.is(&self.core) {
            self.check().and_then(|()| timeline.enter())?;
            fail!(code::INVALID_HANDLE, "the stream belongs to another context than the {what}");
        }
        Ok(timeline)
    }

    pub(crate) fn janitor(&self) -> Result<Rc<Timeline>> {
        let known = self.janitor.borrow().clone();
        let janitor = known.map_or_else(|| self.open_timeline(NON_BLOCKING, 0), Ok)?;
        Ok(self.janitor.borrow_mut().insert(janitor).clone())
    }
}

impl Stream {
    pub fn create(context: &Rc<Context>, flags: u32, priority: Option<i32>) -> Result<Self> {
        if let Some(priority) = priority {
            let (least, greatest) = context.priority_range()?;
            if !(greatest..=least).contains(&priority) {
                fail!(Range, "stream priority {priority} is outside this device's range of {greatest}..{least}");
            }
        }
        let runtime = context.core.runtime();
        let charge = Cell::new(Some(runtime.stream_pressure.charge(runtime, 1)?));
        Ok(Self { context: context.clone(), timeline: context.open_timeline(flags, priority.unwrap_or(0))?, charge })
    }

    pub fn default_of(context: &Rc<Context>) -> Self {
        Self { context: context.clone(), timeline: context.default_timeline.clone(), charge: Cell::default() }
    }

    pub fn context(&self) -> &Rc<Context> {
        &self.context
    }

    pub fn serial(&self) -> u64 {
        self.timeline.serial
    }

    pub fn address(&self) -> usize {
        self.timeline.handle as usize
    }

    pub fn is_default(&self) -> bool {
        self.timeline.handle.is_null()
    }

    pub fn is_destroyed(&self) -> bool {
        self.timeline.is_closed() || self.context.is_destroyed()
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.timeline.enter().map(drop)
    }

    pub fn query(&self) -> Result<bool> {
        self.timeline.is_idle(&self.timeline.enter_uncaptured("ask whether work is done")?)
    }

    pub fn synchronize(&self, timeout: Option<Duration>) -> Result<()> {
        self.timeline.enter_uncaptured("wait for the device")?;
        self.timeline.drain(timeout, || self.check())?;
        self.context.finish_wait()
    }

    pub fn wait_event(&self, event: &Event, flags: u32) -> Result<()> {
        event.check()?;
        let _entered = self.timeline.enter_uncaptured("wait for an event")?;
        // SAFETY: the stream and the event are alive.
        unsafe { api::cuStreamWaitEvent(self.timeline.handle, event.handle, flags) }
            .to(format_args!("make a stream wait for an event, with flags {flags:#x}"))?;
        self.timeline.next_ticket();
        if let Some((timeline, ticket)) = &*event.recorded.borrow() {
            self.timeline.note_follows(timeline, *ticket);
        }
        Ok(())
    }

    /// Orders this stream after what `other` has queued.
    pub fn wait(&self, other: &Self) -> Result<()> {
        for stream in [self, other] {
            stream.timeline.enter_uncaptured("order one stream after another")?;
        }
        self.timeline.follow(&other.timeline, other.timeline.next_ticket())?;
        self.timeline.next_ticket();
        Ok(())
    }

    fn close(&self) -> Result<()> {
        self.charge.take();
        self.context.release_spares_of(&self.timeline);
        self.timeline.close()
    }

    pub fn destroy(&self) -> Result<()> {
        library::check_not_forked()?;
        if self.is_default() {
            fail!(code::INVALID_HANDLE, "cannot destroy the default stream");
        }
        self.close().or_else(|error| if error.code().is_some_and(code::is_fault) { Ok(()) } else { Err(error) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !self.is_default() {
            _ = self.close();
        }
    }
}
