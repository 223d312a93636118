//! Copies and fills within host memory. A helper does the large ones, so that other threads run meanwhile.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::copy::End;
use crate::Result;
use crate::context::gate;
use crate::context::spawn;
use crate::error::fail;

/// About a millisecond's work.
const STEP: u64 = 4 << 20;

pub(super) fn copy(to: &End, from: &End) -> Result<()> {
    let (target, source, bytes) = (to.addresses.start, from.addresses.start, to.len());
    in_steps(&[to, from], move |step| {
        // Backwards where the target lies above the source, so that an overlap is read before it is written.
        let start = if target > source { bytes - step.end } else { step.start };
        let length = (step.end - step.start) as usize;
        // SAFETY: both ends are host memory that `in_steps` keeps alive, and the step is within their bounds.
        unsafe { std::ptr::copy((source + start) as *const u8, (target + start) as *mut u8, length) };
    })
}

/// Repeats the low `width` bytes of `bits`.
pub(super) fn fill(to: &End, bits: u64, width: usize) -> Result<()> {
    let target = to.addresses.start;
    let mut word = [0; 8];
    word.chunks_exact_mut(width).for_each(|element| sgc_element::store(element, bits));
    in_steps(&[to], move |step| {
        let length = (step.end - step.start) as usize;
        // SAFETY: it is host memory that `in_steps` keeps alive, and the step is within its bounds.
        let bytes = unsafe { std::slice::from_raw_parts_mut((target + step.start) as *mut u8, length) };
        let (words, rest) = bytes.as_chunks_mut();
        words.fill(word);
        rest.copy_from_slice(&word[..rest.len()]);
    })
}

/// Calls `work` with each span of offsets, once the queued copies that use the ends are done.
fn in_steps(ends: &[&End], work: impl Fn(Range<u64>) + Send + 'static) -> Result<()> {
    let (bytes, runtime) = (ends[0].len(), ends[0].region.resource.runtime);
    let alive = || ends.iter().try_for_each(|end| end.region.check());
    ends.iter().try_for_each(|end| end.region.settle(&end.addresses))?;
    alive()?;
    if bytes <= STEP {
        work(0..bytes);
        return Ok(());
    }
    let _holds: Vec<_> = ends.iter().map(|end| end.region.resource.hold()).collect();
    // Pinned memory would vanish with its context.
    let contexts = ends.iter().filter_map(|end| end.region.context());
    let passes = contexts.map(|it| it.core.gate.pass().ok_or_else(gate::destroyed)).collect::<Result<Vec<_>>>()?;
    let flags = Arc::new([false; 2].map(AtomicBool::new));
    let (theirs, process) = (flags.clone(), std::process::id());
    spawn(move || {
        let [is_cancelled, is_over] = &*theirs;
        let starts = (0..bytes).step_by(STEP as usize).take_while(|_| !is_cancelled.load(Acquire));
        starts.for_each(|start| work(start..bytes.min(start + STEP)));
        drop(passes);
        is_over.store(true, Release);
    })?;
    let [is_cancelled, is_over] = &*flags;
    let waited = runtime.poll_until(None, || {
        if std::process::id() != process {
            fail!(Fork, "a copy or fill cannot go on in a process that was forked while it ran");
        }
        alive().map(|()| is_over.load(Acquire))
    });
    is_cancelled.store(true, Release);
    runtime.outwait(process, || is_over.load(Acquire));
    waited
}
