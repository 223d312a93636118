//! A context's identity and liveness. Bookkeeping holds this part, which does not keep the context itself alive.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use cudarc::driver::sys::CUevent_flags::CU_EVENT_DISABLE_TIMING;

use super::Task;
use super::gate::{self, Gate, Pass, Pushed};
use crate::api::{self, CUcontext, CUevent};
use crate::error::{Attempt, output};
use crate::{Device, Result, Runtime, code, source};

/// There is room for this many from the start, so that launches allocate nothing.
const USUAL_EVENTS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Created,
    Primary,
    /// Made by another library, which also destroys it.
    Foreign,
    /// Some of the primary context's multiprocessors.
    Partition,
}

/// What a launch reads comes first, so that it shares a cache line.
#[repr(C)]
pub(crate) struct Core {
    pub driver_id: Option<u64>,
    pub destroyed: Cell<bool>,
    has_postponed: Cell<bool>,
    /// The stack that each thread is known to have.
    pub stack_bytes: Cell<u32>,
    runtime: &'static Runtime,
    pub gate: Arc<Gate>,
    pub device: &'static Device,
    pub handle: CUcontext,
    pub serial: u64,
    pub origin: Origin,
    spare_events: RefCell<Vec<CUevent>>,
    postponed: RefCell<Vec<Box<dyn FnOnce()>>>,
}

/// The context is the driver's current one until this is dropped. Never hold it across a wait.
pub(crate) struct Entered(#[allow(dead_code)] Option<(Pushed, Option<Pass>)>);

impl Core {
    pub fn new(device: &'static Device, handle: CUcontext, origin: Origin) -> Self {
        // SAFETY: the context is alive, and the driver writes one integer.
        let driver_id = output(|it| unsafe { api::cuCtxGetId(handle, it) }).ok();
        Self {
            device,
            runtime: device.runtime,
            has_postponed: Cell::default(),
            handle,
            driver_id,
            serial: device.runtime.next_serial(),
            origin,
            gate: Gate::new(handle, driver_id.filter(|_| origin != Origin::Created)),
            destroyed: Cell::default(),
            stack_bytes: Cell::default(),
            spare_events: RefCell::new(Vec::with_capacity(USUAL_EVENTS)),
            postponed: RefCell::default(),
        }
    }

    #[inline(always)]
    pub fn runtime(&self) -> &'static Runtime {
        self.runtime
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
        source::check_not_forked()?;
        if self.is_destroyed() { Err(gate::destroyed()) } else { Ok(()) }
    }

    #[inline(always)]
    pub fn enter(&self) -> Result<Entered> {
        // Ids are never reused, so this one call tells both that the context is current and that it still exists.
        // SAFETY: null asks for the current context, and the driver writes one integer.
        let current = output(|it| unsafe { api::cuCtxGetId(std::ptr::null_mut(), it) });
        if current.is_ok_and(|id| Some(id) == self.driver_id) && !self.destroyed.get() {
            return Ok(Entered(None));
        }
        self.switch_to()
    }

    #[cold]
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

    /// Whether no helper wants the driver, and nothing has been put off for one.
    #[inline(always)]
    pub fn is_clear(&self) -> bool {
        self.gate.traffic.is_clear() && !self.has_postponed.get()
    }

    /// Waits until no helper occupies the driver. Whatever was checked before must be checked again.
    #[inline]
    pub fn await_turn(&self, timeout: Option<Duration>) -> Result<()> {
        if self.is_clear() { Ok(()) } else { self.give_way(timeout) }
    }

    #[cold]
    fn give_way(&self, timeout: Option<Duration>) -> Result<()> {
        self.runtime().poll_until(timeout, || Ok(!self.gate.traffic.is_occupied() || self.check().map(|()| false)?))?;
        self.catch_up();
        Ok(())
    }

    #[inline]
    pub fn enter_in_turn(&self) -> Result<Entered> {
        self.await_turn(None).and_then(|()| self.enter())
    }

    /// For a release, which cannot wait: it runs now, or after the helper that occupies the driver.
    #[inline]
    pub fn when_free(&self, release: impl FnOnce() + 'static) {
        if self.gate.traffic.is_occupied() && !self.destroyed.get() {
            self.postponed.borrow_mut().push(Box::new(release));
            self.has_postponed.set(true);
        } else {
            release();
        }
    }

    pub fn catch_up(&self) {
        if !self.gate.traffic.is_occupied() || self.destroyed.get() {
            self.has_postponed.set(false);
            self.postponed.take().into_iter().for_each(|release| release());
        }
    }

    /// Makes a call that now and then blocks until the running kernels end. `adopt` is as in `Runtime::run_and_adopt`.
    pub fn run_occupying<T: Send + 'static, Owner>(
        &self,
        call: impl FnOnce() -> Result<T> + Send + 'static,
        adopt: impl FnOnce(T) -> Result<Owner> + 'static,
    ) -> Result<Owner> {
        let entered = self.enter_in_turn()?;
        // A helper costs ten times the call, which is wasted with nobody to stand aside for.
        if self.runtime().may_block() {
            return adopt(call()?);
        }
        drop(entered);
        let (gate, occupied) = (self.gate.clone(), self.gate.occupy());
        let work = move || {
            let _occupied = occupied;
            gate.visit(call)
        };
        self.runtime().run_even_in_capture(work, adopt)
    }

    /// Waits for a release that the program asked for. During a capture it is put off, so there is no wait.
    pub fn await_release(&self, task: &Task<()>) -> Result<()> {
        let runtime = self.runtime();
        self.gate.hurry();
        runtime.wait_until(None, || match task.take() {
            // The object is gone either way, and an error from an `ensure` block would hide the first one.
            Some(Err(error))
                if error.code().is_some_and(|it| code::is_fault(it) || it == code::CONTEXT_IS_DESTROYED) =>
            {
                Ok(true)
            }
            Some(result) => result.map(|()| true),
            None => {
                // It may be waiting for a capture whose end was put off, in any context.
                runtime.tidy();
                Ok(runtime.captures.get() > 0)
            }
        })
    }
}

/// A context of the gem's own takes these with it; another library's does not.
impl Drop for Core {
    fn drop(&mut self) {
        let Some(_entered) = (self.origin == Origin::Foreign).then(|| self.enter().ok()).flatten() else { return };
        // SAFETY: nothing else holds these.
        self.spare_events.take().into_iter().for_each(|event| _ = unsafe { api::cuEventDestroy_v2(event) });
    }
}
