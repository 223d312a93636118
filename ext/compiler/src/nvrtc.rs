//! NVRTC itself: loading it, in a forked child too, and running it once.

use std::ffi::{CStr, CString, c_char, c_int};
use std::fs::File;
use std::os::fd::{FromRawFd, IntoRawFd};
use std::path::{Path, PathBuf};
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use cudarc::nvrtc::sys::nvrtcProgram;
use sgc_loader::Library;
use sgc_loader::table::{self, Failure};
use sgc_loader::toolkit::{self, Component, Found, NotFound};

use crate::CompileError;
use crate::api::Table;
use crate::arch::Arch;
use crate::flags::Flags;
use crate::unit::{Backend, Output, Unit, Verdict};

const INVALID_OPTION: u32 = 5;
const COMPILATION_ERROR: u32 = 6;

/// Which NVRTC compiles.
pub enum Choice {
    /// The process's own, from the driver's release if that is installed.
    Usual { driver_major: Option<u32> },
    /// This file, for an architecture that the usual one has dropped.
    Cuda12(PathBuf),
}

impl Choice {
    pub fn new(arch: &Arch, driver_major: Option<u32>) -> Self {
        let older = arch.needs_cuda_12().then(|| toolkit::locate_release(Component::Nvrtc, 12)).flatten();
        older.map_or(Self::Usual { driver_major }, Self::Cuda12)
    }

    /// The file that will probably be loaded. It loads nothing, where names tell.
    pub fn locate(&self) -> Result<PathBuf, NotFound> {
        match self {
            Self::Usual { driver_major } => {
                toolkit::locate(Component::Nvrtc, *driver_major).map_or_else(|| Ok(self.open()?.path), Ok)
            }
            Self::Cuda12(path) => Ok(path.clone()),
        }
    }

    fn open(&self) -> Result<Found, NotFound> {
        match self {
            Self::Usual { driver_major } => toolkit::open(Component::Nvrtc, *driver_major),
            Self::Cuda12(_) => toolkit::open_release(Component::Nvrtc, 12),
        }
    }

    fn table(&self) -> Table {
        match self {
            Self::Usual { .. } => Table::Usual,
            Self::Cuda12(_) => Table::Cuda12,
        }
    }
}

/// One process's use of the library. A forked child makes its own, so it never waits for its parent's lock.
struct Process {
    id: u32,
    users: AtomicUsize,
    /// It was forked while a thread was inside NVRTC, whose own locks then stay held for ever.
    inherited_busy: bool,
    /// For each table, the library's path once it is filled.
    loaded: Mutex<[Option<PathBuf>; 2]>,
}

impl Process {
    fn current() -> &'static Self {
        static CURRENT: AtomicPtr<Process> = AtomicPtr::new(ptr::null_mut());
        let id = std::process::id();
        loop {
            let address = CURRENT.load(Ordering::SeqCst);
            // SAFETY: it holds null or a leaked box.
            let inherited_busy = match unsafe { address.as_ref() } {
                Some(process) if process.id == id => return process,
                Some(parent) => parent.inherited_busy || parent.users.load(Ordering::SeqCst) > 0,
                None => false,
            };
            let fresh = Box::new(Self { id, users: AtomicUsize::new(0), inherited_busy, loaded: Mutex::default() });
            let _ = CURRENT.compare_exchange(address, Box::into_raw(fresh), Ordering::SeqCst, Ordering::SeqCst);
        }
    }

    fn fill_table(&self, choice: &Choice) -> Result<PathBuf, CompileError> {
        let mut paths = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        let loaded = &mut paths[choice.table() as usize];
        if let Some(path) = &*loaded {
            return Ok(path.clone());
        }
        let mut found = choice.open()?;
        if self.inherited_busy {
            found.library = open_copy(&found.path).map_err(|reason| {
                broken(format!("this process was forked during a compile, and cannot load NVRTC afresh: {reason}"))
            })?;
        }
        table::resolve(choice.table().slots(), |name| found.library.symbol(name));
        Ok(loaded.insert(found.path).clone())
    }
}

