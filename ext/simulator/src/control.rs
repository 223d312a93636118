//! What tests can ask of the simulated driver, and do to it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::address_space::Kind;
use crate::dispatch::EntryPoint;
pub use crate::launch::Launch;
use crate::machine::lock;
use crate::queue::Work;
use crate::{entry_points, misuse};

/// Accepts launches, from every thread, until `stop_recording` gets the token. Recordings may nest and overlap.
pub fn start_recording() -> usize {
    static NEXT_TOKEN: AtomicUsize = AtomicUsize::new(1);
    let token = NEXT_TOKEN.fetch_add(1, Relaxed);
    lock().recordings.insert(token, Vec::new());
    token
}

/// The launches since `start_recording`, in the order of submission. A captured one counts at each launch of its graph.
pub fn stop_recording(token: usize) -> Vec<Launch> {
    lock().recordings.remove(&token).unwrap_or_default()
}

fn find(name: &str) -> Result<&'static EntryPoint, String> {
    let unversioned = |name: &'_ str| name.strip_suffix("_v2").unwrap_or(name).to_owned();
    let entry = entry_points::ALL.iter().find(|entry| unversioned(entry.name) == unversioned(name));
    entry.copied().ok_or_else(|| format!("the simulated driver has no entry point named {name:?}"))
}

/// Makes the next call fail and change nothing. Several requests fail as many calls, in order.
///
/// The code of a kernel fault (700, 710, 714 to 719) leaves the driver unusable, as a real fault does. Here and below, a
/// name may have or lack its `_v2`.
pub fn fail_next(entry_point: &str, code: u32) -> Result<(), String> {
    let entry = find(entry_point)?;
    if code == 0 {
        return Err(format!("{entry_point} cannot fail with code 0, which means success"));
    }
    entry.fail_next(code);
    Ok(())
}

/// Hides an entry point from [`crate::entry_point`], until it is shown as often as it was hidden.
pub fn set_hidden(entry_point: &str, hidden: bool) -> Result<(), String> {
    find(entry_point).map(|entry| entry.set_hidden(hidden))
}

/// How often an entry point was called, failures included.
pub fn calls(entry_point: &str) -> Result<u64, String> {
    find(entry_point).map(EntryPoint::calls)
}

/// Keeps a stream busy, as a long kernel would, until `release` gets the token. Stream 0 is the context's default one.
pub fn hold(context: usize, stream: usize) -> Result<u64, String> {
    let mut machine = lock();
    let target = machine.stream_in(context, stream).ok().filter(|target| target.context == context);
    let target = target.ok_or_else(|| format!("context {context:#x} is not alive or has no stream {stream:#x}"))?;
    if target.capture.is_some() {
        return Err(format!("stream {stream:#x} cannot be held while it is capturing"));
    }
    machine.submit(target, Work::Hold).ok_or_else(|| format!("stream {stream:#x} cannot be held"))
}

/// Ends a hold, and runs the work that waited for it. An unknown or spent token does nothing.
pub fn release(token: u64) {
    lock().release_hold(token);
}

/// What the program has made and not yet destroyed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// Active primary contexts count too.
    pub contexts: usize,
    pub streams: usize,
    pub events: usize,
    pub modules: usize,
    /// Graphs and executable graphs.
    pub graphs: usize,
    /// Default pools do not count.
    pub pools: usize,
    /// Plain, pooled and managed allocations, but no variables of modules.
    pub device_allocations: usize,
    pub pinned_bytes: usize,
}

pub fn census() -> Census {
    let machine = lock();
    let allocations =
        |kinds: &'static [Kind]| machine.memory.allocations.values().filter(|it| kinds.contains(&it.kind));
    let graphs = machine.graphs.live.values().chain(machine.executables.live.values());
    Census {
        contexts: machine.contexts.live.len(),
        streams: machine.streams.live.values().filter(|stream| stream.kind.is_created()).count(),
        events: machine.events.live.len(),
        modules: machine.modules.live.len(),
        graphs: graphs.filter(|graph| graph.context.is_some()).count(),
        pools: machine.pools.live.len() - machine.devices.len(),
        device_allocations: allocations(&[Kind::Device, Kind::Pooled, Kind::Managed]).count(),
        pinned_bytes: allocations(&[Kind::Pinned]).map(|allocation| allocation.size).sum(),
    }
}

/// Drains the log of things that would crash a real driver or corrupt its memory.
pub fn misuses() -> Vec<String> {
    let _machine = lock();
    misuse::drain()
}
