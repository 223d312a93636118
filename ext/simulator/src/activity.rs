//! Stands in for CUPTI: records of kernels, copies and fills, with the times that the host took for them.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::convert::identity;
use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering::SeqCst};
use std::time::{SystemTime, UNIX_EPOCH};

use cudarc::cupti::sys::CUpti_ActivityKind::*;
use cudarc::cupti::sys::CUpti_ActivityMemcpyKind::*;
use cudarc::cupti::sys::CUpti_CallbackDomain::CUPTI_CB_DOMAIN_DRIVER_API;
use cudarc::cupti::sys::CUptiResult::*;
use cudarc::cupti::sys::*;

use crate::abi::{Handle, Out};
use crate::libraries::entry_points;
use crate::machine::{Machine, lock};
use crate::queue::Work;
use crate::runner::Job;
use crate::status::{Status, require};
use crate::stream::Target;

/// Every record takes the room of the largest.
const STRIDE: usize = size_of::<Record>();
const BATCH: usize = 1024;

static SUBSCRIBER: AtomicPtr<c_void> = AtomicPtr::new(null_mut());
static CALLS: AtomicU32 = AtomicU32::new(0);

thread_local! {
    /// The entry point that this thread is in, and the call's number.
    static CALL: Cell<(&'static str, u32)> = const { Cell::new(("", 0)) };
}

#[derive(Clone, Copy)]
#[repr(C)]
union Record {
    kernel: CUpti_ActivityKernel9,
    copy: CUpti_ActivityMemcpy5,
    fill: CUpti_ActivityMemset4,
}

// SAFETY: its only pointer is to a name that is never freed.
unsafe impl Send for Record {}

/// Where some work came from.
#[derive(Clone, Copy)]
pub struct Tag {
    call: u32,
    device: u32,
    stream: u32,
}

/// A kernel's record that lacks its end.
pub struct Begun(Box<Record>);

pub struct Tracer {
    kinds: BTreeSet<u32>,
    buffers: (CUpti_BuffersCallbackRequestFunc, CUpti_BuffersCallbackCompleteFunc),
    records: Vec<Record>,
    names: BTreeSet<CString>,
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_nanos() as u64)
}

/// Numbers a call, and tells the subscriber.
pub fn announce(entry_point: &'static str) {
    let subscriber = SUBSCRIBER.load(SeqCst);
    let call = if subscriber.is_null() { 0 } else { CALLS.fetch_add(1, SeqCst).wrapping_add(1) };
    CALL.set((entry_point, call));
    // SAFETY: the pointer is null or the callback that `subscribe` was given, and zeros are valid data.
    unsafe {
        if let Some(callback) = std::mem::transmute::<*mut c_void, CUpti_CallbackFunc>(subscriber) {
            let data = CUpti_CallbackData { correlationId: call, ..std::mem::zeroed() };
            callback(null_mut(), CUPTI_CB_DOMAIN_DRIVER_API, 0, (&raw const data).cast());
        }
    }
}

pub fn entry_point_in_progress() -> &'static str {
    CALL.get().0
}

impl Tracer {
    pub const fn new() -> Self {
        Self { kinds: BTreeSet::new(), buffers: (None, None), records: Vec::new(), names: BTreeSet::new() }
    }

    pub fn finish(&mut self, Begun(mut record): Begun) {
        record.kernel.end = now();
        self.add(*record);
    }

    fn add(&mut self, record: Record) {
        // SAFETY: every record starts with its kind.
        if self.kinds.contains(&(unsafe { record.kernel.kind } as u32)) {
            self.records.push(record);
        }
        if self.records.len() >= BATCH {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let (Some(request), Some(complete)) = self.buffers else { return };
        while !self.records.is_empty() {
            let (mut buffer, mut bytes, mut most) = (null_mut(), 0, 0);
            // SAFETY: the client lends an aligned buffer of that size, and gets it back with the records that fit.
            unsafe {
                request(&mut buffer, &mut bytes, &mut most);
                let count = self.records.len().min(bytes / STRIDE);
                buffer.cast::<Record>().copy_from(self.records.as_ptr(), count);
                complete(null_mut(), 0, buffer, bytes, count * STRIDE);
                self.records.drain(..count.max(1));
            }
        }
    }

    fn kernel(&mut self, name: &str, grid: [u32; 3], block: [u32; 3], tag: Tag) -> Record {
        let name = CString::new(name).unwrap_or_default();
        self.names.insert(name.clone());
        // SAFETY: zeros are valid in every field.
        let mut it: CUpti_ActivityKernel9 = unsafe { std::mem::zeroed() };
        it.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
        it.name = self.names.get(&name).map_or(std::ptr::null(), |kept| kept.as_ptr());
        [it.gridX, it.gridY, it.gridZ] = grid.map(|it| it as i32);
        [it.blockX, it.blockY, it.blockZ] = block.map(|it| it as i32);
        (it.start, it.deviceId, it.streamId, it.correlationId) = (now(), tag.device, tag.stream, tag.call);
        Record { kernel: it }
    }
}

impl Machine {
    /// `None` unless a profiler wants records.
    pub fn tag_for(&self, target: Target) -> Option<Tag> {
        let context = self.contexts.live.get(&target.context).filter(|_| !self.tracer.kinds.is_empty())?;
        Some(Tag { call: CALL.get().1, device: context.device as u32, stream: target.stream as u32 })
    }

