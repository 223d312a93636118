//! NVIDIA's driver, as a file on this machine.

use std::ffi::{OsStr, c_void};
use std::path::{Path, PathBuf};

use sgc_loader::Library;
use sgc_loader::table::{self, Slot};
use sgc_loader::toolkit::{self, Component};

use super::source::{self, Source, dotted};
use crate::error::fail;
use crate::{Error, Kind, Result, code};

/// Never plain `libcuda.so`: under that name the toolkit's stub may come first.
const SEARCHED: [&str; 2] = ["libcuda.so.1", "/usr/lib/wsl/lib/libcuda.so.1"];
const OLDEST_DRIVER: i32 = 12_000;
/// The driver takes 1,021. The rest is for streams that come to share the queue.
const QUEUE_DEPTH: u64 = 1008;

pub struct InstalledDriver {
    library: Library,
    path: PathBuf,
}

impl InstalledDriver {
    /// Opens this file, or else looks in the usual places.
    pub fn find(file: Option<&OsStr>) -> Result<Self> {
        let mut tried = String::new();
        for candidate in file.map_or_else(|| SEARCHED.map(OsStr::new).to_vec(), |file| vec![file]) {
            match Self::open(candidate) {
                Ok(driver) => return driver.checked(),
                Err(reason) => {
                    // The loader's message may start with the name too.
                    let name = format!("{}: ", candidate.display());
                    tried += &format!("\n  {name}{}", reason.trim_start_matches(&name));
                }
            }
        }
        fail!(LibraryNotFound, "no CUDA driver was found. Tried:{tried}\n{}", source::remedy())
    }

    fn open(name: &OsStr) -> Result<Self, String> {
        let library = Library::open(name)?;
        let path = library.path_of("cuDriverGetVersion").ok_or("it is no CUDA driver: it has no cuDriverGetVersion")?;
        Ok(Self { library, path })
    }

    fn checked(self) -> Result<Self> {
        let Some(address) = self.entry_point("cuDriverGetVersion") else { return Ok(self) };
        let mut version = 0;
        // SAFETY: this is the signature of cuDriverGetVersion, which needs no initialisation.
        let status = unsafe {
            std::mem::transmute::<*const c_void, unsafe extern "C" fn(*mut i32) -> u32>(address)(&mut version)
        };
        if status == code::STUB_LIBRARY {
            return Err(stub_error(&self.description()));
        }
        if status == 0 && version < OLDEST_DRIVER {
            let (driver, version) = (self.description(), dotted(version));
            fail!(code::NOT_SUPPORTED, "{driver} is for CUDA {version}; install one for CUDA 12.0 or later");
        }
        Ok(self)
    }
}

impl Source for InstalledDriver {
    fn entry_point(&self, name: &str) -> Option<*const c_void> {
        self.library.symbol(name)
    }

    fn fill_library(&self, library: Component, slots: &[&Slot]) -> Result<()> {
        let found = open_toolkit(library)?;
        table::resolve(slots, |name| found.library.symbol(name));
        Ok(())
    }

    fn library_version(&self, library: Component) -> Result<Option<String>> {
        Ok(toolkit::version(library, &open_toolkit(library)?))
    }

    fn description(&self) -> String {
        format!("the driver at {}", self.path.display())
    }

    fn path(&self) -> Option<PathBuf> {
        Some(self.path.clone())
    }

    fn device_count(&self) -> u32 {
        count_with_nvml().unwrap_or_else(count_device_files)
    }

    fn explain(&self, _: &str, _: u32) -> Option<String> {
        None
    }

    fn has_fast_kernels(&self) -> bool {
        true
    }

    fn queue_depth(&self) -> u64 {
        QUEUE_DEPTH
    }
}

fn open_toolkit(library: Component) -> Result<toolkit::Found> {
    toolkit::open(library, source::driver_major()).map_err(|error| Error::new(Kind::LibraryNotFound, error.to_string()))
}

pub(super) fn stub_error(driver: &str) -> Error {
    let message = format!("{driver} is the CUDA toolkit's stub library, which only links. {}", source::remedy());
    Error::driver(code::STUB_LIBRARY, message)
}

fn count_with_nvml() -> Option<u32> {
    type Plain = unsafe extern "C" fn() -> u32;
    type Count = unsafe extern "C" fn(*mut u32) -> u32;
    let nvml = Library::open("libnvidia-ml.so.1".as_ref()).ok()?;
    let mut count = 0;
    // SAFETY: these are the signatures in nvml.h, and NVML counts its own initialisations.
    unsafe {
        let start = std::mem::transmute::<*const c_void, Plain>(nvml.symbol("nvmlInit_v2")?);
        let stop = std::mem::transmute::<*const c_void, Plain>(nvml.symbol("nvmlShutdown")?);
        let read = std::mem::transmute::<*const c_void, Count>(nvml.symbol("nvmlDeviceGetCount_v2")?);
        if start() == 0 {
            read(&mut count);
            stop();
        }
    }
    Some(count)
}

fn count_device_files() -> u32 {
    let files = (0..64).map(|index| format!("/dev/nvidia{index}")).chain(["/dev/dxg".into()]);
    files.filter(|file| Path::new(file).exists()).count() as u32
}
