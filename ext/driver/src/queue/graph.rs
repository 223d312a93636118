//! Capturing a stream's work, and replaying it.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;
use std::rc::Rc;

use cudarc::driver::sys::CUgraphExecUpdateResultInfo;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;

use super::stream::NON_BLOCKING;
use super::{Access, Stream, Timeline, Touch};
use crate::api::{self, CUgraph, CUgraphExec};
use crate::context::gate::Exclusion;
use crate::error::{Attempt, fail, output};
use crate::memory::Memory;
use crate::{Context, Error, Result, code, library};

/// What a capture has seen.
#[derive(Default)]
struct Steps {
    labels: Vec<String>,
    /// Stands for the graph in the report of a fault.
    name: Rc<str>,
    /// Keeps alive what the steps use, and orders each replay against other work on it.
    touches: Vec<Touch>,
    /// Other contexts' memory that was within reach when it was recorded, and so must be at each replay.
    of_peers: Vec<Rc<Memory>>,
}

impl Steps {
    fn note_peers(mut self, context: &Context) -> Self {
        let others = self.touches.iter().map(|touch| &touch.memory).filter(|it| !it.is_live_in(&context.core));
        self.of_peers = others.filter(|memory| memory.check_reachable(context).is_ok()).cloned().collect();
        self
    }
}

pub(super) struct Recording {
    steps: Steps,
    seen: HashSet<(usize, std::ops::Range<u64>, Access)>,
    _no_context_wide_calls: Exclusion,
}

impl Recording {
    pub fn add(&mut self, label: &dyn Display, touches: &[Touch]) {
        self.steps.labels.push(label.to_string());
        for touch in touches {
            if self.seen.insert((Rc::as_ptr(&touch.memory) as usize, touch.addresses.clone(), touch.access)) {
                self.steps.touches.push(touch.clone());
            }
        }
    }
}

/// A captured graph that has not been made executable. It lives only while its context is entered.
struct Template(CUgraph);

impl Drop for Template {
    fn drop(&mut self) {
        // SAFETY: this is the graph's only owner, and an executable made from it does not need it.
        _ = unsafe { api::cuGraphDestroy(self.0) };
    }
}

impl Timeline {
    fn end_capture<T>(&self, keep: impl FnOnce(&Template, Steps) -> Result<T>) -> Result<T> {
        let Some(recording) = self.recording.take() else {
            fail!(code::INVALID_HANDLE, "the capturing stream was destroyed inside the block");
        };
        let captures = &self.core.runtime().captures;
        captures.set(captures.get() - 1);
        let Some(_entered) = self.core.enter_unless_gone()? else { return Err(crate::context::gate::destroyed()) };
        // SAFETY: the stream is open and capturing, and the driver writes one handle.
        let template = Template(output(|it| unsafe { api::cuStreamEndCapture(self.handle, it) }).to("end a capture")?);
        self.core.check()?;
        let mut steps = recording.steps;
        let mut kinds: Vec<_> = steps.labels.iter().filter_map(|label| label.lines().next()).collect();
        kinds.sort_unstable();
        kinds.dedup();
        steps.name = format!("a graph of {}", kinds.join(" + ")).into();
        keep(&template, steps)
    }

    pub(super) fn abandon_capture(&self) {
        if self.is_capturing() {
            _ = self.end_capture(|_, _| Ok(()));
        }
    }
}

pub struct Graph {
    context: Rc<Context>,
    /// `None` once destroyed.
    executable: RefCell<Option<(CUgraphExec, Steps)>>,
}

impl Graph {
    /// A new stream that records its work. Destroying it abandons the capture.
    pub fn begin_capture(context: &Rc<Context>) -> Result<Stream> {
        let runtime = context.core.runtime();
        runtime.forbid_in_capture("start another capture")?;
        let mut exclusion = None;
        runtime.wait_until(None, || {
            exclusion = context.core.gate.begin_capture();
            context.check().map(|()| exclusion.is_some())
        })?;
        let stream = Stream::create(context, NON_BLOCKING, None)?;
        let _entered = stream.timeline.enter()?;
        // SAFETY: the stream is open.
        unsafe { api::cuStreamBeginCapture_v2(stream.timeline.handle, CU_STREAM_CAPTURE_MODE_RELAXED as u32) }
            .to("begin a capture")?;
        runtime.captures.set(runtime.captures.get() + 1);
        runtime.unsettle();
        stream.timeline.recording.replace(exclusion.map(|exclusion| Recording {
            steps: Steps::default(),
            seen: HashSet::new(),
            _no_context_wide_calls: exclusion,
        }));
        Ok(stream)
    }

