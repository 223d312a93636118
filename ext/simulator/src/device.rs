//! Initialisation, and the devices with their attributes.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;

use crate::abi::{Handle, Out};
use crate::environment::Settings;
use crate::machine::{INITIALIZED, Machine, check_initialized, initialized, lock};
use crate::pool::Pool;
use crate::status::{INVALID_DEVICE, INVALID_VALUE, NO_DEVICE, OUT_OF_MEMORY, Status, require};

const DRIVER_VERSION: c_int = 13000;

/// An H200's attributes, from number 1 on.
#[rustfmt::skip]
const DEVICE_ATTRIBUTES: [c_int; 147] = [
    /*   1 */ 1024, 1024, 1024, 64, 2147483647, 65535, 65535, 49152, 65536, 32,
    /*  11 */ 2147483647, 65536, 1980000, 512, 1, 132, 0, 0, 1, 0,
    /*  21 */ 131072, 131072, 65536, 16384, 16384, 16384, 32768, 32768, 2048, 512,
    /*  31 */ 1, 1, 0, 6, 0, 3201000, 6016, 62914560, 2048, 3,
    /*  41 */ 1, 32768, 2048, 1, 32768, 32768, 8192, 8192, 32768, 0,
    /*  51 */ 32, 32768, 32768, 2046, 32768, 131072, 65536, 16384, 16384, 16384,
    /*  61 */ 32768, 2048, 32768, 32768, 2048, 32768, 32768, 2046, 268435456, 131072,
    /*  71 */ 65000, 2097120, 32768, 32768, 9, 0, 32768, 1, 1, 1,
    /*  81 */ 233472, 65536, 1, 0, 0, 0, 2, 0, 1, 1,
    /*  91 */ 1, 0, 0, 0, 1, 1, 232448, 0, 1, 0,
    /* 101 */ 0, 1, 1, 0, 0, 32, 1, 39321600, 134217728, 1,
    /* 111 */ 1024, 1, 1, 1, 1, 1, 1, 100, 9, 1,
    /* 121 */ 1, 1, 1, 1, 1, 4, 1, 1, 1, 0,
    /* 131 */ -1, 0, 0, 0, 0, 0, 0, 0, 590680286, 415174878,
    /* 141 */ 1, 1, 0, 1, 1, 0, 0,
];

const fn known(attribute: usize) -> usize {
    DEVICE_ATTRIBUTES[attribute - 1] as usize
}

pub const MAX_THREADS_PER_BLOCK: usize = known(1);
pub const MAX_BLOCK: [usize; 3] = [known(2), known(3), known(4)];
pub const MAX_GRID: [usize; 3] = [known(5), known(6), known(7)];
pub const SHARED_PER_BLOCK: usize = known(8);
pub const WARP_SIZE: usize = known(10);
pub const MULTIPROCESSORS: usize = known(16);
pub const THREADS_PER_MULTIPROCESSOR: usize = known(39);
pub const ARCHITECTURE: usize = known(75) * 10 + known(76);
pub const SHARED_PER_MULTIPROCESSOR: usize = known(81);
pub const REGISTERS_PER_MULTIPROCESSOR: usize = known(82);
pub const SHARED_PER_BLOCK_OPT_IN: usize = known(97);
pub const BLOCKS_PER_MULTIPROCESSOR: usize = known(106);
pub const MAX_PERSISTING_L2_CACHE: usize = known(108);
pub const RESERVED_SHARED_PER_BLOCK: usize = known(111);

/// The one attribute that differs between devices: it is the ordinal.
const PCI_BUS_ATTRIBUTE: u32 = 33;
const PCI_DEVICE: usize = known(34);
const PCI_DOMAIN: usize = known(50);

pub struct Device {
    pub total: usize,
    pub free: usize,
    pub default_pool: Handle,
    pub primary_retains: usize,
}

impl Device {
    pub fn reserve(&mut self, bytes: usize) -> Status {
        self.free = self.free.checked_sub(bytes).ok_or(OUT_OF_MEMORY)?;
        Ok(())
    }
}

impl Machine {
    /// The index into `devices`.
    pub fn ordinal(&self, device: c_int) -> Status<usize> {
        usize::try_from(device).ok().filter(|&ordinal| ordinal < self.devices.len()).ok_or(INVALID_DEVICE)
    }
}

pub fn initialize(flags: u32) -> Status {
    require(flags == 0, INVALID_VALUE)?;
    let mut machine = lock();
    if machine.devices.is_empty() {
        let Settings { devices, memory } = Settings::read().map_err(|_| INVALID_VALUE)?;
        require(devices > 0, NO_DEVICE)?;
        for ordinal in 0..devices {
            let default_pool = machine.pools.insert(Pool::new(ordinal, memory));
            machine.devices.push(Device { total: memory, free: memory, default_pool, primary_retains: 0 });
        }
        INITIALIZED.store(true, SeqCst);
    }
    check_initialized()
}

pub fn driver_version(version: Out<c_int>) -> Status {
    version.set(DRIVER_VERSION)
}

pub fn count(count: Out<c_int>) -> Status {
    count.set(initialized()?.devices.len() as c_int)
}

pub fn get(device: Out<c_int>, ordinal: c_int) -> Status {
    initialized()?.ordinal(ordinal)?;
    device.set(ordinal)
}

pub fn name(name: Out<u8>, length: c_int, device: c_int) -> Status {
    initialized()?.ordinal(device)?;
    name.set_text(length.max(0) as usize, "Simulated H200").map(drop)
}

pub fn pci_bus_id(id: Out<u8>, length: c_int, device: c_int) -> Status {
    let bus = initialized()?.ordinal(device)?;
    id.set_text(length.max(0) as usize, &format!("{PCI_DOMAIN:04X}:{bus:02X}:{PCI_DEVICE:02X}.0")).map(drop)
}

pub fn uuid(uuid: Out<[u8; 16]>, device: c_int) -> Status {
    let mut bytes = *b"sgc-simulated-\0\0";
    bytes[15] = initialized()?.ordinal(device)? as u8;
    uuid.set(bytes)
}

pub fn total_memory(bytes: Out<usize>, device: c_int) -> Status {
    let machine = initialized()?;
    bytes.set(machine.devices[machine.ordinal(device)?].total)
}

pub fn attribute(value: Out<c_int>, attribute: u32, device: c_int) -> Status {
    initialized()?.ordinal(device)?;
    let shared_by_all = DEVICE_ATTRIBUTES.get((attribute as usize).wrapping_sub(1)).ok_or(INVALID_VALUE)?;
    value.set(if attribute == PCI_BUS_ATTRIBUTE { device } else { *shared_by_all })
}

pub fn can_access_peer(can: Out<c_int>, device: c_int, peer: c_int) -> Status {
    let machine = initialized()?;
    can.set((machine.ordinal(device)? != machine.ordinal(peer)?).into())
}
