//! Contexts, each thread's stack of them, and peer access.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_int;

use crate::abi::{Handle, Out};
use crate::limits::Limits;
use crate::machine::{Locked, Machine, check_initialized, healthy, initialized, wait};
use crate::status::{
    CONTEXT_IS_DESTROYED, DEINITIALIZED, INVALID_CONTEXT, INVALID_VALUE, PEER_ACCESS_ALREADY_ENABLED,
    PEER_ACCESS_NOT_ENABLED, PEER_ACCESS_UNSUPPORTED, Status, require,
};
use crate::stream::{Stream, StreamKind};

const API_VERSION: u32 = 3020;
const STRIDE: usize = 0x100;
/// Each device's primary context keeps one address for good.
const FIRST_PRIMARY: Handle = 1 << 40;
const FIRST_CREATED: Handle = FIRST_PRIMARY + 0x100 * STRIDE;

pub const CACHE_CONFIGS: u32 = 4;

pub struct Context {
    pub handle: Handle,
    pub device: usize,
    pub legacy_stream: Handle,
    pub limits: Limits,
    /// The bytes that kernels have taken with `malloc`.
    pub heap_used: usize,
    /// The contexts whose memory this one may use.
    pub peers: BTreeSet<Handle>,
    id: u64,
    flags: u32,
    cache_config: u32,
}

pub struct Contexts {
    pub live: BTreeMap<Handle, Context>,
    /// The addresses of destroyed contexts. The next context takes the last.
    vacated: Vec<Handle>,
    next_handle: Handle,
    last_id: u64,
}

impl Contexts {
    pub const fn new() -> Self {
        Self { live: BTreeMap::new(), vacated: Vec::new(), next_handle: FIRST_CREATED, last_id: 0 }
    }

    pub fn get(&mut self, handle: Handle) -> Status<&mut Context> {
        let missing = if self.has_given_out(handle) { CONTEXT_IS_DESTROYED } else { INVALID_CONTEXT };
        self.live.get_mut(&handle).ok_or(missing)
    }

    fn has_given_out(&self, handle: Handle) -> bool {
        (FIRST_PRIMARY..self.next_handle).contains(&handle) && handle.is_multiple_of(STRIDE)
    }

    fn take_handle(&mut self) -> Handle {
        self.vacated.pop().unwrap_or_else(|| {
            self.next_handle += STRIDE;
            self.next_handle - STRIDE
        })
    }
}

thread_local! {
    static STACK: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
}

fn with_stack<T>(change: impl FnOnce(&mut Vec<Handle>) -> T) -> Status<T> {
    check_initialized()?;
    STACK.try_with(|stack| change(&mut stack.borrow_mut())).map_err(|_| DEINITIALIZED)
}

/// Zero for an empty stack.
fn top() -> Status<Handle> {
    with_stack(|stack| stack.last().copied().unwrap_or(0))
}

fn primary_handle(device: usize) -> Handle {
    FIRST_PRIMARY + device * STRIDE
}

impl Machine {
    /// The calling thread's context, if it is fit for use.
    pub fn current(&mut self) -> Status<&mut Context> {
        let health = self.check_health();
        let context = self.contexts.get(top()?)?;
        health.map(|()| context)
    }

    fn given_or_current(&mut self, handle: Handle) -> Status<&mut Context> {
        self.contexts.get(if handle == 0 { top()? } else { handle })
    }

    fn open_context(&mut self, handle: Handle, device: usize, flags: u32) {
        let legacy_stream = self.streams.insert(Stream::new(handle, StreamKind::Legacy));
        self.contexts.last_id += 1;
        let (id, limits, peers) = (self.contexts.last_id, Limits::DEFAULT, BTreeSet::new());
        let context =
            Context { handle, device, legacy_stream, limits, heap_used: 0, peers, id, flags, cache_config: 0 };
        self.contexts.live.insert(handle, context);
    }

    /// Destroys an idle context with all that it owns.
    fn close_context(&mut self, handle: Handle) {
        self.contexts.live.remove(&handle);
        for context in self.contexts.live.values_mut() {
            context.peers.remove(&handle);
        }
        self.captures.live.retain(|_, capture| capture.context != handle);
        self.streams.live.retain(|_, stream| stream.context != handle);
        self.events.live.retain(|_, event| event.context != handle);
        self.modules.live.retain(|_, module| module.context != handle);
        self.functions.live.retain(|_, function| function.context != handle);
        self.findings.forget_context(handle);
        self.orphan_graphs(handle);
        self.release_where(|allocation| allocation.context() == Some(handle));
    }
}

/// Waits for the work that the context has queued so far.
pub fn finish_work(mut machine: Locked, context: Handle) -> Status<Locked> {
    let id = machine.contexts.get(context)?.id;
    let tickets = machine.queue.tails_of(context);
    let mut machine = wait(machine, &tickets);
    require(machine.contexts.get(context)?.id == id, CONTEXT_IS_DESTROYED)?;
    Ok(machine)
}

/// Waits until the context has no work, even if other threads queue more meanwhile.
fn become_idle(mut machine: Locked, context: Handle) -> Status<Locked> {
    while !machine.queue.tails_of(context).is_empty() {
        machine = finish_work(machine, context)?;
    }
    Ok(machine)
}

