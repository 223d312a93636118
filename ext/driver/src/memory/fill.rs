//! Fills a region with one value.

use sgc_loader::table::Failure;

use super::{Region, Transfer};
use crate::api::{self, CUstream};
use crate::error::Attempt;
use crate::queue::Access;
use crate::{Result, Stream, generate, library};

/// The driver has no 64-bit fill, and its strided one is slow. So that one only seeds this many bytes.
const SEED_BYTES: usize = 16 << 10;
/// Copies then double the filled part up to this size, which stays in the cache while it is repeated.
const LARGEST_STEP: usize = 16 << 20;

/// From here on a kernel is worth loading: it is twice as fast as the copies.
const KERNEL_BYTES: u64 = 32 << 20;

impl Region {
    /// Repeats the low `width` bytes of `bits` over `bytes` bytes, a multiple of `width`.
    pub fn fill(&self, bits: u64, width: usize, bytes: u64, stream: Option<&Stream>, transfer: Transfer) -> Result<()> {
        self.check()?;
        let addresses = self.span(bytes, "destination")?;
        let Some(context) = self.context().filter(|_| !self.is_host()) else {
            return self.with_host_bytes(0, bytes, |host| {
                host.chunks_exact_mut(width).for_each(|it| sgc_element::store(it, bits))
            });
        };
        let timeline = context.timeline(stream);
        if let Some(stream) = stream {
            self.memory.check_reachable(stream.context())?;
        }
        if transfer == Transfer::Finished {
            timeline.enter_uncaptured("wait for a fill")?;
        }
        // The kernel must be loaded first, which a capture does not allow.
        let kernel_can = addresses.start % 16 == 0 && timeline.core.is(&context.core) && !timeline.is_capturing();
        if width == 8
            && bits as u32 != (bits >> 32) as u32
            && bytes >= KERNEL_BYTES
            && kernel_can
            && library::load()?.has_fast_kernels()
        {
            return generate::fill_words(&self.view(0, bytes)?, context, bits, stream);
        }
        let touch = self.touch_span(addresses.clone(), Access::Copy);
        let ticket = timeline.submit(&[touch], &format_args!("fill\n{bytes} bytes"), |stream| {
            // SAFETY: the memory is alive and in bounds, and its release waits for this work.
            unsafe { queue(addresses.start, bits, width, bytes as usize, stream) }
                .to(format_args!("fill {bytes} bytes"))
        })?;
        if transfer == Transfer::Finished { timeline.wait(ticket, None, || self.check()) } else { Ok(()) }
    }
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
            _ if width == 4 || low == high => api::cuMemsetD32Async(to, low, bytes / 4, stream),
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
