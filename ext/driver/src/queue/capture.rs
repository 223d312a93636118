//! A stream that records its work instead of running it: how that begins and ends, and which other streams take part.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::time::Duration;

use cudarc::driver::sys::CUgraph_st;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;

use super::conditional::Nesting;
use super::queues::NON_BLOCKING;
use super::recording::Recording;
use super::steps::Steps;
use super::{Hold, Stream, Timeline};
use crate::api::CUstream;
use crate::context::Handle;
use crate::context::gate::{self, Exclusion};
use crate::error::{Attempt, fail, output};
use crate::{Context, Result, api};

/// How long a new capture stands back for a release that is waiting for the open ones to end.
const COURTESY: Duration = Duration::from_millis(50);

/// The capture of a graph, or of a body inside one.
pub(super) struct Capture {
    /// The handle, the serial and the timeline of its own stream.
    pub stream: CUstream,
    pub serial: u64,
    origin: Weak<Timeline>,
    pub recording: RefCell<Recording>,
    /// For a body.
    pub nesting: Option<Nesting>,
    /// Those that have begun and not been completed. Only the last can be open.
    pub bodies: RefCell<Vec<Rc<Capture>>>,
    /// Conditions with no complete body, with which the graph could loop for ever.
    pub loose_conditions: Cell<usize>,
    forks: RefCell<Vec<Fork>>,
    /// The program sees no capture any more, though the driver's lasts until it `has_ended`.
    is_stopped: Cell<bool>,
    has_ended: Cell<bool>,
    no_context_wide_calls: Cell<Option<Exclusion>>,
}

/// A stream that has waited for the capture.
struct Fork {
    timeline: Weak<Timeline>,
    /// The enclosing capture, if it was in that before.
    outer: Option<Rc<Capture>>,
}

/// A captured graph that has not been made executable.
pub(super) struct Template(pub Handle<CUgraph_st>);

pub(super) struct Captured {
    pub template: Template,
    pub steps: Steps,
    /// The driver looks at the steps' memory and modules until the graph is executable.
    pub holds: Vec<Hold>,
}

impl Drop for Template {
    fn drop(&mut self) {
        // SAFETY: this is the graph's only owner, and an executable made from it does not need it.
        _ = unsafe { api::cuGraphDestroy(self.0.raw()) };
    }
}

/// A new stream that records its work. Destroying it abandons the capture.
pub(super) fn begin(context: &Rc<Context>) -> Result<Stream> {
    let (runtime, gate) = (context.core.runtime(), &context.core.gate);
    runtime.forbid_in_capture("start another capture")?;
    let stream = Stream::create(context, NON_BLOCKING, None)?;
    runtime.wait_at_most(COURTESY, || !gate.traffic.wants_captures_over())?;
    let mut exclusion = None;
    runtime.wait_until(None, || {
        context.check()?;
        if !gate.traffic.stops_work() {
            exclusion = gate.begin_capture();
        }
        Ok(exclusion.is_some())
    })?;
    let _entered = stream.timeline.enter()?;
    // SAFETY: the stream is open.
    unsafe { api::cuStreamBeginCapture_v2(stream.timeline.handle, CU_STREAM_CAPTURE_MODE_RELAXED as u32) }
        .to("begin a capture")?;
    Capture::start(&stream.timeline, None).no_context_wide_calls.set(exclusion);
    Ok(stream)
}

impl Capture {
    /// For a stream that the driver has just begun to capture.
    pub fn start(origin: &Rc<Timeline>, nesting: Option<Nesting>) -> Rc<Self> {
        let captures = &origin.core.runtime().captures;
        captures.set(captures.get() + 1);
        let capture = Rc::new(Self {
            stream: origin.handle,
            serial: origin.serial,
            origin: Rc::downgrade(origin),
            recording: RefCell::default(),
            nesting,
            bodies: RefCell::default(),
            loose_conditions: Cell::default(),
            forks: RefCell::default(),
            is_stopped: Cell::default(),
            has_ended: Cell::default(),
            no_context_wide_calls: Cell::default(),
        });
        origin.recording.replace(Some(capture.clone()));
        capture
    }

    fn open_body(&self) -> Option<Rc<Self>> {
        self.bodies.borrow().last().filter(|body| !body.is_stopped.get()).cloned()
    }

    pub fn check_open(&self) -> Result<()> {
        if self.is_stopped.get() {
            fail!(code::STREAM_CAPTURE_INVALIDATED, "the capture has ended");
        }
        if self.open_body().is_some() {
            fail!(
                code::STREAM_CAPTURE_UNSUPPORTED,
                "cannot use a stream or an event of the enclosing capture inside the body of a while or an if; use the \
                 body's own stream, or let the other one wait for that"
            );
        }
        Ok(())
    }

    fn encloses(&self, other: &Rc<Self>) -> bool {
        self.open_body().is_some_and(|body| Rc::ptr_eq(&body, other) || body.encloses(other))
    }

    /// Makes the stream record into this capture, until that ends.
    pub fn admit(self: &Rc<Self>, timeline: &Rc<Timeline>) -> Result<()> {
        let outer = timeline.capture();
        match &outer {
            Some(own) if Rc::ptr_eq(own, self) => return Ok(()),
            Some(own) if !own.encloses(self) => fail!(code::STREAM_CAPTURE_MERGE, "the stream is in another capture"),
            Some(own) if timeline.is_recorder() => own.check_open()?,
            _ => {}
        }
        if timeline.is_default.get() {
            fail!(code::STREAM_CAPTURE_UNSUPPORTED, "the default stream cannot join a capture; create another stream");
        }
        if !self.origin.upgrade().is_some_and(|origin| origin.core.is(&timeline.core) && origin.is_beside(timeline)) {
            fail!(code::INVALID_HANDLE, "the stream belongs to another context than the capture");
        }
        self.forks.borrow_mut().push(Fork { timeline: Rc::downgrade(timeline), outer });
        timeline.recording.replace(Some(self.clone()));
        Ok(())
    }

