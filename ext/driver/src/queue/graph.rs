//! Captured work, and its replay.

use std::cell::RefCell;
use std::rc::Rc;

use cudarc::driver::sys::CUgraphExecUpdateResultInfo;

use super::capture::{self, Captured, Template};
use super::conditional::first_of;
use super::executable::{self, Executable};
use super::steps::{Outlined, Steps};
use super::{Queues, Resource, Stream, Timeline, Work};
use crate::api;
use crate::context::Handle;
use crate::error::{Attempt, fail, output};
use crate::{Context, Error, Result, code, source};

pub struct Graph {
    context: Rc<Context>,
    /// The same, or the partition of it that the graph was captured in. Its kernels run there, on any stream.
    owner: Rc<Context>,
    /// `None` once destroyed.
    replay: RefCell<Option<Rc<Replay>>>,
}

struct Replay {
    /// For other graphs to copy. It is there until this is dropped.
    template: Option<Template>,
    executable: Rc<Executable>,
    steps: Steps,
    /// Stands for the graph in the report of a fault.
    name: Rc<str>,
    /// Other contexts' memory that was within reach when it was recorded, and so must be at each replay.
    of_peers: Vec<Rc<Resource>>,
}

impl Replay {
    fn new(context: &Context, executable: Rc<Executable>, template: Template, steps: Steps) -> Rc<Self> {
        let outline = steps.outline();
        let mut kinds: Vec<_> = outline.iter().filter_map(|(label, ..)| label.lines().next()).collect();
        kinds.sort_unstable();
        kinds.dedup();
        let name = format!("a graph of {}", kinds.join(" + ")).into();
        let others = steps.touches.iter().map(|touch| &touch.resource).filter(|it| !it.is_live_in(&context.core));
        let of_peers = others.filter(|resource| resource.check_reachable(context).is_ok()).cloned().collect();
        Rc::new(Self { template: Some(template), executable, steps, name, of_peers })
    }

    fn instantiate(context: &Rc<Context>, Captured { template, steps, holds }: Captured) -> Result<Rc<Self>> {
        let green = context.partition.as_ref().map(|partition| partition.green()).transpose()?;
        let instantiate = move || executable::instantiate(&template).map(|handle| (Handle::new(handle), template));
        let owner = context.home().clone();
        context.core.run_occupying(instantiate, move |(handle, template)| {
            drop(holds);
            Ok(Self::new(&owner, Executable::new(handle.raw(), owner.core.clone(), green), template, steps))
        })
    }

    fn check(&self, context: &Context) -> Result<()> {
        let alive = self.steps.touches.iter().try_for_each(|touch| touch.resource.check_beside(&context.core));
        let usable = alive.and_then(|()| self.of_peers.iter().try_for_each(|it| it.check_reachable(context)));
        usable.map_err(|error| error.reword(|cause| format!("cannot launch the graph: {cause}")))
    }
}

impl Graph {
    /// A new stream that records its work. Destroying it abandons the capture.
    pub fn begin_capture(context: &Rc<Context>) -> Result<Stream> {
        capture::begin(context)
    }

    pub fn from_capture(stream: &Stream) -> Result<Self> {
        let replay = Replay::instantiate(stream.owner(), stream.timeline.end_capture(Ok)?)?;
        Ok(Self {
            context: stream.context().clone(),
            owner: stream.owner().clone(),
            replay: RefCell::new(Some(replay)),
        })
    }

    /// Replaces the work with a new capture. On failure the old work stays.
    pub fn update(&self, stream: &Stream) -> Result<()> {
        stream.timeline.check_is_of(&self.context.core, "graph")?;
        let (captured, patched) = stream.timeline.end_capture(|captured| {
            let old = self.replay()?;
            // The driver cannot patch a condition.
            if old.steps.has_conditions || captured.steps.has_conditions {
                return Ok((captured, None));
            }
            let executable = old.executable.clone();
            let mut reason = std::mem::MaybeUninit::<CUgraphExecUpdateResultInfo>::zeroed();
            // SAFETY: both handles are alive, and `reason` is only written.
            let patch = unsafe {
                api::cuGraphExecUpdate_v2(executable.handle(), captured.template.0.raw(), reason.as_mut_ptr())
            };
            Ok((captured, patch.is_ok().then_some(executable)))
        })?;
        let replay = match patched {
            Some(executable) => Replay::new(&self.context, executable, captured.template, captured.steps),
            None => Replay::instantiate(&self.owner, captured)?,
        };
        // It may have been destroyed during that wait.
        self.replay()?;
        drop(self.replay.replace(Some(replay)));
        Ok(())
    }

