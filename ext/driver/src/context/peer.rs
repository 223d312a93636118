//! Peer access between contexts. The driver's call leaves pool memory out, so the pools are told as well.

use super::Context;
use crate::error::{Attempt, fail};
use crate::{Device, Result, api};

impl Context {
    pub fn enable_peer_access(&self, peer: &Self, flags: u32) -> Result<()> {
        peer.check()?;
        let _entered = self.core.enter()?;
        let (from, to) = (self.device(), peer.device());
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
        if enabled.is_ok() || (by_another && !self.reaches(peer)) {
            if let Err(error) = to.open_pools_to(from, true) {
                if !by_another {
                    // SAFETY: both contexts are alive.
                    _ = unsafe { api::cuCtxDisablePeerAccess(peer.core.handle) };
                }
                return Err(error);
            }
            self.peers.borrow_mut().push((peer.serial(), to));
        }
        enabled.to(format_args!("give device {} access to device {}", from.ordinal(), to.ordinal()))
    }

    pub fn disable_peer_access(&self, peer: &Self) -> Result<()> {
        peer.check()?;
        let _entered = self.core.enter()?;
        let (from, to) = (self.device(), peer.device());
        // SAFETY: both contexts are alive.
        unsafe { api::cuCtxDisablePeerAccess(peer.core.handle) }.to(format_args!(
            "end the access of device {} to device {}",
            from.ordinal(),
            to.ordinal()
        ))?;
        self.peers.borrow_mut().retain(|(serial, _)| *serial != peer.serial());
        // Pool access is between devices, so another pair of contexts may still need it.
        if from.has_peer_on(to) { Ok(()) } else { to.open_pools_to(from, false) }
    }

    pub(crate) fn reaches(&self, peer: &Self) -> bool {
        self.peers.borrow().iter().any(|(serial, _)| *serial == peer.serial())
    }

    pub(super) fn forget_peers(&self) {
        for context in self.core.runtime().live_contexts() {
            context.peers.borrow_mut().retain(|(serial, _)| *serial != self.serial());
        }
    }
}

impl Device {
    /// Whether some context on this device has peer access to one on `other`.
    pub(crate) fn has_peer_on(&self, other: &Self) -> bool {
        let contexts = self.runtime.live_contexts();
        contexts.iter().any(|it| it.device().is(self) && it.peers.borrow().iter().any(|(_, device)| device.is(other)))
    }
}