    fn stop(&self) {
        self.open_body().and_then(|body| body.origin.upgrade()).inspect(|body| _ = body.close());
        self.is_stopped.set(true);
        for Fork { timeline, outer } in self.forks.take() {
            timeline.upgrade().filter(|it| !it.is_closed()).inspect(|it| drop(it.recording.replace(outer)));
        }
    }

    /// Ends the driver's capture, and first those of its bodies, whose graphs go with this one. The context is entered.
    fn end_in_driver(&self) -> Result<Option<Template>> {
        if self.has_ended.replace(true) {
            return Ok(None);
        }
        self.bodies.take().iter().for_each(|body| _ = body.end_in_driver());
        let _until_it_has_ended = self.no_context_wide_calls.take();
        // SAFETY: the stream is capturing, since it is destroyed only after this. The driver writes one handle.
        let graph = output(|it| unsafe { api::cuStreamEndCapture(self.stream, it) }).to("end a capture")?;
        Ok(self.nesting.is_none().then(|| Template(Handle::new(graph))))
    }

    pub fn abandon(&self, timeline: &Timeline) {
        _ = timeline.core.enter_unless_gone().map(|entered| entered.map(|_entered| drop(self.end_in_driver())));
        drop((self.no_context_wide_calls.take(), self.recording.take()));
    }

    fn check_complete(&self, recording: &Recording) -> Result<()> {
        if self.loose_conditions.get() > 0 {
            fail!(
                code::STREAM_CAPTURE_INVALIDATED,
                "cannot end the capture: the body of a while or an if was left early"
            );
        }
        if let Some(step) = recording.branches.unjoined(self.serial) {
            let name = recording.steps.list[step].label.lines().next().unwrap_or_default();
            fail!(
                code::STREAM_CAPTURE_UNJOINED,
                "cannot end the capture: a forked stream, whose last step is {name}, was left unjoined; call wait with it \
                 on the stream that the block yields"
            );
        }
        Ok(())
    }
}

impl Timeline {
    pub(super) fn capture(&self) -> Option<Rc<Capture>> {
        self.recording.borrow().clone()
    }

    /// The capture of a stream that was capturing before a wait.
    pub(super) fn open_capture(&self) -> Result<Rc<Capture>> {
        let Some(capture) = self.capture() else { fail!(code::STREAM_CAPTURE_INVALIDATED, "the capture has ended") };
        capture.check_open().map(|()| capture)
    }

    /// Whether it is a capture's own stream, and so capturing in the driver too.
    pub(super) fn is_recorder(&self) -> bool {
        self.recording.borrow().as_ref().is_some_and(|capture| capture.serial == self.serial)
    }

    /// For work whose nodes the driver allows in a graph, but not in a body.
    pub(crate) fn refuse_body(&self, action: &str) -> Result<()> {
        if self.capture().is_some_and(|capture| capture.nesting.is_some()) {
            fail!(code::STREAM_CAPTURE_UNSUPPORTED, "cannot {action} in the body of a while or an if");
        }
        Ok(())
    }

    #[inline]
    pub(super) fn refuse_capture(&self, action: &str) -> Result<()> {
        self.core.runtime().forbid_in_capture(action)?;
        if self.is_capturing() {
            fail!(code::STREAM_CAPTURE_UNSUPPORTED, "cannot {action} on a stream that is capturing a graph");
        }
        Ok(())
    }

    /// Leaves its capture. If that is its own, the capture stops, and the caller must end it.
    pub(super) fn stop_recording(&self) -> Option<Rc<Capture>> {
        let capture = self.recording.take().filter(|capture| capture.serial == self.serial)?;
        let captures = &self.core.runtime().captures;
        captures.set(captures.get() - 1);
        capture.stop();
        Some(capture)
    }

    /// Ends the capture of a graph or a body. `keep` runs while the context is entered.
    pub(super) fn finish_recording<T>(
        &self,
        keep: impl FnOnce(&Capture, Recording, Option<Template>) -> Result<T>,
    ) -> Result<T> {
        self.core.await_turn(None)?;
        let Some(capture) = self.stop_recording() else {
            self.partition.as_ref().map(|partition| partition.green()).transpose()?;
            fail!(code::INVALID_HANDLE, "the capturing stream was destroyed inside the block")
        };
        let recording = capture.recording.take();
        let _entered = self.core.enter_unless_gone()?.ok_or_else(gate::destroyed)?;
        let template = capture.end_in_driver();
        self.core.check()?;
        capture.check_complete(&recording)?;
        keep(&capture, recording, template?)
    }

    /// The same for a graph.
    pub(super) fn end_capture<T>(&self, keep: impl FnOnce(Captured) -> Result<T>) -> Result<T> {
        self.finish_recording(|_, Recording { mut steps, scratch, holds, .. }, template| {
            scratch.settle(&mut steps.touches);
            keep(Captured { template: template.expect("a graph's capture gives one"), steps, holds })
        })
    }
}
