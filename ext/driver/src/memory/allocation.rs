//! The ways to get memory, each with the owner that takes it back.

use std::rc::Rc;
use std::sync::Arc;

use cudarc::driver::sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL;
use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE};

use super::{Pool, heap, interprocess, reclaim};
use crate::context::gate::Gate;
use crate::context::{Occupied, Release, Task, spawn};
use crate::error::{Attempt, fail, output};
use crate::queue::{Location, Owner, Queues, Resource, Timeline};
use crate::{Context, Result, Runtime, Stream, api};

pub(super) const PINNED_FLAGS: u32 = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
/// The system takes milliseconds to unmap this much.
const SLOW_TO_UNMAP: u64 = 64 << 20;

/// Where an array's memory comes from.
#[derive(Clone)]
pub enum Allocator {
    /// The device's default pool, or plain memory on a device without pools.
    Default,
    Pool(Rc<Pool>),
    Plain,
    Managed,
    /// Plain memory that other processes can open.
    Shareable,
}

/// There is nothing to release: it has no bytes, or is lent.
pub(crate) struct Borrowed;

impl Owner for Borrowed {}

pub(super) struct OtherLibrary;

impl Owner for OtherLibrary {
    fn unfreeable(&self) -> Option<&'static str> {
        Some("another library's memory")
    }

    fn is_known_by_address(&self) -> bool {
        true
    }
}

struct Libc;

impl Owner for Libc {
    fn release(&self, memory: &Resource) -> Option<Task<()>> {
        let address = memory.address;
        // SAFETY: it came from calloc, and only one of the two calls below runs, when nothing holds it.
        let free = move || unsafe { libc::free(address as *mut _) };
        if memory.charged_bytes() < SLOW_TO_UNMAP || spawn(free).is_err() {
            free();
        }
        None
    }
}

/// Plain, managed or pinned memory.
struct Driver;

impl Owner for Driver {
    fn release(&self, memory: &Resource) -> Option<Task<()>> {
        let is_pinned = memory.location == Location::Pinned;
        Some(free_later(memory.context_to_release_in()?, memory.address, memory.charged_bytes(), is_pinned))
    }
}

/// The address must have no other owner.
pub(super) fn free_later(context: &Context, address: u64, bytes: u64, is_pinned: bool) -> Task<()> {
    // SAFETY: this runs once, and the queue calls it when no queued work can still use the memory.
    let free = move || unsafe { if is_pinned { api::cuMemFreeHost(address as _) } else { api::cuMemFree_v2(address) } };
    context.core.gate.release(Release::Memory(bytes), move |gate| gate.visit(|| free().to("free memory")))
}

/// Zeroed.
pub(super) fn pageable(runtime: &'static Runtime, bytes: u64) -> Result<Rc<Resource>> {
    let charge = runtime.host_pressure.charge(runtime, bytes)?;
    // SAFETY: calloc takes any size, and answers null when it cannot give that much.
    let address = unsafe { libc::calloc(bytes.max(1) as usize, 1) };
    if address.is_null() {
        fail!(code::OUT_OF_MEMORY, "could not allocate {bytes} bytes of host memory");
    }
    Ok(Resource::pageable(runtime, address as u64, Libc).charged(charge))
}

/// For a helper. Pinning holds the driver's lock for half a millisecond a MiB.
pub(super) fn pin(gate: &Arc<Gate>, _: Occupied, bytes: u64) -> Result<u64> {
    // SAFETY: the context is current, and the driver writes one pointer.
    let allocate = || output(|it| unsafe { api::cuMemHostAlloc(it, bytes.max(1) as usize, PINNED_FLAGS) });
    gate.visit(|| allocate().map(|it| it as u64).to(format_args!("allocate {bytes} bytes of pinned host memory")))
}

/// Zeroed.
pub(super) fn pinned(context: &Rc<Context>, bytes: u64) -> Result<Rc<Resource>> {
    let runtime = context.core.runtime();
    runtime.forbid_in_capture("allocate memory")?;
    reclaim::retrying(context.device(), || {
        let charge = runtime.host_pressure.charge(runtime, bytes)?;
        // Taking turns also keeps a loop of these from outrunning the release of what it drops.
        runtime.wait_until(None, || context.check().map(|()| !context.core.gate.traffic.stops_work()))?;
        let (gate, occupied, context) = (context.core.gate.clone(), context.core.gate.occupy(), context.clone());
        let allocate = move || {
            gate.visit(|| {
                let address = pin(&gate, occupied, bytes)?;
                // SAFETY: it has at least `bytes` bytes, which nothing else knows yet, and its context is held.
                unsafe { (address as *mut u8).write_bytes(0, bytes as usize) };
                Ok(address)
            })
        };
        let adopt =
            move |address| Ok(Resource::in_context(&context, Location::Pinned, address, Driver).charged(charge));
        runtime.run_and_adopt(allocate, adopt)
    })
}

