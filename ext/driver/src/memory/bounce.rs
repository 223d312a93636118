//! Moves pageable memory through pinned chunks, on the caller's thread and stream. Given the pageable memory itself, the
//! driver would block, and other streams' copies can keep it waiting even on an idle stream.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;
use std::time::Duration;

use super::allocation::PINNED_FLAGS;
use super::copy::{End, PAGEABLE};
use crate::api;
use crate::context::{Core, Part, Release};
use crate::error::{Attempt, Lazy, output};
use crate::queue::{PrivateStream, Queues, Ticket, Timeline, User, Work};
use crate::{Context, Origin, Result};

/// Small enough to stay in the cache, and for the device to move one while the host copies the next.
const CHUNK: usize = 256 << 10;
/// Copies that are interrupted leave their chunks in flight, and must not take ever more.
const MOST_FOR_A_STREAM: usize = 8;

/// A context's chunks that no copy is using, though the device may not have finished with them.
pub(super) struct Bounce {
    core: Rc<Core>,
    chunks: RefCell<Vec<(*mut u8, LastUse)>>,
    /// Stands in for a stream of another context, which may not be able to address the memory.
    deputy: OnceCell<PrivateStream>,
}

type LastUse = Option<(Rc<Timeline>, Ticket)>;

/// `CHUNK` bytes, on loan to one copy.
struct Chunk<'a> {
    home: &'a Bounce,
    bytes: *mut u8,
    last_use: LastUse,
    /// Stands in where no pinned memory is to be had.
    unpinned: Option<Vec<u8>>,
}

impl Part for Bounce {}

impl Bounce {
    #[inline]
    pub fn of(context: &Context) -> &Self {
        context.parts.get_or(|| Self {
            core: context.core.clone(),
            chunks: RefCell::default(),
            deputy: OnceCell::new(),
        })
    }

