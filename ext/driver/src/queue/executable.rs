//! The driver's executable form of a graph.

use std::cell::{Cell, RefCell};
use std::ptr::null_mut;
use std::rc::{Rc, Weak};

use super::capture::Template;
use super::{Ticket, Timeline};
use crate::Result;
use crate::api::{self, CUgraphExec};
use crate::context::{Core, Green};
use crate::error::{Attempt, output};

pub(super) struct Executable {
    /// Null after a renewal that failed.
    handle: Cell<CUgraphExec>,
    pub core: Rc<Core>,
    green: Option<Rc<Green>>,
    /// The driver runs a graph's launches one after another, so this one ends last.
    last_launch: RefCell<(Weak<Timeline>, Ticket)>,
    renewed_in: Cell<Option<u64>>,
}

/// The template's context must be current.
pub(super) fn instantiate(template: &Template) -> Result<CUgraphExec> {
    // SAFETY: the graph is alive, and the driver writes one handle.
    output(|it| unsafe { api::cuGraphInstantiateWithFlags(it, template.0.raw(), 0) }).to("make a graph executable")
}

impl Executable {
    pub fn new(handle: CUgraphExec, core: Rc<Core>, green: Option<Rc<Green>>) -> Rc<Self> {
        Rc::new(Self {
            handle: Cell::new(handle),
            core,
            green,
            last_launch: RefCell::default(),
            renewed_in: Cell::new(None),
        })
    }

    pub fn handle(&self) -> CUgraphExec {
        self.handle.get()
    }

    pub fn note_launch(&self, timeline: &Rc<Timeline>, ticket: Ticket) {
        self.last_launch.replace((Rc::downgrade(timeline), ticket));
    }

    /// CUPTI sees only one round of a loop that was made executable before it attached.
    pub fn renew_for_profile(&self, template: &Template, owner: &Core, check: impl Fn() -> Result<()>) -> Result<()> {
        let runtime = owner.runtime();
        let profile = runtime.observation.serial();
        if !self.handle().is_null() && (profile.is_none() || profile == self.renewed_in.get()) {
            return Ok(());
        }
        runtime.wait_until(None, || Ok(self.is_idle()? && !owner.gate.traffic.stops_work()))?;
        let _entered = owner.enter()?;
        check()?;
        // The driver allows a graph with conditions one executable at a time.
        destroy(self.handle.replace(null_mut()));
        self.handle.set(instantiate(template)?);
        self.renewed_in.set(profile);
        Ok(())
    }

    fn is_idle(&self) -> Result<bool> {
        let (timeline, ticket) = self.last_launch.borrow().clone();
        timeline.upgrade().map_or(Ok(true), |timeline| timeline.poll(ticket))
    }
}

/// Its context must be current, and nothing else may have the handle.
fn destroy(handle: CUgraphExec) {
    // SAFETY: see above. The driver keeps it until replays in flight are done.
    _ = (!handle.is_null()).then(|| unsafe { api::cuGraphExecDestroy(handle) });
}

impl Drop for Executable {
    fn drop(&mut self) {
        let (handle, core, green) = (self.handle(), self.core.clone(), self.green.take());
        self.core.when_free(move || {
            let _outlasts_the_graph = green;
            if let Ok(_entered) = core.enter() {
                destroy(handle);
            }
        });
    }
}
