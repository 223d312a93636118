//! A context's streams.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::{Rc, Weak};

use cudarc::driver::sys::CUstream_flags::CU_STREAM_NON_BLOCKING;
use smallvec::SmallVec;

use super::alarms::Alarms;
use super::room::SharedRoom;
use super::{Stream, Timeline};
use crate::api::{self, CUevent};
use crate::context::{Handle, Part, Partition};
use crate::error::{Attempt, fail, output};
use crate::{Context, Origin, Result};

pub(super) const NON_BLOCKING: u32 = CU_STREAM_NON_BLOCKING as u32;

pub(crate) struct Queues {
    pub default: Rc<Timeline>,
    /// The event of the last `synchronize` that ended early.
    pub(super) unfinished_wait: Cell<Option<CUevent>>,
    /// Whether a wait must end in a real synchronize call, which costs 2 µs more than polling. Only those calls flush
    /// the output of a device's `printf`, and shrink a pool to its threshold.
    pub needs_synchronize_call: Cell<bool>,
    /// It never has work, so synchronizing it returns at once.
    pub(super) idle_stream: OnceCell<PrivateStream>,
    pub(super) alarms: Alarms,
}

impl Part for Queues {}

/// What the streams of one context know of each other.
#[derive(Default)]
pub(super) struct Siblings {
    pub room: SharedRoom,
    /// Whether the default stream has ever had a stream to order itself against.
    pub has_blocking_streams: Cell<bool>,
    /// Those that may have work left, or get more.
    timelines: RefCell<Vec<Weak<Timeline>>>,
}

/// A stream of the gem's own. It does not keep its context alive, so the context can hold it.
pub(crate) struct PrivateStream(pub Rc<Timeline>);

impl Queues {
    #[inline]
    pub fn of(context: &Context) -> &Self {
        context.parts.get_or(|| {
            let siblings = Siblings::default();
            siblings.has_blocking_streams.set(context.origin() == Origin::Foreign);
            let default = Timeline::new(context.core.clone(), Rc::new(siblings), std::ptr::null_mut(), true, None);
            default.siblings.timelines.borrow_mut().push(Rc::downgrade(&default));
            Self {
                default,
                unfinished_wait: Cell::default(),
                needs_synchronize_call: Cell::default(),
                idle_stream: OnceCell::new(),
                alarms: Alarms::default(),
            }
        })
    }

    /// The given stream's timeline, or else that of the context's default stream.
    #[inline]
    pub fn timeline<'a>(context: &'a Context, stream: Option<&'a Stream>) -> &'a Rc<Timeline> {
        stream.map_or_else(|| &Self::of(context).default, |stream| &stream.timeline)
    }

    /// `adopt` gives the new stream an owner, even if the wait for it is interrupted.
    pub(super) fn open<Owner>(
        &self,
        flags: u32,
        priority: i32,
        partition: Option<Rc<Partition>>,
        adopt: impl FnOnce(Rc<Timeline>) -> Owner + 'static,
    ) -> Result<Owner> {
        let green = partition.as_ref().map(|partition| partition.green()).transpose()?;
        if green.is_some() && flags & NON_BLOCKING == 0 {
            fail!(code::INVALID_VALUE, "a stream in a partition must be created with :NON_BLOCKING");
        }
        let green_handle = green.as_ref().map(|green| green.handle);
        let create = move || {
            // SAFETY: the context is current, the green one is kept until the stream is adopted, and the driver writes one handle.
            let handle = output(|it| unsafe {
                match green_handle {
                    Some(green) => api::cuGreenCtxStreamCreate(it, green.raw(), flags, priority),
                    None => api::cuStreamCreateWithPriority(it, flags, priority),
                }
            });
            handle.to(format_args!("create a stream with flags {flags:#x}")).map(Handle::new)
        };
        let (core, siblings) = (self.default.core.clone(), self.default.siblings.clone());
        self.default.core.run_occupying(create, move |handle| {
            let timeline = Timeline::new(core, siblings, handle.raw(), flags & NON_BLOCKING == 0, partition.clone());
            timeline.green.set(green);
            let owner = adopt(timeline);
            // The partition may have been destroyed during the wait.
            partition.map(|partition| partition.green()).transpose().map(|_| owner)
        })
    }

    pub fn open_private(&self) -> Result<PrivateStream> {
        self.open(NON_BLOCKING, 0, None, PrivateStream)
    }

    /// The stream that lives in `home`, which is made on first use.
    #[inline]
    pub fn private_in<'a>(&self, home: &'a OnceCell<PrivateStream>) -> Result<&'a Rc<Timeline>> {
        if let Some(known) = home.get() {
            return Ok(&known.0);
        }
        let made = self.open_private()?;
        self.list(&made.0);
        Ok(&home.get_or_init(|| made).0)
    }

    /// Makes `synchronize` cover the stream.
    pub(super) fn list(&self, timeline: &Rc<Timeline>) {
        let mut timelines = self.default.siblings.timelines.borrow_mut();
        if timelines.len() == timelines.capacity() {
            timelines
                .retain(|known| known.upgrade().is_some_and(|it| !it.is_closed() || !it.is_over(it.last_ticket())));
            let count = timelines.len();
            timelines.reserve(count);
        }
        timelines.push(Rc::downgrade(timeline));
    }
}

impl Siblings {
    pub fn listed(&self) -> SmallVec<[Rc<Timeline>; 8]> {
        let mut listed = SmallVec::new();
        self.timelines.borrow_mut().retain(|known| {
            let matters = known.upgrade().filter(|it| !it.is_closed() || !it.has_passed(it.last_ticket()));
            matters.map(|timeline| listed.push(timeline)).is_some()
        });
        listed
    }
}

impl Drop for PrivateStream {
    fn drop(&mut self) {
        // A destroyed context takes its streams with it.
        if !self.0.core.destroyed.get() {
            _ = self.0.close();
        }
    }
}