pub fn create(context: Out<Handle>, flags: u32, device: c_int) -> Status {
    let mut machine = healthy()?;
    context.check()?;
    let device = machine.ordinal(device)?;
    let scheduling = flags & 0x7;
    require(flags <= 0xff && scheduling.count_ones() <= 1, INVALID_VALUE)?;
    let handle = machine.contexts.take_handle();
    with_stack(|stack| stack.push(handle))?;
    machine.open_context(handle, device, flags);
    context.set(handle)
}

pub fn destroy(context: Handle) -> Status {
    let mut machine = initialized()?;
    require(context != 0, INVALID_VALUE)?;
    require(context >= FIRST_CREATED, INVALID_CONTEXT)?;
    machine.contexts.get(context)?;
    let mut machine = become_idle(machine, context)?;
    machine.close_context(context);
    machine.contexts.vacated.push(context);
    with_stack(|stack| stack.pop_if(|top| *top == context)).map(drop)
}

pub fn retain_primary(context: Out<Handle>, device: c_int) -> Status {
    let mut machine = healthy()?;
    context.check()?;
    context.set(retain(&mut machine, device)?)
}

/// Counts one more use of the device's primary context.
pub fn retain(machine: &mut Machine, device: c_int) -> Status<Handle> {
    let device = machine.ordinal(device)?;
    let handle = primary_handle(device);
    if !machine.contexts.live.contains_key(&handle) {
        machine.open_context(handle, device, 0);
    }
    machine.devices[device].primary_retains += 1;
    Ok(handle)
}

pub fn release_primary(device: c_int) -> Status {
    let mut machine = initialized()?;
    let device = machine.ordinal(device)?;
    if machine.devices[device].primary_retains == 1 {
        machine = become_idle(machine, primary_handle(device))?;
    }
    let retains = machine.devices[device].primary_retains.checked_sub(1).ok_or(INVALID_CONTEXT)?;
    machine.devices[device].primary_retains = retains;
    if retains == 0 {
        machine.close_context(primary_handle(device));
    }
    Ok(())
}

pub fn primary_state(device: c_int, flags: Out<u32>, active: Out<c_int>) -> Status {
    let machine = initialized()?;
    let primary = machine.contexts.live.get(&primary_handle(machine.ordinal(device)?));
    flags.set(primary.map_or(0, |context| context.flags))?;
    active.set(primary.is_some().into())
}

pub fn get_current(context: Out<Handle>) -> Status {
    context.set(top()?)
}

pub fn set_current(context: Handle) -> Status {
    require(context == 0 || initialized()?.contexts.has_given_out(context), INVALID_CONTEXT)?;
    with_stack(|stack| {
        stack.pop();
        stack.extend((context != 0).then_some(context));
    })
}

pub fn push(context: Handle) -> Status {
    let machine = initialized()?;
    require(context != 0, INVALID_VALUE)?;
    require(machine.contexts.has_given_out(context), INVALID_CONTEXT)?;
    with_stack(|stack| stack.push(context))
}

pub fn pop(context: Out<Handle>) -> Status {
    context.set_if_wanted(with_stack(Vec::pop)?.ok_or(INVALID_CONTEXT)?);
    Ok(())
}

pub fn id(context: Handle, id: Out<u64>) -> Status {
    id.set(initialized()?.given_or_current(context)?.id)
}

pub fn device(device: Out<c_int>) -> Status {
    device.set(initialized()?.given_or_current(0)?.device as c_int)
}

pub fn flags(flags: Out<u32>) -> Status {
    flags.set(initialized()?.given_or_current(0)?.flags)
}

pub fn api_version(context: Handle, version: Out<u32>) -> Status {
    initialized()?.given_or_current(context)?;
    version.set(API_VERSION)
}

pub fn cache_config(config: Out<u32>) -> Status {
    config.set(initialized()?.current()?.cache_config)
}

pub fn set_cache_config(config: u32) -> Status {
    let mut machine = initialized()?;
    let context = machine.current()?;
    require(config < CACHE_CONFIGS, INVALID_VALUE)?;
    context.cache_config = config;
    Ok(())
}

pub fn synchronize() -> Status {
    let mut machine = initialized()?;
    let context = machine.current()?.handle;
    machine.forbid_during_capture_in(context)?;
    finish_work(machine, context)?.after_synchronize(context)
}

pub fn enable_peer_access(peer: Handle, flags: u32) -> Status {
    let mut machine = initialized()?;
    let device = machine.current()?.device;
    require(flags == 0, INVALID_VALUE)?;
    require(machine.contexts.get(peer)?.device != device, PEER_ACCESS_UNSUPPORTED)?;
    require(machine.current()?.peers.insert(peer), PEER_ACCESS_ALREADY_ENABLED)
}

pub fn disable_peer_access(peer: Handle) -> Status {
    let mut machine = initialized()?;
    machine.contexts.get(peer)?;
    require(machine.current()?.peers.remove(&peer), PEER_ACCESS_NOT_ENABLED)
}
