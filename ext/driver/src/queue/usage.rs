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
    /// The default stream's order, where the driver does not keep it. To a program that names no stream there is one
    /// default stream, though each context has its own; and a copy may overtake an implicit order.
    #[inline]
    fn shares_default_order(&self, timeline: &Timeline, access: Access) -> bool {
        let both_kernels = access == Access::Kernel && self.access == Access::Kernel;
        let both_default = timeline.handle.is_null() && self.timeline.handle.is_null();
        (both_default && !both_kernels)
            || (access == Access::Copy && timeline.is_implicitly_ordered_with(&self.timeline))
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
pub(crate) struct Usage {
    uses: RefCell<SmallVec<[Use; USUAL_USES]>>,
}

impl Usage {
    /// Unfinished work on these addresses whose access passes `matters`.
    #[inline]
    pub fn pending(&self, addresses: &Range<u64>, matters: impl Fn(Access) -> bool) -> Option<(Rc<Timeline>, Ticket)> {
        let uses = self.uses.borrow();
        let found = uses.iter().find(|it| matters(it.access) && it.is_pending_in(addresses))?;
        Some((found.timeline.clone(), found.ticket))
    }

    /// A stream that has used the memory, passes `suitable`, and already comes after every other use.
    pub fn last_user(&self, suitable: impl Fn(&Timeline) -> bool) -> Option<Rc<Timeline>> {
        let uses = self.uses.borrow();
        let is_last =
            |timeline: &Timeline| uses.iter().all(|other| timeline.comes_after(&other.timeline, other.ticket));
        uses.iter().rev().map(|it| &it.timeline).find(|timeline| suitable(timeline) && is_last(timeline)).cloned()
    }

    /// Makes `timeline` wait for the earlier work that an `access` of these addresses must come after.
    #[inline]
    pub fn order(&self, timeline: &Rc<Timeline>, addresses: &Range<u64>, access: Access) -> Result<()> {
        for earlier in self.uses.borrow().iter() {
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
        self.uses.borrow_mut().clear();
    }
}

impl Touch {
    #[inline]
    pub fn order(&self, timeline: &Rc<Timeline>) -> Result<()> {
        self.memory.usage.order(timeline, &self.addresses, self.access)
    }

    #[inline]
    pub fn note(&self, timeline: &Rc<Timeline>, ticket: Ticket) {
        if self.access != Access::Kernel {
            self.memory.runtime.unsettle();
        }
        let mut uses = self.memory.usage.uses.borrow_mut();
        let same = uses.iter().position(|it| Rc::ptr_eq(&it.timeline, timeline) && it.access == self.access);
        let index = same.unwrap_or_else(|| self.add_use(&mut uses, timeline));
        let (noted, Range { mut start, mut end }) = (&mut uses[index], self.addresses.clone());
        if !timeline.has_passed(noted.ticket) {
            (start, end) = (start.min(noted.addresses.start), end.max(noted.addresses.end));
        }
        (noted.ticket, noted.addresses) = (ticket, start..end);
    }

    #[inline(never)]
    fn add_use(&self, uses: &mut SmallVec<[Use; USUAL_USES]>, timeline: &Rc<Timeline>) -> usize {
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
        uses.push(Use { timeline: timeline.clone(), ticket: 0, addresses: 0..0, access: self.access });
        uses.len() - 1
    }
}
