//! Queues calls. Each leaves the program's stream for the communicator's own, and joins it again once NCCL has queued it.

use std::rc::Rc;

use super::nccl::{api as nccl_api, begun};
use super::{Call, Communicator};
use crate::api::{self, CUevent, CUstream};
use crate::context::OnBehalf;
use crate::error::{Attempt, fail};
use crate::queue::Work;
use crate::{Alarm, Kind, Result, watch};

/// The sole use of some communicators.
struct Turn<'a>(&'a [Call]);

impl<'a> Turn<'a> {
    fn take(calls: &'a [Call]) -> Result<Self> {
        let runtime = calls[0].communicator.context.core.runtime();
        runtime.poll_until(None, || Ok(communicators(calls).all(|it| it.is_free())))?;
        communicators(calls).for_each(|it| it.enter_call());
        Ok(Self(calls))
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        communicators(self.0).for_each(|it| it.leave_call());
    }
}

fn communicators(calls: &[Call]) -> impl Iterator<Item = &Rc<Communicator>> {
    calls.iter().map(|call| &call.communicator)
}

/// Several calls make one group, whose parts do not wait for each other.
pub fn exchange(calls: &[Call]) -> Result<()> {
    if calls.is_empty() {
        return Ok(());
    }
    let _turn = Turn::take(calls)?;
    calls.iter().try_for_each(Call::check)?;
    calls.iter().try_for_each(leave)?;
    // From here on, the other ranks may have seen a part of it, so the ranks can no longer agree on what comes next.
    let queued = begin(calls).and_then(|()| await_queued(calls)).and_then(|()| calls.iter().try_for_each(rejoin));
    queued.inspect_err(|error| {
        let is_interrupt = matches!(error.kind(), Kind::Interrupted(_));
        let reason = if is_interrupt { format!("{} was interrupted", calls[0].name()) } else { error.to_string() };
        communicators(calls).for_each(|it| it.abort(&reason));
    })
}

/// # Safety
/// Both streams and the event must be of the current context.
unsafe fn order(earlier: CUstream, later: CUstream, event: CUevent) -> Result<()> {
    // SAFETY: the caller vouches for the handles.
    unsafe { api::cuEventRecord(event, earlier).and_then(|()| api::cuStreamWaitEvent(later, event, 0)) }
        .to("order a communicator's work")
}

fn leave(call: &Call) -> Result<()> {
    let (communicator, timeline, touches) = (&call.communicator, call.timeline(), call.touches());
    timeline.submit(&Work::step(&call.name(), &touches), |stream| {
        let (_, own, event) = communicator.parts()?;
        if timeline.is_capturing() {
            communicator.recorded_on.replace(Some(timeline.clone()));
        } else if communicator.recorded_on.borrow().as_ref().is_some_and(|it| it.is_capturing()) {
            fail!(code::STREAM_CAPTURE_UNSUPPORTED, "the communicator is part of a capture that is still open");
        }
        communicator.hold(touches.iter().map(|touch| touch.resource.hold()));
        // SAFETY: `submit` has entered the context of the stream, which the check has shown to be the communicator's.
        unsafe { order(stream, own.handle, event) }
    })?;
    Ok(())
}

/// Nothing here waits: NCCL keeps a group in the native thread.
fn begin(calls: &[Call]) -> Result<()> {
    let core = &calls[0].communicator.context.core;
    let (_entered, _on_behalf) = (core.enter()?, core.runtime().observed_line().map(OnBehalf::of));
    let begin_each = || {
        calls.iter().try_for_each(|call| {
            let (comm, own, _) = call.communicator.parts()?;
            // SAFETY: the call has been checked. The communicator holds the memory until `rejoin` has noted its use.
            begun(unsafe { call.begin(comm, own.handle) })
        })
    };
    if calls.len() == 1 {
        return begin_each();
    }
    // SAFETY: they take nothing, and come as a pair.
    unsafe {
        begun(nccl_api::ncclGroupStart())?;
        let each = begin_each();
        each.and(begun(nccl_api::ncclGroupEnd()))
    }
}

/// The first call of a kind connects the ranks, and so waits for them all. A communicator's vigil ends an overdue wait.
fn await_queued(calls: &[Call]) -> Result<()> {
    let are_ready = || communicators(calls).try_fold(true, |all, it| Ok(it.is_ready()? && all));
    calls[0].communicator.context.core.runtime().poll_until(None, are_ready)
}

fn rejoin(call: &Call) -> Result<()> {
    let (label, touches) = (format_args!("end of {}", call.name()), call.touches());
    call.timeline().submit(&Work::step(&label, &touches), |stream| {
        let (_, own, event) = call.communicator.parts()?;
        // SAFETY: as in `leave`.
        unsafe { order(own.handle, stream, event) }
    })?;
    watch(&call.communicator.context, call.stream.as_deref(), &(call.communicator.clone() as Rc<dyn Alarm>));
    Ok(())
}
