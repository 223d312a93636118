//! Copies and fills.

use std::sync::Arc;
use std::{ptr, slice};

use crate::abi::Handle;
use crate::address_space::{AddressSpace, Kind, Reference};
use crate::backing::{is_mapped, zero};
use crate::machine::{initialized, wait};
use crate::memory::READ_WRITE;
use crate::misuse;
use crate::queue::Work;
use crate::status::{INVALID_VALUE, STREAM_CAPTURE_UNSUPPORTED, Status, require};

const SMALL_UPLOAD: usize = 64 << 10;

/// One end of a copy, already checked to have room for it.
#[derive(Clone)]
enum End {
    Allocated(Reference),
    Pageable(usize),
    /// What a host source held when its copy was queued.
    Snapshot(Arc<[u8]>),
}

/// What an entry point takes as one end.
#[derive(Clone, Copy, PartialEq)]
enum Expect {
    Device,
    Host,
    Either,
}

impl End {
    fn find(memory: &AddressSpace, address: usize, length: usize, expect: Expect) -> Status<Self> {
        if let Some(allocation) = memory.containing(address) {
            require(expect != Expect::Host || allocation.is_host_visible(), INVALID_VALUE)?;
            return memory.span(address, length).map(Self::Allocated);
        }
        if memory.is_quarantined(address) {
            misuse::report(format!("a copy was given host memory at {address:#x} after it was freed"));
            return Err(INVALID_VALUE);
        }
        require(expect != Expect::Device && is_mapped(address, length), INVALID_VALUE)?;
        Ok(Self::Pageable(address))
    }

    fn bytes(&self, memory: &mut AddressSpace, length: usize) -> Option<*mut u8> {
        match *self {
            Self::Allocated(reference) => memory.bytes(reference, "a copy"),
            Self::Pageable(address) if is_mapped(address, length) => Some(address as *mut u8),
            Self::Pageable(address) => {
                misuse::report(format!("a copy ran after its pageable memory at {address:#x} was freed"));
                None
            }
            Self::Snapshot(ref bytes) => Some(bytes.as_ptr().cast_mut()),
        }
    }
}

#[derive(Clone)]
pub struct Transfer {
    to: End,
    from: End,
    length: usize,
}

impl Transfer {
    /// The devices that it goes from and to, with `None` for the host, and its length.
    pub fn route(&self, memory: &AddressSpace) -> ([Option<usize>; 2], usize) {
        let device = |end: &End| match end {
            End::Allocated(it) => memory.containing(it.base).filter(|it| it.kind != Kind::Pinned).map(|it| it.device),
            End::Pageable(_) | End::Snapshot(_) => None,
        };
        ([&self.from, &self.to].map(device), self.length)
    }

    pub fn run(&self, memory: &mut AddressSpace) {
        if let (Some(to), Some(from)) = (self.to.bytes(memory, self.length), self.from.bytes(memory, self.length)) {
            // SAFETY: allocations and snapshots are alive and long enough; the caller vouches for pageable memory.
            unsafe { ptr::copy(from, to, self.length) };
        }
        if let End::Allocated(to) = self.to {
            memory.note_written(to, 0..self.length);
        }
    }
}

fn transfer(to: (usize, Expect), from: (usize, Expect), length: usize, stream: Handle) -> Status {
    let mut machine = initialized()?;
    let target = machine.target(stream)?;
    if length == 0 {
        return Ok(());
    }
    let to = End::find(&machine.memory, to.0, length, to.1)?;
    let source = from.0;
    let mut from = End::find(&machine.memory, source, length, from.1)?;
    // A graph keeps the addresses of pageable memory. Otherwise the driver is done with it when the call returns.
    let is_queued = target.capture.is_none() && !machine.queue.predecessors(target).is_empty();
    let is_download = target.capture.is_none() && matches!(to, End::Pageable(_));
    let must_wait = is_queued && is_download;
    // It reads a small pinned source at once too, if only the default stream's implicit order holds the copy back.
    let is_pinned = machine.memory.containing(source).is_some_and(|allocation| allocation.kind == Kind::Pinned);
    let overtakes = is_pinned && length <= SMALL_UPLOAD && !machine.queue.has_own_work(target);
    if is_queued && !must_wait && (overtakes || matches!(from, End::Pageable(_))) {
        // SAFETY: pinned memory is live and long enough, and the caller vouches for any other host address.
        from = End::Snapshot(unsafe { slice::from_raw_parts(source as *const u8, length) }.into());
    }
    let ticket = machine.submit(target, Work::Copy(Transfer { to, from, length }));
    if !is_download {
        return Ok(());
    }
    let mut machine = wait(machine, ticket.as_slice());
    machine.check_health()?;
    machine.findings.report_fault(target.context)
}

