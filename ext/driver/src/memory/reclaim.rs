//! Getting back the memory that the program has let go of, above all between running out and saying so.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::heap;
use super::pool::Pools;
use crate::context::{Part, contexts_are_ending, releases_pending};
use crate::error::Attempt;
use crate::queue::{Queues, synchronize};
use crate::{Context, Device, Error, Result, Runtime, api, code};

/// How long a reading of free memory waits for releases that are already under way.
const RELEASE_GRACE: Duration = Duration::from_millis(250);
/// How long reclaiming waits for other threads' captures before it does without a context-wide call.
const CAPTURE_GRACE: Duration = Duration::from_millis(50);
/// How long other threads stand back for one that is reclaiming. It may be waiting for a kernel that waits for them.
const RIGHT_OF_WAY: Duration = Duration::from_secs(1);
const MOST_RETRIES: usize = 10;

/// The threads that compete for a device's memory.
#[derive(Default)]
struct Demand {
    requests: Cell<u64>,
    reclaimers: Cell<usize>,
    reserved_until: Cell<Option<Instant>>,
}

impl Part for Demand {}

/// When `allocate` runs out of memory, gives back all that the program has let go of, and tries again.
#[inline]
pub fn retrying<T>(device: &Device, mut allocate: impl FnMut() -> Result<T>) -> Result<T> {
    let demand = device.parts.get_or(Demand::default);
    if demand.reclaimers.get() > 0 {
        demand.stand_back(device.runtime)?;
    }
    let mut retries = 0;
    loop {
        let allocated = allocate();
        if !allocated.as_ref().is_err_and(|error| error.code() == Some(code::OUT_OF_MEMORY)) {
            demand.requests.set(demand.requests.get() + 1);
            return allocated;
        }
        if retries == MOST_RETRIES {
            return allocated;
        }
        // The answer is final once no other thread has taken any of what came back.
        retries = if demand.reclaim_undisturbed(device)? { MOST_RETRIES } else { retries + 1 };
    }
}

impl Demand {
    #[cold]
    fn stand_back(&self, runtime: &Runtime) -> Result<()> {
        let end = self.reserved_until.get().filter(|_| !runtime.caller_is_capturing());
        let left = end.map_or(Duration::ZERO, |end| end.saturating_duration_since(Instant::now()));
        runtime.wait_at_most(left, || self.reclaimers.get() == 0)
    }

    #[cold]
    fn reclaim_undisturbed(&self, device: &Device) -> Result<bool> {
        let requests = self.requests.get();
        self.reclaimers.set(self.reclaimers.get() + 1);
        self.reserved_until.set(Some(Instant::now() + RIGHT_OF_WAY));
        let reclaimed = reclaim(device);
        self.reclaimers.set(self.reclaimers.get() - 1);
        reclaimed.map(|()| self.requests.get() == requests)
    }
}

fn reclaim(device: &Device) -> Result<()> {
    let runtime = device.runtime;
    runtime.host.collect_garbage(true)?;
    release_spares(runtime)?;
    // The rest waits for the device.
    if runtime.caller_is_capturing() {
        return Ok(());
    }
    finish_releases(runtime)?;
    finish_frees(device)?;
    tidy(runtime);
    Pools::of(device).live().iter().try_for_each(|pool| pool.trim_now(0))
}

fn unless_destroyed(result: Result<()>) -> Result<()> {
    result.or_else(|error| if error.code() == Some(code::CONTEXT_IS_DESTROYED) { Ok(()) } else { Err(error) })
}

/// Waits for the plain and pinned memory, the modules and the contexts that are on their way out.
fn finish_releases(runtime: &Runtime) -> Result<()> {
    let (start, contexts) = (Instant::now(), runtime.live_contexts());
    if !releases_pending() {
        return Ok(());
    }
    // A helper cannot tell during a capture that their work is over, but the gem's own streams can.
    contexts.iter().try_for_each(|context| unless_destroyed(synchronize(context, None)))?;
    let mut tasks: Vec<_> = contexts.iter().filter_map(|context| context.core.gate.flush(start)).collect();
    runtime.wait_until(None, || {
        runtime.tidy();
        tasks.retain(|task| task.take().is_none());
        Ok(tasks.is_empty() && (!contexts_are_ending() || runtime.captures.get() > 0))
    })
}

/// Pool memory comes back when the stream that freed it gets that far, and a synchronize call has covered that stream.
/// Polling does not tell the pool.
pub(super) fn finish_frees(device: &Device) -> Result<()> {
    release_spares(device.runtime)?;
    for context in device.live_contexts() {
        let gate = context.core.gate.clone();
        let synchronize_in_driver = move || {
            let end = Instant::now() + CAPTURE_GRACE;
            let Some(_exclusion) = gate.between_captures(|| true, || Instant::now() >= end) else { return Ok(false) };
            // SAFETY: the context is current.
            gate.visit(|| unsafe { api::cuCtxSynchronize() }.to("wait for the context's work")).map(|()| true)
        };
        unless_destroyed(synchronize(&context, None).and_then(
            |()| match device.runtime.run(synchronize_in_driver)? {
                true => Ok(()),
                false => Queues::of(&context).reveal_finished_frees(),
            },
        ))?;
    }
    Ok(())
}

/// For whatever counts pool memory.
pub fn release_spares(runtime: &Runtime) -> Result<()> {
    runtime.live_contexts().iter().try_for_each(|context| unless_destroyed(context.core.await_turn(None)))?;
    runtime.tidy();
    heap::release_spares(runtime);
    Ok(())
}

/// Releases what was put off, and what dropped pools no longer need. It never waits.
pub fn tidy(runtime: &Runtime) {
    runtime.tidy();
    runtime.known_devices().into_iter().flatten().for_each(|device| Pools::of(device).drain_dropped(device));
}

/// Free and total bytes of the device.
pub fn memory_info(context: &Context) -> Result<(usize, usize)> {
    context.check()?;
    let runtime = context.core.runtime();
    runtime.wait_at_most(RELEASE_GRACE, || !releases_pending() || runtime.captures.get() > 0)?;
    tidy(runtime);
    context.memory_info()
}

#[cold]
pub(super) fn explain_shortage(context: &Context, error: Error) -> Error {
    if error.code() != Some(code::OUT_OF_MEMORY) {
        return error;
    }
    let device = context.device().ordinal();
    match context.memory_info() {
        Ok((free, total)) => {
            error.reword(|it| format!("{it}. Device {device} has {free} bytes free of {total} in all"))
        }
        Err(interrupt) if matches!(interrupt.kind(), crate::Kind::Interrupted(_)) => interrupt,
        Err(_) => error,
    }
}
