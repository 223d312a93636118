//! Events.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::time::Duration;

use cudarc::driver::sys::CUevent_flags::CU_EVENT_DISABLE_TIMING;

use super::branches::Point;
use super::capture::Capture;
use super::{Queues, Stream, Ticket, Timeline, Work};
use crate::api::{self, CUevent};
use crate::context::Entered;
use crate::error::{Attempt, fail, is_ready, output};
use crate::{Context, Result, source};

pub struct Event {
    context: Rc<Context>,
    pub(super) handle: CUevent,
    timed: bool,
    destroyed: Cell<bool>,
    pub(super) recorded: RefCell<Option<(Rc<Timeline>, Ticket)>>,
    /// Set if its last record was in a capture. The driver is not told of those.
    captured: RefCell<Option<(Weak<Capture>, Point)>>,
}

impl Event {
    pub fn create(context: &Rc<Context>, flags: u32) -> Result<Self> {
        let _entered = context.core.enter_in_turn()?;
        // SAFETY: the context is current, and the driver writes one handle.
        let handle = output(|it| unsafe { api::cuEventCreate(it, flags) })
            .to(format_args!("create an event with flags {flags:#x}"))?;
        let timed = flags & CU_EVENT_DISABLE_TIMING as u32 == 0;
        let (destroyed, recorded, captured) = Default::default();
        Ok(Self { context: context.clone(), handle, timed, destroyed, recorded, captured })
    }

    pub fn is_destroyed(&self) -> bool {
        self.destroyed.get() || self.context.is_destroyed()
    }

    pub fn is_recorded(&self) -> bool {
        self.recorded.borrow().is_some()
    }

    fn enter(&self) -> Result<Entered> {
        let entered = self.context.core.enter()?;
        self.check_alive().map(|()| entered)
    }

    fn check_alive(&self) -> Result<()> {
        if self.destroyed.get() {
            fail!(code::INVALID_HANDLE, "the event has been destroyed");
        }
        Ok(())
    }

    pub(super) fn check(&self) -> Result<()> {
        self.enter().map(drop)
    }

    /// The point that it marks, if its last record was in a capture.
    pub(super) fn point_in_capture(&self) -> Result<Option<(Rc<Capture>, Point)>> {
        let Some((capture, point)) = self.captured.borrow().clone() else { return Ok(None) };
        capture.upgrade().map_or_else(|| self.refuse_captured().map(|()| None), |capture| Ok(Some((capture, point))))
    }

    fn refuse_captured(&self) -> Result<()> {
        if self.captured.borrow().is_some() {
            fail!(
                code::CAPTURED_EVENT,
                "the event was last recorded in a capture, so it only orders the streams of that"
            );
        }
        Ok(())
    }

    pub fn record(&self, stream: Option<&Stream>) -> Result<()> {
        self.check()?;
        let timeline = Queues::timeline(&self.context, stream);
        timeline.check_is_of(&self.context.core, "event")?;
        if timeline.is_capturing() {
            let (capture, point) = timeline.point_in_capture()?;
            self.captured.replace(Some((Rc::downgrade(&capture), point)));
            return Ok(());
        }
        let ticket = timeline.submit(&Work::unrecordable("record an event", &[]).weightless(), |stream| {
            self.check_alive()?;
            // SAFETY: the event and the stream are alive, in the current context.
            unsafe { api::cuEventRecord(self.handle, stream) }.to("record an event")
        })?;
        self.captured.take();
        self.recorded.replace(Some((timeline.clone(), ticket)));
        Ok(())
    }

    pub fn query(&self) -> Result<bool> {
        let _entered = self.enter()?;
        self.refuse_captured()?;
        // SAFETY: the event is alive.
        let ready = is_ready(unsafe { api::cuEventQuery(self.handle) }).to("wait for an event")?;
        if let Some((timeline, ticket)) = self.recorded.borrow().as_ref().filter(|_| ready) {
            timeline.note_passed(*ticket);
        }
        Ok(ready)
    }

    pub fn synchronize(&self, timeout: Option<Duration>) -> Result<()> {
        let runtime = self.context.core.runtime();
        runtime.forbid_in_capture("wait for the device")?;
        runtime.wait_until(timeout, || self.query())?;
        let timeline = self.recorded.borrow().as_ref().map(|(timeline, _)| timeline.clone());
        timeline.map_or(Ok(()), |timeline| Queues::of(&self.context).finish_wait(Some(&timeline)))
    }

    pub fn milliseconds_until(&self, stop: &Self) -> Result<f32> {
        self.context.core.await_turn(None)?;
        for (event, which) in [(self, "start"), (stop, "stop")] {
            event.check().and_then(|()| event.refuse_captured())?;
            if !event.timed {
                fail!(code::INVALID_HANDLE, "the {which} event was created with DISABLE_TIMING");
            }
            if !event.is_recorded() {
                fail!(code::INVALID_HANDLE, "the {which} event has not been recorded");
            }
        }
        let _entered = self.enter()?;
        // SAFETY: both events are alive, and the driver writes one float.
        output(|it| unsafe { api::cuEventElapsedTime(it, self.handle, stop.handle) })
            .to("measure between two events, which must both have completed")
    }

    pub fn destroy(&self) -> Result<()> {
        source::check_not_forked()?;
        if !self.destroyed.replace(true) {
            let (handle, core) = (self.handle, self.context.core.clone());
            self.context.core.when_free(move || {
                if let Ok(_entered) = core.enter() {
                    // SAFETY: the event was alive until now. The driver keeps it until its pending work is done.
                    _ = unsafe { api::cuEventDestroy_v2(handle) };
                }
            });
        }
        Ok(())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        _ = self.destroy();
    }
}
