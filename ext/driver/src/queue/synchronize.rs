//! Waiting for all of a context's work.

use std::rc::Rc;
use std::time::Duration;

use sgc_loader::table::Failure;
use smallvec::SmallVec;

use super::partition::PartitionQueues;
use super::{Queues, Ticket, Timeline};
use crate::api::{self, CUevent};
use crate::context::{Deadline, Task};
use crate::error::{Attempt, is_ready};
use crate::{Context, Result};

const ATTEMPT: &str = "wait for the context's work";

/// How the work of streams that the gem does not know, other libraries' above all, is waited for.
enum Everything {
    Event(CUevent),
    /// Before CUDA 12.5 no event can stand for a whole context.
    Helper,
    /// Any context-wide call would break a capture that is under way.
    Unreachable,
}

pub fn synchronize(context: &Rc<Context>, timeout: Option<Duration>) -> Result<()> {
    match PartitionQueues::of(context) {
        Some(partition) => partition.synchronize(context, timeout),
        None => Queues::of(context).synchronize(timeout),
    }
}

/// How many streams a wait for the context looks at.
pub fn listed_streams(context: &Rc<Context>) -> usize {
    Queues::of(context.home()).default.siblings.listed().len()
}

impl Queues {
    fn synchronize(&self, timeout: Option<Duration>) -> Result<()> {
        self.default.core.runtime().forbid_in_capture("wait for the device")?;
        let known = self.default.siblings.listed().into_iter().filter(|timeline| !timeline.is_recorder());
        let goals: SmallVec<[(Ticket, Rc<Timeline>); 8]> = known.map(|it| (it.last_ticket(), it)).collect();

        let deadline = Deadline::after(timeout);
        // Waits that time out again and again share an event, or they would fill the streams with new ones.
        if let Some(event) = self.unfinished_wait.take() {
            self.wait_for(event, timeout)?;
        }
        match self.mark_everything(&deadline)? {
            Everything::Event(event) => self.wait_for(event, deadline.left())?,
            everything => self.wait_stream_by_stream(&goals, &everything, &deadline)?,
        }
        for (ticket, timeline) in &goals {
            timeline.note_passed(*ticket);
        }
        self.finish_wait(None)
    }

    /// Ends a wait for one stream, or for all. It has the side effects of the driver's own synchronize calls, if anything
    /// depends on them, and raises what the kernels have reported.
    #[inline]
    pub fn finish_wait(&self, waited: Option<&Timeline>) -> Result<()> {
        self.finish_wait_for(&|timeline| waited.is_none_or(|own| own.serial == timeline.serial))
    }

    #[inline]
    pub(super) fn finish_wait_for(&self, waited: &dyn Fn(&Timeline) -> bool) -> Result<()> {
        if self.needs_synchronize_call.get() {
            self.make_synchronize_calls()?;
        }
        self.alarms.check(waited)
    }

    fn make_synchronize_calls(&self) -> Result<()> {
        let idle = self.private_in(&self.idle_stream)?;
        let _entered = self.default.core.enter_in_turn()?;
        // SAFETY: the stream is open and has no work, so the call returns at once.
        unsafe { api::cuStreamSynchronize(idle.handle) }.to("finish a wait")?;
        self.synchronize_idle_streams()
    }

    /// Lets pools see the frees that idle streams have finished. It never waits.
    pub fn reveal_finished_frees(&self) -> Result<()> {
        self.default.siblings.listed().iter().for_each(|timeline| timeline.has_unseen_frees.set(true));
        self.synchronize_idle_streams()
    }

    fn synchronize_idle_streams(&self) -> Result<()> {
        let entered = self.default.core.enter()?;
        for timeline in self.default.siblings.listed().iter().filter(|it| it.has_unseen_frees.get()) {
            if !timeline.is_closed() && !timeline.is_capturing() && timeline.is_idle(&entered)? {
                timeline.has_unseen_frees.set(false);
                // SAFETY: the stream is open and idle, so the call returns at once.
                unsafe { api::cuStreamSynchronize(timeline.handle) }.to("finish a wait")?;
            }
        }
        Ok(())
    }

    fn mark_everything(&self, deadline: &Deadline) -> Result<Everything> {
        let core = &self.default.core;
        core.await_turn(deadline.left())?;
        let entered = core.enter()?;
        let Some(_exclusion) = core.gate.begin_context_wide_call() else { return Ok(Everything::Unreachable) };
        let event = core.spare_event(&entered)?;
        // SAFETY: the context is alive and owns the event.
        match unsafe { api::cuCtxRecordEvent(core.handle, event) }.inspect_err(|_| core.recycle(event)) {
            Err(Failure { status: None, .. }) => Ok(Everything::Helper),
            recorded => recorded.to(ATTEMPT).map(|()| Everything::Event(event)),
        }
    }

    fn wait_for(&self, event: CUevent, timeout: Option<Duration>) -> Result<()> {
        let core = &self.default.core;
        let waited = core.runtime().wait_until(timeout, || {
            let _entered = core.enter()?;
            // SAFETY: the context is alive, and so is its event.
            is_ready(unsafe { api::cuEventQuery(event) }).to(ATTEMPT)
        });
        let spare = if waited.is_ok() { Some(event) } else { self.unfinished_wait.replace(Some(event)) };
        spare.into_iter().for_each(|event| core.recycle(event));
        waited
    }

    /// The gem's own streams come first, so a wait that times out on them leaves no helper in the driver.
    fn wait_stream_by_stream(
        &self,
        goals: &[(Ticket, Rc<Timeline>)],
        everything: &Everything,
        deadline: &Deadline,
    ) -> Result<()> {
        let core = &self.default.core;
        // A stream that was made for a capture may have begun it since.
        for (_, timeline) in goals.iter().filter(|(_, timeline)| !timeline.is_recorder()) {
            timeline.drain(deadline.left(), || core.check())?;
        }
        if let Some(exclusion) =
            core.gate.begin_context_wide_call().filter(|_| matches!(everything, Everything::Helper))
        {
            let gate = core.gate.clone();
            let task = Task::spawn(move || gate.finish_queued_work(exclusion))?;
            // Starting the helper takes a moment, which a context that is already idle must be given.
            let patience = deadline.left().map(|left| left.max(Duration::from_millis(20)));
            core.runtime().wait_until(patience, || {
                core.check()?;
                Ok(task.take().transpose()?.is_some())
            })?;
        }
        Ok(())
    }
}
