//! Runs calls that block inside the driver or a compiler on a helper thread.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use super::Runtime;
use crate::{Error, Result, code};

/// NVRTC and the PTX compiler recurse deeply. Untouched stack pages cost nothing.
const STACK_BYTES: usize = 128 << 20;

static IN_FLIGHT: AtomicUsize = AtomicUsize::new(0);

/// Whether a helper may be inside the driver or a compiler right now.
pub fn jobs_in_flight() -> bool {
    IN_FLIGHT.load(Ordering::Acquire) > 0
}

/// Counts as a job in flight until it is dropped.
pub(crate) struct Busy(());

impl Busy {
    pub fn begin() -> Self {
        IN_FLIGHT.fetch_add(1, Ordering::AcqRel);
        Self(())
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        IN_FLIGHT.fetch_sub(1, Ordering::AcqRel);
    }
}

/// A driver handle on its way to or from a helper.
pub(crate) struct Handle<T>(*mut T);

// SAFETY: the driver's handles are valid on every thread, and this crate never dereferences one.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> Handle<T> {
    pub fn new(raw: *mut T) -> Self {
        Self(raw)
    }

    pub fn raw(self) -> *mut T {
        self.0
    }
}

/// Where a helper leaves its result.
pub(crate) struct Task<T>(Arc<Mutex<Option<Result<T>>>>);

impl<T> Clone for Task<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Task<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn perform(&self, work: impl FnOnce() -> Result<T>) {
        let result = catch_unwind(AssertUnwindSafe(work))
            .unwrap_or_else(|_| Err(Error::driver(code::UNKNOWN, "internal error on a helper thread of sgc-cuda")));
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(result);
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Never blocks: after a fork, the lock's holder may be gone.
    pub fn take(&self) -> Option<Result<T>> {
        self.0.try_lock().ok()?.take()
    }
}

impl<T: Send + 'static> Task<T> {
    /// Performs `work` on a helper thread.
    pub fn spawn(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<Self> {
        let task = Self::new();
        let theirs = task.clone();
        spawn(move || theirs.perform(work)).map(|()| task)
    }
}

/// Runs one job on a thread of its own.
pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let busy = Busy::begin();
    start_thread(move || {
        work();
        drop(busy);
    })
}

/// For another library's clean-up, which nobody waits for. It is left undone if no thread can start, or after a fork.
pub fn run_apart(work: impl FnOnce() + Send + 'static) {
    if !crate::source::is_forked() {
        _ = spawn(work);
    }
}

/// Starts a thread that takes no signals, so that they reach the interpreter.
pub(crate) fn start_thread(work: impl FnOnce() + Send + 'static) -> Result<()> {
    let thread = std::thread::Builder::new().name("sgc-cuda".into()).stack_size(STACK_BYTES).spawn(move || {
        // SAFETY: sigfillset initialises the set before it is read.
        unsafe {
            let mut signals = std::mem::MaybeUninit::uninit();
            libc::sigfillset(signals.as_mut_ptr());
            // A crash in a library should still get the interpreter's report.
            for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
                libc::sigdelset(signals.as_mut_ptr(), fault);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), std::ptr::null_mut());
        }
        work();
    });
    thread
        .map(drop)
        .map_err(|error| Error::driver(code::OPERATING_SYSTEM, format!("could not start a helper thread: {error}")))
}

/// Disposes of something that nobody waits for, such as an interrupted job's result, and tells whether it has.
pub(super) type Abandoned = Box<dyn FnMut() -> bool>;

impl Runtime {
    pub fn run<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        self.run_and_adopt(work, Ok)
    }

    /// `adopt` gives the raw result an owner. It runs even if the wait is interrupted, later, so that nothing leaks.
    pub(crate) fn run_and_adopt<T: Send + 'static, Owner>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
        adopt: impl FnOnce(T) -> Result<Owner> + 'static,
    ) -> Result<Owner> {
        self.forbid_in_capture("wait for the driver or a compiler")?;
        self.run_even_in_capture(work, adopt)
    }

    pub(crate) fn run_even_in_capture<T: Send + 'static, Owner>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
        adopt: impl FnOnce(T) -> Result<Owner> + 'static,
    ) -> Result<Owner> {
        let task = Task::spawn(work)?;
        let mut result = None;
        let waited = self.poll_until(None, || {
            result = task.take();
            Ok(result.is_some())
        });
        if let Some(result) = result {
            return adopt(result?);
        }
        let mut adopt = Some(adopt);
        self.abandoned.borrow_mut().push(Box::new(move || {
            let Some(result) = task.take() else { return false };
            drop(result.ok().zip(adopt.take()).map(|(raw, adopt)| adopt(raw)));
            true
        }));
        Err(waited.expect_err("a wait without a result was interrupted"))
    }

    /// Calls `is_done`, which must not wait, at each `tidy` until it says so. Then it is dropped.
    pub(crate) fn when_tidying(&self, is_done: impl FnMut() -> bool + 'static) {
        self.abandoned.borrow_mut().push(Box::new(is_done));
    }

    /// Releases what interrupted jobs have produced since, and what had to wait for the driver.
    pub(crate) fn tidy(&self) {
        self.live_contexts().iter().for_each(|context| context.core.catch_up());
        let mut abandoned = self.abandoned.take();
        abandoned.retain_mut(|dispose| !dispose());
        self.abandoned.borrow_mut().append(&mut abandoned);
    }
}
