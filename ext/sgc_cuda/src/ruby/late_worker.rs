//! Stops a late worker of Ruby's M:N scheduler from crashing an exit that has otherwise succeeded.
//!
//! Ruby does not stop those workers before it frees the main thread. One that looks for work after that finds the main
//! thread running but with no native thread, adopts it, and switches to its context, which is null. No hook runs between
//! the two, and no wait helps: a ractor that was queued twice keeps the workers looking for ever. So the worker is caught
//! at that fault and left there. It holds the scheduler's lock, which stops the others too.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use magnus::prelude::*;

use super::vm;

struct Watch {
    exiting_thread: libc::pthread_t,
    rubys_action: libc::sigaction,
}

static WATCH: OnceLock<Watch> = OnceLock::new();

/// For the exiting thread, once Ruby has ended all others. From then on no worker has anything left to run.
pub(super) fn watch() {
    if !vm().class_object().const_get::<_, String>("RUBY_DESCRIPTION").is_ok_and(|text| text.contains("+MN")) {
        return;
    }
    // SAFETY: zeroes are a valid action, and the handler is installed only after what it reads has been stored.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGSEGV, std::ptr::null(), &mut action);
        if WATCH.set(Watch { exiting_thread: libc::pthread_self(), rubys_action: action }).is_ok() {
            action.sa_sigaction = on_fault as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(libc::SIGSEGV, &action, std::ptr::null_mut());
        }
    }
}

/// Any other fault, such as one of the exiting thread, a helper or the driver, is Ruby's to report.
extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    let Some(watch) = WATCH.get() else { return };
    // SAFETY: the kernel passes a valid `info`. Each call is safe in a handler; Ruby's only reads a thread-local.
    unsafe {
        let was_sent = (*info).si_code <= 0;
        let is_worker = libc::pthread_self() != watch.exiting_thread && rb_sys::ruby_native_thread_p() != 0;
        if is_worker && !was_sent && (*info).si_addr().is_null() {
            loop {
                libc::pause();
            }
        }
        // A fault comes again by itself when this returns.
        libc::sigaction(signal, &watch.rubys_action, std::ptr::null_mut());
        if was_sent {
            libc::raise(signal);
        }
    }
}
