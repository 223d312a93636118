//! Device memory that other processes open.

use std::cell::Cell;
use std::rc::Rc;

use cudarc::driver::sys::CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS;
use cudarc::driver::sys::CUipcMemHandle;

use super::Region;
use super::allocation::free_later;
use crate::context::{Offers, Release, Task};
use crate::error::{Attempt, fail, output};
use crate::queue::{Location, Owner, Resource};
use crate::{Context, Offer, Result, api};

/// The driver packs smaller allocations into blocks of this size, and shares whole blocks.
const BLOCK: u64 = 2 << 20;

#[derive(Default)]
struct Shareable(Cell<Option<Offer>>);

impl Owner for Shareable {
    fn release(&self, memory: &Resource) -> Option<Task<()>> {
        let context = memory.context_to_release_in()?;
        self.0.take().inspect(|offer| Offers::of(context).withdraw(offer.id));
        Some(free_later(context, memory.address, memory.charged_bytes(), false))
    }

    fn offer(&self) -> Option<&Cell<Option<Offer>>> {
        Some(&self.0)
    }
}

/// Another process's memory. The driver counts how often it is open.
struct Opened;

impl Owner for Opened {
    fn release(&self, memory: &Resource) -> Option<Task<()>> {
        let address = memory.address;
        // SAFETY: this runs once for each opening, and the queue calls it when no queued work can still use the memory.
        let close = move || unsafe { api::cuIpcCloseMemHandle(address) }.to("close shared memory");
        Some(memory.context_to_release_in()?.core.gate.release(Release::Memory(0), move |gate| gate.visit(close)))
    }

    fn is_known_by_address(&self) -> bool {
        true
    }
}

/// What an array of this size takes, so that it shares its blocks with no other.
pub(super) fn footprint(bytes: u64) -> u64 {
    bytes.max(1).checked_next_multiple_of(BLOCK).unwrap_or(bytes)
}

pub(super) fn adopt(context: &Rc<Context>, address: u64) -> Rc<Resource> {
    Resource::in_context(context, Location::Context, address, Shareable::default())
}

impl Region {
    /// Offers its allocation to other processes, once the work queued on that is done. With the offer comes its offset.
    pub fn share(&self) -> Result<(Offer, u64)> {
        let memory = &self.resource;
        self.check()?;
        let (Some(context), Some(noted)) = (self.context(), memory.owner.offer()) else {
            fail!(
                code::INVALID_VALUE,
                "only the array that was made with memory: :shareable can be shared, since the driver cannot export pool \
                 memory; make a copy(memory: :shareable), or pass on the token that this one was opened with"
            )
        };
        memory.runtime.forbid_in_capture("share memory")?;
        memory.runtime.wait_until(None, || self.check().map(|()| memory.usage.poll()))?;
        let _entered = context.core.enter_in_turn()?;
        self.check()?;
        let export = || {
            // SAFETY: the address starts a live allocation of cuMemAlloc, and a handle is 64 bytes.
            let handle = output(|it: *mut [u8; 64]| unsafe { api::cuIpcGetMemHandle(it.cast(), memory.address) });
            Offers::make(context, handle.to("share memory")?, memory.clone())
        };
        let offer = noted.get().map_or_else(export, Ok)?;
        noted.set(Some(offer));
        Ok((offer, self.address() - memory.address))
    }

    /// An array in offered memory. Freeing it closes it.
    pub fn open(context: &Rc<Context>, offer: &Offer, offset: u64, bytes: u64) -> Result<Self> {
        let runtime = context.core.runtime();
        runtime.forbid_in_capture("open shared memory")?;
        let Some(end) = offset.checked_add(bytes).filter(|&end| end <= i64::MAX as u64) else {
            fail!(Range, "{bytes} bytes at offset {offset} are more than any memory can hold")
        };
        // The driver refuses a process its own handle.
        let memory = match offer.own::<Rc<Resource>>(runtime).filter(|own| !own.is_released()) {
            Some(own) => own.heir(&own),
            None => open_foreign(context, offer)?,
        };
        Self::whole(memory, end, true).owning_part(offset, bytes)
    }
}

fn open_foreign(context: &Rc<Context>, offer: &Offer) -> Result<Rc<Resource>> {
    context.check().and_then(|()| offer.check_foreign(context, "memory"))?;
    let (handle, owner) = (CUipcMemHandle { reserved: offer.handle.map(|byte| byte as _) }, context.clone());
    let open = move || {
        // SAFETY: the context is current, the handle's owner still has its memory, and the driver writes one address.
        output(|it| unsafe { api::cuIpcOpenMemHandle_v2(it, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as u32) })
            .to("open shared memory")
    };
    context
        .core
        .run_occupying(open, move |address| Ok(Resource::in_context(&owner, Location::Context, address, Opened)))
}
