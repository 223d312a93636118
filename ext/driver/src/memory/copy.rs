//! Copies between any two regions. `Region::copy_from` chooses the route.

use std::ops::Range;
use std::rc::Rc;

use super::bounce::Bounce;
use super::staging::{Direction, Staging};
use super::{Allocator, Region, host, peer};
use crate::error::{Attempt, Lazy};
use crate::queue::{Access, Location, Queues, Timeline, Touch, User, Work, share_bytes};
use crate::{Context, Result, Stream, api};

/// The driver takes an upload up to this size into its queue, without waiting for the stream.
const INLINE_UPLOAD: u64 = 64 << 10;
/// Below this, waking the staging threads costs more than they save.
pub(super) const STAGED_COPY: u64 = 2 << 20;

pub(super) const PAGEABLE: &str = "copy a String or other pageable memory";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    /// Returns once the copy is queued, if the memory at both ends allows that.
    Queued,
    /// Returns when the program can no longer tell the copy from a finished one.
    Finished,
}

/// One end of a copy, in bounds.
pub(super) struct End<'a> {
    pub region: &'a Region,
    pub addresses: Range<u64>,
}

impl End<'_> {
    /// `raw_access` applies unless it is an array's own operation.
    #[inline]
    pub fn touch(&self, raw_access: Access) -> Touch {
        let user = if self.region.is_array() { User::Array } else { raw_access.user };
        let (resource, addresses) = (self.region.resource.clone(), self.addresses.clone());
        Touch { resource, addresses, access: Access { user, ..raw_access } }
    }

    pub fn len(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    /// At most `length` bytes, from `start` on.
    pub fn piece(&self, start: u64, length: u64) -> Self {
        let start = self.addresses.start + start;
        Self { region: self.region, addresses: start..self.addresses.end.min(start + length) }
    }

    /// Waits for all that a copy on this stream would come after.
    pub fn await_earlier_work(
        &self,
        timeline: &Rc<Timeline>,
        writes: bool,
        alive: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let touches = [self.touch(Access { user: User::Pointer, writes })];
        timeline.submit(&Work::unrecordable(PAGEABLE, &touches).weightless(), |_| Ok(()))?;
        timeline.drain(None, alive)
    }

    fn device_context(&self) -> Option<&Rc<Context>> {
        self.region.context().filter(|_| !self.region.is_host())
    }

    fn is_pageable(&self) -> bool {
        self.region.resource.location == Location::Pageable
    }
}

impl Region {
    /// Copies `bytes` bytes here. Without a stream it uses the default stream of the device memory's context.
    pub fn copy_from(&self, source: &Self, bytes: u64, stream: Option<&Stream>, transfer: Transfer) -> Result<()> {
        self.check().and_then(|()| source.check())?;
        let to = End { addresses: self.span(bytes, "destination")?, region: self };
        let from = End { addresses: source.span(bytes, "source")?, region: source };
        let Some(context) = to.device_context().or(from.device_context()) else { return host::copy(&to, &from) };
        let timeline = Queues::timeline(context, stream);
        if bytes == 0 {
            return timeline.enter().map(drop);
        }
        if share_bytes(&to.addresses, &from.addresses) {
            // The driver leaves the result of an overlapping copy undefined.
            let own_stream = stream.filter(|stream| Rc::ptr_eq(stream.context(), context));
            let between = Self::array(context, bytes, &Allocator::Default, own_stream)?;
            between.copy_from(source, bytes, stream, Transfer::Queued)?;
            return self.copy_from(&between, bytes, stream, transfer);
        }
        let way = match (from.is_pageable(), to.is_pageable()) {
            (false, false) if transfer == Transfer::Finished && self.is_host() => {
                direct(timeline, &to, &from, transfer)?;
                return Queues::of(context).finish_wait(Some(timeline));
            }
            (false, false) => return direct(timeline, &to, &from, transfer),
            (true, _) if bytes <= INLINE_UPLOAD && timeline.core.is(&context.core) => {
                return inline(timeline, &to, &from);
            }
            (true, _) => Direction::Upload,
            (false, true) => Direction::Download,
        };
        timeline.enter_uncaptured(PAGEABLE)?;
        let alive = || self.check().and_then(|()| source.check());
        let (device, host) = if way == Direction::Upload { (&to, &from) } else { (&from, &to) };
        if bytes < STAGED_COPY || !Staging::copy(context, timeline, device, host, way, &alive)? {
            let bounce = Bounce::of(context);
            match way {
                Direction::Upload => return bounce.upload(timeline, &to, &from),
                // SAFETY: the target has just been checked, and each piece lies within it.
                Direction::Download => bounce.download(timeline, &from, &alive, |start, piece| unsafe {
                    ((to.addresses.start + start) as *mut u8).copy_from_nonoverlapping(piece.as_ptr(), piece.len());
                })?,
            }
        }
        Queues::of(context).finish_wait(Some(timeline))
    }

