//! A stream as programs see it.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use super::partition::PartitionQueues;
use super::{Event, Queues, Timeline, Work};
use crate::context::Charge;
use crate::error::{Attempt, fail};
use crate::{Context, Result, api, code, source};

pub struct Stream {
    context: Rc<Context>,
    pub(crate) timeline: Rc<Timeline>,
    charge: Cell<Option<Charge>>,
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
        let (queues, owner) = (Queues::of(context.home()), context.clone());
        let adopt = |timeline| Self { context: owner, timeline, charge };
        let stream = queues.open(flags, priority.unwrap_or(0), context.partition.clone(), adopt)?;
        queues.list(&stream.timeline);
        Ok(stream)
    }

    pub fn default_of(context: &Rc<Context>) -> Self {
        let timeline = PartitionQueues::of(context).map_or_else(|| &Queues::of(context).default, |it| it.default());
        Self { context: context.clone(), timeline: timeline.clone(), charge: Cell::default() }
    }

    /// The context whose memory and modules it works with.
    #[inline]
    pub fn context(&self) -> &Rc<Context> {
        self.context.home()
    }

    /// The context that it was made in, which may be a partition of that one.
    pub fn owner(&self) -> &Rc<Context> {
        &self.context
    }

    pub fn serial(&self) -> u64 {
        self.timeline.serial
    }

    pub fn address(&self) -> usize {
        self.timeline.handle as usize
    }

    /// The same for other libraries, whose work on a forked stream would run instead of being recorded.
    pub fn address_to_lend(&self) -> Result<usize> {
        self.check()?;
        if self.is_capturing() && !self.timeline.is_recorder() {
            fail!(
                code::STREAM_CAPTURE_UNSUPPORTED,
                "a stream that has forked from a capture has no address; give other libraries the capture's own stream"
            );
        }
        Ok(self.address())
    }

    pub fn is_capturing(&self) -> bool {
        self.timeline.is_capturing()
    }

    pub fn is_default(&self) -> bool {
        self.timeline.is_default.get()
    }

    pub fn is_destroyed(&self) -> bool {
        self.timeline.is_closed() || self.context.is_destroyed()
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.timeline.enter().map(drop)
    }

    pub fn query(&self) -> Result<bool> {
        let is_idle = self.timeline.is_idle(&self.timeline.enter_uncaptured("ask whether work is done")?)?;
        if !is_idle {
            self.timeline.core.runtime().look_around();
        }
        Ok(is_idle)
    }

    pub fn synchronize(&self, timeout: Option<Duration>) -> Result<()> {
        self.timeline.enter_uncaptured("wait for the device")?;
        self.timeline.drain(timeout, || self.check())?;
        Queues::of(self.context()).finish_wait(Some(&self.timeline))
    }

    pub fn wait_event(&self, event: &Event, flags: u32) -> Result<()> {
        event.check()?;
        if let Some((capture, point)) = event.point_in_capture()? {
            if flags != 0 {
                fail!(code::INVALID_VALUE, "the flags of a wait inside a capture must be 0, not {flags:#x}");
            }
            self.timeline.core.await_turn(None)?;
            return self.timeline.follow_in_capture(&capture, &point);
        }
        self.timeline.submit(&Work::unrecordable("wait for an event from outside", &[]).weightless(), |stream| {
            event.check()?;
            // SAFETY: the stream and the event are alive.
            unsafe { api::cuStreamWaitEvent(stream, event.handle, flags) }
                .to(format_args!("make a stream wait for an event, with flags {flags:#x}"))
        })?;
        if let Some((timeline, ticket)) = event.known_record() {
            self.timeline.note_follows(&timeline, ticket);
        }
        Ok(())
    }

    /// Orders this stream after what `other` has queued.
    pub fn wait(&self, other: &Self) -> Result<()> {
        const ACTION: &str = "wait for a stream from outside";
        if other.is_capturing() {
            let (capture, point) = other.timeline.point_in_capture()?;
            return self.timeline.follow_in_capture(&capture, &point);
        }
        self.timeline.enter_uncaptured(ACTION)?;
        let ticket = other.timeline.submit(&Work::unrecordable(ACTION, &[]).weightless(), |_| Ok(()))?;
        let follow = |_| self.timeline.follow(&other.timeline, ticket);
        self.timeline.submit(&Work::unrecordable(ACTION, &[]).weightless(), follow).map(drop)
    }

    fn close(&self) -> Result<()> {
        self.charge.take();
        self.timeline.close()
    }

    pub fn destroy(&self) -> Result<()> {
        source::check_not_forked()?;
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
