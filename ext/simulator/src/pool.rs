//! Memory pools, and allocation in stream order.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::Arc;

use crate::abi::{Handle, In, Location, Out, PoolAccess, PoolProperties};
use crate::address_space::{Kind, footprint};
use crate::device::Device;
use crate::machine::{Machine, healthy, initialized};
use crate::memory::{READ, READ_WRITE};
use crate::queue::Work;
use crate::status::{INVALID_DEVICE, INVALID_VALUE, OUT_OF_MEMORY, Status, require};

/// A pool takes device memory in steps of this size, while the device has that much.
const GRANULE: usize = 2 << 20;
const PINNED_ALLOCATION: u32 = 1;
const DEVICE_LOCATION: u32 = 1;

const FIRST_REUSE_POLICY: u32 = 1;
const LAST_REUSE_POLICY: u32 = 3;
const RELEASE_THRESHOLD: u32 = 4;
const RESERVED_CURRENT: u32 = 5;
const RESERVED_HIGH: u32 = 6;
const USED_CURRENT: u32 = 7;
const USED_HIGH: u32 = 8;

#[derive(Default)]
pub struct Pool {
    device: usize,
    max_size: usize,
    release_threshold: usize,
    reuse_policies: [bool; 3],
    /// Access flags by the ordinal of another device.
    access: BTreeMap<usize, u32>,
    /// The bytes that were asked for.
    used: usize,
    used_high: usize,
    /// `used`, with padding.
    occupied: usize,
    reserved: usize,
    reserved_high: usize,
}

impl Pool {
    pub fn new(device: usize, max_size: usize) -> Self {
        Self { device, max_size, reuse_policies: [true; 3], ..Self::default() }
    }

    pub fn access_from(&self, device: usize) -> u32 {
        self.access.get(&device).copied().unwrap_or(0)
    }

    fn make_room(&mut self, device: &mut Device, footprint: usize) -> Status {
        let ceiling = self.max_size.min(self.reserved + device.free);
        let needed = self.occupied.checked_add(footprint).filter(|&needed| needed <= ceiling).ok_or(OUT_OF_MEMORY)?;
        if needed > self.reserved {
            let reserved = needed.next_multiple_of(GRANULE).min(ceiling);
            device.reserve(reserved - self.reserved)?;
            self.reserved = reserved;
            self.reserved_high = self.reserved_high.max(reserved);
        }
        Ok(())
    }

    fn trim(&mut self, devices: &mut [Device], keep: usize) {
        let reserved = self.reserved.min(keep.max(self.occupied.next_multiple_of(GRANULE)));
        devices[self.device].free += self.reserved - reserved;
        self.reserved = reserved;
    }
}

impl Machine {
    /// Ends a synchronize call, which is when pools give back what exceeds their thresholds.
    pub fn after_synchronize(&mut self, context: Handle) -> Status {
        for pool in self.pools.live.values_mut() {
            pool.trim(&mut self.devices, pool.release_threshold);
        }
        self.check_health()?;
        self.findings.report_fault(context)
    }

    pub fn return_to_pool(&mut self, handle: Handle, size: usize, footprint: usize) {
        if let Some(pool) = self.pools.live.get_mut(&handle) {
            pool.used -= size;
            pool.occupied -= footprint;
        }
    }

    fn check_pool(&self, handle: Handle) -> Status {
        if !self.pools.live.contains_key(&handle) {
            self.pools.refuse(handle);
            return Err(INVALID_VALUE);
        }
        Ok(())
    }

    fn device_at(&self, location: Location) -> Status<usize> {
        require(location.kind == DEVICE_LOCATION, INVALID_VALUE)?;
        self.ordinal(location.id)
    }
}

pub fn default(pool: Out<Handle>, device: c_int) -> Status {
    let machine = initialized()?;
    pool.set(machine.devices[machine.ordinal(device)?].default_pool)
}

pub fn create(pool: Out<Handle>, properties: In<PoolProperties>) -> Status {
    let mut machine = healthy()?;
    pool.check()?;
    let properties = properties.get()?;
    require(properties.allocation_type == PINNED_ALLOCATION, INVALID_VALUE)?;
    let device = machine.device_at(properties.location).map_err(|_| INVALID_VALUE)?;
    let max_size = if properties.max_size == 0 { usize::MAX } else { properties.max_size };
    pool.set(machine.pools.insert(Pool::new(device, max_size)))
}

