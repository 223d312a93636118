//! What the GC frees is only set aside. It is dropped later, at a safe point in the main Ractor.

use std::cell::Cell;
use std::collections::VecDeque;
use std::ffi::c_void;
use std::panic::catch_unwind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use magnus::gc;

use super::{Guarded, Obj, exit, lease, raw, wrapped};
use crate::{host, scope};

/// Other threads get a turn this often, because one collection can leave thousands of driver calls to make.
const SLICE: Duration = Duration::from_millis(3);
const DROPS_PER_CLOCK_READING: usize = 16;

static GARBAGE: Mutex<VecDeque<Box<dyn Send>>> = Mutex::new(VecDeque::new());
static SCHEDULED: AtomicBool = AtomicBool::new(false);
/// The last slice ended without a turn for other threads.
static OWES_A_TURN: AtomicBool = AtomicBool::new(false);
/// Has a value in the main Ractor only. It is written once, before any object exists.
static MAIN_RACTOR: Guarded<Cell<rb_sys::rb_ractor_local_key_t>> = Guarded(Cell::new(std::ptr::null_mut()));

/// Marks what this crate's statics hold. It has no write barrier, so every collection marks it, and an incremental one
/// does so again at its end.
struct Roots;

wrapped!(
    Roots,
    c"Roots",
    const MARKS: bool = true;,
    fn mark(&self, marker: &gc::Marker) {
        scope::forget_cached_stack();
        lease::mark(marker);
    }
);

pub fn init() {
    super::vm().gc_register_mark_object(Obj::new(Roots).value());
    // SAFETY: the key is new, and an extension is loaded in the main Ractor.
    unsafe {
        MAIN_RACTOR.set(rb_sys::rb_ractor_local_storage_value_newkey());
        rb_sys::rb_ractor_local_storage_value_set(MAIN_RACTOR.get(), rb_sys::Qtrue as _);
    }
}

/// Called during a sweep, perhaps by another Ractor.
pub fn bury(data: Box<dyn Send>) {
    GARBAGE.lock().unwrap_or_else(PoisonError::into_inner).push_back(data);
    schedule();
}

fn schedule() {
    if !exit::has_begun() && !SCHEDULED.load(Ordering::Relaxed) {
        SCHEDULED.store(true, Ordering::Relaxed);
        // SAFETY: postponed jobs are made for use inside the GC, and this one takes no data.
        unsafe {
            #[cfg(ruby_lt_3_3)]
            rb_sys::rb_postponed_job_register_one(0, Some(after_collection), std::ptr::null_mut());
            #[cfg(ruby_gte_3_3)]
            match rb_sys::rb_postponed_job_preregister(0, Some(after_collection), std::ptr::null_mut()) {
                u32::MAX => {}
                job => rb_sys::rb_postponed_job_trigger(job),
            }
        }
    }
}

unsafe extern "C" fn after_collection(_: *mut c_void) {
    SCHEDULED.store(false, Ordering::Relaxed);
    // SAFETY: the key was made in `init`.
    let in_main_ractor =
        unsafe { rb_sys::rb_ractor_local_storage_value(MAIN_RACTOR.get()) } == rb_sys::Qtrue as rb_sys::VALUE;
    // Ruby would drop an error that an interrupt raised here, so it takes its interrupts between two runs of this job.
    // Before 3.3 it does not, and other threads may then wait for all the rest.
    if in_main_ractor && !exit::has_begun() && catch_unwind(release_until_interrupted).is_ok_and(|is_done| !is_done) {
        schedule();
    }
}

/// Drops all that the GC has freed. It never waits for the device, but other threads may run and interrupts may raise.
pub fn release_garbage() -> Result<(), magnus::Error> {
    while !release_until_interrupted() {
        schedule();
        super::vm().thread_check_ints()?;
    }
    Ok(())
}

/// False if it stopped early, because other threads cannot run until Ruby has taken an interrupt.
fn release_until_interrupted() -> bool {
    if OWES_A_TURN.swap(false, Ordering::Relaxed) {
        raw::nap();
    }
    // First, while the helpers that the last collection started have had the longest to finish.
    sgc_driver::reclaim::tidy(host::runtime());
    let mut start = Instant::now();
    // One at a time, so that a thread which runs out of memory meanwhile finds the rest.
    let next = || GARBAGE.lock().unwrap_or_else(PoisonError::into_inner).pop_front();
    while std::iter::from_fn(next).take(DROPS_PER_CLOCK_READING).count() > 0 {
        if start.elapsed() >= SLICE && !raw::is_alone() {
            if !raw::nap() {
                OWES_A_TURN.store(true, Ordering::Relaxed);
                return false;
            }
            if exit::has_begun() {
                break;
            }
            start = Instant::now();
        }
    }
    true
}