    /// The stream that does the copying, once it comes after all that `given` would.
    #[inline]
    fn stream_for<'a>(
        &'a self,
        given: &'a Rc<Timeline>,
        device: &End,
        writes: bool,
        alive: &dyn Fn() -> Result<()>,
    ) -> Result<&'a Rc<Timeline>> {
        let Some(context) = device.region.context().filter(|_| !given.core.is(&self.core)) else { return Ok(given) };
        device.await_earlier_work(given, writes, alive)?;
        Queues::of(context).private_in(&self.deputy)
    }

    /// Waits for the stream's earlier work, but not for the copy.
    pub fn upload(&self, given: &Rc<Timeline>, to: &End, from: &End) -> Result<()> {
        let alive = || to.region.check().and_then(|()| from.region.check());
        let timeline = self.stream_for(given, to, true, &alive)?;
        for start in (0..to.len()).step_by(CHUNK) {
            let (piece, mut chunk) = (to.piece(start, CHUNK as u64), self.take(timeline, start)?);
            let (source, length) = ((from.addresses.start + start) as *const u8, piece.len() as usize);
            alive()?;
            // SAFETY: the source has just been checked, the piece lies within it, and the chunk is idle and this copy's.
            unsafe { chunk.bytes.copy_from_nonoverlapping(source, length) };
            // Not sooner: the device has finished the upload before this one while the host was copying.
            if start == 0 || chunk.unpinned.is_some() {
                to.await_earlier_work(timeline, true, &alive)?;
            }
            let touches = [piece.touch(User::FinishedCopy.writes())];
            let ticket = timeline.submit(&Work::unrecordable(PAGEABLE, &touches), |stream| {
                // SAFETY: the target is alive and in bounds, and the chunk is not reused until the copy is over.
                unsafe { api::cuMemcpyHtoDAsync_v2(piece.addresses.start, chunk.bytes.cast(), length, stream) }
                    .to(Lazy(|| format!("copy {} bytes to the device", to.len())))
            })?;
            chunk.last_use = Some((timeline.clone(), ticket));
            timeline.mark()?;
        }
        if Rc::ptr_eq(timeline, given) { Ok(()) } else { timeline.drain(None, alive) }
    }

    /// Gives `deliver` each piece and its offset, right after a check by `alive`. It must not wait.
    #[inline]
    pub fn download(
        &self,
        timeline: &Rc<Timeline>,
        from: &End,
        alive: &dyn Fn() -> Result<()>,
        mut deliver: impl FnMut(u64, &[u8]),
    ) -> Result<()> {
        let timeline = self.stream_for(timeline, from, false, alive)?;
        let mut next = Some(self.fetch(timeline, from, 0, alive)?);
        let mut start = 0;
        while let Some((chunk, ticket)) = next.take() {
            let end = from.len().min(start + CHUNK as u64);
            if end < from.len() {
                timeline.mark()?;
                next = Some(self.fetch(timeline, from, end, alive)?);
            }
            timeline.wait(ticket, None, || alive().and_then(|()| self.core.check()))?;
            // SAFETY: the device has written this many bytes of the chunk, whose context is alive.
            deliver(start, unsafe { std::slice::from_raw_parts(chunk.bytes, (end - start) as usize) });
            start = end;
        }
        Ok(())
    }

    fn fetch(
        &self,
        timeline: &Rc<Timeline>,
        from: &End,
        start: u64,
        alive: &dyn Fn() -> Result<()>,
    ) -> Result<(Chunk<'_>, Ticket)> {
        let (piece, mut chunk) = (from.piece(start, CHUNK as u64), self.take(timeline, start)?);
        if chunk.unpinned.is_some() {
            from.await_earlier_work(timeline, false, alive)?;
        }
        let touches = [piece.touch(User::Pointer.reads())];
        let ticket = timeline.submit(&Work::unrecordable(PAGEABLE, &touches), |stream| {
            // SAFETY: the source is alive and in bounds, and the chunk is not reused until the copy is over, which for
            // one that is not pinned is on return.
            unsafe {
                api::cuMemcpyDtoHAsync_v2(chunk.bytes.cast(), piece.addresses.start, piece.len() as usize, stream)
            }
            .to(Lazy(|| format!("copy {} bytes from the device", from.len())))
        })?;
        chunk.last_use = Some((timeline.clone(), ticket));
        Ok((chunk, ticket))
    }

    /// A chunk for the piece at `start` of a copy.
    fn take(&self, timeline: &Rc<Timeline>, start: u64) -> Result<Chunk<'_>> {
        // A copy this long comes here only for lack of pinned memory, and may never have to wait.
        if start > 0 && start.is_multiple_of(8 << 20) {
            self.core.runtime().host.pause(Duration::ZERO)?;
        }
        self.core.check()?;
        let mut found = self.take_if(|user, ticket| user.has_passed(ticket));
        while found.is_none() {
            found = self.take_if(|user, ticket| user.poll(ticket).unwrap_or(false));
            let Some(oldest) = found.is_none().then(|| self.oldest_of_too_many(timeline)).flatten() else { break };
            timeline.wait(oldest, None, || self.core.check())?;
        }
        let (bytes, unpinned) = match found {
            Some(bytes) => (bytes, None),
            None => self.allocate()?,
        };
        Ok(Chunk { home: self, bytes, last_use: None, unpinned })
    }

    #[inline]
    fn take_if(&self, is_over: impl Fn(&Timeline, Ticket) -> bool) -> Option<*mut u8> {
        let mut chunks = self.chunks.borrow_mut();
        let index = chunks.iter().position(|(_, last)| last.as_ref().is_none_or(|(user, at)| is_over(user, *at)))?;
        Some(chunks.remove(index).0)
    }

    fn oldest_of_too_many(&self, timeline: &Rc<Timeline>) -> Option<Ticket> {
        let chunks = self.chunks.borrow();
        let uses = chunks.iter().filter_map(|(_, last)| last.as_ref());
        let tickets = uses.filter(|(user, _)| Rc::ptr_eq(user, timeline)).map(|&(_, ticket)| ticket);
        tickets.clone().nth(MOST_FOR_A_STREAM - 1).and(tickets.min())
    }

    #[cold]
    fn allocate(&self) -> Result<(*mut u8, Option<Vec<u8>>)> {
        let _entered = self.core.enter_in_turn()?;
        // SAFETY: the context is current, and the driver writes one pointer.
        Ok(match output(|it| unsafe { api::cuMemHostAlloc(it, CHUNK, PINNED_FLAGS) }) {
            Ok(pinned) => (pinned.cast(), None),
            Err(_) => {
                let mut unpinned = vec![0; CHUNK];
                (unpinned.as_mut_ptr(), Some(unpinned))
            }
        })
    }
}

impl Drop for Chunk<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.unpinned.is_none() {
            self.home.chunks.borrow_mut().push((self.bytes, self.last_use.take()));
        }
    }
}

/// A context of the gem's own takes its chunks with it; another library's does not.
impl Drop for Bounce {
    fn drop(&mut self) {
        if self.core.origin != Origin::Foreign || self.core.check().is_err() {
            return;
        }
        for address in self.chunks.take().into_iter().map(|(bytes, _)| bytes as usize) {
            // SAFETY: nothing else holds it, and the queue frees it when no copy can use it.
            let free = move || unsafe { api::cuMemFreeHost(address as _) }.to("free memory");
            self.core.gate.release(Release::Memory(CHUNK as u64), move |gate| gate.visit(free));
        }
    }
}
