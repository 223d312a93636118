//! A context's pool memory: taking it and giving it back in stream order, and keeping some for the next array.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use slab::Slab;

use super::Pool;
use super::allocation::free_later;
use crate::api::{self, CUdeviceptr};
use crate::context::{Farewell, Part, Task};
use crate::error::{Attempt, Lazy, output};
use crate::queue::{Location, Owner, PrivateStream, Queues, Resource, Timeline, Touch, Usage, User, Work};
use crate::{Context, Result, Runtime, Source, source};

const MOST_SPARES: usize = 128;
const LARGEST_SPARE: u64 = 8 << 20;
const MOST_SPARE_BYTES: u64 = 128 << 20;

#[derive(Default)]
struct Heap {
    /// Pool memory outlives its context in the driver, so the context lists it.
    blocks: RefCell<Slab<CUdeviceptr>>,
    /// Freed blocks of the default pool, oldest first, each with a stream that comes after every use of it. Programs ask
    /// for the same sizes again and again, and the driver takes twice as long to take a block back and hand it out.
    spares: RefCell<VecDeque<(Block, Rc<Timeline>)>>,
    spare_bytes: Cell<u64>,
    /// For frees that have no stream of their own left. It is made ahead, because a release cannot wait for it.
    janitor: OnceCell<PrivateStream>,
    /// Allocates the arrays that are made inside captures.
    for_captures: OnceCell<PrivateStream>,
}

#[derive(Clone, Copy)]
struct Block {
    address: u64,
    bytes: u64,
    /// Its place in `Heap::blocks`.
    index: usize,
}

struct Pooled(Rc<Pool>, Block);

#[inline]
pub(super) fn allocate(
    context: &Rc<Context>,
    bytes: u64,
    pool: &Rc<Pool>,
    timeline: &Rc<Timeline>,
) -> Result<Rc<Resource>> {
    let heap = Heap::of(context);
    timeline.check_is_of(&context.core, "new array")?;
    if heap.janitor.get().is_none() {
        Queues::of(context).private_in(&heap.janitor)?;
    }
    let mut block = Block { address: 0, bytes, index: 0 };
    let ticket = timeline.submit(&Work::aside(), |stream| {
        if let Some(spare) = pool.is_default().then(|| heap.take_spare(bytes, timeline)).flatten() {
            block = spare;
            return Ok(());
        }
        // SAFETY: the pool and the stream are alive, and the driver writes one address.
        let address = output(|it| unsafe { api::cuMemAllocFromPoolAsync(it, bytes as usize, pool.handle, stream) });
        block.address = address.to(Lazy(|| format!("allocate {bytes} bytes")))?;
        block.index = heap.blocks.borrow_mut().insert(block.address);
        if pool.has_threshold() {
            Queues::of(context).needs_synchronize_call.set(true);
        }
        Ok(())
    })?;
    let resource = Resource::in_context(context, Location::Device, block.address, Pooled(pool.clone(), block));
    let touch = Touch { resource, addresses: block.address..block.address + bytes, access: User::Array.writes() };
    touch.order_and_note(timeline, ticket).map(|()| touch.resource)
}

pub(super) fn stream_for_captures(context: &Context) -> Result<&Rc<Timeline>> {
    Queues::of(context).private_in(&Heap::of(context).for_captures)
}

/// For whatever counts or reclaims pool memory.
pub(super) fn release_spares(runtime: &Runtime) {
    runtime.live_contexts().iter().for_each(|context| Heap::of(context).keep_at_most(0, 0));
}

impl Owner for Pooled {
    #[inline]
    fn release(&self, memory: &Resource) -> Option<Task<()>> {
        let (context, &Self(ref pool, block)) = (memory.context_to_release_in()?, self);
        if !context.core.gate.traffic.is_occupied() {
            return give_back(context, pool, block, &memory.usage);
        }
        let (owner, pool, usage) = (context.clone(), pool.clone(), memory.usage.take());
        context.core.when_free(move || _ = (!owner.is_destroyed()).then(|| give_back(&owner, &pool, block, &usage)));
        None
    }
}

