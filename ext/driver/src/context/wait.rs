//! Waiting by polling. No thread sits inside the driver, so a wait can end at any moment and leaves nothing behind.

use std::rc::Weak;
use std::time::{Duration, Instant};

use super::{Runtime, Spent, jobs_in_flight};
use crate::error::fail;
use crate::{Result, source};

/// Getting the interpreter back from a busy thread costs a whole time slice, so short waits never give it up.
const SHARED_SPIN: Duration = Duration::from_micros(150);
/// Waking from a sleep takes 75 µs or more, which only longer waits can hide. Signals wait this long at most.
const LONE_SPIN: Duration = Duration::from_millis(20);
/// Sleeping this fraction of the time waited so far bounds how late the wait ends.
const SLEEP_DIVISOR: u32 = 128;
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// A timeout that several waits in a row share.
pub(crate) struct Deadline(Option<Instant>);

impl Deadline {
    pub fn after(timeout: Option<Duration>) -> Self {
        Self(timeout.and_then(|timeout| Instant::now().checked_add(timeout)))
    }

    pub fn left(&self) -> Option<Duration> {
        self.0.map(|end| end.saturating_duration_since(Instant::now()))
    }
}

/// Something whose work on a device may never end by itself. Every long wait gives it the chance to end that work.
pub(crate) trait Vigil {
    /// It must not wait.
    fn look(&self);
}

impl Runtime {
    pub(crate) fn keep_vigil(&self, vigil: Weak<dyn Vigil>) {
        self.vigils.borrow_mut().push(vigil);
    }

    /// Whether a call may block inside the driver, with nobody to stand aside for and nothing to look after.
    pub(crate) fn may_block(&self) -> bool {
        self.host.is_alone() && self.vigils.borrow().iter().all(|vigil| vigil.strong_count() == 0)
    }

    /// For whatever has found work unfinished.
    pub(crate) fn look_around(&self) {
        self.vigils.borrow_mut().retain(|vigil| vigil.strong_count() > 0);
        let vigils = self.vigils.borrow().clone();
        vigils.iter().filter_map(Weak::upgrade).for_each(|vigil| vigil.look());
    }

    /// Waits for the device, which a capture does not allow.
    #[inline]
    pub(crate) fn wait_until(&self, timeout: Option<Duration>, mut ready: impl FnMut() -> Result<bool>) -> Result<()> {
        if ready()? {
            return Ok(());
        }
        self.forbid_in_capture("wait")?;
        self.spending(Spent::Waiting, || self.poll_until(timeout, ready))
    }

    /// For something that is worth a short wait, but no error.
    pub(crate) fn wait_at_most(&self, patience: Duration, ready: impl Fn() -> bool) -> Result<()> {
        let start = Instant::now();
        self.wait_until(None, || Ok(ready() || start.elapsed() >= patience))
    }

    /// For helpers that have been told to stop, and whose caller cannot return before they have. They belong to `process`:
    /// a Fiber may have resumed in a child of it since.
    pub(crate) fn outwait(&self, process: u32, has_stopped: impl Fn() -> bool) {
        let start = Instant::now();
        while !has_stopped() && std::process::id() == process {
            if start.elapsed() < LONGEST_SLEEP { std::thread::yield_now() } else { self.host.nap() }
        }
    }

    /// Waits for a helper, which a capture does not mind.
    #[inline]
    pub(crate) fn poll_until(&self, timeout: Option<Duration>, mut ready: impl FnMut() -> Result<bool>) -> Result<()> {
        self.keep_polling(timeout, &mut ready)
    }

    fn keep_polling(&self, timeout: Option<Duration>, ready: &mut dyn FnMut() -> Result<bool>) -> Result<()> {
        let spin = if self.host.is_alone() { LONE_SPIN } else { SHARED_SPIN };
        let start = Instant::now();
        let was_forked = source::is_forked();
        while !ready()? {
            let waited = start.elapsed();
            if let Some(timeout) = timeout.filter(|&timeout| waited >= timeout) {
                self.look_around();
                fail!(Timeout, "the device was still busy after {:.3} s; its work goes on", timeout.as_secs_f64());
            }
            if waited < spin {
                // A helper may have no core but this one.
                if jobs_in_flight() {
                    std::thread::yield_now()
                } else {
                    std::hint::spin_loop()
                }
                continue;
            }
            self.host.pause((waited / SLEEP_DIVISOR).min(LONGEST_SLEEP))?;
            // A Fiber may resume in a child, where the helper that it waits for does not exist.
            if !was_forked {
                source::check_not_forked()?;
                self.look_around();
            }
        }
        Ok(())
    }
}
