//! Which queued work uses which bytes, and what must therefore wait for what.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;

use super::{Resource, Ticket, Timeline};
use crate::Result;

const USUAL_USES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum User {
    /// A program's kernel. Ordering it against other kernels is the program's job.
    Kernel,
    /// A queued copy or fill through a raw pointer, which is ordered like a kernel.
    Pointer,
    /// The same, but the program was told that it is done, so later work on every stream comes after it.
    FinishedCopy,
    /// An array's own operation.
    Array,
    Library,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Access {
    pub user: User,
    pub writes: bool,
}

impl User {
    #[inline(always)]
    pub const fn reads(self) -> Access {
        Access { user: self, writes: false }
    }

    #[inline(always)]
    pub const fn writes(self) -> Access {
        Access { user: self, writes: true }
    }
}

impl Access {
    pub(super) fn waits_for(self, earlier: Self) -> bool {
        use User::*;
        match (earlier.user, self.user) {
            // A kernel can cast its `const` away, and an array's operations keep their order all the same.
            (Kernel, Array) | (Array, Kernel) => true,
            (Array | Library | FinishedCopy, _) | (_, Array | Library) => self.writes || earlier.writes,
            _ => false,
        }
    }
}

#[inline(always)]
pub(crate) fn share_bytes(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

/// One piece of work's use of some memory.
#[derive(Clone)]
pub(crate) struct Touch {
    pub resource: Rc<Resource>,
    pub addresses: Range<u64>,
    pub access: Access,
}

#[derive(Clone)]
struct Use {
    timeline: Rc<Timeline>,
    ticket: Ticket,
    /// Covers every unfinished use of this kind on this stream.
    addresses: Range<u64>,
    access: Access,
}

type Uses = SmallVec<[Use; USUAL_USES]>;

impl Use {
    /// The default stream's order, where the driver does not keep it. To a program that names no stream there is one
    /// default stream, though each context has its own; and a copy may overtake an implicit order.
    fn shares_default_order(&self, timeline: &Timeline, access: Access) -> bool {
        let both_kernels = access.user == User::Kernel && self.access.user == User::Kernel;
        let both_default = timeline.is_default.get() && self.timeline.is_default.get();
        (both_default && !both_kernels)
            || (access.user == User::Pointer && timeline.is_implicitly_ordered_with(&self.timeline))
    }

    #[inline]
    fn is_pending_in(&self, addresses: &Range<u64>) -> bool {
        !self.timeline.has_passed(self.ticket) && share_bytes(&self.addresses, addresses)
    }

    /// Makes another timeline wait for this use, if its `access` of these addresses must.
    #[cold]
    fn precede(&self, timeline: &Timeline, addresses: &Range<u64>, access: Access) -> Result<()> {
        let matters = || access.waits_for(self.access) || self.shares_default_order(timeline, access);
        if self.is_pending_in(addresses) && matters() { timeline.follow(&self.timeline, self.ticket) } else { Ok(()) }
    }
}

/// The latest use of one resource, for each stream and kind of access.
#[derive(Default)]
pub(crate) struct Usage {
    uses: RefCell<Uses>,
}

impl Usage {
    /// An unfinished copy or fill of these addresses.
    #[inline]
    pub fn pending_copy(&self, addresses: &Range<u64>) -> Option<(Rc<Timeline>, Ticket)> {
        let uses = self.uses.borrow();
        let found = uses.iter().find(|it| it.access.user != User::Kernel && it.is_pending_in(addresses))?;
        Some((found.timeline.clone(), found.ticket))
    }

    /// A stream that has used the memory, passes `suitable`, and already comes after every other use.
    #[inline]
    pub fn last_user(&self, suitable: impl Fn(&Timeline) -> bool) -> Option<Rc<Timeline>> {
        let uses = self.uses.borrow();
        let is_last =
            |timeline: &Timeline| uses.iter().all(|other| timeline.comes_after(&other.timeline, other.ticket));
        uses.iter().rev().map(|it| &it.timeline).find(|timeline| suitable(timeline) && is_last(timeline)).cloned()
    }

    /// Makes `timeline` wait for every use.
    pub fn precede(&self, timeline: &Timeline) -> Result<()> {
        self.uses.borrow().iter().try_for_each(|it| timeline.follow(&it.timeline, it.ticket))
    }

    /// Whether every use is known to be over.
    pub fn has_passed(&self) -> bool {
        self.uses.borrow().iter().all(|it| it.timeline.has_passed(it.ticket))
    }

    /// The same, but it asks the driver. Work that has failed is over too.
    pub fn poll(&self) -> bool {
        self.uses.borrow().iter().all(|it| it.timeline.poll(it.ticket).unwrap_or(true))
    }

    /// Counts the uses of another resource at the same addresses as its own.
    pub(super) fn inherit(&self, other: &Self) {
        let mut uses = self.uses.borrow_mut();
        for theirs in other.uses.borrow().iter() {
            match uses.iter_mut().find(|it| Rc::ptr_eq(&it.timeline, &theirs.timeline) && it.access == theirs.access) {
                Some(ours) => {
                    ours.ticket = ours.ticket.max(theirs.ticket);
                    ours.addresses =
                        ours.addresses.start.min(theirs.addresses.start)..ours.addresses.end.max(theirs.addresses.end);
                }
                None => uses.push(theirs.clone()),
            }
        }
    }

    pub fn take(&self) -> Self {
        Self { uses: RefCell::new(self.uses.take()) }
    }

    #[inline]
    pub(super) fn clear(&self) {
        self.uses.borrow_mut().clear();
    }
}

impl Touch {
    /// Makes `timeline` wait for the earlier work that this must come after, and remembers it for later work.
    #[inline(always)]
    pub fn order_and_note(&self, timeline: &Rc<Timeline>, ticket: Ticket) -> Result<()> {
        let mut uses = self.resource.usage.uses.borrow_mut();
        let mut alike = None;
        for earlier in uses.iter_mut() {
            if !Rc::ptr_eq(&earlier.timeline, timeline) {
                earlier.precede(timeline, &self.addresses, self.access)?;
            } else if earlier.access == self.access {
                alike = Some(earlier);
            }
        }
        let Some(noted) = alike else {
            self.add_use(&mut uses, timeline, ticket);
            return Ok(());
        };
        let Range { mut start, mut end } = self.addresses;
        if !timeline.has_passed(noted.ticket) {
            (start, end) = (start.min(noted.addresses.start), end.max(noted.addresses.end));
        }
        (noted.ticket, noted.addresses) = (ticket, start..end);
        Ok(())
    }

    #[cold]
    fn add_use(&self, uses: &mut Uses, timeline: &Rc<Timeline>, ticket: Ticket) {
        if uses.len() >= USUAL_USES {
            uses.retain(|it| !it.timeline.is_over(it.ticket));
        }
        if let Some(owner) = self.resource.context().filter(|owner| !owner.core.is(&timeline.core)) {
            owner.core.gate.add_visitor(&timeline.core.gate);
        }
        uses.push(Use { timeline: timeline.clone(), ticket, addresses: self.addresses.clone(), access: self.access });
    }
}
