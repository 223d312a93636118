//! Launches a kernel again on the stream of its last launch, checking only what has changed since.
//!
//! Unchanged memory keeps the ticket that it has. That is sound until something learns or marks how far a stream has
//! got, frees memory, or queues work that kernels must wait for. Each of those calls `Runtime::unsettle`.

use std::rc::Rc;

use sgc_element::Scalar;

use super::Function;
use crate::queue::{Access, Ticket, Timeline};
use crate::{Context, Extent, Launch, Region, Result, Stream};

pub(super) struct Settled {
    pub epoch: u64,
    pub timeline: Rc<Timeline>,
    pub ticket: Ticket,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub bytes: Vec<u8>,
}

/// The commonest arguments, which need no general conversion.
#[derive(Clone, Copy)]
pub enum Plain<'a> {
    Integer(i64),
    Float(f64),
    /// Memory, with its element type if it has one.
    Memory(&'a Region, Option<Scalar>),
}

impl Settled {
    #[inline(always)]
    fn holds_for(&self, context: &Context, stream: Option<&Stream>) -> bool {
        self.epoch == context.core.runtime().epoch() && Rc::ptr_eq(&self.timeline, context.timeline(stream))
    }
}

impl Function {
    /// Changes the shape of the next repeat. `None` means that only a full launch can take it, or say what is wrong.
    #[inline(always)]
    pub fn reshape(&self, launch: &Launch) -> Option<()> {
        let mut settled = self.settled.borrow_mut();
        let settled =
            settled.as_mut().filter(|it| it.holds_for(self.context(), launch.stream) && launch.is_ordinary())?;
        (settled.grid, settled.block) = self.shape(launch).ok()??;
        settled.shared = launch.shared;
        Some(())
    }

    /// The same for an argument.
    #[inline(always)]
    pub fn amend(&self, index: usize, argument: Plain, stream: Option<&Stream>) -> Option<()> {
        let (context, mut settled) = (self.context(), self.settled.borrow_mut());
        let settled = settled.as_mut().filter(|it| it.holds_for(context, stream))?;
        let parameter = self.parameters.as_ref()?.get(index)?;
        let bits = parameter.plain_bits(argument, context)?;
        if let Plain::Memory(region, _) = argument {
            // Should the launch not follow, a use too many only makes later work wait for this stream.
            let touch = region.touch(Access::Kernel);
            touch.order(&settled.timeline).ok()?;
            touch.note(&settled.timeline, settled.timeline.next_ticket());
        }
        sgc_element::store(&mut settled.bytes[parameter.offset..][..parameter.size], bits);
        Some(())
    }

    /// `None` means that a full launch is needed.
    #[inline(always)]
    pub fn repeat(&self, stream: Option<&Stream>) -> Option<Result<()>> {
        let (context, mut settled) = (self.context(), self.settled.borrow_mut());
        let Settled { timeline, ticket, grid, block, shared, bytes, .. } =
            settled.as_mut().filter(|it| it.holds_for(context, stream))?;
        let _entered = context.core.enter().ok()?;
        let launch = Launch::new(Extent::Blocks { grid: grid.map(u64::from), block: *block }, *shared, None);
        // SAFETY: the context is current, and nothing that the settled launch checked has been released since.
        let queued = unsafe { self.queue(*grid, *block, &launch, timeline.handle, bytes) };
        Some(queued.map(|()| context.core.runtime().launches.note(&self.name, timeline, *ticket)))
    }
}
