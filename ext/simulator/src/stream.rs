//! Streams, the default ones included.

use std::ffi::c_int;

use crate::abi::{Handle, Out};
use crate::machine::{Machine, healthy, initialized, this_thread, wait};
use crate::queue::Ticket;
use crate::status::{INVALID_HANDLE, INVALID_VALUE, NOT_READY, STREAM_CAPTURE_UNSUPPORTED, Status, require};

const LEGACY_HANDLE: Handle = 1;
const PER_THREAD_HANDLE: Handle = 2;
const LEAST_PRIORITY: c_int = 0;
const GREATEST_PRIORITY: c_int = -5;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StreamKind {
    Legacy,
    PerThread(usize),
    Blocking,
    NonBlocking,
}

impl StreamKind {
    /// Whether two streams of one context wait for each other without being told to.
    pub fn is_ordered_with(self, other: Self) -> bool {
        let kinds = [self, other];
        kinds.contains(&Self::Legacy) && !kinds.contains(&Self::NonBlocking)
    }

    pub fn is_created(self) -> bool {
        matches!(self, Self::Blocking | Self::NonBlocking)
    }
}

pub struct Stream {
    pub context: Handle,
    pub kind: StreamKind,
    pub green: Option<Handle>,
}

impl Stream {
    pub fn new(context: Handle, kind: StreamKind) -> Self {
        Self { context, kind, green: None }
    }
}

/// A stream that was looked up. It holds until the lock is let go.
#[derive(Clone, Copy)]
pub struct Target {
    pub stream: Handle,
    pub context: Handle,
    pub kind: StreamKind,
    pub green: Option<Handle>,
    pub capture: Option<Handle>,
}

impl Machine {
    /// Looks a stream up. The handles of default streams mean those of `context`.
    pub fn stream_in(&mut self, context: Handle, handle: Handle) -> Status<Target> {
        let stream = match handle {
            0 | LEGACY_HANDLE => self.contexts.get(context)?.legacy_stream,
            PER_THREAD_HANDLE => self.per_thread_stream(context)?,
            _ => handle,
        };
        let &Stream { context, kind, green } = self.streams.get(stream)?;
        Ok(Target { stream, context, kind, green, capture: self.capture_of(stream) })
    }

    pub fn stream(&mut self, handle: Handle) -> Status<Target> {
        let context = if handle <= PER_THREAD_HANDLE { self.current()?.handle } else { 0 };
        self.check_health()?;
        self.stream_in(context, handle)
    }

    /// Looks up a stream that is about to be given work.
    pub fn target(&mut self, handle: Handle) -> Status<Target> {
        self.current()?;
        let target = self.stream(handle)?;
        self.check_capture_allows_work(target)?;
        Ok(target)
    }

    fn per_thread_stream(&mut self, context: Handle) -> Status<Handle> {
        self.contexts.get(context)?;
        let kind = StreamKind::PerThread(this_thread());
        let known = self.streams.live.iter().find(|(_, stream)| stream.context == context && stream.kind == kind);
        Ok(known.map(|(&handle, _)| handle).unwrap_or_else(|| self.streams.insert(Stream::new(context, kind))))
    }

    /// The stream, and what a query or a wait looks at.
    fn observe_stream(&mut self, handle: Handle) -> Status<(Handle, Vec<Ticket>)> {
        let target = self.stream(handle)?;
        self.check_capture_allows_work(target)?;
        self.invalidate_captures(STREAM_CAPTURE_UNSUPPORTED, |capture, _| Some(capture) == target.capture)?;
        self.forbid_unsafe_call()?;
        self.findings.report_fault(target.context)?;
        Ok((target.stream, self.queue.unfinished(target)))
    }
}

pub fn priority_range(least: Out<c_int>, greatest: Out<c_int>) -> Status {
    initialized()?.current()?;
    least.set_if_wanted(LEAST_PRIORITY);
    greatest.set_if_wanted(GREATEST_PRIORITY);
    Ok(())
}

/// Any priority is valid, as the driver clamps it, and none changes the order of simulated work.
pub fn create(stream: Out<Handle>, flags: u32, _priority: c_int) -> Status {
    let mut machine = initialized()?;
    let context = machine.current()?.handle;
    stream.check()?;
    let kind = *[StreamKind::Blocking, StreamKind::NonBlocking].get(flags as usize).ok_or(INVALID_VALUE)?;
    stream.set(machine.streams.insert(Stream::new(context, kind)))
}

pub fn destroy(stream: Handle) -> Status {
    let mut machine = healthy()?;
    require(machine.streams.get(stream)?.kind.is_created(), INVALID_HANDLE)?;
    machine.abandon_capture_from(stream);
    machine.streams.remove(stream).map(drop)
}

pub fn query(stream: Handle) -> Status {
    let (_, unfinished) = initialized()?.observe_stream(stream)?;
    require(unfinished.is_empty(), NOT_READY)
}

pub fn synchronize(stream: Handle) -> Status {
    let mut machine = initialized()?;
    let (stream, unfinished) = machine.observe_stream(stream)?;
    let mut machine = wait(machine, &unfinished);
    let context = machine.streams.get(stream)?.context;
    machine.after_synchronize(context)
}
