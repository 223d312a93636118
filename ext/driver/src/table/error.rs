//! Errors that say what was attempted and what the driver answered.

use std::any::Any;
use std::ffi::CStr;
use std::fmt::Display;
use std::sync::atomic::{AtomicBool, Ordering};

use sgc_element::Misfit;
use sgc_loader::table::Failure;

use crate::{api, source};

static FAULTED: AtomicBool = AtomicBool::new(false);

/// Whether this process can still use CUDA.
pub fn is_healthy() -> bool {
    !FAULTED.load(Ordering::Relaxed) && !source::is_forked()
}

/// The driver's result codes that the gem tests for or raises by itself.
pub mod code {
    pub const INVALID_VALUE: u32 = 1;
    pub const OUT_OF_MEMORY: u32 = 2;
    pub const NOT_INITIALIZED: u32 = 3;
    pub const PROFILER_DISABLED: u32 = 5;
    pub const PROFILER_ALREADY_STARTED: u32 = 7;
    pub const STUB_LIBRARY: u32 = 34;
    pub const NO_DEVICE: u32 = 100;
    pub const INVALID_DEVICE: u32 = 101;
    pub const INVALID_IMAGE: u32 = 200;
    pub const INVALID_CONTEXT: u32 = 201;
    pub const NO_BINARY_FOR_GPU: u32 = 209;
    pub const PEER_ACCESS_UNSUPPORTED: u32 = 217;
    pub const INVALID_PTX: u32 = 218;
    pub const UNSUPPORTED_PTX_VERSION: u32 = 222;
    pub const OPERATING_SYSTEM: u32 = 304;
    pub const INVALID_HANDLE: u32 = 400;
    pub const NOT_FOUND: u32 = 500;
    pub const NOT_READY: u32 = 600;
    pub const LAUNCH_OUT_OF_RESOURCES: u32 = 701;
    pub const PEER_ACCESS_ALREADY_ENABLED: u32 = 704;
    pub const PEER_ACCESS_NOT_ENABLED: u32 = 705;
    pub const CONTEXT_IS_DESTROYED: u32 = 709;
    pub const COOPERATIVE_LAUNCH_TOO_LARGE: u32 = 720;
    pub const NOT_PERMITTED: u32 = 800;
    pub const NOT_SUPPORTED: u32 = 801;
    pub const STREAM_CAPTURE_UNSUPPORTED: u32 = 900;
    pub const STREAM_CAPTURE_INVALIDATED: u32 = 901;
    pub const STREAM_CAPTURE_MERGE: u32 = 902;
    pub const STREAM_CAPTURE_UNJOINED: u32 = 904;
    pub const CAPTURED_EVENT: u32 = 907;
    pub const INVALID_CLUSTER_SIZE: u32 = 912;
    pub const INVALID_RESOURCE_CONFIGURATION: u32 = 915;
    pub const UNKNOWN: u32 = 999;

    /// After these, `cuda.h` says that the process must restart before it can use CUDA again.
    pub fn is_fault(code: u32) -> bool {
        matches!(code, 214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 810)
    }
}

#[derive(Debug)]
pub enum Kind {
    /// A driver result code, from the driver or from a check made in its place.
    Driver(u32),
    Type,
    Argument,
    Range,
    Index,
    Timeout,
    Fork,
    LibraryNotFound,
    /// Another rank is dead, absent or out of step.
    Communication,
    /// A file is not what it should be.
    FileFormat,
    /// Reading or writing failed, with the system's number if the failure was the system's.
    Io(Option<i32>),
    /// A compiler refused the source or the PTX.
    Compile {
        code: Option<u32>,
        log: String,
    },
    /// The host ended a wait, and gets its own reason back.
    Interrupted(Box<dyn Any + Send>),
}

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.1)]
pub struct Error(Box<(Kind, String)>);

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<std::io::Error> for Error {
    #[cold]
    fn from(error: std::io::Error) -> Self {
        Self::new(Kind::Io(error.raw_os_error()), error.to_string())
    }
}

