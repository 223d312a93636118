//! Moves pageable memory and files through pinned chunks on several threads. One thread's `memcpy` is what limits the driver.

use std::cell::{OnceCell, RefCell};
use std::fmt;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::rc::Rc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};

use cudarc::driver::sys::CUstream_st;

use super::allocation::pin;
use super::copy::End;
use crate::context::gate::{Gate, Pass};
use crate::context::{Busy, Core, Handle, Line, OnBehalf, Part, Task, start_thread};
use crate::error::Attempt;
use crate::queue::{PrivateStream, Queues, Timeline};
use crate::{Context, Error, Kind, Result, api, code};

const MOST_THREADS: usize = 12;
/// Each thread fills one chunk while the device works on its other one.
const CHUNKS_PER_THREAD: usize = 2;
const LARGEST_CHUNK: u64 = 2 << 20;
const SMALLEST_CHUNK: u64 = 256 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Upload,
    Download,
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Self::Upload { "to the device" } else { "from the device" })
    }
}

/// The process's one set of threads and chunks. Transfers take turns, since each one fills the bus.
#[derive(Default)]
pub(super) struct Staging {
    threads: OnceCell<usize>,
    workers: RefCell<Vec<Sender<Shift>>>,
    /// Each thread's pinned chunks, and the context with which they would vanish.
    blocks: RefCell<Vec<(Rc<Core>, u64)>>,
    /// The next one's allocation. Whoever asks next collects it, since the Fiber that began it may be suspended.
    allocating: RefCell<Option<(Rc<Core>, Task<u64>)>>,
    running: RefCell<Option<Arc<Job>>>,
}

impl Part for Staging {}

/// A context's streams for the threads, one for each chunk. None ever waits for a kernel.
#[derive(Default)]
struct Lanes(RefCell<Vec<PrivateStream>>);

impl Part for Lanes {}

impl Lanes {
    fn at_least(context: &Context, count: usize) -> Result<Vec<Handle<CUstream_st>>> {
        let lanes = &context.parts.get_or(Self::default).0;
        while lanes.borrow().len() < count {
            let lane = Queues::of(context).open_private()?;
            lanes.borrow_mut().push(lane);
        }
        Ok(lanes.borrow().iter().map(|lane| Handle::new(lane.0.handle)).collect())
    }
}

/// One worker's part in a job, and what must last while it works: the chunks' contexts, and the process.
struct Shift(Arc<Job>, Arc<(Vec<Pass>, Busy)>);

/// The end of a transfer that is not on the device.
enum Outside {
    /// An address.
    Memory(u64),
    /// A position, for uploads.
    File(Arc<File>, u64),
}

struct Job {
    gate: Arc<Gate>,
    blocks: Vec<u64>,
    lanes: Vec<Handle<CUstream_st>>,
    device: u64,
    host: Outside,
    bytes: u64,
    chunk: u64,
    way: Direction,
    line: Option<Line>,
    next: AtomicU64,
    cancelled: AtomicBool,
    working: AtomicUsize,
    failure: Mutex<Option<Error>>,
}

