//! Copies to and from pageable memory that are too small for threads to pay. The calling thread does them alone.

use sgc_loader::table::Failure;

use super::staging::Direction;
use crate::Result;
use crate::api::{self, CUstream};
use crate::context::{BOUNCE_BYTES, Core};
use crate::error::{Attempt, Lazy, is_ready};

/// The context's first lanes are for these copies, which may run beside a staged one.
pub(super) const LANES: usize = 2;
const PIECE: usize = BOUNCE_BYTES / LANES;

/// # Safety
/// Both ends must be alive, with room for `bytes` bytes.
pub(super) unsafe fn copy(core: &Core, device: u64, host: *mut u8, bytes: usize, way: Direction) -> Result<()> {
    let entered = core.enter()?;
    let lanes = core.lanes(LANES, &entered)?;
    // SAFETY: the caller vouches for the ends, the lanes are open, and each copy is over on return.
    let copied = unsafe {
        match way {
            // The driver's own buffer is quicker for an upload than ours.
            Direction::Upload => {
                api::cuMemcpyHtoDAsync_v2(device, host.cast(), bytes, lanes[0]).and_then(|()| spin_until_idle(lanes[0]))
            }
            Direction::Download => match core.bounce(&entered) {
                Some(bounce) => download_in_pieces(&lanes, bounce, device, host, bytes),
                None => api::cuMemcpyDtoHAsync_v2(host.cast(), device, bytes, lanes[0]),
            },
        }
    };
    copied.to(Lazy(|| format!("copy {bytes} bytes {way}")))
}

/// The device fills one half of the bounce buffer while the host empties the other.
///
/// # Safety
/// As for `copy`. The lanes must be open, and `bounce` must be their context's.
unsafe fn download_in_pieces(
    lanes: &[CUstream],
    bounce: *mut u8,
    device: u64,
    host: *mut u8,
    bytes: usize,
) -> Result<(), Failure> {
    // Each half has its own lane, so a piece that an error leaves in flight lands before the next one there.
    let piece = |start: usize| {
        let turn = start / PIECE % LANES;
        (bounce.wrapping_add(turn * PIECE), PIECE.min(bytes - start), lanes[turn])
    };
    let fetch = |start: usize| {
        let (half, length, lane) = piece(start);
        // SAFETY: the piece lies within the source, and fits its half, which the host has emptied.
        unsafe { api::cuMemcpyDtoHAsync_v2(half.cast(), device + start as u64, length, lane) }
    };
    fetch(0)?;
    for start in (0..bytes).step_by(PIECE) {
        if start + PIECE < bytes {
            fetch(start + PIECE)?;
        }
        let (half, length, lane) = piece(start);
        // SAFETY: the piece has landed once its lane is idle, and lies within the destination.
        unsafe { spin_until_idle(lane).map(|()| half.copy_to_nonoverlapping(host.add(start), length))? };
    }
    Ok(())
}

/// # Safety
/// The lane must be open. It never waits for a kernel, so this is brief, and quicker than the driver's own wait.
unsafe fn spin_until_idle(lane: CUstream) -> Result<(), Failure> {
    // SAFETY: the caller vouches for the lane.
    while !is_ready(unsafe { api::cuStreamQuery(lane) })? {}
    Ok(())
}