impl Error {
    #[cold]
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self(Box::new((kind, message.into())))
    }

    #[cold]
    pub fn driver(code: u32, message: impl Into<String>) -> Self {
        Self::new(Kind::Driver(code), message)
    }

    pub fn kind(&self) -> &Kind {
        &self.0.0
    }

    pub fn code(&self) -> Option<u32> {
        if let Kind::Driver(code) = self.0.0 { Some(code) } else { None }
    }

    pub fn into_parts(self) -> (Kind, String) {
        *self.0
    }

    /// Rewrites the message and keeps the kind.
    #[cold]
    pub fn reword(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        self.0.1 = reword(&self.0.1);
        self
    }

    /// Names the version of CUDA that a feature came with, if the driver has said that it lacks it.
    #[cold]
    pub(crate) fn needing(self, feature: &str, version: &str) -> Self {
        match self.code() {
            Some(code::NOT_SUPPORTED) => self.reword(|it| format!("{it}. {feature} need CUDA {version} or later")),
            _ => self,
        }
    }

    #[cold]
    pub(crate) fn forked() -> Self {
        Self::new(Kind::Fork, "CUDA cannot be used in a process forked after the driver was initialised")
    }

    #[cold]
    pub(crate) fn from_failure(failure: Failure, attempt: &dyn Display) -> Self {
        let entry_point = failure.entry_point;
        let Some(code) = failure.status else {
            if source::is_forked() {
                return Self::forked();
            }
            let driver = source::description();
            let message = format!("could not {attempt}: {driver} has no {entry_point}; install a newer NVIDIA driver");
            return Self::driver(code::NOT_SUPPORTED, message);
        };
        let (source, more) = (source::loaded(), source::loaded().and_then(|it| it.explain(entry_point, code)));
        if code::is_fault(code) {
            if source.is_none_or(|it| it.is_fault_lasting()) {
                FAULTED.store(true, Ordering::Relaxed);
            } else if let Some(more) = more {
                return Self::driver(code, more);
            }
        }
        let name = describe(code, api::cuGetErrorName).unwrap_or_else(|| "an unknown error".into());
        let text = describe(code, api::cuGetErrorString).map(|text| format!(": {text}")).unwrap_or_default();
        let more = more.map(|more| format!(". {more}")).unwrap_or_default();
        Self::driver(code, format!("could not {attempt}: {entry_point} returned {name} ({code}){text}{more}"))
    }
}

impl From<Misfit> for Error {
    #[cold]
    fn from(misfit: Misfit) -> Self {
        match misfit {
            Misfit::Type(message) => Self::new(Kind::Type, message),
            Misfit::Range(message) => Self::new(Kind::Range, message),
        }
    }
}

/// `code_for` gives the driver's nearest code for one of the library's statuses.
#[cold]
pub(crate) fn library_error(name: &str, Failure { entry_point, status }: Failure, code_for: fn(u32) -> u32) -> Error {
    match status {
        Some(status) => Error::driver(code_for(status), format!("{entry_point} failed with {name} status {status}")),
        None => Error::driver(code::NOT_SUPPORTED, format!("this {name} has no {entry_point}; install a newer one")),
    }
}

fn describe(code: u32, lookup: unsafe fn(u32, *mut *const std::ffi::c_char) -> Result<(), Failure>) -> Option<String> {
    // SAFETY: both look-ups write one pointer.
    let text = output(|text| unsafe { lookup(code, text) }).ok().filter(|text| !text.is_null())?;
    // SAFETY: the driver's error texts are static C strings.
    Some(unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// Keeps the building of a message out of its caller, which then stays small enough to inline.
#[cold]
#[inline(never)]
pub(crate) fn out_of_line(build: impl FnOnce() -> Error) -> Error {
    build()
}

/// Returns early with an error of the given kind or driver code.
macro_rules! fail {
    (code::$code:ident, $($message:tt)+) => {
        return Err($crate::error::out_of_line(|| $crate::Error::driver($crate::code::$code, format!($($message)+))))
    };
    ($kind:ident, $($message:tt)+) => {
        return Err($crate::error::out_of_line(|| $crate::Error::new($crate::Kind::$kind, format!($($message)+))))
    };
}
pub(crate) use fail;

/// Text that costs nothing until it is shown. Even `format_args!` is measurable in a launch.
pub(crate) struct Lazy<F: Fn() -> String>(pub F);

impl<F: Fn() -> String> Display for Lazy<F> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0())
    }
}

pub(crate) trait Attempt<T> {
    /// Names what the call was for, completing "could not ...".
    fn to(self, attempt: impl Display) -> Result<T>;
}

impl<T> Attempt<T> for Result<T, Failure> {
    #[inline(always)]
    fn to(self, attempt: impl Display) -> Result<T> {
        self.map_err(|failure| Error::from_failure(failure, &attempt))
    }
}

/// An integer, a pointer or a plain struct, for which all zero bytes are a value.
pub(crate) trait Plain: Sized {}
impl Plain for i32 {}
impl Plain for u32 {}
impl Plain for u64 {}
impl Plain for usize {}
impl Plain for f32 {}
impl<T> Plain for *mut T {}
impl<T> Plain for *const T {}
impl<const N: usize> Plain for [u8; N] {}
impl<const N: usize> Plain for [u32; N] {}

/// Calls an entry point that answers through a pointer.
#[inline(always)]
pub(crate) fn output<T: Plain>(call: impl FnOnce(*mut T) -> Result<(), Failure>) -> Result<T, Failure> {
    // SAFETY: zero is a value of every `Plain` type.
    let mut value = unsafe { std::mem::zeroed() };
    call(&raw mut value).map(|()| value)
}

/// Reads the answer of a query, for which "not ready" is no failure.
#[inline(always)]
pub(crate) fn is_ready(result: Result<(), Failure>) -> Result<bool, Failure> {
    match result {
        Err(Failure { status: Some(code::NOT_READY), .. }) => Ok(false),
        other => other.map(|()| true),
    }
}