impl Staging {
    fn threads(&self) -> usize {
        *self.threads.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS))
    }

    /// Waits for the stream, then copies while others run. False means that no pinned memory was to be had.
    pub fn copy(
        context: &Context,
        timeline: &Rc<Timeline>,
        device: &End,
        host: &End,
        way: Direction,
        alive: &dyn Fn() -> Result<()>,
    ) -> Result<bool> {
        device.await_earlier_work(timeline, way == Direction::Upload, alive)?;
        let _holds = [device, host].map(|end| end.region.resource.hold());
        let staging = context.core.runtime().parts.get_or(Self::default);
        staging.run(context, device.addresses.start, Outside::Memory(host.addresses.start), device.len(), way, alive)
    }

    /// The same for a file, which each thread reads into its own chunks.
    pub fn upload_file(
        context: &Context,
        timeline: &Rc<Timeline>,
        device: &End,
        file: &Arc<File>,
        start: u64,
    ) -> Result<bool> {
        let (alive, host) = (|| device.region.check(), Outside::File(file.clone(), start));
        device.await_earlier_work(timeline, true, &alive)?;
        let _hold = device.region.resource.hold();
        let staging = context.core.runtime().parts.get_or(Self::default);
        staging.run(context, device.addresses.start, host, device.len(), Direction::Upload, &alive)
    }

    fn run(
        &self,
        context: &Context,
        device: u64,
        host: Outside,
        bytes: u64,
        way: Direction,
        alive: &dyn Fn() -> Result<()>,
    ) -> Result<bool> {
        let chunk = (bytes / (self.threads() * CHUNKS_PER_THREAD * 2) as u64).next_power_of_two();
        let chunk = chunk.clamp(SMALLEST_CHUNK, LARGEST_CHUNK);
        let threads = self.threads().min(bytes.div_ceil(chunk * CHUNKS_PER_THREAD as u64) as usize);
        let lanes = Lanes::at_least(context, threads * CHUNKS_PER_THREAD)?;
        let Some(held) = self.take_turn(context, alive)? else { return Ok(false) };
        let (passes, blocks) = held.into_iter().unzip();
        self.hire(threads)?;
        let job = Arc::new(Job {
            gate: context.core.gate.clone(),
            blocks,
            lanes,
            device,
            host,
            bytes,
            chunk,
            way,
            line: context.core.runtime().observed_line(),
            next: AtomicU64::new(0),
            cancelled: AtomicBool::new(false),
            working: AtomicUsize::new(threads),
            failure: Mutex::default(),
        });
        self.running.replace(Some(job.clone()));
        let guards = Arc::new((passes, Busy::begin()));
        for worker in &self.workers.borrow()[..threads] {
            if worker.send(Shift(job.clone(), guards.clone())).is_err() {
                job.fail(Error::driver(code::UNKNOWN, "a copying thread of sgc-cuda has ended"));
                job.working.fetch_sub(1, AcqRel);
            }
        }
        drop(guards);
        let process = std::process::id();
        let waited = context.core.runtime().wait_until(None, || alive().map(|()| job.is_over()));
        // The host memory goes back to its owner when this returns, so the chunks in flight must land first.
        job.cancelled.store(true, Relaxed);
        context.core.runtime().outwait(process, || job.is_over());
        waited?;
        job.failure.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(true), Err)
    }

    /// Waits until no transfer runs and the chunks exist. Nothing may wait between this and starting the job.
    fn take_turn(&self, context: &Context, alive: &dyn Fn() -> Result<()>) -> Result<Option<Vec<(Pass, u64)>>> {
        let mut blocks = None;
        let waited = context.core.runtime().wait_until(None, || {
            alive()?;
            if self.running.borrow().as_ref().is_none_or(|job| job.is_over()) {
                blocks = self.blocks_or_pin_next(context)?;
            }
            Ok(blocks.is_some())
        });
        match waited {
            Err(error) if error.code() == Some(code::OUT_OF_MEMORY) => Ok(None),
            waited => waited.map(|()| blocks),
        }
    }

    /// Pins one block at a time, because any thread that needs a new page of memory meanwhile stands still.
    fn blocks_or_pin_next(&self, context: &Context) -> Result<Option<Vec<(Pass, u64)>>> {
        let (mut blocks, mut allocating) = (self.blocks.borrow_mut(), self.allocating.borrow_mut());
        if let Some((owner, task)) = allocating.clone() {
            let Some(allocated) = task.take() else { return Ok(None) };
            *allocating = None;
            if !owner.is_destroyed() {
                blocks.push((owner, allocated?));
            }
        }
        let mut held = Vec::with_capacity(blocks.len());
        blocks.retain(|(owner, address)| {
            let pass = owner.gate.pass().filter(|_| !owner.destroyed.get());
            pass.map(|pass| held.push((pass, *address))).is_some()
        });
        if held.len() == self.threads() {
            return Ok(Some(held));
        }
        let (gate, occupied) = (context.core.gate.clone(), context.core.gate.occupy());
        let task = Task::spawn(move || pin(&gate, occupied, CHUNKS_PER_THREAD as u64 * LARGEST_CHUNK))?;
        *allocating = Some((context.core.clone(), task));
        Ok(None)
    }

    fn hire(&self, threads: usize) -> Result<()> {
        let mut workers = self.workers.borrow_mut();
        for index in workers.len()..threads {
            let (sender, jobs) = channel::<Shift>();
            start_thread(move || jobs.iter().for_each(|Shift(job, _guards)| job.work(index)))?;
            workers.push(sender);
        }
        Ok(())
    }
}

