//! Picks what fills the driver's tables: NVIDIA's driver, or the simulated one.

use std::ffi::{OsString, c_void};
use std::path::PathBuf;

use sgc_driver::{Chooser, Error, InstalledDriver, Result, Source, code};
use sgc_loader::table::{self, Slot};
use sgc_loader::toolkit::Component;

pub const CHOOSER: Chooser = Chooser { choose, alternative: "set SGC_CUDA_DRIVER=simulated to work without a GPU" };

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
    sgc_driver::source().map_or_else(wants_simulator, |loaded| loaded.path().is_none())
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
        let more = match (entry_point, code) {
            ("cuLaunchKernel" | "cuLaunchKernelEx" | "cuGraphLaunch", code::NOT_SUPPORTED) => {
                "The simulated driver runs no kernels; CUSimulator.record accepts them"
            }
            ("cuModuleLoadDataEx", code::NO_BINARY_FOR_GPU) => "The simulated driver loads PTX alone",
            _ => return None,
        };
        Some(more.into())
    }

    fn has_fast_kernels(&self) -> bool {
        false
    }
}
