//! The bodies of `if` and `while` in a graph. Each is a capture of its own, into a node of the enclosing one.

use std::ptr::{null, null_mut};
use std::rc::{Rc, Weak};

use cudarc::driver::sys::CUgraphConditionalNodeType::{CU_GRAPH_COND_TYPE_IF, CU_GRAPH_COND_TYPE_WHILE};
use cudarc::driver::sys::CUgraphNodeType::CU_GRAPH_NODE_TYPE_CONDITIONAL;
use cudarc::driver::sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
use cudarc::driver::sys::{CU_GRAPH_COND_ASSIGN_DEFAULT, CUDA_CONDITIONAL_NODE_PARAMS, CUgraphNodeParams};

use super::capture::Capture;
use super::queues::NON_BLOCKING;
use super::recording::Recording;
use super::{Stream, Work};
use crate::Result;
use crate::api::{self, CUcontext, CUgraphNode};
use crate::error::{Attempt, fail, output};

/// What a kernel sets, to say whether a body is to run.
#[derive(Clone, Copy)]
pub(crate) struct Condition {
    pub handle: u64,
    pub repeats: bool,
    context: CUcontext,
}

/// A body's place in the enclosing capture.
pub(super) struct Nesting {
    outer: Weak<Capture>,
    branch: u64,
    condition: Condition,
    node: CUgraphNode,
    /// The nodes that it was added after.
    after: Vec<CUgraphNode>,
}

fn keyword(repeats: bool) -> &'static str {
    if repeats { "while" } else { "if" }
}

impl Stream {
    /// From here on, the capture can only end well if a body is completed for the condition.
    pub(crate) fn create_condition(&self, repeats: bool) -> Result<Condition> {
        let _entered = self.timeline.enter_in_turn()?;
        if !self.is_capturing() {
            let name = keyword(repeats);
            fail!(code::STREAM_CAPTURE_UNSUPPORTED, "CUGraph.{name} needs the current stream to be in a capture");
        }
        let capture = self.timeline.open_capture()?;
        // It must be that of the body's kernels, which take theirs from the stream.
        let context = match self.timeline.partition.as_ref().map(|partition| partition.green()).transpose()? {
            Some(green) => {
                // SAFETY: the green context is alive, and the driver writes one handle.
                output(|it| unsafe { api::cuCtxFromGreenCtx(it, green.handle.raw()) }).to("find a partition")?
            }
            None => self.timeline.core.handle,
        };
        let graph = capture.frontier()?.0;
        // SAFETY: the graph and the context are alive, and the driver writes one handle.
        let handle = output(|it| unsafe {
            api::cuGraphConditionalHandleCreate(it, graph, context, 0, CU_GRAPH_COND_ASSIGN_DEFAULT)
        });
        let handle = handle.to("make a condition").map_err(|error| error.needing("Graphs with while or if", "12.4"))?;
        capture.loose_conditions.set(capture.loose_conditions.get() + 1);
        Ok(Condition { handle, repeats, context })
    }

    /// Adds the condition's node, and gives a new stream that records its body. Destroying that abandons the body.
    pub(crate) fn begin_body(&self, condition: Condition) -> Result<Self> {
        let body = Self::create(self.owner(), NON_BLOCKING, None)?;
        let (mut node, mut after, mut inside) = (null_mut(), Vec::new(), null_mut());
        let outer = self.timeline.record_node(&Work::step(&keyword(condition.repeats), &[]), |graph, nodes| {
            // SAFETY: zeros are valid parameters, the member that is written matches the type, and the nodes are of the
            // graph. On success the driver has pointed `phGraph_out` at one graph.
            unsafe {
                let mut parameters: CUgraphNodeParams = std::mem::zeroed();
                parameters.type_ = CU_GRAPH_NODE_TYPE_CONDITIONAL;
                parameters.__bindgen_anon_1.conditional = CUDA_CONDITIONAL_NODE_PARAMS {
                    handle: condition.handle,
                    type_: if condition.repeats { CU_GRAPH_COND_TYPE_WHILE } else { CU_GRAPH_COND_TYPE_IF },
                    size: 1,
                    phGraph_out: null_mut(),
                    ctx: condition.context,
                };
                api::cuGraphAddNode(&mut node, graph, first_of(nodes), nodes.len(), &mut parameters)
                    .to("add a condition")?;
                inside = *parameters.__bindgen_anon_1.conditional.phGraph_out;
            }
            after = nodes.to_vec();
            Ok(node)
        })?;
        let (_entered, mode) = (body.timeline.enter()?, CU_STREAM_CAPTURE_MODE_RELAXED as u32);
        // SAFETY: the stream is open. The graph lasts as long as the enclosing capture, which ends this one first.
        unsafe { api::cuStreamBeginCaptureToGraph(body.timeline.handle, inside, null(), null(), 0, mode) }
            .to("begin to capture a body")?;
        let nesting = Nesting { outer: Rc::downgrade(&outer), branch: self.timeline.serial, condition, node, after };
        outer.bodies.borrow_mut().push(Capture::start(&body.timeline, Some(nesting)));
        Ok(body)
    }

    /// Of a body's stream: its condition, and the witnesses of the alarms that its steps so far may ring.
    pub(crate) fn condition_of_body(&self) -> Result<(Condition, Vec<u64>)> {
        self.check()?;
        let capture = self.timeline.open_capture()?;
        let witnesses = capture.recording.borrow().steps.alarms.iter().filter_map(|alarm| alarm.witness()).collect();
        Ok((capture.nesting.as_ref().expect("it is a body").condition, witnesses))
    }

    pub(crate) fn end_body(&self) -> Result<()> {
        self.timeline.finish_recording(|body, recording, _| {
            let nesting = body.nesting.as_ref().expect("it is a body");
            nesting.outer.upgrade().expect("it stops its bodies when it stops").complete(nesting, recording)
        })
    }
}

/// The driver wants null for a list of none.
pub(super) fn first_of(nodes: &[CUgraphNode]) -> *const CUgraphNode {
    if nodes.is_empty() { null() } else { nodes.as_ptr() }
}

impl Capture {
    /// Takes in a body, whose node is its last step. Only now is it known which other branches that must wait for.
    fn complete(&self, nesting: &Nesting, body: Recording) -> Result<()> {
        self.bodies.borrow_mut().pop();
        let awaited = self.recording.borrow().branches.awaited_by(nesting.branch, &body.steps.touches);
        let mut known = nesting.after.clone();
        for other in awaited {
            let mut point = self.end_of(other)?;
            for earlier in std::mem::take(&mut point.nodes) {
                if !known.contains(&earlier) {
                    // SAFETY: both nodes are of the graph.
                    unsafe { api::cuGraphAddDependencies(self.frontier()?.0, &earlier, &nesting.node, 1) }
                        .to("order a body after another stream's steps")?;
                    known.push(earlier);
                }
            }
            self.wait(nesting.branch, &point)?;
        }
        let mut recording = self.recording.borrow_mut();
        recording.note(nesting.branch, &body.steps.touches);
        recording.steps.nest(&body.steps);
        recording.steps.has_conditions = true;
        recording.scratch.append(body.scratch);
        self.loose_conditions.set(self.loose_conditions.get() - 1);
        Ok(())
    }
}