pub fn attribute(pool: Handle, attribute: u32, value: Out<u8>) -> Status {
    let machine = initialized()?;
    machine.check_pool(pool)?;
    let pool = machine.pools.get(pool)?;
    match attribute {
        FIRST_REUSE_POLICY..=LAST_REUSE_POLICY => {
            value.cast::<c_int>().set(pool.reuse_policies[(attribute - FIRST_REUSE_POLICY) as usize].into())
        }
        RELEASE_THRESHOLD => value.cast().set(pool.release_threshold),
        RESERVED_CURRENT => value.cast().set(pool.reserved),
        RESERVED_HIGH => value.cast().set(pool.reserved_high),
        USED_CURRENT => value.cast().set(pool.used),
        USED_HIGH => value.cast().set(pool.used_high),
        _ => Err(INVALID_VALUE),
    }
}

pub fn set_attribute(pool: Handle, attribute: u32, value: In<u8>) -> Status {
    let mut machine = initialized()?;
    machine.check_pool(pool)?;
    let pool = machine.pools.get_mut(pool)?;
    match attribute {
        FIRST_REUSE_POLICY..=LAST_REUSE_POLICY => {
            pool.reuse_policies[(attribute - FIRST_REUSE_POLICY) as usize] = value.cast::<c_int>().get()? != 0;
        }
        RELEASE_THRESHOLD => pool.release_threshold = value.cast().get()?,
        RESERVED_HIGH if value.cast::<u64>().get()? == 0 => pool.reserved_high = pool.reserved,
        USED_HIGH if value.cast::<u64>().get()? == 0 => pool.used_high = pool.used,
        _ => return Err(INVALID_VALUE),
    }
    Ok(())
}

pub fn set_access(pool: Handle, access: In<PoolAccess>, count: usize) -> Status {
    let mut machine = healthy()?;
    machine.check_pool(pool)?;
    let home = machine.pools.get(pool)?.device;
    let mut changes = Vec::new();
    for index in 0..count {
        let PoolAccess { location, flags } = access.at(index)?;
        let device = machine.device_at(location)?;
        require(matches!(flags, 0 | READ | READ_WRITE), INVALID_VALUE)?;
        require(device != home || flags == READ_WRITE, INVALID_DEVICE)?;
        changes.push((device, flags));
    }
    machine.pools.get_mut(pool)?.access.extend(changes);
    Ok(())
}

pub fn trim(pool: Handle, keep: usize) -> Status {
    let machine = &mut *healthy()?;
    machine.check_pool(pool)?;
    machine.pools.get_mut(pool)?.trim(&mut machine.devices, keep);
    Ok(())
}

pub fn allocate(address: Out<usize>, bytes: usize, handle: Handle, stream: Handle) -> Status {
    let machine = &mut *initialized()?;
    let target = machine.target(stream)?;
    machine.check_pool(handle)?;
    address.check()?;
    if bytes == 0 {
        return address.set(0);
    }
    let pool = machine.pools.get_mut(handle)?;
    pool.make_room(&mut machine.devices[pool.device], footprint(bytes)?)?;
    let allocation = machine.memory.insert(Kind::Pooled, handle, pool.device, bytes)?;
    pool.occupied += footprint(bytes)?;
    pool.used += bytes;
    pool.used_high = pool.used_high.max(pool.used);

    let claim = Arc::new(());
    allocation.awaited = true;
    allocation.graph = target.capture.map(|_| Arc::downgrade(&claim));
    let memory = allocation.reference(allocation.address);
    machine.submit(target, Work::Allocate { memory, _claim: claim });
    address.set(memory.base)
}

pub fn free(address: usize, stream: Handle) -> Status {
    let mut machine = initialized()?;
    let target = machine.target(stream)?;
    if address == 0 {
        return Ok(());
    }
    let allocation = machine.memory.allocations.get_mut(&address).ok_or(INVALID_VALUE)?;
    require(matches!(allocation.kind, Kind::Pooled | Kind::Device) && !allocation.freeing, INVALID_VALUE)?;
    let memory = allocation.reference(address);
    let work = if target.capture.is_some() {
        require(allocation.graph.is_some(), INVALID_VALUE)?;
        Work::FreeInGraph(memory)
    } else {
        allocation.graph = None;
        Work::Free(memory)
    };
    allocation.freeing = true;
    machine.submit(target, work);
    Ok(())
}