impl Job {
    fn is_over(&self) -> bool {
        self.working.load(Acquire) == 0
    }

    fn fail(&self, error: Error) {
        self.cancelled.store(true, Relaxed);
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
    }

    fn work(&self, worker: usize) {
        let _on_behalf = self.line.map(OnBehalf::of);
        if let Err(error) = self.gate.visit(|| self.move_chunks(worker)) {
            self.fail(error);
        }
        self.working.fetch_sub(1, Release);
    }

    /// The offset and length of the next chunk that no thread has taken.
    fn claim(&self) -> Option<(u64, usize)> {
        let offset = self.next.fetch_add(self.chunk, Relaxed);
        (offset < self.bytes && !self.cancelled.load(Relaxed))
            .then(|| (offset, self.chunk.min(self.bytes - offset) as usize))
    }

    fn move_chunks(&self, worker: usize) -> Result<()> {
        let mut in_flight = [None; CHUNKS_PER_THREAD];
        let mut result = Ok(());
        for turn in (0..CHUNKS_PER_THREAD).cycle() {
            let stage = (self.blocks[worker] + turn as u64 * LARGEST_CHUNK) as *mut u8;
            let lane = self.lanes[worker * CHUNKS_PER_THREAD + turn].raw();
            // SAFETY: the stage and its lane are this thread's alone and are held by the passes; the stage is reused
            // only after its lane is idle; each claim is in bounds; and the caller holds both ends until the job is over.
            unsafe {
                if let Some((offset, length)) = in_flight[turn].take() {
                    result = result.and(api::cuStreamSynchronize(lane));
                    if let (Direction::Download, &Outside::Memory(host), Ok(())) = (self.way, &self.host, &result) {
                        std::ptr::copy_nonoverlapping(stage, (host + offset) as *mut u8, length);
                    }
                }
                if let Some((offset, length)) = self.claim().filter(|_| result.is_ok()) {
                    in_flight[turn] = Some((offset, length));
                    result = match (&self.host, self.way) {
                        (Outside::Memory(host), Direction::Download) => {
                            api::cuMemcpyDtoHAsync_v2(stage.cast(), self.device + offset, length, lane)
                                .map(|()| fault_in(host + offset, length))
                        }
                        (Outside::Memory(host), Direction::Upload) => {
                            std::ptr::copy_nonoverlapping((host + offset) as *const u8, stage, length);
                            api::cuMemcpyHtoDAsync_v2(self.device + offset, stage.cast(), length, lane)
                        }
                        (Outside::File(file, start), _) => {
                            match file.read_exact_at(std::slice::from_raw_parts_mut(stage, length), start + offset) {
                                Ok(()) => api::cuMemcpyHtoDAsync_v2(self.device + offset, stage.cast(), length, lane),
                                // The other lane may still be in flight, so the loop must go on.
                                Err(error) => {
                                    self.fail(unreadable(error));
                                    Ok(())
                                }
                            }
                        }
                    };
                }
            }
            if in_flight.iter().all(Option::is_none) {
                break;
            }
        }
        result.to(format_args!("copy {} bytes {}", self.bytes, self.way))
    }
}

fn unreadable(error: std::io::Error) -> Error {
    match error.kind() {
        std::io::ErrorKind::UnexpectedEof => Error::new(Kind::Io(None), "the file became shorter while it was read"),
        _ => error.into(),
    }
}

/// A new String has no pages yet, and getting them one fault at a time is slower than the copy itself.
fn fault_in(address: u64, length: usize) {
    const PAGE: u64 = 4096;
    let (first, end) = (address.next_multiple_of(PAGE), (address + length as u64) / PAGE * PAGE);
    let mut is_resident = 0u8;
    // SAFETY: neither call changes any memory's contents, except that mincore writes one byte for its one page.
    unsafe {
        if first < end && libc::mincore(first as _, 1, &mut is_resident) == 0 && is_resident & 1 == 0 {
            libc::madvise(first as _, (end - first) as usize, libc::MADV_POPULATE_WRITE);
        }
    }
}
