//! One allocation, from the call that makes it to the call that releases it.

use std::cell::Cell;
use std::rc::Rc;

use cudarc::driver::sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL;
use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE};
use sgc_loader::table::Failure;

use super::Pool;
use super::spare::Block;
use crate::api::{self, CUmodule};
use crate::context::Core;
use crate::error::{Attempt, fail, output};
use crate::queue::{Access, Timeline, Touch, Usage};
use crate::runtime::{Charge, Handle, Task};
use crate::{Context, Error, Result, Runtime, Stream, code, library};

pub(crate) const PINNED_FLAGS: u32 = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;

/// Where an array's memory comes from.
#[derive(Clone)]
pub enum Allocator {
    /// The device's default pool, or plain memory on a device without pools.
    Default,
    Pool(Rc<Pool>),
    Plain,
    Managed,
}

pub(crate) enum Backing {
    /// Ordinary host memory.
    Pageable,
    /// Host memory that its owner lends for the length of one call.
    Lent,
    Pinned,
    Plain,
    Managed,
    Pooled(Rc<Pool>, Block),
    /// A module's code and variables. Launches and globals then share one liveness and one usage.
    Module(CUmodule),
    /// Another library's device memory.
    Foreign,
    /// No bytes, which the driver refuses to allocate.
    Empty,
}

pub(crate) struct Memory {
    pub runtime: &'static Runtime,
    context: Option<Rc<Context>>,
    pub backing: Backing,
    pub address: u64,
    pub usage: Usage,
    freed: Cell<bool>,
    released: Cell<bool>,
    /// Calls that have helper threads reading or writing it. Its release waits for the last of them.
    holds: Cell<u32>,
    charge: Cell<Option<Charge>>,
}

pub(crate) struct Hold(Rc<Memory>);

impl Memory {
    #[inline]
    pub fn new(runtime: &'static Runtime, context: Option<&Rc<Context>>, backing: Backing, address: u64) -> Rc<Self> {
        Rc::new(Self {
            runtime,
            context: context.cloned(),
            backing,
            address,
            usage: Usage::default(),
            freed: Cell::default(),
            released: Cell::default(),
            holds: Cell::default(),
            charge: Cell::default(),
        })
    }

    #[inline]
    pub fn in_context(context: &Rc<Context>, backing: Backing, address: u64) -> Rc<Self> {
        Self::new(context.core.runtime(), Some(context), backing, address)
    }

    #[inline]
    pub fn charged(self: Rc<Self>, charge: Charge) -> Rc<Self> {
        self.charge.set(Some(charge));
        self
    }

    /// Zeroed.
    pub fn pageable(runtime: &'static Runtime, bytes: u64) -> Result<Rc<Self>> {
        let charge = runtime.host_pressure.charge(runtime, bytes)?;
        // SAFETY: calloc takes any size, and answers null when it cannot give that much.
        let address = unsafe { libc::calloc(bytes.max(1) as usize, 1) };
        if address.is_null() {
            fail!(code::OUT_OF_MEMORY, "could not allocate {bytes} bytes of host memory");
        }
        Ok(Self::new(runtime, None, Backing::Pageable, address as u64).charged(charge))
    }

    /// Zeroed.
    pub fn pinned(context: &Rc<Context>, bytes: u64) -> Result<Rc<Self>> {
        let runtime = context.core.runtime();
        runtime.forbid_in_capture("allocate memory")?;
        context.device().retry_after_reclaiming(|| {
            let charge = runtime.host_pressure.charge(runtime, bytes)?;
            context.check()?;
            let (gate, context) = (context.core.gate.clone(), context.clone());
            let allocate = move || {
                // SAFETY: the driver writes one pointer, to at least `bytes` bytes, which nothing else knows yet.
                gate.visit(|| unsafe {
                    let address = output(|it| api::cuMemHostAlloc(it, bytes.max(1) as usize, PINNED_FLAGS))
                        .to(format_args!("allocate {bytes} bytes of pinned host memory"))?;
                    address.cast::<u8>().write_bytes(0, bytes as usize);
                    Ok(address as u64)
                })
            };
            runtime
                .run_and_adopt(allocate, move |it| Ok(Self::in_context(&context, Backing::Pinned, it).charged(charge)))
        })
    }

