//! Peer access between contexts. The driver's call leaves pool memory out, so the pools are told as well.

use super::pool::Pools;
use crate::error::{Attempt, fail};
use crate::queue::{Location, Peers, Resource};
use crate::{Context, Device, Result, api};

pub fn enable(context: &Context, peer: &Context, flags: u32) -> Result<()> {
    let _entered = context.core.enter_in_turn()?;
    peer.check()?;
    let (from, to) = (context.device(), peer.device());
    if flags != 0 {
        fail!(code::INVALID_VALUE, "the flags of peer access must be 0, not {flags}");
    }
    if from.is(to) {
        fail!(code::INVALID_DEVICE, "peer access needs two devices; both contexts are on device {}", to.ordinal());
    }
    if !from.can_access(to)? {
        fail!(code::PEER_ACCESS_UNSUPPORTED, "device {} cannot reach device {}", from.ordinal(), to.ordinal());
    }
    // SAFETY: both contexts are alive.
    let enabled = unsafe { api::cuCtxEnablePeerAccess(peer.core.handle, 0) };
    // Another library may have enabled it, and then the pools still need telling.
    let by_another = enabled.is_err_and(|it| it.status == Some(crate::code::PEER_ACCESS_ALREADY_ENABLED));
    if enabled.is_ok() || (by_another && !Peers::of(context).include(peer)) {
        if let Err(error) = Pools::of(to).open_to(from, true) {
            if !by_another {
                // SAFETY: both contexts are alive.
                _ = unsafe { api::cuCtxDisablePeerAccess(peer.core.handle) };
            }
            return Err(error);
        }
        let mut peers = Peers::of(context).0.borrow_mut();
        peers.retain(|known| !known.destroyed.get());
        peers.push(peer.core.clone());
    }
    enabled.to(format_args!("give device {} access to device {}", from.ordinal(), to.ordinal()))
}

pub fn disable(context: &Context, peer: &Context) -> Result<()> {
    let _entered = context.core.enter_in_turn()?;
    peer.check()?;
    let (from, to) = (context.device(), peer.device());
    // SAFETY: both contexts are alive.
    unsafe { api::cuCtxDisablePeerAccess(peer.core.handle) }.to(format_args!(
        "end the access of device {} to device {}",
        from.ordinal(),
        to.ordinal()
    ))?;
    Peers::of(context).0.borrow_mut().retain(|known| !known.is(&peer.core));
    // Pool access is between devices, so another pair of contexts may still need it.
    if has_access(from, to) { Ok(()) } else { Pools::of(to).open_to(from, false) }
}

/// Whether some context on `from` has peer access to one on `to`.
pub(super) fn has_access(from: &Device, to: &Device) -> bool {
    from.live_contexts().iter().any(|context| Peers::of(context).include_one_on(to))
}

/// Whether a plain copy on `device` can take the memory by its address.
pub(super) fn is_addressable(memory: &Resource, device: &Device) -> bool {
    let pools = memory.context().filter(|_| memory.location == Location::Device).map(|context| context.device());
    pools.is_none_or(|home| home.is(device) || has_access(device, home))
}
