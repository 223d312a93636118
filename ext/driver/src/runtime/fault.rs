//! Remembers which kernels may be to blame for a fault.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Runtime;
use crate::library;
use crate::queue::{Ticket, Timeline};

const REMEMBERED: usize = 16;

static FAULTED: AtomicBool = AtomicBool::new(false);

pub(crate) fn note_fault() {
    FAULTED.store(true, Ordering::Relaxed);
}

struct Launched {
    name: Rc<str>,
    timeline: Rc<Timeline>,
    ticket: Ticket,
}

#[derive(Default)]
pub(crate) struct RecentLaunches {
    ring: RefCell<[Option<Launched>; REMEMBERED]>,
    oldest: Cell<usize>,
}

impl RecentLaunches {
    #[inline]
    pub fn note(&self, name: &Rc<str>, timeline: &Rc<Timeline>, ticket: Ticket) {
        let index = self.oldest.replace((self.oldest.get() + 1) % REMEMBERED);
        self.ring.borrow_mut()[index % REMEMBERED] =
            Some(Launched { name: name.clone(), timeline: timeline.clone(), ticket });
    }
}

impl Runtime {
    pub fn is_healthy(&self) -> bool {
        !FAULTED.load(Ordering::Relaxed) && !library::is_forked()
    }

    /// The last kernels that no wait has seen finish, oldest first.
    pub fn unfinished_kernels(&self) -> Vec<Rc<str>> {
        let ring = self.launches.ring.borrow();
        let (newer, older) = ring.split_at(self.launches.oldest.get());
        let launches = older.iter().chain(newer).flatten();
        launches.filter(|it| !it.timeline.has_passed(it.ticket)).map(|it| it.name.clone()).collect()
    }
}