    pub fn on_device(
        context: &Rc<Context>,
        bytes: u64,
        allocator: &Allocator,
        stream: Option<&Stream>,
    ) -> Result<Rc<Self>> {
        let (device, runtime) = (context.device(), context.core.runtime());
        runtime.forbid_in_capture("allocate memory")?;
        let pool = match allocator {
            Allocator::Default => Pool::default_if_supported(device)?,
            Allocator::Pool(pool) => Some(pool),
            Allocator::Plain | Allocator::Managed => None,
        };
        if let Some(pool) = pool.filter(|pool| !pool.device().is(device)) {
            let (theirs, ours) = (pool.device().ordinal(), device.ordinal());
            fail!(code::INVALID_DEVICE, "the pool is on device {theirs}, but the context is on device {ours}");
        }
        if bytes == 0 {
            return context.check().map(|()| Self::in_context(context, Backing::Empty, 0));
        }
        let allocated = device.retry_after_reclaiming(|| {
            let charge = device.pressure.charge(runtime, bytes)?;
            let memory = match pool {
                Some(pool) => Self::from_pool(context, bytes, pool, context.own_timeline(stream, "new array")?)?,
                None => Self::from_driver(context, bytes, matches!(allocator, Allocator::Managed))?,
            };
            Ok(memory.charged(charge))
        });
        allocated.map_err(|error| context.explain_shortage(error))
    }

    #[inline]
    fn from_pool(context: &Rc<Context>, bytes: u64, pool: &Rc<Pool>, timeline: &Rc<Timeline>) -> Result<Rc<Self>> {
        let _entered = timeline.enter_uncaptured("allocate memory")?;
        let block = match pool.is_default().then(|| timeline.spares.take(bytes)).flatten() {
            Some(block) => block,
            None => {
                // SAFETY: the pool and the stream are alive, and the driver writes one address.
                let address = output(|it| unsafe {
                    api::cuMemAllocFromPoolAsync(it, bytes as usize, pool.handle, timeline.handle)
                })
                .to(format_args!("allocate {bytes} bytes"))?;
                context
                    .core
                    .needs_synchronize_call
                    .set(context.core.needs_synchronize_call.get() || pool.has_threshold());
                Block { address, bytes, index: context.pooled.borrow_mut().insert(address) }
            }
        };
        let address = block.address;
        let memory = Self::in_context(context, Backing::Pooled(pool.clone(), block), address);
        let touch = Touch { memory, addresses: address..address + bytes, access: Access::Own };
        touch.note(timeline, timeline.next_ticket());
        Ok(touch.memory)
    }

    fn from_driver(context: &Rc<Context>, bytes: u64, managed: bool) -> Result<Rc<Self>> {
        let _entered = context.core.enter()?;
        // SAFETY: the context is current, and the driver writes one address.
        let address = output(|it| unsafe {
            match managed {
                true => api::cuMemAllocManaged(it, bytes as usize, CU_MEM_ATTACH_GLOBAL as u32),
                false => api::cuMemAlloc_v2(it, bytes as usize),
            }
        });
        let backing = if managed { Backing::Managed } else { Backing::Plain };
        Ok(Self::in_context(context, backing, address.to(format_args!("allocate {bytes} bytes"))?))
    }

    #[inline]
    pub fn context(&self) -> Option<&Rc<Context>> {
        self.context.as_ref()
    }

    #[inline]
    pub fn is_pageable(&self) -> bool {
        matches!(self.backing, Backing::Pageable | Backing::Lent)
    }

    #[inline]
    pub fn is_host(&self) -> bool {
        matches!(self.backing, Backing::Pageable | Backing::Lent | Backing::Pinned)
    }

    #[inline]
    pub fn was_freed(&self) -> bool {
        self.freed.get()
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        if self.freed.get() {
            return Err(self.freed_error());
        }
        self.context.as_ref().map_or(Ok(()), |context| context.check())
    }

    /// The same, more cheaply, for a caller that checks `checked` itself.
    #[inline(always)]
    pub fn check_beside(&self, checked: &Core) -> Result<()> {
        if self.is_live_in(checked) { Ok(()) } else { self.check() }
    }

    #[inline(always)]
    pub fn is_live_in(&self, core: &Core) -> bool {
        !self.freed.get() && self.context.as_ref().is_some_and(|context| context.core.is(core))
    }

    #[cold]
    fn freed_error(&self) -> Error {
        match self.backing {
            _ if self.context.is_some() && library::is_forked() => Error::forked(),
            Backing::Module(_) => Error::driver(code::INVALID_HANDLE, "the module has been unloaded"),
            _ => Error::driver(code::INVALID_VALUE, "the memory has been freed"),
        }
    }

