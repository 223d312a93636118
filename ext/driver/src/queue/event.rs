//! Events.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::time::Duration;

use cudarc::driver::sys::CUevent_flags::{CU_EVENT_DISABLE_TIMING, CU_EVENT_INTERPROCESS};
use cudarc::driver::sys::CUipcEventHandle;

use super::branches::Point;
use super::capture::Capture;
use super::{Queues, Stream, Ticket, Timeline, Work};
use crate::api::{self, CUevent};
use crate::context::{Entered, Offers};
use crate::error::{Attempt, fail, is_ready, output};
use crate::{Context, Offer, Result, source};

pub struct Event {
    context: Rc<Context>,
    pub(super) handle: CUevent,
    flags: u32,
    sharing: Cell<Sharing>,
    destroyed: Cell<bool>,
    recorded: RefCell<Option<(Rc<Timeline>, Ticket)>>,
    /// Set if its last record was in a capture. The driver is not told of those.
    captured: RefCell<Option<(Weak<Capture>, Point)>>,
}

#[derive(Clone, Copy)]
enum Sharing {
    Private,
    Offered(Offer),
    /// From another process.
    Opened(Offer),
    /// From this process, whose event still owns the handle.
    Borrowed(Offer),
}

/// What an event's offer keeps.
#[derive(Clone)]
struct Offered(Rc<Context>, CUevent);

const SHAREABLE: u32 = CU_EVENT_INTERPROCESS as u32 | CU_EVENT_DISABLE_TIMING as u32;

impl Event {
    pub fn create(context: &Rc<Context>, flags: u32) -> Result<Self> {
        let _entered = context.core.enter_in_turn()?;
        // SAFETY: the context is current, and the driver writes one handle.
        let handle = output(|it| unsafe { api::cuEventCreate(it, flags) })
            .to(format_args!("create an event with flags {flags:#x}"))?;
        Ok(Self::new(context, handle, flags, Sharing::Private))
    }

    fn new(context: &Rc<Context>, handle: CUevent, flags: u32, sharing: Sharing) -> Self {
        let (destroyed, recorded, captured) = Default::default();
        Self { context: context.clone(), handle, flags, sharing: Cell::new(sharing), destroyed, recorded, captured }
    }

    /// Offers it to other processes. From then on only `destroy` ends it.
    pub fn share(&self) -> Result<Offer> {
        self.context.core.await_turn(None)?;
        let _entered = self.enter()?;
        if let Sharing::Offered(offer) | Sharing::Opened(offer) | Sharing::Borrowed(offer) = self.sharing.get() {
            return Ok(offer);
        }
        if self.flags & SHAREABLE != SHAREABLE {
            fail!(
                code::INVALID_VALUE,
                "only an event that was created with :INTERPROCESS and :DISABLE_TIMING can be shared"
            );
        }
        // SAFETY: the event is alive, and a handle is 64 bytes.
        let handle = output(|it: *mut [u8; 64]| unsafe { api::cuIpcGetEventHandle(it.cast(), self.handle) });
        let offer =
            Offers::make(&self.context, handle.to("share an event")?, Offered(self.context.clone(), self.handle))?;
        self.sharing.set(Sharing::Offered(offer));
        Ok(offer)
    }

    pub fn open(context: &Rc<Context>, offer: &Offer) -> Result<Self> {
        let _entered = context.core.enter_in_turn()?;
        if let Some(Offered(home, handle)) = offer.own(context.core.runtime()) {
            return Ok(Self::new(&home, handle, SHAREABLE, Sharing::Borrowed(*offer)));
        }
        offer.check_foreign(context, "event")?;
        let shared = CUipcEventHandle { reserved: offer.handle.map(|byte| byte as _) };
        // SAFETY: the context is current, the handle's owner still has its event, and the driver writes one handle.
        let handle = output(|it| unsafe { api::cuIpcOpenEventHandle(it, shared) }).to("open a shared event")?;
        Ok(Self::new(context, handle, SHAREABLE, Sharing::Opened(*offer)))
    }

    /// The work that it is known to stand for. Another process may have recorded a shared one since.
    pub(super) fn known_record(&self) -> Option<(Rc<Timeline>, Ticket)> {
        self.recorded.borrow().clone().filter(|_| matches!(self.sharing.get(), Sharing::Private))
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
        let runtime = self.context.core.runtime();
        match self.sharing.get() {
            Sharing::Borrowed(offer) if offer.own::<Offered>(runtime).is_some() => Ok(()),
            Sharing::Opened(offer) | Sharing::Borrowed(offer) => offer.check_held_elsewhere(runtime, "event"),
            Sharing::Private | Sharing::Offered(_) => Ok(()),
        }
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
        if let Some((timeline, ticket)) = self.known_record().filter(|_| ready) {
            timeline.note_passed(ticket);
        }
        if !ready {
            self.context.core.runtime().look_around();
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
            if event.flags & CU_EVENT_DISABLE_TIMING as u32 != 0 {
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
        if let Sharing::Offered(offer) = self.sharing.get() {
            Offers::of(&self.context).withdraw(offer.id);
        }
        if !self.destroyed.replace(true) && !matches!(self.sharing.get(), Sharing::Borrowed(_)) {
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
        if !matches!(self.sharing.get(), Sharing::Offered(_)) {
            _ = self.destroy();
        }
    }
}