    /// The bits of the scalar of `width` bytes that lies `skip` bytes into device memory.
    pub fn read_scalar(&self, skip: u64, width: u64, stream: Option<&Stream>) -> Result<u64> {
        let Some(context) = self.context() else {
            return self.with_host_bytes(skip, width, |it| sgc_element::load(it));
        };
        let span = self.span(skip.saturating_add(width), "source")?;
        let (from, mut bits) = (End { region: self, addresses: span.start + skip..span.end }, 0);
        let (timeline, alive) = (Queues::timeline(context, stream), || self.check());
        Bounce::of(context).download(timeline, &from, &alive, |_, bytes| bits = sgc_element::load(bytes))?;
        Queues::of(context).finish_wait(Some(timeline)).map(|()| bits)
    }
}

/// A small upload of pageable memory, whose bytes travel in the queue.
fn inline(timeline: &Rc<Timeline>, to: &End, from: &End) -> Result<()> {
    let (bytes, touches) = (to.len() as usize, [to.touch(User::FinishedCopy.writes())]);
    let queued = timeline.submit(&Work::unrecordable(PAGEABLE, &touches).carrying(bytes), |stream| {
        from.region.check()?;
        // SAFETY: both ends are alive and in bounds, and the driver has read the source when it returns.
        unsafe { api::cuMemcpyHtoDAsync_v2(to.addresses.start, from.addresses.start as _, bytes, stream) }
            .to(Lazy(|| format!("copy {bytes} bytes to the device")))
    });
    queued.map(drop)
}

/// A copy between two ends that the device reaches by itself.
fn direct(timeline: &Rc<Timeline>, to: &End, from: &End, transfer: Transfer) -> Result<()> {
    let (target, source, bytes) = (to.addresses.start, from.addresses.start, to.len() as usize);
    let written = if to.region.is_host() { User::Array } else { User::Pointer };
    let touches = [to.touch(written.writes()), from.touch(User::Pointer.reads())];
    // Unified addressing does not cover another device's pools unless they are open to this one. Only then is the peer
    // call used, which cannot be captured, and has been seen to lose data once they are open.
    let is_closed_off = |end: &End| !peer::is_addressable(&end.region.resource, timeline.core.device);
    let contexts = to.device_context().zip(from.device_context()).filter(|(to, from)| !to.device().is(from.device()));
    let peers = contexts.filter(|_| is_closed_off(to) || is_closed_off(from));
    let label = format_args!("copy\n{bytes} bytes");
    let work = match transfer {
        Transfer::Finished => Work::unrecordable("wait for a copy", &touches),
        _ if peers.is_some() => Work::unrecordable("copy pool memory between devices without peer access", &touches),
        _ => Work::step(&label, &touches),
    };
    let ticket = timeline.submit(&work, |stream| {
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
    let is_pinned = to.region.is_host() || from.region.is_host();
    match transfer {
        Transfer::Finished => timeline.wait(ticket, None, || to.region.check().and_then(|()| from.region.check())),
        // Pipelines overlap these copies with kernels, so nobody may have to wait for more than the copy.
        Transfer::Queued if is_pinned && !timeline.is_capturing() => timeline.mark(),
        Transfer::Queued => Ok(()),
    }
}
