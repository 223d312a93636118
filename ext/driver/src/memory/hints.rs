//! Hints about where managed memory should lie.

use super::Region;
use crate::error::{Attempt, fail};
use crate::queue::{Queues, User, Work};
use crate::{Context, Device, Result, Stream, api};

/// What `cuda.h` calls `CU_DEVICE_CPU`.
const HOST: i32 = -1;

fn ordinal(device: Option<&Device>) -> i32 {
    device.map_or(HOST, Device::ordinal)
}

impl Region {
    fn managed_in(&self) -> Result<&Context> {
        self.check()?;
        match self.context().filter(|_| self.is_managed() || self.remaining() == 0) {
            Some(context) => Ok(context),
            None => fail!(code::INVALID_VALUE, "only managed memory takes hints; make the array with memory: :managed"),
        }
    }

    /// Queues a move to the device, or to the host.
    pub fn prefetch(&self, to: Option<&Device>, stream: Option<&Stream>) -> Result<()> {
        const ACTION: &str = "prefetch managed memory";
        let (context, bytes, touches) =
            (self.managed_in()?, self.remaining() as usize, [self.touch(User::Array.reads())]);
        let queued = Queues::timeline(context, stream).submit(&Work::unrecordable(ACTION, &touches), |stream| {
            if bytes == 0 {
                return Ok(());
            }
            // SAFETY: the memory is alive and managed, and the stream is open.
            unsafe { api::cuMemPrefetchAsync(self.address(), bytes, ordinal(to), stream) }.to(ACTION)
        });
        queued.map(drop)
    }

    /// `advice` is a `CUmem_advise`.
    pub fn advise(&self, advice: u32, about: Option<&Device>) -> Result<()> {
        let (context, hold) = (self.managed_in()?, self.resource.hold());
        let (address, bytes, device) = (self.address(), self.remaining() as usize, ordinal(about));
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the hold keeps the memory until the call has returned.
        let advise = move || unsafe { api::cuMemAdvise(address, bytes, advice, device) }.to("advise on managed memory");
        context.core.run_occupying(advise, move |()| {
            drop(hold);
            Ok(())
        })
    }
}