    pub fn from_capture(stream: &Stream) -> Result<Self> {
        let executable = stream
            .timeline
            .end_capture(|template, steps| Ok((instantiate(template)?, steps.note_peers(stream.context()))))?;
        Ok(Self { context: stream.context().clone(), executable: RefCell::new(Some(executable)) })
    }

    /// Replaces the work with a new capture. On failure the old work stays.
    pub fn update(&self, stream: &Stream) -> Result<()> {
        self.context.own_timeline(Some(stream), "graph")?.end_capture(|template, steps| {
            let mut slot = self.executable.borrow_mut();
            let (executable, old_steps) = slot.as_mut().ok_or_else(destroyed)?;
            let mut reason = std::mem::MaybeUninit::<CUgraphExecUpdateResultInfo>::zeroed();
            // SAFETY: both handles are alive; `reason` is only written. The replaced executable has no other owner.
            unsafe {
                if api::cuGraphExecUpdate_v2(*executable, template.0, reason.as_mut_ptr()).is_err() {
                    _ = api::cuGraphExecDestroy(std::mem::replace(executable, instantiate(template)?));
                }
            }
            *old_steps = steps.note_peers(&self.context);
            Ok(())
        })
    }

    pub fn context(&self) -> &Rc<Context> {
        &self.context
    }

    pub fn is_destroyed(&self) -> bool {
        self.executable.borrow().is_none() || self.context.is_destroyed()
    }

    /// One label for each step, in order.
    pub fn steps(&self) -> Result<Vec<String>> {
        self.context.check()?;
        self.executable.borrow().as_ref().map(|(_, steps)| steps.labels.clone()).ok_or_else(destroyed)
    }

    pub fn launch(&self, stream: Option<&Stream>) -> Result<()> {
        let timeline = self.context.own_timeline(stream, "graph")?;
        let _entered = timeline.enter_uncaptured("launch a graph")?;
        let slot = self.executable.borrow();
        let (executable, steps) = slot.as_ref().ok_or_else(destroyed)?;
        let alive = steps.touches.iter().try_for_each(|touch| touch.memory.check_beside(&self.context.core));
        let usable = alive.and_then(|()| steps.of_peers.iter().try_for_each(|it| it.check_reachable(&self.context)));
        usable.map_err(|error| error.reword(|cause| format!("cannot launch the graph: {cause}")))?;
        let ticket = timeline.submit(&steps.touches, &"graph", |stream| {
            // SAFETY: the graph, the stream and all the memory and modules that it uses are alive.
            unsafe { api::cuGraphLaunch(*executable, stream) }.to("launch a graph")
        })?;
        self.context.core.runtime().launches.note(&steps.name, timeline, ticket);
        Ok(())
    }

    pub fn destroy(&self) -> Result<()> {
        library::check_not_forked()?;
        if let (Some((executable, _)), Ok(_entered)) = (self.executable.take(), self.context.core.enter()) {
            // SAFETY: the graph was alive until now. The driver keeps it until replays in flight are done.
            _ = unsafe { api::cuGraphExecDestroy(executable) };
        }
        Ok(())
    }
}

fn instantiate(template: &Template) -> Result<CUgraphExec> {
    // SAFETY: the graph is alive, and the driver writes one handle.
    output(|it| unsafe { api::cuGraphInstantiateWithFlags(it, template.0, 0) }).to("make a graph executable")
}

fn destroyed() -> Error {
    Error::driver(code::INVALID_HANDLE, "the graph has been destroyed")
}

impl Drop for Graph {
    fn drop(&mut self) {
        _ = self.destroy();
    }
}
