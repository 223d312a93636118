//! Memory and events that other processes open. Each is a file in memory, which those find under `/proc`.

use std::fs::{File, OpenOptions};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use crate::abi::{Handle, Out, SharedHandle};
use crate::address_space::Kind;
use crate::backing::Mapping;
use crate::context::finish_work;
use crate::event::Event;
use crate::machine::{Machine, healthy, lock};
use crate::queue::Work;
use crate::status::{INVALID_CONTEXT, INVALID_HANDLE, INVALID_VALUE, OPERATING_SYSTEM, Status, require};
use crate::stream::Target;

const LAZY_PEER_ACCESS: u32 = 1;
pub const POLL: Duration = Duration::from_micros(200);

pub struct SharedFile {
    pub mapping: Mapping,
    handle: SharedHandle,
    /// Only its maker keeps it open, so the handle is good for as long as that has it.
    _file: Option<File>,
    /// How often this process has opened it.
    openings: usize,
}

impl SharedFile {
    pub fn create(bytes: usize) -> Status<Self> {
        // SAFETY: the name is a C string.
        let descriptor = unsafe { libc::memfd_create(c"sgc-cuda-simulated".as_ptr(), libc::MFD_CLOEXEC) };
        require(descriptor >= 0, OPERATING_SYSTEM)?;
        // SAFETY: the descriptor is new, and has no other owner.
        let file = unsafe { File::from_raw_fd(descriptor) };
        let inode = file.set_len(bytes as u64).and_then(|()| file.metadata()).map_err(|_| OPERATING_SYSTEM)?.ino();
        let handle = SharedHandle {
            process: std::process::id().into(),
            descriptor: file.as_raw_fd() as u64,
            inode,
            unused: [0; 5],
        };
        Ok(Self { mapping: Mapping::of_file(&file, bytes)?, handle, _file: Some(file), openings: 0 })
    }

    fn open(handle: SharedHandle) -> Status<Self> {
        require(handle.process != std::process::id().into(), INVALID_CONTEXT)?;
        let path = format!("/proc/{}/fd/{}", handle.process, handle.descriptor);
        // The descriptor may have come to mean another file, which must not even be opened.
        let is_ours =
            std::fs::read_link(&path).is_ok_and(|it| it.to_string_lossy().starts_with("/memfd:sgc-cuda-simulated"));
        require(is_ours, INVALID_HANDLE)?;
        let file = OpenOptions::new().read(true).write(true).open(path).map_err(|_| INVALID_HANDLE)?;
        let found = file.metadata().ok().filter(|found| found.ino() == handle.inode).ok_or(INVALID_HANDLE)?;
        Ok(Self { mapping: Mapping::of_file(&file, found.len() as usize)?, handle, _file: None, openings: 1 })
    }
}

/// An interprocess event: how often it has been recorded, and the latest record that its stream has reached.
pub struct Signal(SharedFile);

impl Signal {
    pub fn create() -> Status<Arc<Self>> {
        SharedFile::create(size_of::<[AtomicU64; 2]>()).map(Self).map(Arc::new)
    }

    fn counts(&self) -> &[AtomicU64; 2] {
        // SAFETY: the mapping has at least a page, which every process uses as these two atomics.
        unsafe { &*(self.0.mapping.address() as *const [AtomicU64; 2]) }
    }

    pub fn record(self: &Arc<Self>) -> Work {
        Work::Signal(self.clone(), self.counts()[0].fetch_add(1, SeqCst) + 1)
    }

    pub fn reach(&self, record: u64) {
        self.counts()[1].fetch_max(record, SeqCst);
    }

    /// Tells whether the record that is the latest now has been reached.
    pub fn watch(self: &Arc<Self>) -> impl Fn() -> bool + use<> {
        let (signal, record) = (self.clone(), self.counts()[0].load(SeqCst));
        move || signal.counts()[1].load(SeqCst) >= record
    }
}

impl Machine {
    /// Holds the stream, while a thread watches for the signal.
    pub fn await_signal(&mut self, target: Target, signal: &Arc<Signal>) -> Status {
        let is_reached = signal.watch();
        let Some(hold) = (!is_reached()).then(|| self.submit(target, Work::Hold)).flatten() else { return Ok(()) };
        let watch = move || {
            while !is_reached() {
                std::thread::sleep(POLL);
            }
            lock().release_hold(hold);
        };
        std::thread::Builder::new().spawn(watch).map(drop).map_err(|_| OPERATING_SYSTEM)
    }
}

pub fn share_memory(handle: Out<SharedHandle>, address: usize) -> Status {
    let mut machine = healthy()?;
    let allocation = machine.memory.allocations.get_mut(&address).filter(|it| it.kind == Kind::Device);
    handle.set(allocation.ok_or(INVALID_VALUE)?.share()?.handle)
}

pub fn open_memory(address: Out<usize>, handle: SharedHandle, flags: u32) -> Status {
    let mut machine = healthy()?;
    address.check()?;
    require(flags == LAZY_PEER_ACCESS, INVALID_VALUE)?;
    let (context, device) = machine.current().map(|context| (context.handle, context.device))?;
    let file = SharedFile::open(handle)?;
    for allocation in machine.memory.allocations.values_mut() {
        let (start, owner) = (allocation.address, allocation.owner);
        if let Some(known) = allocation.shared_file().filter(|known| known.handle == handle) {
            require(owner == context, INVALID_CONTEXT)?;
            known.openings += 1;
            return address.set(start);
        }
    }
    let allocation = machine.memory.insert(Kind::Opened, context, device, file.mapping.length())?;
    allocation.move_into(file);
    address.set(allocation.address)
}

pub fn close_memory(address: usize) -> Status {
    let mut machine = healthy()?;
    let context = machine.current()?.handle;
    let mut machine = finish_work(machine, context)?;
    let allocation = machine.memory.allocations.get_mut(&address).filter(|it| it.kind == Kind::Opened);
    let file = allocation.and_then(|it| it.shared_file()).ok_or(INVALID_VALUE)?;
    file.openings -= 1;
    if file.openings == 0 {
        machine.release(address);
    }
    Ok(())
}

pub fn share_event(handle: Out<SharedHandle>, event: Handle) -> Status {
    handle.set(healthy()?.events.get(event)?.signal.as_ref().ok_or(INVALID_VALUE)?.0.handle)
}

pub fn open_event(event: Out<Handle>, handle: SharedHandle) -> Status {
    let mut machine = healthy()?;
    event.check()?;
    let (context, signal) = (machine.current()?.handle, Arc::new(Signal(SharedFile::open(handle)?)));
    event.set(machine.events.insert(Event::new(context, false, Some(signal))))
}
