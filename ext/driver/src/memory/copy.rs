//! Copies between any two regions.

use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use super::staging::Direction;
use super::{Allocator, Region, unstaged};
use crate::error::Attempt;
use crate::queue::{Access, Timeline, Touch};
use crate::{Context, Result, Stream, api};

/// The driver takes a pageable upload up to this size into a buffer of its own, without waiting for the stream.
const BUFFERED_COPY: u64 = 64 << 10;
/// That buffer holds about 4 MiB, and a copy that finds it full blocks.
const BUFFERED_TOTAL: u64 = 1 << 20;
/// Time enough for the device to finish the upload before, which is all that a loop of them leaves on its stream.
const LAST_UPLOAD: Duration = Duration::from_micros(100);
/// Large copies within the host let others run after each step.
const HOST_STEP: u64 = 8 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    /// Returns once the copy is queued, if the memory at both ends allows that.
    Queued,
    /// Returns when the program can no longer tell the copy from a finished one.
    Finished,
}

/// One end of a copy.
struct End<'a> {
    region: &'a Region,
    addresses: Range<u64>,
}

impl End<'_> {
    fn touch(&self, raw_access: Access) -> Touch {
        self.region.touch_span(self.addresses.clone(), raw_access)
    }

    fn device_context(&self) -> Option<&Rc<Context>> {
        self.region.context().filter(|_| !self.region.is_host())
    }

    fn len(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    fn overlaps(&self, other: &Self) -> bool {
        self.addresses.start < other.addresses.end && other.addresses.start < self.addresses.end
    }
}

impl Region {
    /// Copies `bytes` bytes here. Without a stream it uses the default stream of the device memory's context.
    pub fn copy_from(&self, source: &Self, bytes: u64, stream: Option<&Stream>, transfer: Transfer) -> Result<()> {
        self.check().and_then(|()| source.check())?;
        let to = End { addresses: self.span(bytes, "destination")?, region: self };
        let from = End { addresses: source.span(bytes, "source")?, region: source };
        let Some(context) = to.device_context().or(from.device_context()) else {
            return within_host(&to, &from);
        };
        let timeline = context.timeline(stream);
        if bytes == 0 {
            timeline.enter().map(drop)
        } else if source.memory.is_pageable() {
            upload(context, timeline, &to, &from)
        } else if self.memory.is_pageable() {
            through_host(context, timeline, &from, &to, Direction::Download)
        } else if to.overlaps(&from) {
            // The driver leaves the result of an overlapping copy undefined.
            let own_stream = stream.filter(|stream| Rc::ptr_eq(stream.context(), context));
            let between = Self::array(context, bytes, &Allocator::Default, own_stream)?;
            between.copy_from(source, bytes, stream, Transfer::Queued)?;
            self.copy_from(&between, bytes, stream, transfer)
        } else {
            queue(timeline, &to, &from, transfer)
        }
    }
}

fn within_host(to: &End, from: &End) -> Result<()> {
    let runtime = to.region.memory.runtime;
    let step = if to.overlaps(from) { to.len().max(1) } else { HOST_STEP };
    for done in (0..to.len()).step_by(step as usize) {
        if done > 0 {
            runtime.host.pause(Duration::ZERO)?;
        }
        to.region.settle(&to.addresses)?;
        from.region.settle(&from.addresses)?;
        to.region.check()?;
        let (target, source) = (to.addresses.start + done, from.addresses.start + done);
        // SAFETY: both ends are host memory, alive since the checks above, and the step is within their bounds.
        unsafe { std::ptr::copy(source as *const u8, target as *mut u8, step.min(to.len() - done) as usize) };
    }
    Ok(())
}

