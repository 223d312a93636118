//! Stream capture, and the calls that break it.

use std::collections::BTreeMap;

use crate::abi::{Handle, Out};
use crate::graph::Graph;
use crate::machine::{Machine, initialized, this_thread};
use crate::queue::Work;
use crate::status::{
    ILLEGAL_STATE, INVALID_VALUE, STREAM_CAPTURE_IMPLICIT, STREAM_CAPTURE_INVALIDATED, STREAM_CAPTURE_MERGE,
    STREAM_CAPTURE_UNJOINED, STREAM_CAPTURE_UNMATCHED, STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_WRONG_THREAD, Status,
    require,
};
use crate::stream::{StreamKind, Target};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Global,
    ThreadLocal,
    Relaxed,
}

/// A point in a capture: how many of each stream's nodes come before it.
pub type Progress = BTreeMap<Handle, usize>;

pub struct Capture {
    pub context: Handle,
    origin: Handle,
    mode: Mode,
    thread: usize,
    invalidated: bool,
    /// Whether one of its streams is ordered with the legacy stream.
    blocking: bool,
    /// The origin, and the streams that joined by waiting for an event.
    members: BTreeMap<Handle, Progress>,
    nodes: Vec<Work>,
}

impl Capture {
    pub fn add(&mut self, stream: Handle, work: Work) {
        *self.members.entry(stream).or_default().entry(stream).or_default() += 1;
        self.nodes.push(work);
    }

    pub fn progress_of(&self, stream: Handle) -> Progress {
        self.members.get(&stream).cloned().unwrap_or_default()
    }

    fn is_joined(&self) -> bool {
        self.progress_of(self.origin).values().sum::<usize>() == self.nodes.len()
    }
}

impl Machine {
    pub fn capture_of(&self, stream: Handle) -> Option<Handle> {
        self.captures.live.iter().find(|(_, capture)| capture.members.contains_key(&stream)).map(|(&handle, _)| handle)
    }

    /// Breaks the captures that conflict with a call, and fails with `code` if there are any.
    pub fn invalidate_captures(&mut self, code: u32, conflicts: impl Fn(Handle, &Capture) -> bool) -> Status {
        let mut status = Ok(());
        for (&handle, capture) in &mut self.captures.live {
            if conflicts(handle, capture) {
                capture.invalidated = true;
                status = Err(code);
            }
        }
        status
    }

    /// For a call that covers all of a context's streams, which no capture mode allows.
    pub fn forbid_during_capture_in(&mut self, context: Handle) -> Status {
        self.invalidate_captures(STREAM_CAPTURE_UNSUPPORTED, |_, capture| capture.context == context)
    }

    /// For a call that cuda.h terms potentially unsafe, which the capture's mode may allow.
    pub fn forbid_unsafe_call(&mut self) -> Status {
        self.invalidate_captures(STREAM_CAPTURE_UNSUPPORTED, |_, capture| match capture.mode {
            Mode::Global => true,
            Mode::ThreadLocal => capture.thread == this_thread(),
            Mode::Relaxed => false,
        })
    }

    pub fn check_capture_allows_work(&mut self, target: Target) -> Status {
        if let Some(capture) = target.capture {
            return require(!self.captures.get(capture)?.invalidated, STREAM_CAPTURE_INVALIDATED);
        }
        self.invalidate_captures(STREAM_CAPTURE_IMPLICIT, |_, capture| {
            target.kind == StreamKind::Legacy && capture.context == target.context && capture.blocking
        })
    }

    /// Makes a stream wait for a point in a capture, which draws it into the capture.
    pub fn join_capture(&mut self, target: Target, handle: Handle, point: &Progress) -> Status {
        require(self.captures.live.contains_key(&handle), INVALID_VALUE)?;
        if target.kind == StreamKind::Legacy {
            self.invalidate_captures(STREAM_CAPTURE_IMPLICIT, |capture, _| capture == handle)?;
        }
        if let Some(own) = target.capture.filter(|&own| own != handle) {
            self.invalidate_captures(STREAM_CAPTURE_MERGE, |capture, _| capture == handle || capture == own)?;
        }
        let capture = self.captures.get_mut(handle)?;
        require(!capture.invalidated, STREAM_CAPTURE_INVALIDATED)?;
        capture.blocking |= target.kind != StreamKind::NonBlocking;
        let progress = capture.members.entry(target.stream).or_default();
        for (&stream, &nodes) in point {
            let known = progress.entry(stream).or_default();
            *known = nodes.max(*known);
        }
        Ok(())
    }

    pub fn abandon_capture_from(&mut self, origin: Handle) {
        if self.capture_of(origin).is_some() {
            self.captures.live.retain(|_, capture| capture.origin != origin);
            self.release_graph_memory();
        }
    }
}

pub fn begin(stream: Handle, mode: u32) -> Status {
    let mut machine = initialized()?;
    let target = machine.stream(stream)?;
    let mode = *[Mode::Global, Mode::ThreadLocal, Mode::Relaxed].get(mode as usize).ok_or(INVALID_VALUE)?;
    require(target.kind != StreamKind::Legacy, STREAM_CAPTURE_UNSUPPORTED)?;
    require(target.capture.is_none(), ILLEGAL_STATE)?;
    machine.captures.insert(Capture {
        context: target.context,
        origin: target.stream,
        mode,
        thread: this_thread(),
        invalidated: false,
        blocking: target.kind != StreamKind::NonBlocking,
        members: BTreeMap::from([(target.stream, Progress::new())]),
        nodes: Vec::new(),
    });
    Ok(())
}

pub fn end(stream: Handle, graph: Out<Handle>) -> Status {
    let mut machine = initialized()?;
    let target = machine.stream(stream)?;
    graph.set(0)?;
    let handle = target.capture.ok_or(ILLEGAL_STATE)?;
    machine.invalidate_captures(STREAM_CAPTURE_UNMATCHED, |other, capture| {
        other == handle && capture.origin != target.stream
    })?;
    let capture = machine.captures.remove(handle)?;
    let outcome = finish(capture).and_then(|finished| graph.set(machine.graphs.insert(finished)));
    machine.release_graph_memory();
    outcome
}

fn finish(capture: Capture) -> Status<Graph> {
    require(capture.mode == Mode::Relaxed || capture.thread == this_thread(), STREAM_CAPTURE_WRONG_THREAD)?;
    require(!capture.invalidated, STREAM_CAPTURE_INVALIDATED)?;
    require(capture.is_joined(), STREAM_CAPTURE_UNJOINED)?;
    Ok(Graph { context: Some(capture.context), nodes: capture.nodes.into() })
}
