//! Records what the devices do, by their own clocks, and which of the program's lines queued it.

mod cupti;
mod ledger;
pub mod nvtx;

use std::cell::Cell;
use std::collections::HashMap;
use std::time::Duration;

use cupti::Tracing;
pub use ledger::{Activity, Subject, Total};

use crate::context::{Line, Spent, Task};
use crate::error::fail;
use crate::{Result, Runtime, jobs_in_flight, run_apart, source, synchronize};

pub struct Profile {
    runtime: &'static Runtime,
    is_open: Cell<bool>,
    has_settled: Cell<bool>,
    tracing: Cell<Option<Tracing>>,
    began: u64,
}

/// Times are in nanoseconds since the profile began.
pub struct Report {
    pub activities: Vec<Activity>,
    pub totals: Vec<(Subject, Total)>,
    /// What a subject's `name` and `line` stand for.
    pub names: Vec<String>,
    pub lines: HashMap<Line, Vec<u8>>,
    /// Past the limit, and so only in the totals.
    pub dropped: u64,
    /// Unfinished at the end, or lost by CUPTI.
    pub lost: u64,
    pub duration: u64,
    pub busy: u64,
    pub waiting: Duration,
    pub compiling: Duration,
}

impl Profile {
    /// It keeps at most `limit` activities.
    pub fn begin(runtime: &'static Runtime, limit: usize) -> Result<Self> {
        runtime.initialise()?;
        runtime.forbid_in_capture("begin a profile")?;
        if !runtime.observation.begin() {
            fail!(code::PROFILER_ALREADY_STARTED, "a profile is already open, and there can be only one at a time");
        }
        let mut profile = Self {
            runtime,
            is_open: Cell::new(true),
            has_settled: Cell::new(false),
            tracing: Cell::new(None),
            began: 0,
        };
        // If the wait is interrupted, the helper is left with the trace, and ends it.
        let task = Task::spawn(move || Tracing::begin(limit))?;
        runtime.poll_until(None, || {
            Ok(task.take().transpose()?.map(|it| *profile.tracing.get_mut() = Some(it)).is_some())
        })?;
        profile.began = profile.tracing.get_mut().as_ref().map_or(0, |it| it.began);
        Ok(profile)
    }

    pub fn elapsed(&self) -> u64 {
        cupti::now().saturating_sub(self.began)
    }

    /// Waits for the work of every context, since only finished work has times.
    pub fn settle(&self) -> Result<()> {
        let contexts = self.runtime.live_contexts();
        contexts
            .iter()
            .try_for_each(|it| synchronize(it, None).or_else(|e| if it.is_destroyed() { Ok(()) } else { Err(e) }))
            .map(|()| self.has_settled.set(true))
    }

    pub fn end(&self) -> Result<Report> {
        source::check_not_forked()?;
        let Some(tracing) = self.tracing.take() else { fail!(code::INVALID_HANDLE, "the profile has ended") };
        let (observation, duration) = (&self.runtime.observation, self.elapsed());
        let [waiting, compiling] = [Spent::Waiting, Spent::Compiling].map(|on| observation.spent(on));
        self.is_open.set(false);
        let lines = observation.end();
        let ledger = if self.has_the_driver_to_itself() {
            // SAFETY: the contexts have just been waited for, and no other thread of the program or the gem is at work.
            unsafe { tracing.end_and_detach() }
        } else {
            self.runtime.run_even_in_capture(move || Ok(tracing.end()), Ok)?
        };
        Ok(ledger.into_report(lines, duration, waiting, compiling))
    }

    fn has_the_driver_to_itself(&self) -> bool {
        self.has_settled.get() && self.runtime.may_block() && self.runtime.captures.get() == 0 && !jobs_in_flight()
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        if self.is_open.get() {
            self.runtime.observation.end();
        }
        if let Some(tracing) = self.tracing.take() {
            run_apart(move || drop(tracing));
        }
    }
}
