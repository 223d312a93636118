//! Contexts: making, using and destroying them.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use super::parts::Parts;
use super::{Charge, Core, Handle, Origin, Partition, Release, Task};
use crate::api::{self, CUcontext};
use crate::error::{Attempt, fail, output};
use crate::{Device, Result, source};

/// Roughly what an empty context takes on the device.
const FOOTPRINT: u64 = 256 << 20;

static ENDING: AtomicUsize = AtomicUsize::new(0);

/// Whether a destroyed context still has its memory.
pub(crate) fn contexts_are_ending() -> bool {
    ENDING.load(SeqCst) > 0
}

pub struct Context {
    pub(crate) core: Rc<Core>,
    pub(crate) parts: Parts,
    /// With this, it has the primary context's core, and only streams of its own. All else is done in `home`.
    pub(crate) partition: Option<Rc<Partition>>,
    attachments: Cell<u64>,
    charge: Cell<Option<Charge>>,
}

impl Context {
    pub(super) fn adopt(
        device: &'static Device,
        handle: CUcontext,
        origin: Origin,
        charge: Option<Charge>,
    ) -> Rc<Self> {
        let core = Rc::new(Core::new(device, handle, origin));
        let context = Self::new(core, None, charge);
        device.runtime.register(&context);
        context
    }

    pub(crate) fn of_partition(partition: Partition) -> Rc<Self> {
        Self::new(partition.whole.core.clone(), Some(Rc::new(partition)), None)
    }

    fn new(core: Rc<Core>, partition: Option<Rc<Partition>>, charge: Option<Charge>) -> Rc<Self> {
        Rc::new(Self { core, parts: Parts::default(), partition, attachments: Cell::new(1), charge: Cell::new(charge) })
    }

    /// The context that owns the memory, modules and events made in this one.
    #[inline(always)]
    pub fn home(self: &Rc<Self>) -> &Rc<Self> {
        self.partition.as_ref().map_or(self, |partition| &partition.whole)
    }

    /// The same, unless this is a destroyed partition.
    #[inline(always)]
    pub fn live_home(self: &Rc<Self>) -> Result<&Rc<Self>> {
        if self.is_destroyed_partition() { self.check().map(|()| self) } else { Ok(self.home()) }
    }

    #[inline(always)]
    fn is_destroyed_partition(&self) -> bool {
        self.partition.as_ref().is_some_and(|partition| partition.is_destroyed())
    }

    pub fn multiprocessors(&self) -> Result<u32> {
        self.check()?;
        let all = self.device().launch_limits()?.multiprocessors;
        Ok(self.partition.as_ref().map_or(all, |partition| partition.multiprocessors))
    }

    /// The new context is current nowhere.
    pub fn create(device: &'static Device, flags: u32) -> Result<Rc<Self>> {
        let (handle, ordinal) = (device.handle, device.ordinal());
        let create = move || {
            // SAFETY: each call writes one handle, and the pop undoes the push that creating makes.
            unsafe {
                let context = output(|it| api::cuCtxCreate_v2(it, flags, handle))
                    .to(format_args!("create a context with flags {flags:#x} on device {ordinal}"))?;
                _ = output(|it| api::cuCtxPopCurrent_v2(it));
                Ok(Handle::new(context))
            }
        };
        let charge = device.pressure.charge(device.runtime, FOOTPRINT)?;
        device.runtime.run_and_adopt(create, move |it| Ok(Self::adopt(device, it.raw(), Origin::Created, Some(charge))))
    }

    /// The device's primary context, retained for the life of the process.
    pub fn primary(device: &'static Device) -> Result<Rc<Self>> {
        source::check_not_forked()?;
        if let Some(context) = Self::retained_primary(device) {
            return Ok(context);
        }
        let (handle, ordinal) = (device.handle, device.ordinal());
        let retain = move || {
            // SAFETY: it writes one handle.
            let context = output(|it| unsafe { api::cuDevicePrimaryCtxRetain(it, handle) });
            context.to(format_args!("retain the primary context of device {ordinal}")).map(Handle::new)
        };
        device.runtime.run_and_adopt(retain, move |it| Ok(Self::adopt_primary(device, it.raw())))
    }

    fn retained_primary(device: &Device) -> Option<Rc<Self>> {
        device.primary.borrow().clone().filter(|context| !context.is_destroyed())
    }

    /// Threads may race to retain it; they all get the first one's object.
    pub(super) fn adopt_primary(device: &'static Device, handle: CUcontext) -> Rc<Self> {
        Self::retained_primary(device).unwrap_or_else(|| {
            let context = Self::adopt(device, handle, Origin::Primary, None);
            drop(device.primary.replace(Some(context.clone())));
            context
        })
    }

    pub fn device(&self) -> &'static Device {
        self.core.device
    }

    pub fn origin(&self) -> Origin {
        if self.partition.is_some() { Origin::Partition } else { self.core.origin }
    }

    pub fn serial(&self) -> u64 {
        self.partition.as_ref().map_or(self.core.serial, |partition| partition.serial)
    }

    pub fn address(&self) -> usize {
        self.core.handle as usize
    }

    pub fn is_destroyed(&self) -> bool {
        self.core.is_destroyed() || self.is_destroyed_partition()
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.core.check()?;
        if self.is_destroyed_partition() { Err(super::gate::destroyed()) } else { Ok(()) }
    }

    pub fn attach(&self) -> Result<()> {
        self.check().map(|()| self.attachments.set(self.attachments.get() + 1))
    }

    /// Counts one use less, and tells whether the caller should now destroy the context.
    pub fn detach(&self) -> Result<bool> {
        source::check_not_forked()?;
        self.attachments.set(self.attachments.get().saturating_sub(1));
        Ok(self.attachments.get() == 0 && matches!(self.origin(), Origin::Created | Origin::Partition))
    }

    pub fn check_destroyable(&self) -> Result<()> {
        source::check_not_forked()?;
        match self.origin() {
            Origin::Created | Origin::Partition => Ok(()),
            Origin::Primary => fail!(code::INVALID_CONTEXT, "cannot destroy a primary context: libraries share it"),
            Origin::Foreign => fail!(code::INVALID_CONTEXT, "cannot destroy a context that another library made"),
        }
    }

    pub fn destroy(&self) -> Result<()> {
        self.check_destroyable()?;
        self.retire().map_or(Ok(()), |task| self.core.await_release(&task))
    }

    fn retire(&self) -> Option<Task<()>> {
        if let Some(partition) = self.partition.as_ref().filter(|_| !source::is_forked()) {
            self.parts.close();
            partition.destroy();
        }
        if self.origin() != Origin::Created || source::is_forked() || self.core.destroyed.replace(true) {
            return None;
        }
        self.charge.take();
        self.core.catch_up();
        let (handle, farewells) = (Handle::new(self.core.handle), self.parts.farewells());
        ENDING.fetch_add(1, SeqCst);
        Some(self.core.gate.release(Release::ContextWide, move |gate| {
            gate.close();
            if let Ok(_pushed) = gate.push() {
                farewells.into_iter().for_each(|farewell| farewell());
            }
            // SAFETY: the gate is closed, so no call is in flight and none will follow.
            let destroyed = unsafe { api::cuCtxDestroy_v2(handle.raw()) }.to("destroy a context");
            // A context's megabytes of host memory would otherwise stay in the arenas of threads that have ended.
            // SAFETY: it only returns free memory to the system.
            #[cfg(target_env = "gnu")]
            unsafe {
                libc::malloc_trim(0)
            };
            ENDING.fetch_sub(1, SeqCst);
            destroyed
        }))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.retire();
    }
}
