//! Memory that another library lends to the gem, or the gem to another library.

use std::any::Any;
use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cudarc::driver::sys::CUmemorytype::CU_MEMORYTYPE_HOST;
use cudarc::driver::sys::CUpointer_attribute::{self as Attribute, *};

use super::Region;
use crate::context::Task;
use crate::error::fail;
use crate::queue::{Hold, Location, Owner, Queues, Resource, User, Work};
use crate::{Context, Origin, Result, Stream, code};

/// Has what keeps another library's memory alive.
struct Lender(Cell<Option<Box<dyn Any>>>);

impl Owner for Lender {
    /// Nothing can make that library's next work wait, so the keeper stays until the gem's work is over.
    fn release(&self, memory: &Resource) -> Option<Task<()>> {
        let (mut keeper, usage) = (self.0.take(), memory.usage.take());
        if !usage.has_passed() {
            memory.runtime.when_tidying(move || usage.poll() && keeper.take().is_some());
        }
        None
    }

    fn is_known_by_address(&self) -> bool {
        true
    }
}

/// While it lasts, freeing host memory does not give it back.
pub struct HostLoan(#[allow(dead_code)] Hold);

/// Dropping it, on any thread, ends a loan of device memory.
pub struct DeviceLoan(Arc<AtomicBool>);

impl Drop for DeviceLoan {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Release);
    }
}

impl Region {
    /// An array in another library's memory, whose place is checked with the driver. `keep` runs only on success, and
    /// its value is dropped when neither the program nor queued work has any use for the array.
    pub fn borrowed<T: Any>(context: &Rc<Context>, address: u64, bytes: u64, keep: impl FnOnce() -> T) -> Result<Self> {
        let unchecked = Self::foreign(context, address, bytes)?;
        let location = if bytes == 0 { Location::Nowhere } else { unchecked.locate(context)? };
        let charge = context.device().pressure.charge(context.core.runtime(), bytes)?;
        let resource = Resource::in_context(context, location, address, Lender(Cell::new(Some(Box::new(keep())))));
        Ok(Self::whole(resource.charged(charge), bytes, true))
    }

    fn locate(&self, context: &Context) -> Result<Location> {
        let (address, bytes) = (self.address(), self.remaining());
        let ask = |attribute: Attribute| self.attribute(attribute as u32);
        let start = match ask(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) {
            Err(error) if error.code() == Some(code::INVALID_VALUE) => {
                fail!(code::INVALID_VALUE, "address {address:#x} is in no memory that CUDA knows")
            }
            answer => answer?,
        };
        let room = (start + ask(CU_POINTER_ATTRIBUTE_RANGE_SIZE)?).saturating_sub(address);
        if bytes > room {
            fail!(
                code::INVALID_VALUE,
                "{bytes} bytes are out of bounds: the allocation has {room} from {address:#x} on"
            );
        }
        if ask(CU_POINTER_ATTRIBUTE_IS_MANAGED)? != 0 {
            return Ok(Location::Managed);
        }
        if ask(CU_POINTER_ATTRIBUTE_MEMORY_TYPE)? == CU_MEMORYTYPE_HOST as u64 {
            fail!(code::INVALID_VALUE, "address {address:#x} is in host memory, not on a device");
        }
        let (theirs, ours) = (ask(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)?, context.device().ordinal());
        if theirs != ours as u64 {
            fail!(
                code::INVALID_DEVICE,
                "the memory is on device {theirs}, but the current context is on device {ours}"
            );
        }
        // Memory from a pool, or mapped by hand, has no context.
        match ask(CU_POINTER_ATTRIBUTE_CONTEXT).unwrap_or(0) {
            0 => Ok(Location::Device),
            owner if owner == context.core.handle as u64 => Ok(Location::Context),
            _ => fail!(
                code::INVALID_CONTEXT,
                "the memory belongs to another context on device {ours}; make that current"
            ),
        }
    }

    /// Lends device memory to a library that will use it on `stream`, which comes after all the gem's work on it.
    /// The memory is not reused before the loan has ended, and what was queued there by then has run.
    pub fn lend_on(&self, stream: Option<&Stream>) -> Result<DeviceLoan> {
        let Some(context) = self.context().filter(|_| !self.is_host()) else { fail!(Type, "it is no device memory") };
        let (timeline, touches) = (Queues::timeline(context, stream).clone(), [self.touch(User::Array.writes())]);
        timeline.check_is_of(&context.core, "tensor")?;
        timeline.submit(&Work::unrecordable("lend memory", &touches).weightless(), |_| Ok(()))?;
        let (has_ended, hold) = (Arc::new(AtomicBool::new(false)), self.resource.hold());
        let loan = DeviceLoan(has_ended.clone());
        context.core.runtime().when_tidying(move || {
            let _kept_until_this_is_dropped = &hold;
            // While a helper occupies the driver, ordering streams would block.
            let is_over = has_ended.load(Ordering::Acquire) && !timeline.core.gate.traffic.is_occupied();
            if is_over && !timeline.is_closed() {
                _ = touches[0].order_and_note(&timeline, timeline.next_ticket());
            }
            is_over
        });
        Ok(loan)
    }

    /// Pinned memory vanishes with its context, whoever still looks at it.
    pub fn can_lend_on_host(&self) -> bool {
        self.is_host() && self.context().is_none_or(|context| context.origin() == Origin::Primary)
    }

    /// Lends host memory, once the queued copies that use it are done.
    pub fn lend_on_host(&self) -> Result<HostLoan> {
        if !self.can_lend_on_host() {
            fail!(Type, "only pageable memory, and a primary context's pinned memory, can be lent");
        }
        self.with_host_bytes(0, self.remaining(), |_| ())?;
        Ok(HostLoan(self.resource.hold()))
    }
}
