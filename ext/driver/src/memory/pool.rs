//! The driver's stream-ordered memory pools.

use std::cell::{OnceCell, RefCell};
use std::rc::{Rc, Weak};

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED;
use cudarc::driver::sys::CUmemAccess_flags::{CU_MEM_ACCESS_FLAGS_PROT_NONE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
use cudarc::driver::sys::CUmemPool_attribute::{self, *};
use cudarc::driver::sys::{CUmemAccessDesc, CUmemAllocationType, CUmemLocation, CUmemLocationType, CUmemPoolProps};
use sgc_loader::table::Failure;

use super::{peer, reclaim};
use crate::api::{self, CUmemoryPool};
use crate::context::Part;
use crate::error::{Attempt, fail, output};
use crate::{Device, Result, source};

const KEEP_ALL: u64 = u64::MAX;

pub struct Pool {
    device: &'static Device,
    pub(super) handle: CUmemoryPool,
    keep: u64,
    owned: bool,
}

/// A device's pools.
#[derive(Default)]
pub(super) struct Pools {
    default: OnceCell<Option<Rc<Pool>>>,
    live: RefCell<Vec<Weak<Pool>>>,
    /// Dropped ones that still hold memory, and those that do not.
    pub draining: RefCell<Vec<CUmemoryPool>>,
    pub empty: RefCell<Vec<CUmemoryPool>>,
}

impl Part for Pools {}

fn location(device: &Device) -> CUmemLocation {
    CUmemLocation { type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: device.ordinal() }
}

pub(super) fn attribute(pool: CUmemoryPool, name: CUmemPool_attribute) -> Result<u64, Failure> {
    // SAFETY: no pool is ever destroyed, and no attribute takes more than 64 bits.
    output(|it: *mut u64| unsafe { api::cuMemPoolGetAttribute(pool, name as u32, it.cast()) })
}

pub(super) fn set_attribute(pool: CUmemoryPool, name: CUmemPool_attribute, mut value: u64) -> Result<(), Failure> {
    // SAFETY: as for `attribute`.
    unsafe { api::cuMemPoolSetAttribute(pool, name as u32, (&raw mut value).cast()) }
}

impl Pool {
    #[inline]
    pub(super) fn default_if_supported(device: &'static Device) -> Result<Option<&'static Rc<Self>>> {
        if let Some(pool) = Pools::of(device).default.get() {
            return Ok(pool.as_ref());
        }
        let mut pool = None;
        if device.known(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0 {
            // SAFETY: it writes one handle.
            let handle = output(|it| unsafe { api::cuDeviceGetDefaultMemPool(it, device.handle) });
            pool = Some(Self::adopt(device, handle.to("get the default memory pool")?, KEEP_ALL, false)?);
        }
        Ok(Pools::of(device).default.get_or_init(|| pool).as_ref())
    }

    pub fn default_of(device: &'static Device) -> Result<Rc<Self>> {
        source::check_not_forked()?;
        match Self::default_if_supported(device)? {
            Some(pool) => Ok(pool.clone()),
            None => fail!(code::NOT_SUPPORTED, "device {} has no memory pools", device.ordinal()),
        }
    }

    /// `keep` is how many unused bytes the pool holds back from the system; `None` is all.
    pub fn create(device: &'static Device, keep: Option<u64>) -> Result<Rc<Self>> {
        // SAFETY: all zeros are valid properties, each of whose enums has a zero member.
        let mut properties: CUmemPoolProps = unsafe { std::mem::zeroed() };
        properties.allocType = CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        properties.location = location(device);
        // Each pool reserves much address space, so a process can have only a hundred or so.
        let handle = reclaim::retrying(device, || {
            // SAFETY: it reads the properties and writes one handle.
            let create = || output(|it| unsafe { api::cuMemPoolCreate(it, &properties) });
            Pools::of(device).take_empty(device).map_or_else(create, Ok).to("create a memory pool")
        })?;
        Self::adopt(device, handle, keep.unwrap_or(KEEP_ALL), true)
    }

    fn adopt(device: &'static Device, handle: CUmemoryPool, keep: u64, owned: bool) -> Result<Rc<Self>> {
        let pool = Rc::new(Self { device, handle, keep, owned });
        set_attribute(handle, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, keep).to("set a memory pool's threshold")?;
        for peer in device.runtime.initialise()?.iter().filter(|other| peer::has_access(other, device)) {
            pool.open_to(peer, true)?;
        }
        let mut pools = Pools::of(device).live.borrow_mut();
        pools.retain(|known| known.strong_count() > 0);
        pools.push(Rc::downgrade(&pool));
        Ok(pool)
    }

    pub fn device(&self) -> &'static Device {
        self.device
    }

    pub fn is_default(&self) -> bool {
        !self.owned
    }

    pub(super) fn has_threshold(&self) -> bool {
        self.keep != KEEP_ALL
    }

    fn open_to(&self, peer: &Device, open: bool) -> Result<()> {
        let flags = if open { CU_MEM_ACCESS_FLAGS_PROT_READWRITE } else { CU_MEM_ACCESS_FLAGS_PROT_NONE };
        // SAFETY: the pool is alive, and the driver reads one description.
        unsafe { api::cuMemPoolSetAccess(self.handle, &CUmemAccessDesc { location: location(peer), flags }, 1) }
            .to(format_args!("set the access of device {} to a memory pool", peer.ordinal()))
    }

    /// Bytes in use, reserved from the system, and the peak of each.
    pub fn statistics(&self) -> Result<[u64; 4]> {
        reclaim::release_spares(self.device.runtime)?;
        let read = |name| attribute(self.handle, name).to("read a memory pool's statistics");
        Ok([
            read(CU_MEMPOOL_ATTR_USED_MEM_CURRENT)?,
            read(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT)?,
            read(CU_MEMPOOL_ATTR_USED_MEM_HIGH)?,
            read(CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)?,
        ])
    }

    /// Waits for the frees that are still queued, then gives unused memory beyond `keep` bytes back to the system.
    pub fn trim(&self, keep: u64) -> Result<()> {
        reclaim::finish_frees(self.device)?;
        self.trim_now(keep)
    }

    /// It may have gigabytes to unmap, so other threads run meanwhile.
    pub(super) fn trim_now(&self, keep: u64) -> Result<()> {
        let handle = self.handle as usize;
        // SAFETY: no pool is ever destroyed.
        let trim = move || unsafe { api::cuMemPoolTrimTo(handle as _, keep as usize) }.to("trim a memory pool");
        match self.device.live_contexts().first().map(|context| context.core.run_occupying(trim, Ok)) {
            Some(Err(error)) if error.code() == Some(crate::code::CONTEXT_IS_DESTROYED) => trim(),
            Some(result) => result,
            None => trim(),
        }
    }
}

impl Pools {
    #[inline]
    pub fn of(device: &Device) -> &Self {
        device.parts.get_or(Self::default)
    }

    pub fn live(&self) -> Vec<Rc<Pool>> {
        self.live.borrow().iter().filter_map(Weak::upgrade).collect()
    }

    pub fn open_to(&self, peer: &Device, open: bool) -> Result<()> {
        self.live().iter().try_for_each(|pool| pool.open_to(peer, open))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if self.owned {
            Pools::of(self.device).drop_pool(self.device, self.handle);
        }
    }
}
