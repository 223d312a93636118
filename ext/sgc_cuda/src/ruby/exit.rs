//! Keeps exit quiet while a helper thread is still inside the driver or a compiler.

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

use magnus::rb_sys::AsRawValue;

use super::{late_worker, vm};

static EXITING: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    /// glibc's `atexit` that also passes the status.
    #[cfg(target_env = "gnu")]
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
}

pub(super) fn has_begun() -> bool {
    EXITING.load(Ordering::Relaxed)
}

pub(super) fn init() {
    // An immortal object's finalizer runs after every `at_exit` block, in which whole programs run, and before Ruby
    // frees what is left.
    let (sentinel, note_exit) = (vm().ary_new(), vm().proc_new(|_, _, _| begin()));
    vm().gc_register_mark_object(sentinel);
    // SAFETY: the object is unfrozen and the finalizer callable, so nothing raises; the handler takes no data.
    unsafe {
        rb_sys::rb_define_finalizer(sentinel.as_raw(), note_exit.as_raw());
        rb_sys::ruby_vm_at_exit(Some(before_library_destructors));
    }
}

fn begin() {
    EXITING.store(true, Ordering::Relaxed);
    late_worker::watch();
}

/// Ruby's last act. Exit handlers run newest first, so one registered now precedes every library's destructors.
unsafe extern "C" fn before_library_destructors(_: *mut rb_sys::ruby_vm_t) {
    // SAFETY: the handler takes no data.
    #[cfg(target_env = "gnu")]
    unsafe {
        on_exit(skip_destructors_if_busy, std::ptr::null_mut())
    };
}

/// Destructors would pull a library's state from under the helper, which cannot be stopped or waited for.
#[cfg(target_env = "gnu")]
extern "C" fn skip_destructors_if_busy(status: c_int, _: *mut c_void) {
    if sgc_driver::jobs_in_flight() {
        // SAFETY: null flushes every stream, and Ruby has already finished its own clean-up.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(status);
        }
    }
}