fn upload(context: &Rc<Context>, timeline: &Rc<Timeline>, to: &End, from: &End) -> Result<()> {
    let (bytes, touch) = (to.len(), to.touch(Access::Finished));
    if !timeline.core.is(&context.core) || !reserve_driver_buffer(timeline, &touch, bytes)? {
        return through_host(context, timeline, to, from, Direction::Upload);
    }
    let queued = timeline.submit(&[touch], &"copy", |stream| {
        // SAFETY: both ends are alive and in bounds, and the driver has read the source when it returns.
        unsafe { api::cuMemcpyHtoDAsync_v2(to.addresses.start, from.addresses.start as _, bytes as usize, stream) }
            .to(format_args!("copy {bytes} bytes to the device"))
    });
    queued.map(drop)
}

/// Whether the driver would take an upload on this stream now, without waiting for a kernel.
fn reserve_driver_buffer(timeline: &Rc<Timeline>, touch: &Touch, bytes: u64) -> Result<bool> {
    let entered = timeline.enter_uncaptured("copy a String or other pageable memory")?;
    let counted = || timeline.buffered_bytes.get() + bytes.max(1024);
    if bytes > BUFFERED_COPY || counted() > BUFFERED_TOTAL {
        // Ordering may give the stream something to wait for, so it comes before the look.
        touch.order(timeline)?;
        if timeline.core.runtime().staging.pays_for(bytes) || !timeline.falls_idle_within(LAST_UPLOAD, &entered)? {
            return Ok(false);
        }
    }
    timeline.buffered_bytes.set(counted());
    Ok(true)
}

/// Waits for the stream, then copies on private streams: in the driver, a pageable copy would wait uninterruptibly.
fn through_host(
    context: &Rc<Context>,
    timeline: &Rc<Timeline>,
    device: &End,
    host: &End,
    way: Direction,
) -> Result<()> {
    timeline.enter_uncaptured("copy a String or other pageable memory")?;
    let alive = || device.region.check().and_then(|()| host.region.check());
    device.touch(Access::Copy).order(timeline)?;
    timeline.drain(None, alive)?;
    timeline.buffered_bytes.set(0);

    let (on_device, on_host, bytes) = (device.addresses.start, host.addresses.start, device.len());
    let staging = &context.core.runtime().staging;
    if staging.pays_for(bytes) {
        let holds = (device.region.memory.hold(), host.region.memory.hold());
        if staging.copy(context, on_device, on_host, bytes, way, &alive)? {
            drop(holds);
            return context.finish_wait();
        }
    }
    alive()?;
    // SAFETY: both ends have just been checked, and their spans are in bounds.
    unsafe { unstaged::copy(&context.core, on_device, on_host as *mut u8, bytes as usize, way) }?;
    context.finish_wait()
}

fn queue(timeline: &Rc<Timeline>, to: &End, from: &End, transfer: Transfer) -> Result<()> {
    if transfer == Transfer::Finished {
        timeline.enter_uncaptured("wait for a copy")?;
    }
    let (target, source, bytes) = (to.addresses.start, from.addresses.start, to.len() as usize);
    let peers = to.device_context().zip(from.device_context()).filter(|(to, from)| !to.device().is(from.device()));
    let pinned = to.region.is_host() || from.region.is_host();
    let written = if to.region.is_host() { Access::Own } else { Access::Copy };
    let label = format_args!("copy\n{bytes} bytes");
    let ticket = timeline.submit(&[to.touch(written), from.touch(Access::Copy)], &label, |stream| {
        // SAFETY: both ends are alive, in bounds and known to the driver, and their releases wait for this work.
        let queued = unsafe {
            match peers {
                Some((to, from)) => {
                    api::cuMemcpyPeerAsync(target, to.core.handle, source, from.core.handle, bytes, stream)
                }
                None => api::cuMemcpyAsync(target, source, bytes, stream),
            }
        };
        queued.to(format_args!("copy {bytes} bytes"))
    })?;
    match transfer {
        Transfer::Finished => timeline.wait(ticket, None, || to.region.check().and_then(|()| from.region.check())),
        // Pipelines overlap these copies with kernels, so nobody may have to wait for more than the copy.
        Transfer::Queued if pinned && !timeline.is_capturing() => timeline.mark(),
        Transfer::Queued => Ok(()),
    }
}
