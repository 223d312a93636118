//! One rank's end of a communicator: its life, and the watch that ends its kernels when another rank is gone.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::nccl::{self, Comm, UniqueId};
use crate::api::{self, CUevent};
use crate::context::{Handle, Task, Vigil};
use crate::error::fail;
use crate::queue::{Hold, Location, Owner, PrivateStream, Queued, Queues, Resource, Ticket, Timeline};
use crate::{Alarm, Context, Error, Kind, Origin, Region, Result, source};

/// NCCL does not finish ending a communicator while a graph has its work.
const PATIENCE_WITH_GRAPHS: Duration = Duration::from_secs(1);

pub struct Communicator {
    pub context: Rc<Context>,
    pub rank: u32,
    pub size: u32,
    timeout: Duration,
    /// Every call uses it, so that no graph is replayed after the end.
    pub(super) identity: Region,
    live: RefCell<Option<Live>>,
    is_in_call: Cell<bool>,
    /// The stream of the last call that was recorded.
    pub(super) recorded_on: RefCell<Option<Rc<Timeline>>>,
    /// The ends of its unfinished calls, oldest first, and when the oldest, or else the call in progress, began to count.
    unfinished: RefCell<VecDeque<(Rc<Timeline>, Ticket)>>,
    since: Cell<Instant>,
    failure: RefCell<Option<String>>,
    /// Whether it ended with calls unfinished, and whether that is still to be raised.
    has_rung: Cell<bool>,
    is_untold: Cell<bool>,
}

/// What must last for as long as NCCL may use it.
struct Live {
    comm: Comm,
    /// NCCL queues work from its own threads, after its call has returned. So it gets a stream that nothing else uses.
    stream: PrivateStream,
    event: CUevent,
    /// The memory of the call in progress.
    holds: Vec<Hold>,
}

struct Identity;

impl Owner for Identity {
    fn released_error(&self) -> Error {
        Error::new(Kind::Communication, "the communicator has been destroyed, or has failed")
    }
}

struct SetOnDrop(Arc<AtomicBool>);

impl Drop for SetOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Release);
    }
}

impl Communicator {
    /// Waits until all the ranks have come.
    pub fn create(context: &Rc<Context>, id: UniqueId, rank: u32, size: u32, timeout: Duration) -> Result<Rc<Self>> {
        if rank >= size || size > i32::MAX as u32 {
            fail!(Argument, "rank {rank} is outside 0...{size}");
        }
        if context.origin() != Origin::Primary {
            fail!(code::INVALID_CONTEXT, "NCCL needs the device's primary context, which device.select makes current");
        }
        let (context, gate) = (context.clone(), context.core.gate.clone());
        let runtime = context.core.runtime();
        runtime.forbid_in_capture("create a communicator")?;
        let stream = Queues::of(&context).open_private()?;
        let event = context.core.spare_event(&context.core.enter()?)?;
        let interrupted = SetOnDrop(Arc::default());
        let is_unwanted = interrupted.0.clone();
        let connect = move || gate.visit(|| nccl::connect(id, rank as i32, size as i32, timeout, &is_unwanted));
        runtime.run_and_adopt(connect, move |comm| {
            let communicator = Rc::new(Self {
                identity: Region::part_of(Resource::in_context(&context, Location::Context, 0, Identity), 0..1),
                context,
                rank,
                size,
                timeout,
                live: RefCell::new(Some(Live { comm, stream, event, holds: Vec::new() })),
                is_in_call: Cell::default(),
                recorded_on: RefCell::default(),
                unfinished: RefCell::default(),
                since: Cell::new(Instant::now()),
                failure: RefCell::default(),
                has_rung: Cell::default(),
                is_untold: Cell::default(),
            });
            runtime.keep_vigil(Rc::downgrade(&communicator) as Weak<dyn Vigil>);
            Ok(communicator)
        })
    }

    pub fn has_ended(&self) -> bool {
        self.live.borrow().is_none()
    }

    pub(super) fn check(&self) -> Result<()> {
        self.parts().map(drop)
    }

    /// The handle, NCCL's stream and an event, all good until the next wait.
    pub(super) fn parts(&self) -> Result<(Comm, Rc<Timeline>, CUevent)> {
        source::check_not_forked()?;
        match (&*self.live.borrow(), &*self.failure.borrow()) {
            (Some(live), _) => Ok((live.comm, live.stream.0.clone(), live.event)),
            (None, Some(failure)) => fail!(Communication, "rank {} has left its communicator: {failure}", self.rank),
            (None, None) => fail!(Communication, "the communicator has been destroyed"),
        }
    }

    pub(super) fn hold(&self, holds: impl IntoIterator<Item = Hold>) {
        if let Some(live) = &mut *self.live.borrow_mut() {
            live.holds.extend(holds);
        }
    }

    pub(super) fn is_free(&self) -> bool {
        !self.is_in_call.get() || self.has_ended()
    }

    pub(super) fn enter_call(&self) {
        self.is_in_call.set(true);
        self.restart_clock_if_idle();
    }

