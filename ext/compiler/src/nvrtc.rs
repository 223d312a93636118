//! NVRTC itself: loading it, and running it once.

use std::ffi::{CStr, c_char, c_int};
use std::path::{Path, PathBuf};
use std::ptr;

use cudarc::nvrtc::sys::nvrtcProgram;
use sgc_loader::Library;
use sgc_loader::table::{self, Failure};
use sgc_loader::toolkit::{self, Component, Found, NotFound};

use crate::CompileError;
use crate::api::Table;
use crate::arch::Arch;
use crate::flags::Flags;
use crate::process::{Tool, Use};
use crate::strings::{Strings, c_string};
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

    fn table(&self) -> (Table, Tool) {
        match self {
            Self::Usual { .. } => (Table::Usual, Tool::Nvrtc),
            Self::Cuda12(_) => (Table::Cuda12, Tool::Nvrtc12),
        }
    }
}

/// The loaded compiler. It counts as in use until it is dropped.
pub struct Nvrtc {
    _use: Use,
    api: Table,
    path: PathBuf,
    pub version: (c_int, c_int),
}

impl Nvrtc {
    pub fn load(choice: Choice) -> Result<Self, CompileError> {
        let (in_use, (api, tool)) = (Use::begin(), choice.table());
        let fill_table = |library: &Library| table::resolve(api.slots(), |name| library.symbol(name));
        let path = in_use.library(tool, || choice.open(), fill_table)?.path;
        let mut nvrtc = Self { _use: in_use, api, path, version: (0, 0) };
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
            output.lto_ir = program.bytes(Table::nvrtcGetLTOIRSize, Table::nvrtcGetLTOIR)?;
            output.symbols = expressions.owned.iter().map(|expression| program.symbol(expression)).collect();
        }
        Ok(output)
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

impl From<Failure> for CompileError {
    fn from(Failure { entry_point, status }: Failure) -> Self {
        Self::broken(match status {
            None => format!("this NVRTC lacks {entry_point}: NVRTC 12 or later is needed"),
            Some(1) => format!("{entry_point} ran out of memory"),
            Some(7) => format!("{entry_point} failed in libnvrtc-builtins, which must lie beside libnvrtc"),
            Some(status) => format!("{entry_point} failed with status {status}"),
        })
    }
}
