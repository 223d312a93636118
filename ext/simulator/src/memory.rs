//! Device, managed and pinned memory, and what a pointer tells about itself.

use std::ffi::c_int;

use crate::abi::{Handle, Out};
use crate::address_space::{Allocation, Kind, Reference, footprint};
use crate::backing::host_memory;
use crate::context::finish_work;
use crate::kernel_memory::heap_footprint;
use crate::machine::{Machine, healthy, initialized};
use crate::status::{ILLEGAL_ADDRESS, INVALID_CONTEXT, INVALID_VALUE, OUT_OF_MEMORY, Status, require};

const ATTACH_GLOBAL: u32 = 1;
const ATTACH_HOST: u32 = 2;
const HOST_ALLOC_FLAGS: u32 = 0x7;

pub const READ: u32 = 1;
pub const READ_WRITE: u32 = 3;

impl Machine {
    /// Allocates memory that belongs to the current context.
    pub fn allocate(&mut self, kind: Kind, size: usize) -> Status<usize> {
        let context = self.current()?;
        let (owner, device) = (context.handle, context.device);
        let available = match kind {
            Kind::Pinned => host_memory(),
            Kind::Managed => host_memory().saturating_add(self.devices[device].total),
            _ => self.devices[device].free,
        };
        require(footprint(size)? <= available, OUT_OF_MEMORY)?;
        let allocation = self.memory.insert(kind, owner, device, size)?;
        if !allocation.is_host_visible() {
            self.devices[device].reserve(footprint(size)?)?;
        }
        Ok(allocation.address)
    }

    pub fn release(&mut self, address: usize) {
        let Some(&Allocation { kind, owner, device, size, .. }) = self.memory.allocations.get(&address) else { return };
        self.memory.remove(address);
        let footprint = footprint(size).unwrap_or(size);
        match kind {
            Kind::Device | Kind::Global => self.devices[device].free += footprint,
            Kind::Pooled => self.return_to_pool(owner, size, footprint),
            Kind::Heap => {
                self.contexts.get(owner).into_iter().for_each(|context| context.heap_used -= heap_footprint(size))
            }
            Kind::Managed | Kind::Pinned | Kind::Opened => {}
        }
    }

    pub fn release_where(&mut self, is_due: impl Fn(&Allocation) -> bool) {
        let due = self.memory.allocations.values().filter(|allocation| is_due(allocation));
        for address in due.map(|allocation| allocation.address).collect::<Vec<_>>() {
            self.release(address);
        }
    }

    /// Checks that device code in this context has the `wanted` access to the memory.
    pub fn check_reach(&mut self, context: Handle, memory: Reference, wanted: u32) -> Status {
        let context = self.contexts.get(context)?;
        let Some(allocation) = self.memory.get(memory) else { return Ok(()) };
        let reaches = allocation.device == context.device
            || match allocation.kind {
                Kind::Device | Kind::Global | Kind::Heap | Kind::Opened => context.peers.contains(&allocation.owner),
                Kind::Pooled => self.pools.get(allocation.owner)?.access_from(context.device) & wanted == wanted,
                Kind::Managed | Kind::Pinned => true,
            };
        require(reaches, ILLEGAL_ADDRESS)
    }
}

pub fn info(free: Out<usize>, total: Out<usize>) -> Status {
    let mut machine = initialized()?;
    let device = machine.current()?.device;
    free.set_if_wanted(machine.devices[device].free);
    total.set_if_wanted(machine.devices[device].total);
    Ok(())
}

pub fn allocate(address: Out<usize>, bytes: usize) -> Status {
    allocate_checked(address, Kind::Device, bytes, true)
}

pub fn allocate_managed(address: Out<usize>, bytes: usize, flags: u32) -> Status {
    allocate_checked(address, Kind::Managed, bytes, matches!(flags, ATTACH_GLOBAL | ATTACH_HOST))
}

pub fn allocate_pinned(address: Out<usize>, bytes: usize, flags: u32) -> Status {
    allocate_checked(address, Kind::Pinned, bytes, flags & !HOST_ALLOC_FLAGS == 0)
}

fn allocate_checked(address: Out<usize>, kind: Kind, bytes: usize, flags_are_valid: bool) -> Status {
    let mut machine = initialized()?;
    machine.current()?;
    address.check()?;
    require(flags_are_valid, INVALID_VALUE)?;
    if bytes == 0 {
        return if kind == Kind::Pinned { address.set(0) } else { Err(INVALID_VALUE) };
    }
    machine.forbid_unsafe_call()?;
    address.set(machine.allocate(kind, bytes)?)
}

