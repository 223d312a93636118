//! Remembers which kernels may be to blame for a fault.

use std::cell::{Cell, RefCell};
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
    ring: RefCell<[Option<Launched>; REMEMBERED]>,
}

impl Part for RecentLaunches {}

impl RecentLaunches {
    pub fn of(runtime: &Runtime) -> &Self {
        runtime.parts.get_or(Self::default)
    }

    #[inline(always)]
    pub fn note(&self, name: &Rc<str>, timeline: &Rc<Timeline>, ticket: Ticket) {
        let index = self.oldest.replace((self.oldest.get() + 1) % REMEMBERED);
        self.ring.borrow_mut()[index % REMEMBERED] =
            Some(Launched { name: name.clone(), timeline: timeline.clone(), ticket });
    }
}

/// The last kernels that no wait has seen finish, oldest first.
pub fn unfinished_kernels(runtime: &Runtime) -> Vec<Rc<str>> {
    let recent = RecentLaunches::of(runtime);
    let ring = recent.ring.borrow();
    let (newer, older) = ring.split_at(recent.oldest.get());
    let launches = older.iter().chain(newer).flatten();
    launches.filter(|it| !it.timeline.has_passed(it.ticket)).map(|it| it.name.clone()).collect()
}
