//! NCCL's entry points, and the calls on a communicator that block, for helpers to make.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use cudarc::nccl::sys::ncclResult_t::*;
use cudarc::nccl::sys::{ncclComm, ncclUniqueId};
use sgc_loader::table::{Failure, Slot};
use sgc_loader::toolkit::Component;

use crate::context::Handle;
use crate::error::{fail, output};
use crate::{Error, Kind, Result, Runtime, source};

const IN_PROGRESS: u32 = ncclInProgress as u32;
const NAP: Duration = Duration::from_millis(1);

pub(super) mod api {
    use std::ffi::{c_int, c_void};

    use cudarc::nccl::sys::*;

    sgc_loader::entry_points! {
        checked against cudarc::nccl::sys;

        fn ncclGetUniqueId(id: *mut ncclUniqueId);
        fn ncclCommInitRankConfig(
            comm: *mut ncclComm_t, size: c_int, id: ncclUniqueId, rank: c_int, config: *mut ncclConfig_t,
        );
        fn ncclCommGetAsyncError(comm: ncclComm_t, state: *mut u32);
        fn ncclCommFinalize(comm: ncclComm_t);
        fn ncclCommDestroy(comm: ncclComm_t);
        fn ncclCommAbort(comm: ncclComm_t);
        fn ncclGroupStart();
        fn ncclGroupEnd();
        fn ncclAllReduce(
            from: *const c_void, to: *mut c_void, count: usize, kind: u32, reduction: u32, comm: ncclComm_t,
            stream: cudaStream_t,
        );
        fn ncclReduce(
            from: *const c_void, to: *mut c_void, count: usize, kind: u32, reduction: u32, root: c_int, comm: ncclComm_t,
            stream: cudaStream_t,
        );
        fn ncclReduceScatter(
            from: *const c_void, to: *mut c_void, count: usize, kind: u32, reduction: u32, comm: ncclComm_t,
            stream: cudaStream_t,
        );
        fn ncclBroadcast(
            from: *const c_void, to: *mut c_void, count: usize, kind: u32, root: c_int, comm: ncclComm_t,
            stream: cudaStream_t,
        );
        fn ncclAllGather(
            from: *const c_void, to: *mut c_void, count: usize, kind: u32, comm: ncclComm_t, stream: cudaStream_t,
        );
        fn ncclSend(from: *const c_void, count: usize, kind: u32, peer: c_int, comm: ncclComm_t, stream: cudaStream_t);
        fn ncclRecv(to: *mut c_void, count: usize, kind: u32, peer: c_int, comm: ncclComm_t, stream: cudaStream_t);
    }
}

/// It returns text, not a status.
static LAST_ERROR: Slot = Slot::new("ncclGetLastError");

/// `ncclConfig_t` as it was in NCCL 2.14. Later releases go by its size and version, and choose the rest themselves.
#[repr(C)]
struct Config {
    size: usize,
    magic: u32,
    version: u32,
    is_blocking: i32,
}

pub(super) type Comm = Handle<ncclComm>;

/// What the ranks of one communicator find each other by.
#[derive(Clone, Copy)]
pub struct UniqueId(pub [u8; 128]);

impl UniqueId {
    pub fn new(runtime: &'static Runtime) -> Result<Self> {
        runtime.initialise()?;
        // SAFETY: NCCL writes one id, which is 128 bytes.
        let make = || output(|it: *mut [u8; 128]| unsafe { api::ncclGetUniqueId(it.cast()) }).map_err(error);
        runtime.run(move || load().and_then(|()| make()).map(Self))
    }
}

fn load() -> Result<()> {
    static LOADED: OnceLock<()> = OnceLock::new();
    if LOADED.get().is_none() {
        source::load()?.fill_library(Component::Nccl, &[api::SLOTS, &[&LAST_ERROR]].concat())?;
        LOADED.get_or_init(|| ());
    }
    Ok(())
}

