//! Picks what fills the driver's tables: NVIDIA's driver, or the simulated one.

use std::ffi::{OsString, c_void};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use sgc_driver::{Chooser, Error, InstalledDriver, Result, Source, code};
use sgc_loader::table::{self, Slot};
use sgc_loader::toolkit::Component;
use sgc_simulator::control;

pub const CHOOSER: Chooser = Chooser { choose, alternative: "set SGC_CUDA_DRIVER=simulated to work without a GPU" };

/// A simulated stream takes any amount of work, so that a spec can queue all it likes behind a hold.
pub static SIMULATED_QUEUE_DEPTH: AtomicU64 = AtomicU64::new(u64::MAX);

/// The gem's own specs turn it off, to have memory reused as it is on a GPU.
pub static SIMULATOR_WATCHES_MEMORY: AtomicBool = AtomicBool::new(true);

fn setting() -> Option<OsString> {
    std::env::var_os("SGC_CUDA_DRIVER").filter(|value| !value.is_empty())
}

fn wants_simulator() -> bool {
    setting().is_some_and(|choice| choice == "simulated")
}

fn choose() -> Result<Box<dyn Source>> {
    if !wants_simulator() {
        return Ok(Box::new(InstalledDriver::find(setting().as_deref())?));
    }
    sgc_simulator::check_environment().map_err(|message| Error::driver(code::INVALID_VALUE, message))?;
    Ok(Box::new(Simulated))
}

pub fn is_simulated() -> bool {
    sgc_driver::loaded().map_or_else(wants_simulator, |loaded| loaded.path().is_none())
}

/// For a kernel's fault that is about to be raised. Tells whether the driver is usable from here on.
pub fn clear_fault(code: u32) -> bool {
    let is_passing = is_simulated() && !control::is_unusable();
    if is_passing {
        control::acknowledge_fault(code);
    }
    is_passing
}

/// The simulated driver names a kernel's bugs by line, for which NVRTC must note the lines.
pub fn with_line_information(mut options: Vec<String>) -> Vec<String> {
    let gives_lines = |option: &String| {
        ["lineinfo", "generate-line-info", "G", "device-debug"].contains(&option.trim().trim_start_matches('-'))
    };
    if is_simulated() && !options.iter().any(gives_lines) {
        options.insert(0, "--generate-line-info".into());
    }
    options
}

struct Simulated;

impl Source for Simulated {
    fn entry_point(&self, name: &str) -> Option<*const c_void> {
        sgc_simulator::entry_point(name)
    }

    fn fill_library(&self, _: Component, slots: &[&Slot]) -> Result<()> {
        table::resolve(slots, sgc_simulator::library_entry_point);
        Ok(())
    }

    fn library_version(&self, library: Component) -> Result<Option<String>> {
        Ok(match library {
            Component::Blas => Some(sgc_simulator::BLAS_VERSION.into()),
            Component::Fft => Some(sgc_simulator::FFT_VERSION.into()),
            Component::Sparse => Some(sgc_simulator::SPARSE_VERSION.into()),
            _ => None,
        })
    }

    fn description(&self) -> String {
        "the simulated driver".into()
    }

    fn path(&self) -> Option<PathBuf> {
        None
    }

    fn device_count(&self) -> u32 {
        std::env::var("SGC_CUDA_SIMULATED_DEVICES").ok().and_then(|count| count.trim().parse().ok()).unwrap_or(2)
    }

    fn explain(&self, entry_point: &str, code: u32) -> Option<String> {
        match (entry_point, code) {
            ("cuModuleLoadDataEx", code::NO_BINARY_FOR_GPU) => Some("The simulated driver loads PTX alone".into()),
            _ => control::explain(code),
        }
    }

    fn is_fault_lasting(&self) -> bool {
        control::is_unusable()
    }

    fn has_fast_kernels(&self) -> bool {
        false
    }

    fn watches_memory(&self) -> bool {
        SIMULATOR_WATCHES_MEMORY.load(Ordering::Relaxed)
    }

    fn queue_depth(&self) -> u64 {
        SIMULATED_QUEUE_DEPTH.load(Ordering::Relaxed)
    }
}