/// Frees on the stream that used it last, whose next allocation can then have it at once. If there is none, the janitor
/// waits for all the users, so that a free never stalls one of the program's streams.
#[inline]
fn give_back(context: &Context, pool: &Pool, block: Block, usage: &Usage) -> Option<Task<()>> {
    let heap = Heap::of(context);
    let timeline = match usage.last_user(|timeline| timeline.core.is(&context.core) && !timeline.is_closed()) {
        Some(timeline) if pool.is_default() && block.bytes <= LARGEST_SPARE && keeps_spares() => {
            heap.spares.borrow_mut().push_back((block, timeline));
            heap.spare_bytes.set(heap.spare_bytes.get() + block.bytes);
            heap.keep_at_most(MOST_SPARES, MOST_SPARE_BYTES);
            return None;
        }
        Some(timeline) => Some(timeline),
        None => heap.janitor_after(|janitor| usage.precede(janitor)),
    };
    if let Some(timeline) = timeline.filter(|timeline| heap.free(block, timeline).is_ok()) {
        timeline.has_unseen_frees.set(timeline.has_unseen_frees.get() || pool.has_threshold());
        return None;
    }
    heap.blocks.borrow_mut().try_remove(block.index);
    Some(free_later(context, block.address, block.bytes, false))
}

#[inline]
fn keeps_spares() -> bool {
    !source::loaded().is_some_and(Source::watches_memory)
}

impl Heap {
    #[inline]
    fn of(context: &Context) -> &Self {
        context.parts.get_or(Self::default)
    }

    fn janitor_after(&self, order: impl FnOnce(&Timeline) -> Result<()>) -> Option<Rc<Timeline>> {
        self.janitor.get().filter(|janitor| order(&janitor.0).is_ok()).map(|janitor| janitor.0.clone())
    }

    #[inline]
    fn take_spare(&self, bytes: u64, timeline: &Rc<Timeline>) -> Option<Block> {
        let mut spares = self.spares.borrow_mut();
        let index = spares.iter().rposition(|(block, user)| block.bytes == bytes && Rc::ptr_eq(user, timeline))?;
        self.spare_bytes.set(self.spare_bytes.get() - bytes);
        spares.remove(index).map(|(block, _)| block)
    }

    /// Gives the oldest spares back to their pool. One that cannot be freed stays listed, until the context ends.
    #[inline]
    fn keep_at_most(&self, count: usize, bytes: u64) {
        let mut spares = self.spares.borrow_mut();
        while spares.len() > count || self.spare_bytes.get() > bytes {
            let Some((block, user)) = spares.pop_front() else { return };
            self.spare_bytes.set(self.spare_bytes.get() - block.bytes);
            let timeline = match user.is_closed() {
                true => self.janitor_after(|janitor| janitor.follow(&user, user.last_ticket())),
                false => Some(user),
            };
            _ = timeline.map(|timeline| self.free(block, &timeline));
        }
    }

    /// The stream must come after every use of the block.
    fn free(&self, block: Block, timeline: &Timeline) -> Result<()> {
        let _entered = timeline.enter()?;
        // SAFETY: the block has no other owner, and the open stream comes after every use of it.
        unsafe { api::cuMemFreeAsync(block.address, timeline.handle) }.to("free memory")?;
        self.blocks.borrow_mut().try_remove(block.index);
        Ok(())
    }
}

impl Part for Heap {
    fn farewell(&self) -> Option<Farewell> {
        let blocks = self.blocks.take();
        self.spares.take();
        self.spare_bytes.set(0);
        // SAFETY: the work that used the memory is over, and its owners see that the context is destroyed.
        Some(Box::new(move || unsafe {
            blocks.into_iter().for_each(|(_, address)| _ = api::cuMemFreeAsync(address, std::ptr::null_mut()));
            _ = api::cuCtxSynchronize();
        }))
    }
}

/// Another library's context lives on, so what the gem has put into it must go piece by piece.
impl Drop for Heap {
    fn drop(&mut self) {
        self.keep_at_most(0, 0);
    }
}
