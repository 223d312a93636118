//! What every entry point does around its own work: count the call, dawdle or fail on request, and contain a panic.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use crate::machine::lock;
use crate::status::{Status, UNKNOWN, is_fault};

pub struct EntryPoint {
    pub name: &'static str,
    function: fn() -> *const c_void,
    hidden: AtomicUsize,
    calls: AtomicU64,
    delay_in_microseconds: AtomicU64,
    /// How many of the machine's planned failures are this one's, so that other calls need no lock to find out.
    failures: AtomicUsize,
}

impl EntryPoint {
    pub const fn new(name: &'static str, function: fn() -> *const c_void) -> Self {
        Self {
            name,
            function,
            hidden: AtomicUsize::new(0),
            calls: AtomicU64::new(0),
            delay_in_microseconds: AtomicU64::new(0),
            failures: AtomicUsize::new(0),
        }
    }

    pub fn address(&self) -> Option<*const c_void> {
        (self.hidden.load(SeqCst) == 0).then(self.function)
    }

    pub fn set_hidden(&self, hidden: bool) {
        let _ = self.hidden.fetch_update(SeqCst, SeqCst, |depth| depth.checked_add_signed(if hidden { 1 } else { -1 }));
    }

    pub fn calls(&self) -> u64 {
        self.calls.load(SeqCst)
    }

    pub fn set_delay(&self, microseconds: u64) {
        self.delay_in_microseconds.store(microseconds, SeqCst);
    }

    pub fn fail_next(&self, code: u32) {
        let mut machine = lock();
        machine.planned_failures.push((self.name, code));
        self.failures.fetch_add(1, SeqCst);
    }

    pub fn call(&self, work: impl FnOnce() -> Status) -> u32 {
        self.calls.fetch_add(1, SeqCst);
        crate::activity::announce(self.name);
        if let delay @ 1.. = self.delay_in_microseconds.load(SeqCst) {
            std::thread::sleep(Duration::from_micros(delay));
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| self.planned_failure().or_else(|| work().err())));
        outcome.map_or(UNKNOWN, |failure| failure.unwrap_or(0))
    }

    fn planned_failure(&self) -> Option<u32> {
        if self.failures.load(SeqCst) == 0 {
            return None;
        }
        let mut machine = lock();
        let index = machine.planned_failures.iter().position(|&(name, _)| name == self.name)?;
        let (_, code) = machine.planned_failures.remove(index);
        self.failures.fetch_sub(1, SeqCst);
        crate::findings::take_detail(code);
        if is_fault(code) {
            machine.fault.get_or_insert(code);
            machine.abandon_queued_work();
        }
        Some(code)
    }
}
