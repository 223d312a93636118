//! Chooses the driver, fills the table from it, and empties the table in a forked child.

mod presence;
pub mod simulation;

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, OnceLock};

pub use presence::available;
use sgc_loader::toolkit::{self, Component};
use sgc_loader::{Library, table};

use crate::error::{Attempt, fail, output};
use crate::{Error, Result, api, code};

const VARIABLE: &str = "SGC_CUDA_DRIVER";
/// Never plain `libcuda.so`: under that name the toolkit's stub may come first.
const SEARCHED: [&str; 2] = ["libcuda.so.1", "/usr/lib/wsl/lib/libcuda.so.1"];
const OLDEST_DRIVER: i32 = 12_000;
const REMEDY: &str = "Install NVIDIA's driver (in a container, pass the GPU in), set SGC_CUDA_DRIVER to the path of \
                      its libcuda.so.1, or set SGC_CUDA_DRIVER=simulated to work without a GPU";

static LOADED: OnceLock<Source> = OnceLock::new();
static FORKED: AtomicBool = AtomicBool::new(false);

#[derive(Clone)]
enum Source {
    Simulator,
    File(Library, PathBuf),
}

impl Source {
    fn find() -> Result<Self> {
        let candidates = match chosen() {
            Some(choice) if choice == "simulated" => {
                sgc_simulator::check_environment().map_err(|message| Error::driver(code::INVALID_VALUE, message))?;
                return Ok(Self::Simulator);
            }
            Some(path) => vec![path],
            None => SEARCHED.map(OsString::from).to_vec(),
        };
        let mut tried = String::new();
        for candidate in &candidates {
            match Self::open(candidate) {
                Ok(source) => return source.checked(),
                Err(reason) => {
                    // The loader's message may start with the name too.
                    let name = format!("{}: ", candidate.display());
                    tried += &format!("\n  {name}{}", reason.trim_start_matches(&name));
                }
            }
        }
        fail!(LibraryNotFound, "no CUDA driver was found. Tried:{tried}\n{REMEDY}")
    }

    fn open(name: &OsStr) -> Result<Self, String> {
        let library = Library::open(name)?;
        let path = library.path_of("cuDriverGetVersion").ok_or("it is no CUDA driver: it has no cuDriverGetVersion")?;
        Ok(Self::File(library, path))
    }

    fn checked(self) -> Result<Self> {
        let Some(address) = self.entry_point("cuDriverGetVersion") else { return Ok(self) };
        let mut version = 0;
        // SAFETY: this is the signature of cuDriverGetVersion, which needs no initialisation.
        let status = unsafe {
            std::mem::transmute::<*const std::ffi::c_void, unsafe extern "C" fn(*mut i32) -> u32>(address)(&mut version)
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

    fn entry_point(&self, name: &str) -> Option<*const std::ffi::c_void> {
        match self {
            Self::Simulator => sgc_simulator::entry_point(name),
            Self::File(library, _) => library.symbol(name),
        }
    }

    fn description(&self) -> String {
        match self {
            Self::Simulator => "the simulated driver".into(),
            Self::File(_, path) => format!("the driver at {}", path.display()),
        }
    }

    fn fill_table(&self) {
        table::resolve(api::SLOTS, |name| self.entry_point(name));
    }
}

fn chosen() -> Option<OsString> {
    std::env::var_os(VARIABLE).filter(|value| !value.is_empty())
}

fn dotted(version: i32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

fn stub_error(driver: &str) -> Error {
    Error::driver(
        code::STUB_LIBRARY,
        format!("{driver} is the CUDA toolkit's stub library, which only links. {REMEDY}"),
    )
}

/// Fills the table. A failure is not remembered, so that a program can mend the cause and go on.
pub(crate) fn load() -> Result<()> {
    check_not_forked()?;
    if LOADED.get().is_none() {
        let source = Source::find()?;
        LOADED.get_or_init(|| source).fill_table();
    }
    Ok(())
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
        Some(code::STUB_LIBRARY) => stub_error(&description()),
        Some(code::NO_DEVICE) => error.reword(|message| {
            let visible = std::env::var_os("CUDA_VISIBLE_DEVICES");
            let visible = visible.map_or("not set".into(), |value| format!("{value:?}"));
            format!(
                "{message}. Check that nvidia-smi lists a GPU and that CUDA_VISIBLE_DEVICES ({visible}) does not hide \
                 it, or set SGC_CUDA_DRIVER=simulated to work without one"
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

pub fn is_simulated() -> bool {
    match LOADED.get() {
        Some(source) => matches!(source, Source::Simulator),
        None => chosen().is_some_and(|choice| choice == "simulated"),
    }
}

/// Adds the reason to the simulated driver's refusal of a launch.
#[cold]
pub(crate) fn explain_no_kernels(error: Error) -> Error {
    if error.code() != Some(code::NOT_SUPPORTED) || !is_simulated() {
        return error;
    }
    error.reword(|message| format!("{message}. The simulated driver runs no kernels; CUSimulator.record accepts them"))
}

pub(crate) fn description() -> String {
    LOADED.get().map_or_else(|| "the driver".into(), Source::description)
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

/// A library's version, and its path unless it is the simulator.
pub type Installed = Option<(String, Option<PathBuf>)>;

/// The driver and each toolkit library, by name.
pub fn libraries(runtime: &crate::Runtime) -> Result<Vec<(&'static str, Installed)>> {
    let driver = driver_version().ok().map(|version| {
        (dotted(version), if let Some(Source::File(_, path)) = LOADED.get() { Some(path.clone()) } else { None })
    });
    let major = driver_major();
    runtime.run(move || {
        let components = [
            ("runtime", Component::Runtime),
            ("nvrtc", Component::Nvrtc),
            ("cublas", Component::Blas),
            ("cusparse", Component::Sparse),
            ("magma", Component::Magma),
        ];
        let installed = |component| {
            let found = toolkit::open(component, major).ok()?;
            Some((toolkit::version(component, &found)?, Some(found.path)))
        };
        Ok([("driver", driver)].into_iter().chain(components.map(|(name, which)| (name, installed(which)))).collect())
    })
}