/// The loader gives a copy of the file fresh state, and so fresh locks.
fn open_copy(path: &Path) -> Result<Library, String> {
    let copy = || {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"libnvrtc".as_ptr(), libc::MFD_CLOEXEC) };
        if descriptor < 0 {
            return Err(std::io::Error::last_os_error());
        }
        // SAFETY: nothing else owns the new descriptor.
        let mut copy = unsafe { File::from_raw_fd(descriptor) };
        std::io::copy(&mut File::open(path)?, &mut copy)?;
        // It stays open: the loader would take a later copy with the same number for this one.
        Ok(copy.into_raw_fd())
    };
    Library::open(format!("/proc/self/fd/{}", copy().map_err(|error| error.to_string())?).as_ref())
}

/// The loaded compiler. It counts as in use until it is dropped.
pub struct Nvrtc {
    process: &'static Process,
    api: Table,
    path: PathBuf,
    pub version: (c_int, c_int),
}

impl Nvrtc {
    pub fn load(choice: Choice) -> Result<Self, CompileError> {
        let process = Process::current();
        process.users.fetch_add(1, Ordering::SeqCst);
        let mut nvrtc = Self { process, api: choice.table(), path: PathBuf::new(), version: (0, 0) };
        nvrtc.path = process.fill_table(&choice)?;
        // SAFETY: both point to integers.
        unsafe { nvrtc.api.nvrtcVersion(&mut nvrtc.version.0, &mut nvrtc.version.1) }?;
        Ok(nvrtc)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Backend for Nvrtc {
    fn title(&self) -> String {
        format!("NVRTC {}.{}", self.version.0, self.version.1)
    }

    fn supported_archs(&self) -> Result<Vec<u32>, CompileError> {
        let mut count = 0;
        // SAFETY: it points to an integer.
        unsafe { self.api.nvrtcGetNumSupportedArchs(&mut count) }?;
        let mut archs = vec![0; count.unsigned_abs() as usize];
        // SAFETY: there is room for the count that NVRTC gave.
        unsafe { self.api.nvrtcGetSupportedArchs(archs.as_mut_ptr()) }?;
        Ok(archs.into_iter().map(c_int::unsigned_abs).collect())
    }

    fn own_flags(&self, callers: &Flags) -> Vec<Vec<u8>> {
        let mut flags = Vec::new();
        // Else NVRTC raises the stack limit of the whole process, which does nothing for this thread.
        if !callers.has("modify-stack-limit") {
            flags.push("--modify-stack-limit=false".into());
        }
        // Else NVRTC initialises the driver to reach its cache, and a child forked later cannot use CUDA.
        if self.version >= (12, 9) && !callers.has("no-cache") {
            flags.push("--no-cache".into());
        }
        flags
    }

    fn run(&self, unit: &Unit) -> Result<Output, CompileError> {
        let names = Strings::new(unit.headers.iter().map(|(name, _)| name))?;
        let texts = Strings::new(unit.headers.iter().map(|(_, text)| text))?;
        let shortcuts = [("--disable-warnings", true), ("--fdevice-syntax-only", self.version >= (12, 8))];
        let shortcuts =
            shortcuts.iter().filter(|(_, exists)| unit.symbols_only && *exists).map(|(it, _)| it.as_bytes());
        let (flags, expressions) =
            (Strings::new(unit.flags.iter().map(Vec::as_slice).chain(shortcuts))?, Strings::new(&unit.expressions)?);
        let (source, path) = (c_string(&unit.source)?, c_string(&unit.path)?);
        let mut program = Program { handle: ptr::null_mut(), api: self.api };
        // SAFETY: all are C strings, or arrays of them with their counts, and outlive the program.
        let status = unsafe {
            let (texts, count, names) = (texts.pointers.as_ptr(), names.count, names.pointers.as_ptr());
            self.api.nvrtcCreateProgram(&mut program.handle, source.as_ptr(), path.as_ptr(), count, texts, names)?;
            for &expression in &expressions.pointers {
                self.api.nvrtcAddNameExpression(program.handle, expression)?;
            }
            self.api.nvrtcCompileProgram(program.handle, flags.count, flags.pointers.as_ptr())
        };
        let log = program.text(Table::nvrtcGetProgramLogSize, Table::nvrtcGetProgramLog)?;
        let log = String::from_utf8_lossy(&log).into_owned();
        let verdict = match status {
            Ok(()) => Verdict::Compiled,
            Err(Failure { status: Some(INVALID_OPTION), .. }) => Verdict::BadFlag,
            Err(Failure { status: Some(COMPILATION_ERROR), .. }) => Verdict::BadSource,
            Err(failure) => {
                let message = format!("{}\n{log}", CompileError::from(failure)).trim_end().into();
                return Err(CompileError::Failed { message, log });
            }
        };
        let mut output = Output::new(verdict, log);
        if verdict == Verdict::Compiled {
            output.ptx = program.text(Table::nvrtcGetPTXSize, Table::nvrtcGetPTX)?;
            output.cubin = program.bytes(Table::nvrtcGetCUBINSize, Table::nvrtcGetCUBIN)?;
            output.symbols = expressions.owned.iter().map(|expression| program.symbol(expression)).collect();
        }
        Ok(output)
    }
}

impl Drop for Nvrtc {
    fn drop(&mut self) {
        self.process.users.fetch_sub(1, Ordering::SeqCst);
    }
}

struct Program {
    handle: nvrtcProgram,
    api: Table,
}

type Getter<T> = unsafe fn(Table, nvrtcProgram, *mut T) -> Result<(), Failure>;

impl Program {
    fn bytes(&self, get_size: Getter<usize>, get: Getter<c_char>) -> Result<Vec<u8>, Failure> {
        let mut size = 0;
        // SAFETY: the program is live.
        unsafe { get_size(self.api, self.handle, &mut size) }?;
        let mut bytes = vec![0u8; size];
        if size > 0 {
            // SAFETY: there is room for the size that NVRTC gave.
            unsafe { get(self.api, self.handle, bytes.as_mut_ptr().cast()) }?;
        }
        Ok(bytes)
    }

    /// A log can have NULs between the stages' parts.
    fn text(&self, get_size: Getter<usize>, get: Getter<c_char>) -> Result<Vec<u8>, Failure> {
        let mut text = self.bytes(get_size, get)?;
        text.retain(|&byte| byte != 0);
        Ok(text)
    }

    fn symbol(&self, expression: &CStr) -> Option<String> {
        let mut name = ptr::null();
        // SAFETY: the program is live, and owns the C string that it hands out.
        unsafe {
            self.api.nvrtcGetLoweredName(self.handle, expression.as_ptr(), &mut name).ok()?;
            (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned())
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the program is live, and is not used again.
            let _ = unsafe { self.api.nvrtcDestroyProgram(&mut self.handle) };
        }
    }
}

/// An array of C strings.
struct Strings {
    owned: Vec<CString>,
    pointers: Vec<*const c_char>,
    count: c_int,
}

impl Strings {
    fn new(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Self, CompileError> {
        let owned = texts.into_iter().map(|text| c_string(text.as_ref())).collect::<Result<Vec<_>, _>>()?;
        let count = owned.len().try_into().map_err(|_| CompileError::Invalid("too many arguments".into()))?;
        Ok(Self { pointers: owned.iter().map(|text| text.as_ptr()).collect(), owned, count })
    }
}

fn c_string(bytes: &[u8]) -> Result<CString, CompileError> {
    CString::new(bytes).map_err(|_| CompileError::Invalid(format!("\"{}\" has a NUL byte", bytes.escape_ascii())))
}

fn broken(message: String) -> CompileError {
    CompileError::Failed { message, log: String::new() }
}

impl From<Failure> for CompileError {
    fn from(Failure { entry_point, status }: Failure) -> Self {
        broken(match status {
            None => format!("this NVRTC lacks {entry_point}: NVRTC 12 or later is needed"),
            Some(1) => format!("{entry_point} ran out of memory"),
            Some(7) => format!("{entry_point} failed in libnvrtc-builtins, which must lie beside libnvrtc"),
            Some(status) => format!("{entry_point} failed with status {status}"),
        })
    }
}
