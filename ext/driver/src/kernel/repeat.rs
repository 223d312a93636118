//! Launches a kernel again with the shape, stream and memory of its last launch, skipping what that one has settled.
//!
//! A repeat shares the ticket of the launch that it repeats. That is sound until something learns or marks how far a
//! stream has got, frees memory, or queues work that kernels must wait for. Each of those calls `Runtime::unsettle`.

use std::rc::Rc;

use super::Function;
use crate::memory::scalar;
use crate::queue::{Ticket, Timeline};
use crate::{Extent, Launch, Result, Stream};

pub(super) struct Settled {
    pub epoch: u64,
    pub timeline: Rc<Timeline>,
    pub ticket: Ticket,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    pub bytes: Vec<u8>,
}

/// A number that differs from the last launch's.
#[derive(Clone, Copy)]
pub enum Changed {
    Integer(i64),
    Float(f64),
}

impl Function {
    /// Changes an argument of the next repeat. False means that only a full launch can take it.
    #[inline(always)]
    pub fn amend(&self, index: usize, number: Changed) -> bool {
        let mut settled = self.settled.borrow_mut();
        let parameter = self.parameters.as_ref().and_then(|all| all.get(index));
        let Some((settled, parameter)) = settled.as_mut().zip(parameter) else { return false };
        let bits = parameter.plain_bits(number);
        bits.inspect(|&bits| scalar::store(&mut settled.bytes[parameter.offset..][..parameter.size], bits)).is_some()
    }

    /// `None` means that a full launch is needed.
    #[inline(always)]
    pub fn repeat(&self, stream: Option<&Stream>) -> Option<Result<()>> {
        let (context, mut settled) = (self.context(), self.settled.borrow_mut());
        let runtime = context.core.runtime();
        let Settled { epoch, timeline, ticket, grid, block, shared, bytes } = settled.as_mut()?;
        if *epoch != runtime.epoch() || !Rc::ptr_eq(timeline, context.timeline(stream)) {
            return None;
        }
        let _entered = context.core.enter().ok()?;
        let launch = Launch::new(Extent::Blocks { grid: grid.map(u64::from), block: *block }, *shared, None);
        // SAFETY: the context is current, and nothing that the settled launch checked has been released since.
        let queued = unsafe { self.queue(*grid, *block, &launch, timeline.handle, bytes) };
        Some(queued.map(|()| runtime.launches.note(&self.name, timeline, *ticket)))
    }
}
