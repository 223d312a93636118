//! CUPTI's activity records, and its callbacks, which tie each record to the thread that made its driver call.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use cudarc::cupti::sys::CUpti_ActivityKind::*;
use cudarc::cupti::sys::CUpti_CallbackDomain::{CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API};
use cudarc::cupti::sys::CUptiResult::*;
use cudarc::cupti::sys::{
    CUpti_ActivityFlag, CUpti_ActivityKernel9, CUpti_ActivityMemcpy5, CUpti_ActivityMemcpyPtoP4, CUpti_ActivityMemset4,
    CUpti_CallbackData, CUpti_CallbackDomain, CUpti_Subscriber_st,
};
use sgc_loader::table::Failure;
use sgc_loader::toolkit::Component;

use super::ledger::{Activity, Ledger};
use crate::api::CUcontext;
use crate::context::{Handle, OnBehalf};
use crate::error::{library_error, output};
use crate::{Error, Result, code, source};

const KERNEL: u32 = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL as u32;
const COPY: u32 = CUPTI_ACTIVITY_KIND_MEMCPY as u32;
const PEER_COPY: u32 = CUPTI_ACTIVITY_KIND_MEMCPY2 as u32;
const FILL: u32 = CUPTI_ACTIVITY_KIND_MEMSET as u32;
const KINDS: [u32; 4] = [KERNEL, COPY, PEER_COPY, FILL];
/// In words, so that records are aligned.
const BUFFER_WORDS: usize = 1 << 17;
/// CUDA 12.6's. An older one can crash on a graph when it attaches again.
const FIRST_TO_DETACH_WELL: u32 = 24;

mod api {
    use std::ffi::c_void;

    use cudarc::cupti::sys::*;

    use crate::api::CUcontext;

    sgc_loader::entry_points! {
        checked against cudarc::cupti::sys;

        fn cuptiGetVersion(version: *mut u32);
        fn cuptiFinalize();
        fn cuptiGetTimestamp(nanoseconds: *mut u64);
        fn cuptiSubscribe(subscriber: *mut CUpti_SubscriberHandle, callback: CUpti_CallbackFunc, data: *mut c_void);
        fn cuptiUnsubscribe(subscriber: CUpti_SubscriberHandle);
        fn cuptiEnableDomain(enable: u32, subscriber: CUpti_SubscriberHandle, domain: u32);
        fn cuptiActivityRegisterCallbacks(
            request: CUpti_BuffersCallbackRequestFunc, complete: CUpti_BuffersCallbackCompleteFunc,
        );
        fn cuptiActivityEnable(kind: u32);
        fn cuptiActivityDisable(kind: u32);
        fn cuptiActivityFlushAll(flags: u32);
        fn cuptiActivityGetNextRecord(buffer: *mut u8, valid_bytes: usize, record: *mut *mut CUpti_Activity);
        fn cuptiActivityGetNumDroppedRecords(context: CUcontext, stream: u32, dropped: *mut usize);
    }
}

static IS_OPEN: AtomicBool = AtomicBool::new(false);
static LEDGER: Mutex<Option<Ledger>> = Mutex::new(None);

fn ledger() -> MutexGuard<'static, Option<Ledger>> {
    LEDGER.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn now() -> u64 {
    // SAFETY: it writes one integer.
    output(|it| unsafe { api::cuptiGetTimestamp(it) }).unwrap_or(0)
}

/// The process's one trace. Beginning, ending and dropping it may block.
pub(super) struct Tracing {
    subscriber: Option<Handle<CUpti_Subscriber_st>>,
    pub began: u64,
}

impl Tracing {
    pub fn begin(limit: usize) -> Result<Self> {
        // The last one may still be ending, with nobody waiting for it.
        while IS_OPEN.swap(true, Ordering::AcqRel) {
            std::thread::sleep(Duration::from_millis(1));
        }
        let mut tracing = Self { subscriber: None, began: 0 };
        source::load()?.fill_library(Component::Cupti, api::SLOTS)?;
        // SAFETY: the callbacks live as long as the process, and CUPTI writes one handle.
        unsafe {
            let subscriber = output(|it| api::cuptiSubscribe(it, Some(note_call), null_mut())).map_err(error)?;
            tracing.subscriber = Some(Handle::new(subscriber));
            api::cuptiActivityRegisterCallbacks(Some(lend_buffer), Some(read_buffer)).map_err(error)?;
            KINDS.into_iter().try_for_each(|kind| api::cuptiActivityEnable(kind)).map_err(error)?;
            // The libraries launch through a runtime of their own.
            for domain in [CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_CB_DOMAIN_RUNTIME_API] {
                api::cuptiEnableDomain(1, subscriber, domain as u32).map_err(error)?;
            }
        }
        tracing.began = now();
        *ledger() = Some(Ledger::new(limit, tracing.began));
        Ok(tracing)
    }

    pub fn end(mut self) -> Ledger {
        self.stop().unwrap_or_default()
    }

    /// Until CUPTI leaves the driver, it adds half a microsecond to each launch.
    ///
    /// # Safety
    /// Every context must be idle, and no other thread may call the driver meanwhile.
    pub unsafe fn end_and_detach(mut self) -> Ledger {
        let ledger = self.stop().unwrap_or_default();
        // SAFETY: it writes one integer. The records have been flushed, and the caller vouches for the rest.
        unsafe {
            if output(|it| api::cuptiGetVersion(it)).is_ok_and(|version| version >= FIRST_TO_DETACH_WELL) {
                _ = api::cuptiFinalize();
            }
        }
        ledger
    }