/// All memory is the host's here, so a hint is only checked.
fn check_hint(machine: &mut Machine, address: usize, bytes: usize, device: c_int) -> Status {
    machine.current()?;
    machine.memory.span(address, bytes)?;
    require(bytes > 0 && machine.memory.containing(address).is_some_and(|it| it.kind == Kind::Managed), INVALID_VALUE)?;
    require((-1..machine.devices.len() as c_int).contains(&device), crate::status::INVALID_DEVICE)
}

pub fn prefetch(address: usize, bytes: usize, device: c_int, stream: Handle) -> Status {
    let mut machine = initialized()?;
    check_hint(&mut machine, address, bytes, device).and_then(|()| machine.target(stream).map(drop))
}

pub fn advise(address: usize, bytes: usize, advice: u32, device: c_int) -> Status {
    require((1..=6).contains(&advice), INVALID_VALUE)?;
    check_hint(&mut *initialized()?, address, bytes, device)
}

pub fn free(address: usize) -> Status {
    free_one_of(&[Kind::Device, Kind::Managed, Kind::Pooled], address)
}

pub fn free_pinned(address: usize) -> Status {
    free_one_of(&[Kind::Pinned], address)
}

fn free_one_of(kinds: &[Kind], address: usize) -> Status {
    let mut machine = healthy()?;
    if address == 0 {
        return Ok(());
    }
    let allocation = machine.memory.allocations.get(&address).ok_or(INVALID_VALUE)?;
    require(kinds.contains(&allocation.kind) && !allocation.freeing, INVALID_VALUE)?;
    let (reference, context) = (allocation.reference(address), allocation.context());
    machine.forbid_unsafe_call()?;
    // As cuda.h says, freeing a pool's memory waits for nothing.
    if let Some(context) = context {
        machine = finish_work(machine, context)?;
        machine.check_health()?;
    }
    machine.memory.get(reference).ok_or(INVALID_VALUE)?;
    machine.release(address);
    Ok(())
}

pub fn pointer_attribute(value: Out<u8>, attribute: u32, address: usize) -> Status {
    const CONTEXT: u32 = 1;
    const MEMORY_TYPE: u32 = 2;
    const DEVICE_POINTER: u32 = 3;
    const HOST_POINTER: u32 = 4;
    const SYNC_MEMOPS: u32 = 6;
    const BUFFER_ID: u32 = 7;
    const IS_MANAGED: u32 = 8;
    const DEVICE_ORDINAL: u32 = 9;
    const IS_IPC_CAPABLE: u32 = 10;
    const RANGE_START: u32 = 11;
    const RANGE_SIZE: u32 = 12;
    const MAPPED: u32 = 13;
    const POOL: u32 = 17;
    const HOST_MEMORY: u32 = 1;
    const DEVICE_MEMORY: u32 = 2;

    let mut machine = initialized()?;
    let allocation = machine.memory.containing(address).ok_or(INVALID_VALUE)?;
    let kind = allocation.kind;
    let flag = |flag: bool| value.cast::<u32>().set(flag.into());
    match attribute {
        CONTEXT => value.cast().set(allocation.context().unwrap_or(0)),
        MEMORY_TYPE => value.cast().set(if kind == Kind::Pinned { HOST_MEMORY } else { DEVICE_MEMORY }),
        DEVICE_POINTER => {
            let reference = allocation.reference(address);
            let context = machine.current().map_err(|_| INVALID_CONTEXT)?.handle;
            machine.check_reach(context, reference, READ).map_err(|_| INVALID_VALUE)?;
            value.cast().set(address)
        }
        HOST_POINTER if allocation.is_host_visible() => value.cast().set(address),
        SYNC_MEMOPS | IS_MANAGED => flag(kind == Kind::Managed),
        BUFFER_ID => value.cast().set(allocation.id),
        DEVICE_ORDINAL => value.cast().set(allocation.device as c_int),
        IS_IPC_CAPABLE => flag(kind == Kind::Device),
        RANGE_START => value.cast().set(allocation.address),
        RANGE_SIZE => value.cast().set(allocation.size),
        MAPPED => flag(true),
        POOL => value.cast().set(if kind == Kind::Pooled { allocation.owner } else { 0 }),
        _ => Err(INVALID_VALUE),
    }
}
