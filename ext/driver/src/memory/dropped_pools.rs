//! Pools that the program has let go of. They are emptied and used again, never destroyed.
//!
//! The driver corrupts its own memory if a pool's end meets `cuCtxSynchronize` on another thread. A pool with frees still
//! queued ends at a moment of the driver's choosing, so no lock could keep the two apart.

use cudarc::driver::sys::CUmemPool_attribute::*;

use super::pool::{Pools, attribute, set_attribute};
use crate::Device;
use crate::api::{self, CUmemoryPool};
use crate::queue::Queues;

fn is_empty(pool: CUmemoryPool) -> bool {
    // SAFETY: no pool is ever destroyed.
    let trimmed = unsafe { api::cuMemPoolTrimTo(pool, 0) };
    trimmed.is_ok() && attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) == Ok(0)
}

impl Pools {
    pub(super) fn drop_pool(&self, device: &Device, pool: CUmemoryPool) {
        _ = set_attribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, 0);
        self.draining.borrow_mut().push(pool);
        self.drain_dropped(device);
    }

    /// Gives back what dropped pools hold, as far as their frees have finished. It never waits.
    pub(super) fn drain_dropped(&self, device: &Device) {
        let contexts = device.live_contexts();
        let is_free = device.runtime.captures.get() == 0 && contexts.iter().all(|context| context.core.is_clear());
        if !is_free || self.set_aside_empty_pools() {
            return;
        }
        for context in &contexts {
            _ = Queues::of(context).reveal_finished_frees();
        }
        self.set_aside_empty_pools();
    }

    /// Whether all were empty.
    fn set_aside_empty_pools(&self) -> bool {
        let mut draining = self.draining.borrow_mut();
        self.empty.borrow_mut().extend(draining.extract_if(.., |pool| is_empty(*pool)));
        draining.is_empty()
    }

    /// A dropped pool that is as good as new.
    pub(super) fn take_empty(&self, device: &Device) -> Option<CUmemoryPool> {
        self.drain_dropped(device);
        let pool = self.empty.borrow_mut().pop()?;
        let peaks = [CU_MEMPOOL_ATTR_USED_MEM_HIGH, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH];
        peaks.into_iter().try_for_each(|peak| set_attribute(pool, peak, 0)).ok().map(|()| pool)
    }
}
