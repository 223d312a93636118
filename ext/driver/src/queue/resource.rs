//! What queued work uses and keeps alive: memory, or a module. Its owner knows how to release it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::Usage;
use crate::context::{Charge, Core, Offer, Part, Task};
use crate::error::fail;
use crate::{Context, Device, Error, Result, Runtime, code, source};

/// Who can reach it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Location {
    /// The host alone.
    Pageable,
    /// The host and every context.
    Pinned,
    Managed,
    /// Its own context and that one's peers.
    Context,
    /// Every context of its device too.
    Device,
    /// It has no bytes.
    Nowhere,
}

/// Where a resource came from: a pool, the driver, a module, another library.
pub(crate) trait Owner {
    /// Runs once, when nothing holds the resource. It never waits: a release that has to is returned as a task.
    fn release(&self, _resource: &Resource) -> Option<Task<()>> {
        None
    }

    /// What to call its memory, if the program may not free that.
    fn unfreeable(&self) -> Option<&'static str> {
        None
    }

    /// Whether two resources at one address are the same memory.
    fn is_known_by_address(&self) -> bool {
        false
    }

    /// Where it notes its offer to other processes, if it can be shared.
    fn offer(&self) -> Option<&Cell<Option<Offer>>> {
        None
    }

    fn released_error(&self) -> Error {
        Error::driver(code::INVALID_VALUE, "the memory has been freed")
    }
}

/// What a launch reads comes first, so that it takes few cache lines.
#[repr(C)]
pub(crate) struct Resource {
    /// Its context's core until it is freed, so that a launch checks both with one comparison. Only compared.
    live_in: Cell<*const Core>,
    pub usage: Usage,
    pub runtime: &'static Runtime,
    context: Option<Rc<Context>>,
    pub location: Location,
    pub address: u64,
    pub owner: Box<dyn Owner>,
    freed: Cell<bool>,
    released: Cell<bool>,
    /// Captures, and calls whose helpers read or write it. Its release waits for the last of them.
    holds: Cell<u32>,
    charge: RefCell<Option<Charge>>,
}

pub(crate) struct Hold(Rc<Resource>);

/// The contexts whose memory a context may reach, with their devices.
#[derive(Default)]
pub(crate) struct Peers(pub RefCell<Vec<Rc<Core>>>);

impl Part for Peers {}

impl Peers {
    pub fn of(context: &Context) -> &Self {
        context.parts.get_or(Self::default)
    }

    pub fn include(&self, peer: &Context) -> bool {
        self.0.borrow().iter().any(|known| known.is(&peer.core))
    }

    pub fn include_one_on(&self, device: &Device) -> bool {
        self.0.borrow().iter().any(|known| known.device.is(device) && !known.destroyed.get())
    }
}

impl Resource {
    #[inline]
    fn new(
        runtime: &'static Runtime,
        context: Option<&Rc<Context>>,
        location: Location,
        address: u64,
        owner: Box<dyn Owner>,
    ) -> Rc<Self> {
        Rc::new(Self {
            live_in: Cell::new(context.map_or(std::ptr::null(), |context| Rc::as_ptr(&context.core))),
            usage: Usage::default(),
            runtime,
            context: context.cloned(),
            location,
            address,
            owner,
            freed: Cell::default(),
            released: Cell::default(),
            holds: Cell::default(),
            charge: RefCell::default(),
        })
    }

    #[inline]
    pub fn in_context(
        context: &Rc<Context>,
        location: Location,
        address: u64,
        owner: impl Owner + 'static,
    ) -> Rc<Self> {
        Self::new(context.core.runtime(), Some(context), location, address, Box::new(owner))
    }

    #[inline]
    pub fn pageable(runtime: &'static Runtime, address: u64, owner: impl Owner + 'static) -> Rc<Self> {
        Self::new(runtime, None, Location::Pageable, address, Box::new(owner))
    }

    #[inline]
    pub fn charged(self: Rc<Self>, charge: Charge) -> Rc<Self> {
        self.charge.replace(Some(charge));
        self
    }

    /// What it counts for against the next collection.
    pub fn charged_bytes(&self) -> u64 {
        self.charge.borrow().as_ref().map_or(0, Charge::bytes)
    }

    #[inline]
    pub fn context(&self) -> Option<&Rc<Context>> {
        self.context.as_ref()
    }

    /// Its context, unless that has taken it along: destroying a context releases all that is in it.
    #[inline]
    pub fn context_to_release_in(&self) -> Option<&Rc<Context>> {
        self.context().filter(|context| !source::is_forked() && !context.core.destroyed.get())
    }

    /// Unlike `is_released`, it never asks the driver.
    pub fn is_freed(&self) -> bool {
        self.freed.get()
    }

    pub fn is_released(&self) -> bool {
        self.freed.get() || self.context().is_some_and(|context| context.is_destroyed())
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
        if self.is_live_in(checked) { Ok(()) } else { self.check_elsewhere() }
    }

    #[cold]
    fn check_elsewhere(&self) -> Result<()> {
        self.check()
    }

    #[inline(always)]
    pub fn is_live_in(&self, core: &Core) -> bool {
        std::ptr::eq(self.live_in.get(), core)
    }

    #[cold]
    fn freed_error(&self) -> Error {
        if self.context.is_some() && source::is_forked() { Error::forked() } else { self.owner.released_error() }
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
        match self.location {
            _ if owner.core.is(&context.core) || Peers::of(context).include(owner) => Ok(()),
            Location::Pinned | Location::Managed | Location::Nowhere => Ok(()),
            Location::Device if theirs == ours => Ok(()),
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

    /// A resource with a life of its own in the same memory. It comes after the uses of `earlier`.
    pub fn heir(self: &Rc<Self>, earlier: &Self) -> Rc<Self> {
        let owner = Box::new(Heir(Cell::new(Some(self.hold()))));
        let heir = Self::new(self.runtime, self.context(), self.location, self.address, owner);
        heir.usage.inherit(&earlier.usage);
        heir
    }

    pub fn hold(self: &Rc<Self>) -> Hold {
        self.holds.set(self.holds.get() + 1);
        Hold(self.clone())
    }

    #[inline]
    pub fn free(&self) -> Result<()> {
        if self.context.is_some() {
            source::check_not_forked()?;
        }
        match self.let_go().zip(self.context()) {
            Some((task, context)) => context.core.await_release(&task),
            None => Ok(()),
        }
    }

    #[inline]
    fn let_go(&self) -> Option<Task<()>> {
        self.freed.set(true);
        self.live_in.set(std::ptr::null());
        if self.holds.get() > 0 || self.released.replace(true) {
            return None;
        }
        let task = self.owner.release(self);
        self.charge.take();
        self.usage.clear();
        task
    }
}

/// Has the memory of another resource, whose release it puts off.
struct Heir(Cell<Option<Hold>>);

impl Owner for Heir {
    fn release(&self, memory: &Resource) -> Option<Task<()>> {
        // The other's own release, which may follow now, must come after these uses.
        self.0.take()?.resource().usage.inherit(&memory.usage);
        None
    }
}

impl Hold {
    pub fn resource(&self) -> &Rc<Resource> {
        &self.0
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.holds.set(self.0.holds.get() - 1);
        if self.0.freed.get() {
            self.0.let_go();
        }
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        self.let_go();
    }
}