    pub fn traced(&self, work: Work, tag: Option<Tag>) -> Work {
        match (&work, tag) {
            (Work::Run(..) | Work::Routine(_) | Work::Copy(_) | Work::Fill(_), Some(tag)) => {
                Work::Traced(Box::new(work), tag)
            }
            _ => work,
        }
    }

    pub fn run_traced(&mut self, work: Work, tag: Tag, steps: &mut u64) -> Option<Box<Job>> {
        let mut record = match &work {
            Work::Run(kernel, _) => {
                let mut record = self.tracer.kernel(&kernel.launch.name, kernel.launch.grid, kernel.launch.block, tag);
                record.kernel.registersPerThread = kernel.registers;
                record
            }
            Work::Routine(routine) => self.tracer.kernel(routine.1, [1; 3], [1; 3], tag),
            _ => return self.run_transfer(work, tag, steps),
        };
        let Some(mut job) = self.run(work, steps) else {
            record.kernel.end = now();
            self.tracer.add(record);
            return None;
        };
        job.traced = Some(Begun(Box::new(record)));
        Some(job)
    }

    fn run_transfer(&mut self, work: Work, tag: Tag, steps: &mut u64) -> Option<Box<Job>> {
        // SAFETY: zeros are valid in every field.
        let mut record: Record = unsafe { std::mem::zeroed() };
        let (kind, bytes) = match &work {
            Work::Copy(transfer) => {
                let (route, bytes) = transfer.route(&self.memory);
                record.copy.copyKind = match route {
                    [None, None] => CUPTI_ACTIVITY_MEMCPY_KIND_HTOH,
                    [None, Some(_)] => CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                    [Some(_), None] => CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
                    [from, to] if from == to => CUPTI_ACTIVITY_MEMCPY_KIND_DTOD,
                    _ => CUPTI_ACTIVITY_MEMCPY_KIND_PTOP,
                } as u8;
                (CUPTI_ACTIVITY_KIND_MEMCPY, bytes)
            }
            Work::Fill(fill) => (CUPTI_ACTIVITY_KIND_MEMSET, fill.length()),
            _ => (CUPTI_ACTIVITY_KIND_INVALID, 0),
        };
        let (start, job) = (now(), self.run(work, steps));
        // A copy's record has these in the same places.
        // SAFETY: the bytes are valid as either.
        let it = unsafe { &mut record.fill };
        (it.kind, it.bytes, it.start, it.end) = (kind, bytes as u64, start, now());
        (it.deviceId, it.streamId, it.correlationId) = (tag.device, tag.stream, tag.call);
        self.tracer.add(record);
        job
    }
}

fn subscribe(subscriber: Out<Handle>, callback: *mut c_void) -> Status {
    let is_first = SUBSCRIBER.compare_exchange(null_mut(), callback, SeqCst, SeqCst).is_ok();
    require(is_first, CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED as u32)?;
    subscriber.set(1)
}

fn unsubscribe(subscriber: Handle) -> Status {
    check_subscriber(subscriber).map(|()| SUBSCRIBER.store(null_mut(), SeqCst))
}

fn check_subscriber(subscriber: Handle) -> Status {
    require(subscriber == 1, CUPTI_ERROR_INVALID_PARAMETER as u32)
}

fn change(change: impl FnOnce(&mut Tracer)) -> Status {
    change(&mut lock().tracer);
    Ok(())
}

fn next_record(buffer: usize, valid_bytes: usize, record: Out<usize>) -> Status {
    let next = match record.input().get()? {
        0 => buffer,
        last => last + STRIDE,
    };
    require(next + STRIDE <= buffer + valid_bytes, CUPTI_ERROR_MAX_LIMIT_REACHED as u32)?;
    record.set(next)
}

entry_points! {
    identity {
        cuptiGetVersion(version: Out<u32>) => Out::set[version, CUPTI_API_VERSION];
        cuptiFinalize() => change[|tracer| tracer.buffers = (None, None)];
        cuptiGetTimestamp(time: Out<u64>) => Out::set[time, now()];
        cuptiSubscribe(subscriber: Out<Handle>, callback: *mut c_void, _data: usize) => subscribe[subscriber, callback];
        cuptiUnsubscribe(subscriber: Handle) => unsubscribe;
        cuptiEnableDomain(_enable: u32, subscriber: Handle, _domain: u32) => check_subscriber[subscriber];
        cuptiActivityRegisterCallbacks(
            request: CUpti_BuffersCallbackRequestFunc, complete: CUpti_BuffersCallbackCompleteFunc,
        ) => change[|tracer| tracer.buffers = (request, complete)];
        cuptiActivityEnable(kind: u32) => change[|tracer| _ = tracer.kinds.insert(kind)];
        cuptiActivityDisable(kind: u32) => change[|tracer| _ = tracer.kinds.remove(&kind)];
        cuptiActivityFlushAll(_flags: u32) => change[Tracer::flush];
        cuptiActivityGetNextRecord(buffer: usize, valid_bytes: usize, record: Out<usize>) => next_record;
        cuptiActivityGetNumDroppedRecords(_context: Handle, _stream: u32, dropped: Out<usize>) => Out::set[dropped, 0];
    }
}