    /// Refuses memory that work in `context` would fault on.
    pub fn check_reachable(&self, context: &Context) -> Result<()> {
        self.check()?;
        let Some(owner) = &self.context else {
            fail!(
                Type,
                "the device cannot reach pageable host memory; use a device array or a Buffer with pinned: true"
            );
        };
        let (theirs, ours) = (owner.device().ordinal(), context.device().ordinal());
        match self.backing {
            _ if owner.core.is(&context.core) || context.reaches(owner) => Ok(()),
            Backing::Pinned | Backing::Managed | Backing::Empty => Ok(()),
            Backing::Pooled(..) if theirs == ours => Ok(()),
            _ if theirs == ours => fail!(
                code::INVALID_CONTEXT,
                "the memory belongs to another context on device {ours}; copy it into this one"
            ),
            _ => fail!(
                code::PEER_ACCESS_NOT_ENABLED,
                "the memory is on device {theirs}, which this context on device {ours} cannot reach; enable peer access or copy it"
            ),
        }
    }

    pub fn hold(self: &Rc<Self>) -> Hold {
        self.holds.set(self.holds.get() + 1);
        Hold(self.clone())
    }

    #[inline]
    pub fn free(&self) -> Result<()> {
        if self.context.is_some() {
            library::check_not_forked()?;
        }
        self.freed.set(true);
        self.runtime.unsettle();
        match self.release_when_unheld().zip(self.context()) {
            Some((task, context)) => context.core.await_release(&task),
            None => Ok(()),
        }
    }

    /// Never waits. A release that has to is returned as a task.
    #[inline]
    fn release_when_unheld(&self) -> Option<Task<()>> {
        if !self.freed.get() || self.holds.get() > 0 || self.released.replace(true) {
            return None;
        }
        self.charge.take();
        let task = self.release();
        self.usage.clear();
        task
    }

    #[inline]
    fn release(&self) -> Option<Task<()>> {
        let address = self.address;
        let Some(context) = &self.context else {
            if let Backing::Pageable = self.backing {
                // SAFETY: it came from calloc, and this runs once, when nothing holds it.
                unsafe { libc::free(address as *mut _) };
            }
            return None;
        };
        // Destroying a context releases all its memory.
        if library::is_forked() || context.core.destroyed.get() {
            return None;
        }
        let later = |what: &'static str, call: Box<dyn FnOnce() -> Result<(), Failure> + Send>| {
            Some(context.core.gate.release(move |gate| gate.visit(|| call().to(what))))
        };
        // SAFETY: this runs once, and the queue calls it when no queued work can still use the memory.
        let free_later = |address| later("free memory", Box::new(move || unsafe { api::cuMemFree_v2(address) }));
        match self.backing {
            Backing::Pooled(ref pool, block) => self.return_to_pool(context, pool, block).err().and_then(|stuck| {
                context.pooled.borrow_mut().try_remove(stuck.index);
                free_later(stuck.address)
            }),
            Backing::Plain | Backing::Managed => free_later(address),
            // SAFETY: as above.
            Backing::Pinned => later("free memory", Box::new(move || unsafe { api::cuMemFreeHost(address as *mut _) })),
            Backing::Module(module) => {
                let module = Handle::new(module);
                // SAFETY: as above.
                later("unload a module", Box::new(move || unsafe { api::cuModuleUnload(module.raw()) }))
            }
            Backing::Pageable | Backing::Lent | Backing::Foreign | Backing::Empty => None,
        }
    }

    /// Frees on the stream that used it last, whose next allocation can then have it at once. If there is none, a private
    /// stream waits for all the users, so that a free never stalls one of the program's.
    /// The error is a block that could not be freed that way.
    #[inline]
    fn return_to_pool(&self, context: &Context, pool: &Pool, mut block: Block) -> Result<(), Block> {
        let timeline = match self.usage.last_user(|timeline| timeline.core.is(&context.core) && !timeline.is_closed()) {
            Some(timeline) if pool.is_default() => {
                let Some(evicted) = timeline.spares.keep(block) else { return Ok(()) };
                block = evicted;
                timeline
            }
            Some(timeline) => timeline,
            None => {
                let janitor = context.janitor().map_err(|_| block)?;
                self.usage.order(&janitor, &(0..u64::MAX), Access::Own).map_err(|_| block)?;
                janitor
            }
        };
        let _entered = timeline.enter().map_err(|_| block)?;
        // SAFETY: the block has no other owner, and the open stream comes after every use of it.
        unsafe { api::cuMemFreeAsync(block.address, timeline.handle) }.map_err(|_| block)?;
        timeline.has_unseen_frees.set(timeline.has_unseen_frees.get() || pool.has_threshold());
        context.pooled.borrow_mut().try_remove(block.index);
        Ok(())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.holds.set(self.0.holds.get() - 1);
        self.0.release_when_unheld();
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.freed.set(true);
        self.release_when_unheld();
    }
}
