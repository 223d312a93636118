//! A context's identity and liveness. Bookkeeping holds this part, which does not keep the context itself alive.

use std::cell::{Cell, Ref, RefCell};
use std::sync::Arc;

use cudarc::driver::sys::CUevent_flags::CU_EVENT_DISABLE_TIMING;
use cudarc::driver::sys::CUstream_flags::CU_STREAM_NON_BLOCKING;

use super::gate::{self, Gate, Pass, Pushed};
use crate::api::{self, CUcontext, CUevent, CUstream};
use crate::error::{Attempt, output};
use crate::runtime::{Handle, Task};
use crate::{Device, Result, Runtime, code, library};

pub(crate) const BOUNCE_BYTES: usize = 512 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Created,
    Primary,
    /// Made by another library, which also destroys it.
    Foreign,
}

pub(crate) struct Core {
    pub device: &'static Device,
    pub handle: CUcontext,
    pub driver_id: Option<u64>,
    pub serial: u64,
    pub origin: Origin,
    pub gate: Arc<Gate>,
    pub destroyed: Cell<bool>,
    /// Whether the default stream has ever had a stream to order itself against.
    pub has_blocking_streams: Cell<bool>,
    /// Whether a wait must end in a real synchronize call, which costs 2 µs more than polling. Only those calls flush
    /// the output of a device's `printf`, and shrink a pool to its threshold.
    pub needs_synchronize_call: Cell<bool>,
    spare_events: RefCell<Vec<CUevent>>,
    lanes: RefCell<Vec<CUstream>>,
    bounce: Cell<*mut u8>,
}

/// The context is the driver's current one until this is dropped. Never hold it across a wait.
pub(crate) struct Entered(#[allow(dead_code)] Option<(Pushed, Option<Pass>)>);

impl Core {
    pub fn new(device: &'static Device, handle: CUcontext, origin: Origin) -> Self {
        // SAFETY: the context is alive, and the driver writes one integer.
        let driver_id = output(|it| unsafe { api::cuCtxGetId(handle, it) }).ok();
        Self {
            device,
            handle,
            driver_id,
            serial: device.runtime.next_serial(),
            origin,
            gate: Gate::new(handle, driver_id.filter(|_| origin != Origin::Created)),
            destroyed: Cell::default(),
            has_blocking_streams: Cell::new(origin == Origin::Foreign),
            needs_synchronize_call: Cell::default(),
            spare_events: RefCell::default(),
            lanes: RefCell::default(),
            bounce: Cell::new(std::ptr::null_mut()),
        }
    }

    #[inline(always)]
    pub fn runtime(&self) -> &'static Runtime {
        self.device.runtime
    }

    #[inline(always)]
    pub fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }

    #[inline]
    pub fn is_destroyed(&self) -> bool {
        if !self.destroyed.get() && self.gate.has_vanished() {
            self.destroyed.set(true);
        }
        self.destroyed.get()
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        library::check_not_forked()?;
        if self.is_destroyed() { Err(gate::destroyed()) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn enter(&self) -> Result<Entered> {
        // SAFETY: it writes one handle.
        let current = output(|it| unsafe { api::cuCtxGetCurrent(it) });
        if current == Ok(self.handle) && !self.is_destroyed() {
            return Ok(Entered(None));
        }
        self.switch_to()
    }

    #[inline(never)]
    fn switch_to(&self) -> Result<Entered> {
        self.check()?;
        Ok(Entered(Some((self.gate.push()?, None))))
    }

    /// Also enters a destroyed context whose last work is still running. `None` means that all its work is over.
    pub fn enter_unless_gone(&self) -> Result<Option<Entered>> {
        match self.enter() {
            Err(error) if error.code() == Some(code::CONTEXT_IS_DESTROYED) => {
                self.gate.pass().map(|pass| Ok(Entered(Some((self.gate.push()?, Some(pass)))))).transpose()
            }
            entered => entered.map(Some),
        }
    }

    /// An event without timing. Hand it back with `recycle`.
    pub fn spare_event(&self, _: &Entered) -> Result<CUevent> {
        if let Some(event) = self.spare_events.borrow_mut().pop() {
            return Ok(event);
        }
        // SAFETY: the context is current, and the driver writes one handle.
        output(|it| unsafe { api::cuEventCreate(it, CU_EVENT_DISABLE_TIMING as u32) }).to("create an event")
    }

    pub fn recycle(&self, event: CUevent) {
        self.spare_events.borrow_mut().push(event);
    }

    /// At least `count` private streams, for copies to and from pageable memory. None ever waits for a kernel.
    pub fn lanes(&self, count: usize, _: &Entered) -> Result<Ref<'_, [CUstream]>> {
        while self.lanes.borrow().len() < count {
            // SAFETY: the context is current, and the driver writes one handle.
            let lane = output(|it| unsafe { api::cuStreamCreateWithPriority(it, CU_STREAM_NON_BLOCKING as u32, 0) });
            self.lanes.borrow_mut().push(lane.to("create a stream for copies")?);
        }
        Ok(Ref::map(self.lanes.borrow(), Vec::as_slice))
    }

    /// `BOUNCE_BYTES` of pinned memory, for one small download at a time. `None` if there is none to be had.
    pub fn bounce(&self, _: &Entered) -> Option<*mut u8> {
        if self.bounce.get().is_null() {
            // SAFETY: the context is current, and the driver writes one pointer.
            self.bounce.set(output(|it| unsafe { api::cuMemHostAlloc(it, BOUNCE_BYTES, 0) }).ok()?.cast());
        }
        Some(self.bounce.get())
    }

    /// Waits for a release that the program asked for. During a capture it is put off, so there is no wait.
    pub fn await_release(&self, task: &Task<()>) -> Result<()> {
        let runtime = self.runtime();
        runtime.wait_until(None, || match task.take() {
            // The object is gone either way, and an error from an `ensure` block would hide the first one.
            Some(Err(error))
                if error.code().is_some_and(|it| code::is_fault(it) || it == code::CONTEXT_IS_DESTROYED) =>
            {
                Ok(true)
            }
            Some(result) => result.map(|()| true),
            None => Ok(runtime.captures.get() > 0),
        })
    }
}

/// A context of the gem's own takes these with it; another library's does not.
impl Drop for Core {
    fn drop(&mut self) {
        let Some(_entered) = (self.origin == Origin::Foreign).then(|| self.enter().ok()).flatten() else { return };
        // SAFETY: nothing else holds these, and the queue frees the pinned memory when no copy can use it.
        unsafe {
            self.spare_events.take().into_iter().for_each(|event| _ = api::cuEventDestroy_v2(event));
            self.lanes.take().into_iter().for_each(|lane| _ = api::cuStreamDestroy_v2(lane));
            let bounce = Handle::new(self.bounce.get());
            if !bounce.raw().is_null() {
                self.gate.release(move |gate| gate.visit(|| api::cuMemFreeHost(bounce.raw().cast()).to("free memory")));
            }
        }
    }
}