    fn stop(&mut self) -> Option<Ledger> {
        // CUPTI's threads do not exist in a child, and one of them may have held the lock.
        let subscriber = self.subscriber.take().filter(|_| !source::is_forked())?;
        // SAFETY: the subscriber is this trace's. Each step is tried even if another fails, as after a kernel's fault.
        unsafe {
            KINDS.into_iter().for_each(|kind| _ = api::cuptiActivityDisable(kind));
            _ = api::cuptiActivityFlushAll(CUpti_ActivityFlag::CUPTI_ACTIVITY_FLAG_FLUSH_FORCED as u32);
            _ = api::cuptiUnsubscribe(subscriber.raw());
        }
        ledger().take()
    }
}

impl Drop for Tracing {
    fn drop(&mut self) {
        self.stop();
        IS_OPEN.store(false, Ordering::Release);
    }
}

fn error(failure: Failure) -> Error {
    let is = |status| failure.status == Some(status);
    let cause = if is(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED as u32) {
        "another profiler, such as Nsight Systems, is attached to this process"
    } else if is(CUPTI_ERROR_INSUFFICIENT_PRIVILEGES as u32) {
        "the driver lets only an administrator profile"
    } else {
        "CUPTI may not support this driver or device"
    };
    library_error("CUPTI", failure, |_| code::PROFILER_DISABLED).reword(|it| format!("cannot profile: {cause} ({it})"))
}

/// Runs before and after each call of the driver or the runtime, on the thread that makes it.
unsafe extern "C" fn note_call(_: *mut c_void, _: CUpti_CallbackDomain, _: u32, data: *const c_void) {
    let Some(line) = OnBehalf::line() else { return };
    let data = data.cast::<CUpti_CallbackData>();
    // SAFETY: both domains pass this struct. Its enum is read as an integer, where zero means "before".
    let (site, call) = unsafe { (*(&raw const (*data).callbackSite).cast::<u32>(), (*data).correlationId) };
    if site == 0 {
        ledger().iter_mut().for_each(|ledger| ledger.note_call(call, line));
    }
}

unsafe extern "C" fn lend_buffer(buffer: *mut *mut u8, bytes: *mut usize, most_records: *mut usize) {
    let words = Box::into_raw(vec![0u64; BUFFER_WORDS].into_boxed_slice());
    // SAFETY: CUPTI passes room for the three answers. Zero records means as many as fit.
    unsafe { (*buffer, *bytes, *most_records) = (words.cast(), 8 * BUFFER_WORDS, 0) };
}

unsafe extern "C" fn read_buffer(context: CUcontext, stream: u32, buffer: *mut u8, _: usize, valid_bytes: usize) {
    let mut record = null_mut();
    // SAFETY: the buffer is one of `lend_buffer`'s, which CUPTI is done with, and each record lies within it.
    unsafe {
        // The lock is taken for each record, since a launch needs it too.
        while api::cuptiActivityGetNextRecord(buffer, valid_bytes, &mut record).is_ok() {
            ledger().iter_mut().for_each(|ledger| read_record(ledger, record.cast()));
        }
        let lost = output(|it| api::cuptiActivityGetNumDroppedRecords(context, stream, it)).unwrap_or(0);
        ledger().iter_mut().for_each(|ledger| ledger.lost += lost as u64);
        if !buffer.is_null() {
            drop(Box::from_raw(std::ptr::slice_from_raw_parts_mut(buffer.cast::<u64>(), BUFFER_WORDS)));
        }
    }
}

/// Reads only numbers, and only those that lie in the same place in every version of a record from CUDA 12.0 to 13.0.
///
/// # Safety
/// It must be one of CUPTI's records.
unsafe fn read_record(ledger: &mut Ledger, record: *const u32) {
    macro_rules! add {
        ($it:ident, $kind:literal, $name:expr, $bytes:expr, $launch:expr) => {
            if (*$it).start == 0 || (*$it).end < (*$it).start {
                ledger.lost += 1;
            } else {
                let (start, duration) = ((*$it).start, (*$it).end - (*$it).start);
                let (device, stream) = ((*$it).deviceId, (*$it).streamId);
                let subject = ledger.subject($kind, $name, (*$it).correlationId);
                ledger.add(Activity { subject, start, duration, device, stream, bytes: $bytes, launch: $launch });
            }
        };
    }
    // SAFETY: a record starts with its kind, which tells its type. A kernel's name is null or outlives the record.
    unsafe {
        match *record {
            KERNEL => {
                let it = record.cast::<CUpti_ActivityKernel9>();
                let name = if (*it).name.is_null() { c"kernel" } else { CStr::from_ptr((*it).name) };
                let grid = [(*it).gridX, (*it).gridY, (*it).gridZ].map(i32::unsigned_abs);
                let block = [(*it).blockX, (*it).blockY, (*it).blockZ].map(i32::unsigned_abs);
                add!(it, "kernel", name.to_bytes(), None, Some((grid, block, (*it).registersPerThread)));
            }
            COPY => {
                let it = record.cast::<CUpti_ActivityMemcpy5>();
                add!(it, "copy", copy_name((*it).copyKind), Some((*it).bytes), None);
            }
            PEER_COPY => {
                let it = record.cast::<CUpti_ActivityMemcpyPtoP4>();
                add!(it, "copy", copy_name((*it).copyKind), Some((*it).bytes), None);
            }
            FILL => {
                let it = record.cast::<CUpti_ActivityMemset4>();
                add!(it, "fill", b"fill", Some((*it).bytes), None);
            }
            _ => {}
        }
    }
}

/// By `CUpti_ActivityMemcpyKind`. A texture's array counts as the device.
fn copy_name(kind: u8) -> &'static [u8] {
    match kind {
        1 | 3 => b"copy to device",
        2 | 4 => b"copy to host",
        5..=8 => b"copy on device",
        9 => b"copy on host",
        10 => b"copy between devices",
        _ => b"copy",
    }
}
