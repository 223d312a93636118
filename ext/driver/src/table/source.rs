//! Fills the table from a driver, and empties it in a forked child.

use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, OnceLock};

use sgc_loader::table::{self, Slot};
use sgc_loader::toolkit::Component;

use super::installed;
use crate::error::{Attempt, output};
use crate::{Error, Result, api, code};

/// Whatever provides the entry points.
pub trait Source: Send + Sync {
    fn entry_point(&self, name: &str) -> Option<*const c_void>;
    /// Fills the table of a library that runs on this driver, such as cuBLAS. It may take long.
    fn fill_library(&self, library: Component, slots: &[&Slot]) -> Result<()>;
    /// The version of the library that `fill_library` uses. It may take long too.
    fn library_version(&self, library: Component) -> Result<Option<String>>;
    /// For messages, such as "the driver at /usr/lib/libcuda.so.1".
    fn description(&self) -> String;
    fn path(&self) -> Option<PathBuf>;
    /// Found out without initialising the driver, and whatever `CUDA_VISIBLE_DEVICES` says.
    fn device_count(&self) -> u32;
    /// What it can add to the code that an entry point has just returned on this thread.
    fn explain(&self, entry_point: &str, code: u32) -> Option<String>;
    /// Whether the kernel fault that it has just returned leaves it unusable.
    fn is_fault_lasting(&self) -> bool {
        true
    }
    /// Whether a kernel fills memory faster than copies do.
    fn has_fast_kernels(&self) -> bool;
    /// Whether it reports a kernel's use of freed memory, which it can do only if it is told of every free.
    fn watches_memory(&self) -> bool {
        false
    }
    /// How many launches a stream can have waiting before the next one blocks.
    fn queue_depth(&self) -> u64;
}

/// How the host picks the driver.
pub struct Chooser {
    /// It is asked again after a failure, so that a program can mend the cause and go on.
    pub choose: fn() -> Result<Box<dyn Source>>,
    /// Says how to work with no GPU, after "or".
    pub alternative: &'static str,
}

static CHOOSER: OnceLock<Chooser> = OnceLock::new();
static LOADED: OnceLock<Box<dyn Source>> = OnceLock::new();
static FORKED: AtomicBool = AtomicBool::new(false);

pub(crate) fn choose_with(chooser: Chooser) {
    CHOOSER.get_or_init(|| chooser);
}

pub(crate) fn choose() -> Result<Box<dyn Source>> {
    (chooser().choose)()
}

fn chooser() -> &'static Chooser {
    CHOOSER.get().expect("set when the runtime is made")
}

pub(super) fn remedy() -> String {
    format!(
        "Install NVIDIA's driver (in a container, pass the GPU in), set SGC_CUDA_DRIVER to the path of its \
         libcuda.so.1, or {}",
        chooser().alternative
    )
}

/// The driver that has filled the table, if one has.
pub fn loaded() -> Option<&'static dyn Source> {
    LOADED.get().map(Box::as_ref)
}

/// Fills the table, if that has not been done.
pub fn load() -> Result<&'static dyn Source> {
    check_not_forked()?;
    if let Some(source) = loaded() {
        return Ok(source);
    }
    let chosen = choose()?;
    let source = LOADED.get_or_init(|| chosen).as_ref();
    table::resolve(api::SLOTS, |name| source.entry_point(name));
    Ok(source)
}

/// For a source whose entry points have changed.
pub fn reload() -> Result<()> {
    load().map(|source| table::resolve(api::SLOTS, |name| source.entry_point(name)))
}

pub(crate) fn dotted(version: i32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

/// From now on, a forked child finds the table empty, so it cannot reach the driver by any path.
pub(crate) fn guard_against_fork() {
    extern "C" fn in_child() {
        FORKED.store(true, Ordering::Relaxed);
        table::resolve(api::SLOTS, |_| None);
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: the handler only stores atomics, which is allowed between fork and exec.
    REGISTERED.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}

pub(crate) fn initialise() -> Result<()> {
    // SAFETY: no pointers are involved.
    unsafe { api::cuInit(0) }.to(format_args!("initialise {}", description())).map_err(|error| match error.code() {
        Some(code::STUB_LIBRARY) => installed::stub_error(&description()),
        Some(code::NO_DEVICE) => error.reword(|message| {
            let visible = std::env::var_os("CUDA_VISIBLE_DEVICES");
            let visible = visible.map_or("not set".into(), |value| format!("{value:?}"));
            format!(
                "{message}. Check that nvidia-smi lists a GPU and that CUDA_VISIBLE_DEVICES ({visible}) does not hide \
                 it, or {}",
                chooser().alternative
            )
        }),
        Some(code::NOT_INITIALIZED) => {
            error.reword(|message| format!("{message}. Did another library use CUDA before this process was forked?"))
        }
        _ => error,
    })
}

/// Whether this process was forked from one that had initialised the driver.
#[inline(always)]
pub fn is_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

#[inline(always)]
pub(crate) fn check_not_forked() -> Result<()> {
    if is_forked() { Err(Error::forked()) } else { Ok(()) }
}

pub(crate) fn description() -> String {
    loaded().map_or_else(|| "the driver".into(), Source::description)
}

pub fn driver_version() -> Result<i32> {
    load()?;
    // SAFETY: it writes one integer.
    output(|version| unsafe { api::cuDriverGetVersion(version) }).to("read the driver's version")
}

/// The major version that toolkit libraries should match, if a driver is loaded.
pub(crate) fn driver_major() -> Option<u32> {
    LOADED.get().and_then(|_| driver_version().ok()).map(|version| version as u32 / 1000)
}
