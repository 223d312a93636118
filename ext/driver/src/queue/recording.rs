//! Adds steps to a capture, from its own stream and from those that have forked from it.
//!
//! Only the capture's own stream is capturing in the driver. A step of another is made on that one too, after pointing
//! it at the other's nodes. So the program's streams stay ordinary ones, on which the gem can go on waiting and freeing.

use std::collections::HashSet;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::rc::Rc;

use cudarc::driver::sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE;
use cudarc::driver::sys::CUstreamUpdateCaptureDependencies_flags::CU_STREAM_SET_CAPTURE_DEPENDENCIES;

use super::branches::{Branches, Point};
use super::capture::Capture;
use super::scratch::{self, Request, Scratch};
use super::steps::{Step, Steps};
use super::submit::Purpose;
use super::{Access, Hold, Resource, Ticket, Timeline, Touch, Work};
use crate::Result;
use crate::api::{self, CUgraph, CUgraphNode, CUstream};
use crate::error::{Attempt, fail};

#[derive(Default)]
pub(super) struct Recording {
    pub steps: Steps,
    /// The nodes at the end of the capture's own branch are in the driver, where other libraries may add to them.
    pub branches: Branches,
    pub scratch: Scratch,
    /// The driver looks at the steps' memory and modules until the graph is executable.
    pub holds: Vec<Hold>,
    seen: HashSet<(*const Resource, Range<u64>, Access)>,
}

impl Recording {
    /// Notes what the last step, which is on this branch, uses.
    pub fn note(&mut self, branch: u64, touches: &[Touch]) {
        let last = self.steps.list.len() - 1;
        self.steps.list[last].after.extend(self.branches.advance(branch, last, touches));
        for touch in touches {
            if self.seen.insert((Rc::as_ptr(&touch.resource), touch.addresses.clone(), touch.access)) {
                self.holds.push(touch.resource.hold());
                self.steps.touches.push(touch.clone());
            }
        }
    }
}

/// Each of these needs the capture to be open, and its context entered.
impl Capture {
    /// The graph so far, and the nodes that the driver would put the next one after.
    pub fn frontier(&self) -> Result<(CUgraph, Vec<CUgraphNode>)> {
        let (mut status, mut graph, mut nodes, mut count) = (0, null_mut(), null(), 0);
        // SAFETY: the stream exists, and the driver writes to locals.
        unsafe {
            api::cuStreamGetCaptureInfo_v2(self.stream, &mut status, null_mut(), &mut graph, &mut nodes, &mut count)
        }
        .to("look at a capture")?;
        if status != CU_STREAM_CAPTURE_STATUS_ACTIVE as u32 {
            fail!(code::STREAM_CAPTURE_INVALIDATED, "an earlier error has broken the capture");
        }
        // SAFETY: the driver's list has this many nodes, and lasts until the next call on the stream.
        Ok((graph, (0..count).map(|index| unsafe { *nodes.add(index) }).collect()))
    }

    pub fn set_frontier(&self, nodes: &mut [CUgraphNode]) -> Result<()> {
        let (first, flags) =
            (if nodes.is_empty() { null_mut() } else { nodes.as_mut_ptr() }, CU_STREAM_SET_CAPTURE_DEPENDENCIES);
        // SAFETY: the stream is capturing, and the nodes are of its graph.
        unsafe { api::cuStreamUpdateCaptureDependencies(self.stream, first, nodes.len(), flags as u32) }
            .to("order the steps of a capture")
    }

    pub fn end_of(&self, branch: u64) -> Result<Point> {
        let mut end = self.recording.borrow_mut().branches.end_of(branch).clone();
        if branch == self.serial {
            end.nodes = self.frontier()?.1;
        }
        Ok(end)
    }

    /// Puts the branch's later steps after the point.
    pub fn wait(&self, branch: u64, point: &Point) -> Result<()> {
        let mut end = self.end_of(branch)?;
        end.merge(point);
        if branch == self.serial {
            self.set_frontier(&mut end.nodes)?;
        }
        *self.recording.borrow_mut().branches.end_of(branch) = end;
        Ok(())
    }

    /// Takes one branch's nodes out of the driver, and puts another's there.
    fn switch(&self, from: u64, to: u64) -> Result<()> {
        if from == to {
            return Ok(());
        }
        let branches = &mut self.recording.borrow_mut().branches;
        branches.end_of(from).nodes = self.frontier()?.1;
        self.set_frontier(&mut branches.end_of(to).nodes)
    }
}

