//! Events.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::abi::{Handle, Out};
use crate::capture::Progress;
use crate::interprocess::{POLL, Signal};
use crate::machine::{Machine, healthy, initialized, wait};
use crate::queue::{Ticket, Work};
use crate::status::{
    CAPTURED_EVENT, ILLEGAL_STATE, INVALID_HANDLE, INVALID_VALUE, NOT_READY, STREAM_CAPTURE_ISOLATION, Status, require,
};

const DISABLE_TIMING: u32 = 0x2;
const INTERPROCESS: u32 = 0x4;
const ALL_FLAGS: u32 = 0x7;
const WAIT_EXTERNAL: u32 = 0x1;

pub struct Event {
    pub context: Handle,
    timed: bool,
    record: Record,
    /// For one that other processes may record too.
    pub signal: Option<Arc<Signal>>,
}

impl Event {
    pub fn new(context: Handle, timed: bool, signal: Option<Arc<Signal>>) -> Self {
        Self { context, timed, record: Record::Never, signal }
    }
}

/// An event's latest record.
#[derive(Clone)]
enum Record {
    Never,
    Submitted { ticket: Option<Ticket>, time: Arc<OnceLock<Instant>> },
    Captured { capture: Handle, progress: Progress },
}

impl Machine {
    /// What a query or a wait looks at.
    fn observe_event(&mut self, event: Handle) -> Status<Option<Ticket>> {
        self.findings.report_fault(self.events.get(event)?.context)?;
        match self.events.get(event)?.record {
            Record::Never => self.forbid_unsafe_call().map(|()| None),
            Record::Submitted { ticket, .. } => self.forbid_unsafe_call().map(|()| ticket),
            Record::Captured { capture, .. } => {
                self.invalidate_captures(CAPTURED_EVENT, |handle, _| handle == capture)?;
                Err(INVALID_VALUE)
            }
        }
    }
}

pub fn create(event: Out<Handle>, flags: u32) -> Status {
    let mut machine = initialized()?;
    let context = machine.current()?.handle;
    event.check()?;
    let timed = flags & DISABLE_TIMING == 0;
    require(flags & !ALL_FLAGS == 0 && !(timed && flags & INTERPROCESS != 0), INVALID_VALUE)?;
    let signal = (flags & INTERPROCESS != 0).then(Signal::create).transpose()?;
    event.set(machine.events.insert(Event::new(context, timed, signal)))
}

pub fn destroy(event: Handle) -> Status {
    healthy()?.events.remove(event).map(drop)
}

pub fn record(event: Handle, stream: Handle) -> Status {
    let mut machine = initialized()?;
    let target = machine.stream(stream)?;
    require(machine.events.get(event)?.context == target.context, INVALID_HANDLE)?;
    machine.check_capture_allows_work(target)?;
    let record = if let Some(capture) = target.capture {
        Record::Captured { capture, progress: machine.captures.get(capture)?.progress_of(target.stream) }
    } else if let Some(work) = machine.events.get(event)?.signal.as_ref().map(Signal::record) {
        machine.submit(target, work);
        Record::Never
    } else {
        let time = Arc::default();
        Record::Submitted { ticket: machine.submit(target, Work::Stamp(Arc::clone(&time))), time }
    };
    machine.events.get_mut(event)?.record = record;
    Ok(())
}

pub fn record_context(context: Handle, event: Handle) -> Status {
    let mut machine = healthy()?;
    machine.contexts.get(context)?;
    require(machine.events.get(event)?.context == context, INVALID_HANDLE)?;
    machine.forbid_during_capture_in(context)?;
    let (after, time) = (machine.queue.tails_of(context), Arc::default());
    let ticket = machine.schedule(after, Work::Stamp(Arc::clone(&time)));
    machine.events.get_mut(event)?.record = Record::Submitted { ticket, time };
    Ok(())
}

pub fn make_stream_wait(stream: Handle, event: Handle, flags: u32) -> Status {
    let mut machine = initialized()?;
    let target = machine.stream(stream)?;
    let record = machine.events.get(event)?.record.clone();
    require(flags <= WAIT_EXTERNAL, INVALID_VALUE)?;
    require(flags != WAIT_EXTERNAL || target.capture.is_some(), ILLEGAL_STATE)?;
    machine.check_capture_allows_work(target)?;
    match record {
        Record::Never => match machine.events.get(event)?.signal.clone().filter(|_| target.capture.is_none()) {
            Some(signal) => machine.await_signal(target, &signal),
            None => Ok(()),
        },
        Record::Submitted { ticket, .. } => {
            if flags != WAIT_EXTERNAL {
                machine.invalidate_captures(STREAM_CAPTURE_ISOLATION, |capture, _| Some(capture) == target.capture)?;
            }
            machine.submit_after(target, ticket, Work::Nothing);
            Ok(())
        }
        Record::Captured { capture, progress } => machine.join_capture(target, capture, &progress),
    }
}

pub fn query(event: Handle) -> Status {
    let mut machine = healthy()?;
    let ticket = machine.observe_event(event)?;
    let is_signalled = machine.events.get(event)?.signal.as_ref().is_none_or(|signal| signal.watch()());
    require(is_signalled && machine.queue.are_done(ticket.as_slice()), NOT_READY)
}

pub fn synchronize(event: Handle) -> Status {
    let mut machine = healthy()?;
    let ticket = machine.observe_event(event)?;
    if let Some(is_reached) = machine.events.get(event)?.signal.as_ref().map(Signal::watch) {
        drop(machine);
        while !is_reached() {
            std::thread::sleep(POLL);
        }
        machine = healthy()?;
    }
    let mut machine = wait(machine, ticket.as_slice());
    let context = machine.events.get(event)?.context;
    machine.after_synchronize(context)
}

pub fn elapsed_time(milliseconds: Out<f32>, start: Handle, stop: Handle) -> Status {
    let machine = healthy()?;
    let (start, stop) = (machine.events.get(start)?, machine.events.get(stop)?);
    require(start.timed && stop.timed && start.context == stop.context, INVALID_HANDLE)?;
    let time_of = |event: &Event| match &event.record {
        Record::Never => Err(INVALID_HANDLE),
        Record::Submitted { time, .. } => Ok(time.get().copied()),
        Record::Captured { .. } => Err(CAPTURED_EVENT),
    };
    let (start, stop) = time_of(start)?.zip(time_of(stop)?).ok_or(NOT_READY)?;
    // One of the two differences saturates at zero.
    milliseconds.set(((stop - start).as_secs_f32() - (start - stop).as_secs_f32()) * 1000.0)
}