pub fn unified(to: usize, from: usize, bytes: usize, stream: Handle) -> Status {
    transfer((to, Expect::Either), (from, Expect::Either), bytes, stream)
}

pub fn to_device(to: usize, from: usize, bytes: usize, stream: Handle) -> Status {
    transfer((to, Expect::Device), (from, Expect::Host), bytes, stream)
}

pub fn to_host(to: usize, from: usize, bytes: usize, stream: Handle) -> Status {
    transfer((to, Expect::Host), (from, Expect::Device), bytes, stream)
}

pub fn between_peers(
    to: usize,
    to_context: Handle,
    from: usize,
    from_context: Handle,
    bytes: usize,
    stream: Handle,
) -> Status {
    for context in [to_context, from_context] {
        initialized()?.contexts.get(context)?;
    }
    require(initialized()?.target(stream)?.capture.is_none(), STREAM_CAPTURE_UNSUPPORTED)?;
    transfer((to, Expect::Device), (from, Expect::Device), bytes, stream)
}

#[derive(Clone)]
pub struct Fill {
    to: Reference,
    element: Vec<u8>,
    row_length: usize,
    rows: usize,
    pitch: usize,
}

impl Fill {
    pub fn length(&self) -> usize {
        self.row_length * self.rows
    }

    pub fn run(&self, memory: &mut AddressSpace) {
        let Some(start) = memory.bytes(self.to, "a fill") else { return };
        for row in 0..self.rows {
            // SAFETY: the allocation is alive, and every row was checked to lie within it.
            repeat(&self.element, unsafe { slice::from_raw_parts_mut(start.add(row * self.pitch), self.row_length) });
            memory.note_written(self.to, row * self.pitch..row * self.pitch + self.row_length);
        }
    }
}

fn repeat(element: &[u8], row: &mut [u8]) {
    if element.iter().all(|&byte| byte == 0) {
        return zero(row);
    }
    row[..element.len()].copy_from_slice(element);
    let mut filled = element.len();
    while filled < row.len() {
        let more = filled.min(row.len() - filled);
        row.copy_within(..more, filled);
        filled += more;
    }
}

fn fill(to: usize, pitch: usize, element: &[u8], width: usize, rows: usize, stream: Handle) -> Status {
    let mut machine = initialized()?;
    let target = machine.target(stream)?;
    if width == 0 || rows == 0 {
        return Ok(());
    }
    let row_length = width.checked_mul(element.len()).ok_or(INVALID_VALUE)?;
    require(to.is_multiple_of(element.len()), INVALID_VALUE)?;
    require(rows == 1 || (pitch >= row_length && pitch.is_multiple_of(element.len())), INVALID_VALUE)?;
    let extent = pitch.checked_mul(rows - 1).and_then(|lead| lead.checked_add(row_length)).ok_or(INVALID_VALUE)?;
    let to = machine.memory.span(to, extent)?;
    machine.check_reach(target.context, to, READ_WRITE)?;
    machine.submit(target, Work::Fill(Fill { to, element: element.to_vec(), row_length, rows, pitch }));
    Ok(())
}

pub fn fill_8(to: usize, value: u8, count: usize, stream: Handle) -> Status {
    fill(to, 0, &[value], count, 1, stream)
}

pub fn fill_16(to: usize, value: u16, count: usize, stream: Handle) -> Status {
    fill(to, 0, &value.to_ne_bytes(), count, 1, stream)
}

pub fn fill_32(to: usize, value: u32, count: usize, stream: Handle) -> Status {
    fill(to, 0, &value.to_ne_bytes(), count, 1, stream)
}

pub fn fill_rows_32(to: usize, pitch: usize, value: u32, width: usize, height: usize, stream: Handle) -> Status {
    fill(to, pitch, &value.to_ne_bytes(), width, height, stream)
}
