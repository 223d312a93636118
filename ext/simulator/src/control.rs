//! What tests can ask of the simulated driver, and do to it.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use sgc_interpreter::{Access, Action, Hazard, HazardKind};

use crate::address_space::Kind;
use crate::dispatch::EntryPoint;
pub use crate::launch::Launch;
use crate::launch::Recording;
use crate::machine::{check_initialized, lock};
use crate::queue::Work;
use crate::{entry_points, findings, misuse};

fn new_token() -> usize {
    static NEXT_TOKEN: AtomicUsize = AtomicUsize::new(1);
    NEXT_TOKEN.fetch_add(1, Relaxed)
}

/// Lists launches, from every thread, until `stop_recording` gets the token. Recordings may nest and overlap, and kernels
/// run only while all of them let them.
pub fn start_recording(lets_kernels_run: bool) -> usize {
    let token = new_token();
    lock().recordings.insert(token, Recording { launches: Vec::new(), lets_kernels_run });
    token
}

/// The launches since `start_recording`, in the order of submission. A captured one counts at each launch of its graph.
pub fn stop_recording(token: usize) -> Vec<Launch> {
    lock().recordings.remove(&token).map(|recording| recording.launches).unwrap_or_default()
}

/// Checks the launches that any thread submits until `close_check` gets the token. Checks may nest and overlap.
pub fn start_check() -> usize {
    let token = new_token();
    lock().findings.start_check(token);
    token
}

/// Takes no more launches into a check, and tells whether all that it has are over.
pub fn close_check(token: usize) -> bool {
    let mut machine = lock();
    machine.findings.close_check(token) || machine.fault.is_some() || check_initialized().is_err()
}

/// Ends a check. With its hazards comes a fault of one of its launches that no wait has reported, as a code and a text.
pub fn finish_check(token: usize) -> (Vec<Hazard>, Option<(u32, String)>) {
    lock().findings.finish_check(token)
}

/// What there is to add to the code that this thread's last failed call returned.
pub fn explain(code: u32) -> Option<String> {
    findings::take_detail(code)
}

/// Whether a planned fault has made the driver unusable. A kernel's own fault does not.
pub fn is_unusable() -> bool {
    lock().fault.is_some()
}

/// Every wait returns a kernel's fault until this says that the program has seen it, so none is lost in a wait whose
/// result nobody reads.
pub fn acknowledge_fault(code: u32) {
    lock().findings.acknowledge(code);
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

/// Makes each call of an entry point take this much longer, as some of the real ones do.
pub fn set_delay(entry_point: &str, microseconds: u64) -> Result<(), String> {
    find(entry_point).map(|entry| entry.set_delay(microseconds))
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
    /// Active primary contexts and green ones count too.
    pub contexts: usize,
    pub streams: usize,
    pub events: usize,
    pub modules: usize,
    /// Graphs and executable graphs.
    pub graphs: usize,
    /// Default pools do not count.
    pub pools: usize,
    /// Plain, pooled, managed and opened allocations, but no variables of modules.
    pub device_allocations: usize,
    pub pinned_bytes: usize,
}

pub fn census() -> Census {
    let machine = lock();
    let allocations =
        |kinds: &'static [Kind]| machine.memory.allocations.values().filter(|it| kinds.contains(&it.kind));
    let graphs = machine.graphs.live.values().map(|graph| graph.context);
    Census {
        contexts: machine.contexts.live.len() + machine.greens.live.len(),
        streams: machine.streams.live.values().filter(|stream| stream.kind.is_created()).count(),
        events: machine.events.live.len(),
        modules: machine.modules.live.len(),
        graphs: graphs.chain(machine.executables.live.values().map(|it| it.context)).flatten().count(),
        pools: machine.pools.live.len() - machine.devices.len(),
        device_allocations: allocations(&[Kind::Device, Kind::Pooled, Kind::Managed, Kind::Opened]).count(),
        pinned_bytes: allocations(&[Kind::Pinned]).map(|allocation| allocation.size).sum(),
    }
}

/// Drains the log of things that would crash a real driver or corrupt its memory.
pub fn misuses() -> Vec<String> {
    let _machine = lock();
    misuse::drain()
}
