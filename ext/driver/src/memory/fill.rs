//! Fills a region with one value.

use sgc_loader::table::Failure;

use super::copy::End;
use super::{Region, Transfer, host};
use crate::api::{self, CUstream};
use crate::error::Attempt;
use crate::queue::{Queues, User, Work};
use crate::{Result, Stream};

/// The driver has no 64-bit fill, and its strided one is slow. So that one only seeds this many bytes.
const SEED_BYTES: usize = 16 << 10;
/// Copies then double the filled part up to this size, which stays in the cache while it is repeated.
const LARGEST_STEP: usize = 16 << 20;

impl Region {
    /// Repeats the low `width` bytes of `bits` over `bytes` bytes, a multiple of `width`.
    pub fn fill(&self, bits: u64, width: usize, bytes: u64, stream: Option<&Stream>, transfer: Transfer) -> Result<()> {
        self.check()?;
        let to = End { region: self, addresses: self.span(bytes, "destination")? };
        let Some(context) = self.context().filter(|_| !self.is_host()) else { return host::fill(&to, bits, width) };
        let timeline = Queues::timeline(context, stream);
        if let Some(stream) = stream {
            self.resource.check_reachable(stream.context())?;
        }
        let (label, touches) = (format_args!("fill\n{bytes} bytes"), [to.touch(User::Pointer.writes())]);
        let mut work = match transfer {
            Transfer::Finished => Work::unrecordable("wait for a fill", &touches),
            Transfer::Queued => Work::step(&label, &touches),
        };
        if takes_copies(bits, width) {
            work.slots = 2 + u64::from((LARGEST_STEP / SEED_BYTES).ilog2()) + bytes / LARGEST_STEP as u64;
        }
        let ticket = timeline.submit(&work, |stream| {
            // SAFETY: the memory is alive and in bounds, and its release waits for this work.
            unsafe { queue(to.addresses.start, bits, width, bytes as usize, stream) }
                .to(format_args!("fill {bytes} bytes"))
        })?;
        if transfer == Transfer::Finished { timeline.wait(ticket, None, || self.check()) } else { Ok(()) }
    }
}

/// Whether the driver has no fill for this value.
pub(crate) fn takes_copies(bits: u64, width: usize) -> bool {
    width == 8 && bits as u32 != (bits >> 32) as u32
}

/// # Safety
/// `to` must be `bytes` bytes of device memory, and the stream must be open in the current context.
unsafe fn queue(to: u64, bits: u64, width: usize, bytes: usize, stream: CUstream) -> Result<(), Failure> {
    let (low, high) = (bits as u32, (bits >> 32) as u32);
    // SAFETY: every call stays within the caller's bytes.
    unsafe {
        match width {
            _ if bytes == 0 => Ok(()),
            1 => api::cuMemsetD8Async(to, low as u8, bytes, stream),
            2 => api::cuMemsetD16Async(to, low as u16, bytes / 2, stream),
            _ if !takes_copies(bits, width) => api::cuMemsetD32Async(to, low, bytes / 4, stream),
            _ => {
                let mut filled = bytes.min(SEED_BYTES);
                api::cuMemsetD2D32Async(to, 8, low, 1, filled / 8, stream)?;
                api::cuMemsetD2D32Async(to + 4, 8, high, 1, filled / 8, stream)?;
                while filled < bytes {
                    let step = filled.min(LARGEST_STEP).min(bytes - filled);
                    api::cuMemcpyAsync(to + filled as u64, to, step, stream)?;
                    filled += step;
                }
                Ok(())
            }
        }
    }
}
