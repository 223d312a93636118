//! Which queued work uses which bytes, and what must therefore wait for what.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;

use super::timeline::{Ticket, Timeline};
use crate::Result;
use crate::memory::Memory;

const USUAL_USES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    /// A kernel. Ordering it against other kernels is the program's job.
    Kernel,
    /// A copy or fill that is ordered like a kernel, but that the host waits for before it touches pinned memory.
    Copy,
    /// Like `Copy`, and later work on every stream comes after it, since the program was told that it is done.
    Finished,
    /// An array's own operation: after all earlier work, and before all later work.
    Own,
}

impl Access {
    #[inline]
    fn waits_for(self, earlier: Self) -> bool {
        self == Self::Own || matches!(earlier, Self::Own | Self::Finished)
    }
}

/// One piece of work's use of some memory.
#[derive(Clone)]
pub(crate) struct Touch {
    pub memory: Rc<Memory>,
    pub addresses: Range<u64>,
    pub access: Access,
}

struct Use {
    timeline: Rc<Timeline>,
    ticket: Ticket,
    /// Covers every unfinished use of this kind on this stream.
    addresses: Range<u64>,
    access: Access,
}

impl Use {
    /// To a program that names no stream there is one default stream, though each context has its own.
    #[inline]
    fn shares_default_order(&self, timeline: &Timeline, access: Access) -> bool {
        let both_kernels = access == Access::Kernel && self.access == Access::Kernel;
        !both_kernels && timeline.handle.is_null() && self.timeline.handle.is_null()
    }

    #[inline]
    fn is_pending_in(&self, addresses: &Range<u64>) -> bool {
        !self.timeline.has_passed(self.ticket)
            && self.addresses.start < addresses.end
            && addresses.start < self.addresses.end
    }
}

/// The latest use of one allocation, for each stream and kind of access.
#[derive(Default)]
pub(crate) struct Usage(RefCell<SmallVec<[Use; USUAL_USES]>>);

impl Usage {
    /// Unfinished work on these addresses whose access passes `matters`.
    #[inline]
    pub fn pending(&self, addresses: &Range<u64>, matters: impl Fn(Access) -> bool) -> Option<(Rc<Timeline>, Ticket)> {
        let uses = self.0.borrow();
        let found = uses.iter().find(|it| matters(it.access) && it.is_pending_in(addresses))?;
        Some((found.timeline.clone(), found.ticket))
    }

    /// The newest stream to use the memory that passes `suitable`.
    pub fn latest(&self, suitable: impl Fn(&Timeline) -> bool) -> Option<Rc<Timeline>> {
        self.0.borrow().iter().rev().map(|it| &it.timeline).find(|timeline| suitable(timeline)).cloned()
    }

    /// Makes `timeline` wait for the earlier work that an `access` of these addresses must come after.
    #[inline(always)]
    pub fn order(&self, timeline: &Rc<Timeline>, addresses: &Range<u64>, access: Access) -> Result<()> {
        for earlier in self.0.borrow().iter() {
            if !Rc::ptr_eq(&earlier.timeline, timeline)
                && (access.waits_for(earlier.access) || earlier.shares_default_order(timeline, access))
                && earlier.is_pending_in(addresses)
            {
                timeline.follow(&earlier.timeline, earlier.ticket)?;
            }
        }
        Ok(())
    }

    pub fn clear(&self) {
        self.0.borrow_mut().clear();
    }
}

impl Touch {
    #[inline]
    pub fn order(&self, timeline: &Rc<Timeline>) -> Result<()> {
        self.memory.usage.order(timeline, &self.addresses, self.access)
    }

    #[inline(always)]
    pub fn note(&self, timeline: &Rc<Timeline>, ticket: Ticket) {
        let mut uses = self.memory.usage.0.borrow_mut();
        let Range { mut start, mut end } = self.addresses;
        if let Some(same) = uses.iter_mut().find(|it| Rc::ptr_eq(&it.timeline, timeline) && it.access == self.access) {
            if !timeline.has_passed(same.ticket) {
                (start, end) = (start.min(same.addresses.start), end.max(same.addresses.end));
            }
            (same.ticket, same.addresses) = (ticket, start..end);
            return;
        }
        self.note_first(&mut uses, timeline, ticket);
    }

    fn note_first(&self, uses: &mut SmallVec<[Use; USUAL_USES]>, timeline: &Rc<Timeline>, ticket: Ticket) {
        if uses.len() >= USUAL_USES {
            // Nobody will ever wait on a destroyed stream again, so only asking tells that its work is over.
            uses.retain(|it| {
                let finished = it.timeline.is_closed() && it.timeline.poll(it.ticket).unwrap_or(false);
                !finished && !it.timeline.has_passed(it.ticket)
            });
        }
        if let Some(owner) = self.memory.context().filter(|owner| !owner.core.is(&timeline.core)) {
            owner.core.gate.add_visitor(&timeline.core.gate);
        }
        uses.push(Use { timeline: timeline.clone(), ticket, addresses: self.addresses.clone(), access: self.access });
    }
}