    pub(super) fn leave_call(&self) {
        self.is_in_call.set(false);
        let holds = self.live.borrow_mut().as_mut().map(|live| std::mem::take(&mut live.holds));
        drop(holds);
    }

    fn restart_clock_if_idle(&self) {
        if self.is_idle().unwrap_or(false) {
            self.since.set(Instant::now());
        }
    }

    /// Whether its last call is on its stream.
    pub(super) fn is_ready(&self) -> Result<bool> {
        // SAFETY: the handle is that of a communicator that has not ended.
        self.parts().and_then(|(comm, ..)| unsafe { nccl::is_ready(comm) })
    }

    /// Lets its calls finish, and then ends it. It raises a failure that no wait has raised yet, and no wait will.
    pub fn destroy(&self) -> Result<()> {
        let runtime = self.context.core.runtime();
        if source::is_forked() {
            return Ok(());
        }
        runtime.forbid_in_capture("destroy a communicator")?;
        runtime.wait_until(None, || Ok(self.has_ended() || (!self.is_in_call.get() && self.is_idle()?)))?;
        if let Some(is_over) = self.end(Some(self.timeout)) {
            let has_graphs = self.recorded_on.borrow().is_some();
            runtime.wait_at_most(if has_graphs { PATIENCE_WITH_GRAPHS } else { self.timeout }, || {
                is_over.load(Ordering::Acquire)
            })?;
        }
        self.has_rung.set(false);
        if self.is_untold.get() { self.answer() } else { Ok(()) }
    }

    /// Ends it at once, and its running kernels too. It never waits.
    pub fn abort(&self, reason: &str) {
        if !self.has_ended() && !source::is_forked() {
            self.has_rung.set(!self.is_idle().unwrap_or(false));
            self.is_untold.set(self.has_rung.get());
            self.failure.replace(Some(reason.into()));
            self.end(None);
        }
    }

    /// Gives what tells when NCCL has let go.
    fn end(&self, patience: Option<Duration>) -> Option<Arc<AtomicBool>> {
        let live = self.live.take()?;
        _ = self.identity.resource.free();
        self.unfinished.take();
        let (core, comm, is_over) = (self.context.core.clone(), live.comm, SetOnDrop(Arc::default()));
        let (gate, told, seen) = (core.gate.clone(), is_over.0.clone(), is_over.0.clone());
        // A call that was cut short has not joined the program's stream, so nothing else would wait for its work.
        let is_recording = self.recorded_on.borrow().as_ref().is_some_and(|it| it.is_capturing());
        let unjoined = (!live.holds.is_empty() && !is_recording).then(|| Handle::new(live.stream.0.handle));
        let end = move || {
            let _is_over = is_over;
            gate.visit(|| {
                // SAFETY: the handle has been taken out, so this is its last use. The stream is kept until this is over.
                unsafe {
                    nccl::end(comm, patience);
                    unjoined.into_iter().for_each(|stream| _ = api::cuStreamSynchronize(stream.raw()));
                }
                Ok(())
            })
        };
        if source::is_forked() || Task::spawn(end).is_err() {
            // NCCL may still use all of it.
            std::mem::forget(live);
            return None;
        }
        core.clone().runtime().when_tidying(move || {
            let live = &live;
            seen.load(Ordering::Acquire).then(|| core.recycle(live.event)).is_some()
        });
        Some(told)
    }

    /// Forgets the calls that have finished.
    fn is_idle(&self) -> Result<bool> {
        loop {
            let Some((timeline, ticket)) = self.unfinished.borrow().front().cloned() else { return Ok(true) };
            if !timeline.poll(ticket)? {
                return Ok(false);
            }
            self.unfinished.borrow_mut().pop_front();
            self.since.set(Instant::now());
        }
    }

    fn overdue(&self) -> String {
        let seconds = self.timeout.as_secs_f64();
        format!("a call did not finish within {seconds} s. Another rank has died, is late or has made a different call")
    }
}

impl Vigil for Communicator {
    fn look(&self) {
        if self.has_ended() || (self.is_idle().unwrap_or(true) && !self.is_in_call.get()) {
            return;
        }
        match self.is_ready() {
            Err(error) => self.abort(&error.to_string()),
            Ok(_) if self.since.get().elapsed() >= self.timeout => self.abort(&self.overdue()),
            Ok(_) => {}
        }
    }
}

impl Alarm for Communicator {
    fn has_rung(&self) -> bool {
        self.has_rung.get()
    }

    fn is_lasting(&self) -> bool {
        true
    }

    fn witness(&self) -> Option<u64> {
        None
    }

    fn expect(&self, Queued(timeline): Queued) {
        self.restart_clock_if_idle();
        // Without a marker of its own, the call would seem to last until later work has finished too.
        _ = timeline.mark();
        self.unfinished.borrow_mut().push_back((timeline.clone(), timeline.last_ticket()));
    }

    fn answer(&self) -> Result<()> {
        self.is_untold.set(false);
        self.check()
    }
}

/// Queued work keeps it alive through its alarm, so nothing of it is running.
impl Drop for Communicator {
    fn drop(&mut self) {
        self.end(Some(self.timeout));
    }
}
