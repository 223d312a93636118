//! Stream capture, and the calls that break it.

use std::collections::BTreeMap;

use crate::abi::{Handle, In, Out};
use crate::machine::{Machine, initialized, this_thread};
use crate::nodes::{Action, Graph};
use crate::queue::Work;
use crate::status::{
    ILLEGAL_STATE, INVALID_VALUE, STREAM_CAPTURE_IMPLICIT, STREAM_CAPTURE_INVALIDATED, STREAM_CAPTURE_MERGE,
    STREAM_CAPTURE_UNJOINED, STREAM_CAPTURE_UNMATCHED, STREAM_CAPTURE_UNSUPPORTED, STREAM_CAPTURE_WRONG_THREAD, Status,
    require,
};
use crate::stream::{StreamKind, Target};

const NOT_CAPTURING: u32 = 0;
const ACTIVE: u32 = 1;
const INVALIDATED: u32 = 2;
const SET_DEPENDENCIES: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Global,
    ThreadLocal,
    Relaxed,
}

/// A point in a capture: the nodes that the next one comes after.
pub type Progress = Vec<Handle>;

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
    graph: Handle,
}

impl Capture {
    pub fn progress_of(&self, stream: Handle) -> Progress {
        self.members.get(&stream).cloned().unwrap_or_default()
    }

    fn is_joined(&self, graph: &Graph) -> bool {
        let joined = graph.ancestry(&self.progress_of(self.origin));
        self.members.values().flatten().all(|node| joined.contains(node))
    }
}

impl Machine {
    pub fn capture_work(&mut self, handle: Handle, stream: Handle, work: Work) -> Status {
        let capture = self.captures.get(handle)?;
        let node = self.add_node(capture.graph, capture.progress_of(stream), Action::Work(work))?;
        self.captures.get_mut(handle)?.members.insert(stream, vec![node]);
        Ok(())
    }

    pub fn is_captured_into(&self, graph: Handle) -> bool {
        self.captures.live.values().any(|capture| capture.graph == graph)
    }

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
        progress.extend(point);
        progress.sort_unstable();
        progress.dedup();
        Ok(())
    }

    pub fn abandon_capture_from(&mut self, origin: Handle) {
        let handle = self.capture_of(origin).filter(|handle| self.captures.live[handle].origin == origin);
        if let Some(capture) = handle.and_then(|handle| self.captures.live.remove(&handle)) {
            self.discard_graph(capture.graph);
        }
    }

    /// Without a graph to capture into, it makes one.
    fn begin_capture(&mut self, stream: Handle, graph: Option<Handle>, after: Progress, mode: u32) -> Status {
        let target = self.stream(stream)?;
        let mode = *[Mode::Global, Mode::ThreadLocal, Mode::Relaxed].get(mode as usize).ok_or(INVALID_VALUE)?;
        require(target.kind != StreamKind::Legacy, STREAM_CAPTURE_UNSUPPORTED)?;
        require(target.capture.is_none(), ILLEGAL_STATE)?;
        let graph = graph.unwrap_or_else(|| self.graphs.insert(Graph::new(target.context, false)));
        self.captures.insert(Capture {
            context: target.context,
            origin: target.stream,
            mode,
            thread: this_thread(),
            invalidated: false,
            blocking: target.kind != StreamKind::NonBlocking,
            members: BTreeMap::from([(target.stream, after)]),
            graph,
        });
        Ok(())
    }
}

pub fn begin(stream: Handle, mode: u32) -> Status {
    initialized()?.begin_capture(stream, None, Progress::new(), mode)
}

pub fn begin_into(stream: Handle, graph: Handle, after: In<Handle>, edges: In<u8>, count: usize, mode: u32) -> Status {
    let mut machine = initialized()?;
    require(edges.is_null(), INVALID_VALUE)?;
    let after = machine.graph(graph)?.nodes_among(after, count)?;
    machine.begin_capture(stream, Some(graph), after, mode)
}

pub fn info(
    stream: Handle,
    status: Out<u32>,
    id: Out<u64>,
    graph: Out<Handle>,
    after: Out<*const Handle>,
    count: Out<usize>,
) -> Status {
    let mut machine = initialized()?;
    let target = machine.stream(stream)?;
    let Some(handle) = target.capture else { return status.set(NOT_CAPTURING) };
    let capture = machine.captures.get(handle)?;
    if capture.invalidated {
        return status.set(INVALIDATED);
    }
    id.set_if_wanted(handle as u64);
    graph.set_if_wanted(capture.graph);
    after.set_if_wanted(capture.members[&target.stream].as_ptr());
    count.set_if_wanted(capture.members[&target.stream].len());
    status.set(ACTIVE)
}

pub fn update_dependencies(stream: Handle, after: In<Handle>, count: usize, flags: u32) -> Status {
    let mut machine = initialized()?;
    let target = machine.target(stream)?;
    let handle = target.capture.ok_or(ILLEGAL_STATE)?;
    require(flags <= SET_DEPENDENCIES, INVALID_VALUE)?;
    let after = machine.graph(machine.captures.get(handle)?.graph)?.nodes_among(after, count)?;
    if flags == SET_DEPENDENCIES {
        machine.captures.get_mut(handle)?.members.insert(target.stream, Progress::new());
    }
    machine.join_capture(target, handle, &after)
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
    let outcome = machine.graph(capture.graph).and_then(|captured| check_complete(&capture, captured));
    outcome.and_then(|()| graph.set(capture.graph)).inspect_err(|_| machine.discard_graph(capture.graph))
}

fn check_complete(capture: &Capture, graph: &Graph) -> Status {
    require(capture.mode == Mode::Relaxed || capture.thread == this_thread(), STREAM_CAPTURE_WRONG_THREAD)?;
    require(!capture.invalidated, STREAM_CAPTURE_INVALIDATED)?;
    require(capture.is_joined(graph), STREAM_CAPTURE_UNJOINED)
}