pub(super) fn error(Failure { entry_point, status }: Failure) -> Error {
    let Some(status) = status else {
        return Error::new(Kind::LibraryNotFound, format!("this NCCL has no {entry_point}; install a newer one"));
    };
    let causes = [
        (ncclUnhandledCudaError, "a CUDA call failed"),
        (ncclSystemError, "a system call or the network failed"),
        (ncclInvalidArgument, "an argument is invalid"),
        (ncclInvalidUsage, "it was used wrongly"),
        (ncclRemoteError, "another rank has ended, or the network failed"),
    ];
    let cause = causes.iter().find(|(known, _)| *known as u32 == status).map_or("it failed", |(_, cause)| cause);
    let detail = last_error().filter(|it| !it.is_empty()).map(|it| format!(": {it}")).unwrap_or_default();
    Error::new(Kind::Communication, format!("NCCL says that {cause} (status {status}){detail}"))
}

fn last_error() -> Option<String> {
    type LastError = unsafe extern "C" fn(*mut ncclComm) -> *const c_char;
    // SAFETY: the slot holds null or that function, which needs no communicator and returns a static C string.
    unsafe {
        let read = std::mem::transmute::<*mut std::ffi::c_void, Option<LastError>>(LAST_ERROR.address())?;
        Some(CStr::from_ptr(read(std::ptr::null_mut()).as_ref()?).to_string_lossy().into_owned())
    }
}

/// Any call of a non-blocking communicator may go on in one of NCCL's threads.
pub(super) fn begun(result: Result<(), Failure>) -> Result<()> {
    result.or_else(|failure| if failure.status == Some(IN_PROGRESS) { Ok(()) } else { Err(error(failure)) })
}

/// Whether the last call is complete, which means that its work is on its stream.
///
/// # Safety
/// The communicator must not have been ended.
pub(super) unsafe fn is_ready(comm: Comm) -> Result<bool> {
    // SAFETY: the caller vouches for the handle, and NCCL writes one status.
    match output(|it| unsafe { api::ncclCommGetAsyncError(comm.raw(), it) }).map_err(error)? {
        0 => Ok(true),
        state => begun(Err(Failure { entry_point: "ncclCommGetAsyncError", status: Some(state) })).map(|()| false),
    }
}

/// # Safety
/// As for `is_ready`.
unsafe fn await_ready(comm: Comm, timeout: Duration, is_unwanted: &AtomicBool) -> Result<bool> {
    let start = Instant::now();
    // SAFETY: the caller vouches for the handle.
    while !unsafe { is_ready(comm) }? {
        if start.elapsed() >= timeout || is_unwanted.load(Ordering::Relaxed) {
            return Ok(false);
        }
        std::thread::sleep(NAP);
    }
    Ok(true)
}

/// Needs the device's context. The thread stays until the end, since NCCL keeps the call's state in it.
pub(super) fn connect(id: UniqueId, rank: i32, size: i32, timeout: Duration, is_unwanted: &AtomicBool) -> Result<Comm> {
    load()?;
    let id = ncclUniqueId { internal: id.0.map(|byte| byte as c_char) };
    let mut config = Config {
        size: std::mem::offset_of!(Config, is_blocking) + 4,
        magic: 0xcafe_beef,
        version: 21_400,
        is_blocking: 0,
    };
    let mut comm = std::ptr::null_mut();
    // SAFETY: NCCL reads the config's own size and writes one handle, which nothing else knows until this returns it.
    unsafe {
        begun(api::ncclCommInitRankConfig(&mut comm, size, id, rank, (&raw mut config).cast()))?;
        let ready = await_ready(Handle::new(comm), timeout, is_unwanted);
        if matches!(ready, Ok(true)) {
            return Ok(Handle::new(comm));
        }
        _ = api::ncclCommAbort(comm);
        ready?;
    }
    fail!(Communication, "not all of the {size} ranks came within {} s", timeout.as_secs_f64())
}

/// With `patience`, it first lets what is in transit reach the other ranks. Without, it stops running kernels too.
///
/// # Safety
/// Nothing else may use the communicator from now on.
pub(super) unsafe fn end(comm: Comm, patience: Option<Duration>) {
    // SAFETY: the caller gives the handle up, and only one of the last two calls is made.
    unsafe {
        let is_flushed = patience.is_some_and(|patience| {
            begun(api::ncclCommFinalize(comm.raw())).is_ok()
                && await_ready(comm, patience, &AtomicBool::new(false)).unwrap_or(false)
        });
        _ = if is_flushed { api::ncclCommDestroy(comm.raw()) } else { api::ncclCommAbort(comm.raw()) };
    }
}
