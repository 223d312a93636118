//! Waiting for all of a context's work.

use std::rc::Rc;
use std::time::Duration;

use sgc_loader::table::Failure;
use smallvec::SmallVec;

use super::Context;
use crate::Result;
use crate::api::{self, CUevent};
use crate::error::{Attempt, is_ready};
use crate::queue::{Ticket, Timeline};
use crate::runtime::{Deadline, Task};

const ATTEMPT: &str = "wait for the context's work";

/// How the work of streams that the gem does not know, other libraries' above all, is waited for.
enum Everything {
    Event(CUevent),
    /// Before CUDA 12.5 no event can stand for a whole context.
    Helper,
    /// Any context-wide call would break a capture that is under way.
    Unreachable,
}

impl Context {
    pub fn synchronize(&self, timeout: Option<Duration>) -> Result<()> {
        let runtime = self.core.runtime();
        runtime.forbid_in_capture("wait for the device")?;
        let known = self.live_timelines().into_iter().filter(|timeline| !timeline.is_capturing());
        let goals: SmallVec<[(Ticket, Rc<Timeline>); 8]> = known.map(|it| (it.last_ticket(), it)).collect();

        let deadline = Deadline::after(timeout);
        // Waits that time out again and again share an event, or they would fill the streams with new ones.
        if let Some(event) = self.unfinished_wait.take() {
            self.wait_for(event, timeout)?;
        }
        match self.mark_everything()? {
            Everything::Event(event) => self.wait_for(event, deadline.left())?,
            everything => self.wait_stream_by_stream(&goals, &everything, &deadline)?,
        }
        for (ticket, timeline) in &goals {
            timeline.note_passed(*ticket);
        }
        self.finish_wait()
    }

    /// Ends a wait with the side effects of the driver's own synchronize calls, if anything depends on them.
    #[inline]
    pub(crate) fn finish_wait(&self) -> Result<()> {
        if self.core.needs_synchronize_call.get() { self.synchronize_idle_streams() } else { Ok(()) }
    }

    /// Lets pools see the frees that idle streams have finished.
    pub(crate) fn reveal_finished_frees(&self) -> Result<()> {
        self.live_timelines().iter().for_each(|timeline| timeline.has_unseen_frees.set(true));
        self.synchronize_idle_streams()
    }

    fn synchronize_idle_streams(&self) -> Result<()> {
        let entered = self.core.enter()?;
        let mut idle = SmallVec::<[_; 8]>::from_slice(&self.core.lanes(1, &entered)?[..1]);
        for timeline in self.live_timelines().iter().filter(|it| it.has_unseen_frees.get() && !it.is_closed()) {
            if timeline.is_idle(&entered)? {
                timeline.has_unseen_frees.set(false);
                idle.push(timeline.handle);
            }
        }
        // SAFETY: the streams are open, and idle or never behind a kernel, so each call returns at once.
        idle.into_iter().try_for_each(|stream| unsafe { api::cuStreamSynchronize(stream) }).to("finish a wait")
    }

    fn mark_everything(&self) -> Result<Everything> {
        let entered = self.core.enter()?;
        let Some(_exclusion) = self.core.gate.begin_context_wide_call() else { return Ok(Everything::Unreachable) };
        let event = self.core.spare_event(&entered)?;
        // SAFETY: the context is alive and owns the event.
        match unsafe { api::cuCtxRecordEvent(self.core.handle, event) }.inspect_err(|_| self.core.recycle(event)) {
            Err(Failure { status: None, .. }) => Ok(Everything::Helper),
            recorded => recorded.to(ATTEMPT).map(|()| Everything::Event(event)),
        }
    }

    fn wait_for(&self, event: CUevent, timeout: Option<Duration>) -> Result<()> {
        let waited = self.core.runtime().wait_until(timeout, || {
            let _entered = self.core.enter()?;
            // SAFETY: the context is alive, and so is its event.
            is_ready(unsafe { api::cuEventQuery(event) }).to(ATTEMPT)
        });
        let spare = if waited.is_ok() { Some(event) } else { self.unfinished_wait.replace(Some(event)) };
        spare.into_iter().for_each(|event| self.core.recycle(event));
        waited
    }

    /// The gem's own streams come first, so a wait that times out on them leaves no helper in the driver.
    fn wait_stream_by_stream(
        &self,
        goals: &[(Ticket, Rc<Timeline>)],
        everything: &Everything,
        deadline: &Deadline,
    ) -> Result<()> {
        for (_, timeline) in goals {
            timeline.drain(deadline.left(), || self.check())?;
        }
        if matches!(everything, Everything::Helper) {
            let gate = self.core.gate.clone();
            let task = Task::spawn(move || gate.finish_queued_work())?;
            // Starting the helper takes a moment, which a context that is already idle must be given.
            let patience = deadline.left().map(|left| left.max(Duration::from_millis(20)));
            self.core.runtime().wait_until(patience, || {
                self.check()?;
                Ok(task.take().transpose()?.is_some())
            })?;
        }
        Ok(())
    }
}
