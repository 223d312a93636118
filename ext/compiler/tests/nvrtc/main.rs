//! Compiles for real. Without NVRTC these tests pass idly, unless `SGC_CUDA_NVRTC` says that it should be there.

/// Leaves the test when NVRTC is not installed.
macro_rules! require_nvrtc {
    () => {
        if !crate::support::has_nvrtc() {
            return;
        }
    };
}

mod arguments;
mod cache;
mod layouts;
mod processes;
mod programs;
mod saved_text;
mod signatures;
mod support;