impl Timeline {
    /// While some capture is open: the stream to record the work on, or null if it is to run. What would break the
    /// capture is refused.
    #[cold]
    pub(super) fn begin_step(&self, work: &Work) -> Result<CUstream> {
        let capture = match (&work.purpose, self.capture()) {
            (Purpose::Step(_), Some(capture)) => capture,
            (Purpose::Step(_), None) => {
                const ACTION: &str = "use the default stream, or another stream that has not waited for the capture's,";
                return self.core.runtime().forbid_in_capture(ACTION).map(|()| null_mut());
            }
            (Purpose::Unrecordable(action), _) => return self.refuse_capture(action).map(|()| null_mut()),
            (Purpose::Aside, _) => return Ok(null_mut()),
        };
        capture.check_open()?;
        let awaited = capture.recording.borrow().branches.awaited_by(self.serial, work.touches);
        awaited.into_iter().try_for_each(|other| capture.wait(self.serial, &capture.end_of(other)?))?;
        capture.switch(capture.serial, self.serial).map(|()| capture.stream)
    }

    #[cold]
    pub(super) fn end_step(&self, work: &Work, queued: Result<()>) -> Result<Ticket> {
        let (Some(capture), Purpose::Step(label)) = (self.capture(), &work.purpose) else { return queued.map(|()| 0) };
        queued.and(capture.switch(self.serial, capture.serial))?;
        let mut recording = capture.recording.borrow_mut();
        recording.steps.list.push(Step { label: label.to_string(), after: Vec::new(), inner: Vec::new() });
        recording.steps.stack = recording.steps.stack.max(work.stack);
        recording.note(self.serial, work.touches);
        Ok(0)
    }

    /// Records a step of one node that no stream call makes. `add` gets the graph, and the nodes that it comes after.
    pub(super) fn record_node(
        self: &Rc<Self>,
        work: &Work,
        add: impl FnOnce(CUgraph, &[CUgraphNode]) -> Result<CUgraphNode>,
    ) -> Result<Rc<Capture>> {
        self.submit(work, |_| {
            let capture = self.open_capture()?;
            let (graph, after) = capture.frontier()?;
            capture.set_frontier(&mut [add(graph, &after)?])
        })?;
        self.open_capture()
    }

    /// Memory on a capturing stream: that of an array which was freed in the capture, or else what `allocate` gives.
    pub fn take_scratch(
        &self,
        request: Request,
        allocate: impl FnOnce() -> Result<Rc<Resource>>,
    ) -> Result<Rc<Resource>> {
        self.core.await_turn(None)?;
        let reused = {
            let capture = self.open_capture()?;
            let Recording { scratch, branches, .. } = &mut *capture.recording.borrow_mut();
            scratch.reuse(request, |freed| branches.has_passed(self.serial, freed))
        };
        if let Some(resource) = reused {
            return Ok(resource);
        }
        let resource = allocate()?;
        self.open_capture()?.recording.borrow_mut().scratch.add(request, &resource);
        Ok(resource)
    }

    /// The same for an array, whose allocation is a step that its uses on other streams come after.
    pub fn record_allocation(
        self: &Rc<Self>,
        request @ (bytes, _): Request,
        allocate: impl FnOnce() -> Result<Rc<Resource>>,
    ) -> Result<Rc<Resource>> {
        let resource = self.take_scratch(request, allocate)?;
        let (label, touches) = (format_args!("allocate\n{bytes} bytes"), [scratch::whole(resource.clone(), bytes)]);
        self.submit(&Work::step(&label, &touches).weightless(), |_| Ok(())).map(|_| resource)
    }

    /// Puts this stream's later work after a point in a capture, and so draws it into that.
    pub(super) fn follow_in_capture(self: &Rc<Self>, capture: &Rc<Capture>, point: &Point) -> Result<()> {
        let _entered = self.enter()?;
        capture.check_open()?;
        capture.admit(self)?;
        capture.wait(self.serial, point)
    }

    /// The present end of a capturing stream's work.
    pub(super) fn point_in_capture(&self) -> Result<(Rc<Capture>, Point)> {
        let (_entered, capture) = (self.enter_in_turn()?, self.open_capture()?);
        capture.end_of(self.serial).map(|point| (capture, point))
    }
}
