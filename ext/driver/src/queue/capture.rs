//! A stream that records its work instead of running it.

use std::collections::HashSet;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use cudarc::driver::sys::CUgraph_st;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;

use super::queues::NON_BLOCKING;
use super::submit::Purpose;
use super::{Access, Alarm, Hold, Stream, Timeline, Touch, Work};
use crate::context::Handle;
use crate::context::gate::{self, Exclusion};
use crate::error::{Attempt, fail, output};
use crate::{Context, Result, api};

/// How long a new capture stands back for a release that is waiting for the open ones to end.
const COURTESY: Duration = Duration::from_millis(50);

/// What a capture has seen.
#[derive(Default)]
pub(super) struct Steps {
    pub labels: Vec<String>,
    /// Keeps alive what the steps use, and orders each replay against other work on it.
    pub touches: Vec<Touch>,
    pub stack: u32,
    pub alarms: Vec<Rc<dyn Alarm>>,
}

pub(super) struct Recording {
    steps: Steps,
    seen: HashSet<(usize, Range<u64>, Access)>,
    holds: Vec<Hold>,
    _no_context_wide_calls: Exclusion,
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
    runtime.captures.set(runtime.captures.get() + 1);
    stream.timeline.recording.replace(exclusion.map(|exclusion| {
        let (steps, seen, holds) = Default::default();
        Box::new(Recording { steps, seen, holds, _no_context_wide_calls: exclusion })
    }));
    Ok(stream)
}

impl Timeline {
    /// While some capture is open: whether this stream records the work. What would break the capture is refused.
    #[cold]
    pub(super) fn records(&self, work: &Work) -> Result<bool> {
        match work.purpose {
            Purpose::Unrecordable(action) => self.refuse_capture(action).map(|()| false),
            Purpose::Step(_) if self.is_capturing() => Ok(true),
            Purpose::Step(_) => {
                self.core.runtime().forbid_in_capture("use the default stream or another stream").map(|()| false)
            }
        }
    }

    #[inline]
    pub(super) fn refuse_capture(&self, action: &str) -> Result<()> {
        self.core.runtime().forbid_in_capture(action)?;
        if self.is_capturing() {
            fail!(code::STREAM_CAPTURE_UNSUPPORTED, "cannot {action} on a stream that is capturing a graph");
        }
        Ok(())
    }

    #[cold]
    pub(super) fn record(&self, work: &Work) {
        let mut recording = self.recording.borrow_mut();
        let (Some(recording), Purpose::Step(label)) = (recording.as_mut(), &work.purpose) else { return };
        recording.steps.labels.push(label.to_string());
        recording.steps.stack = recording.steps.stack.max(work.stack);
        for touch in work.touches {
            if recording.seen.insert((Rc::as_ptr(&touch.resource) as usize, touch.addresses.clone(), touch.access)) {
                recording.holds.push(touch.resource.hold());
                recording.steps.touches.push(touch.clone());
            }
        }
    }

    /// From here on the program sees no capture, though the driver's lasts until `Recording::end`.
    pub(super) fn stop_recording(&self) -> Option<Box<Recording>> {
        let captures = &self.core.runtime().captures;
        self.recording.take().inspect(|_| captures.set(captures.get() - 1))
    }

    /// Ends the capture. `keep` runs while the context is entered.
    pub(super) fn end_capture<T>(&self, keep: impl FnOnce(Captured) -> Result<T>) -> Result<T> {
        self.core.await_turn(None)?;
        match self.stop_recording() {
            Some(recording) => recording.end(self, keep),
            None => fail!(code::INVALID_HANDLE, "the capturing stream was destroyed inside the block"),
        }
    }
}

impl Recording {
    pub fn add_alarm(&mut self, alarm: &Rc<dyn Alarm>) {
        if !self.steps.alarms.iter().any(|known| Rc::ptr_eq(known, alarm)) {
            self.steps.alarms.push(alarm.clone());
        }
    }

    pub fn end<T>(self, timeline: &Timeline, keep: impl FnOnce(Captured) -> Result<T>) -> Result<T> {
        let _entered = timeline.core.enter_unless_gone()?.ok_or_else(gate::destroyed)?;
        // SAFETY: the stream exists and is capturing, and the driver writes one handle.
        let graph = output(|it| unsafe { api::cuStreamEndCapture(timeline.handle, it) }).to("end a capture")?;
        let template = Template(Handle::new(graph));
        timeline.core.check()?;
        keep(Captured { template, steps: self.steps, holds: self.holds })
    }
}