#[inline]
pub(super) fn on_device(
    context: &Rc<Context>,
    bytes: u64,
    allocator: &Allocator,
    stream: Option<&Stream>,
) -> Result<Rc<Resource>> {
    let timeline = Queues::timeline(context, stream);
    if context.core.runtime().captures.get() > 0 && timeline.is_capturing() {
        return in_capture(context, bytes, allocator, timeline);
    }
    context.core.runtime().forbid_in_capture("allocate memory other than an array on the capture's stream")?;
    obtain(context, bytes, allocator, timeline)
}

const FROM_DEFAULT_POOL: usize = 0;

#[cold]
fn in_capture(
    context: &Rc<Context>,
    bytes: u64,
    allocator: &Allocator,
    timeline: &Rc<Timeline>,
) -> Result<Rc<Resource>> {
    timeline.check_is_of(&context.core, "new array")?;
    let allocate = || obtain(context, bytes, allocator, heap::stream_for_captures(context)?);
    let source = match allocator {
        Allocator::Default => FROM_DEFAULT_POOL,
        Allocator::Plain => 1,
        Allocator::Managed => 2,
        Allocator::Pool(pool) => Rc::as_ptr(pool) as usize,
        Allocator::Shareable => {
            fail!(code::STREAM_CAPTURE_UNSUPPORTED, "cannot allocate shareable memory in a capture")
        }
    };
    if bytes == 0 { allocate() } else { timeline.record_allocation((bytes, source), allocate) }
}

/// Memory for one step of a capture.
pub(super) fn for_step(context: &Rc<Context>, bytes: u64, timeline: &Timeline) -> Result<Rc<Resource>> {
    timeline.check_is_of(&context.core, "library handle")?;
    let allocate = || obtain(context, bytes, &Allocator::Default, heap::stream_for_captures(context)?);
    timeline.take_scratch((bytes, FROM_DEFAULT_POOL), allocate)
}

#[inline]
fn obtain(context: &Rc<Context>, bytes: u64, allocator: &Allocator, timeline: &Rc<Timeline>) -> Result<Rc<Resource>> {
    let (device, runtime) = (context.device(), context.core.runtime());
    let pool = match allocator {
        Allocator::Default => Pool::default_if_supported(device)?,
        Allocator::Pool(pool) => Some(pool),
        Allocator::Plain | Allocator::Managed | Allocator::Shareable => None,
    };
    let bytes = if matches!(allocator, Allocator::Shareable) { interprocess::footprint(bytes) } else { bytes };
    if let Some(pool) = pool.filter(|pool| !pool.device().is(device)) {
        let (theirs, ours) = (pool.device().ordinal(), device.ordinal());
        fail!(code::INVALID_DEVICE, "the pool is on device {theirs}, but the context is on device {ours}");
    }
    if bytes == 0 {
        // The driver refuses to allocate none.
        return context.check().map(|()| Resource::in_context(context, Location::Nowhere, 0, Borrowed));
    }
    let allocated = reclaim::retrying(device, || {
        let charge = device.pressure.charge(runtime, bytes)?;
        let memory = match pool {
            Some(pool) => heap::allocate(context, bytes, pool, timeline)?,
            None => from_driver(context, bytes, allocator)?,
        };
        Ok(memory.charged(charge))
    });
    allocated.map_err(|error| reclaim::explain_shortage(context, error))
}

/// This can take tens of milliseconds on a device that pools have filled.
fn from_driver(context: &Rc<Context>, bytes: u64, allocator: &Allocator) -> Result<Rc<Resource>> {
    let (managed, shareable) = (matches!(allocator, Allocator::Managed), matches!(allocator, Allocator::Shareable));
    let allocate = move || {
        // SAFETY: the context is current, and the driver writes one address.
        let address = output(|it| unsafe {
            match managed {
                true => api::cuMemAllocManaged(it, bytes as usize, CU_MEM_ATTACH_GLOBAL as u32),
                false => api::cuMemAlloc_v2(it, bytes as usize),
            }
        });
        address.to(format_args!("allocate {bytes} bytes"))
    };
    let (location, owner) = (if managed { Location::Managed } else { Location::Context }, context.clone());
    context.core.run_occupying(allocate, move |address| match shareable {
        true => Ok(interprocess::adopt(&owner, address)),
        false => Ok(Resource::in_context(&owner, location, address, Driver)),
    })
}
