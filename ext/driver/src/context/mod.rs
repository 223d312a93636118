//! Contexts: making, using and destroying them.

mod core;
pub mod current;
pub(crate) mod gate;
mod peer;
mod settings;
mod synchronize;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use slab::Slab;
use smallvec::SmallVec;

pub use self::core::Origin;
pub(crate) use self::core::{BOUNCE_BYTES, Core, Entered};
use crate::api::{self, CUcontext, CUdeviceptr, CUevent};
use crate::error::{Attempt, fail, output};
use crate::kernel::Resident;
use crate::queue::Timeline;
use crate::runtime::{Charge, Handle, Task};
use crate::{Device, Result, library};

/// Roughly what an empty context takes on the device.
const FOOTPRINT: u64 = 256 << 20;

pub struct Context {
    pub(crate) core: Rc<Core>,
    pub(crate) default_timeline: Rc<Timeline>,
    timelines: RefCell<Vec<Weak<Timeline>>>,
    /// The event of the last `synchronize` that ended early.
    unfinished_wait: Cell<Option<CUevent>>,
    attachments: Cell<u64>,
    /// The contexts whose memory this one may reach, by serial and device.
    peers: RefCell<Vec<(u64, &'static Device)>>,
    /// Pool memory outlives its context in the driver, so the context lists it.
    pub(crate) pooled: RefCell<Slab<CUdeviceptr>>,
    /// A private stream for frees that have no stream of their own left.
    pub(crate) janitor: RefCell<Option<Rc<Timeline>>>,
    pub(crate) generators: RefCell<Option<Resident>>,
    charge: Cell<Option<Charge>>,
}

impl Context {
    fn adopt(device: &'static Device, handle: CUcontext, origin: Origin, charge: Option<Charge>) -> Rc<Self> {
        let core = Rc::new(Core::new(device, handle, origin));
        let default_timeline = Timeline::new(core.clone(), std::ptr::null_mut(), true);
        let context = Rc::new(Self {
            core,
            timelines: RefCell::new(vec![Rc::downgrade(&default_timeline)]),
            default_timeline,
            unfinished_wait: Cell::default(),
            attachments: Cell::new(1),
            peers: RefCell::default(),
            pooled: RefCell::default(),
            janitor: RefCell::default(),
            generators: RefCell::default(),
            charge: Cell::new(charge),
        });
        device.runtime.register(&context);
        context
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
        device.retry_after_reclaiming(|| {
            let charge = device.pressure.charge(device.runtime, FOOTPRINT)?;
            device
                .runtime
                .run_and_adopt(create, move |it| Ok(Self::adopt(device, it.raw(), Origin::Created, Some(charge))))
        })
    }

    /// The device's primary context, retained for the life of the process.
    pub fn primary(device: &'static Device) -> Result<Rc<Self>> {
        library::check_not_forked()?;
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
    fn adopt_primary(device: &'static Device, handle: CUcontext) -> Rc<Self> {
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
        self.core.origin
    }

    pub fn serial(&self) -> u64 {
        self.core.serial
    }

    pub fn address(&self) -> usize {
        self.core.handle as usize
    }

    pub fn is_destroyed(&self) -> bool {
        self.core.is_destroyed()
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.core.check()
    }

    pub(crate) fn register(&self, timeline: &Rc<Timeline>) {
        let mut timelines = self.timelines.borrow_mut();
        if timelines.len() == timelines.capacity() {
            timelines.retain(|known| known.strong_count() > 0);
        }
        timelines.push(Rc::downgrade(timeline));
    }

    pub(crate) fn live_timelines(&self) -> SmallVec<[Rc<Timeline>; 8]> {
        self.timelines.borrow().iter().filter_map(Weak::upgrade).collect()
    }

    pub fn attach(&self) -> Result<()> {
        self.check().map(|()| self.attachments.set(self.attachments.get() + 1))
    }

    /// Counts one use less, and tells whether the caller should now destroy the context.
    pub fn detach(&self) -> Result<bool> {
        library::check_not_forked()?;
        self.attachments.set(self.attachments.get().saturating_sub(1));
        Ok(self.attachments.get() == 0 && self.origin() == Origin::Created)
    }

    pub fn check_destroyable(&self) -> Result<()> {
        library::check_not_forked()?;
        match self.origin() {
            Origin::Created => Ok(()),
            Origin::Primary => fail!(code::INVALID_CONTEXT, "cannot destroy a primary context: libraries share it"),
            Origin::Foreign => fail!(code::INVALID_CONTEXT, "cannot destroy a context that another library made"),
        }
    }

    pub fn destroy(&self) -> Result<()> {
        self.check_destroyable()?;
        self.retire().map_or(Ok(()), |task| self.core.await_release(&task))
    }

    fn retire(&self) -> Option<Task<()>> {
        if self.origin() != Origin::Created || library::is_forked() || self.core.destroyed.replace(true) {
            return None;
        }
        self.charge.take();
        self.forget_peers();
        let (handle, pooled) = (Handle::new(self.core.handle), self.pooled.take());
        Some(self.core.gate.release(move |gate| {
            gate.close();
            if let Ok(_pushed) = gate.push() {
                // SAFETY: the work that used the memory is over, and its owners see that the context is destroyed.
                unsafe {
                    pooled.into_iter().for_each(|(_, address)| _ = api::cuMemFreeAsync(address, std::ptr::null_mut()));
                    _ = api::cuCtxSynchronize();
                }
            }
            // SAFETY: the gate is closed, so no call is in flight and none will follow.
            let destroyed = unsafe { api::cuCtxDestroy_v2(handle.raw()) }.to("destroy a context");
            // A context's megabytes of host memory would otherwise stay in the arenas of threads that have ended.
            // SAFETY: it only returns free memory to the system.
            #[cfg(target_env = "gnu")]
            unsafe {
                libc::malloc_trim(0)
            };
            destroyed
        }))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // Another library's context lives on, so what the gem has put into it must go piece by piece.
        if self.origin() == Origin::Foreign {
            self.release_spares_of(&self.default_timeline);
            self.janitor.take().inspect(|janitor| _ = janitor.close());
        }
        self.retire();
    }
}
