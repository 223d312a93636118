//! The part of a context that helper threads see: it keeps destruction, captures and calls in flight apart.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicIsize, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use cudarc::driver::sys::CUctx_st;
use cudarc::driver::sys::CUevent_flags::{CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING};
use sgc_loader::table::Failure;

use super::Handle;
use super::release::Releases;
use super::traffic::Traffic;
use crate::api::{self, CUcontext};
use crate::error::{Attempt, output};
use crate::{Error, Result, code};

const CLOSED: usize = 1 << (usize::BITS - 1);
pub(super) const NAP: Duration = Duration::from_micros(200);

pub(crate) struct Gate {
    handle: Handle<CUctx_st>,
    /// Set for a context that another library may destroy behind the gem's back.
    watched_id: Option<u64>,
    /// The passes handed out, and the `CLOSED` bit.
    passes: AtomicUsize,
    /// Context-wide calls in flight if positive, captures if negative. One would break the other.
    exclusion: AtomicIsize,
    pub(super) releases: Mutex<Releases>,
    pub traffic: Traffic,
}

/// Holds off the context's destruction.
pub(crate) struct Pass(Arc<Gate>);

/// Holds off captures, or holds off context-wide calls.
pub(crate) struct Exclusion(Arc<Gate>, isize);

/// Pops the context that was pushed for one call.
pub(crate) struct Pushed(());

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cold]
pub(crate) fn destroyed() -> Error {
    Error::driver(code::CONTEXT_IS_DESTROYED, "the context has been destroyed")
}

impl Gate {
    pub fn new(handle: CUcontext, watched_id: Option<u64>) -> Arc<Self> {
        Arc::new(Self {
            handle: Handle::new(handle),
            watched_id,
            passes: AtomicUsize::default(),
            exclusion: AtomicIsize::default(),
            traffic: Traffic::default(),
            releases: Mutex::default(),
        })
    }

    /// Whether another library has destroyed or reset the context.
    #[inline]
    pub fn has_vanished(&self) -> bool {
        let Some(id) = self.watched_id else { return false };
        // SAFETY: the driver answers for the handle of a destroyed context too, with an error.
        match output(|it| unsafe { api::cuCtxGetId(self.handle.raw(), it) }) {
            Ok(now) => now != id,
            Err(failure) => matches!(failure.status, Some(code::CONTEXT_IS_DESTROYED | code::INVALID_CONTEXT)),
        }
    }

    pub fn pass(self: &Arc<Self>) -> Option<Pass> {
        let state = self.passes.fetch_add(1, SeqCst);
        let pass = Pass(self.clone());
        (state & CLOSED == 0 && !self.has_vanished()).then_some(pass)
    }

    /// Refuses new passes and waits for those that are out.
    pub fn close(&self) {
        self.passes.fetch_or(CLOSED, SeqCst);
        while self.passes.load(SeqCst) != CLOSED {
            std::thread::sleep(NAP);
        }
    }

    /// The caller knows that the context exists.
    pub fn push(&self) -> Result<Pushed> {
        // SAFETY: the handle is that of a live context.
        unsafe { api::cuCtxPushCurrent_v2(self.handle.raw()) }.to("switch to a context").map(Pushed)
    }

    /// Runs `work` on a helper thread's behalf, in the context, which is not destroyed meanwhile.
    pub fn visit<T>(self: &Arc<Self>, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let _pass = self.pass().ok_or_else(destroyed)?;
        let _pushed = self.push()?;
        work()
    }

    fn exclude(self: &Arc<Self>, side: isize) -> Option<Exclusion> {
        let joined = self.exclusion.fetch_update(SeqCst, SeqCst, |count| (count * side >= 0).then_some(count + side));
        joined.ok().map(|_| Exclusion(self.clone(), side))
    }

    pub fn begin_context_wide_call(self: &Arc<Self>) -> Option<Exclusion> {
        self.exclude(1)
    }

    pub fn begin_capture(self: &Arc<Self>) -> Option<Exclusion> {
        self.exclude(-1)
    }

    /// Blocks until the work queued so far is done. Captures may begin meanwhile, if the driver allows.
    pub fn finish_queued_work(self: &Arc<Self>, exclusion: Exclusion) -> Result<()> {
        self.visit(|| {
            let flags = CU_EVENT_BLOCKING_SYNC as u32 | CU_EVENT_DISABLE_TIMING as u32;
            // SAFETY: the context is current, and the event is made, used and destroyed here.
            let waited = unsafe {
                output(|it| api::cuEventCreate(it, flags)).and_then(|event| {
                    let waited = match api::cuCtxRecordEvent(self.handle.raw(), event) {
                        Err(Failure { status: None, .. }) => api::cuCtxSynchronize(),
                        recorded => {
                            drop(exclusion);
                            recorded.and_then(|()| api::cuEventSynchronize(event))
                        }
                    };
                    _ = api::cuEventDestroy_v2(event);
                    waited
                })
            };
            waited.to("wait for the context's work")
        })
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.0.passes.fetch_sub(1, SeqCst);
    }
}

impl Drop for Exclusion {
    fn drop(&mut self) {
        self.0.exclusion.fetch_sub(self.1, SeqCst);
    }
}

impl Drop for Pushed {
    fn drop(&mut self) {
        // SAFETY: it writes one handle, and undoes this thread's own push.
        _ = output(|it| unsafe { api::cuCtxPopCurrent_v2(it) });
    }
}
