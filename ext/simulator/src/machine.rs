//! All of the simulated driver's state, and the one lock around it.

use std::cell::{Cell, UnsafeCell};
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::abi::Handle;
use crate::activity::Tracer;
use crate::address_space::AddressSpace;
use crate::capture::Capture;
use crate::context::Contexts;
use crate::device::Device;
use crate::event::Event;
use crate::findings::Findings;
use crate::function::Function;
use crate::graph::Executable;
use crate::green::Green;
use crate::handles::Table;
use crate::launch::Recording;
use crate::linalg::Libraries;
use crate::module::Module;
use crate::nccl::Worlds;
use crate::nodes::Graph;
use crate::pool::Pool;
use crate::queue::{Queue, Ticket};
use crate::runner::Runner;
use crate::status::{NOT_INITIALIZED, Status, require};
use crate::stream::Stream;
use crate::texture::{Array, Texture};

pub struct Machine {
    /// Empty until `cuInit` succeeds.
    pub devices: Vec<Device>,
    pub contexts: Contexts,
    pub memory: AddressSpace,
    pub queue: Queue,
    pub streams: Table<Stream>,
    pub events: Table<Event>,
    pub modules: Table<Module>,
    pub functions: Table<Function>,
    pub pools: Table<Pool>,
    pub captures: Table<Capture>,
    pub graphs: Table<Graph>,
    pub executables: Table<Executable>,
    /// The handle of the newest node or condition.
    pub last_graph_part: Handle,
    /// Those of the graphs that are running.
    pub conditions: BTreeMap<Handle, bool>,
    pub greens: Table<Green>,
    /// How often multiprocessors have been split.
    pub splits: u32,
    pub arrays: BTreeMap<Handle, Array>,
    pub textures: Table<Texture>,
    pub libraries: Libraries,
    pub worlds: Worlds,
    pub tracer: Tracer,
    pub recordings: BTreeMap<usize, Recording>,
    pub runner: Runner,
    pub findings: Findings,
    /// Entry points and the codes that they are to return, oldest first.
    pub planned_failures: Vec<(&'static str, u32)>,
    /// The planned fault that made the driver unusable.
    pub fault: Option<u32>,
}

pub type Locked = MutexGuard<'static, Machine>;

static MACHINE: Mutex<Machine> = Mutex::new(Machine {
    devices: Vec::new(),
    contexts: Contexts::new(),
    memory: AddressSpace::new(),
    queue: Queue::new(),
    streams: Table::new("stream", 2),
    events: Table::new("event", 3),
    modules: Table::new("module", 4),
    functions: Table::new("function", 5),
    pools: Table::new("memory pool", 6),
    captures: Table::new("capture", 7),
    graphs: Table::new("graph", 8),
    executables: Table::new("executable graph", 9),
    last_graph_part: 11 << 40,
    conditions: BTreeMap::new(),
    greens: Table::new("green context", 10),
    splits: 0,
    arrays: BTreeMap::new(),
    textures: Table::new("texture", 30),
    libraries: Libraries::new(),
    worlds: Worlds::new(),
    tracer: Tracer::new(),
    recordings: BTreeMap::new(),
    runner: Runner::new(),
    findings: Findings::new(),
    planned_failures: Vec::new(),
    fault: None,
});

/// How many threads wait for the lock, and how many have had it.
static WAITING: AtomicUsize = AtomicUsize::new(0);
static ADMITTED: AtomicUsize = AtomicUsize::new(0);

/// Set by `cuInit`, and cleared for good in a child forked after that.
pub static INITIALIZED: AtomicBool = AtomicBool::new(false);

impl Machine {
    pub fn check_health(&self) -> Status {
        self.fault.map_or(Ok(()), Err)
    }
}

pub fn check_initialized() -> Status {
    require(INITIALIZED.load(SeqCst), NOT_INITIALIZED)
}

pub fn lock() -> Locked {
    watch_forks();
    queue_for_lock()
}

fn queue_for_lock() -> Locked {
    WAITING.fetch_add(1, SeqCst);
    let machine = MACHINE.lock().unwrap_or_else(PoisonError::into_inner);
    WAITING.fetch_sub(1, SeqCst);
    ADMITTED.fetch_add(1, SeqCst);
    machine
}

/// Lets a thread that waits for the lock have it. A mutex alone would give it straight back to the caller.
pub fn share(machine: Locked) -> Locked {
    let admitted = ADMITTED.load(SeqCst);
    drop(machine);
    while WAITING.load(SeqCst) > 0 && ADMITTED.load(SeqCst) == admitted {
        std::thread::yield_now();
    }
    lock()
}

pub fn initialized() -> Status<Locked> {
    check_initialized().map(|()| lock())
}

/// The machine, for a call that a kernel fault makes fail.
pub fn healthy() -> Status<Locked> {
    let machine = initialized()?;
    machine.check_health()?;
    Ok(machine)
}

/// Blocks, without the lock, until this work is over. Whatever was looked up before may be gone afterwards.
pub fn wait(mut machine: Locked, tickets: &[Ticket]) -> Locked {
    while !machine.queue.are_done(tickets) {
        machine.queue.sleepers.push(std::thread::current());
        drop(machine);
        std::thread::park();
        machine = lock();
    }
    machine
}

pub fn this_thread() -> usize {
    // SAFETY: `pthread_self` has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

thread_local! {
    static HELD_ACROSS_FORK: Cell<Option<ManuallyDrop<Locked>>> = const { Cell::new(None) };
}

/// Takes the lock around every fork, so that no child inherits it from a thread that it does not have.
fn watch_forks() {
    /// Unlike `std::sync::Once`, this recovers in a child that was forked while it ran.
    struct ForkSafeOnce(UnsafeCell<libc::pthread_once_t>);
    // SAFETY: only `pthread_once` touches the cell.
    unsafe impl Sync for ForkSafeOnce {}
    static ONCE: ForkSafeOnce = ForkSafeOnce(UnsafeCell::new(libc::PTHREAD_ONCE_INIT));

    extern "C" fn register() {
        // SAFETY: the handlers are plain functions that do not unwind.
        unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
    }
    extern "C" fn before() {
        HELD_ACROSS_FORK.set(Some(ManuallyDrop::new(queue_for_lock())));
    }
    extern "C" fn in_parent() {
        drop(HELD_ACROSS_FORK.take().map(ManuallyDrop::into_inner));
    }
    extern "C" fn in_child() {
        INITIALIZED.store(false, SeqCst);
        WAITING.store(0, SeqCst);
        in_parent();
    }

    // SAFETY: the cell is static and starts as `PTHREAD_ONCE_INIT`.
    unsafe { libc::pthread_once(ONCE.0.get(), register) };
}
