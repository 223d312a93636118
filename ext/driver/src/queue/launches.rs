//! Remembers which kernels may be to blame for a fault.

use std::cell::Cell;
use std::rc::Rc;

use super::{Ticket, Timeline};
use crate::Runtime;
use crate::context::Part;

const REMEMBERED: usize = 16;

struct Launched {
    name: Rc<str>,
    timeline: Rc<Timeline>,
    ticket: Ticket,
}

#[derive(Default)]
pub(super) struct RecentLaunches {
    oldest: Cell<usize>,
    ring: [Cell<Option<Launched>>; REMEMBERED],
}

impl Part for RecentLaunches {}

impl RecentLaunches {
    pub fn of(runtime: &Runtime) -> &Self {
        runtime.parts.get_or(Self::default)
    }

    #[inline(always)]
    pub fn note(&self, name: &Rc<str>, timeline: &Rc<Timeline>, ticket: Ticket) {
        let index = self.oldest.replace((self.oldest.get() + 1) % REMEMBERED);
        self.ring[index % REMEMBERED].set(Some(Launched { name: name.clone(), timeline: timeline.clone(), ticket }));
    }
}

/// The last kernels that no wait has seen finish, oldest first.
pub fn unfinished_kernels(runtime: &Runtime) -> Vec<Rc<str>> {
    let recent = RecentLaunches::of(runtime);
    let (newer, older) = recent.ring.split_at(recent.oldest.get());
    let unfinished = |place: &Cell<Option<Launched>>| {
        let launched = place.take();
        let name = launched.as_ref().filter(|it| !it.timeline.has_passed(it.ticket)).map(|it| it.name.clone());
        place.set(launched);
        name
    };
    older.iter().chain(newer).filter_map(unfinished).collect()
}