    fn replay(&self) -> Result<Rc<Replay>> {
        self.owner.live_home()?;
        let replay = self.replay.borrow().clone();
        replay.ok_or_else(|| Error::driver(code::INVALID_HANDLE, "the graph has been destroyed"))
    }

    pub fn owner(&self) -> &Rc<Context> {
        &self.owner
    }

    pub fn is_destroyed(&self) -> bool {
        self.replay.borrow().is_none() || self.owner.is_destroyed()
    }

    pub fn check(&self) -> Result<()> {
        self.context.check().and_then(|()| self.replay().map(drop))
    }

    pub fn steps(&self) -> Result<Vec<Outlined>> {
        self.check()?;
        Ok(self.replay()?.steps.outline())
    }

    pub fn launch(&self, stream: Option<&Stream>) -> Result<()> {
        const ACTION: &str = "launch a graph";
        let timeline = Queues::timeline(&self.context, stream);
        timeline.check_is_of(&self.context.core, "graph")?;
        if timeline.is_capturing() {
            return self.embed(timeline);
        }
        timeline.enter_uncaptured(ACTION)?;
        let mut launched = false;
        // If it is updated while this waits for room, the executable no longer matches the steps that were checked.
        while !launched {
            let replay = self.replay()?;
            replay.check(&self.context)?;
            let Replay { steps, name, executable, .. } = &*replay;
            if let Some(template) = replay.template.as_ref().filter(|_| steps.has_conditions) {
                executable.renew_for_profile(template, &self.owner.core, || replay.check(&self.context))?;
            }
            let work = Work { stack: steps.stack, suspect: Some(name), ..Work::unrecordable(ACTION, &steps.touches) };
            let ticket = timeline.submit(&work, |stream| {
                launched = Rc::ptr_eq(&replay, &self.replay()?);
                if !launched {
                    return Ok(());
                }
                replay.of_peers.iter().try_for_each(|it| it.check_reachable(&self.context))?;
                // SAFETY: the graph, the stream and all the memory and modules that it uses are alive.
                unsafe { api::cuGraphLaunch(executable.handle(), stream) }.to(ACTION)
            })?;
            executable.note_launch(timeline, ticket);
            steps.alarms.iter().for_each(|alarm| Queues::of(&self.context).alarms.watch(timeline, alarm));
        }
        Ok(())
    }

    /// Records a copy of the graph as one step of a capture.
    #[cold]
    fn embed(&self, timeline: &Rc<Timeline>) -> Result<()> {
        let replay = self.replay()?;
        replay.check(&self.context)?;
        if timeline.partition.as_ref().map(Rc::as_ptr) != self.owner.partition.as_ref().map(Rc::as_ptr) {
            fail!(code::INVALID_HANDLE, "the capture belongs to another context than the graph");
        }
        let Some(template) = replay.template.as_ref().filter(|_| !replay.steps.has_conditions) else {
            fail!(
                code::STREAM_CAPTURE_UNSUPPORTED,
                "cannot launch a graph that has a while or an if inside a capture: the driver cannot copy one. Record its \
                 work there again instead"
            )
        };
        let capture = timeline.record_node(&Work::step(&"graph", &replay.steps.touches), |graph, after| {
            // SAFETY: both graphs and all that the child uses are alive, the nodes are the parent's, and one handle is written.
            output(|it| unsafe {
                api::cuGraphAddChildGraphNode(it, graph, first_of(after), after.len(), template.0.raw())
            })
            .to("launch a graph inside a capture")
        })?;
        capture.recording.borrow_mut().steps.nest(&replay.steps);
        Ok(())
    }

    pub fn destroy(&self) -> Result<()> {
        source::check_not_forked().map(|()| drop(self.replay.take()))
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        let (template, executable) = (self.template.take(), self.executable.clone());
        self.executable.core.when_free(move || match executable.core.enter() {
            Ok(_entered) => drop(template),
            // Its context has taken it along.
            Err(_) => std::mem::forget(template),
        });
    }
}
